from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fps_cvx
from fps_admm import FantopePCA, FantopePCACV, NoiseWarning
from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.inference.null_model import NullModel
from fps_admm.inference.residual import ResidualCorrelation
from verification.benchmarks.cases import make_planted_data
from verification.benchmarks.quality import ordinary_data, planted_models
from verification.models import ordinary

SMALL_MARKET = partial(ordinary.market, n=100, sizes=(140, 20, 15))


@pytest.fixture(scope="module")
def planted_data():
    return make_planted_data(800)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e5])
def test_default_finds_planted_support_in_any_units(planted_data, unit):
    X, support = planted_data
    model = FantopePCA().fit(unit * X)
    assert ordinary_data.compute_f1(model.get_support(), support) >= 0.95
    level = unit**2 * np.median(X.var(axis=0)) * np.sqrt(np.log(800) / 200)
    assert model.rho_ == model.noise_level_ == pytest.approx(level)
    assert not model.rho_raised_


@pytest.mark.parametrize("name", ["small groups", "strong signal"])
def test_default_excludes_noise_correlated_with_strong_group(name):
    X, support = planted_models.SPIKED_MODELS[name].draw_sample(0)
    model = FantopePCA().fit(X)
    assert ordinary_data.compute_f1(FantopePCA(rho=model.rho_).fit(X).get_support(), support) < 0.7
    assert ordinary_data.compute_f1(model.get_support(), support) >= 0.95


def test_default_is_certified_and_reproducible_from_its_weights():
    X, _ = ordinary.unequal_noise(p=150)
    model = FantopePCA(2).fit(X)
    solution, weights = model.solution_, model.feature_weights_
    assert solution.restricted_to is None
    S = np.cov(X.T, ddof=0)
    assert fps_cvx.certify(S, 2, model.rho_, solution.H, solution.Z, weights=weights).gap < 1e-2
    again = FantopePCA(2, rho=model.rho_, feature_weights=weights).fit(X)
    assert_array_equal(again.components_, model.components_)


@pytest.mark.parametrize("make", ordinary.SIGNAL)
def test_each_group_gets_one_component(make):
    X, groups = make(seed=101, p=700)
    model, warned, _ = ordinary_data.fit_default(X, len(groups))
    assert ordinary_data.compute_group_f1(model.get_support(), groups) >= 0.95
    assert ordinary_data.compute_purity(model, groups) > 0.98
    assert not warned


@pytest.mark.parametrize("seed", range(4))
def test_independent_groups_of_one_size_share_no_variable(seed):
    X, groups = ordinary.factors(200, 100, (20, 20), seed=seed)
    for options in ({}, {"rho": 0.35}):
        V = FantopePCA(2, **options).fit(X).components_
        counts = [[np.count_nonzero(v[group]) for group in groups] for v in V]
        assert sorted(counts) == [[0, 20], [20, 0]]


def test_excess_components_warn_and_leave_others_unchanged():
    X, groups = ordinary.factors(p=300)
    with pytest.warns(NoiseWarning, match="^PC3, PC4, PC5 and PC6 .*n_components=2"):
        model = FantopePCA(6).fit(X)
    assert ordinary_data.compute_purity(model, groups) > 0.99
    assert ordinary_data.compute_group_f1(model.components_[:2].any(axis=0), groups) > 0.98


@pytest.mark.filterwarnings("ignore:By itself, row", "ignore:The values are strongly skewed")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kind", ordinary.NOISE)
def test_noise_selects_one_variable_per_component(kind, standardize):
    with pytest.warns(NoiseWarning):
        model = FantopePCA(2, standardize=standardize).fit(ordinary.noise(kind, p=200)[0])
    assert model.get_support().sum() == 2


def test_outlier_cells_add_no_other_variables():
    X, groups = ordinary.factors(p=300)
    corrupted = np.setdiff1d(np.arange(300), np.concatenate(groups))[:2]
    X[[3, 9], corrupted] = 999
    with pytest.warns(UserWarning, match=f"column {corrupted[0]}"):
        model = FantopePCA(4).fit(X)
    assert ordinary_data.compute_group_f1(model.get_support(), [corrupted, *groups]) > 0.98


def test_broad_factor_is_limited_to_500_variables():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 800)) + np.outer(rng.standard_normal(60), np.linspace(1, 3, 800))
    model = FantopePCA(1).fit(X)
    assert 450 <= model.get_support().sum() <= 500
    assert model.rho_raised_
    assert model.rho_ > model.noise_level_


def test_noise_of_broad_factor_masks_no_small_group():
    X, groups = ordinary.market(n=100, p=700, sizes=(450, 12, 8))
    model = FantopePCA(3).fit(X)
    assert ordinary_data.compute_group_f1(model.get_support(), groups) >= 0.95
    assert ordinary_data.compute_purity(model, groups) > 0.95


