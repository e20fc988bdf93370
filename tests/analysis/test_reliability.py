"""Communalities and reliabilities, against closed forms and direct computation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fps_admm import SparseComponents, compute_scale_statistics


def test_reliability_matches_congeneric_model():
    loadings = np.array([0.9, 0.8, -0.6, 0.4])  # The third item is reverse-keyed.
    S = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    model = SparseComponents(1, n_nonzero=4, covariance="precomputed").fit(S)
    reliability = compute_scale_statistics(model, S).reliability.loc["PC1"]
    common_variance = np.abs(loadings).sum() ** 2
    total_variance = common_variance + np.sum(1 - loadings**2)
    assert reliability["omega"] == pytest.approx(common_variance / total_variance, abs=1e-5)
    assert reliability["alpha"] == pytest.approx(4 / 3 * (1 - 4 / total_variance))


def test_tables_match_direct_computation(groups):
    X = groups.assign(g1=-groups["g1"], g20=3.0)
    model = SparseComponents(2, n_nonzero=[6, 2]).fit(X)
    statistics = compute_scale_statistics(model, X[X.columns[::-1]])
    scores = model.transform(X)
    assert_allclose(statistics.score_correlations, np.corrcoef(scores.T))

    varying = X.drop(columns="g20") - X.mean().drop("g20")
    residuals = varying - scores @ np.linalg.lstsq(scores, varying)[0]
    communality = statistics.items["communality"]
    assert_allclose(communality.drop("g20"), 1 - residuals.var() / varying.var(), atol=1e-10)
    assert np.isnan(communality["g20"])
    assert list(statistics.items["scale"].dropna()) == ["PC1"] * 6 + ["PC2"] * 2

    items = groups.iloc[:, :6]
    alpha = 6 / 5 * (1 - items.var().sum() / items.sum(axis=1).var())
    assert statistics.reliability["alpha"]["PC1"] == pytest.approx(alpha)
    assert np.isnan(statistics.reliability["omega"]["PC2"])  # Two items identify no factor.


def test_integer_weights_match_repeated_rows(groups):
    weights = np.random.default_rng(0).integers(1, 4, len(groups))
    model = SparseComponents(2, n_nonzero=[6, 4]).fit(groups)
    weighted = compute_scale_statistics(model, groups, sample_weight=weights)
    repeated = compute_scale_statistics(model, groups.loc[groups.index.repeat(weights)])
    pd.testing.assert_frame_equal(weighted.reliability, repeated.reliability)
    pd.testing.assert_frame_equal(weighted.items, repeated.items)
