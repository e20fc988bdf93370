import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fps_admm.cli import main


@pytest.fixture
def fantope(capsys, tmp_path, monkeypatch):
    """Return a function that runs the command in this process, in a temporary directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(arguments="", command="fit"):
        try:
            status = main([command, *arguments.split()])
        except SystemExit as error:
            status = error.code
        out, err = capsys.readouterr()
        summary = json.loads(out) if "--json" in arguments and status == 0 else None
        return SimpleNamespace(status=status, out=out, err=err, json=summary)

    return run_command


@pytest.fixture
def frame(tmp_path):
    """Two factors, on a0 to a3 and b0 to b2, and nine columns of noise; saved as data.csv."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 16))
    X[:, :4] += 3 * rng.normal(size=(120, 1))
    X[:, 4:7] += 2 * rng.normal(size=(120, 1))
    sizes = {"a": 4, "b": 3, "n": 9}
    names = [f"{prefix}{index}" for prefix, size in sizes.items() for index in range(size)]
    frame = pd.DataFrame(X, columns=names)
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame


@pytest.fixture
def skip_figures(monkeypatch):
    """Write reports without figures, which take about a second to draw."""
    monkeypatch.setattr("fps_admm.cli.render.report_figures.iter_report_figures", lambda *_: [])
