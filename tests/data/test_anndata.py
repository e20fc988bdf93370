import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, silhouette_score

from fps_admm import FantopePCACV, SparseComponents, tl

anndata = pytest.importorskip("anndata")


@pytest.fixture
def cells():
    """Log counts of three cell types. Genes 0-4, 5-9 and 10-14 mark one type each."""
    rng, kind = np.random.default_rng(0), np.repeat([0, 1, 2], [40, 30, 20])
    counts = rng.poisson(0.4 + 20 * (np.arange(60) // 5 == kind[:, None])).astype(np.float32)
    obs = pd.DataFrame({"kind": kind, "batch": rng.choice(["x", "y"], 90)}).rename(index=str)
    var = pd.DataFrame(index=[f"gene{j}" for j in range(60)])
    layers = {"counts": sparse.csr_matrix(counts)}
    return anndata.AnnData(sparse.csr_matrix(np.log1p(counts)), obs, var, layers=layers)


def test_estimator_keeps_var_names_and_reads_covariates_from_obs(cells):
    model, expected = SparseComponents(n_nonzero=5), SparseComponents(n_nonzero=5)
    scores = expected.fit_transform(cells.to_df(), covariates=cells.obs.batch)
    assert_allclose(model.fit_transform(cells, covariates="batch"), scores, atol=1e-6)
    pd.testing.assert_frame_equal(model.loadings(), expected.loadings())
    assert_allclose(model.transform(cells[:, model.required_features()[::-1]]), scores, atol=1e-6)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_matrix.toarray]
)
@pytest.mark.parametrize(
    "model", [SparseComponents(n_nonzero=5, covariance="spearman"), FantopePCACV(rhos=[0.5], cv=2)]
)
def test_view_equals_its_copy(cells, convert, model):
    cells.X = convert(cells.X)
    view = cells[cells.obs.batch == "x"]
    expected = model.fit_transform(view.copy())
    assert_allclose(model.fit_transform(view), expected)
    assert view.is_view


def test_raw_has_its_own_genes_and_the_parent_obs(cells):
    model = SparseComponents(n_nonzero=5)
    expected = model.fit_transform(cells, covariates="batch"), model.required_features()
    cells.raw = cells
    assert_allclose(model.fit_transform(cells[:, 20:].raw, covariates="batch"), expected[0])
    assert model.required_features() == expected[1]


def test_results_are_stored_under_scanpy_keys(cells, tmp_path):
    copy = tl.sparse_pca(cells, 2, n_nonzero=5, layer="counts", key_added="raw", copy=True)
    assert (list(copy.obsm), list(copy.varm), list(cells.obsm)) == (["X_raw"], ["raw"], [])
    model = SparseComponents(n_nonzero=5).fit(cells.layers["counts"])
    assert_array_equal(copy.varm["raw"], model.components_.T)
    assert_array_equal(copy.uns["raw"]["variance_ratio"], model.explained_variance_ratio_)
    assert tl.sparse_pca(cells, 2, n_nonzero=5, covariates=["batch"]) is None
    assert cells.obsm["X_spca"].dtype == np.float32
    cells.write_h5ad(tmp_path / "cells.h5ad")

    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    tl.sparse_pca(backed, 2, n_nonzero=5, covariates=backed.uns["spca"]["params"]["covariates"][0])
    assert_allclose(backed.obsm["X_spca"], cells.obsm["X_spca"], atol=1e-5)


def test_highly_variable_genes_are_the_default_mask(cells):
    mask = np.arange(60) >= 5
    expected = tl.sparse_pca(cells[:, mask].copy(), 2, n_nonzero=5, copy=True)
    cells.var["highly_variable"] = mask
    for options in ({}, {"mask_var": "highly_variable"}, {"mask_var": mask}):
        tl.sparse_pca(cells, 2, n_nonzero=5, **options)
        assert_array_equal(cells.varm["spca"], np.pad(expected.varm["spca"], [(5, 0), (0, 0)]))
        assert_array_equal(cells.obsm["X_spca"], expected.obsm["X_spca"])
    tl.sparse_pca(cells, 2, n_nonzero=5, mask_var=None)
    assert cells.varm["spca"][:5].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "raw"}, r"no layer 'raw'. Its layers are \['counts'"),
        ({"mask_var": "highly_variable"}, "is not in var"),
        ({"mask_var": [1, 2]}, "True or False for each of the 60 genes"),
        ({"mask_var": np.zeros(60, bool)}, "leaves no gene"),
        ({"covariates": "donor"}, "covariates names 'donor', which is not in obs"),
    ],
)
def test_invalid_options_are_rejected_before_any_write(cells, options, message):
    with pytest.raises(ValueError, match=message):
        tl.sparse_pca(cells, **options)
    assert not cells.obsm


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_scanpy_clusters_the_scores_into_the_cell_types(cells):
    scanpy = pytest.importorskip("scanpy")
    tl.sparse_pca(cells, 3, n_nonzero=5, nonnegative=True)
    scanpy.pp.neighbors(cells, use="obsm.X_spca", method="gauss")  # UMAP's kernel compiles slowly.
    scanpy.tl.leiden(cells, resolution=0.1, flavor="igraph", n_iterations=2)
    assert adjusted_rand_score(cells.obs.kind, cells.obs.leiden) == 1
    assert silhouette_score(cells.obsm["X_spca"], cells.obs.kind) > 0.5


def test_optional_libraries_are_not_imported():
    code = "import sys, fps_admm.tl; assert not {'anndata', 'dask', 'h5py'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_none_selects_the_default_as_in_scanpy(cells):
    tl.sparse_pca(cells, None, n_nonzero=3, key_added=None)
    assert cells.obsm["X_spca"].shape[1] == 10
