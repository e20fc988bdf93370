"""Uniqueness through the elastic net: (4) and (27)-(30)."""

import numpy as np

import fps_admm
import fps_cvx

from ..models import Instance, pca, toy
from ..models.matrices import compute_eigengap, compute_spectrum, evaluate_objective
from .check import Check
from .claim import define_claim
from .counterexample_proofs import prove_ridge_changes_solution, prove_solution_segment
from .duality import assert_sign_conditions
from .families import THEOREM_1_HYPOTHESES, iter_penalized_problems, iter_planted_instances

# For the toy matrix at t = 0 and rho = 0.7, the solutions of (3) are the segment between these.
PAIR_PROJECTOR, THIRD_VARIABLE_PROJECTOR = pca(toy(0), 1), np.diag([0.0, 0, 1])
TIE_DUAL = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 0]])


@define_claim(
    "eq27-29",
    "For tau > 0, (4) has one solution: Z has its signs, and it is the projection of "
    "(S - rho*Z)/tau.",
    iter_penalized_problems,
)
def check_kkt_conditions(check: Check, S: np.ndarray, k: float, rho: float) -> None:
    tau = check.rng.uniform(0.5, 3)
    solution = check.solve(S, k, rho, tau=tau, tol=1e-10)
    H, Z = solution.H, solution.Z
    # The gap is at least tau/2 times the square of this distance.
    check.assert_close(
        "(29): H and the projection", H, fps_admm.project_fantope((S - rho * Z) / tau, k), 1e-4
    )
    assert_sign_conditions(check, rho, H, Z, k)
    check.assert_true("certify finds it unique", fps_cvx.certify(S, k, rho, H, Z, tau=tau).unique)


@define_claim(
    "ex.nonunique", "The toy matrix at t = 0 and rho = 0.7 has a whole segment of solutions."
)
def check_solution_segment(check: Check) -> None:
    optimum = check.solve(toy(0), 1, 0.7).objective
    for a in (0, 0.3, 1):
        H = a * PAIR_PROJECTOR + (1 - a) * THIRD_VARIABLE_PROJECTOR
        check.assert_relation(
            "value along the segment", evaluate_objective(toy(0), 0.7, H), "=", optimum
        )
        certificate = fps_cvx.certify(toy(0), 1, 0.7, H, TIE_DUAL)
        check.assert_true(
            "certify: optimal, but not unique", certificate.optimal and not certificate.unique
        )
    check.assert_relation("optimum", optimum, "=", 0.3)
    check.assert_proof(prove_solution_segment())
    check.assert_close(
        "(4) and the midpoint",
        check.solve(toy(0), 1, 0.7, tau=0.1).H,
        (PAIR_PROJECTOR + THIRD_VARIABLE_PROJECTOR) / 2,
    )


@check_kkt_conditions.add_control
def show_tie_without_ridge(check: Check) -> None:
    optimum = check.solve(toy(0), 1, 0.7).objective
    for H in (PAIR_PROJECTOR, THIRD_VARIABLE_PROJECTOR):
        check.assert_relation(
            "tau = 0: value of two different H", evaluate_objective(toy(0), 0.7, H), "=", optimum
        )


@define_claim(
    "eq30",
    "Under Theorem 1, (3) and (4) agree for tau up to the eigengap of (26), and differ for a "
    "larger tau.",
    iter_planted_instances,
)
def check_ridge_preserves_solution(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    population, H, witness = (
        instance.population,
        check.solve_instance(instance),
        check.build_witness(instance),
    )
    check.assert_close(
        "(3) and (4) at 0.99 of (30)",
        check.solve(instance.S, instance.k, instance.rho, tau=0.99 * witness.gap).H,
        H,
    )
    # At the upper limit (4) is degenerate, and slow to solve. There (29) decides.
    check.assert_close(
        "(3) and (29) at the top of (30)",
        fps_admm.project_fantope(witness.matrix / witness.gap, instance.k),
        H,
    )

    # Another dual might have a wider gap than the witness, but none exceeds this.
    max_kth_eigenvalue = (
        compute_spectrum(instance.S[np.ix_(population.J, population.J)])[instance.k - 1]
        + instance.rho * population.s
    )
    max_eigengap = max_kth_eigenvalue - np.delete(instance.S.diagonal(), population.J).max(
        initial=compute_spectrum(instance.S)[-1]
    )
    check.assert_different(
        "(3) and (4) beyond it",
        check.solve(instance.S, instance.k, instance.rho, tau=1.05 * max_eigengap, tol=1e-6).H,
        H,
    )


@check_ridge_preserves_solution.add_control
def show_large_ridge_changes_solution(check: Check) -> None:
    check.assert_relation(
        "toy, rho = 0.004, tau = 1: H_33", check.solve(toy(0), 1, 0.004, tau=1).H[2, 2], "=", 0.152
    )


@define_claim(
    "eq4.sparse",
    "A solution of (3) also solves (4) if its dual leaves an eigengap of at least tau. Being "
    "sparse is not enough.",
    iter_penalized_problems,
    verdict="false",
)
def check_eigengap_suffices(check: Check, S: np.ndarray, k: float, rho: float) -> None:
    check.require_hypotheses(k % 1 == 0)
    solution = check.solve(S, k, rho, tol=1e-10)
    gap = compute_eigengap(S - rho * solution.Z, int(k))
    check.require_hypotheses(0.05 < gap < np.inf)
    check.assert_close(
        "(3) and (4)", check.solve(S, k, rho, tau=gap / 2, tol=1e-10).H, solution.H, 1e-4
    )


@check_eigengap_suffices.add_counterexample
def show_sparsity_insufficient(check: Check) -> None:
    check.assert_proof(prove_ridge_changes_solution())
    S, penalty = np.eye(3), 1e-3
    value = evaluate_objective(S, penalty, THIRD_VARIABLE_PROJECTOR)
    check.assert_relation(
        "S = I: value of a 1-sparse H in (3)", value, "=", check.solve(S, 1, penalty).objective
    )
    ridge_solution = check.solve(S, 1, penalty, tau=penalty)
    check.assert_close("solution of (4) and I/p", ridge_solution.H, S / 3)
    check.assert_relation(
        "what that H loses in (4)",
        ridge_solution.objective - (value - penalty / 2),
        "=",
        penalty / 3,
    )
