"""The label columns of FILE that color the scores, or that the components are tested against."""

from argparse import Namespace
from itertools import chain, islice

import numpy as np
import pandas as pd

from ..analysis.label_associations import MAX_LEVEL_COUNT
from ..files import Table
from ..files.names import format_names
from ..files.numbers import MISSING_MARKERS, parse_numbers
from .input_table import is_categorical
from .shared_options import list_design_columns


def build_label_frame(table: Table, args: Namespace, notes: list[str]) -> pd.DataFrame:
    """Return the labels to test: text for categories, floats for numbers, NaN where missing.

    These are the columns of ``--label``, or else all label columns that have no other role.
    """
    names = [name for name in dict.fromkeys(args.label) if name in table.labels]
    names = names or [name for name in table.labels if name not in list_design_columns(args)]
    columns = {name: _parse_label(table, name) for name in names}
    untestable = [name for name, column in columns.items() if not _is_testable(column)]
    if untestable:
        notes.append(
            "Not tested against the components, as they are constant or have too many levels: "
            f"{format_names(untestable)}."
        )
    return pd.DataFrame({name: columns[name] for name in names if name not in untestable})


def _parse_label(table: Table, name: str) -> pd.Series:
    """Return a label column as text if it is categorical, and otherwise as floats."""
    if not is_categorical(table, name):
        return pd.Series(parse_numbers(table.labels[name], table.decimal)).where(np.isfinite)
    cells = pd.Series(table.labels[name], dtype=object)
    return cells.mask(cells.isin(MISSING_MARKERS))


def _is_testable(column: pd.Series) -> bool:
    max_levels = min(column.count() / 2, MAX_LEVEL_COUNT) if column.dtype == object else np.inf
    return 1 < column.nunique() <= max_levels


def select_color_label(table: Table, args: Namespace) -> dict[str, list[str]]:
    """Return at most one label: the first ``--label``, or else the first whose values repeat."""
    max_levels = table.values.shape[0] / 2
    names = [name for name in table.labels if name != args.sample_weight]
    names.sort(key=lambda name: name == args.sample_group)  # Units are too many to tell by color.
    repeating = (name for name in names if 1 < len(set(table.labels[name])) <= max_levels)
    candidates = chain((name for name in args.label if name in table.labels), repeating)
    return {name: table.labels[name] for name in islice(candidates, 1)}
