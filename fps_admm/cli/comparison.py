"""The computation of ``fantope compare``."""

from argparse import Namespace
from dataclasses import replace
from itertools import compress

import numpy as np

import fps_admm

from ..analysis.two_sample import CovarianceTestResult
from ..files import Table
from ..files.names import format_count, format_names, quote_text, require_names
from ..files.numbers import MISSING_MARKERS
from .data_checks import iter_data_notes
from .fit_inputs import build_fit_parameters, build_labeled_array
from .message_formatting import collect_warnings
from .methods.contrastive import ContrastiveMethod, GroupLevels
from .outcome import FitOutcome
from .signals import start_workers

_TRUE_LEVELS = {"1", "1.0", "true", "yes"}


def compare_groups(table: Table, args: Namespace) -> tuple[FitOutcome, ContrastiveMethod]:
    """Test the two groups of ``--by``, and fit the contrastive components of the target."""
    levels, is_target_specified = _resolve_levels(table, args)
    notes: list[str] = []
    is_included = np.isin(table.labels[args.by], [*levels.target, *levels.background])
    if not is_included.all():
        excluded = format_count(int((~is_included).sum()), "sample")
        notes.append(f"Excluded {excluded} whose {quote_text(args.by)} is in neither group.")
        table = _select_samples(table, is_included)
    notes += iter_data_notes(table, args)
    X = build_labeled_array(table, in_memory=True)
    is_target = np.isin(table.labels[args.by], levels.target)
    parameters = build_fit_parameters(table, args, notes)
    del parameters["sample_weight"]
    if args.jobs > 1:
        start_workers(args.jobs)

    with collect_warnings(table.variables) as warnings:
        test = fps_admm.compare_covariances(
            X, is_target, n_permutations=args.permutations, n_jobs=args.jobs, **parameters
        )
        if not is_target_specified and test.direction < 0:
            # The test is two-sided, so its p-value does not depend on which group is the target.
            levels, is_target, test = GroupLevels(*levels[::-1]), ~is_target, _swap_groups(test)
        model = fps_admm.ContrastivePCA(
            args.k,
            alpha="auto" if args.alpha is None else args.alpha,
            n_nonzero=args.per_component or "auto",
            rho=args.rho,
            standardize=args.standardize,
        ).fit(X, is_target, **parameters)
        scores = model.transform(X, covariates=parameters["covariates"]) if args.out else None
    method = ContrastiveMethod(args.by, levels, test)
    notes += method.collect_notes(model)
    outcome = FitOutcome(
        table=table,
        model=model,
        notes=notes,
        warnings=warnings,
        scores=scores,
        color_labels=_build_color_labels(table, is_target, args),
    )
    return outcome, method


def _build_color_labels(
    table: Table, is_target: np.ndarray, args: Namespace
) -> dict[str, list[str]]:
    """Return the groups, and the first ``--label`` on the target's samples only."""
    labels = {"group": np.where(is_target, "target", "background").tolist()}
    for name in [name for name in args.label if name in table.labels][:1]:
        labels[f"{name} in the target"] = np.where(is_target, table.labels[name], "").tolist()
    return labels


def _resolve_levels(table: Table, args: Namespace) -> tuple[GroupLevels, bool]:
    """Return the values of ``--by`` in each group, and whether the target is fixed."""
    levels = sorted(set(table.labels[args.by]) - set(MISSING_MARKERS))
    require_names([*args.target, *args.background], levels, f"value of {quote_text(args.by)}")
    if len(levels) < 2 or (len(levels) > 2 and not args.target):
        hint = " Select two groups with --target and --background." * (len(levels) > 2)
        raise ValueError(
            f"--by requires a column with exactly two values, but {quote_text(args.by)} has "
            f"{len(levels):,}: {format_names(levels)}.{hint}"
        )
    specified = args.target or [level for level in levels if level.lower() in _TRUE_LEVELS][:1]
    target = specified or levels[1:]
    background = args.background or [level for level in levels if level not in target]
    if not background:
        raise ValueError(f"--target names every value of {quote_text(args.by)}; omit one.")
    return GroupLevels(target, background), bool(specified)


def _select_samples(table: Table, mask: np.ndarray) -> Table:
    """Return the rows in ``mask``. Unnamed samples are named by their original row numbers."""
    samples = table.samples or [str(index + 1) for index in range(len(mask))]
    return replace(
        table,
        values=table.values[np.flatnonzero(mask)],
        samples=list(compress(samples, mask)),
        labels={name: list(compress(cells, mask)) for name, cells in table.labels.items()},
    )


def _swap_groups(test: CovarianceTestResult) -> CovarianceTestResult:
    return replace(
        test,
        direction=-test.direction,
        variance_ratio=1 / test.variance_ratio if test.variance_ratio else np.inf,
        n_samples=test.n_samples[::-1],
        n_units=test.n_units[::-1],
    )
