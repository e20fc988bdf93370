"""The role of each column: variable, label, or name of the samples."""

import re
from collections import defaultdict

import numpy as np

from .block import DataBlock
from .grid import Grid
from .names import format_count, format_names, has_digit, match_names, require_names
from .numbers import is_choice_list_column
from .options import ReadOptions
from .profiles import is_integer_valued
from .table import Table

# What pandas and R call a column of row names once they have read it back and saved it again.
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1|#")
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|index|row|sample|subject|patient|participant|date"
    r"|respondent|donor|animal|mouse|station|site|plot|plate|experiment"
    r"|class|label|target|group|batch|cluster)|.*[a-z]I[Dd]"
)
# A measurement with a currency sign, a bound, brackets, a unit or the other decimal mark.
_FORMATTED_NUMBER = re.compile(
    r"[-+(<>~$€£¥ ]*(\d+|[\d,' ]*\.\d+|[\d.' ]*,\d+|\d{1,3}(,\d{3})+)( ?[-)%$€£¥*]*| [^\W\d]{1,3})"
    r"|-?\d+[.,]\d+[^\W\d]{1,3}"
)
_MAX_FACTOR_LEVELS = 6
MIN_COUNTER_LENGTH = 10  # In fewer rows, 1, 2, 3, ... may well be data.
_NOTES = {
    "index": "Row names, not variables: {}.",
    "text": "Labels, not variables, as they hold text: {}.",
    "identifier": "Labels, not variables, as they number or group the rows: {} (--keep fits one).",
    "unselected": "Left out, as they are not among the columns to fit: {}.",
    "empty": "Left out, as they hold no values: {}.",
}


def split_columns(grid: Grid, body: Grid, options: ReadOptions) -> DataBlock:
    """Return the candidate variables and the labels of a grid that has samples in rows."""
    names = grid.columns.get_unique_names()
    if grid.columns.names is None:
        options.notes.append(f"The variables have no names, and are called x0 to {names[-1]}.")
    require_names(options.label, names)
    roles = _assign_roles(grid, names, options)
    if not roles["variable"] and not options.required_features:
        raise ValueError("No column of numbers is left to be a variable.")
    for role in filter(roles.get, _NOTES):
        options.notes.append(_NOTES[role].format(format_names([names[j] for j in roles[role]])))
    label_columns = [*map(names.index, options.label)]
    label_columns += roles["index"] + roles["text"] + roles["identifier"]
    labels = {names[j]: grid.get_column_text(j) for j in label_columns}
    cells = grid.rename_columns(names).take_columns(roles["variable"])
    cells = cells.rename_rows(grid.rows.names or _find_row_titles(grid, labels))
    return _select_samples(DataBlock(cells, labels, body, options), names)


def _assign_roles(grid: Grid, names: list[str], options: ReadOptions) -> dict[str, list[int]]:
    """Return the indices of the columns that have each role."""
    number_counts = (~np.isnan(grid.numbers)).sum(axis=0).tolist()
    text_counts = grid.is_text.sum(axis=0).tolist()
    is_transposed = grid.columns.noun == "row"
    pattern = options.rows if is_transposed else options.columns
    selected = match_names(pattern, names, grid.columns.noun)
    protected, assigned = options.protected_names, {*options.label, *options.drop}
    roles = defaultdict(list)
    for j, name in enumerate(names):
        if name in assigned:
            role = "assigned"
        elif name in protected:
            role = "variable"
        elif not number_counts[j] and not text_counts[j] and not (options.matrix and j):
            role = "empty"
        elif is_index_column(grid, j):
            role = "index"
        elif text_counts[j] and _is_text_column(grid, j, name, number_counts[j]):
            role = "text"
        elif (j == 0 or IDENTIFIER_NAME.fullmatch(name)) and _is_identifier(grid, j, name):
            role = "identifier"
        else:
            role = "variable" if name in selected else "unselected"
        roles[role].append(j)
    return roles


def is_index_column(grid: Grid, j: int) -> bool:
    """Return whether column ``j`` holds row names, which pandas and R put first and unnamed."""
    names = grid.columns.names
    if names is None or grid.columns.noun != "column":
        return False
    if names[j]:
        return bool(_INDEX_NAME.fullmatch(names[j]))
    return not any(names[:j]) or bool((np.diff(grid.numbers[:, j]) == 1).all())


def _is_text_column(grid: Grid, j: int, name: str, number_count: int) -> bool:
    """Return whether a column is text, and not a measurement with invalid cells."""
    cells = grid.take_columns([j]).take_rows(np.flatnonzero(grid.is_text[:, j])).get_column_text(0)
    distinct = list(dict.fromkeys(cells))
    is_choice = is_integer_valued(grid.numbers[:, j]) and not (grid.numbers[:, j] > 99).any()
    if is_choice and is_choice_list_column(distinct):
        return True
    is_numbered = number_count and is_integer_valued(grid.numbers[:, j])
    if is_numbered and IDENTIFIER_NAME.fullmatch(name) and any(map(has_digit, distinct)):
        return True  # Such as 309 and 310A.
    # Among names, a few may parse as numbers; among numbers, one marker may occur many times.
    if len(distinct) <= number_count:
        return False
    is_factor = len(distinct) <= min(_MAX_FACTOR_LEVELS, len(cells) / 2)  # Such as 24 h and 48 h.
    is_formatted = [bool(_FORMATTED_NUMBER.fullmatch(cell)) for cell in distinct[:200]]
    return is_factor or bool(np.mean(is_formatted) < 0.9)


