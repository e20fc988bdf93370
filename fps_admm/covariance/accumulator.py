"""The sufficient statistics of S, summed over chunks: for `partial_fit`, files and Dask.

Let x be a shifted row in which each missing value is imputed by its regression on the covariates.
Then S follows from the sum of ``x x'`` and from `ColumnStatistics`. The regression is known only
after the last row, so a chunk with missing values either leaves `MissingValueSums`, or is read a
second time if its source allows that.
"""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from fps_cvx.messages import InputError

from ..data.chunks import ChunkedDataset, DataSource
from ..data.dataset import Dataset
from ..data.limits import check_accumulator_size
from ..data.row_sample import RowSample
from ..linalg.matrix import MAX_DENSE_SIZE, rescale_entries
from .column_statistics import ColumnStatistics, ShiftedColumns, Shifts
from .overlap import compute_overlap_shrinkage, find_sparsely_observed
from .products import compute_cross_products
from .regression import Regression


@dataclass(frozen=True, eq=False)
class MissingValueSums:
    """Sums that allow missing values to be imputed later, with any coefficients.

    Let e hold, for each term a of the design and each variable j, that term where j is missing and
    zero elsewhere. ``keys`` lists the entries ``a * p + j`` that were ever non-zero. On those,
    ``cross_products`` and ``gram`` are the sums of ``x e'`` and ``e e'``.
    """

    keys: np.ndarray
    cross_products: np.ndarray
    gram: np.ndarray

    @classmethod
    def create_empty(cls, p: int) -> Self:
        """Return the sums for rows of ``p`` variables with no missing value."""
        return cls(np.empty(0, int), np.empty((p, 0)), np.empty((0, 0)))

    def add_chunk(self, columns: ShiftedColumns) -> Self:
        """Return the sums with one more chunk."""
        if columns.missing is None:
            return self
        mask = sparse.csr_array(columns.missing)
        E = sparse.vstack([mask * term for term in columns.design.T], format="csr")
        E.eliminate_zeros()
        keys = np.union1d(self.keys, np.flatnonzero(np.diff(E.indptr)))
        if len(keys) > MAX_DENSE_SIZE:
            raise InputError(
                "partial_fit keeps sums for each covariate term of each variable that has missing "
                f"values. These rows need {len(keys):,}, and the limit is {MAX_DENSE_SIZE:,}. Pass "
                "a backed AnnData or a Dask array to fit, which can read the rows twice."
            )
        E, previous = E[keys], np.searchsorted(keys, self.keys)
        products, gram = compute_cross_products(columns.values, E), compute_cross_products(E, E)
        products[:, previous] += self.cross_products
        gram[np.ix_(previous, previous)] += self.gram
        return type(self)(keys, products, gram)

    def compute_correction(self, regression: Regression) -> np.ndarray:
        """Return what imputation by this regression adds to the sum of ``x x'``."""
        coefficients = regression.coefficients @ regression.whitening.T
        p, entries = len(coefficients), np.arange(len(self.keys))
        terms, variables = np.divmod(self.keys, p)
        B = sparse.csr_array(
            (coefficients[variables, terms], (variables, entries)), (p, len(entries))
        )
        half = B @ (self.cross_products + B @ self.gram / 2).T
        return half + half.T

    def get_overlap(self, indices: np.ndarray) -> np.ndarray:
        """Return, for each two of these variables, the weight of the rows that lack both."""
        entries = np.searchsorted(self.keys, indices)  # The keys of the intercept, where a is 0.
        return self.gram[np.ix_(entries, entries)]


