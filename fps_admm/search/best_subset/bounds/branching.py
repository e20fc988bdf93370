"""Best-first branch and bound for any k, within limits on work and memory."""

import heapq
import math
from dataclasses import dataclass, replace
from itertools import combinations, count
from typing import Self

import numpy as np

from ..budget import BoundSettings, WorkBudget
from ..problem import SubsetFamily, SubsetProblem
from .covering import CoveringRelaxation
from .separable import Relaxation, RelaxationIterate, SeparableBound
from .spectral import SpectralRelaxation

SPECTRAL_STEPS, COVERING_STEPS = 3, 12  # For each node, from its parent's solution.
NODE_TOLERANCE = 0.2
MAX_STORED_ENTRIES = 40_000_000  # In all open nodes: 320 MB.


@dataclass(frozen=True, eq=False)
class Node:
    """A family, a bound on it, and the last step of the relaxation that gave the bound."""

    family: SubsetFamily
    bound: float
    last_iterate: RelaxationIterate | None = None

    def apply_bound(self, dual: SeparableBound, threshold: float) -> Self:
        """Return the node with ``dual`` applied, less subsets bounded by ``threshold``."""
        family = dual.restrict_subsets(threshold) if dual.bound > threshold else self.family
        return replace(self, family=family, bound=min(self.bound, dual.bound))


def tighten_bound(
    node: Node,
    relaxation: Relaxation,
    threshold: float,
    budget: WorkBudget,
    max_steps: int,
    tol: float,
) -> Node:
    """Return the node with the relaxation's bound applied.

    The iteration stops once the bound's distance from the relaxation's optimum is at most
    ``tol`` times its distance from ``threshold``.
    """
    family, best = node.family, None
    iterates = relaxation.iterate_bounds(family, node.last_iterate and node.last_iterate.start)
    for _ in range(max_steps):
        if budget.remaining < relaxation.estimate_work(family):
            break
        step = next(iterates)
        budget.remaining -= step.work
        if best is None or step.dual.bound < best.dual.bound:
            best = step
        excess = best.dual.bound - threshold
        if excess <= 0 or best.dual.bound - step.primal <= tol * excess:
            break
    return (
        node if best is None else replace(node.apply_bound(best.dual, threshold), last_iterate=best)
    )


def run_branch_and_bound(
    problem: SubsetProblem,
    root: Node,
    covering: CoveringRelaxation | None,
    budget: WorkBudget,
    settings: BoundSettings,
) -> float:
    """Return a bound on the root's family. Better subsets update the incumbent."""
    spectral, counter = SpectralRelaxation(problem), count()
    heap = [(-root.bound, next(counter), root)]
    # A node keeps four numbers for each variable, and the covering's P.
    max_node_count = MAX_STORED_ENTRIES // (
        4 * len(root.family.free) + (covering.A.shape[1] ** 2 if covering else 0)
    )
    while heap and heap[0][2].bound > problem.threshold:
        node = heap[0][2]
        relaxation: Relaxation = spectral
        max_steps = SPECTRAL_STEPS
        if covering and len(node.family.variables) > max(
            settings.max_spectral_variables, settings.max_spectral_ratio * problem.size
        ):
            relaxation, max_steps = covering, COVERING_STEPS
        if (
            budget.remaining < 2 * relaxation.estimate_work(node.family)
            or len(heap) > max_node_count
        ):
            return node.bound
        heapq.heappop(heap)
        if try_enumeration(problem, node.family, budget, settings):
            continue
        for subfamily in _split_family(problem, node):
            if not try_enumeration(problem, subfamily, budget, settings):
                child = replace(node, family=subfamily)
                child = tighten_bound(
                    child, relaxation, problem.threshold, budget, max_steps, NODE_TOLERANCE
                )
                if child.bound > problem.threshold:
                    heapq.heappush(heap, (-child.bound, next(counter), child))
    return problem.threshold


def try_enumeration(
    problem: SubsetProblem, family: SubsetFamily, budget: WorkBudget, settings: BoundSettings
) -> bool:
    """Evaluate every subset of a small family, and return whether it was small enough."""
    free_count, forced_count = len(family.free), len(family.forced)
    if family.count in (0, free_count):
        budget.remaining -= 5e4 + 50 * problem.size**2
        problem.update_incumbent(family.variables[: problem.size])
        return True
    limit = settings.max_enumerated_subsets
    if free_count > limit or (subset_count := math.comb(free_count, family.count)) > limit:
        return False
    budget.remaining -= 5e4 + subset_count * 50 * problem.size**2
    chosen = combinations(range(forced_count, forced_count + free_count), family.count)
    J = np.array([(*range(forced_count), *combination) for combination in chosen])
    variables = family.variables
    values = problem.evaluate_blocks(problem.get_block(variables)[J[:, :, None], J[:, None, :]])
    if values.max() > problem.value:
        problem.update_incumbent(variables[J[values.argmax()]])
    return True


def _split_family(problem: SubsetProblem, node: Node) -> tuple[SubsetFamily, SubsetFamily]:
    """Branch on a variable of large variance and fractional membership: in, then out."""
    family, priority = node.family, np.abs(problem.diagonal[node.family.free])
    if node.last_iterate:
        memberships = node.last_iterate.memberships[
            np.searchsorted(node.last_iterate.dual.family.free, family.free)
        ]
        priority = (priority + problem.tolerance) * memberships * (1.01 - memberships)
    chosen, empty_mask = (
        np.arange(len(priority)) == priority.argmax(),
        np.zeros(len(priority), bool),
    )
    return family.restrict_subsets(chosen, empty_mask), family.restrict_subsets(empty_mask, chosen)
