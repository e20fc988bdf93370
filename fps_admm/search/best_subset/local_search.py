"""Local search for the best subset, in a dense block of S.

With ``S = A'A`` and U the k leading left singular vectors of a subset's columns, the *factors*
are ``U'A``. A variable's *score* is the sum of its squared factors, and a subset's value is the
sum of its variables' scores. So selecting the top scores, then recomputing U, never lowers it.
"""

import math

import numpy as np

from ..neighbor_graph import NeighborGraph
from .problem import SubsetProblem, find_top_indices

MAX_ITERATIONS = 25
TOLERANCE = 1e-5  # On the relative gain of one iteration.
MAX_REPLACED_COMPONENTS = 6  # In one sweep, from the smallest variance upwards.
MAX_SWEEPS = 3
FULL_SEARCH_SIZE = 200  # Larger subsets span many groups, and depend less on their start.
MIN_RELATIVE_GAIN = 1e-4
MAX_SWAP_ROUNDS = 50
FULL_SWAP_SIZE = 400  # Larger subsets get fewer rounds: their cost is cubic, and their gain small.
SWAP_WORK = 160_000  # Divided by the squared size: the swaps that a round evaluates exactly.
MAX_LEAVING_COUNT = 32  # The selected variables of least loss, whose swaps are estimated.


