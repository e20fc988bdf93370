"""The dual extension: from the working set to all linked variables, with its spectrum."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...linalg.eigen import RitzPairs, build_basis
from ...linalg.operators import BorderedOperator, DenseOperator, Operator
from ..screening import Graph
from ..spectrum import Precision, certify_spectrum, estimate_spectrum
from ..subproblem import InnerResult, Subproblem
from .decoupling import minimize_coupling
from .dual import ExtendedDual, make_feasible


@dataclass(frozen=True, eq=False)
class Extension:
    """The dual matrix M on all linked variables, and estimates or bounds of its eigenvalues."""

    M: Operator
    dual: ExtendedDual
    linked: Subproblem
    inner: InnerResult  # On the working set.
    precision: Precision
    inside: np.ndarray  # The working set's indices in M.
    ritz: RitzPairs
    g: np.ndarray  # Estimates from below, or upper bounds after `certify_bound`.
    inner_bound: float  # The dual objective on the working set alone,
    inner_threshold: float  # and its threshold eigenvalue.

    @cached_property
    def bound(self) -> float:
        """The dual objective."""
        return self.linked.compute_bound(self.g)

    @property
    def gap(self) -> float:
        """The duality gap of the whole problem."""
        return self.bound - self.inner.value

    @cached_property
    def tolerance(self) -> float:
        """The largest gap that counts as converged."""
        return self.linked.compute_tolerance(self.g)

    @property
    def outside_gap(self) -> float:
        """The part of the gap that iterating on this working set would not close."""
        return self.linked.compute_bound(self.ritz.values) - self.inner_bound

    def certify_bound(self) -> Extension:
        """Return the extension with upper bounds in place of the estimated eigenvalues."""
        g, ritz = certify_spectrum(self.M, self.ritz, self.linked, self.precision)
        return replace(self, g=g, ritz=ritz)


def extend_dual(
    graph: Graph,
    working: Subproblem,
    inner: InnerResult,
    previous_vectors: np.ndarray,
    is_final: bool,
) -> Extension:
    """Extend the dual, and estimate its spectrum, starting from ``previous_vectors``.

    Unless ``is_final``, the estimate stops once it shows that the working set must grow.
    """
    g, linked, settings = inner.dual.g, graph.linked, working.settings
    inner_gap = max(working.compute_bound(g) - inner.value, working.compute_tolerance(g))
    precision = Precision(settings.bound_error * inner_gap, inner.dual.D.dtype == np.float32)
    D = make_feasible(inner.dual.D, working.penalty, working.problem.rho)
    M: Operator = DenseOperator(working.block - D)
    ritz = estimate_spectrum(M, inner.dual.vectors, working, precision)
    bound, theta = working.compute_bound(ritz.values), working.compute_threshold(ritz.values)

    dual = replace(ExtendedDual.from_matrix(working.S), variables=working.variables, D=inner.dual.D)
    inside = np.searchsorted(linked.variables, working.variables)
    if len(inside) < len(linked.variables):
        M, dual = _build_dual_matrix(graph, working, dual, D, ritz, precision)
        max_bound = math.inf if is_final else bound + settings.early_exit_errors * precision.error
        start = _merge_vectors(ritz.vectors, inside, previous_vectors, settings.outside_vectors)
        ritz = estimate_spectrum(M, start, linked, precision, max_bound)
    return Extension(M, dual, linked, inner, precision, inside, ritz, ritz.values, bound, theta)


def _build_dual_matrix(
    graph: Graph,
    working: Subproblem,
    dual: ExtendedDual,
    D: np.ndarray,
    ritz: RitzPairs,
    precision: Precision,
) -> tuple[BorderedOperator, ExtendedDual]:
    """Return M on all linked variables and its dual, given the working set's leading pairs."""
    S, tol, settings, linked = working.S, working.tol, working.settings, graph.linked
    inside = np.searchsorted(linked.variables, working.variables)
    g, theta = ritz.values[: ritz.vectors.shape[1]], working.compute_threshold(ritz.values)
    # The height of the threshold eigenvalue above the baseline variance.
    scale = working.compute_stopping_rule(ritz.values).scale
    height = max(scale / working.problem.k, abs(theta), 1e-30)
    is_leading = g > theta - settings.decoupled_range * height
    U = ritz.vectors[:, is_leading]
    # A coupling to an eigenvector matters less, the farther its eigenvalue is below theta.
    min_ridge = min(max(settings.decoupling_ridge * tol**0.5, 1e-8), 0.03)
    ridge = np.maximum(theta - g[is_leading], 0.0) / height + min_ridge

    padded = np.zeros((len(linked.variables), U.shape[1]))
    padded[inside] = U
    coupling = np.square(graph.matrix.multiply_vectors(padded, precision.use_float32)).sum(axis=1)
    coupling[inside] = 0.0
    coupled_count = max(int(np.count_nonzero(coupling)), 1)
    row_tol = settings.coupling_error * precision.error * height / coupled_count
    rows = np.flatnonzero(linked.penalty.sum_by_group(coupling) > row_tol)

    outside = linked.variables[rows]
    S_panel = S.get_block(working.variables, outside).T.copy()
    penalty = S.penalty.take_variables(outside, working.variables)
    rounded = S_panel.astype(np.float32) if precision.use_float32 else S_panel
    max_steps = round(settings.extension_steps * min(max(-math.log10(tol), 3), 14))
    multipliers = minimize_coupling(
        rounded, penalty, S.rho, U, ridge, row_tol, max_steps, settings.compaction_fraction
    )
    dual = replace(dual, rows=outside, multipliers=multipliers, U=U)

    block = S.compute_default_dual(working.block, working.variables) - D
    panel = dual.compute_panel(S_panel)
    np.subtract(penalty.project_dual(S_panel, S.rho, out=S_panel), panel, out=panel)
    return BorderedOperator(graph.matrix, inside, block, rows, panel), dual


def _merge_vectors(
    vectors: np.ndarray, inside: np.ndarray, previous: np.ndarray, count: int
) -> np.ndarray:
    """Return the working set's ``vectors``, and the ``count`` previous ones most outside it."""
    padded, outer = np.zeros((len(previous), vectors.shape[1])), previous.copy()
    padded[inside], outer[inside] = vectors, 0.0
    outer = outer[:, np.argsort(-np.einsum("ij,ij->j", outer, outer))[:count]]
    return build_basis(np.hstack([padded, outer]), min(vectors.shape[1] + count, len(previous)))
