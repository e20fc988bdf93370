"""The registry of covariance kinds, and `estimate_covariance`, which dispatches on it."""

import math
from dataclasses import replace

import numpy as np

from fps_cvx.messages import InputError, InterfaceText, Parameter

from ..data.arrays import ArrayOrSparse
from ..data.chunks import ChunkedDataset, DataSource
from ..data.dataset import Dataset
from ..data.reader import add_names_to_errors
from .accumulator import CovarianceAccumulator
from .estimate import CovarianceEstimate, CovarianceKind
from .kendall import KendallKind
from .pearson import PearsonKind
from .precomputed import PrecomputedKind
from .spearman import SpearmanKind

COVARIANCE_KINDS: dict[str, CovarianceKind] = {
    kind.name: kind for kind in (PearsonKind(), SpearmanKind(), KendallKind(), PrecomputedKind())
}


def get_covariance_kind(kind: str | CovarianceKind) -> CovarianceKind:
    """Return the registered kind of this name. A `CovarianceKind` is returned unchanged."""
    if isinstance(kind, CovarianceKind):
        return kind
    if not isinstance(kind, str) or kind not in COVARIANCE_KINDS:
        choices = ", ".join(map(repr, COVARIANCE_KINDS))
        raise InputError(
            Parameter("covariance"), f" must be one of {choices}, got covariance={kind!r}."
        )
    return COVARIANCE_KINDS[kind]


def estimate_covariance(
    data: DataSource | CovarianceAccumulator | ArrayOrSparse,
    kind: str | CovarianceKind = "pearson",
    standardize: bool = False,
    *,
    lazy: bool = False,
    max_dense_size: float = math.inf,
    n_samples: float | None = None,
    feature_names: np.ndarray | None = None,
) -> CovarianceEstimate:
    """Return the matrix S that an estimator fits.

    Parameters
    ----------
    data : Dataset, ChunkedDataset, CovarianceAccumulator, or a validated matrix of floats
    kind : str or CovarianceKind
    standardize : bool
        Scale each variable to unit variance.
    lazy : bool
        Few entries will be read, so a matrix that is costly to compute is not stored.
    max_dense_size : float
        With more variables, a product of rows in memory stays implicit, which suits few products.
    n_samples : float, optional
        The sample size of a kind that has no rows.
    feature_names : ndarray, optional
        The names of the variables, for data that has none, such as an accumulator.

    Returns
    -------
    CovarianceEstimate

    Examples
    --------
    >>> data = Dataset(np.array([[0.0, 7.0], [4.0, 7.0]]), sample_weight=np.array([3.0, 1.0]))
    >>> estimate = estimate_covariance(data)
    >>> estimate.matrix.to_dense().round(6).tolist(), estimate.varying_indices.tolist()
    ([[3.0]], [0])
    """
    kind = get_covariance_kind(kind)
    check_n_samples(n_samples, kind)
    if not isinstance(data, Dataset | ChunkedDataset | CovarianceAccumulator):
        data = Dataset(data)
    if feature_names is None and not isinstance(data, CovarianceAccumulator):
        feature_names = data.feature_names
    with add_names_to_errors(feature_names):
        if isinstance(data, Dataset):
            _check_row_arguments(data, kind)
            estimate = kind.estimate_matrix(data, standardize, lazy, max_dense_size)
        else:
            kind.check_chunk_support()
            estimate = kind.estimate_from_chunks(data, standardize)
    sample_size = estimate.sample_size if kind.has_rows else n_samples
    return replace(estimate, sample_size=sample_size, feature_names=feature_names)


def check_n_samples(n_samples: float | None, kind: CovarianceKind) -> None:
    """Raise InputError if ``n_samples`` is given for a kind whose sample size is the row count."""
    if kind.has_rows and n_samples is not None:
        raise InputError(
            Parameter("n_samples", n_samples),
            " applies only to ",
            PrecomputedKind().parameter,
            ". Otherwise the sample size is that of the data.",
        )


def _check_row_arguments(data: Dataset, kind: CovarianceKind) -> None:
    for name in () if kind.has_rows else ("covariates", "sample_weight", "groups"):
        if getattr(data, name) is not None:
            raise InputError(
                InterfaceText("A precomputed matrix", "A matrix"),
                " has no rows to take ",
                Parameter(name),
                " from: pass the data.",
            )
