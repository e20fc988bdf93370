"""Refits of an estimator to resampled rows or to a subset of the columns, without diagnostics."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fps_cvx.messages import InputError, Parameter

from ..data.dataset import Dataset
from ..data.inputs import to_labeled_array
from ..data.preprocessing import Preprocessing
from ..data.schema import InputSchema
from ..estimator.base import BaseSparsePCA
from ..model.training import TrainingData, WarmStart


@dataclass(frozen=True, eq=False)
class Refit:
    """The result of one refit, on all p features.

    Attributes
    ----------
    components : csr_array of shape (k, p)
    support : ndarray
        The sorted indices of the selected features.
    warning_types : frozenset of type
        The categories of the method's warnings, which are not emitted.
    """

    components: sparse.csr_array
    support: np.ndarray
    warning_types: frozenset[type]


@dataclass(frozen=True, eq=False)
class Refitter:
    """An unfitted estimator with validated and preprocessed rows in memory."""

    estimator: BaseSparsePCA
    schema: InputSchema
    dataset: Dataset
    y: np.ndarray | None = None

    @classmethod
    def from_input(
        cls,
        estimator: BaseSparsePCA,
        X: Any,
        y: Any = None,
        covariates: Any = None,
        preprocessing: Preprocessing | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Read the arguments of ``fit``.

        A fitted estimator supplies the features, the preprocessing and the covariate encoding.
        """
        check_refittable(estimator)
        table = to_labeled_array(X)
        if table.is_chunked:
            raise InputError(
                "X is chunked, but resampling needs the rows in memory. Load the data."
            )
        if (schema := estimator._schema) is None:
            schema, data = estimator._read_training(
                table, covariates, preprocessing, sample_weight, groups
            )
        else:
            data = schema.read(table, covariates, sample_weight=sample_weight, groups=groups)
        assert isinstance(data, Dataset)
        y = estimator._read_targets(y, table)
        if y is not None and y.shape[:1] != data.shape[:1]:
            raise InputError(
                Parameter("y"), f" must have {data.shape[0]} rows, as X has, got shape {y.shape}."
            )
        return cls(clone(estimator), schema, data, y)

    @cached_property
    def training(self) -> TrainingData:
        """The covariance estimate and the null model of all rows and columns."""
        return self.estimator._build_training_data(self.dataset, self.y)

    def replace_parameters(self, **parameters: Any) -> Self:
        """Return a refitter of the same data, with these estimator parameters changed."""
        return replace(self, estimator=clone(self.estimator).set_params(**parameters))

    def refit(
        self,
        rows: np.ndarray | None = None,
        columns: np.ndarray | None = None,
        start: WarmStart | None = None,
    ) -> Refit:
        """Fit these ``rows``, which may repeat, and these sorted ``columns``; by default all.

        ``start`` is on all p features. A local search from it depends on the rows of its fit.
        """
        estimator, dataset, y = self.estimator, self.dataset, self.y
        if columns is not None:
            parameters = estimator._restrict_parameters(self.training.estimate, columns)
            estimator = clone(estimator).set_params(**parameters)
            dataset = dataset.select_columns(columns)
            start = start and start.select_features(columns)
        if rows is not None:
            dataset, y = dataset[rows], None if y is None else y[rows]
        if dataset is self.dataset:
            training = self.training
        else:
            training = replace(estimator._build_training_data(dataset, y), is_resample=True)
        result = estimator._run_method(training, start)

        support = training.estimate.varying_indices[result.support]
        support = support if columns is None else columns[support]
        components = np.zeros((result.loadings.shape[1], self.schema.n_features))
        components[:, support] = result.loadings.T
        return Refit(sparse.csr_array(components), support, frozenset(map(type, result.warnings)))

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached estimate, so that a parallel task does not carry it."""
        return {name: value for name, value in vars(self).items() if name != "training"}


def check_refittable(estimator: object) -> None:
    """Raise InputError unless ``estimator`` can be fitted to a resample of the rows."""
    if not isinstance(estimator, BaseSparsePCA):
        raise InputError(
            "estimator must be an estimator of fps_admm, such as FantopePCA, "
            f"got {type(estimator).__name__}."
        )
    if not estimator._has_row_input():
        kind = Parameter("covariance", estimator.covariance)
        raise InputError(kind, " has no rows to resample: pass the data.")
    if isinstance(getattr(estimator, "cv", None), Iterable):
        raise InputError(
            Parameter("cv"),
            " lists row indices, which are invalid in a resample. Give a number or a splitter.",
        )
