"""A figure of the report."""

from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

FIGURE_WIDTH = 7.5  # Inches.


class ReportFigure(NamedTuple):
    """A matplotlib figure, with the heading above it and the caption below."""

    title: str
    figure: Any
    caption: str


def create_axes(height: float) -> Axes:
    """Return the axes of a new figure, ``height`` inches high, that pyplot does not manage."""
    return Figure(figsize=(FIGURE_WIDTH, height), layout="constrained").add_subplot()
