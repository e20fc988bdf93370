"""The directory that --out writes."""

import errno
import json
import os
import re
import signal
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fps_admm import FantopePCA
from fps_admm.cli.output_directory import save_results

RESULT_FILES = {
    "loadings.csv",
    "scores.csv",
    "results.xlsx",
    "summary.json",
    "model.json",
    "report.html",
}


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def test_result_files_match_summary(fantope, frame):
    frame.index = [f"s{i}" for i in frame.index]
    frame.assign(site=["north", "south"] * 60).to_csv("data.csv")
    result = fantope("data.csv --cv 3 --stability 2 --json --out new/results")
    os.chdir("new/results")
    assert set(read_files(".")) == RESULT_FILES | {"stability.csv"}
    assert json.loads(Path("summary.json").read_text()) == result.json
    assert result.json["format_version"] == 1

    loadings, scores = (pd.read_csv(f"{name}.csv", index_col=0) for name in ("loadings", "scores"))
    assert list(loadings.index) == result.json["selected"]
    assert_allclose(loadings[["PC1", "PC2"]].T, result.json["loadings"])
    expected = (frame - frame.mean())[loadings.index] @ loadings[["PC1", "PC2"]]
    pd.testing.assert_frame_equal(scores[["PC1", "PC2"]], expected, check_names=False)
    assert list(scores["site"][:2]) == ["north", "south"]
    pd.testing.assert_frame_equal(
        pd.read_excel("results.xlsx", "scores", index_col=0, engine="openpyxl"), scores
    )
    assert pd.read_csv("stability.csv", index_col=0)["stability"]["a0"] == 1

    page = Path("report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="([^#].{14})', page) == ["data:image/png;"] * 5
    assert "coloured by site" in page


def test_names_are_written_as_text(fantope, frame):
    names = ["=1+1", "<script>x</script>", "SEPT2", "007", r"$\bad{$", "-x", "基因"]
    frame.columns = [*names, *frame.columns[7:]]
    frame.assign(**{"@kind": ["=A1", "-1"] * 60}).to_csv("data.csv", index=False)
    result = fantope("data.csv --rho 1 --label @kind --json --out results")
    assert (result.json["selected"], result.json["warnings"]) == (names, [])

    written = pd.read_csv("results/loadings.csv", dtype=str)["variable"]
    assert list(written) == ["'=1+1", *names[1:5], "'-x", "基因"]
    assert list(pd.read_csv("results/scores.csv")["'@kind"][:2]) == ["'=A1", "-1"]
    cells = openpyxl.load_workbook("results/results.xlsx")["loadings"]["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;x" in page


@pytest.mark.parametrize("character", ["\uffff", "\ufffe", "\x01"])
def test_characters_invalid_in_xml_are_replaced(fantope, frame, skip_figures, character):
    frame = frame.rename(columns={"a0": f"a{character}0"})
    frame.assign(**{f"k{character}d": [f"u{character}v", "w"] * 60}).to_parquet("data.parquet")
    assert f"a{character}0" in fantope("data.parquet --rho 1 --json --out out").json["selected"]
    workbook = openpyxl.load_workbook("out/results.xlsx")
    assert workbook["loadings"]["A2"].value == "a\ufffd0"
    assert [cell.value for cell in workbook["scores"]["D"][:2]] == ["k\ufffdd", "u\ufffdv"]
    assert "a\ufffd0" in Path("out/report.html").read_text(encoding="utf-8")


def test_carriage_return_in_label_is_quoted(fantope, frame, skip_figures):
    frame.assign(kind=["u\rv", "w"] * 60).to_parquet("data.parquet")
    assert fantope("data.parquet --rho 1 --out results").status == 0
    assert list(pd.read_csv("results/scores.csv")["kind"]) == ["u\rv", "w"] * 60


@pytest.mark.parametrize(
    ("options", "k", "titles"),
    [
        ("-k 1 --best-subset 4", 1, ["Scores"]),
        ("-k auto", 2, ["Scores", "Biplot", "The number of components"]),
        ("-k 5 --per-component 2 --stability 2", 5, ["Scores", "Biplot"]),
    ],
)
def test_report_has_panel_for_each_component(fantope, frame, options, k, titles):
    summary = fantope(f"data.csv {options} --json --out results").json
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == ["Components", *titles, "Method"]
    panels = page.split("<section")[1:]
    assert len(panels) == k
    for panel, loadings in zip(panels, summary["loadings"], strict=True):
        names = {name for name, x in zip(summary["selected"], loadings, strict=True) if x}
        assert set(re.findall(r"<tr><td>(\w+)", panel)) == names


@pytest.fixture
def existing_directory(tmp_path):
    """A directory with previous results, and an unrelated file."""
    out = tmp_path / "results"
    out.mkdir()
    for name in ("loadings.csv", "scores.csv", "unrelated.txt"):
        (out / name).write_text("previous")
    return out


def test_existing_results_require_overwrite(fantope, frame, existing_directory, monkeypatch):
    frame.cov().to_csv("S.csv")
    before = read_files(existing_directory)
    with monkeypatch.context() as patch:
        patch.setattr(FantopePCA, "fit", None)  # The check precedes the fit.
        result = fantope("S.csv --matrix -k 1 --out results")
    assert result.status == 1
    assert "--overwrite" in result.err
    assert read_files(existing_directory) == before

    assert fantope("S.csv --matrix -k 1 --out results --overwrite").status == 0
    after = read_files(existing_directory)
    assert set(after) == RESULT_FILES - {"scores.csv"} | {
        "unrelated.txt"
    }  # No scores of another fit.
    assert after["loadings.csv"].startswith(b"variable,PC1,leverage\n")


def test_input_file_is_never_overwritten(fantope, existing_directory):
    assert "replace the input" in fantope("results/scores.csv --out results --overwrite").err


def insert_call_before(monkeypatch, method, name, action):
    original = getattr(Path, method)

    def call_patched(path, *args):
        if path.name == name:
            action()
        return original(path, *args)

    monkeypatch.setattr(Path, method, call_patched)


def raise_disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


NEW_FILES = {"loadings.csv": b"new", "report.html": b"new"}


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
def test_failed_write_keeps_existing_results(existing_directory, monkeypatch, step):
    before = read_files(existing_directory)
    insert_call_before(monkeypatch, step, "report.html", raise_disk_full)
    with pytest.raises(ValueError, match=r"Nothing was written.*No space"):
        save_results(existing_directory, NEW_FILES, overwrite=True)
    assert read_files(existing_directory) == before


def test_failed_write_creates_no_directory(tmp_path, monkeypatch):
    insert_call_before(monkeypatch, "write_bytes", "report.html", raise_disk_full)
    with pytest.raises(ValueError, match="No space"):
        save_results(tmp_path / "new" / "results", NEW_FILES, overwrite=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1"])
def test_termination_signal_does_not_interrupt_swap(existing_directory, monkeypatch, signal_name):
    number = getattr(signal, signal_name, None) or pytest.skip(f"No {signal_name} on this system.")
    insert_call_before(monkeypatch, "replace", "report.html", lambda: signal.raise_signal(number))
    # This handler raises, where the default action would terminate pytest.
    previous = signal.signal(number, lambda *_: pytest.fail(f"{signal_name} was delivered."))
    try:
        save_results(existing_directory, NEW_FILES, overwrite=True)
        assert callable(signal.getsignal(number))
    finally:
        signal.signal(number, previous)
    assert read_files(existing_directory) == NEW_FILES | {"unrelated.txt": b"previous"}


def test_results_written_during_fit_are_kept(existing_directory):
    with pytest.raises(ValueError, match="already exists"):
        save_results(existing_directory, NEW_FILES, overwrite=False)
