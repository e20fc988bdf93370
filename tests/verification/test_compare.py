"""``python -m verification compare``."""

import csv
import re
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import fps_admm
import fps_cvx
from verification.models import autoregressive, toy


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def matrix_path(tmp_path):
    np.savetxt(tmp_path / "S.csv", toy(0), delimiter=",")
    return tmp_path / "S.csv"


def test_solvers_agree_on_builtin_problems(command, tmp_path):
    status, out, _ = command("compare", "--csv", tmp_path / "out.csv")
    rows = read_csv_rows(tmp_path / "out.csv")
    solved = [row for row in rows if row["gap"]]
    assert status == 0
    assert {row["form"] for row in solved} == {"3", "4", "14", "22"}
    assert [(row["p"], row["solver"]) for row in rows if row not in solved] == [
        ("80", "clarabel"),
        ("400", "scs"),
        ("400", "clarabel"),
    ]
    assert {row["penalty"] for row in solved} == {"", "weights", "groups", "weights and groups"}
    assert "scs is skipped" in out
    assert all(float(row["gap"]) < 1e-4 for row in solved)
    assert all(
        float(row["distance"]) < 0.01 for row in solved if row["problem"] != "many solutions"
    )


@pytest.mark.parametrize(
    ("options", "optimum"),
    [
        (["--rho", 0.1], 1.5),
        (["--rho", 0.1, "--tau", 0.2], 1.4),
        (["--radius", 1.5], 1.35),
        # H is flat on the first two variables: its l1 norm is 2, and its Frobenius norm 1.
        (["--rho", 0.1, "--weights", 0.5, 0.5, 1], 1.7 - 0.1 * 0.25 * 2),
        (["--rho", 0.1, "--groups", 7, 7, 3, "--weights", 1, 2], 1.7 - 0.1 * 4),
    ],
)
def test_each_program_matches_closed_form(command, matrix_path, tmp_path, options, optimum):
    status, _, _ = command("compare", matrix_path, "-k", 1, *options, "--csv", tmp_path / "out.csv")
    objectives = {
        row["solver"]: float(row["objective"]) for row in read_csv_rows(tmp_path / "out.csv")
    }
    assert status == 0
    assert objectives == pytest.approx(
        dict.fromkeys(["admm", "scs", "clarabel"], optimum), abs=1e-5
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("3,1,0\n1,3,0\n0,0,2\n", []),
        ("3 1 0\n1 3 0\n0 0 2\n", []),
        ("a,b,c\n3,1,0\n1,3,0\n0,0,2\n", []),
        (",a,b,c\na,3,1,0\nb,1,3,0\nc,0,0,2\n", []),
        (",0,1,2\n0,3,1,0\n1,1,3,0\n2,0,0,2\n", []),
        ('"a","b","c"\n"a",3,1,0\n"b",1,3,0\n"c",0,0,2\n', []),
        (",a,b,c\na,3\nb,1,3\nc,0,0,2\n", []),
        ("a;b;c\n3,0;1,0;0\n1,0;3,0;0\n0;0;2,0\n", ["--decimal", "comma"]),
        ("7,5,9\n3,1,0\n1,3,0\n0,0,2\n", ["--header", 1]),
    ],
)
def test_common_matrix_layouts_are_read(command, tmp_path, text, options):
    (tmp_path / "S.csv").write_text(text)
    options = [*options, "-k", 1, "--rho", 0.25, "--csv", tmp_path / "out.csv"]
    assert command("compare", tmp_path / "S.csv", *options)[0] == 0
    assert float(read_csv_rows(tmp_path / "out.csv")[0]["objective"]) == pytest.approx(3.5)


def test_rigorous_intervals_contain_exact_optimum(command, matrix_path, tmp_path):
    options = ["-k", 1, "--rho", 0.1, "--rigorous", "--csv", tmp_path / "out.csv"]
    status, out, _ = command("compare", matrix_path, *options)
    optimum = Fraction(0.9) + Fraction(0.8) - 2 * Fraction(0.1)
    rows, printed = read_csv_rows(tmp_path / "out.csv"), re.findall(r"\[(\S+), (\S+)\]", out)
    assert (status, len(printed)) == (0, 3)
    assert {(row["proved"], row["proved_selected"]) for row in rows} == {("True", "2")}
    assert all(float(row["objective"]) <= optimum <= float(row["upper"]) for row in rows)
    assert all(
        1.499 < Fraction(lower) <= optimum <= Fraction(upper) < 1.501 for lower, upper in printed
    )


