"""Several measures for each sample: names that cross the samples with kinds of quantity.

The names of a factorial design are crossed too (wt_day1, ko_day1, wt_day2, ...). Measures differ
in what they are called, or in the kind of number that they hold.
"""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..block import DataBlock
from ..names import format_arguments, format_names, match_names, quote_text, split_words
from ..profiles import is_integer_valued, subsample_columns

# Words for the quantity to fit, in order of preference; then for its quality and its alternatives.
_PREFERRED_WORDS = (
    {"lfq", "maxlfq"},
    {"intensity", "intensities", "abundance", "abundances", "area", "signal", "quantity", "beta"},
)
_AUXILIARY_WORDS = set(
    """p pval pvalue qvalue detection sd se std stdev stderr cv error err rt mz retention call flag
    quality score coverage peptides psms precursors unique razor spectral beads nbeads lod width
    length evidence""".split()  # noqa: SIM905
)
_ALTERNATIVE_WORDS = set(
    """count counts readcount reads tpm fpkm rpkm cpm raw norm normalized normalised scaled ratio
    ibaq height mean log value conc concentration ct methylated unmethylated""".split()  # noqa: SIM905
)
_MEASURE_WORDS = _AUXILIARY_WORDS.union(_ALTERNATIVE_WORDS, *_PREFERRED_WORDS)
# Unlike a mean and a deviation, or an area and a length, these are no separate variables.
_ASSAY_WORDS = set(
    """pval pvalue qvalue detection mz retention peptides psms precursors spectral nbeads lod lfq
    maxlfq ibaq tpm fpkm rpkm cpm abundances""".split()  # noqa: SIM905
)
_SEPARATOR = re.compile(r"[ _.:|/(\[-]+|(?<=[a-z\d])(?=[A-Z])")
_MAX_SAMPLES, _MAX_VARIABLES = 5000, 2000
_MAX_CANDIDATES = 20
_SAMPLED_VARIABLES = 500
_SIZE_RATIO = 100


@dataclass(frozen=True)
class _Crossing:
    """Lines whose names are a sample's stem with a measure's prefix or suffix."""

    lines: dict[str, list[int]]  # For each affix.
    is_suffix: bool

    @property
    def line_count(self) -> int:
        return len({index for indices in self.lines.values() for index in indices})

    @property
    def words(self) -> dict[str, set[str]]:
        """The words that distinguish each affix from the others."""
        words = {affix: set(split_words(affix)) for affix in self.lines}
        return {affix: own - set.intersection(*words.values()) for affix, own in words.items()}

    @property
    def has_measure_names(self) -> bool:
        named = [
            words & _MEASURE_WORDS
            for affix, words in self.words.items()
            if not affix or words & _MEASURE_WORDS
        ]
        return len(set(map(frozenset, named))) > 1 and len(named) >= len(self.lines) / 2

    @property
    def has_assay_names(self) -> bool:
        """Whether the names denote one quantity in several forms, or with its uncertainty."""
        words = set().union(*self.words.values())
        is_peak = "rt" in words and words & _PREFERRED_WORDS[1]
        has_error = "" in self.lines and words & {"error", "err"}
        return self.has_measure_names and bool(words & _ASSAY_WORDS or is_peak or has_error)


def check_repeated_measures(block: DataBlock) -> DataBlock:
    """Keep one measure of each sample, or raise ValueError if several could be the one to fit."""
    is_variable = block.role == "variable"
    is_settled = block.pattern or (is_variable and block.options.required_features)
    if is_settled or not 4 <= len(block) <= (_MAX_VARIABLES if is_variable else _MAX_SAMPLES):
        return block
    crossings = [
        crossing
        for crossing in _iter_crossings(block.names)
        if (
            crossing.has_assay_names
            if is_variable
            else crossing.has_measure_names or _has_distinct_kinds(block.values, crossing)
        )
    ]
    if not crossings:
        return block
    best = max(crossings, key=lambda c: (c.has_measure_names, c.line_count, -len(c.lines)))
    chosen = _choose_measure(best)
    measures = {affix: affix.strip(" _.:|/-") or "(plain name)" for affix in best.lines}
    options = [
        format_arguments(f"--{block.noun}s", [_build_pattern(block.names, best, affix)])
        for affix in sorted(best.lines, key=lambda affix: affix != chosen)[:6]
    ]
    cause = f"{block.role} has {len(measures)} measures, {format_names([*measures.values()])}"
    if chosen is None or is_variable:
        advice = f"Choose one, with {' or '.join(options)}; --{block.noun}s '*' fits them all."
        if is_variable and block.options.transpose is None:
            advice += " If the columns are the samples, give --transpose."
        raise ValueError(f"Each {cause}. {advice}")
    return block.skip_lines(
        np.delete(np.arange(len(block)), best.lines[chosen]).tolist(),
        f"each {cause}, and {quote_text(measures[chosen])} is fitted ({options[1]} fits another)",
    )


