"""Every supported type of X as one `LabeledArray`. No cell is converted here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fps_cvx.messages import InputError

from .conversion import to_array_or_sparse, to_pandas
from .input_types import (
    AnnotatedMatrix,
    is_dask_array,
    is_dask_frame,
    is_instance,
    is_on_disk,
    is_sparse_on_disk,
)
from .sources import ChunkSource, DaskSource, DenseFileSource, SparseFileSource


@dataclass(frozen=True, eq=False)
class LabeledArray:
    """An array of any supported type with its labels. Estimators accept one as X.

    Attributes
    ----------
    X : array, sparse matrix, DataFrame, array on disk, Dask array or Dask DataFrame
        After `to_labeled_array`, data that is not in memory is a `ChunkSource`.
    names, row_names : sequence, or None
        The labels of the columns and of the rows.
    annotations : DataFrame, or None
        Row metadata, such as an AnnData's ``obs``. ``covariates``, ``sample_weight`` and
        ``groups`` may name its columns.
    used : ndarray, or None
        The indices of the columns to fit. None selects all of them.
    """

    X: Any
    names: Any = None
    row_names: Any = None
    annotations: pd.DataFrame | None = None
    used: np.ndarray | None = None

    @property
    def is_chunked(self) -> bool:
        """Whether the rows are read by chunks, and are not in memory."""
        X = self.X
        return isinstance(X, ChunkSource) or is_dask_array(X) or is_dask_frame(X) or is_on_disk(X)


def to_labeled_array(X: Any) -> LabeledArray:
    """Return ``X`` with a validated shape, an array of names and an Index of rows. Idempotent."""
    if isinstance(X, AnnotatedMatrix):
        X = _from_anndata(X)
    table = X if isinstance(X, LabeledArray) else LabeledArray(X)
    values, names, row_names = _extract_labels(table.X)
    names = names if table.names is None else table.names
    row_names = row_names if table.row_names is None else table.row_names
    if len(values.shape) != 2 or 0 in values.shape:
        raise InputError(f"X must have rows and columns, got shape {values.shape}.")
    for labels, size, axis in zip(
        (row_names, names), values.shape, ("rows", "columns"), strict=True
    ):
        if labels is not None and len(labels) != size:
            raise InputError(f"X has {size:,} {axis}, but {len(labels):,} names for them.")
    if names is not None:
        names = np.array([str(name) for name in pd.Index(names).tolist()], dtype=object)
    row_names = None if row_names is None else pd.Index(row_names)
    return replace(table, X=values, names=names, row_names=row_names)


def has_default_labels(labels: pd.Index) -> bool:
    """Return whether the labels are 0, 1, 2..., which pandas assigns to unlabeled data."""
    return labels.equals(pd.RangeIndex(len(labels)))


def _from_anndata(adata: Any) -> LabeledArray:
    X = adata.X  # Each access copies the matrix of a view.
    if X is None:
        raise InputError("The AnnData has no X. Assign a layer to it, or pass the layer itself.")
    parent = getattr(adata, "_adata", adata)  # A Raw has no obs, and no public link to its parent.
    return LabeledArray(X, adata.var_names, adata.obs_names, getattr(parent, "obs", None))


def _extract_labels(X: Any) -> tuple[Any, pd.Index | None, pd.Index | None]:
    """Return the values, the column labels and the row labels. Default column labels are None."""
    columns = rows = None
    if is_instance(X, "xarray", "DataArray"):
        if X.ndim == 2:
            rows, columns = (X.indexes.get(dimension) for dimension in X.dims)
        X = _wrap_values(X.data)
    elif is_dask_frame(X):
        if X.ndim != 2:
            raise InputError("X must have rows and columns, got a Dask Series.")
        columns, (X, rows) = X.columns, DaskSource.from_frame(X)
    else:
        has_index = isinstance(X, pd.DataFrame)  # A polars or Arrow frame gains one in conversion.
        X = _wrap_values(X)
        if isinstance(X, pd.DataFrame):
            columns, rows = X.columns, X.index if has_index else None
    return X, None if columns is None or has_default_labels(columns) else columns, rows


def _wrap_values(X: Any) -> Any:
    """Return a `ChunkSource`, a DataFrame, an ndarray, or a CSR or CSC matrix."""
    if isinstance(X, ChunkSource):
        return X
    if is_dask_array(X):
        return DaskSource.from_array(X)
    if is_sparse_on_disk(X):
        if X.format == "csr":
            return SparseFileSource(X.group, X.shape)
        X = X.to_memory()  # It is stored by column, so each chunk of rows would read all of it.
    elif is_on_disk(X):
        return DenseFileSource(X)
    X = to_pandas(X)
    return X if isinstance(X, pd.DataFrame) and X.size else to_array_or_sparse(X)
