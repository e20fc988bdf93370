"""A point of the Fantope, stored on its support as a factor plus a diagonal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .fantope import project_eigenvalues

RANK_THRESHOLD = 1e-6


def find_connected_components(adjacency: np.ndarray | sparse.sparray) -> np.ndarray:
    """Return, for each node of a graph, the label of its connected component."""
    from scipy.sparse.csgraph import connected_components  # Loads all of scipy.linalg.

    return connected_components(sparse.csr_array(adjacency), directed=False)[1]


@dataclass(frozen=True, eq=False)
class FantopePoint:
    """The ``p x p`` matrix that is ``factor @ factor.T + diag(diagonal)`` on ``support``."""

    p: int
    support: np.ndarray
    factor: np.ndarray
    diagonal: np.ndarray

    @property
    def block(self) -> np.ndarray:
        """H on its support."""
        block = self.factor @ self.factor.T
        block.flat[:: len(block) + 1] += self.diagonal
        return block

    @property
    def H(self) -> np.ndarray:
        """The ``p x p`` matrix, rebuilt at each access."""
        H = np.zeros((self.p, self.p))
        H[np.ix_(self.support, self.support)] = self.block
        return H

    @property
    def leverage(self) -> np.ndarray:
        """The diagonal of H, of length p."""
        leverage = np.zeros(self.p)
        leverage[self.support] = np.einsum("ij,ij->i", self.factor, self.factor) + self.diagonal
        return leverage

    @property
    def rank(self) -> int:
        """The number of eigenvalues of H above 1e-6 times the largest."""
        values = self.compute_eigenpairs()[0]
        return int(np.count_nonzero(values > RANK_THRESHOLD * values[0]))

    def find_block_labels(self, groups: np.ndarray | None = None) -> np.ndarray:
        """Return, for each variable of the support, the label of its block of H.

        Variables with the same label in ``groups``, which has length p, are in one block.
        """
        count = len(self.support)
        if self.factor.all(axis=0).any():
            return np.zeros(count, np.intp)
        rows, cols = np.nonzero(self.factor)
        if groups is not None:
            rows = np.append(rows, np.arange(count))
            cols = np.append(cols, self.factor.shape[1] + groups[self.support])
        size = count + cols.max(initial=0) + 1
        edges = (np.ones(len(rows), dtype=bool), (rows, cols + count))
        return find_connected_components(sparse.coo_array(edges, shape=(size, size)))[:count]

    def iter_block_spectra(
        self, labels: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield the rows, eigenvalues and eigenvectors of each block that has two rows or more."""
        for label in np.flatnonzero(np.bincount(labels) > 1):
            rows = np.flatnonzero(labels == label)
            factor = self.factor[rows]
            if self.diagonal[rows].any():
                yield rows, *np.linalg.eigh(factor @ factor.T + np.diag(self.diagonal[rows]))
            else:
                vectors, singular_values, _ = np.linalg.svd(factor[:, factor.any(axis=0)], False)
                yield rows, singular_values**2, vectors

    def compute_eigenpairs(self) -> tuple[np.ndarray, sparse.csc_array]:
        """Return H's eigenvalues, descending, and its eigenvectors on the support.

        The vectors are the columns of a sparse array. Each is exactly zero outside one block of H.
        """
        labels = self.find_block_labels()
        singletons = np.flatnonzero(np.bincount(labels)[labels] == 1)
        identity = sparse.eye_array(len(labels), format="csc")
        values, vectors = [self.leverage[self.support[singletons]]], [identity[:, singletons]]
        for rows, g, U in self.iter_block_spectra(labels):
            values.append(g)
            vectors.append(identity[:, rows] @ sparse.csc_array(U))
        g = np.concatenate(values)
        order = np.argsort(-g, kind="stable")[: np.count_nonzero(g > 0)]
        return g[order], sparse.hstack(vectors, format="csc")[:, order]

    def take_rows(self, rows: np.ndarray) -> FantopePoint:
        """Return the point with only these rows of its support. Its trace may be below k."""
        return FantopePoint(self.p, self.support[rows], self.factor[rows], self.diagonal[rows])

    def split_blocks(self, labels: np.ndarray, k: float, min_eigenvalue: float) -> FantopePoint:
        """Return a nearby point of the Fantope that is block diagonal with the blocks ``labels``.

        Eigenvalues up to ``min_eigenvalue`` are dropped, with any rows that become zero.
        """
        singletons = np.flatnonzero(np.bincount(labels)[labels] == 1)
        blocks = list(self.iter_block_spectra(labels))
        g = np.concatenate([self.leverage[self.support[singletons]], *(g for _, g, _ in blocks)])
        is_kept = g > min_eigenvalue
        is_kept[np.argsort(-g)[: math.ceil(k)]] = True
        weights = np.zeros(len(g))
        weights[is_kept] = project_eigenvalues(g[is_kept], k)

        diagonal, columns, start = (
            np.zeros(len(labels)),
            [np.zeros((len(labels), 0))],
            len(singletons),
        )
        diagonal[singletons] = weights[:start]
        for rows, _, U in blocks:
            w = weights[start : start + U.shape[1]]
            columns.append(np.zeros((len(labels), np.count_nonzero(w))))
            columns[-1][rows] = (U * np.sqrt(w))[:, w > 0]
            start += len(w)
        factor = np.hstack(columns)
        point = FantopePoint(self.p, self.support, factor, diagonal)
        return point.take_rows(factor.any(axis=1) | (diagonal > 0))

    def shrink_off_diagonal(self, shrink_factor: float) -> FantopePoint:
        """Return the point with its off-diagonal multiplied by ``shrink_factor``, from 0 to 1.

        That is a mixture of H and its diagonal, so it stays in the Fantope.
        """
        if shrink_factor >= 1:
            return self
        diagonal_increment = (1 - shrink_factor) * np.einsum("ij,ij->i", self.factor, self.factor)
        return FantopePoint(
            self.p,
            self.support,
            math.sqrt(shrink_factor) * self.factor,
            self.diagonal + diagonal_increment,
        )

    def expand_to_groups(self, groups: np.ndarray | None) -> FantopePoint:
        """Return the same matrix, on a sorted support that is a union of ``groups``."""
        support = np.sort(self.support)
        if groups is not None:
            support = np.flatnonzero(np.isin(groups, groups[support]))
        factor, diagonal = np.zeros((len(support), self.factor.shape[1])), np.zeros(len(support))
        rows = np.searchsorted(support, self.support)
        factor[rows], diagonal[rows] = self.factor, self.diagonal
        return FantopePoint(self.p, support, factor, diagonal)

    def find_tied_variables(self, groups: np.ndarray | None) -> np.ndarray:
        """Return the variables of those blocks of H that can exchange trace at no cost.

        The objective of (3) is linear in the size of a block that has no eigenvalue at 1. An
        optimum with two such blocks is therefore one of many.
        """
        labels = self.find_block_labels(groups)
        if not labels.any():
            return self.support[:0]
        max_eigenvalues = self.leverage[
            self.support
        ]  # For each variable, its block's largest eigenvalue.
        for rows, g, _ in self.iter_block_spectra(labels):
            max_eigenvalues[rows] = g.max(initial=0.0)
        is_unsaturated = (max_eigenvalues > 0.01 * max_eigenvalues.max()) & (max_eigenvalues < 0.99)
        return self.support[
            is_unsaturated if len(np.unique(labels[is_unsaturated])) > 1 else slice(0)
        ]
