"""The baseline ADMM against CVXPY, and the fast iteration against the baseline one."""

from itertools import islice

import numpy as np
import pytest

from fps_admm.linalg.matrix import DenseMatrix
from fps_admm.solver import reference
from fps_admm.solver.admm.iteration import Iteration
from fps_admm.solver.admm.projection import Projection
from fps_admm.solver.normalized import NormalizedMatrix
from fps_admm.solver.settings import Settings
from fps_admm.solver.subproblem import Subproblem
from fps_cvx.conic import solve_problem
from fps_cvx.penalties import RowNorm
from fps_cvx.problem import Problem
from verification.hard_inputs import draw_groups, draw_weights, make_factors

PENALTIES = {"l1": lambda rng, p: {}, "weights": draw_weights, "groups": draw_groups}


def make_problem(name, seed, p, tau):
    """Return a hollow S with entries below 1, which `NormalizedMatrix` leaves as it is."""
    rng = np.random.default_rng(seed)
    S = make_factors(rng, p)
    np.fill_diagonal(S, 0.0)
    S *= 0.9 / np.abs(S).max()
    if name == "rows":
        return S, Problem(2, 0.2, tau, penalty=RowNorm())
    return S, Problem.from_arguments(p, 2, 0.1, tau=tau, **PENALTIES[name](rng, p))


@pytest.mark.parametrize("name", [*PENALTIES, "rows"])
@pytest.mark.parametrize(("seed", "tau"), [(0, 0.0), (1, 0.0), (2, 0.3)])
def test_reference_finds_cvxpys_optimum(name, seed, tau):
    S, problem = make_problem(name, seed, 10, tau)
    X, Y, gap = reference.solve(S, problem, 0.5, tol=1e-7)
    expected = solve_problem(S, problem, 1e-7)
    assert gap < 1e-6
    assert problem.evaluate_objective(S, X) - problem.constant_penalty == pytest.approx(
        expected.objective, abs=1e-6
    )
    np.testing.assert_allclose(Y, expected.H, atol=3e-3)  # The root of the gap.


def iterate_fast_admm(S, problem, beta, count, settings):
    normalized = NormalizedMatrix(DenseMatrix(S), problem)
    assert (normalized.unit, normalized.shift) == (1, 0)
    whole = Subproblem(
        normalized.apply_penalty(problem), problem, 0, 0, settings, np.arange(len(S))
    )
    Q = np.linalg.eigh(whole.block)[1][:, ::-1][:, :8]
    admm = Iteration(Projection(whole, Q), np.zeros_like(S), beta, problem.rho)
    for i in range(1, count + 1):
        factor = admm.run_step(exact=i % 10 == 0).factor
        yield (
            factor @ factor.T,
            (admm.W - admm.compute_dual_matrix()) / beta,
            admm.compute_dual_matrix(),
        )


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize(("p", "tau"), [(12, 0.0), (12, 0.3), (200, 0.0)])  # 200: two row blocks.
def test_exact_projections_reproduce_reference_iterates(name, p, tau):
    (S, problem), settings = make_problem(name, 3, p, tau), Settings(full_eigh_size=p)
    baseline = reference.iterate_admm(S, problem, 0.7, settings.relaxation)
    for actual, expected in zip(
        iterate_fast_admm(S, problem, 0.7, 8, settings), baseline, strict=False
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-11)


@pytest.mark.parametrize("name", PENALTIES)
def test_low_rank_projections_converge_to_reference_solution(name):
    (S, problem), settings = make_problem(name, 3, 60, 0.3), Settings(full_eigh_size=3)
    *_, (X, Y, _) = iterate_fast_admm(S, problem, 2.0, 300, settings)
    baseline = next(islice(reference.iterate_admm(S, problem, 2.0, settings.relaxation), 300, None))
    np.testing.assert_allclose([X, Y], baseline[:2], atol=1e-4)
