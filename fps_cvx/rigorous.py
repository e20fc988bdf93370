"""Proved bounds on the optimum, and on the distance to every optimal H.

Arrays are intervals and scalars are fractions, so no rounding error is left out. The inputs H and Z
are only guesses: the bounds hold whatever they are. docs/method.md has the argument.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .fantope import compute_top_k_weights, project_eigenvalues
from .intervals import (
    IntervalArray,
    add_rounding_error,
    bound_frobenius_norm,
    round_down,
    round_up,
    sum_exactly,
)
from .problem import Problem

exact, rounded = IntervalArray.from_exact, IntervalArray.from_rounded


class OptimumBounds(NamedTuple):
    """Bounds on the optimal value and on the distance to every optimum."""

    lower: float
    upper: float
    gap: float
    distance: float
    required_indices: np.ndarray  # Variables without which the value is below `lower`.


@np.errstate(all="ignore")  # Underflow is in the radii, and overflow raises ProofError.
def prove_bounds(
    S: np.ndarray, problem: Problem, H: np.ndarray, Z: np.ndarray, leading_factor: np.ndarray
) -> OptimumBounds:
    """Return proved bounds for a problem without a support, or raise `ProofError`.

    The distance is from ``H``. Only the symmetric part of ``S`` enters the objective.
    ``leading_factor`` is a third guess, from `compute_leading_factor`.
    """
    p, groups = len(S), problem.penalty.groups
    weights = np.ones(p) if problem.penalty.weights is None else problem.penalty.weights
    labels = np.arange(p) if groups is None else groups
    _, first_indices, group_sizes = np.unique(labels, return_index=True, return_counts=True)

    # Divide the objective by `unit`, so that no entry exceeds 1 and underflow is negligible.
    max_weight = float(weights.max())
    max_penalty = Fraction(problem.rho) * Fraction(max_weight) ** 2
    unit = max(float(np.abs(S).max()), problem.tau, round_down(max_penalty)) or 1.0
    rho, tau = max_penalty / Fraction(unit), Fraction(problem.tau) / Fraction(unit)
    scaled_S = rounded(S / unit).symmetrize_matrix()
    # The second rounding that this allows for is that of a default weight, sqrt(group size).
    group_weights = rounded(weights[first_indices] / (max_weight or 1.0))
    block_penalties = rounded(rho) * group_weights[:, None] * group_weights

    # The upper bound. H's diagonal is non-negative, so the dual of a single diagonal entry is 1.
    dual = Z + np.diag(group_sizes[labels] == 1)
    max_dual_norm = max(Fraction(_bound_block_norms(np.abs(dual), groups).max()), Fraction(1))
    feasible_dual = (exact(dual) * rounded(1 / max_dual_norm)).symmetrize_matrix()
    M = scaled_S - block_penalties[np.ix_(labels, labels)] * feasible_dual
    eigenvalues = M.bound_eigenvalues()
    dual_value = _bound_fantope_maximum(eigenvalues.upper, problem.k, tau)
    radius_term = rho * Fraction(problem.radius or 0)
    upper = dual_value + radius_term

    # The lower bound.
    feasible_H = _build_feasible_interval(H, problem)
    ridge = tau / 2 * (feasible_H * feasible_H).bound_sum()[1]
    lower = (scaled_S * feasible_H).bound_sum()[0] - ridge
    if problem.radius is None:
        block_norms = exact(_bound_block_norms(feasible_H.magnitude, groups))
        lower -= (block_penalties * block_norms).bound_sum()[1]

    spectral_residual = dual_value - ((M * feasible_H).bound_sum()[0] - ridge)
    distance = bound_distance(eigenvalues, problem.k, tau, upper - lower, spectral_residual)
    distance += bound_frobenius_norm((exact(H) - feasible_H).magnitude)

    # For W >= 0, an H without variable i has <W,H> <= trace(W) - W[i, i].
    scaled_factor = leading_factor / math.sqrt(unit)
    W = exact(scaled_factor) @ scaled_factor.T
    W_diagonal = W[np.diag_indices(p)]
    remainder = _bound_fantope_maximum((M - W).bound_eigenvalues().upper, problem.k, tau)
    slack = sum_exactly(W_diagonal.upper) + remainder + radius_term - lower
    required_indices = np.flatnonzero(W_diagonal.lower > round_up(slack))

    objective, bound = round_down(lower * Fraction(unit)), round_up(upper * Fraction(unit))
    gap = bound - objective
    if math.isfinite(gap):
        gap = round_up(Fraction(bound) - Fraction(objective))
    return OptimumBounds(objective, bound, gap, add_rounding_error(distance, 1), required_indices)


def compute_leading_factor(g: np.ndarray, vectors: np.ndarray, problem: Problem) -> np.ndarray:
    """Return a factor B of the dual matrix's leading part ``W = B @ B.T``, given its eigenpairs.

    W is as large as it can be while subtracting it lowers the dual bound by ``trace(W)``.
    """
    eigenvalue, weight = _find_first_unsaturated(g, problem.k, problem.tau)
    excess = g - eigenvalue - problem.tau * (1 - weight)
    return vectors[:, excess > 0] * np.sqrt(excess[excess > 0])


def bound_distance(
    eigenvalues: IntervalArray, k: float, tau: Fraction, gap: Fraction, spectral_residual: Fraction
) -> float:
    """Return a bound on the Frobenius distance from a feasible H to every optimum, or infinity.

    ``eigenvalues`` are the dual matrix's, in descending order. ``gap`` and ``spectral_residual``
    are upper bounds on those of H.
    """
    integer_part, fractional_part = divmod(Fraction(k), 1)
    lower, upper = eigenvalues.lower, eigenvalues.upper
    # With k = m + f, the maximizer mixes the top-m and top-(m + 1) projectors as 1 - f to f.
    curvatures = [
        (Fraction(lower[rank - 1]) - Fraction(upper[rank])) / weight
        for rank, weight in (
            (integer_part, 1 - fractional_part),
            (integer_part + 1, fractional_part),
        )
        if weight > 0 and 0 < rank < len(lower)
    ]
    if not curvatures:
        return 0.0  # k = p or p = 1: the Fantope is a single point.
    distance = _bound_square_root(2 * gap / tau) if tau > 0 else math.inf
    if (curvature := min(curvatures)) > tau:
        radii = [
            _bound_square_root(2 * deficit / curvature) for deficit in (gap, spectral_residual)
        ]
        distance = min(distance, add_rounding_error(radii[0] + radii[1], 1))
    return distance


@np.errstate(over="ignore", under="ignore")
def find_nonzero_rows(H: np.ndarray, distance: float) -> np.ndarray:
    """Return each i such that no matrix within ``distance`` of H has row and column i zero."""
    squares = np.square(H)
    squared_distances = squares.diagonal().copy()
    np.fill_diagonal(squares, 0.0)
    squared_distances += squares.sum(axis=0) + squares.sum(axis=1)
    # No sum whose exact value is at most distance**2 is computed as more than this.
    threshold = add_rounding_error(distance * distance, len(H) + 3)
    return np.flatnonzero(squared_distances > threshold)


def _bound_square_root(value: Fraction) -> float:
    return math.nextafter(math.sqrt(round_up(value)), math.inf)


def _bound_block_norms(magnitude: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return an upper bound on the Frobenius norm of each block of a non-negative matrix."""
    if groups is None:
        return magnitude
    indicator = np.eye(groups.max() + 1)[groups]
    square_sums = exact(magnitude) * exact(magnitude) @ indicator
    return add_rounding_error(np.sqrt((square_sums.T @ indicator).T.magnitude), 1)


