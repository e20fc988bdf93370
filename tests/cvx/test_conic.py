from dataclasses import replace

import numpy as np
import pytest

import fps_cvx
from fps_cvx import programs
from verification.hard_inputs import StressProblem, make_factors
from verification.sweep import find_fault

S = make_factors(np.random.default_rng(2), 8)
RHO = np.median(np.abs(S))


@pytest.mark.parametrize("solver", ["scs", "clarabel"])
@pytest.mark.parametrize("form", ["plain", "tau", "radius", "support"])
def test_every_form_is_certified_at_any_scale(solver, form):
    solutions = []
    for scale in (1.0, 1e-12, 1e12):
        options = {
            "tau": {"tau": 0.1 * scale},
            "radius": {"radius": 4},
            "support": {"support": [0, 2, 5]},
        }
        problem = StressProblem("factors", scale * S, 2, scale * RHO, options.get(form, {}))
        solutions.append(problem.solve(fps_cvx, solver=solver))
        assert solutions[-1].converged
        assert find_fault(problem, solutions[-1], 1e-6) == ""
        assert solutions[-1].objective / scale == pytest.approx(solutions[0].objective, rel=1e-5)


def test_infeasible_solver_output_is_repaired_and_reported(monkeypatch):
    optimum, build_program = fps_cvx.solve(S, 2, RHO).objective, programs.build_program
    monkeypatch.setattr(
        programs, "build_program", lambda S, problem: build_program(S, replace(problem, k=8))
    )
    with pytest.warns(fps_cvx.ConvergenceWarning):
        solution = fps_cvx.solve(S, 2, RHO)
    assert np.trace(solution.H) == pytest.approx(2)
    assert solution.objective < optimum < solution.objective + solution.gap


@pytest.mark.parametrize("solver", ["scs", "clarabel"])
def test_large_problem_is_rejected_before_allocation(solver):
    huge = np.broadcast_to(1.0, (10**6, 10**6))  # One copy would take 8 TB.
    with pytest.raises(ValueError, match=r"Use fps_admm.*max_size=1000000"):
        fps_cvx.solve(huge, 1, 0.1, solver=solver)


def test_size_limit_is_overridable_and_counts_only_support(monkeypatch):
    monkeypatch.setitem(fps_cvx.MAX_SIZE, "scs", 5)
    with pytest.raises(ValueError, match="too many for scs"):
        fps_cvx.solve_constrained(S, 2, 4)
    assert fps_cvx.solve_constrained(S, 2, 4, max_size=8).converged
    assert fps_cvx.solve(S, 2, RHO, support=range(5)).converged


def test_unknown_solver_is_rejected():
    with pytest.raises(ValueError, match="solver must be 'scs' or 'clarabel'"):
        fps_cvx.solve(S, 2, RHO, solver="mosek")
