"""The calibration in ``quality`` scores one draw of each table, and counts errors as errors."""

import argparse

import numpy as np
import pandas as pd
import pytest

from verification.benchmarks.quality import calibration

pytestmark = pytest.mark.filterwarnings("ignore::fps_cvx.messages.FitWarning")


@pytest.mark.parametrize("argument", calibration.DESIGNS)
def test_each_design_is_recovered_and_covered(argument):
    scores = calibration.score_design(argument, seed=0)
    assert scores["recall"] == 1
    assert scores["FDR"] < 0.25  # One draw has a standard deviation of 0.05.
    assert scores["coverage"] > 0.8


def test_discovery_in_another_component_is_false():
    table = pd.DataFrame(
        {
            "feature": ["a", "b", "a", "b"],
            "q_value": [0.01, 0.5, 0.01, 0.5],
            "is_member": [True, False, False, True],
        }
    )
    supports = [np.array([0]), np.array([1])]
    assert calibration.count_discoveries(table, supports) == {"FDR": 0.5, "recall": 0.5}


def test_report_prints_the_selected_rows(capsys):
    options = {"seeds": 1, "tables": ["designs"], "rows": ["groups"], "estimator": "sizes"}
    calibration.report_quality(argparse.Namespace(**options))
    assert capsys.readouterr().out.splitlines()[2].startswith("groups")
