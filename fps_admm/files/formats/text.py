"""Delimited text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import limits
from ..archives import open_bytes
from ..grid import Axis, Grid
from ..numbers import detect_decimal_mark, has_thousands_points, is_number_text, parse_cells
from ..options import ReadOptions

_SEPARATORS = "\t;,| "  # Of two that fit equally, the earlier is less likely to be inside a cell.
_SAMPLED_LINES = 1000  # More than the preamble of a GEO file.
_SAMPLED_CELLS = 5000  # Of a line, in search of a number.
_BLOCK_CELLS = 50_000  # Parsed at a time, so that they stay in cache.
_UNIT_SEPARATOR = "\x1f"


def read_delimited(path: Path, options: ReadOptions, *, is_numeric: bool = True) -> Grid:
    """Return the cells of a text file. Unless ``is_numeric``, they may all be text."""
    csv.field_size_limit(limits.MAX_LINE_LENGTH)
    with io.TextIOWrapper(open_bytes(path), options.encoding) as text:
        lines = _iter_lines(text)
        head = list(islice(lines, 10))
        if sum(map(len, head)) < _BLOCK_CELLS:  # Of long lines, a few are enough.
            head += islice(lines, _SAMPLED_LINES)
        separator = options.sep or _detect_separator(head, is_numeric)
        rows = collect_rows(_iter_records(chain(head, lines), separator))
    expect_point = separator == "," or not (separator == ";" or has_thousands_points(rows))
    return build_grid(rows, resolve_decimal_mark(rows.values, options, expect_point), options)


def is_numeric_cell(cell: object) -> bool:
    """Return whether a cell is a number under either decimal mark."""
    return bool(is_number_text(str(cell).strip()))


def resolve_decimal_mark(cells: pa.Array, options: ReadOptions, expect_point: bool) -> str:
    """Return the decimal mark of the options, or else the detected one."""
    mark = options.decimal or detect_decimal_mark(cells, expect_point=expect_point)
    if mark == "," and not options.decimal:
        options.notes.append("Numbers were read with a decimal comma.")
    return mark


def _iter_lines(text: IO[str]) -> Iterator[str]:
    size = 0
    while line := text.readline(limits.MAX_LINE_LENGTH + 1):
        limits.check_limit(len(line), limits.MAX_LINE_LENGTH, "line length")
        limits.check_limit(size := size + len(line), limits.MAX_BYTES)
        yield line


def _detect_separator(lines: list[str], is_numeric: bool) -> str:
    """Return the first separator that gives nearly the largest share of rows of equal length."""
    shares = {}
    for separator in _SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        lengths = [
            len(row)
            for row in rows
            if row[1:] and (not is_numeric or any(map(is_numeric_cell, row[-_SAMPLED_CELLS:])))
        ]
        shares[separator] = max(Counter(lengths).values()) / len(rows) if lengths else 0
    most_frequent = max("\t;,", key=lambda separator: sum(separator in line for line in lines))
    threshold = (0.6 if is_numeric else 0.999) * max(shares.values())
    return next((separator for separator in shares if shares[separator] > threshold), most_frequent)


def _iter_records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Yield the records that the csv module finds, unless a quoted cell spans a row of data.

    The module's strict mode is no substitute: it accepts two stray quotes that pair up, and
    rejects the quotes inside the titles of GEO files.
    """
    terminated = (line.strip(" \n" if separator == " " else "\n") + "\n" for line in lines)
    reader = csv.reader(terminated, delimiter=separator, skipinitialspace=True)
    first_line = 1
    for record in reader:
        for cell in record if reader.line_num > first_line else record[-1:]:
            parts = cell.split(separator)
            if "\n" in cell and len(parts) >= len(record) and any(map(is_numeric_cell, parts)):
                raise ValueError(f"Row {first_line} opens a quotation mark that it does not close.")
        first_line = reader.line_num + 1
        yield record


def collect_rows(rows: Iterable[list[str]]) -> pa.ListArray:
    """Return the rows as a pyarrow array, which takes a joined row much faster than its cells."""
    joined_rows, cell_count = [], 0
    for row in rows:
        joined_rows.append(_UNIT_SEPARATOR.join(row).encode())
        limits.check_shape(len(joined_rows), len(row), cell_count := cell_count + len(row))
    is_small = sum(map(len, joined_rows)) < 2**30  # Then offsets take 4 bytes a cell, and not 8.
    string_type = pa.string() if is_small else pa.large_string()
    return pc.split_pattern(pa.array(joined_rows, string_type), _UNIT_SEPARATOR)


def build_grid(rows: pa.ListArray, decimal: str, options: ReadOptions) -> Grid:
    """Return rows of strings as a grid, padded to the longest row."""
    offsets = rows.offsets.to_numpy()
    lengths = np.diff(offsets)
    height, width = len(lengths), int(lengths.max(initial=1))
    limits.check_shape(height, width)
    pa.default_memory_pool().release_unused()  # Or NumPy could not use what pyarrow has freed.

    def get_strings(row_positions: np.ndarray, column_positions: np.ndarray) -> list[str]:
        is_padding = column_positions >= lengths[row_positions]
        cells = rows.values.take(
            pa.array(offsets[row_positions] + column_positions, mask=is_padding)
        )
        return pc.utf8_trim_whitespace(cells).fill_null("").to_pylist()

    numbers, is_text = np.full((height, width), np.nan), np.zeros((height, width), dtype=bool)
    for start in range(0, height, step := 1 + _BLOCK_CELLS // width):
        block = slice(start, start + step)
        cells, is_cell = rows[block].flatten(), np.arange(width) < lengths[block, None]
        if options.matrix:  # As published, with stars for significance and dashes on the diagonal.
            cells = pc.replace_substring_regex(cells, r"\*+$|^\p{Pd}+$", "")
        parsed = parse_cells(cells, decimal, options.missing)
        numbers[block][is_cell], is_text[block][is_cell] = parsed
    axes = Axis("row", np.arange(height)), Axis("column", np.arange(width))
    return Grid(numbers, is_text, get_strings, *axes, lengths)
