"""A damaged sparse matrix raises an error before compiled code can read out of bounds."""

import numpy as np
import pytest
from scipy import sparse

from fps_admm import FantopePCA, Preprocessing, SparseComponents
from fps_admm.data.conversion import check_sparse_structure

DAMAGES = [("indices", 10**7), ("indices", 120), ("indices", -1), ("indptr", 10**7), ("indptr", -5)]


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.bsr_array])
@pytest.mark.parametrize(("attribute", "value"), DAMAGES)
def test_damaged_matrix_is_rejected_by_every_method(groups, convert, attribute, value):
    X, model = convert(groups.to_numpy()), FantopePCA().fit(groups.to_numpy())
    getattr(X, attribute)[7] = value
    methods = [model.fit, model.partial_fit, model.transform, model.score, Preprocessing(log="log")]
    for method in methods:
        with pytest.raises(ValueError, match="X is a damaged sparse matrix"):
            method(X)


def test_damaged_coordinates_are_rejected():
    X = sparse.coo_array(np.eye(3))
    check_sparse_structure(X)
    X.coords[1][2] = 3
    with pytest.raises(ValueError, match="the column index 3, outside 0 to 2"):
        FantopePCA().fit(X)


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(("attribute", "value"), DAMAGES)
def test_damaged_file_is_rejected(groups, tmp_path, convert, attribute, value):
    anndata, h5py = pytest.importorskip("anndata"), pytest.importorskip("h5py")
    path = tmp_path / "cells.h5ad"
    anndata.AnnData(convert(groups.to_numpy())).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        file["X"][attribute][30] = value
    with h5py.File(path) as file:
        lazy = anndata.experimental.read_elem_lazy(file["X"], chunks=None)
        for X in (anndata.io.sparse_dataset(file["X"]), lazy):
            with pytest.raises(ValueError, match="damaged sparse matrix"):
                SparseComponents(1, n_nonzero=3).fit(X)


def test_damaged_later_chunk_is_rejected(groups):
    da, dask = pytest.importorskip("dask.array"), pytest.importorskip("dask")
    blocks = [sparse.csr_array(groups[rows : rows + 60].to_numpy()) for rows in (0, 60)]
    blocks[1].indices[5] = 10**7
    delayed = [dask.delayed(block, name=f"block{i}") for i, block in enumerate(blocks)]
    X = da.concatenate([da.from_delayed(d, (60, 40), float, blocks[0][:0, :0]) for d in delayed])
    with pytest.raises(ValueError, match="the column index 10000000, outside 0 to 39"):
        FantopePCA().fit(X)
