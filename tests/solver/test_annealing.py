"""The annealed step, and the tracking of eigenvectors in the projection."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

import fps_admm
from fps_admm.linalg.eigen import orthonormalize_columns
from fps_admm.linalg.matrix import DenseMatrix
from fps_admm.solver import Solver
from fps_admm.solver.admm.annealing import Schedules, estimate_annealing_length
from fps_admm.solver.admm.projection import Projection
from fps_admm.solver.normalized import NormalizedMatrix
from fps_admm.solver.settings import DEFAULTS, Settings
from fps_admm.solver.subproblem import Dual, Primal, Subproblem
from fps_cvx import certify
from fps_cvx.problem import Problem
from verification.hard_inputs import generate_problem

scales = st.integers(-12, 12).map(lambda power: 10.0**power)


@given(st.integers(15, 5000), scales, scales, scales, st.booleans())
def test_step_falls_in_annealing_and_dual_refinement_and_rises_in_primal_refinement(
    length, natural, strength, beta, low_rank
):
    schedules = Schedules(DEFAULTS, length, 1e-4, natural, strength, low_rank)
    descent = schedules.list_annealing_stages(beta)[2:]
    assert 0.8 * length < sum(stage.n_iter for stage in descent) <= length
    last = descent[-1].beta
    assert last < natural < descent[0].beta
    for stages, sign in (
        (descent, -1),
        (schedules.list_dual_stages(last), -1),
        (schedules.list_primal_stages(last), 1),
    ):
        assert (np.sign(np.diff([stage.beta for stage in stages])) == sign).all()


def test_annealing_length_grows_geometrically_when_gap_is_barely_missed():
    total_length = estimate_annealing_length(DEFAULTS, 36, 1e-4, 50, 0)
    for _ in range(12):
        total_length += estimate_annealing_length(DEFAULTS, 36, 1e-4, 1.0001, total_length)
    assert total_length > 4000


@pytest.mark.parametrize(("correlation", "k", "rho"), [(0.35, 6, 0.1376), (0.42, 3, 0.159)])
def test_weak_autoregression_converges(correlation, k, rho):
    S = toeplitz(correlation ** np.arange(90))
    solution = fps_admm.solve(S, k, rho, max_iter=3000)
    assert solution.converged
    assert certify(S, k, rho, solution.H, solution.Z).gap <= solution.gap + 1e-12


def test_autoregression_of_nearly_full_rank_converges():
    solution = fps_admm.solve(toeplitz(0.733 ** np.arange(100)), 1, 0.4956, max_iter=3000)
    assert solution.converged


def test_annealing_reserves_iterations_for_primal_refinement():
    solver = Solver(toeplitz(0.9 ** np.arange(20)), 1)
    subproblem = Subproblem(solver.S, solver.problem, 1e-4, 1e-4, DEFAULTS, np.arange(20))
    X = Primal(np.full((20, 1), 20**-0.5), np.zeros(0))
    dual = Dual(np.zeros((20, 20)), 0.3, np.array([2.0, 1.0]), X.factor)
    schedules = Schedules.from_iterates(subproblem, X, dual, 1e-4, length=5000, max_iter=500)
    stages = schedules.list_annealing_stages(1.0) + schedules.list_primal_stages(1.0)
    assert 400 < sum(stage.n_iter for stage in stages) <= 500


def measure_projection_error(max_negative_vectors):
    """Track three leading eigenvectors from a poor start, beside three very negative values."""
    rng, p = np.random.default_rng(0), 150
    g = np.concatenate([[3.0, 2.5, 2.0], np.linspace(0.8, -1, p - 6), [-60, -150, -400]])
    U = orthonormalize_columns(rng.standard_normal((p, p)))
    A, problem = (U * g) @ U.T, Problem(3, 1.0)
    S, settings = (
        NormalizedMatrix(DenseMatrix(np.eye(p)), problem),
        Settings(max_negative_vectors=max_negative_vectors),
    )
    subproblem = Subproblem(S, problem, 1e-4, 1e-4, settings, np.arange(p))
    project = Projection(
        subproblem, orthonormalize_columns(U[:, :7] + 0.02 * rng.standard_normal((p, 7)))
    )
    for i in range(21):
        factor = project(A, 0.5, exact=i % 10 == 0).factor
    np.testing.assert_allclose(factor.T @ factor, np.eye(3), atol=1e-12)
    return np.abs(factor @ factor.T - U[:, :3] @ U[:, :3].T).max()


def test_tracking_negative_eigenvectors_makes_leading_ones_converge():
    assert measure_projection_error(max_negative_vectors=12) < 1e-7
    assert measure_projection_error(max_negative_vectors=0) > 1e-4


def test_float32_asymmetry_does_not_prevent_convergence():
    assert generate_problem(2479).solve(fps_admm, max_iter=1000).converged
