"""The distribution of the correlations between variables that are independent of each other.

The tests read the correlations of rows that `RowModel` has made independent, while the fit keeps
the user's S. A precomputed S has no rows, so only its sample size can be estimated.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from ..covariance.estimate import CovarianceEstimate
from ..covariance.implicit import ImplicitCovariance
from ..data.arrays import ArrayOrCsr, transpose_and_mask
from ..data.dataset import Dataset
from ..data.row_sample import BLOCK_ROWS
from ..linalg.matrix import DenseMatrix, SymmetricMatrix, TileReader, rescale_entries
from .column_sample import SAMPLE_SIZE, select_spread_indices
from .resampling import SamplingUnits
from .row_model import GAUSSIAN_KURTOSIS, RowModel
from .sample_size import (
    MAX_SAMPLE_SIZE,
    MIN_COLUMN_COUNT,
    MIN_VARIANCE_INFLATION,
    compute_robust_deviation,
    estimate_matrix_sample_size,
)

# A precomputed matrix of fewer variables than this may be all structure, and so show no noise.
MIN_SCATTER_VARIABLES = 50
# Without n_samples, such a matrix is assumed to have at least this many rows. The larger number
# applies below MIN_COLUMN_COUNT variables.
MIN_ASSUMED_ROWS, USUAL_ROWS = 50, 200
MIN_RELIABLE_FRACTION = 0.25  # Of the tests' sample size, for that of the fitted matrix.
MAX_SAMPLED_ROWS = 16_000  # They show a correlation of 0.04 among thousands of variables.
RANK_TOLERANCE = 1e-6  # Of the largest eigenvalue.
# If every variable is observed this often, no pattern of missing values splits a factor.
MIN_COMPLETE_FRACTION = 0.85


@dataclass(frozen=True, eq=False)
class NullModel:
    """The correlations that the tests read, and how large they get between independent variables.

    Attributes
    ----------
    correlation : SymmetricMatrix
        With zeros on the diagonal.
    sample_size : float
        The number of independent rows behind ``correlation``.
    effective_n_samples : float
        The number of independent rows that would give the fitted S as much noise as it has.
    deviation : ndarray of shape (p,)
        The standard deviations in the fitted S, or the noise's scales if S is no covariance.
    diagonal : ndarray of shape (p,)
        The diagonal of S over ``deviation**2``: ones, if S is a covariance matrix.
    tail_factors : ndarray of shape (p,)
        The factor, 1 or more, by which a variable's rare values raise its squared correlations.
    missing_tail_factors : ndarray of shape (p,)
        The part of ``tail_factors`` that is due to missing values.
    variable_count : int
        The number of variables that a search chooses from. `select_variables` keeps it.
    missing : array of shape (p, n), or None
        A mask of the missing cells, if there are many.
    row_model : RowModel or None
        None for a precomputed S. For chunks it describes their row sample.
    is_row_sample : bool
        Whether that is so.
    """

    correlation: SymmetricMatrix
    sample_size: float
    effective_n_samples: float
    deviation: np.ndarray
    diagonal: np.ndarray
    tail_factors: np.ndarray
    missing_tail_factors: np.ndarray
    variable_count: int
    missing: ArrayOrCsr | None = None
    row_model: RowModel | None = None
    is_row_sample: bool = False

    @classmethod
    def from_covariance(cls, estimate: CovarianceEstimate, dataset: Dataset | None = None) -> Self:
        """Return the null model of ``estimate``. ``dataset`` holds its rows, if in memory.

        Kendall's tau is tested by Spearman's correlation, which has the same null hypothesis and
        is a covariance of rows.
        """
        if not estimate.kind.has_rows:
            return cls._from_matrix(estimate.matrix, estimate.sample_size)
        assert estimate.sample_size is not None
        assert estimate.n_samples is not None
        rows, p = _select_test_rows(estimate) if dataset is None else dataset, len(estimate.matrix)
        deviation = np.sqrt(estimate.diagonal)
        correlation: SymmetricMatrix = CorrelationMatrix(estimate.linear_matrix, deviation)
        kurtosis, observed_fraction = estimate.kurtosis, estimate.observed_fraction
        sample_size = effective_size = estimate.sample_size
        row_model, missing = None, None
        if rows is not None:
            row_model = RowModel.from_dataset(rows, use_ranks=estimate.kind.is_scale_free)
            # A row sample has the dependence of all rows, but not their number.
            is_bounded = rows.groups is not None or rows.shape[0] >= estimate.n_samples
            growth = 1.0 if is_bounded else estimate.n_samples / rows.shape[0]
            is_inflated = MIN_VARIANCE_INFLATION * row_model.sample_size * growth < sample_size
            if is_inflated and not row_model.transforms:
                growth = 1.0  # The other rows may be further replicates of the sampled ones.
            sample_size = row_model.sample_size * growth
            effective_size = row_model.effective_n_samples * growth
            if row_model.transforms:
                rows, sample_size = row_model.dataset, row_model.sample_size
                matrix = ImplicitCovariance.from_dataset(rows, standardize=True)
                statistics, indices = matrix.A.regression.statistics, estimate.varying_indices
                kurtosis = statistics.compute_kurtosis()[indices] / row_model.weight_inflation
                observed_fraction = statistics.observed_fraction[indices]
                correlation = CorrelationMatrix(matrix.take(indices), np.ones(p))
            if observed_fraction.min() < MIN_COMPLETE_FRACTION:
                missing = transpose_and_mask(rows.select_columns(estimate.varying_indices).X)[1]
        tail_factors = compute_tail_factors(kurtosis)
        return cls(
            correlation=correlation,
            sample_size=sample_size,
            effective_n_samples=effective_size,
            deviation=deviation,
            diagonal=np.ones(p),
            tail_factors=tail_factors,
            missing_tail_factors=tail_factors - compute_tail_factors(kurtosis * observed_fraction),
            variable_count=p,
            missing=missing,
            row_model=row_model,
            is_row_sample=dataset is None,
        )

    @classmethod
    def _from_matrix(cls, S: SymmetricMatrix, n_samples: float | None) -> Self:
        array, p = S.to_dense(), len(S)
        deviation = np.sqrt(np.maximum(S.diagonal, 0))
        sampled = np.sort(select_spread_indices(np.vecdot(array, array), SAMPLE_SIZE))
        columns = array[:, sampled]
        if (
            deviation.all()
            and (np.abs(columns) <= 1.01 * np.outer(deviation, deviation[sampled])).all()
        ):
            R = columns[sampled] / np.outer(deviation[sampled], deviation[sampled])
            diagonal, size = np.ones(p), _estimate_covariance_size(R, n_samples)
        else:
            columns[sampled, np.arange(len(sampled))] = np.nan
            deviation, size = _estimate_noise_scales(array, columns)
            diagonal = S.diagonal / deviation**2
        correlation = CorrelationMatrix(S, deviation)
        return cls(correlation, size, size, deviation, diagonal, np.ones(p), np.zeros(p), p)

    def __len__(self) -> int:
        return len(self.deviation)

    @property
    def sampling_units(self) -> SamplingUnits | None:
        """The units in which to resample the rows, if they are in memory."""
        if self.row_model is None or self.is_row_sample:
            return None
        return self.row_model.sampling_units

    @property
    def has_depth(self) -> bool:
        """Whether the rows are counts whose zeros depend on sequencing depth."""
        return self.row_model is not None and self.row_model.has_depth

    @property
    def is_fitted_matrix_noisy(self) -> bool:
        """Whether trends, large rows or extreme values make S far noisier than ``correlation``."""
        if self.row_model is not None and self.row_model.is_heavy_tailed:
            return True
        return self.effective_n_samples < MIN_RELIABLE_FRACTION * self.sample_size

    @property
    def noise_level(self) -> float:
        """``sqrt(log p / n)``, the paper's rate for the chance entries of ``correlation``."""
        return _compute_rate(self.variable_count, self.sample_size)

    @property
    def fitted_noise_level(self) -> float:
        """`noise_level` for the correlations of the fitted S."""
        return _compute_rate(self.variable_count, self.effective_n_samples)

    def select_variables(self, indices: np.ndarray) -> Self:
        """Return the model of the variables at these sorted ``indices``, as chosen from all."""
        names = "deviation", "diagonal", "tail_factors", "missing_tail_factors"
        return replace(
            self,
            correlation=self.correlation.take(indices),
            missing=None if self.missing is None else self.missing[indices],
            **{name: getattr(self, name)[indices] for name in names},
        )


