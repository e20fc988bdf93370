"""Problems whose solution is known, on both back ends."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import block_diag
from sklearn.datasets import load_wine

import fps_admm
import fps_cvx
from fps_cvx import TieWarning
from verification.hard_inputs import make_factors

TOY = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])  # (5), with t = 0.
PAIR, THIRD = block_diag(np.full((2, 2), 0.5), 0.0), np.diag([0.0, 0.0, 1.0])
assert_close = partial(np.testing.assert_allclose, atol=1e-4)  # The root of the tolerance.


@pytest.fixture(params=["admm", "scs", "clarabel"])
def call(request):
    package = fps_admm if request.param == "admm" else fps_cvx
    options = {"tol": 1e-8} if package is fps_admm else {"tol": 1e-7, "solver": request.param}
    return lambda name, *args, **extra: getattr(package, name)(*args, **options, **extra)


@pytest.mark.parametrize(("rho", "H", "value"), [(0.69, PAIR, 0.32), (0.71, THIRD, 0.29)])
def test_toy_matrix_switches_at_seven_tenths(call, rho, H, value):
    solution = call("solve", TOY, 1, rho)
    assert_close(solution.H, H)
    assert solution.objective == pytest.approx(value, abs=1e-6)
    assert list(solution.support) == list(np.flatnonzero(H.diagonal()))


def test_constrained_form_interpolates_between_tied_solutions(call):
    solution = call("solve_constrained", TOY, 1, 1.5)
    assert_close(solution.H, (PAIR + THIRD) / 2)
    assert (solution.objective, solution.rho) == pytest.approx((1.35, 0.7), abs=1e-4)


def test_unique_solution_can_have_rank_above_k(call):
    C = np.array([[0, 1, 0, -1], [1, 0, 1, 0], [0, 1, 0, 1], [-1, 0, 1, 0]])
    solution = call("solve", 2 * np.eye(4) + C, 1, 0.4)
    assert_close(solution.H, (np.eye(4) + C / np.sqrt(2)) / 4)
    assert solution.rank == 2


@pytest.mark.parametrize(("tau", "weights"), [(1, [1, 0, 0]), (2, [0.75, 0.25, 0])])
def test_ridge_spreads_weight_once_it_exceeds_the_eigengap(call, tau, weights):
    assert_close(
        call("solve", np.diag([3.0, 2.0, 0.0]), 1, 0.1, tau=tau).H, np.diag(weights), atol=5e-4
    )


@pytest.mark.parametrize("k", [1, 2.5, 8])
def test_no_penalty_is_pca(call, k):
    S = make_factors(np.random.default_rng(1), 8)
    g, U = np.linalg.eigh(S)
    weights = np.clip(k - np.arange(8), 0, 1)[::-1]
    solution = call("solve", S, k, 0.0)
    assert_close(solution.H, (U * weights) @ U.T)
    assert solution.objective == pytest.approx(g @ weights)
    assert not solution.Z.any()


def test_huge_penalty_takes_the_largest_variances(call):
    S = np.diag([1.0, 4.0, 2.0, 3.0]) + 0.9
    solution = call("solve", S, 1.5, 1e9)
    assert_close(solution.H, np.diag([0, 1, 0, 0.5]))
    assert list(solution.support) == [1, 3]


def test_support_restricts_h_and_z(call):
    solution = call("solve", TOY + 0.01, 1, 0.1, support=[2, 0])
    assert_close(solution.H, THIRD)
    assert not solution.Z[1].any()


def test_tie_emits_warning(call):
    with pytest.warns(TieWarning, match="arbitrary"):
        assert call("solve", 0.7 * np.eye(5) + 0.3, 2, 0.5).tied


@pytest.mark.parametrize("rho", [0.2, 0.6, 1.5])
@pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning")
def test_duplicate_columns_have_equal_leverage(rho):
    X = load_wine().data[:, [*range(13), 6, 6, 0]]
    leverage = fps_admm.solve(np.corrcoef(X.T), 2, rho).leverage
    assert leverage[[13, 14, 15]] == pytest.approx(leverage[[6, 6, 0]], abs=1e-6)


def test_third_component_is_accurate_beside_huge_variance():
    S = np.cov(load_wine().data.T, bias=True)
    exact = fps_admm.solve(S, 3, 0.5, tol=1e-9)
    assert fps_cvx.certify(S, 3, 0.5, exact.H, exact.Z).gap < 1e-7
    assert_close(fps_admm.solve(S, 3, 0.5).H, exact.H, atol=5e-3)


@pytest.mark.parametrize("k", [1, 2])
def test_variables_in_small_units_are_not_pruned(k):
    S = np.cov(load_wine().data.T, bias=True)  # Some leverages are as small as 1e-8.
    assert fps_admm.solve(S, k, 0.08, tol=1e-12).leverage.min() > 1e-10
    assert len(fps_admm.solve(S, k, 0.08).support) == 13


def test_small_tol_resolves_leverage_of_one_billionth():
    rho, v = 0.1, np.array([1.0, 1.0, 1.0, 5.5e-5])
    v /= np.linalg.norm(v)
    S = np.outer(v, v) + rho * (1 - np.eye(4))  # With Z = 1 off the diagonal, S - rho*Z = vv'.
    solution = fps_admm.solve(block_diag(S, 0.1), 1, rho, tol=1e-12)
    assert list(solution.support) == [0, 1, 2, 3]
    assert solution.leverage[3] == pytest.approx(1e-9, rel=0.1)
