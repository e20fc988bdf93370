import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import fps_admm
import fps_cvx
from fps_admm import FantopePCA
from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.inference.rotation import compute_varimax_rotation
from verification.models import ordinary


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("shape", "k"), [((60, 8), 3), ((60, 8), 8), ((20, 1500), 4)])
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_zero_rho_matches_scikit_learn_pca(shape, k, standardize):
    rng = np.random.default_rng(1)
    X = rng.standard_normal(shape) * rng.uniform(0.5, 3, shape[1]) + 5
    model = FantopePCA(k, rho=0, standardize=standardize).fit(X)
    scaled = StandardScaler(with_std=standardize).fit_transform(X)
    pca = PCA(k, svd_solver="full").fit(scaled)
    assert_allclose(model.components_, pca.components_, atol=1e-8)
    assert_allclose(model.transform(X), pca.transform(scaled), atol=1e-7)
    assert_allclose(model.explained_variance_, pca.explained_variance_)
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_)


@pytest.mark.parametrize("options", [{}, {"refit": True}, {"rotation": "varimax"}, {"tau": 0.5}])
def test_explained_variance_equals_score_variance(wine, options):
    model = FantopePCA(3, rho=0.45, standardize=True, **options).fit(wine)
    V, scores = model.components_, model.transform(wine)
    assert_allclose(V @ V.T, np.eye(3), atol=1e-12)
    assert_allclose(model.explained_variance_, scores.var(axis=0, ddof=1))
    assert_allclose(model.explained_variance_ratio_, scores.var(axis=0) / 13)
    assert np.all(np.diff(model.explained_variance_) <= 0)
    assert np.all(V.max(axis=1) >= -V.min(axis=1) - 1e-9)
    assert not V[:, ~model.get_support()].any()


def test_rho_is_in_units_of_biased_covariance(groups):
    model = FantopePCA(2, rho=0.6, tol=1e-8).fit(groups)
    direct = fps_admm.solve(groups.cov(ddof=0).to_numpy(), 2, 0.6, tol=1e-8)
    assert model.solution_.objective == pytest.approx(direct.objective, rel=1e-7)
    assert_allclose(model.leverage_, direct.leverage, atol=1e-4)
    assert model.rho_ == 0.6


@pytest.mark.parametrize("rotation", [None, "varimax"])
def test_disconnected_blocks_get_separate_components(groups, rotation):
    table = FantopePCA(2, rho=1.0, rotation=rotation).fit(groups).loadings()
    assert list(table.columns) == ["PC1", "PC2"]
    assert list(table.index[table["PC1"] != 0]) == [f"g{j}" for j in range(6)]
    assert list(table.index[table["PC2"] != 0]) == [f"g{j}" for j in range(6, 10)]


def test_refit_equals_pca_on_support(wine):
    baseline = FantopePCA(2, rho=0.5, standardize=True).fit(wine)
    refit = FantopePCA(2, rho=0.5, standardize=True, refit=True).fit(wine)
    assert_array_equal(refit.get_support(), baseline.get_support())
    pca = PCA(2).fit(StandardScaler().fit_transform(wine.loc[:, baseline.get_support()]))
    assert_allclose(refit.loadings().T, pca.components_, atol=1e-9)
    assert refit.explained_variance_.sum() > 1.01 * baseline.explained_variance_.sum()


def test_varimax_preserves_subspace_and_maximizes_criterion(wine):
    baseline = FantopePCA(2, rho=0.1, standardize=True).fit(wine).components_
    rotated = FantopePCA(2, rho=0.1, standardize=True, rotation="varimax").fit(wine).components_
    assert_allclose(rotated.T @ rotated, baseline.T @ baseline, atol=1e-12)
    planes = np.outer(np.exp(1j * np.linspace(0, np.pi / 2, 2000)), baseline[0] + 1j * baseline[1])
    best = (planes.real**4 + planes.imag**4).sum(axis=1).max()
    assert np.sum(rotated**4) == pytest.approx(best, rel=1e-6)


