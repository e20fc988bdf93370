"""The strength that the search finds in data whose columns are each shuffled independently."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fps_cvx.checks import check_count

from ..covariance.estimate import CovarianceKind
from ..covariance.kinds import estimate_covariance, get_covariance_kind
from ..data.arrays import ArrayOrSparse
from ..data.dataset import Dataset
from .factor_detection import find_factors
from .null_model import NullModel
from .row_model import RowModel


def compute_shuffled_strengths(
    dataset: Dataset,
    kind: str | CovarianceKind,
    standardize: bool,
    n_shuffles: int,
    nonnegative: bool = False,
) -> np.ndarray:
    """Return the strength of the best factor in each of ``n_shuffles`` shuffled copies.

    What is shuffled are the independent rows of `RowModel`, such as unit means or innovations.
    Each variable keeps its tails, missing values and ties, and loses its relation to the others.
    """
    rows = RowModel.from_dataset(dataset, get_covariance_kind(kind).is_scale_free).dataset
    rng, strengths = np.random.default_rng(0), np.zeros(check_count("n_shuffles", n_shuffles))
    for i in range(len(strengths)):
        shuffled = replace(rows, X=_shuffle_columns(rows.X, rng), groups=None)
        estimate = estimate_covariance(shuffled, "pearson", standardize)
        for factor in find_factors(NullModel.from_covariance(estimate, shuffled), 1, nonnegative):
            strengths[i] = factor.strength
    return strengths


def _shuffle_columns(X: ArrayOrSparse, rng: np.random.Generator) -> ArrayOrSparse:
    if isinstance(X, np.ndarray):
        return rng.permuted(X, axis=0)
    X = sparse.csc_array(X)
    rows = [rng.choice(X.shape[0], count, replace=False) for count in np.diff(X.indptr)]
    return sparse.csc_array((X.data.copy(), np.concatenate(rows), X.indptr), X.shape)
