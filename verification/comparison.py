"""One problem, solved by each solver, and checked by the same dense certificate."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import fps_admm
import fps_cvx
from fps_cvx import Certificate, ConvergenceWarning, Solution, TieWarning

SOLVERS = ("admm", "scs", "clarabel")
RELATIVE_ROUNDING = 1e-12  # Of an objective, relative to the size of its terms.


@dataclass(frozen=True, eq=False)
class Case:
    """A problem: (3), or (4) with ``tau``, or (14) with ``radius``, or (22) with ``support``.

    Any of them but (14) may have ``weights`` and ``groups``.
    """

    name: str
    S: np.ndarray
    k: float
    rho: float = 0.0
    tau: float = 0.0
    radius: float | None = None
    support: list[int] | None = None
    weights: Sequence[float] | None = None
    groups: Sequence[int] | None = None

    @property
    def options(self) -> dict[str, Any]:
        """What ``solve`` and ``certify`` take beside S, k and rho."""
        return {name: getattr(self, name) for name in ("tau", "support", "weights", "groups")}

    @property
    def penalty(self) -> str:
        """What the penalty has beyond the paper's."""
        provided = (name for name in ("weights", "groups") if getattr(self, name) is not None)
        return " and ".join(provided)

    @property
    def form(self) -> str:
        """The program's number in the paper."""
        if self.radius is not None:
            return "(14)"
        return "(22)" if self.support else "(4)" if self.tau else "(3)"

    @property
    def size(self) -> int:
        """How many variables a solver sees."""
        return len(self.support or self.S)

    def solve(self, solver: str, tol: float) -> Solution:
        """Return one solver's solution."""
        package: Any = fps_admm if solver == "admm" else fps_cvx
        options: dict[str, Any] = (
            {"tol": tol} if solver == "admm" else {"tol": tol, "solver": solver}
        )
        if self.radius is not None:
            return package.solve_constrained(self.S, self.k, self.radius, **options)
        return package.solve(self.S, self.k, self.rho, **self.options, **options)

    def certify(self, solution: Solution, tol: float, rigorous: bool) -> Certificate:
        """Certify a solution's H and Z for this problem, ignoring the one that it records."""
        rho = self.rho if self.radius is None else solution.rho
        form: dict[str, Any] = self.options | {"radius": self.radius, "rigorous": rigorous}
        return fps_cvx.certify(self.S, self.k, rho, solution.H, solution.Z, tol=tol, **form)


@dataclass(frozen=True, eq=False)
class SolverResult:
    """A solver's solution, its wall time, and the certificate recomputed from its H and Z."""

    solution: Solution
    seconds: float
    certificate: Certificate


@dataclass
class Comparison:
    """Each solver's result on one case, or the reason why it has none."""

    case: Case
    rigorous: bool = False
    results: dict[str, SolverResult] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def reference(self) -> str:
        """The solver with the smallest recomputed gap. The others are measured against it."""
        return min(self.results, key=lambda solver: self.results[solver].certificate.gap)

    def compute_distance(self, solver: str) -> float:
        """Return the Frobenius distance from a solver's H to the reference's."""
        candidate, reference = (self.results[name].solution for name in (solver, self.reference))
        return float(np.linalg.norm(candidate.H - reference.H))

    def count_support_changes(self, solver: str) -> tuple[int, int]:
        """Return how many variables a solver adds to the reference's support, and drops."""
        candidate, reference = (
            set(self.results[name].solution.support) for name in (solver, self.reference)
        )
        return len(candidate - reference), len(reference - candidate)

    @property
    def failures(self) -> list[str]:
        """The evidence that a solver is wrong. Reported non-convergence is not a failure."""
        failures = [f"{solver} failed: {error}" for solver, error in self.errors.items()]
        # Recomputed intervals hold the optimum whatever a solver did, so they cannot miss each
        # other. The intervals under test are those that the solvers report.
        intervals = {}
        for solver, result in self.results.items():
            reported, certificate = result.solution, result.certificate
            intervals[f"{solver}'s"] = reported.objective, reported.objective + reported.gap
            intervals[f"that recomputed for {solver}"] = certificate.objective, certificate.upper
            if self.rigorous and not certificate.proved:
                failures.append(f"the proof failed for {solver}")
            elif not certificate.feasible:
                failures.append(f"{solver} returned a point that is not feasible")
            elif reported.converged and not certificate.optimal:
                failures.append(
                    f"{solver} claims to have converged, but its gap is {certificate.gap:.2g}"
                )
        if intervals:
            high = max(intervals, key=lambda name: intervals[name][0])
            low = min(intervals, key=lambda name: intervals[name][1])
            separation, case = intervals[high][0] - intervals[low][1], self.case
            objective_scale = case.k * (np.linalg.norm(case.S) + case.rho + case.tau)
            if not separation <= RELATIVE_ROUNDING * max(objective_scale, abs(intervals[high][0])):
                failures.append(
                    f"the intervals do not overlap: {high} lies {separation:.2g} above {low}"
                )
        return failures


def compare_solvers(case: Case, tol: float, *, rigorous: bool = False) -> Comparison:
    """Solve a case with each solver that its size allows."""
    comparison = Comparison(case, rigorous)
    for solver in SOLVERS:
        limit = fps_cvx.MAX_SIZE.get(solver, case.size)
        if case.size > limit:
            comparison.skipped[solver] = (
                f"skipped: {case.size} variables exceed its limit of {limit}"
            )
            continue
        try:
            with warnings.catch_warnings():  # The solution records both.
                warnings.simplefilter("ignore", TieWarning)
                warnings.simplefilter("ignore", ConvergenceWarning)
                Case("warm-up", np.array([[2, 1, 0], [1, 2, 1], [0, 1, 1.0]]), 1, 0.1).solve(
                    solver, 1e-3
                )
                start = time.perf_counter()
                solution = case.solve(solver, tol)
                seconds = time.perf_counter() - start
            # Twice tol, as the certificate's scale may differ a little from the solver's.
            comparison.results[solver] = SolverResult(
                solution, seconds, case.certify(solution, 2 * tol, rigorous)
            )
        except Exception as error:
            comparison.errors[solver] = f"{type(error).__name__}: {error}"
    return comparison
