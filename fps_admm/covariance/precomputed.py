"""``covariance="precomputed"``: X is the matrix S itself, which may be indefinite."""

import numpy as np

from fps_cvx.checks import check_symmetric
from fps_cvx.messages import InputError, InterfaceText, Parameter

from ..data.arrays import to_dense
from ..data.chunks import DataSource
from ..data.dataset import Dataset
from ..linalg.matrix import DenseMatrix
from .estimate import CovarianceEstimate, CovarianceKind, HeldOutCovariance, find_varying_indices
from .standardization import Standardization

SEMIDEFINITE_TOLERANCE = 1e-6  # Relative rounding error of an eigenvalue, even from float32.


class PrecomputedKind(CovarianceKind):
    """A symmetric matrix from the user."""

    name = "precomputed"
    has_rows = False
    is_positive_semidefinite = False
    chunk_limitation = " takes a whole matrix in memory, and no chunks of rows."

    def estimate_matrix(
        self, data: Dataset, standardize: bool, lazy: bool, max_dense_size: float
    ) -> CovarianceEstimate:
        S = self._validate_matrix(data)
        p, indices = len(S), find_varying_indices(np.count_nonzero(S, axis=1) > 0)
        scale = np.ones(p)
        if standardize:
            _check_positive_diagonal(S, indices)
            scale[indices] = np.sqrt(S.diagonal()[indices])
            S = S / np.outer(scale, scale)
            S[indices, indices] = 1.0
        if len(indices) < p:
            # A zero row is a constant variable, but it explains more than a negative eigenvalue.
            submatrix = S[np.ix_(indices, indices)]
            S, indices = (submatrix, indices) if _is_semidefinite(submatrix) else (S, np.arange(p))
        return CovarianceEstimate(
            DenseMatrix(S), self, indices, Standardization(np.zeros(p), scale)
        )

    def estimate_held_out(
        self, data: DataSource, standardization: Standardization
    ) -> HeldOutCovariance:
        """Return ``data.X``, which is the held-out matrix on the same variables."""
        assert isinstance(data, Dataset)
        S = self._validate_matrix(data)
        return HeldOutCovariance(DenseMatrix(S), np.zeros(len(S)), standardization.scale)

    def _validate_matrix(self, data: Dataset) -> np.ndarray:
        return check_symmetric(f"With {self.parameter}, X", to_dense(data.X))[0]


def _check_positive_diagonal(S: np.ndarray, indices: np.ndarray) -> None:
    j = int(indices[S.diagonal()[indices].argmin()])
    if S[j, j] <= 0:
        raise InputError(
            Parameter("standardize"),
            " needs a positive diagonal, but ",
            InterfaceText(f"X[{j}, {j}]", f"its entry {j + 1}"),
            f" is {S[j, j]:g}.",
        )


def _is_semidefinite(S: np.ndarray) -> bool:
    try:
        np.linalg.cholesky(S + np.diag(SEMIDEFINITE_TOLERANCE * S.diagonal()))
    except np.linalg.LinAlgError:
        return False
    return True
