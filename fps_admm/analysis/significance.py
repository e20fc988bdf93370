"""Correlation tests and false discovery rates that the statistical tables share."""

import numpy as np
from scipy import special

RANK_TOLERANCE = 1e-8  # Relative to a column's norm, a smaller residual is rounding error.
TIE_DECIMALS = 12  # Rounding error depends on a row's index, so it must not resolve a tie.


def compute_centered_ranks(values: np.ndarray, tie_order: np.ndarray) -> np.ndarray:
    """Return the ranks in each column, scaled to (-0.5, 0.5); zero for a constant column.

    A t test against these holds its level whatever the distribution of the other variable. That
    needs distinct ranks, so ties are resolved by ``tie_order``, a random permutation of the rows.
    """
    n, scales = len(values), np.abs(values).max(axis=0, initial=np.finfo(float).tiny)
    values = np.round(values / scales, TIE_DECIMALS)
    order = tie_order[np.argsort(values[tie_order], axis=0, kind="stable")]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (np.arange(n)[:, None] + 0.5) / n - 0.5, axis=0)
    return ranks * (np.ptp(values, axis=0) > 0)


def compute_normal_scores(values: np.ndarray, tie_order: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of `compute_centered_ranks`, which lose no power if normal."""
    return special.ndtri(compute_centered_ranks(values, tie_order) + 0.5)


def compute_column_basis(A: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of A's columns, whatever their units."""
    norms = np.linalg.norm(A, axis=0)
    U, singular_values, _ = np.linalg.svd(A / np.where(norms > 0, norms, 1), full_matrices=False)
    return U[:, singular_values > RANK_TOLERANCE]


def remove_span(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the residuals of each column on an orthonormal ``basis``; zero if it is within it."""
    residuals = values - basis @ (basis.T @ values)
    norms = np.linalg.norm(residuals, axis=0)
    return residuals * (norms > RANK_TOLERANCE * np.linalg.norm(values, axis=0))


def compute_correlation_p_values(
    correlations: np.ndarray, degrees_of_freedom: np.ndarray | float
) -> np.ndarray:
    """Return the two-sided p-values of the t test; 1 if there is no degree of freedom."""
    unexplained = np.clip(1 - np.nan_to_num(correlations) ** 2, 0, 1)
    p_values = special.betainc(np.maximum(degrees_of_freedom, 1) / 2, 0.5, unexplained)
    return np.where(np.asarray(degrees_of_freedom) >= 1, p_values, 1.0)


def compute_q_values(p_values: np.ndarray) -> np.ndarray:
    """Return the adjusted p-values of Benjamini and Hochberg, over all entries that are not NaN."""
    from scipy.stats import false_discovery_control  # Slow to import.

    q_values, is_tested = np.full(p_values.shape, np.nan), ~np.isnan(p_values)
    q_values[is_tested] = false_discovery_control(p_values[is_tested])
    return q_values
