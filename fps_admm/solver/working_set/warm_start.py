"""The starting point that an earlier solution, from either back end, gives a new solve."""

from typing import NamedTuple, Self

import numpy as np

from fps_cvx import Solution
from fps_cvx.solution import StoredDual

from ...linalg.matrix import take_submatrix
from ..normalized import NormalizedMatrix
from .dual import ExtendedDual


class WarmStart(NamedTuple):
    """H's factor on some variables, with D where that is known."""

    variables: np.ndarray
    factor: np.ndarray
    D: np.ndarray | None

    @classmethod
    def from_solution(cls, solution: Solution | None, S: NormalizedMatrix) -> Self | None:
        """Return the start in the variables and units of S, or None if the solution gives none."""
        if solution is None:
            return None
        if not isinstance(solution, Solution):
            raise ValueError(f"warm_start must be a Solution, got {type(solution).__name__}.")
        if solution.p != len(S.source):
            raise ValueError(f"warm_start has {solution.p} variables, but S has {len(S.source)}.")
        if solution.rho == 0 or not solution.factor.any():
            return None

        dual, D = solution.dual, None
        columns = solution.support[solution.factor.any(axis=1)]
        if isinstance(dual, ExtendedDual):
            columns, D = dual.S.columns[dual.variables], dual.D * (dual.S.unit / S.unit)
        elif isinstance(dual, StoredDual) and dual.Z is not None and len(S) == solution.p:
            Z = take_submatrix(dual.Z, S.columns, S.columns)
            columns, D = S.columns, solution.rho / S.unit * S.penalty.scales * Z
        indices = np.full(solution.p, -1)
        indices[columns] = np.arange(len(columns))
        variables = np.flatnonzero(indices[S.columns] >= 0)
        common = S.columns[variables]
        if D is not None and not np.array_equal(common, columns):
            D = take_submatrix(D, indices[common], indices[common])
        return cls(variables, align_rows(solution.factor, solution.support, common), D)


def align_rows(rows: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Reindex ``rows`` from the variables ``source`` to ``target``, with zeros for new ones."""
    _, i, j = np.intersect1d(source, target, assume_unique=True, return_indices=True)
    result = np.zeros((len(target), *rows.shape[1:]))
    result[j] = rows[i]
    return result
