"""The options of the reader, which docs/files.md describes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from .names import format_names


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means that the reader infers the option."""

    transpose: bool | None = None
    matrix: bool = False
    pivot: Sequence[str] | None = None  # Sample keys, variable, value; () if the table is wide.
    aggregate: str | None = None  # "mean" or "sum", of the rows that repeat the keys of `pivot`.
    label: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    columns: str | None = None
    rows: str | None = None
    adjust: Sequence[str] = ()  # Labels that the fit uses, which therefore do not name the samples.
    required_features: Collection[str] | None = None  # If given, no other column is a variable.
    missing: Sequence[str] = ()
    not_missing: Sequence[float] = ()
    fill_missing: float | None = None  # NaN confirms that empty cells are missing values.
    header: Sequence[int] | None = None  # Row numbers, from 1; () if there is no header.
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    layer: str | None = None

    # Set by the reader.
    has_known_layout: bool = False
    categorical: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)  # Shared by all copies of the options.

    @property
    def assigned_names(self) -> list[str]:
        """The rows and columns that have an explicit role."""
        return [*set(self.label), *set(self.drop), *set(self.keep)]

    @property
    def protected_names(self) -> set[str]:
        """The rows and columns that are data, whatever they look like."""
        return {*self.keep, *(self.required_features or ())}

    def add_labels(self, names: Sequence[str], reason: str) -> Self:
        """Return the options with ``names`` as labels, except those that already have a role."""
        assigned = {*self.assigned_names, *self.protected_names}
        new_names = [name for name in names if name not in assigned]
        if new_names and not self.transpose:
            self.note_labels(new_names, reason)
        return replace(self, label=[*self.label, *new_names])

    def note_labels(self, names: Sequence[str], reason: str) -> None:
        """Add a note that these numeric columns are labels."""
        self.notes.append(
            f"Labels, not variables, {reason}: {format_names(names)} (--keep fits one)."
        )
