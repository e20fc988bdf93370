"""The latency table's arithmetic and options, with fixed times."""

from types import SimpleNamespace

import pytest

from verification.__main__ import main
from verification.benchmarks import latency


@pytest.mark.parametrize(
    ("seconds", "has_converged", "expected", "status"),
    [
        (2.0, True, "4.0 6 met", 0),
        (4.0, True, "8.0 6 missed", 1),
        (2.0, False, "4.0 6 NOT converged", 1),
    ],
)
def test_row_compares_units_with_target(
    monkeypatch, capsys, tmp_path, seconds, has_converged, expected, status
):
    monkeypatch.setattr(latency, "time_eigh", lambda: 0.5)
    monkeypatch.setattr(latency, "run_in_subprocess", lambda *_: (seconds, has_converged))
    assert main(["latency", "--data", str(tmp_path), "--only", "lymphoma"]) == status
    _, _, row = capsys.readouterr().out.splitlines()
    assert " ".join(row.split()).endswith(expected)


def test_task_reports_slowest_input_and_any_nonconvergence(monkeypatch):
    def fit_model(has_converged):
        return SimpleNamespace(solution_=SimpleNamespace(converged=has_converged))

    clock = SimpleNamespace(perf_counter=iter([0, 1, 1, 6, 6, 8]).__next__)
    monkeypatch.setattr(latency, "time", clock)
    monkeypatch.setitem(
        latency.TASKS, "x", latency.Task("", 1, lambda _: [False, True, True], fit_model)
    )
    assert latency.time_task("x", None) == (5, False)


def test_real_data_row_requires_data_directory(capsys):
    assert main(["latency", "--only", "genotypes", "hsmm-auto"]) == 2
    assert "--only hsmm-auto requires --data" in capsys.readouterr().err
