"""The constrained form (14).

A search over rho only supplies the start. By itself it would miss the solution wherever (3) has
many, so the last solve updates the multiplier in each iteration.
"""

import math
from dataclasses import replace

from fps_cvx import Solution
from fps_cvx.penalties import L1
from fps_cvx.problem import Problem

from ..solver import Solver
from .bracket import Bracket


def search_radius(solver: Solver, radius: float, start: Solution | None) -> Solution:
    """Return the solution of (14)."""
    p, k, settings = len(solver.S), solver.problem.k, solver.settings
    max_rho = solver.find_max_rho()
    Problem.from_arguments(p, k, 0.0, radius=radius)
    if radius == k or k == p or max_rho == 0:
        return solver.solve(max_rho if radius == k else 0.0, start, radius=radius)

    # For a small radius, PCA is computed only if the search ends at rho = 0.
    is_small = p <= settings.full_set_size
    nearby = solver.solve(0.0, start) if is_small or radius > settings.min_pca_radius * p else None
    if nearby is None or not (is_small or _is_constraint_slack(nearby, radius)):
        rho = getattr(start, "rho", 0) or solver.find_rho_for_count(math.ceil(radius))
        norm_range = radius / settings.radius_ratio, radius * settings.radius_ratio
        nearby = Bracket(norm_range, 0.0, solver.list_edge_strengths(), settings).find_solution(
            solver.solve_coarse, _compute_l1_norm, rho, start, settings.max_radius_trials
        )
    if _is_constraint_slack(nearby, radius):
        return replace(nearby, radius=radius)
    start = start if is_small and start is not None else nearby
    rho = start.rho or settings.initial_multiplier * max_rho
    return solver.solve(min(rho, 0.999 * max_rho), start, radius=radius)  # With at least one edge.


def _compute_l1_norm(solution: Solution) -> float:
    return solution.k + L1().evaluate_factor(solution.factor)


def _is_constraint_slack(solution: Solution, radius: float) -> bool:
    """Return whether this is unpenalized PCA, and within the radius."""
    return solution.rho == 0 and _compute_l1_norm(solution) <= radius
