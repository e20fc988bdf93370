"""Fits by chunks: `partial_fit`, files on disk, and Dask arrays and frames."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fps_admm import BestSubsetPCA, FantopePCA, FantopePCACV, Preprocessing, SparseComponents
from fps_admm.data.inputs import LabeledArray, to_labeled_array
from fps_admm.data.sources import DenseFileSource, SparseFileSource

anndata, da = pytest.importorskip("anndata"), pytest.importorskip("dask.array")
MODELS = [
    FantopePCA(tol=1e-9),
    SparseComponents(n_nonzero=4, standardize=True),
    BestSubsetPCA(n_features=8),
]


def make_data(seed, n=120, has_missing=True):
    """Return X with two factors, zeros, an offset and a constant, and consecutive batches."""
    rng = np.random.default_rng(seed)
    design = pd.DataFrame({"batch": np.sort(rng.choice(list("cab"), n))[::-1]})
    design["time"] = 1e9 + rng.random(n)
    X = rng.standard_normal((n, 16)) + np.outer(design.batch == "a", rng.normal(0, 3, 16))
    X[:, :8] += 2 * np.repeat(rng.standard_normal((n, 2)), 4, axis=1) * np.repeat([1.5, 1], 4)
    X[:, 10:] *= rng.random((n, 6)) < 0.3
    X[:, [0, 9]] += 1e8
    X[:, 8] = 0.1
    if has_missing:
        X[rng.random(X.shape) < 0.1] = np.nan
        X[: n // 2, [9, 11]] = np.nan
    return X, design


def assert_models_equal(actual, expected):
    assert_array_equal(actual.get_support(), expected.get_support())
    for name in ("components_", "explained_variance_", "scale_", "pca_variance_ratio_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-5)
    assert_allclose(actual.mean_, expected.mean_, rtol=0, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_partial_fit_equals_fit_with_a_pickle_between_chunks(model):
    (X, design), actual = make_data(0), clone(model)
    for rows in np.split(np.arange(120), [1, 30, 70]):
        convert = sparse.csr_array if len(rows) == 40 else np.asarray
        actual.partial_fit(convert(X[rows]), covariates=design.iloc[rows])
        actual = pickle.loads(pickle.dumps(actual))
    expected = clone(model).fit(X, covariates=design)
    assert_models_equal(actual, expected)
    assert_allclose(actual.transform(X, design), expected.transform(X, design), atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("first_method", ["fit", "partial_fit"])
def test_partial_fit_continues_a_solved_model(model, first_method):
    (X, design), actual = make_data(1, has_missing=False), clone(model)
    getattr(actual, first_method)(X[:70], covariates=design[:70]).transform(X[:5], design[:5])
    actual.partial_fit(X[70:], covariates=design[70:])
    assert_models_equal(actual, clone(model).fit(X, covariates=design))
    assert_models_equal(actual.fit(X[:70]), clone(model).fit(X[:70]))


def test_partial_fit_defers_the_solve_and_ignores_a_rejected_chunk(groups):
    model = FantopePCA().partial_fit(groups[:1])  # A solve on one row would raise.
    with pytest.raises(ValueError, match="lacks 1 of the 40 variables that the model needs: 'g39'"):
        model.partial_fit(groups.iloc[1:, :-1])
    model.partial_fit(groups.iloc[1:, ::-1])
    pd.testing.assert_frame_equal(model.loadings(), FantopePCA().fit(groups).loadings(), atol=1e-3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_and_lazy_files_equal_their_rows_in_memory(convert, tmp_path):
    X, design = make_data(2)
    anndata.AnnData(convert(X), obs=design.rename(index=str)).write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    inputs = [backed, anndata.experimental.read_lazy(tmp_path / "cells.h5ad")]
    if convert is not sparse.csc_matrix:
        is_dense = convert is np.asarray
        source = (
            DenseFileSource(backed.X, chunk_cells=400)
            if is_dense
            else SparseFileSource(backed.X.group, X.shape, chunk_cells=400)
        )
        assert len(source.slices) > 3
        inputs.append(LabeledArray(source, annotations=backed.obs))
    expected = clone(MODELS[1]).fit(X, covariates=design)
    assert_models_equal(clone(MODELS[1]).fit(X, covariates=inputs[1].obs), expected)
    for data in inputs:
        actual = clone(MODELS[1]).fit(data, covariates=["batch", "time"])
        assert_models_equal(actual, expected)
        assert_allclose(actual.transform(data), expected.transform(X, design), atol=1e-5)
        assert actual.score(data) == pytest.approx(expected.score(X, covariates=design))


def test_dask_frame_is_read_by_partitions_and_matched_by_name(groups):
    dd = pytest.importorskip("dask.dataframe")
    table = groups.assign(batch=np.resize(["a", "b", "b"], 120))
    frame = dd.from_pandas(table, npartitions=4)
    frame = frame.map_partitions(lambda part: part.drop(index=range(30, 60), errors="ignore"))
    table = table.drop(index=range(30, 60))
    X = frame.drop(columns="batch")
    assert to_labeled_array(X).X.slices == [slice(0, 30), slice(30, 60), slice(60, 90)]
    actual = clone(MODELS[1]).fit(X, covariates=frame["batch"])
    expected = clone(MODELS[1]).fit(table.drop(columns="batch"), covariates=table["batch"])
    pd.testing.assert_frame_equal(actual.loadings(), expected.loadings())
    scores = actual.transform(frame[list(table)[::-1]], table["batch"].iloc[::-1])
    assert_allclose(scores, expected.transform(table, table["batch"]), atol=1e-10)
    with pytest.raises(ValueError, match="column 'batch' is of type"):
        actual.fit(frame)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_xarray_coordinates_are_the_names(groups, is_chunked):
    array = pytest.importorskip("xarray").DataArray(groups, dims=("sample", "gene"))
    array = array.chunk(sample=50) if is_chunked else array
    assert to_labeled_array(array).is_chunked == is_chunked
    actual, expected = clone(MODELS[1]).fit(array), clone(MODELS[1]).fit(groups)
    pd.testing.assert_frame_equal(actual.loadings(), expected.loadings())
    assert_allclose(actual.transform(array[:, ::-1]), expected.transform(groups), atol=1e-10)


def test_chunks_are_preprocessed_and_errors_name_the_row(groups):
    X, steps = np.exp((groups - groups.mean()).to_numpy() / 3), Preprocessing(40, "log")
    actual = SparseComponents(n_nonzero=4).fit(da.from_array(X, (50, 9)), preprocessing=steps)
    assert_models_equal(actual, SparseComponents(n_nonzero=4).fit(X, preprocessing=steps))
    X[77, 3] = np.inf
    with pytest.raises(ValueError, match="infinity for column 3 in row 77"):
        actual.transform(da.from_array(X, (50, 9)))


def test_dask_arrays_are_summed_on_the_workers_of_a_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    (X, design), client_pid = make_data(3), os.getpid()

    def assert_on_worker(block):
        assert os.getpid() != client_pid
        return block

    expected = clone(MODELS[1]).fit(X, covariates=design)
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        for convert in (np.asarray, sparse.csr_matrix):
            array = da.from_array(X, (30, 16)).map_blocks(convert, meta=convert(np.empty((0, 0))))
            array = array.map_blocks(assert_on_worker, meta=array._meta)
            actual = clone(MODELS[1]).fit(array, covariates=design)
            assert_models_equal(actual, expected)
            scores = actual.transform(array, design)
            assert_allclose(scores, expected.transform(X, design), atol=1e-5)
        task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(task_counts.values()) > 8


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (FantopePCA(covariance="spearman"), "a rank depends on every row"),
        (SparseComponents(covariance="kendall"), "a rank depends on every row"),
        (FantopePCA(covariance="precomputed"), "a whole matrix"),
        (FantopePCACV(), "[Cc]ross-validation"),
    ],
)
def test_models_without_chunk_support_give_the_reason(groups, model, reason):
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match=reason):
        model.partial_fit(groups)
    with pytest.raises(ValueError, match=reason):
        model.fit(da.from_array(groups.to_numpy()))


def test_oversized_or_discarded_sums_are_rejected(groups):
    with pytest.raises(ValueError, match=r"12,001 variables. A fit by chunks"):
        FantopePCA().fit(da.zeros((10**9, 12_001), chunks=(10**7, -1)))
    with pytest.raises(ValueError, match="partial_fit cannot"):
        pickle.loads(pickle.dumps(FantopePCA().fit(groups))).partial_fit(groups)


def test_masked_cells_of_a_dask_array_are_missing(groups):
    X = (groups - groups.mean()).to_numpy()
    actual = clone(MODELS[1]).fit(da.ma.masked_greater(da.from_array(X, (50, 40)), 2))
    assert_models_equal(actual, clone(MODELS[1]).fit(np.where(X > 2, np.nan, X)))


def test_invalid_sums_raise_when_a_result_is_requested(groups):
    for model, message in [
        (FantopePCA().partial_fit(groups[:1]), "has 1 sample"),
        (FantopePCA().partial_fit(groups * 1e200), "variance of 'g0' overflows"),
        (FantopePCA().partial_fit(groups).set_params(covariance="kendall"), "a rank depends"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.loadings()
