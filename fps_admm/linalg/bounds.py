"""Upper bounds on eigenvalues. Ritz values are lower bounds, so a valid gap needs these."""

import hashlib

import numpy as np

from .eigen import Product, RitzPairs

# A standard normal is within MIN_OVERLAP of zero with probability 0.031, and PROBE_COUNT
# independent ones all are with probability below 1e-12: that of accepting a false bound.
PROBE_COUNT, MIN_OVERLAP = 8, 0.039
MAX_LANCZOS_STEPS = 300


def draw_probes(Q: np.ndarray, mu: float, count: int) -> np.ndarray:
    """Return reproducible Gaussian vectors that are independent of Q and ``mu``.

    Their seed is a hash of both. With a fixed seed, Q could be built from the probes of an earlier
    attempt, and new probes would then miss the same eigenvectors.
    """
    digest = hashlib.sha256(np.append(Q, mu).tobytes()).digest()
    return np.random.default_rng(int.from_bytes(digest)).standard_normal((len(Q), count))


def verify_spectrum_below(product: Product, Q: np.ndarray, mu: float) -> tuple[bool, np.ndarray]:
    """Try to verify that the operator has no eigenvalue above ``mu`` on the complement of Q.

    Lanczos from a Gaussian vector g makes unit vectors ``q(M) g / |g|``, for known polynomials q.
    If M has an eigenvalue above ``mu``, with eigenvector u, and q has no root there, then
    ``q(mu) |u.g| / |g| <= 1``. So once ``q(mu) > |g| / MIN_OVERLAP``, there is none unless
    ``|u.g| < MIN_OVERLAP``, and u.g is standard normal.

    Returns whether it was verified, and vectors in which the eigenvectors near or above ``mu``
    are amplified.
    """

    def deflate_vectors(V: np.ndarray) -> np.ndarray:
        return V - Q @ (Q.T @ V)

    current = deflate_vectors(draw_probes(Q, mu, PROBE_COUNT))
    norms = np.linalg.norm(current, axis=0)
    current /= norms
    previous, amplified = np.zeros_like(current), np.zeros_like(current)

    q, q_previous, beta = np.ones(PROBE_COUNT), np.zeros(PROBE_COUNT), np.zeros(PROBE_COUNT)
    verified = np.zeros(PROBE_COUNT, bool)
    for _ in range(MAX_LANCZOS_STEPS):
        amplified += q * current
        step = product(current) - beta * previous
        alpha = np.einsum("ij,ij->j", step, current)
        step = deflate_vectors(step - alpha * current)
        next_beta = np.maximum(np.linalg.norm(step, axis=0), 1e-100)
        q, q_previous = ((mu - alpha) * q - beta * q_previous) / next_beta, q
        if (q[~verified] <= 0).any():  # A Ritz value exceeds mu.
            break
        verified |= q > norms / MIN_OVERLAP
        if verified.all():
            return True, amplified
        q[verified] = q_previous[verified] = 0.0
        previous, current, beta = current, step / next_beta, next_beta
    return False, amplified


def bound_eigenvalues(ritz: RitzPairs, complement_bound: float) -> np.ndarray:
    """Return upper bounds on all eigenvalues, given one for the complement of the Ritz space.

    In the basis of the Ritz vectors Q and their complement, the operator is at most
    ``[[Q'MQ, R'], [R, complement_bound*I]]``, with R the residual. The eigenvalues of that are
    those of a small matrix, and otherwise ``complement_bound``.
    """
    size, count = ritz.vectors.shape
    inner = ritz.vectors.T @ ritz.images
    residual = ritz.images - ritz.vectors @ inner
    squares, directions = np.linalg.eigh(residual.T @ residual)
    R = np.sqrt(np.abs(squares))[:, None] * directions.T
    reduced = complement_bound * np.eye(2 * count)
    reduced[:count, :count], reduced[count:, :count] = inner, R  # Only the lower triangle is read.
    values = np.linalg.eigvalsh(reduced)
    return np.concatenate([values, np.full(max(size - 2 * count, 0), complement_bound)])
