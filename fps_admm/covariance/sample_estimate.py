"""The estimate of a covariance kind that is computed from rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fps_cvx.messages import InputError

from ..data.chunks import DataSource
from ..data.dataset import Dataset
from ..data.limits import DATA_NAME, check_accumulator_size
from ..data.row_sample import RowSample
from ..linalg.matrix import MAX_DENSE_SIZE, SymmetricMatrix
from .accumulator import CovarianceAccumulator
from .estimate import CovarianceEstimate, find_varying_indices
from .implicit import DataMatrix, ImplicitCovariance
from .regression import Regression


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleCovarianceEstimate(CovarianceEstimate):
    """A `CovarianceEstimate` with the statistics of its rows.

    Attributes
    ----------
    regression : Regression
        Of ``kind.linearize_rows`` on the covariates.
    implicit_matrix : ImplicitCovariance or None
        S as a product of rows in memory, even if ``matrix`` is stored; None for chunks.
    sampled_rows : RowSample
        Empty for rows in memory.
    """

    regression: Regression
    implicit_matrix: ImplicitCovariance | None = None
    sampled_rows: RowSample = field(default_factory=RowSample)

    @classmethod
    def from_regression(
        cls, matrix: SymmetricMatrix, regression: Regression, **fields: Any
    ) -> Self:
        """Return the estimate with these ``fields``, and the sample size of ``regression``."""
        size = max(regression.statistics.effective_row_count - regression.term_count, 1.0)
        return cls(matrix, sample_size=size, regression=regression, **fields)

    @property
    def n_samples(self) -> int:
        return self.regression.statistics.row_count

    @property
    def bias_correction(self) -> float:
        n = self.regression.statistics.effective_row_count
        return n / (n - 1) if n > 1 else 1.0

    @cached_property
    def kurtosis(self) -> np.ndarray:
        return self.regression.statistics.compute_kurtosis()[self.varying_indices]

    @property
    def observed_fraction(self) -> np.ndarray:
        return self.regression.statistics.observed_fraction[self.varying_indices]

    @property
    def data_matrix(self) -> DataMatrix | None:
        S = self.implicit_matrix
        return S.A if S is not None and S.is_exact_gram else None

    @cached_property
    def row_sample(self) -> Dataset | None:
        return self.sampled_rows.to_dataset()

    def make_resumable(self, data: DataSource | None = None) -> Self | None:
        is_complete = self.regression.statistics.missing_design_gram is None
        if not (self.kind.supports_chunks and is_complete):
            return None
        sample = self.sampled_rows
        if isinstance(data, Dataset) and self.n_features <= MAX_DENSE_SIZE:
            sample = RowSample().append_rows(data)
        return replace(self, implicit_matrix=None, sampled_rows=sample)

    def to_accumulator(self) -> CovarianceAccumulator:
        check_accumulator_size(self.n_features)
        return CovarianceAccumulator.from_covariance(
            self.matrix.to_dense(), self.varying_indices, self.regression, self.sampled_rows
        )


def find_varying_columns(*regressions: Regression) -> np.ndarray:
    """Return the variables that have residual variance in each regression of the same rows."""
    if regressions[0].statistics.row_count < 2:
        raise InputError(DATA_NAME, " has 1 sample of non-zero weight, and a covariance needs two.")
    varies = np.all([regression.variance > 0 for regression in regressions], axis=0)
    return find_varying_indices(varies, regressions[0].term_count > 0)