def compute_factors(problem: SubsetProblem, subset: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a subset's factors, ascending, for ``S + shift*I``, and that shift.

    The shift makes the subset's block positive semidefinite, and changes no subset's rank.
    """
    g, U = problem.compute_eigenpairs(subset)
    shift, V = max(-g[0], 0.0), np.zeros((problem.k, len(problem.S)))
    V[:, subset] = U[:, -problem.k :].T
    roots = np.sqrt(np.maximum(g[-problem.k :] + shift, problem.tolerance))
    return (problem.S.multiply_rows(V) + shift * V) / roots[:, None], shift


def run_alternating_ascent(problem: SubsetProblem, F: np.ndarray, shift: float) -> np.ndarray:
    """Alternate between subset and factors from each start in F. Return the best first."""
    size, values = problem.size, np.zeros(len(F))
    active = np.arange(len(F))
    for _ in range(MAX_ITERATIONS):
        scores = (F[active] ** 2).sum(axis=1)
        scores[:, problem.family.forced] = np.inf
        selected = np.zeros(scores.shape, bool)
        np.put_along_axis(selected, np.argpartition(scores, -size)[:, -size:], True, axis=1)
        V = F[active] * selected[:, None]
        G = problem.S.multiply_rows(V.reshape(-1, V.shape[2])).reshape(V.shape) + shift * V
        g, U = np.linalg.eigh(V @ G.mT)
        floor = problem.tolerance * np.maximum(np.sqrt(np.abs(g[:, -1:])), problem.tolerance)
        F[active] = U.mT @ G / np.sqrt(np.maximum(np.abs(g), floor))[..., None]
        new_values = np.vecdot((F[active] ** 2).sum(axis=1), selected)
        is_improving, values[active] = new_values > (1 + TOLERANCE) * values[active], new_values
        active = active[is_improving]
        if not len(active):
            break
    return F[find_top_indices(values, len(F))]


def improve_subset(problem: SubsetProblem, subset: np.ndarray) -> None:
    """Update the incumbent with ``subset``, and with the local optimum reached from it."""
    problem.update_incumbent(subset)
    F, shift = compute_factors(problem, subset)
    _update_from_factors(problem, run_alternating_ascent(problem, F[None], shift)[0])


def reseed_components(problem: SubsetProblem, start_count: int) -> None:
    """Build a subset one component at a time, then try to replace each of the incumbent's.

    The ascent stays within the groups of variables that it starts in, and these moves reach other
    groups. Each has ``start_count / k`` starts, since a step's cost is proportional to k. The cost
    is also quadratic in the subset size, so a large subset gets fewer starts.
    """
    graph, k = NeighborGraph(problem.S, np.arange(len(problem.S)), problem.size, False), problem.k
    shift = compute_factors(problem, problem.support)[1]
    start_count = int(start_count * min(FULL_SEARCH_SIZE / problem.size, 1) ** 2)

    def add_component(fixed_factors: np.ndarray) -> np.ndarray:
        seeds = graph.select_seeds(fixed_factors, min(max(start_count // k, 2), len(problem.S)))
        rows = problem.get_block(seeds, graph.variables) - fixed_factors[:, seeds].T @ fixed_factors
        diagonal_indices = np.arange(len(seeds)), seeds
        rows[diagonal_indices] = np.maximum(rows[diagonal_indices] + shift, problem.tolerance)
        rows /= np.sqrt(rows[diagonal_indices])[:, None]
        return run_alternating_ascent(
            problem, np.stack([np.vstack([row, fixed_factors]) for row in rows]), shift
        )

    F = np.zeros((0, len(problem.S)))
    for _ in range(k):
        F = add_component(F)[0]
    _update_from_factors(problem, F)
    for _ in range(MAX_SWEEPS if k > 1 else 0):
        previous_value = problem.value
        for component in range(min(k, MAX_REPLACED_COMPONENTS)):
            F = np.delete(compute_factors(problem, problem.support)[0], component, axis=0)
            _update_from_factors(problem, add_component(F)[0])
        if not has_improved(problem, previous_value):
            break


def has_improved(problem: SubsetProblem, previous_value: float) -> bool:
    """Return whether the incumbent has improved enough to justify another round."""
    return problem.value - previous_value > MIN_RELATIVE_GAIN * abs(problem.value)


def run_swap_search(problem: SubsetProblem) -> np.ndarray | None:
    """Swap one variable of the incumbent for an unselected one, while that improves it.

    A selected variable's score includes its own contribution to the factors, so the ascent misses
    these gains. Returns a selected and an unselected variable whose swap leaves the value
    unchanged, if such a pair was evaluated.
    """
    count = max(SWAP_WORK // (problem.size**2 + 400), 4)
    for _ in range(math.ceil(MAX_SWAP_ROUNDS * min(FULL_SWAP_SIZE / problem.size, 1) ** 3)):
        subset, pairs = problem.support, _select_swaps(problem, count)
        swapped = np.where(subset == pairs[:, :1], pairs[:, 1:], subset)
        values = problem.evaluate_blocks(
            problem.S.to_dense()[swapped[:, :, None], swapped[:, None]]
        )
        if values.max(initial=-np.inf) <= problem.threshold:
            tied = np.flatnonzero(values >= problem.value - problem.tolerance)
            return pairs[tied[0]] if len(tied) else None
        improve_subset(problem, swapped[values.argmax()])
    return None


def _select_swaps(problem: SubsetProblem, count: int) -> np.ndarray:
    """Return ``count`` pairs of a selected and an unselected variable, by estimated gain.

    Each component is treated separately: the leaving variable's loading is removed, and the result
    is combined with the entering variable by a 2 x 2 eigenproblem.
    """
    subset, variances = problem.support, problem.diagonal
    unselected = np.setdiff1d(problem.family.free, subset)
    g, V = problem.compute_eigenpairs(subset)
    g, V = g[-problem.k :], V[:, -problem.k :]
    remaining_norms = np.maximum(1 - V**2, 1e-6)
    losses = V**2 * (g - variances[subset, None]) / remaining_norms
    removable = np.flatnonzero(~np.isin(subset, problem.family.forced))
    leaving = removable[find_top_indices(-losses[removable].sum(axis=1), MAX_LEAVING_COUNT)]

    entries = problem.get_block(subset, unselected)
    products, gains = V.T @ entries, np.empty((len(leaving), len(unselected)))
    for gain, i in zip(gains, leaving, strict=True):
        covariances = (products - np.outer(V[i], entries[i])) / np.sqrt(remaining_norms[i])[:, None]
        half_gaps = ((g - losses[i])[:, None] - variances[unselected]) / 2
        gain[:] = (np.hypot(half_gaps, covariances) - half_gaps).sum(axis=0) - losses[i].sum()
    leaving_ranks, entering = np.divmod(
        find_top_indices(gains.ravel(), count), max(len(unselected), 1)
    )
    return np.column_stack([subset[leaving[leaving_ranks]], unselected[entering]])


def _update_from_factors(problem: SubsetProblem, F: np.ndarray) -> None:
    problem.update_incumbent(problem.family.select_top_scoring((F**2).sum(axis=0)))
