"""Each variable's largest covariances, from which the searches choose their starting points."""

import math

import numpy as np

from ..linalg.matrix import SymmetricMatrix, iter_slices
from ..linalg.scan import TileScan
from .truncated_power import find_largest_indices

MAX_NEIGHBORS = 10  # Enough to distinguish a group of variables from one chance correlation.
TILE_SIZE = 640  # Side of the blocks in which S is scanned.
ROW_BLOCK_SIZE = 128  # Rows of a tile that are partitioned at a time, so that they stay in cache.

type Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # Sources, targets and entries.


class NeighborGraph:
    """The largest entries in each row of S, restricted to ``variables``.

    ``size`` is the number of non-zeros in a component, which limits the number of neighbors. With
    ``nonnegative``, negative entries count as zero.

    Attributes
    ----------
    variables : ndarray of shape (m,)
    neighbors, entries : ndarray of shape (m, neighbor_count)
        Indices into ``variables``, by descending absolute entry, and those entries of S.
    """

    def __init__(
        self,
        S: SymmetricMatrix,
        variables: np.ndarray,
        size: int,
        nonnegative: bool,
        tile_size: int = TILE_SIZE,
    ) -> None:
        self.variables, self._nonnegative = variables, nonnegative
        self._has_negative_diagonal = S.diagonal[variables] < 0
        neighbor_count = min(max(size, 2), MAX_NEIGHBORS, len(variables))
        tiles = np.array_split(np.arange(len(variables)), math.ceil(len(variables) / tile_size))
        results = [self._scan_diagonal_tile(S, tile, neighbor_count) for tile in tiles]
        self.neighbors, self.entries = map(np.concatenate, zip(*results, strict=True))
        if len(tiles) > 1:
            self._scan_off_diagonal_tiles(S, tiles)

    def _scan_diagonal_tile(
        self, S: SymmetricMatrix, tile: np.ndarray, neighbor_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the neighbors and entries of the tile's variables within the tile."""
        block = S.get_block(self.variables[tile], self.variables[tile])
        neighbors = np.concatenate(
            [
                find_largest_indices(self._clip_entries(block[rows]), neighbor_count)
                for rows in iter_slices(len(block), ROW_BLOCK_SIZE)
            ]
        )
        return tile[neighbors], np.take_along_axis(block, neighbors, axis=1)

    def _scan_off_diagonal_tiles(self, S: SymmetricMatrix, tiles: list[np.ndarray]) -> None:
        """Add the entries between tiles that exceed the smallest edge of either variable."""
        scale = np.full(len(S), S.bound.max())
        scan = TileScan(S, [self.variables[tile] for tile in tiles], scale)
        unit = scan.scale[0] ** 2
        pending: list[list[Edges]] = [[] for _ in tiles]
        cutoffs = np.abs(self._clip_entries(self.entries[:, -1])) / unit

        def merge_pending(a: int) -> None:
            self._merge_edges(tiles[a], *map(np.concatenate, zip(*pending[a], strict=True)))
            cutoffs[tiles[a]] = np.abs(self._clip_entries(self.entries[tiles[a], -1])) / unit
            pending[a] = []

        for offset in range(1, len(tiles)):
            for a, b in enumerate(range(offset, len(tiles))):
                # Approximate neighbors suffice, so this cancels the scan's allowance for error.
                row_cutoffs, column_cutoffs = cutoffs[tiles[a]], cutoffs[tiles[b]]
                i, j, values = scan.find_entries(
                    a, b, row_cutoffs + scan.error, column_cutoffs + scan.error, self._nonnegative
                )
                sizes = np.abs(values)
                for side, sources, limits, targets in (
                    (a, i, row_cutoffs, j + tiles[b][0]),
                    (b, j, column_cutoffs, i + tiles[a][0]),
                ):
                    kept = np.flatnonzero(sizes > limits[sources])
                    pending[side].append((sources[kept], targets[kept], unit * values[kept]))
                    if sum(len(edges[0]) for edges in pending[side]) > MAX_NEIGHBORS * len(limits):
                        merge_pending(side)
        for a in range(len(tiles)):
            if pending[a]:
                merge_pending(a)

    def _merge_edges(
        self, tile: np.ndarray, sources: np.ndarray, targets: np.ndarray, entries: np.ndarray
    ) -> None:
        """Keep each variable's largest edges, among the current ones and these.

        ``sources`` are indices into ``tile``. One integer key holds an edge's source, its size in
        descending order and its index, so that a sort replaces the slower `lexsort`.
        """
        neighbor_count = self.neighbors.shape[1]
        sources = np.concatenate([np.repeat(np.arange(len(tile)), neighbor_count), sources])
        targets = np.append(self.neighbors[tile], targets)
        entries = np.append(self.entries[tile], entries)
        sizes = np.abs(self._clip_entries(entries))
        index_bits = len(sizes).bit_length()
        size_bits = 63 - index_bits - len(tile).bit_length()
        # Positive floats sort as their bit patterns do.
        descending = (np.iinfo(np.int64).max - sizes.view(np.int64)) >> 63 - size_bits
        keys = sources << size_bits | descending
        keys = np.sort(keys << index_bits | np.arange(len(sizes)))
        row_starts = np.searchsorted(keys, np.arange(len(tile)) << size_bits + index_bits)
        kept = keys[row_starts[:, None] + np.arange(neighbor_count)] & (2**index_bits - 1)
        self.neighbors[tile], self.entries[tile] = targets[kept], entries[kept]

    def _clip_entries(self, entries: np.ndarray) -> np.ndarray:
        return np.maximum(entries, 0.0) if self._nonnegative else entries

    def rank_variables(self, factors: np.ndarray) -> np.ndarray:
        """Return indices into ``variables``, by the norm of their edges deflated by ``factors``.

        Two rankings are interleaved: with the diagonal entry, and without. In the first alone,
        uncorrelated variables of large variance would outrank a group of smaller variance.
        """
        loadings = factors.T[self.variables]
        explained = np.vecdot(loadings[self.neighbors], loadings[:, None])
        residual = self._clip_entries(self.entries - explained)
        off_diagonal = residual * (self.neighbors != np.arange(len(residual))[:, None])
        ranks, off_diagonal_ranks = (
            np.argsort(find_largest_indices(np.vecdot(edges, edges), len(edges)))
            for edges in (residual, off_diagonal)
        )
        order = np.argsort(np.minimum(2 * ranks, 2 * off_diagonal_ranks + 1))
        # In an indefinite S, a start at a negative diagonal entry leads to a negative variance.
        return order[np.argsort(self._has_negative_diagonal[order], kind="stable")]

    def select_seeds(self, factors: np.ndarray, count: int) -> np.ndarray:
        """Return the ``count`` top-ranked variables, skipping the neighbors of earlier seeds.

        Otherwise all seeds would belong to the strongest group.
        """
        skip_count = max(min(self.neighbors.shape[1], len(self.variables) // count - 1), 0)
        seeds, skipped = [], set()
        for index in self.rank_variables(factors).tolist():
            if index not in skipped:
                seeds.append(index)
                skipped.update(self.neighbors[index, :skip_count].tolist())
                if len(seeds) == count:
                    break
        return self.variables[seeds]