def _find_first_unsaturated(eigenvalues: np.ndarray, k: float, tau: float) -> tuple[float, float]:
    """Return the largest eigenvalue whose optimal weight is below 1, or the last, and that weight.

    The multiplier of the trace constraint is ``eigenvalue - tau * weight``.
    """
    g = np.sort(eigenvalues)[::-1]
    weights = project_eigenvalues(g, k, tau) if tau > 0 else compute_top_k_weights(len(g), k)
    index = min(int(np.count_nonzero(weights == 1)), len(g) - 1)
    return float(g[index]), float(weights[index])


def _bound_fantope_maximum(eigenvalues: np.ndarray, k: float, tau: Fraction) -> Fraction:
    """Return a bound on ``max(g.w - tau/2 * w.w)`` over ``0 <= w <= 1`` with ``sum(w) = k``.

    Here g is at most ``eigenvalues``. Any multiplier ``theta`` of the sum gives a bound, so only
    its tightness depends on floating point.
    """
    eigenvalue, weight = _find_first_unsaturated(eigenvalues, k, float(tau))
    theta = Fraction(eigenvalue) - tau * Fraction(weight)
    bound = Fraction(k) * theta
    for value in eigenvalues.tolist():
        if (excess := Fraction(value) - theta) > 0:
            bound += excess - tau / 2 if excess >= tau else excess**2 / (2 * tau)
    return bound


def _build_feasible_interval(H: np.ndarray, problem: Problem) -> IntervalArray:
    """Return an interval that contains an exactly feasible matrix, near H if H is nearly feasible.

    On the s nonzero rows it is ``k/s * I + alpha * (H - trace(H)/s * I)``, with the largest
    ``alpha <= 1`` that provably keeps the eigenvalues in [0, 1]. For (14), the off-diagonal is
    then shrunk further, which mixes that matrix with its own diagonal.
    """
    H, k = (H + H.T) / 2, Fraction(problem.k)  # Exactly symmetric, since addition commutes.
    is_nonzero = H.any(axis=1)
    rows = np.argsort(~is_nonzero, kind="stable")[: max(is_nonzero.sum(), math.ceil(k))]
    block = H[np.ix_(rows, rows)]
    eigenvalues = exact(block).bound_eigenvalues()
    center, mean = k / len(rows), sum_exactly(block.diagonal()) / len(rows)
    alpha = min(
        _compute_max_factor(mean - Fraction(eigenvalues.lower[-1]), center),
        _compute_max_factor(Fraction(eigenvalues.upper[0]) - mean, 1 - center),
    )
    diagonal = np.zeros(len(H))
    diagonal[rows] = [float(center + alpha * (Fraction(h) - mean)) for h in block.diagonal()]

    off_diagonal = H - np.diag(H.diagonal())
    if problem.radius is not None:
        l1_norm = exact(np.abs(off_diagonal)).bound_sum()[1]
        alpha = min(alpha, _compute_max_factor(l1_norm, Fraction(problem.radius) - k))
    return rounded(np.diag(diagonal)) + rounded(alpha) * exact(off_diagonal)


def _compute_max_factor(value: Fraction, limit: Fraction) -> Fraction:
    """Return the largest factor in [0, 1] with ``factor * value <= limit``, for ``limit >= 0``."""
    return limit / value if value > limit else Fraction(1)
