"""The command as a process: its imports, SIGINT, and its streams."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
posix_only = pytest.mark.skipif(os.name != "posix", reason="Sends signals, and closes pipes.")


def start_fit(*arguments, flags=(), env=ENVIRONMENT, **options):
    command = [sys.executable, *flags, "-m", "fps_admm", "fit", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=env, text=True, **pipes, **options)


def test_help_has_examples_and_loads_no_numpy():
    process = start_fit("--help", flags=["-X", "importtime"])
    out, imports = process.communicate()
    assert process.returncode == 0
    assert "examples:\n  fantope fit" in out
    assert "argparse" in imports
    assert "numpy" not in imports


def test_fit_skips_unused_imports_and_escapes_unencodable_names(tmp_path, frame):
    frame.rename(columns={"a0": "é"}).to_csv(tmp_path / "data.csv", index=False)
    ascii_environment = {**ENVIRONMENT, "PYTHONIOENCODING": "ascii"}
    process = start_fit("data.csv", flags=["-X", "importtime"], cwd=tmp_path, env=ascii_environment)
    out, imports = process.communicate()
    assert "\\xe9" in out
    assert "sklearn" in imports
    assert "matplotlib" not in imports
    assert "cvxpy" not in imports


@posix_only
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_sigint_terminates_fit_without_output(tmp_path, jobs):
    X = np.random.default_rng(0).normal(size=(40, 60))
    np.savetxt(tmp_path / "data.csv", X, delimiter=",")  # With no header, so there is a note.
    with start_fit(
        *("data.csv", "--stability", "100000", "--jobs", jobs, "--out", "results"),
        cwd=tmp_path,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert "note" in process.stderr.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1.5)
            os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to the workers too.
            assert process.communicate(timeout=20) == ("", "")
        finally:
            process.kill()
    assert process.returncode in (-signal.SIGINT, 130)
    assert os.listdir(tmp_path) == ["data.csv"]


def test_sigint_inside_scs_prints_nothing(fantope, monkeypatch):
    import scs

    solve = scs.SCS.solve

    def solve_interrupted(*args, **options):
        print("Failure:interrupted")  # SCS catches the signal, prints this, and returns a status.
        solution = solve(*args, **options)
        solution["info"]["status_val"] = scs.SIGINT
        return solution

    monkeypatch.setattr(scs.SCS, "solve", solve_interrupted)
    result = fantope("--rho 0.3 --solver scs")
    assert (result.status, result.out) == (130, "")


@posix_only
def test_workbook_write_failure_prints_one_line(tmp_path, frame):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    process = start_fit("data.csv", "--out", "results", cwd=tmp_path, preexec_fn=limit_file_size)
    assert process.communicate() == ("", "fantope: error: Nothing was written: File too large.\n")


@posix_only
def test_closed_pipe_prints_no_error(tmp_path, frame):
    with start_fit("data.csv", cwd=tmp_path) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 141
