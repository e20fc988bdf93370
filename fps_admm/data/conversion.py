"""Conversion of in-memory arrays, sparse matrices and frames to validated floats."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fps_cvx.messages import InputError, Row, Variable

from .arrays import ArrayOrSparse, get_stored_values, replace_stored_values
from .limits import DATA_NAME


def to_pandas(table: Any) -> Any:
    """Convert a frame or a column of polars, Arrow or xarray. Return anything else unchanged."""
    return table.to_pandas() if hasattr(type(table), "to_pandas") else table


def to_array_or_sparse(X: Any) -> ArrayOrSparse:
    """Return a non-empty 2-D ndarray, CSR matrix or CSC matrix, with NaN for each masked cell."""
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    check_sparse_structure(X)
    if sparse.issparse(X) and X.format in ("csr", "csc"):
        # A subclass, such as a view of an AnnData, may redefine slicing and assignment.
        X = sparse.csr_array(X) if X.format == "csr" else sparse.csc_array(X)
    is_supported = type(X) in (np.ndarray, sparse.csr_array, sparse.csc_array)
    if is_supported and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "biuf":
        return X
    from sklearn.utils import check_array  # The import takes longer than scoring most files.

    return check_array(X, accept_sparse=("csr", "csc"), dtype=None, ensure_all_finite=False)


def check_sparse_structure(X: Any) -> None:
    """Raise InputError if ``X`` is a sparse matrix with an invalid index. ``X`` is not modified.

    SciPy's compiled routines do not check indices, and would access memory out of bounds.
    """
    if not sparse.issparse(X) or X.ndim != 2:
        return
    if X.format == "coo":
        for axis, indices, size in zip(("row", "column"), X.coords, X.shape, strict=True):
            _check_indices(indices, len(X.data), size, axis)
    elif X.format in ("csr", "csc", "bsr"):
        row_count, column_count = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        by_column = X.format == "csc"
        check_index_pointer(X.indptr, column_count if by_column else row_count, len(X.data))
        axis, size = ("row", row_count) if by_column else ("column", column_count)
        _check_indices(X.indices[: X.indptr[-1]], X.indptr[-1], size, axis)


def check_index_pointer(indptr: np.ndarray, major_size: int, value_count: int) -> None:
    """Raise InputError unless ``indptr`` is valid for a compressed matrix with these sizes."""
    is_valid = indptr.shape == (major_size + 1,) and indptr[0] == 0 and indptr[-1] <= value_count
    if not (is_valid and (indptr[1:] >= indptr[:-1]).all()):
        raise InputError(
            DATA_NAME,
            f" is a damaged sparse matrix: indptr must have {major_size + 1:,} non-decreasing "
            f"entries, from 0 to at most the {value_count:,} stored values.",
        )


def _check_indices(indices: np.ndarray, value_count: int, size: int, axis: str) -> None:
    damaged = DATA_NAME, " is a damaged sparse matrix: it has "
    if len(indices) != value_count:
        raise InputError(*damaged, f"{len(indices):,} {axis} indices for {value_count:,} values.")
    for index in (indices.min(), indices.max()) if value_count else ():
        if not 0 <= index < size:
            raise InputError(*damaged, f"the {axis} index {index}, outside 0 to {size - 1}.")


def select_columns(X: Any, indices: np.ndarray | None) -> Any:
    """Return these columns of a frame or a matrix. None selects all of them."""
    if indices is None or np.array_equal(indices, np.arange(X.shape[1])):
        return X
    return X.iloc[:, indices] if isinstance(X, pd.DataFrame) else X[:, indices]


def to_float_matrix(X: Any) -> ArrayOrSparse:
    """Return a frame or a matrix as float32 or float64, with NaN for every missing value."""
    if isinstance(X, pd.DataFrame):
        X = _convert_frame(X)
    if X.dtype.kind in "mMc":
        raise InputError(f"X must hold real numbers, but is of type {X.dtype}.")
    if X.dtype == object:
        X = np.where(pd.isna(X), np.nan, X)
    X = X if X.dtype in (np.float32, np.float64) else X.astype(float)
    is_infinite = np.isinf(get_stored_values(X))
    if is_infinite.any():
        mask = replace_stored_values(X, is_infinite) if sparse.issparse(X) else is_infinite
        i, j = (int(indices[0]) for indices in mask.nonzero())
        raise InputError(DATA_NAME, " has infinity for ", Variable(j), " in ", Row(i), ".")
    return X


def _convert_frame(frame: pd.DataFrame) -> ArrayOrSparse:
    dtypes = set(frame.dtypes.tolist())
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return frame.sparse.to_coo().tocsc()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy(np.float32 if dtypes == {np.dtype(np.float32)} else float)
    values = np.empty(frame.shape, order="F")
    for j, (_, column) in enumerate(frame.items()):
        values[:, j] = _convert_column(column, j)
    return values


def _convert_column(column: pd.Series, index: int) -> np.ndarray:
    if column.dtype.kind not in "mMc":  # Dates and durations would convert to nanoseconds.
        try:
            convertible = column if column.dtype.kind in "if" else column.astype(object)
            return convertible.to_numpy(float, na_value=np.nan)
        except TypeError, ValueError:
            pass
    raise InputError(
        "X must hold numbers, but its column ",
        Variable(index, str(column.name)),
        f" is of type {column.dtype}. Convert it, or drop it from X.",
    )
