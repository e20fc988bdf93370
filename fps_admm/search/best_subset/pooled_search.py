"""The best subset: the s variables whose k leading eigenvalues have the largest sum."""

from dataclasses import dataclass

import numpy as np

from ...solver import Solver
from ...solver.search.support_size import search_support_size
from ..candidates import BASE_POOL_SIZE, CandidatePool, CandidateSelector, compute_pool_size
from .bounds.stages import compute_upper_bound
from .budget import SearchBudget
from .local_search import (
    compute_factors,
    has_improved,
    improve_subset,
    reseed_components,
    run_swap_search,
)
from .problem import SubsetFamily, SubsetProblem, find_top_indices

MAX_ROUNDS = 8
POWER_ITERATIONS = 4
MAX_FPS_SIZE = 300  # With a larger support, FPS would dominate the running time.
FPS_TOL, FPS_ITERATIONS = 1e-2, 30  # Only its support is used, as a start for the ascent.


@dataclass(frozen=True, eq=False)
class BestSubset:
    """A sorted subset, with its value and an upper bound on the value of every subset.

    ``tie`` is a selected and an unselected variable whose swap leaves the value unchanged, if the
    search found such a pair.
    """

    support: np.ndarray
    value: float
    bound: float
    optimal: bool
    tie: np.ndarray | None


def find_best_subset(problem: SubsetProblem, budget: SearchBudget) -> BestSubset:
    """Run the local search, then bound the optimum."""
    search = SubsetSearch(problem)
    tie = search.run_local_search(budget.start_count)
    search_value = problem.value
    bound = compute_upper_bound(problem, budget)
    if problem.value > search_value:
        tie = search.refine_incumbent()
    optimal = bound <= problem.threshold + 2 * problem.tolerance
    return BestSubset(problem.support, problem.value, bound, optimal, tie)


def refine_subset(problem: SubsetProblem, support: np.ndarray) -> np.ndarray:
    """Return the local optimum reached from the feasible subset ``support``, with no bound."""
    problem.update_incumbent(support)
    SubsetSearch(problem, support).refine_incumbent()
    return problem.support


class SubsetSearch:
    """Local search in a pool of candidates, which grows until no other variable would enter.

    Without ``variables``, the initial pool is selected by variance and by the neighbor graph.
    """

    def __init__(self, problem: SubsetProblem, variables: np.ndarray | None = None) -> None:
        self.problem, S = problem, problem.S
        pool_size = compute_pool_size(problem.size)
        self.selector: CandidateSelector | None = None
        if variables is None and len(S) > 2 * pool_size:
            self.selector = CandidateSelector(
                S, problem.magnitudes, problem.size, nonnegative=False
            )
            high_variance = np.flatnonzero(
                problem.diagonal > np.sort(problem.diagonal)[-pool_size] + problem.tolerance
            )
            variables = np.concatenate(
                [problem.family.forced, self.selector.select_initial(pool_size), high_variance]
            )
        self.pool = CandidatePool(S, np.arange(len(S)) if variables is None else variables)

    def run_local_search(self, start_count: int) -> np.ndarray | None:
        """Update the problem's incumbent, and return a tie as `run_swap_search` does."""
        problem, pool_problem = self.problem, self._build_pool_problem()
        improve_subset(pool_problem, pool_problem.family.select_top_scoring(pool_problem.diagonal))
        improve_subset(
            pool_problem,
            pool_problem.family.select_top_scoring(_compute_fps_leverage(pool_problem)),
        )
        for _ in range(MAX_ROUNDS):
            previous_value = problem.value
            reseed_components(pool_problem, start_count)
            problem.update_incumbent(self.pool.variables[pool_problem.support])
            if not has_improved(problem, previous_value) or not self.pool.add_variables(
                self._select_candidates()
            ):
                break
            pool_problem = self._build_pool_problem()
        return self.refine_incumbent()

    def refine_incumbent(self) -> np.ndarray | None:
        """Ascend and swap until the pool contains all of the top-scoring variables."""
        problem = self.problem
        self.pool.add_variables(problem.support)
        for _ in range(MAX_ROUNDS):
            pool_problem = self._build_pool_problem()
            tie = run_swap_search(pool_problem)
            problem.update_incumbent(self.pool.variables[pool_problem.support])
            if not self.pool.add_variables(
                self._find_top_scoring(compute_factors(problem, problem.support)[0])
            ):
                break
        return None if tie is None else self.pool.variables[tie]

    def _build_pool_problem(self) -> SubsetProblem:
        """Return the problem on the pool, after an ascent from the incumbent."""
        problem, variables = self.problem, self.pool.variables
        forced = np.flatnonzero(np.isin(variables, problem.family.forced))
        pool_problem = SubsetProblem(
            self.pool.submatrix,
            problem.k,
            SubsetFamily.from_size(len(variables), problem.size, forced),
        )
        if problem.value > -np.inf:
            improve_subset(pool_problem, np.flatnonzero(np.isin(variables, problem.support)))
        return pool_problem

    def _select_candidates(self) -> np.ndarray:
        """Return variables that may seed other components: graph seeds, and dense factors'."""
        if self.selector is None:
            return self.pool.variables
        F = dense_factors = compute_factors(self.problem, self.problem.support)[0]
        for _ in range(POWER_ITERATIONS):
            dense_factors = self.problem.S.multiply_rows(np.linalg.qr(dense_factors.T).Q.T)
        # Each selected variable is assigned to the component on which it loads most.
        sizes = np.bincount(np.abs(F[:, self.problem.support]).argmax(axis=0), minlength=len(F))
        variances = (F[:, self.problem.support] ** 2).sum(axis=1)
        seeds = self.selector.select_additional(
            BASE_POOL_SIZE, variances / sizes.clip(1), F, self.pool.variables
        )
        return np.concatenate(
            [self._find_top_scoring(F), self._find_top_scoring(dense_factors), seeds]
        )

    def _find_top_scoring(self, F: np.ndarray) -> np.ndarray:
        return find_top_indices((F**2).sum(axis=0), 2 * self.problem.size)


def _compute_fps_leverage(problem: SubsetProblem) -> np.ndarray:
    """Return the diagonal of a coarse FPS solution with about the subset's size."""
    size = max(min(problem.size, MAX_FPS_SIZE), problem.k)
    leading = np.arange(
        min(len(problem.S), BASE_POOL_SIZE // 2 + 2 * size)
    )  # The rows of largest norm.
    solver = Solver(problem.S, problem.k, support=leading, tol=FPS_TOL, max_iter=FPS_ITERATIONS)
    return search_support_size(solver, size, 0.0).leverage
