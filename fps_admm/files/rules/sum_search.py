"""The search for lines that are the sum of other lines, by their values alone."""

from bisect import bisect_left

import numpy as np

from ..profiles import is_integer_valued

_MAX_RUNS = 3  # Compared with one line, among those of the right size.
_MIN_ENTRIES = 6  # Distinct values of a total. Fewer may agree with a sum by chance.
_MAX_SCATTERED_LINES = 500  # For the searches whose cost is quadratic or more.
_MAX_SUBSETS = 50


def find_totals(values: np.ndarray) -> list[int]:
    """Return the rows of ``values`` that are sums of other rows, up to rounding."""
    if values.shape[1] < _MIN_ENTRIES or values.min() < 0:
        return []
    max_errors = _estimate_rounding_errors(values)
    distinct_counts = 1 + (np.diff(np.sort(values, axis=1), axis=1) > 0).sum(axis=1)
    max_errors[distinct_counts < _MIN_ENTRIES] = -1  # No sum matches these.
    totals = _find_leading_totals(values, max_errors) or [
        len(values) - 1 - index for index in _find_leading_totals(values[::-1], max_errors[::-1])
    ]
    if len(values) <= _MAX_SCATTERED_LINES:
        for find_more in _find_run_totals, _find_subset_totals:
            others = np.delete(np.arange(len(values)), totals)
            totals += others[find_more(values[others], max_errors[others])].tolist()
    return sorted(totals)


def _find_leading_totals(values: np.ndarray, max_errors: np.ndarray) -> list[int]:
    """Return the lines that are the sum of the lines, or the nested totals, that follow them."""
    sizes = values.sum(axis=1)
    slacks = max_errors.sum(axis=1) + 1e-12 * sizes.sum()
    totals: list[int] = []
    copies: list[int] = []  # Totals of one part, or else duplicates.
    roots: list[int] = []  # The lines that no total includes yet; the nearest is last.
    cumulative_sizes = [0.0]  # Of `roots`. They show where a run with the right sum would start.
    for index in reversed(range(len(values))):
        expected = cumulative_sizes[-1] - sizes[index]
        first = bisect_left(cumulative_sizes, expected - slacks[index])
        for start in range(first, min(first + _MAX_RUNS, len(roots))):
            if cumulative_sizes[start] > expected + slacks[index]:
                break
            if (abs(values[roots[start:]].sum(axis=0) - values[index]) <= max_errors[index]).all():
                is_copy = np.count_nonzero(sizes[roots[start:]] > slacks[index]) < 2
                (copies if is_copy else totals).append(index)
                del roots[start:], cumulative_sizes[start + 1 :]
                break
        roots.append(index)
        cumulative_sizes.append(cumulative_sizes[-1] + sizes[index])
    return totals + copies if len(totals) > 1 else totals


def _find_run_totals(values: np.ndarray, max_errors: np.ndarray) -> list[int]:
    """Return the lines that are the sum of two or more consecutive lines anywhere else."""
    sums = np.cumsum(np.vstack([0 * values[:1], values]), axis=0)
    sizes, cumulative_sizes = values.sum(axis=1), sums.sum(axis=1)
    part_counts = np.r_[0, np.cumsum(sizes > 0)]
    slacks = max_errors.sum(axis=1) + 1e-12 * sizes.sum()
    # For each line and start, the only stop that gives a run of the line's size.
    lines, starts = np.indices((len(values), len(values))).reshape(2, -1)
    expected = cumulative_sizes[starts] + sizes[lines]
    stops = np.searchsorted(cumulative_sizes, expected - slacks[lines]).clip(max=len(values))
    is_run = (part_counts[stops] - part_counts[starts] > 1) & ((lines < starts) | (lines >= stops))
    runs = np.array([lines, starts, stops])[:, is_run]
    for j in range(values.shape[1]):
        lines, starts, stops = runs
        errors = abs(sums[stops, j] - sums[starts, j] - values[lines, j])
        runs = runs[:, errors <= max_errors[lines, j]]
    return np.unique(runs[0]).tolist()


def _find_subset_totals(values: np.ndarray, max_errors: np.ndarray) -> list[int]:
    """Return the lines that are the sum of any three or more smaller lines.

    Such a line is linearly dependent on them, which shows only with more entries than lines.
    A sum of two is more often a variable of its own, as a nominal price is on a log scale.
    """
    if len(values) + _MIN_ENTRIES > values.shape[1]:
        return []
    order = np.argsort(values.sum(axis=1), kind="stable")
    residuals = abs(np.linalg.qr(values[order].T, mode="r").diagonal())
    tolerances = np.linalg.norm(max_errors[order].clip(min=0) + 1e-9 * values[order], axis=1)
    is_dependent = residuals <= tolerances
    totals = []
    for rank in np.flatnonzero(is_dependent & (max_errors[order, 0] >= 0))[:_MAX_SUBSETS]:
        index, parts = order[rank], values[order[:rank][~is_dependent[:rank]]]
        is_part = np.linalg.lstsq(parts.T, values[index])[0] > 0.5
        errors = abs(parts[is_part].sum(axis=0) - values[index])
        if is_part.sum() > 2 and (errors <= max_errors[index]).all():
            totals.append(int(index))
    return totals


def _estimate_rounding_errors(values: np.ndarray) -> np.ndarray:
    """Return how far each value, as a total, may be from the sum of its rounded parts."""
    if is_integer_valued(values):
        return np.zeros(values.shape)
    sample = values[:: 1 + len(values) // 50]
    units = (
        10.0**-digits for digits in range(1, 7) if np.array_equal(sample.round(digits), sample)
    )
    errors = 5 * next(units, 0) + 1e-4 * values
    # An error that is comparable to the variation of a line would match anything.
    return np.minimum(errors, 0.05 * values.std(axis=1, keepdims=True))
