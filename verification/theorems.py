"""Check the results of Lei and Vu (2015), and of Lei's slides (2013), on computed instances."""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fps_cvx.checks import check_count

from .claims import select_claims
from .output import check_output_path, format_columns
from .results import ClaimResult, Measurement
from .runner import run_claims


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of ``theorems``."""
    add = parser.add_argument
    add(
        "ids",
        nargs="*",
        metavar="ID",
        help="only these claims, in detail: eq10, or thm1 for thm1.*",
    )
    add("--json", action="store_true", help="print every measurement as JSON, and no table")
    add("--full", action="store_true", help="run larger experiments, for some minutes")
    add("--jobs", type=int, metavar="N", help="processes (default: 1, or all cores with --full)")
    add("--report", type=Path, metavar="FILE.html", help="also write one page, with plots")
    add("--seed", type=int, default=0, help="of the random instances and samples (default: 0)")


def run_command(args: argparse.Namespace) -> int:
    """Run the checks, and return 1 if any failed."""
    claims, seed = select_claims(args.ids), check_count("--seed", args.seed, minimum=0)
    n_jobs = (-1 if args.full else 1) if args.jobs is None else check_count("--jobs", args.jobs)
    if args.report:
        check_output_path(args.report)
    results = run_claims(claims, full=args.full, seed=seed, n_jobs=n_jobs)
    if args.json:
        print(json.dumps([to_record(result) for result in results], indent=1, allow_nan=False))
    else:
        print("\n".join(format_results(results, detailed=bool(args.ids))))
    if args.report:
        from .report import render_report

        args.report.write_text(render_report(results, full=args.full, seed=seed), encoding="utf-8")
        print(f"Wrote {args.report}", file=sys.stderr)
    return int(not all(result.passed for result in results))


def format_results(results: list[ClaimResult], *, detailed: bool) -> Iterator[str]:
    """Yield the table, and then the details of each failure, or of every claim."""
    header = ["claim", "result", "as printed", "instances", "controls", "worst case", "of"]
    yield from format_columns([header, *map(_format_summary_row, results)], right=(3, 4))
    for result in results:
        if detailed or not result.passed:
            repaired = "" if result.claim.verdict == "true" else ", as repaired"
            yield f"\n{result.claim.id}{repaired}: {result.claim.statement}"
            rows = [
                _format_measurement_row(measurement)
                for measurement in result.measurements
                if detailed or not measurement.inequality.holds
            ]
            yield from (f"  {line}" for line in format_columns(rows))
            yield from (f"  error: {error}" for error in result.errors)
    if proved := [
        [result.claim.id, result.proof_summary] for result in results if result.proof_summary
    ]:
        yield "\nProved in exact or interval arithmetic (the other results are numerical):"
        yield from (f"  {line}" for line in format_columns(proved))
    failed = [result.claim.id for result in results if not result.passed]
    yield f"\n{len(results) - len(failed)} of {len(results)} checks passed."
    if failed:
        yield f"Failed: {', '.join(failed)}"
    if any(result.claim.verdict != "true" for result in results):
        yield "Where the printed statement is not simply true, the check is of a repaired one."


def to_record(result: ClaimResult) -> dict[str, Any]:
    """Return a claim's result as a JSON-serializable dict."""
    return {
        "id": result.claim.id,
        "statement": result.claim.statement,
        "verdict": result.claim.verdict,
        "passed": result.passed,
        "instances": result.instance_count,
        "attempted": result.attempted_count,
        "controls": result.control_count,
        "proved_instances": result.proved_instance_count,
        "counterexample_proved": result.counterexample_proved,
        "backends": result.backends,
        "errors": result.errors,
        "measurements": [
            {
                "role": measurement.role,
                "label": measurement.label,
                "value": _to_json_number(measurement.inequality.value),
                "relation": measurement.inequality.relation,
                "bound": _to_json_number(measurement.inequality.bound),
                "tol": measurement.inequality.tol,
                "holds": measurement.inequality.holds,
                "backend": measurement.backend,
            }
            for measurement in result.measurements
        ],
    }


def _format_summary_row(result: ClaimResult) -> list[str]:
    primary = result.primary_measurement
    return [
        result.claim.id,
        "pass" if result.passed else "FAIL",
        result.claim.verdict,
        f"{result.instance_count}/{result.attempted_count}",
        str(result.control_count or "-"),
        *([str(primary.inequality), primary.label] if primary else ["", ""]),
    ]


def _format_measurement_row(measurement: Measurement) -> list[str]:
    outcome = "holds" if measurement.inequality.holds else "FAILS"
    return [
        outcome,
        measurement.role,
        measurement.backend or "",
        str(measurement.inequality),
        measurement.label,
    ]


def _to_json_number(number: float) -> float | None:
    return number if math.isfinite(number) else None
