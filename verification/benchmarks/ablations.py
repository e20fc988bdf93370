"""Ablations of the solver's heuristics: the time without each, over the time with it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import toeplitz

from fps_admm.solver import Solver, search_max_features
from fps_admm.solver.settings import DEFAULTS, Settings

from .cases import CASES, load_dataset
from .features import TimeRatio
from .timing import time_call

UNREACHABLE_SIZE = 10**9
MAX_ITER = 2000  # Limits a solve that stalls without its heuristic.
# For each heuristic, the settings that disable it, and a case that needs it.
ABLATIONS: dict[str, tuple[dict[str, Any], str]] = {
    "working set": ({"full_set_size": UNREACHABLE_SIZE}, "colon"),
    "coarse initial set": ({"initial_tol": 0, "gap_after_growth": 0}, "nci60"),
    "dual extension": ({"extension_steps": 0.25}, "planted-1600"),
    "sparse graph": ({"max_sparse_density": -1}, "lymphoma"),
    "randomized bound": ({"dense_bound_size": UNREACHABLE_SIZE}, "lymphoma"),
    "low-rank projection": ({"full_eigh_size": 500}, "sp500"),
    "adaptive step": ({"step_exponent": 0}, "planted-800"),
    "Anderson acceleration": ({"max_anderson_size": 0}, "autoregression"),
    "over-relaxation": ({"relaxation": 1.0}, "lymphoma-1000"),
    "annealing": ({"adaptive_budget": math.inf}, "lymphoma, k = 20"),
    "negative eigenvectors": ({"max_negative_vectors": 0}, "prostate-10"),
    "float32": ({"max_float64_size": UNREACHABLE_SIZE}, "colon-dense"),
    "coarse solves": ({"coarse_tol": 0}, "colon, 200 variables"),
}


def measure_ratios(data_dir: Path) -> Iterator[TimeRatio]:
    """Time each heuristic's case with the heuristic disabled, and enabled."""
    for heuristic, (overrides, case) in ABLATIONS.items():
        run_solver = _make_call(case, data_dir)
        disabled_seconds, enabled_seconds = (
            time_call(partial(run_solver, settings))[0]
            for settings in (replace(DEFAULTS, **overrides), DEFAULTS)
        )
        yield TimeRatio(
            f"without {heuristic}: {case}", disabled_seconds, "with it", enabled_seconds
        )


def _make_call(name: str, data_dir: Path) -> Callable[[Settings], object]:
    if name == "autoregression":
        S, k, rho = toeplitz(0.9 ** np.arange(300)), 3, 0.3
    elif name == "lymphoma, k = 20":
        S, k, rho = np.cov(load_dataset("lymphoma", data_dir).T), 20, 2.2
    else:
        case = CASES[name.partition(",")[0]]
        X = case.load_rows(data_dir)
        S, k, rho = X.T @ X / len(X), case.k, case.rho

    def run_solver(settings: Settings) -> object:
        solver = Solver(S, k, settings=settings, max_iter=MAX_ITER)
        return search_max_features(solver, 200) if "variables" in name else solver.solve(rho)

    return run_solver
