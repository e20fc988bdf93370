from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from fps_admm import BestSubsetPCA, FantopePCA, NoiseWarning, TieWarning


def make_planted_groups(n, p, seed=0):
    """Return rows with three factors of eight variables each, and those variables' indices."""
    rng = np.random.default_rng(seed)
    X, members = rng.standard_normal((n, p)), rng.choice(p, 24, replace=False)
    X[:, members] += np.repeat(rng.standard_normal((n, 3)) * [1.6, 1.4, 1.2], 8, axis=1)
    return X, np.sort(members)


def test_default_size_selects_all_of_narrow_data(groups):
    with pytest.warns(UserWarning, match="all 6 are selected"):
        model = BestSubsetPCA(standardize=True).fit(groups.iloc[:, 3:9])
    assert model.get_support().all()
    assert model.optimal_


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_result_is_scale_invariant(unit):
    X = make_planted_groups(60, 40)[0]
    model, scaled = (BestSubsetPCA(3, n_features=24).fit(data) for data in (X, unit * X))
    assert scaled.components_ == pytest.approx(model.components_)
    assert scaled.upper_bound_ / unit**2 == pytest.approx(model.upper_bound_, rel=1e-3)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("include", [None, ["ash", 4]])
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning", "ignore:.* on one variable")
def test_value_and_bound_match_enumeration(wine, standardize, include):
    model = BestSubsetPCA(2, n_features=5, standardize=standardize, include=include).fit(wine)
    C = np.cov((wine / wine.std(ddof=0) if standardize else wine).T)
    subsets = [J for J in combinations(range(13), 5) if not include or {2, 4} <= set(J)]
    values = [np.linalg.eigvalsh(C[np.ix_(J, J)])[-2:].sum() for J in subsets]
    assert tuple(model.get_support(indices=True)) == subsets[np.argmax(values)]
    assert model.explained_variance_.sum() == pytest.approx(max(values), rel=1e-12)
    assert max(values) <= model.upper_bound_ <= max(values) * (1 + 1e-8)
    assert model.optimal_
    assert 0 <= model.gap_ < 1e-8
    assert model.components_ @ model.components_.T == pytest.approx(np.eye(2))
    assert np.array_equal(model.components_.any(axis=0), model.get_support())


def test_variance_is_at_least_fps_and_rotation_invariant():
    X = np.sqrt(load_breast_cancer().data)
    fps = FantopePCA(3, max_features=12, refit=True, standardize=True).fit(X)
    unrotated, rotated = (
        BestSubsetPCA(3, n_features=12, standardize=True, rotation=rotation).fit(X)
        for rotation in (None, "varimax")
    )
    assert unrotated.explained_variance_.sum() >= fps.explained_variance_.sum()
    assert rotated.explained_variance_.sum() == pytest.approx(unrotated.explained_variance_.sum())
    assert (rotated.components_**4).sum() > (unrotated.components_**4).sum()


@pytest.mark.parametrize("standardize", [False, True])
def test_wide_data_recovery_is_permutation_invariant(standardize):
    X, members = make_planted_groups(80, 2050)
    order = np.random.default_rng(1).permutation(2050)
    model = BestSubsetPCA(3, n_features=24, standardize=standardize).fit(X)
    other = BestSubsetPCA(3, n_features=24, standardize=standardize).fit(X[::-1, order])
    assert np.array_equal(model.get_support(indices=True), members)
    assert other.components_ == pytest.approx(model.components_[:, order], abs=1e-8)
    assert other.upper_bound_ == pytest.approx(model.upper_bound_, rel=1e-8)
    assert model.upper_bound_ == pytest.approx(model.explained_variance_.sum() * (1 + model.gap_))
    assert model.gap_ < (0.5 if standardize else 0.05)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_quick_gap_is_reproducible_and_tight_gap_is_zero():
    X = np.random.default_rng(0).standard_normal((60, 22))
    quick, repeated, tight = (
        BestSubsetPCA(4, n_features=10, standardize=True, bound=bound).fit(X)
        for bound in ("quick", "quick", "tight")
    )
    assert not quick.optimal_
    assert quick.upper_bound_ == repeated.upper_bound_ > tight.upper_bound_
    assert tight.optimal_


@pytest.mark.parametrize(
    "input_type", ["sparse", "float32", "missing", "spearman", "kendall", "matrix"]
)
def test_groups_are_recovered_from_each_input_type(input_type):
    X, members = make_planted_groups(100, 40)
    covariance = {"spearman": input_type, "kendall": input_type, "matrix": "precomputed"}.get(
        input_type, "pearson"
    )
    data = {
        "sparse": sparse.csr_array(X * (np.abs(X) > 0.8)),
        "float32": X.astype(np.float32),
        "missing": np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X),
        "matrix": np.cov(X.T),
    }.get(input_type, X)
    model = BestSubsetPCA(3, n_features=24, covariance=covariance).fit(data)
    assert np.array_equal(model.get_support(indices=True), members)
    assert model.optimal_


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning", "ignore:.* on one variable")
def test_extreme_subset_sizes_match_closed_forms(wine):
    largest, smallest = (BestSubsetPCA(2, n_features=size).fit(wine) for size in (13, 2))
    assert largest.explained_variance_ == pytest.approx(np.linalg.eigvalsh(wine.cov())[:-3:-1])
    assert set(smallest.loadings().index) == {"proline", "magnesium"}
    assert largest.optimal_
    assert smallest.optimal_


def test_subset_tie_warning_names_both_variables(wine):
    X = wine[["flavanoids", "total_phenols", "ash"]].assign(copy=wine["total_phenols"])
    with pytest.warns(TieWarning, match="'(copy|total_phenols)' instead of '(copy|total_phenols)'"):
        BestSubsetPCA(1, n_features=2, include="flavanoids", standardize=True).fit(X)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_subspace_tie_warns():
    with pytest.warns(TieWarning, match="n_components"):
        BestSubsetPCA(1, n_features=2, covariance="precomputed", include=[0, 1]).fit(np.eye(3))


def test_noise_warns():
    with pytest.warns(NoiseWarning):
        BestSubsetPCA(1, n_features=5).fit(np.random.default_rng(0).standard_normal((50, 80)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_features": 4}, r"n_features=4 exceeds the 3 non-constant"),
        ({"n_features": 1}, "n_features=1 is less than n_components=2"),
        ({"n_features": 2.5}, "whole number"),
        ({"n_features": 5000}, "maximum of 2,000"),
        ({"bound": "exact"}, "bound must be one of 'quick', 'tight'"),
        ({"include": ["a", "b", "c"]}, "include has 3 variables, more than n_features=2"),
        ({"include": ["z"]}, "has no columns of that name"),
        ({"include": ["constant"]}, "has the constant 'constant'"),
        ({"include": [4]}, "indices from 0 to 3, got 4"),
        ({"include": [True, False]}, "got True"),
    ],
)
def test_invalid_parameters_are_rejected(options, message):
    X = pd.DataFrame(np.random.default_rng(0).random((9, 3)), columns=list("abc")).assign(
        constant=1.0
    )
    with pytest.raises(ValueError, match=message):
        BestSubsetPCA(**{"n_features": 2} | options).fit(X)
