"""`CovarianceEstimate`, the matrix that is fitted, and the interface of a covariance kind."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fps_cvx.messages import InputError, InterfaceText, Parameter, Variable

from ..data.chunks import ChunkedDataset, DataSource
from ..data.dataset import Dataset
from ..data.limits import check_variable_count
from ..linalg.matrix import MAX_DENSE_SIZE, MAX_DENSIFY_SIZE, SymmetricMatrix
from .accumulator import CovarianceAccumulator
from .column_statistics import GAUSSIAN_KURTOSIS
from .implicit import DataMatrix, ImplicitCovariance
from .standardization import Standardization

MAX_COSTLY_DENSIFY_SIZE = 4096  # Up to this size, an S whose entries are slow to compute is stored.


class HeldOutCovariance(NamedTuple):
    """The second moments of held-out rows: ``(matrix + outer(m, m)) / outer(scale, scale)``.

    ``m`` is ``mean_offset``, the difference between their mean and the training mean.
    """

    matrix: SymmetricMatrix
    mean_offset: np.ndarray
    scale: np.ndarray


class CovarianceKind(ABC):
    """A value of the estimators' ``covariance``. Other code tests its attributes, never its name.

    Attributes
    ----------
    name : str
    has_rows : bool
        Whether X holds samples, and not the matrix itself.
    is_scale_free : bool
        Whether S is a correlation matrix, whatever ``standardize`` is.
    is_positive_semidefinite : bool
        Whether S is so by construction.
    noise_scale : float
        The ratio of an entry to the correlation that it estimates, where both are small.
    min_held_out_rows : int
        The number of rows that `estimate_held_out` needs.
    chunk_limitation : str or None
        Why S cannot be summed over chunks, as the end of a sentence; None if it can.
    """

    name: str
    has_rows = True
    is_scale_free = False
    is_positive_semidefinite = True
    noise_scale = 1.0
    min_held_out_rows = 1
    chunk_limitation: str | None = " cannot be computed by chunks. Load the data into memory."

    @property
    def parameter(self) -> Parameter:
        """The kind as a part of a message."""
        return Parameter("covariance", self.name)

    @property
    def supports_chunks(self) -> bool:
        """Whether S can be summed over chunks of rows."""
        return self.chunk_limitation is None

    def check_chunk_support(self) -> None:
        """Raise InputError, with the reason, unless `supports_chunks`."""
        if self.chunk_limitation is not None:
            raise InputError(self.parameter, self.chunk_limitation)

    @abstractmethod
    def estimate_matrix(
        self, data: Dataset, standardize: bool, lazy: bool, max_dense_size: float
    ) -> CovarianceEstimate:
        """Return the estimate from data in memory, with the options of `estimate_covariance`."""

    def estimate_from_chunks(
        self, data: ChunkedDataset | CovarianceAccumulator, standardize: bool
    ) -> CovarianceEstimate:
        """Return the estimate from chunks or their sums. Override it if `supports_chunks`."""
        raise NotImplementedError

    @abstractmethod
    def estimate_held_out(
        self, data: DataSource, standardization: Standardization
    ) -> HeldOutCovariance:
        """Return the matrix to score. ``data`` and ``standardization`` have the same variables."""

    def linearize_rows(self, data: Dataset) -> Dataset:
        """Return the rows whose Pearson matrix is the estimate's ``linear_matrix``."""
        return data


