"""The computation of ``fantope fit``."""

from argparse import Namespace
from typing import Any

import pandas as pd

import fps_admm

from ..covariance.kinds import get_covariance_kind
from ..data.inputs import LabeledArray
from ..files import Table
from ..files.names import format_count
from . import proof
from .data_checks import iter_data_notes
from .fit_inputs import build_fit_parameters, build_labeled_array
from .labels import build_label_frame, select_color_label
from .message_formatting import collect_warnings
from .methods import FitMethod
from .outcome import FitOutcome
from .signals import start_workers

_MIN_STABILITY_SAMPLES = 4


def fit_table(table: Table, method: FitMethod, args: Namespace) -> FitOutcome:
    """Fit the estimator of ``method``, and compute what the options request from it."""
    _check_table_size(table, args)
    notes = [] if args.matrix else list(iter_data_notes(table, args))
    model = method.build_estimator(table.variables, args, notes)
    parameters = build_fit_parameters(table, args, notes)
    tests_labels = args.statistics or (args.out and args.label and not args.matrix)
    labels = build_label_frame(table, args, notes) if tests_labels else pd.DataFrame()
    resamples_rows = bool(args.stability or method.uses_resampling(args) or args.statistics)
    supports_chunks = get_covariance_kind(model.covariance).supports_chunks
    X = build_labeled_array(table, in_memory=resamples_rows or not supports_chunks)
    if resamples_rows and args.jobs > 1:
        start_workers(args.jobs)

    # A fitted model applies its own preprocessing.
    row_data = {name: value for name, value in parameters.items() if name != "preprocessing"}
    results: dict[str, Any] = {}
    with collect_warnings(table.variables) as warnings:
        model.fit(X, **parameters)
        results["certificate"] = proof.prove_solution(model, X, parameters, is_requested=args.prove)
        if args.out and not args.matrix:
            results["scores"] = model.transform(X, covariates=parameters["covariates"])
        if args.stability:
            results["stability"] = _compute_stability(model, X, parameters, args)
        if args.statistics and model.n_components_:
            results |= _compute_statistics(model, X, row_data, args)
        if not labels.empty and model.n_components_:
            results["label_associations"] = fps_admm.compute_label_associations(
                model, X, labels, **row_data
            )
    return FitOutcome(
        table=table,
        model=model,
        notes=notes + method.collect_notes(model),
        warnings=warnings,
        color_labels=select_color_label(table, args),
        **results,
    )


def _check_table_size(table: Table, args: Namespace) -> None:
    n, p = table.values.shape
    if n < 2 and not args.matrix:
        raise ValueError(f"{args.file} has only one sample, and a covariance requires two.")
    if args.k != "auto" and args.k > p:
        raise ValueError(f"-k {args.k} exceeds the {format_count(p, 'variable')}.")
    if args.prove and p > proof.MAX_VARIABLES:
        raise ValueError(f"--prove takes at most {proof.MAX_VARIABLES:,} variables, got {p:,}.")
    if args.stability and n < _MIN_STABILITY_SAMPLES:
        raise ValueError(
            f"--stability fits halves of the samples, so it requires at least "
            f"{_MIN_STABILITY_SAMPLES}, got {n}."
        )


def _compute_stability(
    model: Any, X: LabeledArray, parameters: dict[str, Any], args: Namespace
) -> pd.DataFrame:
    frequencies = fps_admm.stability_selection(
        model, X, by_component=True, n_subsamples=args.stability, n_jobs=args.jobs, **parameters
    )
    frequencies.insert(0, "stability", frequencies.pop("any"))
    return frequencies


def _compute_statistics(
    model: Any, X: LabeledArray, row_data: dict[str, Any], args: Namespace
) -> dict[str, Any]:
    return {
        "loading_statistics": fps_admm.compute_loading_statistics(
            model, X, n_resamples=args.resamples, n_jobs=args.jobs, **row_data
        ),
        "scale_statistics": fps_admm.compute_scale_statistics(
            model, X, covariates=row_data["covariates"], sample_weight=row_data["sample_weight"]
        ),
    }
