"""Remarks 1 and 2: how the sample size of (11) grows."""

import numpy as np

from ..models import Population, gaussian_covariance, spiked
from ..models.populations import make_flat_vector
from ..models.samplers import compute_noise_rate
from .check import COARSE_SOLVER_TOL, Check, fit_power_law_exponent
from .claim import define_claim, make_fixed_family


def compute_min_sample_size(population: Population) -> int:
    """Return the n of (11) with the paper's ``sigma = c*lambda_1``, at the Gaussian c = 13."""
    return population.required_n(13 * population.eigenvalues[0])


def make_two_spike_population(top_eigenvalue: float) -> Population:
    """Return a population with k = 2 and the eigenvalues top, 4, 1, 1, ..."""
    return Population(
        spiked(8, np.c_[make_flat_vector(4), [3, 1, -1, -3]], [top_eigenvalue - 1, 3]), 2
    )


@define_claim(
    "remark1",
    "For a flat spike of a fixed size, (11) says that s sqrt(log p/n) is below a constant, and "
    "it implies (13).",
    make_fixed_family((0.5,), (3.0,), (20.0,)),
)
def check_constant_rate(check: Check, theta: float) -> None:
    sigma, ratios = 13 * (1 + theta), []
    for p, s in ((10, 2), (10, 8), (100, 2), (100, 32)):
        population = Population(spiked(p, make_flat_vector(s), theta), 1)
        n = compute_min_sample_size(population)
        conditions = population.conditions(n, sigma)
        check.require_hypotheses(conditions["(11)"].holds)
        check.assert_inequality("(13) at the minimum n of (11)", conditions["(13)"])
        ratios.append(s * compute_noise_rate(p, n) / (theta**2 / (4 * sigma * (9 * theta + 8))))
    check.assert_close(
        "s sqrt(log p/n) over the constant, and 1", ratios, 1, 1e-4
    )  # n is a whole number.


@check_constant_rate.add_control
def show_uneven_spike_violates_eq13(check: Check) -> None:
    population = Population(spiked(10, [1, 1, 0.005], 3), 1)
    entries = population.conditions(
        compute_min_sample_size(population), 13 * population.eigenvalues[0]
    )["(13)"]
    check.assert_relation(
        "a spike that is not flat: the two sides of (13)", entries.value, "<", entries.bound
    )


@define_claim(
    "remark2",
    "At a fixed eigengap, the n of (11) grows as lambda_1^4, and at a fixed n the error of FPS "
    "at Theorem 2's rho grows too.",
    random=True,
)
def check_growth_in_first_eigenvalue(check: Check) -> None:
    top_eigenvalues = [50, 100, 200, 400]
    check.require_hypotheses(
        np.allclose(
            [make_two_spike_population(top_eigenvalue).gap for top_eigenvalue in top_eigenvalues], 3
        )
    )
    exponent = fit_power_law_exponent(
        top_eigenvalues,
        [
            compute_min_sample_size(make_two_spike_population(top_eigenvalue))
            for top_eigenvalue in top_eigenvalues
        ],
    )
    check.assert_relation("exponent of n in lambda_1", exponent, "=", 4, 0.05)
    n, draw_count = 10**6, check.select_size(8, 100)
    errors = [
        estimate_subspace_error(check, make_two_spike_population(top_eigenvalue), n, draw_count)
        for top_eigenvalue in (6, 600)
    ]
    check.assert_relation(
        "mean error at lambda_1 = 600, against 10 times that at 6", errors[1], ">", 10 * errors[0]
    )


def estimate_subspace_error(check: Check, population: Population, n: int, draw_count: int) -> float:
    """Return the mean of ``|H - Pi|_F`` at Theorem 2's rho."""
    samples = (gaussian_covariance(population.Sigma, n, check.rng) for _ in range(draw_count))
    solutions = (
        check.solve(S, population.k, population.penalty(n), tol=COARSE_SOLVER_TOL).H
        for S in samples
    )
    return float(np.mean([np.linalg.norm(H - population.Pi) for H in solutions]))


@check_growth_in_first_eigenvalue.add_control
def show_growing_eigengap_lowers_n(check: Check) -> None:
    n = [
        compute_min_sample_size(Population(spiked(8, make_flat_vector(4), top_eigenvalue - 1), 1))
        for top_eigenvalue in (4, 8, 16)
    ]
    check.assert_relation(
        "k = 1, so the gap grows too: exponent of n in lambda_1",
        fit_power_law_exponent([4, 8, 16], n),
        "<",
        0,
    )
