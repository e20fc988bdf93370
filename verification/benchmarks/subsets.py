"""The values, gaps and times of BestSubsetPCA, with the quick and the tight bound."""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fps_admm import BestSubsetPCA
from fps_cvx.messages import FitWarning

from ..models import ordinary
from ..output import check_data_directory, format_columns
from .cases import load_dataset
from .timing import time_call

MAX_SECONDS = {"quick": 2.0, "tight": 60.0}

# For one component, by the size: the best values known from other methods.
MATRICES = {
    "pitprops": {5: 3.40615, 10: 4.17264},
    "eisen1": {10: 17.33550, 20: 17.71946},
    "eisen2": {10: 11.71820, 20: 19.32283},
    "communities": {10: 8.82362, 20: 14.32695},
    "arrhythmia": {10: 7.53938, 20: 11.46651},
    "reddit": {10: 1523.823, 20: 1684.395},
}
MAX_MATRIX_GAP = 0.01
# For three components on 100 genes: the best of 200 random starts, and the covering bound's gap
# when it is minimised by L-BFGS.
EXPRESSION = {
    "colon": (73.537, 0.089),
    "srbct": (81.967, 0.104),
    "lymphoma": (400.349, 0.026),
    "prostate": (172.144, 0.019),
    "nci60": (252.486, 0.084),
}


@dataclass(frozen=True, eq=False)
class Case:
    """A table or a matrix, with the value to reach and the tight gap not to exceed, if any."""

    name: str
    X: np.ndarray
    k: int
    size: int
    best_known: float | None = None
    max_gap: float | None = None
    covariance: str = "pearson"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this benchmark's options."""
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the real data; without it, generated cases only")
    add("--bound", nargs="+", choices=MAX_SECONDS, default=list(MAX_SECONDS), help="default: both")
    add("--only", nargs="+", metavar="NAME", help="only these cases, such as reddit or genome")


def run_command(args: argparse.Namespace) -> int:
    """Print a row for each case and bound, and return 1 if one misses its target."""
    check_data_directory(args.data)
    header = ["case", "p", "k", "s", "bound", "value", "best known", "gap", "seconds", "missed"]
    selected_cases = [
        case for case in iter_cases(args.data) if not args.only or case.name in args.only
    ]
    if not selected_cases:
        raise ValueError(
            f"--only {' '.join(args.only)} matches no case. Real data requires --data DIR."
        )
    rows = [measure_case(case, bound) for case in selected_cases for bound in args.bound]
    print("\n".join(format_columns([header, *rows], right=(1, 2, 3, 5, 6, 7, 8))))
    return int(any(row[-1] for row in rows))


def iter_cases(data: Path | None) -> Iterator[Case]:
    """Yield the published matrices and the expression data, if given, and then generated cases."""
    if data:
        matrices = dict(np.load(data / "published_matrices.npz"))
        matrices["pitprops"] = pd.read_csv(data / "pitprops_corr.csv.gz").to_numpy()
        for name, values in MATRICES.items():
            for size, best_known in values.items():
                yield Case(name, matrices[name], 1, size, best_known, MAX_MATRIX_GAP, "precomputed")
        for name, (best_known, gap) in EXPRESSION.items():
            yield Case(name, load_dataset(name, data), 3, 100, best_known, gap)
    noise = np.corrcoef(np.random.default_rng(0).standard_normal((25, 100)))
    yield Case("noise", np.asarray(noise), 4, 12, max_gap=1e-8, covariance="precomputed")
    yield Case("genome", ordinary.factors(200, 50_000)[0], 2, 35)


def measure_case(case: Case, bound: str) -> list[str]:
    """Return one row of the table. Values are in the units of S, which divides by n."""
    model = BestSubsetPCA(case.k, n_features=case.size, bound=bound, covariance=case.covariance)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        seconds, _ = time_call(partial(model.fit, case.X))
    value = model.explained_variance_.sum()
    if case.covariance != "precomputed":
        value *= 1 - 1 / len(case.X)
    missed = {
        "value": case.best_known
        and value < case.best_known - _compute_rounding_error(case.best_known),
        "gap": bound == "tight" and case.max_gap and model.gap_ > case.max_gap,
        "time": case.best_known and seconds > MAX_SECONDS[bound],
    }
    return [
        *map(str, (case.name, case.X.shape[1], case.k, case.size, bound)),
        f"{value:.5f}",
        str(case.best_known or ""),
        "closed" if model.optimal_ else f"{model.gap_:.2%}",
        f"{seconds:.2f}",
        ", ".join(name for name, failed in missed.items() if failed),
    ]


def _compute_rounding_error(best_known: float) -> float:
    """Return half a unit in the last printed decimal place of ``best_known``."""
    return 0.5 * 10.0 ** -len(str(best_known).partition(".")[2])
