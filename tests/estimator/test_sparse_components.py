import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits

from fps_admm import NoiseWarning, SparseComponents, TieWarning
from fps_cvx.messages import FitWarning
from verification.benchmarks.components import compute_matched_f1
from verification.models import ordinary


def get_supports(model):
    return [set(np.flatnonzero(v)) for v in model.components_]


def make_questionnaire(n=1500, scales=4, items=5):
    """Return scales whose factors correlate at 0.3, each with one item reversed."""
    rng = np.random.default_rng(0)
    traits = rng.standard_normal((n, scales)) + 0.65 * rng.standard_normal((n, 1))
    X = np.repeat(traits, items, axis=1) + 1.2 * rng.standard_normal((n, scales * items))
    X[:, ::items] *= -1
    return X, [set(range(i * items, (i + 1) * items)) for i in range(scales)]


@pytest.mark.parametrize("nonnegative", [False, True])
def test_sizes_are_exact_and_adjusted_variance_matches_qr(nonnegative):
    X = np.sqrt(load_breast_cancer().data)
    model = SparseComponents(4, n_nonzero=[7, 2, 4, 1], nonnegative=nonnegative, standardize=True)
    scores = model.fit_transform(X)
    assert_array_equal(np.count_nonzero(model.components_, axis=1), [7, 2, 4, 1])
    assert_array_equal(model.n_nonzero_, [7, 2, 4, 1])
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    assert_allclose(
        model.adjusted_variance_ratio_, np.linalg.qr(scores)[1].diagonal() ** 2 / X.size
    )
    assert (model.components_.max(axis=1) >= -model.components_.min(axis=1)).all()
    assert not nonnegative or model.components_.min() == 0


@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
@pytest.mark.parametrize("sizes", [[12, 8], "auto"], ids=str)
def test_groups_are_recovered_with_each_covariance(covariance, sizes):
    X, groups = ordinary.factors(150, 80, (12, 8))
    model = SparseComponents(2, n_nonzero=sizes, covariance=covariance).fit(X)
    assert get_supports(model) == [set(group) for group in groups]


@pytest.mark.parametrize("sizes", [5, "auto"])
def test_correlated_scales_get_separate_components(sizes):
    X, scales = make_questionnaire()
    supports = get_supports(SparseComponents("auto", n_nonzero=sizes, standardize=True).fit(X))
    assert sorted(supports, key=min) == scales


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("sizes", [8, "auto"])
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_result_is_invariant_to_input_type_and_order(standardize, sizes):
    """Wide enough for a pool and an implicit S, and with two components that are noise."""
    X = ordinary.factors(60, 2100, (10, 10), load=2)[0]
    X[np.abs(X) < 1] = 0
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(60), rng.permutation(2100)
    model = SparseComponents(4, n_nonzero=sizes, standardize=standardize)
    V = model.fit(X).components_
    assert_array_equal(model.fit(X).components_, V)
    assert_allclose(model.fit(1e6 * X[rows][:, columns]).components_, V[:, columns], atol=1e-7)
    assert_allclose(model.fit(sparse.csr_array(X)).components_, V, atol=1e-7)
    if sizes != "auto":  # "auto" uses the rows, which a matrix lacks.
        assert_allclose(
            model.set_params(covariance="precomputed").fit(np.cov(X.T)).components_, V, atol=1e-7
        )


def test_partial_fit_matches_fit():
    X = load_digits().data
    model = SparseComponents(5, n_nonzero=6)
    for chunk in np.array_split(X, 4):
        model.partial_fit(chunk)
    assert_allclose(
        model.components_, SparseComponents(5, n_nonzero=6).fit(X).components_, atol=1e-7
    )


def test_market_covariate_reveals_sectors():
    X, groups = ordinary.factors(300, 60, (8, 8))
    rng = np.random.default_rng(1)
    market = rng.standard_normal(300)
    X += 3 * np.outer(market, rng.uniform(0.5, 1.5, 60))
    model, expected = SparseComponents(2, n_nonzero=8), sorted(map(set, groups), key=min)
    assert sorted(get_supports(model.fit(X)), key=min) != expected
    assert sorted(get_supports(model.fit(X, covariates=market)), key=min) == expected


def test_covariance_difference_selects_positive_block():
    target, (group,) = ordinary.factors(400, 700, (10,))
    background = ordinary.factors(400, 700, (300,), load=1.5, seed=1)[0]
    background[:, group] = np.random.default_rng(2).standard_normal((400, 10))
    model = SparseComponents(1, n_nonzero=10, covariance="precomputed")
    assert get_supports(model.fit(np.cov(target.T) - np.cov(background.T))) == [set(group)]


