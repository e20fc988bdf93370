"""The best subset and its bounds, against enumeration and against the relaxations in CVXPY."""

from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.linalg.matrix import DenseMatrix
from fps_admm.search.best_subset import pooled_search
from fps_admm.search.best_subset.bounds import elimination, factor, rows
from fps_admm.search.best_subset.bounds.spectral import SpectralRelaxation
from fps_admm.search.best_subset.bounds.stages import compute_upper_bound
from fps_admm.search.best_subset.budget import (
    SEARCH_BUDGETS,
    BoundSettings,
    SearchBudget,
    WorkBudget,
)
from fps_admm.search.best_subset.problem import SubsetFamily, SubsetProblem
from fps_cvx import subsets as relaxations
from verification.models import ordinary

KINDS = ("covariance", "correlation", "wide", "indefinite", "ties", "copies", "negative", "units")
EMPTY_INDICES = np.arange(0)


def make_matrix(kind, p, rng):
    X = rng.standard_normal((3 if kind == "wide" else 2 * p, p))
    if kind == "indefinite":
        return X[:p] + X[:p].T
    if kind == "ties":
        signs = np.triu(rng.integers(-1, 2, (p, p)), 1)
        return signs + signs.T + np.diag(rng.integers(1, 3, p)).astype(float)
    if kind == "copies":
        X = X[:, rng.integers(0, p // 2, p)]
    if kind == "units":
        X = X * 10.0 ** rng.uniform(-3, 3, p)
    if kind == "correlation":
        return np.corrcoef(X + X[:, :1], rowvar=False)
    return X.T @ X * (-1 if kind == "negative" else 1) / len(X)


@st.composite
def draw_problems(draw, k=None, kinds=KINDS):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    p = int(rng.integers(4, 14))
    size = int(rng.integers(2, p))
    k = k or int(rng.integers(1, min(size, 4) + 1))
    forced = rng.choice(p, rng.integers(1, size) * draw(st.booleans()), replace=False)
    S = make_matrix(draw(st.sampled_from(kinds)), p, rng) * draw(st.sampled_from([1, 1e-30, 1e30]))
    return SubsetProblem(DenseMatrix(S), k, SubsetFamily.from_size(p, size, forced))


def enumerate_subsets(problem, family=None):
    """Return every subset of the family, and its value."""
    family = family or problem.family
    J = np.array(
        [[*family.forced, *combination] for combination in combinations(family.free, family.count)]
    )
    return J, np.linalg.eigvalsh(problem.S.to_dense()[J[:, :, None], J[:, None]])[
        :, -problem.k :
    ].sum(axis=1)


def assert_bounds_each_subset(problem, dual):
    J, values = enumerate_subsets(problem)
    scores = np.zeros(len(problem.S))
    scores[problem.family.free] = dual.scores
    assert (values <= dual.offset + scores[J].sum(axis=1) + problem.tolerance).all()
    threshold = np.median(values)
    if dual.bound > threshold:
        kept = enumerate_subsets(problem, dual.restrict_subsets(threshold))[1]
        assert (kept > threshold + problem.tolerance).sum() == (
            values > threshold + problem.tolerance
        ).sum()


def compute_min_bound(relaxation, family, steps):
    return min(step.dual.bound for step in islice(relaxation.iterate_bounds(family), steps))


@given(draw_problems(kinds=("covariance", "correlation", "wide", "copies", "units")))
def test_local_search_matches_enumeration_on_small_problems(problem):
    pooled_search.SubsetSearch(problem).run_local_search(SEARCH_BUDGETS["quick"].start_count)
    assert len(set(problem.support)) == problem.size
    assert set(problem.family.forced) <= set(problem.support)
    assert problem.value == pytest.approx(
        enumerate_subsets(problem)[1].max(), rel=0, abs=2 * problem.tolerance
    )


@given(draw_problems())
def test_quick_budget_proves_optimality_on_small_problems(problem):
    result, optimum = (
        pooled_search.find_best_subset(problem, SEARCH_BUDGETS["quick"]),
        enumerate_subsets(problem)[1].max(),
    )
    assert result.optimal
    assert optimum - 2 * problem.tolerance <= result.value <= result.bound
    assert optimum <= result.bound <= optimum + 3 * problem.tolerance


@settings(max_examples=40)
@given(draw_problems(), st.sampled_from([0, 1e6, 4e6, 1e9]), st.booleans())
def test_upper_bound_is_valid_for_any_incumbent_and_budget(problem, work, use_covering):
    J, values = enumerate_subsets(problem)
    problem.update_incumbent(J[values.argmin()])
    bound_settings = BoundSettings(max_enumerated_subsets=1)  # Or enumeration would suffice.
    if use_covering:
        bound_settings = replace(bound_settings, max_spectral_variables=0, max_spectral_ratio=0)
    bound = compute_upper_bound(problem, SearchBudget(0, work, work, work, work, bound_settings))
    assert np.isfinite(bound)
    assert bound >= values.max()
    if work == 1e9:
        assert bound <= problem.value + 3 * problem.tolerance


@given(draw_problems())
def test_every_relaxation_iterate_bounds_each_subset(problem):
    for compute_norms in (rows.compute_row_norms, rows.bound_row_norms):
        assert_bounds_each_subset(
            problem,
            rows.compute_row_bound(problem, problem.family, compute_norms(problem, problem.family)),
        )
    for relaxation in (
        SpectralRelaxation(problem),
        factor.build_covering_relaxation(problem, WorkBudget(1e9)),
    ):
        for step in islice(relaxation.iterate_bounds(problem.family), 0, 10, 3):
            assert_bounds_each_subset(problem, step.dual)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("route", ["rows", "block", "low rank"])
def test_truncated_factor_bounds_each_subset(route, seed):
    rng = np.random.default_rng(seed)
    estimate = estimate_covariance(
        rng.standard_normal((6, 12)) * rng.uniform(1, 3, 12), "pearson", False
    )
    family = SubsetFamily.from_size(12, 4, np.argsort(estimate.diagonal)[: seed % 2])
    problem = SubsetProblem(
        estimate.matrix, 1 + seed // 2, family, estimate.data_matrix if route == "rows" else None
    )
    bound_settings = BoundSettings(
        max_factor_rank=1, max_factor_entries=6 * 8, max_block_size=12 if route == "low rank" else 7
    )
    covering = factor.build_covering_relaxation(problem, WorkBudget(1e9), bound_settings)
    assert covering.A.shape[1] < 12 if route == "low rank" else (covering.row_indices < 0).any()
    for step in islice(covering.iterate_bounds(family), 0, 20, 4):
        assert_bounds_each_subset(problem, step.dual)


def test_indefinite_matrix_rejects_truncated_factor():
    problem = SubsetProblem(
        DenseMatrix(make_matrix("indefinite", 12, np.random.default_rng(0))),
        1,
        SubsetFamily.from_size(12, 4, EMPTY_INDICES),
    )
    bound_settings = BoundSettings(max_block_size=7)
    assert factor.build_covering_relaxation(problem, WorkBudget(1e9), bound_settings) is None


@given(draw_problems(k=1))
def test_elimination_brackets_optimum(problem):
    optimum, S = enumerate_subsets(problem)[1].max(), problem.get_block(problem.family.variables)
    assert not len(
        elimination.find_exceeding_subset(
            S, problem.family, optimum + problem.tolerance, WorkBudget(1e9)
        )
    )
    result = elimination.find_exceeding_subset(
        S, problem.family, optimum - problem.tolerance, WorkBudget(1e9)
    )
    assert len(result) == problem.size
    assert set(problem.family.forced) <= set(problem.family.variables[result])
    assert np.linalg.eigvalsh(S[np.ix_(result, result)])[-1] >= optimum - 2 * problem.tolerance


@pytest.mark.parametrize(
    ("kind", "k", "size", "forced"),
    [("covariance", 1, 3, []), ("correlation", 2, 4, []), ("indefinite", 2, 5, [0, 3])],
)
def test_bounds_converge_to_cvxpy_relaxations(kind, k, size, forced):
    S = make_matrix(kind, 8, np.random.default_rng(1))
    problem = SubsetProblem(
        DenseMatrix(S), k, SubsetFamily.from_size(8, size, np.array(forced, int))
    )
    covering = factor.build_covering_relaxation(problem, WorkBudget(1e9))
    pairs = [
        (
            rows.compute_row_bound(
                problem, problem.family, rows.compute_row_norms(problem, problem.family)
            ).bound,
            relaxations.solve_row_relaxation(S, k, size, forced),
        ),
        (
            compute_min_bound(SpectralRelaxation(problem), problem.family, 200),
            relaxations.solve_spectral_relaxation(S, k, size, forced),
        ),
        (
            compute_min_bound(covering, problem.family, 200),
            relaxations.solve_covering_relaxation(covering.A[covering.row_indices], k, size, forced)
            + k * covering.shift,
        ),
    ]
    for bound, relaxed in pairs:
        assert (
            enumerate_subsets(problem)[1].max() - 1e-6 <= relaxed <= bound + 1e-6
        )  # Clarabel's accuracy.
        assert bound == pytest.approx(relaxed, rel=5e-3)  # That of 200 first-order steps.


@pytest.mark.parametrize("kind", ["covariance", "correlation", "indefinite"])
def test_dominance_threshold_matches_cvxpy(kind):
    S, size = make_matrix(kind, 9, np.random.default_rng(2)), 4
    entries, low, high = np.abs(S - np.diag(S.diagonal())), S.diagonal().max(), np.abs(S).sum()
    for _ in range(20):
        threshold, weights = (low + high) / 2, np.ones(9)
        for _ in range(50):  # Each call improves the weights.
            weights, candidate_mask = elimination.check_dominance(
                entries, threshold - S.diagonal(), weights, size
            )
        low, high = (threshold, high) if candidate_mask is not None else (low, threshold)
    assert relaxations.maximize_dominance_margin(1.001 * high * np.eye(9) - S, size) > 0
    assert relaxations.maximize_dominance_margin(0.999 * high * np.eye(9) - S, size) < 0


@pytest.mark.parametrize(("k", "size"), [(1, 12), (3, 6)])
def test_tight_budget_proves_optimality_on_noise(k, size):
    S = np.corrcoef(np.random.default_rng(0).standard_normal((25, 100)))
    assert pooled_search.find_best_subset(
        SubsetProblem(DenseMatrix(S), k, SubsetFamily.from_size(25, size, EMPTY_INDICES)),
        SEARCH_BUDGETS["tight"],
    ).optimal


def test_refine_subset_recovers_group_from_partial_start():
    X, (group,) = ordinary.factors(200, 600, (12,))
    others = np.setdiff1d(np.arange(600), group)
    family = SubsetFamily.from_size(600, 12, others[:1])
    problem = SubsetProblem(DenseMatrix(np.cov(X.T)), 1, family)
    support = pooled_search.refine_subset(problem, np.concatenate([group[:5], others[:7]]))
    assert len(support) == 12
    assert set(support) - set(group) == {others[0]}
