"""Local optima of a search, cached as replacements for single components."""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from ...linalg.matrix import SymmetricMatrix
from ..adjusted_variance import factor_score_covariance
from ..truncated_power import find_largest_indices, truncate_rows

DUPLICATE_COSINE = 0.9  # Two vectors with at least this cosine count as the same component.
REPLACEMENTS_PER_COMPONENT = 2


class CandidateCache:
    """The rows of ``vectors``, truncated to each of ``sizes``, with their variances."""

    def __init__(
        self, S: SymmetricMatrix, vectors: np.ndarray, sizes: np.ndarray, nonnegative: bool
    ) -> None:
        self._S, self._sizes = S, sizes
        self._candidates: dict[int, tuple[sparse.csr_array, np.ndarray]] = {}
        for size in set(sizes.tolist()):
            V = truncate_rows(vectors, size, nonnegative)
            self._candidates[size] = sparse.csr_array(V), np.vecdot(S.multiply_rows(V), V)

    def generate_replacements(self, V: np.ndarray, count: int) -> np.ndarray:
        """Return up to ``count`` copies of V with one row replaced, by estimated objective."""
        products = self._S.multiply_rows(V)
        covariance, replacements = products @ V.T, []
        for size, (candidates, variances) in self._candidates.items():
            cross_covariance, cosines = (candidates @ products.T).T, np.abs(candidates @ V.T).T
            for i in np.flatnonzero(self._sizes == size).tolist():
                objectives = _estimate_objectives(covariance, cross_covariance, variances, i)
                objectives *= cosines[i] < DUPLICATE_COSINE
                for _ in range(REPLACEMENTS_PER_COMPONENT):
                    j = find_largest_indices(objectives, 1)[0]
                    v = _get_dense_row(candidates, j)
                    replacements.append((objectives[j], i, v))
                    objectives *= np.abs(candidates @ v) < DUPLICATE_COSINE
        objectives, rows, vectors = map(np.array, zip(*replacements, strict=True))
        best = find_largest_indices(objectives, min(count, len(objectives)))
        copies = np.repeat(V[None], len(best), axis=0)
        copies[np.arange(len(best)), rows[best]] = vectors[best]
        return copies


def _get_dense_row(A: sparse.csr_array, j: int) -> np.ndarray:
    """Return ``A[[j]].toarray()[0]``, about 30 times faster."""
    row, stored = np.zeros(A.shape[1]), slice(A.indptr[j], A.indptr[j + 1])
    row[A.indices[stored]] = A.data[stored]
    return row


def _estimate_objectives(
    covariance: np.ndarray, cross_covariance: np.ndarray, variances: np.ndarray, i: int
) -> np.ndarray:
    """Estimate the total adjusted variance after each candidate replaces component i.

    ``covariance`` is that of the components' scores, and ``cross_covariance`` is between those and
    the candidates'. Variance shared with an earlier component is subtracted in full. For a later
    component of smaller variance, it is weighted by the ratio of the variances.
    """
    others = np.delete(np.arange(len(covariance)), i)
    factor = factor_score_covariance(covariance[np.ix_(others, others)])
    adjusted = factor.diagonal() ** 2
    shared = solve_triangular(factor, cross_covariance[others], lower=True, check_finite=False) ** 2
    weights = np.where(others < i, 1.0, np.minimum(adjusted / covariance[i, i], 1.0))
    return np.maximum(adjusted.sum() + variances - weights @ shared, 0.0)
