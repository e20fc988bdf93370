"""Each heuristic of the solver in isolation, and iteration budgets that detect regressions."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

import fps_admm
from fps_admm.linalg.bounds import bound_eigenvalues, draw_probes, verify_spectrum_below
from fps_admm.linalg.eigen import RitzPairs, orthonormalize_columns
from fps_admm.solver import Solver, search_max_features
from fps_admm.solver.admm.anderson import Anderson
from fps_admm.solver.admm.projection import project_jointly
from fps_admm.solver.search.bracket import Bracket
from fps_admm.solver.settings import DEFAULTS
from fps_admm.solver.working_set.decoupling import minimize_coupling
from fps_cvx.fantope import project_eigenvalues
from fps_cvx.penalties import L1, build_penalty
from verification.benchmarks.cases import make_planted_case, make_planted_data

seeds = st.integers(0, 10**6)


def make_planted_problem():
    X = make_planted_data(500)[0]
    return X.T @ X / len(X), 2, make_planted_case(500).rho


def make_high_rank_problem():
    rng = np.random.default_rng(6)
    X = rng.standard_normal((30, 8)) @ rng.standard_normal((8, 400)) + rng.normal(0, 2, (30, 400))
    return np.corrcoef(X.T), 4, 0.6


def make_many_components():
    """Overlapping programmes and unequal variances, as in single cells."""
    rng = np.random.default_rng(0)
    loadings = rng.exponential(1, (12, 120)) * (rng.random((12, 120)) < 0.2)
    X = rng.standard_normal((200, 12)) @ loadings + rng.normal(
        0, rng.lognormal(0, 0.4, 120), (200, 120)
    )
    return np.cov(X.T), 12, 3.0


def make_autoregression():
    return toeplitz(0.6 ** np.arange(120)), 2, 0.1


def test_anderson_solves_a_linear_fixed_point_in_few_steps():
    rates, x = np.array([0.999, 0.99, 0.9, -0.5]), np.full(4, 10.0)
    anderson = Anderson(x, 6)
    for _ in range(25):
        anderson.extrapolate_state()
        x[:] = 1 + rates * (x - 1)
    np.testing.assert_allclose(x, 1, atol=1e-3)  # Plain steps would leave 9.8.


def test_anderson_undoes_extrapolation_that_increases_residual():
    x = np.array([4.0, 3.0])
    anderson = Anderson(x, 4)
    for _ in range(2):
        anderson.extrapolate_state()
        x *= [0.5, 0.9]
    unaccelerated = x.copy()
    anderson.extrapolate_state()
    x += 100  # The residual after the extrapolation is far larger than the previous one.
    anderson.extrapolate_state()
    np.testing.assert_array_equal(x, unaccelerated)


def test_anderson_limits_step_norm_for_equal_residuals():
    x = np.ones(3)
    anderson = Anderson(x, 4)
    for i in range(6):
        anderson.extrapolate_state()
        x += 0.01 + 1e-9 * i * i
    assert np.abs(x).max() < 10


@pytest.mark.parametrize("groups", [None, np.arange(60) // 3])
def test_dual_extension_decouples_feasible_rows(groups):
    rng, rows, cols = np.random.default_rng(0), np.arange(30), np.arange(30, 60)
    U = orthonormalize_columns(rng.uniform(0.5, 1, (30, 1)))
    S = rng.normal(0.04, 0.1, (30, 30))
    S[:3] += 0.5  # No dual of size 0.1 can cancel these.
    penalty = build_penalty(60, None, groups).take_variables(rows, cols)
    multipliers = minimize_coupling(S, penalty, 0.1, U, np.array([1e-6]), 1e-20, 40, 0.7)
    before, after = (
        np.abs((S - penalty.project_dual(A, 0.1)) @ U) for A in (S, S - multipliers @ U.T)
    )
    assert before[3:].max() > 0.03
    assert after[3:].max() < 1e-4
    assert after[:3].min() > 1


def test_extension_keeps_the_working_set_small(make_admm):
    sizes = [
        len(make_admm(extension_steps=steps).solve(*make_planted_problem()).dual.variables)
        for steps in (3, 0.25)
    ]
    assert sizes[0] < 0.6 * sizes[1]


@given(seeds)
def test_bound_eigenvalues_returns_upper_bounds(seed):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((20, 20))
    A += A.T
    Q = orthonormalize_columns(np.linalg.eigh(A)[1][:, -4:] + 0.02 * rng.standard_normal((20, 4)))
    others = np.linalg.svd(Q)[0][:, 4:]
    complement_bound = np.linalg.eigvalsh(others.T @ A @ others)[-1]
    upper = np.sort(bound_eigenvalues(RitzPairs(np.zeros(4), Q, A @ Q), complement_bound))
    assert (upper >= np.linalg.eigvalsh(A) - 1e-12).all()
    assert upper[-1] < np.linalg.eigvalsh(A)[-1] + 1


@pytest.mark.parametrize("excess", [1e-6, 1e-2])
def test_randomized_bound_detects_eigenvalue_above_cluster(excess):
    g, Q = np.append(np.linspace(0, 0.99, 999), 1 + excess), np.zeros((1000, 0))
    assert not any(
        verify_spectrum_below(lambda V: g[:, None] * V, Q, 1 - 1e-9 * i)[0] for i in range(10)
    )
    assert verify_spectrum_below(lambda V: g[:, None] * V, Q, 1.02)[0]


def test_probes_are_independent_of_basis_built_from_earlier_probes():
    g, empty_basis = np.append(np.linspace(0, 0.5, 199), 2.0), np.zeros((200, 0))
    first = draw_probes(empty_basis, 1.0, 8)
    np.testing.assert_array_equal(first, draw_probes(empty_basis, 1.0, 8))
    # The same probes again would have nothing left of them, once Q is taken out.
    Q = orthonormalize_columns(first)
    assert np.linalg.norm(draw_probes(Q, 1.0, 8) - first, axis=0).min() > 10
    assert not verify_spectrum_below(lambda V: g[:, None] * V, Q, 1.0)[0]


@given(seeds, st.sampled_from([1e-14, 1e-3, 1.0, 1e3]), st.sampled_from([0.3, 1, 2.5, 7, 8]))
def test_projected_eigenvalues_satisfy_kkt_conditions(seed, slope, k):
    g = np.random.default_rng(seed).integers(0, 6, 8) / 3
    for w in (
        project_eigenvalues(g, k, slope),
        np.concatenate(project_jointly(g[:5], slope, g[5:], slope, k)),
    ):
        assert w.sum() == pytest.approx(k)
        assert 0 <= w.min() <= w.max() <= 1
        level = g - slope * w
        assert level[w < 1 - 1e-9].max(initial=-np.inf) <= level[w > 1e-9].min() + 1e-9


def test_within_group_dual_clips_eigenvalues():
    S, groups = toeplitz(0.8 ** np.arange(9)), [0, 0, 0, 0, 1, 1, 1, 2, 2]
    solver = Solver(S, 1, groups=groups)
    block = solver.S.to_dense()[:4, :4]
    for rho in (0.01, 0.5, 30):
        D = solver.S.group_blocks.replace_rho(rho).dual.toarray()[:4, :4]
        assert np.linalg.norm(D) == pytest.approx(4 * rho)
        # D is optimal if it lies in the leading eigenspace of what it leaves, and is semidefinite.
        level = np.linalg.eigvalsh(block - D)[-1]
        np.testing.assert_allclose((block - D) @ D, level * D, atol=1e-9)
        assert np.linalg.eigvalsh(D)[0] > -1e-12


@pytest.mark.parametrize(
    ("make", "budget", "ablation"),
    [
        (make_planted_problem, 110, {"step_exponent": 0}),
        (make_many_components, 350, {"adaptive_budget": np.inf}),
        (make_autoregression, 1200, {"adaptive_budget": np.inf}),
    ],
)
def test_iterations_stay_within_budget_and_rise_without_heuristic(
    make_admm, make, budget, ablation
):
    default = fps_admm.solve(*make())
    assert default.converged
    assert default.n_iter <= budget
    assert make_admm(**ablation).solve(*make(), max_iter=2 * budget).n_iter > default.n_iter


def test_long_solve_in_float32_keeps_its_dual_symmetric():
    D = Solver(toeplitz(0.35 ** np.arange(70)), 4, max_iter=700).solve(0.14).dual.D
    assert D.dtype == np.float32
    assert np.abs(D - D.T).max() < 1e-4 * np.abs(D).max()


def test_acceleration_saves_iterations_at_a_tight_tolerance(make_admm):
    S, k, rho = make_high_rank_problem()
    counts = [
        make_admm(**ablation).solve(S[:22, :22], k, rho / 2, tol=1e-9).n_iter
        for ablation in ({}, {"max_anderson_size": 0})
    ]
    assert counts[0] < 0.7 * counts[1]


@pytest.mark.parametrize("max_iter", [47, 123, 251])
def test_max_iter_is_exact_in_every_phase(max_iter):
    S, k, rho = make_many_components()
    solution = Solver(S, k, tol=1e-5, max_iter=max_iter).solve(rho)
    assert (solution.n_iter, solution.converged) == (max_iter, False)


@pytest.mark.parametrize("max_features", [60, 90])
def test_first_full_solve_of_a_search_is_in_range(max_features):
    settings = replace(DEFAULTS, max_full_trials=1)
    solution = search_max_features(
        Solver(*make_high_rank_problem()[:2], settings=settings), max_features
    )
    assert 0.9 * max_features <= len(solution.support) <= max_features
    assert solution.restricted_to is None


def test_search_skips_tie_at_largest_rho():
    # 500 pairs of copies link at rho = 1. Solves just below that are slow, and all alike in size.
    strengths, trial_rhos = np.append(1 - 1e-15 * np.arange(500), np.linspace(0.99, 0.2, 5000)), []

    def solve_stub(rho, _):
        trial_rhos.append(rho)
        return SimpleNamespace(rho=rho, gap=0.0, size=5 if rho >= 1 else 300)

    Bracket((180, 200), 0.0, strengths, DEFAULTS).predict_rho(solve_stub, lambda s: s.size, 1, None)
    assert len(trial_rhos) > 1
    assert max(rho for rho in trial_rhos if rho < 1) < 0.995


def test_predict_rho_interpolates_without_final_trial():
    strengths, sizes = np.linspace(1, 0.01, 5000), []

    def compute_size(rho):
        return 40 * ((1 - rho) / rho**2) ** 0.2

    def solve_stub(rho, _):
        sizes.append(compute_size(rho))
        return SimpleNamespace(rho=rho, gap=0.0, size=sizes[-1])

    rho, _ = Bracket((99, 101), 0.0, strengths, DEFAULTS).predict_rho(
        solve_stub, lambda s: s.size, 0.15, None
    )
    assert 99 <= compute_size(rho) <= 101
    assert not any(99 <= size <= 101 for size in sizes)


def test_row_block_projections_equal_full_projection():
    rng = np.random.default_rng(0)
    A, penalty = rng.standard_normal((300, 300)), L1(rng.uniform(0, 2, 300))
    row_blocks = penalty.split_row_blocks(A)
    assert len(row_blocks) > 1
    parts = [part.project_dual(A[rows], 0.5) for rows, part in row_blocks]
    np.testing.assert_array_equal(np.vstack(parts), penalty.project_dual(A, 0.5))
