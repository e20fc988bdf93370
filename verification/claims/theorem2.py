"""Theorem 2: sparsistency from a sample."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ..models import (
    Instance,
    Population,
    diagonal_thresholding,
    gaussian_covariance,
    gaussian_sigma,
    limited_correlation,
    toy,
)
from ..models.populations import make_flat_vector
from ..models.samplers import compute_noise_rate
from .check import Check, Curve, has_support
from .claim import Plot, define_claim, make_fixed_family
from .families import DESIGNS, THEOREM_1_HYPOTHESES, iter_planted_instances, make_design_population
from .theorem1 import assert_exact_recovery

THEOREM_2_HYPOTHESES = ("PSD", "(SPS)", "(LCC)", "(11)")


def has_conditions(population: Population, n: int, *names: str) -> bool:
    """Return whether the named conditions hold for n Gaussian rows."""
    conditions = population.conditions(n)
    return all(name in conditions and conditions[name].holds for name in names)


def simulate_recoveries(
    check: Check, population: Population, n: int, draw_count: int, factor: float = 1
) -> list[bool]:
    """Return, for each sample, whether FPS selects J at ``factor`` times Theorem 2's rho."""
    rho = factor * population.penalty(n)
    samples = (gaussian_covariance(population.Sigma, n, check.rng) for _ in range(draw_count))
    return [check.is_support_recovered(S, population.k, rho, population.J) for S in samples]


def assert_sparsistency(check: Check, population: Population, n: int) -> None:
    """Require a unique solution with the support J, with probability ``1 - 2/p**2``."""
    max_probability, rho, failures, noise = 2 / population.p**2, population.penalty(n), [], []
    for _ in range(check.compute_draw_count(max_probability)):
        instance = Instance(
            population.Sigma, gaussian_covariance(population.Sigma, n, check.rng), population.k, rho
        )
        witness = check.build_witness(instance)
        failures.append(not (witness.valid and has_support(witness.H, population.J)))
        noise.append(instance.noise / rho)
    check.assert_probability_below("no proof of exact recovery", failures, max_probability)
    check.assert_relation(
        "median noise over rho, against alpha", np.median(noise), "<=", population.alpha
    )
    check.assert_true("the whole problem agrees", all(simulate_recoveries(check, population, n, 3)))


