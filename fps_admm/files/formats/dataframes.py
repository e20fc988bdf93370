"""Formats with named and typed columns: Parquet, Stata and SPSS."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import limits
from ..grid import Axis, Grid
from ..names import convert_to_strings
from ..numbers import mask_missing_codes, parse_cells
from ..options import ReadOptions

_MIN_SCALE_ITEMS = 3  # Columns that share their value labels are the items of a rating scale.


def read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the table in a Parquet file."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:  # With the suffix .gz, it is compressed internally.
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame, metadata = file.read().to_pandas(), file.schema_arrow.pandas_metadata or {}
    # Only pandas' metadata distinguishes numeric categories from measurements.
    types = {column["name"]: column["pandas_type"] for column in metadata.get("columns", [])}
    categorical = [name for name in frame if types.get(str(name)) == "categorical"]
    return frame.astype(dict.fromkeys(categorical, "category")) if categorical else frame


def read_stata(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the table in a Stata file, with NaN for its missing values ``.`` to ``.z``."""
    from pyreadstat import read_dta

    return _read_labeled_table(read_dta, path, options)


def read_spss(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the table in an SPSS file, with NaN for its declared missing codes."""
    from pyreadstat import read_sav

    return _read_labeled_table(read_sav, path, options)


def _read_labeled_table(read: Any, path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the table, with categories for the labeled columns that are not rating items."""
    metadata = read(path, metadataonly=True)[1]
    limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
    frame, metadata = read(path)
    value_labels = metadata.variable_value_labels
    scales = {  # The items of an ordinal scale may each word their levels differently.
        name: tuple(labels if metadata.variable_measure[name] == "ordinal" else labels.items())
        for name, labels in value_labels.items()
    }
    item_counts = Counter(scales.values())
    for name, labels in value_labels.items():
        is_variable = (
            name in options.protected_names or item_counts[scales[name]] >= _MIN_SCALE_ITEMS
        )
        if not is_variable and frame[name].dropna().isin(list(labels)).all():
            frame[name] = frame[name].map(labels).astype("category")
    floats = frame.select_dtypes(float)  # SPSS stores IDs as floats, which would read "17.0".
    is_integer = ((floats % 1 == 0) & (floats.abs() < 2**53)).all()
    return frame.astype(dict.fromkeys(floats.columns[is_integer], int))


def convert_frame(frame: pd.DataFrame, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the cells under their names, and the options with the categories as labels."""
    if frame.empty:
        raise ValueError(f"The table is empty: its shape is {frame.shape}.")
    levels = (convert_to_strings(level) for _, level in frame.columns.to_frame().items())
    frame = frame.set_axis([" ".join(parts).strip() for parts in zip(*levels, strict=True)], axis=1)
    categorical = list(frame.select_dtypes("category"))
    options = options.add_labels(categorical, "as they are categories")
    options = replace(options, categorical=options.categorical | set(categorical))
    has_index = frame.index.name or not frame.index.equals(pd.RangeIndex(len(frame)))
    if has_index:
        index = pd.Series(frame.index.to_flat_index().map(str), name="")
        frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)

    def get_strings(row_positions: np.ndarray, column_positions: np.ndarray) -> list[str]:
        cells = frame.iloc[row_positions, column_positions]
        return convert_to_strings(cells.to_numpy(dtype=object).ravel())

    is_numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    numbers, is_text = np.empty(frame.shape), np.zeros(frame.shape, dtype=bool)
    numbers[:, is_numeric] = frame.iloc[:, is_numeric].to_numpy(dtype=float, na_value=np.nan)
    for j in np.flatnonzero(~is_numeric):
        cells = pa.array(convert_to_strings(frame.iloc[:, j]))
        numbers[:, j], is_text[:, j] = parse_cells(cells, options.decimal or ".", options.missing)
    numbers = mask_missing_codes(numbers, options.missing)
    height, width = frame.shape
    axes = Axis("row", np.arange(height)), Axis("column", np.arange(width), list(frame))
    return Grid(numbers, is_text, get_strings, *axes, np.full(height, width)), options
