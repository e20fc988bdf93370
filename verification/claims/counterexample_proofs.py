"""Exact proofs of the counterexamples to statements that are false as printed.

Each function returns the steps of one proof, with whether each holds. The numbers are the decimals
of docs/errata.md, as fractions, and not their nearest floats.
"""

from fractions import Fraction

import numpy as np

from .exact import (
    count_eigenvalues_above,
    is_optimal,
    is_unique_optimum,
    make_identity,
    prove_hypotheses,
    to_fractions,
)

TOY = to_fractions([["0.9", "0.8", 0], ["0.8", "0.9", 0], [0, 0, 1]])
PAIR_PROJECTOR = to_fractions([[1, 1, 0], [1, 1, 0], [0, 0, 0]]) / 2
THIRD_PROJECTOR = to_fractions(np.diag([0, 0, 1]))
PAIR_DUAL = to_fractions([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
TIE_RHO = Fraction("0.7")


def prove_false_positive(shift: str = "1.78", rho: str = "0.8") -> dict[str, bool]:
    """Prove that (7) admits a false positive on the toy matrix minus ``shift`` times I."""
    Sigma, exact_rho = TOY - Fraction(shift) * make_identity(3), Fraction(rho)
    hypotheses = prove_hypotheses(Sigma, 2, exact_rho)
    return {
        "J = {1,2}, with (SPS), (LCC), (6) and (7)": hypotheses >= {"(SPS)", "(LCC)", "(6)", "(7)"},
        "the only solution selects variable 3": is_unique_optimum(
            Sigma, exact_rho, THIRD_PROJECTOR, PAIR_DUAL
        ),
    }


def prove_false_negative(rho: str = "0.005") -> dict[str, bool]:
    """Prove that (9) admits a false negative when every entry of Sigma_JJ is negative."""
    Sigma = -to_fractions(
        [["0.1", "1.1", "0.3", 0], ["1.1", "0.1", "0.301", 0], ["0.3", "0.301", "0.5", 0], [0] * 4]
    )
    v, exact_rho = to_fractions([1, -1, 0, 0]), Fraction(rho)
    z = Fraction("0.0005") / exact_rho  # Makes row 3 of Sigma - rho*Z orthogonal to v.
    Z = to_fractions([[0, -1, z, 0], [-1, 0, -z, 0], [z, -z, 0, 0], [0] * 4])
    hypotheses = prove_hypotheses(Sigma, 3, exact_rho)
    return {
        "J = {1,2,3}, with (SPS), (LCC), (6), (7), (7') and (9)": hypotheses
        >= {"(SPS)", "(LCC)", "(6)", "(7)", "(7')", "(9)"},
        "the only solution omits variable 3": is_unique_optimum(
            Sigma, exact_rho, np.outer(v, v) / 2, Z
        ),
    }


def prove_ridge_changes_solution(penalty: str = "0.001") -> dict[str, bool]:
    """Prove that for S = I and ``rho = tau = penalty``, a sparse solution of (3) fails (4)."""
    S, rho = make_identity(3), Fraction(penalty)
    return {
        "a 1-sparse H solves (3)": is_optimal(S, rho, THIRD_PROJECTOR, 0 * S),
        "I/3 solves (4), which is strictly concave": rho > 0
        and is_optimal(S, rho, S / 3, 0 * S, tau=rho),
    }


def prove_solution_segment() -> dict[str, bool]:
    """Prove that both ends of a segment, and so all of it, solve (3) on the toy matrix."""
    ends = {"vv'": PAIR_PROJECTOR, "e_3 e_3'": THIRD_PROJECTOR}
    return {
        f"{name} solves (3) at rho = 0.7": is_optimal(TOY, TIE_RHO, H, PAIR_DUAL)
        for name, H in ends.items()
    }


def prove_forms_differ(radius: str = "1.5") -> dict[str, bool]:
    """Prove that at every rho, (3) on the toy matrix has a solution that does not solve (14).

    The rho at which one H is optimal form an interval. It is unbounded if H is diagonal, since no
    point of the Fantope has a smaller l1 norm.
    """
    midpoint, exact_radius = (PAIR_PROJECTOR + THIRD_PROJECTOR) / 2, Fraction(radius)
    return prove_solution_segment() | {
        "vv' solves (3) at rho = 0": is_optimal(TOY, 0, PAIR_PROJECTOR, PAIR_DUAL),
        "vv' is infeasible in (14)": np.abs(PAIR_PROJECTOR).sum() > exact_radius,
        "the midpoint is feasible in (14), and better than e_3 e_3'": np.abs(midpoint).sum()
        <= exact_radius
        and (TOY * midpoint).sum() > (TOY * THIRD_PROJECTOR).sum(),
    }


def prove_printed_rho_fails(n: int) -> dict[str, bool]:
    """Prove that the slides' penalty misses their rate for ``n`` Gaussian rows.

    Sigma, S and rho are divided by ``sqrt(log p/n)``, which changes no solution. If rho exceeds
    every off-diagonal ``|S_ij|``, every solution is diagonal. Chebyshev's inequality and a union
    bound give the probability, from the mean and variance of a Wishart matrix's entries.
    """
    p, s = 10, 4
    v = to_fractions([Fraction(1, 2)] * s + [0] * (p - s))
    Pi = np.outer(v, v)
    Sigma, rho = make_identity(p) + 3 * Pi, Fraction(4, 3)  # rho is lambda_1/gap.
    i, j = np.triu_indices(p, 1)
    means = Sigma[i, j] * (n - 1) / n
    variances = (Sigma[i, i] * Sigma[j, j] + Sigma[i, j] ** 2) * (n - 1) / n**2
    max_rate = (s * rho) ** 2 * 3 / n  # log(10) < 3.
    return {
        "lambda_1 = 4 with the projector Pi, and gap = 3": np.array_equal(Sigma @ v, 4 * v)
        and v @ v == 1
        and count_eigenvalues_above(Sigma, 1) == count_eigenvalues_above(-Sigma, -1) + 1 == 1,
        "every solution is diagonal with probability 1 - 100/n": means.max() < rho
        and (variances / (rho - means) ** 2).sum() <= Fraction(100, n),
        "a diagonal H has a squared error above n/120 times the printed rate": (
            2 * (Pi[i, j] ** 2).sum() > max_rate * n / 120
        ),
    }
