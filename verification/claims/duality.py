"""Duality and the KKT conditions, (17)-(21)."""

import math

import numpy as np

import fps_cvx

from ..models.matrices import (
    clear_diagonal,
    compute_eigengap,
    compute_l1_norm,
    compute_max_norm,
    compute_spectrum,
    evaluate_objective,
    maximize_over_fantope,
)
from .check import ROUNDING_TOL, VALUE_SOLVER_TOL, VALUE_TOL, Check
from .claim import define_claim, make_fixed_family
from .families import (
    iter_matrices,
    iter_penalized_problems,
    sample_fantope_point,
    sample_symmetric_matrix,
)
from .lemma1 import MIN_EIGENGAP

CYCLE = np.array([[0.0, 1, 0, -1], [1, 0, 1, 0], [0, 1, 0, 1], [-1, 0, 1, 0]])
CYCLE_SOLUTION = (np.eye(4) + CYCLE / math.sqrt(2)) / 4


def compute_fantope_maximum(M: np.ndarray, k: float) -> float:
    """Return the maximum of <M,H> over the Fantope."""
    return float(np.vdot(M, maximize_over_fantope(M, k)))


def assert_sign_conditions(
    check: Check, rho: float, H: np.ndarray, Z: np.ndarray, k: float
) -> None:
    """Require H and Z to be feasible, and to meet (19) and (20), which are also (27) and (28)."""
    check.assert_relation(
        "(19): rho * sum(|H| - Z*H)",
        rho * (compute_l1_norm(clear_diagonal(H)) - np.vdot(Z, H)),
        "<=",
        VALUE_TOL,
        0,
    )
    check.assert_relation("(20): largest |Z|", compute_max_norm(Z), "<=", 1, ROUNDING_TOL)
    check.assert_close(
        "Z and its transpose without the diagonal", Z, clear_diagonal(Z).T, ROUNDING_TOL
    )
    g = compute_spectrum(H)
    check.assert_close(
        "spectrum of H and one of the Fantope", [*g, g.sum()], [*g.clip(0, 1), k], ROUNDING_TOL
    )


@define_claim(
    "eq17-18",
    "The value of (3) is the least, over Z, of the top-k eigenvalue sum of S - rho*Z, less k*rho.",
    iter_penalized_problems,
)
def check_strong_duality(check: Check, S: np.ndarray, k: float, rho: float) -> None:
    solution = check.solve(S, k, rho, tol=VALUE_SOLVER_TOL)
    primal = evaluate_objective(S, rho, solution.H)
    check.assert_relation(
        "primal against dual",
        primal,
        "=",
        compute_fantope_maximum(S - rho * solution.Z, k) - k * rho,
    )
    check.assert_relation("reported objective", solution.objective, "=", primal, ROUNDING_TOL)
    Z = clear_diagonal(sample_symmetric_matrix(len(S), check.rng)).clip(-1, 1)
    check.assert_relation(
        "primal against a random dual",
        primal,
        "<=",
        compute_fantope_maximum(S - rho * Z, k) - k * rho,
    )


@check_strong_duality.add_control
def show_constant_term_required(check: Check) -> None:
    S = 2 * np.eye(4) + CYCLE
    solution = check.solve(S, 1, 0.5)
    excess = compute_fantope_maximum(S - 0.5 * solution.Z, 1) - evaluate_objective(
        S, 0.5, solution.H
    )
    check.assert_relation("value of (18) less that of (3), against k*rho", excess, "=", 0.5)


