"""The difference between the covariance matrices of two samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.dataset import Dataset
from ..linalg.matrix import LinearCombination, SymmetricMatrix, rescale_entries
from .estimate import CovarianceEstimate
from .kinds import estimate_covariance


@dataclass(frozen=True, eq=False)
class CovarianceDifference:
    """The terms of ``S_target - alpha * S_background``, on the variables that vary in the target.

    With ``standardize``, both are in units of the target's standard deviations.
    """

    target: CovarianceEstimate
    background: SymmetricMatrix

    @classmethod
    def from_samples(cls, dataset: Dataset, is_target: np.ndarray, standardize: bool) -> Self:
        """Estimate each sample's covariance matrix about its own mean and covariate effects."""
        target = estimate_covariance(dataset[np.flatnonzero(is_target)], standardize=standardize)
        background = estimate_covariance(dataset[np.flatnonzero(~is_target)])
        indices = np.searchsorted(background.varying_indices, target.varying_indices)
        factors = np.isin(target.varying_indices, background.varying_indices)
        matrix = _RescaledSubmatrix(
            background.matrix,
            np.minimum(indices, len(background.matrix) - 1),
            factors / target.standardization.scale[target.varying_indices],
        )
        return cls(target, matrix.densify(len(matrix) if target.matrix.is_dense else 0))

    def build_estimate(self, alpha: float) -> CovarianceEstimate:
        """Return the target's estimate with the indefinite difference as its matrix."""
        target = self.target
        matrix = LinearCombination([(1.0, target.matrix), (-alpha, self.background)])
        return CovarianceEstimate(
            matrix.densify(len(matrix) if target.matrix.is_dense else 0),
            target.kind,
            target.varying_indices,
            target.standardization,
            target.sample_size,
            target.feature_names,
        )

    def compute_variance_ratios(self, V: np.ndarray) -> np.ndarray:
        """Return the target's variance over the background's, along each row of V."""
        if not len(V):
            return np.zeros(0)
        target, background = (
            np.vecdot(S.multiply_rows(V), V) for S in (self.target.matrix, self.background)
        )
        return target / np.maximum(background, np.finfo(float).eps * target + np.finfo(float).tiny)


class _RescaledSubmatrix(SymmetricMatrix):
    """``S[indices][:, indices] * outer(factors, factors)``. An index repeats only with factor 0."""

    def __init__(self, S: SymmetricMatrix, indices: np.ndarray, factors: np.ndarray) -> None:
        self._S, self._indices, self._factors = S, indices, factors
        self.diagonal, self.bound = S.diagonal[indices] * factors**2, S.bound[indices] * factors

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        (left, i), (right, j) = (
            np.unique(self._indices[side], return_inverse=True) for side in (rows, cols)
        )
        block = self._S.get_block(left, right)[np.ix_(i, j)]
        rescale_entries(block, self._factors[rows], self._factors[cols])
        return block

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        is_used, expanded = self._factors > 0, np.zeros((len(self._S), *V.shape[1:]))
        expanded[self._indices[is_used]] = (V.T * self._factors).T[is_used]
        return ((self._S @ expanded)[self._indices].T * self._factors).T
