"""Exact rational arithmetic on small symmetric matrices, for the proofs of counterexamples."""

from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

EIGENVALUE_RADIUS = Fraction(1, 10**9)


def to_fractions(values: Any) -> np.ndarray:
    """Return an object array of the exact values of floats, integers or strings such as "0.7"."""
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=object))


def make_identity(p: int) -> np.ndarray:
    """Return the ``p x p`` identity matrix, as fractions."""
    return to_fractions(np.eye(p))


def count_eigenvalues_above(A: np.ndarray, threshold: Fraction | int) -> int:
    """Return how many eigenvalues of a symmetric matrix of fractions exceed ``threshold``.

    The Faddeev-LeVerrier recurrence gives the characteristic polynomial. All its roots are real,
    so Descartes' rule of signs counts the positive ones exactly.
    """
    identity = make_identity(len(A))
    shifted, product, coefficients = A - threshold * identity, 0 * identity, [Fraction(1)]
    for degree in range(1, len(A) + 1):
        product = shifted @ (product + coefficients[-1] * identity)
        coefficients.append(-product.trace() / degree)
    signs = [coefficient > 0 for coefficient in coefficients if coefficient]
    return sum(left != right for left, right in pairwise(signs))


def bound_eigenvalue(A: np.ndarray, rank: int) -> tuple[Fraction, Fraction]:
    """Return verified bounds on the ``rank``-th largest eigenvalue, for entries of order 1."""
    estimate = Fraction(np.linalg.eigvalsh(A.astype(float))[-rank])
    lower, upper = estimate - EIGENVALUE_RADIUS, estimate + EIGENVALUE_RADIUS
    if not count_eigenvalues_above(A, upper) < rank <= count_eigenvalues_above(A, lower):
        raise ArithmeticError(f"Eigenvalue {rank} is not within {EIGENVALUE_RADIUS} of {estimate}.")
    return lower, upper


def is_optimal(
    S: np.ndarray, rho: Fraction | int, H: np.ndarray, Z: np.ndarray, tau: Fraction | int = 0
) -> bool:
    """Return whether (H, Z) meets the KKT conditions of (3) or (4) exactly, for k = 1."""
    off_diagonal = H - np.diag(H.diagonal())
    gradient = S - rho * Z - tau * H
    return bool(
        all(np.array_equal(A, A.T) for A in (S, H, Z))
        and H.trace() == 1
        and count_eigenvalues_above(-H, 0) == 0
        and not Z.diagonal().any()
        and np.abs(Z).max() <= 1
        and (Z * H).sum() == np.abs(off_diagonal).sum()
        and count_eigenvalues_above(gradient, (gradient * H).sum()) == 0
    )


def is_unique_optimum(S: np.ndarray, rho: Fraction | int, H: np.ndarray, Z: np.ndarray) -> bool:
    """Return whether H is optimal in (3) for k = 1, and the top eigenvalue of S - rho*Z simple."""
    M = S - rho * Z
    return is_optimal(S, rho, H, Z) and count_eigenvalues_above(-M, -(M * H).sum()) == len(S) - 1


def prove_hypotheses(Sigma: np.ndarray, s: int, rho: Fraction) -> set[str]:
    """Return the hypotheses of Theorem 1 that provably hold for k = 1 and S = Sigma.

    Sigma must be zero between its first ``s`` variables and the others. The set is empty unless
    those variables are provably J.
    """
    block = Sigma[:s, :s]
    top_lower, top_upper = bound_eigenvalue(Sigma, 1)
    second_lower, second_upper = bound_eigenvalue(Sigma, 2)
    gap_lower, gap_upper = top_lower - second_upper, top_upper - second_lower
    # A simple top eigenvector is nonzero at i exactly if deleting i lowers the top eigenvalue.
    # If the block has that eigenvalue, the eigenvector is zero outside the block.
    minors = (np.delete(np.delete(Sigma, i, axis=0), i, axis=1) for i in range(s))
    if (
        gap_lower <= 0
        or Sigma[s:, :s].any()
        or any(count_eigenvalues_above(minor, top_lower) for minor in minors)
    ):
        return set()
    half_spread = (top_upper - bound_eigenvalue(block, s)[0]) / 2
    signs = np.sign(block)
    has_rank_one_signs = np.array_equal(signs * signs[0, 0], np.outer(signs[0], signs[0]))
    conditions = {
        "(7)": 4 * rho * s * (gap_upper + 8 * top_upper) < gap_lower**2,
        "(7')": 4 * rho * s * (gap_upper + 6 * half_spread) < gap_lower**2,  # 4*sqrt(2) < 6.
        "(9)": has_rank_one_signs and np.abs(block).min() > 2 * rho,
    }
    # There is no noise and no correlation with J, so the left sides of (LCC) and (6) are zero.
    return {"(SPS)", "(LCC)", "(6)"} | {name for name, holds in conditions.items() if holds}
