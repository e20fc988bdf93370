"""The generators of dependent rows, and the part of ``quality`` that scores the fits on them."""

import numpy as np
import pandas as pd
import pytest

from verification.__main__ import main
from verification.benchmarks.quality import dependent_rows
from verification.benchmarks.tables import report_targets
from verification.models import generators, ordinary


@pytest.mark.parametrize("name", dependent_rows.MODELS)
def test_generator_plants_requested_sizes(name):
    for sizes in [(), (4, 3)]:
        X, supports = dependent_rows.MODELS[name](0, sizes=sizes, p=12)
        assert X.shape[1] == 12
        assert tuple(map(len, supports)) == sizes


@pytest.mark.parametrize(
    ("generate", "expected"),
    [(generators.make_autoregressive_rows, 0.6), (generators.make_differenced_rows, -0.5)],
)
def test_generator_has_lag_one_autocorrelation(generate, expected):
    X, _ = generate(sizes=(), p=100)
    assert np.mean(X[1:] * X[:-1]) / X.var() == pytest.approx(expected, abs=0.02)  # 4 std. errors.


@pytest.mark.parametrize(
    ("load", "null_sizes", "expected"),
    [
        (1.0, (), []),
        (0.0, (), ["FPS F1", "auto F1"]),
        (1.0, (10, 8), ["FPS false findings", "auto false findings"]),
    ],
)
def test_part_reports_missed_factors_and_false_findings(
    monkeypatch, capsys, load, null_sizes, expected
):
    def generate_draw(seed, sizes=(10, 8)):
        return ordinary.factors(200, 60, sizes or null_sizes, load, seed)

    monkeypatch.setattr(dependent_rows, "MODELS", {"small": generate_draw})
    assert main(["quality", "--only", "dependent", "--seeds", "1"]) == bool(expected)
    lines = [line for line in capsys.readouterr().out.splitlines() if "the target" in line]
    assert [line.split(" for ")[1].removesuffix(": small") for line in lines] == expected


def test_missing_value_misses_target():
    assert report_targets("", pd.DataFrame({"F1": [np.nan]}), minimums={"F1": 0.5})
