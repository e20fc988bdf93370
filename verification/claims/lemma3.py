"""The witness (23)-(26), and Lemma 3 with (31)-(33)."""

import math
from dataclasses import replace

import numpy as np

import fps_cvx

from ..models import Instance, Population, Witness, pca, toy
from ..models.matrices import clear_diagonal, compute_max_norm, compute_spectrum
from .check import ROUNDING_TOL, Check
from .claim import define_claim
from .families import (
    THEOREM_1_HYPOTHESES,
    iter_planted_instances,
    make_design_instance,
    make_noisy_toy,
    make_shifted_toy,
)
from .lemma2 import extract_support_block


def compute_noise_norm(witness: Witness) -> float:
    """Return the operator norm of the "noise" part of (31)."""
    return float(np.linalg.norm(witness.matrix - witness.signal, 2))


def bound_noise_norm(instance: Instance) -> float:
    """Return the bound on `compute_noise_norm` that the sharper form of Lemma 2 gives."""
    population = instance.population
    return float(
        2
        * instance.rho
        * population.s
        * (1 + 4 * math.sqrt(2) * population.eigenvalues[0] / population.gap)
    )


def compute_max_rho_eq33(population: Population) -> float:
    """Return the rho at which (33) is an equality."""
    return population.gap / (
        population.s * (4 + 16 * math.sqrt(2) * population.eigenvalues[0] / population.gap)
    )