@pytest.mark.filterwarnings("ignore:The rows differ so much in scale")
@pytest.mark.parametrize(
    "make", [SMALL_MARKET, ordinary.heavy_tails, ordinary.mostly_missing, ordinary.uneven_rows]
)
def test_default_is_invariant_to_order_units_and_storage(make):
    X, groups = make(p=200)
    first = FantopePCA(len(groups)).fit(X)
    for Y, order in ordinary_data.iter_equivalent_inputs(X, 0):
        model = FantopePCA(len(groups)).fit(Y)
        assert_array_equal(model.get_support(), first.get_support()[order])
        assert_allclose(model.components_, first.components_[:, order], atol=1e-3)


def test_all_variables_are_selected_if_all_have_signal(wine):
    assert FantopePCA(3, standardize=True).fit(wine).get_support().all()


def test_noise_of_precomputed_matrix_is_estimated_from_entries(planted_data):
    X, support = planted_data
    model = FantopePCA(covariance="precomputed").fit(np.cov(X.T))
    assert ordinary_data.compute_f1(model.get_support(), support) >= 0.95


@pytest.mark.parametrize("n_samples", [None, 300])
def test_a_difference_of_covariances_gives_the_variables_that_differ(n_samples):
    X, (group,) = ordinary.factors(300, 200, (10,))
    S = np.cov(X.T) - np.cov(ordinary.factors(300, 200, (), seed=1)[0].T)
    model = FantopePCA(1, covariance="precomputed", n_samples=n_samples).fit(S)
    assert set(model.get_support(indices=True)) == set(group)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_four_rows_give_no_tie():
    X = np.random.default_rng(0).standard_normal((4, 100))
    assert not FantopePCA(1, standardize=True).fit(X).solution_.tied


@pytest.mark.filterwarnings("ignore::fps_cvx.messages.FitWarning", "error::RuntimeWarning")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from(["pearson", "spearman", "kendall", "precomputed"]))
def test_any_small_table_gives_orthonormal_components(seed, covariance):
    rng = np.random.default_rng(seed)
    n, p, rank = rng.integers(2, 40), rng.integers(1, 16), rng.integers(1, 5)
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p))
    X = (X + rng.choice([0, 0.1, 3]) * rng.standard_normal((n, p))) * rng.lognormal(0, 2, p)
    if covariance == "precomputed":
        X = X.T @ X - rng.choice([0, 1]) * np.outer(X[0], X[0]) * n
    k = int(rng.integers(1, p + 1))
    model = FantopePCA(k, covariance=covariance).fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(k), atol=1e-9)
    assert np.isfinite(model.strength_).all()


def test_cross_validation_excludes_noise_at_excess_k():
    X, groups = ordinary.factors(100, 300)
    with pytest.warns(NoiseWarning):
        model = FantopePCACV(5, cv=2, n_rhos=8).fit(pd.DataFrame(X))
    assert model.path_[-1].rank <= 28
    assert ordinary_data.compute_f1(model.get_support(), np.concatenate(groups)) > 0.8


@pytest.mark.filterwarnings("ignore:By itself, row 7")
@pytest.mark.parametrize("scale", [5, 20])
def test_outlier_row_adds_no_variables(scale):
    X, groups = ordinary.factors(seed=1)
    X[7] *= scale
    support = FantopePCA(2).fit(X).get_support()
    assert not np.delete(support, np.concatenate(groups)).any()
    assert ordinary_data.compute_group_f1(support, groups) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_multivariate_t_rows_add_no_variables(seed):
    X, groups = ordinary.factors(seed=seed)
    X /= np.sqrt(np.random.default_rng(seed + 9).chisquare(5, (len(X), 1)))  # Multivariate t.
    assert ordinary_data.compute_group_f1(FantopePCA(2).fit(X).get_support(), groups) >= 0.95


def test_large_nonmember_is_admitted_if_nearly_all_are_members():
    X, (group,) = ordinary.factors(300, 40, (39,))
    nonmember = np.setdiff1d(np.arange(40), group)
    X[:, nonmember] = 4 * X[:, nonmember] + 0.8 * X[:, group[:1]]
    assert FantopePCA(1).fit(X).feature_weights_[nonmember] < 3


def test_groups_are_recovered_with_90_percent_missing():
    X, groups = ordinary.mostly_missing(n=3000, p=150, share=0.9)
    assert ordinary_data.compute_group_f1(FantopePCA(2).fit(X).get_support(), groups) == 1


def test_groups_below_chance_evidence_warn_of_noise():
    X, groups = ordinary.mostly_missing(n=600, share=0.9)
    noise = NullModel.from_covariance(estimate_covariance(X, "pearson", False))
    complete = np.corrcoef(ordinary.factors(600)[0].T)
    for group in groups:
        signs = np.zeros(X.shape[1])
        signs[group] = np.sign(complete[group[0], group])
        assert ResidualCorrelation.from_null_model(noise).compute_strength(signs) < 1
    with pytest.warns(NoiseWarning):
        assert FantopePCA(2).fit(X).get_support().sum() == 2
