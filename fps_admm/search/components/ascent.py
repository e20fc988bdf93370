"""Projected gradient ascent on the adjusted variance, for a batch of starting points at once.

With ``V S V' = L D L'`` and L unit lower triangular, D holds the components' adjusted variances.
The objective is the trace of D, and half its gradient in V is ``W'W V S``, where W is the inverse
of L. A step truncates that gradient, so that with one component it is a truncated power step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from ...linalg.matrix import DenseMatrix, SymmetricMatrix
from ..adjusted_variance import factor_score_covariance
from ..truncated_power import find_largest_indices, normalize_rows

type Projection = Callable[[np.ndarray], np.ndarray]  # From any rows to the nearest feasible ones.

MAX_ITERATIONS = 100
# A start is pruned if this many iterations at its last gain would not reach the best objective.
PRUNING_HORIZON = 10
ROUNDING_TOLERANCE = 1e-13  # The relative error of a sum of variances.
TIE_TOLERANCE = 1e-9  # A swap that changes each variance by a smaller fraction is a tie.
MAX_REFIT_BLOCK_SIZE = 4000  # The largest dense block of S on which loadings are refitted.
MAX_REFIT_ITERATIONS = 2000
MAX_IMPLICIT_REFIT_ITERATIONS = 100  # For an implicit S, where each is a pass over the data.
REFIT_TOLERANCE = 1e-10  # On the largest change of a loading.


@dataclass(eq=False)
class ComponentBatch:
    """Several sets of k components, with their gradients and adjusted variances.

    Attributes
    ----------
    V, gradient : ndarray of shape (count, k, p)
    variances : ndarray of shape (count, k)
        All zero for a set in which some component has no adjusted variance.
    """

    V: np.ndarray
    gradient: np.ndarray
    variances: np.ndarray

    @classmethod
    def from_loadings(cls, S: SymmetricMatrix, V: np.ndarray) -> Self:
        """Evaluate each set of loadings in V."""
        products = S.multiply_rows(V.reshape(-1, len(S))).reshape(V.shape)
        covariances = products @ V.mT
        W, variances = np.zeros(covariances.shape), np.zeros(V.shape[:2])
        for i, covariance in enumerate(covariances):
            factor = factor_score_covariance(covariance)
            inverse, is_singular = dtrtri(factor, lower=True)
            if not is_singular:
                roots = factor.diagonal()
                W[i], variances[i] = roots[:, None] * inverse, roots**2
        return cls(V, (W.mT @ W) @ products, variances)

    @property
    def objectives(self) -> np.ndarray:
        """The total adjusted variance of each set."""
        return self.variances.sum(axis=1)

    def __getitem__(self, indices: np.ndarray) -> Self:
        return type(self)(self.V[indices], self.gradient[indices], self.variances[indices])

    def __setitem__(self, indices: np.ndarray, other: Self) -> None:
        self.V[indices], self.gradient[indices] = other.V, other.gradient
        self.variances[indices] = other.variances

    def compute_direction(self, damping: np.ndarray) -> np.ndarray:
        """Return the gradient plus a proximal term, weighted by each set's ``damping``."""
        if not damping.any():
            return self.gradient
        return self.gradient + (damping[:, None] * self.variances)[..., None] * self.V


