"""Tests of scores against one coded label, in which the sampling unit is the observation."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse, special

from ..inference.resampling import SamplingUnits
from ..search.truncated_power import normalize_rows
from .significance import (
    compute_centered_ranks,
    compute_column_basis,
    compute_correlation_p_values,
    remove_span,
)

MAX_PERMUTED_UNITS = 100  # With more units, the t distribution is as accurate as permutations.
PERMUTATION_COUNT = 9999
TIE_TOLERANCE = 1e-9  # Correlations that differ by less are equal.
MAX_AUTOREGRESSIVE_ORDER = 10
AUTOREGRESSION_ITERATIONS = 2


@dataclass(frozen=True, eq=False)
class LabelTests:
    """The rows that have a value of one label.

    Attributes
    ----------
    scores : ndarray of shape (n, k)
    design : ndarray of shape (n, q)
        The intercept and the covariates.
    weights : ndarray of shape (n,)
        Positive.
    units : SamplingUnits
        If they are serial, the rows are a time series.
    seed : int
    """

    scores: np.ndarray
    design: np.ndarray
    weights: np.ndarray
    units: SamplingUnits
    seed: int

    def compute_p_values(self, values: np.ndarray) -> np.ndarray:
        """Return each score's p-value against per-row ``values``; NaN if there is no test."""
        residuals = self.adjust_values(values[:, None])[:, 0]
        if not residuals.any():
            return np.full(self.scores.shape[1], np.nan)
        if self.units.is_serial:
            return self._test_series(values)
        if self.units.is_trivial:
            return self._test_independent_rows(values)
        within = residuals - (self._averaging @ residuals)[self.units.labels]
        if 2 * self.weights @ within**2 > self.weights @ residuals**2:
            p_values = self._test_within_units(values)
            if not np.isnan(p_values).all():
                return p_values
        return self._unit_tests.compute_p_values(self._averaging @ values)

    def adjust_values(self, values: np.ndarray) -> np.ndarray:
        """Return the residuals of each column's weighted regression on the design."""
        roots = np.sqrt(self.weights)[:, None]
        return remove_span(roots * (values - values[0]), self._weighted_basis) / roots

    def _test_independent_rows(self, values: np.ndarray) -> np.ndarray:
        basis, n = self._basis, len(values)
        degrees_of_freedom = n - basis.shape[1] - 1
        if degrees_of_freedom < 1:
            return np.full(self.scores.shape[1], np.nan)
        contrast = normalize_rows(self.weights * self.adjust_values(values[:, None])[:, 0])
        targets = normalize_rows(remove_span(self._ranks, basis).T).T
        correlations = np.abs(contrast @ targets) / self._compute_weight_inflation(targets)
        p_values = compute_correlation_p_values(correlations, degrees_of_freedom)
        if n > MAX_PERMUTED_UNITS:
            return p_values
        permuted = contrast[_draw_permutations(n, self.seed)]
        norms = np.sqrt(np.maximum(1 - ((permuted @ basis) ** 2).sum(axis=1), TIE_TOLERANCE))
        null_correlations = np.abs(permuted @ targets) / norms[:, None]
        counts = (null_correlations >= correlations - TIE_TOLERANCE).sum(axis=0)
        # Beyond the resolution of the permutations, the t distribution ranks the results.
        permutation_p_values = (1 + counts) / (1 + PERMUTATION_COUNT)
        return np.minimum(permutation_p_values, np.where(counts == 0, p_values, 1.0))

    def _compute_weight_inflation(self, targets: np.ndarray) -> np.ndarray:
        """Return the factor, at least 1, by which large weights on extreme rows raise the noise."""
        squares = self.weights**2 @ self.adjust_values(targets) ** 2
        return np.sqrt(np.maximum(squares / np.mean(self.weights**2), 1))

    def _test_within_units(self, values: np.ndarray) -> np.ndarray:
        """Test the mean of the units' own effects, so that an effect may vary between units."""
        roots = np.sqrt(self.weights)[:, None]
        contrast = remove_span(roots * self._center_units(values[:, None]), self._within_basis)
        targets = remove_span(roots * self._center_units(self._ranks), self._within_basis)
        information = np.bincount(self.units.labels, contrast[:, 0] ** 2)
        is_informative = information > TIE_TOLERANCE * information.max()
        if (count := int(is_informative.sum())) < 2:
            return np.full(self.scores.shape[1], np.nan)
        effects = (self._membership @ (contrast * targets))[is_informative]
        cosines = normalize_rows(effects.T).sum(axis=1) / math.sqrt(count)
        return compute_correlation_p_values(cosines, count - 1)

    def _test_series(self, values: np.ndarray) -> np.ndarray:
        """Regress each score on the label with autoregressive errors (Cochrane and Orcutt)."""
        n = len(values)
        order = min(round(n ** (1 / 3)), MAX_AUTOREGRESSIVE_ORDER)
        if n - 2 * order <= self.design.shape[1] + 2:
            return np.full(self.scores.shape[1], np.nan)
        p_values, rows = [], SamplingUnits.from_row_count(n - order)
        regressors = np.column_stack([values - values.mean(), self.design])
        for score in self.scores.T:
            filtered = _prewhiten_regression(np.column_stack([score, regressors]), order)
            design = np.column_stack([np.ones(n - order), filtered[:, 3:]])
            tests = LabelTests(filtered[:, :1], design, self.weights[order:], rows, self.seed)
            p_values.append(tests.compute_p_values(filtered[:, 1])[0])
        # The estimated autoregression sets the standard error, and has few degrees of freedom.
        statistics = special.ndtri(np.array(p_values) / 2)
        return 2 * special.stdtr(n / (2 * order), statistics)

    def _center_units(self, values: np.ndarray) -> np.ndarray:
        centered = values - (self._averaging @ values)[self.units.labels]
        return centered * (np.abs(centered) > TIE_TOLERANCE * np.abs(values).max(axis=0))

    @cached_property
    def _basis(self) -> np.ndarray:
        return compute_column_basis(self.design)

    @cached_property
    def _weighted_basis(self) -> np.ndarray:
        return compute_column_basis(np.sqrt(self.weights)[:, None] * self.design)

    @cached_property
    def _within_basis(self) -> np.ndarray:
        roots = np.sqrt(self.weights)[:, None]
        return compute_column_basis(roots * self._center_units(self.design))

    @cached_property
    def _ranks(self) -> np.ndarray:
        tie_order = np.random.default_rng(self.seed).permutation(len(self.scores))
        return compute_centered_ranks(self.adjust_values(self.scores), tie_order)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        n = len(self.scores)
        return sparse.csr_array((np.ones(n), (self.units.labels, np.arange(n))))

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        totals = self._membership @ self.weights
        return sparse.csr_array(self._membership * (self.weights / totals[self.units.labels]))

    @cached_property
    def _unit_tests(self) -> LabelTests:
        """The tests of the units' means. A unit's weight is the mean of its rows' weights."""
        design = self._averaging @ self.design
        design *= np.abs(design) > TIE_TOLERANCE * np.abs(self.design).max(axis=0)
        weights = self._membership @ self.weights / np.bincount(self.units.labels)
        units = SamplingUnits.from_row_count(self.units.count)
        return LabelTests(self._averaging @ self.scores, design, weights, units, self.seed)


@lru_cache(maxsize=1)  # The labels of one table share them.
def _draw_permutations(count: int, seed: int) -> np.ndarray:
    indices = np.tile(np.arange(count), (PERMUTATION_COUNT, 1))
    return np.random.default_rng(seed).permuted(indices, axis=1)


def _prewhiten_regression(columns: np.ndarray, order: int) -> np.ndarray:
    """Return a response, a label and a design, filtered by the autoregression of the errors.

    The first estimate omits the label, which would absorb part of a slow drift.
    """
    errors = remove_span(columns[:, :1], compute_column_basis(columns[:, 2:]))[:, 0]
    for _ in range(AUTOREGRESSION_ITERATIONS):
        windows = sliding_window_view(errors - errors.mean(), order + 1)
        coefficients = np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]
        persistence = coefficients.sum()
        # Least squares underestimates it by about this much if a trend is also fitted.
        coefficients[-1] += min((2 + 4 * persistence) / len(errors), 1 - persistence)
        filtered = sliding_window_view(columns, order + 1, axis=0) @ np.append(-coefficients, 1.0)
        effects = np.linalg.lstsq(filtered[:, 1:], filtered[:, 0])[0]
        errors = columns[:, 0] - columns[:, 1:] @ effects
    return filtered
