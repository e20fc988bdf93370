"""The summary of a fit: the object of ``--json`` and summary.json, and the source of the text."""

import math
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .methods import METHODS
from .outcome import FitOutcome
from .render.header import MAX_Q_VALUE, Summary
from .render.method import Method
from .version import get_version

FORMAT_VERSION = 1  # Incremented when a key is removed or changes its meaning, not when added.

_COMPONENT_KEYS = (
    *("explained_variance", "explained_variance_ratio", "adjusted_variance_ratio"),
    *("pca_variance_ratio", "pca_scores_kept", "strength"),
)
_LOADING_STATISTICS = ("ci_lower", "ci_upper", "p_value", "q_value", "selection_frequency")


def summarize_fit(
    outcome: FitOutcome, method: Method, args: Namespace, option_names: Iterable[str]
) -> Summary:
    """Return the summary, in JSON types. docs/command.md describes each key."""
    model, table = outcome.model, outcome.table
    support, (n, p) = model.get_support(indices=True), table.values.shape
    options = {name: getattr(args, name) for name in option_names}
    frequencies = None if outcome.stability is None else outcome.stability.to_numpy()[support].T
    summary = {
        "format_version": FORMAT_VERSION,
        "version": get_version(),
        "command": args.command_line,
        "file": args.file,
        "options": options | {"transpose": table.transposed},
        "n_samples": None if args.matrix else n,
        "n_units": len(set(table.labels[args.sample_group])) if args.sample_group else None,
        "effective_n_samples": model.effective_n_samples_,
        "n_variables": p,
        "k": model.n_components_,
        "method": method.name,
        **{key: None for other in METHODS for key in other.summary_keys},
        **method.summarize_model(outcome, args),
        **{key: _get_component_values(model, key) for key in _COMPONENT_KEYS},
        "selected": outcome.selected_names,
        "loadings": model.components_[:, support],
        "correlations": model.correlations_[:, support],
        "stability": None if frequencies is None else frequencies[0],
        "component_stability": None if frequencies is None else frequencies[1:],
        "stability_bound": None if outcome.stability is None else outcome.stability.attrs,
        "loading_statistics": _summarize_loading_statistics(outcome),
        "label_associations": _list_records(outcome.label_associations),
        "scale_statistics": _summarize_scale_statistics(outcome),
        "notes": table.notes + outcome.notes,
        "warnings": outcome.warnings,
    }
    return convert_to_json_types(summary)


def _get_component_values(model: Any, key: str) -> np.ndarray | None:
    """Return the fitted attribute for ``key``, or None for ratios that are undefined."""
    values = getattr(model, f"{key}_")
    return None if key.endswith("ratio") and np.isnan(values).any() else values


def _summarize_loading_statistics(outcome: FitOutcome) -> Summary | None:
    """Return each statistic in the shape of the summary's "loadings"."""
    if (frame := outcome.loading_statistics) is None:
        return None
    index = pd.MultiIndex.from_product([frame["component"].unique(), outcome.selected_names])
    selected = frame.set_index(["component", "feature"]).loc[index]
    shape = (outcome.model.n_components_, -1)
    significant_counts = (frame["q_value"] <= MAX_Q_VALUE).groupby(frame["component"], sort=False)
    return {
        **frame.attrs,
        **{key: selected[key].to_numpy().reshape(shape) for key in _LOADING_STATISTICS},
        "n_significant": significant_counts.sum().to_numpy(),
    }


def _summarize_scale_statistics(outcome: FitOutcome) -> Summary | None:
    if (statistics := outcome.scale_statistics) is None:
        return None
    return {
        **statistics.reliability.to_dict("list"),
        "score_correlations": statistics.score_correlations.to_numpy(),
        "communality": statistics.items["communality"].to_numpy()[outcome.model.get_support()],
    }


def _list_records(frame: pd.DataFrame | None) -> list[dict] | None:
    return None if frame is None else frame.to_dict("records")


def convert_to_json_types(value: Any) -> Any:
    """Return ``value`` with lists for arrays, strings for paths, and None for NaN and infinity."""
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case np.ndarray() | np.generic():
            return convert_to_json_types(value.tolist())
        case list() | tuple():
            return [convert_to_json_types(item) for item in value]
        case dict():
            return {key: convert_to_json_types(item) for key, item in value.items()}
        case Path():
            return str(value)
    return value
