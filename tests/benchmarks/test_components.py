import numpy as np
import pytest

from verification.__main__ import main
from verification.benchmarks import baselines, components, equal_size
from verification.models import ordinary


def test_adjusted_variance_ratio_counts_duplicate_component_once():
    X, v = np.diag([3.0, 4.0]), np.array([[0.0, 1.0]])
    assert equal_size.compute_adjusted_variance_ratio(X, np.vstack([v, v])) == pytest.approx(
        16 / 25
    )


def test_matched_f1_assigns_each_component_once():
    V = np.array([[1.0, 1, 1, 1, 0], [0, 0, 0, 0, 1]])
    assert components.compute_matched_f1(V, [np.arange(2), np.arange(2, 4)]) == pytest.approx(1 / 3)


def test_splits_use_training_statistics():
    all_rows, *folds = baselines.make_splits(np.arange(18.0).reshape(9, 2) ** 2, standardize=True)
    assert len(all_rows.train) == 9
    assert [len(fold.test) for fold in folds] == [3, 3, 3]
    assert all(np.allclose(fold.train.std(axis=0), 1) for fold in folds)
    assert not np.allclose(folds[0].test.mean(axis=0), 0)


@pytest.mark.parametrize("name", ["abess", "nsprcomp"])
def test_baseline_recovers_groups_and_times_out(name):
    X, groups = ordinary.factors(30, 40, (4, 3), load=4)
    parts = baselines.make_splits(X, standardize=False, folds=0)
    with baselines.BaselineRunner(timeout=60) as peers:
        if name not in peers.installed:
            pytest.skip(f"{name} is not installed")
        (fit,) = peers.iter_fits(name, parts, (4, 3))
        assert list(np.count_nonzero(fit.V, axis=1)) == [4, 3]
        assert components.compute_matched_f1(fit.V, groups) > 0.7
        peers.timeout = 1e-3
        large_splits = baselines.make_splits(
            ordinary.factors(30, 2000)[0], standardize=False, folds=0
        )
        assert list(peers.iter_fits(name, large_splits, (4, 3))) == []


def test_exit_status_reports_missed_target(monkeypatch, capsys):
    monkeypatch.setattr(ordinary, "SIGNAL", [ordinary.factors])
    monkeypatch.setattr(ordinary, "NOISE", ["counts"])
    assert main(["components", "--seeds", "1"]) == 0
    monkeypatch.setattr(components, "MIN_F1", 1.01)
    assert main(["components", "--seeds", "1"]) == 1
    assert "Below the target: factors" in capsys.readouterr().out
