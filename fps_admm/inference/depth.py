"""Sequencing depth, which decides how many cells of each row are zero.

Scaling each row to one total leaves that effect in place, so the tests condition on it.
"""

import numpy as np

from ..data.arrays import ArrayOrSparse, get_stored_values
from ..data.dataset import Dataset

MIN_FEATURES = 100  # Among fewer, one factor's members would dominate the count of non-zeros.
MIN_ZERO_FRACTION = 0.05
MIN_AFFECTED_FRACTION = 0.9  # Depth raises the detection rate of nearly every variable.


def compute_depth_covariates(dataset: Dataset, sample: np.ndarray) -> np.ndarray | None:
    """Return powers of each row's log depth, or None if depth does not drive the zeros.

    Depth is measured by the count of non-zero cells, which no scaling or logarithm changes, and by
    the total before preprocessing if that is known. ``sample`` holds some dense columns.
    """
    X = dataset.X
    if X.shape[1] < MIN_FEATURES or np.mean(sample == 0) < MIN_ZERO_FRACTION:
        return None
    is_detected = sample > 0
    # Two positive levels are indicators or genotypes, and not counts.
    positive = sample[is_detected]
    if (
        not len(positive)
        or np.isin(positive, [positive.min(), positive.max()]).all()
        or has_negative_values(X)
    ):
        return None
    counts = np.ravel((X > 0).sum(axis=1))
    is_informative = (sample == 0).any(axis=0)
    if not _drives_detection(counts, is_detected[:, is_informative]):
        return None
    measures = [np.log(counts + 1.0)]
    if dataset.row_totals is not None and (dataset.row_totals > 0).any():
        totals = dataset.row_totals
        measures.append(np.log(np.maximum(totals, totals[totals > 0].min())))
    centered = np.column_stack(measures) - np.mean(measures, axis=1)
    return np.column_stack([centered, centered**2, centered**3])


def has_negative_values(X: ArrayOrSparse) -> bool:
    """Return whether any cell is negative."""
    return bool((get_stored_values(X) < 0).any())


def _drives_detection(counts: np.ndarray, is_detected: np.ndarray) -> bool:
    """Return whether nearly all columns are non-zero more often where the others are."""
    indicators = is_detected - is_detected.mean(axis=0)
    covariances = counts @ indicators - np.einsum("ij,ij->j", indicators, indicators)
    return (
        len(covariances) >= MIN_FEATURES / 5 and np.mean(covariances > 0) >= MIN_AFFECTED_FRACTION
    )
