"""The method of ``fantope compare``: a permutation test, and `ContrastivePCA`."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ...analysis.two_sample import CovarianceTestResult
from ...files.names import format_count, format_names
from ..render.cells import Section, TextTable, format_decimal
from ..render.header import Summary, describe_data, describe_gap, describe_selection
from ..render.method import Method

if TYPE_CHECKING:
    from ..outcome import FitOutcome
    from ..render.figures import ReportFigure

SIGNIFICANCE_LEVEL = 0.05  # Above it, the variables that maximize the statistic are not listed.
_PERMUTED_UNITS = {
    "independent": "samples",
    "grouped": "whole units",
    "paired": "samples within each unit",
}
_MAX_LISTED_VARIABLES = 15


class GroupLevels(NamedTuple):
    """The values of the ``--by`` column that form each group."""

    target: list[str]
    background: list[str]


class ContrastiveMethod(Method):
    """The components that vary more in the target, with the test of the two covariances."""

    name = "contrastive"
    title = "Comparison of covariances in"
    description = (
        "A permutation test of the largest sparse eigenvalue of the difference of two covariance "
        "matrices (after Zhu, Lei, Devlin and Roeder, 2017), and sparse contrastive PCA"
    )
    overview_keys = ("adjusted_variance_ratio", "component_variance_ratio", "strength")
    overview_caption = (
        "The adjusted variance is the share of the target's variance that a component adds to "
        "those before it. The variance ratio is the target's over the background's; it is biased "
        "upwards, since the component was selected for it."
    )

    def __init__(self, column: str, levels: GroupLevels, test: CovarianceTestResult) -> None:
        self.column, self.levels, self.test = column, levels, test

    def summarize_model(self, outcome: FitOutcome, args: Namespace) -> Summary:
        test, model = self.test, outcome.model
        solution = getattr(model, "solution_", None)
        certificate = ("rho", "objective", "gap", "converged", "rank", "n_iter")
        return {
            "by": self.column,
            **self.levels._asdict(),
            "group_samples": test.n_samples,
            "group_units": test.n_units,
            "design": test.design,
            "statistic": test.statistic,
            "p_value": test.p_value,
            "null_distribution": test.null_distribution,
            "direction": test.direction,
            "variance_ratio": test.variance_ratio,
            "test_loadings": test.loadings.to_dict(),
            "alpha": model.alpha_,
            "component_variance_ratio": model.variance_ratio_,
            **({key: getattr(solution, key) for key in certificate} if solution else {}),
        }

    def collect_notes(self, model: Any) -> list[str]:
        is_significant = self.test.p_value <= SIGNIFICANCE_LEVEL
        if is_significant and self.test.direction < 0:
            return [
                "The largest difference varies more in the background, and the components are "
                "only those of the target. Make the other group --target to fit it."
            ]
        if not is_significant and model.n_components_:
            return ["The test finds no significant difference, so the components are exploratory."]
        return []

    def format_header(self, summary: Summary) -> dict[str, str]:
        lines = {"Data": describe_data(summary)}
        for index, group in enumerate(("target", "background")):
            size = format_count(summary["group_samples"][index], "sample")
            if summary["design"] != "independent":
                size += f" in {format_count(summary['group_units'][index], 'unit')}"
            lines[group.title()] = f"{summary['by']} = {format_names(summary[group])}: {size}"
        permutation_count = len(summary["null_distribution"])
        is_minimal = summary["p_value"] * (permutation_count + 1) < 1.5
        lines["p-value"] = (
            f"{summary['p_value']:.2g}{', the smallest possible' * is_minimal} "
            f"({permutation_count:,} permutations of {_PERMUTED_UNITS[summary['design']]})"
        )
        lines["Difference"] = _describe_difference(summary)
        if not summary["k"]:
            return lines | {"Components": "none varies significantly more in the target"}
        alpha_source = "estimated" if summary["options"]["alpha"] is None else "as given"
        lines["Selected"] = describe_selection(summary)
        lines["alpha"] = f"{summary['alpha']:.3g} ({alpha_source})"
        if summary["gap"] is not None:
            lines["Certified gap"] = describe_gap(summary)
        return lines

    def build_sections(self, summary: Summary) -> list[Section]:
        if summary["p_value"] > SIGNIFICANCE_LEVEL:
            return []
        loadings = list(summary["test_loadings"].items())
        rows = [[name, format_decimal(value)] for name, value in loadings[:_MAX_LISTED_VARIABLES]]
        title = "Variables that differ"
        title += f" (the first {len(rows)} of {len(loadings):,})" * (len(rows) < len(loadings))
        caption = (
            "The weights of the standardised variables in the direction that maximises the test "
            "statistic. The p-value applies to the difference as a whole, and not to each variable."
        )
        return [Section(title, TextTable(["variable", "loading"], rows), caption)]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        loadings = self.test.loadings
        return {
            "test_loadings": pd.DataFrame({"variable": loadings.index, "loading": loadings.array}),
            "null_distribution": pd.DataFrame({"statistic": self.test.null_distribution}),
        }

    def draw_leading_figures(self) -> list[ReportFigure]:
        from ... import plots
        from ..render.figures import ReportFigure, create_axes

        figure = plots.plot_null_distribution(self.test, ax=create_axes(3)).figure
        caption = (
            "The statistic with the group labels permuted, and its observed value. Each group is "
            "centred, so a difference of means does not count."
        )
        return [ReportFigure("Null distribution", figure, caption)]


def _describe_difference(summary: Summary) -> str:
    if summary["p_value"] > SIGNIFICANCE_LEVEL:
        return f"not significant at {SIGNIFICANCE_LEVEL}"
    group = "target" if summary["direction"] > 0 else "background"
    names = list(summary["test_loadings"])
    subject = f"a combination of {len(names):,} variables" if names[1:] else format_names(names)
    return f"{subject} varies more in the {group}"
