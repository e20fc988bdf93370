"""``python -m verification``, its ``theorems`` command, and the report."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import fps_admm
from verification import theorems
from verification.claims import CLAIMS
from verification.report import render_report
from verification.results import Trial

ROOT = Path(__file__).parents[2]


@pytest.fixture
def cached_results(monkeypatch, results):
    monkeypatch.setattr(theorems, "run_claims", lambda claims, **_: [results[c.id] for c in claims])


@pytest.mark.usefixtures("cached_results")
def test_json_has_every_claim(command):
    status, out, _ = command("theorems", "--json")
    records = {record["id"]: record for record in json.loads(out)}
    assert status == 0
    assert list(records) == list(CLAIMS)
    assert all(r["passed"] is True and r["instances"] > 0 for r in records.values())
    assert [records[id]["proved_instances"] for id in ("eq10", "thm1.subset")] == [0, 12]
    error = records["eq10"]["measurements"][0]
    assert 0 < error["value"] < error["bound"]


@pytest.mark.usefixtures("cached_results")
def test_table_and_report_show_every_claim(command, tmp_path):
    status, out, _ = command("theorems", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert status == 0
    assert re.search(r"^eq10 +pass +true +12/12 +1 +\S+ <= \S+ ", out, re.MULTILINE)
    assert re.search(r"^  thm1.indefinite +the counterexample$", out, re.MULTILINE)
    assert "Proved: the conclusion on 12 of 12 instances." in page
    assert page.count('<img src="data:image/png') == 7
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert all(f'id="{id}"' in page for id in CLAIMS)


def test_report_escapes_error_text(results):
    result = replace(results["eq10"], trials=[Trial("conclusion", errors=["<script>"])])
    page = render_report([result], full=False, seed=0)
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "FAIL" in page


def test_id_prefix_selects_claims_in_detail(command):
    status, out, _ = command("theorems", "smoother")
    assert status == 0
    assert "2 of 2 checks passed" in out
    assert CLAIMS["smoother.1"].statement in out


def test_solver_exception_fails_claim_in_json(command, monkeypatch):
    monkeypatch.setattr(fps_admm, "solve", None)
    status, out, _ = command("theorems", "--json", "toy.rho", "toy.lcc")
    assert status == 1
    assert {r["id"]: r["passed"] for r in json.loads(out)} == {"toy.rho": False, "toy.lcc": True}


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["proofs"], "invalid choice"),
        (["theorems", "--fast"], "--fast"),
        (["theorems", "thm9"], "no claim 'thm9'"),
        (["theorems", "--seed", "-1"], "--seed must be at least 0"),
        (["theorems", "--jobs", "0"], "--jobs must be at least 1"),
        (["theorems", "--report", "absent/report.html"], "no directory absent"),
        (["theorems", "--report", "."], "is a directory"),
    ],
)
def test_invalid_arguments_give_one_line_error(command, argv, cause):
    status, out, err = command(*argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def run_python(*argv):
    process = subprocess.run([sys.executable, *argv], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process


def test_help_imports_no_command():
    process = run_python("-X", "importtime", "-m", "verification", "--help")
    assert all(
        name in process.stdout for name in ("theorems", "compare", "bench", "quality", "sweep")
    )
    assert "numpy" not in process.stderr


def test_full_run_has_more_instances_and_shows_progress(results):
    process = run_python(
        "-m", "verification", "theorems", "--full", "--jobs", "2", "--json", "eq16"
    )
    assert json.loads(process.stdout)[0]["instances"] > results["eq16"].instance_count
    assert "case/s" in process.stderr
