"""The pairs of variables whose strength is above a cutoff, found one tile of S at a time.

The strength of an entry is the least rho at which the dual can cancel it: in (3), its size.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..linalg.matrix import find_nonzero
from ..linalg.scan import TileScan
from .normalized import NormalizedMatrix


class Edges(NamedTuple):
    """Entries of S between different groups, each listed once."""

    i: np.ndarray
    j: np.ndarray
    values: np.ndarray
    strengths: np.ndarray

    @classmethod
    def from_parts(cls, parts: Sequence[Edges]) -> Self:
        """Concatenate lists of edges."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select_above(self, cutoff: float) -> Edges:
        """Return the edges whose strength is above ``cutoff``."""
        kept = np.flatnonzero(self.strengths > cutoff)
        return Edges(*(field[kept] for field in self))


NO_EDGES = Edges(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0), np.zeros(0))


class EdgeFinder:
    """Applies the penalty to a `TileScan`. A float32 scan bounds each strength, so misses none."""

    def __init__(self, S: NormalizedMatrix, tiles: list[np.ndarray], max_error: float) -> None:
        self._S, self._tiles = S, tiles
        self._scan = TileScan(S.source, [S.columns[t] for t in tiles], S.source.bound, max_error)
        self._bound = S.penalty.bound_critical_rho(S.bound)
        # The strength of an entry between groups depends on its whole block.
        self.is_approximate = self._scan.is_approximate and S.penalty.groups is None

    def find_edges(self, cutoff: float, a: int, b: int) -> Edges:
        """Return the edges between two tiles whose strength is, or may be, above ``cutoff``."""
        rows, cols = self._tiles[a], self._tiles[b]
        if not self.is_approximate:
            block, strengths = compute_strengths(self._S, rows, cols)
            i, j = find_nonzero(strengths > cutoff)
            return Edges(rows[i], cols[j], block[i, j], strengths[i, j])
        left, right = self._bound[rows], self._bound[cols]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            cosine_cutoffs = cutoff / multiply_bounds(left, right.max())
        i, j, cosines = self._scan.find_entries(a, b, cosine_cutoffs)
        bounds = (np.abs(cosines) + self._scan.error) * multiply_bounds(left[i], right[j])
        return Edges(rows[i], cols[j], bounds, bounds).select_above(cutoff)

    def refine_edges(self, edges: Edges) -> Edges:
        """Return the edges with their exact values and strengths."""
        if not self.is_approximate:
            return edges
        S, weights = self._S, self._S.penalty.weights
        values = S.source.compute_entries(S.columns[edges.i], S.columns[edges.j]) / S.unit
        scales = 1.0 if weights is None else weights[edges.i] * weights[edges.j]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return edges._replace(values=values, strengths=np.fmax(np.abs(values) / scales, 0.0))


def compute_strengths(
    S: NormalizedMatrix, rows: np.ndarray, cols: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a block and its strengths, which count each pair of groups once."""
    block, groups = S.get_block(rows, cols), S.penalty.groups
    strengths = S.penalty.take_variables(rows, cols).compute_critical_rho(block)
    if cols is rows:
        order = rows if groups is None else groups[rows]
        strengths[order[:, None] >= order] = 0.0
    return block, strengths


def multiply_bounds(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    """Multiply bounds, with ``0 * inf = 0``. A zero weight makes a bound infinite."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.fmax(np.multiply(a, b), 0.0)
