"""A dense sample of the columns, from which the dependence between rows is estimated."""

import math

import numpy as np
from scipy import sparse

from ..covariance.centered_columns import CenteredColumns
from ..data.arrays import ArrayOrSparse, to_dense
from ..data.dataset import Dataset
from ..linalg.matrix import iter_row_blocks

SAMPLE_SIZE = 400  # This many columns give a row's scale, or two rows' correlation, to 0.05.
MAX_SAMPLE_CELLS = 2**21  # A table with many rows gets fewer columns, down to MIN_SAMPLE_SIZE.
MIN_SAMPLE_SIZE = 30
MIN_NONZERO_FRACTION = 0.1  # A sparser column says little about a typical row.
BROAD_EIGENVALUE_RATIO = 1.5  # Of a broad factor's eigenvalue to the next one, or to the noise's.
MAX_GAP_INDEX = 10  # A later gap in the spectrum may come from a small number of sampling units.


def select_sample_columns(dataset: Dataset) -> np.ndarray:
    """Return the sorted indices of a sample that depends on neither their order nor their units."""
    n = dataset.shape[0]
    nonzero_counts, sums, squares = _summarize_columns(dataset.X)
    min_count = max(min(MIN_NONZERO_FRACTION * n, nonzero_counts.max() / 2), 1)
    eligible = np.flatnonzero(nonzero_counts >= min_count)
    count = min(SAMPLE_SIZE, max(MAX_SAMPLE_CELLS // n, MIN_SAMPLE_SIZE))
    if len(eligible) <= count:
        return eligible
    keys = sums[eligible] / np.sqrt(np.maximum(squares[eligible], np.finfo(float).tiny))
    return np.sort(eligible[select_spread_indices(keys, count)])


def _summarize_columns(X: ArrayOrSparse) -> np.ndarray:
    """Return each column's count of non-zeros, absolute sum and sum of squares, skipping NaN."""
    p = X.shape[1]
    if not isinstance(X, np.ndarray):
        X = sparse.csr_array(X)
        sizes = np.fmax(np.abs(X.data), 0, dtype=float)
        return np.array(
            [np.bincount(X.indices, terms, p) for terms in (sizes > 0, sizes, sizes**2)]
        )
    totals = np.zeros((3, p))
    is_by_column = X.flags.f_contiguous
    for part in iter_row_blocks(X.T if is_by_column else X):
        columns = part if is_by_column else slice(None)
        sizes = np.fmax(np.abs(X[:, part] if is_by_column else X[part]), 0, dtype=float)
        totals[0, columns] += np.count_nonzero(sizes, axis=0)
        totals[1, columns] += sizes.sum(axis=0)
        totals[2, columns] += np.einsum("ij,ij->j", sizes, sizes)
    return totals


def select_spread_indices(keys: np.ndarray, count: int) -> np.ndarray:
    """Return at most ``count`` indices at evenly spaced quantiles of ``keys``."""
    return np.argsort(keys)[np.unique(np.linspace(0, len(keys) - 1, count).astype(int))]


def standardize_columns(dataset: Dataset, row_scales: np.ndarray | None = None) -> np.ndarray:
    """Return the residuals on the covariates at unit variance; zero if missing or constant.

    With ``row_scales``, they are those of weighted least squares, each divided by its row's scale.
    """
    weights = None if row_scales is None else row_scales**-2 / np.mean(row_scales**-2)
    rows = Dataset(to_dense(dataset.X), dataset.covariates, sample_weight=weights)
    columns = CenteredColumns.from_dataset(rows)
    variances = columns.regression.variance
    return to_dense(columns.values).T / np.sqrt(np.where(variances > 0, variances, np.inf))


def compute_spectrum(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Z's squared singular values, descending, and its right singular vectors."""
    if len(Z) >= Z.shape[1]:
        values, vectors = np.linalg.eigh(Z.T @ Z)
    else:
        values, left_vectors = np.linalg.eigh(Z @ Z.T)
        vectors = Z.T @ left_vectors
        vectors /= np.maximum(np.linalg.norm(vectors, axis=0), np.finfo(float).tiny)
    return np.maximum(values[::-1], 0), vectors[:, ::-1]


def remove_axes(Z: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the rows of Z less their projections on the orthonormal columns of ``axes``."""
    return Z - (Z @ axes) @ axes.T


def compute_noise_edge(n: float, p: int) -> float:
    """Return the largest eigenvalue of the sample correlation matrix of independent variables."""
    return (1 + math.sqrt(p / n)) ** 2


def count_leading_factors(eigenvalues: np.ndarray) -> int:
    """Return how many of the descending ``eigenvalues`` precede the last large gap near the top."""
    leading = eigenvalues[: min(MAX_GAP_INDEX + 1, len(eigenvalues) // 2)]
    is_gap = leading[:-1] > BROAD_EIGENVALUE_RATIO * leading[1:]
    is_gap &= leading[1:] > 1e-9 * eigenvalues[0]  # The end of the rank is no gap.
    return int(np.flatnonzero(is_gap).max(initial=-1)) + 1
