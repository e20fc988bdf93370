"""Stress test: solve hard generated problems, and verify each with a dense certificate."""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import fps_admm
from fps_cvx import Solution, certify

from .hard_inputs import StressProblem, generate_problem

MIN_CONVERGED_FRACTION = 0.995  # Below it, the sweep fails.


class SweepResult(NamedTuple):
    """The result of one problem. ``fault`` is empty if the certificate confirms it."""

    seed: int
    kind: str
    p: int
    converged: bool
    n_iter: int
    seconds: float
    fault: str


def find_fault(problem: StressProblem, solution: Solution, tol: float = 1e-4) -> str:
    """Return how the solution contradicts the dense certificate, or an empty string."""
    S, k, H = problem.S, problem.k, solution.H
    certificate = certify(S, k, solution.rho, H, solution.Z, **problem.options, tol=1.01 * tol)
    max_weight = 1.0 if solution.weights is None else solution.weights.max() ** 2
    scale = np.linalg.norm(S) + solution.rho * max_weight + solution.tau
    rounding = 1e-13 * max(k, 1) * scale
    if max(certificate.primal_residual, certificate.dual_residual) > 1e-10:
        return f"infeasible by {max(certificate.primal_residual, certificate.dual_residual):.2g}"
    if abs(certificate.objective - solution.objective) > rounding:
        return f"objective {solution.objective!r}, but H gives {certificate.objective!r}"
    if certificate.gap > solution.gap + rounding:
        return f"gap {solution.gap:.3g}, but Z gives {certificate.gap:.3g}"
    if solution.converged and not certificate.optimal and certificate.gap > rounding:
        return f"converged, with a gap of {certificate.gap / certificate.scale:.3g} times the scale"
    groups = np.arange(len(S)) if solution.groups is None else solution.groups
    allowed = np.sort(problem.options.get("support", np.arange(len(S))))
    if not np.array_equal(
        allowed[np.isin(groups[allowed], groups[H.any(axis=1)])], solution.support
    ):
        return "the support is not the groups of H's non-zero rows"
    return ""


def run_problem(seed: int, max_size: int) -> SweepResult:
    """Solve one problem at the solver's defaults, and verify the result."""
    problem, start_time = generate_problem(seed, max_size), time.perf_counter()
    identity = seed, problem.kind, len(problem.S)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", UserWarning)
            solution = problem.solve(fps_admm)
            seconds = time.perf_counter() - start_time
            fault = find_fault(problem, solution)
    except Exception as error:  # A crash is a fault, and the other problems still run.
        return SweepResult(
            *identity, False, 0, time.perf_counter() - start_time, f"crashed: {error!r}"
        )
    return SweepResult(*identity, solution.converged, solution.n_iter, seconds, fault)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("--count", type=int, default=3000, help="problems (default: 3000)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--largest", type=int, default=600, help="the largest p (default: 600)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")


def run_command(args: argparse.Namespace) -> int:
    """Print a row for each kind of problem, and each failure. Fail on any fault."""
    for option, minimum in (("count", 1), ("first", 0), ("largest", 2)):
        if (value := getattr(args, option)) < minimum:
            raise ValueError(f"--{option} must be at least {minimum}, got {value}.")
    seeds = range(args.first, args.first + args.count)
    pending = Parallel(args.jobs, return_as="generator")(
        delayed(run_problem)(seed, args.largest) for seed in seeds
    )
    table = pd.DataFrame(tqdm(pending, total=len(seeds), disable=None, leave=False))
    with_total = pd.concat([table, table.assign(kind="all")])
    summary = with_total.groupby("kind", sort=False).agg(
        problems=("seed", "size"),
        faults=("fault", lambda faults: (faults != "").sum()),
        converged=("converged", "sum"),
        median_iterations=("n_iter", "median"),
        slowest_seconds=("seconds", "max"),
    )
    print(summary.round(1).to_string())
    for row in table[(table.fault != "") | ~table.converged].itertuples():
        print(f"seed {row.seed} ({row.kind}, p = {row.p}): {row.fault or 'did not converge'}")
    return int((table.fault != "").any() or table.converged.mean() < MIN_CONVERGED_FRACTION)
