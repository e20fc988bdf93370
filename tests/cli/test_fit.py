"""What the command computes and prints."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_wine

import fps_cvx
from fps_admm import FantopePCA, FantopePCACV, stability_selection
from fps_admm.cli.commands import COMMANDS

MANUAL = (Path(__file__).parents[2] / "docs" / "command.md").read_text(encoding="utf-8")
TRUE_SUPPORT = ["a0", "a1", "a2", "a3", "b0", "b1", "b2"]


def assert_same_fit(summary, model):
    assert summary["selected"] == list(model.loadings().index)
    assert summary["rho"] == pytest.approx(model.rho_)
    assert_allclose(summary["loadings"], model.loadings().T, atol=1e-5)
    assert_allclose(summary["explained_variance_ratio"], model.explained_variance_ratio_, 1e-5)


def test_default_input_is_standardized_wine(fantope):
    summary = fantope("-k 3 --rho 0.4 --json").json
    exact = fps_cvx.solve(np.corrcoef(load_wine().data.T), 3, 0.4)
    assert summary["converged"]
    assert abs(summary["objective"] - exact.objective) <= summary["gap"] + exact.gap + 1e-12


def test_manual_shows_default_output(fantope):
    documented = MANUAL.split("$ fantope fit\n")[1].split("```")[0]
    solver_lines = re.compile(r"^(rho|Objective|Certified gap|Proved):.*\n( .*\n)*", re.MULTILINE)
    assert solver_lines.sub("", fantope().out) == solver_lines.sub("", documented)
    assert "6 of 13 variables" in documented


def test_text_reports_variables_variance_and_gap(fantope, frame):
    summary, text = fantope("data.csv --rho 1 --json").json, fantope("data.csv --rho 1").out
    assert summary["selected"] == TRUE_SUPPORT
    adjusted, pca = (sum(summary[f"{kind}_variance_ratio"]) for kind in ("adjusted", "pca"))
    assert f"{adjusted:.1%}, adjusted for overlap; plain PCA explains {pca:.1%}" in text
    assert re.search(rf"PC2 .* {summary['pca_scores_kept'][1]:.1%} ", text)
    assert re.search(rf"Certified gap: +{summary['gap']:.2g} \(converged", text)
    assert "Certified for" not in text
    assert re.search(
        rf"a2 +{summary['loadings'][0][2]:.3f} +{summary['correlations'][0][2]:.3f}", text
    )


def test_show_limits_rows_and_names_other_variables(fantope, frame):
    text = fantope("data.csv --per-component 4,3 --show 2").out.split("PC1:")[1]
    assert re.search(r"\n  a\d .*\n  also: a\d, a\d, a\d\n\nPC2: 3 variables\n", text)
    assert sorted(re.findall(r"\b[ab]\d", text)) == TRUE_SUPPORT


def test_show_zero_lists_no_variables(fantope, frame):
    text = fantope("data.csv --rho 0 --show 0").out
    assert re.search(r"\nPC2 +16 .*\n$", text)
    assert not re.search(r"\b[abn]\d", text)


def test_shared_support_is_listed_by_largest_loading(fantope, frame):
    first, second = fantope("data.csv --rho 0").out.split("PC1:")[1].split("PC2:")
    assert re.findall(r"\b([ab])\d", first) == ["a"] * 4
    assert re.findall(r"\b[ab]\d", second)[0][0] == "b"
    assert "load more on another" in second


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("", {}),
        ("-k 1 --max-features 3", {"n_components": 1, "max_features": 3}),
        ("--rho 0.3 --standardize --tau 0.5", {"rho": 0.3, "standardize": True, "tau": 0.5}),
        ("--rho 0.2 --covariance kendall", {"rho": 0.2, "covariance": "kendall"}),
        ("--rho 0.2 --covariance spearman", {"rho": 0.2, "covariance": "spearman"}),
        ("--rho 1 --refit --rotation varimax", {"rho": 1, "refit": True, "rotation": "varimax"}),
        ("--rho 0.2 --tol 1e-8", {"rho": 0.2, "tol": 1e-8}),
        ("--rho 1 --solver scs", {"rho": 1, "solver": "scs"}),
    ],
)
def test_options_set_estimator_parameters(fantope, frame, options, parameters):
    assert_same_fit(fantope(f"data.csv --json {options}").json, FantopePCA(**parameters).fit(frame))


@pytest.mark.parametrize(("option", "rule"), [("", "best"), ("--one-se", "1se")])
def test_cv_matches_estimator(fantope, frame, option, rule):
    frame = frame.iloc[:, :10]
    frame.to_csv("data.csv", index=False)
    summary = fantope(f"data.csv --cv 2 --json {option}").json
    assert_same_fit(summary, FantopePCACV(cv=2, rule=rule).fit(frame))
    assert summary["cv"]["rho_one_se"] > summary["cv"]["rho_best"]


def test_stability_matches_function(fantope, frame):
    summary = fantope("data.csv --rho 0.2 --stability 4 --json").json
    expected = stability_selection(FantopePCA(rho=0.2), frame, n_subsamples=4)
    assert summary["stability"] == list(expected[summary["selected"]])
    assert summary["stability_bound"] == expected.attrs


def test_result_is_independent_of_file_format(fantope, frame):
    frame.T.to_csv("genes.tsv.gz", sep="\t")
    frame.assign(kind="u").to_csv("german.csv", sep=";", decimal=",")
    frame.cov(ddof=0).to_csv("S.csv")
    np.exp(frame).to_csv("exp.csv", index=False)
    sparse.save_npz("expm1.npz", sparse.csr_array(np.expm1(frame)))
    reference = fantope("data.csv --rho 1 --json").json
    lines = ["genes.tsv.gz --transpose", "german.csv", "S.csv --matrix", "exp.csv --log"]
    for line in [*lines, "expm1.npz --log1p"]:
        summary = fantope(f"{line} --rho 1 --json").json
        assert summary["selected"] == (
            [f"x{j}" for j in range(7)] if "npz" in line else TRUE_SUPPORT
        )
        assert abs(summary["objective"] - reference["objective"]) <= reference["gap"] + 1e-6


def test_samples_sets_default_rho_of_matrix(fantope, frame):
    frame.cov(ddof=0).to_csv("S.csv")
    expected = fantope("data.csv --json").json["rho"]
    assert fantope("S.csv --matrix --samples 120 --json").json["rho"] == pytest.approx(expected)


def test_messages_go_to_stderr_and_summary(fantope, frame):
    frame.loc[3, "a1"] = np.nan
    frame.assign(site="north", flat=2.5, n0=1000 * frame["n0"]).to_csv("data.csv", index=False)
    result = fantope("data.csv --rho 1 --json")
    expected = [
        f"fantope: {kind}: {line}"
        for kind in ("note", "warning")
        for line in result.json[kind + "s"]
    ]
    assert result.err.splitlines() == expected
    for part in ("text: 'site'", "1 missing cell", "constant: 'flat'", "variance of 'n0'"):
        assert part in result.err


def test_many_named_rows_suggest_transpose(fantope):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    pd.DataFrame(X, index=[f"g{i}" for i in range(1000)], columns=list("abcd")).to_csv("genes.csv")
    assert "such as 'g0', are taken as samples" in fantope("genes.csv --rho 0").err
    assert "--transpose" not in fantope("genes.csv --max-features 5 --transpose").err


def test_zero_trace_matrix_has_no_variance_ratios(fantope):
    Path("S.csv").write_text("a,b\n0,-2\n-2,0\n")
    summary = fantope("S.csv --matrix -k 1 --rho 0.5 --json").json
    assert summary["explained_variance_ratio"] is None
    assert summary["objective"] == pytest.approx(1, abs=1e-3)  # Each |H_ij| is 1/2: 2 - 2 rho.
    assert "undefined" in fantope("S.csv --matrix -k 1 --rho 0.5").out


def test_iteration_limit_emits_warning(fantope, frame):
    result = fantope("data.csv --rho 0.1 -k 5 --max-iter 1 --json")
    assert not result.json["converged"]
    assert re.match("fantope: warning: The solver stopped .*--max-iter.*\n", result.err)


def test_tie_emits_warning(fantope):
    assert "arbitrary" in fantope("--rho 2").err


def test_control_characters_in_names_are_escaped(fantope, frame):
    frame.rename(columns={"a0": "\x1b[2Ja"}).to_csv("data.csv", index=False)
    assert "\n  \\x1b[2Ja " in fantope("data.csv --rho 1").out


def test_manual_documents_every_option_and_key(fantope):
    manual = MANUAL + (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    help_texts = [fantope("--help", name).out.split("options:")[1] for name in COMMANDS]
    options = set(re.findall(r"--[a-z][a-z0-9-]+", "".join(help_texts)))
    assert [option for option in options if f"`{option}" not in manual] == []
    assert [key for key in fantope("--json").json if f"`{key}`" not in manual] == []


def test_proved_variables_and_distance_hold_for_reference_solution(fantope, frame):
    frame.assign(constant=1.5).iloc[:, ::-1].to_csv("data.csv", index=False)
    summary = fantope("data.csv --rho 1 --json").json
    assert sorted(summary["proved_selected"]) == TRUE_SUPPORT
    H = FantopePCA(rho=1).fit(frame).solution_.H
    reference = fps_cvx.solve(frame.cov(ddof=0).to_numpy(), 2, 1.0, tol=1e-8)
    assert np.linalg.norm(H - reference.H) <= summary["distance_bound"] + 1e-5 < 0.1
    text = " ".join(fantope("data.csv --rho 1").out.split())
    printed = re.search(r"every optimum selects these 7 variables.* is within (\S+) of H", text)
    assert summary["distance_bound"] <= float(printed[1]) <= 1.1 * summary["distance_bound"]


def test_large_problem_is_proved_only_on_request(fantope, frame):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 490))).add_prefix("x")
    frame.join(noise).to_parquet("wide.parquet")
    assert fantope("wide.parquet --rho 2 --json").json["proved_selected"] is None
    assert fantope("wide.parquet --rho 2 --prove --json").json["proved_selected"] == TRUE_SUPPORT


def test_tied_optima_prove_nothing(fantope):
    Path("S.csv").write_text("a,b\n1,0\n0,1\n")
    summary = fantope("S.csv --matrix -k 1 --rho 0.5 --json").json
    assert (summary["distance_bound"], summary["proved_selected"]) == (None, [])
    assert "Proved" not in fantope("S.csv --matrix -k 1 --rho 0.5").out