def run_ascent(
    S: SymmetricMatrix, V: np.ndarray, project: Projection, sizes: np.ndarray, tol: float
) -> ComponentBatch:
    """Improve each set in V until a step gains less than ``tol`` times its smallest variance.

    Components of equal ``sizes`` may be reordered.
    """
    batch = ComponentBatch.from_loadings(S, V.copy())
    damping, active = np.zeros(len(V)), np.flatnonzero(batch.objectives > 0)
    for _ in range(MAX_ITERATIONS):
        if not len(active):
            break
        current = batch[active]
        loadings = project(current.compute_direction(damping[active]))
        # After a rejected step the order is kept, in case the new order was the cause.
        undamped = damping[active] == 0
        loadings[undamped] = _sort_by_variance(
            loadings[undamped], current.variances[undamped], sizes
        )
        proposed = ComponentBatch.from_loadings(S, loadings)
        gains = proposed.objectives - current.objectives
        is_accepted = gains > 0
        batch[active[is_accepted]] = proposed[is_accepted]
        damping[active] = np.where(is_accepted, damping[active] // 2, 2 * damping[active] + 1)
        min_gains = tol * current.variances.min(axis=1) + ROUNDING_TOLERANCE * current.objectives
        required_gains = (batch.objectives.max() - batch.objectives[active]) / PRUNING_HORIZON
        active = active[np.abs(gains) > np.maximum(min_gains, required_gains)]
    return batch


def _sort_by_variance(V: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Sort each set's components by descending variance, among those of equal ``sizes``.

    Shared variance is attributed to the earlier of two adjacent components, and their sum is
    larger when that is the one of larger variance.
    """
    order = np.empty(variances.shape, int)
    order[:, np.argsort(sizes, kind="stable")] = np.lexsort(
        (-variances.astype(np.float32), np.broadcast_to(sizes, variances.shape))
    )
    return V[np.arange(len(V))[:, None], order]


def refit_loadings(
    S: SymmetricMatrix, V: np.ndarray, nonnegative: bool, max_iterations: int | None = None
) -> np.ndarray:
    """Return the loadings of maximum adjusted variance on the support of each row of V.

    With ``max_iterations``, only that many steps are taken, and no block of S is stored for them.
    """
    variables = np.flatnonzero(V.any(axis=0))
    if max_iterations is None:
        S, variables = _restrict_matrix(S, variables)
        max_iterations = MAX_REFIT_ITERATIONS if S.is_dense else MAX_IMPLICIT_REFIT_ITERATIONS
    else:
        S = S.take(variables)
    support_mask = V[:, variables] != 0
    current, damping = ComponentBatch.from_loadings(S, V[None, :, variables]), np.zeros(1)
    for _ in range(max_iterations):
        G = support_mask * current.compute_direction(damping)
        loadings = normalize_rows(np.maximum(G, 0.0) if nonnegative else G)
        proposed = ComponentBatch.from_loadings(S, loadings)
        if np.abs(proposed.V - current.V).max() <= REFIT_TOLERANCE:
            break
        if proposed.objectives[0] >= (1 - ROUNDING_TOLERANCE) * current.objectives[0]:
            current = proposed
        else:
            damping = 2 * damping + 0.5
    result = np.zeros(V.shape)
    result[:, variables] = current.V[0]
    return result


def find_tied_variables(S: SymmetricMatrix, V: np.ndarray) -> list[tuple[int, int, int]]:
    """Return ``(component, selected, unselected)`` for each swap that changes no variance.

    Only the variable with a component's smallest loading is tested.
    """
    current, components = ComponentBatch.from_loadings(S, V[None]), np.arange(len(V))
    sizes = np.count_nonzero(V, axis=1)
    leaving = find_largest_indices(V, int(sizes.max()))[components, sizes - 1]
    gradient = np.where(V == 0, current.gradient[0], 0.0)
    entering = find_largest_indices(gradient, 1)[:, 0]
    S, variables = _restrict_matrix(S, np.union1d(np.flatnonzero(V.any(axis=0)), entering))
    ties = []
    for i in np.flatnonzero(gradient[components, entering]):
        swapped = V.copy()
        swapped[i, entering[i]] = np.copysign(V[i, leaving[i]], gradient[i, entering[i]])
        swapped[i, leaving[i]] = 0.0
        variances = ComponentBatch.from_loadings(S, swapped[None, :, variables]).variances
        if (np.abs(variances - current.variances) <= TIE_TOLERANCE * current.variances)[
            0, i:
        ].all():
            ties.append((int(i), int(leaving[i]), int(entering[i])))
    return ties


def _restrict_matrix(
    S: SymmetricMatrix, variables: np.ndarray
) -> tuple[SymmetricMatrix, np.ndarray]:
    """Return the dense block on ``variables`` and its indices, or all of S if it is too large."""
    if len(variables) > MAX_REFIT_BLOCK_SIZE:
        return S, np.arange(len(S))
    return DenseMatrix(S.get_block(variables, variables)), variables
