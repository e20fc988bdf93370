import inspect

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal

from fps_admm import ContrastivePCA, SparseComponents, compute_loading_statistics, tl

anndata = pytest.importorskip("anndata")


@pytest.fixture
def adata(groups):
    weights = np.random.default_rng(0).uniform(0.5, 1, 120)
    obs = pd.DataFrame({"weight": weights, "donor": np.arange(120) % 60}).rename(index=str)
    return anndata.AnnData(groups.to_numpy(), obs, pd.DataFrame(index=groups.columns))


def test_weights_and_groups_are_read_from_obs(adata):
    tl.sparse_pca(adata, 2, n_nonzero=4, sample_weight="weight", groups="donor")
    expected = SparseComponents(n_nonzero=4).fit(
        adata.X, sample_weight=adata.obs["weight"], groups=adata.obs["donor"]
    )
    assert_array_equal(adata.varm["spca"], expected.components_.T)
    assert adata.uns["spca"]["effective_n_samples"] == expected.effective_n_samples_ < 120
    assert adata.uns["spca"]["params"]["groups"] == "donor"


def test_pca_key_replaces_scanpy_loadings(adata):
    scanpy = pytest.importorskip("scanpy")
    scanpy.pp.pca(adata, 5)
    tl.sparse_pca(adata, 2, n_nonzero=4, key_added="pca")
    assert_array_equal(adata.varm["PCs"], adata.varm["pca"])
    scanpy.pl.pca_loadings(adata, "1,2", include_lowest=False, n_points=4, show=False)
    labels = {text.get_text() for text in pyplot.gca().texts}
    pyplot.close("all")
    assert labels >= {"g6", "g7", "g8", "g9"}


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
@pytest.mark.parametrize(
    ("cell_count", "gene_count", "expected"),
    [(120, 21, (10, 20)), (120, 9, (8, 8)), (6, 40, (5, 30))],
)
def test_default_sizes_adapt_to_data(adata, cell_count, gene_count, expected):
    adata = adata[:cell_count].copy()
    adata.X[:, 0] = 0
    adata.var["highly_variable"] = np.arange(40) < gene_count
    tl.sparse_pca(adata)
    sizes = adata.uns["spca"]["params"]["n_nonzero"]
    assert (len(sizes), sizes.max()) == expected


def test_only_explicit_sizes_must_be_feasible(adata):
    adata = adata[:, :6].copy()
    adata.X[:, 0] *= -1
    tl.sparse_pca(adata, 1, nonnegative=True)
    assert_array_equal(adata.uns["spca"]["params"]["n_nonzero"], [5])
    with pytest.raises(ValueError, match="n_nonzero=6 is infeasible"):
        tl.sparse_pca(adata, 1, n_nonzero=6, nonnegative=True)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
@pytest.mark.parametrize(
    "sizes", [{"n_comps": 2, "n_nonzero": np.array([6, 4])}, {"n_comps": "auto"}, {"n_nonzero": 2}]
)
def test_tables_are_stored_and_written(adata, sizes, tmp_path):
    adata.obs["state"] = pd.Categorical(np.where(adata.X[:, 0] > 0, "high", "low"))
    adata.var["highly_variable"] = np.arange(40) < 16
    tl.sparse_pca(adata, **sizes, labels=["state", "weight"], statistics=True, n_resamples=3)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    stored = anndata.read_h5ad(tmp_path / "cells.h5ad").uns["spca"]
    for name in "loading_statistics", "label_associations":
        pd.testing.assert_frame_equal(stored[name], adata.uns["spca"][name])
    genes, labels = stored["loading_statistics"], stored["label_associations"]
    assert_array_equal(genes["loading"], adata.varm["spca"][:16].T.ravel())
    significant = genes.query("component == 'PC1' and loading != 0 and q_value < 0.001")["feature"]
    assert len(significant) >= 2
    assert set(labels.query("component == 'PC1' and q_value < 0.001")["level"]) == {"high", "low"}


def test_contrastive_tables_equal_those_of_the_functions(adata):
    adata.obs["treated"] = y = np.arange(120) < 60
    adata.X = adata.X.copy()
    adata.X[~y, :6] = np.random.default_rng(1).standard_normal((60, 6))
    options = {"labels": "weight", "statistics": True, "n_resamples": 3}
    tl.contrastive_pca(adata, "treated", 1, alpha=1, n_nonzero=6, **options)
    model = ContrastivePCA(1, alpha=1, n_nonzero=6).fit(adata, y)
    expected = compute_loading_statistics(model, adata, y=y, n_resamples=3)
    assert_array_equal(adata.uns["cpca"]["loading_statistics"]["ci_lower"], expected["ci_lower"])
    assert len(adata.uns["cpca"]["label_associations"]) == 1


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_tables_without_components_are_written(adata, tmp_path):
    adata = adata[:, 10:].copy()
    tl.sparse_pca(adata, "auto", n_nonzero=3, labels="weight", statistics=True)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert anndata.read_h5ad(tmp_path / "cells.h5ad").uns["spca"]["loading_statistics"].empty


def test_invalid_labels_leave_adata_unchanged(adata):
    with pytest.raises(ValueError, match="tissue"):
        tl.sparse_pca(adata, 2, n_nonzero=4, labels="tissue")
    assert not adata.obsm


def test_signatures_can_be_inspected():
    assert all("adata" in inspect.signature(getattr(tl, name)).parameters for name in tl.__all__)
