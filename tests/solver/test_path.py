"""Warm starts, paths, and the search for a number of variables."""

import numpy as np
import pytest

import fps_admm
import fps_cvx
from verification.hard_inputs import MATRIX_GENERATORS, StressProblem, make_factors
from verification.sweep import find_fault

S = make_factors(np.random.default_rng(3), 30)
MAX_RHO = np.abs(S - np.diag(S.diagonal())).max()


@pytest.mark.parametrize("source", [fps_admm, fps_cvx])
def test_warm_start_saves_iterations(admm, source):
    cold = admm.solve(S, 2, 0.2 * MAX_RHO, tol=1e-7)
    start = source.solve(S, 2, 0.2 * MAX_RHO, tol=1e-7)
    warm = admm.solve(S, 2, 0.2 * MAX_RHO, tol=1e-7, warm_start=start)
    assert warm.n_iter < cold.n_iter
    assert abs(warm.objective - cold.objective) <= max(warm.gap, cold.gap)


@pytest.mark.parametrize("options", [{}, {"tau": 0.1}, {"radius": 6.0}, {"support": range(9, 25)}])
def test_warm_start_from_unrelated_matrix_converges(admm, options):
    other = make_factors(np.random.default_rng(4), 30)
    start = admm.solve(1e6 * other, 5, 1e6 * np.median(np.abs(other)))
    problem = StressProblem("factors", S, 2, 0.3 * MAX_RHO, options)
    solution = problem.solve(admm, warm_start=start)
    assert solution.converged
    assert find_fault(problem, solution) == ""


@pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning")
def test_path_keeps_the_order_of_its_penalties():
    rhos, reported = MAX_RHO * np.array([0.2, 0.0, 2.0, 0.5, 0.2]), []
    path = fps_admm.solve_path(S, 2, rhos, callback=reported.append)
    assert [solution.rho for solution in path] == list(rhos)
    assert [solution.rho for solution in reported] == sorted(rhos, reverse=True)
    for solution in path:
        assert solution.converged
        assert find_fault(StressProblem("factors", S, 2, solution.rho), solution) == ""


def test_default_grid_runs_from_the_sparsest_solution_to_a_ratio():
    path = fps_admm.solve_path(S, 2, n_rhos=6, min_ratio=0.1)
    np.testing.assert_allclose([s.rho for s in path], np.geomspace(MAX_RHO, 0.1 * MAX_RHO, 6))
    assert len(path[0].support) == 2 < len(path[-1].support)


def test_default_grid_ends_at_max_features():
    assert 11 <= len(fps_admm.solve_path(S, 2, n_rhos=6, max_features=15)[-1].support) <= 16


@pytest.mark.parametrize("max_features", [2, 5, 12, 21, 30])
@pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning")
def test_search_selects_nearly_max_features(admm, max_features):
    solution = admm.solve_max_features(S, 2, max_features)
    assert 0.9 * max_features <= len(solution.support) <= max_features
    assert solution.converged
    options = {} if solution.restricted_to is None else {"support": solution.restricted_to}
    assert find_fault(StressProblem("factors", S, 2, solution.rho, options), solution) == ""


@pytest.mark.parametrize("kind", MATRIX_GENERATORS)
@pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning")
def test_search_meets_its_range_on_hard_inputs(admm, kind):
    stress_matrix = kind(np.random.default_rng(1), 24)
    max_features = min(10, len(admm.solve(stress_matrix, 2, 0.0).support))
    assert (
        0.9 * max_features
        <= len(admm.solve_max_features(stress_matrix, 2, max_features).support)
        <= max_features
    )


def test_search_stops_at_min_rho(admm):
    solution = admm.solve_max_features(S, 2, 28, min_rho=0.6 * MAX_RHO)
    assert solution.rho == 0.6 * MAX_RHO
    assert list(solution.support) == list(admm.solve(S, 2, 0.6 * MAX_RHO).support)


def test_search_restricts_support_where_path_jumps(admm):
    flat = 0.5 * np.eye(12) + 0.5  # All twelve variables enter at once.
    solution = admm.solve_max_features(flat, 1, 5)
    assert len(solution.support) == 5
    assert (
        find_fault(
            StressProblem("flat", flat, 1, solution.rho, {"support": solution.support}), solution
        )
        == ""
    )
