"""The default settings at p in the hundreds, checked by dense linear algebra."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.linalg import block_diag

import fps_admm
from fps_admm.linalg.eigen import build_basis
from fps_admm.solver import Solver
from fps_admm.solver.spectrum import Precision, certify_spectrum, estimate_spectrum
from fps_admm.solver.subproblem import Subproblem
from fps_cvx import ConvergenceWarning
from verification.benchmarks.cases import make_planted_case, make_planted_data
from verification.hard_inputs import StressProblem
from verification.sweep import find_fault


def make_planted_problem(**options):
    X = make_planted_data(500)[0]
    return StressProblem("planted", X.T @ X / len(X), 2, make_planted_case(500).rho, options)


def make_high_rank_problem(**options):
    """Few rows and many overlapping factors, as in expression data."""
    rng = np.random.default_rng(5)
    X = rng.standard_normal((30, 8)) @ rng.standard_normal((8, 300)) + rng.normal(0, 2, (30, 300))
    return StressProblem("high rank", np.corrcoef(X.T), 4, 0.6, options)


@pytest.mark.parametrize("make", [make_planted_problem, make_high_rank_problem])
@pytest.mark.parametrize(
    "options", [{}, {"tau": 0.05}, {"radius": 30.0}, {"support": np.arange(5, 290)}], ids=list
)
def test_gap_is_at_least_the_dense_one(make, options):
    problem = make(**options)
    solution = problem.solve(fps_admm)
    assert solution.converged
    assert find_fault(problem, solution) == ""
    assert solution.rank > problem.k or make is make_planted_problem


@pytest.mark.parametrize("make", [make_planted_problem, make_high_rank_problem])
def test_support_is_accurate_at_the_default_tolerance(make):
    found, exact = make().solve(fps_admm), make().solve(fps_admm, tol=1e-7)
    assert exact.converged
    assert set(np.flatnonzero(exact.leverage > 1e-4)) <= set(found.support)
    assert np.mean(exact.leverage[found.support] == 0) <= 0.03


@pytest.mark.parametrize("max_iter", [1, 25])
@pytest.mark.parametrize("options", [{}, {"tau": 0.05}, {"radius": 30.0}], ids=list)
def test_max_iter_warns_and_returns_valid_gap(max_iter, options):
    problem = make_high_rank_problem(**options)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        solution = problem.solve(fps_admm, max_iter=max_iter)
    assert (solution.converged, solution.n_iter) == (False, max_iter)
    assert find_fault(problem, solution) == ""


def test_stronger_block_outside_the_first_working_set_is_found():
    # Thresholding makes the frustrated block look the stronger, until the dual cancels it.
    rng = np.random.default_rng(0)
    signs = np.triu(rng.choice([-1.0, 1.0], (300, 300), p=[0.45, 0.55]), 1)
    S = block_diag(0.7 * (signs + signs.T), 0.5 + np.full((50, 50), 0.12))
    np.fill_diagonal(S, 1.0)
    problem = StressProblem("hidden", S, 1, 0.5)
    local_optimum = fps_admm.solve(S, 1, 0.5, support=np.arange(300), tol=0.1)
    for start in (None, local_optimum):
        solution = problem.solve(fps_admm, warm_start=start)
        assert find_fault(problem, solution) == ""
        assert list(solution.support) == list(range(300, 350))


def test_spectrum_is_bounded_from_products_alone():
    class ProductOnly:
        def __len__(self):
            return len(S)

        def multiply_vectors(self, V, use_float32=False):
            return M @ V

    solver = Solver(make_planted_problem().S, 2)
    S, M, precision = solver.S, solver.S.to_dense(), Precision(1e-6, False)
    subproblem = Subproblem(S, solver.problem, 1e-4, 1e-4, solver.settings, np.arange(len(S)))
    ritz = estimate_spectrum(ProductOnly(), build_basis(M[:, :5], 5), subproblem, precision)
    upper = np.sort(certify_spectrum(ProductOnly(), ritz, subproblem, precision)[0])
    expected = np.linalg.eigvalsh(M)
    assert (upper >= expected - 1e-12).all()
    assert upper[-2:].sum() <= expected[-2:].sum() + 2 * precision.error


def test_no_penalty_is_pca():
    S = make_planted_problem().S
    U = np.linalg.eigh(S)[1][:, -3:]
    np.testing.assert_allclose(fps_admm.solve(S, 3, 0.0).H, U @ U.T, atol=1e-9)


def test_modifying_s_never_changes_z_silently():
    small, large = (block_diag([[2.0, 1.0], [1.0, 2.0]], np.eye(p)) for p in (10, 1000))
    copied, referenced = (fps_admm.solve(S, 1, 0.5) for S in (small, large))
    expected = copied.Z
    for S in (small, large):
        S[4, 5] = S[5, 4] = 0.123
    np.testing.assert_array_equal(copied.Z, expected)
    with pytest.raises(ValueError, match="S was changed"):
        _ = referenced.Z


def test_solution_pickles_with_or_without_s():
    solution = make_planted_problem().solve(fps_admm)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(solution)).Z, solution.Z)
    detached = pickle.dumps(solution.detached())
    assert len(detached) < 50_000
    np.testing.assert_array_equal(pickle.loads(detached).H, solution.H)


@pytest.mark.parametrize(("limit", "value"), [("max_dense_size", 150), ("max_pairs", 100)])
def test_solution_above_memory_limit_is_rejected(make_admm, limit, value):
    admm = make_admm(**{"max_dense_size": 150, limit: value})
    with pytest.raises(ValueError, match=r"too dense for memory.*max_features"):
        admm.solve(make_planted_problem().S, 2, 0.01)


def test_dense_solution_is_rejected_before_the_working_set_grows(make_admm):
    S = np.eye(1000) + block_diag(np.full((100, 100), 0.5), *[[[0, 0.2], [0.2, 0]]] * 450)
    with pytest.raises(ValueError, match="too dense for memory"):
        make_admm(max_dense_size=450).solve(S, 1, 0.1, max_iter=1)


def test_solve_is_thread_safe_and_preserves_global_random_state():
    problem, state = make_planted_problem(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    sequential = problem.solve(fps_admm)
    with ThreadPoolExecutor(4) as pool:
        for solution in pool.map(lambda _: problem.solve(fps_admm), range(4)):
            np.testing.assert_allclose(solution.H, sequential.H, atol=1e-12)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
