"""Weighted least squares of each variable on the covariates, over its observed rows.

Without covariates there is only the intercept, and this computes the means and the variances.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fps_cvx.messages import InputError, Parameter, Variable

from ..data.arrays import ArrayOrCsr
from .column_statistics import ColumnStatistics, ShiftedColumns
from .standardization import Standardization

EPSILON = np.finfo(float).eps
COLLINEARITY_TOLERANCE = 1e-10  # A smaller eigenvalue of the covariates' correlations is zero.
RESIDUAL_TOLERANCE = 1e-13  # A smaller remaining fraction of a sum of squares is rounding error.


@dataclass(frozen=True, eq=False)
class Regression:
    """The fit of the shifted variables x on the design D, as `ColumnStatistics` defines them.

    Attributes
    ----------
    statistics : ColumnStatistics
    whitening : ndarray of shape (q + 1, r)
        The columns of ``D @ whitening`` are orthogonal, with mean squares of 1. The first is ones.
    coefficients : ndarray of shape (p, r)
        On those columns.
    variance : ndarray of shape (p,)
        The mean square of the residuals. It is exactly zero if they are only rounding error.
    """

    statistics: ColumnStatistics
    whitening: np.ndarray
    coefficients: np.ndarray
    variance: np.ndarray

    @classmethod
    def from_statistics(cls, statistics: ColumnStatistics) -> Self:
        """Solve the normal equations."""
        _check_sums(statistics)
        squares, total = statistics.power_sums[0], statistics.total_weight
        observed = np.where(statistics.observed_weight > 0, statistics.observed_weight, 1)
        whitening, missing_gram = _compute_whitening(statistics), statistics.missing_design_gram
        mean = statistics.design_products[:, 0] / observed
        design_sums = statistics.design_gram[0] - (
            0 if missing_gram is None else missing_gram[:, 0]
        )
        products = (statistics.design_products - mean[:, None] * design_sums) @ whitening / total
        coefficients = products.copy()
        if missing_gram is not None and whitening.shape[1] > 1:
            incomplete = missing_gram[:, 0, 0] > 0
            removed = whitening.T @ missing_gram[incomplete] @ whitening / total
            normal = np.eye(whitening.shape[1]) - removed
            coefficients[incomplete] = _solve_minimum_norm(normal, products[incomplete])

        explained = total * np.einsum("ij,ij->i", coefficients, products)
        residual = squares - observed * mean**2 - explained
        variance = np.where(residual > RESIDUAL_TOLERANCE * squares, residual / observed, 0.0)
        # Values that differ only by rounding, such as 0.3 and 0.1 + 0.2, count as constant.
        variance[np.sqrt(variance) <= EPSILON * np.abs(statistics.shift + mean)] = 0.0
        coefficients[:, 0] += mean
        return cls(statistics, whitening, coefficients, variance)

    @property
    def term_count(self) -> int:
        """The number of linearly independent covariate terms."""
        return self.whitening.shape[1] - 1

    def impute_missing(self, columns: ShiftedColumns) -> ArrayOrCsr:
        """Return the values of ``columns`` with the fitted value in each missing cell."""
        if columns.missing is None:
            return columns.values
        variables, samples = columns.missing.nonzero()
        basis, fitted = columns.design @ self.whitening, np.zeros(len(samples))
        for coefficient, term in zip(self.coefficients.T, basis.T, strict=True):
            fitted += coefficient[variables] * term[samples]
        shape = columns.values.shape
        return columns.values + sparse.csr_array((fitted, (variables, samples)), shape)

    def compute_explained_gram(self) -> np.ndarray:
        """Return the part of the sum of ``x x'`` that is due to the means and the covariates."""
        root = self.coefficients * np.sqrt(self.statistics.total_weight)
        return root @ root.T

    def compute_column_scaling(
        self, indices: np.ndarray, standardize: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the diagonal of S, and the factor that turns each residual into a column of A.

        Entry ij of ``S = A'A`` is thus divided by the geometric mean of the two observed weights,
        and not by the weight of the shared rows. That keeps S positive semidefinite, and gives
        its entries equal sampling variance.
        """
        variance, observed = self.variance[indices], self.statistics.observed_weight[indices]
        varies = variance > 0
        factors = varies / np.sqrt(np.where(varies, observed, 1))
        if standardize:
            return varies.astype(float), factors / np.sqrt(np.where(varies, variance, 1.0))
        return variance, factors

    def to_standardization(self, standardize: bool) -> Standardization:
        """Return the fit in the units of the data."""
        statistics, scale = self.statistics, np.ones(len(self.variance))
        if standardize:
            np.sqrt(self.variance, out=scale, where=self.variance > 0)
        mean = statistics.shift + self.coefficients[:, 0]
        if not len(statistics.covariate_shift):
            return Standardization(mean, scale)
        shifted_mean = statistics.design_gram[0, 1:] / statistics.total_weight
        effects = self.whitening[1:] @ self.coefficients.T
        return Standardization(mean, scale, statistics.covariate_shift + shifted_mean, effects)


def _check_sums(statistics: ColumnStatistics) -> None:
    if not statistics.row_count:
        raise InputError(Parameter("sample_weight"), " is zero in every row.")
    if not 1e-200 < statistics.squared_weight_sum < 1e200:
        raise InputError(
            Parameter("sample_weight"),
            f" sums to {statistics.total_weight:g}, and its squares do not fit in float64. "
            "Rescale it: only the ratios of the weights matter.",
        )
    overflows = np.flatnonzero(~np.isfinite(statistics.power_sums[0]))
    if len(overflows):
        column = Variable(int(overflows[0]))
        raise InputError("The variance of ", column, " overflows float64: rescale it.")


def _compute_whitening(statistics: ColumnStatistics) -> np.ndarray:
    """Return `Regression.whitening`. Constant and collinear covariates add no column."""
    moments = statistics.design_gram / statistics.total_weight
    mean = moments[0, 1:]
    covariance = moments[1:, 1:] - np.outer(mean, mean)
    variance = covariance.diagonal()
    rounding = RESIDUAL_TOLERANCE * moments.diagonal()[1:]
    rounding += (EPSILON * statistics.covariate_shift) ** 2
    inverse_scale = 1 / np.sqrt(np.where(variance > rounding, variance, np.inf))
    values, vectors = np.linalg.eigh(covariance * np.outer(inverse_scale, inverse_scale))
    is_independent = values > COLLINEARITY_TOLERANCE
    _check_degrees_of_freedom(int(is_independent.sum()), statistics.row_count)
    W = inverse_scale[:, None] * vectors[:, is_independent] / np.sqrt(values[is_independent])
    return np.block([[np.ones((1, 1)), -mean[None] @ W], [np.zeros((len(W), 1)), W]])


def _check_degrees_of_freedom(term_count: int, row_count: int) -> None:
    """Raise InputError if the terms and the intercept would fit every row exactly."""
    if term_count and term_count >= row_count - 1:
        raise InputError(
            "With ",
            Parameter("covariates"),
            f", {term_count + 1:,} coefficients would be fitted to {row_count:,} rows, which "
            "leaves no residual. Is a covariate a row identifier, or numbers stored as text?",
        )


def _solve_minimum_norm(normal: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Solve each variable's own normal equations.

    An effect that is not identifiable, such as that of a batch in which the variable was never
    measured, gets the solution of minimum norm.
    """
    values, vectors = np.linalg.eigh(normal)
    coordinates = np.einsum("jab,ja->jb", vectors, products)
    coordinates /= np.where(values > COLLINEARITY_TOLERANCE, values, np.inf)
    return np.einsum("jab,jb->ja", vectors, coordinates)
