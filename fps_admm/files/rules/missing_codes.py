"""Codes for a missing value: 9 or -1 beside a rating scale, and -99 or 999 anywhere."""

from collections import Counter, defaultdict

import numpy as np

from ..names import format_count, quote_text
from ..options import ReadOptions
from ..profiles import (
    get_column_ranges,
    get_leading_rows,
    is_count_table,
    is_integer_valued,
    subsample_columns,
)
from ..table import Table

# What questionnaires and instruments write in place of a value.
_NINES = [97, 98, 99, 99.9, 99.99, 997, 998, 999, 999.9, 999.99, 9998, 9999, 99999, 999999]
_DISTANT_CODES = [*_NINES, 777, 888, *(-code for code in [7, 8, 9, 66, 77, 88, 666, *_NINES])]
_SCALE_CODES = {7, 8, 9, 55, 66, 77, 88, 95, 96, *range(-9, 0), *_DISTANT_CODES}
_MIN_SAMPLES = 8  # Fewer show no range.
# The distance of a code from its variable's other values, in units of their range. A code in a
# single cell must be further away, since a long tail reaches far.
_MIN_DISTANCE, _MIN_SINGLE_DISTANCE = 2, 10
_MAX_RATING = 10
_MIN_SCALE_ITEMS = 3
_SAMPLED_VARIABLES = 1000
# The number of cells that a smooth distribution would put between a scale and a code.
_MIN_EXPECTED_CELLS = 6
_MIN_INTEGER_CODES = 10  # Fewer cells of -1 may be the tail of a rounded score.

type _Finding = tuple[float, int, int, float, float]  # Code, cell count, variable and its range.


def check_missing_codes(table: Table, options: ReadOptions) -> None:
    """Raise ValueError for a code that is isolated from the other values of its variables."""
    values = table.values
    if options.matrix or not isinstance(values, np.ndarray) or len(values) < _MIN_SAMPLES:
        return
    findings = _find_scale_codes(values, options) + _find_distant_codes(values, options)
    findings = findings or _find_negative_code(get_leading_rows(values), options)
    if not findings:
        return
    code, count, variable, low, high = findings[0]
    codes = list(dict.fromkeys(f"{finding[0]:g}" for finding in findings))
    subject = "they mark" if len(codes) > 1 else "it marks"
    raise ValueError(
        f"{code:g} stands in {format_count(count, 'cell')}, apart from all else: the other values "
        f"of {quote_text(table.variables[variable])} run from {low:g} to {high:g}. "
        f"Give --missing {' --missing '.join(codes)} if {subject} a missing value wherever "
        f"found, or --not-missing {' --not-missing '.join(codes)} for real values."
    )


def _find_scale_codes(values: np.ndarray, options: ReadOptions) -> list[_Finding]:
    """Return the codes that an empty interval separates from a short scale of integers."""
    variables = subsample_columns(np.arange(values.shape[1])[None], _SAMPLED_VARIABLES)[0]
    rows = get_leading_rows(subsample_columns(values, _SAMPLED_VARIABLES))
    histograms = {}
    for j in np.flatnonzero(is_integer_valued(rows, axis=0)):
        levels, counts = np.unique(rows[~np.isnan(rows[:, j]), j], return_counts=True)
        if 1 < len(levels) <= 2 * _MAX_RATING:
            histograms[variables[j]] = dict(zip(levels.tolist(), counts.tolist(), strict=True))

    isolated: dict[float, list[tuple[int, float, float, float]]] = defaultdict(list)
    tail_count = 0  # Of the variables in which an ordinary number is isolated.
    scales = []
    splits = {variable: _split_scale(list(counts)) for variable, counts in histograms.items()}
    codes = _SCALE_CODES | _find_shared_outlier(splits, histograms)
    for variable, histogram in histograms.items():
        scale, outliers = splits[variable]
        scales.append(scale or list(histogram))
        if len(scale) < 2:
            continue
        if not codes.issuperset(outliers):
            tail_count += 1
            continue
        for code in outliers:
            is_above = code > scale[-1]
            edge = scale[-1] if is_above else scale[0]
            gap = min(abs(other - edge) for other in outliers if (other > edge) == is_above) - 1
            # Each empty level would have about as many cells as the rarer of its neighbours.
            expected = min(2 * histogram[code], histogram[edge]) * min(gap, _MAX_RATING)
            isolated[code].append((variable, scale[0], scale[-1], expected))

    findings = []
    for code, entries in isolated.items():
        count = sum(histograms[entry[0]][code] for entry in entries)
        expected = sum(entry[3] for entry in entries)
        # Where other variables reach the code without a gap, only a frequent code is evidence.
        variable, low, high, _ = max(entries, key=lambda entry: entry[3])
        # These variables may not reach the last level of their scale. A rare code gets no margin.
        margin = int(count > _MIN_SCALE_ITEMS)
        if code > high:
            between = min(max(entry[2] for entry in entries) + margin, code - 2), code
        else:
            between = code, max(min(entry[1] for entry in entries) - margin, code + 2)
        contiguous_count = sum(
            any(between[0] < level < between[1] for level in scale) for scale in scales
        )
        is_frequent = count >= 3 * len(entries) and expected >= 2 * _MIN_EXPECTED_CELLS * len(
            entries
        )
        is_typical = len(entries) > tail_count and (len(entries) > contiguous_count or is_frequent)
        # One variable by itself may hold the codes of categories, or a count.
        item_count = max(len(entries), sum(scale[-1:] == [high] for scale in scales))
        is_item = item_count >= _MIN_SCALE_ITEMS and (count > 1 or abs(code) < 10)
        if is_typical and is_item and expected >= _MIN_EXPECTED_CELLS:
            findings.append((code, count, variable, low, high))
    findings += _find_adjacent_code(histograms)
    return [finding for finding in findings if finding[0] not in options.not_missing]


