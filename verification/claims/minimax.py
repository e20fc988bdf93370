"""The slides: the l0 estimator, and the minimax rate."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from ..models import (
    Population,
    diagonal_thresholding,
    gaussian_covariance,
    l0_estimator,
    limited_correlation,
    pca,
    spiked,
    toy,
)
from ..models.populations import make_flat_vector
from ..models.samplers import compute_noise_rate
from .check import (
    COARSE_SOLVER_TOL,
    ROUNDING_TOL,
    VALUE_SOLVER_TOL,
    Check,
    Curve,
    fit_power_law_exponent,
)
from .claim import Plot, define_claim, make_fixed_family
from .families import iter_matrices

Estimator = Callable[[np.ndarray], np.ndarray]
MAX_RISK_RATIO = 2.0  # The slides give the rate only up to a constant; the checks require this one.


def compute_minimax_rate(population: Population, n: int) -> float:
    """Return ``s lambda_1 lambda_{k+1} (k + log p) / (n gap**2)``."""
    g = population.eigenvalues
    return float(
        population.s
        * g[0]
        * g[population.k]
        * (population.k + math.log(population.p))
        / (n * population.gap**2)
    )


def estimate_risks(
    check: Check, population: Population, n: int, draw_count: int, *estimators: Estimator
) -> np.ndarray:
    """Return each estimator's mean of ``|H - Pi|_F**2``, over the same Gaussian samples."""
    samples = [gaussian_covariance(population.Sigma, n, check.rng) for _ in range(draw_count)]
    return np.mean(
        [[np.sum((f(S) - population.Pi) ** 2) for f in estimators] for S in samples], axis=0
    )


@define_claim(
    "slides.l0",
    "Enumeration finds the best s-sparse projector, and (14) at R = s sqrt(k) relaxes it.",
    iter_matrices,
)
def check_l0_enumeration(check: Check, S: np.ndarray, k: float) -> None:
    s = len(S) - 1
    check.require_hypotheses(k % 1 == 0, k <= s)
    H = l0_estimator(S, int(k), s)
    subsets = combinations(range(len(S)), s)
    optimum = max(check.solve(S, k, 0, support=J, tol=VALUE_SOLVER_TOL).objective for J in subsets)
    check.assert_relation("its value against the best (22) at rho = 0", np.vdot(S, H), "=", optimum)
    relaxed = check.solve_constrained(S, k, s * math.sqrt(k), tol=VALUE_SOLVER_TOL).objective
    check.assert_relation("its value against that of (14)", np.vdot(S, H), "<=", relaxed)
    check.assert_relation("nonzero rows", np.count_nonzero(H.any(axis=1)), "<=", s)
    check.assert_close("H and its square", H @ H, H, ROUNDING_TOL)


@check_l0_enumeration.add_control
def show_thresholding_suboptimal(check: Check) -> None:
    values = [np.vdot(toy(0), f(toy(0), 1, 2)) for f in (diagonal_thresholding, l0_estimator)]
    check.assert_relation("toy: value of diagonal thresholding", values[0], "<", values[1])


@define_claim(
    "slides.minimax",
    "Where the rate s lambda_1 lambda_{k+1} (k + log p)/(n gap^2) is small, the l0 estimator's "
    "risk is within a constant of it, in the spiked and the general model.",
    make_fixed_family(
        (8, 1, 1.0, False), (14, 1, 0.5, False), (14, 1, 1.0, True), (10, 2, 0.5, False)
    ),
    verdict="needs a fix",
    random=True,
)
def check_l0_rate(check: Check, p: int, k: int, alpha: float, has_weak_loadings: bool) -> None:
    for n in (1000, 100_000):
        # Loadings at the level of the noise are the hardest: the support cannot be identified.
        U = (
            np.c_[[1] + [compute_noise_rate(p, n)] * 2]
            if has_weak_loadings
            else np.c_[[1, 1, 1], [1, -1, 0]][:, :k]
        )
        population = Population(limited_correlation(p, U, [3] * k, alpha), k)
        check.require_hypotheses(population.s == 3, compute_minimax_rate(population, n) < 0.1)
        (risk,) = estimate_risks(
            check, population, n, check.select_size(40, 1000), lambda S: l0_estimator(S, k, 3)
        )
        check.assert_relation(
            "risk over the rate", risk / compute_minimax_rate(population, n), "<=", MAX_RISK_RATIO
        )
        check.assert_relation(
            "risk over the rate, from below", risk / compute_minimax_rate(population, n), ">=", 0.1
        )


