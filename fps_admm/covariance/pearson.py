"""``covariance="pearson"``: the covariance matrix, divided by n, or the correlation matrix."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..data.arrays import to_dense
from ..data.chunks import ChunkedDataset, DataSource
from ..data.dataset import Dataset
from ..linalg.matrix import DenseMatrix, SymmetricMatrix
from .accumulator import CovarianceAccumulator, sum_chunked_dataset
from .estimate import CovarianceEstimate, CovarianceKind, HeldOutCovariance, densify_if_cheap
from .implicit import ImplicitCovariance
from .sample_estimate import SampleCovarianceEstimate, find_varying_columns
from .standardization import Standardization


class PearsonKind(CovarianceKind):
    """The sample covariance, from rows in memory or by chunks."""

    name = "pearson"
    chunk_limitation = None

    def estimate_matrix(
        self, data: Dataset, standardize: bool, lazy: bool, max_dense_size: float
    ) -> CovarianceEstimate:
        S = ImplicitCovariance.from_dataset(data, standardize)
        regression, cell_count = S.A.regression, S.A.stored_cell_count
        indices = find_varying_columns(regression)
        S = S.take(indices)
        return SampleCovarianceEstimate.from_regression(
            densify_if_cheap(S, cell_count, max_dense_size),
            regression,
            kind=self,
            varying_indices=indices,
            standardization=regression.to_standardization(standardize),
            implicit_matrix=S,
        )

    def estimate_from_chunks(
        self, data: ChunkedDataset | CovarianceAccumulator, standardize: bool
    ) -> CovarianceEstimate:
        if isinstance(data, CovarianceAccumulator):
            sums = data.impute_missing()
        else:
            sums = sum_chunked_dataset(data)
        indices = find_varying_columns(sums.regression)
        return SampleCovarianceEstimate.from_regression(
            DenseMatrix(sums.compute_covariance(indices, standardize)),
            sums.regression,
            kind=self,
            varying_indices=indices,
            standardization=sums.regression.to_standardization(standardize),
            sampled_rows=sums.row_sample,
        )

    def estimate_held_out(
        self, data: DataSource, standardization: Standardization
    ) -> HeldOutCovariance:
        """Return the second moments about the training mean, after the training effects."""
        adjust = partial(_subtract_covariate_effects, standardization)
        S: SymmetricMatrix
        if isinstance(data, ChunkedDataset):
            sums = sum_chunked_dataset(data.add_transform(adjust))
            regression = sums.regression
            S = DenseMatrix(sums.compute_covariance(np.arange(data.shape[1]), standardize=False))
        else:
            S = ImplicitCovariance.from_dataset(adjust(data), standardize=False)
            regression = S.A.regression
        offset = regression.to_standardization(False).mean - standardization.mean
        offset[regression.statistics.observed_weight == 0] = 0.0
        return HeldOutCovariance(S, offset, standardization.scale)


def _subtract_covariate_effects(standardization: Standardization, data: Dataset) -> Dataset:
    if data.covariates is None:
        return data
    effects = standardization.predict_covariate_effects(data.covariates)
    return replace(data, X=to_dense(data.X) - effects, covariates=None)
