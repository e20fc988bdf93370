"""Each covariance kind against its definition, for dense and sparse data."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fps_admm.covariance import concordance
from fps_admm.covariance.implicit import ImplicitCovariance
from fps_admm.covariance.kendall_matrix import KendallMatrix
from fps_admm.covariance.kinds import COVARIANCE_KINDS, estimate_covariance
from fps_admm.covariance.ranks import rank_columns
from fps_admm.covariance.standardization import Standardization
from fps_admm.data.dataset import Dataset

KINDS = [("pearson", False), ("pearson", True), ("spearman", False), ("kendall", False)]
CONVERTERS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix]


def make_data(seed, n=30, p=8, missing_rate=0.0):
    """Return correlated columns with ties, from fully non-zero to mostly zero."""
    rng = np.random.default_rng(seed)
    X = np.round(rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) + 0.5, 1)
    X[rng.random((n, p)) > np.linspace(1, 0.3, p)] = 0
    X[rng.random((n, p)) < missing_rate] = np.nan
    X[:2] = [[-1.0], [2.0]]  # No column is constant.
    return X


def build_implicit_matrix(X, kind, standardize):
    """Return S as wide data has it. `estimate_covariance` would store so small a matrix."""
    if kind == "pearson":
        return ImplicitCovariance.from_dataset(Dataset(X), standardize)
    identity = Standardization(np.zeros(X.shape[1]), np.ones(X.shape[1]))
    return COVARIANCE_KINDS[kind].estimate_held_out(Dataset(X), identity).matrix


def compute_pair_signs(X):
    """Return the sign of each pair of rows, with the expected sign if either value is missing."""
    signs = np.sign(X[:, None] - X)
    expected = np.nansum(signs, axis=1) / np.sum(~np.isnan(X), axis=0)
    return np.where(np.isnan(signs), expected[:, None] - expected, signs)


def compute_unshrunk_matrix(X, kind, standardize):
    frame = pd.DataFrame(X)
    if kind == "kendall" and frame.notna().all(axis=None):
        return frame.corr(kind).to_numpy()
    if kind == "kendall":
        untied = np.nansum(np.sign(X[:, None] - X) ** 2, axis=(0, 1))
        signs = compute_pair_signs(X) * np.sqrt(frame.count().to_numpy() / len(X) / untied)
        return np.where(np.eye(X.shape[1]), 1, np.einsum("abi,abj->ij", signs, signs))
    frame = frame.rank() if kind == "spearman" else frame
    A = (frame - frame.mean()) / np.sqrt(frame.count())
    A = (A / frame.std(ddof=0) if standardize or kind == "spearman" else A).fillna(0).to_numpy()
    return A.T @ A


def compute_expected_matrix(X, kind, standardize):
    S, observed = compute_unshrunk_matrix(X, kind, standardize), 1.0 - np.isnan(X)
    counts = observed.sum(axis=0)
    variance_ratio = len(X) * (observed.T @ observed) / np.outer(counts, counts)
    odds = len(X) / counts - 1
    excess = variance_ratio / np.clip(1 + 4 * np.sqrt(np.outer(odds, odds) / len(X)), 1.2, 1.5)
    np.fill_diagonal(excess, 1)
    factors = excess.max(axis=1) ** -0.25
    return np.where(np.eye(len(S)), S, S * np.outer(factors, factors))


@pytest.mark.parametrize(("kind", "standardize"), KINDS)
@given(st.integers(0, 999), st.sampled_from(CONVERTERS), st.sampled_from([0, 0.1, 0.6]))
def test_blocks_products_and_bounds_match_pandas(kind, standardize, seed, convert, missing_rate):
    X = make_data(seed, p=5, missing_rate=missing_rate)
    estimate = estimate_covariance(convert(X), kind, standardize)
    expected = compute_expected_matrix(X, kind, standardize)
    assert np.linalg.eigvalsh(expected).min() > -1e-12
    assert_allclose(estimate.standardization.mean, np.nanmean(X, axis=0), atol=1e-14)
    rows, cols, V = np.array([4, 0, 2]), np.array([2, 3]), np.arange(10.0).reshape(5, 2)
    for S in (estimate.matrix, build_implicit_matrix(convert(X), kind, standardize)):
        # Kendall's imputed signs are multiplied in float64, so only rounding differs.
        assert_allclose(S.to_dense(), expected, atol=1e-12)
        assert_allclose(S.get_block(rows, cols), expected[np.ix_(rows, cols)], atol=1e-12)
        assert np.all(np.abs(np.triu(expected, 1)) <= np.outer(S.bound, S.bound) + 1e-12)
        assert_allclose(S @ V, expected @ V, atol=1e-11)
        assert_allclose(S.take(cols) @ V[:2], expected[np.ix_(cols, cols)] @ V[:2], atol=1e-11)


@pytest.mark.parametrize(("kind", "standardize"), KINDS)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_empty_blocks_are_supported(kind, standardize, convert, missing_rate):
    """The solver requests one when rho exceeds every entry."""
    S = build_implicit_matrix(convert(make_data(0, missing_rate=missing_rate)), kind, standardize)
    for shape in [(0, 0), (0, 2), (2, 0)]:
        assert S.get_block(*map(np.arange, shape)).shape == shape


@pytest.mark.parametrize("missing_rate", [0, 0.001])
def test_very_sparse_data_is_not_densified(missing_rate):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 300)) * (rng.random((4000, 300)) < 0.01)
    X[rng.random(X.shape) < missing_rate] = np.nan
    stored = sparse.csr_array(X)
    estimate_covariance(stored)  # Imports are not counted.
    tracemalloc.start()
    try:
        S = estimate_covariance(stored).matrix.to_dense()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(S, compute_expected_matrix(X, "pearson", False), atol=1e-15)
    assert peak_bytes < X.nbytes / 2


@pytest.mark.parametrize("missing_rate", [0, 0.2])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_concordance_algorithms_match_the_definition(missing_rate, is_weighted):
    X = np.round(make_data(1, n=150, missing_rate=missing_rate))
    counts = np.random.default_rng(0).integers(1, 3, 150) if is_weighted else np.ones(150, int)
    signs = compute_pair_signs(np.repeat(X, counts, axis=0))
    expected = np.einsum("abi,abj->ij", signs, signs) / 2
    codes, weights = rank_columns(X, "dense"), counts.astype(float) if is_weighted else None
    by_tables = partial(concordance.count_by_tables, levels=np.arange(1, np.nanmax(codes) + 1))
    for count in (concordance.count_by_signs, concordance.count_by_sorting, by_tables):
        assert_allclose(count(codes, codes, weights), expected, atol=1e-8)
        assert_allclose(count(codes[:, :3], codes[:, 3:], weights), expected[:3, 3:], atol=1e-8)


def test_concordance_is_summed_over_several_batches_and_tables():
    codes = np.random.default_rng(0).integers(0, 60, (300, 36)).astype(np.float32)
    by_tables = concordance.count_by_tables(codes, codes, None, np.arange(60, dtype=np.float32))
    assert_array_equal(concordance.count_by_signs(codes, codes, None), by_tables)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("decimals", [0, 1])
def test_kendall_supports_more_rows_than_pairs_can_be_visited(convert, decimals):
    X = np.round(make_data(0, n=100_000, p=2), decimals)  # 5 billion pairs.
    S = estimate_covariance(convert(X), "kendall").matrix.to_dense()
    assert_allclose(S, compute_unshrunk_matrix(X, "kendall", False))


@pytest.mark.parametrize("missing_rate", [0, 0.6])
def test_kendall_product_with_few_rows_matches_the_entries(missing_rate):
    rng = np.random.default_rng(0)
    X, V = rng.standard_normal((12, 600)), rng.standard_normal((600, 3))
    X[:8, :50] = np.where(missing_rate, np.nan, X[:8, :50])
    S = build_implicit_matrix(X, "kendall", True)
    assert isinstance(S, KendallMatrix)
    expected = S.to_dense() @ V
    assert_allclose(S @ V, expected, atol=1e-10)
    assert_allclose(S @ V[:, 0], expected[:, 0], atol=1e-10)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("convert", CONVERTERS)
def test_blocks_of_wide_data_match_pandas(convert, standardize):
    X = make_data(0, n=8, p=50)
    S = build_implicit_matrix(convert(X), "pearson", standardize)
    expected = compute_expected_matrix(X, "pearson", standardize)
    assert_allclose(S.to_dense(), expected, atol=1e-12)
    assert_allclose(S.get_block(np.arange(30), np.arange(20, 50)), expected[:30, 20:], atol=1e-12)


@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_large_offset_loses_no_precision(convert, missing_rate):
    X = np.round(8 * make_data(2, missing_rate=missing_rate))  # 1e13 + X is exact for integers.
    S = estimate_covariance(convert(X + 1e13)).matrix.to_dense()
    assert_allclose(S, compute_expected_matrix(X, "pearson", False), atol=1e-11)


@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize(("kind", "standardize"), KINDS)
def test_constant_and_empty_columns_are_excluded(convert, kind, standardize):
    X = make_data(3)
    X[:, 1], X[:, 3], X[:, 4], X[1:, 5] = 0.1, 0.0, np.nan, np.nan
    X[:, 6] = np.resize([0.3, 0.1 + 0.2], len(X))
    estimate = estimate_covariance(convert(X), kind, standardize)
    assert_array_equal(estimate.varying_indices, [0, 2, 7])
    expected = compute_expected_matrix(X[:, [0, 2, 7]], kind, standardize)
    assert_allclose(estimate.matrix.to_dense(), expected, atol=1e-12)


@pytest.mark.parametrize(("kind", "standardize"), KINDS)
def test_columns_with_no_shared_row_have_zero_covariance(kind, standardize):
    X = make_data(4, p=2)
    X[:15, 0] = X[15:, 1] = np.nan
    S = estimate_covariance(X, kind, standardize).matrix.to_dense()
    assert S[0, 1] == pytest.approx(0, abs=1e-15)


def test_duplicate_sparse_entries_are_summed_without_modifying_the_input():
    X = sparse.csc_array(([1.0, 2.0, 5.0, 0.0], [0, 0, 2, 1], [0, 2, 4]), shape=(5, 2))
    S = estimate_covariance(X).matrix.to_dense()
    assert X.data.tolist() == [1, 2, 5, 0]
    assert_allclose(S, np.cov(X.toarray().T, ddof=0))


@pytest.mark.parametrize("convert", CONVERTERS)
def test_implicit_matrix_is_independent_of_later_edits(convert):
    X = convert(make_data(5))
    S = build_implicit_matrix(X, "pearson", False)
    expected = S.to_dense()
    (X.data if sparse.issparse(X) else X)[:] = 7
    assert_array_equal(S.to_dense(), expected)


def test_precomputed_matrix_is_standardized_without_its_zero_rows():
    X = make_data(6)
    X[:, 2] = 0
    estimate = estimate_covariance(np.cov(X.T), "precomputed", True, n_samples=30)
    assert_allclose(estimate.matrix.to_dense(), np.corrcoef(np.delete(X, 2, axis=1).T))
    assert (estimate.sample_size, estimate.n_samples, estimate.bias_correction) == (30, None, 1)


@pytest.mark.parametrize("standardize", [False, True])
def test_indefinite_matrix_keeps_its_zero_rows(standardize):
    S = np.array([[1.0, 0, 2], [0, 0, 0], [2, 0, 1]])
    assert_array_equal(estimate_covariance(S, "precomputed", standardize).matrix.to_dense(), S)


@pytest.mark.parametrize("kind", ["pearson", "spearman"])
@given(
    st.integers(0, 999), st.sampled_from(CONVERTERS), st.sampled_from([0, 0.05]), st.integers(0, 2)
)
def test_data_matrix_holds_the_scaled_residuals(kind, seed, convert, missing_rate, term_count):
    X = make_data(seed, missing_rate=missing_rate)
    covariates = np.random.default_rng(seed).random((30, term_count)) + 1e4
    estimate = estimate_covariance(Dataset(convert(X), covariates), kind, standardize=True)
    if kind == "spearman":
        X, covariates = (pd.DataFrame(values).rank().to_numpy() for values in (X, covariates))
    design = np.column_stack([np.ones(30), covariates - covariates.mean(axis=0)])
    expected = np.zeros(X.shape)
    for j, rows in enumerate(~np.isnan(X.T)):
        expected[rows, j] = X[rows, j] - design[rows] @ np.linalg.lstsq(design[rows], X[rows, j])[0]
    expected /= np.linalg.norm(expected, axis=0)
    A, V, U, subset = estimate.data_matrix, np.eye(2) + 1, np.arange(30.0), np.array([1, 6])
    assert_allclose(A.get_columns(np.arange(8)), expected, atol=1e-9)
    assert_allclose(A.select_variables(subset) @ V, expected[:, subset] @ V, atol=1e-9)
    assert_allclose(A.multiply_transposed(U), expected.T @ U, atol=1e-8)
    assert_allclose(estimate.matrix.to_dense(), expected.T @ expected, atol=1e-9)
    centered = np.nan_to_num(X - np.nanmean(X, axis=0))
    assert_allclose(estimate.kurtosis, 30 * np.sum(centered**4, 0) / np.sum(centered**2, 0) ** 2)
    assert estimate.sample_size == 30 - term_count


@pytest.mark.parametrize(
    ("X", "kind", "message"),
    [
        (np.ones((4, 3)), "pearson", "Every column of X is constant"),
        (np.ones((1, 3)), "spearman", "X has 1 sample"),
        (np.array([[0, 1e200], [1, -1e200]]), "pearson", "column 1 overflows"),
        (np.ones((4, 3)), "precomputed", "square"),
        (np.triu(np.ones((3, 3))), "precomputed", "symmetric"),
        (-np.eye(2), "precomputed", r"positive diagonal, but X\[0, 0\]"),
        (np.eye(2), "robust", "must be one of 'pearson', .* got covariance='robust'"),
        (Dataset(np.eye(2), sample_weight=np.ones(2)), "precomputed", "take sample_weight from"),
    ],
)
def test_invalid_input_error_names_the_cause(X, kind, message):
    with pytest.raises(ValueError, match=message):
        estimate_covariance(X, kind, True)


@pytest.mark.parametrize(("kind", "standardize"), KINDS)
@given(
    st.integers(0, 999), st.sampled_from(CONVERTERS), st.sampled_from([0, 0.05]), st.integers(0, 2)
)
def test_integer_weights_equal_repeated_rows(
    kind, standardize, seed, convert, missing_rate, term_count
):
    rng, X = np.random.default_rng(seed), make_data(seed, n=40, missing_rate=missing_rate / 2)
    if kind == "kendall" and term_count:  # It rejects ties.
        X += rng.random(X.shape)
    counts, covariates = rng.integers(1, 3, 40), rng.random((40, term_count)) + 100
    counts[-4:], X[-1] = 0, 1e12  # A row of weight zero has no effect, even on the precision.
    rows, unit = np.repeat(np.arange(40), counts), 10.0 ** rng.integers(-6, 6)
    weighted = Dataset(convert(X), covariates, sample_weight=counts * unit)
    estimate = estimate_covariance(weighted, kind, standardize)
    if kind == "kendall" and term_count:  # Repeated rows would be rejected as ties.
        ranked = COVARIANCE_KINDS[kind].linearize_rows(Dataset(X[rows], covariates[rows]))
        A = ImplicitCovariance.from_dataset(ranked, False).A.get_columns(np.arange(8))
        repeated = Dataset(np.where(np.isnan(X[rows]), np.nan, A.round(11)))
        expected = estimate_covariance(repeated, kind).matrix.to_dense()
        assert_allclose(estimate.matrix.to_dense(), expected, atol=0.005)  # Residuals may tie.
        return
    expected = estimate_covariance(Dataset(X[rows], covariates[rows]), kind, standardize)
    assert_allclose(estimate.matrix.to_dense(), expected.matrix.to_dense(), atol=1e-9)
    assert_allclose(estimate.standardization.mean, expected.standardization.mean, atol=1e-9)
    assert_allclose(estimate.standardization.scale, expected.standardization.scale)
    assert_allclose(estimate.kurtosis, expected.kurtosis)
    assert estimate.n_samples == 36
    assert estimate.sample_size == pytest.approx(counts.sum() ** 2 / (counts @ counts) - term_count)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_weighted_covariance_matches_numpy(convert):
    X, weights = make_data(7), np.random.default_rng(0).lognormal(size=30)
    estimate = estimate_covariance(Dataset(convert(X), sample_weight=weights))
    expected = np.cov(X.T, aweights=weights)
    assert_allclose(estimate.matrix.to_dense() * estimate.bias_correction, expected)
    S, i, j = estimate.implicit_matrix, np.array([0, 7]), np.array([5, 6])
    assert_allclose(S.compute_entries(i, j) * estimate.bias_correction, expected[i, j])
    assert_allclose(S @ X[0] * estimate.bias_correction, expected @ X[0])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([0, 0, 0], "sample_weight is zero in every row"),
        ([0, 2, 0], "1 sample of non-zero weight"),
        ([1e300, 1e300, 1e300], "sample_weight sums to 3e\\+300"),
    ],
)
def test_degenerate_weights_are_rejected(weights, message):
    with pytest.raises(ValueError, match=message):
        estimate_covariance(Dataset(np.eye(3), sample_weight=np.array(weights, float)))
