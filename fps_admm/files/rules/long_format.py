"""Repeated keys: a long table has one row for each pair of a sample and a variable.

A wide table from a factorial design, such as subjects by visits, has crossed keys too. It differs
in having many measurements beside them, and in what the keys are called.
"""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from ..block import DataBlock
from ..grid import Grid
from ..names import quote_text, split_words
from ..pivot import format_pivot_option
from ..profiles import is_integer_valued

_VARIABLE_KEY = re.compile(
    r"assay|analyte|gene|symbol|transcript|probe|protein|peptide|precursor|metabolite|compound"
    r"|lipid|chemical|cytokine|marker|biomarker|target|feature|variable|parameter|param|paramcd"
    r"|item|question|taxon|otu|asv|snp|ticker|indicator|measure|metric|attribute|characteristic"
    r"|species|series|stim(ulus)?|trait|element|nutrient|antigen|antibody"
    r"|molecule|component|wavelength|wavenumber|\w*test(cd)?"
)
_SAMPLE_KEY = re.compile(
    r"sample|subject|participant|patient|respondent|person|user|animal|mouse|donor|station|site"
    r"|plot|country|run|file"
)
_DESIGN_KEY = re.compile(
    r"time\w*|date|year|month|week|day|hour|visit|wave|session|period|rep|replicate|block|trial"
    r"|dose|treatment|condition|group"
)
_VALUE_NAME = re.compile(  # The alternatives are in order of preference.
    r"(value|val|aval|result|npx|lbstresn|close)|(concentration|conc|amount|abundance|intensity"
    r"|quantity|lfq|expression|area|tpm|ct|cq|return)|(counts?|reads|response|answer|score|rating)"
)
_UNKNOWN_RANK = 5
_MAX_VALUES = 6  # Beside keys with no telling name.
_MIN_LEVELS = 5
_SIZE_RATIO = 10  # Between the variables that share a column. Conditions differ by less.
_MAX_COLUMNS = 200
_MAX_KEYS = 12
_SAMPLED_ROWS = 100_000
_MIN_COLLISIONS = 3  # Expected among unrelated keys, for unique pairs to be evidence of crossing.


def check_long_format(block: DataBlock) -> DataBlock:
    """Raise ValueError, with the --pivot to use, if the table is in long format."""
    body = block.body
    is_settled = block.options.pivot is not None or block.options.has_known_layout
    if is_settled or not 3 <= len(body.columns) <= _MAX_COLUMNS:
        return block
    if len(body.rows) > _SAMPLED_ROWS:
        body = body.take_rows(range(_SAMPLED_ROWS))
    names = body.columns.get_unique_names()
    measured_axis = block.cells.columns if block.noun == "row" else block.cells.rows
    is_measured = np.isin(body.columns.positions, measured_axis.positions)
    keys = _find_keys(body, names, is_measured)
    numbers = pd.DataFrame(body.numbers, columns=names).loc[:, is_measured]
    for key_names in _find_crossed_keys(keys, has_one_value=is_measured.sum() == 1):
        values = _find_value_columns(numbers, keys[list(key_names)])
        if values and _is_long(keys[list(key_names)], numbers[values]):
            raise ValueError(_format_advice(keys[list(key_names)], values, numbers))
    return block


def _find_keys(body: Grid, names: list[str], is_measured: np.ndarray) -> pd.DataFrame:
    """Return the level codes of the columns whose values repeat, the likeliest keys first."""
    keys = {}
    for j in sorted(
        range(len(names)), key=lambda j: (not _is_variable_key(names[j]), is_measured[j])
    ):
        # Fractions are no plausible key, nor are ratings or counts beside many measurements.
        if is_measured[j] and not _is_variable_key(names[j]):
            is_code = is_integer_valued(body.numbers[:, j]) or _is_design_key(names[j])
            if is_measured.sum() > 4 or not is_code:
                continue
        cells = body.numbers[:, j] if is_measured[j] else np.array(body.get_column_text(j), object)
        codes, levels = pd.factorize(cells)
        if 2 <= len(levels) <= len(codes) / 2 and codes.min() >= 0:
            keys[names[j]] = codes
        if len(keys) == _MAX_KEYS:
            break
    return pd.DataFrame(keys)


