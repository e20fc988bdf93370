"""The search for `max_features` does bounded work, and ignores the order of rows and columns."""

import numpy as np
import pytest
from scipy.linalg import toeplitz

import fps_admm
from fps_admm.solver import Solver
from verification.hard_inputs import StressProblem, make_factors
from verification.sweep import find_fault


def make_linked_blocks(seed=0, n=300, block_count=24):
    """Return rows with equally strong autoregressive blocks of 15 variables, like genotypes."""
    noise = np.random.default_rng(seed).standard_normal((n, block_count, 15))
    return (noise @ np.linalg.cholesky(toeplitz(0.9 ** np.arange(15))).T).reshape(n, -1)


def assert_certified(S, solution, **options):
    if solution.restricted_to is not None:
        options["support"] = solution.restricted_to
    assert solution.converged
    assert find_fault(StressProblem("search", S, solution.k, solution.rho, options), solution) == ""


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": np.linspace(0.9, 1.1, 360)}, {"groups": np.arange(360) // 5}],
    ids=list,
)
def test_search_at_noise_level_is_restricted_to_the_best_variables(make_admm, options):
    S = np.corrcoef(make_linked_blocks().T)
    limited = make_admm(max_search_set_size=100, max_search_set_ratio=3)
    solution = limited.solve_max_features(S, 2, 80, **options)
    assert 72 <= len(solution.support) <= len(solution.restricted_to) <= 80
    assert_certified(S, solution, **options)
    if not options:
        unrestricted = fps_admm.solve_max_features(S, 2, len(solution.support))
        variance, expected = (
            np.linalg.eigvalsh(S[np.ix_(s.support, s.support)])[-2:].sum()
            for s in (solution, unrestricted)
        )
        assert variance > 0.9 * expected  # Two whole blocks alone have less.


def test_growth_limit_stops_a_solve_with_an_infinite_gap(make_admm):
    solver = make_admm(max_search_set_size=100, max_search_set_ratio=3).solver(
        np.corrcoef(make_linked_blocks().T), 2
    )
    stopped, finished = solver.solve(0.15, limit_growth=True), solver.solve(0.15)
    assert (stopped.gap, stopped.converged, finished.converged) == (np.inf, False, True)
    assert len(stopped.dual.variables) < len(finished.dual.variables)


def test_iteration_budget_restricts_the_first_solution_that_is_too_large(make_admm):
    S = make_factors(np.random.default_rng(3), 60)
    overshooting = {"coarse_size_range": (1.4, 1.6)}
    assert make_admm(**overshooting).solve_max_features(S, 2, 20).restricted_to is None
    solution = make_admm(**overshooting, max_search_iterations=0).solve_max_features(S, 2, 20)
    assert 18 <= len(solution.support) <= len(solution.restricted_to) == 20
    assert_certified(S, solution)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_search_is_invariant_to_row_and_column_order(is_weighted):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((60, 100)) @ np.linalg.cholesky(toeplitz(0.98 ** np.arange(100))).T
    weights, results = rng.uniform(0.98, 1.02, 100), []
    for _ in range(2):
        rows, columns = rng.permutation(60), rng.permutation(100)
        S = np.corrcoef(X[np.ix_(rows, columns)].T)
        options = {"weights": weights[columns]} if is_weighted else {}
        solution = fps_admm.solve_max_features(S, 3, 30, **options)
        assert_certified(S, solution, **options)
        results.append((solution.rho, sorted(columns[solution.support])))
    assert results[0] == results[1]


def test_sorted_solver_reuses_scan_and_warm_start(admm):
    S = make_factors(np.random.default_rng(3), 60)
    solver = Solver(S, 2) if admm is fps_admm else admm.solver(S, 2)
    rho = solver.list_edge_strengths()[100]
    start = solver.solve(rho)
    for warm_start in (start, start.detached()):
        solution = solver.sort_variables().solve(rho, warm_start)
        assert solution.n_iter < start.n_iter
        assert_certified(S, solution)
