"""Random input matrices S, and the size of their noise."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.stats import wishart

EntrySampler = Callable[[Generator, tuple[int, int]], np.ndarray]


def draw_gaussian(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """Draw standard normal entries."""
    return rng.standard_normal(shape)


def draw_uniform(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """Draw uniform entries of variance 1."""
    return rng.uniform(-(3**0.5), 3**0.5, shape)


def draw_signs(rng: Generator, shape: tuple[int, int], q: float = 1.0) -> np.ndarray:
    """Draw entries of variance 1 that are ``+-q**-0.5`` with probability q, and otherwise 0."""
    draws = rng.uniform(-1, 1, shape)
    return np.where(np.abs(draws) <= q, np.copysign(q**-0.5, draws), 0.0)


def draw_student(rng: Generator, shape: tuple[int, int], df: float = 2.1) -> np.ndarray:
    """Draw Student entries of variance 1. They are not sub-Gaussian."""
    return rng.standard_t(df, shape) * math.sqrt((df - 2) / df)


def draw_symmetric_signs(p: int, rng: Generator) -> np.ndarray:
    """Draw a symmetric matrix of independent signs."""
    E = draw_signs(rng, (p, p))
    return np.triu(E) + np.triu(E, 1).T


def sample_covariance(
    Sigma: np.ndarray, n: int, rng: Generator, entries: EntrySampler = draw_gaussian
) -> np.ndarray:
    """Return Example 1's S, centred and divided by n, for n rows of covariance Sigma.

    Parameters
    ----------
    Sigma : ndarray of shape (p, p)
        The population covariance.
    n : int
        The number of rows.
    rng : Generator
        The source of randomness.
    entries : callable
        The rows are linear maps of ``entries(rng, (n, p))``, which must have variance 1.

    Returns
    -------
    ndarray of shape (p, p)
    """
    return _apply_covariance(Sigma, np.cov(entries(rng, (n, len(Sigma))), rowvar=False, bias=True))


def gaussian_covariance(Sigma: np.ndarray, n: int, rng: Generator) -> np.ndarray:
    """Return a draw of `sample_covariance` for Gaussian rows, at a cost independent of n.

    Parameters
    ----------
    Sigma : ndarray of shape (p, p)
        The population covariance.
    n : int
        The number of rows.
    rng : Generator
        The source of randomness.

    Returns
    -------
    ndarray of shape (p, p)
    """
    p = len(Sigma)
    if n <= p:
        return sample_covariance(Sigma, n, rng)
    return _apply_covariance(Sigma, wishart.rvs(n - 1, np.eye(p), random_state=rng) / n)


def gaussian_sigma(Sigma: np.ndarray, n: int) -> float:
    """Return a sigma with which n Gaussian rows meet the tail bound (2), for n, p >= 2.

    Parameters
    ----------
    Sigma : ndarray of shape (p, p)
        The population covariance.
    n : int
        The number of rows.

    Returns
    -------
    float
    """
    # Each n*S_ij is a weighted sum of chi-squares. This is the Laurent-Massart bound on it, at
    # x = 4 log p, plus the bias of S.
    p = len(Sigma)
    return float(
        Sigma.diagonal().max() * (4 + 8 * compute_noise_rate(p, n) + (n * math.log(p)) ** -0.5)
    )


def compute_noise_rate(p: int, n: float) -> float:
    """Return ``sqrt(log p / n)``."""
    return math.sqrt(math.log(p) / n)


def planted_clique(p: int, s: int, rng: Generator) -> np.ndarray:
    """Return Example 2's ``S = AA'/(p - 1)``, for a clique on the first s nodes and diag(A) = 0.

    Parameters
    ----------
    p : int
        The number of nodes.
    s : int
        The size of the clique.
    rng : Generator
        The source of randomness.

    Returns
    -------
    ndarray of shape (p, p)
    """
    A = draw_symmetric_signs(p, rng)
    A[:s, :s] = 1.0
    np.fill_diagonal(A, 0.0)
    return A @ A.T / (p - 1)


def _apply_covariance(Sigma: np.ndarray, white_covariance: np.ndarray) -> np.ndarray:
    g, V = np.linalg.eigh(Sigma)
    if g[0] < -1e-10 * g[-1]:
        raise ValueError(f"Sigma must be positive semidefinite, but has the eigenvalue {g[0]:g}.")
    root = V * np.sqrt(np.maximum(g, 0.0)) @ V.T
    S = root @ white_covariance @ root
    return (S + S.T) / 2
