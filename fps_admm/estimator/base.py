"""The base class of all estimators: the steps from the input to a `FitResult`."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fps_cvx.checks import check_count
from fps_cvx.messages import InputError, InterfaceText, Parameter

from ..covariance.accumulator import CovarianceAccumulator, accumulate_rows
from ..covariance.estimate import CovarianceEstimate
from ..covariance.kinds import (
    COVARIANCE_KINDS,
    check_n_samples,
    estimate_covariance,
    get_covariance_kind,
)
from ..data.chunks import DataSource
from ..data.dataset import Dataset
from ..data.inputs import LabeledArray, to_labeled_array
from ..data.preprocessing import Preprocessing
from ..data.schema import InputSchema
from ..inference.diagnostics import Diagnostics, compute_diagnostics
from ..inference.fit_warnings import collect_fit_warnings
from ..model.result import FitResult, MethodResult
from ..model.rotation import normalize_signs
from ..model.training import TrainingData, WarmStart
from .transformer import SparseTransformer
from .validation import check_choice


class ChunksUnsupportedError(InputError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "partial_fit")`` is false."""


class BaseSparsePCA(SparseTransformer):
    """Runs input -> Dataset -> CovarianceEstimate -> NullModel -> method -> FitResult.

    A subclass implements `_validate_parameters` and `_find_components`, and annotates its own
    fitted attributes. No step modifies the estimator until `_set_fit_state`, so a fit that raises
    an error changes nothing.
    """

    # As with scikit-learn's group splitters, routed groups are used without a request.
    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}

    covariance: str
    standardize: bool

    _chunk_restriction: ClassVar[str | None] = None  # Why the method needs all rows in memory.
    _loads_chunks: ClassVar[bool] = False  # Whether `fit` then loads chunked input itself.
    _has_shared_support: ClassVar[bool] = True  # Whether all components use the same features.

    @abstractmethod
    def _validate_parameters(self) -> None:
        """Raise ValueError if one of the subclass's parameters is invalid."""

    @abstractmethod
    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        """Run the method, without modifying the estimator or emitting warnings."""

    def _read_targets(self, y: Any, table: LabeledArray) -> np.ndarray | None:
        """Return ``y`` with one entry per row, or None if the method ignores it."""
        return None

    def _build_training_data(self, data: DataSource, y: np.ndarray | None) -> TrainingData:
        """Return the covariance estimate that the method and the diagnostics use."""
        estimate = self._estimate_covariance(data)
        dataset = data if isinstance(data, Dataset) and estimate.kind.has_rows else None
        return TrainingData(estimate, dataset, y)

    def _uses_few_entries(self) -> bool:
        """Return whether the method reads so little of S that a costly S should stay implicit."""
        return False

    def _diagnose_components(
        self, training: TrainingData, method_result: MethodResult
    ) -> tuple[Diagnostics, list[Warning]]:
        """Return the diagnostics and warnings for the method's components."""
        V = method_result.expand_loadings(len(training.estimate.matrix))
        arguments = training.estimate, training.null_model, V
        diagnostics = compute_diagnostics(*arguments)
        return diagnostics, collect_fit_warnings(*arguments, diagnostics, self.get_params())

    def _restrict_parameters(
        self, estimate: CovarianceEstimate, features: np.ndarray
    ) -> dict[str, Any]:
        """Return the parameters that must change for a fit to these features of ``estimate``."""
        return {}

    def fit(
        self,
        X: Any,
        y: Any = None,
        covariates: Any = None,
        *,
        preprocessing: Preprocessing | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix, AnnData or Dask collection of shape (n, p)
            NaN marks a missing value. A backed AnnData and a Dask collection are read in chunks.
        y : ignored
            Unless the estimator's own documentation describes it.
        covariates : array, Series or DataFrame with n rows, optional
            Numbers or categories to regress out of every variable, here and in `transform`.
        preprocessing : Preprocessing, optional
            Row scaling and logarithms, applied first, here and in `transform`.
        sample_weight : array or Series of length n, optional
            Non-negative row weights, such as survey weights. S is the weighted covariance, and the
            tests use the weights' effective sample size. Their scale does not matter.
        groups : array or Series of length n, optional
            Each row's sampling unit, such as a donor. Tests treat the unit as the observation.
            With an AnnData, this, ``covariates`` and ``sample_weight`` may be names in ``obs``.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = to_labeled_array(X)
        schema, data = self._read_training(table, covariates, preprocessing, sample_weight, groups)
        training = self._build_training_data(data, self._read_targets(y, table))
        result, warnings = self._build_result(schema, training)
        resumable = None if self._chunk_restriction else training.estimate.make_resumable(data)
        self._set_fit_state(schema, result, resumable_estimate=resumable, warnings=warnings)
        return self

    @available_if(lambda self: self._check_chunk_support() is None)
    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        covariates: Any = None,
        *,
        preprocessing: Preprocessing | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Add a chunk of rows, so that the model is the fit to all rows so far.

        The components are computed, and any warnings emitted, when a result is next accessed, so a
        loop over many chunks solves once.

        Parameters
        ----------
        X, y, covariates, preprocessing, sample_weight, groups
            As in `fit`, for the rows of this chunk. Weights must be on the same scale in all
            chunks, and a label in ``groups`` names the same unit in all chunks.

        Returns
        -------
        self
            The estimator.
        """
        table, accumulator = to_labeled_array(X), self._resume_accumulator()
        if self._schema is None:
            schema, data = self._read_training(
                table, covariates, preprocessing, sample_weight, groups
            )
        else:
            if preprocessing is not None and preprocessing != (
                self._schema.preprocessing or Preprocessing()
            ):
                raise InputError(
                    f"preprocessing={preprocessing} differs from that of the earlier rows, "
                    f"preprocessing={self._schema.preprocessing}."
                )
            self._check_feature_count(table)
            schema = self._schema.add_categories(table, covariates)
            data = schema.read(table, covariates, sample_weight=sample_weight, groups=groups)
        self._set_fit_state(schema, None, accumulate_rows(data, accumulator))
        return self

    def fit_transform(
        self, X: Any, y: Any = None, covariates: Any = None, **fit_params: Any
    ) -> np.ndarray:
        """Find the components, and compute the scores of the training rows.

        Parameters
        ----------
        X, y, covariates, **fit_params
            As in `fit`.

        Returns
        -------
        ndarray of shape (n, n_components_)
            The scores.
        """
        if not self._has_row_input():
            raise InputError(
                Parameter("covariance", self.covariance),
                " takes a matrix S as X, which has no rows to score. "
                "Call fit(S), then transform on centered data.",
            )
        return self.fit(X, y, covariates=covariates, **fit_params).transform(X, covariates)

    def _read_training(
        self,
        table: LabeledArray,
        covariates: Any,
        preprocessing: Preprocessing | None,
        sample_weight: Any,
        groups: Any,
    ) -> tuple[InputSchema, DataSource]:
        """Validate the parameters and the input, and return the input's schema and rows."""
        self._validate_all_parameters()
        if table.is_chunked and not self._loads_chunks:
            self._check_chunk_support()
        schema = InputSchema.from_table(table, covariates, preprocessing)
        if schema.preprocessing is not None and not self._has_row_input():
            raise InputError(
                InterfaceText("A precomputed matrix", "A matrix"),
                " has no rows to take totals or logarithms from: pass the data.",
            )
        data = schema.read_training(table, covariates, sample_weight=sample_weight, groups=groups)
        return schema, data

    def _estimate_covariance(
        self, data: DataSource | CovarianceAccumulator, feature_names: np.ndarray | None = None
    ) -> CovarianceEstimate:
        return estimate_covariance(
            data,
            self.covariance,
            self.standardize,
            lazy=self._uses_few_entries(),
            n_samples=getattr(self, "n_samples", None),
            feature_names=feature_names,
        )

    def _run_method(self, training: TrainingData, start: WarmStart | None = None) -> MethodResult:
        """Return the method's result, with the sign convention applied."""
        method_result, S = self._find_components(training, start), training.estimate.matrix
        V = normalize_signs(method_result.expand_loadings(len(S)), S)
        return replace(method_result, loadings=V[method_result.support])

    def _build_result(
        self, schema: InputSchema, training: TrainingData
    ) -> tuple[FitResult, list[Warning]]:
        """Return the fitted model, and its warnings without emitting them."""
        method_result, estimate = self._run_method(training), training.estimate
        diagnostics, warnings = self._diagnose_components(training, method_result)
        result = FitResult.from_method_result(
            method_result, schema, estimate, diagnostics, training.null_model.effective_n_samples
        )
        return result, [*method_result.warnings, *warnings]

    def _solve_accumulated(self) -> FitResult:
        schema, accumulator = self._schema, self._accumulator
        assert schema is not None
        assert accumulator is not None
        self._validate_all_parameters()
        self._check_chunk_support()
        estimate = self._estimate_covariance(accumulator, schema.feature_names)
        result, warnings = self._build_result(schema, TrainingData(estimate))
        self._set_fit_state(schema, result, accumulator, warnings=warnings)
        return result

    def _resume_accumulator(self) -> CovarianceAccumulator | None:
        """Return the accumulator of all rows so far, or None if the estimator is unfitted."""
        if self._schema is None or self._accumulator is not None:
            return self._accumulator
        if self._resumable_estimate is None:
            raise InputError(
                "partial_fit cannot extend this model, which holds no sums of its rows: it was "
                "loaded, or fitted with missing values. Use partial_fit from the first chunk on, "
                "and pickle to store the model between chunks."
            )
        return self._resumable_estimate.to_accumulator()

    def _validate_all_parameters(self) -> None:
        kind = get_covariance_kind(self.covariance)
        check_choice("standardize", self.standardize, (False, True))
        if (n_samples := getattr(self, "n_samples", None)) is not None:
            check_count("n_samples", n_samples, minimum=2)
            check_n_samples(n_samples, kind)
        self._validate_parameters()

    def _has_row_input(self) -> bool:
        """Return whether X holds rows, and not S. An invalid ``covariance`` is left to `fit`."""
        is_known = self.covariance in tuple(COVARIANCE_KINDS)
        return not is_known or get_covariance_kind(self.covariance).has_rows

    def _check_chunk_support(self) -> None:
        """Raise ChunksUnsupportedError if the estimator needs all rows in memory."""
        if self._chunk_restriction:
            raise ChunksUnsupportedError(self._chunk_restriction)
        try:
            get_covariance_kind(self.covariance).check_chunk_support()
        except InputError as error:
            raise ChunksUnsupportedError(*error.args) from None

    def __getattr__(self, name: str) -> Any:
        if name == "partial_fit":  # `available_if` would hide the reason why it is unavailable.
            self._check_chunk_support()
        return super().__getattr__(name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._has_row_input()
        return tags


def get_feature_names(model: BaseSparsePCA) -> pd.Index:
    """Return the names of a fitted model's features, or x0, x1... if the data had none."""
    return model.get_result().feature_names
