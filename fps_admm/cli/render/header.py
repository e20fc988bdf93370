"""The lines that head a result, on the terminal and in the report."""

import math
import os
from typing import Any

from ...formatting import format_percent

type Summary = dict[str, Any]

MAX_Q_VALUE = 0.05  # For the variables and labels that the text calls significant.
_RANK_CORRELATIONS = {"spearman": "Spearman's correlations", "kendall": "Kendall's tau"}


def get_data_name(summary: Summary) -> str:
    """Return the base name of the input file."""
    return os.path.basename(summary["file"] or "wine")


def describe_fit(summary: Summary) -> dict[str, str]:
    """Return the lines on the data, the selection and the variance, by their labels."""
    lines = {"Data": describe_data(summary)}
    if summary["effective_n_samples"] is not None:
        lines["Effective samples"] = _describe_sample_size(summary)
    lines["Selected"] = describe_selection(summary)
    if not summary["k"]:
        return lines | {"Components": "none is distinguishable from noise"}
    lines["Variance explained"] = _describe_variance(summary)
    pairs = zip(summary["pca_scores_kept"], summary["pca_variance_ratio"] or [], strict=False)
    if defined := [(kept, ratio) for kept, ratio in pairs if kept is not None and ratio > 0]:
        total = sum(ratio for _, ratio in defined)
        lines["PCA's scores kept"] = format_percent(sum(map(math.prod, defined)) / total)
    if statistics := summary["loading_statistics"]:
        units = {"row": "the rows", "group": "whole units", "block": "blocks of consecutive rows"}
        resampled = units[statistics["resampling_unit"]]
        lines["Intervals"] = (
            f"from {statistics['n_resamples']:,} bootstrap resamples of {resampled}"
        )
    if summary["stability_bound"]:
        lines["Stability"] = _describe_stability(summary)
    return lines


def describe_data(summary: Summary) -> str:
    """Return the input's name and shape, the kind of S, and the preprocessing."""
    options, p, n = summary["options"], summary["n_variables"], summary["n_samples"]
    kind = "correlations" if options["standardize"] else "as given" if n is None else "covariances"
    kind = _RANK_CORRELATIONS.get(options.get("covariance"), kind)
    steps = [f"scaling rows to {options['row_total']:,.10g}"] if options["row_total"] else []
    steps += [name for name in ("log", "log1p", "clr") if options[name]]
    steps += [f"adjusting for {name}" for name in options["adjust"]]
    preprocessing = f" after {', '.join(steps)}" if steps else ""
    shape = f"a {p:,} x {p:,} matrix" if n is None else f"{n:,} samples x {p:,} variables"
    return f"{get_data_name(summary)}, {shape}; {kind}{preprocessing}"


def describe_selection(summary: Summary) -> str:
    """Return how many of the variables are selected."""
    return f"{len(summary['selected']):,} of {summary['n_variables']:,} variables"


def describe_gap(summary: Summary) -> str:
    """Return the duality gap, with the convergence status and the rank of H."""
    status = "converged" if summary["converged"] else "NOT converged"
    return f"{summary['gap']:.2g} ({status}; H has rank {summary['rank']})"


def _describe_sample_size(summary: Summary) -> str:
    options, details = summary["options"], []
    if options["sample_group"]:
        details.append(f"units by {options['sample_group']}: {summary['n_units']:,}")
    if options["sample_weight"]:
        details.append(f"weighted by {options['sample_weight']}")
    suffix = f" ({'; '.join(details)})" if details else ""
    return f"{summary['effective_n_samples']:,.0f}{suffix}"


def _describe_stability(summary: Summary) -> str:
    threshold, bound = map(summary["stability_bound"].get, ("threshold", "false_selection_bound"))
    count = sum(frequency >= threshold for frequency in summary["stability"])
    text = f"{count:,} of the selected variables reach {threshold:.0%} of the subsamples"
    if bound is None or bound >= count:
        return text
    return (
        f"{text}; at most {bound:.2g} noise variables are expected to, if they are exchangeable "
        "(Meinshausen-Bühlmann bound)"
    )


def _describe_variance(summary: Summary) -> str:
    adjusted, pca = summary["adjusted_variance_ratio"], summary["pca_variance_ratio"]
    if not (adjusted and pca):
        return "undefined, as the diagonal of S does not hold variances"
    return (
        f"{format_percent(sum(adjusted))}, adjusted for overlap; "
        f"plain PCA explains {format_percent(sum(pca))}"
    )
