"""The implicit dual: the data that defines Z, which is rebuilt from S on demand.

Outside the working set, D is the default dual: in (3), S clipped to [-rho, rho]. Rows that this
couples to the working set's leading eigenvectors U get the projection of ``S - multipliers @ U.T``
there instead, with multipliers that minimize the coupling.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fps_cvx.penalties import ScreenablePenalty, normalize_dual
from fps_cvx.solution import ImplicitDual, StoredDual

from ...linalg.matrix import iter_row_blocks
from ..normalized import NormalizedMatrix

MAX_STORED_SIZE = 256  # Up to this size, a solution that is detached from S keeps Z.


@dataclass(frozen=True, eq=False)
class ExtendedDual:
    """D on the working set, and its extension to all variables."""

    S: NormalizedMatrix
    variables: np.ndarray
    D: np.ndarray  # Feasible up to rounding.
    rows: np.ndarray
    multipliers: np.ndarray
    U: np.ndarray

    @classmethod
    def from_matrix(cls, S: NormalizedMatrix) -> Self:
        """Return the default dual on all variables."""
        no_indices, no_entries = np.zeros(0, np.intp), np.zeros((0, 0))
        return cls(S, no_indices, no_entries, no_indices, no_entries, no_entries)

    def compute_panel(
        self, S_panel: np.ndarray, indices: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return ``D[rows[indices], variables]``, given the same entries of S."""
        panel = self.multipliers[indices] @ self.U.T
        np.subtract(S_panel, panel, out=panel)
        penalty = self.S.penalty.take_variables(self.rows[indices], self.variables)
        return penalty.project_dual(panel, self.S.rho, out=panel)

    def compute_block(self, variables: np.ndarray, S_block: np.ndarray) -> np.ndarray:
        """Return D on some sorted variables, which include the working set."""
        S = self.S
        D = S.compute_default_dual(S_block, variables)
        inside = np.searchsorted(variables, self.variables)
        _, rows, indices = np.intersect1d(variables, self.rows, True, return_indices=True)
        penalty = S.penalty.take_variables(self.variables)
        D[np.ix_(inside, inside)] = make_feasible(self.D, penalty, S.rho)
        if len(rows):
            panel = self.compute_panel(S_block[np.ix_(rows, inside)], indices)
            D[np.ix_(rows, inside)], D[np.ix_(inside, rows)] = panel, panel.T
        return D

    def to_dense(self) -> np.ndarray:
        """Return Z, with zeros outside the columns that the problem is restricted to."""
        S, p = self.S, len(self.S.source)
        if S.rho == 0:
            return np.zeros((p, p))
        S.source.check_unchanged()
        Z = normalize_dual(S.penalty, self.compute_block(np.arange(len(S)), S.to_dense()), S.rho)
        for part in iter_row_blocks(Z):  # Computed entries may be asymmetric by rounding.
            Z[part, : part.stop] = (Z[part, : part.stop] + Z[: part.stop, part].T).clip(-2, 2) / 2
            Z[: part.stop, part] = Z[part, : part.stop].T
        if np.array_equal(S.columns, np.arange(p)):
            return Z
        embedded = np.zeros((p, p))
        embedded[np.ix_(S.columns, S.columns)] = Z
        return embedded

    def detached(self) -> ImplicitDual:
        """Return a dual without a reference to S. It stores Z only if that is small."""
        return StoredDual(self.to_dense() if len(self.S.source) <= MAX_STORED_SIZE else None)


def make_feasible(D: np.ndarray, penalty: ScreenablePenalty, rho: float) -> np.ndarray:
    """Return an iterate's D in float64, symmetric and within the dual set."""
    D = np.add(D, D.T, dtype=float)
    D *= 0.5
    return penalty.project_dual(D, rho, out=D)
