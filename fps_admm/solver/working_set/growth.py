"""The variables to add to the working set, and the inner solver's start on the larger set."""

import math

import numpy as np

from ..screening import make_memory_error
from ..subproblem import Dual, Primal, Subproblem
from .extension import Extension
from .warm_start import align_rows


def find_kkt_violators(extension: Extension) -> np.ndarray:
    """Return the indices to add, if any: outside variables with weight in M's leading vectors."""
    inside, V, linked = extension.inside, extension.ritz.vectors, extension.linked
    settings = linked.settings
    if len(inside) == len(V):
        return inside[:0]
    gap = extension.precision.error / settings.bound_error  # The inner gap, or the tolerance.
    is_leading = extension.ritz.values[: V.shape[1]] >= extension.inner_threshold - gap
    squares = np.square(V)
    squares[inside] = 0.0

    # The gap can be met while variables are missing. This is the leverage that each would have if
    # H rotated with the eigenvectors, or included one that ties with its own.
    weights = np.maximum(
        np.square(extension.inner.primal.factor.T @ V[inside]).sum(axis=0),
        is_leading * squares.sum(axis=0),
    )
    leverage = squares @ weights
    tol = max(linked.support_tol, 1e-13) * max(gap / max(extension.tolerance, 1e-300), 1)
    max_leverage = settings.max_outside_leverage * tol * min(linked.problem.k, 1)
    missing_count = int(np.count_nonzero(leverage > max_leverage))
    if not missing_count and (
        extension.outside_gap <= settings.max_outside_gap * gap
        or extension.gap <= extension.tolerance
    ):
        return inside[:0]

    score, (min_growth, max_growth) = squares @ is_leading + leverage, settings.growth_range
    cumulative = np.cumsum(np.sort(score)[::-1])
    covering_count = int(np.searchsorted(cumulative, settings.growth_coverage * cumulative[-1])) + 1
    count = max(covering_count, missing_count, min_growth * len(inside))
    count = math.ceil(min(count, max_growth * len(inside)))
    return np.setdiff1d(add_top_variables(linked, inside, score, count), inside, assume_unique=True)


def add_top_variables(
    linked: Subproblem, inside: np.ndarray, score: np.ndarray, count: int
) -> np.ndarray:
    """Return the indices ``inside`` and the ``count`` others of top score, or all if few remain."""
    size, settings, penalty = len(inside) + count, linked.settings, linked.penalty
    if len(score) <= settings.full_set_size or size >= settings.full_set_fraction * len(score):
        size = len(score)
    score = penalty.sum_by_group(score) / penalty.sizes
    score[inside] = np.inf
    selected = np.zeros(len(score))
    selected[np.argsort(-score, kind="stable")[:size]] = 1
    indices = np.flatnonzero(penalty.sum_by_group(selected))
    if len(indices) > settings.max_dense_size:
        raise make_memory_error(f"the working set exceeds {settings.max_dense_size:,} variables")
    return indices


def is_growth_excessive(working: Subproblem, X: Primal, added_count: int) -> bool:
    """Return whether the grown set would be large, with only a small fraction of it selected.

    That happens at the noise level, where the dual must be optimized on every variable.
    """
    settings, size = working.settings, len(working.variables) + added_count
    if size <= settings.max_search_set_size:
        return False
    support_size = np.count_nonzero(working.score_rows(X.factor) > working.leverage_cutoff)
    return bool(size > settings.max_search_set_ratio * support_size)


def grow_working_set(
    extension: Extension, added: np.ndarray
) -> tuple[Subproblem, np.ndarray, Dual]:
    """Return the set with the indices ``added``, a factor that is zero there, and the dual."""
    indices, linked = np.union1d(extension.inside, added), extension.linked
    working = linked.replace_variables(linked.variables[indices])
    D = extension.dual.compute_block(working.variables, working.block)
    dual = Dual(D, working.problem.rho, extension.ritz.values, extension.ritz.vectors[indices])
    return working, align_rows(extension.inner.primal.factor, extension.inside, indices), dual
