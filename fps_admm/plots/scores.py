"""Scatter plots of the rows' scores, with or without arrows for the variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from sklearn.utils.validation import check_is_fitted

from fps_cvx.messages import InputError

from ..data.alignment import align_rows
from ..data.inputs import to_labeled_array
from ..estimator.base import BaseSparsePCA, get_feature_names
from .axes import CYCLE_COLORS, add_legend, ensure_axes, truncate_label
from .model_access import (
    format_component_label,
    require_components,
    select_leading_variables,
)

MARKERS = "os"
MAX_LEVELS = len(MARKERS) * len(CYCLE_COLORS)
MAX_MARKER_SIZE = 24
# In units of correlation: the biplot's axis limits, with a margin for labels, and a label's height.
X_LIMIT, Y_LIMIT, LABEL_HEIGHT = 2.1, 1.4, 0.08


def plot_scores(
    model: BaseSparsePCA,
    X: ArrayLike | None,
    labels: ArrayLike | None = None,
    *,
    components: tuple[int, int] = (0, 1),
    scores: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the rows of ``X`` on two components.

    A model with one component is plotted against the row index. The axis labels give the
    adjusted variance ratios.

    Parameters
    ----------
    model : fitted estimator
    X : array-like of shape (n, p), or None with ``scores``
    labels : array-like of length n, optional
        The color of each row. Numbers with more than 20 distinct values get a color scale. Of
        other labels, all but the 20 most frequent are pooled. A Series is aligned with a
        DataFrame ``X`` by its index. For an AnnData, the name of a column of ``obs``.
    components : (int, int)
        The zero-based indices of the components on the two axes.
    scores : array-like of shape (n, n_components_), optional
        Used instead of ``model.transform(X)``. Required for a model with covariates.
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
    >>> X, cultivar = load_wine(return_X_y=True)
    >>> model = SparseComponents(2, n_nonzero=3, standardize=True).fit(X)
    >>> ax = plot_scores(model, X, cultivar, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['0', '1', '2']
    """
    require_components(model)
    column = None if labels is None else _align_labels(labels, scores if X is None else X)
    scores = np.asarray(model.transform(X) if scores is None else scores)
    n, k = scores.shape
    if k > 1 and not (len(components) == 2 and all(0 <= index < k for index in components)):
        raise InputError(f"components must be two indices from 0 to {k - 1}, got {components}.")

    ax = ensure_axes(ax)
    if k == 1:
        x, y = np.arange(n, dtype=float), scores[:, 0]
        ax.set(xlabel="row", ylabel=format_component_label(model, 0))
    else:
        x, y = scores[:, list(components)].T
        x_label, y_label = (format_component_label(model, index) for index in components)
        ax.set(xlabel=x_label, ylabel=y_label)
    marker_size = np.clip(4000 / n, 3, MAX_MARKER_SIZE)
    style: dict[str, Any] = {"s": marker_size, "linewidths": 0, "rasterized": n > 5000}
    if column is None:
        ax.scatter(x, y, **style)
    elif pd.api.types.is_numeric_dtype(column) and column.nunique() > MAX_LEVELS:
        colormap = colormaps["viridis"].with_extremes(bad="0.6")
        values = column.to_numpy(float, na_value=np.nan)
        points = ax.scatter(x, y, c=values, cmap=colormap, plotnonfinite=True, **style)
        name = truncate_label(column.name) if isinstance(column.name, str) else ""
        ax.figure.colorbar(points, ax=ax).set_label(name, parse_math=False)
    else:
        _draw_points_by_level(ax, x, y, column, style)
    return ax


def _draw_points_by_level(
    ax: Axes, x: np.ndarray, y: np.ndarray, labels: pd.Series, style: dict[str, Any]
) -> None:
    codes, levels = pd.factorize(labels, sort=True)
    counts = np.bincount(codes[codes >= 0])
    frequent_codes = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
    handles, names = [], list(levels[frequent_codes])
    for index, code in enumerate(frequent_codes):
        marker_index, color_index = divmod(index, len(CYCLE_COLORS))
        color, marker, mask = CYCLE_COLORS[color_index], MARKERS[marker_index], codes == code
        handles.append(ax.scatter(x[mask], y[mask], color=color, marker=marker, **style))
    is_pooled = ~np.isin(codes, frequent_codes)
    if is_pooled.any():
        handles.append(ax.scatter(x[is_pooled], y[is_pooled], color="0.75", zorder=0, **style))
        names.append("(others)" if len(levels) > MAX_LEVELS else "(no label)")
    add_legend(ax, handles, names, marker_scale=np.sqrt(MAX_MARKER_SIZE / style["s"]))


