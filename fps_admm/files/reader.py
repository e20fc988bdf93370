"""The reader's entry points: the choice of format, and the order of the stages."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .archives import check_size, decompress_file, extract_files, get_format_suffix, open_bytes
from .array_tables import apply_options
from .columns import build_table, split_columns
from .formats import arrays, dataframes, single_cell, text, unsupported, workbooks
from .grid import Grid
from .layouts import apply_layout
from .matrices import convert_to_symmetric
from .names import format_count, quote_text
from .options import ReadOptions
from .pivot import pivot_grid
from .rules import validate_structure, validate_values
from .table import Table
from .transposition import transpose_grid

# Cells whose header is still to be found, named and typed columns, or a matrix.
type Contents = Grid | pd.DataFrame | Table

_READERS: dict[str, Callable[[Path, ReadOptions], Contents]] = {
    ".xlsx": workbooks.read_xlsx,
    ".xlsm": workbooks.read_xlsx,
    ".xls": workbooks.read_xls,
    ".parquet": dataframes.read_parquet,
    ".pq": dataframes.read_parquet,
    ".dta": dataframes.read_stata,
    ".sav": dataframes.read_spss,
    ".zsav": dataframes.read_spss,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".mtx": arrays.read_matrix_market,
    ".h5ad": single_cell.read_h5ad,
    ".h5": single_cell.read_hdf5,
    ".hdf5": single_cell.read_hdf5,
}
# The readers of these take a compressed file as it is.
_STREAMED_SUFFIXES = ".npy", ".npz", ".mtx", ".parquet", ".pq"
_XLS_SIGNATURES = b"\xd0\xcf\x11\xe0", b"\x09\x00\x04", b"\x09\x02\x06", b"\x09\x04\x06"


def read_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """Read a table of samples, or a matrix S.

    Parameters
    ----------
    path : path-like
        A file, an archive or a 10x directory, in a format that docs/files.md lists.
    **options
        The fields of `ReadOptions`.

    Returns
    -------
    Table
        The values with samples in rows, with their names, labels and notes.

    Raises
    ------
    ValueError
        If the file is invalid or ambiguous. The message names the file, the cause, and the
        option of ``fantope fit`` that resolves it.
    """
    settings = ReadOptions(**options)
    settings = replace(settings, label=[*dict.fromkeys([*settings.label, *settings.adjust])])
    assigned = settings.assigned_names
    if repeated := [name for name in assigned if assigned.count(name) > 1]:
        raise ValueError(f"{quote_text(repeated[0])} is in two of --label, --drop and --keep.")
    if settings.aggregate and not settings.pivot:
        raise ValueError(f"--aggregate {settings.aggregate} needs --pivot.")
    if settings.pivot and (settings.transpose or settings.matrix):
        raise ValueError("--pivot determines the samples, so it excludes --transpose and --matrix.")
    with _translate_errors(
        Path(path), settings.encoding, "give --encoding, such as cp1252 or utf-16"
    ):
        contents = _read_contents(Path(path), settings, is_numeric=True)
        if isinstance(contents, Table):
            table = apply_options(contents, settings)
        else:
            table, settings = _interpret_cells(contents, settings)
        validate_values(table, settings)
        if settings.matrix:
            table = convert_to_symmetric(table, settings.notes)
        table = _fill_missing_values(table, settings)
        return replace(table, notes=settings.notes, decimal=settings.decimal)


def read_metadata_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a table of text, such as a sample sheet, in any format that has cells.

    Parameters
    ----------
    path : path-like
        Delimited UTF-8 text, a workbook, or a Parquet, Stata or SPSS file.

    Returns
    -------
    DataFrame
        The cells as strings, with the header, if there is one, as the first row. Title rows, and
        rows and columns that are empty, are left out. ``attrs["categorical"]`` names the
        columns that the file declares to be categories.
    """
    options = ReadOptions(decimal=".")  # The cells stay text, so the mark does not matter.
    with _translate_errors(Path(path), options.encoding, "save it as .xlsx"):
        contents = _read_contents(Path(path), options, is_numeric=False)
        if isinstance(contents, Table):
            raise ValueError("Expected a table with names, but the file holds an array.")
        is_frame = isinstance(contents, pd.DataFrame)
        grid, options = (
            dataframes.convert_frame(contents, options) if is_frame else (contents, options)
        )
        rows = [grid.columns.names] if grid.columns.names else []
        rows += zip(*map(grid.get_column_text, range(len(grid.columns))), strict=True)
    cells = pd.DataFrame(rows, dtype=object)
    filled_counts = (cells != "").sum(axis=1)
    cells = cells[(filled_counts > 0) & (filled_counts > 1).cummax()]
    if len(cells) > 1 and grid.columns.names is None:
        lengths = grid.row_lengths[cells.index]
        if (lengths[1:] == lengths[0] + 1).all():  # R gives the row names no header cell.
            cells.iloc[0] = ["", *cells.iloc[0, :-1]]
    cells = cells.loc[:, (cells != "").any()].reset_index(drop=True)
    cells.attrs["categorical"] = options.categorical
    return cells


