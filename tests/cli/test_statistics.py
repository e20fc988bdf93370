"""The tables of --statistics, and the heat map of --label."""

import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fps_admm import SparseComponents, compute_label_associations, compute_loading_statistics
from fps_admm.cli.render import spreadsheets

ARGUMENTS = "data.csv --per-component 4,3 --statistics --resamples 20"


@pytest.fixture
def labels(frame, tmp_path):
    """A category that follows the first factor, and a number that follows the second."""
    noise = np.random.default_rng(1).normal(size=len(frame))
    labels = pd.DataFrame({"kind": np.where(frame["a0"] > 0, "=high", "low")})
    labels["age"] = frame["b0"] + noise
    frame.join(labels).to_csv(tmp_path / "data.csv", index=False)
    return labels


def test_statistics_match_functions_in_every_output(fantope, frame, labels, skip_figures):
    summary = fantope(f"{ARGUMENTS} --label kind --label age --json --out results").json
    model = SparseComponents(n_nonzero=[4, 3]).fit(frame)
    expected = {
        "loading_statistics": compute_loading_statistics(model, frame, n_resamples=20),
        "label_associations": compute_label_associations(model, frame, labels),
    }
    sheets = pd.read_excel("results/results.xlsx", sheet_name=None, engine="openpyxl")
    for name, table in expected.items():
        for actual in (pd.read_csv(f"results/{name}.csv"), sheets[name]):
            assert list(actual) == list(table)
            assert_allclose(actual.select_dtypes("number"), table.select_dtypes("number"), 1e-5)
    assert "'=high" in Path("results/label_associations.csv").read_text()
    assert list(sheets["reliability"]["alpha"]) == pytest.approx(
        summary["scale_statistics"]["alpha"]
    )
    assert len(sheets["communalities"]) == 16

    row = expected["loading_statistics"].set_index(["component", "feature"]).loc["PC2", "b1"]
    index = summary["selected"].index("b1")
    assert summary["loading_statistics"]["ci_lower"][1][index] == pytest.approx(row["ci_lower"])
    interval = f"[{row['ci_lower']:.2f}, {row['ci_upper']:.2f}]"
    assert interval in Path("results/report.html").read_text(encoding="utf-8")
    text = fantope(f"{ARGUMENTS} --label kind --label age").out
    assert re.search(rf"b1 .*{re.escape(interval)}", text)
    assert re.search(r"PC1 +kind = =high +AUC 0\.9", text)
    assert re.search(r"PC2 +age +r 0\.[78]", text)


def test_label_adds_heat_map_without_statistics(fantope, labels):
    summary = fantope("data.csv -k 1 --rho 1 --label kind --drop age --json --out results").json
    assert summary["loading_statistics"] is None
    assert "Components against labels" in Path("results/report.html").read_text(encoding="utf-8")


def test_identifiers_are_not_tested(fantope, frame):
    frame.index = [f"s{index}" for index in frame.index]
    frame.assign(barcode=frame.index + "x").to_csv("data.csv")
    result = fantope(f"{ARGUMENTS} --label barcode --json")
    assert result.json["label_associations"] is None
    assert "too many levels: 'barcode'" in result.err


def test_oversized_sheet_keeps_selected_and_significant_rows():
    table = pd.DataFrame(np.zeros((2100, 100))).rename(columns=str)
    table["loading"], table["q_value"] = [0.0] * 2099 + [1.0], np.linspace(0, 1, 2100)
    table = table.mask(table.eq(0) & table.columns.str.isdigit())  # Empty cells are fast to write.
    file = io.BytesIO(spreadsheets.encode_spreadsheets({"tests": table})["results.xlsx"])
    _, first, *_, last, footer = openpyxl.load_workbook(file, read_only=True)["tests"].values
    assert (first[-2:], last[-2:]) == ((0, 0), (1, 1))
    assert footer[0] == "140 of the 2,100 rows are in tests.csv only."