def test_single_solver_run_is_reported(command, tmp_path):
    np.save(tmp_path / "S.npy", np.diag(np.arange(201.0)))
    status, out, _ = command("compare", tmp_path / "S.npy")
    assert status == 0
    assert "Only one solver ran" in out


def test_table_above_variable_limit_is_rejected(command, tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).standard_normal((3, 5001)))
    status, _, err = command("compare", tmp_path / "X.npy", "--samples")
    assert status == 2
    assert "5,001 variables" in err


def test_standardized_samples_use_correlation_matrix(command, tmp_path):
    X, path = (
        np.random.default_rng(0).standard_normal((30, 4)) * [1, 10, 100, 5],
        tmp_path / "=X.csv",
    )
    np.savetxt(path, X, delimiter=",", header="a,b,c,d", comments="")
    command(
        "compare", path, "--samples", "--standardize", "--rho", 0, "--csv", tmp_path / "out.csv"
    )
    row = read_csv_rows(tmp_path / "out.csv")[0]
    assert float(row["objective"]) == pytest.approx(np.linalg.eigvalsh(np.corrcoef(X.T))[2:].sum())
    assert row["problem"] == "file =X.csv"


@pytest.mark.parametrize("package", [fps_admm, fps_cvx])
@pytest.mark.parametrize(
    ("corrupt_solver", "message"),
    [
        (lambda solve, S, k, rho: solve(S, k, 0), "do not overlap"),
        (lambda solve, S, k, rho: replace(solve(S, k, rho), objective=0.0), "do not overlap"),
        (lambda solve, S, k, rho: solve(S, k + 1, rho), "not feasible"),
        (lambda solve, S, k, rho: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_incorrect_solver_is_detected(
    command, matrix_path, monkeypatch, package, corrupt_solver, message
):
    solve = package.solve
    monkeypatch.setattr(package, "solve", lambda *args, **options: corrupt_solver(solve, *args))
    status, out, _ = command("compare", matrix_path, "-k", 1)
    assert status == 1
    assert message in out


@pytest.mark.parametrize("option", [["--weights", 0.5, 0.5, 1], ["--groups", 1, 1, 2]])
def test_ignored_penalty_is_detected(command, matrix_path, monkeypatch, option):
    solve = fps_admm.solve
    monkeypatch.setattr(fps_admm, "solve", lambda *args, **options: solve(*args))
    S = np.array([[2, 1, 0.5], [1, 1, 0], [0.5, 0, 1]])
    np.savetxt(matrix_path, S, delimiter=",")
    assert command("compare", matrix_path, "-k", 1, "--rho", 0.2, *option)[0] == 1


def test_nonconvergence_is_reported_without_failure(command, tmp_path, monkeypatch):
    np.save(tmp_path / "S.npy", autoregressive(12, 0.6))
    monkeypatch.setattr(fps_admm, "solve", partial(fps_admm.solve, max_iter=1))
    status, out, _ = command("compare", tmp_path / "S.npy", "--rho", 0.1)
    assert status == 0
    assert "did not converge" in out


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, [], "S.csv"),
        ("", [], "S.csv"),
        ("1,2\n3,4\n", [], "not symmetric"),
        ("1,2\n3,4\n5,7\n", [], "add --samples"),
        ("a,b\n1,2\n3,4\n5,7\n", [], "3 rows and 2 columns of numbers. If FILE is a data table"),
        ("2,1\n1,2\n", ["--samples"], "--no-header"),
        ("2,1\n1,2\n", ["--samples", "--no-header"], "drop --samples"),
        ("a,b\n1.5,2.5\n", ["--samples"], "only one sample"),
        ("2,1\n1,2\n", ["-k", 3], "k must be in"),
        ("2,1\n1,2\n", ["--rho", -1], "rho must be at least 0"),
        ("2,1\n1,2\n", ["--radius", 0], "radius must be at least"),
        ("2,1\n1,2\n", ["--radius", 2, "--rho", 1], "no --rho"),
        ("2,1\n1,2\n", ["--tol", 0], "--tol must be above 0"),
        ("2,1\n1,2\n", ["--csv", "S.csv"], "would overwrite"),
    ],
)
def test_invalid_input_gives_one_line_error(command, tmp_path, monkeypatch, text, options, cause):
    monkeypatch.chdir(tmp_path)
    if text is not None:
        (tmp_path / "S.csv").write_text(text)
    status, out, err = command("compare", "S.csv", *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_file_options_require_file(command):
    assert command("compare", "--rho", 1)[0] == 2
