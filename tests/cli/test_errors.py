"""Each failure is one line that names the cause, with a nonzero exit status."""

import re
from pathlib import Path

import numpy as np
import pytest

from fps_admm import FantopePCA


def assert_fails(result, status, cause):
    *notes, last = result.err.splitlines()
    assert (result.status, result.out) == (status, "")
    assert re.match(f"fantope: error: .*{cause}", last)
    assert all(note.startswith("fantope: note: ") for note in notes)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-k 0", "-k: must be a whole number from 1 up"),
        ("-k 1.5", "-k: must be a whole number"),
        ("--rho -1", "--rho: must be a number from 0 up"),
        ("--rho nan", "--rho: must be a number"),
        ("--tol 0", "--tol: must be a number above 0"),
        ("--rho 1 --cv 5", "--cv: not allowed with argument --rho"),
        ("-k 3 --max-features 2", "--max-features 2 must be at least -k 3"),
        ("S.csv --matrix --cv 5", "--cv cannot be combined with --matrix"),
        ("S.csv --matrix --covariance kendall", "--covariance cannot be combined with --matrix"),
        ("--one-se", "--one-se requires --cv"),
        ("--transpose", "--transpose requires FILE"),
        ("S.csv --encoding nonesuch", "no text encoding is called"),
        ("-k 3 --per-component 4,4", "lists 2 sizes, but -k is 3"),
        ("--per-component 4,x", "must be a whole number from 1 up, got 'x'"),
        ("-k auto --rho 1", "--rho cannot be combined with -k auto"),
        ("--nonnegative --max-features 5", "--max-features cannot be combined with --nonnegative"),
        ("--best-subset 5 --tau 1", "--tau cannot be combined with --best-subset"),
        ("--include a", "--include requires --best-subset"),
        ("S.csv --sep ab", "must be one character"),
        ("--fast", "unrecognized arguments: --fast"),
    ],
)
def test_invalid_options_exit_with_status_2(fantope, arguments, cause):
    assert_fails(fantope(arguments), 2, cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("data.csv -k 17", "-k 17 exceeds the 16 variables"),
        ("data.csv --cv 500", "--cv 500 exceeds the 120"),
        ("data.csv --matrix", "--matrix needs a square table"),
        ("data.csv --log", r"--log needs values above 0, but '\w+' is -[\d.]+ in sample 1"),
        ("data.csv --per-component 17", "--per-component 17 exceeds the 16"),
        ("data.csv --best-subset 3 --include a9", "No variable is called 'a9'"),
        ("data.csv --adjust batch", "No column is called 'batch'"),
        ("data.csv --row-total 1", "--row-total needs values of 0 or more"),
        ("data.csv --out data.csv/results", "data.csv is not a directory"),
    ],
)
def test_options_incompatible_with_file_exit_with_status_1(fantope, frame, arguments, cause):
    assert_fails(fantope(arguments), 1, cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,x\n5,4\n", r"Row 3, column 2 \('b'\) holds 'x'"),
        ("a,b\n1,.5\n.5,1\n", "give --matrix"),
        ("id,a,b\np,2,1e200\nq,3,0\nr,1,-1e200\n", "variance of 'b' overflows"),
        ("a,b\n1,2\n", "only one sample"),
        ("a,b\n1,2\n1,2\n1,2\n", "Every variable is constant"),
    ],
)
def test_invalid_file_writes_no_results(fantope, text, cause):
    Path("bad.csv").write_text(text)
    assert_fails(fantope("bad.csv --json --out results"), 1, cause)
    assert not Path("results").exists()


def test_conic_solver_rejects_large_problem(fantope):
    np.save("wide.npy", np.random.default_rng(0).normal(size=(5, 61)))
    assert_fails(fantope("wide.npy --solver clarabel"), 1, "--solver clarabel.*--solver admm")


def test_memory_error_is_reported(fantope, monkeypatch):
    monkeypatch.setattr(FantopePCA, "fit", lambda *_, **__: np.empty(2**60, dtype=np.uint8))
    assert_fails(fantope(), 1, "Out of memory")