def _find_shared_outlier(
    splits: dict[int, tuple[list[float], list[float]]], histograms: dict[int, dict[float, int]]
) -> set[float]:
    """Return the one unconventional level that is isolated wherever it occurs, if it is common."""
    counts = Counter(level for _, outliers in splits.values() for level in outliers)
    levels = set(counts) - _SCALE_CODES
    min_count = max(_MIN_SCALE_ITEMS, len(histograms) / 3)
    return {
        level
        for level in (levels if len(levels) == 1 else ())
        if counts[level] >= max(min_count, 0.8 * sum(level in h for h in histograms.values()))
    }


def _split_scale(levels: list[float]) -> tuple[list[float], list[float]]:
    """Return the levels that can be a rating scale, and those beyond a gap at either end."""
    start = next((i for i, level in enumerate(levels) if level >= 0), len(levels))
    if start and levels[start - 1] == -1 and levels[start : start + 1] == [0]:  # A bipolar scale.
        start -= 1
        while start and levels[start - 1] == levels[start] - 1:
            start -= 1
    gaps = (
        i
        for i in range(start + 1, len(levels))
        if levels[i] - levels[i - 1] > 1 and (levels[i] >= 6 or levels[i] - levels[i - 1] > 2)
    )
    stop = next(gaps, len(levels))
    scale = levels[start:stop]
    is_scale = scale and scale[0] <= 2 and scale[-1] <= min(_MAX_RATING, scale[0] + len(scale))
    return (scale, levels[:start] + levels[stop:]) if is_scale else ([], [])


def _find_adjacent_code(histograms: dict[int, dict[float, int]]) -> list[_Finding]:
    """Return -1 if it precedes a scale from 0 to 3 or more: no scale runs from -1 to there."""
    items = {j: counts for j, counts in histograms.items() if min(counts) == -1}
    if len(items) < _MIN_SCALE_ITEMS or any(-2 in counts for counts in histograms.values()):
        return []
    top = max(map(max, items.values()))
    scale_items = (counts for counts in histograms.values() if max(counts) <= top)
    pooled = sum(map(Counter, scale_items), Counter[float]())
    # A rounded measurement would thin out at its ends, and leave about this many cells beyond them.
    expected = sum(
        pooled[end] ** 2 / max(pooled[end], pooled[inner])
        for end, inner in ((top, top - 1), (-1, 0))
    )
    if 3 <= top <= _MAX_RATING and pooled[0] and expected >= _MIN_EXPECTED_CELLS:
        return [(-1, pooled[-1], next(iter(items)), 0, max(next(iter(items.values()))))]
    return []


def _find_negative_code(rows: np.ndarray, options: ReadOptions) -> list[_Finding]:
    """Return an integer that is the only negative value of several measurements or scores."""
    low, high = get_column_ranges(rows)
    variables = np.flatnonzero((low < 0) & (high > _MAX_RATING))
    if len(variables) < _MIN_SCALE_ITEMS or np.ptp(low[low < 0]):
        return []
    cells, code = rows[:, variables], low[variables[0]]
    count, positive = int((cells == code).sum()), cells[cells > 0]
    is_sole = code % 1 == 0 and count == (cells < 0).sum() and code not in options.not_missing
    # A floor, such as log2(0 + 0.5), is frequent, and so is the next value.
    floor_count = (positive == positive.min()).sum()
    min_count = _MIN_INTEGER_CODES if is_integer_valued(cells) else 4 * floor_count
    if is_sole and min_count <= count <= 0.15 * cells.size:
        first = cells[:, 0]
        return [(code, count, variables[0], first[first >= 0].min(), high[variables[0]])]
    return []


def _find_distant_codes(values: np.ndarray, options: ReadOptions) -> list[_Finding]:
    """Return the conventional codes that lie far outside the variables that hold them."""
    extremes, codes = get_column_ranges(values), np.setdiff1d(_DISTANT_CODES, options.not_missing)
    codes = codes.astype(np.result_type(values, np.float32))
    candidates = np.intersect1d(extremes, codes)
    if (candidates > 0).any():
        rows = get_leading_rows(values)
        if is_count_table(np.where(np.isin(rows, codes), np.nan, rows)):
            candidates = candidates[candidates < 0]  # A count can be far above the others.
    findings = []
    for code in candidates:
        variables = np.flatnonzero((extremes[0] == code) | (extremes[1] == code))
        cells = values[:, variables]
        low, high = get_column_ranges(np.where(np.isin(cells, codes), np.nan, cells))
        count = int((cells == code).sum())
        min_distance = (_MIN_DISTANCE if count > 1 else _MIN_SINGLE_DISTANCE) * (high - low)
        is_far = (high > low) & (np.maximum(low - code, code - high) > min_distance)
        # Where many variables end near this value, some will end on it by chance.
        is_near = np.isclose(extremes, code, rtol=0.15) & ~np.isin(extremes, codes)
        if is_far.mean() > 0.5 and count > is_near.sum() / 2:
            j = is_far.argmax()
            findings.append((code, count, variables[j], low[j], high[j]))
    return findings
