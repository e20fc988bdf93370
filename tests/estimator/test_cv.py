import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, StratifiedKFold, cross_val_score

from fps_admm import FantopePCA, FantopePCACV, NoiseWarning
from fps_cvx.messages import FitWarning
from verification.benchmarks.quality import ordinary_data
from verification.models import ordinary


@pytest.mark.parametrize(
    "options", [{}, {"standardize": True}, {"refit": True}, {"covariance": "kendall"}, {"tau": 1.0}]
)
def test_fold_scores_equal_separate_fits(groups, options):
    X, folds, rhos = groups.iloc[:, :16].assign(g11=0.0), KFold(3), [0.2, 0.3]
    model = FantopePCACV(cv=folds, rhos=rhos, tol=1e-9, **options).fit(X)
    assert_array_equal(model.cv_results_["rho"], [0.3, 0.2])
    for rho, scores in zip([0.3, 0.2], model.cv_results_["split_test_scores"], strict=True):
        expected = cross_val_score(FantopePCA(rho=rho, tol=1e-9, **options), X, cv=folds)
        assert_allclose(scores, expected, rtol=1e-4)  # The square root of the gap, about.


def test_rules_are_computed_from_cv_results(groups):
    options = {
        "n_rhos": 8,
        "feature_weights": np.ones(groups.shape[1]),
    }  # Noise variables can enter.
    best, sparse = (FantopePCACV(rule=rule, **options).fit(groups) for rule in ("best", "1se"))
    cv_results = best.cv_results_
    rho, mean = cv_results["rho"], cv_results["mean_test_score"]
    assert_allclose(
        cv_results["std_error"], cv_results["split_test_scores"].std(axis=1, ddof=1) / 5**0.5
    )
    assert best.rho_ == rho[mean.argmax()] > rho[-1]
    assert sparse.rho_ == rho[mean >= mean.max() - cv_results["std_error"][mean.argmax()]].max()
    assert sparse.rho_ == best.rho_1se_ > best.rho_best_
    assert best.get_support()[:10].all()
    assert_array_equal(sparse.get_support(indices=True), np.arange(10))
    assert list(cv_results["n_selected"]) == [len(solution.support) for solution in best.path_]


def test_weighted_grid_ends_at_max_features(groups):
    model = FantopePCACV(max_features=20, n_rhos=6, cv=2, feature_weights=np.ones(groups.shape[1]))
    selected = model.fit(groups).cv_results_["n_selected"]
    assert len(selected) >= 5
    assert selected[0] <= 4
    assert 18 <= selected[-1] == selected.max() <= 20
    given = FantopePCACV(max_features=20, rhos=[0, 1], cv=2).fit(groups)
    assert list(given.cv_results_["rho"]) == [1]


def test_selected_rho_scales_with_units(groups):
    one, other = (FantopePCACV(n_rhos=5, cv=3).fit(unit * groups) for unit in (1, 1e-4))
    assert other.rho_ == pytest.approx(1e-8 * one.rho_, rel=1e-6, abs=0)


def test_unselected_ties_do_not_warn(groups):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        FantopePCACV(standardize=True, rhos=[1.0, 0.2], cv=2).fit(groups)


@pytest.mark.parametrize("cv", [GroupKFold(4), 4])
def test_each_fold_holds_out_one_group(groups, cv):
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # Four units are few.
        model = FantopePCACV(cv=cv, rhos=[1]).fit(groups, groups=np.arange(120) % 4)
    held_out = np.arange(120) % 4 == 0
    expected = FantopePCA(rho=1).fit(groups[~held_out]).score(groups[held_out])
    assert np.isclose(model.cv_results_["split_test_scores"], expected).sum() == 1
    with pytest.raises(ValueError, match="cv=5 exceeds the 4 sampling units"):
        FantopePCACV().fit(groups, groups=np.arange(120) % 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be at least 2"),
        ({"cv": 121}, "cv=121 exceeds the 120 rows"),
        ({"cv": LeaveOneOut(), "covariance": "spearman"}, "2 held-out row"),
        ({"rule": "min"}, "rule must be one of"),
        ({"rhos": []}, "at least one value"),
        ({"rhos": [1, -1]}, "rhos must be at least 0"),
        ({"rhos": [0.01], "max_features": 5}, "selects more than max_features=5"),
        ({"covariance": "precomputed"}, "no rows to hold out"),
    ],
)
def test_invalid_parameters_are_rejected(groups, options, message):
    with pytest.raises(ValueError, match=message):
        FantopePCACV(**options).fit(groups)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_weighted_grid_ends_early_on_noise():
    X = np.random.default_rng(0).standard_normal((40, 120))
    model = FantopePCACV(1, n_rhos=6, cv=2, feature_weights=np.ones(120)).fit(X)
    assert 2 < len(model.path_) < 6
    assert model.path_[-1].rho < np.sqrt(np.log(120) / 40)


