"""The row bound: for any S, and tight when each variable has few large covariances.

Row i of a projector on s variables has a diagonal entry h, and s - 1 others whose squares sum to
``h*(1 - h)``. So it adds at most ``S_ii*h + r_i*sqrt(h*(1 - h))`` to the value, where r_i is the
norm of the s - 1 largest off-diagonal entries in row i of S. A multiplier mu for ``sum(h) = k``
makes that a score for each variable. The relaxation is `fps_cvx.subsets.row_relaxation`.
"""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from ....linalg.matrix import TILE_SIZE, iter_slices
from ..problem import SubsetFamily, SubsetProblem, sum_largest
from .separable import SeparableBound


def estimate_scan_work(problem: SubsetProblem) -> float:
    """Return the work per entry of a scan. An implicit entry is a sum over rows, or pairs."""
    if problem.S.is_dense:
        return 6.0
    return 100.0 if problem.data_matrix is None else 6.0 + 0.03 * problem.data_matrix.shape[0]


def compute_row_norms(problem: SubsetProblem, family: SubsetFamily) -> np.ndarray:
    """Return r for the family's variables, from a scan of their block of S."""
    variables = family.variables
    squared_norms = np.empty(len(variables))
    for row_slice in iter_slices(len(variables), max(TILE_SIZE**2 // len(variables), 64)):
        rows = problem.get_block(variables[row_slice], variables) ** 2
        np.fill_diagonal(rows[:, row_slice], 0.0)
        squared_norms[row_slice] = sum_largest(rows, problem.size - 1)
    return np.sqrt(squared_norms)


def bound_row_norms(problem: SubsetProblem, family: SubsetFamily) -> np.ndarray:
    """Return bounds on r that need no scan."""
    magnitudes = problem.magnitudes[family.variables]
    return np.sqrt(magnitudes * sum_largest(magnitudes, problem.size - 1))


def compute_row_bound(
    problem: SubsetProblem, family: SubsetFamily, norms: np.ndarray
) -> SeparableBound:
    """Return the bound at the optimal mu, given each row's r in ``norms``."""
    diagonal, forced = problem.diagonal[family.variables], len(family.forced)

    def evaluate_dual(mu: float) -> SeparableBound:
        scores = (diagonal - mu + np.hypot(diagonal - mu, norms)) / 2
        return SeparableBound(family, problem.k * mu + scores[:forced].sum(), scores[forced:])

    margin = norms.max() * math.sqrt(problem.size)  # Beyond it, the h cannot sum to k.
    interval = diagonal.min() - margin, diagonal.max() + margin
    result = minimize_scalar(
        lambda fraction: evaluate_dual(np.interp(fraction, (0, 1), interval)).bound,
        bounds=(0, 1),
        options={"xatol": 1e-10},
    )
    return evaluate_dual(np.interp(result.x, (0, 1), interval))