class CorrelationMatrix(SymmetricMatrix):
    """``S / outer(scale, scale)``, with zeros on the diagonal."""

    def __init__(self, S: SymmetricMatrix, scale: np.ndarray) -> None:
        self._S, self._scale, self.is_dense = S, scale, S.is_dense
        self.diagonal, self.bound = np.zeros(len(S)), np.ones(len(S))

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        block = self._S.get_block(rows, cols)
        rescale_entries(block, 1 / self._scale[rows], 1 / self._scale[cols])
        return clear_diagonal(block, rows, cols)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        scaled = np.atleast_2d(V.T / self._scale)
        product = (self._S.multiply_rows(scaled) - self._S.diagonal * scaled) / self._scale
        return product.T.reshape(V.shape)

    def take(self, indices: np.ndarray) -> SymmetricMatrix:
        return CorrelationMatrix(self._S.take(indices), self._scale[indices])

    def densify(self, max_size: float) -> SymmetricMatrix:
        return self if len(self) > max_size else DenseMatrix(self.to_dense())

    def get_float32_error(self, indices: np.ndarray) -> float:
        return self._S.get_float32_error(indices)

    def make_float32_reader(self, tiles: Sequence[np.ndarray], scale: np.ndarray) -> TileReader:
        return self._S.make_float32_reader(tiles, scale * self._scale)


