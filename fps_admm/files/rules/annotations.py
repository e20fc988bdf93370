"""Columns that describe the variables, such as a gene's length, among columns of samples."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from ..block import DataBlock
from ..names import has_digit, mask_digits
from ..profiles import subsample_columns

_ANNOTATION_NAME = re.compile(
    r"(?i)((gene|tx|transcript|exon|eff\w*|chrom|percent|base|row|average)[ _.]?)?(chr(om(osome)?)?"
    r"|start|end|stop|pos(ition)?|len(gth)?|width|strand|gc([ _.]?content)?|score|mean|entrez\w*"
    r"|m/?z|r(etention.)?t(ime)?( ?.min.)?|lo[dq]|.*_id|.*tax.?id)"
    r"|(adj.?)?[pq].?val(ue)?|p.?adj|fdr|log2?.?(fc|fold.?change)|aveexpr|mol.+weight.*"
    r"|.*[ _.](length|probability|coverage)|.*detection.*"
)
_SAMPLED_VARIABLES = 2000
_MIN_VARIABLES = 10  # Fewer show nothing of a column's kind.
_OUTER_COLUMNS = 10
_MIN_DEVIATIONS = 6  # Robust standard deviations from the other columns.
_SIZE_RATIO = 20  # Sequencing depths differ by less.
# Samples that correlate this well have a profile, which an annotation lacks.
_MIN_CORRELATION = 0.7


def check_annotation_columns(block: DataBlock) -> DataBlock:
    """Skip the columns that are annotations by two signs; raise ValueError for those with one."""
    if block.noun != "column" or block.pattern:
        return block
    is_named = np.array([bool(_ANNOTATION_NAME.fullmatch(name)) for name in block.names])
    has_digits = np.array(list(map(has_digit, block.names)))
    templates = list(map(mask_digits, block.names))
    template_counts = Counter(templates)
    is_serial = has_digits & [template_counts[template] > 1 for template in templates]
    signs = pd.DataFrame({"name": is_named})
    if (~is_named).sum() > 2 and block.values.shape[1] >= _MIN_VARIABLES:
        values = pd.DataFrame(subsample_columns(block.values, _SAMPLED_VARIABLES).T)
        signs = signs.assign(**_compare_columns(values, ~is_named))
    # A poor sample has odd values too, but is named as the others are.
    has_odd_values = signs.drop(columns="name").any(axis=1).to_numpy() & (is_named | ~is_serial)
    is_certain = is_named & has_odd_values
    if block.options.has_known_layout:
        has_odd_values &= is_named | ~has_digits
        is_unnumbered = ~has_digits & (has_digits[~is_named & ~has_odd_values].all())
        is_certain = is_named | (has_odd_values & is_unnumbered)
    if is_certain.all():
        return block
    if lines := block.remove_protected(
        np.flatnonzero((is_named | has_odd_values) & ~is_certain).tolist()
    ):
        found = signs.columns[signs.iloc[lines].any()]
        block.reject_lines(lines, f"unlike the samples in {', '.join(found)}")
    reason = "annotations of the variables (--keep fits one)"
    return block.skip_lines(np.flatnonzero(is_certain).tolist(), reason)


@np.errstate(all="ignore")
def _compare_columns(frame: pd.DataFrame, is_reference: np.ndarray) -> dict[str, pd.Series]:
    """Return, for each way of being unlike the reference columns, the columns that are."""

    def is_outlying(statistics: pd.Series, min_distance: float) -> pd.Series:
        distances = (statistics - statistics[is_reference].median()).abs()
        deviation = 1.48 * distances[is_reference].median()  # 1.48 MAD estimates the sd.
        return distances > max(min_distance, _MIN_DEVIATIONS * deviation)

    sizes, ranks = np.log(frame.abs().where(frame != 0)), frame.rank(pct=True)
    is_typical_far, is_large_far = (
        is_outlying(sizes.quantile(level), np.log(_SIZE_RATIO)) for level in (0.5, 0.9)
    )
    correlations = ranks.corrwith(ranks.loc[:, is_reference].median(axis=1)).fillna(0)
    is_unrelated = is_outlying(correlations, _MIN_CORRELATION / 2)
    is_unrelated &= correlations < _MIN_CORRELATION / 2
    # Amid many samples, a milder deviation is a poor sample, and no annotation.
    is_outer = np.minimum(frame.columns, frame.columns[::-1]) < _OUTER_COLUMNS
    for j in frame.columns[is_outer & is_unrelated]:  # A group of samples has its own profile.
        neighbours = ranks.loc[:, is_reference & (abs(frame.columns - j) == 1)]
        is_unrelated[j] = not (neighbours.corrwith(ranks[j]) > _MIN_CORRELATION).any()
    is_integer = (frame.fillna(0) % 1 == 0).all()
    integer_share = is_integer[is_reference].mean()
    low, high = frame.loc[:, is_reference].quantile([0.01, 0.99]).median(axis=1)
    # Counts are exempt, as they differ in depth.
    is_outside = is_outlying(frame.median(), high - low) & (integer_share < 0.5)
    has_other_format = is_integer & (integer_share < 0.3) & (frame.nunique() > 1)
    has_other_format |= ~is_integer & (integer_share > 0.7)
    return {
        "size": is_typical_far & is_large_far,
        "range": is_outer & is_outside,
        "profile": is_outer
        & is_unrelated
        & (correlations[is_reference].median() > _MIN_CORRELATION),
        "number format": is_outer & has_other_format,
    }
