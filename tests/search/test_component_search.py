"""The search for sparse components, against enumeration and closed forms."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fps_admm import BestSubsetPCA, SparseComponents
from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.linalg.matrix import DenseMatrix
from fps_admm.search.components.ascent import ComponentBatch, refit_loadings
from fps_admm.search.components.local_search import VarianceExhaustedError
from fps_admm.search.components.pooled_search import (
    find_sparse_components,
    refine_sparse_components,
)
from fps_admm.search.neighbor_graph import NeighborGraph
from fps_admm.search.truncated_power import (
    DeflatedMatrix,
    find_largest_indices,
    run_truncated_power,
    truncate_rows,
)
from verification.models import ordinary


def run_search(S, sizes, magnitudes=None, **options):
    magnitudes = np.abs(S).max(axis=1) if magnitudes is None else magnitudes
    return find_sparse_components(DenseMatrix(S), np.array(sizes), False, magnitudes, **options)


def compute_objective(S, V):
    return ComponentBatch.from_loadings(DenseMatrix(S), V[None]).objectives[0]


def make_covariance(seed, p, rank=3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40, rank)) @ rng.standard_normal((rank, p))
    return np.cov(X + 1.5 * rng.standard_normal(X.shape), rowvar=False)


def test_largest_indices_break_rounding_ties_by_index():
    G = np.array([[1e-300, -3.0, 1 - 1e-16, 1.0, 1 + 1e-15, 2e200, 0.0]])
    assert_array_equal(find_largest_indices(G, 7), [[5, 1, 2, 3, 4, 0, 6]])
    assert_array_equal(find_largest_indices(G, 3), [[5, 1, 2]])


def test_truncate_rows_accepts_size_per_row():
    G = np.array([[3.0, -4, 1], [3, -4, 1]])
    assert_allclose(truncate_rows(G, np.array([2, 1])), [[0.6, -0.8, 0], [0, -1, 0]])
    assert_allclose(truncate_rows(G[:1], 3, nonnegative=True), np.array([[3, 0, 1]]) / np.sqrt(10))


def test_sparse_product_matches_dense_product():
    S = make_covariance(0, 400)
    V = truncate_rows(S[:30], 5)
    V[7] = 0
    assert_allclose(DenseMatrix(S).multiply_rows(V), V @ S, atol=1e-12)


def test_batch_matches_qr_and_finite_differences():
    rng = np.random.default_rng(0)
    A, V, step = (
        rng.standard_normal((30, 8)),
        rng.standard_normal((3, 8)),
        rng.standard_normal((3, 8)),
    )
    S = A.T @ A
    batch = ComponentBatch.from_loadings(
        DenseMatrix(S), np.array([V, V[[0, 1, 0]] * [[1], [1], [0]]])
    )
    assert_allclose(batch.variances[0], np.linalg.qr(A @ V.T)[1].diagonal() ** 2)
    assert batch.objectives[1] == 0  # A singular set does not affect the others.
    slope = (compute_objective(S, V + 1e-6 * step) - compute_objective(S, V - 1e-6 * step)) / 2e-6
    assert slope == pytest.approx(2 * np.vdot(batch.gradient[0], step), rel=1e-6)


def test_truncated_power_ignores_large_negative_eigenvalue():
    S = np.array([[1.0, 2, 0], [2, -30, 0], [0, 0, -1]])
    values = run_truncated_power(DeflatedMatrix(DenseMatrix(S)), np.array([[1.0, 0.5, 0]]), 2)[1]
    assert values[0] == pytest.approx(np.linalg.eigvalsh(S)[-1], rel=0.01)


@given(st.integers(0, 10**6), st.integers(1, 6), st.booleans())
def test_one_component_matches_enumeration(seed, size, indefinite):
    S = make_covariance(seed, 9) - indefinite * make_covariance(seed + 1, 9)
    S += max(0.1 - S.diagonal().max(), 0) * np.eye(9)
    subsets = np.array(list(itertools.combinations(range(9), size)))
    best = np.linalg.eigvalsh(S[subsets[:, :, None], subsets[:, None]])[:, -1].max()
    V = run_search(S, [size])
    assert np.count_nonzero(V) == size
    # The search is local. On an indefinite S it misses about one optimum in fifty, by a little.
    assert compute_objective(S, V) == pytest.approx(best, rel=0.02 if indefinite else 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_two_components_match_enumeration(seed):
    S, best = make_covariance(seed, 5), 0
    for first, second in itertools.product(*(itertools.combinations(range(5), s) for s in (3, 2))):
        V = np.zeros((2, 5))
        for v, support in zip(V, map(list, (first, second)), strict=True):
            v[support] = np.linalg.eigh(S[np.ix_(support, support)])[1][:, -1]
        best = max(best, compute_objective(S, refit_loadings(DenseMatrix(S), V, False)))
    assert compute_objective(S, run_search(S, [3, 2])) >= best * (1 - 1e-9)


def test_full_sizes_give_principal_components():
    S = make_covariance(0, 12)
    axes = np.linalg.eigh(S)[1][:, ::-1][:, :4]
    assert_allclose(np.abs(run_search(S, [12] * 4) @ axes), np.eye(4), atol=1e-6)


def test_small_groups_are_found_when_broad_factor_fills_pool():
    X, groups = ordinary.market(p=1500, sizes=(700, 15, 15))
    V = run_search(np.corrcoef(X.T), [15] * 3)
    found = {frozenset(np.flatnonzero(v)) for v in V}
    assert {frozenset(groups[1]), frozenset(groups[2])} <= found


def test_correlated_group_of_low_variance_is_found():
    X, (group,) = ordinary.factors(200, 1200, (20,), load=3.0)
    X[:, group] /= 4  # A variance of 0.6, where all others have 1.
    S = np.cov(X.T)
    V = run_search(S, [20], S.diagonal())
    assert set(np.flatnonzero(V)) == set(group)


def test_rank_deficient_pool_falls_back_to_full_matrix():
    rng = np.random.default_rng(0)
    X = np.hstack(
        [np.outer(rng.standard_normal(50), 100 + np.arange(300.0)), rng.standard_normal((50, 300))]
    )
    S = np.cov(X.T)
    V = run_search(S, [3, 3], S.diagonal())
    assert ComponentBatch.from_loadings(DenseMatrix(S), V[None]).variances[0, 1] > 1


def test_search_without_pool_reaches_same_objective():
    S = make_covariance(0, 30)
    pooled = compute_objective(S, run_search(S, [6, 6]))
    assert compute_objective(S, run_search(S, [6, 6], max_pool_size=10)) == pytest.approx(
        pooled, rel=1e-6
    )


@pytest.mark.parametrize("nonnegative", [False, True])
def test_tiled_scan_finds_largest_entries(nonnegative):
    X = 1e30 * ordinary.factors(50, 200)[0]  # Beyond the range of float32.
    variables = np.arange(199, 10, -1)
    S = np.cov(X[:, variables].T, bias=True)
    expected = np.argsort(-S if nonnegative else -np.abs(S), axis=1)[:, :5]
    for matrix in (
        DenseMatrix(np.cov(X.T, bias=True)),
        estimate_covariance(X, lazy=True).matrix,
    ):
        found = NeighborGraph(matrix, variables, 5, nonnegative, tile_size=30)
        assert_array_equal(found.neighbors, expected)
        assert_allclose(found.entries, np.take_along_axis(S, expected, axis=1), rtol=1e-5)


@pytest.mark.parametrize(
    "model", [SparseComponents(2, n_nonzero=[20, 15]), BestSubsetPCA(2, n_features=35)], ids=repr
)
def test_high_variance_noise_does_not_mask_groups(model):
    X, groups = ordinary.factors(200, 1200)
    support = np.sort(np.concatenate(groups))
    X[:, support] *= 0.53  # Their variances are 0.56 times the others'.
    np.testing.assert_array_equal(model.fit(X).get_support(indices=True), support)


@pytest.mark.parametrize("start_size", [6, 20])
def test_refinement_recovers_groups_from_partial_start(start_size):
    X, groups = ordinary.factors(200, 600)
    S, start = np.cov(X.T), np.zeros((2, 600))
    for row, group in zip(start, groups, strict=True):
        row[group[:start_size]] = S[group[0], group[:start_size]]
    V = refine_sparse_components(DenseMatrix(S), start, np.array([20, 15]), False)
    assert [set(np.flatnonzero(v)) for v in V] == [set(group) for group in groups]


def test_refinement_rejects_dependent_start():
    with pytest.raises(VarianceExhaustedError):
        refine_sparse_components(DenseMatrix(np.eye(3)), np.eye(3)[[0, 0]], np.ones(2, int), False)
