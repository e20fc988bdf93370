import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fps_admm import BestSubsetPCA, FantopePCA, FantopePCACV, Preprocessing, SparseComponents

ESTIMATORS = [FantopePCA(), FantopePCACV(cv=2, n_rhos=2)]
# scikit-learn's checks fit tiny tables of noise, about which the estimators rightly warn.
ignore_data_warnings = pytest.mark.filterwarnings(
    "ignore::fps_cvx.messages.FitWarning", "error::fps_cvx.ConvergenceWarning"
)
OTHER_ESTIMATORS = [
    SparseComponents(),
    SparseComponents(n_nonzero=1, nonnegative=True),
    BestSubsetPCA(),
]


def get_expected_failures(estimator):
    is_tested = isinstance(estimator, FantopePCA | FantopePCACV) or (
        getattr(estimator, "n_nonzero", None) == "auto"
    )
    reason = "Significance tests use the weights' effective sample size, and not their sum."
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names if is_tested else [], reason)


@ignore_data_warnings
@estimator_checks.parametrize_with_checks(
    ESTIMATORS + OTHER_ESTIMATORS, expected_failed_checks=get_expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@ignore_data_warnings
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_feature_name_and_output_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_pipeline_classifies_wine():
    X, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(FantopePCA(max_features=8, standardize=True), LogisticRegression())
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.85


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_grid_search_selects_rho_that_recovers_groups(groups):
    search = GridSearchCV(FantopePCA(), {"rho": [0.4, 10.0]}, cv=3).fit(groups)
    assert search.best_params_ == {"rho": 0.4}
    assert search.best_estimator_.get_support()[:10].all()


def test_fit_preserves_input_and_global_random_state(groups):
    X, state = groups.to_numpy(copy=True), np.random.get_state()[1].copy()  # noqa: NPY002
    FantopePCACV(n_rhos=3, standardize=True).fit(X).transform(X)
    assert np.array_equal(X, groups)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("estimator", [*ESTIMATORS, SparseComponents(), BestSubsetPCA()], ids=repr)
def test_pipeline_routes_fit_arguments(groups, estimator):
    rng, X = np.random.default_rng(0), groups + 20
    arguments = {
        "preprocessing": Preprocessing(log="log"),
        "sample_weight": rng.uniform(0.5, 1, 120),
        "covariates": rng.standard_normal(120),
    }
    units = np.arange(120) // 2
    with sklearn.config_context(enable_metadata_routing=True):
        requesting = clone(estimator).set_fit_request(**dict.fromkeys(arguments, True))
        routed = make_pipeline(requesting).fit(X, groups=units, **arguments)[0]
    expected = clone(estimator).fit(X, groups=units, **arguments)
    assert_array_equal(routed.components_, expected.components_)
    assert routed.effective_n_samples_ == expected.effective_n_samples_ < 120


def test_grid_search_routes_groups_without_request(groups):
    X, units = groups.loc[groups.index.repeat(2)], np.arange(240) // 2
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(FantopePCA(), {"rho": [0.4]}, cv=GroupKFold(2)).fit(X, groups=units)
    assert search.best_estimator_.effective_n_samples_ <= 120
