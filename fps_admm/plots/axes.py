"""Axes, tick labels and legends that show user-supplied names verbatim."""

import math
from collections.abc import Iterable, Sequence

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.typing import ColorType

from ..formatting import replace_invalid_characters

MAX_LABEL_LENGTH = 24
MAX_TICK_LABELS = 40  # More labels along one axis overlap.
CYCLE_COLORS = [f"C{index}" for index in range(10)]


def ensure_axes(ax: Axes | None, height: float = 4.0, width: float = 6.4) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Selects a GUI backend, which caller-supplied axes do not need.

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def choose_component_color(index: int, component_count: int) -> ColorType:
    """Return a color that no other of ``component_count`` components has."""
    if component_count <= len(CYCLE_COLORS):
        return CYCLE_COLORS[index]
    return colormaps["turbo"](index / (component_count - 1))


def truncate_label(name: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return ``name`` on one line, with an ellipsis in the middle if it exceeds ``max_length``."""
    text = replace_invalid_characters(" ".join(str(name).split()))
    half = max_length // 2
    return text if len(text) <= max_length else f"{text[: half - 1]}…{text[-half:]}"


def set_tick_labels(
    axis: Axis, names: Sequence, max_count: int = MAX_TICK_LABELS, rotation: int = 0
) -> None:
    """Label the positions 0, 1, ... with ``names``, thinned evenly to at most ``max_count``."""
    positions = range(0, len(names), math.ceil(len(names) / max_count))
    labels = [truncate_label(names[index]) for index in positions]
    axis.set_ticks(positions, labels, parse_math=False, fontsize="x-small", rotation=rotation)


def add_legend(
    ax: Axes, handles: Sequence[Artist], names: Iterable, marker_scale: float = 1
) -> None:
    """Add a legend with verbatim names. By default matplotlib hides "_a" and typesets "$a$"."""
    if not handles:
        return
    legend = ax.legend(
        handles,
        ["name"] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small" if len(handles) <= 12 else "x-small",
        markerscale=marker_scale,
        ncols=1 + len(handles) // 25,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=truncate_label(name), parse_math=False)
