"""Theorem 1, deterministic support recovery, and the error bound (10)."""

import numpy as np
from scipy.linalg import block_diag

from ..models import Instance, spiked
from ..models.matrices import compute_spectrum
from .check import MIN_LEVERAGE, Check
from .claim import define_claim
from .counterexample_proofs import prove_false_negative, prove_false_positive
from .families import (
    THEOREM_1_HYPOTHESES,
    iter_planted_instances,
    iter_shifted_instances,
    make_noisy_toy,
    make_shifted_toy,
)


def assert_unique_solution_within_support(check: Check, instance: Instance) -> None:
    """Require (3) to have one solution, a rank-k projector supported within J."""
    H = check.solve_instance(instance)
    check.assert_support(H, instance.population.J, exactly=False)
    check.assert_close(
        "spectra of H and of a projector", compute_spectrum(H), np.arange(len(H)) < instance.k
    )
    witness = check.build_witness(instance)
    check.assert_true("the witness shows it unique", witness.valid)
    check.record_proof("the only solution is a projector within J", witness.proved)


def assert_exact_recovery(check: Check, instance: Instance) -> None:
    """Require the solution of (3) to have the support J."""
    J, witness = instance.population.J, check.build_witness(instance)
    check.assert_support(check.solve_instance(instance), J)
    check.record_proof(
        "the only solution is a projector with the support J",
        witness.proved and witness.certificate.proved_support == tuple(J),
    )


def compute_estimation_error(check: Check, instance: Instance) -> float:
    """Return the Frobenius distance from the solution to Pi."""
    return float(np.linalg.norm(check.solve_instance(instance) - instance.population.Pi))


@define_claim(
    "thm1.subset",
    "For a positive semidefinite Sigma, (SPS), (6) and (7) give one solution: a rank-k projector "
    "with no false positive.",
    iter_planted_instances,
)
def check_no_false_positives(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    assert_unique_solution_within_support(check, instance)


@check_no_false_positives.add_control
def show_false_positive_at_large_noise(check: Check) -> None:
    instance = make_noisy_toy(0.008, 0.004)
    check.require_hypotheses(instance.holds("(7)", "(LCC)"), not instance.holds("(6)"))
    check.assert_relation(
        "noise violates (6): leverage outside J",
        check.solve_instance(instance)[2, 2],
        ">",
        MIN_LEVERAGE,
    )


@check_no_false_positives.add_control
def show_false_positive_without_lcc(check: Check) -> None:
    V = np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]])
    Sigma = V @ np.array([[1, 0, 0], [0, 0.9, 0.2], [0, 0.2, 0.3]]) @ V.T
    instance = Instance(Sigma, Sigma, 1, 2e-5)
    check.require_hypotheses(instance.holds("PSD", "(SPS)", "(7)"), not instance.holds("(LCC)"))
    check.assert_relation(
        "no noise, but (LCC) fails: leverage outside J",
        check.solve_instance(instance)[2, 2],
        ">",
        MIN_LEVERAGE,
    )
    check.assert_true("the witness fails", not check.build_witness(instance).valid)


@check_no_false_positives.add_control
def show_false_positive_at_large_rho(check: Check) -> None:
    instance = make_noisy_toy(0, 0.71)
    check.require_hypotheses(instance.holds("(6)"), not instance.holds("(7)"))
    check.assert_relation(
        "rho violates (7): leverage outside J", check.solve_instance(instance)[2, 2], "=", 1
    )


