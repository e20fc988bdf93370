import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fps_admm import BestSubsetPCA, FantopePCA, FantopePCACV, Preprocessing, SparseComponents
from fps_admm.analysis.refit import Refitter
from fps_admm.model.training import WarmStart

ESTIMATORS = [
    FantopePCA(tol=1e-9),
    FantopePCA(rho=0.7, tol=1e-9),
    FantopePCACV(rhos=[0.7], cv=2, tol=1e-9),
    SparseComponents(n_nonzero=[5, 4]),
    SparseComponents(),
    BestSubsetPCA(n_features=8),
]
ROWS, COLUMNS = np.arange(20, 120), np.arange(1, 30)


@pytest.mark.parametrize("use_start", [False, True])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_refit_equals_fit_to_subset(groups, estimator, use_start):
    model = clone(estimator).fit(groups)
    start = WarmStart.from_result(model.get_result()) if use_start else None
    refit = Refitter.from_input(model, groups.iloc[:, ::-1]).refit(ROWS, COLUMNS, start)
    expected = clone(estimator).fit(groups.iloc[ROWS, COLUMNS])
    assert_array_equal(refit.support, COLUMNS[expected.get_support()])
    assert_allclose(refit.components.toarray()[:, COLUMNS], expected.components_, atol=1e-4)


def test_column_subset_keeps_per_feature_parameters(groups):
    weights = np.where(np.arange(40) == 2, 100.0, 1.0)
    weighted = Refitter.from_input(FantopePCA(rho=0.7, feature_weights=weights), groups)
    assert_array_equal(weighted.refit(columns=COLUMNS).support, [1, 3, 4, 5, 6, 7, 8, 9])
    included = Refitter.from_input(BestSubsetPCA(1, n_features=2, include=[0, "g20"]), groups)
    assert 20 in included.refit(columns=COLUMNS).support


def test_column_subset_limits_sizes(groups):
    for estimator in (SparseComponents(1, n_nonzero=40), BestSubsetPCA(n_features=40)):
        refit = Refitter.from_input(estimator, groups).refit(columns=COLUMNS)
        assert_array_equal(refit.support, COLUMNS)


def test_start_without_remaining_variables_falls_back_to_full_search(groups):
    model, columns = SparseComponents(1, n_nonzero=4).fit(groups), np.arange(6, 40)
    start = WarmStart.from_result(model.get_result())
    refit = Refitter.from_input(model, groups).refit(columns=columns, start=start)
    assert_array_equal(refit.support, [6, 7, 8, 9])


def test_fitted_estimator_supplies_preprocessing(groups):
    model = SparseComponents().fit(groups + 20, preprocessing=Preprocessing(log="log"))
    refit = Refitter.from_input(model, groups + 20).refit()
    assert_allclose(refit.components.toarray(), model.components_)
