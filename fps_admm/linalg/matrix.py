"""The interface of a symmetric matrix, whether its entries are stored or computed on request."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fps_cvx.checks import CACHE_BYTES, check_symmetric, make_probe_vector

TILE_SIZE = 1024  # Side of the blocks in which a large matrix is computed.
MAX_DENSIFY_SIZE = 2000  # Up to this size, the solver converts an implicit matrix to an array.
MAX_COPY_SIZE = 1000  # Up to this size, a caller's array is copied.
MAX_DENSE_SIZE = 12_000  # Side of the largest array that is allocated: 1.2 GB.
# BLAS is faster than a sparse product up to this many multiplications, or above this density.
MAX_SMALL_PRODUCT, MAX_SPARSE_DENSITY = 2**21, 1 / 12
FLOAT32_EPS = float(np.finfo(np.float32).eps)

type TileReader = Callable[[int, int], np.ndarray]


def iter_slices(count: int, size: int) -> Iterator[slice]:
    """Yield slices of at most ``size`` that cover ``range(count)``."""
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def iter_row_blocks(A: np.ndarray, width: int | None = None) -> Iterator[slice]:
    """Yield slices of A's rows that fit in a core's cache, given ``width`` entries per row."""
    return iter_slices(len(A), CACHE_BYTES // (max(width or A.shape[1], 1) * A.itemsize))


def rescale_entries(A: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Multiply ``A`` by ``np.outer(left, right)`` in place, without a second array of its size."""
    for rows in iter_row_blocks(A):
        A[rows] *= np.outer(left[rows], right)


