"""The table that the command's options describe, and the values of its labels."""

import re
from argparse import Namespace
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ..files import Table, read_table
from ..files.names import quote_text, require_names
from ..files.numbers import MISSING_MARKERS, parse_numbers
from ..files.profiles import is_integer_valued
from .input_options import get_reader_options
from .metadata_tables import join_sample_sheet, read_sample_sheet

_GROUP_NAME = re.compile(r"(?i).*(batch|plate|lane|site|donor|group|cluster|leiden|(\b|_)id)")
_MAX_INTEGER_LEVELS = 10  # An integer label with no more values than this is categorical.


def load_table(
    args: Namespace, label_names: Sequence[str], required_features: Collection[str] | None = None
) -> Table:
    """Return FILE, or else the wine data.

    ``label_names`` are the columns that the fit uses as labels, such as covariates. If
    ``required_features`` is given, no other column is a variable.
    """
    if args.file is None:
        return _load_wine_table(label_names)
    options = get_reader_options(args) | {"matrix": args.matrix}
    sheet = read_sample_sheet(args.sample_sheet) if args.sample_sheet else None
    for option, names in (("label", args.label), ("adjust", label_names)):
        options[option] = [name for name in names if sheet is None or name not in sheet]
    table = read_table(args.file, required_features=required_features, **options)
    return table if sheet is None else join_sample_sheet(table, sheet)


def _load_wine_table(label_names: Sequence[str]) -> Table:
    from sklearn.datasets import load_wine

    wine = load_wine()
    labels = {"cultivar": wine.target_names[wine.target].tolist()}
    require_names(label_names, labels, "label")
    note = "No file was given, so this is the wine data of Forina et al., from scikit-learn."
    return Table(wine.data, list(wine.feature_names), labels=labels, notes=[note])


def is_categorical(table: Table, name: str) -> bool:
    """Return whether a label is declared as categories, is text, or has integers for groups."""
    if name in table.categorical:
        return True
    numbers = _parse_label(table, name)
    if np.isnan(numbers).mean() > 0.5:
        return True
    level_count = len(np.unique(numbers[~np.isnan(numbers)]))
    has_few_levels = level_count <= min(_MAX_INTEGER_LEVELS, len(numbers) / 3)
    return bool(is_integer_valued(numbers) and (has_few_levels or _GROUP_NAME.fullmatch(name)))


def get_label_values(table: Table, name: str, option: str, *, categorical: bool) -> pd.Series:
    """Return a label as text or as numbers. The error for a missing value names ``option``."""
    cells = pd.Series(table.labels[name], dtype=object)
    is_missing = cells.isin(MISSING_MARKERS)
    values = cells.mask(is_missing) if categorical else pd.Series(_parse_label(table, name))
    for index in values.index[values.isna()][:1]:
        sample = quote_text(table.samples[index]) if table.samples else index + 1
        raise ValueError(
            f"{option} needs {'a value' if categorical else 'a number'} in every sample, but "
            f"{quote_text(name)} is {quote_text(cells[index])} in sample {sample}."
        )
    return values


def build_covariates(table: Table, categorical: dict[str, bool]) -> pd.DataFrame | None:
    """Return the labels in ``categorical``: as text where it says True, and otherwise numbers."""
    columns = {
        name: get_label_values(table, name, "--adjust", categorical=is_category)
        for name, is_category in categorical.items()
    }
    return pd.DataFrame(columns) if columns else None


def _parse_label(table: Table, name: str) -> np.ndarray:
    return parse_numbers(table.labels[name], table.decimal)
