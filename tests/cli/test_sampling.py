"""Row weights and sampling units reach the estimator, and the output reports their effect."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fps_admm import FantopePCACV, Preprocessing, SparseComponents

pytestmark = pytest.mark.usefixtures("skip_figures")


def test_sample_weight_matches_estimator(fantope, frame):
    weights = np.random.default_rng(0).uniform(0.2, 3, len(frame))
    frame.assign(w=weights).to_csv("data.csv", index=False)
    arguments = "data.csv --per-component 4,3 --sample-weight w"
    summary = fantope(f"{arguments} --json --out results").json
    model = SparseComponents(n_nonzero=[4, 3]).fit(frame, sample_weight=weights)
    assert summary["n_variables"] == 16
    assert_allclose(summary["loadings"], model.loadings().T, atol=1e-8)
    assert summary["effective_n_samples"] == pytest.approx(model.effective_n_samples_)
    assert summary["effective_n_samples"] < 110
    line = f"{model.effective_n_samples_:.0f} (weighted by w)"
    text, page = fantope(arguments).out, Path("results/report.html").read_text(encoding="utf-8")
    assert line in text
    assert line in page
    printed = [float(value) for value in re.findall(r"^PC\d .* (\S+)$", text, re.MULTILINE)]
    assert printed == pytest.approx(model.strength_, rel=0.01)
    assert fantope("results data.csv", "transform").status == 0


def test_sample_group_matches_estimator(fantope, frame):
    mice, frame = np.repeat(np.arange(40), 3), frame.iloc[:, :9]
    replicates = frame.iloc[mice] + 0.1 * np.random.default_rng(0).normal(size=frame.shape)
    replicates.assign(mouse=mice).to_csv("data.csv", index=False)
    arguments = "data.csv --cv 2 --sample-group mouse"
    summary = fantope(f"{arguments} --json").json
    model = FantopePCACV(cv=2).fit(replicates, groups=mice.astype(str))
    assert summary["cv"]["mean_test_score"] == pytest.approx(model.cv_results_["mean_test_score"])
    assert (summary["n_samples"], summary["n_units"]) == (120, 40)
    assert summary["effective_n_samples"] == pytest.approx(model.effective_n_samples_)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--sample-weight", "-1", "--sample-weight.* sample 3"),
        ("--sample-weight", "", "--sample-weight.* sample 3"),
        ("--sample-group", "", "--sample-group.* sample 3"),
    ],
)
def test_invalid_design_value_names_option_and_sample(fantope, frame, option, value, cause):
    frame.assign(w=["1", "2", value] + ["1.5"] * 117).to_csv("data.csv", index=False)
    result = fantope(f"data.csv {option} w")
    assert result.status == 1
    assert re.search(cause, result.err)


def test_weights_option_points_to_sample_weight(fantope, frame):
    frame.assign(w=1.5).to_csv("data.csv", index=False)
    assert "--sample-weight" in fantope("data.csv --weights w").err


def test_clr_is_applied_and_saved(fantope, frame):
    compositions = np.exp(frame / 3)
    compositions.to_csv("data.csv", index=False)
    summary = fantope("data.csv --clr --per-component 4,3 --json --out results").json
    model = SparseComponents(n_nonzero=[4, 3])
    model.fit(compositions, preprocessing=Preprocessing(log="clr"))
    assert_allclose(summary["loadings"], model.loadings().T, atol=1e-8)
    scores = pd.read_csv(io.StringIO(fantope("results data.csv", "transform").out))
    assert_allclose(scores[["PC1", "PC2"]], model.transform(compositions), atol=1e-8)