@check_l0_rate.add_counterexample
def show_rate_unbounded(check: Check) -> None:
    population = Population(spiked(8, make_flat_vector(3), 0.01), 1)
    (risk,) = estimate_risks(check, population, 50, 10, lambda S: l0_estimator(S, 1, 3))
    check.assert_relation(
        "gap = 0.01, n = 50: risk over the rate",
        risk / compute_minimax_rate(population, 50),
        "<",
        0.002,
    )


@check_l0_rate.add_control
def show_pca_exceeds_rate(check: Check) -> None:
    population, n = Population(spiked(60, make_flat_vector(3), 3), 1), 100_000
    (risk,) = estimate_risks(check, population, n, 10, lambda S: pca(S, 1))
    check.assert_relation(
        "PCA, p = 60: risk over the rate",
        risk / compute_minimax_rate(population, n),
        ">",
        MAX_RISK_RATIO,
    )


@define_claim(
    "slides.errors",
    "FPS and the l0 estimator beat PCA in both models. Diagonal thresholding needs the spiked one.",
    make_fixed_family(("spiked model", 1.0, 1.0), ("general model", 0.5, 2.6)),
    random=True,
    plot=Plot(
        "Estimation error",
        "sample size n",
        "mean of |H - Pi|_F^2",
        "minimax rate",
        "Gaussian rows, k = 1, s = 3, and a leading eigenvalue of 4. In the general model the "
        "irrelevant variables have the larger variance. FPS has rho = 1.5 D sqrt(log p/n), with D "
        "the median variance; the l0 estimator and diagonal thresholding are told s. The dashed "
        "line is the minimax rate.",
        log_y=True,
    ),
)
def check_estimator_risks(check: Check, name: str, alpha: float, d: float) -> None:
    population = Population(
        limited_correlation(check.select_size(24, 40), [1.1, 1, 0.9], 3, alpha, d), 1
    )
    grid = [round(n) for n in np.geomspace(30, 30_000, check.select_size(7, 10))]
    rho_factor = 1.5 * np.median(population.Sigma.diagonal())

    def make_estimators(n: int) -> dict[str, Estimator]:
        return {
            "FPS": lambda S: (
                check.solve(
                    S, 1, rho_factor * compute_noise_rate(population.p, n), tol=COARSE_SOLVER_TOL
                ).H
            ),
            "PCA": lambda S: pca(S, 1),
            "diagonal thresholding": lambda S: diagonal_thresholding(S, 1, population.s),
            "l0 estimator": lambda S: l0_estimator(S, 1, population.s),
        }

    risk_table = np.transpose(
        [
            estimate_risks(
                check, population, n, check.select_size(12, 50), *make_estimators(n).values()
            )
            for n in grid
        ]
    )
    fps_risks, pca_risks, thresholding_risks, l0_risks = risk_table
    check.assert_relation(
        "largest n: risk of FPS against PCA's", fps_risks[-1], "<", pca_risks[-1] / 2
    )
    check.assert_relation(
        "largest n: risk of the l0 estimator against PCA's", l0_risks[-1], "<", pca_risks[-1] / 2
    )
    check.assert_relation(
        "exponent of FPS's risk in n", fit_power_law_exponent(grid[1:], fps_risks[1:]), "<", -0.7
    )
    if d > population.block.max():
        check.assert_relation(
            "general model: risk of diagonal thresholding", thresholding_risks[-1], ">", 1
        )
    else:
        check.assert_relation(
            "spiked model: risk of diagonal thresholding",
            thresholding_risks[-1],
            "<",
            pca_risks[-1],
        )
    for label, risk in zip(make_estimators(grid[0]), risk_table, strict=True):
        bound = (
            [compute_minimax_rate(population, n) for n in grid] if label == "l0 estimator" else None
        )
        check.curves.append(Curve(label, grid, risk, bound, panel=f"{name}, p = {population.p}"))
