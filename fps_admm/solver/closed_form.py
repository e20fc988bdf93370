"""The problems that need no ADMM iteration: a diagonal solution, and unpenalized PCA."""

import math
from typing import NamedTuple

import numpy as np

from fps_cvx.fantope import compute_top_k_weights, project_eigenvalues
from fps_cvx.point import FantopePoint
from fps_cvx.problem import EPS

from ..linalg.dense import compute_eigenpairs
from ..linalg.eigen import RitzPairs, build_basis, refine_orthogonality
from .spectrum import Precision, certify_spectrum, estimate_spectrum
from .subproblem import Subproblem

EMPTY_INDICES = np.zeros(0, np.intp)


class PrimalSolution(NamedTuple):
    """A feasible point and its value, in the units of the normalized S, and any tied variables."""

    point: FantopePoint
    value: float
    ties: np.ndarray


def solve_diagonal(subproblem: Subproblem) -> PrimalSolution:
    """Return the optimum where no variable is linked, or where k = p."""
    S, problem = subproblem.S, subproblem.problem
    if problem.tau == 0:
        variables, weights, ties = allocate_diagonal_weight(subproblem, EMPTY_INDICES, problem.k)
    else:
        weights = project_eigenvalues(S.diagonal, problem.k, problem.tau)
        variables, weights, ties = np.flatnonzero(weights), weights[weights > 0], EMPTY_INDICES
    inner = float(weights @ S.diagonal[variables])
    value = problem.combine_objective_terms(inner, 0.0, float(weights @ weights))
    point = FantopePoint(len(S), variables, np.zeros((len(variables), 0)), weights)
    return PrimalSolution(point, value, ties)


def allocate_diagonal_weight(
    subproblem: Subproblem, excluded: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put ``total`` weight on H's diagonal, at the other variables of largest variance.

    Returns them, their weights, and those among which a tie made the choice arbitrary. Duplicate
    columns get equal weights.
    """
    S, problem = subproblem.S, subproblem.problem
    order = S.rank_ungrouped_variables(excluded)
    variances = S.diagonal[order]
    count = min(max(math.ceil(total * (1 - 1e-12)), 1), len(order))
    last = variances[count - 1]
    rounding = 16 * EPS * (abs(last) + abs(S.shift) / S.unit)
    weights = np.zeros(len(order))
    weights[:count] = compute_top_k_weights(count, total)

    tie_rule = problem.compute_tolerance(np.zeros(len(S)), subproblem.tol, 0, 0.0, S.largest_entry)
    close = np.abs(variances - last) <= max(rounding, tie_rule.tolerance / problem.k)
    tied = np.ptp(weights[close]) > 1e-9
    equal = np.flatnonzero(np.abs(variances - last) <= rounding)
    if tied and len(equal) > 1:
        remaining = weights[equal].sum()
        weights[equal] = 0.0
        while remaining > 1e-12 * total and len(equal):
            covariances = np.abs(S.get_block(order[equal[:1]], order[equal[1:]])[0])
            variance = abs(S.source.diagonal[S.columns[order[equal[0]]]]) / S.unit
            copies = np.append(True, (covariances >= variance - rounding) & (covariances != 0))
            weights[equal[copies]] = min(remaining / copies.sum(), 1.0)
            remaining, equal = remaining - copies.sum(), equal[~copies]
    return order[weights > 0], weights[weights > 0], order[close] if tied else EMPTY_INDICES


def solve_unpenalized(subproblem: Subproblem) -> tuple[PrimalSolution, np.ndarray]:
    """Return the optimum at rho = 0 as Lemma 1 gives it, and upper bounds on S's eigenvalues.

    It is exact to rounding at any tolerance. Tied eigenvalues get equal weights.
    """
    S, problem = subproblem.S, subproblem.problem
    k, tau = problem.k, problem.tau
    if len(S) <= subproblem.settings.dense_bound_size:
        g, vectors = compute_eigenpairs(S.to_dense())
        upper = g
    else:
        upper, ritz = _find_leading_pairs(subproblem)
        vectors = refine_orthogonality(ritz.vectors)  # LOBPCG accumulates rounding errors.
        g = np.einsum("ij,ij->j", vectors, S @ vectors)
    weights = project_eigenvalues(g, k, tau) if tau else compute_top_k_weights(len(g), k)
    equal = np.abs(g - g[math.ceil(k) - 1]) <= subproblem.compute_stopping_rule(g).rounding / k
    tied = tau == 0 and np.ptp(weights[equal]) > 0
    if tied:
        weights[equal] = weights[equal].mean()

    factor = vectors[:, weights > 0] * np.sqrt(weights[weights > 0])
    point = FantopePoint(len(S), np.arange(len(S)), factor, np.zeros(len(S)))
    point = point.take_rows(point.leverage > 1e-28 * min(k, 1))
    value = problem.combine_objective_terms(float(g @ weights), 0.0, float(weights @ weights))
    return PrimalSolution(point, value, point.support if tied else EMPTY_INDICES), upper


def _find_leading_pairs(subproblem: Subproblem) -> tuple[np.ndarray, RitzPairs]:
    S = subproblem.S
    count = min(subproblem.settings.add_guard_vectors(2 * math.ceil(subproblem.problem.k)), len(S))
    start = build_basis(np.zeros((len(S), 1)), count)
    ritz = estimate_spectrum(S, start, subproblem, Precision(0.0, False))
    error = subproblem.compute_stopping_rule(ritz.values).rounding / 4
    for _ in range(10):  # The values converge before the vectors do.
        g = ritz.values[: ritz.vectors.shape[1]]
        residual = ritz.images - ritz.vectors * g
        has_weight = g >= subproblem.compute_threshold(ritz.values)
        if np.linalg.norm(residual[:, has_weight]) <= 1e4 * error:
            break
        ritz = estimate_spectrum(S, ritz.vectors, subproblem, Precision(-1.0, False))
    return certify_spectrum(S, ritz, subproblem, Precision(error, False))
