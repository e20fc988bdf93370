"""``covariance="kendall"``: Kendall's tau-b, of the residual ranks if there are covariates."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from fps_cvx.messages import InputError, Parameter, Variable

from ..data.arrays import to_dense
from ..data.chunks import DataSource
from ..data.dataset import Dataset
from ..linalg.matrix import SymmetricMatrix
from .estimate import HeldOutCovariance, densify_if_cheap
from .implicit import ImplicitCovariance
from .kendall_matrix import KendallMatrix
from .ranks import rank_columns
from .sample_estimate import SampleCovarianceEstimate
from .spearman import SpearmanKind
from .standardization import Standardization

# The fraction of the rank variance that ties may remove, as with ten equally frequent levels. Two
# such variables then owe at most 0.01 of their tau to ties that the covariates broke alike.
MAX_TIE_FRACTION = 0.0101


@dataclass(frozen=True, eq=False, kw_only=True)
class KendallEstimate(SampleCovarianceEstimate):
    """Kendall's matrix beside Spearman's, whose sampling error is easier to model."""

    spearman_matrix: SymmetricMatrix

    @property
    def linear_matrix(self) -> SymmetricMatrix:
        return self.spearman_matrix


class KendallKind(SpearmanKind):
    """Kendall's tau-b. It shares its ranks, regression and standardization with Spearman's."""

    name = "kendall"
    noise_scale = 2 / 3

    def estimate_matrix(
        self, data: Dataset, standardize: bool, lazy: bool, max_dense_size: float
    ) -> KendallEstimate:
        spearman = super().estimate_matrix(data, standardize, lazy, max_dense_size)
        indices = spearman.varying_indices
        assert spearman.implicit_matrix is not None
        S = self._build_matrix(data, spearman.implicit_matrix, indices)
        # It is the Gram matrix of a table with a row for each pair of samples.
        cell_count = 0 if lazy else math.comb(data.shape[0], 2) * len(indices)
        shared_fields = {field.name: getattr(spearman, field.name) for field in fields(spearman)}
        shared_fields |= {"matrix": densify_if_cheap(S, cell_count), "implicit_matrix": None}
        return KendallEstimate(**shared_fields, spearman_matrix=spearman.matrix)

    def estimate_held_out(
        self, data: DataSource, standardization: Standardization
    ) -> HeldOutCovariance:
        spearman = super().estimate_held_out(data, standardization)
        assert isinstance(data, Dataset)
        assert isinstance(spearman.matrix, ImplicitCovariance)
        S = self._build_matrix(data, spearman.matrix, np.arange(data.shape[1]))
        return spearman._replace(matrix=S)

    def _build_matrix(
        self, data: Dataset, spearman: ImplicitCovariance, indices: np.ndarray
    ) -> KendallMatrix:
        """Return the matrix of the variables ``indices``, given Spearman's on the same ones."""
        data, regression = data.select_columns(indices), spearman.A.regression
        if data.sample_weight is not None:
            data = data[np.flatnonzero(data.sample_weight)]
        X = data.X
        if regression.term_count:
            _check_tie_fraction(data, indices, spearman.diagonal > 0)
            ranked = self.linearize_rows(replace(data, X=to_dense(X)))
            fit = regression.to_standardization(False).select_variables(indices)
            assert ranked.covariates is not None
            X = ranked.X - fit.predict_covariate_effects(ranked.covariates)
        codes = rank_columns(X, "dense")
        return KendallMatrix(codes, spearman.diagonal > 0, spearman.A.shrinkage, data.sample_weight)


def _check_tie_fraction(data: Dataset, indices: np.ndarray, varies: np.ndarray) -> None:
    """Reject ties, since residuals order tied rows by the covariates and so reintroduce them."""
    ranks = Dataset(rank_columns(data.X, "average"))
    regression = ImplicitCovariance.from_dataset(ranks, standardize=False).A.regression
    untied_variance = (regression.statistics.observed_weight**2.0 - 1) / 12
    is_tied = (regression.variance < (1 - MAX_TIE_FRACTION) * untied_variance) & varies
    if np.count_nonzero(is_tied) > 1:
        raise InputError(
            "Kendall's tau cannot be adjusted for ",
            Parameter("covariates"),
            " where many values are equal, as in ",
            Variable(int(indices[is_tied][0])),
            ". Use ",
            SpearmanKind().parameter,
            ".",
        )
