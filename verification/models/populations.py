"""Population matrices. In the sparse ones, the relevant variables come first."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz
from scipy.optimize import brentq

from .matrices import embed_block


def toy(t: float) -> np.ndarray:
    """Return the matrix (5), whose largest variance is that of the irrelevant variable.

    Parameters
    ----------
    t : float
        The covariance between the first variable and the irrelevant one.

    Returns
    -------
    ndarray of shape (3, 3)
    """
    return np.array([[0.9, 0.8, t], [0.8, 0.9, -t], [t, -t, 1.0]])


def make_flat_vector(s: int) -> np.ndarray:
    """Return the unit vector with s equal entries."""
    return np.full(s, s**-0.5)


def spiked(p: int, U: ArrayLike, theta: ArrayLike) -> np.ndarray:
    """Return ``I + U diag(theta) U'``, with U padded to p rows.

    Parameters
    ----------
    p : int
        The number of variables.
    U : array_like of shape (s,) or (s, k)
        The leading eigenvectors. Its columns are orthonormalized, in order.
    theta : float or array_like of shape (k,)
        The spike of each eigenvector.

    Returns
    -------
    ndarray of shape (p, p)

    Examples
    --------
    >>> spiked(3, [1, 1], 2).round(6)
    array([[2., 1., 0.],
           [1., 2., 0.],
           [0., 0., 1.]])
    """
    U = _orthonormalize_columns(U)
    if len(U) > p:
        raise ValueError(f"U must have at most p={p} rows, got {len(U)}.")
    return np.eye(p) + embed_block(U * theta @ U.T, np.arange(len(U)), p)


def limited_correlation(
    p: int,
    U: ArrayLike,
    theta: ArrayLike,
    alpha: float,
    d: float = 1.0,
    *,
    rng: np.random.Generator | int = 0,
) -> np.ndarray:
    """Return a matrix that is not block diagonal, and meets (LCC) with exactly ``alpha``.

    It is `spiked` on the first s variables, and ``d*I`` on the rest. The off-diagonal block is
    random, with columns orthogonal to U, as (SPS) requires, and of the norm that (LCC) allows.

    Parameters
    ----------
    p : int
        The number of variables, with ``k < s < p``.
    U : array_like of shape (s,) or (s, k)
        The leading eigenvectors. Its columns are orthonormalized, in order.
    theta : float or array_like of shape (k,)
        The spike of each eigenvector.
    alpha : float
        The constant of (LCC), in (0, 1].
    d : float
        The variance of the irrelevant variables, in ``(0, 1 + min(theta))``.
    rng : Generator or int
        Draws the off-diagonal block.

    Returns
    -------
    ndarray of shape (p, p)
    """
    U = _orthonormalize_columns(U)
    (s, k), min_eigenvalue = U.shape, 1 + np.asarray(theta).min()
    if not (k < s < p and 0 < alpha <= 1 and 0 < d < min_eigenvalue and min_eigenvalue > 1):
        raise ValueError(
            "limited_correlation needs k < s < p, 0 < alpha <= 1, theta > 0 and "
            f"0 < d < 1 + min(theta), got k={k}, s={s}, p={p}, {alpha=}, {theta=}, {d=}."
        )
    C = (np.eye(s) - U @ U.T) @ np.random.default_rng(rng).standard_normal((s, p - s))
    C /= np.linalg.norm(C, axis=0)
    c = np.linalg.norm(C, 2)

    def compute_lcc_excess(b: float) -> float:
        gap = min_eigenvalue - (1 + d) / 2 - np.hypot((d - 1) / 2, b * c)
        return 8 * s * b - (1 - alpha) * gap

    b = brentq(compute_lcc_excess, 0.0, min_eigenvalue, xtol=1e-300)
    return np.block([[spiked(s, U, theta), b * C], [b * C.T, d * np.eye(p - s)]])


def autoregressive(p: int, c: float, *, circular: bool = False) -> np.ndarray:
    """Return the correlations ``c**distance`` of p points on a line, or on a circle.

    No principal subspace is sparse. On a circle the eigenvalues after the first come in equal
    pairs, so for an even k none is identifiable either.

    Parameters
    ----------
    p : int
        The number of variables.
    c : float
        The correlation of adjacent variables.
    circular : bool
        Whether the points lie on a circle.

    Returns
    -------
    ndarray of shape (p, p)
    """
    distance = np.arange(p)
    return toeplitz(c ** (np.minimum(distance, p - distance) if circular else distance))


def clique_mean(p: int, s: int) -> np.ndarray:
    """Return the expectation of `planted_clique`.

    Parameters
    ----------
    p : int
        The number of nodes.
    s : int
        The size of the clique, at least 2.

    Returns
    -------
    ndarray of shape (p, p)
    """
    return np.eye(p) + embed_block((s - 2) / (p - 1) * (1 - np.eye(s)), np.arange(s), p)


def _orthonormalize_columns(U: ArrayLike) -> np.ndarray:
    return np.linalg.qr(np.column_stack([np.asarray(U, dtype=float)])).Q
