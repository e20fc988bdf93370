"""Tables beside FILE whose first column holds names: groups, weights and sample sheets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..files import Table, read_metadata_table
from ..files.names import deduplicate_names, format_count, format_names, quote_text
from ..files.numbers import parse_numbers

# --groups and --weights describe variables, and are easily mistaken for the options on samples.
_SAMPLE_OPTIONS = {
    "--groups": "For a column of FILE that groups the samples, give --sample-group NAME.",
    "--weights": "For a column of FILE that weights the samples, give --sample-weight NAME.",
}


def read_sample_sheet(path: Path) -> pd.DataFrame:
    """Return the labels under the sheet's header, indexed by sample."""
    cells = _read_indexed_cells(path)
    return cells.iloc[1:].set_axis(deduplicate_names(cells.iloc[0]), axis=1)


def join_sample_sheet(table: Table, sheet: pd.DataFrame) -> Table:
    """Return the table with the sample sheet's columns among its labels."""
    if table.samples is None:
        raise ValueError("--sample-sheet is joined by the samples' names, but FILE has none.")
    if absent := [name for name in table.samples if name not in sheet.index]:
        raise ValueError(f"The first column of --sample-sheet lacks {format_names(absent)}.")
    labels = table.labels | sheet.loc[table.samples].to_dict("list")
    categorical = (table.categorical - set(sheet)) | sheet.attrs["categorical"]
    return replace(table, labels=labels, categorical=categorical)


def read_penalty_parameters(
    variables: list[str], groups_path: Path | None, weights_path: Path | None, notes: list[str]
) -> dict[str, np.ndarray]:
    """Return the estimators' ``feature_groups`` and ``feature_weights``, where they are given.

    An unlisted variable is a group by itself, and an unlisted weight keeps its default.
    """
    parameters, weights = {}, dict.fromkeys(variables, 1.0)
    if groups_path:
        groups = _read_mapping(groups_path, "--groups", variables, "variable", notes)
        labels = [groups.get(name) or name for name in variables]
        weights = {label: size**0.5 for label, size in sorted(Counter(labels).items())}
        parameters["feature_groups"] = np.array(labels)
    if weights_path:
        noun = "group" if groups_path else "variable"
        cells = _read_mapping(weights_path, "--weights", list(weights), noun, notes)
        numbers = parse_numbers([cell.replace(",", ".") for cell in cells.values()], ".")
        for name, weight in zip(cells, numbers, strict=True):
            if not 0 <= weight < np.inf:
                raise ValueError(
                    f"{weights_path}: The weight of {quote_text(name)} is "
                    f"{quote_text(cells[name])}, but must be a number from 0 up."
                )
            weights[name] = weight
        parameters["feature_weights"] = np.array(list(weights.values()), dtype=float)
    return parameters


def _read_mapping(
    path: Path, option: str, names: Sequence[str], noun: str, notes: list[str]
) -> dict[str, str]:
    """Return the second column, for those of ``names`` that are in the first."""
    if not path.exists():
        raise ValueError(f"{option} {path}: No such file. {_SAMPLE_OPTIONS[option]}")
    cells = _read_indexed_cells(path).iloc[:, 0]
    is_known = cells.index.isin(names)
    if not is_known.any():
        raise ValueError(
            f"{option} {path}: The first column names no {noun}, such as {quote_text(names[0])}. "
            f"{_SAMPLE_OPTIONS[option]}"
        )
    if unknown := cells.index[1:][~is_known[1:]].tolist():  # The first row may be a header.
        notes.append(f"Ignored in {path}, as no {noun} is called so: {format_names(unknown)}.")
    if unlisted_count := len(names) - int(is_known.sum()):
        unlisted = format_count(unlisted_count, noun)
        notes.append(f"{path} does not list {unlisted}; they keep the default.")
    return cells[is_known].to_dict()


def _read_indexed_cells(path: Path) -> pd.DataFrame:
    """Return the cells as text, indexed by the first column."""
    cells = read_metadata_table(path).drop_duplicates()
    if cells.shape[1] < 2:
        raise ValueError(
            f"{path}: The table cannot be read: it needs a column of names, and one of values."
        )
    cells = cells.set_index(cells.columns[0])
    if repeated := cells.index[cells.index.duplicated()].tolist():
        raise ValueError(f"{path}: The table lists {format_names(repeated)} more than once.")
    return cells