@dataclass(frozen=True, eq=False)
class CovarianceAccumulator:
    """The sums of all rows so far. It is immutable: adding rows returns a new one.

    Attributes
    ----------
    statistics : ColumnStatistics
    gram : ndarray of shape (p, p)
        The sum of ``x x'``, with zero for a missing value.
    missing_sums : MissingValueSums
    row_sample : RowSample
    """

    statistics: ColumnStatistics
    gram: np.ndarray
    missing_sums: MissingValueSums
    row_sample: RowSample

    @classmethod
    def from_covariance(
        cls, S: np.ndarray, indices: np.ndarray, regression: Regression, row_sample: RowSample
    ) -> Self:
        """Return the sums of complete rows whose S, on the variables ``indices``, is given."""
        gram, statistics = regression.compute_explained_gram(), regression.statistics
        factors = np.sqrt(statistics.total_weight * regression.variance[indices] / S.diagonal())
        gram[np.ix_(indices, indices)] += S * np.outer(factors, factors)
        return cls(statistics, gram, MissingValueSums.create_empty(len(gram)), row_sample)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the accumulator that `to_state` described. ``row_sample`` may be absent."""
        statistics = ColumnStatistics(*(state[field.name] for field in fields(ColumnStatistics)))
        gram, missing, sample = state["gram"], state["missing_sums"], state.get("row_sample")
        return cls(
            statistics,
            gram,
            MissingValueSums(**missing) if missing else MissingValueSums.create_empty(len(gram)),
            RowSample.from_state(sample) if sample else RowSample(),
        )

    def to_state(self) -> dict[str, Any]:
        """Return the sums as nested dicts of numbers and arrays."""
        return vars(self.statistics) | {
            "gram": self.gram,
            "missing_sums": dict(vars(self.missing_sums)),
            "row_sample": self.row_sample.to_state(),
        }

    def impute_missing(self) -> ImputedSums:
        """Return the sums after imputation by the regression of all rows so far."""
        regression, gram = Regression.from_statistics(self.statistics), self.gram
        if len(self.missing_sums.keys):
            gram = gram + self.missing_sums.compute_correction(regression)
        overlap = self.missing_sums.get_overlap(find_sparsely_observed(regression))
        return ImputedSums(regression, gram, overlap, self.row_sample)


@dataclass(frozen=True, eq=False)
class ImputedSums:
    """The final sums of all rows, from which S is read.

    Attributes
    ----------
    regression : Regression
    gram : ndarray of shape (p, p)
        The sum of ``x x'``, with missing values imputed.
    missing_overlap : ndarray
        For each two of `find_sparsely_observed`, the weight of the rows that lack both.
    row_sample : RowSample
    """

    regression: Regression
    gram: np.ndarray
    missing_overlap: np.ndarray
    row_sample: RowSample

    def compute_covariance(self, indices: np.ndarray, standardize: bool) -> np.ndarray:
        """Return S on these variables."""
        regression = self.regression
        S = regression.compute_explained_gram()
        np.subtract(self.gram, S, out=S)
        if len(indices) < len(S):
            S = S[np.ix_(indices, indices)]
        diagonal, factors = regression.compute_column_scaling(indices, standardize)
        factors *= compute_overlap_shrinkage(regression, self.missing_overlap.__getitem__)[indices]
        rescale_entries(S, factors, factors)
        np.fill_diagonal(S, diagonal)
        return S


def accumulate_rows(
    data: DataSource, previous: CovarianceAccumulator | None = None
) -> CovarianceAccumulator:
    """Return the sums of ``previous`` and of rows that will not be read again."""
    check_accumulator_size(data.shape[1])
    for chunk in data.iter_results(lambda c: c) if isinstance(data, ChunkedDataset) else [data]:
        previous = _add_chunk(previous, chunk)
    assert previous is not None
    return previous


@np.errstate(over="ignore", invalid="ignore")  # `Regression` names a variable that overflows.
def _add_chunk(previous: CovarianceAccumulator | None, chunk: Dataset) -> CovarianceAccumulator:
    earlier, missing_sums, sample = None, MissingValueSums.create_empty(chunk.shape[1]), RowSample()
    if previous is not None:
        term_count = 0 if chunk.covariates is None else chunk.covariates.shape[1]
        earlier = previous.statistics.pad_covariates(term_count)
        missing_sums, sample = previous.missing_sums, previous.row_sample
    columns = ShiftedColumns.from_dataset(chunk, None if earlier is None else earlier.shifts, "csc")
    gram = compute_cross_products(columns.values, columns.values)
    if previous is not None:
        gram += previous.gram
    statistics = columns.statistics if earlier is None else earlier + columns.statistics
    return CovarianceAccumulator(
        statistics, gram, missing_sums.add_chunk(columns), sample.append_rows(chunk)
    )


def sum_chunked_dataset(data: ChunkedDataset) -> ImputedSums:
    """Return the sums of a source. Chunks with missing values are summed in a second pass."""
    check_accumulator_size(data.shape[1])
    shifts = _find_shifts(data)
    statistics, gram, sample = data.sum_chunks(partial(_sum_complete, shifts), "Summing the rows")
    regression, overlap = Regression.from_statistics(statistics), np.empty((0, 0))
    if statistics.missing_design_gram is not None:
        task = partial(_sum_incomplete, shifts, regression)
        incomplete_gram, overlap = data.sum_chunks(task, "Summing the incomplete rows")
        gram = gram + incomplete_gram
    return ImputedSums(regression, gram, overlap, sample)


class _Summands(tuple):
    """A tuple whose addition is elementwise."""

    def __add__(self, other: Any) -> Self:
        return type(self)(map(operator.add, self, other, strict=True))

    def __iadd__(self, other: Any) -> Self:
        return type(self)(map(operator.iadd, self, other, strict=True))


def _find_shifts(data: ChunkedDataset) -> Shifts:
    """Return, for each variable, the shift of the first chunk that observes it."""
    results = data.iter_results(_compute_shifts)
    shift, covariate_shift = next(results)
    while np.isnan(shift).any() and (later := next(results, None)):
        shift = np.where(np.isnan(shift), later.variables, shift)
    return Shifts(np.nan_to_num(shift), covariate_shift)


def _compute_shifts(chunk: Dataset) -> Shifts:
    return ShiftedColumns.from_dataset(chunk, layout="csc").statistics.shifts


@np.errstate(over="ignore", invalid="ignore")
def _sum_complete(shifts: Shifts, chunk: Dataset) -> _Summands:
    """Return the chunk's statistics, its Gram matrix or 0 if it is incomplete, and its sample."""
    columns = ShiftedColumns.from_dataset(chunk, shifts, "csc")
    is_complete = columns.missing is None
    gram = compute_cross_products(columns.values, columns.values) if is_complete else 0.0
    return _Summands((columns.statistics, gram, RowSample.from_chunk(chunk)))


def _sum_incomplete(shifts: Shifts, regression: Regression, chunk: Dataset) -> _Summands:
    """Return the imputed Gram matrix and the missing overlap, or zeros for a complete chunk."""
    columns = ShiftedColumns.from_dataset(chunk, shifts, "csc")
    if columns.missing is None:
        return _Summands((0.0, 0.0))
    values = regression.impute_missing(columns)
    overlap = columns.compute_missing_overlap(find_sparsely_observed(regression))
    return _Summands((compute_cross_products(values, values), overlap))
