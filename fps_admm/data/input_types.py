"""Detection of the types of optional libraries, without importing those libraries."""

import sys
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class AnnotatedMatrix(Protocol):
    """An AnnData, a view of one, or its ``raw``."""

    X: Any
    var_names: Any
    obs_names: Any


def is_instance(value: object, module_name: str, class_name: str) -> bool:
    """Return ``isinstance(value, module.class_name)``.

    No instance can exist before its module is imported, so this imports nothing.
    """
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))


def is_dask_array(X: object) -> bool:
    """Return whether ``X`` is a Dask array."""
    return is_instance(X, "dask.array", "Array")


def is_dask_frame(X: object) -> bool:
    """Return whether ``X`` is a Dask DataFrame or Series."""
    return any(is_instance(X, "dask.dataframe", name) for name in ("DataFrame", "Series"))


def is_sparse_on_disk(X: object) -> bool:
    """Return whether ``X`` is anndata's sparse matrix in an HDF5 or Zarr group."""
    return any(is_instance(X, "anndata.abc", name) for name in ("CSRDataset", "CSCDataset"))


def is_on_disk(X: object) -> bool:
    """Return whether ``X`` is an HDF5 or Zarr array, or a sparse matrix stored in either."""
    is_dense = is_instance(X, "h5py", "Dataset") or is_instance(X, "zarr", "Array")
    return is_dense or is_sparse_on_disk(X)
