"""The HTML report: one file, with its figures embedded."""

import warnings
from collections.abc import Iterable
from importlib.resources import files

from ...html import encode_figure, render_page
from .figures import ReportFigure
from .header import get_data_name
from .view import ResultView

_COLLAPSED_PANEL_ROWS, _MAX_PANEL_ROWS = 12, 500


def render_report(view: ResultView, figures: Iterable[ReportFigure]) -> str:
    """Return the page. ``figures`` is consumed one figure at a time."""
    with warnings.catch_warnings():
        # A name with characters that the plots' font lacks is still correct in the tables.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        leading_images = _encode_figures(view.method.draw_leading_figures())
        images = _encode_figures(figures)
    return render_page(
        f"{view.method.title} {get_data_name(view.summary)}",
        files(__package__).joinpath("report.html").read_text(encoding="utf-8"),
        view=view,
        leading_images=leading_images,
        images=images,
        collapsed_rows=_COLLAPSED_PANEL_ROWS,
        max_rows=_MAX_PANEL_ROWS,
    )


def _encode_figures(figures: Iterable[ReportFigure]) -> list[tuple[str, str, str]]:
    return [(title, encode_figure(figure), caption) for title, figure, caption in figures]
