"""Shrinkage of the covariances between variables that are missing in the same rows.

Two independent variables with n_i and n_j observed cells, and n_ij rows in common, have a sample
correlation of variance ``n_ij / (n_i * n_j)``. If values are missing independently that is 1/n, as
in complete data. Otherwise it is larger: two variables observed in the same three rows correlate
near 1.
"""

from collections.abc import Callable

import numpy as np

from ..linalg.matrix import TILE_SIZE, iter_slices
from .regression import Regression

# The variance, in units of 1/n, that is left unshrunk: what independent missingness can give by
# chance, clipped to these limits. At 1.5, a block of 500 variables that lack the same third of
# their rows is detected as a component. At 1.2, weak factors are lost if 85% of cells are missing.
MIN_VARIANCE_RATIO, MAX_VARIANCE_RATIO = 1.2, 1.5
OVERLAP_Z_SCORE = 4  # Standard deviations of the overlap under independent missingness.


def find_sparsely_observed(regression: Regression) -> np.ndarray:
    """Return the variables with few enough observed cells that their overlap can matter."""
    statistics = regression.statistics
    is_sparse = MIN_VARIANCE_RATIO * statistics.observed_weight < statistics.total_weight
    return np.flatnonzero((regression.variance > 0) & is_sparse)


def compute_overlap_shrinkage(
    regression: Regression, get_missing_overlap: Callable[[slice], np.ndarray]
) -> np.ndarray:
    """Return a factor for each variable, which multiplies its off-diagonal entries of S.

    ``get_missing_overlap(part)`` gives the weight of the rows that lack both variables, for that
    slice of `find_sparsely_observed` against all of it. No factor exceeds 1, so S stays positive
    semidefinite.
    """
    statistics, indices = regression.statistics, find_sparsely_observed(regression)
    factors, total = np.ones(len(regression.variance)), statistics.total_weight
    observed = statistics.observed_weight[indices].astype(float)
    root_odds = np.sqrt(total / observed - 1)
    deviations = OVERLAP_Z_SCORE / np.sqrt(statistics.effective_row_count) * root_odds
    for part in iter_slices(len(indices), TILE_SIZE**2 // max(len(indices), 1)):
        both_observed = get_missing_overlap(part) + (observed[part, None] - total) + observed
        np.fill_diagonal(both_observed[:, part], 0.0)
        ratio = 1 + np.outer(deviations[part], root_odds)
        limit = ratio.clip(MIN_VARIANCE_RATIO, MAX_VARIANCE_RATIO)
        limit *= np.outer(observed[part] / total, observed)
        factors[indices[part]] = (both_observed / limit).max(axis=1, initial=1.0) ** -0.25
    return factors
