"""Solve on a working set, extend the dual, and add the variables that violate KKT conditions."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..closed_form import PrimalSolution
from ..screening import Graph, Screener
from ..subproblem import InnerResult, InnerSolver, Subproblem
from .dual import ExtendedDual
from .extension import Extension, extend_dual
from .growth import find_kkt_violators, grow_working_set, is_growth_excessive
from .initialization import initialize_working_set
from .pruning import prune_solution
from .warm_start import WarmStart, align_rows


class CertifiedResult(NamedTuple):
    """A primal solution with its certificate, in the units of the normalized S."""

    primal: PrimalSolution
    dual: ExtendedDual
    gap: float
    converged: bool
    n_iter: int


def solve_linked(
    screener: Screener,
    graph: Graph,
    inner_solver: InnerSolver,
    start: WarmStart | None,
    max_iter: int,
    prove: bool,
    limit_growth: bool,
) -> CertifiedResult:
    """Solve a screened problem that has edges. `Solver.solve` describes the two flags."""
    settings, n_iter = screener.settings, 0
    final_factor = settings.inner_tol_factor
    # 1. Choose a working set.
    working, factor, dual, vectors = initialize_working_set(graph, start)
    initial_tol = settings.warm_start_tol if start else settings.initial_tol
    tol_factor = max(initial_tol / working.tol, final_factor)
    while True:
        # 2. Solve on it.
        if len(working.variables) == len(graph.matrix):
            tol_factor = min(tol_factor, final_factor)
        inner = inner_solver.solve(working, factor, dual, tol_factor, max_iter - n_iter)
        n_iter += inner.n_iter
        if inner.dual.rho != working.problem.rho:  # In (14) rho changes, and the graph with it.
            working, old_variables = working.replace_rho(inner.dual.rho), graph.linked.variables
            graph = screener.build_graph(working, required=working.variables)
            vectors = align_rows(vectors, old_variables, graph.linked.variables)

        # 3 and 4. Extend the dual to all variables, and finish if it is optimal there too.
        check = partial(_check_optimality, n_iter=n_iter, is_final=n_iter >= max_iter, prove=prove)
        result, extension, violators = check(graph, working, inner, vectors)
        if prove and working.S.is_rounded and (result or not working.allows_float32(extension.g)):
            working, inner = _restore_exact_entries(screener, working, inner)
            graph = screener.build_graph(working, required=graph.linked.variables)
            vectors = align_rows(
                extension.ritz.vectors, extension.linked.variables, graph.linked.variables
            )
            result, extension, violators = check(graph, working, inner, vectors)
        if result:
            return result

        # 5. Otherwise grow the set, or solve more accurately on it.
        vectors = extension.ritz.vectors
        if len(violators):
            if limit_growth and is_growth_excessive(working, inner.primal, len(violators)):
                primal = prune_solution(working, inner, extension.gap, extension.tolerance)
                return CertifiedResult(primal, extension.dual, math.inf, False, n_iter)
            target_gap = settings.gap_after_growth * extension.outside_gap
            tol_factor = max(target_gap / extension.tolerance, final_factor)
            working, factor, dual = grow_working_set(extension, violators)
            continue
        if tol_factor > final_factor:
            tol_factor = final_factor
        elif inner.converged:
            tol_factor = max(settings.inner_tol_decay * tol_factor, settings.min_inner_tol_factor)
        factor = inner.primal.factor
        dual = inner.dual._replace(g=extension.g, vectors=vectors[extension.inside])


def _check_optimality(
    graph: Graph,
    working: Subproblem,
    inner: InnerResult,
    vectors: np.ndarray,
    n_iter: int,
    is_final: bool,
    prove: bool,
) -> tuple[CertifiedResult | None, Extension, np.ndarray]:
    """Return the result if the solve is finished, the extended dual, and the KKT violators."""
    extension = extend_dual(graph, working, inner, vectors, is_final)
    violators = find_kkt_violators(extension)
    if not is_final and (extension.gap > extension.tolerance or len(violators)):
        return None, extension, violators
    extension = extension.certify_bound() if prove else extension
    primal = prune_solution(working, inner, extension.gap, extension.tolerance)
    gap = max(extension.bound - primal.value, 0.0)
    if (converged := gap <= extension.tolerance) or is_final:
        return CertifiedResult(primal, extension.dual, gap, converged, n_iter), extension, violators
    return None, extension, find_kkt_violators(extension)


def _restore_exact_entries(
    screener: Screener, working: Subproblem, inner: InnerResult
) -> tuple[Subproblem, InnerResult]:
    """Return the subproblem on the unrounded S, and the same iterates with their value there."""
    S = screener.S.apply_penalty(working.problem)
    exact = replace(working, S=S, variables=working.variables.copy())
    vars(exact).update(isolated=working.isolated)  # The primal's weights refer to these.
    return exact, inner._replace(value=exact.evaluate_primal(inner.primal, exact.block).value)
