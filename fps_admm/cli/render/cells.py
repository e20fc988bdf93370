"""Tables of formatted cells, and the formats of their numbers. None is shown as a dash."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class TextTable:
    """Formatted cells. The first ``name_count`` columns hold names, and the others numbers."""

    columns: list[str]
    rows: list[list[str]]
    name_count: int = 1

    @classmethod
    def from_columns(cls, columns: dict[str, list[str]], name_count: int = 1) -> Self:
        """Return the table with these cells under each title."""
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return cls(list(columns), rows, name_count)


@dataclass(frozen=True)
class Section:
    """A table with a heading, and a caption for the report."""

    title: str
    table: TextTable
    caption: str
    is_report_only: bool = False


def format_decimal(value: float | None, digits: int = 3) -> str:
    """Return ``value`` with ``digits`` decimals."""
    return "-" if value is None else f"{value:z.{digits}f}"


def format_magnitude(value: float | None) -> str:
    """Return a nonnegative ``value`` with two decimals below 10, and none from 100."""
    return "-" if value is None else f"{value:,.{(value < 10) + (value < 100)}f}"


def format_probability(value: float | None) -> str:
    """Return a p-value or a q-value with two significant digits."""
    if value is None:
        return "-"
    return "<1e-99" if value < 1e-99 else f"{value:.1e}" if value < 0.001 else f"{value:#.2g}"
