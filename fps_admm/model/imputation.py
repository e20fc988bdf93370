"""Prediction of a row's missing values from its observed values, by the training covariances."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_RESIDUAL_RATIO = 0.01  # The lower bound on a feature's residual variance over its variance.


@dataclass(frozen=True, eq=False)
class ImputationModel:
    """The factor model ``S ~ L @ L.T + diag(residual_variance)``, exact along the components.

    It stores k + 1 numbers per feature, where S would need one per pair of features.
    """

    factor_loadings: np.ndarray
    residual_variance: np.ndarray

    @classmethod
    def from_components(cls, V: np.ndarray, SV: np.ndarray, diagonal: np.ndarray) -> Self:
        """Return the model whose factors are the whitened scores on the columns of V."""
        variances, axes = np.linalg.eigh(V.T @ SV)
        is_positive = variances > 1e-14 * np.abs(variances).max(initial=0)
        L = SV @ (axes[:, is_positive] / np.sqrt(variances[is_positive]))
        residual_variance = diagonal - np.einsum("ij,ij->i", L, L)
        return cls(L, np.maximum(residual_variance, MIN_RESIDUAL_RATIO * np.abs(diagonal)))

    @property
    def variances(self) -> np.ndarray:
        """The diagonal of the model's S."""
        L = self.factor_loadings
        return np.einsum("ij,ij->i", L, L) + self.residual_variance

    def impute_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return centered rows with each NaN replaced by its best linear prediction."""
        L, is_missing = self.factor_loadings, np.isnan(rows)
        zero_filled = np.where(is_missing, 0.0, rows)
        weighted_loadings = L / self.residual_variance[:, None]
        factor_count = L.shape[1]
        precision = np.tile(np.eye(factor_count), (len(rows), 1, 1))
        observed_mask = 1.0 - is_missing
        for i in range(factor_count):
            precision[:, i] += observed_mask @ (weighted_loadings * L[:, i, None])
        factors = np.linalg.solve(precision, (zero_filled @ weighted_loadings)[..., None])[..., 0]
        return np.where(is_missing, factors @ L.T, zero_filled)
