"""The problem on a block of variables, and the interface of an inner solver."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from fps_cvx.fantope import project_eigenvalues, sum_top_eigenvalues
from fps_cvx.penalties import ScreenablePenalty
from fps_cvx.problem import GapTolerance, Problem

from ..linalg.eigen import make_product
from ..linalg.matrix import take_submatrix
from .normalized import NormalizedMatrix
from .settings import Settings


class Primal(NamedTuple):
    """A point of the Fantope: ``factor @ factor.T`` on the block, and a diagonal outside it."""

    factor: np.ndarray
    isolated_weights: np.ndarray


class Dual(NamedTuple):
    """A feasible D on the block, with estimates of the leading eigenpairs of S - D."""

    D: np.ndarray
    rho: float  # That of the problem, except in (14).
    g: np.ndarray
    vectors: np.ndarray


class Evaluation(NamedTuple):
    """The objective at a primal point. In (14), the point is first shrunk into the l1 ball."""

    value: float
    penalty: float
    unshrunk_value: float
    radius_violation: float = 0.0  # The l1 norm minus the radius.
    shrink_factor: float = 1.0  # On the off-diagonal entries.


@dataclass(frozen=True, eq=False)
class Subproblem:
    """A problem on a normalized S, with H diagonal outside ``variables``."""

    S: NormalizedMatrix
    problem: Problem
    tol: float
    support_tol: float  # Decides the support. A coarse solve predicts that of a smaller tol.
    settings: Settings
    variables: np.ndarray

    def replace_variables(self, variables: np.ndarray) -> Self:
        """Return the subproblem for another block."""
        return replace(self, variables=variables)

    def replace_rho(self, rho: float) -> Self:
        """Return the subproblem with another multiplier, as (14) needs."""
        if rho == self.problem.rho:
            return self
        other = copy(self)
        problem = replace(self.problem, rho=rho)
        vars(other).update(problem=problem, S=self.S.apply_penalty(problem))
        return other

    def take_indices(self, indices: np.ndarray) -> Self:
        """Return the subproblem for a part of the block, with the same isolated variables."""
        part = self.replace_variables(self.variables[indices])
        block = take_submatrix(self.block, indices, indices)
        vars(part).update(block=block, isolated=self.isolated)
        return part

    @cached_property
    def block(self) -> np.ndarray:
        """S on the block."""
        return self.S.get_block(self.variables, self.variables)

    @cached_property
    def penalty(self) -> ScreenablePenalty:
        """The penalty on the block."""
        return self.S.penalty.take_variables(self.variables)

    @cached_property
    def isolated(self) -> np.ndarray:
        """The outside variables that could have weight on H's diagonal, by descending variance."""
        others, count = self.S.rank_ungrouped_variables(self.variables), math.ceil(self.problem.k)
        if self.problem.tau > 0 and len(others) > count:
            variances = self.S.diagonal[others]
            count = int(np.count_nonzero(variances >= variances[count - 1] - self.problem.tau))
        return others[:count]

    @cached_property
    def isolated_variances(self) -> np.ndarray:
        """Their variances. Each is one more eigenvalue of the dual matrix."""
        return self.S.diagonal[self.isolated]

    @property
    def leverage_cutoff(self) -> float:
        """The leverage below which a variable counts as zero."""
        return self.settings.compute_leverage_cutoff(self.support_tol, self.problem.k)

    def score_rows(self, factor: np.ndarray) -> np.ndarray:
        """Return each group's leverage, or infinity if it cannot be zero, however small it is.

        A zero row j needs ``(S - D)[j] @ u = 0`` for each eigenvector u of H, and in (3) D can
        cancel only ``rho * sum(abs(u))`` of it. Variables in small units violate that condition.
        """
        S, penalty, squares = self.block, self.penalty, np.square(factor)
        weights, leverage = squares.sum(axis=0), penalty.sum_by_group(squares.sum(axis=1))
        if penalty.groups is not None or leverage.min() > self.leverage_cutoff:
            return leverage
        U = factor[:, weights > 0.5 * weights.max(initial=0.0)]
        w = np.ones(len(S)) if penalty.weights is None else penalty.weights
        limit = self.settings.stationarity_margin * (self.problem.rho * np.outer(w, w @ np.abs(U)))
        violated = np.abs(S @ U - S.diagonal()[:, None] * U) > limit
        return np.where(violated.any(axis=1) & (leverage > 0), np.inf, leverage)

    def evaluate_primal(self, X: Primal, block: np.ndarray) -> Evaluation:
        """Evaluate X, in the precision of this copy of `block`."""
        (factor, weights), problem = X, self.problem
        isolated_value = weights @ self.isolated_variances
        inner = float(np.vdot(make_product(block)(factor), factor) + isolated_value)
        penalty = self.penalty.evaluate_factor(factor.astype(block.dtype, copy=False))
        squares = 0.0
        if problem.tau:
            squares = float(np.square(factor.T @ factor).sum() + weights @ weights)
        value = problem.combine_objective_terms(inner, penalty, squares)
        if problem.radius is None:
            return Evaluation(value, penalty, value)
        max_penalty = problem.radius - problem.k
        shrink = max_penalty / penalty if penalty > max_penalty else 1.0
        diagonal_value = float(block.diagonal() @ np.square(factor).sum(axis=1) + isolated_value)
        shrunk_value = shrink * value + (1 - shrink) * diagonal_value
        return Evaluation(shrunk_value, penalty, value, penalty - max_penalty, shrink)

    def compute_bound(self, g: np.ndarray) -> float:
        """Return the dual objective, given the eigenvalues ``g`` of its matrix on the block."""
        return self.problem.compute_dual_bound(self._append_variances(g))

    def compute_stopping_rule(self, g: np.ndarray) -> GapTolerance:
        """Return the gap tolerance, with its scale and its rounding floor."""
        g = self._append_variances(g)
        return self.problem.compute_tolerance(g, self.tol, len(self.S), 0.0, self.S.largest_entry)

    def compute_tolerance(self, g: np.ndarray) -> float:
        """Return the largest gap that counts as converged."""
        return self.compute_stopping_rule(g).tolerance

    def compute_threshold(self, g: np.ndarray) -> float:
        """Return theta: eigenvalues below it have no weight, and no effect on the bound."""
        g, k, tau = np.sort(self._append_variances(g)), self.problem.k, self.problem.tau
        if tau == 0:
            return float(g[-math.ceil(k)])
        w = project_eigenvalues(g, k, tau)
        first = np.flatnonzero(w)[0]
        return float(g[first] - tau * w[first])

    def allows_float32(self, g: np.ndarray) -> bool:
        """Return whether float32 can resolve the gap tolerance."""
        k, entry = self.problem.k, max(self.S.largest_entry, float(self.S.diagonal.max()))
        magnitude = sum_top_eigenvalues(np.abs(g), k) + min(k, 1) * entry
        return self.compute_tolerance(g) > self.settings.float32_error * magnitude

    def _append_variances(self, g: np.ndarray) -> np.ndarray:
        variances = self.isolated_variances
        return np.concatenate([g, variances]) if len(variances) else g


class InnerResult(NamedTuple):
    """The best primal and dual that an inner solver found."""

    primal: Primal
    value: float  # The objective at the primal.
    dual: Dual
    n_iter: int
    converged: bool  # To the requested fraction of the tolerance.


class InnerSolver(Protocol):
    """A method for subproblems. Any state that it keeps between them is private."""

    def solve(
        self,
        subproblem: Subproblem,
        factor: np.ndarray,
        dual: Dual,
        tol_factor: float,
        max_iter: int,
    ) -> InnerResult:
        """Start at ``factor @ factor.T`` and ``dual``; stop at ``tol_factor`` tolerances."""
