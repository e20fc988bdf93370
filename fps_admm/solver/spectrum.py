"""The leading eigenvalues of a dual matrix: first estimated from below, then bounded above."""

import itertools
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..linalg.bounds import bound_eigenvalues, draw_probes, verify_spectrum_below
from ..linalg.dense import compute_eigenpairs
from ..linalg.eigen import RitzPairs, build_basis, iterate_lobpcg
from ..linalg.operators import Operator
from .subproblem import Subproblem

# Rounding to float32 moves no eigenvalue by more than a few units in the Frobenius norm.
FLOAT32_PERTURBATION = 4e-7


class Precision(NamedTuple):
    """The error to allow in the dual objective, and whether products may be in float32."""

    error: float
    use_float32: bool


def estimate_spectrum(
    M: Operator,
    start: np.ndarray,
    subproblem: Subproblem,
    precision: Precision,
    max_bound: float = math.inf,
    margin: float = 0.0,
) -> RitzPairs:
    """Return the Ritz pairs down to the threshold eigenvalue, converged to ``precision``.

    The dual objective only rises, so the iteration stops once it exceeds ``max_bound``. The last
    Ritz value lies below the threshold by a relative ``margin``.
    """
    settings = subproblem.settings
    product = partial(M.multiply_vectors, use_float32=precision.use_float32)
    while not settings.uses_full_eigh(len(M), 2 * (count := start.shape[1])):
        for step, ritz in enumerate(iterate_lobpcg(product, start, count)):
            g, theta = ritz.values, subproblem.compute_threshold(ritz.values)
            if step == settings.max_eigen_steps:
                return ritz
            if step and subproblem.compute_bound(g) > max_bound:
                return ritz
            needs_vectors = g[-1] > theta - margin * abs(theta) - precision.error
            if needs_vectors and count < settings.max_vectors:
                break
            if _has_converged(ritz, subproblem, theta, precision.error):
                return ritz
        count = min(settings.add_guard_vectors(count + count // 4), len(M))
        start = build_basis(ritz.vectors, count)
    return _compute_full_spectrum(M, subproblem, count)


def _has_converged(ritz: RitzPairs, subproblem: Subproblem, theta: float, error: float) -> bool:
    """Return whether no Ritz value can still reach ``theta``, and the bound is within ``error``."""
    settings, g = subproblem.settings, ritz.values
    residual = ritz.images - ritz.vectors * g
    norms = np.sqrt(np.einsum("ij,ij->j", residual, residual))
    floor = settings.residual_floor * abs(theta) + error
    if (norms > np.maximum(settings.residual_tol * (theta - g), floor)).any():
        return False
    upper = bound_eigenvalues(ritz, _choose_complement_bound(g, subproblem))
    return subproblem.compute_bound(upper) <= subproblem.compute_bound(g) + error


def certify_spectrum(
    M: Operator, ritz: RitzPairs, subproblem: Subproblem, precision: Precision
) -> tuple[np.ndarray, RitzPairs]:
    """Return upper bounds on M's eigenvalues, and the Ritz pairs, including any that were added."""
    settings = subproblem.settings
    for attempt in itertools.count():
        g, Q = ritz.values, ritz.vectors
        if len(g) == len(M):
            return g, ritz
        # Lanczos needs a spectral gap below the threshold. For a large cluster, LAPACK is faster.
        dense_size = max(settings.dense_bound_size, settings.dense_bound_ratio * len(g))
        extra_attempts = attempt - settings.max_bound_attempts
        if len(M) <= (dense_size if extra_attempts < 0 else settings.max_dense_size):
            break
        mu = _choose_complement_bound(g, subproblem)
        if extra_attempts >= 0:  # M is too large to decompose, and a loose bound is still valid.
            mu += 4.0**extra_attempts * max(mu - g[-1], precision.error)
        images = M.multiply_vectors(np.hstack([Q, draw_probes(Q, 0.0, 2)]))
        rounding = FLOAT32_PERTURBATION * float(np.linalg.norm(images[:, -2:]) + np.abs(g).max())
        use_float32 = precision.use_float32 and rounding < (mu - g[-1]) / 20
        product = partial(M.multiply_vectors, use_float32=use_float32)
        verified, candidates = verify_spectrum_below(product, Q, mu - use_float32 * rounding)
        if verified:
            return bound_eigenvalues(RitzPairs(g, Q, images[:, :-2]), mu), ritz
        count = min(settings.add_guard_vectors(len(g) + 4), len(M))
        start = build_basis(np.hstack([Q, candidates]), count)
        ritz = estimate_spectrum(M, start, subproblem, precision, margin=settings.cluster_width)

    g = np.linalg.eigvalsh(M.to_dense())[::-1]
    if subproblem.compute_bound(g) > subproblem.compute_bound(ritz.values) + 2 * precision.error:
        ritz = _compute_full_spectrum(M, subproblem, len(ritz.values))
    return g, ritz


def _compute_full_spectrum(M: Operator, subproblem: Subproblem, count: int) -> RitzPairs:
    """Return every eigenvalue, with ``count`` vectors or as many as reach the threshold."""
    g, vectors = compute_eigenpairs(M.to_dense())
    if count < len(g):
        cutoff = subproblem.compute_threshold(g) - subproblem.compute_tolerance(g)
        active_count = int(np.count_nonzero(g >= cutoff))
        count = max(count, subproblem.settings.add_guard_vectors(active_count))
    return RitzPairs(g, vectors[:, :count], vectors[:, :count] * g[:count])


def _choose_complement_bound(g: np.ndarray, subproblem: Subproblem) -> float:
    """Return a bound for the eigenvalues after ``g`` that hardly raises the dual objective."""
    negligible = subproblem.compute_tolerance(g) / (20 * math.ceil(subproblem.problem.k))
    distance = subproblem.compute_threshold(g) - g[-1]
    return float(g[-1] + max(subproblem.settings.complement_fraction * distance, negligible))
