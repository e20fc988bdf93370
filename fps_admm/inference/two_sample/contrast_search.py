"""The largest sparse eigenvalues of ``Z' diag(w) Z``, for many row weights w at once.

Each is a local maximum of ``v' D v`` over unit vectors in an l1 ball, which is the problem that
program (14) relaxes at k = 1. D is never formed, so all weights advance in one matrix product.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from ...linalg.matrix import TILE_SIZE, iter_slices
from .residual_matrix import BLOCK_CELLS, ResidualMatrix

SMALL_SIZES = (60, 25, 10, 4)  # Support sizes. Two more lie between the first and p / 2.
DENSE_STEPS = 3
SHIFT = 0.5  # Times the norm of D v. It suppresses the negative eigenvalues.
MAX_SEED_COUNT = 200
MAX_SEED_SCORE_CELLS = 2**21  # With many rows, noise hides less, and fewer seeds are needed.
MAX_SCAN_PRODUCTS, MIN_SCANNED_ROWS = 2**36, 200  # A larger table's seeds come from some rows.
SEED_STEPS = 2
# The pooled correlations' diagonal, lowered so that a seed can change its members.
SEED_DIAGONAL = 0.3
THRESHOLD_RATIO = 0.999  # Keeps entries that tie at the threshold, such as duplicate columns.


class ContrastSearch:
    """Soft-thresholded power iterations on a path of decreasing support sizes.

    A sparse difference can lie below the dense eigenvalues of noise, where that path cannot find
    it. So at each size it may restart from the best *seed*: a sparse component of the pooled rows.
    Seeds do not depend on the labels, so all permutations share them.
    """

    def __init__(
        self, Z: ResidualMatrix, seed_variables: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.Z, p = Z, Z.shape[1]
        large_sizes = np.geomspace(p / 2, SMALL_SIZES[0], 3)[:2].astype(int).tolist()
        sizes = [size for size in large_sizes if size > 1.5 * SMALL_SIZES[0]] + [*SMALL_SIZES]
        self.sizes = sorted({min(size, p) for size in sizes}, reverse=True)
        self._start = soft_threshold_rows(rng.standard_normal((1, p), np.float32), p)
        self._seeds = list(self._iter_seeds(seed_variables))

    def compute_statistics(self, W: np.ndarray) -> np.ndarray:
        """Return ``v' D v`` for each row of W (columns) at each size (rows)."""
        return np.array([values for _, values in self.iter_solutions(W)])

    def find_vector(self, w: np.ndarray, size_index: int) -> np.ndarray:
        """Return the unit vector for one set of weights, at ``sizes[size_index]``."""
        return next(islice(self.iter_solutions(w[None]), size_index, None))[0][0]

    def iter_solutions(self, W: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the unit vectors V and the values ``v' D v`` at each size."""
        Z, V = self.Z, self._start
        scores = Z.compute_scores(V)
        for _ in range(DENSE_STEPS):
            V, scores = self._run_power_step(W, V, scores, Z.shape[1])
        for size, (seeds, seed_scores) in zip(self.sizes, self._seeds, strict=True):
            V, scores = self._run_power_step(W, V, scores, size)
            seed_values = W @ (seed_scores**2).T
            is_replaced = seed_values.max(axis=1) > np.vecdot(W * scores, scores)
            best = seed_values.argmax(axis=1)[is_replaced]
            V[is_replaced], scores[is_replaced] = seeds[best].toarray(), seed_scores[best]
            V, scores = self._run_power_step(W, V, scores, size)
            yield V, np.vecdot(W * scores, scores)

    def _run_power_step(
        self, W: np.ndarray, V: np.ndarray, scores: np.ndarray, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        G = self.Z.compute_products(W * scores)
        G += SHIFT * np.sqrt(np.vecdot(G, G))[:, None] * V
        V = soft_threshold_rows(G, size)
        return V, self.Z.compute_scores(V)

    def _iter_seeds(self, variables: np.ndarray) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
        """Yield the seeds and their scores at each size, by power steps from single variables."""
        Z = self.Z
        removed_diagonal = (1 - SEED_DIAGONAL) * Z.compute_squared_products(
            np.ones(Z.shape[0], np.float32)
        )
        products = Z.compute_products(Z.get_columns(variables).T)
        own = np.arange(len(variables)), variables
        products[own] = 0.0
        products[own] = np.abs(products).max(axis=1) + 1e-3
        for size in self.sizes:
            V = soft_threshold_rows(products.copy(), size)
            for _ in range(SEED_STEPS):
                V = soft_threshold_rows(
                    Z.compute_products(Z.compute_scores(V)) - removed_diagonal * V, size
                )
            yield sparse.csr_array(V), Z.compute_scores(V)


def build_searches(Z: ResidualMatrix, rng: np.random.Generator) -> list[ContrastSearch]:
    """Return the searches of Z, and of Z with its leading singular values clipped."""
    clipped = Z.clip_singular_values(rng)
    seed_variables = _select_seed_variables(clipped)
    return [ContrastSearch(matrix, seed_variables, rng) for matrix in (Z, clipped)]


def _select_seed_variables(Z: ResidualMatrix) -> np.ndarray:
    """Return the variables with the largest sums of eighth powers of their correlations."""
    n, p = Z.shape
    seed_count = min(MAX_SEED_COUNT, MAX_SEED_SCORE_CELLS // n + 1)
    if p <= seed_count:
        return np.arange(p)
    step = n // max(MAX_SCAN_PRODUCTS // p**2, MIN_SCANNED_ROWS)
    if step > 1:
        Z = Z.select_rows(np.arange(0, n, step))
        n = Z.shape[0]
    sums, tiles = np.zeros(p), list(iter_slices(p, min(TILE_SIZE, max(BLOCK_CELLS // n, 64))))
    for index, rows in enumerate(tiles):
        left = Z.get_columns(rows).T / np.float32(n)
        for columns in tiles[index:]:
            powers = left @ Z.get_columns(columns)
            if rows is columns:
                powers = np.triu(powers, 1)
            for _ in range(3):
                powers *= powers
            sums[rows] += powers.sum(axis=1)
            sums[columns] += powers.sum(axis=0)
    return np.argsort(-sums)[:seed_count]


def soft_threshold_rows(G: np.ndarray, size: int) -> np.ndarray:
    """Shrink each row in place until ``size`` entries are large, and normalize it."""
    if size < G.shape[1]:
        magnitudes = np.abs(G)
        magnitudes.partition(-size - 1, axis=1)
        thresholds = THRESHOLD_RATIO * magnitudes[:, -size - 1, None]
        G -= np.clip(G, -thresholds, thresholds, out=magnitudes)
    G /= np.sqrt(np.vecdot(G, G))[:, None] + np.finfo(G.dtype).tiny
    return G
