"""The slides: the error of the convex relaxation, under exact and soft sparsity."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ..models import (
    Instance,
    Population,
    gaussian_covariance,
    gaussian_sigma,
    limited_correlation,
    spiked,
)
from ..models.populations import make_flat_vector
from ..models.samplers import compute_noise_rate, draw_symmetric_signs
from .check import COARSE_SOLVER_TOL, Check, fit_power_law_exponent
from .claim import define_claim, make_fixed_family
from .counterexample_proofs import prove_printed_rho_fails
from .families import iter_planted_instances, make_noisy_toy
from .theorem1 import compute_estimation_error, show_error_at_noise_above_rho

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # The root of x**2 = x + 1.
SAMPLE_SIZES = (10**4, 10**6, 10**8)


def sample_squared_error(check: Check, population: Population, n: int, rho: float) -> float:
    """Return ``|H - Pi|_F**2`` on one Gaussian sample."""
    H = check.solve(
        gaussian_covariance(population.Sigma, n, check.rng), population.k, rho, tol=1e-8
    ).H
    return float(np.sum((H - population.Pi) ** 2))


def make_rescaled_population(n: int) -> Population:
    """Return a spiked population in units that shrink with n. Its Pi does not change."""
    return Population(compute_noise_rate(10, n) * spiked(10, make_flat_vector(4), 3), 1)


@define_claim(
    "slides.sdp",
    "With rho = sigma sqrt(log p/n), which has the units of Sigma, the squared error for k = 1 is "
    "at most 16 s^2 sigma^2 log p/(n gap^2), with probability 1 - 2/p^2.",
    make_fixed_family(("shrinking",), ("general",)),
    verdict="false",
    random=True,
)
def check_squared_error_rate(check: Check, name: str) -> None:
    general, means, exceedances = (
        Population(limited_correlation(10, [4, 3, 2, 1], 3, 0.5, 2), 1),
        [],
        [],
    )
    for n in SAMPLE_SIZES:
        population = make_rescaled_population(n) if name == "shrinking" else general
        rho = gaussian_sigma(population.Sigma, n) * compute_noise_rate(population.p, n)
        bound = population.error_bound(rho) ** 2
        check.require_hypotheses(bound < 2)  # No squared error is larger.
        errors = np.array(
            [
                sample_squared_error(check, population, n, rho)
                for _ in range(check.select_size(6, 100))
            ]
        )
        check.assert_relation("largest squared error", errors.max(), "<=", bound, 0)
        exceedances += list(errors > bound)
        means.append(errors.mean())
    check.assert_probability_below("error beyond the bound", exceedances, 2 / population.p**2)
    check.assert_relation(
        "exponent of the squared error in n",
        fit_power_law_exponent(SAMPLE_SIZES, means),
        "=",
        -1,
        0.2,
    )


@check_squared_error_rate.add_counterexample
def show_printed_rho_fails(check: Check) -> None:
    for n in SAMPLE_SIZES:
        check.assert_proof(prove_printed_rho_fails(n))
        population = make_rescaled_population(n)
        rho = population.eigenvalues[0] / population.gap * compute_noise_rate(population.p, n)
        label = f"the printed penalty, n = {n:.0e}: squared error over the printed rate"
        check.assert_relation(
            label,
            sample_squared_error(check, population, n, rho) / (population.s * rho) ** 2,
            ">",
            n / 100,
        )


@check_squared_error_rate.add_control
def show_repeated_rows_exceed_bound(check: Check) -> None:
    population, n = Population(spiked(10, make_flat_vector(4), 3), 1), 10**8
    rho = gaussian_sigma(population.Sigma, n) * compute_noise_rate(population.p, n)
    label = "1,000 rows repeated up to n = 1e8, which violates (2): squared error"
    check.assert_relation(
        label,
        sample_squared_error(check, population, 1000, rho),
        ">",
        population.error_bound(rho) ** 2,
    )


@define_claim(
    "ongoing.subspace",
    "For k > 1 the relaxation is (3), and (10) holds for every rho above the noise, however "
    "large: it needs neither (LCC) nor (7).",
    iter_planted_instances,
)
def check_subspace_error_bound(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.k > 1, instance.holds("(SPS)"))
    W = 5 * (instance.S - instance.population.Sigma)
    instance = Instance(
        instance.population.Sigma, instance.population.Sigma + W, instance.k, 5 * instance.rho
    )
    check.require_hypotheses(instance.rho >= instance.noise, not instance.holds("(7)"))
    H = check.solve(instance.S, instance.k, instance.rho, tol=COARSE_SOLVER_TOL).H
    check.assert_relation(
        "|H - Pi|_F",
        np.linalg.norm(H - instance.population.Pi),
        "<=",
        instance.population.error_bound(instance.rho),
    )


check_subspace_error_bound.add_control(show_error_at_noise_above_rho)


def bound_soft_sparsity_error(instance: Instance, q: float) -> float:
    """Return ``1.62 sqrt(R_q) eta**(1 - q/2)``, where ``eta = 4*rho/gap``."""
    population = instance.population
    return (
        GOLDEN_RATIO
        * math.sqrt(np.sum(np.abs(population.Pi) ** q))
        * (4 * instance.rho / population.gap) ** (1 - q / 2)
    )


def iter_decaying_instances(rng: Generator, full: bool) -> Iterator[tuple[Instance]]:
    """Yield instances whose loadings fall as a power of the index, and are never zero."""
    for k, rho in ((1, 0.003), (1, 0.03), (2, 0.01)) * (10 if full else 1):
        Sigma = spiked(10, rng.standard_normal((10, k)) / np.c_[1:11] ** 2, [3] * k)
        yield (Instance(Sigma, Sigma + 0.9 * rho * draw_symmetric_signs(10, rng), k, rho),)


@define_claim(
    "ongoing.soft",
    "With R_q = sum |Pi_ij|^q for 0 < q <= 1, and rho above the noise, "
    "|H - Pi|_F <= 1.62 sqrt(R_q) (4 rho/gap)^(1 - q/2).",
    iter_decaying_instances,
)
def check_soft_sparsity_bound(check: Check, instance: Instance) -> None:
    check.require_hypotheses(instance.holds("(SPS)"), instance.rho >= instance.noise)
    distance = np.linalg.norm(
        check.solve(instance.S, instance.k, instance.rho, tol=COARSE_SOLVER_TOL).H
        - instance.population.Pi
    )
    for q in (0.5, 0.25, 1):
        check.assert_relation(
            f"q = {q}: |H - Pi|_F", distance, "<=", bound_soft_sparsity_error(instance, q)
        )


@check_soft_sparsity_bound.add_control
def show_large_noise_exceeds_bound(check: Check) -> None:
    instance = make_noisy_toy(0.1, 0.001)
    check.require_hypotheses(instance.rho < instance.noise)
    check.assert_relation(
        "noise above rho, q = 1: |H - Pi|_F",
        compute_estimation_error(check, instance),
        ">",
        bound_soft_sparsity_error(instance, 1),
    )