@dataclass(frozen=True, eq=False)
class CovarianceEstimate:
    """The matrix S of a training set, with what is known of its sampling error.

    This base class knows only the matrix. `SampleCovarianceEstimate` overrides the properties that
    need rows.

    Attributes
    ----------
    matrix : SymmetricMatrix
        S, on the non-constant variables only.
    kind : CovarianceKind
    varying_indices : ndarray
        The indices of those variables among all.
    standardization : Standardization
        For all variables.
    sample_size : float or None
        The number of independent rows that sets the variance of an entry: Kish's effective size,
        minus one for each covariate term. For a precomputed matrix it is ``n_samples``.
    feature_names : ndarray of shape (n_features,), or None
    """

    matrix: SymmetricMatrix
    kind: CovarianceKind
    varying_indices: np.ndarray
    standardization: Standardization
    sample_size: float | None = None
    feature_names: np.ndarray | None = None

    @property
    def n_features(self) -> int:
        """The number of variables, including the constant ones."""
        return len(self.standardization.mean)

    @property
    def diagonal(self) -> np.ndarray:
        """The diagonal of S."""
        return self.matrix.diagonal

    @property
    def total_variance(self) -> float:
        """The trace of S, or NaN if its diagonal cannot hold variances."""
        diagonal = self.diagonal
        return float(diagonal.sum()) if diagonal.min() >= 0 and diagonal.any() else math.nan

    @property
    def is_positive_semidefinite(self) -> bool:
        """Whether S is positive semidefinite by construction."""
        return self.kind.is_positive_semidefinite

    @property
    def n_samples(self) -> int | None:
        """The number of rows with a positive weight, or None if there were no rows."""
        return None

    @property
    def bias_correction(self) -> float:
        """The factor ``n / (n - 1)`` that makes variances unbiased, or 1 if there were no rows."""
        return 1.0

    @property
    def kurtosis(self) -> np.ndarray:
        """The kurtosis of each variable of S, before covariates: 3 if it is not known."""
        return np.full(len(self.matrix), GAUSSIAN_KURTOSIS)

    @property
    def observed_fraction(self) -> np.ndarray:
        """The fraction of the rows in which each variable of S is observed."""
        return np.ones(len(self.matrix))

    @property
    def linear_matrix(self) -> SymmetricMatrix:
        """The Pearson matrix of ``kind.linearize_rows``: S, except for Kendall's tau."""
        return self.matrix

    @property
    def data_matrix(self) -> DataMatrix | None:
        """The matrix A with ``S = A'A``, if there is one in memory."""
        return None

    @property
    def row_sample(self) -> Dataset | None:
        """For a fit by chunks, a bounded sample of its rows. See `RowSample`."""
        return None

    def select_submatrix(self, indices: np.ndarray) -> SymmetricMatrix:
        """Return the principal submatrix of S with these sorted rows, stored if it is small."""
        if len(indices) == len(self.matrix):
            return self.matrix
        return densify_if_cheap(self.matrix.take(indices))

    def describe_variable(self, index: int) -> Variable:
        """Return row ``index`` of S as a part of a message."""
        column, names = int(self.varying_indices[index]), self.feature_names
        return Variable(column, None if names is None else str(names[column]))

    def make_resumable(self, data: DataSource | None = None) -> Self | None:
        """Return an estimate that supports `to_accumulator`, or None if there is none.

        ``data`` are the rows of this estimate. The result does not refer to the caller's arrays.
        """
        return None

    def to_accumulator(self) -> CovarianceAccumulator:
        """Return the sums that give this estimate, which came from `make_resumable`."""
        raise NotImplementedError


def densify_if_cheap(
    S: SymmetricMatrix, data_cell_count: int = 0, max_dense_size: float = math.inf
) -> SymmetricMatrix:
    """Return S stored densely if it is small, or has no more cells than the data."""
    if len(S) > max_dense_size:
        return S
    is_wide = isinstance(S, ImplicitCovariance) and S.dimension < len(S)
    max_size = MAX_DENSIFY_SIZE if is_wide else MAX_COSTLY_DENSIFY_SIZE
    return S.densify(max(max_size, min(math.isqrt(data_cell_count), MAX_DENSE_SIZE)))


def find_varying_indices(varies: np.ndarray, has_covariates: bool = False) -> np.ndarray:
    """Return the indices of a mask of non-constant variables, with their number checked."""
    if not varies.any():
        adjusted = ", or is determined by the covariates" if has_covariates else ""
        raise InputError(
            InterfaceText("Every column of X", "Every variable"),
            f" is constant or empty{adjusted}, so there is no variance to explain.",
        )
    check_variable_count(int(varies.sum()))
    return np.flatnonzero(varies)
