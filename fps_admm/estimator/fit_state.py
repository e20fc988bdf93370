"""The fitted attributes of an estimator: assigning, reading and pickling them."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fps_cvx.messages import InputError, emit_warning

from ..covariance.accumulator import CovarianceAccumulator
from ..covariance.estimate import CovarianceEstimate
from ..data.schema import InputSchema
from ..model import migrations, state
from ..model.result import FitResult

INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "preprocessing_")
FIT_STATE_ATTRIBUTES = ("_schema", "_result", "_accumulator", "_resumable_estimate")


class FitStateEstimator(BaseEstimator, ABC):
    """Holds a `FitResult`, and exposes it as scikit-learn's fitted attributes."""

    n_components_: int
    components_: np.ndarray
    explained_variance_: np.ndarray
    explained_variance_ratio_: np.ndarray
    adjusted_variance_ratio_: np.ndarray
    pca_variance_ratio_: np.ndarray
    pca_scores_kept_: np.ndarray
    strength_: np.ndarray
    correlations_: np.ndarray
    effective_n_samples_: float
    mean_: np.ndarray
    scale_: np.ndarray
    covariate_mean_: np.ndarray | None
    covariate_effects_: np.ndarray | None

    _schema: InputSchema | None = None
    _result: FitResult | None = None  # None while a solve is pending after `partial_fit`.
    _accumulator: CovarianceAccumulator | None = None  # Of the rows given to `partial_fit`.
    _resumable_estimate: CovarianceEstimate | None = None  # Lets `partial_fit` follow `fit`.

    @abstractmethod
    def _solve_accumulated(self) -> FitResult:
        """Run the solve that `partial_fit` deferred, and store its result."""

    def get_result(self) -> FitResult:
        """Get the fitted model as one immutable value.

        Returns
        -------
        FitResult
            With the current ``components_``, ``mean_`` and ``scale_``, if they were reassigned.
        """
        check_is_fitted(self)
        result = self._result or self._solve_accumulated()
        standardization = replace(result.standardization, mean=self.mean_, scale=self.scale_)
        return replace(result, components=self.components_, standardization=standardization)

    @property
    def covariate_names_(self) -> list[str]:
        """The names of the covariates that the model was fitted with."""
        return [] if self._schema is None else self._schema.covariate_names

    @property
    def covariate_terms_(self) -> list[tuple[str, str | None]]:
        """For each row of ``covariate_effects_``, its covariate, and its category or None."""
        return [] if self._schema is None else self._schema.covariate_terms

    def _set_fit_state(
        self,
        schema: InputSchema,
        result: FitResult | None,
        accumulator: CovarianceAccumulator | None = None,
        resumable_estimate: CovarianceEstimate | None = None,
        warnings: Sequence[Warning] = (),
    ) -> None:
        """Replace the previous fit and its attributes, then emit the warnings."""
        attributes = self._get_settings()
        attributes |= {"n_features_in_": schema.n_features, "preprocessing_": schema.preprocessing}
        if schema.feature_names is not None:
            attributes["feature_names_in_"] = schema.feature_names
        if result is not None:
            attributes |= result.to_attributes()
        fit_state = schema, result, accumulator, resumable_estimate
        self.__dict__ = attributes | dict(zip(FIT_STATE_ATTRIBUTES, fit_state, strict=True))
        for warning in warnings:
            emit_warning(warning)

    def _get_settings(self) -> dict[str, Any]:
        """Return the instance attributes that no fit assigned, such as the parameters."""
        fitted_names = {*INPUT_ATTRIBUTES, *FIT_STATE_ATTRIBUTES}
        if self._result is not None:
            fitted_names.update(self._result.to_attributes())
        return {name: value for name, value in vars(self).items() if name not in fitted_names}

    def __getattr__(self, name: str) -> Any:
        """Run the solve that `partial_fit` deferred, if a declared fitted attribute is read."""
        is_pending = self._result is None and self._accumulator is not None
        if is_pending and name.endswith("_") and _has_annotation(type(self), name):
            self._solve_accumulated()
            return getattr(self, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_is_fitted__(self) -> bool:
        return self._schema is not None

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format_version": state.FORMAT_VERSION,
            "settings": self._get_settings(),
            "input": self._schema and state.serialize_schema(self._schema),
            "result": self._result and state.serialize_result(self.get_result(), include_dual=True),
            "accumulator": self._accumulator and self._accumulator.to_state(),
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if "format_version" not in stored:
            stored = migrations.migrate_pickle_v1(stored)
        if stored["format_version"] > state.FORMAT_VERSION:
            raise InputError(
                f"The pickle has format_version={stored['format_version']}, but this release "
                f"reads versions up to {state.FORMAT_VERSION}. Upgrade fantope."
            )
        # A parameter that is newer than the pickle takes its default.
        parameters = inspect.signature(type(self)).parameters.values()
        self.__dict__.update({item.name: item.default for item in parameters} | stored["settings"])
        if stored["input"] is not None:
            schema = state.deserialize_schema(stored["input"])
            self._set_fit_state(
                schema,
                stored["result"] and state.deserialize_result(stored["result"], schema),
                stored["accumulator"] and CovarianceAccumulator.from_state(stored["accumulator"]),
            )


def _has_annotation(estimator_class: type, name: str) -> bool:
    return any(name in inspect.get_annotations(base) for base in estimator_class.__mro__)
