"""Lines that are computed from other lines: trailing summaries, and nested totals."""

import re
from collections import defaultdict

import numpy as np

from ..block import DataBlock
from ..names import format_arguments, quote_text, split_words
from ..profiles import subsample_columns
from .sum_search import find_totals

_SUMMARY_NAME = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|avg|median|sd|std|stdev):?")
_LEVEL_SEPARATOR = re.compile(r" ?[|;/>] ?|\.(?=[a-z]__)")  # R replaces | by a point.
_RANK_PREFIX = re.compile(r"[a-z]{1,2}__")
_UNASSIGNED_NAME = re.compile(r"(?i)un(classified|known|mapped|assigned)")
_MAX_LINES = 5000  # For the search among lines that have no hierarchical names.
_SAMPLED_ENTRIES = 200


def check_summary_lines(block: DataBlock) -> DataBlock:
    """Return the block without last lines that are the sum or the mean of the others."""
    values, stop = block.values, len(block)
    while stop > 2 and _SUMMARY_NAME.fullmatch(block.names[stop - 1]):
        stop -= 1
    if stop == len(block):  # Unless its name ends in a title, only exact sums count.
        has_title = bool(_SUMMARY_NAME.fullmatch(["", *split_words(block.names[-1])][-1]))
        if stop < 4 or not _is_summary(values[-1], values[:-1], has_title=has_title):
            return block
        stop -= 1
    elif not any(_is_summary(line, values[:stop], has_title=True) for line in values[stop:]):
        lines = block.remove_protected(range(stop, len(block)))
        # A variable may well be called "mean", as one feature among others.
        if lines and (block.role == "sample" or block.noun == "row"):
            block.reject_lines(lines, "the title suggests a summary, but it is no sum or mean")
        return block
    return block.skip_lines(range(stop, len(block)), f"a summary of the other {block.noun}s")


@np.errstate(all="ignore")
def _is_summary(line: np.ndarray, others: np.ndarray, *, has_title: bool) -> bool:
    line, others = (subsample_columns(x, 10 * _SAMPLED_ENTRIES) for x in (line[None], others))
    is_present = ~np.isnan(others)
    sums, counts = others.sum(axis=0, where=is_present), is_present.sum(axis=0)
    is_compared = np.isfinite(line[0]) & (counts > 1) & (sums != 0)
    agrees = np.isclose(line[0], sums, rtol=1e-3, atol=0)
    if not has_title:
        return bool(is_compared.sum() > 1 and agrees[is_compared].all())
    agrees |= np.isclose(line[0], sums / counts, rtol=1e-2, atol=0.005)  # Means are often rounded.
    return bool(agrees[is_compared].sum() > is_compared.sum() / 2)


def check_nested_totals(block: DataBlock) -> DataBlock:
    """Return the block without the lines that count other lines again, as higher taxa do."""
    is_searchable = len(block) <= _MAX_LINES
    if block.pattern or not (is_searchable or _LEVEL_SEPARATOR.search(block.names[-1])):
        return block
    values = subsample_columns(block.values, _SAMPLED_ENTRIES)
    # A total may be missing, or prorated, where one of its parts is missing.
    is_complete = ~np.isnan(values).any(axis=0)
    values = values[:, is_complete] if is_complete.mean() >= 0.5 else values
    values = np.nan_to_num(values, posinf=0, neginf=0)
    if children := _find_named_hierarchy(block.names, values):
        if block.role == "sample" and block.options.transpose is None:
            raise ValueError(
                f"The rows form a hierarchy in which {block.describe_lines([min(children)])} is "
                "the total of others, as in a taxonomy. Give --transpose if the rows are the "
                "variables, or --no-transpose if they are the samples."
            )
        return _keep_one_rank(block, children, values.sum(axis=1))
    if not is_searchable:
        return block
    return block.skip_lines(find_totals(values), f"sums of other {block.noun}s (--keep fits one)")


def _find_named_hierarchy(names: list[str], values: np.ndarray) -> dict[int, list[int]]:
    """Return the children of each line whose name is a prefix of theirs, if it includes them."""
    indices, children = {name: index for index, name in enumerate(names)}, defaultdict(list)
    for index, name in enumerate(names):
        prefixes = [name[: match.start()] for match in _LEVEL_SEPARATOR.finditer(name)]
        if ancestors := [indices[prefix] for prefix in prefixes if prefix and prefix in indices]:
            children[ancestors[-1]].append(index)
    if not children or values.min() < 0:
        return {}
    parents = values[list(children)]
    sums = np.array([values[lines].sum(axis=0) for lines in children.values()])
    tolerance = 0.01 * parents.max(axis=1, keepdims=True)
    is_equal = (abs(parents - sums) <= tolerance).all(axis=1) & sums.any(axis=1)
    # A classifier leaves some reads at the higher rank, so a parent may exceed the sum.
    is_included = (parents >= sums - tolerance).all(axis=1)
    is_hierarchy = is_equal.mean() >= 0.5 or (len(children) >= 4 and is_included.mean() >= 0.9)
    return dict(children) if is_hierarchy else {}


def _keep_one_rank(
    block: DataBlock, children: dict[int, list[int]], sizes: np.ndarray
) -> DataBlock:
    """Keep the lowest rank that accounts for at least half as much as any other."""
    lines_by_rank, depths = defaultdict(list), defaultdict[str, int](int)
    for index in sorted({*children, *(line for lines in children.values() for line in lines)}):
        levels = _LEVEL_SEPARATOR.split(block.names[index])
        prefix = _RANK_PREFIX.match(levels[-1])
        rank = prefix[0] if prefix else str(len(levels))
        lines_by_rank[rank].append(index)
        depths[rank] = max(depths[rank], len(levels))
    masses = {rank: sizes[lines].sum() for rank, lines in lines_by_rank.items()}
    ranks = sorted(masses, key=depths.__getitem__)
    chosen = [rank for rank in ranks if masses[rank] >= max(masses.values()) / 2][-1]
    if "_" not in ranks[0] and any("_" in rank for rank in ranks):
        chosen = ranks[0]  # Functions that are stratified by taxon.
    skipped = [index for rank in ranks if rank != chosen for index in lines_by_rank[rank]]
    skipped += [i for i, name in enumerate(block.names) if _UNASSIGNED_NAME.fullmatch(name)]
    other = ranks[abs(ranks.index(chosen) - 1)]
    pattern = (
        f"{other}[^|;]*$" if "_" in other else f"^[^|;/>]*([|;/>][^|;/>]*){{{int(other) - 1}}}$"
    )
    example = quote_text(_LEVEL_SEPARATOR.split(block.names[lines_by_rank[chosen][0]])[-1])
    return block.skip_lines(
        sorted(set(skipped)),
        f"the ranks count the same items, so only that of {example} is fitted "
        f"({format_arguments(f'--{block.noun}s', [pattern])} fits another)",
    )
