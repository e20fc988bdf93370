"""Conversion of a table and the options into the arguments of an estimator's ``fit``."""

from argparse import Namespace
from typing import Any

import numpy as np

import fps_admm

from ..data.input_types import is_on_disk
from ..data.inputs import LabeledArray
from ..files import Table
from ..files.names import format_count, quote_text
from ..linalg.matrix import MAX_DENSE_SIZE
from .input_table import build_covariates, get_label_values, is_categorical


def build_labeled_array(table: Table, *, in_memory: bool) -> LabeledArray:
    """Return the table's values with their names, loaded from disk if chunks cannot be used."""
    values = table.values
    if is_on_disk(values) and (in_memory or values.shape[1] > MAX_DENSE_SIZE):
        values = values[:]
    return LabeledArray(values, table.variables, table.samples)


def build_fit_parameters(table: Table, args: Namespace, notes: list[str]) -> dict[str, Any]:
    """Return the keyword arguments of ``fit``, and append to ``notes`` how columns are used."""
    categorical = {name: is_categorical(table, name) for name in args.adjust}
    for name, is_category in categorical.items():
        levels = format_count(len(set(table.labels[name])), "group")
        notes.append(
            f"Adjusted for {quote_text(name)}, as {levels if is_category else 'a number'}."
        )
    if args.sample_group and len(set(table.labels[args.sample_group])) == table.values.shape[0]:
        notes.append(
            f"Every sample has its own value of {quote_text(args.sample_group)}, so "
            "--sample-group joins no samples. Give a column that is equal within a unit."
        )
    logarithm = next((name for name in ("log", "log1p", "clr") if getattr(args, name)), None)
    return {
        "covariates": build_covariates(table, categorical),
        "preprocessing": fps_admm.Preprocessing(args.row_total, logarithm),
        "sample_weight": _read_column(table, args.sample_weight, "--sample-weight", False),
        "groups": _read_column(table, args.sample_group, "--sample-group", True),
    }


def _read_column(
    table: Table, name: str | None, option: str, categorical: bool
) -> np.ndarray | None:
    if name is None:
        return None
    return get_label_values(table, name, option, categorical=categorical).to_numpy()
