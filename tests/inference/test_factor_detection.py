import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.data.dataset import Dataset
from fps_admm.inference.factor_detection import find_factors, find_singleton_variables
from fps_admm.inference.null_model import NullModel
from fps_admm.inference.residual import ResidualCorrelation
from verification.models import ordinary


def build_null_model(X, kind="pearson", standardize=False):
    return NullModel.from_covariance(estimate_covariance(Dataset(X), kind, standardize), Dataset(X))


def find_member_sets(null_model, max_count=10, **options):
    return [set(f.members) for f in find_factors(null_model, max_count, **options) if f.real]


@pytest.mark.parametrize("kind", ["pearson", "spearman", "kendall"])
@pytest.mark.parametrize("model", [ordinary.factors, ordinary.heavy_tails, ordinary.thin_columns])
def test_members_equal_planted_groups(model, kind):
    X, groups = model(n=150, p=200, seed=1)
    assert sorted(find_member_sets(build_null_model(X, kind)), key=len) == [
        set(group) for group in groups[::-1]
    ]


@pytest.mark.parametrize("kind", ordinary.NOISE)
@pytest.mark.parametrize("shape", [(40, 300), (300, 300), (1500, 40)])
def test_unrelated_columns_have_no_factor(kind, shape):
    # The test errs in under 5% of draws, so two errors in five would be a fault.
    draws = [ordinary.noise(kind, seed, *shape)[0] for seed in range(5)]
    assert sum(bool(find_member_sets(build_null_model(X))) for X in draws) <= 1


def test_removed_factor_leaves_no_residual_factor_at_large_n():
    X, groups = ordinary.factors(20_000, 30, (10, 5, 3, 2), load=2)
    assert find_member_sets(build_null_model(X)) == [set(group) for group in groups]


def test_duplicate_columns_are_no_factor():
    X = np.random.default_rng(0).standard_normal((500, 20))
    X[:, 1:3] = X[:, :1]
    assert find_member_sets(build_null_model(X)) == []


def test_small_groups_are_found_under_a_factor_on_every_variable():
    X, groups = ordinary.factors(400, 300, (8, 6))
    rng = np.random.default_rng(1)
    X += np.outer(rng.standard_normal(400), rng.uniform(0.5, 4, 300))
    market, *small = find_member_sets(build_null_model(X))
    assert len(market) == 300
    assert len(small) == 2
    assert sum(len(ours ^ set(group)) for ours, group in zip(small, groups, strict=True)) <= 1


def test_factors_are_invariant_to_order_units_and_storage():
    X, _ = ordinary.factors(80, 150, load=0.7)
    order = np.random.default_rng(0).permutation(150)
    first = find_factors(build_null_model(X), 3)
    second = find_factors(build_null_model(sparse.csr_array(1e-5 * X[::-1, order])), 3)
    for one, other in zip(first, second, strict=True):
        assert_array_equal(one.members, np.sort(order[other.members]))
        assert one.strength == pytest.approx(other.strength)


def test_factors_of_wide_table_are_found_from_candidate_block():
    X, groups = ordinary.factors(100, 3000, load=1.5)
    assert sorted(find_member_sets(build_null_model(X)), key=len) == [
        set(group) for group in groups[::-1]
    ]


def test_factor_is_found_in_difference_of_covariances():
    X, (group,) = ordinary.factors(300, 200, (10,))
    Y, _ = ordinary.factors(300, 200, (), seed=1)
    assert find_member_sets(build_null_model(np.cov(X.T) - np.cov(Y.T), "precomputed")) == [
        set(group)
    ]


def test_nonnegative_members_correlate_positively():
    X, _ = ordinary.factors(300, 100, (30,))
    (members,) = find_member_sets(build_null_model(X), 1, nonnegative=True)
    assert len(members) >= 10
    assert np.corrcoef(X[:, list(members)].T).min() > 0


def test_singleton_needs_large_variance_or_unused_component():
    X, (column, *_) = ordinary.large_column(p=200)
    null_model, tails = build_null_model(X), np.ones(200)
    factors = find_factors(null_model, 5)
    assert_array_equal(find_singleton_variables(null_model, factors, 2, tails), column)
    assert len(find_singleton_variables(null_model, factors, 5, tails)) == 3
    standardized = build_null_model(X, standardize=True)
    assert not len(find_singleton_variables(standardized, find_factors(standardized, 2), 2, tails))


def test_the_residuals_blocks_and_products_agree():
    X, (group, _) = ordinary.factors(100, 60)
    weights = np.zeros(60)
    weights[group] = np.corrcoef(X.T)[group[0], group]
    residual, indices = (
        ResidualCorrelation.from_null_model(build_null_model(X)).remove_factor(weights),
        np.arange(60),
    )
    assert_allclose(residual @ np.eye(60), residual.get_block(indices, indices), atol=1e-12)
    assert (
        residual.compute_strength(weights)
        < 1
        < ResidualCorrelation.from_null_model(residual.null_model).compute_strength(weights)
    )
