"""The sums over the rows that give each variable's mean, variance, kurtosis and regression."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..data.arrays import (
    ArrayOrCsr,
    compute_shift,
    count_observed,
    replace_stored_values,
    scale_samples,
    subtract_shift,
    transpose_and_mask,
)
from ..data.dataset import Dataset
from .products import compute_cross_products, compute_power_sums

GAUSSIAN_KURTOSIS = 3.0
MAX_UNSHIFTED_MEAN = 10.0  # In standard deviations. Cancellation then costs a variance 2 digits.
TINY = np.finfo(float).tiny


class Shifts(NamedTuple):
    """The constants that are subtracted before summing, to avoid cancellation.

    NaN in ``variables`` marks a variable that has not been observed yet.
    """

    variables: np.ndarray
    covariates: np.ndarray


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """Weighted sums of x, a row minus ``shift``, and d, a 1 and the covariates minus their shift.

    The statistics of chunks that have the same shifts add up. A missing value counts as zero.
    Without sample weights, every weight is 1.

    Attributes
    ----------
    shift, covariate_shift : ndarray of shape (p,) and (q,)
    observed_weight : ndarray of shape (p,)
        The total weight of the rows in which each variable is observed.
    power_sums : ndarray of shape (3, p)
        The sums of x to the powers 2, 3 and 4.
    design_products, design_gram : ndarray of shape (p, q + 1) and (q + 1, q + 1)
        The sums of ``x d'`` and of ``d d'``.
    missing_design_gram : ndarray of shape (p, q + 1, q + 1), or None
        The sum of ``d d'`` over the rows in which each variable is missing; None if none is.
    row_count : int
        The number of rows with a positive weight.
    squared_weight_sum : float
    """

    shift: np.ndarray
    covariate_shift: np.ndarray
    observed_weight: np.ndarray
    power_sums: np.ndarray
    design_products: np.ndarray
    design_gram: np.ndarray
    missing_design_gram: np.ndarray | None
    row_count: int
    squared_weight_sum: float

    @property
    def total_weight(self) -> float:
        """The sum of the weights."""
        return float(self.design_gram[0, 0])

    @property
    def effective_row_count(self) -> float:
        """Kish's effective sample size, which is the number of rows if the weights are equal."""
        return self.total_weight**2 / self.squared_weight_sum

    @property
    def observed_fraction(self) -> np.ndarray:
        """The weighted fraction of the rows in which each variable is observed."""
        return self.observed_weight / self.total_weight

    @property
    def shifts(self) -> Shifts:
        """The shifts that later rows must use."""
        return Shifts(np.where(self.observed_weight > 0, self.shift, np.nan), self.covariate_shift)

    def __add__(self, later: Self) -> Self:
        """Add later rows, which may be the first to observe a variable, and so set its shift."""
        missing = [
            s.missing_design_gram for s in (self, later) if s.missing_design_gram is not None
        ]
        return replace(
            later,
            observed_weight=self.observed_weight + later.observed_weight,
            power_sums=self.power_sums + later.power_sums,
            design_products=self.design_products + later.design_products,
            design_gram=self.design_gram + later.design_gram,
            missing_design_gram=np.sum(missing, axis=0) if missing else None,
            row_count=self.row_count + later.row_count,
            squared_weight_sum=self.squared_weight_sum + later.squared_weight_sum,
        )

    def pad_covariates(self, term_count: int) -> Self:
        """Return the statistics for ``term_count`` terms, of which the new ones were zero."""
        padding, missing = (0, term_count - len(self.covariate_shift)), self.missing_design_gram
        return replace(
            self,
            covariate_shift=np.pad(self.covariate_shift, padding),
            design_products=np.pad(self.design_products, [(0, 0), padding]),
            design_gram=np.pad(self.design_gram, padding),
            missing_design_gram=None
            if missing is None
            else np.pad(missing, [(0, 0), padding, padding]),
        )

    def compute_kurtosis(self) -> np.ndarray:
        """Return each variable's kurtosis, with missing values at its mean.

        Where fourth powers overflow float64, it is that of a Gaussian variable.
        """
        weight = self.observed_weight
        with np.errstate(all="ignore"):
            mean = self.design_products[:, 0] / weight
            second, third, fourth = self.power_sums / weight
            central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
            ratio = central / (second - mean**2) ** 2
        ratio = np.where(np.isfinite(ratio), ratio, GAUSSIAN_KURTOSIS)
        return ratio * self.total_weight / np.where(weight > 0, weight, 1)