def _align_labels(labels: Any, X: Any) -> pd.Series:
    """Return ``labels`` in the row order of ``X``. Unlike covariates, they may omit rows."""
    has_indices = isinstance(labels, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame)
    if has_indices and labels.index.is_unique and labels.index.isin(X.index).all():
        labels = labels.reindex(X.index)
    frame = align_rows(labels, to_labeled_array(X), "labels")
    if frame.shape[1] != 1:
        raise InputError(f"labels must have one column, got {frame.shape[1]}.")
    return frame.iloc[:, 0].reset_index(drop=True)


def plot_biplot(
    model: BaseSparsePCA,
    X: ArrayLike | None,
    labels: ArrayLike | None = None,
    *,
    components: tuple[int, int] = (0, 1),
    max_variables: int = 12,
    scores: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the rows as `plot_scores` does, with an arrow for each leading variable.

    An arrow ends at the variable's correlations with the two scores, read on the top and right
    axes. Sparse loadings would put most arrows on an axis, where they overlap.

    Parameters
    ----------
    model : fitted estimator with at least two components
    X : array-like of shape (n, p), or None with ``scores``
    labels : array-like of length n, optional
        The color of each row, as in `plot_scores`.
    components : (int, int)
        The zero-based indices of the components on the two axes.
    max_variables : int
        The maximum number of arrows. The variables with the largest loadings get one.
    scores : array-like of shape (n, n_components_), optional
        Used instead of ``model.transform(X)``. Required for a model with covariates.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes of the scores. The arrows are on its only child axes.
    """
    check_is_fitted(model)
    if len(model.components_) < 2:
        raise InputError(f"A biplot needs two components, but model has {len(model.components_)}.")
    ax = ensure_axes(ax, height=5.2)
    plot_scores(model, X, labels, components=components, scores=scores, ax=ax)
    for points in ax.collections:
        points.set_alpha(0.45)
    x_limit, y_limit = np.abs([ax.get_xlim(), ax.get_ylim()]).max(axis=1)
    ax.set(xlim=(-x_limit, x_limit), ylim=(-y_limit, y_limit))

    pair = list(components)
    columns = model.get_support(indices=True)[select_leading_variables(model, max_variables, pair)]
    columns = columns[model.components_[pair][:, columns].any(axis=0)]
    endpoints = np.nan_to_num(model.correlations_[pair][:, columns].T)
    overlay = ax.inset_axes(
        (0, 0, 1, 1), xlim=(-X_LIMIT, X_LIMIT), ylim=(-Y_LIMIT, Y_LIMIT), facecolor="none"
    )
    overlay.tick_params(top=True, right=True, labeltop=True, labelright=True, labelsize="small")
    overlay.tick_params(bottom=False, left=False, labelbottom=False, labelleft=False)
    overlay.set(xticks=[-1, -0.5, 0, 0.5, 1], yticks=[-1, -0.5, 0, 0.5, 1])
    overlay.set_title("arrows: correlation with each score", fontsize="small")
    _draw_arrows(overlay, endpoints, list(get_feature_names(model)[columns]))
    if legend := ax.get_legend():
        legend.set_bbox_to_anchor((1.08, 1))
    return ax


def _draw_arrows(ax: Axes, endpoints: np.ndarray, names: Sequence[str]) -> None:
    """Draw labeled arrows from the origin, with the labels spaced vertically to avoid overlap."""
    x, y = endpoints.T
    origins = np.zeros_like(endpoints.T)
    ax.quiver(*origins, x, y, angles="xy", scale_units="xy", scale=1, width=0.003, color="0.15")
    for sign, alignment in ((1, "left"), (-1, "right")):
        indices = np.flatnonzero((x >= 0) == (sign > 0))
        indices = indices[np.argsort(y[indices])]
        offsets = LABEL_HEIGHT * np.arange(len(indices))
        heights = isotonic_regression(y[indices] - offsets).x + offsets
        for index, height in zip(indices.tolist(), heights, strict=True):
            neighbors = indices[np.abs(y[indices] - height) < 3 * LABEL_HEIGHT]
            position = sign * (np.abs([x[index], *x[neighbors]]).max() + LABEL_HEIGHT), height
            ax.plot(*zip(endpoints[index], position, strict=True), color="0.5", linewidth=0.5)
            label = truncate_label(names[index])
            ax.text(*position, label, ha=alignment, va="center", size="x-small", parse_math=False)