def _is_identifier(grid: Grid, j: int, name: str) -> bool:
    """Return whether a column of numbers only identifies or groups the rows.

    The titles of leading or trailing rows, such as "Total", may stand in it.
    """
    numeric_rows = np.flatnonzero(~np.isnan(grid.numbers[:, j]))
    if not len(numeric_rows) or grid.is_text[numeric_rows[0] : numeric_rows[-1], j].any():
        return False
    numbers = grid.numbers[numeric_rows[0] : numeric_rows[-1] + 1, j]
    if IDENTIFIER_NAME.fullmatch(name):
        return bool(is_integer_valued(numbers))
    is_long = len(numbers) >= MIN_COUNTER_LENGTH or name == "X"  # R's name for row names.
    return is_long and bool((np.diff(numbers) == 1).all())


def _find_row_titles(grid: Grid, labels: dict[str, list[str]]) -> list[str]:
    """Return provisional names of the rows, which may be empty or repeated."""
    candidates = [cells for cells in labels.values() if len(set(cells)) > len(cells) / 2]
    if not candidates and grid.is_text[[0, -1], 0].any() and grid.is_text[:, 0].mean() < 0.25:
        candidates = [grid.get_column_text(0)]  # Such as years, with the title of a footer.
    if not candidates and len(labels) > 1:  # Such as a sample and a measure.
        joined = list(map(" ".join, zip(*labels.values(), strict=True)))
        candidates = [joined] if len(set(joined)) == len(joined) else []
    candidates.sort(key=lambda cells: "".join(cells).isdigit())  # Names before row numbers.
    titles = list(candidates[0]) if candidates else [""] * len(grid.rows)
    outer_rows = {
        *range(len(titles))[:MIN_COUNTER_LENGTH],
        *range(len(titles))[-MIN_COUNTER_LENGTH:],
    }
    for i in (i for i in outer_rows if not titles[i] and grid.is_text[i].any()):
        j = int(grid.is_text[i].argmax())
        title = grid.take_columns([j]).get_row_text(i)[0]
        is_first_cell = np.isnan(grid.numbers[i, :j]).all()
        # "average" may as well be a grade, which other rows then have too.
        if is_first_cell and grid.get_column_text(j).count(title) == 1:
            titles[i] = title
    return titles


def _select_samples(block: DataBlock, column_names: list[str]) -> DataBlock:
    """Return the block without the samples that --drop names, or that --rows excludes."""
    options, axis = block.options, block.cells.rows
    pattern = options.rows if block.noun == "row" else None
    row_keys = [name for name in (*options.drop, *options.keep) if name not in column_names]
    if not (pattern or row_keys):
        return block
    positions = list(map(axis.format_position, range(len(block))))
    if unknown := [key for key in row_keys if key not in positions]:
        require_names(unknown, [*column_names, *filter(None, block.names)], "column or row")
    selected, dropped = match_names(pattern, block.names, "row"), set(options.drop) & set(row_keys)
    removed = [
        i
        for i, keys in enumerate(zip(block.names, positions, strict=True))
        if dropped & {*keys} or (keys[0] not in selected and not {*options.keep} & {*keys})
    ]
    if len(removed) == len(block):
        raise ValueError("No row is left to be a sample.")
    return block.remove_lines(removed)


def build_table(block: DataBlock, grid: Grid) -> Table:
    """Return the table of a validated block. ``grid`` is the one that it was split from."""
    options, variables = block.options, block.T
    if required := set(options.required_features or ()):
        unused = [j for j, name in enumerate(variables.names) if name not in required]
        if unused:
            names = format_names([variables.names[j] for j in unused])
            options.notes.append(f"Left out, as the model does not use them: {names}.")
        variables = variables.remove_lines(unused)
    cells = variables.cells.T
    cells.rename_rows(block.names if grid.rows.names else None).check_numbers()
    header_names = set(grid.columns.names or variables.names)
    if renamed := [name for name in variables.names if name not in header_names]:
        options.notes.append(
            f"Renamed, as their names are empty or repeated: {format_names(renamed)}."
        )
    labels, samples = _order_labels(block, grid)
    if is_transposed := block.noun == "column":
        names = format_names(cells.rename_rows(samples).rows.get_unique_names())
        options.notes.append(f"Read {format_count(len(block), 'column')} as samples: {names}.")
    values = np.ascontiguousarray(cells.numbers)
    categorical = options.categorical & set(labels)
    return Table(values, variables.names, samples, labels, [], is_transposed, categorical)


def _order_labels(block: DataBlock, grid: Grid) -> tuple[dict[str, list[str]], list[str] | None]:
    """Return the labels in their final order, and the samples' names, which one may supply."""
    options, names = block.options, grid.columns.get_unique_names()
    indices = sorted(map(names.index, block.labels))
    index_columns = [
        j for j in indices if is_index_column(grid, j) and names[j] not in options.label
    ]
    order = list(dict.fromkeys([*map(names.index, options.label), *index_columns, *indices]))
    labels = {names[j]: block.labels[names[j]] for j in order}
    if grid.rows.names:
        return labels, block.names
    name_columns = [j for j in index_columns if not (grid.columns.names or names)[j]]
    name_columns += [
        j
        for j in order
        if len(set(labels[names[j]])) == len(block)
        and is_integer_valued(grid.numbers[:, j])
        and names[j] not in options.adjust
    ]
    return labels, labels.pop(names[name_columns[0]]) if name_columns else None
