"""A claim is a statement, and the functions that test it and its negative controls."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.random import Generator

Role = Literal["conclusion", "control", "counterexample"]
Verdict = Literal["true", "loose", "needs a fix", "false"]
TestFunction = Callable[..., None]  # Takes a Check, and then the items of one case.
CaseFamily = Callable[[Generator, bool], Iterable[tuple[Any, ...]]]  # From (rng, full) to cases.


@dataclass(frozen=True)
class ClaimTest:
    """A test function, and the cases that it is run on."""

    role: Role
    function: TestFunction
    family: CaseFamily


@dataclass(frozen=True)
class Plot:
    """The figure that the report makes of a claim's curves."""

    title: str
    x: str
    y: str
    dashed: str | None  # What the curves' bounds or thresholds are, if they have any.
    caption: str
    log_x: bool = True
    log_y: bool = False


@dataclass(frozen=True)
class Claim:
    """A statement that holds, with the verdict on the corresponding printed statement.

    A ``random`` claim is a Monte Carlo experiment, and runs on fps_admm alone. Every other claim
    runs once on each back end.
    """

    id: str
    statement: str
    verdict: Verdict
    random: bool
    plot: Plot | None
    tests: list[ClaimTest] = field(default_factory=list)

    def add_control(self, function: TestFunction) -> TestFunction:
        """Add a test in which a hypothesis is violated and the conclusion fails."""
        self.tests.append(ClaimTest("control", function, make_fixed_family(())))
        return function

    def add_counterexample(self, function: TestFunction) -> TestFunction:
        """Add a test which shows that the printed statement is false, or not sharp."""
        self.tests.append(ClaimTest("counterexample", function, make_fixed_family(())))
        return function


def make_fixed_family(*cases: tuple[Any, ...]) -> CaseFamily:
    """Return the family of just these cases."""
    return lambda rng, full: cases


def define_claim(
    id: str,
    statement: str,
    family: CaseFamily | None = None,
    *,
    verdict: Verdict = "true",
    random: bool = False,
    plot: Plot | None = None,
) -> Callable[[TestFunction], Claim]:
    """Make a Claim of a function that tests its conclusion on each case of ``family``."""
    return lambda function: Claim(
        id,
        statement,
        verdict,
        random,
        plot,
        [ClaimTest("conclusion", function, family or make_fixed_family(()))],
    )
