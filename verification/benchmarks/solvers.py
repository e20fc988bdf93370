"""One solve of each case by each method, with one measure of suboptimality."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from subprocess import TimeoutExpired
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fps_admm
import fps_cvx
from fps_cvx.problem import Problem

from . import peers
from .cases import Case
from .sparse_pca import fit_sparse_pca, fit_sparse_pca_to_size
from .timing import measure_peak_megabytes, time_call

TIMEOUT_MARGIN = 10  # Seconds by which an R package may exceed the other.
TOLERANCES = (1e-2, 1e-3, 1e-5)  # Besides the default, for the plot of accuracy against time.


class SolverRun(NamedTuple):
    """One method on one case. ``shortfall`` is NaN for a method that solves another problem."""

    case: str
    method: str
    seconds: float
    shortfall: float = np.nan
    notes: dict[str, Any] | None = None


def evaluate_objective(S: np.ndarray, k: int, rho: float, H: np.ndarray) -> float:
    """Return the objective plus ``k*rho`` of H, projected onto the Fantope on its non-zero rows."""
    rows = np.flatnonzero(H.any(axis=1))
    block = np.ix_(rows, rows)
    feasible = fps_admm.project_fantope((H[block] + H[block].T) / 2, k)
    return Problem(k, rho).evaluate_objective(S[block], feasible)


def run_solvers(
    case: Case, X: np.ndarray, packages: Sequence[str], quick: bool
) -> Iterator[SolverRun]:
    """Time the methods on the centered rows X. ``quick`` runs only fps_admm and ``eigh``."""
    S, k, rho = X.T @ X / len(X), case.k, case.rho
    solve = partial(fps_admm.solve, S, k, rho)
    seconds, default_solution = time_call(solve)
    tolerance_runs = (
        {}
        if quick or not packages
        else {tol: time_call(partial(solve, tol=tol)) for tol in TOLERANCES}
    )
    # The least certified upper bound, so that no shortfall is understated.
    solutions = [default_solution, *(solution for _, solution in tolerance_runs.values())]
    upper_bound = min(solution.objective + solution.gap for solution in solutions) + k * rho

    def score_run(method: str, seconds: float, H: np.ndarray, rows: np.ndarray) -> SolverRun:
        objective = evaluate_objective(S[np.ix_(rows, rows)], k, rho, H)
        return SolverRun(case.name, method, seconds, 1 - objective / upper_bound)

    notes = {"p": len(S), "selected": len(default_solution.support), "rank": default_solution.rank}
    notes["MB"] = round(measure_peak_megabytes(solve))
    default_run = score_run("fps_admm", seconds, default_solution.block, default_solution.support)
    yield default_run._replace(notes=notes)
    for tol, (seconds, solution) in tolerance_runs.items():
        yield score_run(f"tol={tol:g}", seconds, solution.block, solution.support)
    yield SolverRun(case.name, "eigh", time_call(partial(np.linalg.eigh, S))[0])
    if quick:
        return

    if len(S) <= fps_cvx.MAX_SIZE["scs"]:
        seconds, solution = time_call(partial(fps_cvx.solve, S, k, rho, tol=1e-4))
        yield score_run("SCS", seconds, solution.block, solution.support)
    if case.includes_peers:
        alpha, _ = fit_sparse_pca_to_size(X, k, len(default_solution.support))
        yield SolverRun(case.name, "SparsePCA", time_call(partial(fit_sparse_pca, X, k, alpha))[0])
        rows = peers.screen_variables(S, k, rho)
        timeout = None
        for package in packages:  # Only the faster counts, so the slower one is timed out.
            with suppress(TimeoutExpired):
                seconds, H = peers.run_solver(package, S[np.ix_(rows, rows)], k, rho, timeout)
                timeout = seconds + TIMEOUT_MARGIN
                yield score_run(package, seconds, H, rows)


def build_tables(runs: Sequence[SolverRun]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each case: the seconds with their ratios, and the shortfalls."""
    frame = pd.DataFrame([run for run in runs if not run.method.startswith("tol")])
    seconds, shortfalls = (
        frame.pivot_table(column, "case", "method", sort=False).rename_axis(columns=None)
        for column in ("seconds", "shortfall")
    )
    seconds["of eigh"] = seconds["fps_admm"] / seconds["eigh"]
    if timed_peers := [package for package in peers.PACKAGES if package in seconds]:
        seconds["speed-up"] = seconds[timed_peers].min(axis=1) / seconds["fps_admm"]
    notes = pd.DataFrame.from_dict({run.case: run.notes for run in runs if run.notes}, "index")
    return notes.join(seconds).rename_axis("case"), shortfalls
