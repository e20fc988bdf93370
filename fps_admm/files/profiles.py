"""Summaries of a table's values, shared by the validation rules and the command's notes."""

from typing import Any

import numpy as np
from scipy import sparse

from ..data.arrays import to_dense

MIN_INTENSITY = 1000  # An instrument's intensities start above this, and counts below.
_SAMPLED_CELLS = 1_000_000
_MIN_COUNT_VARIABLES = 10
# The highest level of a rating scale: where most cells are zero, and otherwise.
_MAX_SPARSE_RATING, _MAX_DENSE_RATING = 10, 255


def is_integer_valued(values: np.ndarray, axis: int | None = None) -> Any:
    """Return whether no value has a fraction, overall or along ``axis``; NaN is ignored."""
    return (np.isnan(values) | (values == np.round(values))).all(axis=axis)


def get_column_ranges(values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's minimum and maximum; NaN is ignored."""
    if sparse.issparse(values):
        by_column = values.tocsc()
        return by_column.nanmin(0).toarray().ravel(), by_column.nanmax(0).toarray().ravel()
    return np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)


def get_leading_rows(values: Any) -> np.ndarray:
    """Return about a million cells from the first rows, as a dense array."""
    row_count = min(values.shape[0], 2 + _SAMPLED_CELLS // values.shape[1])
    return to_dense(values[:row_count]).astype(float)


def subsample_columns(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return a view of at most ``max_count`` evenly spaced columns."""
    return values[:, :: 1 + (values.shape[1] - 1) // max_count]


def is_count_table(values: np.ndarray) -> bool:
    """Return whether these are non-negative integers, too large for ratings or genotypes."""
    cells = values[~np.isnan(values)]
    if values.shape[1] < _MIN_COUNT_VARIABLES or not len(cells):
        return False
    if cells.min() < 0 or not is_integer_valued(cells):
        return False
    if np.mean(cells == 0) > 0.6:
        return bool(cells.max() > _MAX_SPARSE_RATING)
    # A survey has a few large variables too, such as income.
    large_count = np.sum(get_column_ranges(values)[1] > _MAX_DENSE_RATING)
    return bool(large_count > min(values.shape[1] / 4, _MIN_COUNT_VARIABLES))