@define_claim(
    "thm1.indefinite",
    "A shift of Sigma and S by a multiple of I changes no solution, so Theorem 1 holds for an "
    "indefinite Sigma if (7) holds for a shift that is positive semidefinite.",
    iter_planted_instances,
    verdict="false",
)
def check_shift_invariance(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    shift = instance.population.eigenvalues[0] * np.eye(len(instance.S))
    H = check.solve(instance.S - shift, instance.k, instance.rho).H
    check.assert_support(H, instance.population.J, exactly=False)
    check.assert_close("solutions before and after the shift", H, check.solve_instance(instance))


@check_shift_invariance.add_counterexample
def show_false_positive_after_shift(check: Check) -> None:
    check.assert_proof(prove_false_positive())
    instance = make_shifted_toy()
    check.require_hypotheses(instance.holds("(SPS)", "(6)", "(7)"))
    check.assert_relation(
        "toy - 1.78 I meets (6) and (7): leverage outside J",
        check.solve_instance(instance)[2, 2],
        "=",
        1,
    )


@define_claim(
    "thm1.repaired",
    "For any symmetric Sigma, (7) may be replaced by (7'): 4 rho s (1 + 4 sqrt2 h/gap) < gap, "
    "where 2h is the spread of Sigma_JJ's eigenvalues.",
    iter_shifted_instances,
)
def check_repaired_theorem(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds("(SPS)", "(6)", "(7')"))
    assert_unique_solution_within_support(check, instance)


@check_repaired_theorem.add_control
def show_repair_excludes_counterexample(check: Check) -> None:
    instance = make_shifted_toy()
    check.assert_relation(
        "toy - 1.78 I: rho against the limit of (7')",
        instance.rho,
        ">",
        instance.population.rho_max_repaired,
    )
    check.assert_relation("leverage outside J", check.solve_instance(instance)[2, 2], "=", 1)


@define_claim(
    "eq10",
    "(SPS) and rho >= |S - Sigma|_max give |H - Pi|_F <= 4 rho s/gap, for any k.",
    iter_planted_instances,
)
def check_error_bound(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds("(SPS)"), instance.rho >= instance.noise)
    check.assert_relation(
        "|H - Pi|_F",
        compute_estimation_error(check, instance),
        "<=",
        instance.population.error_bound(instance.rho),
    )


@check_error_bound.add_control
def show_error_at_noise_above_rho(check: Check) -> None:
    instance = make_noisy_toy(0.1, 0.001)
    check.require_hypotheses(instance.holds("(SPS)"), instance.rho < instance.noise)
    check.assert_relation(
        "noise above rho: |H - Pi|_F",
        compute_estimation_error(check, instance),
        ">",
        instance.population.error_bound(instance.rho),
    )


NOISE_CONTROL = define_claim("ctl.noise", "With noise 100 times rho, the error is beyond (10).")(
    show_error_at_noise_above_rho
)


@define_claim(
    "thm1.eq8", "With (8) and without (9), the support is exactly J.", iter_planted_instances
)
def check_recovery_under_eq8(check: Check, instance: Instance) -> None:
    check.require_hypotheses(
        instance.holds(*THEOREM_1_HYPOTHESES, "(8)"), not instance.holds("(9)")
    )
    assert_exact_recovery(check, instance)


@define_claim(
    "thm1.eq9",
    "With (9) and without (8), the support is exactly J, provided that sign(Sigma_JJ) is +bb', "
    "as it is for a positive semidefinite Sigma.",
    iter_planted_instances,
    verdict="false",
)
def check_recovery_under_eq9(check: Check, instance: Instance) -> None:
    check.require_hypotheses(
        instance.holds("(SPS)", "(6)", "(7')", "(9')"), not instance.holds("(8)")
    )
    assert_exact_recovery(check, instance)


@check_recovery_under_eq9.add_counterexample
def show_false_negative_at_negative_signs(check: Check) -> None:
    check.assert_proof(prove_false_negative())
    Sigma = block_diag(-np.array([[0.1, 1.1, 0.3], [1.1, 0.1, 0.301], [0.3, 0.301, 0.5]]), 0.0)
    instance = Instance(Sigma, Sigma, 1, 0.005)
    check.require_hypotheses(
        instance.holds("(SPS)", "(6)", "(7)", "(7')", "(9)"),
        not instance.holds("(9')"),
        instance.population.s == 3,
    )
    check.assert_relation(
        "signs -bb': leverage of a variable in J",
        check.solve_instance(instance)[2, 2],
        "<=",
        MIN_LEVERAGE,
        0,
    )


@check_recovery_under_eq8.add_control
@check_recovery_under_eq9.add_control
def show_weak_variable_missed(check: Check) -> None:
    Sigma = spiked(4, [1, 1, 0.005], 2)
    instance = Instance(Sigma, Sigma, 1, 0.01)
    check.require_hypotheses(
        instance.holds(*THEOREM_1_HYPOTHESES),
        not instance.holds("(8)"),
        not instance.holds("(9)"),
        instance.population.s == 3,
    )
    check.assert_relation(
        "neither (8) nor (9): leverage of a variable in J",
        check.solve_instance(instance)[2, 2],
        "<=",
        MIN_LEVERAGE,
        0,
    )