@define_claim(
    "eq23-25", "The dual (23)-(25) is feasible, and meets (19) and (20).", iter_planted_instances
)
def check_dual_feasibility(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    witness = check.build_witness(instance)
    outside = np.delete(witness.Z, instance.population.J, axis=0)
    check.assert_relation(
        "largest |Z| outside J x J", compute_max_norm(outside), "<=", 1, ROUNDING_TOL
    )
    check.assert_inequality("(19): sum(|H| - Z*H)", witness.conditions["(19)"])
    check.assert_inequality("(20): largest |Z|", witness.conditions["(20)"])
    check.assert_close(
        "Z and its transpose without the diagonal",
        witness.Z,
        clear_diagonal(witness.Z).T,
        ROUNDING_TOL,
    )


@check_dual_feasibility.add_control
def show_large_noise_infeasible(check: Check) -> None:
    instance = make_noisy_toy(0.008, 0.004)
    check.require_hypotheses(not instance.holds("(6)"))
    check.assert_relation(
        "noise violates (6): largest |Z|", compute_max_norm(check.build_witness(instance).Z), ">", 1
    )


@define_claim("eq26", "S - rho*Z is the block matrix (26), whatever Q is.", iter_planted_instances)
def check_block_matrix(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds("(SPS)"))
    population, witness = instance.population, check.build_witness(instance)
    complement = np.delete(np.arange(population.p), population.J)
    order, complement_block = (
        np.r_[population.J, complement],
        clear_diagonal(population.Sigma) + np.diag(instance.S.diagonal()),
    )
    support_block = extract_support_block(
        instance, instance.S - instance.rho * witness.restricted.Z
    )
    for Q in (witness.Q, check.rng.standard_normal(witness.Q.shape)):
        blocks = [
            [support_block, Q @ population.cross.T],
            [population.cross @ Q.T, complement_block[np.ix_(complement, complement)]],
        ]
        M = replace(witness, Q=Q).matrix[np.ix_(order, order)]
        check.assert_close("S - rho*Z and (26)", M, np.block(blocks), ROUNDING_TOL)


@define_claim(
    "eq31-32",
    "(26) is a signal with Sigma's spectrum and H's subspace, plus block diagonal noise of norm "
    "at most 2 rho s + 8 sqrt2 lambda_1 rho s/gap.",
    iter_planted_instances,
)
def check_signal_noise_decomposition(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    population, witness = instance.population, check.build_witness(instance)
    check.assert_relation(
        "norm of the noise", compute_noise_norm(witness), "<=", bound_noise_norm(instance)
    )
    check.assert_close(
        "spectra of the signal and Sigma",
        compute_spectrum(witness.signal),
        population.eigenvalues,
        ROUNDING_TOL,
    )
    check.assert_close("the signal's projector and H", pca(witness.signal, instance.k), witness.H)
    cross_noise = np.delete((witness.matrix - witness.signal)[population.J], population.J, axis=1)
    check.assert_close("noise between the blocks and 0", cross_noise, 0, ROUNDING_TOL)


@check_signal_noise_decomposition.add_control
def show_negative_eigenvalues_exceed_bound(check: Check) -> None:
    base = make_design_instance("only9")
    shift = (base.population.eigenvalues[0] + base.population.gap / 5) * np.eye(len(base.S))
    instance = Instance(base.population.Sigma - shift, base.S - shift, base.k, base.rho)
    check.require_hypotheses(instance.holds("(SPS)", "(6)", "(7)"), not instance.holds("PSD"))
    check.assert_relation(
        "lambda_1 < 0: norm of the noise",
        compute_noise_norm(check.build_witness(instance)),
        ">",
        bound_noise_norm(instance),
    )


@define_claim(
    "lemma3",
    "H is the top-k projector of (26), whose eigengap is at least the right side of (7).",
    iter_planted_instances,
)
def check_eigengap_bound(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    population, witness = instance.population, check.build_witness(instance)
    check.assert_relation(
        "eigengap against Weyl's bound",
        witness.gap,
        ">=",
        population.gap - 2 * compute_noise_norm(witness),
    )
    check.assert_relation(
        "eigengap against (7)",
        witness.gap,
        ">=",
        population.gap * (1 - instance.rho / population.rho_max),
    )
    check.assert_inequality(
        "(21): H and the projector, largest difference", witness.conditions["(21)"]
    )


@check_eigengap_bound.add_control
def show_rotation_required(check: Check) -> None:
    instance = make_design_instance("only9")
    witness = replace(check.build_witness(instance), Q=np.eye(instance.population.s))
    check.require_hypotheses(witness.conditions["(20)"].holds)
    check.assert_different(
        "Q = I: H and the projector of (26)", witness.H, pca(witness.matrix, instance.k)
    )


@define_claim(
    "eq33",
    "For a positive semidefinite Sigma, (7) implies (33), and (33) is enough, given the sharper "
    "bound on Q.",
    iter_planted_instances,
    verdict="needs a fix",
)
def check_eq33_suffices(check: Check, instance: Instance) -> None:
    population = instance.population
    rho = 0.99 * compute_max_rho_eq33(population)
    instance = Instance(population.Sigma, instance.S, instance.k, rho)
    check.require_hypotheses(instance.holds("PSD", "(SPS)", "(6)"))
    check.assert_relation("largest rho of (7), against that of (33)", population.rho_max, "<", rho)
    witness = check.build_witness(instance)
    check.assert_relation(
        "at the edge of (33): twice the noise", 2 * compute_noise_norm(witness), "<", population.gap
    )
    check.assert_true("the witness is valid", witness.valid)


@check_eq33_suffices.add_counterexample
def show_printed_bound_insufficient(check: Check) -> None:
    population = Population(toy(0.02), 1)
    rho = 0.99 * compute_max_rho_eq33(population)
    printed = 2 * rho * population.s * (1 + 8 * population.eigenvalues[0] / population.gap)
    check.assert_relation(
        "under (33): twice the printed bound on the noise", 2 * printed, ">", population.gap
    )


@check_eq33_suffices.add_control
def show_indefinite_witness_invalid(check: Check) -> None:
    instance = make_shifted_toy(1.82)
    check.require_hypotheses(
        instance.rho < compute_max_rho_eq33(instance.population), not instance.holds("PSD")
    )
    check.assert_true(
        "an indefinite Sigma meets (33), and the witness fails",
        not check.build_witness(instance).valid,
    )


@define_claim(
    "witness",
    "The witness is the solution that each back end finds for the whole problem.",
    iter_planted_instances,
)
def check_witness_solves_full_problem(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    witness = check.build_witness(instance)
    check.assert_close("witness and solution", witness.H, check.solve_instance(instance))
    certificate = fps_cvx.certify(instance.S, instance.k, instance.rho, witness.H, witness.Z)
    check.assert_relation("duality gap of the witness", certificate.gap, "<=", 1e-8, 0)
    check.assert_true("certify finds it unique", certificate.unique)


@check_witness_solves_full_problem.add_control
def show_witness_differs_at_large_noise(check: Check) -> None:
    instance = make_noisy_toy(0.008, 0.004)
    check.assert_different(
        "noise violates (6): witness and solution",
        check.build_witness(instance).H,
        check.solve_instance(instance),
    )
