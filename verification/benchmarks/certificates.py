"""Measure the time and the width that rigorous=True adds to certify."""

import argparse
from functools import partial
from typing import Any

import numpy as np

import fps_admm
from fps_cvx import certify
from fps_cvx.checks import check_count

from ..output import format_columns
from .timing import time_call

MAX_TIME_RATIO = 10
MAX_RELATIVE_WIDENING = 1e-8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of ``certificates``."""
    parser.add_argument("--size", type=int, default=1000, help="variables (default: 1000)")


def run_command(args: argparse.Namespace) -> int:
    """Print a row for each problem, and return 1 if one misses a target."""
    p, rng = check_count("--size", args.size, minimum=60), np.random.default_rng(0)
    X = rng.standard_normal((300, p))
    X[:, :60] += np.repeat(rng.standard_normal((300, 3)) * [1, 0.9, 0.8], 20, axis=1)
    S = np.corrcoef(X.T)
    problems: dict[str, tuple[float, float, dict[str, Any]]] = {
        "sparse H": (3, 0.25, {}),
        "dense H": (3, 0.0, {}),
        "tau, fractional k": (2.5, 0.25, {"tau": 1.0}),
        "weights": (3, 0.25, {"weights": rng.uniform(0.7, 2, p)}),
        "groups": (3, 0.15, {"groups": np.arange(p) // 10}),
    }
    rows, failed = [["problem", "seconds", "rigorous", "ratio", "widening / objective"]], False
    for name, (k, rho, options) in problems.items():
        solution = fps_admm.solve(S, k, rho, **options)
        call = partial(certify, S, k, rho, solution.H, solution.Z, **options)
        seconds, ordinary = time_call(call)
        rigorous_seconds, rigorous = time_call(partial(call, rigorous=True))
        ratio = rigorous_seconds / seconds
        widening = (rigorous.gap - ordinary.gap) / abs(ordinary.objective)
        failed |= not (ratio <= MAX_TIME_RATIO and widening <= MAX_RELATIVE_WIDENING)
        rows.append(
            [name, f"{seconds:.3f}", f"{rigorous_seconds:.3f}", f"{ratio:.1f}", f"{widening:.1e}"]
        )
    print("\n".join(format_columns(rows, right=range(1, 5))))
    print(f"Targets: a ratio of {MAX_TIME_RATIO}, and a widening of {MAX_RELATIVE_WIDENING:g}.")
    return int(failed)
