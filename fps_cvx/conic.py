"""Run SCS or Clarabel on a program, and certify its result."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .certificate import compute_shrink_factor
from .checks import check_count, check_number, check_square, check_symmetric
from .fantope import project_eigenvalues
from .messages import MessagePart, Parameter
from .penalties import L1, normalize_dual, project_dual
from .point import FantopePoint, find_connected_components
from .problem import Problem
from .solution import Solution, StoredDual, emit_solution_warnings

# SCS is limited by time. Clarabel needs about 30*p**4 bytes, and aborts Python without them.
MAX_SIZE = {"scs": 200, "clarabel": 60}
CONVERGENCE_HINT: tuple[MessagePart, ...] = (
    "Raise ",
    Parameter("tol"),
    ", try the other solver, or use fps_admm.",
)
SCS_INTERRUPTED = -5  # SCS catches Ctrl-C itself, and reports it as this status.


def solve(
    S: ArrayLike,
    k: float,
    rho: float,
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    tau: float = 0.0,
    support: ArrayLike | None = None,
    tol: float = 1e-6,
    solver: str = "scs",
    max_size: int | None = None,
) -> Solution:
    """Maximise ``<S,H> - rho*sum(abs(H)) - tau/2*sum(H**2)`` over the Fantope, with CVXPY.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        The trace of H, with ``0 < k <= p``.
    rho, tau : float
        The l1 penalty of (3), and the ridge penalty of (4).
    weights, groups : array, optional
        They replace ``sum(abs(H))`` by ``sum(w[g] * w[h] * norm(H[g, h]))`` over all ordered pairs
        of groups. ``groups`` has a label for each variable; without it, each is its own group.
        ``weights`` has a number for each group, in the labels' sorted order, by default the root
        of its size. A weight of zero leaves a group unpenalised.
    support : indices or mask, optional
        The variables that H may use, as in (22).
    tol : float
        The largest gap, relative to k times the strength of the weakest component. A variable is
        selected if the norm of its row of H is above ``10*tol*min(k, 1)`` (1e-3 at most).
    solver : {"scs", "clarabel"}
        The conic solver.
    max_size : int, optional
        The maximum variable count, instead of ``MAX_SIZE[solver]``.

    Returns
    -------
    Solution
        Made feasible, with its gap recomputed: the solver's own status is not used.

    Examples
    --------
    >>> S = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])
    >>> solution = solve(S, 1, 0.5)
    >>> solution.support, round(solution.objective, 4)
    (array([0, 1]), 0.7)
    """
    S = check_square("S", S)
    problem = Problem.from_arguments(
        len(S), k, rho, tau=tau, support=support, weights=weights, groups=groups
    )
    return emit_solution_warnings(
        solve_problem(S, problem, tol, solver, max_size), CONVERGENCE_HINT
    )


def solve_constrained(
    S: ArrayLike,
    k: float,
    radius: float,
    *,
    tol: float = 1e-6,
    solver: str = "scs",
    max_size: int | None = None,
) -> Solution:
    """Maximise ``<S,H>`` over the Fantope with ``sum(abs(H)) <= radius``, as in (14), with CVXPY.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        The trace of H, with ``0 < k <= p``.
    radius : float
        The bound on the l1 norm of H, at least k.
    tol, solver, max_size
        As in `solve`.

    Returns
    -------
    Solution
        Its ``rho`` is the multiplier of the constraint.

    Examples
    --------
    >>> S = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])
    >>> solution = solve_constrained(S, 1, 1.5)
    >>> round(solution.objective, 4), round(solution.rho, 4)
    (1.35, 0.7)
    """
    S = check_square("S", S)
    radius = check_number("radius", radius, minimum=-math.inf)
    problem = Problem.from_arguments(len(S), k, 0.0, radius=radius)
    return emit_solution_warnings(
        solve_problem(S, problem, tol, solver, max_size), CONVERGENCE_HINT
    )


def solve_problem(
    S: np.ndarray,
    problem: Problem,
    tol: float = 1e-6,
    solver: str = "scs",
    max_size: int | None = None,
) -> Solution:
    """Return the solution of a validated problem with any penalty, without emitting warnings."""
    tol = check_number("tol", tol, strict=True)
    columns = np.arange(len(S)) if problem.support is None else problem.support
    _check_size(len(columns), solver, max_size)
    block, block_problem = (
        problem.extract_block(check_symmetric("S", S)[0]),
        problem.restrict_to_support(),
    )

    solutions = []
    for H, rho, Z, n_iter in _iter_solver_runs(block, block_problem, tol, solver):
        solutions.append(_build_solution(block, replace(block_problem, rho=rho), H, Z, tol, n_iter))
        if solutions[-1].converged:
            break
    if not solutions:
        raise RuntimeError(
            f"solver={solver!r} returned no solution. Try the other solver, or fps_admm."
        )
    best = min(solutions, key=lambda solution: (not solution.converged, solution.gap))
    return replace(
        best.embed_columns(columns, len(S)), **replace(problem, rho=best.rho).get_solution_fields()
    )


def _check_size(p: int, solver: str, max_size: int | None) -> None:
    if solver not in MAX_SIZE:
        raise ValueError(f"solver must be 'scs' or 'clarabel', got solver={solver!r}.")
    max_size = MAX_SIZE[solver] if max_size is None else check_count("max_size", max_size)
    if p > max_size:
        raise ValueError(
            f"S has {p} variables, too many for {solver} (at most {max_size}). Use fps_admm, which "
            f"solves the same problem, or pass max_size={p} to override the limit."
        )


def _iter_solver_runs(
    S: np.ndarray, problem: Problem, tol: float, solver: str
) -> Iterator[tuple[np.ndarray, float, np.ndarray, int]]:
    """Yield ``(H, rho, Z, iterations)`` from solver runs at decreasing tolerances."""
    p = len(S)
    if p == 1:  # The Fantope is one point, and CVXPY takes no empty variable.
        yield np.array([[problem.k]]), problem.rho, np.zeros((1, 1)), 0
        return

    from .programs import build_program

    # The solvers' tolerances are partly absolute. No solution changes under a shift or a common
    # factor, nor one of (3) as rho grows past every entry, so normalize the scale to 1.
    S = S - np.median(S.diagonal()) * np.eye(p)
    is_plain_l1 = isinstance(problem.penalty, L1) and problem.penalty.weights is None
    scale = (
        max(np.abs(S).max(), problem.tau, 0.0 if is_plain_l1 else problem.constant_penalty) or 1.0
    )
    radius = problem.radius and min(problem.radius, 2 * p * problem.k)
    rho = min(problem.rho / scale, 2.0 if is_plain_l1 else math.inf)
    scaled_problem = replace(problem, rho=rho, tau=problem.tau / scale, radius=radius)
    program, H, get_multipliers = build_program(S / scale, scaled_problem)

    n_iter = 0
    for eps in sorted({max(tol / 100, 1e-13), max(tol / 1e4, 1e-13), 1e-13}, reverse=True):
        if solver == "scs":
            options = {"eps_abs": eps, "eps_rel": eps, "max_iters": 50_000}
        else:
            options = {"tol_gap_abs": eps, "tol_gap_rel": eps, "tol_feas": eps}
        # Problem.solve would warn or raise on a status, which the recomputed gap supersedes.
        data, chain, inverse = program.get_problem_data(solver.upper(), solver_opts=options)
        raw_result = chain.solve_via_data(program, data, warm_start=True, solver_opts=options)
        if solver == "scs" and raw_result["info"]["status_val"] == SCS_INTERRUPTED:
            raise KeyboardInterrupt
        result = chain.invert(raw_result, inverse)
        if not result.primal_vars:
            return
        program.unpack(result)
        n_iter += result.attr["num_iters"]
        multiplier, D = get_multipliers()
        rho = problem.rho if radius is None else float(multiplier * scale)
        Z = project_dual(problem.penalty, normalize_dual(problem.penalty, D * scale, rho))
        yield np.asarray(H.value), rho, Z, n_iter


def _build_solution(
    S: np.ndarray, problem: Problem, H: np.ndarray, Z: np.ndarray, tol: float, n_iter: int
) -> Solution:
    """Make a solver's H feasible and sparse, and measure its gap."""
    k, p, groups = problem.k, len(S), problem.penalty.groups
    threshold = min(10 * tol, 1e-3) * min(k, 1)
    norms = np.sqrt(problem.penalty.sum_by_group(np.square(H).sum(axis=1)))
    rows = np.flatnonzero((norms > threshold) | (norms >= np.sort(norms)[-math.ceil(k)]))
    H = H[np.ix_(rows, rows)]
    g, U = np.linalg.eigh(H)
    point = FantopePoint(p, rows, U * np.sqrt(project_eigenvalues(g, k)), np.zeros(len(rows)))
    point = point.split_blocks(
        find_connected_components(np.abs(H) > threshold / p), k, threshold / p
    )
    point = point.expand_to_groups(groups)
    ties = (
        point.find_tied_variables(groups)
        if problem.tau == 0 and problem.radius is None
        else rows[:0]
    )
    point = point.shrink_off_diagonal(compute_shrink_factor(point.block, problem))

    g = np.linalg.eigvalsh(problem.build_dual_matrix(S, Z))
    value = problem.evaluate_objective(S, point.H)
    gap = max(problem.compute_dual_bound(g) - value, 0.0)
    return Solution(
        **vars(point),
        **problem.get_solution_fields(),
        objective=value - problem.constant_penalty,
        gap=gap,
        n_iter=n_iter,
        converged=gap <= problem.compute_dense_tolerance(S, g, tol).tolerance,
        tied=len(ties) > 0,
        ties=ties,
        dual=StoredDual(Z),
    )
