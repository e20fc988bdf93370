"""The time of the other public calls, each relative to a reference from the same run."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import fps_admm
import fps_cvx
from fps_admm import FantopePCA, FantopePCACV, stability_selection
from fps_admm.linalg.matrix import iter_slices

from ..hard_inputs import make_factors
from .cases import Case
from .timing import measure_peak_megabytes, time_call


class TimeRatio(NamedTuple):
    """The seconds of a task, and of its reference."""

    task: str
    seconds: float
    reference: str
    reference_seconds: float
    MB: float = np.nan


def time_small_problems(count: int) -> TimeRatio:
    """Return the median, by its ratio, of problems on 3 to 20 variables solved to 1e-8."""
    rng, pairs = np.random.default_rng(0), []
    for _ in range(count):
        p = int(rng.integers(3, 21))
        S = make_factors(rng, p)
        problem = S, int(rng.integers(1, min(p, 4))), np.quantile(np.abs(S), rng.uniform(0.2, 0.7))
        solves = (partial(package.solve, *problem, tol=1e-8) for package in (fps_admm, fps_cvx))
        pairs.append([time_call(solve)[0] for solve in solves])
    admm_seconds, scs_seconds = sorted(pairs, key=lambda pair: pair[0] / pair[1])[count // 2]
    return TimeRatio(f"p up to 20, tol=1e-8, median of {count}", admm_seconds, "SCS", scs_seconds)


def time_problem_forms(case: Case, X: np.ndarray) -> Iterator[TimeRatio]:
    """Time the other programs, the path and the search, against single solves of (3)."""
    S, k = X.T @ X / len(X), case.k
    solve = partial(fps_admm.solve, S, k)
    single_seconds, plain = time_call(partial(solve, case.rho))
    variants = {
        "tau = rho/10": partial(solve, case.rho, tau=case.rho / 10),
        "radius": partial(fps_admm.solve_constrained, S, k, np.abs(plain.block).sum()),
    }
    for name, call in variants.items():
        yield TimeRatio(
            f"{case.name}: {name}", time_call(call)[0], "(3) at that rho", single_seconds
        )

    for name, penalty in _make_penalties(X, plain).items():
        rho = fps_admm.solve_max_features(S, k, len(plain.support), **penalty).rho
        seconds, solution = time_call(partial(solve, rho, **penalty))
        matched_rho = fps_admm.solve_max_features(S, k, len(solution.support)).rho
        yield TimeRatio(
            f"{case.name}: {name}",
            seconds,
            "(3), as many variables",
            time_call(partial(solve, matched_rho))[0],
        )

    seconds, path = time_call(partial(fps_admm.solve_path, S, k))
    slowest_seconds = max(time_call(partial(solve, step.rho))[0] for step in path)
    yield TimeRatio(f"{case.name}: path of 30", seconds, "its hardest solve", slowest_seconds)
    for max_features in (50, 200):
        seconds, solution = time_call(partial(fps_admm.solve_max_features, S, k, max_features))
        single_seconds = time_call(partial(solve, solution.rho))[0]
        yield TimeRatio(
            f"{case.name}: max_features={max_features}", seconds, "(3) at that rho", single_seconds
        )


def _make_penalties(X: np.ndarray, plain: fps_admm.Solution) -> dict[str, dict[str, Any]]:
    """Return unequal weights, and groups of five: of similar variables, and of adjacent ones."""
    p, scores = X.shape[1], X[:, plain.support] @ plain.compute_eigenpairs()[1][:, : round(plain.k)]
    covariances = np.abs(X.T @ scores)
    order = np.lexsort((covariances.max(axis=1), covariances.argmax(axis=1)))
    return {
        "weights": {"weights": np.random.default_rng(0).uniform(0.8, 1.25, p)},
        "groups of like variables": {"groups": np.argsort(order) // 5},
        "groups of neighbours": {"groups": np.arange(p) // 5},
    }


def time_estimator_options(case: Case, X: np.ndarray) -> Iterator[TimeRatio]:
    """Time the estimators' options, against a plain fit."""
    model = partial(FantopePCA, case.k, max_features=100, standardize=case.standardize)
    plain, fitted = time_call(partial(model().fit, X))
    incomplete = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    tasks: dict[str, Callable[[], object]] = {
        "default rho": partial(model(max_features=None).fit, X),
        "5% of cells missing": partial(model().fit, incomplete),
        "Spearman": partial(model(covariance="spearman").fit, X),
        "Kendall": partial(model(covariance="kendall").fit, X),
        "5-fold CV": partial(FantopePCACV(case.k, **model.keywords).fit, X),
        "20 subsamples": partial(stability_selection, model(), X, n_subsamples=20),
        "transform": partial(fitted.transform, X),
    }
    for name, call in tasks.items():
        yield TimeRatio(f"{case.name}: {name}", time_call(call)[0], "fit of 100 variables", plain)


def time_wide_fits(name: str, X: np.ndarray) -> Iterator[TimeRatio]:
    """Time fits of wide data, relative to computing the blocks of S without storing them."""
    centered = X - X.mean(axis=0)

    def compute_upper_triangle() -> None:
        for part in iter_slices(X.shape[1], 1024):
            centered[:, part].T @ centered[:, part.start :]

    gram_seconds, model = (
        time_call(compute_upper_triangle)[0],
        partial(FantopePCA, 5, max_features=200),
    )
    tasks = {
        "max_features=200": partial(model().fit, X),
        "the same, sparse": partial(model().fit, sparse.csr_array(X)),
        "the same, standardised": partial(model(standardize=True).fit, X),
        "defaults": partial(FantopePCA(5).fit, X),
    }
    for task, call in tasks.items():
        yield TimeRatio(
            f"{name}: {task}",
            time_call(call)[0],
            "forming S",
            gram_seconds,
            measure_peak_megabytes(call),
        )
