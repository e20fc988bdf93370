import pickle
import tracemalloc

import anndata
import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import fps_admm
import fps_cvx
from fps_admm import ContrastivePCA, NoiseWarning, SparseComponents, tl
from fps_cvx.messages import FitWarning
from verification.models.generators import make_module_difference

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{layout}_data": "Repeated rows are not independent units."
    for layout in ("dense", "sparse")
}
ignore_contrast_warnings = pytest.mark.filterwarnings(
    "ignore:.*(may be noise|may share|The model has|model has none):fps_cvx.messages.FitWarning"
)


@pytest.fixture
def module():
    return make_module_difference(3, size=6, loading=1.5, p=40)


def compute_difference(X, y, alpha, standardize=False):
    X = X / X[y].std(axis=0) if standardize else X
    return np.cov(X[y].T, bias=True) - alpha * np.cov(X[~y].T, bias=True)


@pytest.mark.parametrize("options", [{}, {"shared_loading": 2}, {"log_sd": 0.7}])
def test_defaults_recover_module(options):
    X, y, support = make_module_difference(4, loading=1.2, **options)
    model = ContrastivePCA().fit(X, y)
    assert_array_equal(model.get_support(indices=True), support)
    assert model.contrast_strength_ > 1
    assert 1 < model.alpha_ < model.variance_ratio_


def test_defaults_separate_two_modules_and_omit_background_module():
    rng, y = np.random.default_rng(0), np.arange(300) < 150
    X = rng.standard_normal((300, 60))
    for rows, start, loading in ((y, 0, 2.0), (y, 5, 1.3), (~y, 10, 3.0)):
        X[rows, start : start + 5] += loading * rng.standard_normal((150, 1))
    supports = [np.flatnonzero(v).tolist() for v in ContrastivePCA(3).fit(X, y).components_]
    assert supports == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_weak_component_keeps_its_loadings_beside_strong_one():
    rng, y = np.random.default_rng(0), np.arange(600) < 300
    X = rng.standard_normal((600, 30))
    X[y, :5] += 8 * rng.standard_normal((300, 1))
    X[y, 5:10] += rng.standard_normal((300, 1))
    model = ContrastivePCA().fit(X, y)
    assert (model.variance_ratio_ > model.alpha_).all()
    assert_allclose(model.components_[1, 5:10], 5**-0.5, atol=0.15)


def test_rare_counts_do_not_hide_module():
    rng, y = np.random.default_rng(0), np.arange(600) < 300
    X = np.hstack([rng.standard_normal((600, 30)), np.repeat(np.eye(600)[:, ::30], 15, axis=1)])
    X[y, :5] += rng.standard_normal((300, 1))
    model = ContrastivePCA(1).fit(X, y, groups=np.arange(600))
    assert model.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


def test_shared_factor_alone_gives_no_component():
    X, y, _ = make_module_difference(loading=0, shared_loading=2, p=60)
    with pytest.warns(NoiseWarning, match="model has none"):
        model = ContrastivePCA().fit(X, y)
    assert model.transform(X).shape == (200, 0)
    with pytest.warns(FitWarning, match="not significant in held-out data"):
        ContrastivePCA(1, n_nonzero=5).fit(X, y)


def test_given_size_recovers_module_beside_shared_factor():
    X, y, support = make_module_difference(1, loading=1.2, shared_loading=2)
    assert_array_equal(ContrastivePCA(1, n_nonzero=10).fit(X, y).get_support(indices=True), support)


def test_large_alpha_reports_missing_components(module):
    with pytest.warns(FitWarning, match="0 of n_components=2.*alpha=1000"):
        ContrastivePCA(alpha=1000, n_nonzero=3).fit(*module[:2])


def test_precomputed_difference_with_negative_diagonal_is_searched():
    rng = np.random.default_rng(0)
    background = 5 * np.ones((30, 30)) + np.eye(30) * rng.uniform(0.01, 0.02, 30)
    D = np.eye(30) - 20 * background
    with pytest.warns(FitWarning, match="cannot be judged.*ContrastivePCA"):
        v = SparseComponents(1, n_nonzero=4, covariance="precomputed").fit(D).components_[0]
    assert v @ D @ v > 0.6


