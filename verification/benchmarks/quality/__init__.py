"""Statistical quality: the variables that the defaults find, and the variance explained.

A part is a module with ``report_quality(args)``, which prints its tables and returns whether a
target is missed. It may also have ``add_arguments(parser)``, for options of its own.
"""

import argparse
from pathlib import Path

from ...output import check_data_directory
from . import (
    calibration,
    default_timing,
    dependent_rows,
    ordinary_data,
    planted_models,
    real_data,
    real_factors,
    real_statistics,
    sparse_components,
)

PARTS = {
    "ordinary": ordinary_data,
    "planted": planted_models,
    "dependent": dependent_rows,
    "real": real_data,
    "factors": real_factors,
    "time": default_timing,
    "components": sparse_components,
    "calibration": calibration,
    "statistics": real_statistics,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``quality`` and of its parts."""
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the real data; without it, models only")
    add("--seeds", type=int, default=20, help="draws of a model (default: 20)")
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run (default: all)")
    for part in PARTS.values():
        if hasattr(part, "add_arguments"):
            part.add_arguments(parser)


def run_command(args: argparse.Namespace) -> int:
    """Print the selected parts' tables, and return 1 if a target is missed."""
    if args.seeds < 0:
        raise ValueError(f"--seeds must be at least 0, got {args.seeds}.")
    check_data_directory(args.data)
    missed = [part.report_quality(args) for name, part in PARTS.items() if name in args.only]
    return int(any(missed))
