"""A rectangle of parsed cells that records the position of each in the file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .names import deduplicate_names, format_arguments, format_count, quote_text

type Indices = Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Axis:
    """The rows, or the columns, of a grid."""

    noun: str  # "row" or "column" of the file, however the grid is transposed.
    positions: np.ndarray  # In the file, from 0.
    names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def format_position(self, index: int) -> str:
        """Return ``row 7``."""
        return f"{self.noun} {self.positions[index] + 1}"

    def describe_position(self, index: int) -> str:
        """Return ``row 7`` or ``column 3 ('age')``."""
        name = self.names[index] if self.names else ""
        return self.format_position(index) + (f" ({quote_text(name)})" if name else "")

    def get_unique_names(self) -> list[str]:
        """Return unique names; without any names, those that scikit-learn generates."""
        if self.names is None:
            return [f"x{index}" for index in range(len(self))]
        names = (name or self.format_position(index) for index, name in enumerate(self.names))
        return deduplicate_names(names)


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells, each of which is a number, text or missing. Their strings are fetched on demand."""

    numbers: np.ndarray  # NaN where the cell is missing or text.
    is_text: np.ndarray
    # The strings at these row and column positions, of which one array has a single element.
    get_strings: Callable[[np.ndarray, np.ndarray], list[str]]
    rows: Axis
    columns: Axis
    row_lengths: np.ndarray  # Of all rows of the file, which may differ in delimited text.

    @property
    def T(self) -> Grid:
        """The transposed grid."""
        numbers, is_text = self.numbers.T, self.is_text.T
        return replace(self, numbers=numbers, is_text=is_text, rows=self.columns, columns=self.rows)

    @property
    def is_filled(self) -> np.ndarray:
        """Whether each cell is a number or text."""
        return self.is_text | ~np.isnan(self.numbers)

    def take_rows(self, indices: Indices) -> Grid:
        """Return the rows at ``indices``; a view if they are consecutive."""
        indices = np.asarray(indices, dtype=np.intp)
        names = self.rows.names and [self.rows.names[index] for index in indices.tolist()]
        rows = Axis(self.rows.noun, self.rows.positions[indices], names)
        is_consecutive = len(indices) and (np.diff(indices) == 1).all()
        key = slice(indices[0], indices[-1] + 1) if is_consecutive else indices
        return replace(self, numbers=self.numbers[key], is_text=self.is_text[key], rows=rows)

    def take_columns(self, indices: Indices) -> Grid:
        """Return the columns at ``indices``."""
        return self.T.take_rows(indices).T

    def rename_rows(self, names: list[str] | None) -> Grid:
        """Return the grid with these row names."""
        return replace(self, rows=replace(self.rows, names=names))

    def rename_columns(self, names: list[str] | None) -> Grid:
        """Return the grid with these column names."""
        return replace(self, columns=replace(self.columns, names=names))

    def get_row_text(self, index: int) -> list[str]:
        """Return the strings of a row."""
        positions = {
            self.rows.noun: self.rows.positions[[index]],
            self.columns.noun: self.columns.positions,
        }
        return self.get_strings(positions["row"], positions["column"])

    def get_column_text(self, index: int) -> list[str]:
        """Return the strings of a column."""
        return self.T.get_row_text(index)

    def check_numbers(self) -> None:
        """Raise ValueError, with its position in the file, at the first text or infinity."""
        is_invalid = self.is_text | np.isinf(self.numbers)
        if not is_invalid.any():
            return
        i, j = map(int, np.unravel_index(is_invalid.argmax(), is_invalid.shape))
        column, row = sorted([self.rows.describe_position(i), self.columns.describe_position(j)])
        axis, index = (self.columns, j) if self.columns.noun == "column" else (self.rows, i)
        other_count = int(is_invalid.sum()) - 1
        others = f", like {format_count(other_count, 'other cell')}" if other_count else ""
        raise ValueError(
            f"R{row[1:]}, {column} holds {quote_text(self.get_row_text(i)[j])}, which is not "
            f"{'a number' if self.is_text[i, j] else 'finite'}{others}. Correct it, or give "
            "--missing if it marks a missing value, or "
            f"{format_arguments('--drop', [axis.get_unique_names()[index]])} to skip the column."
        )
