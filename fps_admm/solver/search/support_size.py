"""Search for the rho at which the solution has a given number of variables."""

import math
from functools import partial

import numpy as np

from fps_cvx import Solution
from fps_cvx.checks import check_count, check_number
from fps_cvx.messages import InputError, Parameter

from ..solver import Solver
from ..working_set.warm_start import align_rows
from .bracket import Bracket

MIN_SIZE_FRACTION = 0.9  # Of `max_features`, which the documentation promises.


def search_max_features(solver: Solver, max_features: int, min_rho: float = 0.0) -> Solution:
    """Return the solution that `solve_max_features` describes."""
    max_size, k = check_count("max_features", max_features), solver.problem.k
    min_rho = check_number("min_rho", min_rho)
    if max_size < k:
        got = Parameter("max_features", max_size)
        raise InputError(Parameter("max_features"), f" must be at least k={k:g}, got ", got, ".")
    solver = solver.sort_variables()
    solution = search_support_size(solver, max_size, min_rho, limit_growth=True)
    if solver.problem.tau > 0 and solution.rho > min_rho and _is_diagonal(solution):
        # A large tau gives every variable weight, so the search continued to a diagonal H.
        unridged = search_max_features(solver.replace_options(tau=0.0), max_size, min_rho)
        return solver.replace_options(support=unridged.support).solve(unridged.rho, unridged)
    if len(solution.support) <= max_size and math.isfinite(solution.gap):
        return solution
    # Without the others, some of the kept variables may need a lower rho to stay selected.
    support = _select_top_variables(solver, solution, max_size)
    restricted = solver.replace_options(support=support).sort_variables()
    return search_support_size(restricted, len(restricted.S), min_rho, solution)


def _is_diagonal(solution: Solution) -> bool:
    return bool(np.bincount(solution.find_block_labels()).max() == 1)


def _select_top_variables(solver: Solver, solution: Solution, max_size: int) -> np.ndarray:
    """Return at most ``max_size`` variables, in whole groups.

    The selected ones come first, by leverage. If they are too few, those that would enter next
    follow: a row stays zero while rho times its weight can cancel its product with H's factor.
    """
    S = solver.S
    leverage = solution.leverage[S.columns]
    scores = S.penalty.sum_by_group(leverage) / S.penalty.sizes
    is_candidate = scores > 0
    if len(solution.support) < max_size:
        products = S @ align_rows(solution.factor, solution.support, S.columns)
        norms = np.sqrt(np.vecdot(products, products))
        ranks = np.argsort(np.argsort(-S.penalty.bound_critical_rho(norms), kind="stable"))
        scores, is_candidate = np.where(is_candidate, scores, -ranks), np.ones(len(S), bool)
    candidates = np.flatnonzero(is_candidate)
    groups = candidates if S.penalty.groups is None else S.penalty.groups[candidates]
    _, first, groups, sizes = np.unique(groups, True, True, True)
    kept, remaining = [], max_size
    for group in np.argsort(-scores[candidates[first]], kind="stable"):
        if sizes[group] <= remaining:
            kept.append(group)
            remaining -= sizes[group]
    if max_size - remaining < solution.k:
        raise InputError(
            Parameter("max_features", max_size),
            f" cannot hold k={solution.k:g} variables in whole groups: the groups that enter "
            f"first have {sizes.min()} to {sizes.max()} variables.",
        )
    return S.columns[candidates[np.isin(groups, kept)]]


def search_support_size(
    solver: Solver,
    max_size: int,
    min_rho: float,
    start: Solution | None = None,
    limit_growth: bool = False,
) -> Solution:
    """Return a solution with 0.9 to 1 times ``max_size`` variables, or the one just past a jump.

    Coarse solves predict the size within a few percent, so the first full solve is usually in
    range. If it is not, more full solves narrow the bracket. With ``limit_growth``, the search
    also ends at a solve that `Solver.solve` stops with an infinite gap.
    """
    strengths, settings = solver.list_edge_strengths(), solver.settings
    if not len(strengths) or (max_size >= len(solver.S) and start is None):
        return solver.solve(min_rho)
    linked_count = round(settings.initial_linked_factor * max_size)
    rho = start.rho if start else solver.find_rho_for_count(linked_count)
    low, high = (fraction * max_size for fraction in settings.coarse_size_range)
    # Where every variable may be selected, the upper end needs no margin.
    high = max_size if max_size >= len(solver.S) else math.ceil(high)
    coarse = Bracket((low, high), min_rho, strengths, settings)
    estimate_size = partial(_estimate_support_size, solver)
    solve_coarse = partial(solver.solve_coarse, limit_growth=limit_growth)
    rho, start = coarse.predict_rho(solve_coarse, estimate_size, rho, start)
    if math.isinf(start.gap) and estimate_size(start) <= high:
        return start
    solve = partial(solver.solve, limit_growth=limit_growth)
    size_range = MIN_SIZE_FRACTION * max_size, max_size
    return Bracket(size_range, min_rho, strengths, settings, coarse.slope).find_solution(
        solve, lambda solution: len(solution.support), rho, start, settings.max_full_trials
    )


def _estimate_support_size(solver: Solver, coarse: Solution) -> int:
    """Predict the support size of a full solve from a coarse one.

    Most of the smallest leverages would end at zero. Among near ties, a coarse solution is a
    mixture of many solutions, of which a full solve keeps one: their mean size then predicts it.
    """
    leverage, settings = coarse.leverage[coarse.support], solver.settings
    if coarse.groups is not None:
        groups = coarse.groups[coarse.support]
        leverage = np.bincount(groups, leverage)[groups]
    cutoff = settings.compute_leverage_cutoff(solver.tol, coarse.k)
    counted = leverage > settings.coarse_leverage_factor * cutoff
    size = np.count_nonzero(counted)
    mean_size = _compute_mixture_weights(coarse.factor)[counted].sum()
    is_mixture = coarse.tau == 0 and size > settings.mixture_ratio * mean_size
    return max(round(mean_size if is_mixture else size), 1)


def _compute_mixture_weights(factor: np.ndarray) -> np.ndarray:
    """Return ``(H @ H)[j, j] / H[j, j]`` for ``H = factor @ factor.T``, relative to its maximum.

    If H is a mixture of solutions with disjoint supports, that is the weight of the one with j.
    A zero row has weight 1.
    """
    leverage, squares = np.vecdot(factor, factor), np.vecdot(factor @ (factor.T @ factor), factor)
    weights = np.divide(squares, leverage, out=np.zeros(len(factor)), where=leverage > 0)
    return np.where(leverage > 0, weights / (weights.max() or 1.0), 1.0)
