"""The layout of a summary that the terminal output and the report share."""

from dataclasses import dataclass

from ...formatting import format_percent
from .cells import Section, TextTable, format_magnitude
from .header import Summary
from .method import Method
from .panels import Panel, build_panels
from .sections import build_statistics_sections

# For each key of the summary that has a number for each component: its title and its format.
_OVERVIEW_COLUMNS = {
    "explained_variance_ratio": ("variance", format_percent),
    "adjusted_variance_ratio": ("adjusted", format_percent),
    "pca_variance_ratio": ("plain PCA", format_percent),
    "pca_scores_kept": ("PCA kept", format_percent),
    "component_variance_ratio": ("variance ratio", format_magnitude),
    "strength": ("strength", format_magnitude),
}


@dataclass(frozen=True)
class ResultView:
    """A summary, laid out for display."""

    summary: Summary
    method: Method
    header: dict[str, str]
    overview: TextTable  # A row for each component.
    panels: list[Panel]
    unloaded_names: list[str]  # Selected variables whose loadings are all zero.
    method_sections: list[Section]
    statistics_sections: list[Section]


def build_view(summary: Summary, method: Method) -> ResultView:
    """Return the layout of ``summary``."""
    by_variable = zip(summary["selected"], *summary["loadings"], strict=True)
    return ResultView(
        summary=summary,
        method=method,
        header=method.format_header(summary),
        overview=_build_overview(summary, method),
        panels=build_panels(summary, method.has_shared_support),
        unloaded_names=[name for name, *loadings in by_variable if not any(loadings)],
        method_sections=method.build_sections(summary),
        statistics_sections=list(build_statistics_sections(summary)),
    )


def _build_overview(summary: Summary, method: Method) -> TextTable:
    columns = {
        "component": [f"PC{index + 1}" for index in range(summary["k"])],
        "variables": [f"{sum(map(bool, loadings)):,}" for loadings in summary["loadings"]],
    }
    for key in method.overview_keys:
        title, format_value = _OVERVIEW_COLUMNS[key]
        if summary[key] is not None:
            columns[title] = list(map(format_value, summary[key]))
    return TextTable.from_columns(columns)
