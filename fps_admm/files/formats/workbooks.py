"""Excel workbooks. pandas and calamine are not used, as they read #DIV/0! as a missing value."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..grid import Grid
from ..names import format_names, quote_text, require_names
from ..options import ReadOptions
from .text import build_grid, collect_rows, is_numeric_cell, resolve_decimal_mark

type Rows = list[Sequence[Any]]


def read_xlsx(path: Path, options: ReadOptions) -> Grid:
    """Return the cells of one sheet of an .xlsx workbook."""
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # About styles.
        book = load_workbook(file, read_only=True)
        is_visible = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
        title, rows = _select_sheet(is_visible, lambda title: _read_xlsx_rows(book[title]), options)
        if formula_indices := [i for i, cell in enumerate(chain(*rows)) if _is_formula(cell)]:
            rows = _read_xlsx_rows(load_workbook(file, read_only=True, data_only=True)[title])
            results = list(chain(*rows))
            if not any(results[index] for index in formula_indices):
                raise ValueError(
                    f"The formulas of sheet {quote_text(title)} were never calculated: all their "
                    "results are empty or 0. Open it in a spreadsheet, and save it again."
                )
    return _convert_to_grid(rows, options)


def read_xls(path: Path, options: ReadOptions) -> Grid:
    """Return the cells of one sheet of an Excel 97-2003 workbook."""
    import xlrd

    def convert_cell(cell: Any) -> object:
        match cell.ctype:
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
            case xlrd.XL_CELL_DATE:
                return xlrd.xldate_as_datetime(cell.value, book.datemode)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_NUMBER if cell.value.is_integer():  # IDs are stored as floats too.
                return int(cell.value)
        return cell.value

    def read_rows(title: str) -> Rows:
        return [[*map(convert_cell, row)] for row in book.sheet_by_name(title).get_rows()]

    book = xlrd.open_workbook(path, logfile=io.StringIO())  # It logs to standard output otherwise.
    is_visible = {sheet.name: not sheet.visibility for sheet in book.sheets()}
    return _convert_to_grid(_select_sheet(is_visible, read_rows, options)[1], options)


def _select_sheet(
    is_visible: dict[str, bool], read_rows: Callable[[str], Rows], options: ReadOptions
) -> tuple[str, Rows]:
    """Return the named sheet, or the first in which two rows have two numbers, or the largest."""
    if options.sheet:
        require_names([options.sheet], is_visible, "sheet")
        return options.sheet, read_rows(options.sheet)
    titles, sheets = [title for title in is_visible if is_visible[title]], {}
    for title in titles:
        sheets[title] = read_rows(title)
        numeric_rows = (row for row in sheets[title] if sum(map(is_numeric_cell, row)) > 1)
        if len(list(islice(numeric_rows, 2))) == 2:
            break
    else:
        title = max(sheets, key=lambda title: sum(map(len, sheets[title])))
    if others := [other for other in titles if other != title]:
        options.notes.append(
            f"Read sheet {quote_text(title)}; --sheet chooses {format_names(others)}."
        )
    return title, sheets[title]


def _read_xlsx_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # Some programs record a wrong size.
    # Formatting alone may extend to the edge of a sheet.
    return [row if row.count(None) < len(row) else () for row in map(tuple, sheet.values)]


def _is_formula(cell: object) -> bool:
    return hasattr(cell, "ref") or (isinstance(cell, str) and cell.startswith("="))


def _convert_to_grid(rows: Rows, options: ReadOptions) -> Grid:
    strings = pa.array([cell for cell in chain(*rows) if isinstance(cell, str)], pa.string())
    decimal = resolve_decimal_mark(strings, options, expect_point=True)

    def format_cell(cell: object) -> str:
        text = "" if cell is None else str(cell)
        return text.replace(".", decimal) if isinstance(cell, float) else text

    grid = build_grid(collect_rows([*map(format_cell, row)] for row in rows), decimal, options)
    return replace(grid, row_lengths=np.full(len(rows), len(grid.columns)))  # No row is short.
