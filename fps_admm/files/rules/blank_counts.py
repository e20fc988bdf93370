"""Empty cells in counts that have no zeros: the export has probably omitted the zeros."""

from collections import Counter

import numpy as np

from ..names import has_digit
from ..options import ReadOptions
from ..profiles import MIN_INTENSITY, get_column_ranges, get_leading_rows, is_integer_valued
from ..table import Table

_MIN_VARIABLES = 4
# The share of empty cells: where the values suggest zeros, and where only their number does.
_MIN_BLANK_SHARE, _MIN_UNSUPPORTED_BLANK_SHARE = 0.03, 0.15
_MAX_RATING = 10
_MIN_COUNT_RATIO = 5  # Of a variable's maximum to its minimum.


def check_blank_counts(table: Table, options: ReadOptions) -> None:
    """Raise ValueError if the missing values are probably zeros."""
    is_settled = options.matrix or options.missing or options.fill_missing is not None
    if is_settled or not isinstance(table.values, np.ndarray):
        return
    rows = get_leading_rows(table.values)
    is_blank = np.isnan(rows)
    if rows.shape[1] < _MIN_VARIABLES or not _MIN_BLANK_SHARE <= is_blank.mean() < 1:
        return
    if np.nanmin(rows) > 0 and (_is_composition(rows) or _is_truncated_count_table(rows, table)):
        raise ValueError(
            f"{is_blank.mean():.0%} of the cells are empty, among counts or shares that have no "
            "zeros. Give --fill-missing 0 if an empty cell means zero, or --fill-missing nan if "
            "it was not measured."
        )


def _is_composition(rows: np.ndarray) -> bool:
    """Return whether the samples have one total, with or without empty cells."""
    totals = np.nansum(rows, axis=1)
    return len(rows) >= 5 and bool(np.ptp(totals) <= 0.005 * totals.mean())


def _is_truncated_count_table(rows: np.ndarray, table: Table) -> bool:
    cells, blank_share = rows[~np.isnan(rows)], np.isnan(rows).mean()
    if cells.min() >= MIN_INTENSITY or not is_integer_valued(cells):
        return False
    ones, twos, threes = (np.sum(cells == level) for level in (1, 2, 3))
    # The frequencies rise towards a zero that is absent.
    is_rising = ones >= max(0.02 * len(cells), 5) and ones >= twos >= 0.8 * threes
    is_sparse = is_rising and np.mean(rows == 1) < blank_share / 2 and ones > 1.25 * twos
    if is_sparse or ones == len(cells):
        return True  # Also classes of cover, and presences.
    minima, maxima = get_column_ranges(rows)
    ceiling, ceiling_count = Counter(maxima[~np.isnan(maxima)].tolist()).most_common(1)[0]
    # The items of a rating scale share their highest level, and use it often.
    is_capped = np.mean(cells == ceiling) > 0.02 or not (maxima > ceiling).any()
    if ceiling_count >= len(maxima) / 3 and is_capped and ceiling <= 10 * _MAX_RATING:
        return False
    if is_rising and cells.max() > 3:
        return True
    # Unlike ages and blood pressures, counted things form a series, stand in rows, or are skewed.
    is_series = table.transposed or np.mean(list(map(has_digit, table.variables))) > 0.8
    is_series |= np.mean(maxima > _MIN_COUNT_RATIO * minima) > 0.8
    is_large = np.nanmedian(maxima) > _MAX_RATING
    return bool(blank_share >= _MIN_UNSUPPORTED_BLANK_SHARE and is_series and is_large)
