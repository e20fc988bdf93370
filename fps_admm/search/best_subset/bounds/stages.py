"""The upper bound on the best subset: a sequence of bounds, within a fixed work budget."""

import math
from dataclasses import replace

from ..budget import SearchBudget, WorkBudget
from ..problem import SubsetProblem
from .branching import Node, run_branch_and_bound, tighten_bound, try_enumeration
from .covering import CoveringRelaxation
from .elimination import estimate_node_work, run_elimination
from .factor import build_covering_relaxation
from .rows import (
    bound_row_norms,
    compute_row_bound,
    compute_row_norms,
    estimate_scan_work,
)
from .separable import Relaxation, SeparableBound
from .spectral import SpectralRelaxation

MAX_ROOT_STEPS = 60  # Of a relaxation, at the root.
ROOT_TOLERANCE = 0.005
MAX_INITIAL_SCAN_WORK = 1e9
MIN_SCAN_GAP = 0.15  # The row bound seldom gives a smaller gap, so a full scan needs a larger one.
MIN_ELIMINATION_NODES = 10  # Elimination starts only if the budget covers this many nodes.
MAX_ELIMINATION_SIZE = 3200  # It stores five square arrays, 410 MB.
# Above this size, branching cannot compensate for a relaxation whose gap is this many times
# that of another bound.
MAX_GAP_RATIO, MAX_BRANCHING_SIZE = 3, 200
MAX_SPECTRAL_RATIO = 8  # Above this multiple of the subset size, the covering bound is tighter.


def compute_upper_bound(problem: SubsetProblem, budget: SearchBudget) -> float:
    """Return an upper bound on the value of every subset.

    The problem's incumbent may improve. The bound is valid for any incumbent: that serves only to
    prune subsets that are no better, and the result is never below its value.
    """
    bound = _BoundPipeline(problem, budget).run_stages()
    return max(bound, problem.threshold) + problem.tolerance


class _BoundPipeline:
    """Stages, cheapest first. Each may lower the root's bound, and restrict its family."""

    def __init__(self, problem: SubsetProblem, budget: SearchBudget) -> None:
        self.problem, self.root = problem, Node(problem.family, math.inf)
        self.scan_work_limit, self.relaxation_budget = budget.scan, WorkBudget(budget.relaxation)
        self.elimination_budget = WorkBudget(budget.elimination)
        self.branching_budget, self.settings = WorkBudget(budget.branching), budget.settings
        self.covering: CoveringRelaxation | None = None

    def run_stages(self) -> float:
        problem = self.problem
        # Elimination comes twice, since a family that was too large for it may have shrunk.
        stages = (
            self.apply_trace_bound,
            self.apply_row_bound,
            self.apply_elimination,
            self.apply_covering_bound,
            self.apply_full_row_scan,
            self.apply_elimination,
            self.apply_spectral_bound,
            self.apply_branching,
        )
        for stage in stages:
            if try_enumeration(problem, self.root.family, self.branching_budget, self.settings):
                return problem.threshold
            stage()
            if self.root.bound <= problem.threshold:
                break
        return self.root.bound

    def apply_trace_bound(self) -> None:
        """Bound a subset by its trace, which with as many components as variables is its value."""
        problem, family, diagonal = self.problem, self.root.family, self.problem.diagonal
        if problem.is_positive_semidefinite or problem.k == problem.size:
            problem.update_incumbent(family.select_top_scoring(diagonal))
            self._apply_bound(
                SeparableBound(family, diagonal[family.forced].sum(), diagonal[family.free])
            )

    def apply_row_bound(self) -> None:
        """Apply the row bound, from a scan of S if that is cheap."""
        problem, family = self.problem, self.root.family
        if not self._try_row_scan(MAX_INITIAL_SCAN_WORK):
            self._apply_bound(compute_row_bound(problem, family, bound_row_norms(problem, family)))

    def apply_full_row_scan(self) -> None:
        """Scan S with the full scan budget, if the relative gap is still large."""
        if self.root.bound - self.problem.value > MIN_SCAN_GAP * abs(self.problem.value):
            self._try_row_scan(math.inf)

    def apply_elimination(self) -> None:
        root, budget, m = self.root, self.elimination_budget, len(self.root.family.variables)
        if (
            self.problem.k == 1
            and m <= MAX_ELIMINATION_SIZE
            and budget.remaining >= MIN_ELIMINATION_NODES * estimate_node_work(m)
        ):
            bound = run_elimination(self.problem, root.family, root.bound, budget)
            self.root, budget.remaining = replace(root, bound=bound), 0.0

    def apply_covering_bound(self) -> None:
        self.covering = build_covering_relaxation(
            self.problem, self.relaxation_budget, self.settings
        )
        if self.covering:
            self._apply_relaxation(self.covering)

    def apply_spectral_bound(self) -> None:
        if (
            not self.covering
            or len(self.root.family.free) <= MAX_SPECTRAL_RATIO * self.problem.size
        ):
            self._apply_relaxation(SpectralRelaxation(self.problem))

    def apply_branching(self) -> None:
        root, threshold = self.root, self.problem.threshold
        is_loose = (
            root.last_iterate
            and root.last_iterate.dual.bound - threshold > MAX_GAP_RATIO * (root.bound - threshold)
        )
        if is_loose and len(root.family.free) > MAX_BRANCHING_SIZE:
            return
        bound = run_branch_and_bound(
            self.problem, self.root, self.covering, self.branching_budget, self.settings
        )
        self.root = replace(self.root, bound=bound)

    def _try_row_scan(self, max_work: float) -> bool:
        """Scan S for the row bound, at most once and within ``max_work``. Return whether it ran."""
        problem, family = self.problem, self.root.family
        work = estimate_scan_work(problem) * len(family.variables) ** 2
        if work > min(max_work, self.scan_work_limit):
            return False
        self._apply_bound(compute_row_bound(problem, family, compute_row_norms(problem, family)))
        self.scan_work_limit = 0.0
        return True

    def _apply_relaxation(self, relaxation: Relaxation) -> None:
        threshold = self.problem.threshold
        self.root = tighten_bound(
            self.root, relaxation, threshold, self.relaxation_budget, MAX_ROOT_STEPS, ROOT_TOLERANCE
        )

    def _apply_bound(self, dual: SeparableBound) -> None:
        self.root = self.root.apply_bound(dual, self.problem.threshold)
