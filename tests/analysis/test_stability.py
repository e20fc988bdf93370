import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold

from fps_admm import (
    BestSubsetPCA,
    FantopePCA,
    FantopePCACV,
    SparseComponents,
    TieWarning,
    stability_selection,
)
from fps_cvx.messages import FitWarning
from verification.models import ordinary

# Two factors of equal strength, so that their order varies between subsamples.
X, SUPPORTS = ordinary.factors(300, 40, (6, 6), load=1.5)
NOISE_COLUMNS = np.setdiff1d(np.arange(40), np.concatenate(SUPPORTS))


def test_true_variables_are_stable_and_noise_is_not(groups):
    estimator = FantopePCA(max_features=14)
    frequency = stability_selection(estimator, groups.assign(constant=1), n_subsamples=10)
    assert list(frequency.index) == [*groups.columns, "constant"]
    assert frequency.iloc[:10].min() == 1
    assert 0 < frequency.iloc[10:].mean() < 0.2
    assert 0 < frequency.iloc[10:].max() < 1
    assert frequency["constant"] == 0
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    "model",
    [
        SparseComponents(2, n_nonzero=6),
        SparseComponents("auto"),
        FantopePCA(2, rho=1.0, rotation="varimax"),
        BestSubsetPCA(2, n_features=12, rotation="varimax"),
    ],
    ids=str,
)
def test_components_are_matched_across_subsamples(model):
    table = stability_selection(model, X, by_component=True, n_subsamples=8)
    assert list(table.columns) == ["PC1", "PC2", "any"]
    assert_array_equal(table["any"], stability_selection(model, X, n_subsamples=8))
    for name, v in zip(["PC1", "PC2"], model.fit(X).components_, strict=True):
        support = next(support for support in SUPPORTS if np.abs(v).argmax() in support)
        assert table[name].iloc[support].min() == 1
        assert np.delete(table[name].to_numpy(), support).max() <= 0.25


def test_noise_component_is_unstable():
    wide = ordinary.factors(200, 300, (6,), load=1.5)[0]
    model = SparseComponents(2, n_nonzero=6)
    table = stability_selection(model, wide, by_component=True, n_subsamples=10)
    assert (table["PC1"] == 1).sum() == 6
    assert table["PC2"].max() <= 0.5


def test_empty_model_has_no_component_column():
    noise = ordinary.noise("gaussian", p=30)[0]
    table = stability_selection(SparseComponents("auto"), noise, by_component=True, n_subsamples=3)
    assert list(table.columns) == ["any"]


def test_covariates_are_removed_in_each_subsample():
    batch, columns, shifted = np.tile(["a", "b", "c"], 100), NOISE_COLUMNS[:6], X.copy()
    shifted[np.ix_(batch == "a", columns)] += 10
    model = SparseComponents(2, n_nonzero=6)
    assert stability_selection(model, shifted, n_subsamples=3).iloc[columns].min() == 1
    adjusted = stability_selection(model, shifted, covariates=batch, n_subsamples=3)
    assert adjusted.iloc[columns].max() == 0


def test_weights_apply_in_each_subsample():
    is_corrupt, columns, corrupted = np.arange(300) % 3 == 0, NOISE_COLUMNS[:6], X.copy()
    corrupted[np.ix_(is_corrupt, columns)] += 10
    model, weights = SparseComponents(2, n_nonzero=6), 1.0 - is_corrupt
    frequency = stability_selection(model, corrupted, sample_weight=weights, n_subsamples=3)
    assert frequency.iloc[np.concatenate(SUPPORTS)].min() == 1


def test_rows_of_zero_weight_are_in_no_subsample():
    model, weights = SparseComponents(1, n_nonzero=9), np.arange(300) % 5 == 0
    frequency = stability_selection(model, X, sample_weight=weights, n_subsamples=4)
    assert_array_equal(frequency, stability_selection(model, X[weights], n_subsamples=4))


def test_frequencies_equal_those_of_separate_fits():
    wide, model = ordinary.factors(120, 300, (15, 10), load=0.8)[0], FantopePCA(3)
    rng = np.random.default_rng(0)
    subsamples = [np.sort(rng.choice(120, 60, replace=False)) for _ in range(4)]
    frequency = stability_selection(model, wide, n_subsamples=4)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        supports = [model.fit(wide[rows]).get_support() for rows in subsamples]
    assert_array_equal(frequency, np.mean(supports, axis=0))
    assert ((frequency > 0) & (frequency < 1)).any()


@pytest.mark.parametrize("pass_groups", [True, False])
def test_effect_of_one_unit_is_unstable(pass_groups):
    rng, units = np.random.default_rng(0), np.arange(320) % 40
    replicates = rng.standard_normal((40, 150))[units] + 0.2 * rng.standard_normal((320, 150))
    replicates[units == 0, :5] += 8
    model = SparseComponents(1, n_nonzero=5)
    by_row = stability_selection(model, replicates, groups=np.arange(320), n_subsamples=8)
    by_unit = stability_selection(
        model, replicates, groups=units if pass_groups else None, n_subsamples=8
    )
    assert by_row.iloc[:5].min() == 1
    assert by_unit.max() < 0.9


def test_groups_are_passed_to_splitter_of_each_subsample():
    model, units = FantopePCACV(2, rhos=[1.0, 0.5], cv=GroupKFold(3)), np.arange(300) // 50
    frequency = stability_selection(model, X, groups=units, n_subsamples=2)
    assert frequency.iloc[np.concatenate(SUPPORTS)].min() == 1


def test_false_selection_bound_counts_non_constant_variables():
    model, padded = SparseComponents(1, n_nonzero=4), np.pad(X, [(0, 0), (0, 60)])
    table = stability_selection(model, padded, n_subsamples=2, threshold=0.75, by_component=True)
    expected = {"threshold": 0.75, "mean_selected": 4, "false_selection_bound": 4**2 / (0.5 * 40)}
    assert table.attrs == pytest.approx(expected)
    overlapping = stability_selection(model, X, n_subsamples=2, fraction=0.8)
    assert np.isnan(overlapping.attrs["false_selection_bound"])


def test_subsample_ties_warn_once(groups):
    with pytest.warns(TieWarning, match="In 3 of 3 subsamples") as caught:
        stability_selection(FantopePCA(rho=1, standardize=True), groups, n_subsamples=3)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (FantopePCA(), {"fraction": 1}, "from 2 to 299"),
        (FantopePCA(), {"n_subsamples": 0}, "n_subsamples"),
        (FantopePCA(), {"threshold": 0.5}, r"threshold must be in \(0.5, 1\]"),
        (FantopePCA(), {"groups": np.arange(5)}, "groups has 5 rows"),
        (FantopePCA(covariance="precomputed"), {}, "no rows"),
        (None, {}, "got NoneType"),
        (FantopePCACV(cv=GroupKFold()), {"y": np.arange(5)}, "y must have 300 rows"),
        (FantopePCACV(cv=[(np.arange(200), np.arange(200, 300))]), {}, "cv lists row indices"),
        (SparseComponents(4, n_nonzero=3), {"fraction": 0.01}, "In a subsample of 3 rows"),
    ],
)
def test_invalid_arguments_are_rejected(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        stability_selection(estimator, X, **options)
