"""A matrix of residuals that keeps the sparsity of the data."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse

from ...linalg.matrix import iter_slices

BLOCK_CELLS = 2**19  # In a block of columns that is made dense.
MAX_CLIPPED_COUNT = 24  # Singular values.
SUBSPACE_ITERATIONS = 4


class ResidualMatrix:
    """The ``n x p`` matrix ``Z = values - left @ right``. The update is applied if it is dense."""

    def __init__(
        self, values: np.ndarray | sparse.csc_array, left: np.ndarray, right: np.ndarray
    ) -> None:
        if isinstance(values, np.ndarray) and len(right):
            values, left, right = values - left @ right, left[:, :0], right[:0]
        self.values, self.left, self.right = values, left, right
        self.shape: tuple[int, int] = values.shape

    def compute_scores(self, V: np.ndarray) -> np.ndarray:
        """Return ``V @ Z.T``."""
        scores = V @ self.values.T
        return scores - (V @ self.right.T) @ self.left.T if len(self.right) else scores

    def compute_products(self, U: np.ndarray) -> np.ndarray:
        """Return ``U @ Z``, in row-major order."""
        products = np.ascontiguousarray(U @ self.values)
        if len(self.right):
            products -= (U @ self.left) @ self.right
        return products

    def get_columns(self, columns: np.ndarray | slice) -> np.ndarray:
        """Return ``Z[:, columns]``, which must not be modified."""
        block = self.values[:, columns]
        if isinstance(block, np.ndarray):
            return block
        return block.toarray() - self.left @ self.right[:, columns]

    def iter_blocks(self) -> Iterator[np.ndarray]:
        """Yield Z in dense blocks of consecutive columns."""
        n, p = self.shape
        return map(self.get_columns, iter_slices(p, BLOCK_CELLS // n))

    def compute_squared_products(self, U: np.ndarray) -> np.ndarray:
        """Return ``U @ Z**2``."""
        return np.concatenate([U @ block**2 for block in self.iter_blocks()], axis=-1)

    def compute_row_squares(self) -> np.ndarray:
        """Return each row's sum of squares."""
        squares = (np.vecdot(block, block) for block in self.iter_blocks())
        return sum(squares, np.zeros(self.shape[0], np.float32))

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return ``Z[rows]``."""
        return type(self)(self.values[rows], self.left[rows], self.right)

    def scale_columns(self, columns: np.ndarray, factors: np.ndarray) -> Self:
        """Return ``Z[:, columns] * factors``, in float32."""
        values = self.values[:, columns] * factors
        values = values if isinstance(values, np.ndarray) else sparse.csc_array(values)
        right = self.right[:, columns] * factors
        return type(self)(*(part.astype(np.float32) for part in (values, self.left, right)))

    def subtract_product(self, left: np.ndarray, right: np.ndarray) -> Self:
        """Return ``Z - left @ right``."""
        return type(self)(self.values, np.hstack([self.left, left]), np.vstack([self.right, right]))

    def clip_singular_values(self, rng: np.random.Generator) -> Self:
        """Return Z with its leading singular values lowered to those of standardized noise.

        A factor that both samples share leaves sampling error in their difference, in proportion
        to its variance. Clipping removes that error without using the labels.
        """
        n, p = self.shape
        V = rng.standard_normal((min(MAX_CLIPPED_COUNT, n, p), p), np.float32)
        for _ in range(SUBSPACE_ITERATIONS):
            U = np.linalg.qr(self.compute_scores(V).T)[0]
            V = self.compute_products(U.T)
        eigenvalues, rotation = np.linalg.eigh(V @ V.T)
        limit = math.sqrt(n) + math.sqrt(p)
        is_clipped = eigenvalues > limit**2
        rotation, excess = rotation[:, is_clipped], 1 - limit / np.sqrt(eigenvalues[is_clipped])
        return self.subtract_product(U @ rotation * excess, rotation.T @ V)
