"""``fantope compare`` matches the Python interface, and its model scores new files."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fps_admm import ContrastivePCA, compare_covariances

MANUAL = (Path(__file__).parents[2] / "docs" / "command.md").read_text(encoding="utf-8")
MODULE = ["g0", "g1", "g2", "g3", "g4"]
ARGUMENTS = "cohort.csv --by status --permutations 99"


@pytest.fixture
def cohort(tmp_path):
    """70 cases, in which g0 to g4 share a factor, and 60 controls; saved as cohort.csv."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130, 20))
    X[:70, :5] += 2 * rng.normal(size=(70, 1))
    frame = pd.DataFrame(X).add_prefix("g").assign(status=["case"] * 70 + ["control"] * 60)
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    return frame


def test_outputs_match_python_interface(fantope, cohort):
    summary = fantope(f"{ARGUMENTS} --target case --json --out results", "compare").json
    X, y = cohort.drop(columns="status"), cohort["status"] == "case"
    test, model = compare_covariances(X, y, n_permutations=99), ContrastivePCA().fit(X, y)
    assert (summary["p_value"], summary["selected"]) == (0.01, MODULE)
    assert summary["statistic"] == pytest.approx(test.statistic)
    assert summary["alpha"] == pytest.approx(model.alpha_)
    assert_allclose(summary["loadings"], model.loadings().T, atol=1e-8)
    null_distribution = pd.read_csv("results/null_distribution.csv")["statistic"]
    assert_allclose(null_distribution, test.null_distribution, atol=1e-4)
    assert [key for key in summary if f"`{key}`" not in MANUAL] == []

    scores = pd.read_csv("results/scores.csv")
    assert_allclose(scores.filter(like="PC"), model.transform(X), atol=1e-8)
    transformed = pd.read_csv(io.StringIO(fantope("results cohort.csv", "transform").out))
    pd.testing.assert_frame_equal(transformed, scores)
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert {"Null distribution", "Scores"} <= set(re.findall("<h2>(.*)</h2>", page))
    assert "coloured by group" in page


def test_default_target_is_group_with_more_variance(fantope, cohort):
    summary = fantope(f"{ARGUMENTS} --json", "compare").json
    assert (summary["target"], summary["group_samples"]) == (["case"], [70, 60])
    assert (summary["direction"], summary["selected"]) == (1, MODULE)
    assert summary["variance_ratio"] > 5


def test_difference_in_background_is_reported(fantope, cohort, skip_figures):
    result = fantope(f"{ARGUMENTS} --target control --out results", "compare")
    assert "varies more in the background" in result.out
    assert "none varies significantly more in the target" in result.out
    assert "Make the other group --target" in result.err


def test_other_levels_are_excluded_and_no_difference_is_found(fantope, cohort, skip_figures):
    cohort.loc[100:, "status"] = "healthy"
    cohort.to_csv("cohort.csv", index=False)
    arguments = f"{ARGUMENTS} --target healthy --background control --out results"
    result = fantope(arguments, "compare")
    assert "not significant" in result.out
    assert "Variables that differ" not in result.out
    assert "Excluded 70 samples" in result.err
    assert list(pd.read_csv("results/scores.csv")["sample"]) == list(range(71, 131))


def test_units_and_rho_are_passed(fantope, cohort):
    cohort.assign(mouse=np.arange(130) // 2).to_csv("cohort.csv", index=False)
    text = fantope(f"{ARGUMENTS} --sample-group mouse -k 1 --rho 1", "compare").out
    assert "70 samples in 35 units" in text
    assert "99 permutations of whole units" in text
    assert re.search(r"Certified gap: .*\(converged", text)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "required: --by"),
        ("--by status --background case", 2, "--background requires --target"),
        ("--by status --target case --background case", 2, "both --target and --background"),
        ("--by absent", 1, "'absent'"),
        ("--by g0", 1, "exactly two values, but 'g0' has 130"),
        ("--by status --target Case", 1, "did you mean 'case'"),
        ("--by status --target case --target control", 1, "every value"),
        ("--by status --sample-group status", 1, "at least 3"),
    ],
)
def test_invalid_groups_are_rejected(fantope, cohort, arguments, status, cause):
    result = fantope(f"cohort.csv {arguments}", "compare")
    assert (result.status, result.out) == (status, "")
    assert cause in result.err.splitlines()[-1]
