"""Lemma 1: the Fantope ``{H : 0 <= H <= I, tr H = k}``, through eigenvalues."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .checks import check_symmetric, check_trace


def compute_top_k_weights(count: int, k: float) -> np.ndarray:
    """Return ``1, ..., 1, k - floor(k), 0, ...``: optimal for descending eigenvalues."""
    return np.minimum(np.maximum(k - np.arange(count), 0.0), 1.0)


def sum_top_eigenvalues(g: np.ndarray, k: float) -> float:
    """Return ``max <A, H>`` over the Fantope, given A's eigenvalues ``g`` (Lemma 1, part 1)."""
    return float(np.sort(g)[::-1] @ compute_top_k_weights(len(g), k))


def project_eigenvalues(g: np.ndarray, k: float, slope: float = 1.0) -> np.ndarray:
    """Return ``clip((g - theta) / slope, 0, 1)``, with theta such that it sums to ``k``.

    With ``slope=1`` these are the eigenvalues of the projection (Lemma 1, part 2).
    """
    if k >= len(g):
        return np.ones(len(g))
    # Theta lies within one slope below the first value that cannot have a weight of 1. Measuring
    # from there keeps a tiny slope from being lost in the rounding of g.
    descending, end = sorted(g.tolist(), reverse=True), int(k) + 1
    origin = descending[end - 1]
    offsets = [min((value - origin) / slope, 1.0) for value in descending if value > origin - slope]
    offsets += [0.0] * (end - len(offsets)) + [-math.inf]
    # Lower theta one breakpoint at a time. The weight is 1 up to saturated_count, and 0 from end.
    saturated_count = offsets.count(1.0)
    total = sum(offsets[saturated_count:end])
    while (theta := (total + saturated_count - k) / (end - saturated_count)) < max(
        offsets[saturated_count] - 1, offsets[end]
    ):
        if offsets[end] > offsets[saturated_count] - 1:
            total, end = total + offsets[end], end + 1
        elif saturated_count < int(k):
            total, saturated_count = total - offsets[saturated_count], saturated_count + 1
        else:
            break
    return np.minimum(np.maximum(g - origin - theta * slope, 0.0), slope) / slope


def project_fantope(A: ArrayLike, k: float) -> np.ndarray:
    """Return the point of ``{H : 0 <= H <= I, tr H = k}`` nearest to ``A``.

    Parameters
    ----------
    A : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : float
        Trace of the result, with ``0 < k <= p``.

    Returns
    -------
    ndarray of shape (p, p)
        ``A`` with its eigenvalues shifted by one constant and clipped to [0, 1].

    Examples
    --------
    >>> project_fantope(np.diag([2.0, 1.5, 0.0]), 1).diagonal()
    array([0.75, 0.25, 0.  ])
    """
    matrix = check_symmetric("A", A).array
    k = check_trace(k, len(matrix))
    g, vectors = np.linalg.eigh(matrix)
    factor = vectors * np.sqrt(project_eigenvalues(g, k))
    return factor @ factor.T
