"""Check any pair (H, Z) for optimality, with dense linear algebra."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from .checks import check_number, check_square, check_symmetric
from .fantope import project_fantope
from .intervals import IntervalArray, ProofError, add_rounding_error, bound_frobenius_norm
from .messages import FitWarning, emit_warning
from .penalties import GroupLasso, project_dual
from .problem import Problem
from .rigorous import bound_distance, compute_leading_factor, find_nonzero_rows, prove_bounds
from .solution import Solution

MAX_SYSTEM_ENTRIES = 1_000_000  # Of the linear system that decides uniqueness.


class ProofWarning(FitWarning):
    """A rigorous certificate could not be established, so its bounds are infinite."""


@dataclass(frozen=True)
class Certificate:
    """What a pair (H, Z) shows about the optimum.

    Attributes
    ----------
    objective, upper : float
        The optimum lies between them. They are taken at the nearest feasible pair, so this holds
        whatever H and Z were.
    gap : float
        ``upper - objective``, or infinity if the pair is not feasible.
    scale : float
        What ``tol`` is relative to: k times the strength of the weakest component.
    primal_residual : float
        How far H is from symmetric, from the Fantope, and from the radius or the support.
    dual_residual : float
        How far Z is from symmetric with a zero diagonal and entries in [-1, 1]: (20), (28).
        With groups, from blocks of Frobenius norm at most 1.
    sign_residual : float
        The penalty minus its linearization at Z: in (3), ``rho * sum(abs(H) - Z*H)`` off the
        diagonal. It is zero exactly when (19) or (27) holds. For (14) it includes rho times the
        unused radius.
    spectral_residual : float
        How far H is below the maximum in (21) or (29). With ``sign_residual`` it sums to the gap.
    feasible : bool
        Both the primal and the dual residual are within ``tol``.
    optimal : bool
        The gap is within ``tol * scale``, or within rounding.
    unique : bool
        The pair shows that the problem has one solution. False means "not shown".
    distance_bound : float
        An upper bound on the Frobenius distance from H to every optimum. It is infinite unless
        ``tau > 0`` or the dual matrix has an eigengap at k.
    proved_support : tuple of int
        Variables that every optimum selects. The list need not be complete.
    proved : bool
        Whether ``objective``, ``upper``, ``gap``, ``distance_bound`` and ``proved_support``
        account for every rounding error. The other attributes never do.
    """

    objective: float
    upper: float
    gap: float
    scale: float
    primal_residual: float
    dual_residual: float
    sign_residual: float
    spectral_residual: float
    feasible: bool
    optimal: bool
    unique: bool
    distance_bound: float = math.inf
    proved_support: tuple[int, ...] = field(default=(), repr=False)
    proved: bool = False


def certify(
    S: ArrayLike,
    k: float,
    rho: float,
    H: ArrayLike,
    Z: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    tau: float = 0.0,
    radius: float | None = None,
    support: ArrayLike | None = None,
    tol: float = 1e-6,
    rigorous: bool = False,
) -> Certificate:
    """Check a primal and a dual matrix, from any source, by the KKT conditions and the gap.

    Parameters
    ----------
    S : array of shape (p, p)
        Symmetric up to rounding; it may be indefinite.
    k, rho, weights, groups, tau, support
        The problem, as in `solve`.
    H, Z : array of shape (p, p)
        The primal and the dual matrix. They need not be feasible.
    radius : float, optional
        Selects (14), whose multiplier is then ``rho``.
    tol : float
        The tolerance of ``feasible``, ``optimal`` and ``unique``.
    rigorous : bool
        Account for every rounding error, so that the bounds provably hold for exactly these
        float64 inputs. If the proof fails, a `ProofWarning` is emitted and they are infinite.

    Returns
    -------
    Certificate
        Bounds on the optimum and on the distance to it, and the KKT residuals.

    Examples
    --------
    >>> S = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])
    >>> H = np.array([[0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.0, 0.0, 0.0]])
    >>> Z = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
    >>> certificate = certify(S, 1, 0.5, H, Z, rigorous=True)
    >>> certificate.objective < 0.7 < certificate.upper, certificate.gap < 1e-13
    (True, True)
    >>> certificate.proved_support
    (0, 1)
    """
    input_S = check_square("S", S).astype(float, copy=False)
    S = check_symmetric("S", S).array
    full_problem = Problem.from_arguments(
        len(S), k, rho, tau=tau, radius=radius, support=support, weights=weights, groups=groups
    )
    tol = check_number("tol", tol, strict=True)
    H, Z = _check_same_shape("H", H, S), _check_same_shape("Z", Z, S)
    problem, extract_block = full_problem.restrict_to_support(), full_problem.extract_block
    if not math.isfinite(4 * len(S) * problem.rho * float(np.max(problem.penalty.scales))):
        raise ValueError(
            f"rho={problem.rho:g} times the largest squared weight is too large: "
            "the objective overflows float64."
        )

    primal_residual = _compute_primal_residual(H, full_problem)
    repaired_H, repaired_Z = extract_block(H), project_dual(problem.penalty, extract_block(Z))
    dual_residual = float(np.abs(extract_block(Z) - repaired_Z).max())
    if primal_residual > 1e-13:  # Projecting a feasible H would only add rounding, times rho.
        repaired_H = project_fantope((repaired_H + repaired_H.T) / 2, problem.k)
        factor = compute_shrink_factor(repaired_H, problem)
        repaired_H = factor * repaired_H + (1 - factor) * np.diag(repaired_H.diagonal())

    certificate, leading_factor = _evaluate_pair(
        extract_block(S), problem, repaired_H, repaired_Z, primal_residual, dual_residual, tol
    )
    if rigorous:  # Symmetrizing S rounds it, so the proof starts from the caller's array.
        certificate = _prove_pair(
            certificate, extract_block(input_S), problem, repaired_H, repaired_Z, leading_factor
        )

    # So far the certificate concerns the repaired H, and the support's own indices.
    indices = np.arange(len(S)) if full_problem.support is None else full_problem.support
    repair = H.copy()
    repair[np.ix_(indices, indices)] -= repaired_H
    distance = add_rounding_error(certificate.distance_bound + bound_frobenius_norm(repair), 2)
    selected = np.union1d(indices[list(certificate.proved_support)], find_nonzero_rows(H, distance))
    return replace(certificate, distance_bound=distance, proved_support=tuple(selected.tolist()))


def certify_solution(
    S: ArrayLike, solution: Solution, *, tol: float = 1e-6, rigorous: bool = False
) -> Certificate:
    """Call `certify` on the H and Z of a solution, for the problem that the solution records.

    Parameters
    ----------
    S : array of shape (p, p)
        The matrix that was solved.
    solution : Solution
        From either back end.
    tol, rigorous
        As in `certify`.

    Returns
    -------
    Certificate
        For (22), on the variables ``solution.restricted_to``, where that is set.

    Examples
    --------
    >>> from fps_cvx import solve
    >>> S = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])
    >>> certify_solution(S, solve(S, 1, 0.5), rigorous=True).proved_support
    (0, 1)
    """
    return certify(
        S,
        solution.k,
        solution.rho,
        solution.H,
        solution.Z,
        weights=solution.weights,
        groups=solution.groups,
        tau=solution.tau,
        radius=solution.radius,
        support=solution.restricted_to,
        tol=tol,
        rigorous=rigorous,
    )


def _evaluate_pair(
    S: np.ndarray,
    problem: Problem,
    H: np.ndarray,
    Z: np.ndarray,
    primal_residual: float,
    dual_residual: float,
    tol: float,
) -> tuple[Certificate, np.ndarray]:
    """Return the floating-point certificate of a repaired pair, and `compute_leading_factor`."""
    g, vectors = np.linalg.eigh(problem.build_dual_matrix(S, Z))
    value, bound = problem.evaluate_objective(S, H), float(problem.compute_dual_bound(g))
    penalty = (
        problem.penalty.evaluate_matrix(H) if problem.radius is None else problem.radius - problem.k
    )
    sign_residual = problem.rho * (penalty - float(np.vdot(problem.penalty.scales * Z, H)))
    spectral_residual = max(bound - value - sign_residual, 0.0)
    scale, rounding, tolerance = problem.compute_dense_tolerance(S, g, tol)
    feasible = max(primal_residual, dual_residual) <= tol
    repaired_gap = max(bound - value, 0.0)
    gap = repaired_gap if feasible else math.inf
    optimal = gap <= tolerance

    # A gap that rounds to zero does not put H at the optimum, so the rounding term is added.
    distance = math.inf
    if math.isfinite(repaired_gap + spectral_residual + rounding / problem.k):
        distance = bound_distance(
            IntervalArray(g[::-1], np.full(len(g), rounding / problem.k)),
            problem.k,
            Fraction(problem.tau),
            Fraction(repaired_gap + rounding),
            Fraction(spectral_residual + rounding),
        )
    leading_factor = compute_leading_factor(g, vectors, problem)
    is_required = np.square(leading_factor).sum(axis=1) > repaired_gap + rounding
    certificate = Certificate(
        objective=value - problem.constant_penalty,
        upper=bound - problem.constant_penalty,
        gap=gap,
        scale=scale,
        primal_residual=primal_residual,
        dual_residual=dual_residual,
        sign_residual=max(sign_residual, 0.0),
        spectral_residual=spectral_residual,
        feasible=feasible,
        optimal=optimal,
        unique=optimal and _is_solution_unique(problem, g, vectors, Z, max(gap, rounding), scale),
        distance_bound=distance,
        proved_support=tuple(np.flatnonzero(is_required).tolist()),
    )
    return certificate, leading_factor


def _prove_pair(
    certificate: Certificate,
    S: np.ndarray,
    problem: Problem,
    H: np.ndarray,
    Z: np.ndarray,
    leading_factor: np.ndarray,
) -> Certificate:
    """Return ``certificate`` with proved bounds, or with infinite ones if the proof fails."""
    try:
        bounds = prove_bounds(S, problem, H, Z, leading_factor)
    except ProofError as error:
        emit_warning(ProofWarning(f"rigorous=True proved no finite bounds, because {error}."))
        return replace(
            certificate,
            objective=-math.inf,
            upper=math.inf,
            gap=math.inf,
            optimal=False,
            unique=False,
            distance_bound=math.inf,
            proved_support=(),
        )
    return replace(
        certificate,
        objective=bounds.lower,
        upper=bounds.upper,
        gap=bounds.gap if certificate.feasible else math.inf,
        distance_bound=bounds.distance,
        proved_support=tuple(bounds.required_indices.tolist()),
        proved=True,
    )


def compute_shrink_factor(H: np.ndarray, problem: Problem) -> float:
    """Return the largest factor, up to 1, on H's off-diagonal that keeps H in the l1 ball."""
    if problem.radius is None:
        return 1.0
    off_diagonal_norm, max_norm = problem.penalty.evaluate_matrix(H), problem.radius - problem.k
    return max_norm / off_diagonal_norm if off_diagonal_norm > max_norm else 1.0


