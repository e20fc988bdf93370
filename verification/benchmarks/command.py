"""Time the command from start to end, and its reader alone, on each format of file."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

from fps_admm.files import read_table

from .timing import time_call

FIT_OPTIONS = ("-k", 3, "--per-component", 10, "--row-total", 1e4, "--log1p")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``command``."""
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the longer sides")


def run_command(args: argparse.Namespace) -> int:
    """Print a row of seconds for each file format."""
    print(f"{'file':<16}{'shape':>16}{'reading':>10}{'fit':>8}{'--out':>8}{'transform':>11}  (s)")
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory, "results")
        for path in _write_files(Path(temporary_directory), args.scale):
            read_seconds, table = time_call(partial(read_table, path))
            shape = "{:,} x {:,}".format(*table.values.shape)
            fit_seconds = _time_fantope("fit", path, *FIT_OPTIONS)
            save_seconds = _time_fantope(
                "fit", path, *FIT_OPTIONS, "--out", output_directory, "--overwrite"
            )
            transform_seconds = _time_fantope("transform", output_directory / "model.json", path)
            times = f"{read_seconds:>10.2f}{fit_seconds:>8.1f}"
            times += f"{save_seconds:>8.1f}{transform_seconds:>11.1f}"
            print(f"{path.name:<16}{shape:>16}{times}", flush=True)
    return 0


def run_fantope(*arguments: object) -> None:
    """Run the command in a new process."""
    command = [sys.executable, "-m", "fps_admm", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def _time_fantope(*arguments: object) -> float:
    return time_call(partial(run_fantope, *arguments))[0]


def _write_files(directory: Path, scale: float) -> Iterator[Path]:
    """Write each file, and yield its path."""
    for name, n, p in [
        ("small.csv", 200, 30),
        ("wide.csv", 200, int(20_000 * scale)),
        ("tall.csv", int(100_000 * scale), 40),
        ("tall.parquet", int(100_000 * scale), 40),
        ("book.xlsx", 100, int(2000 * scale)),
    ]:
        frame, path = _make_counts(n, p), directory / name
        writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
        writers[path.suffix](path)
        yield path
    frame, path = _make_counts(int(5000 * scale), 2000), directory / "10x"
    path.mkdir()
    mmwrite(path / "matrix.mtx", sparse.coo_array(frame.T))
    (path / "features.tsv").write_text("\n".join(frame.columns))
    (path / "barcodes.tsv").write_text("\n".join(frame.index))
    yield path


def _make_counts(n: int, p: int) -> pd.DataFrame:
    """Return sparse counts, with three groups of ten correlated variables."""
    rng = np.random.default_rng(0)
    means = np.tile(rng.lognormal(-2, 1, p), (n, 1))
    means[:, :30] = np.repeat(rng.lognormal(1, 1, (n, 3)), 10, axis=1)
    return pd.DataFrame(rng.poisson(means)).add_prefix("g").add_prefix("s", axis=0)
