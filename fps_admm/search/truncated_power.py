"""The truncated power method: a vector of maximum variance with a given number of non-zeros.

Vectors are the rows of an array, so that many starting points share each product with S.
"""

import numpy as np

from ..linalg.matrix import SymmetricMatrix

MAX_ITERATIONS = 30
TOLERANCE = 1e-3  # On the relative change of the variance in one iteration.
# A start is pruned if this many iterations at its last gain would not reach the best variance.
PRUNING_HORIZON = 5
MAX_SCALE = 1e30  # Variances from its inverse up to this value also fit in float32.
INDEX_MASK = 2**24 - 1  # The low bits of a float64, which `find_largest_indices` discards.


def normalize_matrix_scale(S: SymmetricMatrix) -> tuple[SymmetricMatrix, float]:
    """Return ``S / unit`` and ``unit``, which is 1 unless powers of S would over- or underflow."""
    unit = float(np.abs(S.diagonal).max())
    if unit == 0 or 1 / MAX_SCALE < unit < MAX_SCALE:
        return S, 1.0
    return S.divide(unit), unit


class DeflatedMatrix:
    """``S - factors.T @ factors``: the residual covariance after regression on some scores."""

    def __init__(self, S: SymmetricMatrix, factors: np.ndarray | None = None) -> None:
        self.S = S
        self.factors = np.zeros((0, len(S))) if factors is None else factors
        self.diagonal = S.diagonal - (self.factors**2).sum(axis=0)

    def multiply_rows(self, V: np.ndarray) -> np.ndarray:
        """Return the product with each row of V."""
        return self.S.multiply_rows(V) - (V @ self.factors.T) @ self.factors

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Return the entries in ``rows`` and ``cols``."""
        return self.S.get_block(rows, cols) - self.factors[:, rows].T @ self.factors[:, cols]

    def deflate(self, v: np.ndarray) -> DeflatedMatrix:
        """Return the Schur complement on the scores of v, whose variance must be positive."""
        product = self.multiply_rows(v[None])
        return DeflatedMatrix(self.S, np.vstack([self.factors, product / np.sqrt(product @ v)]))


def find_largest_indices(G: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of each row's ``count`` largest absolute entries, in descending order.

    Positive floats sort as their bit patterns do. Storing each entry's index in its low bits lets
    `partition` replace the slower `argpartition`. Entries that agree to eight digits are then
    ordered by index, and not by rounding error.
    """
    keys = np.abs(G, dtype=float).view(np.int64)
    keys += INDEX_MASK // 2  # Round to nearest, or 1 and 1 - 1e-16 would differ.
    keys |= INDEX_MASK
    keys -= np.arange(G.shape[-1])
    keys.partition(-count, axis=-1)
    return INDEX_MASK - (np.sort(keys[..., -count:], axis=-1)[..., ::-1] & INDEX_MASK)


def normalize_rows(V: np.ndarray) -> np.ndarray:
    """Return the rows of V scaled to unit norm. A zero row stays zero."""
    norms = np.sqrt(np.vecdot(V, V))[..., None]
    return V / np.where(norms > 0, norms, 1.0)


def truncate_rows(G: np.ndarray, size: int | np.ndarray, nonnegative: bool = False) -> np.ndarray:
    """Project onto unit rows with ``size`` non-zeros: one number, or one for each row."""
    rows = (np.maximum(G, 0.0) if nonnegative else G).reshape(-1, G.shape[-1])
    max_size = int(np.max(size))
    indices = find_largest_indices(rows, max_size) + G.shape[-1] * np.arange(len(rows))[:, None]
    values = rows.take(indices).reshape(*G.shape[:-1], max_size)
    values *= np.arange(max_size) < np.asarray(size)[..., None]
    V = np.zeros(G.shape)
    V.put(indices, normalize_rows(values))
    return V


def run_truncated_power(
    S: DeflatedMatrix, starts: np.ndarray, size: int, nonnegative: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the final iterate from each row of ``starts``, and its variance.

    A step can lower the variance if S is indefinite. It is then repeated with S shifted.
    """
    V = truncate_rows(starts, size, nonnegative)
    G = S.multiply_rows(V)
    variances, shifts = np.vecdot(V, G), np.zeros(len(V))
    active = np.arange(len(V))
    for _ in range(MAX_ITERATIONS):
        proposed = truncate_rows(G[active] + shifts[active, None] * V[active], size, nonnegative)
        products = S.multiply_rows(proposed)
        gains = np.vecdot(proposed, products) - variances[active]
        is_accepted = gains > 0
        accepted, rejected = active[is_accepted], active[~is_accepted]
        V[accepted], G[accepted] = proposed[is_accepted], products[is_accepted]
        variances[accepted] += gains[is_accepted]
        shifts[rejected] = 2 * shifts[rejected] + np.linalg.norm(G[rejected], axis=1)
        required_gains = (variances.max() - variances[active]) / PRUNING_HORIZON
        min_gains = np.maximum(TOLERANCE * np.abs(variances[active]), required_gains)
        active = active[np.abs(gains) > min_gains]
        if not len(active):
            break
    return V, variances
