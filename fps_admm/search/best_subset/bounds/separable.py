"""The form of every relaxation's dual bound: a constant, plus a score for each variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..problem import SubsetFamily, sum_largest


@dataclass(frozen=True, eq=False)
class SeparableBound:
    """Each subset's value is at most ``offset`` plus the scores of its free variables."""

    family: SubsetFamily
    offset: float
    scores: np.ndarray

    @cached_property
    def bound(self) -> float:
        """The bound on the whole family."""
        return float(self.offset + sum_largest(self.scores, self.family.count))

    def restrict_subsets(self, threshold: float) -> SubsetFamily:
        """Return the family less subsets bounded by ``threshold``. Requires ``bound > level``."""
        count, excess = self.family.count, self.bound - threshold
        if not 0 < count < len(self.scores):
            return self.family
        best_excluded, worst_included = np.partition(self.scores, [-count - 1, -count])[
            [-count - 1, -count]
        ]
        return self.family.restrict_subsets(
            force=self.scores - best_excluded >= excess, drop=worst_included - self.scores >= excess
        )


@dataclass(frozen=True, eq=False)
class RelaxationIterate:
    """One step towards a relaxation's optimum.

    Attributes
    ----------
    dual : Separable
        A valid bound at every iterate.
    primal : float
        An estimate of the optimum from below, for the stopping rule.
    memberships : ndarray
        The relaxed indicator of each free variable, from 0 to 1.
    start : object
        A warm start for the same relaxation on a subfamily.
    work : float
        The work of this step.
    """

    dual: SeparableBound
    primal: float
    memberships: np.ndarray
    start: Any
    work: float


class Relaxation(Protocol):
    """A convex relaxation that is solved by iteration."""

    def estimate_work(self, family: SubsetFamily) -> float:
        """Return an upper bound on the work of one step."""

    def iterate_bounds(
        self, family: SubsetFamily, start: Any = None
    ) -> Iterator[RelaxationIterate]:
        """Yield iterates indefinitely, for a family with ``0 < count < len(free)``."""