def _iter_crossings(names: list[str]) -> Iterator[_Crossing]:
    """Yield the ways in which a third of the names or more cross stems with affixes."""
    for is_suffix in (True, False):
        stems_by_affix: dict[str, dict[str, int]] = defaultdict(dict)
        for index, name in enumerate(names):
            stems_by_affix[""][name] = index
            for match in _SEPARATOR.finditer(name):
                cut = match.start() if is_suffix else match.end()
                stem, affix = (name[:cut], name[cut:]) if is_suffix else (name[cut:], name[:cut])
                stems_by_affix[affix][stem] = index
        repeated = {affix: stems for affix, stems in stems_by_affix.items() if len(stems) > 1}
        stem_sets = Counter(frozenset(stems) for stems in repeated.values())
        for stems in sorted(stem_sets, key=lambda s: -len(s) * stem_sets[s])[:_MAX_CANDIDATES]:
            lines = {
                affix: sorted(indices[stem] for stem in stems)
                for affix, indices in repeated.items()
                if indices.keys() >= stems
            }
            if len(lines) > 1 and len(lines) * len(stems) >= len(names) / 3:
                yield _Crossing(lines, is_suffix)


def _has_distinct_kinds(values: np.ndarray, crossing: _Crossing) -> bool:
    """Return whether one affix has integers and another fractions, or far larger numbers."""
    values = subsample_columns(values, _SAMPLED_VARIABLES)
    if values.shape[1] < 10 or len(crossing.lines) > 12:
        return False
    groups = list(crossing.lines.values())
    is_integer = is_integer_valued(values, axis=1)[groups]
    sizes = np.fmax.reduce(abs(values), axis=1)[groups]
    has_both_types = is_integer.all(axis=1).any() and (~is_integer).all(axis=1).any()
    return bool(has_both_types or sizes.min(axis=1).max() > _SIZE_RATIO * sizes.max(axis=1).min())


def _choose_measure(crossing: _Crossing) -> str | None:
    """Return the affix of the one measure that is conventionally fitted, if there is one."""
    if not crossing.has_measure_names:
        return None
    main = {affix: words for affix, words in crossing.words.items() if not words & _AUXILIARY_WORDS}
    quantities = [affix for affix in main if "count" not in main[affix]]
    tiers = [[affix for affix in quantities if main[affix] & words] for words in _PREFERRED_WORDS]
    has_plain_name = "" in main and len(main) > 1
    candidates = list(main) if has_plain_name else next(filter(None, tiers), list(main))
    return candidates[0] if len(candidates) == 1 else None


def _build_pattern(names: list[str], crossing: _Crossing, affix: str) -> str:
    """Return a wildcard, or else a regular expression, for exactly the lines of ``affix``."""
    expected = [names[index] for index in crossing.lines[affix]]
    wildcard = f"*{glob.escape(affix)}" if crossing.is_suffix else f"{glob.escape(affix)}*"
    if match_names(wildcard, names) == set(expected):
        return wildcard
    # Other affixes may contain this one, as " Unique Count" contains " Count".
    longer = "|".join(re.escape(other) for other in crossing.lines if len(other) > len(affix))
    template = "^(?!.*({})$).*{}$" if crossing.is_suffix else "^(?!{}){}"
    expression = template.format(longer, re.escape(affix))
    if set(filter(re.compile(expression).search, names)) == set(expected):
        return expression
    return f"^({'|'.join(map(re.escape, expected))})$"
