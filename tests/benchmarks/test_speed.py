"""The benchmark's tables and rules. No test here asserts a time."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import fps_admm
from fps_admm.solver.settings import DEFAULTS
from verification.__main__ import main
from verification.benchmarks import ablations, features, peers, slow_calls, solvers, speed, timing
from verification.benchmarks.cases import make_planted_case

CASE = make_planted_case(48)


@pytest.fixture(autouse=True)
def one_small_case(monkeypatch):
    monkeypatch.setattr(timing, "MAX_REPEATS", 1)
    monkeypatch.setattr(speed, "CASES", {CASE.name: CASE})
    monkeypatch.setattr(speed, "MAIN_CASES", [CASE])


def test_peer_is_scored_and_plotted(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(peers, "list_installed", lambda: ["fps"])
    monkeypatch.setattr(peers, "run_solver", lambda _, S, k, rho, timeout: (1e3, np.eye(len(S))))
    seconds, shortfalls = solvers.build_tables(
        list(solvers.run_solvers(CASE, CASE.load_rows(None), ["fps"], False))
    )
    assert 0 <= shortfalls.fps_admm.item() < 1e-4
    assert 0 <= shortfalls.SCS.item() < 1e-4
    assert shortfalls.fps.item() > 0.5
    assert seconds["speed-up"].item() == 1e3 / seconds.fps_admm.item()

    monkeypatch.setattr(solvers.fps_cvx, "MAX_SIZE", {"scs": 10})
    assert main(["bench", "--plot", str(tmp_path / "speed.png")]) == 0
    out, err = capsys.readouterr()
    assert "Speed-up over the faster R package" in out
    assert "SparsePCA" in out
    assert "not installed: gradfps" in err
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_quick_mode_skips_peers(monkeypatch, capsys):
    monkeypatch.delattr(peers, "list_installed")
    assert main(["bench", "--quick"]) == 0
    out = capsys.readouterr().out
    assert "of eigh" in out
    assert "SparsePCA" not in out


def test_each_ablation_changes_settings_and_has_a_row(monkeypatch, tmp_path, capsys):
    small = {name: (overrides, CASE.name) for name, (overrides, _) in ablations.ABLATIONS.items()}
    assert all(replace(DEFAULTS, **overrides) != DEFAULTS for overrides, _ in small.values())
    monkeypatch.setattr(ablations, "ABLATIONS", small)
    monkeypatch.setitem(ablations.CASES, CASE.name, CASE)
    assert main(["bench", "--devices", "--data", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert all(f"without {name}: " in out for name in small)


def test_slow_calls_are_timed_against_eigh(monkeypatch, capsys):
    unconverged = SimpleNamespace(converged=False)
    monkeypatch.setattr(slow_calls, "time_eigh", lambda: 0.5)
    monkeypatch.setattr(slow_calls, "time_call", lambda call: (3.0, unconverged))
    assert main(["bench", "--waits"]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "autoregression" in line)
    assert row.split()[4:] == ["(NOT", "converged)", "3", "eigh", "0.5", "6", "-"]


def test_peer_screening_preserves_optimum():
    X = CASE.load_rows(None)
    S = X.T @ X / len(X)
    S[38, 38] = 30.0  # The best variable need have no entry above rho.
    rho = np.sort(np.abs(np.triu(S, 1)), axis=None)[-12]
    rows = peers.screen_variables(S, 2, rho)
    full, screened = fps_admm.solve(S, 2, rho), fps_admm.solve(S, 2, rho, support=rows)
    assert 38 in rows
    assert len(rows) < 24
    assert screened.objective == pytest.approx(full.objective, abs=full.gap + screened.gap + 1e-12)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")  # The data is noise.
def test_every_feature_has_reference_time():
    X = np.random.default_rng(0).standard_normal((20, 8))
    ratios = [
        features.time_small_problems(1),
        *features.time_problem_forms(CASE, X),
        *features.time_wide_fits("x", X),
    ]
    ratios += features.time_estimator_options(CASE, X)
    assert len({ratio.task for ratio in ratios}) == 20
    assert all(ratio.seconds > 0 and ratio.reference_seconds > 0 for ratio in ratios)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--data", "nowhere"], "must name a directory"), (["--plot", "x.txt"], "--plot takes")],
)
def test_invalid_options_are_rejected(options, message, capsys):
    assert main(["bench", *options]) == 2
    assert message in capsys.readouterr().err
