"""``covariance="spearman"``: the correlation of the ranks, partial on the covariates' ranks."""

from dataclasses import replace

import numpy as np

from fps_cvx.messages import InputError

from ..data.arrays import to_dense
from ..data.chunks import DataSource
from ..data.dataset import Dataset
from .column_statistics import ShiftedColumns
from .estimate import CovarianceKind, HeldOutCovariance, densify_if_cheap
from .implicit import ImplicitCovariance
from .ranks import rank_columns
from .regression import Regression
from .sample_estimate import SampleCovarianceEstimate, find_varying_columns
from .standardization import Standardization


class SpearmanKind(CovarianceKind):
    """Spearman's rank correlation."""

    name = "spearman"
    is_scale_free = True
    min_held_out_rows = 2
    chunk_limitation = (
        " cannot be computed by chunks, since a rank depends on every row. Load the data into "
        "memory."
    )

    def linearize_rows(self, data: Dataset) -> Dataset:
        weights, covariates = data.sample_weight, data.covariates
        if covariates is not None:
            covariates = to_dense(rank_columns(covariates, "average", weights))
        return replace(data, X=rank_columns(data.X, "average", weights), covariates=covariates)

    def estimate_matrix(
        self, data: Dataset, standardize: bool, lazy: bool, max_dense_size: float
    ) -> SampleCovarianceEstimate:
        # New rows are scored by their standardized values, not by their ranks.
        value_regression = Regression.from_statistics(ShiftedColumns.from_dataset(data).statistics)
        S = self._compute_rank_correlation(data)
        regression = S.A.regression
        indices = find_varying_columns(regression, value_regression)
        S = S.take(indices)
        return SampleCovarianceEstimate.from_regression(
            densify_if_cheap(S, data.X.size, max_dense_size),
            regression,
            kind=self,
            varying_indices=indices,
            standardization=value_regression.to_standardization(standardize=True),
            implicit_matrix=S,
        )

    def estimate_held_out(
        self, data: DataSource, standardization: Standardization
    ) -> HeldOutCovariance:
        """Return the rank correlation of these rows alone."""
        if not isinstance(data, Dataset):
            raise InputError(self.parameter, self.chunk_limitation)
        n, p = data.shape
        if n < self.min_held_out_rows:
            raise InputError(self.parameter, f" needs at least 2 held-out rows to score, got {n}.")
        return HeldOutCovariance(self._compute_rank_correlation(data), np.zeros(p), np.ones(p))

    def _compute_rank_correlation(self, data: Dataset) -> ImplicitCovariance:
        return ImplicitCovariance.from_dataset(self.linearize_rows(data), standardize=True)