def _check_same_shape(name: str, A: ArrayLike, S: np.ndarray) -> np.ndarray:
    array = check_square(name, A).astype(float, copy=False)
    if array.shape != S.shape:
        raise ValueError(f"{name} must have the shape of S, {S.shape}, got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but it has a NaN or an infinity.")
    return array


def _compute_primal_residual(H: np.ndarray, problem: Problem) -> float:
    g = np.linalg.eigvalsh((H + H.T) / 2)
    trace_error = abs(float(np.trace(H)) / problem.k - 1)
    violations = [np.abs(H - H.T).max(), -g[0], g[-1] - 1, trace_error, 0.0]
    if problem.radius is not None:
        violations.append(float(np.abs(H).sum()) / problem.radius - 1)
    if problem.support is not None:
        violations.append(np.abs(np.delete(H, problem.support, axis=0)).max(initial=0.0))
    return float(max(violations))


def _is_solution_unique(
    problem: Problem, g: np.ndarray, vectors: np.ndarray, Z: np.ndarray, gap: float, scale: float
) -> bool:
    """Return whether only one H can meet the KKT conditions together with this Z.

    By (21), solutions differ only within the eigenspace of ``S - rho*Z`` at its k-th eigenvalue.
    By (19), they are zero wherever ``|Z_ij| < 1``. If those zeros and the trace leave no direction
    in that eigenspace, there is one solution. The pair is exact only up to its gap, so values
    within the square root of the relative gap count as equal, which errs towards False.
    """
    if problem.tau > 0:
        return True
    k, unit = problem.k, max(scale, gap) or 1.0
    relative_error = min(3 * math.sqrt(gap / unit), 1.0)
    eigenvalue_tol = max(relative_error * unit / k, 10 * gap / min(k, 1))
    kth_eigenvalue = g[-math.ceil(k)]
    U = vectors[:, np.abs(g - kth_eigenvalue) <= eigenvalue_tol]
    multiplicity = U.shape[1]
    if (
        multiplicity == 1
        or np.count_nonzero(g > kth_eigenvalue + eigenvalue_tol) + multiplicity == k
    ):
        return True

    a, b = np.triu_indices(multiplicity)
    if len(a) ** 2 > MAX_SYSTEM_ENTRIES:
        return False
    groups = problem.penalty.groups
    norms = np.abs(Z) if groups is None else GroupLasso(groups).compute_critical_rho(Z)
    slack = problem.rho * problem.penalty.scales * (1 - norms)
    i, j = np.nonzero(np.triu(slack > eigenvalue_tol, 1))
    norms = np.linalg.norm(U, axis=1)
    order = np.argsort(-norms[i] * norms[j])[: MAX_SYSTEM_ENTRIES // len(a)]
    i, j = i[order], j[order]
    if len(i) + 2 < len(a):
        return False
    equations = [U[i][:, a] * U[j][:, b] + U[i][:, b] * U[j][:, a], [a == b]]
    if problem.radius is not None and problem.rho > eigenvalue_tol:  # Tight, so <Z,H> = R - k.
        equations.append([(U.T @ Z @ U)[a, b]])
    # The error of an eigenspace is inversely proportional to its spectral separation.
    separation = np.abs(g - kth_eigenvalue).min(
        where=np.abs(g - kth_eigenvalue) > eigenvalue_tol, initial=unit / k
    )
    error = max(relative_error * unit / k / separation, 1e-6)
    return bool(np.linalg.matrix_rank(np.vstack(equations), tol=error) == len(a))
