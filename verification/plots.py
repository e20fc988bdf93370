"""The figures of the report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .claims.check import Curve
from .claims.claim import Plot

MARKERS = "osD^vP"  # They distinguish curves that coincide.


def draw_figure(plot: Plot, curves: list[Curve]) -> Figure:
    """Return a figure with one subplot for each distinct ``panel`` of the curves."""
    panels = list(dict.fromkeys(curve.panel for curve in curves))
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, panel in zip(row, panels, strict=True):
        _draw_panel(axes, plot, [curve for curve in curves if curve.panel == panel])
        axes.set_title(panel, fontsize="medium")
    row[0].set_ylabel(plot.y)
    if plot.dashed:
        row[0].plot([], [], "--", color="0.4", linewidth=1, label=plot.dashed)
    handles, labels = row[0].get_legend_handles_labels()
    columns = len(labels) if sum(map(len, labels)) < 75 else (len(labels) + 1) // 2
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    figure.suptitle(plot.title)
    return figure


def _draw_panel(axes: Axes, plot: Plot, curves: list[Curve]) -> None:
    has_common_threshold = len({curve.threshold for curve in curves}) == 1
    for i, curve in enumerate(curves):
        color, marker = f"C{i}", MARKERS[i % len(MARKERS)]
        axes.plot(curve.x, curve.y, marker=marker, fillstyle="none", color=color, label=curve.label)
        if curve.bound is not None:
            axes.plot(curve.x, curve.bound, "--", color=color, linewidth=1)
        if curve.threshold is not None:
            axes.axvline(
                curve.threshold,
                linestyle="--",
                color="0.4" if has_common_threshold else color,
                linewidth=1,
            )
    axes.set(xlabel=plot.x, xscale="log" if plot.log_x else "linear")
    if plot.log_x and np.divide(*axes.get_xlim()[::-1]) < 50:  # Too few powers of ten to label.
        axes.set_xticks(curves[0].x, [f"{x:g}" for x in np.ravel(curves[0].x)])
        axes.set_xticks([], minor=True)
    axes.set_yscale("log" if plot.log_y else "linear")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
