"""Sums over chunks against the estimate from rows in memory."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fps_admm.covariance.accumulator import CovarianceAccumulator, accumulate_rows
from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.data.dataset import Dataset
from fps_admm.data.schema import read_training_data
from fps_admm.data.sources import DenseFileSource


def make_data(seed, has_missing, n=120):
    """Return X with zeros, an offset and a constant, and covariates with consecutive batches."""
    rng = np.random.default_rng(seed)
    batches = np.eye(3)[np.sort(rng.integers(3, size=n))]
    X = rng.standard_normal((n, 12)) + rng.standard_normal((n, 1)) + batches @ rng.random((3, 12))
    X[:, 6:] *= rng.random((n, 6)) < 0.3
    X[:, [0, 5]] += 1e8
    X[:, 4] = 0.1
    if has_missing:
        X[rng.random(X.shape) < 0.1] = np.nan
        X[: n // 2, [5, 7]] = np.nan
    return X, np.column_stack([batches, 1e9 + rng.random(n)])


def assert_estimates_equal(actual, expected):
    S = actual.matrix.to_dense()
    assert_array_equal(actual.varying_indices, expected.varying_indices)
    assert_allclose(S, expected.matrix.to_dense(), atol=1e-10)
    assert_array_equal(S, S.T)
    assert_allclose(actual.kurtosis, expected.kurtosis)
    assert actual.n_samples == expected.n_samples
    assert actual.sample_size == pytest.approx(expected.sample_size)


@given(st.integers(0, 999), *[st.booleans()] * 4, st.sampled_from([9, 50]))
def test_one_pass_and_two_passes_match_the_estimate_in_memory(
    seed, is_weighted, has_missing, has_covariates, standardize, chunk_size
):
    X, covariates = make_data(seed, has_missing)
    covariates = covariates if has_covariates else None
    weights = np.random.default_rng(seed).lognormal(size=120) * (np.arange(120) >= 10)
    weights = weights if is_weighted else None  # The first chunk may have no weight at all.
    in_memory = Dataset(X, covariates, sample_weight=weights)
    expected = estimate_covariance(in_memory, "pearson", standardize)
    stored, accumulator = sparse.csr_array(X) if seed % 2 else X, None
    for start in range(0, 120, chunk_size):
        chunk = Dataset(stored, covariates, sample_weight=weights)[start : start + chunk_size]
        accumulator = accumulate_rows(chunk, accumulator)
    source = DenseFileSource(stored, chunk_cells=12 * chunk_size)
    chunks = read_training_data(source, covariates, sample_weight=weights)[1]
    for data in (accumulator, chunks):
        assert_estimates_equal(estimate_covariance(data, "pearson", standardize), expected)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_state_round_trip_names_no_class_and_can_be_continued(convert):
    X, covariates = make_data(0, has_missing=True)
    data = Dataset(convert(X), covariates, sample_weight=1 + np.arange(120.0))
    stored = pickle.dumps(accumulate_rows(data[:70]).to_state())
    assert b"fps_admm" not in stored
    assert b"scipy" not in stored
    accumulator = accumulate_rows(data[70:], CovarianceAccumulator.from_state(pickle.loads(stored)))
    actual = estimate_covariance(accumulator)
    assert_estimates_equal(actual, estimate_covariance(data))
    assert_array_equal(actual.row_sample.sample_weight, data.sample_weight)


@pytest.mark.parametrize("standardize", [False, True])
def test_estimate_of_complete_rows_can_be_continued(standardize):
    X, covariates = make_data(1, has_missing=False)
    data = Dataset(X, covariates, sample_weight=1 + np.arange(120.0))
    first = estimate_covariance(data[:70], "pearson", standardize).make_resumable(data[:70])
    actual = estimate_covariance(accumulate_rows(data[70:], first.to_accumulator()))
    assert_estimates_equal(actual, estimate_covariance(data))
    assert_array_equal(actual.row_sample.X, X)
    assert estimate_covariance(make_data(1, has_missing=True)[0]).make_resumable() is None


def test_too_many_missing_value_sums_are_rejected():
    rng = np.random.default_rng(0)
    X = np.where(np.arange(3)[:, None] == 0, np.nan, rng.random((3, 130)))
    with pytest.raises(ValueError, match=r"need 13,130, .* which can read the rows twice"):
        accumulate_rows(Dataset(X, rng.random((3, 100))))
