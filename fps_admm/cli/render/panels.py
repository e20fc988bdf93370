"""The table of each component's variables."""

from dataclasses import dataclass

from .cells import TextTable, format_decimal, format_probability
from .header import MAX_Q_VALUE, Summary

# Where components share their support, a panel with more variables than this omits those whose
# loading is below this fraction of its largest, and which load more on another component.
_MAX_UNFILTERED_ROWS, _MIN_RELATIVE_LOADING = 15, 0.5


@dataclass(frozen=True)
class Panel:
    """A component's variables, by decreasing absolute loading."""

    name: str
    description: str
    table: TextTable
    loadings: list[float]
    # With --statistics, each row's lower limit, correlation and upper limit.
    intervals: list[tuple[float | None, ...]] | None


def build_panels(summary: Summary, has_shared_support: bool) -> list[Panel]:
    """Return a panel for each component."""
    by_variable = zip(*summary["loadings"], strict=True)
    max_magnitudes = [max(map(abs, loadings)) for loadings in by_variable]
    panels = []
    for component, loadings in enumerate(summary["loadings"]):
        magnitudes = list(map(abs, loadings))
        rounded = [float(f"{magnitude:.6g}") for magnitude in magnitudes]  # Ties keep file order.
        nonzero = [index for index, magnitude in enumerate(magnitudes) if magnitude]
        nonzero.sort(key=rounded.__getitem__, reverse=True)
        is_filtered = has_shared_support and len(nonzero) > _MAX_UNFILTERED_ROWS
        threshold = _MIN_RELATIVE_LOADING * max(magnitudes) if is_filtered else 0
        indices = [j for j in nonzero if magnitudes[j] >= min(threshold, max_magnitudes[j])]
        panels.append(_build_panel(summary, component, indices, len(nonzero) - len(indices)))
    return panels


def _build_panel(summary: Summary, component: int, indices: list[int], omitted_count: int) -> Panel:
    def select_values(by_component: list[list]) -> list:
        return [by_component[component][index] for index in indices]

    description = f"{len(indices):,} variable{'s' * (len(indices) != 1)}"
    if omitted_count:
        description += f", and {omitted_count:,} that load more on another"
    loadings, correlations = map(select_values, (summary["loadings"], summary["correlations"]))
    columns = {
        "variable": [summary["selected"][index] for index in indices],
        "loading": list(map(format_decimal, loadings)),
        "correlation": list(map(format_decimal, correlations)),
    }
    intervals: list[tuple[float | None, ...]] | None = None
    if statistics := summary["loading_statistics"]:
        lower, upper = select_values(statistics["ci_lower"]), select_values(statistics["ci_upper"])
        intervals = list(zip(lower, correlations, upper, strict=True))
        significant_count = statistics["n_significant"][component]
        description += (
            f"; {significant_count:,} of all {summary['n_variables']:,} have q <= {MAX_Q_VALUE}"
        )
        frequencies = select_values(statistics["selection_frequency"])
        columns["95% interval"] = list(map(_format_interval, lower, upper, strict=True))
        columns["q-value"] = list(map(format_probability, select_values(statistics["q_value"])))
        columns["selected"] = [format_decimal(frequency, 2) for frequency in frequencies]
    if frequencies := summary["component_stability"]:
        columns["stability"] = list(map(format_decimal, select_values(frequencies)))
    table = TextTable.from_columns(columns)
    return Panel(f"PC{component + 1}", description, table, loadings, intervals)


def _format_interval(lower: float | None, upper: float | None) -> str:
    return "-" if lower is None or upper is None else f"[{lower:z.2f}, {upper:z.2f}]"
