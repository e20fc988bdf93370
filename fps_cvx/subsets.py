"""The convex relaxations of the best-subset problem that `fps_admm` takes its bounds from.

The problem is to choose s variables J, among them those in ``forced``, so that the k largest
eigenvalues of ``S[J, J]`` have the largest sum. Each relaxation replaces the choice by a vector z
with entries in [0, 1] that sum to s.
"""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np

from .programs import build_fantope_constraints


def solve_spectral_relaxation(S: np.ndarray, k: int, s: int, forced: Sequence[int] = ()) -> float:
    """Return the largest ``<S,H>`` with ``0 <= H <= diag(z)`` and ``tr H = k``."""
    z, selection_constraints = _build_selection_variable(len(S), s, forced)
    H = cp.Variable(S.shape, symmetric=True)
    constraints = [*selection_constraints, H >> 0, H << cp.diag(z), cp.trace(H) == k]
    return _maximize_objective(cp.sum(cp.multiply(S, H)), constraints)


def solve_covering_relaxation(A: np.ndarray, k: int, s: int, forced: Sequence[int] = ()) -> float:
    """Return the largest ``sum(a_j' X_j a_j)`` with ``0 <= X_j <= P`` and ``tr X_j <= z_j``.

    Here ``S = A A'``, the a_j are the rows of A, and P is in the Fantope. For a subset, P is the
    projector on its k leading scores, and X_j that on ``P a_j`` for each member j.
    """
    z, constraints = _build_selection_variable(len(A), s, forced)
    P = cp.Variable((A.shape[1],) * 2, symmetric=True)
    X = [cp.Variable(P.shape, symmetric=True) for _ in A]
    for j, X_j in enumerate(X):
        constraints += [X_j >> 0, X_j << P, cp.trace(X_j) <= z[j]]
    value = cp.sum(cp.hstack([a @ X_j @ a for a, X_j in zip(A, X, strict=True)]))
    return _maximize_objective(value, [*constraints, *build_fantope_constraints(P, k)])


def solve_row_relaxation(S: np.ndarray, k: int, s: int, forced: Sequence[int] = ()) -> float:
    """Return the largest ``sum(S_ii*h_i + r_i*g_i)`` with ``g**2 <= h*(z - h)`` and ``sum(h) = k``.

    r_i is the length of the s - 1 largest off-diagonal entries in row i of S. For a subset, h_i is
    the diagonal entry in row i of its projector, and g_i the length of the rest of that row.
    """
    z, selection_constraints = _build_selection_variable(len(S), s, forced)
    squares = np.sort((S - np.diag(S.diagonal())) ** 2, axis=1)[:, ::-1]
    r = np.sqrt(squares[:, : s - 1].sum(axis=1))
    h, g = cp.Variable(len(S)), cp.Variable(len(S))
    cones = cp.norm(cp.vstack([2 * g, 2 * h - z]), axis=0) <= z
    return _maximize_objective(
        S.diagonal() @ h + r @ g, [*selection_constraints, cones, cp.sum(h) == k]
    )


def maximize_dominance_margin(M: np.ndarray, s: int) -> float:
    """Return the largest margin of M's diagonal dominance on s variables, over weights x.

    It is the minimum, over rows i, of ``M_ii*x_i`` minus the s - 1 largest other ``|M_ij|*x_j``.
    The weights sum to 1. If the margin is positive for ``M = t*I - S``, no subset has an
    eigenvalue of t or more.
    """
    x, margin = cp.Variable(len(M), nonneg=True), cp.Variable()
    off_diagonal_magnitudes = np.abs(M - np.diag(M.diagonal()))
    off_diagonal_sums = [
        cp.sum_largest(cp.multiply(row, x), s - 1) if s > 1 else 0
        for row in off_diagonal_magnitudes
    ]
    rows = [
        M[i, i] * x[i] - off_diagonal_sum >= margin
        for i, off_diagonal_sum in enumerate(off_diagonal_sums)
    ]
    return _maximize_objective(margin, [cp.sum(x) == 1, *rows])


def _build_selection_variable(
    p: int, s: int, forced: Sequence[int]
) -> tuple[cp.Variable, list[cp.Constraint]]:
    z = cp.Variable(p)
    return z, [z >= np.isin(np.arange(p), forced).astype(float), z <= 1, cp.sum(z) == s]


def _maximize_objective(objective: cp.Expression, constraints: list[cp.Constraint]) -> float:
    return float(cp.Problem(cp.Maximize(objective), constraints).solve("CLARABEL"))
