"""The variables from which factors are grown: those with large residual correlations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..search.neighbor_graph import NeighborGraph
from .residual import DUPLICATE_CORRELATION, ResidualCorrelation

NEIGHBOR_COUNT = 10  # How many of its largest correlations score a variable as a seed.
START_COUNT = 4  # Seeds tried at a time: this many by correlation, and as many by covariance.


@dataclass(frozen=True, eq=False)
class SeedVariables:
    """Some ``variables``, each with a row of ``neighbors`` and of its correlations with them."""

    variables: np.ndarray
    neighbors: np.ndarray
    correlations: np.ndarray

    @classmethod
    def from_residual(cls, residual: ResidualCorrelation, variables: np.ndarray) -> Self:
        """Find the largest residual correlations among ``variables``, in one pass over them."""
        graph = NeighborGraph(residual, variables, NEIGHBOR_COUNT, False)
        neighbors = variables[graph.neighbors]
        explained, scale = _compute_explained(residual, variables, neighbors)
        return cls(variables, neighbors, graph.entries * scale + explained)

    def select_candidates(
        self, residual: ResidualCorrelation, count: int, nonnegative: bool
    ) -> np.ndarray:
        """Return the ``count`` variables that rank highest by either score, sorted."""
        scores = self._compute_scores(residual, nonnegative)[1]
        by_correlation, by_covariance = (np.argsort(np.argsort(-score)) for score in scores)
        order = np.argsort(np.minimum(2 * by_correlation, 2 * by_covariance + 1))
        return np.sort(self.variables[order[:count]])

    def build_starts(self, residual: ResidualCorrelation, nonnegative: bool) -> np.ndarray:
        """Return a column of weights for each of the best seeds that are not neighbors."""
        r, scores = self._compute_scores(residual, nonnegative)
        is_covered, columns = np.zeros(len(residual), dtype=bool), []
        for score in scores:
            for _ in range(START_COUNT):
                seed = (score - 2 * score.max() * is_covered[self.variables]).argmax()
                start = np.zeros(len(residual))
                start[self.neighbors[seed]] = r[seed] * np.abs(r[seed])
                start[self.variables[seed]] = np.abs(start).max() or 1.0
                is_covered |= start != 0
                columns.append(start)
        return np.column_stack(columns)

    def _compute_scores(
        self, residual: ResidualCorrelation, nonnegative: bool
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the residual correlations, and each seed's score by them and by covariance."""
        model, variables = residual.null_model, self.variables[:, None]
        explained, scale = _compute_explained(residual, self.variables, self.neighbors)
        r = np.clip((self.correlations - explained) / scale, 0 if nonnegative else -1, 1)
        r[(self.neighbors == variables) | (np.abs(self.correlations) > DUPLICATE_CORRELATION)] = 0.0
        squares = r**2 / np.sqrt(model.tail_factors[variables] * model.tail_factors[self.neighbors])
        # A trace of the squares breaks the ties, which the variables' order would decide.
        excess = np.maximum(squares - model.noise_level**2, 1e-3 * squares)
        units = scale * model.deviation[variables] * model.deviation[self.neighbors]
        return r, [squares.sum(axis=1), (excess * units).sum(axis=1)]


def _compute_explained(
    residual: ResidualCorrelation, variables: np.ndarray, neighbors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the explained part of each neighbor's correlation, and the scale of the rest."""
    L, uniqueness = residual.loadings, residual.uniqueness
    explained = np.matvec(L[neighbors], L[variables])
    return explained, np.sqrt(uniqueness[variables, None] * uniqueness[neighbors])
