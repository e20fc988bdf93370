"""Leading eigenpairs of a symmetric operator, by block Krylov steps from a warm start."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .dense import compute_eigenpairs, compute_generalized_eigenpairs, invert_cholesky_factor

MIN_GRAM_EIGENVALUE = 1e-7  # Unit vectors whose Gram matrix has a smaller one are dependent.
RESIDUAL_ULPS = 100  # Below this many units in the last place, a residual is rounding error.

type Product = Callable[[np.ndarray], np.ndarray]


class RitzPairs(NamedTuple):
    """Approximate eigenpairs, descending. Each value is at most the eigenvalue of its rank."""

    values: np.ndarray
    vectors: np.ndarray
    images: np.ndarray  # The operator times the vectors.


class SubspaceStep(NamedTuple):
    """Ritz values, descending, and their vectors as ``basis @ coordinates``."""

    values: np.ndarray
    basis: np.ndarray
    coordinates: np.ndarray


def make_product(A: np.ndarray) -> Product:
    """Return ``V -> A @ V`` for a symmetric A, computed in A's precision."""
    return lambda V: (A @ V.astype(A.dtype, copy=False)).astype(V.dtype, copy=False)


def orthogonalize_columns(V: np.ndarray, basis: np.ndarray | None = None) -> np.ndarray:
    """Return an orthonormal basis of the span of V, orthogonal to an orthonormal ``basis``."""
    if basis is not None:
        V = V - basis @ (basis.T @ V)
        V -= basis @ (basis.T @ V)  # The first pass leaves rounding as large as a tiny remainder.
    V = V.astype(float, copy=False)  # The Gram matrix squares the condition number.
    gram = V.T @ V
    scale = 1 / np.sqrt(gram.diagonal() + 1e-60)
    V = V @ (_compute_whitening(gram * scale * scale[:, None]) * scale[:, None])
    if basis is None:
        return V
    V = V.astype(basis.dtype, copy=False)
    return V - basis @ (basis.T @ V)


def _compute_whitening(gram: np.ndarray) -> np.ndarray:
    """Return C with ``C.T @ gram @ C = I``, without the directions that are nearly null."""
    with suppress(np.linalg.LinAlgError):
        inverse = invert_cholesky_factor(gram)
        if np.vdot(inverse, inverse) < 1 / MIN_GRAM_EIGENVALUE:
            return inverse.T
    values, vectors = np.linalg.eigh(gram)
    return vectors[:, values > MIN_GRAM_EIGENVALUE] / np.sqrt(values[values > MIN_GRAM_EIGENVALUE])


def orthonormalize_columns(V: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of V, exact to rounding."""
    return orthogonalize_columns(orthogonalize_columns(V))


def refine_orthogonality(Q: np.ndarray) -> np.ndarray:
    """Return nearly orthonormal columns with their error squared, each moved the least."""
    Q = Q.astype(float, copy=False)
    return 1.5 * Q - Q @ (0.5 * (Q.T @ Q))


def build_basis(V: np.ndarray, count: int) -> np.ndarray:
    """Return at least ``count`` orthonormal columns that span V's, and seeded random ones."""
    return pad_basis(orthonormalize_columns(V), count)


def pad_basis(Q: np.ndarray, count: int) -> np.ndarray:
    """Return what `build_basis` does, for columns that are orthonormal already."""
    if Q.shape[1] >= (count := min(count, len(Q))):
        return Q
    noise = np.random.default_rng(count).standard_normal((len(Q), count - Q.shape[1]))
    return np.hstack([Q, orthogonalize_columns(orthogonalize_columns(noise, Q), Q)])


def run_krylov_step(product: Product, Q: np.ndarray) -> SubspaceStep:
    """Return the Ritz pairs on the span of Q and ``product(Q)``."""
    image = product(Q)
    P = orthogonalize_columns(image, Q)
    basis = np.concatenate([Q, P], axis=1)
    values, coordinates = compute_eigenpairs(basis.T @ np.concatenate([image, product(P)], axis=1))
    return SubspaceStep(values, basis, coordinates)


def run_ascent_step(product: Product, Q: np.ndarray, negative_count: int = 0) -> SubspaceStep:
    """Return what `run_krylov_step` does, for a third of its cost, if Q is near the eigenvectors.

    Each vector moves along its own residual, by the length that maximizes its Rayleigh quotient.
    The first ``negative_count`` minimize theirs instead.
    """
    image = product(Q)
    inner = Q.T @ image
    R = image - Q @ inner
    residual_image = product(R)
    squares = np.einsum("ij,ij->j", R, R) + 1e-30
    quotients = inner.diagonal()
    half_gaps = (quotients - np.einsum("ij,ij->j", R, residual_image) / squares) / 2
    half_gaps[:negative_count] *= -1
    # A rotation of 45 degrees at most keeps the vectors independent.
    half_gaps = np.maximum(half_gaps, RESIDUAL_ULPS * np.spacing(np.abs(quotients).max()))
    lengths = 1 / (half_gaps + np.sqrt(half_gaps * half_gaps + squares))
    lengths[:negative_count] *= -1
    basis, image = Q + R * lengths, image + residual_image * lengths
    values, coordinates = compute_generalized_eigenpairs(basis.T @ image, basis.T @ basis)
    return SubspaceStep(values, basis, coordinates)


def iterate_lobpcg(product: Product, start: np.ndarray, count: int) -> Iterator[RitzPairs]:
    """Yield the ``count`` leading Ritz pairs after each step of LOBPCG."""
    basis = orthonormalize_columns(start)
    images, width = product(basis), 0
    while True:
        values, coordinates = compute_eigenpairs(basis.T @ images)
        kept = np.ascontiguousarray(coordinates[:, :count])
        if width:  # Keep the direction of the last step too, orthogonal to the new vectors.
            others = coordinates[:, count:]
            kept = np.hstack([kept, others @ np.linalg.qr(others[width:].T @ kept[width:])[0]])
        basis, images = basis @ kept, images @ kept
        width = min(count, kept.shape[1])
        yield RitzPairs(values[:count], basis[:, :count], images[:, :count])
        P = orthogonalize_columns(images[:, :count] - basis[:, :count] * values[:count], basis)
        basis, images = np.hstack([basis, P]), np.hstack([images, product(P)])