@pytest.mark.parametrize("generate", ordinary.SIGNAL)
@pytest.mark.filterwarnings("ignore:.* on one variable")
def test_auto_recovers_supports_and_component_count(generate):
    X, groups = generate(seed=7)
    assert compute_matched_f1(SparseComponents(len(groups)).fit(X).components_, groups) >= 0.97
    assert SparseComponents("auto").fit(X).n_components_ == sum(len(g) > 1 for g in groups)


def test_pair_excludes_members_of_weak_broad_factor():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 1500))
    X[:, 2:] += 0.25 * rng.standard_normal((300, 1))
    X[:, :2] += 2 * rng.standard_normal((300, 1))
    assert get_supports(SparseComponents(2, standardize=True).fit(X))[1] == {0, 1}


def test_correlated_residuals_add_no_component():
    X, scales = make_questionnaire(n=20_000)
    pair_effects = np.random.default_rng(1).standard_normal((len(X), 4))
    X[:, 1::5] += 0.7 * pair_effects
    X[:, 2::5] += 0.7 * pair_effects
    supports = get_supports(SparseComponents("auto", standardize=True).fit(X))
    assert sorted(supports, key=min) == scales


@pytest.mark.filterwarnings("ignore:The values are strongly skewed")
@pytest.mark.parametrize("kind", ordinary.NOISE)
def test_noise_gives_usable_empty_model(kind):
    X = ordinary.noise(kind, p=300)[0]
    with pytest.warns(NoiseWarning, match="has none"):
        model = pickle.loads(pickle.dumps(SparseComponents("auto", n_nonzero=5).fit(X)))
    assert model.n_components_ == 0
    assert model.transform(X).shape == (len(X), 0)
    assert model.loadings().empty
    assert_allclose(model.inverse_transform(model.transform(X))[0], X.mean(axis=0))


def test_excess_components_warn():
    X, groups = ordinary.factors(p=300)
    with pytest.warns(NoiseWarning, match="PC3 and PC4"):
        model = SparseComponents(4).fit(X)
    assert compute_matched_f1(model.components_[:2], groups) >= 0.97


def test_duplicate_variable_tie_warns():
    X, (group,) = ordinary.factors(p=6, sizes=(3,))
    frame = pd.DataFrame(X[:, group] * [3, 2, 1], columns=list("abc"))
    with pytest.warns(
        TieWarning, match="In PC1, '(c|copy)' explains as much variance as '(c|copy)'"
    ):
        SparseComponents(1, n_nonzero=3).fit(frame.assign(copy=frame["c"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_nonzero": 7}, "n_nonzero=7 exceeds the 6 non-constant"),
        ({"n_components": 7}, "n_components=7 exceeds the 6"),
        ({"n_components": 5, "n_nonzero": 2}, "no variance is left after 4"),
        ({"n_components": 5}, "no variance is left after 4"),
        ({"n_nonzero": [2, 2, 2]}, "lists 3 sizes, but n_components=2"),
        ({"n_components": "auto", "n_nonzero": [2, 2]}, "lists 2 sizes"),
        ({"n_nonzero": 0}, "n_nonzero must be at least 1"),
        ({"n_nonzero": [2, 1.5]}, "n_nonzero must be a whole number"),
        ({"n_nonzero": "all"}, "a number or 'auto'"),
        ({"nonnegative": "yes"}, "nonnegative must be one of"),
        ({"n_nonzero": 6, "nonnegative": True}, "would need a negative loading"),
    ],
    ids=str,
)
def test_invalid_parameters_are_rejected(options, message):
    X = np.random.default_rng(0).standard_normal((5, 7))
    X[:, 0], X[:, 1] = 1, -X[:, 2]
    with pytest.raises(ValueError, match=message):
        SparseComponents(**options).fit(X)


def test_size_above_connected_block_is_rejected():
    S = np.eye(6) + np.pad(np.ones((3, 3)), (0, 3))
    with pytest.raises(ValueError, match=r"PC1 has 3 variable.*unrelated"):
        SparseComponents(1, n_nonzero=4, covariance="precomputed").fit(S)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("p", [40, 2100])
def test_result_is_scale_invariant(unit, p):
    X, model = ordinary.factors(40, p, (5, 5), load=3)[0], SparseComponents(2, n_nonzero=5)
    assert_allclose(model.fit(unit * X).components_, model.fit(X).components_, atol=1e-7)


def test_auto_warns_at_component_limit():
    X = ordinary.factors(600, 208, (4,) * 52, load=1.5)[0]
    with pytest.warns(FitWarning, match="stopped at 50 components"):
        assert SparseComponents("auto").fit(X).n_components_ == 50
