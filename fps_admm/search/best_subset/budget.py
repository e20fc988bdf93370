"""Work budgets. Work is estimated from array sizes, so that no result depends on the clock.

One unit of work is about a nanosecond on one core.
"""

from dataclasses import dataclass

from ...linalg.matrix import MAX_DENSE_SIZE


@dataclass(frozen=True)
class BoundSettings:
    """The sizes at which the bounds change method. None affects the validity of a bound."""

    max_enumerated_subsets: int = 100  # Evaluating this many costs as much as bounding them.
    max_spectral_variables: int = 48  # Up to this many, a node's spectral bound is tighter,
    max_spectral_ratio: int = 2  # and up to this multiple of the subset size.
    max_factor_entries: int = 20_000_000  # Of the covering bound's factor: 160 MB.
    max_factor_rank: int = 128  # From a block. The other eigenvalues are rounded up to the shift.
    max_block_size: int = MAX_DENSE_SIZE  # Of that block, whatever the budget.


DEFAULT_BOUND_SETTINGS = BoundSettings()


@dataclass(frozen=True)
class SearchBudget:
    """The starting points for each move of the local search, and the work for each bound."""

    start_count: int
    scan: float
    elimination: float
    relaxation: float
    branching: float
    settings: BoundSettings = DEFAULT_BOUND_SETTINGS


SEARCH_BUDGETS = {
    "quick": SearchBudget(64, scan=2e8, elimination=3e8, relaxation=1.2e9, branching=1e8),
    "tight": SearchBudget(256, scan=3.2e10, elimination=1e10, relaxation=8e9, branching=1e10),
}


@dataclass
class WorkBudget:
    """A counter of the remaining work."""

    remaining: float

    def try_consume(self, work: float) -> bool:
        """Subtract ``work`` if that much remains, and return whether it did."""
        if work > self.remaining:
            return False
        self.remaining -= work
        return True
