"""The best-subset problem, and the families of subsets to which the bounds apply."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ...covariance.implicit import DataMatrix
from ...linalg.matrix import SymmetricMatrix
from ..candidates import compute_magnitudes

# Bounds are computed by backward stable steps, whose errors are at most about 1e-12 of the scale
# at the sizes allowed. Values that differ by less than this fraction of the scale count as tied.
RELATIVE_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class SubsetFamily:
    """The subsets that contain all of ``forced``, and ``count`` of ``free``."""

    forced: np.ndarray
    free: np.ndarray
    count: int

    @classmethod
    def from_size(cls, p: int, size: int, forced: np.ndarray) -> Self:
        """Return the subsets of ``range(p)`` with ``size`` variables that contain ``forced``."""
        return cls(forced, np.setdiff1d(np.arange(p), forced), size - len(forced))

    @property
    def variables(self) -> np.ndarray:
        """The forced variables, then the free."""
        return np.concatenate([self.forced, self.free])

    def restrict_subsets(self, force: np.ndarray, drop: np.ndarray) -> Self:
        """Return the subfamily in which the masked free variables are forced, or dropped."""
        forced = np.concatenate([self.forced, self.free[force]])
        return type(self)(forced, self.free[~(force | drop)], self.count - int(force.sum()))

    def select_top_scoring(self, scores: np.ndarray) -> np.ndarray:
        """Return the sorted subset with the largest sum of ``scores``, of shape (p,)."""
        return np.sort(
            np.concatenate(
                [self.forced, self.free[find_top_indices(scores[self.free], self.count)]]
            )
        )


@dataclass(eq=False)
class SubsetProblem:
    """Choose the subset J that maximises the sum of the k largest eigenvalues of ``S[J, J]``.

    Attributes
    ----------
    family : Family
        The feasible subsets.
    data_matrix : DataMatrix or None
        The A of ``S = A'A``, if the rows are in memory.
    is_positive_semidefinite : bool
        Whether S is known to be positive semidefinite.
    support, value
        The incumbent: the best subset so far, sorted, and its objective value.
    """

    S: SymmetricMatrix
    k: int
    family: SubsetFamily
    data_matrix: DataMatrix | None = None
    is_positive_semidefinite: bool = False
    support: np.ndarray = field(init=False)
    value: float = field(init=False, default=-math.inf)
    _cached_eigenpairs: tuple | None = field(init=False, default=None)

    @property
    def size(self) -> int:
        """The number of variables in a subset."""
        return len(self.family.forced) + self.family.count

    @property
    def diagonal(self) -> np.ndarray:
        """The diagonal of S."""
        return self.S.diagonal

    @cached_property
    def magnitudes(self) -> np.ndarray:
        """Numbers m with ``S[i, j]**2 <= m[i] * m[j]``: for a covariance, about the variances."""
        return compute_magnitudes(self.S)

    @cached_property
    def tolerance(self) -> float:
        """A bound on the rounding error of an objective value or a bound."""
        return RELATIVE_TOLERANCE * float(sum_largest(self.magnitudes, self.size))

    @property
    def threshold(self) -> float:
        """The value that a subset must exceed to beat the incumbent beyond rounding error."""
        return self.value + self.tolerance

    def get_block(self, rows: np.ndarray, cols: np.ndarray | None = None) -> np.ndarray:
        """Return a new array of S in ``rows``, and in ``cols`` (by default, ``rows``)."""
        return self.S.get_block(rows, rows if cols is None else cols)

    def evaluate_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Return the objective for a block of S, or for each of a stack."""
        return np.linalg.eigvalsh(blocks)[..., -self.k :].sum(axis=-1)

    def compute_eigenpairs(self, subset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ascending eigenpairs of a subset's block. The last result is cached."""
        if self._cached_eigenpairs is None or not np.array_equal(
            subset, self._cached_eigenpairs[0]
        ):
            self._cached_eigenpairs = subset.copy(), np.linalg.eigh(self.get_block(subset))
        return self._cached_eigenpairs[1]

    def update_incumbent(self, subset: np.ndarray) -> None:
        """Make ``subset`` the incumbent if its value is larger."""
        subset = np.sort(subset)
        if self.value > -math.inf and np.array_equal(subset, self.support):
            return
        value = float(self.evaluate_blocks(self.get_block(subset)))
        if value > self.value:
            self.support, self.value = subset, value


def find_top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the ``count`` largest scores, descending, in a stable order."""
    return np.argsort(-scores, kind="stable")[:count]


def sum_largest(A: np.ndarray, count: int) -> np.ndarray:
    """Return the sum of the ``count`` largest entries along the last axis."""
    if 0 < count < A.shape[-1]:
        return np.partition(A, -count, axis=-1)[..., -count:].sum(axis=-1)
    return A[..., :count].sum(axis=-1)
