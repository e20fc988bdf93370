"""The ADMM of Vu, Cho, Lei and Rohe (2013), dense and unoptimized: the fast solver's reference.

It splits H into two copies: X, which is constrained to the Fantope, and Y, which is penalized. The
dual D is the multiplier of ``X = Y``, and the step beta weights the augmented Lagrangian term.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from fps_cvx.fantope import project_fantope
from fps_cvx.penalties import normalize_dual
from fps_cvx.problem import Problem


def iterate_admm(
    S: np.ndarray, problem: Problem, beta: float, relaxation: float = 1.0
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield ``(X, Y, D)`` indefinitely, from ``Y = D = 0``."""
    S = S - np.eye(len(S)) * problem.diagonal_penalty  # On the diagonal, an l1 penalty is linear.
    Y, D = np.zeros_like(S), np.zeros_like(S)
    while True:
        A = (S - D + beta * Y) / (beta + problem.tau)
        X = project_fantope((A + A.T) / 2, problem.k)  # Lemma 1.
        W = D + beta * (relaxation * X + (1 - relaxation) * Y)
        D = problem.penalty.project_dual(W, problem.rho)  # For (3): clip to [-rho, rho].
        Y = (W - D) / beta  # The remainder. For (3): soft thresholding.
        yield X, Y, D


def solve(
    S: np.ndarray, problem: Problem, beta: float, *, tol: float = 1e-6, max_iter: int = 10_000
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return X, the sparse Y and X's duality gap, once that meets ``tol`` or at ``max_iter``."""
    for X, Y, D in islice(iterate_admm(S, problem, beta), max_iter):  # noqa: B007
        g = np.linalg.eigvalsh(
            problem.build_dual_matrix(S, normalize_dual(problem.penalty, D, problem.rho))
        )
        gap = problem.compute_dual_bound(g) - problem.evaluate_objective(S, X)
        if gap <= problem.compute_dense_tolerance(S, g, tol).tolerance:
            break
    return X, Y, gap
