"""The residuals of rows in memory, computed without losing precision or sparsity."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.arrays import MAX_DENSIFIED_CELLS, ArrayOrCsr, to_dense
from ..data.dataset import Dataset
from ..linalg.matrix import iter_slices
from .column_statistics import ShiftedColumns
from .overlap import compute_overlap_shrinkage, find_sparsely_observed
from .regression import Regression


@dataclass(frozen=True, eq=False)
class CenteredColumns:
    """A private, transposed copy of the data, with each sample scaled by the root of its weight.

    Attributes
    ----------
    values : ndarray or csr_array of shape (p, n)
        ``values - offset @ basis.T`` are the residuals, with zero in the missing cells.
    offset : ndarray of shape (p, r)
        The coefficients that remain to be subtracted from sparse ``values``; zero for dense ones.
    basis : ndarray of shape (n, r)
        The intercept and the covariates, orthogonal, each with the total weight as sum of squares.
    shrinkage : ndarray of shape (p,)
        See `overlap`.
    indices : ndarray of shape (p,)
        The index of each variable in ``regression``.
    regression : Regression
    """

    values: ArrayOrCsr
    offset: np.ndarray
    basis: np.ndarray
    shrinkage: np.ndarray
    indices: np.ndarray
    regression: Regression

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        """Regress each variable on the intercept and the covariates."""
        columns = ShiftedColumns.from_dataset(data)
        regression = Regression.from_statistics(columns.statistics)
        basis, offset = columns.design @ regression.whitening, regression.coefficients
        if isinstance(values := columns.values, np.ndarray):
            if regression.term_count or data.sample_weight is not None:
                _subtract_fitted_values(values, offset, basis)
            else:
                values -= offset
            if columns.missing is not None:
                np.copyto(values, 0.0, where=columns.missing)
            offset = np.zeros_like(offset)
        else:
            values = regression.impute_missing(columns)
        shrinkage = _compute_shrinkage(columns.missing, data.sample_weight, regression)
        return cls(values, offset, basis, shrinkage, np.arange(len(offset)), regression)

    def select_variables(self, indices: np.ndarray) -> Self:
        """Return these variables only. ``indices`` are sorted and distinct."""
        if len(indices) == len(self.indices):
            return self
        names = "values", "offset", "shrinkage", "indices"
        return replace(self, **{name: getattr(self, name)[indices] for name in names})


def _subtract_fitted_values(values: np.ndarray, offset: np.ndarray, basis: np.ndarray) -> None:
    """Subtract ``offset @ basis.T`` in place, in the memory order of ``values``."""
    if not values.flags.c_contiguous:
        values, offset, basis = values.T, basis, offset
    for rows in iter_slices(len(values), MAX_DENSIFIED_CELLS // 16 // len(basis)):
        values[rows] -= offset[rows] @ basis.T


def _compute_shrinkage(
    missing: ArrayOrCsr | None, weights: np.ndarray | None, regression: Regression
) -> np.ndarray:
    if missing is None:
        return np.ones(len(regression.variance))
    mask = to_dense(missing[find_sparsely_observed(regression)])
    if weights is None:
        mask = mask.astype(np.float32 if mask.shape[1] < 2**24 else float)  # Counts stay exact.
    else:
        mask = mask * np.sqrt(weights)
    return compute_overlap_shrinkage(regression, lambda part: mask[part] @ mask.T)