def test_varimax_separates_equal_mixture():
    simple = np.kron(np.eye(4), np.full((3, 1), 3**-0.5))
    mixed = simple @ np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2
    assert_allclose(np.abs(simple.T @ mixed @ compute_varimax_rotation(mixed)).max(axis=0), 1)


@pytest.mark.parametrize("max_features", [2, 5, 10, 23, 40, 99])
@pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning")
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_max_features_bounds_support_size(groups, max_features):
    selected = FantopePCA(2, max_features=max_features).fit(groups).get_support().sum()
    assert 0.9 * min(max_features, 40) <= selected <= max_features


def test_numeric_rho_bounds_max_features_search(groups):
    model = FantopePCA(2, rho=1.0, max_features=30).fit(groups)
    assert (model.rho_, model.get_support().sum()) == (1.0, 10)


@pytest.mark.parametrize("solver", ["scs", "clarabel"])
@pytest.mark.parametrize("options", [{"rho": 0.4}, {"max_features": 6}, {}])
def test_conic_solvers_match_admm(wine, solver, options):
    model = FantopePCA(2, standardize=True, tol=1e-7, **options).fit(wine)
    conic = FantopePCA(2, standardize=True, solver=solver, tol=1e-7, **options).fit(wine)
    assert isinstance(
        conic.solution_.dual, fps_cvx.solution.StoredDual | fps_cvx.solution.EmbeddedDual
    )
    assert_allclose(conic.components_, model.components_, atol=2e-3)


def test_iteration_limit_warns_once(wine):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = FantopePCA(3, standardize=True, tol=1e-13, max_iter=2).fit(wine)
    assert [w.category for w in caught] == [fps_cvx.ConvergenceWarning]
    assert not model.solution_.converged


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_tied_solution_warns(wine):
    with pytest.warns(fps_cvx.TieWarning):
        model = FantopePCA(2, rho=1.0, standardize=True).fit(wine)
    assert_allclose(model.components_ @ model.components_.T, np.eye(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components must be at least 1"),
        ({"n_components": 1.5}, "n_components must be a whole number"),
        ({"n_components": 41}, "n_features=40"),
        ({"rho": -1}, "rho must be at least 0"),
        ({"rho": "cv"}, "a number or 'auto'"),
        ({"tau": np.nan}, "tau must be finite"),
        ({"max_features": 1}, "at least n_components=2"),
        ({"covariance": "Kendall"}, "covariance must be one of"),
        ({"rotation": "promax"}, "rotation must be one of"),
        ({"solver": "mosek"}, "solver must be one of"),
        ({"standardize": "no"}, "standardize must be one of"),
        ({"tol": 0}, "tol must be above 0"),
        ({"n_samples": 100}, "only to covariance='precomputed'"),
    ],
)
def test_invalid_parameters_are_rejected(groups, options, message):
    with pytest.raises(ValueError, match=message):
        FantopePCA(**options).fit(groups)


def test_conic_solver_rejects_wide_data():
    X = np.random.default_rng(0).standard_normal((5, 50_000))
    with pytest.raises(ValueError, match="solver='admm'"):
        FantopePCA(solver="scs").fit(X)


def test_max_features_holds_with_large_tau(groups):
    model = FantopePCA(max_features=10, tau=50.0, standardize=True).fit(groups)
    assert set(model.get_support(indices=True)) <= set(range(10))
    assert model.explained_variance_[0] > 4
    assert model.solution_.tau == 50


def test_default_on_kendall_equals_fit_to_explicit_matrix():
    X = ordinary.factors(80, 200, load=1.5)[0]
    model = FantopePCA(covariance="kendall", tol=1e-8).fit(X)
    explicit = FantopePCA(
        rho=model.rho_, feature_weights=model.feature_weights_, covariance="precomputed", tol=1e-8
    ).fit(estimate_covariance(X, "kendall").matrix.to_dense())
    assert_allclose(model.leverage_, explicit.leverage_, atol=1e-4)
