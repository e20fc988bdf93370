"""The options that choose an estimator, a penalty or covariates match the Python interface."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

from fps_admm import BestSubsetPCA, FantopePCA, SparseComponents, stability_selection
from fps_admm.cli.methods.best_subset import BestSubsetMethod


def assert_same_loadings(summary, model):
    assert summary["selected"] == list(model.loadings().index)
    assert_allclose(summary["loadings"], model.loadings().T, atol=1e-5)
    assert_allclose(summary["adjusted_variance_ratio"], model.adjusted_variance_ratio_, 1e-5)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("-k auto", SparseComponents("auto")),
        ("--per-component 3,2", SparseComponents(2, n_nonzero=[3, 2])),
        ("--per-component 5 --nonnegative", SparseComponents(n_nonzero=5, nonnegative=True)),
        ("--best-subset 7 --bound tight", BestSubsetPCA(n_features=7, bound="tight")),
        ("--best-subset 8 --include n3", BestSubsetPCA(n_features=8, include=["n3"])),
    ],
)
def test_search_methods_match_estimators(fantope, frame, options, model):
    summary = fantope(f"data.csv --json {options}").json
    assert_same_loadings(summary, model.fit(frame))
    assert set(summary) == set(fantope("data.csv --rho 1 --json").json)
    assert (summary["k"], summary["rho"]) == (model.n_components_, None)
    if "--best-subset" in options:
        assert summary["best_subset"]["upper_bound"] == pytest.approx(model.upper_bound_)
        assert f"no subset of {model.n_features} variables" in fantope(f"data.csv {options}").out


@pytest.mark.parametrize(
    ("gap", "label", "expected"),
    [
        (0.031, "Certified gap", "^3.1%: no subset"),
        (2.986, "Certified bound", "^loose.*3.99 times"),
    ],
)
def test_large_subset_gap_is_described_as_loose_bound(gap, label, expected):
    summary = {
        "best_subset": {"upper_bound": 1 + gap, "gap": gap, "optimal": False},
        "options": {"best_subset": 200, "include": [], "bound": None},
    }
    assert re.search(expected, BestSubsetMethod().describe_guarantees(summary)[label])


def test_noise_yields_no_components(fantope, frame):
    result = fantope("data.csv --columns n* -k auto --out results")
    assert (result.status, "none is distinguishable from noise" in result.out) == (0, True)
    assert fantope("results/model.json data.csv", "transform").out.startswith("sample\n1\n2\n")


def test_component_stability_matches_function(fantope, frame):
    summary = fantope("data.csv --per-component 5 --stability 4 --json").json
    frequencies = stability_selection(
        SparseComponents(n_nonzero=5), frame, n_subsamples=4, by_component=True
    )
    assert_allclose(summary["component_stability"], frequencies.loc[summary["selected"]].T[:2])


def test_restricted_program_is_reported(fantope):
    load_breast_cancer(as_frame=True).data.assign(flat=1).to_csv("data.csv", index=False)
    arguments = "data.csv --standardize --max-features 13"
    assert len(fantope(f"{arguments} --json").json["restricted_to"]) == 13
    assert "the program restricted to 13 of the variables" in fantope(arguments).out
    assert "restricted" not in fantope("data.csv --standardize --rho 0.5").out


def test_penalty_weights_are_matched_by_name(fantope, frame):
    Path("weights.csv").write_text("variable,weight\nn3,0\na0,50\nzz,2\n")
    result = fantope("data.csv --rho 1 --weights weights.csv --json")
    weights = pd.Series({"n3": 0, "a0": 50}).reindex(frame.columns, fill_value=1).to_numpy()
    assert_same_loadings(result.json, FantopePCA(rho=1, feature_weights=weights).fit(frame))
    assert "a0" not in result.json["selected"]
    assert "no variable is called so: 'zz'" in result.err
    assert "with the given penalty weights" in fantope("data.csv --rho 1 --weights weights.csv").out


def test_feature_groups_are_selected_whole(fantope, frame):
    Path("groups.tsv").write_text("n0\tA\na0\tA\na1\tA\nb0\tB\nb1\tB\n")
    Path("weights.csv").write_text("B;50\n")
    arguments = "data.csv --rho 0.5 --groups groups.tsv --json"
    assert {"n0", "b0"} <= set(fantope(arguments).json["selected"])
    assert not {"b0", "b1"} & set(fantope(f"{arguments} --weights weights.csv").json["selected"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a0,-1\n", "weight of 'a0' is '-1'"),
        ("a0,1\na0,2\n", "'a0' more than once"),
        ("zz,1\n", "names no variable"),
        ("", "cannot be read"),
    ],
)
def test_invalid_weight_table_is_rejected(fantope, frame, text, cause):
    Path("weights.csv").write_text(text)
    assert cause in fantope("data.csv --weights weights.csv").err


@pytest.mark.parametrize("source", ["data.csv", "genes.csv --transpose --sample-sheet design.csv"])
def test_covariates_are_categorical_or_numeric(fantope, frame, source):
    frame.index = [f"s{i}" for i in frame.index]
    design = pd.DataFrame({"run": [7, 8, 9] * 40, "depth": np.arange(120) ** 2}, frame.index)
    frame[["n0", "n1"]] += 9 * (design[["run"]] == 8).to_numpy()
    frame.join(design).to_csv("data.csv")
    frame.T.to_csv("genes.csv")
    design[::-1].to_csv("design.csv")
    result = fantope(f"{source} --rho 1 --adjust run --adjust depth --json")
    model = FantopePCA(rho=1).fit(frame, covariates=design.astype({"run": str}))
    assert_same_loadings(result.json, model)
    assert "n0" not in result.json["selected"]
    assert "'run', as 3 groups" in result.err
