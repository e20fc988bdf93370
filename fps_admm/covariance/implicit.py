"""The covariance matrix of rows in memory, computed from them one block at a time."""

from typing import Self

import numpy as np
from scipy import sparse

from ..data.arrays import select_rows
from ..data.dataset import Dataset
from ..linalg.gram import GramMatrix
from ..linalg.matrix import iter_row_blocks, rescale_entries
from .centered_columns import CenteredColumns
from .products import (
    compute_cross_products,
    compute_row_dot_products,
    multiply_dense,
    select_product_algorithm,
)
from .regression import Regression

MAX_GATHER_FRACTION = 0.25  # A product that uses fewer of the variables is faster on their copy.
MAX_SPARSE_DENSITY = 0.063  # Below this, an exact sparse product is faster than BLAS in float32.


def set_block_diagonal(
    block: np.ndarray, rows: np.ndarray, cols: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """Write the exact diagonal into a block, so that rounding breaks no tie between variances."""
    _, i, j = np.intersect1d(rows, cols, return_indices=True)
    block[i, j] = diagonal[rows[i]]
    return block


class DataMatrix:
    """The ``n x p`` matrix A with ``S = A'A``. Sparse data is centered only as it is used.

    A column is a variable's residual, with zero in its missing cells, times the square roots of the
    sample weights. It is scaled so that its squares sum to its variance, or with ``standardize`` to
    1, and then multiplied by its ``shrinkage``. Where that is below 1, the diagonal of ``A'A`` is
    below that of S.
    """

    def __init__(self, columns: CenteredColumns, standardize: bool) -> None:
        self._columns, self._standardize = columns, standardize
        self.shape, self.shrinkage = columns.values.shape[::-1], columns.shrinkage
        self.diagonal, factors = self.regression.compute_column_scaling(
            columns.indices, standardize
        )
        self._factors = factors * columns.shrinkage

    @property
    def regression(self) -> Regression:
        """The regression of all variables of the dataset, including those not selected here."""
        return self._columns.regression

    @property
    def stored_cell_count(self) -> int:
        """The number of cells that are stored."""
        return self._columns.values.size

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        """Return ``A @ V``."""
        columns, scaled = self._columns, (V.T * self._factors).T
        fitted = columns.basis @ (columns.offset.T @ scaled)
        support = np.flatnonzero(V.reshape(len(V), -1).any(axis=1))
        if len(support) < MAX_GATHER_FRACTION * len(V):
            return columns.values[support].T @ scaled[support] - fitted
        return columns.values.T @ scaled - fitted

    def multiply_transposed(self, U: np.ndarray) -> np.ndarray:
        """Return ``A.T @ U``."""
        columns = self._columns
        return ((columns.values @ U - columns.offset @ (columns.basis.T @ U)).T * self._factors).T

    def get_columns(self, indices: np.ndarray) -> np.ndarray:
        """Return ``A[:, indices]`` as a new array."""
        columns = self._columns
        values, factors = select_rows(columns.values, indices), self._factors[indices, None]
        if isinstance(values, np.ndarray):
            return (values * factors).T
        values, offset = values.toarray(), columns.offset[indices]
        for rows in iter_row_blocks(values):
            values[rows] -= offset[rows] @ columns.basis.T
            values[rows] *= factors[rows]
        return values.T

    def select_variables(self, indices: np.ndarray) -> Self:
        """Return ``A[:, indices]``, as sparse as A. ``indices`` are sorted and distinct."""
        return type(self)(self._columns.select_variables(indices), self._standardize)

    def to_standardized(self) -> Self:
        """Return the data matrix of the correlations, which shares its memory with this one."""
        return type(self)(self._columns, standardize=True)

    def compute_density(self, indices: np.ndarray) -> float:
        """Return the fraction of the cells of these columns that are stored."""
        values = self._columns.values
        if isinstance(values, np.ndarray):
            return 1.0
        return np.diff(values.indptr)[indices].sum() / max(len(indices) * self.shape[0], 1)

    def compute_gram_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Return ``A[:, rows].T @ A[:, cols]``."""
        is_symmetric, offset = np.array_equal(rows, cols), self._columns.offset
        left = select_rows(self._columns.values, rows)
        right = left if is_symmetric else select_rows(self._columns.values, cols)
        # Center and scale the data before the product, or the block after it: whichever is smaller.
        is_block_larger = self.shape[0] * (len(rows) + len(cols)) < len(rows) * len(cols)
        if is_block_larger and select_product_algorithm(left, right) is multiply_dense:
            left = self.get_columns(rows)
            return left.T @ (left if is_symmetric else self.get_columns(cols))
        block = compute_cross_products(left, right)
        if sparse.issparse(left):
            root_weight = np.sqrt(self.regression.statistics.total_weight)
            root = offset[rows] * root_weight
            block -= root @ (root if is_symmetric else offset[cols] * root_weight).T
        rescale_entries(block, self._factors[rows], self._factors[cols])
        return block

    def compute_paired_products(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Return the inner product of columns ``i[t]`` and ``j[t]`` for each t."""
        columns, total_weight = self._columns, self.regression.statistics.total_weight
        products = compute_row_dot_products(columns.values, i, j)
        products -= total_weight * compute_row_dot_products(columns.offset, i, j)
        return products * (self._factors[i] * self._factors[j])


class ImplicitCovariance(GramMatrix):
    """``A'A``: the covariance matrix, divided by n, or the correlation matrix.

    Attributes
    ----------
    A : DataMatrix
    is_exact_gram : bool
        Whether ``A'A`` also has this matrix's diagonal.
    """

    def __init__(self, A: DataMatrix) -> None:
        self.A, self.diagonal, self.bound = A, A.diagonal, np.sqrt(A.diagonal)
        self.is_exact_gram = bool((A.shrinkage == 1).all())
        self.dimension = A.shape[0]

    @classmethod
    def from_dataset(cls, data: Dataset, standardize: bool) -> Self:
        """Return the matrix of all variables. A constant one has a zero row."""
        return cls(DataMatrix(CenteredColumns.from_dataset(data), standardize))

    def take(self, indices: np.ndarray) -> Self:
        if len(indices) == len(self):
            return self
        submatrix = type(self)(self.A.select_variables(indices))
        submatrix.diagonal = self.diagonal[indices]
        submatrix.is_exact_gram &= np.array_equal(submatrix.diagonal, submatrix.A.diagonal)
        return submatrix

    def to_correlations(self) -> Self:
        """Return the correlations of the same data, with zeros on the diagonal."""
        R = type(self)(self.A.to_standardized())
        R.diagonal, R.is_exact_gram = np.zeros(len(R)), False
        return R

    def is_sparse(self, variables: np.ndarray) -> bool:
        return self.A.compute_density(variables) < MAX_SPARSE_DENSITY

    def get_vectors(self, variables: np.ndarray) -> np.ndarray:
        return self.A.get_columns(variables).T

    def compute_entries(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return self.A.compute_paired_products(i, j)

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return set_block_diagonal(self.A.compute_gram_block(rows, cols), rows, cols, self.diagonal)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        product = self.A.multiply_transposed(self.A @ V)
        if self.is_exact_gram:
            return product
        return product + (V.T * (self.diagonal - self.A.diagonal * self.A.shrinkage**2)).T