def find_nonzero(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``np.nonzero(mask)`` for a two-dimensional mask, faster."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def take_submatrix(A: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Return ``A[np.ix_(rows, cols)]``, faster."""
    if not len(rows) or not len(cols):
        return np.empty((len(rows), len(cols)), A.dtype)
    first, last = cols.min(), cols.max()
    A, cols = A[:, first : last + 1], cols - first
    if len(cols) == A.shape[1] and (np.diff(cols) == 1).all():
        return A[rows]
    if 16 * len(cols) < A.shape[1]:
        return A[rows[:, None], cols]
    block = np.empty((len(rows), len(cols)), A.dtype)
    for part in iter_slices(len(rows), max(CACHE_BYTES // A[0].nbytes, 1)):
        A[rows[part]].take(cols, axis=1, out=block[part], mode="clip")
    return block


class SymmetricMatrix(ABC):
    """A symmetric matrix, which may be indefinite.

    A subclass sets ``diagonal`` and ``bound``, and implements `get_block`.

    Attributes
    ----------
    diagonal : ndarray of shape (p,)
    bound : ndarray of shape (p,)
        ``abs(S[i, j]) <= bound[i] * bound[j]`` for ``i != j``. For a covariance matrix, the
        standard deviations are such a bound.
    is_dense : bool
        Whether the entries are stored. `largest_entries` are then exact.
    """

    diagonal: np.ndarray
    bound: np.ndarray
    is_dense = False

    @abstractmethod
    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Return ``S[np.ix_(rows, cols)]`` as a new float64 array."""

    def __len__(self) -> int:
        return len(self.diagonal)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        indices, used = np.arange(len(self)), np.flatnonzero(V.reshape(len(V), -1).any(axis=1))
        parts = iter_slices(len(self), max(TILE_SIZE**2 // max(len(used), 1), 256))
        return np.concatenate([self.get_block(indices[part], used) @ V[used] for part in parts])

    def multiply_rows(self, V: np.ndarray) -> np.ndarray:
        """Return ``V @ S``, for a V of shape (m, p) whose entries are mostly zero."""
        return np.ascontiguousarray((self @ V.T).T)

    def to_dense(self) -> np.ndarray:
        """Return all of S as an array, which the caller must not modify."""
        indices = np.arange(len(self))
        return self.get_block(indices, indices)

    def densify(self, max_size: float) -> SymmetricMatrix:
        """Return S with its entries stored if it has at most ``max_size`` rows, and else S."""
        return self if self.is_dense or len(self) > max_size else DenseMatrix(self.to_dense())

    def take(self, indices: np.ndarray) -> SymmetricMatrix:
        """Return the principal submatrix on ``indices``, which are sorted and distinct."""
        return self if len(indices) == len(self) else PrincipalSubmatrix(self, indices)

    def divide(self, unit: float) -> SymmetricMatrix:
        """Return ``S / unit``."""
        return LinearCombination([(1 / unit, self)])

    @cached_property
    def largest_entries(self) -> np.ndarray:
        """For each row, a bound on its absolute entries off the diagonal."""
        return self.bound * self.bound.max()

    def compute_entries(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Return ``S[i, j]`` for index pairs off the diagonal."""
        entries = np.empty(len(i))
        for part in iter_slices(len(i), 128):
            entries[part] = self.get_block(i[part], j[part]).diagonal()
        return entries

    def get_float32_error(self, indices: np.ndarray) -> float:
        """Return the error bound of `make_float32_reader` on these variables.

        It is infinite if there is no such reader, or if `get_block` is faster.
        """
        return math.inf

    def make_float32_reader(self, tiles: Sequence[np.ndarray], scale: np.ndarray) -> TileReader:
        """Return a function of two tile numbers: their block over ``outer(scale, scale)``.

        ``scale`` is at least ``bound``. Entries on the diagonal of S are unspecified.
        """
        raise NotImplementedError(f"{type(self).__name__} has no float32 blocks.")

    def check_unchanged(self) -> None:  # noqa: B027  (Most matrices own their data.)
        """Raise ValueError if the entries were modified after the matrix was created."""


class DenseMatrix(SymmetricMatrix):
    """A float64 array that is known to be symmetric. It is neither checked nor copied."""

    is_dense = True

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.diagonal = array, array.diagonal().copy()

    @cached_property
    def largest_entries(self) -> np.ndarray:
        largest = np.empty(len(self))
        for rows in iter_row_blocks(self.array):
            sizes = np.abs(self.array[rows])
            np.fill_diagonal(sizes[:, rows], 0.0)
            largest[rows] = sizes.max(axis=1)
        return largest

    @cached_property
    def bound(self) -> np.ndarray:  # type: ignore[override]
        return np.sqrt(self.largest_entries)

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return take_submatrix(self.array, rows, cols)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        return self.array @ V

    def multiply_rows(self, V: np.ndarray) -> np.ndarray:
        p = len(self)
        if V.size * p <= MAX_SMALL_PRODUCT:
            return V @ self.array
        nonzero = np.flatnonzero(V != 0)
        if len(nonzero) > MAX_SPARSE_DENSITY * V.size:
            return V @ self.array
        row_starts = np.searchsorted(nonzero, p * np.arange(len(V) + 1))
        return sparse.csr_array((V.take(nonzero), nonzero % p, row_starts), V.shape) @ self.array

    def to_dense(self) -> np.ndarray:
        return self.array

    def take(self, indices: np.ndarray) -> SymmetricMatrix:
        return self if len(indices) == len(self) else DenseMatrix(self.get_block(indices, indices))

    def divide(self, unit: float) -> SymmetricMatrix:
        return DenseMatrix(self.array / unit)


class ValidatedMatrix(DenseMatrix):
    """A caller's array, validated. A large one is not copied, so a checksum detects edits."""

    def __init__(self, S: ArrayLike) -> None:
        array, self.largest_entries, self._checksum = check_symmetric("S", S)
        super().__init__(array.copy() if len(array) <= MAX_COPY_SIZE else array)

    def check_unchanged(self) -> None:
        rounding = 1e-14 * (len(self) * self.largest_entries + np.abs(self.diagonal))
        if not (
            np.abs(self.array @ make_probe_vector(len(self)) - self._checksum) <= rounding
        ).all():
            raise ValueError(
                "S was changed after it was solved, and Z is rebuilt from it. "
                "Read Z before changing S, or solve on a copy."
            )


class PrincipalSubmatrix(SymmetricMatrix):
    """``parent[np.ix_(indices, indices)]``, computed on request."""

    def __init__(self, parent: SymmetricMatrix, indices: np.ndarray) -> None:
        self.parent, self.indices = parent, indices
        self.diagonal, self.bound = parent.diagonal[indices], parent.bound[indices]

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return self.parent.get_block(self.indices[rows], self.indices[cols])


class LinearCombination(SymmetricMatrix):
    """The sum of ``coefficient * matrix`` over ``terms``, such as a difference of covariances."""

    def __init__(self, terms: Sequence[tuple[float, SymmetricMatrix]]) -> None:
        self.terms = [(c, S) for c, S in terms if c] or list(terms[:1])
        self.diagonal = self._combine(lambda S: S.diagonal)
        # By Cauchy-Schwarz, the terms' bounds add in squares.
        self.bound = np.hypot.reduce([math.sqrt(abs(c)) * S.bound for c, S in self.terms])

    def _combine(self, evaluate: Callable[[SymmetricMatrix], np.ndarray]) -> np.ndarray:
        return np.asarray(sum(c * evaluate(S) for c, S in self.terms))

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return self._combine(lambda S: S.get_block(rows, cols))

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        return self._combine(lambda S: S @ V)

    def take(self, indices: np.ndarray) -> SymmetricMatrix:
        return LinearCombination([(c, S.take(indices)) for c, S in self.terms])

    def compute_entries(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return self._combine(lambda S: S.compute_entries(i, j))

    def get_float32_error(self, indices: np.ndarray) -> float:
        # The terms' scaled bounds sum to at most 1, and each addition rounds once.
        errors = [S.get_float32_error(indices) if c else math.inf for c, S in self.terms]
        return max(errors) + len(errors) * FLOAT32_EPS

    def make_float32_reader(self, tiles: Sequence[np.ndarray], scale: np.ndarray) -> TileReader:
        readers = [
            (math.copysign(1.0, c), S.make_float32_reader(tiles, scale / math.sqrt(abs(c))))
            for c, S in self.terms
        ]
        return lambda a, b: np.asarray(sum(sign * read(a, b) for sign, read in readers))


def validate_matrix(
    S: ArrayLike | SymmetricMatrix, max_densify_size: int = MAX_DENSIFY_SIZE
) -> SymmetricMatrix:
    """Return S as a validated matrix. An implicit one is densified up to ``max_densify_size``."""
    if isinstance(S, ValidatedMatrix):
        return S
    if not isinstance(S, SymmetricMatrix):
        return ValidatedMatrix(S)
    return ValidatedMatrix(S.to_dense()) if S.is_dense or len(S) <= max_densify_size else S
