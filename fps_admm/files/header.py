"""Location of the table in a sheet: title, header rows, body and footer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .grid import Grid
from .names import format_count, quote_text
from .options import ReadOptions
from .profiles import is_integer_valued

_COMPARED_ROWS = 200
_MAX_HEADER_DISTANCE = 3  # Between the rows that are joined into one header.


def extract_body(sheet: Grid, options: ReadOptions) -> Grid:
    """Return the rows of data, with the header's names on the columns that are in use."""
    is_number = ~np.isnan(sheet.numbers)
    if not (has_numbers := is_number.any(axis=1)).any():
        raise ValueError(_explain_absent_numbers(sheet))
    # Text above the first number is no evidence against a column, however short the table.
    is_numeric = is_number.sum(axis=0) > sheet.is_text.sum(axis=0, where=has_numbers[:, None])
    is_numeric = is_numeric if is_numeric.any() else is_number.any(axis=0)
    header, start = _find_header(
        sheet, is_numeric, is_number.sum(axis=1, where=is_numeric), options
    )
    is_filled = is_number | sheet.is_text

    first_row, stop = min(header, default=start), len(is_filled)
    while stop > start and not has_numbers[stop - 1] and is_filled[stop - 1].sum() == 1:
        stop -= 1
    has_only_text = ~has_numbers & sheet.is_text.any(axis=1, where=is_numeric)
    # Below a header of several rows, pandas gives the index's name a row of its own.
    is_multilevel = has_only_text[:start].sum() > 1 and not options.matrix and start < stop
    index_row = None
    if is_multilevel and not has_numbers[start] and is_filled[start].sum() <= 2:
        index_row, start = start, start + 1
    while header and not options.transpose and start < stop and has_only_text[start]:
        start += 1  # Units. In a transposed table, these rows are labels.
    if start >= stop:
        raise ValueError(
            f"No numbers follow the header in {sheet.rows.describe_position(first_row)}."
        )
    below_header = [i for i in range(first_row, start) if i not in header]
    note_skipped_rows(sheet.take_rows(range(first_row)), "above the table", options)
    note_skipped_rows(sheet.take_rows(below_header), "text below the header", options)
    note_skipped_rows(sheet.take_rows(range(stop, len(is_filled))), "below the table", options)

    body = sheet.take_rows(range(start, stop))
    is_used = _find_used_columns(body, is_filled[start:stop], options.matrix)
    if header:
        names = _join_header_rows([_read_names(sheet, i, is_used) for i in header], is_numeric)
        if len(header) > 1:
            numbers = " and ".join(str(sheet.rows.positions[i] + 1) for i in header)
            options.notes.append(
                f"Joined rows {numbers} into names such as {quote_text(names[len(names) // 2])}."
            )
        if index_row is not None and (j := int(is_filled[index_row].argmax())) < len(names):
            names[j] = sheet.get_row_text(index_row)[j]
        body = body.rename_columns(names)
        is_used |= list(map(bool, names))
    return body.take_columns(np.flatnonzero(is_used))


def _explain_absent_numbers(sheet: Grid) -> str:
    if len(sheet.rows) == 1:
        header = quote_text(" ".join(sheet.get_row_text(0)).strip())
        return f"The table has only a header, {header}, and no numbers below it."
    is_unsplit = np.median(sheet.is_text.sum(axis=1)) <= 1
    advice = "; in delimited text, --sep sets the separator" if is_unsplit else ""
    return f"The table's {len(sheet.rows):,} rows hold no numbers{advice}."


