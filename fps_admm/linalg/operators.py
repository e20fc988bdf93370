"""Symmetric matrices as the eigensolvers use them: through products with a few vectors."""

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from .eigen import make_product


class Operator(Protocol):
    """A symmetric linear operator."""

    def __len__(self) -> int: ...

    def multiply_vectors(self, V: np.ndarray, use_float32: bool = False) -> np.ndarray:
        """Return the product with V, which may be computed in float32 if ``use_float32``."""

    def to_dense(self) -> np.ndarray:
        """Return the matrix, which the caller must not modify."""


class DenseOperator:
    """An array, with a float32 copy that is made on first use."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    @cached_property
    def _float32_array(self) -> np.ndarray:
        return self._array.astype(np.float32)

    def get_array(self, use_float32: bool) -> np.ndarray:
        """Return the array, or its float32 copy."""
        return self._float32_array if use_float32 else self._array

    def multiply_vectors(self, V: np.ndarray, use_float32: bool = False) -> np.ndarray:
        return make_product(self.get_array(use_float32))(V)

    def to_dense(self) -> np.ndarray:
        return self._array


class SparseOperator:
    """A sparse array plus a diagonal."""

    def __init__(self, array: sparse.csr_array, diagonal: np.ndarray) -> None:
        self._array, self._diagonal = array, diagonal

    def __len__(self) -> int:
        return len(self._diagonal)

    def multiply_vectors(self, V: np.ndarray, use_float32: bool = False) -> np.ndarray:
        return self._array @ V + self._diagonal[:, None] * V

    def to_dense(self) -> np.ndarray:
        return self._array.toarray() + np.diag(self._diagonal)


class BorderedOperator:
    """``base``, plus ``block`` on the indices ``inside``, and ``panel`` from ``rows`` to them."""

    def __init__(
        self,
        base: Operator,
        inside: np.ndarray,
        block: np.ndarray,
        rows: np.ndarray,
        panel: np.ndarray,
    ) -> None:
        self._base, self._inside, self._rows = base, inside, rows
        self._block, self._panel = DenseOperator(block), DenseOperator(panel)

    def __len__(self) -> int:
        return len(self._base)

    def multiply_vectors(self, V: np.ndarray, use_float32: bool = False) -> np.ndarray:
        image = self._base.multiply_vectors(V, use_float32)
        inner, panel = V[self._inside], self._panel.get_array(use_float32)
        image[self._inside] += self._block.multiply_vectors(inner, use_float32)
        image[self._inside] += make_product(panel.T)(V[self._rows])
        image[self._rows] += make_product(panel)(inner)
        return image

    def to_dense(self) -> np.ndarray:
        M, panel = self._base.to_dense().copy(), self._panel.to_dense()
        M[np.ix_(self._inside, self._inside)] += self._block.to_dense()
        M[np.ix_(self._rows, self._inside)] += panel
        M[np.ix_(self._inside, self._rows)] += panel.T
        return M
