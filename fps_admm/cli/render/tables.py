"""The data frames that ``--out`` writes as CSV files and as sheets of the workbook."""

import numpy as np
import pandas as pd

from ...files import Table
from ...files.names import deduplicate_names
from ..outcome import FitOutcome

_MAX_UNFILTERED_ITEMS = 1000  # With more variables, only the selected ones get a communality.


def build_result_tables(outcome: FitOutcome) -> dict[str, pd.DataFrame]:
    """Return the tables that apply to ``outcome``, by their names in `TABLE_NAMES`."""
    tables = {"loadings": _build_loadings_table(outcome)}
    if outcome.scores is not None:
        tables["scores"] = build_scores_table(outcome.table, outcome.scores)
    if outcome.stability is not None:
        tables["stability"] = _build_stability_table(outcome, outcome.stability)
    if outcome.loading_statistics is not None:
        tables["loading_statistics"] = outcome.loading_statistics
    if outcome.label_associations is not None:
        tables["label_associations"] = outcome.label_associations
    if (scales := outcome.scale_statistics) is not None:
        items = scales.items
        if len(items) > _MAX_UNFILTERED_ITEMS:
            items = items[outcome.model.get_support()]
        tables["communalities"] = items.reset_index()
        tables["reliability"] = scales.reliability.join(scales.score_correlations).reset_index()
    return tables


def build_scores_table(table: Table, scores: np.ndarray) -> pd.DataFrame:
    """Return a row for each sample, with its name, its scores and its labels."""
    components = (f"PC{index + 1}" for index in range(scores.shape[1]))
    names = deduplicate_names(["sample", *components, *table.labels])
    columns = [table.samples or range(1, len(scores) + 1), *scores.T, *table.labels.values()]
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def _build_loadings_table(outcome: FitOutcome) -> pd.DataFrame:
    model = outcome.model
    frame = model.loadings().reset_index(drop=True)
    frame.insert(0, "variable", outcome.selected_names)
    if hasattr(model, "leverage_"):
        frame["leverage"] = model.leverage_[model.get_support(indices=True)]
    return frame


def _build_stability_table(outcome: FitOutcome, frequencies: pd.DataFrame) -> pd.DataFrame:
    frame = frequencies.reset_index(drop=True)
    frame.insert(0, "variable", outcome.table.variables)
    frame.insert(2, "selected", outcome.model.get_support().astype(int))
    frame = frame[(frame["stability"] > 0) | (frame["selected"] > 0)]
    return frame.sort_values("stability", ascending=False, kind="stable")
