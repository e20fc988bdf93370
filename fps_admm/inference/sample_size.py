"""The effective sample size, from the scatter of the correlations (Efron's empirical null).

The correlation of two independent variables has a variance of 1/n if the rows are independent,
and a larger one if they are not. Most pairs of variables are independent once the broad factors
are removed, so their median correlation measures that variance.
"""

import math

import numpy as np
from scipy import special

from .column_sample import (
    BROAD_EIGENVALUE_RATIO,
    SAMPLE_SIZE,
    compute_noise_edge,
    count_leading_factors,
    remove_axes,
    select_spread_indices,
)

MIN_VARIANCE_INFLATION = 1.1  # Less is within the margin of the tests, and is ignored.
MIN_COLUMN_COUNT = 20  # Fewer variables may all be related, and have too few pairs.
MAX_SAMPLE_SIZE = 1e8  # Stands for a matrix without noise.


def compute_robust_deviation(values: np.ndarray) -> float:
    """Return a standard deviation about zero that a minority of large values does not change."""
    return float(np.median(np.abs(values)) / special.ndtri(0.75))


def estimate_rows_sample_size(
    Z: np.ndarray, spectrum: tuple[np.ndarray, np.ndarray], nominal: float
) -> float:
    """Return the sample size that the scatter shows in a standardized Z, at most ``nominal``.

    Many broad factors also widen the scatter of the columns' correlations, as in a spectrum. But
    they widen that of the rows' correlations by as much, and dependence between few rows does not.
    """
    n, p = Z.shape
    if min(n, p) < MIN_COLUMN_COUNT:
        return nominal
    count = count_leading_factors(spectrum[0])
    noise = _normalize_columns(remove_axes(Z, spectrum[1][:, :count]))
    correlations = _compute_correlations(noise)
    column_variance = compute_robust_deviation(correlations) ** 2
    if not _is_inflated(column_variance * (nominal - count), p):
        return nominal
    rows = noise[select_spread_indices(np.vecdot(noise, noise), SAMPLE_SIZE)]
    row_variance = compute_robust_deviation(_compute_correlations(_normalize_columns(rows.T))) ** 2
    structure = max(row_variance - 1 / (p - count), 0)
    # A sparse factor adds to the mean square of the columns' correlations, but not to their median.
    sparse_structure = max(np.mean(correlations**2) - column_variance, 0)
    if 2 * (structure - sparse_structure) > column_variance - 1 / (nominal - count):
        return nominal
    return 1 / column_variance + count


def estimate_matrix_sample_size(R: np.ndarray, nominal: float = MAX_SAMPLE_SIZE) -> float:
    """Return the sample size that the scatter shows in correlations R, at most ``nominal``."""
    p, (values, vectors) = len(R), np.linalg.eigh(R)
    values, vectors = values[::-1], vectors[:, ::-1]
    count = count_leading_factors(values)
    while True:
        residual = R - (vectors[:, :count] * values[:count]) @ vectors[:, :count].T
        deviations = np.sqrt(np.maximum(residual.diagonal(), 1e-12))
        correlations = (residual / deviations / deviations[:, None])[np.triu_indices(p, 1)]
        variance = max(compute_robust_deviation(correlations) ** 2, 1 / MAX_SAMPLE_SIZE)
        edge = values[count:].mean() * compute_noise_edge(min(1 / variance, nominal), p - count)
        broad_count = np.count_nonzero(values > BROAD_EIGENVALUE_RATIO * edge)
        if not count < broad_count <= p // 4:
            break
        count = int(broad_count)
    return 1 / variance + count if _is_inflated(variance * (nominal - count), p) else nominal


def _is_inflated(variance_ratio: float, p: int) -> bool:
    """Return whether a squared median of p variables' pairs is too large by 3 standard errors."""
    return variance_ratio > MIN_VARIANCE_INFLATION + 3 * 2.33 / math.sqrt(p * (p - 1) / 2)


def _normalize_columns(A: np.ndarray) -> np.ndarray:
    return A / np.maximum(np.linalg.norm(A, axis=0), np.finfo(float).tiny)


def _compute_correlations(unit_columns: np.ndarray) -> np.ndarray:
    """Return the inner product of each pair of distinct columns."""
    return (unit_columns.T @ unit_columns)[np.triu_indices(unit_columns.shape[1], 1)]
