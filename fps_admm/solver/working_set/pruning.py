"""Convert an iterate, in which no row is exactly zero, into a point with exact zeros."""

import itertools
import math

import numpy as np

from fps_cvx.point import FantopePoint, find_connected_components

from ...linalg.matrix import take_submatrix
from ..closed_form import EMPTY_INDICES, PrimalSolution, allocate_diagonal_weight
from ..subproblem import InnerResult, Primal, Subproblem


def prune_solution(
    working: Subproblem, inner: InnerResult, gap: float, tolerance: float
) -> PrimalSolution:
    """Return the sparsest version of the iterate that loses little of its objective.

    Where the dual is in the interior of its set, (19) makes H zero, which separates the blocks of
    H. H's tiny eigenvalues are truncated too, but only if the gap allows: at high rank, its zero
    entries depend on them.
    """
    X, k, size, settings = inner.primal, working.problem.k, len(working.variables), working.settings
    weighted = np.flatnonzero(X.isolated_weights)
    iterate = FantopePoint(
        len(working.S),
        np.concatenate([working.variables, working.isolated[weighted]]),
        np.vstack([X.factor, np.zeros((len(weighted), X.factor.shape[1]))]),
        np.concatenate([np.zeros(size), X.isolated_weights[weighted]]),
    )
    scores = np.append(working.score_rows(X.factor), np.full(len(weighted), np.inf))
    is_active = working.penalty.mask_active_entries(inner.dual.D, working.problem.rho)

    max_loss = max(tolerance - gap, settings.pruning_cost * max(tolerance, gap))
    multiples = settings.pruning_cutoffs
    attempts = [(multiples[0], True), *((multiple, False) for multiple in multiples)]
    truncations = (False,) if working.problem.tau else (True, False)
    for (multiple, split), truncate in itertools.product(attempts, truncations):
        cutoff = multiple * working.leverage_cutoff
        kept = (scores > cutoff) | (scores >= np.sort(scores)[-math.ceil(k)])
        inside = np.flatnonzero(kept[:size])
        labels = np.arange(np.count_nonzero(kept))
        labels[: len(inside)] = (
            _find_blocks(take_submatrix(is_active, inside, inside)) if split else 0
        )
        point = iterate.take_rows(kept).split_blocks(labels, k, cutoff * truncate)
        solution = _finalize_point(working, point)
        if solution.value >= inner.value - (tolerance - gap if truncate else max_loss):
            break
    return solution


def _find_blocks(adjacency: np.ndarray) -> np.ndarray:
    if len(adjacency) and adjacency[adjacency[adjacency.sum(axis=1).argmax()]].any(axis=0).all():
        return np.zeros(len(adjacency), np.intp)  # All are within two edges of one variable.
    return find_connected_components(adjacency)


def _finalize_point(working: Subproblem, point: FantopePoint) -> PrimalSolution:
    """Move the weight of H's isolated diagonal entries to the best variables, and evaluate H."""
    problem, is_linked = working.problem, np.count_nonzero(point.factor, axis=1) > 0
    block, diagonal = point.take_rows(is_linked), point.take_rows(~is_linked)
    isolated, weights, ties = diagonal.support, diagonal.diagonal, EMPTY_INDICES
    if problem.tau == 0 and len(isolated):
        isolated, weights, ties = allocate_diagonal_weight(working, block.support, weights.sum())
    restricted = working.take_indices(np.searchsorted(working.variables, block.support))
    X = Primal(block.factor, np.zeros(len(restricted.isolated)))
    evaluation = restricted.evaluate_primal(X, restricted.block)
    inner_product = float(weights @ working.S.diagonal[isolated])
    isolated_value = problem.combine_objective_terms(inner_product, 0.0, weights @ weights)

    point = FantopePoint(
        point.p,
        np.concatenate([block.support, isolated]),
        np.vstack([block.factor, np.zeros((len(isolated), block.factor.shape[1]))]),
        np.concatenate([block.diagonal, weights]),
    )
    if problem.tau == 0 and problem.radius is None and not len(ties):
        ties = point.find_tied_variables(working.S.penalty.groups)
    point = point.shrink_off_diagonal(evaluation.shrink_factor)
    return PrimalSolution(point, evaluation.value + isolated_value, ties)
