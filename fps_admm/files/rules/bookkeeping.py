"""Numeric variables that record the study's organization: counters, replicates and statuses."""

import math
import re
from dataclasses import replace

import numpy as np

from ..block import DataBlock
from ..columns import MIN_COUNTER_LENGTH
from ..names import split_words
from ..profiles import is_integer_valued, subsample_columns

# The last word of a name, and what the integers under it must be like.
_GROUP_WORD = re.compile(  # Any codes.
    r"replicate|batch|plate|cohort|wave|visit|session|timepoint|cage|litter|group|cluster|version"
)
_LEVEL_WORD = re.compile(r"rep|run|block|lane|well|site|cent(er|re)|arm|fold|entry")  # 1, 2, ...
# A few codes.
_STATUS_WORD = re.compile(
    r"status|complet(ed?|ion)|finished|done|submitted|consent|flag|qc|pass|valid"
)
# A whole name, in lowercase words, over any integers.
_RECORD_NAME = re.compile(
    r"((run|injection|acquisition|sample|analysis) )?(order|sequence)|year|month|day|progress"
    r"|(last|max) ?page|(\w+ )?time ?stamp|(\w+ )*(barcode|[eu]id|seqn|accession|identifier)"
    r"|(\w+ )*repeat instance|no|nr|(lab|case|vial|tube) ?(no|nr|num|number|code)"
    r"|(record|serial|row|obs|sample|subject|patient|participant|respondent|animal|mouse|plot"
    r"|donor|injection)( ?(no|nr|num|number|code|key|index))?"
)
# Beside ratings, which it would dominate.
_SURVEY_NAME = re.compile(
    r".*\b(duration|elapsed|seed|(interview|completion|total) ?time|time (taken|spent|sum)"
    r"|seconds)\b.*"
)
_NUMBER_WORD = re.compile(r"no|nr|num|number|code|index")
_MAX_STATUS_LEVELS = 6
_MIN_DURATION = 100
_MAX_NAMED_VARIABLES = 1000  # In a wider table, only the outer variables are examined.
_OUTER_VARIABLES = 30  # At each end.
_SAMPLED_LINES = 200
_MAX_CHANCE = 1e-6  # That a shuffled variable is in the observed order.


def check_bookkeeping_variables(block: DataBlock) -> DataBlock:
    """Return the block with its bookkeeping variables as labels."""
    values, indices = block.values, np.arange(len(block))
    is_outer = np.minimum(indices, indices[::-1]) < _OUTER_VARIABLES
    examined = indices if len(block) <= _MAX_NAMED_VARIABLES else indices[is_outer]
    candidates = [i for i in examined.tolist() if not block.cells.is_text[i].any()]
    outer = [i for i in candidates if is_outer[i] and np.isfinite(values[i]).all()]
    found = {i for i in candidates if _has_bookkeeping_name(block.names[i], values[i])}
    if values.shape[1] >= MIN_COUNTER_LENGTH:
        # Among ratings or genotypes, sorted small integers are no sign.
        sample = subsample_columns(subsample_columns(values.T, _SAMPLED_LINES).T, _SAMPLED_LINES)
        is_discrete = is_integer_valued(sample, axis=1) & ~(abs(sample) > 10).any(axis=1)
        is_distinctive = is_discrete.sum() <= max(1, len(sample) / 3)
        if is_discrete.mean() > 0.5:
            found |= {
                i
                for i in candidates
                if _SURVEY_NAME.fullmatch(" ".join(split_words(block.names[i])))
                and (values[i] > _MIN_DURATION).any()
            }
        found |= {i for i in outer if _has_design_order(values[i], is_distinctive)}
        found |= {i for i in outer if _is_date(values[i])}
        permutations = [i for i in outer if i not in found and _is_permutation(values[i])]
        if len(permutations) == 1:  # A randomized run order. Several are rank variables.
            found |= set(permutations)
    if len(block) - len(found) < max(2, len(block) / 3):
        return block  # Then such variables are what was measured.
    if not (lines := block.remove_protected(sorted(found))):
        return block
    block.options.note_labels([block.names[i] for i in lines], "as they describe the design")
    labels = {block.names[i]: block.cells.get_row_text(i) for i in lines}
    return replace(block, labels=block.labels | labels).remove_lines(lines)


def _has_bookkeeping_name(name: str, values: np.ndarray) -> bool:
    words = split_words(name) or [""]
    if _RECORD_NAME.fullmatch(" ".join(words)) and name != "NO":  # Nitric oxide.
        return bool(is_integer_valued(values))
    word = words[-2] if len(words) > 1 and _NUMBER_WORD.fullmatch(words[-1]) else words[-1]
    if not any(pattern.fullmatch(word) for pattern in (_GROUP_WORD, _LEVEL_WORD, _STATUS_WORD)):
        return False
    levels = np.unique(values[~np.isnan(values)])
    if _LEVEL_WORD.fullmatch(word):  # These words have other meanings too.
        return np.array_equal(levels, 1 + np.arange(len(levels)))
    max_count = _MAX_STATUS_LEVELS if _STATUS_WORD.fullmatch(word) else max(3, len(values) / 2)
    return bool(is_integer_valued(levels) and len(levels) <= max_count)


def _has_design_order(values: np.ndarray, is_distinctive: bool) -> bool:
    """Return whether the values count the samples, cycle through levels, or are sorted by level."""
    steps = np.diff(values)
    if steps[0] > 0 and np.ptp(steps) <= 1e-9 * steps[0]:
        return True
    is_restart = (values[1:] == values.min()) & (steps < 0)
    is_next = (steps == 1) | is_restart
    # Indicators are left alone: a table is often sorted by one that was measured.
    if values.min() not in (0, 1) or values.max() < 2 or np.mean(is_next | (steps == 0)) < 0.9:
        return False
    counts = np.unique(values, return_counts=True)[1]
    if is_next.mean() >= 0.9:
        log_order_count = math.lgamma(len(values) + 1) - sum(map(math.lgamma, counts + 1))
        return bool(log_order_count > -math.log(_MAX_CHANCE) or (is_distinctive and is_next.all()))
    # Runs of equal values, sorted once, or within each level of another factor.
    run_lengths = np.diff(np.flatnonzero(np.r_[True, steps != 0, True]))
    is_sorted = not is_restart.any() and 4 * counts.min() >= counts.max()
    is_regular = (is_sorted or np.ptp(run_lengths) == 0) and run_lengths.min() > 1
    return bool(is_distinctive and is_regular and (is_next | (steps == 0)).all())


def _is_date(values: np.ndarray) -> bool:
    """Return whether the values are dates such as 20240131, or ascending Unix times."""
    low, high = values.min(), values.max()
    if 1900_01_01 <= low <= high <= 2100_12_31:
        months, days = np.divmod(values % 10_000, 100)
        return bool(np.isin(months, range(1, 13)).all() and np.isin(days, range(1, 32)).all())
    is_time = any(1e9 * unit <= low < high <= min(2e9 * unit, 1.1 * low) for unit in (1, 1000))
    return is_time and bool((np.diff(values) >= 0).all())


def _is_permutation(values: np.ndarray) -> bool:
    count = len(values)
    return values.max() == count and np.array_equal(np.sort(values), 1 + np.arange(count))
