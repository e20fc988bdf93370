"""Operations that apply alike to NumPy arrays and SciPy sparse matrices."""

import numpy as np
from scipy import sparse

type ArrayOrSparse = np.ndarray | sparse.sparray | sparse.spmatrix
type ArrayOrCsr = np.ndarray | sparse.csr_array

MAX_DENSIFIED_CELLS = 2**22  # Cells of a sparse matrix or a mask that are expanded at a time.


def to_dense(A: ArrayOrSparse) -> np.ndarray:
    """Return ``A`` as an ndarray, without a copy if it is one."""
    return A if isinstance(A, np.ndarray) else A.toarray()


def get_stored_values(A: ArrayOrSparse) -> np.ndarray:
    """Return a writable view of the stored values: all cells of an ndarray."""
    return A if isinstance(A, np.ndarray) else A.data


def replace_stored_values(A: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Return a matrix that has ``values`` in the stored cells of ``A``, and shares its indices."""
    return type(A)((values, A.indices, A.indptr), A.shape)


def select_rows(A: ArrayOrCsr, rows: np.ndarray) -> ArrayOrCsr:
    """Return ``A[rows]``, without a copy if that is all of ``A``."""
    return A if len(rows) == A.shape[0] and (np.diff(rows) == 1).all() else A[rows]


def transpose_sparse(X: sparse.sparray, layout: str = "csr") -> sparse.csr_array:
    """Return a float64 copy of ``X.T`` in this layout, with no duplicate or zero entries."""
    array_type = sparse.csr_array if layout == "csr" else sparse.csc_array
    values = array_type(X.T, dtype=float, copy=X.T.format == layout)
    values.sum_duplicates()
    values.eliminate_zeros()
    return values


def transpose_and_mask(
    X: ArrayOrSparse, layout: str = "csr"
) -> tuple[ArrayOrCsr, ArrayOrCsr | None]:
    """Return a float64 copy of ``X.T`` with zero for NaN, and the mask of NaN cells or None.

    A sparse copy is stored by variable, or with ``layout="csc"`` by sample, as chunks arrive.
    """
    if isinstance(X, np.ndarray):
        # Blocks of a wide matrix are gathered by variable. A tall one keeps its memory order.
        values = np.array(X.T, dtype=float, order="C" if X.shape[0] < X.shape[1] else "K")
        is_missing = np.isnan(values)
        if not is_missing.any():
            return values, None
        np.copyto(values, 0.0, where=is_missing)
        return values, is_missing
    values = transpose_sparse(X, layout)
    is_missing = np.isnan(values.data)
    if not is_missing.any():
        return values, None
    missing = replace_stored_values(values, is_missing).copy()
    missing.eliminate_zeros()
    values.data[is_missing] = 0.0
    values.eliminate_zeros()
    return values, missing


def count_observed(
    values: ArrayOrCsr, missing: ArrayOrCsr | None, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each variable's count, or total weight, of observed cells. Variables are rows."""
    p, n = values.shape
    if weights is None:
        return np.full(p, n) if missing is None else n - missing.sum(axis=1)
    if missing is None:
        return np.full(p, weights.sum())
    is_observed = missing @ np.sign(weights) < np.count_nonzero(weights)  # Exact, unlike the sums.
    return (weights.sum() - missing @ weights).clip(0.0) * is_observed


def compute_shift(
    values: ArrayOrCsr, missing: ArrayOrCsr | None, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the constant to subtract from each variable to avoid cancellation in its products.

    That is its mean. But a sparse variable that is zero in half its cells has a mean below its
    standard deviation, and gets 0. Shifting the others at most doubles their stored cells.
    """

    def sum_samples(A: ArrayOrCsr) -> np.ndarray:
        return A.sum(axis=1) if weights is None else A @ weights

    count = count_observed(values, missing, weights)
    mean = sum_samples(values) / np.where(count > 0, count, 1)
    if isinstance(values, np.ndarray):
        return mean
    return mean * (sum_samples(replace_stored_values(values, np.ones(values.nnz))) > count / 2)


def subtract_shift(values: ArrayOrCsr, missing: ArrayOrCsr | None, shift: np.ndarray) -> ArrayOrCsr:
    """Subtract ``shift`` from each variable's observed cells. An ndarray is changed in place."""
    if isinstance(values, np.ndarray):
        values -= shift[:, None]
        if missing is not None:
            np.copyto(values, 0.0, where=missing)
        return values
    shifted = np.flatnonzero(shift)
    if not len(shifted):
        return values
    shape = len(shifted), values.shape[1]
    observed = np.ones(shape) if missing is None else ~to_dense(missing[shifted])
    return values - sparse.diags_array(shift, format="csc")[:, shifted] @ sparse.csr_array(observed)


def scale_samples(values: ArrayOrCsr, factors: np.ndarray) -> None:
    """Multiply each column of an ndarray, or of a CSR or CSC matrix, by its factor, in place."""
    if isinstance(values, np.ndarray):
        values *= factors
    elif values.format == "csr":
        values.data *= factors[values.indices]
    else:
        values.data *= np.repeat(factors, np.diff(values.indptr))
