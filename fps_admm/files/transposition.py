"""Transposition of a table that has the variables in rows."""

import re
from dataclasses import replace

import numpy as np

from .columns import IDENTIFIER_NAME, is_index_column
from .grid import Grid
from .header import is_numeric_header
from .layouts import get_row_titles
from .names import format_arguments, format_names, match_names
from .options import ReadOptions
from .profiles import is_integer_valued

_GENE_ID_NAME = re.compile(r"(?i).*(gene|entrez|probe).*")


def transpose_grid(grid: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the numeric columns as rows, and the options that refer to the transposed grid."""
    names, is_number = grid.columns.get_unique_names(), ~np.isnan(grid.numbers)
    unassigned = [j for j, name in enumerate(names) if name not in (*options.label, *options.drop)]
    number_counts = is_number.sum(axis=0)
    text_counts = grid.is_text[is_number.any(axis=1)].sum(axis=0)
    selected = match_names(options.columns, names) | set(options.keep)
    # The first of these names the variables.
    name_columns = [names.index(name) for name in options.label if name in names]
    name_columns += [j for j in unassigned if text_counts[j] > number_counts[j]]
    if (
        0 in unassigned
        and 0 not in name_columns
        and _has_numeric_names(grid, selected, options, has_other_names=bool(name_columns))
    ):
        name_columns.append(0)
    samples = [j for j in unassigned if number_counts[j] and names[j] in selected]
    samples = [j for j in samples if j not in name_columns]
    if not samples:
        raise ValueError("No column of numbers is left to be a sample.")

    transposed = grid.T.take_rows(samples)
    if len(others := np.setdiff1d(unassigned + name_columns, samples + name_columns[:1])):
        note = f"Left out, as not samples: {format_names([names[j] for j in others])}."
        if name_columns:
            note += (
                f" The variables are named by {grid.columns.describe_position(name_columns[0])}."
            )
        options.notes.append(note)
    if name_columns:  # A label row goes by its first cell, whichever column names the variables.
        assigned = set(options.assigned_names)
        pairs = zip(get_row_titles(grid), grid.get_column_text(name_columns[0]), strict=True)
        transposed = transposed.rename_columns(
            [title if title in assigned else name for title, name in pairs]
        )
    label = [name for name in options.label if name not in names]
    drop = [name for name in options.drop if name not in names]
    sample_names = {names[j] for j in samples}
    keep = [name for name in options.keep if name not in names or name in sample_names]
    if grid.columns.names is None and any(name in sample_names for name in keep):
        transposed = transposed.rename_rows([names[j] for j in samples])
    return transposed, replace(options, label=label, drop=drop, keep=keep)


def _has_numeric_names(
    grid: Grid, selected: set[str], options: ReadOptions, *, has_other_names: bool
) -> bool:
    """Return whether a first column of numbers holds the names of the variables."""
    name = grid.columns.get_unique_names()[0]
    if name in options.keep:
        return False
    is_gene_id = is_integer_valued(grid.numbers[:, 0]) and _GENE_ID_NAME.fullmatch(name)
    if is_index_column(grid, 0) or IDENTIFIER_NAME.fullmatch(name) or is_gene_id:
        return True
    if has_other_names and len(np.unique(grid.numbers[:, 0])) < len(grid.rows):
        return False
    has_names = is_numeric_header(grid.T, is_expected=name not in selected)
    if has_names is None and name in selected:
        raise ValueError(
            f"The numbers in {grid.columns.describe_position(0)} may be names or data; give "
            f"{format_arguments('--label', [name])} if they name the variables, or "
            f"{format_arguments('--keep', [name])}."
        )
    return bool(has_names)