def _select_test_rows(estimate: CovarianceEstimate) -> Dataset | None:
    """Return the row sample of a fit by chunks. One that lacks rows anyway is thinned further."""
    rows = estimate.row_sample
    if rows is None or rows.shape[0] >= (estimate.n_samples or 0):
        return rows
    stride = math.ceil(rows.shape[0] / MAX_SAMPLED_ROWS)
    return rows[np.flatnonzero(np.arange(rows.shape[0]) // BLOCK_ROWS % stride == 0)]


def clear_diagonal(block: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Write zeros where a block crosses the diagonal of its matrix, and return it."""
    block[tuple(np.intersect1d(rows, cols, True, return_indices=True)[1:])] = 0.0
    return block


def compute_tail_factors(kurtosis: np.ndarray) -> np.ndarray:
    """Return the factor by which these variables' squared chance correlations exceed Gaussian ones.

    It covers what no transform of the rows can remove: rare events, and missing values. A column of
    kurtosis K is carried by about n/K rows. Those coincide with another column's with a probability
    near ``K**(-n/K)``, where Gaussian tails would give ``exp(-n/2)``. The factor is the ratio of
    the exponents, shifted to be 1 at the Gaussian kurtosis.
    """
    kurtosis = np.maximum(kurtosis, GAUSSIAN_KURTOSIS)
    gaussian = GAUSSIAN_KURTOSIS / (2 * math.log(GAUSSIAN_KURTOSIS))
    return 1 + kurtosis / (2 * np.log(kurtosis)) - gaussian


def _compute_rate(p: int, n: float) -> float:
    # With fewer rows than log p, the rate would exceed every correlation, and leave only ties.
    return min(math.sqrt(math.log(max(p, 2)) / n), 0.9)


def _estimate_covariance_size(R: np.ndarray, n_samples: float | None) -> float:
    """Return the sample size of a precomputed covariance, from a block of its correlations."""
    p, limit = len(R), n_samples or MAX_SAMPLE_SIZE
    values = np.linalg.eigvalsh(R)
    rank = np.count_nonzero(np.abs(values) > RANK_TOLERANCE * values[-1])
    if n_samples is None and rank < 0.9 * p:  # A few exact dependencies do not count.
        limit = int(rank) + 1
    if p >= MIN_SCATTER_VARIABLES:
        return estimate_matrix_sample_size(R, limit)
    if n_samples is not None:
        return n_samples
    deviation = compute_robust_deviation(R[np.triu_indices(p, 1)]) if p > 1 else 0.0
    assumed = USUAL_ROWS if p < MIN_COLUMN_COUNT else MIN_ASSUMED_ROWS
    return min(max(1 / max(deviation**2, 1 / MAX_SAMPLE_SIZE), assumed), limit)


def _estimate_noise_scales(S: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, float]:
    """Return scales and a sample size for a matrix whose diagonal holds no variances.

    A variable's scale is read from its median entry in ``columns``. The sample size is the
    smallest at which every scaled entry is at most 0.5.
    """
    sizes = np.abs(S - np.diag(S.diagonal()))
    if not sizes.any():
        return np.ones(len(S)), MAX_SAMPLE_SIZE
    if len(S) < MIN_COLUMN_COUNT:
        return np.full(len(S), math.sqrt(2 * sizes.max())), USUAL_ROWS
    scatter = np.nanmedian(np.abs(columns), axis=1) / special.ndtri(0.75)
    scatter = np.maximum(scatter, sizes.max() / math.sqrt(MAX_SAMPLE_SIZE))
    scale = scatter / math.sqrt(np.median(scatter))
    n = max((2 * (sizes / scale / scale[:, None]).max()) ** 2, MIN_ASSUMED_ROWS)
    return scale * n**0.25, n
