"""The adjusted variance of correlated scores (Zou, Hastie and Tibshirani, 2006).

A score's adjusted variance is its residual variance after regression on the preceding scores.
These are the squared diagonal entries of the Cholesky factor of the scores' covariance matrix.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf

RANK_TOLERANCE = 1e-12  # A residual below this fraction of a score's variance is rounding error.


def factor_score_covariance(score_covariance: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Return the lower Cholesky factor of ``score_covariance``, which may be singular.

    A score whose residual variance is at most ``tolerance`` times its variance is skipped: its row
    and column of the factor are zero.
    """
    factor, skipped = _try_cholesky(score_covariance, tolerance)
    if skipped is None:
        return factor
    result, kept = np.zeros(score_covariance.shape), np.arange(len(score_covariance))
    while skipped is not None:
        kept = np.delete(kept, skipped)
        factor, skipped = _try_cholesky(score_covariance[np.ix_(kept, kept)], tolerance)
    result[np.ix_(kept, kept)] = factor
    return result


def compute_adjusted_variances(score_covariance: np.ndarray) -> np.ndarray:
    """Return each score's adjusted variance, which is 0 if the preceding scores determine it.

    >>> compute_adjusted_variances(np.array([[4.0, 2, 4], [2, 2, 2], [4, 2, 4]]))
    array([4., 1., 0.])
    """
    return factor_score_covariance(score_covariance, RANK_TOLERANCE).diagonal() ** 2


def _try_cholesky(A: np.ndarray, tolerance: float) -> tuple[np.ndarray, int | None]:
    """Return the factor, and the index of the first pivot that fails ``tolerance``, if any."""
    factor, failed_order = dpotrf(A, lower=True)
    first_failed = failed_order - 1 if failed_order else None
    if tolerance:
        is_small = factor.diagonal()[:first_failed] ** 2 <= tolerance * A.diagonal()[:first_failed]
        if is_small.any():
            first_failed = int(is_small.argmax())
    return factor, first_failed
