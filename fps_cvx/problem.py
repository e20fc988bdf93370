"""The programs as one validated record, with their objective, dual bound and gap tolerance."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .checks import check_number, check_support, check_trace
from .fantope import project_eigenvalues, sum_top_eigenvalues
from .penalties import L1, Penalty, RowNorm, build_penalty, get_penalty_arguments

EPS = float(np.finfo(float).eps)


def compute_baseline_variance(diagonal: np.ndarray, k: float) -> float:
    """Return the median of diag(S) without its k largest entries."""
    remaining_variances = np.sort(diagonal)[: max(len(diagonal) - math.ceil(k), 1)]
    return float(remaining_variances[(len(remaining_variances) - 1) // 2])


class GapTolerance(NamedTuple):
    """The terms of the stopping rule."""

    scale: float  # What tol is relative to.
    rounding: float  # The gap that float64 cannot distinguish from zero.
    tolerance: float  # The largest gap that counts as converged.


@dataclass(frozen=True, eq=False)  # Field-by-field == is ambiguous for arrays.
class Problem:
    """All of a program but S: (3), (4) if ``tau > 0``, (14) with a radius, (22) with a support.

    In (14), ``rho`` is the multiplier of the constraint.
    """

    k: float
    rho: float
    tau: float = 0.0
    radius: float | None = None
    support: np.ndarray | None = None
    penalty: Penalty = field(default_factory=L1)

    @classmethod
    def from_arguments(
        cls,
        p: int,
        k: float,
        rho: float,
        *,
        tau: float = 0.0,
        radius: float | None = None,
        support: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Return the problem for a ``p x p`` matrix, or raise ValueError."""
        k = check_trace(k, p)
        rho, tau = check_number("rho", rho), check_number("tau", tau)
        if radius is not None:
            radius = check_number("radius", radius, minimum=-math.inf)
            if radius < k:
                raise ValueError(
                    f"radius must be at least k={k:g}, the l1 norm of H's diagonal alone, "
                    f"got radius={radius:g}."
                )
            if weights is not None or groups is not None:
                raise ValueError("radius bounds the plain l1 norm: it takes no weights or groups.")
        support = None if support is None else check_support(support, p, k)
        return cls(k, rho, tau, radius, support, build_penalty(p, weights, groups))

    def restrict_to_support(self) -> Self:
        """Return the equivalent problem on the block of S that `extract_block` returns."""
        if self.support is None or isinstance(self.penalty, RowNorm):
            return replace(self, support=None)
        return replace(self, support=None, penalty=self.penalty.take_variables(self.support))

    def get_solution_fields(self) -> dict[str, Any]:
        """Return the fields of a `Solution` that define its problem."""
        parameters = {"k": self.k, "rho": self.rho, "tau": self.tau, "radius": self.radius}
        return {**parameters, "restricted_to": self.support, **get_penalty_arguments(self.penalty)}

    def extract_block(self, A: np.ndarray) -> np.ndarray:
        """Return the block of a ``p x p`` array on the problem's support."""
        return A if self.support is None else A[np.ix_(self.support, self.support)]

    @cached_property
    def _trace_cost_range(self) -> tuple[float, float]:
        return float(np.min(self.penalty.trace_costs)), float(np.max(self.penalty.trace_costs))

    @property
    def constant_penalty(self) -> float:
        """The part of the penalty that is the same for every H: ``k*rho`` in (3)."""
        return self.k * self.rho * self._trace_cost_range[0] if self.radius is None else 0.0

    @property
    def diagonal_penalty(self) -> np.ndarray | float:
        """The penalty on each diagonal entry of H, beyond `constant_penalty`: 0 in (3)."""
        return self.rho * (self.penalty.diagonal_coefficients - self._trace_cost_range[0])

    def combine_objective_terms(
        self, inner_product: float, penalty: float, squared_norm: float
    ) -> float:
        """Return the objective plus `constant_penalty`, from <S,H>, the penalty's value and <H,H>.

        In ``inner_product``, `diagonal_penalty` has been subtracted from the diagonal of S.
        """
        return (
            inner_product
            - (self.rho * penalty if self.radius is None else 0.0)
            - self.tau / 2 * squared_norm
        )

    def evaluate_objective(self, S: np.ndarray, H: np.ndarray) -> float:
        """Return the objective plus `constant_penalty` at a dense ``H``."""
        inner_product = float(np.vdot(S, H) - np.sum(self.diagonal_penalty * H.diagonal()))
        return self.combine_objective_terms(
            inner_product, self.penalty.evaluate_matrix(H), float(np.vdot(H, H))
        )

    def build_dual_matrix(self, S: np.ndarray, Z: np.ndarray) -> np.ndarray:
        """Return M, whose eigenvalues give the dual bound: ``S - rho*Z`` in (3)."""
        M = S - self.rho * self.penalty.scales * ((Z + Z.T) / 2)
        M.flat[:: len(M) + 1] -= self.diagonal_penalty
        return M

    def compute_dual_bound(self, g: np.ndarray) -> float:
        """Return an upper bound on `evaluate_objective`, from the dual matrix's eigenvalues ``g``.

        This is the inner maximum of (18). It never falls when an eigenvalue rises, so upper
        bounds on the eigenvalues may replace them.
        """
        if self.tau == 0:
            maximum = sum_top_eigenvalues(g, self.k)
        else:
            w = project_eigenvalues(g, self.k, self.tau)
            maximum = float(g @ w - self.tau / 2 * (w @ w))
        return maximum if self.radius is None else maximum + self.rho * (self.radius - self.k)

    def compute_tolerance(
        self, g: np.ndarray, tol: float, p: int, baseline_variance: float, max_off_diagonal: float
    ) -> GapTolerance:
        """Return the stopping rule of both back ends, given the dual matrix's eigenvalues ``g``.

        ``tol`` is relative to k times the strength of the weakest component: the distance from the
        k-th eigenvalue to ``baseline_variance``. A tie makes that zero, so its floor is a
        hundredth of the penalty on one entry. ``max_off_diagonal`` is the largest ``abs(S[i, j])``
        with ``i != j``.
        """
        g = np.sort(g)
        entry_penalty = min(self.rho * self._trace_cost_range[1], max_off_diagonal)
        scale = self.k * max(
            abs(float(g[-math.ceil(self.k)]) - baseline_variance), 0.01 * entry_penalty
        )
        size = float(max(-g[0], g[-1])) + self.tau + max_off_diagonal
        rounding = 16 * EPS * math.sqrt(p) * self.k * size
        return GapTolerance(scale, rounding, max(tol * scale, rounding))

    def compute_dense_tolerance(self, S: np.ndarray, g: np.ndarray, tol: float) -> GapTolerance:
        """Return the stopping rule for a dense ``S``."""
        max_off_diagonal = float(L1().compute_critical_rho(S).max())
        return self.compute_tolerance(
            g, tol, len(S), compute_baseline_variance(S.diagonal(), self.k), max_off_diagonal
        )