def _find_crossed_keys(keys: pd.DataFrame, *, has_one_value: bool) -> list[tuple[str, ...]]:
    """Return the smallest sets of two or three keys that identify the rows."""
    row_count, level_counts = len(keys), keys.max() + 1
    replicated = []
    for size in (2, 3):
        crossed = []
        for names in combinations(keys, size):
            counts = level_counts[list(names)].tolist()
            cell_count = np.prod(counts, dtype=float)
            is_named = has_one_value or _is_variable_key(names[0])
            if row_count**2 < 2 * _MIN_COLLISIONS * cell_count:
                continue
            if size == 2 and min(counts) == 2 and not is_named:  # Pairs, such as twins.
                continue
            if cell_count < row_count and not (is_named and size == 2):
                continue
            unique_count = len(
                pd.unique(np.ravel_multi_index(keys[list(names)].to_numpy().T, counts))
            )
            if unique_count >= 0.98 * row_count:
                crossed.append(names)
            elif is_named and size == 2 and unique_count >= max(0.9 * cell_count, row_count / 4):
                replicated.append(names)  # Such as the triplicate wells of a plate.
        if crossed:
            return crossed + replicated
    return replicated


def _find_value_columns(numbers: pd.DataFrame, keys: pd.DataFrame) -> list[str]:
    """Return the numeric columns that no single key determines, the likeliest value first."""
    candidates = numbers.drop(columns=keys.columns, errors="ignore")
    is_free = pd.Series(True, candidates.columns)
    for _, codes in keys.items():
        groups = candidates.groupby(codes)
        is_free &= (groups.max() > groups.min()).any()
    names = candidates.columns[is_free]

    def score_value(name: str) -> tuple[float, bool, int]:
        column = candidates[name]
        return _rank_value_name(name), not _has_mixed_sizes(column, keys), -column.nunique()

    return sorted(names, key=score_value)


def _has_mixed_sizes(column: pd.Series, keys: pd.DataFrame) -> bool:
    """Return whether the levels of a key differ in size as distinct variables do."""
    medians = (column.abs().groupby(codes).median() for _, codes in keys.items())
    return any(median.max() > _SIZE_RATIO * median.min() > 0 for median in medians)


def _is_long(keys: pd.DataFrame, values: pd.DataFrame) -> bool:
    """Return whether the ``values`` beside crossed ``keys`` are one quantity and its attributes."""
    value_count, rank = values.shape[1], _rank_value_name(values.columns[0])
    if value_count == 1:
        return True
    factors = keys[[name for name in keys if not _is_design_key(name)]]
    is_mixed = _has_mixed_sizes(values.iloc[:, 0], factors)
    if _is_variable_key(keys.columns[0]):
        is_few = value_count <= max(_MAX_VALUES, keys.iloc[:, 0].max())
        return value_count == 2 or rank == 1 or (is_few and (is_mixed or rank < _UNKNOWN_RANK))
    if value_count > _MAX_VALUES or factors.empty:
        return False
    if factors.shape[1] == 1:  # A panel, unless it has a value with its error, or prices.
        return rank == 1 and (value_count == 2 or values.columns[0].lower() == "close")
    return (
        value_count == 2
        or rank == 1
        or (factors.nunique().min() >= _MIN_LEVELS and (is_mixed or rank < 3))
    )


def _format_advice(keys: pd.DataFrame, values: list[str], numbers: pd.DataFrame) -> str:
    ranks = numbers[values[0]].rank()

    def score_key(name: str) -> tuple[bool, bool, bool, float]:
        """Variables differ from each other in level more than samples do."""
        is_sample = name.lower() == "id" or any(map(_SAMPLE_KEY.fullmatch, split_words(name)))
        return (
            _is_variable_key(name),
            not is_sample,
            not _is_design_key(name),
            ranks.groupby(keys[name]).transform("mean").var(),
        )

    variable_key = max(keys, key=score_key)
    sample_keys = [name for name in keys if name != variable_key]
    samples = " and ".join(map(quote_text, sample_keys))
    option = format_pivot_option([*sample_keys, variable_key, values[0]])
    if keys.duplicated().any():
        option += " --aggregate mean"
    return (
        f"The table is in long format: its rows repeat {samples} "
        f"for each {quote_text(variable_key)}. Give {option} to "
        "reshape it, or --no-pivot if each row is a sample."
    )


def _is_variable_key(name: str) -> bool:
    words = [
        word for word in split_words(name) if word not in ("id", "ids", "name", "code", "group")
    ]
    return bool(words and _VARIABLE_KEY.fullmatch(words[-1]))


def _is_design_key(name: str) -> bool:
    return any(map(_DESIGN_KEY.fullmatch, split_words(name)))


def _rank_value_name(name: str) -> float:
    """Return 1 for a name that surely denotes the value, and more for less certain ones."""
    words = split_words(name)
    match = _VALUE_NAME.fullmatch(words[-1]) if words else None
    if words[-2:-1] in (["p"], ["q"]):  # As in Q.Value.
        return _UNKNOWN_RANK
    return (match.lastindex or 1) + 0.5 * (len(words) > 1) if match else _UNKNOWN_RANK
