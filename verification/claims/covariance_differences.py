"""Theorem 1 on the difference of two covariance matrices."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ..models import (
    Instance,
    Population,
    autoregressive,
    gaussian_covariance,
    gaussian_sigma,
    limited_correlation,
    toy,
)
from ..models.samplers import compute_noise_rate
from .check import MIN_LEVERAGE, Check
from .claim import define_claim
from .theorem1 import assert_exact_recovery, assert_unique_solution_within_support


def make_covariance_pair(
    p: int, s: int, k: int, alpha: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a target and a background covariance whose difference is indefinite.

    They share a dense part. The target adds k components on the first s variables, and the
    background adds a stronger one on all the others.
    """
    shared = 5 * autoregressive(p, 0.8)
    U, theta = np.linalg.qr(rng.standard_normal((s, k))).Q, rng.uniform(2, 4, k)
    background_loadings = np.r_[np.zeros(s), rng.uniform(1, 2, p - s)]
    target = shared + limited_correlation(p, U, theta, alpha, rng=rng)
    return target, shared + np.eye(p) + np.outer(background_loadings, background_loadings)


def sample_difference(
    target: np.ndarray, background: np.ndarray, k: int, rng: Generator, n: int | None = None
) -> Instance:
    """Return the instance for n target rows and 2n background rows, with rho at 99% of (7').

    By default, n is large enough for the tail bound (2) on each sample to imply (6).
    """
    population = Population(target - background, k)
    rho = 0.99 * population.rho_max_repaired
    if n is None:
        # Sigma falls as n grows, so its value at a small n is valid.
        sigma = gaussian_sigma(target, 1000) + gaussian_sigma(background, 1000)
        n = int((sigma * compute_noise_rate(population.p, 1) / (population.alpha * rho)) ** 2) + 1
    S = gaussian_covariance(target, n, rng) - gaussian_covariance(background, 2 * n, rng)
    return Instance(population.Sigma, S, k, rho)


def iter_difference_instances(rng: Generator, full: bool) -> Iterator[tuple[Instance]]:
    """Yield differences of sample covariances, with k up to 2."""
    for index in range(60 if full else 6):
        k, alpha = 1 + index % 2, (0.3, 0.6, 1.0)[index % 3]
        p, s = int(rng.integers(12, 30 if full else 15)), int(rng.integers(k + 1, 6))
        yield (sample_difference(*make_covariance_pair(p, s, k, alpha, rng), k, rng),)


@define_claim(
    "thm1.difference",
    "On a difference of two sample covariances, (SPS), (6) and (7') give one solution with no "
    "false positive, and (8) or (9') gives exactly J, even if a negative eigenvalue dominates.",
    iter_difference_instances,
)
def check_recovery_from_difference(check: Check, instance: Instance) -> None:
    eigenvalues = instance.population.eigenvalues
    check.require_hypotheses(instance.guarantee != "none", -eigenvalues[-1] > eigenvalues[0])
    if instance.guarantee == "exact":
        assert_exact_recovery(check, instance)
        check.assert_true("the witness shows it unique", check.build_witness(instance).valid)
    else:
        assert_unique_solution_within_support(check, instance)


@check_recovery_from_difference.add_control
def show_false_positives_at_small_n(check: Check) -> None:
    instance = sample_difference(*make_covariance_pair(12, 4, 1, 1.0, check.rng), 1, check.rng, 200)
    check.require_hypotheses(instance.holds("(SPS)", "(7')"), not instance.holds("(6)"))
    leverage = check.solve(instance.S, 1, instance.rho, tol=1e-8).leverage
    check.assert_relation("n = 200 violates (6): leverage outside J", leverage[4:].sum(), ">", 1e-4)


@check_recovery_from_difference.add_control
def show_printed_condition_insufficient(check: Check) -> None:
    Sigma = toy(0) - 1.8 * np.eye(3)  # A target toy(0), and a background of independent noise.
    instance = Instance(Sigma, Sigma, 1, 0.9)
    check.require_hypotheses(instance.holds("(SPS)", "(6)", "(7)"), not instance.holds("(7')"))
    check.assert_relation(
        "(7) instead of (7'): leverage outside J",
        check.solve_instance(instance)[2, 2],
        ">",
        MIN_LEVERAGE,
    )
