"""Leading or trailing lines that are unlike the samples: detection limits, codes, statistics.

Any one sign may be a peculiarity of a real sample, so independent signs are counted.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..block import DataBlock
from ..names import has_digit, mask_digits
from ..profiles import is_integer_valued, subsample_columns

_LIMIT_WORDS = r"[lu]?lo[dq]|mdl|pql|(detection|reporting|quanti\w+).limits?|limits?.of.\w+"
_STATISTIC_WORDS = (
    r"totals?|overall|sum|mean|average|avg|median|r?sd|std|stdev|variance|%?cv|sem|min(imum)?"
    r"|max(imum)?|count|\d\d?%|limits?|cut.?off|threshold|guideline|possible|missing|units?|codes?"
    r"|key|transform\w*|lib(rary)?.?size"
)
_NAME_WITH_WORDS = r"(?i)(.*[ _.(])?({})([ _.:()].*)?|{}"
_STATISTIC_NAME = re.compile(
    _NAME_WITH_WORDS.format(f"{_LIMIT_WORDS}|{_STATISTIC_WORDS}", "n|[dr]l")
)
# Unlike Max or SD, these are never the name of a sample.
_RESERVED_NAME = re.compile(_NAME_WITH_WORDS.format(_LIMIT_WORDS, "(answer.?)?key"))
_MAX_OUTER_LINES = 10
_MIN_LINES, _MIN_COMPARED_LINES = 4, 6  # With fewer than the latter, only names are evidence.
_SAMPLED_LINES, _SAMPLED_ENTRIES = 200, 500
_MIN_ENTRIES = 5  # For a line to be a bound or a mean of the others, beyond chance.
# Distances from the range of the interior lines, in units of that range, in the median variable.
_FAR, _VERY_FAR = 0.25, 3
_MOMENT_TOLERANCE = 0.02  # In standard deviations.
_MOMENT_ENTRIES = 30
_MIN_RANK_MARGIN = 0.15  # Of the mean rank of every interior line, from 0 and from 1.
_MAX_OUTLIERS = 2  # More lines that differ only by their values are a group of samples.
_SIGNS_TO_STOP, _SIGNS_TO_SKIP = 2, 3


@dataclass(frozen=True)
class _Evidence:
    """The signs of each outer line, from the outermost inwards."""

    signs: dict[str, np.ndarray]
    bonus: np.ndarray  # Added to the count of signs. If positive, it can stop but never skip.
    is_derived: np.ndarray  # The values are a moment or a limit of the other lines.


def check_outer_lines(block: DataBlock) -> DataBlock:
    """Skip the outer lines that are certainly not data; raise ValueError for ambiguous ones."""
    while len(block) >= _MIN_LINES and not block.pattern:
        reduced = _check_end(_check_end(block, is_leading=False), is_leading=True)
        if len(reduced) == len(block):
            break
        block = reduced
    return block


def _check_end(block: DataBlock, *, is_leading: bool) -> DataBlock:
    count = min(_MAX_OUTER_LINES, len(block) // 4)
    outer = np.arange(count) if is_leading else len(block) - 1 - np.arange(count)
    evidence = _find_evidence(block, outer, np.arange(count, len(block) - count))
    sign_counts = np.sum([*evidence.signs.values()], axis=0)
    scores = sign_counts + evidence.bonus
    is_suspect = np.logical_and.accumulate(scores > 0) & (scores >= _SIGNS_TO_STOP)
    run = slice(1 + np.flatnonzero(is_suspect).max(initial=-1))
    lines = sorted(block.remove_protected(outer[run].tolist()))
    found = [name for name, has_sign in evidence.signs.items() if has_sign[run].any()]
    # Columns have a finer test of their values alone, in `annotations`.
    is_group = found == ["values"] and (run.stop > _MAX_OUTLIERS or block.noun == "column")
    if not lines or (is_group and not evidence.is_derived[run].any()):
        return block
    cause = f"unlike the {block.role}s in {', '.join(found)}"
    if np.minimum(scores, sign_counts)[run].max() >= _SIGNS_TO_SKIP:
        return block.skip_lines(lines, f"{cause} (--keep fits one)")
    if block.role == "sample" or not block.options.required_features:
        block.reject_lines(lines, cause)
    return block


def _find_evidence(block: DataBlock, outer: np.ndarray, interior: np.ndarray) -> _Evidence:
    names, positions = [block.names[i] for i in outer], block.cells.rows.positions
    # An empty row shows as a distance in the file that exceeds the distance in the block.
    nearest = interior[np.argmin(abs(interior - outer[0]))]
    has_gap = abs(positions[outer] - positions[nearest]) > abs(outer - nearest)
    has_gap &= np.ptp(positions[interior]) == np.ptp(interior) and block.noun == "row"
    interior = interior[:: 1 + len(interior) // _SAMPLED_LINES]
    interior_names = [block.names[i] for i in interior]
    is_serial = np.mean(list(map(has_digit, interior_names))) >= 0.95
    is_statistic = np.array([bool(_STATISTIC_NAME.fullmatch(name)) for name in names])
    is_statistic &= not any(map(_STATISTIC_NAME.fullmatch, interior_names))
    is_unnumbered = is_serial & (is_statistic | [not has_digit(name) for name in names])
    signs = {"name": is_unnumbered, "meaning": is_statistic, "spacing": has_gap}
    is_reserved = is_statistic & [bool(_RESERVED_NAME.fullmatch(name)) for name in names]
    # Variables may differ from each other in any other way.
    if block.role == "variable" or len(block) < _MIN_COMPARED_LINES:
        is_eligible = is_statistic & (block.noun == "row" or block.role == "sample")
        signs = {key: sign & is_eligible for key, sign in signs.items()}
        return _Evidence(signs, (is_reserved & is_eligible).astype(int), np.zeros_like(is_eligible))

    values = subsample_columns(block.values, _SAMPLED_ENTRIES)
    lines, reference = values[outer], values[interior]
    distances = [row[np.isfinite(row)] for row in _compute_distances(lines, reference)]
    median_distances = np.array([np.median(row) if len(row) >= 3 else 0 for row in distances])
    is_bound = [len(row) >= _MIN_ENTRIES and row.min() >= 0 for row in distances]
    is_moment = _is_moment_of_others(subsample_columns(values, _MOMENT_ENTRIES), outer)
    cells = block.cells.take_rows(outer)
    is_text = cells.is_text.mean(axis=1) > 0.5
    blank_counts = sum(
        np.array([not label[i] for i in outer])
        for label in block.labels.values()
        if all(label[i] for i in interior)
    )
    signs |= {
        "labels": blank_counts > np.array([is_serial and not name for name in names]),
        "values": (median_distances > _FAR) | is_bound | is_moment | is_text,
        "number format": _has_other_format(lines, reference),
        "emptiness": is_unnumbered & ~cells.is_filled.any(axis=1),
    }
    # A line that is named as the samples are is one, unless much else differs.
    templates = set(map(mask_digits, interior_names))
    is_conforming = np.array([is_serial and mask_digits(name) in templates for name in names])
    is_derived = is_moment | (any(is_bound) and is_bound & _is_isolated_limit(lines, reference))
    is_very_far = median_distances > _VERY_FAR
    is_strong = is_very_far | is_derived | is_reserved
    return _Evidence(signs, is_strong - 2 * is_conforming, is_moment | (is_derived & ~is_very_far))


@np.errstate(all="ignore")
def _compute_distances(lines: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return each entry's distance from the reference range; negative inside it, or NaN."""
    low, high = np.fmin.reduce(reference), np.fmax.reduce(reference)
    is_compared = high > low
    lines, low, high = lines[:, is_compared], low[is_compared], high[is_compared]
    # Skewed positive data reaches far upwards, and is compressed towards zero.
    logs = np.log(np.where((lines > 0) & (low > 0), lines, np.nan))
    below = np.fmax((low - lines) / (high - low), (np.log(low) - logs) / np.log(high / low))
    above = np.fmin((lines - high) / (high - low), (logs - np.log(high)) / np.log(high / low))
    return np.fmax(below, above)


