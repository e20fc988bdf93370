"""The constrained form (14), and its equivalence with (3)."""

import numpy as np

import fps_cvx

from ..models import toy
from ..models.matrices import clear_diagonal, compute_l1_norm, compute_max_norm, evaluate_objective
from .check import ROUNDING_TOL, VALUE_SOLVER_TOL, Check
from .claim import define_claim
from .counterexample_proofs import prove_forms_differ
from .duality import compute_fantope_maximum
from .elastic_net import PAIR_PROJECTOR, THIRD_VARIABLE_PROJECTOR
from .families import (
    iter_constrained_problems,
    iter_matrices,
    iter_penalized_problems,
    sample_fantope_point,
)


@define_claim(
    "eq14.feasible",
    "(14) and (15) are feasible exactly when R >= k. At R = k, only diagonal H remain.",
    iter_matrices,
    verdict="needs a fix",
)
def check_feasibility(check: Check, S: np.ndarray, k: float) -> None:
    solution = check.solve_constrained(S, k, k, tol=VALUE_SOLVER_TOL)
    check.assert_relation(
        "R = k: optimum against the best diagonal H",
        solution.objective,
        "=",
        compute_fantope_maximum(S - clear_diagonal(S), k),
    )
    check.assert_close("R = k: H and its diagonal", clear_diagonal(solution.H), 0)
    check.assert_relation(
        "|H|_1 of a random point of the Fantope",
        compute_l1_norm(sample_fantope_point(len(S), k, check.rng)),
        ">=",
        k,
    )


@check_feasibility.add_counterexample
def show_small_radius_infeasible(check: Check) -> None:
    check.assert_rejected(
        "k = 1, R = 0.99", "radius", lambda: check.solve_constrained(toy(0), 1, 0.99)
    )


@define_claim(
    "equiv.pen2con", "A solution H of (3) solves (14) at R = |H|_1.", iter_penalized_problems
)
def check_penalized_solves_constrained(check: Check, S: np.ndarray, k: float, rho: float) -> None:
    H = check.solve(S, k, rho, tol=VALUE_SOLVER_TOL).H
    optimum = check.solve_constrained(
        S, k, max(compute_l1_norm(H), k), tol=VALUE_SOLVER_TOL
    ).objective
    check.assert_relation("<S,H> against the optimum of (14)", np.vdot(S, H), "=", optimum)


@check_penalized_solves_constrained.add_control
def show_other_radius_differs(check: Check) -> None:
    H = check.solve(toy(0), 1, 0.8).H
    optimum = check.solve_constrained(
        toy(0), 1, compute_l1_norm(H) + 0.5, tol=VALUE_SOLVER_TOL
    ).objective
    check.assert_relation(
        "R = |H|_1 + 0.5: <S,H> against the optimum", np.vdot(toy(0), H), "<", optimum - 0.01
    )


@define_claim(
    "equiv.con2pen",
    "A solution of (14) solves (3) at the constraint's multiplier; for R = k, at the largest "
    "off-diagonal |S_ij|.",
    iter_constrained_problems,
)
def check_constrained_solves_penalized(check: Check, S: np.ndarray, k: float, R: float) -> None:
    solution = check.solve_constrained(S, k, R, tol=VALUE_SOLVER_TOL)
    rho = solution.rho if k < R else compute_max_norm(clear_diagonal(S))
    optimum = check.solve(S, k, rho, tol=VALUE_SOLVER_TOL).objective
    check.assert_relation(
        "its value in (3), against the optimum",
        evaluate_objective(S, rho, solution.H),
        "=",
        optimum,
    )
    check.assert_relation("|H|_1 against R", compute_l1_norm(solution.H), "<=", R, ROUNDING_TOL)


@check_constrained_solves_penalized.add_control
def show_other_rho_differs(check: Check) -> None:
    H = check.solve_constrained(toy(0), 1, 1.5).H
    value, optimum = evaluate_objective(toy(0), 0.6, H), check.solve(toy(0), 1, 0.6).objective
    check.assert_relation(
        "rho = 0.6 for the multiplier 0.7: value in (3)", value, "<", optimum - 0.01
    )


@define_claim(
    "equiv.converse",
    "At the multiplier of (14), a solution of (3) solves (14) if (3) has no other solution.",
    iter_constrained_problems,
    verdict="false",
)
def check_converse(check: Check, S: np.ndarray, k: float, R: float) -> None:
    check.require_hypotheses(k < R)
    constrained = check.solve_constrained(S, k, R, tol=1e-10)
    solution = check.solve(S, k, constrained.rho, tol=1e-10)
    check.require_hypotheses(fps_cvx.certify(S, k, constrained.rho, solution.H, solution.Z).unique)
    # An error in the multiplier moves H by as much, times the slope of the path.
    check.assert_close("solutions of (3) and (14)", solution.H, constrained.H, 1e-3)
    check.assert_relation("|H|_1 against R", compute_l1_norm(solution.H), "<=", R, 1e-3)


@check_converse.add_counterexample
def show_converse_fails_at_tie(check: Check) -> None:
    check.assert_proof(prove_forms_differ())
    S, constrained = toy(0), check.solve_constrained(toy(0), 1, 1.5)
    check.assert_relation("toy, R = 1.5: the multiplier", constrained.rho, "=", 0.7, 1e-4)
    check.assert_close(
        "solution of (14) and the midpoint",
        constrained.H,
        (PAIR_PROJECTOR + THIRD_VARIABLE_PROJECTOR) / 2,
    )
    for H in (PAIR_PROJECTOR, THIRD_VARIABLE_PROJECTOR):
        check.assert_relation(
            "value in (3) of each end",
            evaluate_objective(S, 0.7, H),
            "=",
            check.solve(S, 1, 0.7).objective,
        )
    check.assert_relation(
        "one end is outside the ball: |H|_1", compute_l1_norm(PAIR_PROJECTOR), ">", 1.5
    )
    check.assert_relation(
        "the other is not optimal: <S,H>",
        np.vdot(S, THIRD_VARIABLE_PROJECTOR),
        "<",
        constrained.objective - 0.1,
    )
