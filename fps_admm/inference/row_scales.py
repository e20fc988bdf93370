"""Rows of unequal scale or weight.

A large row correlates all the variables in which it happens to be large, and so imitates a
factor. Dividing each row by its scale removes that, and keeps every true factor: if
``x = L f + e``, then ``w x = L (w f) + w e``, with the same loadings L.
"""

import math

import numpy as np
from scipy import sparse

from ..data.arrays import (
    MAX_DENSIFIED_CELLS,
    compute_shift,
    subtract_shift,
    to_dense,
    transpose_and_mask,
)
from ..data.dataset import Dataset
from .column_sample import compute_noise_edge, compute_spectrum, remove_axes, standardize_columns

MIN_COLUMN_COUNT = 8  # Fewer cannot show a row's scale.
MIN_ROW_COUNT = 10  # Among fewer, a large row cannot be told from an extreme score on a factor.
MAX_VARIANCE_RATIO = 1.5  # A row with this multiple of the median variance imitates no factor.
MAX_VARIANCE_INFLATION = 1.15  # The same for all rows' effect on the squared chance correlations.
MIN_STANDARD_ERRORS = 2.0  # By which either limit is exceeded, so that single cells do not count.
BROAD_EIGENVALUE_RATIO = 1.2  # Of a broad factor's eigenvalue to the noise's largest.
FLOOR_QUANTILE = 0.25  # Smaller rows are not scaled up, since they may hold only rounding errors.
PRIOR_CELL_COUNT = 4  # Cells of median variance added to each row, as a multivariate t(4) does.
MAX_ITERATIONS = 4  # Each reduces a single outlier row by a factor of about n.
MAX_WEIGHT_SHARE = 1.5  # Over the effective sample size. A heavier row would imitate a factor.


def estimate_row_scales(sample: Dataset, Z: np.ndarray) -> np.ndarray | None:
    """Return the scale of each row's noise, or None if the scales are too even to matter.

    Z holds the standardized columns of the dense ``sample``.
    """
    n, p = Z.shape
    if p < MIN_COLUMN_COUNT or n < MIN_ROW_COUNT:
        return None
    is_observed = ~np.isnan(sample.X)
    # Large rows distort the means, variances and factors by which they are measured. So they are
    # first divided by their whole norm, and the scale is then read from what the factors leave.
    scales = np.ones(n)
    for _ in range(MAX_ITERATIONS):
        if not _has_unequal_scales(Z, Z, is_observed):
            break
        scales *= _compute_relative_scales(Z, is_observed)
        Z = standardize_columns(sample, scales)
    if (scales == 1).all():
        return None
    values, vectors = compute_spectrum(Z)
    is_broad = values > BROAD_EIGENVALUE_RATIO * n * compute_noise_edge(n, p)
    noise = remove_axes(Z, vectors[:, is_broad]) * is_observed * scales[:, None]
    if not _has_unequal_scales(noise, Z * scales[:, None], is_observed):
        return None
    return _compute_relative_scales(noise, is_observed)


def _compute_row_variances(Z: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    return np.vecdot(Z, Z) / np.maximum(is_observed.sum(axis=1), 1)


def _has_unequal_scales(noise: np.ndarray, Z: np.ndarray, is_observed: np.ndarray) -> bool:
    """Return whether one row of ``noise`` is large for a row of Z, or all vary widely in scale."""
    (n, p), counts = Z.shape, np.maximum(is_observed.sum(axis=1), 2)
    variances = _compute_row_variances(noise, is_observed)
    fourth_moments = _compute_row_variances(noise * noise, is_observed)
    typical = np.median(_compute_row_variances(Z, is_observed))
    lower_bounds = variances - MIN_STANDARD_ERRORS * np.sqrt(fourth_moments / counts)
    if lower_bounds.max() > (MAX_VARIANCE_RATIO + math.sqrt(n / p)) * typical > 0:
        return True
    # The mean product of two distinct cells' squares is unbiased however heavy their tails are.
    products = (counts * variances**2 - fourth_moments) / (counts - 1)
    limit = MAX_VARIANCE_INFLATION + MIN_STANDARD_ERRORS / math.sqrt(n * p)
    excess = products.mean() - limit * variances.mean() ** 2
    if excess <= 0:
        return False
    # Gaussian variables with a covariance of c add 2 c**2 to that mean product.
    covariances = (noise.T @ noise)[np.triu_indices(p, 1)] / (n * is_observed.mean())
    return bool(excess > 2 * np.mean(covariances**2))


def _compute_relative_scales(Z: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    variances, counts = _compute_row_variances(Z, is_observed), is_observed.sum(axis=1)
    variances += (np.median(variances) - variances) * PRIOR_CELL_COUNT / (PRIOR_CELL_COUNT + counts)
    floor = np.quantile(variances[variances > 0], FLOOR_QUANTILE)
    return np.sqrt(np.maximum(variances / floor, 1))


def compute_kish_size(weights: np.ndarray) -> float:
    """Return the number of equal weights that give a mean the variance that these give it."""
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


def trim_weights(weights: np.ndarray) -> np.ndarray:
    """Return the weights over their maximum, capped so that no single row imitates a factor."""
    max_share = MAX_WEIGHT_SHARE / compute_kish_size(weights)
    descending = np.sort(weights)[::-1]
    # With the i largest weights capped, the cap is ``max_share`` of the new total.
    remainders = 1 - max_share * np.arange(len(weights))
    caps = max_share * descending[::-1].cumsum()[::-1] / np.maximum(remainders, 1e-12)
    cap = min(caps[np.argmax(caps >= descending)], descending[0])
    return np.minimum(weights / cap, 1)


def multiply_rows(dataset: Dataset, multipliers: np.ndarray) -> Dataset:
    """Return the rows' residuals on the intercept and the covariates, times ``multipliers``.

    A large sparse matrix stays sparse: its intercept and covariates are multiplied instead.
    """
    if isinstance(dataset.X, np.ndarray) or math.prod(dataset.shape) <= MAX_DENSIFIED_CELLS:
        residuals = standardize_columns(dataset, 1 / multipliers)
        residuals[np.isnan(to_dense(dataset.X))] = np.nan
        return Dataset(residuals)
    values, missing = transpose_and_mask(dataset.X)
    values = subtract_shift(values, missing, compute_shift(values, missing, multipliers**2))
    values = values @ sparse.diags_array(multipliers)
    if missing is not None:
        values = values + missing * np.nan
    design = np.ones((len(multipliers), 1))
    if dataset.covariates is not None:
        design = np.column_stack([design, dataset.covariates - dataset.covariates.mean(axis=0)])
    return Dataset(values.T, design * multipliers[:, None])
