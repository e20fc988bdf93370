"""Weights and groups: their definition, their errors, and how they reach each function."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import fps_admm
import fps_cvx
from fps_admm.linalg.matrix import SymmetricMatrix
from verification.hard_inputs import StressProblem, make_factors
from verification.sweep import find_fault

S = make_factors(np.random.default_rng(3), 12)
RHO = np.median(np.abs(S))
LABELS = list("ccaabbbdeeff")
each_back_end = pytest.mark.parametrize("package", [fps_admm, fps_cvx], ids=["admm", "cvx"])


def certify_result(S, solution):
    """Certify a solution from its own attributes."""
    names = "weights", "groups", "tau", "radius"
    options = {name: getattr(solution, name) for name in names}
    H, Z, support = solution.H, solution.Z, solution.restricted_to
    return fps_cvx.certify(S, solution.k, solution.rho, H, Z, support=support, **options, tol=2e-4)


@each_back_end
@pytest.mark.parametrize("weights", [None, [1.0, 0.0, 2.0, 0.5, 1.0, 3.0]])
def test_objective_is_the_stated_formula(package, weights):
    solution = package.solve(S, 2, RHO, groups=LABELS, weights=weights)
    members = [np.flatnonzero(np.array(LABELS) == label) for label in sorted(set(LABELS))]
    w, H = weights or [len(rows) ** 0.5 for rows in members], solution.H
    penalty = sum(
        w[g] * w[h] * np.linalg.norm(H[np.ix_(members[g], members[h])])
        for g, h in itertools.product(range(6), repeat=2)
    )
    assert solution.objective == pytest.approx(np.vdot(S, H) - RHO * penalty, rel=1e-10)
    assert certify_result(S, solution).optimal


@each_back_end
@pytest.mark.parametrize(
    "options", [{"weights": [2] * 12}, {"weights": [2] * 12, "groups": range(12)}]
)
def test_equal_weights_on_single_variables_only_scale_rho(package, options):
    plain, scaled = (
        package.solve(S, 2, RHO, tol=1e-8),
        package.solve(S, 2, RHO / 4, tol=1e-8, **options),
    )
    assert scaled.objective == pytest.approx(plain.objective)
    np.testing.assert_allclose(scaled.H, plain.H, atol=1e-3)


@each_back_end
def test_zero_weight_selects_variable_and_large_weight_excludes_it(package):
    R = np.corrcoef(load_wine().data.T)
    plain = package.solve(R, 1, 0.4)
    best, absent = plain.leverage.argmax(), np.setdiff1d(range(13), plain.support)[0]
    weights = np.ones(13)
    weights[[best, absent]] = 100, 0
    assert set(package.solve(R, 1, 0.4, weights=weights).support) & {best, absent} == {absent}


def test_weights_by_label_are_read_by_label():
    listed = fps_admm.solve(S, 2, RHO, groups=LABELS, weights=[1, 2, 3, 1, 2, 3])
    series = pd.Series([3, 2, 1, 3, 2, 1], index=list("fedcba"))
    assert fps_admm.solve(S, 2, RHO, groups=LABELS, weights=series).objective == listed.objective


@each_back_end
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, r"one number for each of the 12 variables, got shape \(2,\)"),
        ({"weights": [1] * 12, "groups": LABELS}, "each of the 6 groups"),
        ({"weights": [1] * 11 + [-1]}, "not negative, but column 11 has -1"),
        ({"weights": [1, np.nan, 1, 1, 1, 1], "groups": LABELS}, "finite.*group 'b' has nan"),
        ({"weights": [np.inf] * 12}, "must be finite"),
        ({"weights": ["heavy"] * 12}, "weights must hold a real number"),
        ({"groups": LABELS[1:]}, "a label for each of the 12 variables"),
        ({"groups": [*LABELS[1:], None]}, "no label for column 11"),
        ({"groups": [np.nan, *LABELS[1:]]}, "no label for column 0"),
        ({"groups": pd.Series([1] * 11 + [None], dtype="Int64")}, "no label for column 11"),
        ({"groups": [1, *LABELS[1:]]}, "labels of one kind"),
    ],
)
def test_invalid_weights_and_groups_are_rejected(package, options, message):
    with pytest.raises(ValueError, match=message):
        package.solve(S, 2, RHO, **options)


@pytest.mark.parametrize("max_features", [5, 9, 14])
def test_search_never_splits_a_group(admm, max_features):
    rng = np.random.default_rng(max_features)
    wide, groups = make_factors(rng, 40), rng.permutation(np.repeat(range(12), [2, 3, 5] * 4))
    solution = admm.solve_max_features(wide, 2, max_features, groups=groups)
    assert max_features - 5 < len(solution.support) <= max_features
    assert list(solution.support) == list(np.flatnonzero(np.isin(groups, groups[solution.support])))
    assert certify_result(wide, solution).optimal


def test_search_raises_when_no_group_fits():
    with pytest.raises(ValueError, match=r"max_features=3 cannot hold.*6 to 6 variables"):
        fps_admm.solve_max_features(S, 2, 3, groups=np.arange(12) // 6)


@pytest.mark.parametrize(
    "options", [{"weights": np.linspace(0, 2, 12)}, {"groups": LABELS}], ids=list
)
def test_default_path_is_certified_and_grows(options):
    path = fps_admm.solve_path(S, 2, n_rhos=5, **options)
    assert all(certify_result(S, solution).optimal for solution in path)
    assert len(path[0].support) < len(path[-1].support)


class RecordingGram(SymmetricMatrix):
    def __init__(self, A):
        self.A, self.diagonal, self.max_block_entries = A, np.square(A).sum(axis=0), 0
        self.bound = np.sqrt(self.diagonal)

    def get_block(self, rows, cols):
        self.max_block_entries = max(self.max_block_entries, len(rows) * len(cols))
        return self.A[:, rows].T @ self.A[:, cols]


@pytest.mark.parametrize("kind", ["weights", "groups"])
def test_wide_data_is_screened_and_solved_on_a_working_set(make_admm, kind):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((150, 900))
    A[:, :20] += 1.5 * rng.standard_normal((150, 1))
    options = (
        {"groups": np.arange(900) // 5}
        if kind == "groups"
        else {"weights": rng.uniform(0.8, 1.2, 900)}
    )
    wide = RecordingGram(A / 150**0.5)
    solution = make_admm(max_densify_size=100, tile_size=200).solve(wide, 1, 0.25, **options)
    assert wide.max_block_entries < 900**2 / 4
    assert set(range(20)) <= set(solution.support) <= set(solution.dual.variables)
    assert len(solution.dual.variables) < 300
    assert solution.converged
    assert find_fault(StressProblem(kind, wide.to_dense(), 1, 0.25, options), solution) == ""