@dataclass(frozen=True, eq=False)
class ShiftedColumns:
    """A private float64 copy of some rows, shifted and weighted. Every covariance starts here.

    Each sample is multiplied by the square root of its weight, so that plain products are weighted.

    Attributes
    ----------
    values : ndarray or sparse matrix of shape (p, n)
        With zero for a missing value.
    missing : boolean ndarray or sparse matrix of shape (p, n), or None
    design : ndarray of shape (n, q + 1)
        The intercept, then the covariates.
    statistics : ColumnStatistics
    """

    values: ArrayOrCsr
    missing: ArrayOrCsr | None
    design: np.ndarray
    statistics: ColumnStatistics

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")  # `Regression` names a variable that overflows.
    def from_dataset(cls, data: Dataset, shifts: Shifts | None = None, layout: str = "csr") -> Self:
        """Use ``shifts`` where they are known, and otherwise those of these rows.

        Sparse values are stored by variable, or with ``layout="csc"`` by sample.
        """
        (n, p), weights = data.shape, data.sample_weight
        values, missing = transpose_and_mask(data.X, layout)
        covariates = np.empty((n, 0)) if data.covariates is None else data.covariates
        shift, covariate_shift = shifts or (
            np.full(p, np.nan),
            _compute_covariate_shift(covariates),
        )
        if np.isnan(shift).any():
            shift = np.where(np.isnan(shift), _select_shift(values, missing, weights), shift)
        values = subtract_shift(values, missing, shift)
        design = np.column_stack([np.ones(n), covariates - covariate_shift])
        power_sums, observed_weight = (
            compute_power_sums(values, weights),
            count_observed(values, missing, weights),
        )
        if weights is None:
            weights = np.ones(n)
        else:
            scale_samples(values, np.sqrt(weights))
            design *= np.sqrt(weights)[:, None]
        design_gram = design.T @ design
        design_gram[0, 0] = weights.sum()  # Equal to a complete variable's observed weight.
        if missing is None:
            missing_gram = None
        elif design.shape[1] == 1:  # A product would copy the whole mask.
            missing_gram = (design_gram[0, 0] - observed_weight)[:, None, None]
        else:
            products = [compute_cross_products(missing, design.T * term) for term in design.T]
            missing_gram = np.stack(products, axis=1)
        statistics = ColumnStatistics(
            shift,
            covariate_shift,
            observed_weight,
            power_sums,
            values @ design,
            design_gram,
            missing_gram,
            int(np.count_nonzero(weights)),
            float(weights @ weights),
        )
        return cls(values, missing, design, statistics)

    def compute_missing_overlap(self, indices: np.ndarray) -> np.ndarray:
        """Return, for each two of these variables, the weight of the rows that lack both."""
        assert self.missing is not None
        mask = self.missing[indices] * self.design[:, 0]
        mask = mask if isinstance(mask, np.ndarray) else mask.tocsr()
        return compute_cross_products(mask, mask)


def _select_shift(
    values: ArrayOrCsr, missing: ArrayOrCsr | None, weights: np.ndarray | None
) -> np.ndarray:
    """Return `compute_shift`, or 0 for a sparse variable that is accurate without that copy."""
    shift = compute_shift(values, missing, weights)
    if isinstance(values, np.ndarray) or not shift.any():
        return shift
    squares = replace_stored_values(values, values.data * values.data)
    sums = squares.sum(axis=1) if weights is None else squares @ weights
    variances = sums / np.maximum(count_observed(values, missing, weights), TINY) - shift**2
    return np.where(shift**2 < MAX_UNSHIFTED_MEAN**2 * variances, 0.0, shift)


def _compute_covariate_shift(covariates: np.ndarray) -> np.ndarray:
    """Return the covariates' means, but 0 for those that are mostly zero, as indicators are."""
    return covariates.mean(axis=0) * (np.count_nonzero(covariates, axis=0) > len(covariates) / 2)
