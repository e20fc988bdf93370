"""The figures of the report that every method has."""

import math
from argparse import Namespace
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ... import plots
from ...plots.associations import compute_heat_map_height
from ...plots.variable_axis import parse_variable_axis
from ..outcome import FitOutcome
from .figures import FIGURE_WIDTH, ReportFigure, create_axes
from .method import Method

_MAX_POINTS = 20_000  # More points only overlap.
_MAX_COMPONENT_PAIRS = 12
_MAX_LABEL_ROWS = 40


def iter_report_figures(
    outcome: FitOutcome, method: Method, args: Namespace
) -> Iterator[ReportFigure]:
    """Yield the figures of the components and the scores, then those of the method."""
    model = outcome.model
    if not model.n_components_:
        return
    if parse_variable_axis(outcome.table.variables):
        figure = plots.plot_loadings(model, ax=create_axes(3.5)).figure
        yield ReportFigure("Loadings", figure, "Against the numbers in the variables' names.")
    if outcome.label_associations is not None:
        yield _draw_label_associations(outcome.label_associations)
    if outcome.scores is not None:
        yield from _iter_score_figures(outcome, outcome.scores)
    yield from method.draw_figures(model, args)


def _draw_label_associations(associations: pd.DataFrame) -> ReportFigure:
    row_count = min(len(associations) // associations["component"].nunique(), _MAX_LABEL_ROWS)
    ax = create_axes(compute_heat_map_height(row_count))
    plots.plot_label_associations(associations, max_rows=_MAX_LABEL_ROWS, ax=ax)
    caption = (
        "For a level, the number is the AUC: the probability that its score exceeds that of a "
        "sample of another level, which is 0.5 without association. For a numeric label, it is "
        "the correlation. label_associations.csv has the p-values and q-values."
    )
    return ReportFigure("Components against labels", ax.figure, caption)


def _iter_score_figures(outcome: FitOutcome, scores: np.ndarray) -> Iterator[ReportFigure]:
    """Yield the scores, once for each color label, and a biplot with the first of them."""
    n, k = scores.shape
    rows = np.sort(np.random.default_rng(0).permutation(n)[:_MAX_POINTS])
    samples = "each sample" if len(rows) == n else f"each of {len(rows):,} random samples"
    colorings = {
        name: _parse_label([cells[row] for row in rows])
        for name, cells in outcome.color_labels.items()
    }
    for name, labels in colorings.items() or [("", None)]:
        title = f"Scores by {name}" if len(colorings) > 1 else "Scores"
        coloring = f", coloured by {name}" if name else ""
        caption = f"One point for {samples}{coloring}. The axes give the adjusted variance."
        yield ReportFigure(title, _draw_score_grid(outcome.model, scores[rows], labels), caption)
    if k > 1:
        labels, ax = next(iter(colorings.values()), None), create_axes(5.5)
        plots.plot_biplot(outcome.model, None, labels, scores=scores[rows], ax=ax)
        caption = "The samples, and an arrow for each variable with one of the largest loadings."
        yield ReportFigure("Biplot", ax.figure, caption)


def _draw_score_grid(model: Any, scores: np.ndarray, labels: pd.Series | None) -> Figure:
    pairs = _select_component_pairs(scores.shape[1])
    column_count = min(len(pairs), 2 if len(pairs) == 4 else 3)
    row_count = math.ceil(len(pairs) / column_count)
    size = (FIGURE_WIDTH, 4.5) if len(pairs) == 1 else (10, 8.4 / column_count * row_count)
    figure = Figure(figsize=size, layout="constrained")
    for position, pair in enumerate(pairs, start=1):
        ax = figure.add_subplot(row_count, column_count, position)
        plots.plot_scores(model, None, labels, components=pair, scores=scores, ax=ax)
        if (legend := ax.get_legend()) and position != column_count:  # Keep the top right one.
            legend.remove()
    return figure


def _select_component_pairs(k: int) -> list[tuple[int, int]]:
    """Return all pairs of up to three components, or else consecutive pairs."""
    if k <= 3:
        return [*combinations(range(max(k, 2)), 2)]
    return [(min(i, k - 2), min(i + 1, k - 1)) for i in range(0, k, 2)][:_MAX_COMPONENT_PAIRS]


def _parse_label(cells: list[str]) -> pd.Series:
    """Return numbers if all cells are numeric, so that they sort by value or get a color scale."""
    column = pd.Series(cells).replace("", None)
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.nunique() == column.nunique() else column
