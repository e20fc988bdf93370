"""The sweep's verification, and a minimal regression case for each kind of failure."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import toeplitz

import fps_admm
from fps_cvx.solution import StoredDual
from verification.__main__ import main
from verification.hard_inputs import StressProblem, make_factors
from verification.sweep import find_fault

PROBLEM = StressProblem("factors", make_factors(np.random.default_rng(3), 12), 2, 0.3)


@pytest.mark.parametrize(
    ("corrupt", "expected"),
    [
        (lambda s: replace(s, gap=0.0), "but Z gives"),
        (lambda s: replace(s, objective=s.objective + 1e-6), "but H gives"),
        (lambda s: replace(s, factor=1.001 * s.factor), "infeasible"),
        (lambda s: replace(s, gap=1e9, dual=StoredDual(np.zeros((12, 12)))), "converged, with"),
    ],
)
def test_find_fault_detects_corrupted_solution(corrupt, expected):
    solution = PROBLEM.solve(fps_admm)
    assert find_fault(PROBLEM, solution) == ""
    assert expected in find_fault(PROBLEM, corrupt(solution))


def make_equal_blocks():
    """34 copies of one block, whose leading eigenvalues are therefore tied."""
    A = np.sin(np.arange(1, 31).reshape(3, 10) ** 2.0)
    return np.kron(np.eye(34), A.T @ A)


REGRESSION_PROBLEMS = {
    "extrapolation overshoots while the multiplier drifts": StressProblem(
        "", 1e-9 * toeplitz(0.4801650893705744 ** np.arange(3)), 1, 0, {"radius": 1.168574389711115}
    ),
    "the same, with a radius just above k": StressProblem(
        "",
        toeplitz([1, *[-0.14282699104710342] * 3]),
        0.8839550260044091,
        0,
        {"radius": 0.9033974575143848},
    ),
    "iterated eigenvectors lose their orthogonality": StressProblem(
        "", make_equal_blocks(), 4, 0.0, {"tau": 0.04}
    ),
    "k = p with groups, and no penalty": StressProblem(
        "", np.eye(4) + 1, 4, 0.0, {"groups": [0, 0, 1, 1]}
    ),
}


@pytest.mark.parametrize("name", REGRESSION_PROBLEMS)
def test_regression_problem_converges(name):
    solution = REGRESSION_PROBLEMS[name].solve(fps_admm)
    assert (find_fault(REGRESSION_PROBLEMS[name], solution), solution.converged) == ("", True)


def test_command_passes_solver_and_reports_crash(monkeypatch, capsys):
    command = ["sweep", "--count", "20", "--largest", "30", "--jobs", "1"]
    assert main(command) == 0
    monkeypatch.setattr(fps_admm, "solve", lambda *_, **__: 1 / 0, raising=False)
    assert main(command) == 1
    assert "crashed: ZeroDivisionError" in capsys.readouterr().out
