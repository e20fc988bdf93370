"""Time the default calls on real data, in units of one eigendecomposition, beside their targets.

Each call runs once in a new process, so its time includes lazy imports and compiled kernels' first
use. Loading the data is not timed. ``bench`` compares with the R packages, ``data`` with scanpy.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fps_admm import FantopePCA, FantopePCACV, Preprocessing, SparseComponents, stability_selection
from fps_cvx.messages import FitWarning

from ..models import ordinary
from ..output import check_data_directory
from .cases import load_dataset
from .single_cells import ROW_TOTAL, load_cells, load_counts, select_variable_genes
from .timing import EIGH_SIZE, run_in_subprocess, time_eigh

LOG_NORMALIZATION = Preprocessing(row_total=ROW_TOTAL, log="log1p")


@dataclass(frozen=True)
class Task:
    """A call, and its ``target`` in units of one eigendecomposition.

    ``load`` takes the data directory and returns the inputs of ``call``. The slowest input counts.
    """

    description: str
    target: float
    load: Callable[[Path], Sequence[object]]
    call: Callable[..., object]
    needs_data: bool = True


TASKS = {
    "pbmc-auto": Task(
        "SparseComponents('auto'), all genes",
        8,
        lambda path: [load_counts(path)[0]],
        partial(SparseComponents("auto").fit, preprocessing=LOG_NORMALIZATION),
    ),
    "hsmm-auto": Task(
        "SparseComponents('auto')",
        12,
        lambda path: [load_dataset("hsmm", path)],
        SparseComponents("auto").fit,
    ),
    "pbmc-cv": Task(
        "FantopePCACV(5), all genes",
        20,
        lambda path: [load_counts(path)[0]],
        partial(FantopePCACV(5).fit, preprocessing=LOG_NORMALIZATION),
    ),
    "prostate-stability": Task(
        "stability_selection(FantopePCA(3))",
        15,
        lambda path: [load_dataset("prostate", path)],
        partial(stability_selection, FantopePCA(3)),
    ),
    "genotypes": Task(
        "FantopePCA(3, max_features=500), worst of 10",
        12,
        lambda _: [ordinary.genotypes(seed)[0] for seed in range(10)],
        FantopePCA(3, max_features=500).fit,
        needs_data=False,
    ),
    "pbmc-2000": Task(
        "FantopePCA(10, max_features=300)",
        3.5,
        lambda path: [select_variable_genes(load_cells(path)[0])],
        FantopePCA(10, max_features=300).fit,
    ),
    "lymphoma": Task(
        "FantopePCA(20, max_features=400)",
        6,
        lambda path: [load_dataset("lymphoma", path)],
        FantopePCA(20, max_features=400).fit,
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``latency``."""
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the real data; without it, generated data only")
    add("--only", nargs="+", choices=TASKS, metavar="ROW", help=f"some of {', '.join(TASKS)}")


def run_command(args: argparse.Namespace) -> int:
    """Print each row as it finishes. Return 1 if a call misses its target or does not converge."""
    check_data_directory(args.data)
    available = [name for name, task in TASKS.items() if args.data or not task.needs_data]
    names = list(dict.fromkeys(args.only or available))
    if unavailable := [name for name in names if name not in available]:
        raise ValueError(f"--only {' '.join(unavailable)} requires --data DIR.")
    eigh_seconds, is_missed = time_eigh(), False
    print(f"One unit is numpy.linalg.eigh at p = {EIGH_SIZE:,}: {eigh_seconds:.3f} s.")
    _print_row("row", "call", "seconds", "units", "target", "result")
    for name in names:
        task = TASKS[name]
        seconds, has_converged = run_in_subprocess(time_task, name, args.data)
        units = seconds / eigh_seconds
        result = (
            "NOT converged" if not has_converged else "missed" if units > task.target else "met"
        )
        is_missed |= result != "met"
        _print_row(name, task.description, f"{seconds:.2f}", f"{units:.1f}", task.target, result)
    return int(is_missed)


def _print_row(*cells: object) -> None:
    print("{:<20}{:<46}{:>8}{:>8}{:>8}  {}".format(*cells), flush=True)


def time_task(name: str, data_dir: Path) -> tuple[float, bool]:
    """Return the task's seconds on its slowest input, and whether every final solve converged."""
    task, times, has_converged = TASKS[name], [], True
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        for X in task.load(data_dir):
            start_time = time.perf_counter()
            result = task.call(X)
            times.append(time.perf_counter() - start_time)
            if (solution := getattr(result, "solution_", None)) is not None:
                has_converged &= solution.converged
    return max(times), has_converged
