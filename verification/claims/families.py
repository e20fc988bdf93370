"""Cases that several claims share. A family maps (rng, full) to tuples of arguments."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from fps_cvx.fantope import project_fantope

from ..models import Instance, Population, limited_correlation, toy
from ..models.matrices import compute_l1_norm, embed_block, maximize_over_fantope
from ..models.populations import make_flat_vector
from ..models.samplers import draw_symmetric_signs

THEOREM_1_HYPOTHESES = ("PSD", "(SPS)", "(6)", "(7)")
TRACES = (0.5, 1, 1.5, 2, 2.3, 3)

_CONSTANT_VECTOR, _ALTERNATING_VECTOR = make_flat_vector(4), make_flat_vector(4) * [1, -1, 1, -1]
# The arguments U, theta, alpha and d of limited_correlation.
DESIGNS: dict[str, tuple[np.ndarray, float | list[float], float, float]] = {
    "k1": (_CONSTANT_VECTOR, 3, 0.5, 2),
    "k2": (np.c_[_CONSTANT_VECTOR, _ALTERNATING_VECTOR], [5, 3], 0.5, 1),
    "only8": (np.c_[_CONSTANT_VECTOR, _ALTERNATING_VECTOR], [3, 3], 0.5, 1),
    "only9": (np.r_[_CONSTANT_VECTOR, 0.06], 3, 0.5, 1),
    "only9k2": (
        np.c_[np.r_[_CONSTANT_VECTOR, 0.03], np.r_[_ALTERNATING_VECTOR, 0]],
        [4, 3],
        0.5,
        1,
    ),
    "spiked": (_CONSTANT_VECTOR, 3, 1, 1),
}


def sample_symmetric_matrix(p: int, rng: Generator) -> np.ndarray:
    """Draw a symmetric Gaussian matrix; it is almost surely indefinite."""
    A = rng.standard_normal((p, p))
    return (A + A.T) / 2


def sample_fantope_point(p: int, k: float, rng: Generator) -> np.ndarray:
    """Draw a point of the Fantope."""
    return project_fantope(sample_symmetric_matrix(p, rng), k)


def make_noisy_instance(
    Sigma: np.ndarray, k: int, rng: Generator, *, repaired: bool = False
) -> Instance:
    """Return an instance near the edge of Theorem 1: (7) at 99%, and every entry's noise at 90%."""
    population = Population(Sigma, k)
    rho = 0.99 * (population.rho_max_repaired if repaired else population.rho_max)
    return Instance(
        Sigma,
        Sigma + 0.9 * population.alpha * rho * draw_symmetric_signs(population.p, rng),
        k,
        rho,
    )


def make_design_population(name: str, p: int = 20) -> Population:
    """Return the population of one of the DESIGNS."""
    U, theta, alpha, d = DESIGNS[name]
    return Population(limited_correlation(p, U, theta, alpha, d), np.size(theta))


def make_design_instance(name: str) -> Instance:
    """Return the instance of Theorem 1 on one of the DESIGNS."""
    population = make_design_population(name)
    return make_noisy_instance(population.Sigma, population.k, np.random.default_rng(0))


def sample_population_covariance(
    p: int, s: int, k: int, alpha: float, rng: Generator
) -> np.ndarray:
    """Draw a `limited_correlation` matrix with a random subspace, and shuffle its variables."""
    U, theta = rng.standard_normal((s, k)), rng.uniform(2, 6, k)
    order = rng.permutation(p)
    return limited_correlation(p, U, theta, alpha, rng.uniform(1, 2), rng=rng)[np.ix_(order, order)]


def make_noisy_toy(size: float, rho: float) -> Instance:
    """Return the toy matrix at t = 0, with noise between variable 3 and the other two."""
    W = size * np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])
    return Instance(toy(0), toy(0) + W, 1, rho)


def make_shifted_toy(shift: float = 1.78) -> Instance:
    """Return an indefinite instance that meets (6) and (7), and whose solution avoids J."""
    Sigma = toy(0) - shift * np.eye(3)
    return Instance(Sigma, Sigma, 1, 0.8)


def iter_matrices(rng: Generator, full: bool) -> Iterator[tuple[np.ndarray, float]]:
    """Yield (A, k), with whole and fractional k."""
    for k in TRACES * (10 if full else 1):
        yield sample_symmetric_matrix(5, rng), k


def iter_penalized_problems(
    rng: Generator, full: bool
) -> Iterator[tuple[np.ndarray, float, float]]:
    """Yield (S, k, rho), with S indefinite."""
    for k in TRACES * (10 if full else 1):
        yield sample_symmetric_matrix(6, rng), k, rng.uniform(0.1, 0.6)


def iter_constrained_problems(
    rng: Generator, full: bool
) -> Iterator[tuple[np.ndarray, float, float]]:
    """Yield (S, k, R), with S indefinite, and R anywhere from k to where it no longer binds."""
    for i, (S, k) in enumerate(iter_matrices(rng, full)):
        radius_fraction = (0.9, 0.0, 0.5, 0.95, 0.2, 1.2)[i % 6]
        yield S, k, k + radius_fraction * (compute_l1_norm(maximize_over_fantope(S, k)) - k)


def iter_fantope_points(rng: Generator, full: bool) -> Iterator[tuple[np.ndarray, float]]:
    """Yield (H, k), with H in the Fantope and some of its rows zero."""
    for k in TRACES * (100 if full else 5):
        s = int(rng.integers(3, 8))
        yield embed_block(sample_fantope_point(s, k, rng), rng.permutation(8)[:s], 8), k


def iter_perturbations(
    rng: Generator, full: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, float, float]]:
    """Yield (Sigma, S, k, R), with no structure in Sigma or in the noise."""
    for Sigma, k in iter_matrices(rng, full):
        yield (
            Sigma,
            Sigma + rng.uniform(0.01, 0.3) * sample_symmetric_matrix(5, rng),
            k,
            k + rng.uniform(0.1, 1),
        )


def iter_planted_instances(rng: Generator, full: bool) -> Iterator[tuple[Instance]]:
    """Yield instances of Theorem 1: the DESIGNS, then random ones with k up to 3."""
    yield from ((make_design_instance(name),) for name in DESIGNS)
    for Sigma, k in _iter_random_covariances(100 if full else 6, 30 if full else 12, rng):
        yield (make_noisy_instance(Sigma, k, rng),)


def iter_shifted_instances(rng: Generator, full: bool) -> Iterator[tuple[Instance]]:
    """Yield instances with an indefinite Sigma, and a rho at the edge of the repaired (7)."""
    populations = [
        (make_design_population(name, 10).Sigma, make_design_population(name, 10).k)
        for name in ("k1", "only9k2")
    ]
    for Sigma, k in [
        *populations,
        *_iter_random_covariances(50 if full else 3, 30 if full else 12, rng),
    ]:
        yield (
            make_noisy_instance(
                Sigma - rng.uniform(1.1, 1.6) * np.eye(len(Sigma)), k, rng, repaired=True
            ),
        )


def _iter_random_covariances(
    count: int, max_variable_count: int, rng: Generator
) -> Iterator[tuple[np.ndarray, int]]:
    for i in range(count):
        k, alpha = 1 + i % 3, (0.1, 0.3, 0.5, 1)[i % 4]
        s = int(rng.integers(k + 1, 9))
        yield (
            sample_population_covariance(
                int(rng.integers(s + 1, max_variable_count + 1)), s, k, alpha, rng
            ),
            k,
        )
