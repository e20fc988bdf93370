"""The low-rank factor of S for the covering bound, as large as the work budget allows."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from ....linalg.matrix import TILE_SIZE, iter_slices
from ..budget import DEFAULT_BOUND_SETTINGS, BoundSettings, WorkBudget
from ..problem import SubsetProblem, find_top_indices
from .covering import CoveringRelaxation, estimate_step_work

MIN_STEPS = 5  # The factor is limited so that the budget covers this many steps.
EIGH_WORK = 0.16  # Times the cube of the block size.


def build_covering_relaxation(
    problem: SubsetProblem, budget: WorkBudget, settings: BoundSettings = DEFAULT_BOUND_SETTINGS
) -> CoveringRelaxation | None:
    """Return the covering relaxation from the data, or else from the eigenpairs of a block of S.

    If the budget does not cover every variable, those of least variance are omitted from the factor
    and contribute their whole variance. That is valid only for a positive semidefinite S, so the
    result is None unless S is known to be one.
    """
    p, k, A = len(problem.S), problem.k, problem.data_matrix
    priority = problem.diagonal.copy()
    priority[problem.family.forced] = np.inf
    order = find_top_indices(priority, p)
    block_size = min(p, settings.max_block_size, _compute_block_size(budget))

    if A is not None and k < A.shape[0] < p:
        n = A.shape[0]
        work_per_variable = estimate_step_work(1, n) - estimate_step_work(0, n)
        m = min(
            p,
            settings.max_factor_entries // n,
            int((budget.remaining / MIN_STEPS - estimate_step_work(0, n)) / work_per_variable),
        )
        if m >= block_size:
            factor = np.empty((m, n))
            for row_slice in iter_slices(m, TILE_SIZE):
                factor[row_slice] = A.get_columns(order[:m][row_slice]).T
            return _assemble_relaxation(problem, order[:m], factor, 0.0)

    if block_size <= problem.size or not (
        block_size == p or problem.is_positive_semidefinite or _verify_semidefinite(problem, budget)
    ):
        return None
    budget.remaining -= EIGH_WORK * block_size**3
    g, U = np.linalg.eigh(problem.get_block(order[:block_size]))
    rank = min(block_size, max(settings.max_factor_rank, 4 * k))
    shift = g[-rank] if block_size == p else max(g[-rank], 0.0)
    factor = U[:, -rank:] * np.sqrt(np.maximum(g[-rank:] - shift, 0.0))
    return _assemble_relaxation(problem, order[:block_size], factor, shift)


def _compute_block_size(budget: WorkBudget) -> int:
    """Return the size of a block whose eigendecomposition takes a third of the budget."""
    return int((budget.remaining / 3 / EIGH_WORK) ** (1 / 3))


def _assemble_relaxation(
    problem: SubsetProblem, variables: np.ndarray, A: np.ndarray, shift: float
) -> CoveringRelaxation:
    row = np.full(len(problem.S), -1)
    row[variables] = np.arange(len(variables))
    return CoveringRelaxation(problem.k, A, row, np.where(row < 0, problem.diagonal, 0.0), shift)


def _verify_semidefinite(problem: SubsetProblem, budget: WorkBudget) -> bool:
    """Return whether a Cholesky factorization proves S semidefinite within the tolerance."""
    S = problem.S
    if not S.is_dense or not budget.try_consume(0.01 * len(S) ** 3):
        return False
    shifted = S.to_dense().copy()
    shifted.flat[:: len(S) + 1] += problem.tolerance / (4 * problem.size)
    return dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0
