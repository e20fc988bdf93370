"""Candidate selection: both searches run on a dense block of S, which grows as they proceed."""

from functools import partial

import numpy as np

from ..linalg.matrix import DenseMatrix, SymmetricMatrix, take_submatrix
from .neighbor_graph import NeighborGraph
from .truncated_power import find_largest_indices

BASE_POOL_SIZE = 200
TIE_RATIO = 0.9  # Variances within this ratio of the initial pool's smallest are eligible too.
SEED_VARIANCE_RANK = 1000  # A seed has at least half the variance of the variable of this rank.


def compute_pool_size(nonzero_count: int) -> int:
    """Return the size of the initial pool, for this many non-zeros in all."""
    return BASE_POOL_SIZE + 2 * nonzero_count


def compute_magnitudes(S: SymmetricMatrix) -> np.ndarray:
    """Return m with ``S[i, j]**2 <= m[i] * m[j]``: for a covariance, about the variances."""
    return np.maximum(S.bound**2, np.abs(S.diagonal))


class CandidatePool:
    """A growing set of variables, and the dense submatrix of S on them.

    Each batch of variables is sorted by row norm, so that a tie which is broken by index does not
    depend on the order of the caller's columns.
    """

    def __init__(self, S: SymmetricMatrix, variables: np.ndarray) -> None:
        self.S, self.variables, self.submatrix = S, np.zeros(0, int), DenseMatrix(np.zeros((0, 0)))
        self.add_variables(variables)

    def add_variables(self, variables: np.ndarray) -> bool:
        """Append the variables that are not in the pool, and return whether there were any."""
        added = np.setdiff1d(variables, self.variables)
        if not len(added):
            return False
        corner, border = self.S.get_block(added, added), np.zeros((len(added), 0))
        if len(self.variables):
            border = self.S.get_block(added, self.variables)
        squared_norms = np.vecdot(corner, corner) + np.vecdot(border, border)
        order = find_largest_indices(squared_norms, len(added))
        corner, border = take_submatrix(corner, order, order), border[order]
        self.submatrix = DenseMatrix(np.block([[self.submatrix.array, border.T], [border, corner]]))
        self.variables = np.concatenate([self.variables, added[order]])
        return True

    def embed_loadings(self, V: np.ndarray) -> np.ndarray:
        """Return loadings on the pool as loadings on all variables."""
        embedded = np.zeros((len(V), len(self.S)))
        embedded[:, self.variables] = V
        return embedded


class CandidateSelector:
    """Selects variables by their neighbor graph, which it builds only above a variance threshold.

    ``magnitudes`` are as in `compute_magnitudes`; ``size`` and ``nonnegative`` are as in
    `NeighborGraph`.
    """

    def __init__(
        self, S: SymmetricMatrix, magnitudes: np.ndarray, size: int, nonnegative: bool
    ) -> None:
        self._build_graph = partial(NeighborGraph, S, size=size, nonnegative=nonnegative)
        self._magnitudes, self._descending = magnitudes, np.sort(magnitudes)[::-1]
        self._graph: NeighborGraph | None = None

    def select_initial(self, count: int) -> np.ndarray:
        """Return about ``count`` variables, from among those of largest variance."""
        threshold = TIE_RATIO * self._descending[count]
        no_factors = np.zeros((0, len(self._magnitudes)))
        return self._select_above(count, threshold, no_factors, np.zeros(0, int))

    def select_additional(
        self, count: int, mean_variances: np.ndarray, factors: np.ndarray, excluded: np.ndarray
    ) -> np.ndarray:
        """Return about ``count`` variables that may seed a better component than a current one.

        ``mean_variances`` holds each current component's variance per non-zero loading. A better
        component contains a variable with at least that variance.
        """
        threshold = max(mean_variances.min(), self._descending[:SEED_VARIANCE_RANK][-1] / 2)
        return self._select_above(count, threshold, factors, excluded)

    def _select_above(
        self, count: int, threshold: float, factors: np.ndarray, excluded: np.ndarray
    ) -> np.ndarray:
        """Return about ``count`` variables besides ``excluded`` that reach ``threshold``."""
        eligible = np.flatnonzero(self._magnitudes >= threshold)
        if len(np.setdiff1d(eligible, excluded)) <= 1.5 * count:
            return eligible
        if self._graph is None or len(eligible) > 1.25 * len(self._graph.variables):
            self._graph = self._build_graph(eligible)
        ranked = self._graph.variables[self._graph.rank_variables(factors)]
        return ranked[~np.isin(ranked, excluded)][:count]