@pytest.mark.filterwarnings("ignore:PC1 .* rests on one variable")
@pytest.mark.parametrize("rule", ["best", "1se"])
@pytest.mark.parametrize(
    "draw", [ordinary.large_column(p=150), ordinary.market(p=200, sizes=(60, 10, 8))]
)
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_groups_are_recovered_beside_dominant_variance(draw, rule):
    X, true_groups = draw
    model = FantopePCACV(3, n_rhos=8, cv=2, rule=rule).fit(X)
    assert ordinary_data.compute_group_f1(model.get_support(), true_groups) >= 0.95


@pytest.mark.parametrize("options", [{}, {"max_features": 6}, {"standardize": True}])
def test_sparsely_observed_columns_are_not_selected(options):
    X = pd.read_csv(Path(__file__).parents[1] / "samples" / "gaps.csv").select_dtypes("number")
    model = FantopePCACV(1, n_rhos=6, **options).fit(X)
    assert list(model.loadings().index) == [f"signal{i}" for i in range(1, 7)]


@pytest.mark.parametrize("max_features", [2, 7, 20])
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_default_path_satisfies_max_features_and_is_reproducible(groups, max_features):
    model = FantopePCACV(max_features=max_features, n_rhos=6, cv=2, tol=1e-8).fit(groups)
    assert min(max_features, 10) <= model.cv_results_["n_selected"].max() <= max_features
    assert (np.diff(model.cv_results_["rho"]) < 0).all()
    refitted = FantopePCA(rho=model.rho_, feature_weights=model.feature_weights_, tol=1e-8).fit(
        groups
    )
    assert_allclose(refitted.leverage_, model.leverage_, atol=1e-3)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_fold_weights_ignore_held_out_rows():
    X, _ = ordinary.factors(200, 60, (10,), load=3.0)
    X[:100] = ordinary.noise("gaussian", n=100, p=60)[0]  # Only the held-out rows have the factor.
    model = FantopePCACV(1, n_rhos=6, cv=[(np.arange(100), np.arange(100, 200))]).fit(X)
    assert model.cv_results_["n_selected"].max() >= 10
    assert model.cv_results_["mean_test_score"].max() < 5  # A member's variance there is 10.


def test_noise_selects_at_most_ten_variables():
    with pytest.warns(NoiseWarning):
        model = FantopePCACV(n_rhos=6, cv=3).fit(ordinary.noise("counts", p=300)[0])
    assert model.get_support().sum() <= 10


def test_selected_solve_is_resumed_past_iteration_limit(groups):
    unlimited = FantopePCA(rho=0.05).fit(groups)
    model = FantopePCACV(rhos=[0.05], cv=2, max_iter=unlimited.n_iter_ - 1).fit(groups)
    assert model.solution_.converged
    assert model.path_[0].converged


def test_y_is_passed_to_splitter(groups):
    y, splitter = np.arange(120) < 30, StratifiedKFold(3)
    model = FantopePCACV(cv=splitter, rhos=[1]).fit(groups, y)
    expected = cross_val_score(FantopePCA(rho=1), groups, y, cv=splitter)
    assert_allclose(model.cv_results_["split_test_scores"][0], expected, rtol=1e-2)


def test_fold_scores_are_weighted(groups):
    weights = np.random.default_rng(0).uniform(0.5, 2, 120)
    model = FantopePCACV(cv=[(np.arange(80), np.arange(80, 120))], rhos=[1], tol=1e-9)
    model.fit(groups, sample_weight=weights)
    fold = FantopePCA(rho=1, tol=1e-9).fit(groups[:80], sample_weight=weights[:80])
    expected = fold.score(groups[80:], sample_weight=weights[80:])
    assert model.cv_results_["mean_test_score"][0] == pytest.approx(expected, rel=1e-4)
    assert expected != pytest.approx(fold.score(groups[80:]), rel=1e-3)


def test_rows_of_zero_weight_are_in_no_fold(groups):
    weights = np.arange(120) % 20 == 0
    weights[:60] = True
    model = FantopePCACV(rhos=[1], cv=3)
    expected = model.fit(groups[weights]).cv_results_["split_test_scores"]
    model.fit(groups, sample_weight=weights)
    assert_allclose(model.cv_results_["split_test_scores"], expected, rtol=1e-6)
    with pytest.raises(ValueError, match=r"1 held-out row\(s\) of non-zero weight"):
        model.set_params(cv=KFold(3)).fit(groups, sample_weight=np.arange(120) >= 40)


def test_path_on_wide_data_frees_only_near_members():
    X, (members,) = ordinary.factors(100, 700, (20,), load=1.5)
    model = FantopePCACV(1, n_rhos=4, cv=2, standardize=True).fit(X)
    # A penalty of 1 between two standardized variables cancels any correlation.
    penalties = model.path_[-1].rho * model.feature_weights_ * model.feature_weights_.min()
    can_enter = penalties < 1 - 1e-9
    assert can_enter[members].all()
    assert can_enter.sum() == 500
    assert model.get_support()[members].all()
