"""Behaviour that the base class gives every estimator."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fps_admm import BestSubsetPCA, FantopePCA, FantopePCACV, NoiseWarning, SparseComponents
from fps_admm.estimator.base import BaseSparsePCA
from fps_admm.model.result import MethodResult

CHUNK_ESTIMATORS = [FantopePCA(rho=1, tol=1e-9), SparseComponents(n_nonzero=4), BestSubsetPCA()]
ESTIMATORS = [*CHUNK_ESTIMATORS, FantopePCACV(rhos=[1], cv=2, tol=1e-9)]


class LargestVariance(BaseSparsePCA):
    """A minimal estimator, whose one component is the variable of largest variance."""

    variance_: float

    def __init__(self, covariance="pearson", standardize=False):
        self.covariance, self.standardize = covariance, standardize

    def _validate_parameters(self):
        pass

    def _find_components(self, training, start):
        diagonal = training.estimate.diagonal
        support = diagonal.argmax(keepdims=True)
        return MethodResult(support, -np.ones((1, 1)), {"variance": diagonal.max()})


@pytest.mark.filterwarnings("ignore:PC1")
def test_subclass_needs_only_a_method(wine):
    model = pickle.loads(pickle.dumps(LargestVariance().partial_fit(wine)))
    assert model.variance_ == pytest.approx(wine["proline"].var(ddof=0))
    assert model.loadings().to_dict() == {"PC1": {"proline": 1.0}}
    assert_allclose(model.transform(wine)[:, 0], wine["proline"] - wine["proline"].mean())


def test_unknown_attribute_starts_no_solve():
    X = np.random.default_rng(0).standard_normal((50, 20))
    model = FantopePCA().partial_fit(X)
    # A solve would warn about noise, and warnings are errors.
    assert not hasattr(model, "typo_")
    assert not hasattr(model, "upper_bound_")
    assert model.n_features_in_ == 20
    with pytest.warns(NoiseWarning):
        assert model.rho_ > 0


def test_refit_removes_stale_attributes(groups):
    model = FantopePCA().fit(groups).fit(groups.to_numpy())
    assert not hasattr(model, "feature_names_in_")


def test_result_is_immutable_and_survives_refit(groups):
    model = FantopePCA().fit(groups)
    result, components = model.get_result(), model.components_.copy()
    model.set_params(n_components=1).fit(groups)
    assert_array_equal(result.components, components)
    with pytest.raises(FrozenInstanceError):
        result.components = None


def test_reassigned_components_are_used_and_pickled(groups):
    model = FantopePCA().fit(groups)
    scores = model.transform(groups)
    model.components_ = -model.components_
    assert_allclose(pickle.loads(pickle.dumps(model)).transform(groups), -scores)


def test_correlations_are_labelled(groups):
    model = SparseComponents(n_nonzero=4).fit(groups)
    scores = pd.DataFrame(model.transform(groups), columns=["PC1", "PC2"])
    expected = scores.apply(groups.corrwith).rename_axis("variable")
    pd.testing.assert_frame_equal(model.get_correlations(), expected, check_index_type=False)


@pytest.mark.parametrize(
    "estimator",
    [
        FantopePCA(1, rho=0.5, tol=1e-12),
        SparseComponents(1, n_nonzero=2),
        BestSubsetPCA(1, n_features=2),
    ],
    ids=repr,
)
def test_sign_of_equal_loadings_is_independent_of_column_order(estimator):
    S = np.array([[1, -0.8, 0.2], [-0.8, 1, -0.1], [0.2, -0.1, 1]])
    model = clone(estimator).set_params(covariance="precomputed", n_samples=1000)
    for order in ([0, 1, 2], [1, 0, 2]):
        components = model.fit(S[np.ix_(order, order)]).components_
        assert_allclose(components[0, order], [0.5**0.5, -(0.5**0.5), 0], atol=1e-7)


@pytest.mark.parametrize("estimator", CHUNK_ESTIMATORS, ids=repr)
def test_n_samples_requires_precomputed_covariance(groups, estimator):
    model = clone(estimator).set_params(n_samples=100)
    for fit in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=r"n_samples=100 .*covariance='precomputed'"):
            fit(groups)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_integer_weights_equal_repeated_rows(groups, estimator):
    counts = np.random.default_rng(0).integers(0, 4, 120)
    weighted = clone(estimator).fit(groups, sample_weight=0.1 * counts)
    repeated = clone(estimator).fit(groups.loc[groups.index.repeat(counts)])
    assert_allclose(weighted.components_, repeated.components_, atol=1e-4)
    assert_allclose(weighted.mean_, repeated.mean_)
    kish_size = counts.sum() ** 2 / (counts**2).sum()
    assert weighted.effective_n_samples_ == pytest.approx(kish_size, rel=0.2)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_groups_set_effective_sample_size(groups, estimator):
    X = np.repeat(groups, 3, axis=0) + 0.1 * np.random.default_rng(0).standard_normal((360, 40))
    model = clone(estimator).fit(X, groups=np.arange(360) // 3)
    assert model.effective_n_samples_ == pytest.approx(120, rel=0.2)


@pytest.mark.parametrize("estimator", CHUNK_ESTIMATORS, ids=repr)
def test_partial_fit_takes_weights_and_groups(groups, estimator):
    weights, units = np.random.default_rng(0).uniform(0.5, 2, 120), np.arange(120) % 60
    expected = clone(estimator).fit(groups, sample_weight=weights, groups=units)
    model = clone(estimator)
    for rows in np.array_split(np.arange(120), 3):
        model.partial_fit(groups.iloc[rows], sample_weight=weights[rows], groups=units[rows])
    assert_allclose(model.components_, expected.components_, atol=1e-4)
    assert model.effective_n_samples_ == pytest.approx(expected.effective_n_samples_)


def test_concurrent_fits_are_independent(groups):
    barrier = threading.Barrier(2)

    def fit_components(k):
        barrier.wait(10)
        return FantopePCA(k, max_features=15).fit(groups).components_

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(fit_components, [1, 2]))
    for k, components in enumerate(results, start=1):
        assert_array_equal(components, FantopePCA(k, max_features=15).fit(groups).components_)
