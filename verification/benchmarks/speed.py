"""Time the solver beside an eigendecomposition, SCS, SparsePCA and the R packages."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from fps_cvx import TieWarning

from ..output import check_data_directory, check_output_path
from . import ablations, features, peers, plot, slow_calls, solvers
from .cases import CASES, MAIN_CASES, Case, load_dataset

FORM_CASES = ("planted-800", "sp500", "colon", "lymphoma", "nci60")
ESTIMATOR_CASES = ("planted-800", "sp500", "lymphoma")
SUMMARY_SIZES = range(1500, 4101)  # The sizes over which the ratio to eigh is summarized.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the data sets; without it, planted cases only")
    add("--quick", action="store_true", help="skip the peers, which take ten minutes")
    add_mode = parser.add_mutually_exclusive_group().add_argument
    add_mode("--features", action="store_true", help="time paths, penalties and estimators instead")
    add_mode("--waits", action="store_true", help="time the slowest ordinary calls instead")
    add_mode(
        "--devices", action="store_true", help="time the solver without each heuristic instead"
    )
    add("--cases", nargs="+", choices=CASES, metavar="NAME", help=f"some of {', '.join(CASES)}")
    add("--plot", type=Path, metavar="FILE", help="draw accuracy against time, as .png or .svg")


def run_command(args: argparse.Namespace) -> int:
    """Print the tables."""
    cases = [CASES[name] for name in args.cases or CASES]
    if args.data is None:
        if args.cases and any(case.data != "planted" for case in cases):
            raise ValueError(f"--cases {' '.join(args.cases)} requires --data DIR.")
        cases = [case for case in cases if case.data == "planted"]
    check_data_directory(args.data)
    is_ratio_table = args.features or args.waits or args.devices
    if args.devices and args.data is None:
        raise ValueError("--devices requires --data DIR.")
    if args.plot:
        if is_ratio_table or args.plot.suffix not in (".png", ".svg", ".pdf"):
            raise ValueError(
                f"--plot takes a .png, .svg or .pdf file, and excludes --features, --waits "
                f"and --devices; got {args.plot}."
            )
        check_output_path(args.plot)
    with warnings.catch_warnings(action="ignore", category=TieWarning):
        (_report_ratios if is_ratio_table else _report_solvers)(cases, args)
    return 0


def _report_solvers(cases: list[Case], args: argparse.Namespace) -> None:
    packages = [] if args.quick else peers.list_installed()
    if not args.quick and (missing := sorted(set(peers.PACKAGES) - set(packages))):
        print(f"Skipped R packages that are not installed: {', '.join(missing)}.", file=sys.stderr)
    results = []
    datasets = [case.load_rows(args.data) for case in cases]  # A missing file fails early.
    for case, X in zip(cases, datasets, strict=True):
        for result in solvers.run_solvers(case, X, packages, args.quick):
            print(f"{result.case}, {result.method}: {result.seconds:.3g} s", file=sys.stderr)
            results.append(result)

    seconds, shortfalls = solvers.build_tables(results)
    _print_table("Seconds, and fps_admm's peak memory beyond S", seconds, "{:.3g}")
    _print_table("Shortfall from the optimum, relative to optimum + k*rho", shortfalls, "{:.0e}")
    main = seconds[seconds.index.isin([case.name for case in MAIN_CASES])]
    sparse = main[main.p.isin(SUMMARY_SIZES) & (main.selected < main.p / 2)]
    summaries = {
        "Speed-up over the faster R package": main.get("speed-up", ()),
        "Time over one eigh, for sparse solutions at p from 1,500 to 4,100": sparse["of eigh"],
    }
    for title, ratios in summaries.items():
        if len(ratios):
            spread = f"from {min(ratios):.3g} to {max(ratios):.3g}"
            print(f"{title}: geometric mean {gmean(ratios):.3g}, {spread}.")
    if args.plot:
        plot.save_figure([run for run in results if run.case in main.index] or results, args.plot)


def _report_ratios(cases: list[Case], args: argparse.Namespace) -> None:
    results = []
    for ratio in _measure_ratios(cases, args):
        print(f"{ratio.task}: {ratio.seconds:.3g} s", file=sys.stderr)
        results.append(ratio)
    table = (
        pd.DataFrame(results)
        .set_index("task")
        .rename(columns={"reference_seconds": "reference seconds"})
    )
    table.insert(3, "ratio", table["seconds"] / table["reference seconds"])
    _print_table("Seconds, and peak memory beyond X", table, "{:.3g}")


def _measure_ratios(cases: list[Case], args: argparse.Namespace) -> Iterator[features.TimeRatio]:
    if not args.features:
        yield from (slow_calls if args.waits else ablations).measure_ratios(args.data)
        return
    yield features.time_small_problems(5 if args.quick else 41)
    for measure, default_names in (
        (features.time_problem_forms, FORM_CASES),
        (features.time_estimator_options, ESTIMATOR_CASES),
    ):
        for case in cases:
            if args.cases or case.name in default_names:
                yield from measure(case, case.load_rows(args.data))
    if args.data and not args.cases:
        yield from features.time_wide_fits("hsmm", load_dataset("hsmm", args.data))


def _print_table(title: str, table: pd.DataFrame, style: str) -> None:
    print(f"{title}\n{table.to_string(float_format=style.format, na_rep='-')}\n")
