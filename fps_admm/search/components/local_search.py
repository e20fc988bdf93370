"""Multi-start local search for sparse components, in a matrix whose products are cheap."""

import itertools
import math
from functools import partial

import numpy as np

from ...linalg.matrix import SymmetricMatrix
from ..neighbor_graph import NeighborGraph
from ..truncated_power import (
    DeflatedMatrix,
    find_largest_indices,
    normalize_rows,
    run_truncated_power,
    truncate_rows,
)
from .ascent import ComponentBatch, run_ascent
from .candidate_cache import CandidateCache

SEED_COUNT = 16  # Starting points for each component of the greedy search.
JOINT_START_COUNT = 20  # Starting points for all components at once, besides the greedy result.
REFINED_COUNT = 4  # Sets that continue from the coarse ascent to the fine one.
REPLACEMENTS_PER_ROUND = 8  # Of a whole component.
SWAPS_PER_ROUND = 12  # Of one variable.
# Keeps finite the estimated loading of a variable that has as much variance as the component.
MIN_VARIANCE_GAP = 0.1
MAX_ROUNDS = 6
COARSE_TOLERANCE, FINE_TOLERANCE = 3e-3, 3e-4  # Of `run_ascent`.
MIN_RESIDUAL_VARIANCE_RATIO = 1e-10  # A smaller fraction left by deflation is rounding error.
# Non-negative components stay at the local optimum of the greedy start, unless another has this
# much more variance. The last percent comes from fitting early components to later ones: on blood
# cells it lowers the AUC of the progenitors' component from 0.988 to 0.983, in the mean of 12 fits.
MIN_NONNEGATIVE_GAIN = 0.01


class VarianceExhaustedError(Exception):
    """Only ``args[0]`` components have a positive variance."""