@define_claim(
    "eq19-21",
    "(H, Z) is optimal exactly when Z has H's signs and H is among the maximisers of "
    "<S - rho*Z, H>.",
    iter_penalized_problems,
)
def check_kkt_conditions(check: Check, S: np.ndarray, k: float, rho: float) -> None:
    solution = check.solve(S, k, rho, tol=VALUE_SOLVER_TOL)
    H, M = solution.H, S - rho * solution.Z
    check.assert_relation(
        "(21): <M,H> against its maximum", np.vdot(M, H), "=", compute_fantope_maximum(M, k)
    )
    assert_sign_conditions(check, rho, H, solution.Z, k)
    check.assert_true("certify accepts the pair", fps_cvx.certify(S, k, rho, H, solution.Z).optimal)

    # The converse: any other H loses exactly what it leaves of (19) and (21).
    random_point = sample_fantope_point(len(S), k, check.rng)
    sign_residual = rho * (
        compute_l1_norm(clear_diagonal(random_point)) - np.vdot(solution.Z, random_point)
    )
    residuals = sign_residual + compute_fantope_maximum(M, k) - np.vdot(M, random_point)
    loss = evaluate_objective(S, rho, H) - evaluate_objective(S, rho, random_point)
    check.assert_relation("a random H: loss against its residuals", loss, "=", residuals)


@check_kkt_conditions.add_control
def show_sign_condition_required(check: Check) -> None:
    S = 2 * np.eye(4) + CYCLE
    solution = check.solve(S, 1, 0.5)
    H = maximize_over_fantope(S - 0.5 * solution.Z, 1)
    label = "(21) without (19): value of a top projector of S - rho*Z"
    check.assert_relation(label, evaluate_objective(S, 0.5, H), "<", solution.objective - 0.01)
    check.assert_true("certify rejects it", not fps_cvx.certify(S, 1, 0.5, H, solution.Z).optimal)


@define_claim(
    "ex.highrank",
    "A signed 4-cycle has one solution, and its rank is above k.",
    make_fixed_family((1, 0.1), (1, 0.9), (2, 0.5)),
)
def check_high_rank_solution(check: Check, k: int, rho: float) -> None:
    S, H = np.pad(2 * np.eye(4) + CYCLE, (0, k - 1)), np.pad(CYCLE_SOLUTION, (0, k - 1))
    S[4:, 4:], H[4:, 4:] = 10, 1
    solution = check.solve(S, k, rho)
    check.assert_relation("rank against k", np.linalg.matrix_rank(solution.H, tol=1e-4), ">", k)
    check.assert_close("solution and closed form", solution.H, H)
    Z = np.pad(CYCLE, (0, k - 1))
    check.assert_true("certify finds it unique", fps_cvx.certify(S, k, rho, H, Z).unique)


@define_claim(
    "limit.rho",
    "Once rho passes every off-diagonal |S_ij|, H is diagonal. It marks the k largest variances "
    "if the k-th has no tie.",
    iter_matrices,
    verdict="needs a fix",
)
def check_large_rho_limit(check: Check, S: np.ndarray, k: float) -> None:
    D = np.diag(S.diagonal())
    check.require_hypotheses(k % 1 == 0)
    H = check.solve(S, k, 1.01 * compute_max_norm(clear_diagonal(S)) + MIN_EIGENGAP).H
    check.assert_close("H and its diagonal", clear_diagonal(H), 0)
    if compute_eigengap(D, int(k)) > MIN_EIGENGAP:
        check.assert_close("H and the indicator", H, maximize_over_fantope(D, k))


@check_large_rho_limit.add_counterexample
def show_tie_at_equal_variances(check: Check) -> None:
    S = np.array([[1, 0.5], [0.5, 1]])
    label = "a correlation matrix, rho = 10: I/2 against the optimum"
    check.assert_relation(
        label, evaluate_objective(S, 10, np.eye(2) / 2), "=", check.solve(S, 1, 10).objective
    )


@check_large_rho_limit.add_control
def show_dense_solution_at_smaller_rho(check: Check) -> None:
    H = check.solve(np.array([[1, 0.5], [0.5, 1]]), 1, 0.49).H
    check.assert_close("S_12 = 0.5, rho = 0.49: H and all entries 0.5", H, 0.5)