@np.errstate(all="ignore")
def _is_moment_of_others(values: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Return which outer lines are the mean or the standard deviation of the lines further in."""
    lines, others = values[outer], np.delete(values, outer, axis=0)
    is_moment = np.zeros(len(outer), dtype=bool)
    powers = [np.isfinite(others).sum(axis=0), np.nansum(others, 0), np.nansum(others**2, 0)]
    for depth in range(len(outer), 0, -1):
        counts, means = powers[0], powers[1] / powers[0]
        scales = np.sqrt(powers[2] / counts - means**2)
        for moment in means, scales, scales * np.sqrt(counts / (counts - 1)):
            errors = abs(lines[:depth] - moment) / scales
            entry_counts = np.isfinite(errors).sum(axis=1)
            is_close = (errors < _MOMENT_TOLERANCE).sum(axis=1) >= 0.9 * entry_counts
            is_moment[:depth] |= is_close & (entry_counts >= _MIN_ENTRIES)
        line = lines[depth - 1]
        powers = [
            total + np.isfinite(line) * np.nan_to_num(line) ** i for i, total in enumerate(powers)
        ]
    return is_moment


def _is_isolated_limit(lines: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return which lines lie below, or above, every reference line, though none of those does.

    Where samples differ in overall size, the smallest is below the others in every variable.
    """
    ranks = pd.DataFrame(reference).rank()
    mean_ranks = ((ranks - 1) / (ranks.count() - 1)).mean(axis=1)
    if not mean_ranks.between(_MIN_RANK_MARGIN, 1 - _MIN_RANK_MARGIN).all():
        return np.zeros(len(lines), dtype=bool)
    sides = lines < np.fmin.reduce(reference), lines > np.fmax.reduce(reference)
    return (np.sum(sides, axis=2) >= max(2 * _MIN_ENTRIES - 2, 0.9 * lines.shape[1])).any(axis=0)


def _has_other_format(lines: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return which lines have only integers among fractions, or fractions among integers."""
    if is_integer_valued(reference):
        return ~is_integer_valued(lines, axis=1)
    has_values = (np.nan_to_num(lines) != 0).sum(axis=1) >= 3
    has_fractions = not is_integer_valued(reference, axis=1).any()
    has_fractions &= is_integer_valued(reference, axis=0).mean() < 0.5
    return is_integer_valued(lines, axis=1) & has_values & has_fractions
