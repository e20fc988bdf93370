"""Sums of products over the samples, for dense or sparse matrices with a variable in each row."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from ..data.arrays import ArrayOrCsr, replace_stored_values, to_dense
from ..linalg.matrix import iter_slices
from ..threads import count_blas_threads

MAX_DENSE_CELLS = 2**23  # The cells of a sparse matrix that are densified at a time: 64 MB.
CACHE_CELLS = 2**15  # Dense cells that stay in a core's cache through several passes.
SPARSE_CACHE_CELLS = 2**20  # Stored cells that a sparse product can access randomly in cache.
KERNEL_CACHE_CELLS = 2**17  # Cells of the kernel's output that stay in a core's L2 cache.

# Nanoseconds on one core, measured on blocks of single-cell counts. A term is one multiplication
# and addition: of any two cells for BLAS, of a stored cell and any cell for a mixed product, and of
# two stored cells for SciPy and the kernel.
BLAS_TERM_COST, MIXED_TERM_COST, SCIPY_TERM_COST, KERNEL_TERM_COST = 0.025, 0.45, 3.7, 1.5
DENSIFY_CELL_COST, TRANSPOSE_CELL_COST = 2.0, 25.0
KERNEL_LOAD_COST = 1.5e8  # Loading Numba, spread over several calls.


def compute_power_sums(values: ArrayOrCsr, weights: np.ndarray | None = None) -> np.ndarray:
    """Return each variable's weighted sums of squares, cubes and fourth powers, as three rows."""
    if not isinstance(values, np.ndarray):
        weights = np.ones(values.shape[1]) if weights is None else weights
        powers = replace_stored_values(values, values.data * values.data)
        sums = [powers @ weights]
        for _ in range(2):
            powers.data *= values.data
            sums.append(powers @ weights)
        return np.array(sums)
    (p, n), total = values.shape, np.zeros((3, len(values)))
    if values.flags.c_contiguous:
        tiles = [(part, slice(None)) for part in iter_slices(p, CACHE_CELLS // n)]
    else:
        tiles = [(slice(None), part) for part in iter_slices(n, max(CACHE_CELLS // p, 16))]
    for variables, samples in tiles:
        block = values[variables, samples]
        weighted = block if weights is None else block * weights[samples]
        squares = block * block
        weighted_squares = squares if weights is None else weighted * block
        pairs = (weighted, block), (weighted, squares), (weighted_squares, squares)
        for row, (left, right) in enumerate(pairs):
            total[row, variables] += np.einsum("ij,ij->i", left, right)
    return total


def compute_row_dot_products(A: ArrayOrCsr, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return the inner product of ``A[i[t]]`` and ``A[j[t]]`` for each t."""
    if not isinstance(A, np.ndarray) and math.prod(A.shape) <= MAX_DENSE_CELLS:
        A = A.toarray()
    is_dense, products = isinstance(A, np.ndarray), np.empty(len(i))
    cell_count = CACHE_CELLS if is_dense else SPARSE_CACHE_CELLS
    for part in iter_slices(len(i), cell_count * A.shape[0] // max(A.size, 1)):
        left, right = A[i[part]], A[j[part]]
        products[part] = np.vecdot(left, right) if is_dense else (left * right).sum(axis=1)
    return products


def compute_cross_products(A: ArrayOrCsr, B: ArrayOrCsr) -> np.ndarray:
    """Return ``A @ B.T`` as a float64 array, by the algorithm of lowest estimated cost."""
    return select_product_algorithm(A, B)(A, B)


def select_product_algorithm(A: ArrayOrCsr, B: ArrayOrCsr) -> Callable:
    """Return the fastest function for ``A @ B.T``, assuming evenly spread stored cells."""
    (row_count, n), column_count = A.shape, B.shape[0]
    if not (sparse.issparse(A) or sparse.issparse(B)) or 0 in (row_count, n, column_count):
        return multiply_dense
    fraction = 0.5 if A is B else 1.0  # Some algorithms compute only one triangle.
    cell_count, term_count = (row_count + column_count) * n, A.size * B.size / n
    blas_cost = BLAS_TERM_COST * row_count * column_count * n + DENSIFY_CELL_COST * cell_count
    costs: dict[Callable, float] = {multiply_dense: fraction * blas_cost}
    for algorithm, dense, stored in (_densify_left, A, B), (_densify_right, B, A):
        if sparse.issparse(stored) and dense.shape[0] * n <= max(MAX_DENSE_CELLS, dense.size):
            costs[algorithm] = dense.shape[0] * (
                MIXED_TERM_COST * stored.size + DENSIFY_CELL_COST * n
            )
    if sparse.issparse(A) and sparse.issparse(B):
        costs[_multiply_with_scipy] = SCIPY_TERM_COST * term_count + TRANSPOSE_CELL_COST * B.size
        costs[multiply_with_kernel] = KERNEL_LOAD_COST + fraction * (
            KERNEL_TERM_COST * term_count + TRANSPOSE_CELL_COST * (A.size + B.size)
        )
    return min(costs, key=costs.__getitem__)


def multiply_dense(A: ArrayOrCsr, B: ArrayOrCsr) -> np.ndarray:
    """Return ``A @ B.T`` by BLAS, converting a batch of samples to dense float64 at a time."""
    (row_count, n), is_symmetric = A.shape, A is B
    variable_count = row_count + (0 if is_symmetric else B.shape[0])
    # Below 1,024 samples at a time, BLAS is bound by memory.
    batch_size = max(MAX_DENSE_CELLS // max(variable_count, 1), 1024)
    if batch_size >= n or all(isinstance(M, np.ndarray) and M.dtype == float for M in (A, B)):
        left = to_dense(A).astype(float, copy=False)
        return left @ (left if is_symmetric else to_dense(B).astype(float, copy=False)).T
    A = A if isinstance(A, np.ndarray) else sparse.csc_array(A)
    B = A if is_symmetric else B if isinstance(B, np.ndarray) else sparse.csc_array(B)
    total = np.zeros((row_count, B.shape[0]))
    for batch in iter_slices(n, batch_size):
        left = A[:, batch]
        total += multiply_dense(left, left if is_symmetric else B[:, batch])
    return total


def _densify_right(A: sparse.csr_array, B: ArrayOrCsr) -> np.ndarray:
    return A @ np.ascontiguousarray(to_dense(B).T, float)


def _densify_left(A: ArrayOrCsr, B: sparse.csr_array) -> np.ndarray:
    return np.ascontiguousarray(_densify_right(B, A).T)


def _multiply_with_scipy(A: sparse.csr_array, B: sparse.csr_array) -> np.ndarray:
    return (A.astype(float, copy=False) @ B.T).toarray()


def multiply_with_kernel(
    A: sparse.csr_array, B: sparse.csr_array, thread_count: int | None = None
) -> np.ndarray:
    """Return ``A @ B.T`` for two sparse matrices. It does not depend on ``thread_count``."""
    from .sparse_kernel import add_cross_products

    (row_count, n), is_symmetric = A.shape, A is B
    left, thread_count = _to_kernel_arrays(A), thread_count or count_blas_threads()
    right = left if is_symmetric else _to_kernel_arrays(B)
    output = np.zeros((row_count, B.shape[0]))
    band_size = max(min(KERNEL_CACHE_CELLS // B.shape[0], row_count // thread_count), 8)
    bands = np.arange(0, row_count, band_size)[:, None] + [0, band_size]
    batch_size = max(2 * KERNEL_CACHE_CELLS * n // max(B.nnz, 1), 1024)

    def add_bands(thread: int) -> None:
        own_bands, cursors = bands[thread::thread_count].copy(), left[0].copy()
        add_cross_products(left, right, is_symmetric, own_bands, batch_size, cursors, output)

    with ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(add_bands, range(thread_count)))
    if is_symmetric:
        for rows in iter_slices(row_count, 128):
            output[rows, rows] += np.triu(output[rows, rows], 1).T
            output[rows.stop :, rows] = output[rows, rows.stop :].T
    return output


def _to_kernel_arrays(A: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    by_sample = sparse.csr_array(A.T, dtype=float)
    by_sample.sum_duplicates()  # It also sorts the indices.
    indices = by_sample.indices.astype(np.int32, copy=False).view(np.uint32)
    return by_sample.indptr.astype(np.uint64), indices, by_sample.data
