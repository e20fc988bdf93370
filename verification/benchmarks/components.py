"""SparseComponents on planted models and against its peers; all estimators at the peers' sizes."""

import argparse
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import sqrtm
from scipy.optimize import linear_sum_assignment
from scipy.stats import gmean

from fps_admm import SparseComponents
from fps_admm.progress import create_progress_bar
from fps_cvx.messages import FitWarning

from ..models import ordinary
from . import equal_size, single_cells
from .baselines import FOLD_COUNT, BaselineRunner, Fit, Split, make_splits, summarize_scores
from .cases import load_dataset
from .equal_size import compute_adjusted_variance_ratio
from .timing import time_call

PARTS = ("auto", "peers", "cells", "equal")
DEFAULT_TIMEOUT = 10.0
MIN_F1 = 0.97
MIN_CORRECT_COUNT_RATE = 0.9  # The fraction of draws with the true number of components.
MIN_AUC, MIN_POPULATION_COUNT, MAX_ACCURACY_LOSS = 0.98, 4, 0.01
ROUNDING_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Case:
    """A data set, and the size of each component."""

    data: str
    sizes: tuple[int, ...]
    standardize: bool = False

    def __str__(self) -> str:
        uniform_label = f"{len(self.sizes)} x {self.sizes[0]}"
        return f"{self.data} {uniform_label if len(set(self.sizes)) == 1 else self.sizes}"

    def load_splits(self, data_dir: Path) -> list[Split]:
        """Return all rows, and the folds."""
        if self.data == "pitprops":  # Only its correlations are known: these rows have them.
            root = sqrtm(pd.read_csv(data_dir / "pitprops_corr.csv.gz").to_numpy())
            return make_splits(np.vstack([root, -root]), standardize=True, folds=0)
        if self.data == "pbmc-2000":
            return make_splits(
                single_cells.select_variable_genes(single_cells.load_cells(data_dir)[0]), False
            )
        return make_splits(load_dataset(self.data, data_dir), self.standardize)


