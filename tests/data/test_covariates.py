import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fps_admm import BestSubsetPCA, FantopePCA, FantopePCACV, SparseComponents


@pytest.fixture
def design():
    rng = np.random.default_rng(1)
    return pd.DataFrame({"batch": rng.choice(list("abc"), 120), "depth": rng.normal(1e6, 1, 120)})


@pytest.fixture
def confounded(groups, design):
    """Two factors, plus effects of batch and depth that are several times larger."""
    effects = 5 * np.random.default_rng(2).standard_normal((4, 40))
    return groups + encode_design(design) @ effects


def encode_design(design):
    return np.column_stack([pd.get_dummies(design.batch), design.depth - 1e6])


@pytest.mark.parametrize(
    "model", [FantopePCA(rho=0), SparseComponents(n_nonzero=5, standardize=True), BestSubsetPCA()]
)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_model_equals_a_fit_on_the_residuals(confounded, design, model, convert):
    X, D = np.where(confounded > confounded.median(), confounded, 0), encode_design(design)
    X[:, :10] = confounded.iloc[:, :10]
    effects = np.linalg.lstsq(D[:80], X[:80])[0]
    residuals = X - D @ effects
    expected = model.fit(residuals[:80]).transform(residuals[80:]), model.score(residuals[80:])
    model.fit(convert(X[:80]), covariates=design[:80])
    assert_allclose(model.transform(convert(X[80:]), design[80:]), expected[0], atol=1e-4)
    assert model.score(convert(X[80:]), covariates=design[80:]) == pytest.approx(expected[1])
    assert_allclose(model.inverse_transform(np.zeros((120, 2)), design), D @ effects, atol=1e-7)


@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
@pytest.mark.parametrize("has_missing", [False, True])
def test_factors_are_recovered_despite_batch_effects(groups, design, covariance, has_missing):
    X = groups + encode_design(design) @ np.random.default_rng(2).uniform(-2, 2, (4, 40))
    if has_missing:  # Imputing these before the regression would create a component.
        X.iloc[:30, 20:30] = np.nan
    model = SparseComponents(n_nonzero=[6, 4], covariance=covariance)
    scores = model.fit_transform(X, covariates=design)
    assert_array_equal(model.get_support(indices=True), np.arange(10))
    assert_allclose(scores.T @ encode_design(design), 0, atol=1e-6)


def test_fold_scores_are_invariant_to_covariate_effects(groups, confounded, design):
    first, second = (
        FantopePCACV(rhos=[2, 1, 0.5], cv=3).fit(X, covariates=design) for X in (groups, confounded)
    )
    assert_allclose(*(model.cv_results_["split_test_scores"] for model in (first, second)), 1e-4)


def test_all_covariate_types_give_the_same_scores(confounded, design):
    model = FantopePCA(rho=0.5, tol=1e-9)
    expected = model.fit_transform(confounded, covariates=design)
    assert model.covariate_names_ == ["batch", "depth"]
    shuffled = design.assign(other=0).rename(index=str).iloc[::-1, ::-1]
    assert_allclose(model.transform(confounded.rename(index=str), shuffled), expected)
    for covariates in (
        encode_design(design),
        sparse.csr_array(encode_design(design)),
        design.to_numpy().tolist(),
        design.to_dict("list"),
        design.assign(batch=pd.Categorical(design.batch.factorize()[0]), one=0.1),
        design.assign(again=design.depth * 2, is_a=design.batch == "a"),
    ):
        assert_allclose(model.fit_transform(confounded, covariates=covariates), expected, atol=1e-5)


def test_variable_determined_by_the_covariates_is_not_selected(groups, design):
    X = groups.assign(depth=design.depth / 3, is_a=design.batch == "a")
    for convert in (np.asarray, sparse.csr_array):
        model = FantopePCA(rho=0, standardize=True).fit(convert(X.astype(float)), covariates=design)
        assert_array_equal(model.get_support(indices=True), np.arange(40))


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda C: C[:100], "has 100 rows, but the data has 120"),
        (lambda C: C.mask(C.index.to_series() == 7), "'batch' is missing in row '7'"),
        (lambda C: C.assign(depth=np.inf), "'depth' is inf in row '0'"),
        (lambda C: C.assign(day=pd.Timestamp(0)), "'day' is of type datetime"),
        (lambda C: C.depth.astype(str), "120 coefficients would be fitted to 120 rows"),
        (lambda C: "batch", "a value for each of the 120 rows"),
        (lambda C: np.ones((120, 2, 2)), "one column, or a table"),
    ],
)
def test_invalid_covariates_error_names_the_cause(groups, design, modify, message):
    with pytest.raises(ValueError, match=message):
        FantopePCA().fit(groups, covariates=modify(design))


def test_transform_requires_the_training_covariates(groups, design):
    model = FantopePCA().fit(groups, covariates=design)
    for covariates, message in [
        (None, "needs them for these rows too: 'batch', 'depth'"),
        (design[["batch"]], "named 'depth'"),
        (np.ones(120), "fitted with 2 covariates, got 1"),
        (design.assign(batch="z"), "'batch' is 'z' in row '0'. The model has not seen"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.transform(groups, covariates)
    with pytest.raises(ValueError, match="fitted without covariates"):
        model.fit(groups).transform(groups, design)


def test_unsupported_adjustments_give_the_reason(groups, design):
    with pytest.raises(ValueError, match="no rows to take covariates from"):
        FantopePCA(covariance="precomputed").fit(groups.cov(), covariates=np.arange(40))
    with pytest.raises(ValueError, match=r"equal, as in 'g0'. Use covariance='spearman'"):
        FantopePCA(covariance="kendall").fit(groups > groups.mean(), covariates=design)