@ignore_contrast_warnings
@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(1, 2), st.floats(0, 4), st.floats(0.05, 0.5), st.booleans())
def test_rho_solves_fps_on_difference(seed, k, alpha, rho, standardize):
    X, y, _ = make_module_difference(seed, size=3, loading=1.5, log_sd=0.3, n=70, p=8)
    X[~y, 5] = 0  # Constant in the background only.
    model = ContrastivePCA(k, alpha=alpha, rho=rho, standardize=standardize).fit(X, y)
    expected, actual = (
        fps_cvx.solve(compute_difference(X, y, alpha, standardize), k, rho),
        model.solution_,
    )
    assert actual.objective == pytest.approx(
        expected.objective, abs=actual.gap + expected.gap + 1e-9
    )


@pytest.mark.parametrize("options", [{}, {"rho": 2.5, "alpha": 1}])
def test_wide_data_needs_no_square_matrix(options):
    X, y, support = make_module_difference(size=8, loading=3, n=40, p=3000)
    X[~y, :8] /= 2
    tracemalloc.start()
    model = ContrastivePCA(1, **options).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(model.get_support(indices=True), support)
    assert peak < 8 * 3000**2


@pytest.mark.parametrize("convert", [sparse.csr_array, dask.array.from_array, anndata.AnnData])
def test_containers_give_same_components(module, convert):
    X, y, _ = module
    expected = ContrastivePCA().fit(X, y).components_
    assert_allclose(ContrastivePCA().fit(convert(X), y).components_, expected, atol=1e-9)


def test_weights_give_weighted_difference(module):
    X, y, support = module
    weights = np.random.default_rng(0).integers(0, 3, 200)
    model = ContrastivePCA(alpha=2).fit(X, y, sample_weight=weights)
    D = compute_difference(X.repeat(weights, axis=0)[:, support], y.repeat(weights), 2)
    assert_allclose(model.components_[0, support], np.abs(np.linalg.eigh(D)[1][:, -1]), atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"rho": 1.0}])
def test_saved_and_pickled_models_score_the_same(module, tmp_path, options):
    X, y, _ = module
    model = ContrastivePCA(1, **options).fit(X, y)
    fps_admm.save(model, tmp_path / "model.json")
    for restored in (fps_admm.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(restored.transform(X), model.transform(X))
        assert (restored.alpha_, restored.contrast_strength_) == (
            model.alpha_,
            model.contrast_strength_,
        )


def test_anndata_results_survive_writing(module, tmp_path):
    X, y, support = module
    adata = anndata.AnnData(X, {"condition": np.where(y, "case", "control")})
    tl.compare_covariances(adata, "condition", target="case", n_permutations=99)
    tl.contrastive_pca(adata, "condition", target="case")
    adata.write_h5ad(tmp_path / "data.h5ad")
    stored = anndata.read_h5ad(tmp_path / "data.h5ad")
    test = stored.uns["covariance_test"]
    assert (test["p_value"], test["direction"], test["target"]) == (0.01, 1, "case")
    assert sorted(test["loadings"].index) == list(map(str, support))
    assert_array_equal(np.flatnonzero(stored.varm["cpca"]), support)
    assert stored.obsm["X_cpca"].shape == (200, 1)
    with pytest.raises(ValueError, match="target='treated' is not a value"):
        tl.contrastive_pca(adata, "condition", target="treated")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": "large"}, "alpha must be a number or 'auto'"),
        ({"rho": 0.1, "n_nonzero": 3}, "both set the sparsity"),
        ({"n_nonzero": 41}, "n_nonzero=41 exceeds"),
    ],
)
def test_invalid_parameter_is_named(module, options, message):
    with pytest.raises(ValueError, match=message):
        ContrastivePCA(**options).fit(*module[:2])


@ignore_contrast_warnings
@parametrize_with_checks([ContrastivePCA()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)
