import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score

from fps_admm import FantopePCA, FantopePCACV, solve

WEIGHTS = np.linspace(0.7, 1.4, 40)
LABELS = np.repeat(list("jihgfedcba"), 4)
PENALTIES = [
    {"weights": WEIGHTS},
    {"groups": LABELS},
    {"groups": LABELS, "weights": np.linspace(3, 1.5, 10)},
]


def make_options(penalty):
    return {f"feature_{name}": value for name, value in penalty.items()}


def has_whole_groups(model):
    return (np.ptp(model.get_support().reshape(10, 4).astype(int), axis=1) == 0).all()


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_number_as_rho_solves_the_weighted_program(groups, penalty):
    model = FantopePCA(rho=0.5, tol=1e-8, **make_options(penalty)).fit(groups)
    direct = solve(groups.cov(ddof=0).to_numpy(), 2, 0.5, tol=1e-8, **penalty)
    assert model.solution_.objective == pytest.approx(direct.objective, rel=1e-7)
    assert abs(direct.objective - FantopePCA(rho=0.5).fit(groups).solution_.objective) > 0.01


@pytest.mark.parametrize("penalty", [{"weights": WEIGHTS[:12]}, {"groups": LABELS[:12]}])
@pytest.mark.parametrize("choice", [{}, {"rho": 0.5}, {"max_features": 8}])
def test_conic_solvers_agree(groups, penalty, choice):
    X, given = groups.iloc[:, :12], make_options(penalty) | choice
    ours, conic = (FantopePCA(solver=name, tol=1e-7, **given).fit(X) for name in ("admm", "scs"))
    assert_allclose(conic.components_, ours.components_, atol=2e-3)


@pytest.mark.parametrize("choice", [{}, {"rho": 0.4}, {"max_features": 10}, {"max_features": 22}])
def test_groups_enter_whole(groups, choice):
    model = FantopePCA(feature_groups=LABELS, **choice).fit(groups)
    assert has_whole_groups(model)
    assert model.get_support()[:4].all()
    assert model.get_support().sum() <= choice.get("max_features", 16)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_each_fold_uses_the_penalty(groups, penalty):
    given = make_options(penalty) | {"tol": 1e-9}
    X = groups.assign(g22=np.r_[np.ones(40), np.zeros(80)])  # Constant in the first fold.
    model = FantopePCACV(cv=KFold(3), rhos=[0.4], **given).fit(X)
    expected = cross_val_score(FantopePCA(rho=0.4, **given), X, cv=KFold(3))
    assert_allclose(model.cv_results_["split_test_scores"][0], expected, rtol=1e-4)


def test_the_default_grid_follows_the_size_of_the_weights(groups):
    one, other = (
        FantopePCACV(n_rhos=5, cv=2, feature_weights=size * WEIGHTS).fit(groups) for size in (1, 10)
    )
    assert_allclose(100 * other.cv_results_["rho"], one.cv_results_["rho"])
    assert has_whole_groups(FantopePCACV(n_rhos=4, cv=2, feature_groups=LABELS).fit(groups))


@pytest.mark.parametrize("rho", ["auto", 0.5])
@pytest.mark.parametrize("penalty", [{"weights": WEIGHTS}, {"groups": LABELS}])
def test_constant_columns_count_for_nothing(groups, penalty, rho):
    padded = {name: np.insert(value, 0, value[1]) for name, value in penalty.items()}
    model = FantopePCA(rho=rho, **make_options(padded)).fit(np.insert(groups, 0, 7.0, axis=1))
    plain = FantopePCA(rho=rho, **make_options(penalty)).fit(groups)
    assert_allclose(model.components_[:, 1:], plain.components_, atol=1e-9)


def test_with_the_default_rho_weights_force_variables_in_and_keep_them_out(groups):
    model = FantopePCA(feature_weights={"g30": 0, "g2": 100}).fit(groups)
    assert list(model.loadings().index) == [f"g{j}" for j in (0, 1, 3, 4, 5, 6, 7, 8, 9, 30)]


def test_names_are_read_in_any_order(groups):
    weights, labels = (pd.Series(each, groups.columns)[::-1] for each in (WEIGHTS, LABELS))
    named = FantopePCA(rho=0.5, feature_weights=weights).fit(groups)
    assert_array_equal(named.feature_weights_, WEIGHTS)
    named = FantopePCA(rho=0.5, feature_groups=labels, feature_weights={"j": 1}).fit(groups)
    listed = FantopePCA(rho=0.5, feature_groups=LABELS, feature_weights=[2] * 9 + [1]).fit(groups)
    assert_array_equal(named.components_, listed.components_)


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        ({"weights": np.ones(39)}, "feature_weights must have one number for each of the 40"),
        ({"weights": {"g3": -1}}, "feature_weights .*not negative, but 'g3'"),
        ({"weights": {"g3": np.nan}}, "finite"),
        ({"weights": {"G3": 1}}, "names 'G3'"),
        ({"groups": {"g0": "a"}}, "feature_groups has no label for 'g1'"),
        ({"groups": LABELS, "weights": WEIGHTS}, "each of the 10 groups"),
    ],
)
def test_a_bad_penalty_is_named(groups, penalty, message):
    with pytest.raises(ValueError, match=message):
        FantopePCA(**make_options(penalty)).fit(groups)
