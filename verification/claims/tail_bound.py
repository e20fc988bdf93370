"""Example 1: the tail bound (2)."""

from functools import partial

import numpy as np

from ..models import autoregressive, gaussian_covariance, gaussian_sigma, sample_covariance
from ..models.matrices import compute_max_norm, compute_spectrum
from ..models.samplers import EntrySampler, compute_noise_rate, draw_signs, draw_uniform
from .check import Check
from .claim import define_claim, make_fixed_family

VARIABLE_COUNT = 10
MAX_FAILURE_PROBABILITY = 2 / VARIABLE_COUNT**2


def sample_gaussian_noise(check: Check, Sigma: np.ndarray, n: int, draw_count: int) -> np.ndarray:
    """Return draws of ``|S - Sigma|_max``, in units of ``sqrt(log p / n)``."""
    noise = [
        compute_max_norm(gaussian_covariance(Sigma, n, check.rng) - Sigma)
        for _ in range(draw_count)
    ]
    return np.array(noise) / compute_noise_rate(len(Sigma), n)


def sample_white_noise(check: Check, entries: EntrySampler, n: int, draw_count: int) -> np.ndarray:
    """Return such draws for Sigma = I, and rows of independent ``entries``."""
    Sigma = np.eye(VARIABLE_COUNT)
    noise = [
        compute_max_norm(sample_covariance(Sigma, n, check.rng, entries) - Sigma)
        for _ in range(draw_count)
    ]
    return np.array(noise) / compute_noise_rate(VARIABLE_COUNT, n)


@define_claim(
    "eq2.gauss",
    "Gaussian rows meet (2) with sigma = D (4 + 8 sqrt(log p/n) + 1/sqrt(n log p)), where D is "
    "the largest variance. That is at most 13 lambda_1.",
    make_fixed_family((0.0, 5), (0.0, 10**7), (0.8, 50)),
    random=True,
)
def check_gaussian_tail_bound(check: Check, correlation: float, n: int) -> None:
    Sigma = 3 * autoregressive(VARIABLE_COUNT, correlation)
    check.require_hypotheses(np.log(VARIABLE_COUNT) <= n)
    sigma = gaussian_sigma(Sigma, n)
    noise = sample_gaussian_noise(
        check, Sigma, n, check.compute_draw_count(MAX_FAILURE_PROBABILITY, event_count=4)
    )
    check.assert_probability_below("noise beyond (2)", noise >= sigma, MAX_FAILURE_PROBABILITY)
    check.assert_relation(
        "the minimum sigma that the draws allow",
        np.quantile(noise, 1 - MAX_FAILURE_PROBABILITY),
        "<=",
        sigma,
    )
    check.assert_relation("sigma against 13 lambda_1", sigma, "<=", 13 * compute_spectrum(Sigma)[0])


@check_gaussian_tail_bound.add_control
def show_small_sigma_fails(check: Check) -> None:
    check.assert_probability_above(
        "sigma = 1: noise beyond (2)",
        sample_gaussian_noise(check, np.eye(VARIABLE_COUNT), 1000, 50) >= 1,
        MAX_FAILURE_PROBABILITY,
    )


@define_claim(
    "eq2.absolute",
    "The constant in (2) depends on K and C in (1). Rows with tails no heavier than Gaussian "
    "ones meet (2) with the Gaussian sigma.",
    make_fixed_family((draw_signs,), (draw_uniform,)),
    verdict="needs a fix",
    random=True,
)
def check_light_tail_bound(check: Check, entries: EntrySampler) -> None:
    n, z, t = 200, entries(check.rng, (100_000, 1)), np.linspace(0.5, 3, 6)
    check.require_hypotheses((np.cosh(z * t).mean(axis=0) <= 1.01 * np.exp(t**2 / 2)).all())
    noise = sample_white_noise(
        check, entries, n, check.compute_draw_count(MAX_FAILURE_PROBABILITY, event_count=4)
    )
    check.assert_probability_below(
        "noise beyond (2)",
        noise >= gaussian_sigma(np.eye(VARIABLE_COUNT), n),
        MAX_FAILURE_PROBABILITY,
    )


@check_light_tail_bound.add_counterexample
def show_constant_not_absolute(check: Check) -> None:
    # Bounded, hence sub-Gaussian, and lambda_1 = 1. Each c is beaten by a small enough q.
    for constant, q in ((13, 2e-3), (26, 5e-4)):
        noise = sample_white_noise(check, partial(draw_signs, q=q), round(2 / q), 30)
        check.assert_probability_above(
            f"entries +-1/sqrt(q), q = {q}: noise beyond c = {constant}",
            noise >= constant,
            MAX_FAILURE_PROBABILITY,
        )
