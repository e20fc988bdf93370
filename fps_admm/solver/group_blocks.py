"""The optimal dual inside a group that is not selected.

It lowers the largest eigenvalue of the group's block of S as far as its Frobenius norm allows, by
clipping the block's eigenvalues at a common value.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fps_cvx.penalties import GroupLasso

from ..linalg.matrix import SymmetricMatrix


class GroupBatch(NamedTuple):
    """All groups of one size, stacked along the first axis, with their eigendecompositions."""

    variables: np.ndarray
    weights: np.ndarray
    blocks: np.ndarray
    values: np.ndarray
    vectors: np.ndarray

    def compute_duals(self, rho: float) -> np.ndarray:
        """Return each group's dual, whose Frobenius norm is ``rho * weight**2``."""
        g, radius = self.values[:, ::-1], rho * self.weights[:, None] ** 2
        offsets, count = g[:, :1] - g, np.arange(1, g.shape[1] + 1)
        # If the first j eigenvalues are clipped, their common value solves a quadratic equation.
        mean = offsets.cumsum(axis=1) / count
        scatter = np.square(offsets).cumsum(axis=1) - count * mean**2
        fraction = np.divide(scatter, radius**2, out=np.full_like(g, np.inf), where=radius**2 > 0)
        shifts = mean + radius * np.sqrt(np.maximum(1 - fraction, 0) / count)
        clipped = np.maximum(np.count_nonzero((shifts > offsets) & (fraction < 1), axis=1), 1)
        reductions = np.maximum(np.take_along_axis(shifts, clipped[:, None] - 1, 1) - offsets, 0)
        D = (self.vectors * reductions[:, None, ::-1]) @ self.vectors.mT
        return (D + D.mT) / 2


@dataclass(frozen=True, eq=False)
class GroupBlocks:
    """The diagonal blocks of S for the groups of two variables or more."""

    batches: list[GroupBatch]
    is_grouped: np.ndarray  # A mask of their variables.
    rho: float = 0.0

    @classmethod
    def from_matrix(cls, S: SymmetricMatrix, penalty: GroupLasso) -> Self:
        """Decompose each block, once for all values of rho."""
        assert penalty.weights is not None
        order, batches = np.argsort(penalty.groups, kind="stable"), []
        for size in np.unique(penalty.sizes[penalty.sizes > 1]):
            variables = order[penalty.sizes[order] == size].reshape(-1, size)
            blocks = np.array([S.get_block(group, group) for group in variables])
            weights = penalty.weights[variables[:, 0]]
            batches.append(GroupBatch(variables, weights, blocks, *np.linalg.eigh(blocks)))
        return cls(batches, penalty.sizes > 1)

    def replace_rho(self, rho: float) -> Self:
        """Return the same blocks, for another rho."""
        return replace(self, rho=rho)

    @cached_property
    def dual(self) -> sparse.csr_array:
        """The block diagonal dual."""
        return self._assemble_blocks([batch.compute_duals(self.rho) for batch in self.batches])

    def subtract_dual(self) -> sparse.csr_array:
        """Return the blocks of S without their diagonals, minus the dual."""
        hollow = [batch.blocks * (1 - np.eye(batch.blocks.shape[1])) for batch in self.batches]
        return self._assemble_blocks(hollow) - self.dual

    def write_dual(self, D: np.ndarray, variables: np.ndarray) -> None:
        """Overwrite the within-group entries of D, a square block on whole groups."""
        inner = self.dual[variables][:, variables].tocoo()
        D[inner.row, inner.col] = inner.data

    def _assemble_blocks(self, blocks: list[np.ndarray]) -> sparse.csr_array:
        entries = [(np.zeros(0), np.zeros(0, np.intp), np.zeros(0, np.intp))]
        for batch, values in zip(self.batches, blocks, strict=True):
            rows = np.broadcast_to(batch.variables[:, :, None], values.shape)
            entries.append((values.ravel(), rows.ravel(), rows.mT.ravel()))
        data, rows, cols = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((data, (rows, cols)), shape=(len(self.is_grouped),) * 2)
