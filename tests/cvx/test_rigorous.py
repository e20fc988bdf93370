"""Rigorous certificates, against optima that are known exactly."""

import math
from fractions import Fraction

import numpy as np
import pytest

from fps_cvx import ProofWarning, certify
from fps_cvx.problem import Problem
from fps_cvx.rigorous import prove_bounds
from verification.claims.exact import count_eigenvalues_above, to_fractions


def make_equicorrelation_case(rng, form, scale):
    """Return the arguments of `certify`, with a rounded optimal pair, and the exact optimum.

    S has a on its diagonal and b elsewhere. By symmetry, some optimum has k/p on its diagonal and
    one x >= 0 elsewhere, so the problem is a quadratic in x. The dual matrix has a tie.
    """
    s = int(rng.integers(2, 8))
    k = float(rng.choice([0.3, 1, 1.7, 2, s - 1e-9, s]))
    a, b, rho, tau = (scale * rng.uniform([-1, 0.1, 0, 0], [2, 1, 0.7, 3])).tolist()
    weight = rng.uniform(0.5, 1.5) if form == "weights" else 1.0
    tau = tau if form in ("tau", "weights") else 0.0
    radius = k * rng.choice([1, 1.1, 9]) if form == "radius" else None

    mean, pair_count = Fraction(k) / s, s * (s - 1)
    penalty = 0 if radius else Fraction(rho) * Fraction(weight) ** 2
    slope, max_x = Fraction(b) - penalty, min(mean, (1 - mean) / (s - 1))
    if radius:
        radius_x = (Fraction(radius) - Fraction(k)) / pair_count
        rho, max_x = (b if radius_x < max_x else 0.0), min(max_x, radius_x)
    x = min(max(slope / Fraction(tau), 0), max_x) if tau else max_x * (slope > 0)
    optimum = Fraction(k) * (Fraction(a) - penalty) + pair_count * slope * x
    optimum -= Fraction(tau) / 2 * (s * mean**2 + pair_count * x**2)

    identity = np.eye(s)
    z = min(float(Fraction(b) / penalty), 1.0) if penalty else 1.0
    S, H, Z = (np.where(identity, *pair) for pair in ((a, b), (float(mean), float(x)), (0.0, z)))
    options = {"tau": tau, "radius": radius}
    if form == "weights":
        options["weights"] = np.full(s, weight)
    if form == "support":  # The excluded variable would dominate the unrestricted problem.
        S, H, Z = np.pad(S, (0, 1), constant_values=5 * scale), np.pad(H, (0, 1)), np.pad(Z, (0, 1))
        options["support"] = range(s)
    return (S, k, rho, H, Z), options, optimum


@pytest.mark.parametrize("form", ["plain", "tau", "radius", "support", "weights"])
@pytest.mark.parametrize("scale", [1.0, 1e-300, 1e-318, 1e290])
def test_interval_contains_exact_optimum(form, scale):
    rng = np.random.default_rng(0)
    for _ in range(12):
        arguments, options, optimum = make_equicorrelation_case(rng, form, scale)
        certificate = certify(*arguments, **options, rigorous=True)
        assert certificate.proved
        assert Fraction(certificate.objective) <= optimum <= Fraction(certificate.upper)
        assert Fraction(certificate.upper) - Fraction(certificate.objective) <= certificate.gap
        assert certificate.gap <= 1e-12 * scale + 1e-322


@pytest.mark.parametrize("form", ["plain", "tau", "radius", "support", "weights"])
@pytest.mark.parametrize("noise", [1e-15, 3e-14, 1e-6, 10])
def test_interval_contains_optimum_for_infeasible_pair(form, noise):
    rng = np.random.default_rng(1)
    for _ in range(6):
        (S, k, rho, H, Z), options, optimum = make_equicorrelation_case(rng, form, 1.0)
        # Inflating the pair is what would push each bound past the optimum.
        H, Z = (A * (1 + noise) + noise / 9 * rng.standard_normal(A.shape) for A in (H, Z))
        certificate = certify(S, k, rho, H, Z, **options, rigorous=True)
        assert Fraction(certificate.objective) <= optimum <= Fraction(certificate.upper)


def test_floating_point_interval_misses_optima_that_rigorous_interval_contains():
    rng, violations = np.random.default_rng(2), {False: set(), True: set()}
    for _ in range(40):
        arguments, options, optimum = make_equicorrelation_case(rng, "plain", 1.0)
        for rigorous, bounds in violations.items():
            certificate = certify(*arguments, **options, rigorous=rigorous)
            assert certificate.proved == rigorous
            bounds.update(["lower"] * (certificate.objective > optimum))
            bounds.update(["upper"] * (certificate.upper < optimum))
    assert violations == {False: {"lower", "upper"}, True: set()}


