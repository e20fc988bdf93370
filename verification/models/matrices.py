"""The norms and eigenvalue functions in which the paper's statements are written."""

import numpy as np


def compute_spectrum(A: np.ndarray) -> np.ndarray:
    """Return the eigenvalues of a symmetric matrix, descending."""
    return np.linalg.eigvalsh(A)[::-1]


def compute_eigengap(A: np.ndarray, k: int) -> float:
    """Return the distance from the k-th eigenvalue to the next, infinite if there is none."""
    g = np.append(compute_spectrum(A), -np.inf)
    return float(g[k - 1] - g[k])


def maximize_over_fantope(A: np.ndarray, k: float) -> np.ndarray:
    """Return the top-floor(k) projector of A, plus the rest of k on the next eigenvector."""
    V = np.linalg.eigh(A).eigenvectors[:, ::-1]
    return V * np.clip(k - np.arange(len(A)), 0, 1) @ V.T


def clear_diagonal(A: np.ndarray) -> np.ndarray:
    """Return ``A`` with a zero diagonal."""
    return A - np.diag(A.diagonal())


def compute_max_norm(A: np.ndarray) -> float:
    """Return the largest absolute entry, the paper's (inf, inf) norm."""
    return float(np.abs(A).max(initial=0.0))


def compute_l1_norm(A: np.ndarray) -> float:
    """Return the sum of the absolute entries, the paper's (1, 1) norm."""
    return float(np.abs(A).sum())


def evaluate_objective(S: np.ndarray, rho: float, H: np.ndarray) -> float:
    """Return the objective of (3)."""
    return float(np.vdot(S, H)) - rho * compute_l1_norm(H)


def embed_block(block: np.ndarray, J: np.ndarray, p: int) -> np.ndarray:
    """Return the ``p x p`` matrix that is ``block`` on J x J and zero elsewhere."""
    A = np.zeros((p, p))
    A[np.ix_(J, J)] = block
    return A
