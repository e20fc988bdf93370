"""Serial dependence between consecutive rows: its detection, and its removal.

A linear map of the rows keeps the loadings: if ``X = F L' + E``, then ``A X = (A F) L' + A E``.
"""

import math

import numpy as np

from ..data.arrays import to_dense
from ..data.dataset import Dataset
from .column_sample import remove_axes, standardize_columns

MIN_ROW_COUNT, MAX_TESTED_ROWS = 20, 10_000
MAX_REMOVED_FACTORS = 5
MAX_LAG = 30
# Autocorrelations that start prewhitening, beyond sampling error: of the median column, and of the
# 95th percentile. The median's limit inflates the variance of a chance correlation by 8%.
MAX_MEDIAN_AUTOCORRELATION, MAX_TAIL_AUTOCORRELATION = 0.2, 0.55
MAX_CELLS = 2**26  # Prewhitening makes the rows dense, and uses only as many as fit in these.


def compute_autocorrelations(Z: np.ndarray) -> np.ndarray:
    """Return each centered column's lag-1 autocorrelation. Zeros are missing values."""
    earlier, later = Z[:-1] * (Z[1:] != 0), Z[1:] * (Z[:-1] != 0)
    squares = np.einsum("ij,ij->j", earlier, earlier) + np.einsum("ij,ij->j", later, later)
    return 2 * np.einsum("ij,ij->j", earlier, later) / np.where(squares > 0, squares, 1.0)


def is_autocorrelated(Z: np.ndarray, principal_axes: np.ndarray) -> bool:
    """Return whether the noise of a standardized Z is autocorrelated.

    The leading factors are removed first: rows that are sorted by a class are still independent.
    """
    Z = Z[:MAX_TESTED_ROWS]
    n, p = Z.shape
    if n < MIN_ROW_COUNT:
        return False
    noise = remove_axes(Z, principal_axes[:, : min(MAX_REMOVED_FACTORS, p // 4, n // 12)])
    coefficients = compute_autocorrelations(noise * (Z != 0))
    error = 1 / math.sqrt(max(np.median(np.count_nonzero(Z[1:] * Z[:-1], axis=0)), 1))
    return bool(
        abs(np.median(coefficients)) > MAX_MEDIAN_AUTOCORRELATION + 3 * error / math.sqrt(p)
        or np.quantile(np.abs(coefficients), 0.95) > MAX_TAIL_AUTOCORRELATION + 2 * error
    )


def compute_variance_inflation(Z: np.ndarray) -> float:
    """Return Bartlett's factor for the variance of two columns' correlation, from their mean ACF.

    It measures the serial dependence that AR(1) innovations keep, as those of a moving average do.
    """
    Z = np.ascontiguousarray(Z[:MAX_TESTED_ROWS])
    lags = range(1, min(MAX_LAG, len(Z) // 4) + 1)
    autocorrelations = np.array([np.vdot(Z[:-lag], Z[lag:]) for lag in lags]) / np.vdot(Z, Z)
    return max(1 + 2 * float(np.sum(autocorrelations**2 - 1 / Z.size)), 1.0)


def prewhiten_rows(dataset: Dataset, max_row_count: int) -> Dataset:
    """Return each column's AR(1) innovations, after the covariates are regressed out."""
    if dataset.shape[0] > max_row_count:
        dataset = dataset[:max_row_count]
    Z, is_missing = standardize_columns(dataset), np.isnan(to_dense(dataset.X))
    coefficients = compute_autocorrelations(Z)
    innovations = Z.copy()
    innovations[1:] -= coefficients * Z[:-1]
    # A cell with no predecessor is scaled to the innovations' variance (Prais and Winsten).
    is_first = np.vstack([np.ones(Z.shape[1], bool), is_missing[:-1]])
    np.multiply(
        innovations, np.sqrt(1 - np.minimum(coefficients**2, 1)), innovations, where=is_first
    )
    innovations[is_missing] = np.nan
    return Dataset(innovations, sample_weight=dataset.sample_weight)