@pytest.mark.parametrize("group_size", [1, 2, 3, 5])
@pytest.mark.parametrize("weight", [None, 0.0, 0.7])
def test_group_interval_contains_exact_optimum(group_size, weight):
    p, a, b, rho = 3 * group_size, 0.3, 1.1, 0.1
    S, H = np.where(np.eye(p), a, b), np.full((p, p), 1 / p)
    Z = np.full((p, p), 1 / group_size) - (group_size == 1) * np.eye(p)
    squared_weight = group_size if weight is None else Fraction(weight) ** 2
    optimum = Fraction(a) + (p - 1) * Fraction(b) - Fraction(rho) * squared_weight * 3
    weights = None if weight is None else [weight] * 3
    certificate = certify(S, 1, rho, H, Z, groups=np.arange(p) % 3, weights=weights, rigorous=True)
    assert Fraction(certificate.objective) <= optimum <= Fraction(certificate.upper)
    assert certificate.gap < 1e-11


@pytest.mark.parametrize("asymmetry", [0, 1e-10])
def test_random_problem_agrees_with_exact_arithmetic(asymmetry):
    # Every entry exceeds its penalty, so by Perron's theorem the optimum is M's top eigenvalue.
    rng = np.random.default_rng(3)
    for p in [1, 2, 3, 4, 5, 6] * 2:
        A, weights, rho = rng.uniform(1, 2, (p, p)), rng.uniform(0, 1.4, p), rng.random()
        S = A + A.T + asymmetry * rng.standard_normal((p, p))
        exact_S, exact_weights = to_fractions(S), to_fractions(weights)
        M = (exact_S + exact_S.T) / 2 - Fraction(rho) * np.outer(exact_weights, exact_weights)
        v = np.linalg.eigh(M.astype(float)).eigenvectors[:, -1]
        H, Z = np.outer(v, v), 1 - np.eye(p)
        certificate = certify(S, 1, rho, H, Z, weights=weights, rigorous=True)
        assert count_eigenvalues_above(M, Fraction(certificate.upper)) == 0
        assert count_eigenvalues_above(M, Fraction(certificate.objective)) == 1
        assert certificate.gap < 1e-11


@pytest.mark.parametrize("groups", [None, [0, 0, 1, 1]])
def test_proof_does_not_rely_on_repaired_inputs(groups):
    # The flat H is optimal, with the value 4 - 4*rho. These guesses overshoot it from both sides.
    S, problem = np.ones((4, 4)), Problem.from_arguments(4, 1, 0.25, groups=groups)
    bounds = prove_bounds(S, problem, 0.3 * S, 1.5 * (S - np.eye(4)), np.ones((4, 1)))
    assert 2.99 < bounds.lower <= 3 <= bounds.upper


def test_zero_matrix_has_zero_optimum():
    zeros = np.zeros((3, 3))
    certificate = certify(zeros, 1, 0, zeros, zeros, rigorous=True)
    assert -1e-100 < certificate.objective <= 0 <= certificate.upper < 1e-100


def test_interval_is_narrow_for_large_dense_problem():
    p, k = 300, 3
    S = np.cov(np.random.default_rng(0).standard_normal((p, 100)))
    V = np.linalg.eigh(S).eigenvectors[:, -k:]
    certificate = certify(S, k, 0, V @ V.T, np.zeros((p, p)), rigorous=True)
    assert certificate.gap < 1e-10 * certificate.objective


def test_failed_proof_warns_and_returns_infinite_bounds(monkeypatch):
    eigh = np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda A: (eigh(A).eigenvalues, np.ones(A.shape)))
    with pytest.warns(ProofWarning, match="not provably independent"):
        certificate = certify(np.eye(2), 1, 0, np.eye(2) / 2, np.zeros((2, 2)), rigorous=True)
    assert (certificate.objective, certificate.upper) == (-math.inf, math.inf)
    assert (certificate.distance_bound, certificate.proved_support) == (math.inf, ())
    assert (certificate.proved, certificate.optimal) == (False, False)


def test_overflowing_penalty_is_rejected():
    with pytest.raises(ValueError, match=r"rho=1e\+300 times the largest squared weight"):
        certify(np.eye(2), 1, 1e300, np.eye(2) / 2, np.eye(2), weights=[1, 1e9], rigorous=True)
