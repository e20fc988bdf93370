"""Standard output: the summary as text or as JSON."""

import json
import textwrap

from ..message_formatting import escape_control_characters
from .cells import TextTable
from .header import Summary
from .panels import Panel
from .view import ResultView

_LINE_WIDTH, _LABEL_WIDTH, _MAX_NAME_WIDTH = 100, 20, 40
_MAX_LISTED_NAMES = 500  # For each component.


def format_json(summary: Summary) -> str:
    """Return ``summary`` as standard JSON."""
    return json.dumps(summary, indent=2, allow_nan=False) + "\n"


def format_text(view: ResultView, max_loadings: int) -> str:
    """Return the header and the overview, then the other tables unless ``max_loadings`` is 0.

    The panels have at most ``max_loadings`` rows in total, and only name their other variables.
    """
    lines = []
    for label, text in view.header.items():
        lines += _wrap_text(f"{label + ':':<{_LABEL_WIDTH}}", text, _LABEL_WIDTH)
    if view.panels:
        lines += ["", *_format_table(view.overview, 0)]
    if max_loadings:
        row_counts = _allocate_rows(view.panels, max_loadings)
        for panel, row_count in zip(view.panels, row_counts, strict=True):
            lines += ["", *_format_panel(panel, row_count)]
        if view.unloaded_names:
            lines += ["", *_wrap_names("Selected, but on no component: ", view.unloaded_names)]
        for section in view.method_sections + view.statistics_sections:
            if not section.is_report_only:
                body = _format_table(section.table, 2) if section.table.rows else ["  none"]
                lines += ["", f"{section.title}:", *body]
    return "\n".join(lines) + "\n"


def _allocate_rows(panels: list[Panel], max_rows: int) -> list[int]:
    """Return the number of rows to print of each panel, allocated in round-robin order."""
    slots = sorted(
        (rank, index) for index, panel in enumerate(panels) for rank in range(len(panel.loadings))
    )
    allocated = [index for _, index in slots[:max_rows]]
    return [allocated.count(index) for index in range(len(panels))]


def _format_panel(panel: Panel, row_count: int) -> list[str]:
    lines, rows = [f"{panel.name}: {panel.description}"], panel.table.rows
    if row_count:
        lines += _format_table(panel.table, 2, row_count)
    other_names = [row[0] for row in rows[row_count:]]
    return lines + _wrap_names("  also: " if row_count else "  ", other_names)


def _format_table(table: TextTable, indent: int, max_rows: int | None = None) -> list[str]:
    """Return the table as lines, with names flush left and numbers flush right."""
    rows = [table.columns, *table.rows[:max_rows]]
    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(escape_control_characters, column))
        width = min(max(map(len, cells)), _MAX_NAME_WIDTH)
        justify = str.ljust if index < table.name_count else str.rjust
        columns.append([justify(cell, width) for cell in cells])
    return [" " * indent + "  ".join(row) for row in zip(*columns, strict=True)]


def _wrap_names(prefix: str, names: list[str]) -> list[str]:
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        text += f", and {len(names) - _MAX_LISTED_NAMES:,} more (--out and --json list all)"
    return _wrap_text(prefix, text, 2)


def _wrap_text(prefix: str, text: str, indent: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        _LINE_WIDTH, prefix, " " * indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(escape_control_characters(text))