def _find_header(
    sheet: Grid, is_numeric: np.ndarray, number_counts: np.ndarray, options: ReadOptions
) -> tuple[list[int], int]:
    """Return the indices of the header's rows, and of the first row after them.

    ``number_counts`` has each row's count of numbers in the columns that ``is_numeric`` marks.
    """
    if options.header:
        positions = sheet.rows.positions.tolist()
        for number in options.header:
            if number - 1 not in positions:
                raise ValueError(f"--header {number}: row {number} is empty.")
        header = sorted({positions.index(number - 1) for number in options.header})
        return header, header[-1] + 1
    first = int(np.argmax(number_counts > number_counts.max() / 2))  # The first row of numbers.
    if options.header is not None:
        return [], first
    preamble, number_counts = sheet.take_rows(range(first)), number_counts[:first]
    is_text, is_wide = preamble.is_text, preamble.is_filled.sum(axis=1) > is_numeric.sum() / 2
    if text_rows := np.flatnonzero(is_wide & (is_text.sum(axis=1) > number_counts)).tolist():
        if len(text_rows) > 1:  # Names are distinct; titles, groups and units are fewer or repeat.
            text_rows.sort(key=lambda i: -len(set(sheet.get_row_text(i)) - {""}))
        return _extend_header(sheet, text_rows[0], first, is_numeric, options)
    if first and is_text[-1, is_numeric].any():  # Little text, as in NA, 007, SEPT2.
        names = set(np.array(sheet.get_row_text(first - 1))[is_numeric]) - {""}
        if len(names) == is_numeric.sum():
            return [first - 1], first
        if len(header := _extend_header(sheet, first - 1, first, is_numeric, options)[0]) > 1:
            return header, header[-1] + 1  # Merged cells above years or replicate numbers.
    is_partial = (number_counts > 0) & ~is_text[:, is_numeric].any(axis=1)
    if first and is_partial[-1]:  # Rows with missing values just above the first full one are data.
        return [], int(np.flatnonzero(~is_partial).max(initial=-1)) + 1
    has_header = _has_numeric_header(sheet, first, int(is_numeric.sum()), options.matrix)
    return ([first], first + 1) if has_header else ([], first)


def _extend_header(
    sheet: Grid, best: int, first_numeric: int, is_numeric: np.ndarray, options: ReadOptions
) -> tuple[list[int], int]:
    """Add the neighbours of row ``best`` to the header while they make its names distinct."""

    def count_distinct(indices: list[int]) -> int:
        names = _join_header_rows([sheet.get_row_text(i) for i in sorted(indices)], is_numeric)
        return len({name for name, keep in zip(names, is_numeric.tolist(), strict=True) if keep})

    header, expected_count = [best], is_numeric.sum()
    neighbours = [i for i in range(first_numeric) if 0 < abs(i - best) <= _MAX_HEADER_DISTANCE]
    if first_numeric == best + 1 and _is_repeated_sequence(
        sheet.numbers[first_numeric, is_numeric]
    ):
        neighbours.append(first_numeric)
    distinct_count = count_distinct(header) if neighbours else expected_count
    for index in sorted(neighbours, key=lambda i: abs(i - best)):
        # A few repeats, as of gene symbols, are no sign of a second level of names.
        if distinct_count > 0.9 * expected_count:
            break
        if (count := count_distinct([*header, index])) > distinct_count:
            header, distinct_count = sorted([*header, index]), count
    is_label_row = options.transpose and header[-1] < first_numeric  # It also stays in the body.
    return header, (best if is_label_row else header[-1]) + 1


def _is_repeated_sequence(numbers: np.ndarray) -> bool:
    """Return whether the numbers repeat one increasing run, such as 1, 2, 3, 1, 2, 3."""
    run = np.unique(numbers)
    repeat_count = len(numbers) // len(run)
    return min(len(run), repeat_count) > 1 and np.array_equal(numbers, np.tile(run, repeat_count))


def _join_header_rows(rows: Sequence[list[str]], is_numeric: np.ndarray) -> list[str]:
    """Return one name for each column. An upper cell extends over empty cells to its right."""
    if len(rows) == 1:
        return rows[0]
    cells = pd.DataFrame(rows, dtype=object)
    numeric = np.flatnonzero(is_numeric[: cells.shape[1]])
    upper = cells.iloc[:-1, numeric]
    cells.iloc[:-1, numeric] = upper.mask(upper == "").ffill(axis=1).fillna("")
    return [" ".join(filter(None, parts)) for parts in cells.to_numpy().T]


def _has_numeric_header(sheet: Grid, first: int, numeric_count: int, is_matrix: bool) -> bool:
    """Return whether row ``first``, which holds numbers, names the columns."""
    body = sheet.take_rows(range(first, len(sheet.rows)))
    has_empty_corner = body.get_row_text(0)[0] == "" and not np.isnan(body.numbers[1:, 0]).any()
    if is_matrix and len(body.rows) == numeric_count:
        return has_empty_corner  # A matrix has no empty cell on its diagonal.
    lengths = sheet.row_lengths[sheet.rows.positions]
    is_expected = has_empty_corner or lengths[first] == np.median(lengths) - 1
    has_header = is_numeric_header(body, is_expected=is_expected)
    if has_header is None:
        raise ValueError(
            f"The numbers in {body.rows.describe_position(0)} may be names or data; "
            f"give --header {body.rows.positions[0] + 1} if they are names, or --no-header."
        )
    return has_header


