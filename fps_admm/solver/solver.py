"""Solves on one matrix, for any rho: the state that a solve, a path and a search share."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fps_cvx import Solution
from fps_cvx.checks import check_count, check_number
from fps_cvx.penalties import get_penalty_arguments
from fps_cvx.problem import Problem

from ..linalg.matrix import SymmetricMatrix, validate_matrix
from .admm.solver import ADMM
from .closed_form import solve_diagonal, solve_unpenalized
from .normalized import NormalizedMatrix
from .screening import Screener
from .settings import DEFAULTS, Settings
from .subproblem import Subproblem
from .working_set.dual import ExtendedDual
from .working_set.loop import CertifiedResult, solve_linked
from .working_set.warm_start import WarmStart

TOL = 1e-4
MAX_ITER = 10_000
MAX_RHO = 1e100  # Relative to S. Beyond it no solution changes, and products would overflow.


class Solver:
    """A validated problem without its rho, and the scan of S that all its solves reuse.

    It emits no warnings: `fps_cvx.solution.collect_solution_warnings` returns those of a solution.
    The ``options`` are `solve`'s ``weights``, ``groups``, ``tau`` and ``support``.
    """

    def __init__(
        self,
        S: ArrayLike | SymmetricMatrix,
        k: float,
        *,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        settings: Settings = DEFAULTS,
        **options: Any,
    ) -> None:
        source = validate_matrix(S, settings.max_densify_size)
        self.problem = Problem.from_arguments(len(source), k, 0.0, **options)
        self.settings = settings
        self.tol = check_number("tol", tol, strict=True)
        self.max_iter = check_count("max_iter", max_iter)
        self.S = NormalizedMatrix(source, self.problem)
        self._screener, self._rounds_entries = Screener(self.S, settings), False

    def replace_options(self, **changes: Any) -> Self:
        """Return the solver with other options. S is not validated again."""
        problem = self.problem
        options: dict[str, Any] = {"tau": problem.tau, "support": problem.support}
        options |= get_penalty_arguments(problem.penalty)
        options |= {"tol": self.tol, "max_iter": self.max_iter, "settings": self.settings}
        return type(self)(self.S.source, problem.k, **options | changes)

    def sort_variables(self) -> Self:
        """Return a solver that is insensitive to the variables' order and to rounding in S.

        Random start vectors, tie-breaking and float32 summation all depend on that order, and a
        search amplifies their effect. The iteration sees S rounded to float32, and its result is
        then certified for the exact S. Solutions keep the caller's indices.
        """
        other, order = copy(self), self.S.compute_canonical_order()
        ranks = np.argsort(np.argsort(self.S.columns))
        other.S = NormalizedMatrix(self.S.source, self.problem, ranks[order])
        other._screener = self._screener.permute_variables(other.S, order)
        other._rounds_entries = True
        return other

    def find_rho_for_count(self, count: int) -> float:
        """Return a rho at which penalized entries link at most ``count`` variables."""
        return self._screener.find_rho_for_count(count) * self.S.unit

    def find_max_rho(self) -> float:
        """Return the least rho at which penalized entries link no variables."""
        return self.find_rho_for_count(0)

    def list_edge_strengths(self) -> np.ndarray:
        """Return the values of rho at which the first edges appear, descending."""
        return self._screener.list_edge_strengths() * self.S.unit

    def solve_coarse(
        self, rho: float, warm_start: Solution | None, limit_growth: bool = False
    ) -> Solution:
        """Return an uncertified solution that is accurate enough to choose a search's next rho."""
        tol = max(self.settings.coarse_tol, self.tol)
        max_iter = min(self.settings.coarse_max_iter, self.max_iter)
        return self.solve(
            rho, warm_start, tol=tol, max_iter=max_iter, prove=False, limit_growth=limit_growth
        )

    def solve(
        self,
        rho: float,
        warm_start: Solution | None = None,
        *,
        radius: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        prove: bool = True,
        limit_growth: bool = False,
    ) -> Solution:
        """Return the solution at ``rho`` or, given a ``radius``, with rho as an initial guess.

        Without ``prove``, the gap is only an estimate, which must not reach users. With
        ``limit_growth``, the solve stops with an infinite gap if its working set would become both
        large and far larger than the support.
        """
        original = replace(self.problem, rho=check_number("rho", rho), radius=radius)
        unit, tol = self.S.unit, tol or self.tol
        rho, tau = min(original.rho / unit, MAX_RHO), original.tau / unit
        problem = Problem(original.k, rho, tau, radius, penalty=self.S.penalty)
        S = self.S.apply_penalty(problem, is_rounded=self._rounds_entries or not prove)
        variables = np.arange(len(S))
        subproblem = Subproblem(S, problem, tol, min(tol, self.tol), self.settings, variables)
        start = WarmStart.from_solution(warm_start, S)
        result = self._solve_normalized(
            subproblem, start, max_iter or self.max_iter, prove, limit_growth
        )

        if radius is not None:
            original = replace(original, rho=result.dual.S.rho * unit)
        point, value, ties = result.primal
        point = point.expand_to_groups(S.penalty.groups)
        point = replace(point, p=len(S.source), support=S.columns[point.support])
        constant_penalty = replace(problem, rho=original.rho).constant_penalty
        return Solution(
            **vars(point.take_rows(np.argsort(point.support))),
            **original.get_solution_fields(),
            objective=float(value * unit + original.k * S.shift - constant_penalty),
            gap=float(result.gap * unit),
            n_iter=result.n_iter,
            converged=bool(result.converged),
            tied=len(ties) > 0,
            ties=np.sort(S.columns[ties]),
            dual=result.dual,
        )

    def _solve_normalized(
        self,
        subproblem: Subproblem,
        start: WarmStart | None,
        max_iter: int,
        prove: bool,
        limit_growth: bool,
    ) -> CertifiedResult:
        S, is_identity = subproblem.S, subproblem.problem.k >= len(subproblem.S)
        if S.rho > 0 and (not is_identity or S.group_blocks is not None):
            graph = self._screener.build_graph(subproblem)
            if len(graph.matrix):
                return solve_linked(
                    self._screener, graph, ADMM(), start, max_iter, prove, limit_growth
                )
        if prove and S.is_rounded:  # A closed form amplifies no rounding, and must be exact.
            exact = replace(subproblem, S=self.S.apply_penalty(subproblem.problem))
            return self._solve_normalized(exact, start, max_iter, prove, limit_growth)
        if not is_identity and S.rho == 0 and S.largest_entry > 0:
            primal, g = solve_unpenalized(replace(subproblem, tol=self.tol))
        else:
            primal, g = solve_diagonal(subproblem), S.diagonal
        gap = max(subproblem.compute_bound(g) - primal.value, 0.0)
        converged = gap <= subproblem.compute_tolerance(g)
        return CertifiedResult(primal, ExtendedDual.from_matrix(S), gap, converged, 0)