CASES = [
    Case("pitprops", (7, 4, 4, 1, 1, 1)),
    Case("pitprops", (6, 2, 3, 1, 1, 1)),
    Case("sp500", (10,) * 5, standardize=True),
    Case("sp500", (35,) * 4, standardize=True),
    Case("colon", (20,) * 3),
    Case("srbct", (20,) * 5),
    Case("lymphoma", (30,) * 5),
    Case("nci60", (25,) * 8),
    Case("pbmc-2000", (30,) * 10),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this benchmark's options."""
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the real data; without it, planted models only")
    add("--seeds", type=int, default=20, help="draws of a planted model (default: 20)")
    add(
        "--limit",
        type=float,
        default=DEFAULT_TIMEOUT,
        help="seconds for a peer on a case (default: 10)",
    )
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run (default: all)")


def run_command(args: argparse.Namespace) -> int:
    """Print the tables, and return 1 if a target is missed."""
    return int(report_parts(args.data, args.seeds, args.limit, args.only))


def report_parts(
    data_dir: Path | None,
    seeds: int,
    timeout: float = DEFAULT_TIMEOUT,
    parts: tuple[str, ...] = PARTS,
) -> bool:
    """Print the tables of ``parts``, and return whether a target is missed."""
    missed = []
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        if "auto" in parts and seeds > 0:
            missed.append(_report_auto(seeds))
        if data_dir is None:
            return any(missed)
        if "cells" in parts and find_spec("anndata"):
            missed.append(_report_cells(data_dir))
        with BaselineRunner(timeout) as baselines:
            print(
                f"Peers: {', '.join(baselines.installed)}. Dash: not run, or over {timeout:g} s.\n"
            )
            if "peers" in parts:
                missed.append(_report_peers(data_dir, baselines))
            if "equal" in parts:
                missed.append(_report_equal_size(data_dir, baselines))
    return any(missed)


def _print_table(title: str, table: pd.DataFrame, is_below_target: pd.Series | None = None) -> bool:
    print(f"{title}\n{table.to_string(float_format='{:.4g}'.format, na_rep='-')}")
    names = (
        []
        if is_below_target is None
        else [str(name) for name in is_below_target.index[is_below_target]]
    )
    print(f"Below the target: {', '.join(names)}\n" if names else "", flush=True)
    return bool(names)


def _report_auto(seeds: int) -> bool:
    rows = {}
    with create_progress_bar(
        "Planted models", len(ordinary.SIGNAL) + len(ordinary.NOISE), "model"
    ) as bar:
        for generate in ordinary.SIGNAL:
            rows[generate.__name__] = pd.DataFrame(
                _measure_recovery(*generate(seed=i)) for i in range(seeds)
            ).mean()
            bar.update()
        for kind in ordinary.NOISE:
            draws = (_measure_recovery(*ordinary.noise(kind, seed=i)) for i in range(seeds))
            rows[f"noise, {kind}"] = pd.DataFrame(draws).mean()
            bar.update()
    table = pd.DataFrame(rows).T
    is_below_target = (table["F1"] < MIN_F1) | (table["right number"] < MIN_CORRECT_COUNT_RATE)
    return _print_table(f"SparseComponents with 'auto', over {seeds} draws", table, is_below_target)


def _measure_recovery(X: np.ndarray, groups: list[np.ndarray]) -> dict[str, float]:
    """Return the F1 at the true k, and whether "auto" counts the groups of two or more."""
    factor_count = sum(len(group) > 1 for group in groups)
    return {
        "F1": compute_matched_f1(SparseComponents(len(groups)).fit(X).components_, groups)
        if groups
        else np.nan,
        "right number": float(SparseComponents("auto").fit(X).n_components_ == factor_count),
    }


def compute_matched_f1(V: np.ndarray, groups: list[np.ndarray]) -> float:
    """Return the mean F1 of the groups, each matched to a row of its own."""
    sizes = np.count_nonzero(V, axis=1)
    f1 = np.array([2 * np.count_nonzero(V[:, g], axis=1) / (sizes + len(g)) for g in groups])
    return float(f1[linear_sum_assignment(f1, maximize=True)].sum() / len(groups))


def _report_cells(data_dir: Path) -> bool:
    X, labels = single_cells.load_cells(data_dir)
    _print_table(
        "30 components of 30 genes, from all of pbmc_facs", single_cells.measure_all_genes(X)
    )
    table = single_cells.score_populations(single_cells.select_variable_genes(X), labels)
    our_scores, dense = table.iloc[0], table.iloc[1]
    is_below_target = {
        "populations": (our_scores.drop("accuracy") >= MIN_AUC).sum() < MIN_POPULATION_COUNT,
        "accuracy": our_scores["accuracy"] < dense["accuracy"] - MAX_ACCURACY_LOSS,
    }
    return _print_table("pbmc-2000: each population's best AUC", table, pd.Series(is_below_target))


def _report_peers(data_dir: Path, baselines: BaselineRunner) -> bool:
    cases = [case for case in CASES if case.data != "pbmc-2000" or find_spec("anndata")]
    rows = {}
    with create_progress_bar("Sparse components", len(cases), "case") as bar:
        for case in cases:
            rows[str(case)] = _compare_with_peers(case, case.load_splits(data_dir), baselines)
            bar.update()
    table = pd.DataFrame(rows).T
    fitted, seconds = table["all rows"], table["seconds"]
    best_peer = fitted[["nsprcomp", "abess"]].max(axis=1)
    is_below_target = (fitted["ours"] < best_peer - ROUNDING_TOLERANCE) | (
        fitted["ours +"] < fitted["nsprcomp +"] - ROUNDING_TOLERANCE
    )
    missed = _print_table(
        "Adjusted variance, all rows (+ is non-negative)", fitted, is_below_target
    )
    _print_table(
        f"Adjusted variance, held-out rows of {FOLD_COUNT} folds",
        table["held out"].dropna(how="all"),
    )
    _print_table("Seconds", seconds)
    ratios = (seconds["nsprcomp"] / seconds["ours"]).dropna()
    if len(ratios):
        print(f"nsprcomp over ours, in {len(ratios)} cases: {gmean(ratios):.1f} (geometric mean)\n")
    return missed


def _compare_with_peers(
    case: Case, parts: list[Split], baselines: BaselineRunner
) -> dict[tuple[str, str], float]:
    fits = {
        "ours": _fit_sparse_components(case, parts, nonnegative=False),
        "nsprcomp": list(baselines.iter_fits("nsprcomp", parts, case.sizes)),
        "abess": list(baselines.iter_fits("abess", parts, case.sizes)),
        "ours +": _fit_sparse_components(case, parts, nonnegative=True),
        "nsprcomp +": list(baselines.iter_fits("nsprcomp", parts, case.sizes, nonnegative=True)),
    }
    row = {}
    for name, method_fits in fits.items():
        ratios = [
            compute_adjusted_variance_ratio(part.test, fit.V)
            for part, fit in zip(parts, method_fits, strict=False)
        ]
        row["all rows", name], row["held out", name] = summarize_scores(ratios)
        row["seconds", name] = method_fits[0].seconds if method_fits else np.nan
    return row


def _fit_sparse_components(case: Case, parts: list[Split], nonnegative: bool) -> list[Fit]:
    model = SparseComponents(len(case.sizes), n_nonzero=case.sizes, nonnegative=nonnegative)
    seconds, V = time_call(lambda: model.fit(parts[0].train).components_)
    return [
        Fit(V, seconds),
        *(Fit(model.fit(part.train).components_, np.nan) for part in parts[1:]),
    ]


def _report_equal_size(data_dir: Path, baselines: BaselineRunner) -> bool:
    totals, per_component = equal_size.build_tables(data_dir, baselines)
    missed = False
    for title, table, our_scores in (
        (
            "Variance of 3 components on as many variables as the peer's, all refitted",
            totals,
            "BestSubsetPCA",
        ),
        (
            "Adjusted variance at the sizes of SparsePCA's components, refitted",
            per_component,
            "SparseComponents",
        ),
    ):
        if len(table):
            fitted = table["all rows"]
            missed |= _print_table(
                title, table, fitted[our_scores] < fitted["peer"] - ROUNDING_TOLERANCE
            )
    return missed