def is_numeric_header(grid: Grid, *, is_expected: bool = False) -> bool | None:
    """Return whether the numbers in the first row name the columns; None if that is ambiguous.

    Names, such as years, wavelengths or gene IDs, are distinct, and are integers or sorted. Data
    resembles the rows below it. ``is_expected`` says that the layout suggests a header.
    """
    below = grid.numbers[1 : _COMPARED_ROWS + 1]
    is_compared = np.isfinite(grid.numbers[0]) & np.isfinite(below).any(axis=0)
    first, below = grid.numbers[0, is_compared], below[:, is_compared]
    if not len(first):
        return True
    low, high = np.nanmin(below, axis=0), np.nanmax(below, axis=0)
    margin = 2 * (high - low)
    if len(below) < 5:  # Too few rows to show each column's spread.
        margin = np.maximum(margin, np.maximum(abs(low), abs(high)))
    is_in_range = np.mean((low - margin <= first) & (first <= high + margin)) > 0.5
    is_integer = is_integer_valued(first)
    is_like_data = is_in_range and not (
        len(first) > 2 and is_integer and not is_integer_valued(below)
    )
    is_sorted = len(first) > 4 and abs(np.sign(np.diff(first)).sum()) == len(first) - 1
    if len(set(first)) == len(first) and (is_sorted or (is_integer and first.min() >= 0)):
        return True if is_expected or not is_like_data else None
    return False if is_like_data else None


def _find_used_columns(body: Grid, is_filled: np.ndarray, is_matrix: bool) -> np.ndarray:
    """Return which columns hold anything. A row whose cells may be shifted is an error."""
    lengths = body.row_lengths[body.rows.positions]
    width = int((np.bincount(lengths) * np.arange(lengths.max() + 1)).argmax())
    is_used = np.logical_or.reduce(is_filled[:, :width], axis=0)
    is_short = lengths <= np.flatnonzero(is_used).max(initial=0)
    # A matrix may be typed as its lower triangle.
    for i in np.flatnonzero(is_filled[:, width:].any(axis=1) | (is_short & (not is_matrix)))[:1]:
        is_triangle = not is_matrix and (np.diff(lengths) == 1).all()
        advice = " If this is half of a matrix, give --matrix." if is_triangle else ""
        raise ValueError(
            f"Row {body.rows.positions[i] + 1} has {format_count(lengths[i], 'cell')}, but other "
            f"rows have {width}.{advice}"
        )
    return is_used


def _read_names(sheet: Grid, index: int, is_used: np.ndarray) -> list[str]:
    """Return a header row's cell for each column; that of a column of row names is empty."""
    width = len(is_used)
    names = sheet.get_row_text(index)[: sheet.row_lengths[sheet.rows.positions[index]]]
    if names[0] == "#" and len(names) > width:  # As numpy.savetxt writes a header.
        del names[0]
    names[0] = names[0].removeprefix("# ")
    if len(names) == width - 1 and is_used[-1]:  # As R writes a table with row names.
        names.insert(0, "")
    if any(names[width:]) or is_used[len(names) :].any():
        raise ValueError(
            f"The header in {sheet.rows.describe_position(index)} has "
            f"{format_count(len(names), 'name')}, but the rows below have {width:,} cells."
        )
    return (names + [""] * width)[:width]


def note_skipped_rows(rows: Grid, reason: str, options: ReadOptions) -> None:
    """Add a note with the numbers of skipped rows, the reason, and the text of the first."""
    if not len(numbers := rows.rows.positions + 1):
        return
    span = f"rows {numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else f"row {numbers[0]}"
    span = span if np.ptp(numbers) < len(numbers) + 2 else f"{len(numbers):,} of {span}"
    text = " ".join(rows.get_row_text(0)).strip()
    options.notes.append(f"Skipped {span} ({reason}){text and f': {quote_text(text)}'}.")
