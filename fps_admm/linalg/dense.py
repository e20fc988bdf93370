"""Factorizations of the small dense matrices that occur in every iteration.

They use NumPy. SciPy has its own BLAS, whose threads compete with NumPy's even at small sizes.
"""

import numpy as np


def compute_eigenpairs(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all eigenvalues and eigenvectors in float64, the largest first."""
    values, vectors = np.linalg.eigh(A.astype(float, copy=False))
    return values[::-1], vectors[:, ::-1]


def compute_generalized_eigenpairs(A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `compute_eigenpairs` for ``A @ v = value * B @ v``, with ``v @ B @ v = 1``."""
    inverse = invert_cholesky_factor(B)
    values, vectors = compute_eigenpairs(inverse @ A @ inverse.T)
    return values, inverse.T @ vectors


def invert_cholesky_factor(A: np.ndarray) -> np.ndarray:
    """Return the inverse of A's lower Cholesky factor in float64, or raise LinAlgError."""
    return np.linalg.inv(np.linalg.cholesky(A.astype(float, copy=False)))
