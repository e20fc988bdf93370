"""scikit-learn's SparsePCA, as both benchmarks run it."""

import numpy as np
from sklearn.decomposition import SparsePCA


def get_support_mask(components: np.ndarray) -> np.ndarray:
    """Return the mask of the variables that have a loading."""
    return np.abs(components).sum(axis=0) > 0


def fit_sparse_pca(X: np.ndarray, k: int, alpha: float) -> np.ndarray:
    """Return the components at the penalty ``alpha``."""
    return SparsePCA(k, alpha=alpha, random_state=0).fit(X).components_


def fit_sparse_pca_to_size(X: np.ndarray, k: int, feature_count: int) -> tuple[float, np.ndarray]:
    """Return an alpha at which SparsePCA selects about ``feature_count`` variables, and its fit."""
    # A variable enters when its inner product with a unit score vector passes alpha.
    scores = np.linalg.svd(X, full_matrices=False)[0][:, :k]
    alpha = float(np.sort(np.abs(scores.T @ X).max(axis=0))[-feature_count])
    low, high, attempts = 0.0, float(np.linalg.norm(X, axis=0).max()), []
    for _ in range(8):
        components = fit_sparse_pca(X, k, alpha)
        size = int(get_support_mask(components).sum())
        attempts.append((abs(size - feature_count), alpha, components))
        if abs(size - feature_count) <= feature_count / 4:
            break
        low, high = (alpha, high) if size > feature_count else (low, alpha)
        step = alpha * (max(size, 1) / feature_count) ** 0.1
        alpha = step if low < step < high else (low + high) / 2
    return min(attempts, key=lambda attempt: attempt[0])[1:]
