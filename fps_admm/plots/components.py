"""A figure with one panel of loadings for each component."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fps_cvx.checks import check_count
from fps_cvx.messages import InputError

from ..estimator.base import BaseSparsePCA, get_feature_names
from .axes import set_tick_labels
from .model_access import format_component_label, require_components

MAX_PANEL_COLUMNS = 4
PANEL_WIDTH, BAR_HEIGHT, PANEL_MARGIN = 2.9, 0.16, 0.85  # Inches.
POSITIVE_COLOR, NEGATIVE_COLOR = "C0", "C1"


def plot_components(
    model: BaseSparsePCA,
    *,
    max_variables: int = 15,
    stability: pd.DataFrame | None = None,
    statistics: pd.DataFrame | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Plot each component's largest loadings in its own panel.

    Parameters
    ----------
    model : fitted estimator
    max_variables : int
        The maximum number of bars in a panel.
    stability : DataFrame, optional
        From ``stability_selection(..., by_component=True)``. Each bar is then annotated with its
        selection frequency.
    statistics : DataFrame, optional
        From `compute_loading_statistics`. The bars then show the variables' correlations with the
        scores, instead of their loadings, with the confidence intervals.
    figure : Figure, optional
        An empty figure to draw on, which is resized to hold the panels. By default, a new one.

    Returns
    -------
    Figure
        Each panel's title gives the component's adjusted variance ratio and its size.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fps_admm import SparseComponents
    >>> X = load_wine(as_frame=True).data
    >>> model = SparseComponents(2, n_nonzero=3, standardize=True).fit(X)
    >>> len(plot_components(model, figure=Figure()).axes)
    2
    """
    require_components(model)
    loadings, names = model.components_, get_feature_names(model)
    sizes = np.count_nonzero(loadings, axis=1)
    bar_count = min(check_count("max_variables", max_variables), sizes.max())
    frequencies = None if stability is None else _extract_frequencies(stability, loadings.shape)
    intervals = None if statistics is None else _extract_intervals(statistics, names, len(loadings))
    row_count = math.ceil(len(loadings) / MAX_PANEL_COLUMNS)
    column_count = math.ceil(len(loadings) / row_count)

    figure = figure or _create_figure()
    figure.set_layout_engine("constrained", w_pad=0.12)
    figure.set_size_inches(
        max(column_count, 1.5) * PANEL_WIDTH, row_count * (bar_count * BAR_HEIGHT + PANEL_MARGIN)
    )
    for index, (loading, size) in enumerate(zip(loadings, sizes, strict=True)):
        ax = figure.add_subplot(row_count, column_count, index + 1)
        columns = np.argsort(-np.abs(loading), kind="stable")[: min(bar_count, size)]
        values = loading[columns]
        if intervals is not None:
            values, lower, upper = intervals[:, index, columns]
            ax.hlines(np.arange(len(columns)), lower, upper, color="black", linewidth=1)
        _draw_bars(ax, values, list(names[columns]), bar_count)
        title = f"{format_component_label(model, index)}: {_describe_size(len(columns), size)}"
        ax.set_title(title, fontsize="small", loc="left")
        if frequencies is not None:
            _draw_frequencies(ax, frequencies[index, columns])
    suffix = "" if frequencies is None else "; right: the selection frequency"
    quantity = "loading" if intervals is None else "correlation with the scores, and its interval"
    figure.supxlabel(quantity + suffix, fontsize="small")
    return figure


def _extract_frequencies(stability: pd.DataFrame, shape: tuple[int, int]) -> np.ndarray:
    k, p = shape
    columns = [f"PC{index + 1}" for index in range(k)]
    if len(stability) != p or not set(columns) <= set(getattr(stability, "columns", ())):
        raise InputError(
            f"stability must have a row for each of {p} variables and a column for each of {k} "
            "components, as stability_selection(..., by_component=True) returns; "
            f"got shape {np.shape(stability)}."
        )
    return stability[columns].to_numpy().T


def _extract_intervals(statistics: pd.DataFrame, names: pd.Index, k: int) -> np.ndarray:
    """Return the correlations, the lower limits and the upper limits, with shape (3, k, p)."""
    index = pd.MultiIndex.from_product([[f"PC{index + 1}" for index in range(k)], names])
    try:
        rows = statistics.set_index(["component", "feature"])
        rows = rows if rows.index.equals(index) else rows.loc[index]
        return rows[["correlation", "ci_lower", "ci_upper"]].to_numpy().T.reshape(3, k, len(names))
    except (AttributeError, KeyError, ValueError) as error:
        raise InputError(
            "statistics must be the table that compute_loading_statistics returns for this model, "
            f"with {k * len(names):,} rows; got shape {np.shape(statistics)}."
        ) from error


def _create_figure() -> Figure:
    from matplotlib import pyplot  # Selects a GUI backend, which a caller's figure does not need.

    return pyplot.figure()


def _draw_bars(ax: Axes, values: np.ndarray, names: list[str], bar_count: int) -> None:
    colors = np.where(values > 0, POSITIVE_COLOR, NEGATIVE_COLOR)
    ax.barh(np.arange(len(values)), values, color=colors)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_ylim(bar_count - 0.4, -0.6)
    set_tick_labels(ax.yaxis, names, max_count=len(names))
    ax.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
    ax.tick_params(labelsize="x-small", left=False)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _draw_frequencies(ax: Axes, frequencies: np.ndarray) -> None:
    transform = ax.get_yaxis_transform()
    for position, frequency in enumerate(frequencies):
        text = f"{frequency:.0%}"
        ax.text(1.02, position, text, transform=transform, va="center", size="x-small")


def _describe_size(shown_count: int, size: int) -> str:
    if shown_count < size:
        return f"{shown_count} of {size}"
    return f"{size} variable{'s' if size > 1 else ''}"
