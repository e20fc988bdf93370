"""The solution path on all rows, whose values of rho cross-validation compares."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from fps_cvx import Solution

from ..inference.factor_detection import find_factors
from ..inference.penalty import (
    MAX_AUTO_FEATURES,
    DefaultPenalty,
    compute_noise_level,
    select_default_penalty,
)
from ..inference.penalty_weights import PenaltyWeights
from ..progress import create_progress_bar
from ..solver import Solver, iter_path, search_max_features
from ..solver.search.support_size import search_support_size
from .fps_backend import FpsBackend
from .training import TrainingData

MIN_RHO_RATIO = 0.4  # The last rho over the noise level. Solves below it are slow, and fit noise.
EXCESS_K_RHO_RATIO = 1.3  # The same if k exceeds the factor count. A fold has more noise.
LARGE_FEATURE_COUNT = 200  # With fewer features, even solves at the noise level are fast.
RANK_MARGIN = 12  # On expression data, the rank of H stays below 3k plus this along the path.
MAX_NOISE_FEATURES = 20  # With more selected non-members, a high rank indicates fitted noise.


def select_path_penalty(
    training: TrainingData, backend: FpsBackend, max_features: int | None
) -> DefaultPenalty:
    """Return the default penalty, with weights that are valid along a whole path."""
    return select_default_penalty(
        training.estimate,
        training.null_model,
        backend.k,
        PenaltyWeights(),
        backend.tau,
        max_features,
        MIN_RHO_RATIO,
    )


def iter_solutions(
    solver: Solver, rhos: Sequence[float], max_iter: int | None
) -> Iterator[Solution]:
    """Yield the warm-started solutions at ``rhos``, with a progress bar."""
    with create_progress_bar("Solving the path", len(rhos), "rho") as progress_bar:
        for solution in iter_path(solver, rhos, max_iter=max_iter):
            yield solution
            progress_bar.update()


def solve_adaptive_path(
    solver: Solver,
    default: DefaultPenalty,
    max_rho: float,
    rho_count: int,
    max_features: int | None,
    max_iter: int | None,
) -> list[Solution]:
    """Return a path under the default weights, from ``max_rho`` to below their own rho.

    It is solved outwards from that rho, since each direction may end in slow solves that predict
    badly: below it a component fits noise, and above it a broad factor splits.
    """
    rhos = np.geomspace(max(max_rho, default.rho), MIN_RHO_RATIO * default.rho, rho_count)
    upper_rhos, lower_rhos = np.split(rhos, [max(int((rhos > default.rho).sum()), 1)])
    max_features = max_features or max(MAX_AUTO_FEATURES, round(solver.problem.k))
    lower_path = _solve_limited_path(solver, lower_rhos, default.admitted, max_features, max_iter)
    ascending = iter_solutions(solver, upper_rhos[:0:-1].tolist(), max_iter)
    upper_path = [*itertools.takewhile(lambda solution: not _is_diffuse(solution), ascending)]
    upper_path.append(solver.solve(float(rhos[0])))
    return [item for item in reversed(upper_path) if item.rho > lower_path[0].rho] + lower_path


def solve_weighted_path(
    training: TrainingData,
    solver: Solver,
    rho_count: int,
    max_features: int | None,
    max_iter: int | None,
) -> list[Solution]:
    """Return a path under the user's weights, down to ``max_features`` or to the noise level."""
    max_rho, k = solver.find_max_rho(), round(solver.problem.k)
    if max_rho == 0:
        return [solver.solve(0.0)]
    null_model = training.null_model
    noise_rho = compute_noise_level(training.estimate, null_model) / _get_median_weight(solver)
    factors = [factor for factor in find_factors(null_model, k) if factor.real]
    members = np.unique([j for factor in factors for j in factor.members])
    # A component without a factor would search all noise features, which is expensive.
    if len(factors) < k and len(null_model) - len(members) > LARGE_FEATURE_COUNT:
        min_rho = min(EXCESS_K_RHO_RATIO * noise_rho, 0.9 * max_rho)
    else:
        min_rho = min(MIN_RHO_RATIO * noise_rho, 0.5 * max_rho)
    min_rho = max(min_rho, 1e-12 * max_rho)
    max_features = max_features or max(MAX_AUTO_FEATURES, k)
    if len(members) > max_features:
        last = search_support_size(solver, max_features, min_rho)
        if last.rho > min_rho:
            rhos = np.geomspace(max_rho, last.rho, rho_count)[:-1]
            return [*iter_solutions(solver, rhos[rhos > last.rho].tolist(), max_iter), last]
    rhos = np.geomspace(max_rho, min_rho, rho_count)
    return _solve_limited_path(solver, rhos, members, max_features, max_iter)


def _solve_limited_path(
    solver: Solver, rhos: np.ndarray, members: np.ndarray, max_features: int, max_iter: int | None
) -> list[Solution]:
    """Solve at ``rhos`` until the support exceeds ``max_features``, or noise is fitted."""
    path: list[Solution] = []
    for solution in iter_solutions(solver, rhos.tolist(), max_iter):
        if path and (_is_fitting_noise(solution, members) or _is_diffuse(solution)):
            break
        if len(solution.support) > max_features:
            last = search_max_features(solver, max_features, solution.rho)
            return [*(item for item in path if item.rho > last.rho), last]
        path.append(solution)
    return path


def _get_median_weight(solver: Solver) -> float:
    """Return the median factor by which the weights multiply the penalty on an entry."""
    penalty = solver.problem.penalty
    if penalty.weights is None or not penalty.weights.any():
        return 1.0
    entry_weights = penalty.weights**2 / penalty.sum_by_group(np.ones(len(penalty.weights)))
    return float(np.median(entry_weights[entry_weights > 0]))


def _is_diffuse(solution: Solution) -> bool:
    """Return whether H has a large support and a high rank, which makes a solve slow."""
    is_large = len(solution.support) > LARGE_FEATURE_COUNT
    return is_large and solution.rank > 3 * solution.k + RANK_MARGIN


def _is_fitting_noise(solution: Solution, members: np.ndarray) -> bool:
    """Return whether a component has only noise left, which raises H's rank and the solve cost."""
    noise_count = len(np.setdiff1d(solution.support, members))
    return bool(noise_count > MAX_NOISE_FEATURES and solution.rank > 2 * solution.k + 4)
