"""The context of a claim's test: a solver, a seeded generator, and a record of measurements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest, nbinom

from fps_cvx import Solution

from ..backends import Backend
from ..models import Inequality, Instance, Witness, witness
from ..models.inequality import Relation
from ..models.matrices import compute_max_norm

ROUNDING_TOL = 1e-10  # For algebra on matrices with entries near 1.
VALUE_TOL = 1e-6  # For an optimal value.
MATRIX_TOL = 1e-5  # For an entry of H, whose error can be the square root of the gap.
VALUE_SOLVER_TOL = 1e-8  # The solvers' tol where only values matter, and H may be far from unique.
COARSE_SOLVER_TOL = 1e-5  # The solvers' tol where the error of H is statistical, and far larger.
MIN_LEVERAGE = 1e-10  # A variable is selected above this, so a leverage of 1e-9 is detected.
CONFIDENCE_LEVEL = 0.99  # Of each one-sided binomial bound.

Events = Sequence[Any] | np.ndarray  # Whether each draw had the event.


class UnmetHypothesis(Exception):
    """The case does not meet the claim's hypotheses, so it is not counted."""


@dataclass(frozen=True)
class Curve:
    """Measured points, optionally with a theorem's bound on each, or its threshold in x."""

    label: str
    x: ArrayLike
    y: ArrayLike
    bound: ArrayLike | None = None
    threshold: float | None = None
    panel: str = ""


