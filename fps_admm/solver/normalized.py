"""S in the solver's units: shifted and scaled, with the penalty on its variables."""

import math
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from fps_cvx.penalties import RowNorm
from fps_cvx.problem import Problem, compute_baseline_variance

from ..linalg.matrix import SymmetricMatrix
from .group_blocks import GroupBlocks


class NormalizedMatrix(SymmetricMatrix):
    """``(S[columns, columns] - shift*I) / unit``, whose entries are at most 1.

    The solutions are the same. In this form nothing overflows, a common offset of the diagonal
    costs no accuracy, and the baseline variance is zero. ``columns`` is the problem's support,
    permuted by ``order`` if that is given.
    """

    is_rounded = False

    def __init__(
        self, source: SymmetricMatrix, problem: Problem, order: np.ndarray | None = None
    ) -> None:
        penalty = problem.restrict_to_support().penalty
        assert not isinstance(penalty, RowNorm)
        columns = np.arange(len(source)) if problem.support is None else problem.support
        if order is not None:
            columns, penalty = columns[order], penalty.take_variables(order)
        self.source, self.columns, self.penalty, self.rho = source, columns, penalty, 0.0
        diagonal, largest = source.diagonal[self.columns], source.largest_entries[self.columns]
        self.shift = compute_baseline_variance(diagonal, problem.k)
        size = max(np.abs(diagonal - self.shift).max(), largest.max())
        self.unit = math.ldexp(1.0, math.frexp(size)[1])  # A power of two divides exactly.
        self.diagonal = (diagonal - self.shift) / self.unit
        self.bound = source.bound[self.columns] / math.sqrt(self.unit)
        self.largest_entries = largest / self.unit
        self.largest_entry = float(self.largest_entries.max())
        self.has_exact_largest_entries = source.is_dense and problem.support is None
        self.group_blocks = (
            None if penalty.groups is None else GroupBlocks.from_matrix(self, penalty)
        )

    def apply_penalty(self, problem: Problem, is_rounded: bool = False) -> Self:
        """Return the matrix for one rho, with the penalty's linear part taken from its diagonal."""
        other, blocks = copy(self), self.group_blocks
        other.rho, other.is_rounded = problem.rho, is_rounded
        # Subtracting the shift leaves an absolute error, such as the 1e-16 of a correlation matrix.
        diagonal = other.round_entries(self.diagonal.round(12)) if is_rounded else self.diagonal
        other.diagonal = diagonal - problem.diagonal_penalty
        other.group_blocks = blocks.replace_rho(problem.rho) if blocks and problem.rho else None
        return other

    def round_entries(self, values: np.ndarray) -> np.ndarray:
        """Return ``values``, rounded to the digits of float32 if the matrix `is_rounded`.

        Among near ties, the iteration amplifies the last digits of S, and those depend on the
        order of the data's rows. Without them, a search makes the same trials in any order.
        """
        return values.astype(np.float32).astype(float) if self.is_rounded else values

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Return a block, which may intersect the diagonal only if ``cols is rows``."""
        block = self.source.get_block(self.columns[rows], self.columns[cols])
        block *= 1 / self.unit
        if cols is rows:
            np.fill_diagonal(block, self.diagonal[rows])
        return self.round_entries(block)

    def compute_default_dual(self, block: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Return the dual that cancels as much of a square block as it can: in (3), its clip."""
        D = self.penalty.take_variables(variables).project_dual(block, self.rho)
        if self.group_blocks is not None:
            self.group_blocks.write_dual(D, variables)
        return D

    def compute_canonical_order(self) -> np.ndarray:
        """Return an order of the variables that depends on their entries, not on their indices."""
        # The row sums alone are equal for compositional data, and the variances for correlations.
        keys = (self @ np.ones((len(self), 1)))[:, 0] + math.pi * self.diagonal
        if self.penalty.weights is not None:
            keys += np.arctan(self.penalty.weights)
        # Keys that differ only by rounding, such as those of duplicate columns, keep their order.
        return np.argsort(np.round(keys / max(np.abs(keys).max(), 1.0), 12), kind="stable")

    def rank_ungrouped_variables(self, excluded: np.ndarray) -> np.ndarray:
        """Return those that are not ``excluded`` and in no larger group, by descending variance."""
        blocks = self.group_blocks
        allowed = np.ones(len(self), bool) if blocks is None else ~blocks.is_grouped
        allowed[excluded] = False
        return self._variance_order[allowed[self._variance_order]]

    @cached_property
    def _variance_order(self) -> np.ndarray:
        return np.lexsort((-self.largest_entries, -self.diagonal))

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        """Return the product, at rho = 0."""
        padded = np.zeros((len(self.source), V.shape[1]))
        padded[self.columns] = V
        return ((self.source @ padded)[self.columns] - self.shift * V) / self.unit

    def multiply_vectors(self, V: np.ndarray, use_float32: bool = False) -> np.ndarray:
        """Return ``S @ V`` in float64, so that the matrix is an `Operator`."""
        return self @ V
