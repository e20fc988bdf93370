"""Section 2.2: recovery from a stationary time series."""

import math

import numpy as np
from scipy.signal import lfilter

from ..models import Population, sample_covariance, spiked
from ..models.populations import make_flat_vector
from ..models.samplers import compute_noise_rate
from .check import Check, Curve
from .claim import Plot, define_claim

POPULATION = Population(spiked(24, make_flat_vector(4), 2), 1)
RHO_FACTOR = 2.0  # rho in units of sqrt(log p / effective sample size).


def compute_variance_inflation(phi: float) -> float:
    """Return n over the effective sample size of a covariance, for AR(1) rows and a large n.

    The product of two such Gaussian series has the autocorrelation ``phi**(2*lag)``, and this is
    its sum over all lags.
    """
    return (1 + phi**2) / (1 - phi**2)


def sample_autoregressive_covariance(check: Check, phi: float, n: int) -> np.ndarray:
    """Return S for n stationary Gaussian rows with the lag-1 autocorrelation ``phi``."""

    def draw_entries(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        innovations = rng.standard_normal(shape)
        innovations[1:] *= math.sqrt(1 - phi**2)
        return lfilter([1], [1, -phi], innovations, axis=0)

    return sample_covariance(POPULATION.Sigma, n, check.rng, draw_entries)


def simulate_recoveries(
    check: Check, phi: float, n: int, assumed_size: float, draw_count: int
) -> list[bool]:
    """Return whether FPS selects J on each draw, with the rho for ``assumed_size`` rows."""
    rho = RHO_FACTOR * compute_noise_rate(POPULATION.p, assumed_size)
    samples = (sample_autoregressive_covariance(check, phi, n) for _ in range(draw_count))
    return [check.is_support_recovered(S, 1, rho, POPULATION.J) for S in samples]


@define_claim(
    "ar1.effective",
    "For AR(1) rows with autocorrelation phi, the noise in S and the probability of exact recovery "
    "depend on n through the effective sample size n (1 - phi^2)/(1 + phi^2).",
    random=True,
    plot=Plot(
        "Recovery from autocorrelated rows",
        "sample size",
        "P(support is J)",
        None,
        "Stationary Gaussian AR(1) rows, p = 24, s = 4, k = 1, and rho = 2 sqrt(log p/m), where m "
        "is the effective sample size. Both panels show the same draws. Against m, the curves "
        "coincide.",
    ),
)
def check_effective_sample_size(check: Check) -> None:
    effective_sizes = [12, 25, 50, 100, 200, 400, 1600] if check.full else [12, 100, 1600]
    draw_count, recovery_rates = check.select_size(24, 200), []
    for phi in (0.0, 0.6, 0.9):
        sizes = [round(size * compute_variance_inflation(phi)) for size in effective_sizes]
        recoveries = [
            simulate_recoveries(check, phi, n, effective_size, draw_count)
            for n, effective_size in zip(sizes, effective_sizes, strict=True)
        ]
        recovery_rates.append(np.mean(recoveries, axis=1))
        # Outside J, Sigma is I, so an off-diagonal S_ij has the variance 1/m.
        samples = [sample_autoregressive_covariance(check, phi, sizes[-1]) for _ in range(20)]
        i, j = POPULATION.s + np.array(np.triu_indices(POPULATION.p - POPULATION.s, 1))
        variance = np.mean([S[i, j] ** 2 for S in samples]) * effective_sizes[-1]
        check.assert_relation("variance of S_ij times the effective size", variance, "=", 1, 0.1)
        check.assert_probability_above(f"phi = {phi}, m = 1600: support is J", recoveries[-1], 0.5)
        check.assert_probability_above(
            f"phi = {phi}, m = 12: wrong support", np.logical_not(recoveries[0]), 0.5
        )
        for panel, x in (
            ("against the row count n", sizes),
            ("against the effective sample size m", effective_sizes),
        ):
            check.curves.append(Curve(f"phi = {phi}", x, recovery_rates[-1], panel=panel))
    standard_error = math.sqrt(0.5 / draw_count)  # The largest, for a difference of two rates.
    check.assert_relation(
        "largest difference in recovery at equal m, in standard errors",
        np.ptp(recovery_rates, axis=0).max() / standard_error,
        "<=",
        4,
    )


@check_effective_sample_size.add_control
def show_failure_at_equal_row_count(check: Check) -> None:
    n, phi = 400, 0.95
    check.assert_probability_above(
        "independent rows, n = 400: support is J", simulate_recoveries(check, 0, n, n, 24), 0.5
    )
    for name, size in (("n", n), ("m", n / compute_variance_inflation(phi))):
        failures = np.logical_not(simulate_recoveries(check, phi, n, size, 16))
        check.assert_probability_above(
            f"phi = 0.95, n = 400, rho from {name}: wrong support", failures, 0.5
        )