@dataclass
class Check:
    """One run of one test, on one case and one back end."""

    backend: Backend
    rng: np.random.Generator
    full: bool
    used_solver: bool = False
    proved: bool = False
    measurements: list[tuple[str, Inequality]] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)

    def solve(self, S: np.ndarray, k: float, rho: float, **options: Any) -> Solution:
        """Solve (3), (4) or (22)."""
        self.used_solver = True
        return self.backend.run_solver("solve", S, k, rho, **options)

    def solve_constrained(self, S: np.ndarray, k: float, radius: float, **options: Any) -> Solution:
        """Solve (14)."""
        self.used_solver = True
        return self.backend.run_solver("solve_constrained", S, k, radius, **options)

    def solve_instance(self, instance: Instance) -> np.ndarray:
        """Return the solution of (3) for an instance."""
        return self.solve(instance.S, instance.k, instance.rho).H

    def build_witness(self, instance: Instance) -> Witness:
        """Build the witness on this back end's solution of (22)."""
        return witness(instance, self.solve)

    def is_support_recovered(self, S: np.ndarray, k: int, rho: float, J: np.ndarray) -> bool:
        """Return whether the solution of (3) has the support J. It is for Monte Carlo, on fps_admm.

        A tight solve decides, unless a coarse one exceeds the upper bound of (22) on J.
        """
        coarse = self.solve(S, k, rho, tol=COARSE_SOLVER_TOL)
        if not np.isin(coarse.support, J).all():
            restricted = self.solve(S, k, rho, support=J, tol=COARSE_SOLVER_TOL)
            if (
                coarse.objective
                > restricted.objective + restricted.gap + ROUNDING_TOL * compute_max_norm(S)
            ):
                return False
        return has_support(self.solve(S, k, rho, warm_start=coarse).H, J)

    def select_size(self, quick: int, full: int) -> int:
        """Return ``full`` in a run with --full, and otherwise ``quick``."""
        return full if self.full else quick

    def require_hypotheses(self, *hypotheses: object) -> None:
        """Skip the case, without counting it, unless all the hypotheses hold."""
        if not all(hypotheses):
            raise UnmetHypothesis

    def assert_inequality(self, label: str, inequality: Inequality) -> None:
        """Require an inequality."""
        self.measurements.append((label, inequality))

    def assert_relation(
        self, label: str, value: Any, relation: Relation, bound: Any, tol: float = VALUE_TOL
    ) -> None:
        """Require ``value relation bound``, up to ``tol`` unless the relation is strict."""
        self.assert_inequality(label, Inequality(float(value), relation, float(bound), tol))

    def assert_close(self, label: str, A: ArrayLike, B: ArrayLike, tol: float = MATRIX_TOL) -> None:
        """Require two arrays to agree, entry by entry."""
        self.assert_relation(
            f"{label}: largest difference", compute_max_norm(np.subtract(A, B)), "<=", tol, 0
        )

    def assert_different(self, label: str, A: ArrayLike, B: ArrayLike) -> None:
        """Require two arrays to be further apart than a solver's error."""
        self.assert_relation(
            f"{label}: largest difference", compute_max_norm(np.subtract(A, B)), ">", MATRIX_TOL
        )

    def assert_true(self, label: str, condition: object) -> None:
        """Require a Boolean condition."""
        self.assert_relation(f"{label} (1 is yes)", bool(condition), "=", 1, 0)

    def assert_proof(self, steps: dict[str, bool]) -> None:
        """Require the steps of a proof, in exact or interval arithmetic, of the whole case."""
        for label, holds in steps.items():
            self.assert_true(f"proved: {label}", holds)
        self.proved = True

    def record_proof(self, label: str, succeeded: bool) -> None:
        """Record a proof of the whole case if it succeeded. A failed one refutes nothing."""
        if succeeded:
            self.assert_proof({label: True})

    def assert_rejected(self, label: str, parameter: str, call: Callable[[], object]) -> None:
        """Require ``call()`` to raise a ValueError about ``parameter``."""
        message = ""
        try:
            call()
        except ValueError as error:
            message = str(error)
        self.assert_true(f"{label} is rejected", parameter in message.split())

    def assert_support(self, H: np.ndarray, J: ArrayLike, *, exactly: bool = True) -> None:
        """Require the support of H to be J, or to lie within it."""
        leverage, J = H.diagonal(), np.asarray(J)
        if exactly:
            self.assert_relation(
                "minimum leverage in the support", leverage[J].min(), ">", MIN_LEVERAGE
            )
        self.assert_relation(
            "maximum leverage outside",
            compute_max_norm(np.delete(leverage, J)),
            "<=",
            MIN_LEVERAGE,
            0,
        )

    def compute_draw_count(self, max_probability: float, event_count: int = 0) -> int:
        """Return a draw count that confirms ``max_probability`` despite ``event_count`` events."""
        return int(
            nbinom.ppf(CONFIDENCE_LEVEL, event_count + 1, max_probability) + event_count + 1
        ) * self.select_size(1, 3)

    def assert_probability_below(self, label: str, events: Events, max_probability: float) -> None:
        """Require the probability of an event to be at most ``max_probability``.

        With enough draws, the upper confidence bound must confirm that. With fewer, no outcome
        could, and the lower bound must not refute it.
        """
        side = (
            "upper"
            if _compute_confidence_bounds([False] * len(events))["upper"] <= max_probability
            else "lower"
        )
        self._assert_probability(label, events, side, "<=", max_probability)

    def assert_probability_above(self, label: str, events: Events, min_probability: float) -> None:
        """Require an event's lower confidence bound to exceed ``min_probability``."""
        self._assert_probability(label, events, "lower", ">", min_probability)

    def _assert_probability(
        self, label: str, events: Events, side: str, relation: Relation, bound: float
    ) -> None:
        frequency = f"{np.count_nonzero(events)} of {len(events)}"
        label = f"P({label}), seen {frequency}: {CONFIDENCE_LEVEL:.0%} {side} bound"
        self.assert_relation(label, _compute_confidence_bounds(events)[side], relation, bound, 0)


def has_support(H: np.ndarray, J: ArrayLike) -> bool:
    """Return whether the support of H is J."""
    return np.array_equal(np.flatnonzero(H.diagonal() > MIN_LEVERAGE), J)


def fit_power_law_exponent(x: ArrayLike, y: ArrayLike) -> float:
    """Return the exponent of the power law that fits y against x best."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


def _compute_confidence_bounds(events: Events) -> dict[str, float]:
    """Return the two one-sided Clopper-Pearson bounds."""
    test = binomtest(int(np.count_nonzero(events)), len(events))
    return dict(zip(("lower", "upper"), test.proportion_ci(2 * CONFIDENCE_LEVEL - 1), strict=True))
