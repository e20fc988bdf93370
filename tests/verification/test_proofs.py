"""The exact proofs and the rigorous witness reject what is false."""

from fractions import Fraction

import numpy as np
import pytest

import fps_admm
from verification.claims import counterexample_proofs as proofs
from verification.claims.exact import (
    count_eigenvalues_above,
    is_optimal,
    is_unique_optimum,
    prove_hypotheses,
    to_fractions,
)
from verification.claims.families import make_design_instance, make_noisy_toy
from verification.models import Instance, autoregressive, limited_correlation, toy, witness

TINY = Fraction(1, 10**30)


def test_eigenvalue_count_is_exact_at_repeated_eigenvalues():
    A = to_fractions(np.ones((4, 4)))  # Its eigenvalues are 4, 0, 0 and 0.
    assert [count_eigenvalues_above(A, t) for t in (-TINY, 0, 4 - TINY, 4)] == [4, 1, 1, 0]


def test_optimality_is_decided_exactly_at_tie():
    for offset, expected in ((-TINY, (False, False)), (0, (True, False)), (TINY, (True, True))):
        arguments = proofs.TOY, proofs.TIE_RHO + offset, proofs.THIRD_PROJECTOR, proofs.PAIR_DUAL
        assert (is_optimal(*arguments), is_unique_optimum(*arguments)) == expected


@pytest.mark.parametrize(
    ("H", "Z"),
    [
        (proofs.PAIR_PROJECTOR * (1 + TINY), proofs.PAIR_DUAL),
        (proofs.PAIR_PROJECTOR + TINY * proofs.PAIR_DUAL, proofs.PAIR_DUAL),
        (proofs.PAIR_PROJECTOR, proofs.PAIR_DUAL * (1 - TINY)),
        (proofs.THIRD_PROJECTOR, proofs.PAIR_DUAL * 2),
    ],
)
def test_each_kkt_violation_is_rejected(H, Z):
    assert not is_optimal(proofs.TOY, Fraction(1, 2), H, Z)


@pytest.mark.parametrize("s", [1, 3])
def test_wrong_support_proves_no_hypothesis(s):
    assert prove_hypotheses(proofs.TOY, s, Fraction(1, 1000)) == set()


@pytest.mark.parametrize(
    ("prove", "argument"),
    [
        (proofs.prove_false_positive, {"shift": "1.7"}),
        (proofs.prove_false_positive, {"rho": "0.7"}),
        (proofs.prove_false_negative, {"rho": "0.0004"}),
        (proofs.prove_false_negative, {"rho": "0.04"}),
        (proofs.prove_ridge_changes_solution, {"penalty": "0"}),
        (proofs.prove_forms_differ, {"radius": "2"}),
        (proofs.prove_forms_differ, {"radius": "1"}),
    ],
)
def test_proof_fails_away_from_counterexample(prove, argument):
    assert all(prove().values())
    assert not all(prove(**argument).values())


@pytest.mark.parametrize("name", ["k1", "only8", "only9k2"])
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_witness_proves_support_at_any_scale(name, scale):
    base = make_design_instance(name)
    Sigma, S = scale * base.population.Sigma, scale * base.S
    candidate = witness(Instance(Sigma, S, base.k, scale * base.rho))
    assert candidate.proved
    assert candidate.certificate.proved_support == tuple(base.population.J)


def test_witness_is_proved_for_dense_subspace():
    Sigma = autoregressive(5, 0.5)
    assert witness(Instance(Sigma, Sigma, 1, 1e-4)).proved


@pytest.mark.parametrize(
    "instance",
    [
        make_noisy_toy(0.004 * (1 + 1e-10), 0.004),  # The solution barely selects variable 3.
        make_noisy_toy(0, 0.7),
        make_noisy_toy(0, 0.71),
    ],
)
def test_witness_is_not_proved_where_conclusion_is_false(instance):
    assert not witness(instance).proved


def test_inaccurate_restricted_solution_is_not_proved():
    instance = Instance(toy(0.02), toy(0.02), 1, 0.004)

    def solve_perturbed(S, k, rho, support):
        return fps_admm.solve(S + np.diag([0.5, 0, 0]), k, rho, support=support)

    assert witness(instance).proved
    assert not witness(instance, solve_perturbed).proved


def test_proved_witness_agrees_with_solver_beyond_theorem():
    rng, outcomes = np.random.default_rng(0), set()
    Sigma = limited_correlation(7, [1, 1, -1], 2, 0.3)
    for _ in range(20):
        noise = rng.uniform(-0.1, 0.1, Sigma.shape)
        instance = Instance(Sigma, Sigma + noise + noise.T, 1, rng.uniform(0.02, 0.3))
        solution = fps_admm.solve(instance.S, 1, instance.rho, tol=1e-12)
        outcomes.add((witness(instance).proved, bool(solution.support.max() < 3)))
    assert (True, False) not in outcomes
    assert {(True, True), (False, False)} <= outcomes
