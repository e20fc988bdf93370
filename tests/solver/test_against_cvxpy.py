"""ADMM against the programs as CVXPY states them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag

import fps_admm
import fps_cvx
from verification.hard_inputs import (
    MATRIX_GENERATORS,
    StressProblem,
    draw_groups,
    draw_weights,
    make_factors,
)
from verification.sweep import find_fault

pytestmark = [
    pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning"),
    # A conic solver that stops short still gives a true interval.
    pytest.mark.filterwarnings("ignore:.*use fps_admm:fps_cvx.ConvergenceWarning"),
]
TOL = 1e-7


def make_rank_deficient(rng, p):
    X = rng.standard_normal((3, p))
    return X.T @ X


@st.composite
def draw_problem(draw, form, penalty=None):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    kind, p = (
        draw(st.sampled_from([*MATRIX_GENERATORS, make_rank_deficient])),
        draw(st.integers(2, 14)),
    )
    S = kind(rng, p) * draw(st.sampled_from([1.0, 1e-9, 1e9]))
    k = draw(st.sampled_from([1, 2, min(3, p), 0.4, 1.5, p - 0.5, p]))
    max_entry = np.abs(S - np.diag(S.diagonal())).max() or 1.0
    rho = max_entry * draw(st.sampled_from([0.3, 0.1, 0.6, 0.9, 0.01, 0.0, 1e6]))
    options = {
        "plain": {},
        "tau": {"tau": max_entry * 10 ** rng.uniform(-2, 1)},
        "radius": {"radius": k * p ** rng.random()},
        "support": {"support": rng.permutation(p)[: rng.integers(math.ceil(k), p + 1)]},
    }
    options = options[form] | (penalty(rng, p) if penalty else {})
    if not np.all(options.get("weights", 1)):  # Beside a zero weight, a far larger rho is slow.
        rho = min(rho, 10 * max_entry)
    return StressProblem(kind.__name__, S, k, rho, options)


def assert_back_ends_agree(admm, problem):
    actual = problem.solve(admm, tol=TOL, max_iter=100_000)  # Near ties are slow at this tol.
    expected = problem.solve(fps_cvx, tol=TOL)
    assert find_fault(problem, actual, TOL) == ""
    assert actual.converged
    max_weight = 1 if actual.weights is None else actual.weights.max() ** 2
    rounding = 1e-12 * problem.k * (np.abs(problem.S).sum() + problem.rho * max_weight)
    assert (
        -actual.gap - rounding <= actual.objective - expected.objective <= expected.gap + rounding
    )

    certificate = fps_cvx.certify(
        problem.S, problem.k, actual.rho, actual.H, actual.Z, **problem.options
    )
    distance = np.linalg.norm(actual.H - expected.H)
    if actual.tau > 0:  # By strong concavity, each is within sqrt(2*gap/tau) of the solution.
        assert distance <= sum(
            math.sqrt(2 * (s.gap + rounding) / s.tau) for s in (actual, expected)
        )
    elif certificate.unique and expected.converged:
        assert distance <= 30 * math.sqrt(TOL)  # The objective is flat to second order.
    return actual


@pytest.mark.parametrize("form", ["plain", "tau", "radius", "support"])
@settings(max_examples=15)
@given(data=st.data())
def test_both_back_ends_find_the_same_optimum(admm, form, data):
    assert_back_ends_agree(admm, data.draw(draw_problem(form)))


@pytest.mark.parametrize("form", ["plain", "tau", "support"])
@pytest.mark.parametrize("penalty", [draw_weights, draw_groups])
@settings(max_examples=6)
@given(data=st.data())
def test_back_ends_agree_with_weights_and_groups(admm, form, penalty, data):
    assert_back_ends_agree(admm, data.draw(draw_problem(form, penalty)))


@pytest.mark.parametrize("options", [{}, {"tau": 0.5}, {"radius": 2.0}, {"support": [0]}])
@pytest.mark.parametrize("k", [0.3, 1])
def test_one_variable(admm, k, options):
    assert (
        pytest.approx(k)
        == assert_back_ends_agree(admm, StressProblem("one", np.array([[-2.0]]), k, 0.5, options)).H
    )


@pytest.mark.parametrize("options", [{}, {"tau": 0.3}, {"radius": 12.0}])
def test_large_scale_settings_use_a_working_set(admm, options):
    S = make_factors(np.random.default_rng(3), 60)
    S = block_diag(S, 0.5 * S)
    problem = StressProblem("factors", S, 2, np.quantile(np.abs(S), 0.9), options)
    solution = problem.solve(admm)
    assert (solution.converged, find_fault(problem, solution)) == (True, "")
    is_large_scale = admm is not fps_admm
    assert (solution.dual.U.size > 0) == is_large_scale  # U exists if the dual was extended.