@define_claim(
    "thm2.eq11",
    "At Theorem 2's rho, (11) is (7) and (12) is (8).",
    iter_planted_instances,
)
def check_condition_equivalence(check: Check, instance: Instance) -> None:
    population = instance.population
    check.require_hypotheses(instance.holds("PSD", "(SPS)", "(LCC)"))
    min_n = population.required_n()
    check.assert_relation(
        "rho at the minimum n of (11), against (7)",
        population.penalty(min_n),
        "<",
        population.rho_max,
    )
    for n in (min_n // 100, round(0.999 * min_n), round(1.001 * min_n), 100 * min_n):
        instance_at_n = Instance(
            population.Sigma, population.Sigma, population.k, population.penalty(n)
        )
        check.assert_true(
            "(11) is (7)",
            has_conditions(population, n, "(11)") == instance_at_n.holds("(7)") == (n >= min_n),
        )
        check.assert_true(
            "(12) is (8)", has_conditions(population, n, "(12)") == instance_at_n.holds("(8)")
        )


@check_condition_equivalence.add_control
def show_doubled_rho_violates_eq7(check: Check) -> None:
    population = Population(toy(0.02), 1)
    rho = 2 * population.penalty(population.required_n())
    check.assert_relation(
        "(11) holds, but rho is doubled: rho against (7)", rho, ">", population.rho_max
    )


@define_claim(
    "thm2",
    "Under (SPS), (LCC), (2), (11) and (12), FPS has one solution, with the support J, with "
    "probability 1 - 2/p^2.",
    make_fixed_family(("k1",), ("only8",)),
    random=True,
)
def check_sparsistency(check: Check, name: str) -> None:
    population = make_design_population(name, check.select_size(7, 20))
    n = round(1.05 * population.required_n())
    check.require_hypotheses(has_conditions(population, n, *THEOREM_2_HYPOTHESES, "(12)"))
    assert_sparsistency(check, population, n)


@check_sparsistency.add_control
def show_failure_at_small_rho(check: Check) -> None:
    population = make_design_population("k1", 7)
    recoveries = simulate_recoveries(check, population, population.required_n(), 8, factor=1 / 50)
    check.assert_probability_above(
        "rho/50: wrong support", np.logical_not(recoveries), 2 / population.p**2
    )


@check_sparsistency.add_control
def show_failure_at_small_n(check: Check) -> None:
    population = make_design_population("k1", 7)
    check.require_hypotheses(not has_conditions(population, 100, "(11)"))
    check.assert_probability_above(
        "n = 100: wrong support",
        np.logical_not(simulate_recoveries(check, population, 100, 8)),
        2 / population.p**2,
    )


@define_claim(
    "thm2.eq13",
    "Theorem 2 also gives the support J under (13) in place of (12). The entries in (13) may be "
    "taken in absolute value, as in (9).",
    make_fixed_family((1,), (-1,)),
    random=True,
)
def check_recovery_under_eq13(check: Check, sign: int) -> None:
    U = [1, sign, 0.08]
    population = Population(limited_correlation(check.select_size(5, 12), U, 3, 0.5), 1)
    n = round(1.05 * population.required_n())
    check.require_hypotheses(
        has_conditions(population, n, *THEOREM_2_HYPOTHESES),
        not has_conditions(population, n, "(12)"),
    )
    check.require_hypotheses(population.find_min_signed_entry(1) > 2 * population.penalty(n))
    assert_sparsistency(check, population, n)
    check.assert_true(
        "(13) as printed holds only without signs",
        has_conditions(population, n, "(13)") == (sign > 0),
    )


@check_recovery_under_eq13.add_control
def show_weak_variable_missed(check: Check) -> None:
    population = Population(limited_correlation(5, [1, 1, 0.002], 3, 0.5), 1)
    n = population.required_n()
    check.require_hypotheses(
        has_conditions(population, n, *THEOREM_2_HYPOTHESES),
        not has_conditions(population, n, "(12)"),
        not has_conditions(population, n, "(13)"),
    )
    missed = np.logical_not(simulate_recoveries(check, population, n, 8))
    check.assert_probability_above(
        "neither (12) nor (13): wrong support", missed, 2 / population.p**2
    )


def iter_problem_sizes(rng: Generator, full: bool) -> Iterator[tuple[int, int]]:
    """Yield (p, s)."""
    yield from (
        ((20, 3), (200, 3), (20, 6), (200, 6), (200, 12)) if full else ((12, 3), (48, 3), (48, 6))
    )


@define_claim(
    "thm2.slack",
    "(11) is far from necessary: the same rule for rho recovers J with a thirtieth of the rows.",
    iter_problem_sizes,
    random=True,
    plot=Plot(
        "Exact recovery",
        "sample size n",
        "P(support is J)",
        "minimum n of (11)",
        "Gaussian rows, k = 1, alpha = 0.5, and Theorem 2's rho. Each dashed line is the minimum n "
        "that meets (11): beyond it the theorem promises a probability of 1 - 2/p^2.",
    ),
)
def check_recovery_curve(check: Check, p: int, s: int) -> None:
    population = Population(limited_correlation(p, make_flat_vector(s), 3, 0.5), 1)
    min_n = population.required_n()
    check.require_hypotheses(has_conditions(population, min_n, *THEOREM_2_HYPOTHESES))
    # Recovery sets in where rho falls below the entries of Sigma_JJ, so the grid is dense there.
    critical_n = (
        np.log(p)
        * (gaussian_sigma(population.Sigma, min_n) / population.alpha / population.block.min()) ** 2
    )
    critical_grid = critical_n * np.geomspace(0.5, 3, check.select_size(7, 12))
    grid = [round(n) for n in (critical_n / 5, *critical_grid, min_n / 30, 1.05 * min_n)]
    recoveries = [
        simulate_recoveries(check, population, n, check.select_size(12, 50)) for n in grid
    ]
    check.assert_probability_above("support is J at a thirtieth of (11)", recoveries[-2], 0.5)
    check.assert_probability_above("support is J at (11)", recoveries[-1], 0.5)
    check.assert_probability_above(
        "wrong support at the smallest n", np.logical_not(recoveries[0]), 0.5
    )
    check.curves.append(
        Curve(f"p = {p}, s = {s}", grid, np.mean(recoveries, axis=1), threshold=min_n)
    )


def sample_correlation_instance(check: Check, name: str) -> tuple[Instance, np.ndarray]:
    """Return an instance on sample correlations, and the covariances that they came from."""
    U, theta, alpha, _ = DESIGNS[name]
    level = 1 + np.sum(theta) / len(U)  # The variance of each variable in J.
    population = Population(limited_correlation(10, U, theta, alpha, level) / level, np.size(theta))
    units = check.rng.uniform(3, 10, population.p)
    units[population.J] = check.rng.uniform(0.1, 1, population.s)
    n, units = 2 * population.required_n(), np.outer(units, units)
    S = gaussian_covariance(population.Sigma, n, check.rng) * units
    R = S / np.sqrt(np.outer(S.diagonal(), S.diagonal()))
    np.fill_diagonal(R, 1.0)
    return Instance(
        population.Sigma,
        R,
        population.k,
        4 * compute_noise_rate(population.p, n) / population.alpha,
    ), S


@define_claim(
    "thm2.correlation",
    "FPS recovers J from a sample correlation matrix, whose diagonal is uninformative.",
    make_fixed_family(("k1",), ("k2",), ("only8",)),
)
def check_recovery_from_correlations(check: Check, name: str) -> None:
    instance, S = sample_correlation_instance(check, name)
    population = instance.population
    check.require_hypotheses(
        instance.holds(*THEOREM_1_HYPOTHESES, "(8)"),
        population.alpha < 1,
        population.s < population.p,
    )
    assert_exact_recovery(check, instance)
    check.assert_true("the witness shows it unique", check.build_witness(instance).valid)
    check.assert_true(
        "thresholding the variances misses J",
        not has_support(diagonal_thresholding(S, instance.k, population.s), population.J),
    )


@check_recovery_from_correlations.add_control
def show_failure_on_covariances(check: Check) -> None:
    instance, S = sample_correlation_instance(check, "k1")
    H = check.solve(S, 1, instance.rho, tol=1e-6).H
    check.assert_relation(
        "from the covariances: total leverage in J",
        H.diagonal()[instance.population.J].sum(),
        "<",
        0.01,
    )
