"""Lemma 2: the solution of (22), and the rotation Q."""

import math
from dataclasses import replace

import numpy as np

from ..models import Instance, pca, toy
from ..models.matrices import (
    compute_eigengap,
    compute_max_norm,
    compute_spectrum,
    embed_block,
    evaluate_objective,
)
from ..models.witness import compute_nearest_rotation
from .check import ROUNDING_TOL, Check
from .claim import define_claim
from .families import THEOREM_1_HYPOTHESES, iter_planted_instances, make_design_instance


def extract_support_block(instance: Instance, A: np.ndarray) -> np.ndarray:
    """Return the block of A on J x J."""
    return A[np.ix_(instance.population.J, instance.population.J)]


@define_claim(
    "lemma2.rank",
    "(22) has one solution, of rank k: the eigengap of S_JJ - rho*Z_JJ is at least gap - 4 rho s.",
    iter_planted_instances,
)
def check_unique_rank_k_solution(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    population, witness = instance.population, check.build_witness(instance)
    check.assert_relation(
        "eigengap",
        compute_eigengap(extract_support_block(instance, witness.matrix), instance.k),
        ">=",
        population.gap - 4 * instance.rho * population.s,
    )
    check.assert_close(
        "spectra of H and of a projector",
        compute_spectrum(witness.H),
        np.arange(population.p) < instance.k,
    )
    check.assert_support(witness.H, population.J, exactly=False)


@check_unique_rank_k_solution.add_control
def show_tie_at_large_rho(check: Check) -> None:
    S = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 0.5]])
    check.require_hypotheses(not Instance(S, S, 1, 0.6).holds("(7)"))
    optimum = check.solve(S, 1, 0.6, support=[0, 1]).objective
    for H in (np.diag([1.0, 0, 0]), np.diag([0.5, 0.5, 0])):
        check.assert_relation(
            "rho violates (7): value of two different H",
            evaluate_objective(S, 0.6, H),
            "=",
            optimum,
        )


@define_claim(
    "lemma2.span",
    "Q U spans the principal subspace of the s x s matrix S_JJ - rho*Z_JJ.",
    iter_planted_instances,
    verdict="needs a fix",
)
def check_rotated_subspace(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    witness = check.build_witness(instance)
    rotated = witness.Q @ extract_support_block(instance, instance.population.Pi) @ witness.Q.T
    check.assert_close(
        "Q Pi Q' and the solution of (22)", rotated, extract_support_block(instance, witness.H)
    )
    check.assert_close(
        "Q Pi Q' and the top-k projector",
        rotated,
        pca(extract_support_block(instance, witness.matrix), instance.k),
        ROUNDING_TOL,
    )


@check_rotated_subspace.add_counterexample
def show_full_matrix_projector_differs(check: Check) -> None:
    instance = make_design_instance("k2")
    witness = check.build_witness(instance)
    Z = embed_block(
        extract_support_block(instance, witness.Z), instance.population.J, len(instance.S)
    )
    check.assert_different(
        "Z zero outside J x J: H and the p x p projector",
        witness.H,
        pca(instance.S - instance.rho * Z, instance.k),
    )


@define_claim(
    "lemma2.proj", "The solution of (22) is within 4 rho s/gap of Pi.", iter_planted_instances
)
def check_restricted_error_bound(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    population = instance.population
    check.assert_relation(
        "|H - Pi|_F",
        np.linalg.norm(check.build_witness(instance).H - population.Pi),
        "<=",
        population.error_bound(instance.rho),
    )


@check_restricted_error_bound.add_control
def show_noise_exceeds_error_bound(check: Check) -> None:
    Sigma = toy(0)
    instance = Instance(Sigma, Sigma + np.diag([0.1, -0.1, 0]), 1, 0.001)
    check.require_hypotheses(instance.holds("(7)"), not instance.holds("(6)"))
    distance = np.linalg.norm(check.build_witness(instance).H - instance.population.Pi)
    check.assert_relation(
        "noise violates (6): |H - Pi|_F",
        distance,
        ">",
        instance.population.error_bound(instance.rho),
    )


@define_claim(
    "lemma2.Q",
    "Q is orthogonal, and |Q - I|_F <= sqrt2 |H - Pi|_F <= 4 sqrt2 rho s/gap.",
    iter_planted_instances,
    verdict="loose",
)
def check_rotation_bound(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
    population, witness = instance.population, check.build_witness(instance)
    rotation_norm, root2 = np.linalg.norm(witness.Q - np.eye(population.s)), math.sqrt(2)
    check.assert_relation(
        "|Q - I|_F against 4 sqrt2 rho s/gap",
        rotation_norm,
        "<=",
        root2 * population.error_bound(instance.rho),
    )
    check.assert_relation(
        "|Q - I|_F against sqrt2 |H - Pi|_F",
        rotation_norm,
        "<=",
        root2 * np.linalg.norm(witness.H - population.Pi),
    )
    check.assert_close("Q Q' and I", witness.Q @ witness.Q.T, np.eye(population.s), ROUNDING_TOL)


@check_rotation_bound.add_counterexample
def show_printed_constant_loose(check: Check) -> None:
    P, ratios = np.diag([1.0, 0]), []
    for angle in np.linspace(0.01, 0.99999, 50) * math.pi / 2:
        v = np.array([math.cos(angle), math.sin(angle)])
        P_hat = np.outer(v, v)
        ratios.append(
            np.linalg.norm(compute_nearest_rotation(P, P_hat) - np.eye(2))
            / np.linalg.norm(P_hat - P)
        )
    label = "over all angles: the constant needed, printed as 8"
    check.assert_relation(label, 4 * max(ratios), "=", 4 * math.sqrt(2), 1e-3)


@check_rotation_bound.add_control
def show_unaligned_bases_infeasible(check: Check) -> None:
    instance = make_design_instance("k2")
    witness = check.build_witness(instance)
    # Changing the sign of the other eigenvectors leaves Q U as it was.
    flipped = replace(
        witness,
        Q=witness.Q
        @ (
            2 * extract_support_block(instance, instance.population.Pi)
            - np.eye(instance.population.s)
        ),
    )
    check.assert_relation(
        "Q from eigenbases that are not aligned: largest |Z|", compute_max_norm(flipped.Z), ">", 1
    )
