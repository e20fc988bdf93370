"""Parsing of numbers from strings, vectorized by pyarrow."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .names import quote_text

MISSING_MARKERS = (
    *("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>"),
    *("NULL", "null", "None", "NaN", "nan"),
)
_PLAIN_NUMBER = r"^-?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
_THOUSANDS_SEPARATORS = {".": "[,' \u2019]", ",": "[.' \u2019]"}  # For each decimal mark.
_NUMBER_PATTERNS = {
    mark: rf"^[-+−]?(([1-9]\d{{0,2}}({separator}\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"  # noqa: RUF001
    r"([eE][-+]?\d+)?$"
    for mark, separator in _THOUSANDS_SEPARATORS.items()
}
_CHOICE_LIST = re.compile(r"[1-9]\d?(,[1-9]\d?)+")
_MIN_CHOICE_LISTS = 8  # Fewer decimals, such as 1,3 and 2,7, may all ascend by chance.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 200, 20
is_number_text = re.compile("|".join(_NUMBER_PATTERNS.values())).match  # With either decimal mark.


def detect_decimal_mark(cells: pa.Array, *, expect_point: bool) -> str:
    """Return the decimal mark under which most cells are numbers.

    With ``expect_point``, ``1.234`` is a fraction unless other cells contradict it.
    """
    if expect_point and not pc.any(pc.match_substring(cells, ",")).as_py():
        return "."
    cells = pc.utf8_trim_whitespace(cells)
    fits_point, fits_comma = (_match_cells(cells, _NUMBER_PATTERNS[mark]) for mark in ".,")
    ambiguous = cells.filter(fits_point & _match_cells(cells, "," if expect_point else "[.,]"))
    if len(ambiguous) and (fits_point == fits_comma).all():
        raise ValueError(
            f"The mark in {quote_text(ambiguous[0].as_py())} may separate decimals or thousands; "
            "give --decimal point or --decimal comma."
        )
    if fits_comma.sum() <= fits_point.sum():
        return "."
    candidates = pc.unique(cells.filter(_match_cells(cells, r"^\d+(,\d+){2,}$") | fits_comma))
    with_commas = candidates.filter(pc.match_substring(candidates, ","))[:1000].to_pylist()
    has_evidence = expect_point or len(with_commas) >= _MIN_CHOICE_LISTS
    has_evidence |= any(cell.count(",") > 1 for cell in with_commas)
    return "." if has_evidence and is_choice_list_column(with_commas) else ","


def is_choice_list_column(cells: Sequence[str]) -> bool:
    """Return whether all cells list the selected options of a question, such as ``1,3``."""
    return all(map(_is_choice_list, cells)) and not all(cell[-2:] == ",5" for cell in cells)


def _is_choice_list(cell: str) -> bool:
    if not _CHOICE_LIST.fullmatch(cell):
        return False
    choices = list(map(int, cell.split(",")))
    # 3,25 is more probably a fraction than options 3 and 25.
    return all(0 < later - earlier < 15 for earlier, later in pairwise(choices))


def has_thousands_points(rows: pa.ListArray) -> bool:
    """Return whether an early column has several numbers like 288, and several like 3.354."""
    corner = pc.list_slice(rows[:_SAMPLED_ROWS], 0, _SAMPLED_COLUMNS, return_fixed_size_list=True)
    cells = corner.values.fill_null("")
    matches = [_match_cells(cells, pattern) for pattern in (r"^\d{3}$", r"^\d\d?\.\d{3}$")]
    counts = np.reshape(matches, (2, -1, _SAMPLED_COLUMNS)).sum(axis=1)
    return bool((counts > 2).all(axis=0).any())


def parse_cells(
    cells: pa.Array, decimal: str, missing: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number in each cell, or NaN, and whether each cell is text."""
    if decimal == ".":  # From the fastest test to the slowest.
        with suppress(pa.ArrowInvalid):
            cells[:_SAMPLED_ROWS].cast(pa.float64())  # A cast that fails for many cells is slow.
            numbers = np.array(cells.cast(pa.float64()))
            return mask_missing_codes(numbers, missing), np.zeros(len(cells), dtype=bool)
    is_text = ~np.asarray(pc.ascii_is_decimal(cells))
    if decimal == ".":
        is_text[is_text] = ~_match_cells(cells.filter(is_text), _PLAIN_NUMBER)
    numbers = np.empty(len(cells))
    numbers[~is_text] = cells.filter(~is_text).cast(pa.float64())
    if is_text.any():
        trimmed = pc.utf8_trim_whitespace(cells.filter(is_text))
        markers = pa.array([*MISSING_MARKERS, *missing], trimmed.type)
        is_missing = np.asarray(pc.is_in(trimmed, markers))
        plain = pc.utf8_normalize(trimmed, "NFKC")  # To ASCII spaces and digits.
        is_number = _match_cells(plain, _NUMBER_PATTERNS[decimal])
        plain = pc.if_else(is_number, plain, None)
        plain = pc.replace_substring_regex(plain, _THOUSANDS_SEPARATORS[decimal], "")
        plain = pc.replace_substring(pc.replace_substring(plain, decimal, "."), "\u2212", "-")
        numbers[is_text] = plain.cast(pa.float64())
        is_text[is_text] = ~is_number & ~is_missing
    return mask_missing_codes(numbers, missing), is_text


def parse_numbers(strings: Sequence[str], decimal: str | None = None) -> np.ndarray:
    """Return the numbers in one column of strings, with NaN for any other cell."""
    cells = pa.array(strings, pa.string())
    return parse_cells(cells, decimal or detect_decimal_mark(cells, expect_point=True), ())[0]


def mask_missing_codes(numbers: np.ndarray, missing: Sequence[str]) -> np.ndarray:
    """Return ``numbers`` with NaN for the codes in ``missing``, in single precision too."""
    if not missing:
        return numbers
    codes = parse_numbers([code.replace(",", ".") for code in missing], ".")
    with np.errstate(over="ignore"):
        return np.where(np.isin(numbers, [codes, codes.astype(np.float32)]), np.nan, numbers)


def _match_cells(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(cells, pattern))
