"""Solve the same problems with ADMM, SCS and Clarabel, and check that they agree."""

import argparse
import csv
import sys
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Any

import numpy as np

from fps_admm.cli.input_options import READER_OPTIONS, add_reader_options, get_reader_options
from fps_cvx.checks import check_number, check_symmetric
from fps_cvx.problem import Problem

from .comparison import SOLVERS, Case, Comparison, compare_solvers
from .models import autoregressive, gaussian_covariance, spiked, toy
from .models.matrices import clear_diagonal, compute_max_norm
from .output import check_output_path, format_columns

CSV_COLUMNS = (
    *("problem", "form", "p", "k", "rho", "tau", "radius", "solver", "seconds", "objective", "gap"),
    *("converged", "distance", "selected", "extra", "missing", "agreed", "note", "penalty"),
    *("upper", "distance_bound", "proved_selected", "proved"),
)
MAX_TABLE_VARIABLES = 5000  # Of a data table. The certificate holds several p x p arrays.
FILE_OPTIONS = (
    *("k", "rho", "tau", "radius", "weights", "groups", "samples", "standardize"),
    *READER_OPTIONS,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of ``compare``."""
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="a square matrix S, with or without names (default: built-in problems)",
    )
    add("--tol", type=float, default=1e-6, help="every solver's relative gap (default: 1e-6)")
    add(
        "--rigorous",
        action="store_true",
        help="also prove an interval for the optimum, rounding included",
    )
    add("--csv", type=Path, metavar="OUT.csv", help="also write a row for each problem and solver")
    add = parser.add_argument_group("with FILE").add_argument
    add("-k", type=float, help="the trace of H (default: 2, or 1 for up to 2 variables)")
    add("--rho", type=float, help="default: half of the largest off-diagonal |S_ij|")
    add("--tau", type=float, help="solve (4), with this ridge penalty")
    add("--radius", type=float, help="solve (14), with this bound on |H|_1")
    add("--groups", type=int, nargs="+", metavar="G", help="each variable's group, as a number")
    add("--weights", type=float, nargs="+", metavar="W", help="one for each variable, or group")
    flag: dict[str, Any] = {"action": "store_true", "default": None}
    add("--samples", **flag, help="FILE is a data table, with samples in rows: use its covariance")
    add("--standardize", **flag, help="use the correlation matrix")
    add_reader_options(parser)  # The reader's error messages refer to these options.


def run_command(args: argparse.Namespace) -> int:
    """Compare the solvers, and return 1 if one of them is shown to be wrong."""
    tol = check_number("--tol", args.tol, strict=True)
    if args.csv:
        check_output_path(args.csv)
        if args.file and args.csv.exists() and args.csv.samefile(args.file):
            raise ValueError(f"--csv would overwrite the input, {args.file}. Name another file.")
    provided = [name for name in FILE_OPTIONS if getattr(args, name) not in (None, [])]
    if provided and not args.file:
        raise ValueError(
            f"The option {provided[0]} requires a FILE: the built-in problems are fixed."
        )

    comparisons = []
    for case in [load_case(args)] if args.file else iter_builtin_cases():
        comparisons.append(compare_solvers(case, tol, rigorous=args.rigorous))
        print("\n".join(format_comparison(comparisons[-1])), end="\n\n", flush=True)
    if args.csv:
        with args.csv.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, CSV_COLUMNS)
            writer.writeheader()
            writer.writerows(
                to_record(comparison, solver) for comparison in comparisons for solver in SOLVERS
            )
    failed = sum(bool(comparison.failures) for comparison in comparisons)
    print("Gaps are recomputed from H and Z. Distance and support are against the smallest gap.")
    if failed:
        print(f"FAIL on {failed} of {len(comparisons)}.")
    elif all(len(comparison.results) == 1 for comparison in comparisons):
        print("Only one solver ran. Its interval overlaps the one recomputed from its H and Z.")
    else:
        print("All certified intervals overlap.")
    return int(failed > 0)


def iter_builtin_cases() -> Iterator[Case]:
    """Yield problems of every form, and of sizes that rule out Clarabel and then SCS."""
    rng = np.random.default_rng(0)

    def draw_covariance(p: int) -> np.ndarray:
        return gaussian_covariance(spiked(p, rng.standard_normal((8, 2)), [6, 4]), 150, rng)

    S, noise = draw_covariance(20), rng.standard_normal((12, 12))
    yield Case("toy matrix", toy(0.02), 1, 0.004)
    yield Case("two spikes", S, 2, 0.2)
    yield Case("elastic net", S, 2, 0.2, tau=5.0)
    yield Case("l1 ball", S, 2, radius=4.0)
    yield Case("given support", S, 2, 0.2, support=list(range(0, 20, 2)))
    yield Case("fractional trace", S, 1.5, 0.2)
    yield Case("small units", 1e-8 * S, 2, 2e-9)
    yield Case("indefinite", noise + noise.T, 3, 1.0)
    yield Case("rank above k", autoregressive(12, 0.6, circular=True), 2, 0.1)
    yield Case("many solutions", toy(0), 1, 0.7)
    weights, groups_of_four = [0.0, *np.linspace(0.6, 1.8, 19)], [j // 4 for j in range(20)]
    yield Case("weights, one of them zero", S, 2, 0.2, weights=weights)
    yield Case("groups of four", S, 2, 0.15, groups=groups_of_four)
    interleaved_groups: dict[str, Any] = {
        "groups": [j**2 % 7 for j in range(20)],
        "weights": [1.0, 2.0, 0.5, 3.0],
    }
    yield Case("all options", S, 2, 0.15, tau=1.0, support=list(range(15)), **interleaved_groups)
    yield Case("80 variables", draw_covariance(80), 2, 0.25)
    yield Case("400 variables", draw_covariance(400), 2, 0.25)


def load_case(args: argparse.Namespace) -> Case:
    """Return the problem that the options state for the user's file."""
    for name in ("rho", "tau", "weights", "groups") if args.radius is not None else ():
        if getattr(args, name) is not None:
            raise ValueError(f"--radius states (14), which has no --{name}.")
    S, notes = read_matrix(args)
    k = (2 if len(S) > 2 else 1) if args.k is None else args.k
    rho = (
        compute_max_norm(clear_diagonal(S)) / 2
        if args.rho is None and args.radius is None
        else args.rho or 0.0
    )
    options = {name: getattr(args, name) for name in ("radius", "weights", "groups")}
    problem = Problem.from_arguments(len(S), k, rho, tau=args.tau or 0.0, **options)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    # The prefix prevents a spreadsheet from evaluating the name as a formula.
    return Case(f"file {args.file.name}", S, problem.k, problem.rho, problem.tau, **options)


def read_matrix(args: argparse.Namespace) -> tuple[np.ndarray, list[str]]:
    """Return the S of the user's file, and the reader's notes."""
    from fps_admm.covariance.kinds import estimate_covariance
    from fps_admm.files import read_table

    try:
        table = read_table(args.file, matrix=not args.samples, **get_reader_options(args))
    except ValueError as error:  # The reader's messages name --matrix, which here is the default.
        message = str(error).replace("--matrix needs", "S must be")
        message = message.replace("give --matrix", "drop --samples")
        if not args.samples and args.file.is_file():
            message += " If FILE is a data table and not S, add --samples to use its covariance."
        raise ValueError(message) from None
    S: Any = table.values
    notes = list(table.notes)
    if args.samples and S.shape[0] < 2:
        raise ValueError(f"{args.file}: It has only one sample, and a covariance needs two.")
    if args.samples or args.standardize:
        kind = "pearson" if args.samples else "precomputed"
        matrix = estimate_covariance(S, kind, bool(args.standardize)).matrix
        if len(matrix) > MAX_TABLE_VARIABLES:
            raise ValueError(
                f"{args.file}: Its {len(matrix):,} variables exceed the maximum of "
                f"{MAX_TABLE_VARIABLES:,} for a dense S. Use fantope fit, which also certifies its "
                "result."
            )
        S = matrix.to_dense()
        if constant := len(table.variables) - len(S):
            notes.append(f"Constant variables excluded: {constant}.")
    return check_symmetric("S", S)[0], notes


def to_record(comparison: Comparison, solver: str) -> dict[str, Any]:
    """Return one row of the CSV file."""
    case = comparison.case
    record = {"problem": case.name, "form": case.form.strip("()"), "p": len(case.S), "k": case.k}
    record |= {"rho": case.rho, "tau": case.tau, "radius": case.radius, "solver": solver}
    record |= {"agreed": not comparison.failures, "penalty": case.penalty}
    if solver not in comparison.results:
        return record | {"note": comparison.skipped.get(solver) or comparison.errors[solver]}
    result, (extra, missing) = comparison.results[solver], comparison.count_support_changes(solver)
    solution = result.solution
    tie = "one of many solutions" if solution.tied else ""
    return record | {
        "rho": solution.rho,
        "seconds": result.seconds,
        "objective": result.certificate.objective,
        "gap": result.certificate.gap,
        "converged": solution.converged,
        "distance": comparison.compute_distance(solver),
        "selected": len(solution.support),
        "upper": result.certificate.upper,
        "distance_bound": result.certificate.distance_bound,
        "proved_selected": len(result.certificate.proved_support),
        "proved": result.certificate.proved,
        "extra": extra,
        "missing": missing,
        "note": "did not converge" if not solution.converged else tie,
    }


def format_bound(value: float, digit_count: int, rounding: str) -> str:
    """Format ``value`` with a `decimal` rounding mode, so that the printed bound is still valid."""
    return f"{Context(digit_count, rounding).create_decimal(value):g}"


def format_comparison(comparison: Comparison) -> Iterator[str]:
    """Yield a heading, a line for each solver, and the failures."""
    case = comparison.case
    settings = {"p": len(case.S), "k": case.k, "rho": case.rho, "tau": case.tau, "R": case.radius}
    reported = ", ".join(f"{name} = {value:g}" for name, value in settings.items() if value)
    yield f"{case.name}: program {case.form}, {reported}" + (
        case.penalty and f", with {case.penalty}"
    )
    rows = [["solver", "seconds", "objective", "gap", "distance", "selected", "support", ""]]
    for solver in comparison.results:
        record = to_record(comparison, solver)
        changes = (
            f"+{record['extra']} -{record['missing']}"
            if record["extra"] or record["missing"]
            else "same"
        )
        distance, support = (
            ("-", "-") if solver == comparison.reference else (f"{record['distance']:.1e}", changes)
        )
        numbers = f"{record['seconds']:.3f}", f"{record['objective']:.9g}", f"{record['gap']:.1e}"
        rows.append([solver, *numbers, distance, str(record["selected"]), support, record["note"]])
    yield from (f"  {line}" for line in format_columns(rows, right=range(1, 7)))
    if comparison.rigorous:
        rows = [["solver", "proved interval", "distance bound", "proved selected"]]
        for solver, result in comparison.results.items():
            certificate = result.certificate
            lower = format_bound(certificate.objective, 12, ROUND_FLOOR)
            upper = format_bound(certificate.upper, 12, ROUND_CEILING)
            distance = format_bound(certificate.distance_bound, 2, ROUND_CEILING)
            rows.append(
                [solver, f"[{lower}, {upper}]", distance, str(len(certificate.proved_support))]
            )
        yield from (f"  {line}" for line in format_columns(rows, right=(2, 3)))
    yield from (f"  {solver} is {reason}" for solver, reason in comparison.skipped.items())
    yield from (f"  FAIL: {fault}" for fault in comparison.failures)
