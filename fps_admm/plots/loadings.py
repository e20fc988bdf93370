"""Plots of all components' loadings on one pair of axes, and of the solution H."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from fps_cvx.messages import InputError

from ..estimator.base import BaseSparsePCA, get_feature_names
from .axes import add_legend, choose_component_color, ensure_axes, set_tick_labels, truncate_label
from .model_access import (
    format_component_label,
    require_components,
    select_leading_variables,
)
from .variable_axis import VariableAxis, parse_variable_axis


def plot_loadings(
    model: BaseSparsePCA,
    *,
    max_variables: int = 30,
    kind: Literal["auto", "bar", "line"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Plot the loadings, as bars or against the variables' own axis.

    The legend gives each component's adjusted variance ratio.

    Parameters
    ----------
    model : fitted estimator
    max_variables : int
        The maximum number of variables in a bar chart. Those with the largest loadings are shown,
        grouped by component.
    kind : {"auto", "bar", "line"}
        "line" draws a curve for each component over all variables. "auto" does so if the names
        are ordered numbers, such as "900nm", "902nm", ..., and draws bars otherwise.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> from fps_admm import SparseComponents
    >>> X = load_wine(as_frame=True).data
    >>> model = SparseComponents(2, n_nonzero=3, standardize=True).fit(X)
    >>> ax = plot_loadings(model, ax=Figure().subplots())
    >>> ax.get_yticklabels()[0].get_text()
    'flavanoids'
    """
    require_components(model)
    if kind not in ("auto", "bar", "line"):
        raise InputError(f"kind must be 'auto', 'bar' or 'line', got {kind!r}.")
    axis = None if kind == "bar" else parse_variable_axis(list(get_feature_names(model)))
    if axis is None and kind == "line":
        axis = VariableAxis(np.arange(model.n_features_in_), "column index")
    if axis is None:
        return _draw_loading_bars(model, max_variables, ax)
    return _draw_loading_curves(model, axis, ax)


def _draw_loading_bars(model: BaseSparsePCA, max_variables: int, ax: Axes | None) -> Axes:
    support_indices = select_leading_variables(model, max_variables)
    columns = model.get_support(indices=True)[support_indices]
    loadings = model.components_[:, columns]
    ax = ensure_axes(ax, height=max(3.0, 1.0 + 0.17 * len(columns)))
    # The height of a variable's row is divided among the components that it loads on.
    heights = 0.8 / np.maximum(np.count_nonzero(loadings, axis=0), 1)
    tops = np.arange(len(columns)) - 0.4 + heights * (np.cumsum(loadings != 0, axis=0) - 1)
    handles = []
    for index, loading in enumerate(loadings):
        nonzero, color = np.flatnonzero(loading), choose_component_color(index, len(loadings))
        ax.barh(tops[index, nonzero], loading[nonzero], heights[nonzero], align="edge", color=color)
        handles.append(ax.fill([], [], color=color)[0])  # A component may have no bar.
    ax.axvline(0, color="black", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.set_xlabel("loading" + _describe_truncation(model, len(columns)))
    ax.set_ylim(len(columns) - 0.4, -0.6)
    set_tick_labels(ax.yaxis, list(get_feature_names(model)[columns]), max_count=len(columns))
    add_legend(ax, handles, [format_component_label(model, i) for i in range(len(loadings))])
    return ax


def _draw_loading_curves(model: BaseSparsePCA, axis: VariableAxis, ax: Axes | None) -> Axes:
    ax, handles = ensure_axes(ax), []
    component_count = len(model.components_)
    for index, loading in enumerate(model.components_):
        color = choose_component_color(index, component_count)
        handles += ax.plot(axis.coordinates, loading, color=color, linewidth=1)
        ax.fill_between(axis.coordinates, loading, color=color, alpha=0.2, linewidth=0)
    ax.axhline(0, color="black", linewidth=1)
    ax.set_xlabel(truncate_label(axis.unit) or "variable", parse_math=False)
    ax.set(ylabel="loading", xmargin=0.02)
    ax.xaxis.set_inverted(bool(axis.coordinates[0] > axis.coordinates[-1]))  # As wavenumbers are.
    add_legend(ax, handles, [format_component_label(model, i) for i in range(component_count)])
    return ax


def plot_projection(
    model: BaseSparsePCA, *, max_variables: int = 200, ax: Axes | None = None
) -> Axes:
    """Plot the solution H as a heat map.

    Parameters
    ----------
    model : fitted estimator with a ``solution_``, such as FantopePCA or FantopePCACV
    max_variables : int
        The maximum number of variables. Those with the largest loadings are shown, grouped by
        component.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    support_indices = select_leading_variables(model, max_variables)
    solution = getattr(model, "solution_", None)
    if solution is None:
        raise InputError(
            f"model is a {type(model).__name__} without solution_, so it has no H to plot. "
            "Use plot_loadings."
        )
    H = solution.take_rows(support_indices).block
    ax = ensure_axes(ax, height=5.2)
    # One leverage near 1 on the diagonal would otherwise take the whole color range.
    limit = np.abs(H - np.diag(H.diagonal())).max() or H.max()
    image = ax.imshow(H, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    extend = "max" if H.max() > limit else "neither"
    ax.figure.colorbar(image, ax=ax, label="H", shrink=0.8, extend=extend)
    names = list(get_feature_names(model)[model.get_support(indices=True)[support_indices]])
    set_tick_labels(ax.xaxis, names, rotation=90)
    set_tick_labels(ax.yaxis, names)
    ax.set_xlabel("selected variables" + _describe_truncation(model, len(names)))
    return ax


def _describe_truncation(model: BaseSparsePCA, shown_count: int) -> str:
    selected_count = len(model.get_support(indices=True))
    return f" ({shown_count} of {selected_count} shown)" if shown_count < selected_count else ""
