"""A heat map of the components against the rows' labels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from fps_cvx.checks import check_count
from fps_cvx.messages import InputError

from .axes import ensure_axes, set_tick_labels, truncate_label

REQUIRED_COLUMNS = ["component", "label", "level", "effect_size", "q_value"]
MAX_ANNOTATED_COMPONENTS = 12  # With more, a cell is too narrow for its number.


def plot_label_associations(
    associations: pd.DataFrame,
    *,
    max_q_value: float = 0.05,
    max_rows: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Plot the effect size of each label and level on each component, as a heat map.

    A cell shows the AUC of a level or the correlation of a numeric label. White means no
    association: an AUC of 0.5, or a correlation of 0.

    Parameters
    ----------
    associations : DataFrame
        From `compute_label_associations`.
    max_q_value : float
        Cells with at most this q-value are marked with an asterisk.
    max_rows : int
        The maximum number of labels and levels. Those with the smallest q-values are shown.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    columns = list(getattr(associations, "columns", ()))
    if not set(REQUIRED_COLUMNS) <= set(columns) or not len(associations):
        raise InputError(
            f"associations must be a table from compute_label_associations, with the columns "
            f"{REQUIRED_COLUMNS} and at least one row; got the columns {columns}."
        )
    row_codes, keys = pd.MultiIndex.from_frame(associations[["label", "level"]]).factorize()
    column_codes, components = pd.factorize(associations["component"])
    effects, q_values = np.full((2, len(keys), len(components)), np.nan)
    effects[row_codes, column_codes] = associations["effect_size"]
    q_values[row_codes, column_codes] = associations["q_value"]
    is_numeric = np.array([pd.isna(level) for _, level in keys])
    signed = np.where(is_numeric[:, None], effects, 2 * effects - 1)
    priority = np.lexsort((-np.fmax.reduce(np.abs(signed), 1), np.fmin.reduce(q_values, 1)))
    rows = np.sort(priority[: check_count("max_rows", max_rows)])

    ax = ensure_axes(ax, height=compute_heat_map_height(len(rows)))
    image = ax.imshow(signed[rows], cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    _add_colorbar(ax, image, is_numeric[rows])
    _annotate_cells(ax, effects[rows], signed[rows], q_values[rows] <= max_q_value)
    names = [_format_row_label(*keys[row]) for row in rows]
    ax.set_yticks(range(len(rows)), names, parse_math=False, fontsize="small")
    rotation = 0 if len(components) <= MAX_ANNOTATED_COMPONENTS else 90
    set_tick_labels(ax.xaxis, list(components), max_count=60, rotation=rotation)
    ax.tick_params(length=0)
    labels = keys.get_level_values(0)[rows]
    for boundary in np.flatnonzero(labels[1:] != labels[:-1]):
        ax.axhline(boundary + 0.5, color="black", linewidth=0.8)
    truncation = f"; {len(rows)} of {len(keys)} rows shown" if len(rows) < len(keys) else ""
    ax.set_xlabel(f"* q ≤ {max_q_value:g}{truncation}", fontsize="small")
    return ax


def compute_heat_map_height(row_count: int) -> float:
    """Return the height in inches of a figure for ``row_count`` labels and levels."""
    return 1.3 + 0.26 * max(row_count, 4)


def _add_colorbar(ax: Axes, image: AxesImage, is_numeric: np.ndarray) -> None:
    """Add a color bar whose ticks are in the units of the cells: AUC, correlation, or both."""
    ticks = np.linspace(-1, 1, 5)
    scales = {"AUC": (ticks + 1) / 2} if not is_numeric.all() else {}
    scales |= {"correlation": ticks} if is_numeric.any() else {}
    labels = [" | ".join(f"{x:g}" for x in row) for row in np.transpose(list(scales.values()))]
    colorbar = ax.figure.colorbar(image, ax=ax, label=" | ".join(scales))
    colorbar.set_ticks(list(ticks), labels=labels, fontsize="small")


def _format_row_label(label: str, level: str | None) -> str:
    name = truncate_label(label)
    return f"{name} (correlation)" if pd.isna(level) else f"{name}: {truncate_label(level, 32)}"


def _annotate_cells(
    ax: Axes, effects: np.ndarray, signed: np.ndarray, is_significant: np.ndarray
) -> None:
    has_numbers = effects.shape[1] <= MAX_ANNOTATED_COMPONENTS
    for row, column in np.argwhere(np.isfinite(effects) & (has_numbers | is_significant)):
        text = f"{effects[row, column]:z.2f}" * has_numbers + "*" * int(is_significant[row, column])
        color = "white" if abs(signed[row, column]) > 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", size="x-small", color=color)
