"""The tables of ``--statistics`` that follow the panels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .cells import Section, TextTable, format_decimal, format_probability
from .header import MAX_Q_VALUE, Summary

_MAX_COMPONENT_COLUMNS = 10
_MAX_ITEM_ROWS = 100


def build_statistics_sections(summary: Summary) -> Iterator[Section]:
    """Yield the sections for which the summary has statistics."""
    names = [f"PC{index + 1}" for index in range(summary["k"])]
    if summary["label_associations"]:
        yield _build_association_section(summary["label_associations"])
    if summary["scale_statistics"]:
        yield _build_reliability_section(summary["scale_statistics"], names)
        if len(summary["selected"]) <= _MAX_ITEM_ROWS and len(names) <= _MAX_COMPONENT_COLUMNS:
            yield _build_communality_section(summary, names)


def _format_coefficients(values: list[float | None]) -> list[str]:
    return [format_decimal(value, 2) for value in values]


def _build_reliability_section(statistics: Summary, names: list[str]) -> Section:
    columns = {
        "component": names,
        "items": [f"{count:,}" for count in statistics["n_items"]],
        "alpha": _format_coefficients(statistics["alpha"]),
        "omega": _format_coefficients(statistics["omega"]),
    }
    title = "Reliability"
    caption = (
        "Cronbach's alpha and McDonald's omega of the sum of the items that load most on the "
        "component, reversed where the loading is negative. They are optimistic, since the items "
        "were selected in the same data."
    )
    if 1 < len(names) <= _MAX_COMPONENT_COLUMNS:
        title += ", and correlations between the scores"
        columns |= zip(
            names, map(_format_coefficients, statistics["score_correlations"]), strict=True
        )
    return Section(title, TextTable.from_columns(columns), caption)


def _build_communality_section(summary: Summary, names: list[str]) -> Section:
    columns = {"variable": summary["selected"]}
    columns |= zip(names, map(_format_coefficients, summary["correlations"]), strict=True)
    columns["communality"] = _format_coefficients(summary["scale_statistics"]["communality"])
    caption = (
        "Each selected variable's correlations with the scores, and the share of its variance "
        "that all the scores together explain."
    )
    table = TextTable.from_columns(columns)
    magnitudes = np.abs(summary["loadings"])
    order = np.lexsort((-magnitudes.max(axis=0), magnitudes.argmax(axis=0)))  # Grouped by scale.
    table = replace(table, rows=[table.rows[index] for index in order])
    return Section("Communalities", table, caption, is_report_only=True)


def _build_association_section(associations: list[Summary]) -> Section:
    """List, for each component and label, the significant level with the largest effect."""
    strongest: dict[tuple[str, str], Summary] = {}
    for record in associations:
        if record["q_value"] is None or record["q_value"] > MAX_Q_VALUE:
            continue
        key = record["component"], record["label"]
        strongest[key] = max(strongest.get(key, record), record, key=_compute_effect_magnitude)
    rows = [
        [
            record["component"],
            record["label"] + ("" if record["level"] is None else f" = {record['level']}"),
            ("r " if record["level"] is None else "AUC ")
            + format_decimal(record["effect_size"], 2),
            format_probability(record["q_value"]),
        ]
        for record in strongest.values()
    ]
    caption = "For each component and label, the level that the scores separate best from the rest."
    return Section(
        f"Labels with q <= {MAX_Q_VALUE}",
        TextTable(["component", "label", "effect", "q-value"], rows, 2),
        caption,
    )


def _compute_effect_magnitude(record: Summary) -> tuple[float, float]:
    """Return a sort key. Of two complementary levels, the one with the higher scores is larger."""
    null_effect = 0 if record["level"] is None else 0.5
    effect = 0 if record["effect_size"] is None else record["effect_size"] - null_effect
    return round(abs(effect), 9), effect
