"""Branch and bound for one component, by Cholesky elimination.

No subset J has a value above t if ``M = t*I - S`` is positive definite on every J. A variable
that is forced in is eliminated exactly: the rest of J must be definite in the Schur complement.
A family is pruned once weights x make M diagonally dominant on each of its subsets, which is
when each ``M_ii*x_i`` exceeds the largest ``|M_ij|*x_j`` that fit in one. The best x is a Perron
vector, found by power iteration. The relaxation is `fps_cvx.subsets.maximize_dominance_margin`.

Eliminating a few members of a group leaves a complement close to rank one, for which this test
is exact. So real data often needs only tens of nodes.
"""

from dataclasses import dataclass

import numpy as np

from ..budget import WorkBudget
from ..problem import SubsetFamily, SubsetProblem, sum_largest

POWER_ITERATIONS = 2  # For each node, from its parent's weights.
DAMPING = 0.2  # Without it, the weights of a pair or a star oscillate.
MAX_BISECTIONS = 6  # Bisections of the gap, if it cannot be closed.


@dataclass(frozen=True, eq=False)
class Node:
    """A family, the Cholesky factor of its forced variables in its free columns, and weights."""

    family: SubsetFamily
    factor: np.ndarray
    weights: np.ndarray


def estimate_node_work(m: int) -> float:
    """Return the work of a node with m free variables."""
    return 8e4 + 12 * m**2


def run_elimination(
    problem: SubsetProblem, family: SubsetFamily, bound: float, budget: WorkBudget
) -> float:
    """Return ``bound`` lowered for the family. Better subsets update the incumbent."""
    S, total_work = problem.get_block(family.variables), budget.remaining
    unresolved_threshold = -np.inf
    for attempt in range(MAX_BISECTIONS + 1):
        attempt_budget = WorkBudget(total_work / 2 / MAX_BISECTIONS if attempt else total_work / 2)
        budget.remaining -= attempt_budget.remaining
        threshold = (
            (max(unresolved_threshold, problem.threshold) + bound) / 2
            if attempt
            else problem.threshold
        )
        while (
            subset := find_exceeding_subset(S, family, threshold, attempt_budget)
        ) is not None and len(subset):
            problem.update_incumbent(family.variables[subset])
            threshold = max(threshold, problem.threshold)
        budget.remaining += attempt_budget.remaining
        if subset is None:
            unresolved_threshold = threshold
        else:
            bound = threshold
        if bound <= problem.threshold:
            break
    return bound


def find_exceeding_subset(
    S: np.ndarray, family: SubsetFamily, threshold: float, budget: WorkBudget
) -> np.ndarray | None:
    """Return a subset whose value reaches ``threshold``, or an empty array if there is none.

    S is the block on the family's variables, and the subset holds indices into it. The result is
    None if ``budget`` is exhausted first.
    """
    indices = np.arange(len(S))
    size, forced_count = len(family.forced) + family.count, len(family.forced)
    stack = [Node(SubsetFamily(indices[:0], indices, size), np.zeros((0, len(S))), np.ones(len(S)))]
    while stack:
        node = stack.pop()
        free, count, factor = node.family.free, node.family.count, node.factor
        if len(free) < count:
            continue
        if not budget.try_consume(estimate_node_work(len(free))):
            return None
        entries = S[np.ix_(free, free)] + factor.T @ factor  # M is threshold*I minus this.
        pivots = threshold - entries.diagonal()
        if len(node.family.forced) < forced_count:
            j = 0
        elif pivots.min() > 0:
            weights, candidate_mask = check_dominance(np.abs(entries), pivots, node.weights, count)
            node = Node(node.family, factor, weights)
            if candidate_mask is None:
                continue
            if not candidate_mask.all():
                stack.append(_drop_variables(node, ~candidate_mask))
                continue
            j = int((weights**2 * pivots).argmax())
            stack.append(_drop_variables(node, np.arange(len(free)) == j))
        else:
            j = int(pivots.argmin())
        if pivots[j] <= 0:  # Adding variables to these cannot lower their value.
            priority = np.zeros(len(S))
            priority[free] = node.weights
            priority[:forced_count] = priority[free[j]] = np.inf
            return node.family.select_top_scoring(priority)
        stack.append(_force_variable(node, j, entries[j] / np.sqrt(pivots[j])))
    return indices[:0]


def check_dominance(
    entries: np.ndarray, pivots: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return improved weights, and a mask of the variables that an indefinite subset may hold.

    The mask is None if the weights prove that there is no such subset.
    """
    np.fill_diagonal(entries, 0.0)
    for _ in range(POWER_ITERATIONS):
        ratios = sum_largest(entries * weights, count - 1) / pivots
        if (ratios < weights).all():
            return weights, None
        weights = ratios + DAMPING * weights
        weights = weights / weights.max() + 1e-9

    # On any count - 1 variables, M is at least diag(slack). One more variable keeps it definite
    # if its pivot stays positive against that.
    slack = pivots - sum_largest(entries * weights, count - 2) / weights
    if slack.min() <= 0:
        return weights, np.ones(len(weights), bool)
    return weights, sum_largest(entries / slack * entries, count - 1) >= pivots


def _drop_variables(node: Node, dropped: np.ndarray) -> Node:
    family = node.family.restrict_subsets(np.zeros(len(dropped), bool), dropped)
    return Node(family, node.factor[:, ~dropped], node.weights[~dropped])


def _force_variable(node: Node, j: int, row: np.ndarray) -> Node:
    others = np.arange(len(row)) != j
    family = node.family.restrict_subsets(~others, np.zeros(len(row), bool))
    return Node(family, np.vstack([node.factor, row])[:, others], node.weights[others])
