"""Kendall's tau-b as an implicit matrix. Each block uses the fastest of three algorithms."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from fps_cvx.messages import InputError

from ..data.arrays import ArrayOrSparse, to_dense
from ..linalg.matrix import SymmetricMatrix, iter_slices, rescale_entries
from .concordance import (
    MAX_SIGN_CELLS,
    count_by_signs,
    count_by_sorting,
    count_by_tables,
    iter_signs,
)
from .implicit import set_block_diagonal
from .spearman import SpearmanKind

MAX_SECONDS = 3600  # The limit on the estimated time for one pass over the matrix.
SIGN_NANOSECONDS = 3  # The time to compute a sign, convert it to float64 and square it.
MAX_TABULATED_LEVELS = 64


class KendallMatrix(SymmetricMatrix):
    """Kendall's tau-b: the cosine between two variables' signs over all pairs of samples.

    A pair has the product of its samples' weights. Against a missing value, a value has its mean
    sign against the observed ones. As in Pearson's matrix, an entry is then scaled by the observed
    fraction of each variable, and not by the rows that they share, so that the matrix stays
    positive semidefinite.

    Parameters
    ----------
    codes : ndarray or sparse matrix of shape (n, p)
        Each column's distinct values, numbered in order by consecutive integers.
    varies : boolean ndarray of shape (p,)
    shrinkage : ndarray of shape (p,)
        See `overlap`.
    weights : ndarray of shape (n,), optional
        Positive sample weights.
    """

    def __init__(
        self,
        codes: ArrayOrSparse,
        varies: np.ndarray,
        shrinkage: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        self.diagonal = self.bound = varies.astype(float)
        self._shrinkage = shrinkage
        self._weights = None if weights is None else weights / weights.mean()
        n, p = codes.shape
        is_exact_in_float32 = n < 2**24 and weights is None
        codes = codes.astype(np.float32 if is_exact_in_float32 else float)
        self._codes = codes if isinstance(codes, np.ndarray) else sparse.csc_array(codes)
        values = codes if isinstance(codes, np.ndarray) else np.append(codes.data, 0)
        self._min_code = np.fmin.reduce(values, axis=None, initial=1)
        self._level_count = int(np.fmax.reduce(values, axis=None, initial=1) - self._min_code) + 1
        seconds = self._select_algorithm(p, p)[0] / 2e9
        if seconds > MAX_SECONDS:
            raise InputError(
                f"Kendall's tau of {n:,} rows and {p:,} variables would take about "
                f"{seconds / 3600:,.1f} hours, and the limit is 1. Use ",
                SpearmanKind().parameter,
                ", which is also robust to heavy tails.",
            )

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        left = self._get_codes(rows)
        right = left if np.array_equal(rows, cols) else self._get_codes(cols)
        tau = self._select_algorithm(len(rows), len(cols))[1](left, right, self._weights)
        rescale_entries(tau, self._factors[rows], self._factors[cols])
        return set_block_diagonal(tau, rows, cols, self.diagonal)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        """With few rows, multiply by the matrix of signs, which avoids computing any entry."""
        (n, p), support_size = self._codes.shape, int(V.reshape(len(V), -1).any(axis=1).sum())
        cost = n * n / 2 * p * (SIGN_NANOSECONDS + V.size / p / 10)
        if cost > self._select_algorithm(p, support_size)[0]:
            return super().__matmul__(V)
        codes, factors = self._get_codes(slice(None)), self._factors
        scaled, product, squares = (V.T * factors).T, np.zeros(V.shape), np.zeros(p)
        for batch in iter_signs(codes, self._weights, max(MAX_SIGN_CELLS // p, n)):
            signs = batch.astype(float)
            product += signs.T @ (signs @ scaled)
            squares += np.einsum("ij,ij->j", signs, signs)
        return (product.T * factors + V.T * (self.diagonal - squares * factors**2)).T

    @cached_property
    def _factors(self) -> np.ndarray:
        """The factor on each variable's signs: for tau-b, ``1 / sqrt(untied pairs)``."""
        n, p = self._codes.shape
        weights, factors = np.ones(n) if self._weights is None else self._weights, np.empty(p)
        for part in iter_slices(p, MAX_SIGN_CELLS // n):
            codes = self._get_codes(part).T
            order = np.argsort(codes, axis=1)
            ascending = np.take_along_axis(codes, order, axis=1)
            observed = weights[order] * ~np.isnan(ascending)
            is_new = np.diff(ascending, axis=1, prepend=np.nan) > 0
            below = np.maximum.accumulate(is_new * (observed.cumsum(axis=1) - observed), axis=1)
            untied = np.vecdot(below, observed)
            factors[part] = np.sqrt(observed.sum(axis=1) / n / np.where(untied > 0, untied, 1))
        return factors * self._shrinkage

    def _get_codes(self, columns: np.ndarray | slice) -> np.ndarray:
        return np.ascontiguousarray(to_dense(self._codes[:, columns]))

    def _select_algorithm(self, row_count: int, column_count: int) -> tuple[float, Callable]:
        """Return the lowest estimated cost of a block in nanoseconds, and its algorithm."""
        n, level_count = self._codes.shape[0], self._level_count
        entry_count, side_sum = row_count * column_count, row_count + column_count
        sorting_cost = 150 if self._weights is None else 5000  # SciPy calls back for each weight.
        algorithms: list[tuple[float, Callable]] = [
            (n * n / 2 * (side_sum + entry_count / 50), count_by_signs),
            (entry_count * (250_000 + sorting_cost * n), count_by_sorting),
        ]
        if level_count <= MAX_TABULATED_LEVELS:
            levels = self._min_code + np.arange(level_count, dtype=self._codes.dtype)
            cost = entry_count * level_count**2 * (n / 50 + 40) + n * side_sum * level_count
            algorithms.append((cost, partial(count_by_tables, levels=levels)))
        return min(algorithms, key=lambda algorithm: algorithm[0])
