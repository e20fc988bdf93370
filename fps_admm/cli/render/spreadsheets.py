"""Tables as CSV files and as one workbook, in which user-supplied text stays text."""

import io
import math
import re
import string
import sys

import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...files.numbers import is_number_text
from ...formatting import replace_invalid_characters
from ..output_directory import WORKBOOK_FILE

_MAX_SHEET_CELLS = 200_000  # A larger sheet takes seconds to write.
_MAX_SHEET_COLUMNS = 16_384  # The limit of the format.
_FORMULA_PREFIX = re.compile(r"\s*[-=+@]|[\t\r]")


def encode_spreadsheets(tables: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    """Return the contents of a CSV file for each table, and of the workbook, by file name."""
    files = {f"{name}.csv": encode_csv(frame) for name, frame in tables.items()}
    try:
        return files | {WORKBOOK_FILE: _encode_workbook(tables)}
    except OSError as error:  # openpyxl writes temporary files.
        sys.unraisablehook = lambda _: None  # Its open writers fail again when they are finalized.
        raise ValueError(f"Nothing was written: {error.strerror}.") from error


def encode_csv(frame: pd.DataFrame) -> bytes:
    """Return ``frame`` as UTF-8 CSV, with formulas escaped."""
    frame = frame.rename(columns=escape_formula)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        escaped = {text: escape_formula(text) for text in frame[name].dropna().unique()}
        frame[name] = frame[name].map(escaped)
    # pandas quotes a cell that holds a carriage return only if the line terminator has one.
    text = frame.to_csv(index=False, lineterminator="\r\0\n").replace("\r\0\n", "\n")
    # Excel recognizes UTF-8 only by the byte order mark.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate ``text`` as a formula."""
    return f"'{text}" if _FORMULA_PREFIX.match(text) and not is_number_text(text) else text


def _encode_workbook(tables: dict[str, pd.DataFrame]) -> bytes:
    """Return an xlsx file. Its cells are typed, so the gene SEPT2 is not converted to a date."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def create_cell(value: object) -> object:
        if not isinstance(value, str):
            return None if isinstance(value, float) and not math.isfinite(value) else value
        cell = WriteOnlyCell(sheet, replace_invalid_characters(value))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    workbook = Workbook(write_only=True)
    for name, frame in tables.items():
        sheet = workbook.create_sheet(name)
        rows = _select_sheet_rows(frame)
        if rows is not None:
            sheet.freeze_panes = "B2"
            for letter, column in zip(string.ascii_uppercase, rows, strict=False):
                sheet.column_dimensions[letter].width = _choose_column_width(rows[column])
            for row in [rows.columns, *rows.itertuples(index=False, name=None)]:
                sheet.append([create_cell(value) for value in row])
        if omitted_count := len(frame) - (0 if rows is None else len(rows)):
            sheet.append([f"{omitted_count:,} of the {len(frame):,} rows are in {name}.csv only."])
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def _select_sheet_rows(frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the rows that fit on a sheet: all, or the most significant of a table of tests."""
    if frame.size <= _MAX_SHEET_CELLS and frame.shape[1] <= _MAX_SHEET_COLUMNS:
        return frame
    if not {"loading", "q_value"} <= set(frame):
        return None
    priority = frame["q_value"].mask(frame["loading"] != 0, -1)  # Selected variables come first.
    return frame.loc[priority.nsmallest(_MAX_SHEET_CELLS // frame.shape[1]).index].sort_index()


def _choose_column_width(column: pd.Series) -> int:
    return max(len(str(column.name)) + 2, 11 if is_numeric_dtype(column) else 24)
