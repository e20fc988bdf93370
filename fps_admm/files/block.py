"""The candidate samples and variables of a table, on which the structural rules operate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from .grid import Grid, Indices
from .names import format_arguments
from .options import ReadOptions

_MAX_DESCRIBED_LINES = 6


@dataclass(frozen=True, eq=False)
class DataBlock:
    """The numeric cells of a table, seen as lines: either its samples or its variables.

    A rule examines the lines of ``block`` or of ``block.T``. It is thus independent of whether
    they are rows or columns of the file.
    """

    cells: Grid  # One row for each line. Both axes have names, which may be empty for samples.
    labels: dict[str, list[str]]  # The text of each label, for each sample.
    body: Grid  # The whole table, oriented as in the file.
    options: ReadOptions
    role: str = "sample"  # Of the lines; or "variable".

    def __len__(self) -> int:
        return len(self.cells.rows)

    @property
    def T(self) -> DataBlock:
        """The same block, with the other axis as its lines."""
        role = "variable" if self.role == "sample" else "sample"
        return replace(self, cells=self.cells.T, role=role)

    @property
    def values(self) -> np.ndarray:
        """The numbers, with one row for each line."""
        return self.cells.numbers

    @property
    def names(self) -> list[str]:
        """The name of each line."""
        return self.cells.rows.names or []

    @property
    def noun(self) -> str:
        """What a line is in the file: "row" or "column"."""
        return self.cells.rows.noun

    @property
    def pattern(self) -> str | None:
        """The value of --rows or --columns, whichever selects the lines."""
        return self.options.rows if self.noun == "row" else self.options.columns

    def get_key(self, index: int) -> str:
        """Return what --drop and --keep call a line: its name if that is unique, or ``row 7``."""
        name = self.names[index]
        is_unique = name and self.names.count(name) == 1
        return name if is_unique else self.cells.rows.format_position(index)

    def remove_protected(self, indices: Indices) -> list[int]:
        """Return ``indices`` without the lines that --keep names or a model requires."""
        protected, axis = self.options.protected_names, self.cells.rows
        return [i for i in indices if not {self.names[i], axis.format_position(i)} & protected]

    def describe_lines(self, indices: Sequence[int]) -> str:
        """Return the positions and names of the first few of these lines."""
        described = map(self.cells.rows.describe_position, indices[:_MAX_DESCRIBED_LINES])
        remainder = len(indices) - _MAX_DESCRIBED_LINES
        return ", ".join(described) + (f" and {remainder:,} more" if remainder > 0 else "")

    def remove_lines(self, indices: Indices) -> DataBlock:
        """Return the block without these lines."""
        if not len(indices):
            return self
        kept, labels = np.delete(np.arange(len(self)), indices), self.labels
        if self.role == "sample":
            labels = {name: [cells[i] for i in kept] for name, cells in labels.items()}
        return replace(self, cells=self.cells.take_rows(kept), labels=labels)

    def skip_lines(self, indices: Indices, reason: str) -> DataBlock:
        """Return the block without these lines, unless they are protected, and add a note."""
        if skipped := self.remove_protected(indices):
            self.options.notes.append(f"Skipped {self.describe_lines(skipped)}: {reason}.")
        return self.remove_lines(skipped)

    def reject_lines(self, indices: Sequence[int], cause: str) -> NoReturn:
        """Raise ValueError for ambiguous lines, with the options that drop or keep them."""
        keys = [self.get_key(index) for index in indices[: 2 * _MAX_DESCRIBED_LINES]]
        lines, pronoun = self.describe_lines(indices), "them" if len(indices) > 1 else "it"
        raise ValueError(
            f"{lines[0].upper()}{lines[1:]} may not be data: {cause}. "
            f"Give {format_arguments('--drop', keys)} to skip {pronoun}, or "
            f"{format_arguments('--keep', keys)} to fit {pronoun}; "
            f"--{self.noun}s PATTERN also selects the {self.role}s."
        )
