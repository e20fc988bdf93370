"""The solver's public functions."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fps_cvx import Solution
from fps_cvx.checks import check_number
from fps_cvx.solution import emit_solution_warnings

from ..linalg.matrix import SymmetricMatrix
from .search.path import iter_default_path, iter_path
from .search.radius import search_radius
from .search.support_size import search_max_features
from .solver import MAX_ITER, TOL, Solver


def solve(
    S: ArrayLike | SymmetricMatrix,
    k: float,
    rho: float,
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    tau: float = 0.0,
    support: ArrayLike | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    warm_start: Solution | None = None,
) -> Solution:
    """Maximize ``<S,H> - rho*sum(abs(H)) - tau/2*sum(H**2)`` over the Fantope, by ADMM.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        The trace of H, with ``0 < k <= p``.
    rho : float
        The l1 penalty of (3).
    weights, groups : array, optional
        They replace ``sum(abs(H))`` by ``sum(w[g] * w[h] * norm(H[g, h]))`` over all ordered pairs
        of groups. ``groups`` has a label for each variable; without it, each is its own group.
        ``weights`` has a number for each group, in the labels' sorted order, by default the square
        root of its size. A weight of zero leaves a group unpenalized.
    tau : float, default=0.0
        The ridge penalty of (4). Above zero, the solution is unique.
    support : indices or mask, optional
        The variables that H may use, as in (22).
    tol : float, default=1e-4
        The maximum duality gap, relative to k times the strength of the weakest component.
    max_iter : int, default=10000
        The iteration limit. A solve that reaches it emits a `ConvergenceWarning`, and returns a
        feasible point with its true gap.
    warm_start : Solution, optional
        The solution of a similar problem with the same p, from either back end.

    Returns
    -------
    Solution
        The optimum lies in ``[objective, objective + gap]``.

    Examples
    --------
    >>> from fps_admm import solve
    >>> S = [[2.0, 1.0, 0.1], [1.0, 2.0, 0.0], [0.1, 0.0, 1.0]]
    >>> solution = solve(S, k=1, rho=0.3)
    >>> solution.support.tolist(), round(solution.objective, 3), solution.converged
    ([0, 1], 2.4, True)
    """
    solver = Solver(
        S, k, weights=weights, groups=groups, tau=tau, support=support, tol=tol, max_iter=max_iter
    )
    return emit_solution_warnings(solver.solve(rho, warm_start))


def solve_constrained(
    S: ArrayLike | SymmetricMatrix,
    k: float,
    radius: float,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    warm_start: Solution | None = None,
) -> Solution:
    """Maximize ``<S,H>`` over the Fantope with ``sum(abs(H)) <= radius``, as in (14), by ADMM.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        The trace of H, with ``0 < k <= p``.
    radius : float
        The bound on the l1 norm of H, at least k.
    tol, max_iter, warm_start
        As in `solve`.

    Returns
    -------
    Solution
        Its ``rho`` is the Lagrange multiplier of the constraint.

    Examples
    --------
    >>> from fps_admm import solve_constrained
    >>> S = [[2.0, 1.0, 0.1], [1.0, 2.0, 0.0], [0.1, 0.0, 1.0]]
    >>> solution = solve_constrained(S, k=1, radius=1.5)
    >>> round(float(abs(solution.H).sum()), 2), round(solution.objective, 2)
    (1.5, 2.5)
    """
    solver = Solver(S, k, tol=tol, max_iter=max_iter)
    radius = check_number("radius", radius, minimum=-math.inf)
    return emit_solution_warnings(search_radius(solver, radius, warm_start))


def solve_path(
    S: ArrayLike | SymmetricMatrix,
    k: float,
    rhos: ArrayLike | None = None,
    *,
    n_rhos: int = 30,
    min_ratio: float = 0.01,
    max_features: int = 500,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    tau: float = 0.0,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    callback: Callable[[Solution], object] | None = None,
) -> list[Solution]:
    """Solve at a sequence of penalties, each from the solution at the next larger one.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        The trace of H, with ``0 < k <= p``.
    rhos : sequence of float, optional
        By default, a geometric grid that descends from the largest off-diagonal entry of S, where
        the solution is sparsest. On any correlation matrix that grid begins at a tie, which sets
        ``tied`` without a warning.
    n_rhos : int, default=30
        The length of the default grid.
    min_ratio : float, default=0.01
        The last value of the default grid over its first.
    max_features : int, default=500
        The default grid ends earlier, where about this many variables are selected.
    weights, groups, tau, tol, max_iter
        As in `solve`.
    callback : callable, optional
        Called with each solution as it is computed, in order of descending rho.

    Returns
    -------
    list of Solution
        In the order of ``rhos``.

    Examples
    --------
    >>> from fps_admm import solve_path
    >>> S = [[2.5, 1.0, 0.5], [1.0, 2.0, 0.4], [0.5, 0.4, 1.0]]
    >>> [len(solution.support) for solution in solve_path(S, k=1, rhos=[1.5, 0.7, 0.1])]
    [1, 2, 3]
    """
    solver = Solver(S, k, weights=weights, groups=groups, tau=tau, tol=tol, max_iter=max_iter)
    if rhos is None:
        path = iter_default_path(solver, n_rhos, min_ratio, max_features)
    elif np.ndim(rhos) != 1:
        raise ValueError(f"rhos must be a sequence of numbers, got shape {np.shape(rhos)}.")
    else:
        grid = [check_number("rhos", rho) for rho in np.asarray(rhos).tolist()]
        path = iter_path(solver, sorted(grid, reverse=True))

    solutions = []
    for solution in path:
        if rhos is not None or not solution.converged:
            emit_solution_warnings(solution)
        solutions.append(solution)
        if callback is not None:
            callback(solution)
    if rhos is None:
        return solutions
    return [solutions[i] for i in np.argsort(np.argsort(np.negative(grid), kind="stable"))]


def solve_max_features(
    S: ArrayLike | SymmetricMatrix,
    k: float,
    max_features: int,
    *,
    min_rho: float = 0.0,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    tau: float = 0.0,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> Solution:
    """Solve at a rho that selects at most ``max_features`` variables, and at least 0.9 as many.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        The trace of H, with ``0 < k <= p``.
    max_features : int
        The maximum support size, at least k.
    min_rho : float, default=0.0
        The lower limit of the search. If it selects few enough variables, the result is the
        solution there, however small its support.
    weights, groups, tau, tol, max_iter
        As in `solve`.

    Returns
    -------
    Solution
        Where the path jumps past ``max_features``, the variables of largest leverage just beyond
        the jump are kept, in whole groups. The result then solves (22) on them, at a lower rho if
        too few would be selected, and ``restricted_to`` lists them. The same holds where the last
        variables would enter only at the noise level: those that enter first are then kept.

    Examples
    --------
    >>> from fps_admm import solve_max_features
    >>> S = [[2.5, 1.0, 0.5], [1.0, 2.0, 0.4], [0.5, 0.4, 1.0]]
    >>> solve_max_features(S, k=1, max_features=2).support.tolist()
    [0, 1]
    """
    solver = Solver(S, k, weights=weights, groups=groups, tau=tau, tol=tol, max_iter=max_iter)
    return emit_solution_warnings(search_max_features(solver, max_features, min_rho))