def _read_contents(path: Path, options: ReadOptions, *, is_numeric: bool) -> Contents:
    """Extract or decompress ``path`` if necessary, and call the reader of its format."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        paths = extract_files(path, Path(directory))
        if len(paths) != 1:
            return single_cell.read_10x_directory(paths, options)
        [path] = paths
        suffix = get_format_suffix(path)
        if suffix in _READERS and suffix not in _STREAMED_SUFFIXES:
            path = decompress_file(path, Path(directory))
        if suffix != ".h5ad":
            check_size(path)
        if suffix in _READERS and suffix != ".xls":
            return _READERS[suffix](path, options)
        leading_bytes = b""
        if path.is_file():  # A pipe can be read only once.
            with open_bytes(path) as file:
                leading_bytes = file.read(unsupported.SIGNATURE_LENGTH)
        # Many instruments give delimited text the suffix .xls.
        if suffix == ".xls" and leading_bytes.startswith(_XLS_SIGNATURES):
            return _READERS[suffix](path, options)
        unsupported.reject_binary_format(path, leading_bytes)
        return text.read_delimited(path, options, is_numeric=is_numeric)


def _interpret_cells(
    contents: Grid | pd.DataFrame, options: ReadOptions
) -> tuple[Table, ReadOptions]:
    """Find the samples and variables among the cells. Also return the completed options."""
    if isinstance(contents, Grid):
        body, options = apply_layout(contents, options)
    else:
        body, options = dataframes.convert_frame(contents, options)
    if options.pivot:
        body, options = pivot_grid(body, options)
    grid, options = transpose_grid(body, options) if options.transpose else (body, options)
    block = validate_structure(split_columns(grid, body, options))
    return build_table(block, grid), options


def _fill_missing_values(table: Table, options: ReadOptions) -> Table:
    fill_value, values = options.fill_missing, table.values
    if fill_value is None or np.isnan(fill_value):
        return table
    cells = values.data if sparse.issparse(values) else values
    if not (count := int(np.isnan(cells).sum())):
        return table
    options.notes.append(f"Filled {format_count(count, 'missing cell')} with {fill_value:g}.")
    values = values.copy()  # It may be a read-only view.
    cells = values.data if sparse.issparse(values) else values
    cells[np.isnan(cells)] = fill_value
    return replace(table, values=values)


@contextmanager
def _translate_errors(path: Path, encoding: str, encoding_advice: str) -> Iterator[None]:
    """Convert any exception to a ValueError of one line that names the file and the cause."""
    try:
        yield
    except Exception as error:  # Each library has exceptions of its own for a damaged file.
        match error:
            case UnicodeError():
                cause = (
                    f"The file is not text in the encoding {encoding.removesuffix('-sig')}. Save "
                    f"it as UTF-8, or {encoding_advice}. The binary formats that can be read are "
                    f"{', '.join(_READERS)}."
                )
            case ModuleNotFoundError():
                cause = f"Reading this format needs {error.name}: pip install 'fantope[all]'"
            case MemoryError():
                cause = "The file is too large for the available memory."
            case OSError() if error.strerror:
                cause = f"{error.strerror}."
            case ValueError() | RuntimeError():  # zipfile raises the latter for a password.
                cause = str(error)
            case _:
                cause = f"The file is damaged, or is not a {path.suffix} file ({error})."
        raise ValueError(f"{path}: {cause}") from error
