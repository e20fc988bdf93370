import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA

from fps_admm import FantopePCA, NoiseWarning
from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.inference.diagnostics import compute_diagnostics
from fps_admm.inference.null_model import NullModel
from fps_admm.linalg.matrix import PrincipalSubmatrix
from fps_admm.search.adjusted_variance import compute_adjusted_variances
from fps_cvx.messages import FitWarning
from verification.models import ordinary


def collect_warnings(model, X):
    """Return the messages of the fit's noise warnings, and of its other fit warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X)
    assert {w.filename for w in caught if issubclass(w.category, FitWarning)} <= {__file__}
    kinds = NoiseWarning, FitWarning
    return [" | ".join(str(w.message) for w in caught if w.category is kind) for kind in kinds]


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
@pytest.mark.parametrize("shape", [(200, 50), (60, 500), (450, 450)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_measures_match_those_of_scores(shape, form):
    X, _ = ordinary.factors(*shape, (12, 8))
    X += 0.4 * X[:, :1]
    model = FantopePCA(3, rho=0.7).fit(form(X))
    scores, pca = model.transform(X), PCA(3, svd_solver="full").fit(X)
    total = ((X - X.mean(axis=0)) ** 2).sum()
    Q, R = np.linalg.qr(scores)
    assert_allclose(model.adjusted_variance_ratio_, R.diagonal() ** 2 / total)
    assert_allclose(model.pca_variance_ratio_, pca.explained_variance_ratio_, rtol=1e-6)
    pca_scores = pca.transform(X)
    kept = ((Q.T @ pca_scores) ** 2).sum(axis=0) / (pca_scores**2).sum(axis=0)
    assert_allclose(model.pca_scores_kept_, kept, atol=1e-3)  # The root of PCA's tolerance.
    assert_allclose(model.correlations_, np.corrcoef(scores.T, X.T)[:3, 3:], atol=1e-12)


def test_a_score_that_repeats_another_adds_nothing():
    scores = np.array([[1.0, 2, 1], [0, 0, 3]])
    assert_allclose(compute_adjusted_variances(scores.T @ scores), [1, 0, 9])


@pytest.mark.parametrize("options", [{}, {"rho": 0}, {"rho": 0.5}, {"max_features": 35}])
def test_true_factors_get_no_warning(options):
    assert collect_warnings(FantopePCA(2, **options), ordinary.factors(p=200)[0]) == ["", ""]


@pytest.mark.parametrize("options", [{}, {"rho": 0}, {"rho": 0.2}, {"max_features": 20}])
@pytest.mark.parametrize("kind", ordinary.NOISE)
def test_noise_emits_noise_warning(kind, options):
    noise, _ = collect_warnings(FantopePCA(2, **options), ordinary.noise(kind, p=150)[0])
    assert "PC1" in noise
    assert "PC2" in noise


def test_limit_that_excludes_group_advises_larger_max_features():
    X, _ = ordinary.factors(200, 60, (20,), load=3)
    X[:, :1] *= 0.1
    noise, _ = collect_warnings(FantopePCA(2, max_features=12), X)
    assert noise.startswith("PC2")
    assert "larger max_features" in noise


def test_a_rho_that_leaves_single_variables_names_them(groups):
    noise, _ = collect_warnings(FantopePCA(2, rho=50), groups)
    assert f"PC1 ({groups.var().idxmax()!r})" in noise
    assert "smaller rho" in noise


def test_column_in_other_units_is_named_without_noise_warning():
    X, ((column,), *_) = ordinary.large_column(p=100)
    noise, other = collect_warnings(FantopePCA(3, rho=0.5), X)
    assert not noise
    assert f"PC1 (column {column}) rests on one variable" in other
    assert "standardize=True" in other


@pytest.mark.parametrize("options", [{}, {"max_features": 40}])
def test_a_row_that_carries_a_component_is_named(options):
    X = pd.DataFrame(ordinary.factors(p=200)[0], index=[f"s{i}" for i in range(300)])
    X.loc["s7"] *= 20
    assert "row 's7' carries" in collect_warnings(FantopePCA(2, **options), X)[1]


def test_implicit_kendall_matrix_approximates_dense_diagnostics():
    X, _ = ordinary.factors(25, 400, load=2)
    V = FantopePCA(2, covariance="kendall").fit(X).components_.T
    estimate = estimate_covariance(X, "kendall")
    implicit = replace(estimate, matrix=PrincipalSubmatrix(estimate.matrix, np.arange(400)))
    null_model = NullModel.from_covariance(estimate)
    expected, actual = (compute_diagnostics(e, null_model, V) for e in (estimate, implicit))
    assert_allclose(actual.pca_variance_ratio, expected.pca_variance_ratio, rtol=2e-3)
    assert_allclose(actual.pca_scores_kept, expected.pca_scores_kept, atol=1e-2)


def test_pca_variance_is_found_if_orthogonal_to_fit():
    S = np.eye(500)
    S[:5, :5] += 2
    S[5:, 5:] += 0.03
    model = FantopePCA(1, rho=0.5, covariance="precomputed").fit(S)
    assert model.pca_variance_ratio_ * np.trace(S) == pytest.approx(1 + 0.03 * 495)
    assert model.pca_scores_kept_ == pytest.approx(0, abs=1e-6)


def test_long_component_list_is_truncated():
    noise, _ = collect_warnings(FantopePCA(30), ordinary.noise("gaussian", p=100)[0])
    assert " and 23 more cannot be told from noise" in noise


def test_large_columns_that_displace_groups_advise_standardizing():
    X, groups = ordinary.unequal_noise(spread=1)
    model = FantopePCA(2)
    noise, other = collect_warnings(model, X)
    assert (model.pca_scores_kept_ > 0.8).all()  # PCA finds the same two columns.
    assert not noise
    assert "rest on one variable each" in other
    assert "standardize=True" in other
    assert collect_warnings(model.set_params(standardize=True), X) == ["", ""]
    assert set(model.get_support(indices=True)) == set(np.concatenate(groups))
