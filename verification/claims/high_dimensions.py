"""The slides: the spiked and general models, and PCA's inconsistency."""

import numpy as np

from ..models import Instance, Population, gaussian_covariance, spiked, toy
from ..models.matrices import compute_spectrum
from ..models.populations import make_flat_vector
from ..models.samplers import compute_noise_rate
from .check import COARSE_SOLVER_TOL, ROUNDING_TOL, Check
from .claim import define_claim, make_fixed_family
from .families import iter_planted_instances


def compute_residual_covariance(population: Population) -> np.ndarray:
    """Return the Sigma' of the general model."""
    return (population.Sigma - population.Sigma @ population.Pi) / population.eigenvalues[
        population.k
    ]


@define_claim(
    "slides.models",
    "A covariance with an eigengap has the form of the general model. It is spiked exactly when "
    "Sigma' = I - Pi.",
    iter_planted_instances,
)
def check_general_model(check: Check, instance: Instance) -> None:
    population = instance.population
    check.require_hypotheses(
        instance.holds("PSD", "(SPS)"), population.eigenvalues[population.k] > ROUNDING_TOL
    )
    residual = compute_residual_covariance(population)
    check.assert_relation("norm of Sigma'", compute_spectrum(residual)[0], "=", 1, ROUNDING_TOL)
    check.assert_relation(
        "minimum eigenvalue of Sigma'", compute_spectrum(residual)[-1], ">=", 0, ROUNDING_TOL
    )
    check.assert_close("Sigma' Pi and 0", residual @ population.Pi, 0, ROUNDING_TOL)
    V = np.linalg.eigh(population.Sigma).eigenvectors[:, -population.k :]
    spiked_population = Population(
        spiked(population.p, V, np.arange(1, population.k + 1)), population.k
    )
    check.assert_close(
        "a spiked model's Sigma' and I - Pi",
        compute_residual_covariance(spiked_population),
        np.eye(population.p) - population.Pi,
        ROUNDING_TOL,
    )


@check_general_model.add_control
def show_toy_matrix_not_spiked(check: Check) -> None:
    population = Population(toy(0.02), 1)
    check.assert_different(
        "the toy matrix: Sigma' and I - Pi",
        compute_residual_covariance(population),
        np.eye(3) - population.Pi,
    )


def estimate_leading_eigenpair(check: Check, theta: float) -> tuple[float, float]:
    """Return PCA's mean top eigenvalue, and its mean squared overlap with the truth, at p = n."""
    p, pairs = check.select_size(200, 800), []
    for _ in range(8):
        g, V = np.linalg.eigh(gaussian_covariance(spiked(p, [1], theta), p, check.rng))
        pairs.append((g[-1], V[0, -1] ** 2))
    top_eigenvalue, overlap = np.mean(pairs, axis=0)
    return top_eigenvalue, overlap


@define_claim(
    "slides.pca",
    "At p = n, PCA is inconsistent for every spike theta. Its eigenvector is nearly orthogonal "
    "to the truth only for theta <= 1.",
    make_fixed_family((0.3,), (3.0,)),
    verdict="needs a fix",
    random=True,
)
def check_pca_inconsistency(check: Check, theta: float) -> None:
    top_eigenvalue, overlap = estimate_leading_eigenpair(check, theta)
    effective_theta = max(theta, 1)  # Below 1, the limits are those of pure noise.
    check.assert_relation(
        "squared overlap against its limit", overlap, "=", 1 - 1 / effective_theta, 0.08
    )
    check.assert_relation(
        "top eigenvalue against its limit",
        top_eigenvalue,
        "=",
        (1 + effective_theta) * (1 + 1 / effective_theta),
        0.5,
    )
    check.assert_relation(
        "top eigenvalue against the truth", top_eigenvalue, ">", 1.2 * (1 + theta)
    )


@check_pca_inconsistency.add_counterexample
def show_overlap_at_strong_spike(check: Check) -> None:
    check.assert_relation(
        "theta = 10: squared overlap", estimate_leading_eigenpair(check, 10)[1], ">", 0.8
    )


@check_pca_inconsistency.add_control
def show_fps_overlap(check: Check) -> None:
    p = check.select_size(200, 800)
    population = Population(spiked(p, make_flat_vector(4), 3), 1)
    S = gaussian_covariance(population.Sigma, p, check.rng)
    H = check.solve(S, 1, 2 * compute_noise_rate(p, p), tol=COARSE_SOLVER_TOL).H
    check.assert_relation(
        "theta = 3, FPS for PCA: squared overlap", np.vdot(H, population.Pi), ">", 0.9
    )
