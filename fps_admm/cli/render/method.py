"""The interface through which an estimator adds to the text, the summary and the report."""

from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from .header import Summary

if TYPE_CHECKING:
    import pandas as pd

    from ..outcome import FitOutcome
    from .cells import Section
    from .figures import ReportFigure


class Method(ABC):
    """Everything in the output that depends on the estimator.

    The parser imports every method, so a method imports large libraries only inside functions.
    """

    name: ClassVar[str]  # The summary's "method".
    title: ClassVar[str] = "Sparse PCA of"  # The report's title, before the name of the file.
    description: ClassVar[str]  # For the report's last section.
    # The keys of the summary that the table of components shows, and the report's caption for it.
    overview_keys: ClassVar[Sequence[str]] = (
        *("explained_variance_ratio", "adjusted_variance_ratio"),
        *("pca_variance_ratio", "pca_scores_kept", "strength"),
    )
    overview_caption: ClassVar[str] = (
        "The adjusted variance is what a component adds to those before it. Next are the variance "
        "of plain PCA's component of that number, and the share of that component's scores that "
        "all of these predict."
    )
    has_shared_support: ClassVar[bool] = True  # Any selected variable may load on any component.
    summary_keys: ClassVar[Sequence[str]] = ()  # Null in the summaries of other methods.

    @abstractmethod
    def format_header(self, summary: Summary) -> dict[str, str]:
        """Return the lines that head the result, by their labels."""

    def summarize_model(self, outcome: FitOutcome, args: Namespace) -> Summary:
        """Return the method's own entries of the summary."""
        return {}

    def collect_notes(self, model: Any) -> list[str]:
        """Return notes on the fitted ``model``."""
        return []

    def build_sections(self, summary: Summary) -> list[Section]:
        """Return the method's own tables for the text and the report."""
        return []

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the method's own tables for ``--out``, by their names in `TABLE_NAMES`."""
        return {}

    def draw_leading_figures(self) -> list[ReportFigure]:
        """Return the method's figures that precede the components in the report."""
        return []

    def draw_figures(self, model: Any, args: Namespace) -> list[ReportFigure]:
        """Return the method's figures that follow the scores in the report."""
        return []
