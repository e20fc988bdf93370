"""Conversion of a long table, with one measurement in each row, to one sample in each row."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from . import limits
from .formats.dataframes import convert_frame
from .grid import Grid
from .names import format_count, format_names, quote_text, require_names
from .options import ReadOptions


def format_pivot_option(names: Sequence[str]) -> str:
    """Return the --pivot option for these columns, quoted for a shell."""
    return f"--pivot {shlex.quote(','.join(names))}"


def pivot_grid(body: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the wide table. Columns that are constant within each sample become labels."""
    names = body.columns.get_unique_names()
    *sample_keys, variable_key, value_key = pivot = list(options.pivot or ())
    require_names(pivot, names)
    value_column = body.take_columns([names.index(value_key)])
    value_column.check_numbers()
    text = pd.DataFrame(
        {name: body.get_column_text(j) for j, name in enumerate(names) if name != value_key}
    )
    for key in pivot[:-1]:
        for i in np.flatnonzero(text[key] == "")[:1]:
            raise ValueError(
                f"--pivot: {quote_text(key)} is empty in {body.rows.format_position(i)}."
            )
    sample_codes = text.groupby(sample_keys, sort=False).ngroup().to_numpy()
    variable_codes, variables = pd.factorize(text[variable_key])
    required = pd.Index(sorted(options.required_features or ()))
    if options.fill_missing is not None and required.isin(variables).any():
        variables = variables.union(required, sort=False)  # A variable may have no row at all.
    first_rows = np.unique(sample_codes, return_index=True)[1]
    limits.check_shape(len(first_rows), len(variables))
    values = np.full((len(first_rows), len(variables)), np.nan)
    long_values = value_column.numbers[:, 0]
    if options.aggregate:
        groups = pd.Series(long_values).groupby([sample_codes, variable_codes])
        is_missing = groups.transform("count") == 0
        long_values = groups.transform(options.aggregate).mask(is_missing).to_numpy()
    values[sample_codes, variable_codes] = long_values
    is_stored = np.isclose(values[sample_codes, variable_codes], long_values, 0, 0, equal_nan=True)
    if not is_stored.all():
        raise ValueError(_explain_repeated_key(text, pivot, int(is_stored.argmin())))

    is_constant = (text == text.iloc[first_rows[sample_codes]].reset_index(drop=True)).all()
    for name in options.label:
        if name in names and not is_constant.get(name, False):
            raise ValueError(f"{quote_text(name)} cannot be a label: it varies within a sample.")
    wide = text.iloc[first_rows].reset_index(drop=True)
    sample_names = wide[sample_keys].agg(" ".join, axis=1)
    excluded = {variable_key, *options.drop, *variables}
    if len(sample_keys) == 1 and sample_keys[0] not in options.adjust:
        excluded.add(sample_keys[0])
    labels = [name for name in text if is_constant[name] and name not in excluded]
    frame = pd.concat([wide[labels], pd.DataFrame(values, columns=variables)], axis=1)
    options.notes.append(
        f"Pivoted {format_count(len(text), 'row')} of {quote_text(value_key)} to "
        f"{format_count(len(wide), 'sample')} of {format_count(len(variables), 'variable')}."
    )
    if unused := [name for name in text if name not in {*labels, *excluded, *sample_keys}]:
        options.notes.append(f"Left out, as they vary within a sample: {format_names(unused)}.")
    options = replace(
        options,
        label=[name for name in options.label if name in frame or name not in names],
        drop=[name for name in options.drop if name not in names],
    )
    options = options.add_labels(labels, "as they are constant within each sample")
    grid, options = convert_frame(frame, options)
    return grid.rename_rows(sample_names.tolist()), options


def _explain_repeated_key(text: pd.DataFrame, pivot: list[str], row: int) -> str:
    """Return the message for a sample with several values of one variable."""
    keys = pivot[:-1]
    message = (
        f"{format_pivot_option(pivot)}: several rows with different values have the keys "
        f"{format_names(text.loc[row, keys].tolist())}. "
    )
    level_counts = text.drop(columns=keys).nunique().sort_values(kind="stable")
    aggregate = "--aggregate mean (or sum) to combine them"
    for name in level_counts.index[level_counts <= len(text) / 2]:
        if not text.duplicated([*keys, name]).any():
            option = format_pivot_option([*pivot[:-2], name, *pivot[-2:]])
            return f"{message}Give {option} to separate them by {quote_text(name)}, or {aggregate}."
    return f"{message}Give {aggregate}."