class ComponentSearch:
    """Finds components with ``sizes`` non-zeros. The starting points depend only on S's values."""

    def __init__(self, S: SymmetricMatrix, sizes: np.ndarray, nonnegative: bool) -> None:
        self.S, self.sizes, self.nonnegative = S, sizes, nonnegative
        self._indices = np.arange(len(S))
        self._graph = NeighborGraph(S, self._indices, int(sizes.max()), nonnegative)
        self._project = partial(truncate_rows, size=sizes, nonnegative=nonnegative)
        self._greedy_optima: list[np.ndarray] = []

    def find_greedy_components(self) -> np.ndarray:
        """Return components that each maximize the variance left by the preceding ones."""
        residual = DeflatedMatrix(self.S)
        components: list[np.ndarray] = []
        for size in self.sizes:
            starts = self._make_greedy_starts(residual)
            V, variances = run_truncated_power(residual, starts, size, self.nonnegative)
            is_valid = variances > MIN_RESIDUAL_VARIANCE_RATIO * (V * V) @ np.abs(self.S.diagonal)
            if not is_valid.any():
                raise VarianceExhaustedError(len(components))
            V, variances = V[is_valid], variances[is_valid]
            components.append(V[_rank_results(variances, np.count_nonzero(V, axis=1) == size)[0]])
            residual = residual.deflate(components[-1])
            self._greedy_optima.append(V)
        return np.array(components)

    def _make_greedy_starts(self, residual: DeflatedMatrix) -> np.ndarray:
        """Return the seeds' rows, and the basis vector of the largest residual variance."""
        basis_vector = self._indices == find_largest_indices(np.maximum(residual.diagonal, 0.0), 1)
        seeds = self._graph.select_seeds(residual.factors, SEED_COUNT)
        return np.vstack([residual.get_block(seeds, self._indices), basis_vector])

    def improve_components(self, V: np.ndarray) -> np.ndarray:
        """Return the best components found from the greedy result V and from other starts."""
        best = self._search_neighborhoods(V)
        if self.nonnegative:
            local = self._run_ascent(V[None], FINE_TOLERANCE)
            required_objective = (1 + MIN_NONNEGATIVE_GAIN) * local.objectives[0]
            if self._is_complete(local)[0] and best.objectives[0] <= required_objective:
                return local.V[0]
        return best.V[0]

    def _search_neighborhoods(self, V: np.ndarray) -> ComponentBatch:
        """Ascend from V and from the joint starts, then try replacements and swaps in rounds."""
        starts = np.concatenate([V[None], self._draw_joint_starts()])
        batch = self._run_ascent(starts, COARSE_TOLERANCE)
        optima = np.concatenate([*self._greedy_optima, *batch.V])
        cache = CandidateCache(self.S, optima, self.sizes, self.nonnegative)
        best = self._refine_best(batch)
        for _ in range(MAX_ROUNDS):
            replaced = cache.generate_replacements(best.V[0], REPLACEMENTS_PER_ROUND)
            starts = np.concatenate([best.V, replaced, self._generate_swaps(best)])
            previous, best = best, self._refine_best(self._run_ascent(starts, COARSE_TOLERANCE))
            if best.objectives[0] - previous.objectives[0] <= FINE_TOLERANCE * best.variances.min():
                break
        return best

    def _run_ascent(self, V: np.ndarray, tol: float) -> ComponentBatch:
        return run_ascent(self.S, V, self._project, self.sizes, tol)

    def _refine_best(self, batch: ComponentBatch) -> ComponentBatch:
        """Run the fine ascent on the top-ranked sets, and return a batch of the best one."""
        refined = self._run_ascent(batch.V[self._rank_batch(batch)[:REFINED_COUNT]], FINE_TOLERANCE)
        return refined[self._rank_batch(refined)[:1]]

    def _rank_batch(self, batch: ComponentBatch) -> np.ndarray:
        return _rank_results(batch.objectives, self._is_complete(batch))

    def _is_complete(self, batch: ComponentBatch) -> np.ndarray:
        """Return a mask of the sets with ``sizes`` non-zeros and positive adjusted variances."""
        has_sizes = (np.count_nonzero(batch.V, axis=2) == self.sizes).all(axis=1)
        return has_sizes & (batch.objectives > 0)

    def _draw_joint_starts(self) -> np.ndarray:
        """Return sets of truncated rows of S, drawn by rank and not by index.

        In half of the sets, the rows are from distinct groups of variables. The others may have
        several rows from one group, which allows a large group to be split.
        """
        k, rng, no_factors = len(self.sizes), np.random.default_rng(0), np.zeros((0, len(self.S)))
        distinct = self._graph.select_seeds(no_factors, max(SEED_COUNT, 8 * k))
        top_ranked = self._graph.rank_variables(no_factors)[: max(len(self.S) // 3, 2 * k)]
        draws = [
            rng.choice(seeds, k, replace=len(seeds) < k)
            for seeds in (distinct, top_ranked) * (JOINT_START_COUNT // 2)
        ]
        rows = self.S.get_block(np.concatenate(draws), self._indices)
        return self._project(rows.reshape(len(draws), k, -1))

    def _generate_swaps(self, best: ComponentBatch) -> np.ndarray:
        """Return sets in which one component, or each, moves a small loading to a new variable.

        A gradient step misses these: a variable's own variance enters the gradient only while its
        loading is non-zero. With fewer components, each gets more swaps.
        """
        V, gradient, (k, p) = best.V[0], best.gradient[0], best.V.shape[1:]
        components, depth = np.arange(k), min(math.isqrt(SWAPS_PER_ROUND // k) or 1, p)
        selected = find_largest_indices(V, int(self.sizes.max()))
        # A new variable's loading would be about its gradient over this relative variance gap.
        gaps = np.maximum(1 - self.S.diagonal / best.variances[0, :, None], MIN_VARIANCE_GAP)
        gradient = np.where(V == 0, np.maximum(gradient, 0) if self.nonnegative else gradient, 0)
        unselected, starts = find_largest_indices(gradient / gaps, depth), []
        for leaving_rank, entering_rank in itertools.product(range(depth), repeat=2):
            leaving = selected[components, np.maximum(self.sizes - 1 - leaving_rank, 0)]
            entering = unselected[:, entering_rank]
            swapped = V.copy()
            swapped[components, leaving] = 0.0
            swapped[components, entering] += np.copysign(
                V[components, leaving], gradient[components, entering]
            )
            changed = components[:SWAPS_PER_ROUND]
            single_swaps = np.repeat(best.V, len(changed), axis=0)
            single_swaps[changed, changed] = swapped[changed]
            starts.append(single_swaps)
            if leaving_rank == entering_rank == 0:
                starts.append(swapped[None])
        return normalize_rows(np.concatenate(starts))


def _rank_results(objectives: np.ndarray, is_complete: np.ndarray) -> np.ndarray:
    """Return indices by descending objective, with the complete results first."""
    order = find_largest_indices(objectives, len(objectives))
    return order[np.argsort(~is_complete[order], kind="stable")]
