"""Components against labels: effect sizes, and the level of the test in each design."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

from fps_admm import SparseComponents, compute_label_associations

SCORE_COUNT = 100
# A test at 0.05 rejects more of 100 independent null hypotheses with a probability of 0.002.
MAX_REJECTION_COUNT = 12


@pytest.fixture(scope="module")
def identity_model():
    """A model whose scores are the variables, so that one call tests many independent scores."""
    X = np.random.default_rng(0).standard_normal((30, SCORE_COUNT))
    with pytest.warns(match="noise"):
        model = SparseComponents(1, n_nonzero=SCORE_COUNT).fit(X)
    model.components_ = np.eye(SCORE_COUNT)
    return model


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def count_rejections(model, X, labels, **options):
    table = compute_label_associations(model, X, labels, **options)
    return (table.groupby("component")["p_value"].first() <= 0.05).sum()


def test_effect_sizes_match_auc_and_correlation(groups, rng):
    model, weights = SparseComponents(2).fit(groups), rng.uniform(0.5, 2, 120)
    scores = model.transform(groups)
    tissue = pd.Series(np.where(groups["g0"] > 1, "lung", rng.choice(["gut", "skin"], 120)))
    labels = pd.DataFrame({"tissue": tissue.mask(tissue.index < 5), "dose": groups["g6"]})
    table = compute_label_associations(model, groups, labels, sample_weight=weights)
    assert list(table) == ["component", "label", "level", "effect_size", "p_value", "q_value"]
    assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"]))
    for score, (_, rows) in zip(scores.T, table.groupby("component"), strict=True):
        expected = [
            roc_auc_score(tissue[5:] == level, score[5:], sample_weight=weights[5:])
            for level in ("gut", "lung", "skin")
        ]
        covariance = np.cov(score, labels["dose"], aweights=weights)
        expected.append(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))
        assert_allclose(rows["effect_size"], expected)
    strongest = table.loc[table.groupby("label", sort=False)["p_value"].idxmin()]
    assert strongest["component"].tolist() == ["PC1", "PC2"]


def test_p_values_of_independent_rows_match_mann_whitney(identity_model, rng):
    X, is_treated = rng.lognormal(size=(300, SCORE_COUNT)), np.arange(300) < 80
    table = compute_label_associations(identity_model, X, is_treated).query("level == 'True'")
    expected = stats.mannwhitneyu(X[is_treated], X[~is_treated]).pvalue
    assert_allclose(table["p_value"], expected, atol=0.002)  # The t and the normal approximation.


@pytest.mark.parametrize(("mouse_count", "has_groups"), [(8, True), (120, True), (30, False)])
def test_labels_of_whole_mice_hold_the_level(identity_model, rng, mouse_count, has_groups):
    mice = np.repeat(np.arange(mouse_count), 8)
    X = rng.standard_normal((mouse_count, SCORE_COUNT))[mice]
    X += 0.5 * rng.standard_normal(X.shape)
    treated, groups = rng.permutation(mouse_count)[mice] % 2 == 0, mice if has_groups else None
    assert count_rejections(identity_model, X, treated, groups=groups) <= MAX_REJECTION_COUNT
    assert count_rejections(identity_model, X, treated, groups=np.arange(len(X))) > 30
    assert count_rejections(identity_model, X + 5 * treated[:, None], treated, groups=groups) > 90


def test_effects_that_cancel_between_donors_are_not_significant(identity_model, rng):
    donors, treated = np.repeat(np.arange(10), 30), np.arange(300) % 2 == 0
    X = 5 * rng.standard_normal((10, SCORE_COUNT))[donors] + rng.standard_normal((300, SCORE_COUNT))
    varying = X + treated[:, None] * rng.standard_normal((10, SCORE_COUNT))[donors]
    assert count_rejections(identity_model, varying, treated, groups=donors) <= MAX_REJECTION_COUNT
    assert count_rejections(identity_model, X + treated[:, None], treated, groups=donors) > 90


@pytest.mark.parametrize("coefficient", [0.7, 1])
def test_periods_of_a_time_series_hold_the_level(identity_model, rng, coefficient):
    X = lfilter([1], [1, -coefficient], rng.standard_normal((200, SCORE_COUNT)), axis=0)
    assert count_rejections(identity_model, X, np.arange(200) < 100) <= MAX_REJECTION_COUNT


def test_confounder_is_adjusted_for(identity_model, rng):
    age = rng.standard_normal(200)
    X = rng.standard_normal((200, SCORE_COUNT)) + age[:, None]
    is_ill = age + rng.standard_normal(200) > 0
    assert count_rejections(identity_model, X, is_ill) > 90
    assert count_rejections(identity_model, X, is_ill, covariates=age) <= MAX_REJECTION_COUNT


def test_weights_that_depend_on_the_score_hold_the_level(rng):
    X = rng.standard_normal((1500, 1)) + 0.1 * rng.standard_normal((1500, 3))
    probabilities = np.clip(np.exp(X[:, 0]) / 8, 0.02, 1)
    is_sampled = rng.random(1500) < probabilities
    X, weights = X[is_sampled], 1 / probabilities[is_sampled]
    labels = pd.DataFrame(rng.standard_normal((len(X), 400)))
    model = SparseComponents(1, n_nonzero=3).fit(X)
    table = compute_label_associations(model, X, labels, sample_weight=weights)
    assert np.mean(table["p_value"] <= 0.05) < 0.08  # Three standard errors above the level.


def test_tied_scores_are_not_ordered_by_row(identity_model, rng):
    X = rng.standard_normal((500, SCORE_COUNT)) * (rng.random((500, SCORE_COUNT)) < 0.05)
    options = {"labels": np.arange(500) < 3, "groups": np.arange(500)}
    assert count_rejections(identity_model, X, **options) <= MAX_REJECTION_COUNT


def test_untestable_labels_have_no_p_value(groups):
    batch = np.arange(120) % 2
    model = SparseComponents(1).fit(groups, covariates=batch)
    labels = pd.DataFrame({"constant": "a", "empty": np.nan, "batch": batch})
    table = compute_label_associations(model, groups, labels, covariates=batch)
    assert table["label"].tolist() == list(labels)
    assert table[["effect_size", "p_value", "q_value"]].isna().all(axis=None)


def test_infinite_label_is_rejected(groups):
    with pytest.raises(ValueError, match="'dose' is inf"):
        compute_label_associations(
            SparseComponents(1).fit(groups), groups, pd.Series([np.inf] + [1] * 119, name="dose")
        )
