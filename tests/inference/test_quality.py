import numpy as np
import pytest

from verification.__main__ import main
from verification.benchmarks.quality import ordinary_data, planted_models
from verification.models import ordinary


@pytest.mark.parametrize(("spike", "status"), [(20, 0), (0.01, 1)])
def test_command_fails_if_support_is_not_recovered(monkeypatch, capsys, spike, status):
    monkeypatch.setattr(
        planted_models,
        "SPIKED_MODELS",
        {"tiny": planted_models.SpikedModel(100, 40, (10,), (spike,))},
    )
    monkeypatch.setattr(planted_models, "DRAW_MULTIPLIERS", {"tiny": 2, "random models": 1})
    assert main(["quality", "--seeds", "1", "--only", "planted"]) == status
    printed = capsys.readouterr().out
    assert "random models" in printed
    assert ("Below the target of 0.95 for FPS mean: tiny\n" in printed) == bool(status)


@pytest.mark.parametrize(("load", "status"), [(1.0, 0), (0.0, 1)])
def test_command_scores_ordinary_models(monkeypatch, capsys, load, status):
    def make_small(seed):
        return ordinary.factors(150, 60, load=load, seed=seed)

    monkeypatch.setattr(ordinary, "SIGNAL", [make_small])
    monkeypatch.setattr(ordinary, "NOISE", ["counts"])
    assert main(["quality", "--seeds", "1", "--only", "ordinary"]) == status
    printed = capsys.readouterr().out
    assert all(column in printed for column in ("purity", "extras", "most variables", "cosine"))
    assert ("for not called noise: make_small" in printed) == bool(status)


def test_a_broad_group_may_be_thinned_but_not_lost():
    groups, selected = [np.arange(300), np.arange(300, 310)], np.zeros(400, dtype=bool)
    selected[200:310] = True
    assert ordinary_data.compute_group_f1(selected, groups) == 1
    selected[200] = False
    assert ordinary_data.compute_group_f1(selected, groups) == 0
