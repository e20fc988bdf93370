"""The output of a fitting method, and the immutable fitted model that is built from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..covariance.estimate import CovarianceEstimate
from ..covariance.standardization import Standardization
from ..data.schema import InputSchema
from ..inference.diagnostics import Diagnostics
from .imputation import ImputationModel


@dataclass(frozen=True, eq=False)
class MethodResult:
    """The components that a method found.

    Attributes
    ----------
    support : ndarray
        The selected features, as sorted row indices of the covariance estimate's matrix.
    loadings : ndarray of shape (len(support), k)
        One column per component, in order.
    attributes : mapping
        The method's own fitted attributes, without their trailing underscore.
    warnings : sequence of Warning
        Not yet emitted.
    """

    support: np.ndarray
    loadings: np.ndarray
    attributes: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[Warning] = ()

    def expand_loadings(self, row_count: int) -> np.ndarray:
        """Return the loadings with a zero row for each unselected row of the matrix."""
        V = np.zeros((row_count, self.loadings.shape[1]))
        V[self.support] = self.loadings
        return V


@dataclass(frozen=True, eq=False)
class FitResult:
    """Everything that a fit produces. It holds no training rows and needs no scikit-learn.

    Attributes
    ----------
    schema : InputSchema
        The features, preprocessing and covariates of the training data.
    covariance_kind : str
    standardization : Standardization
        Maps a preprocessed row to the units of S.
    support : ndarray
        The sorted indices of the selected features.
    components : ndarray of shape (k, p)
    explained_variance, explained_variance_ratio : ndarray of shape (k,)
    imputation : ImputationModel
        Predicts missing values of the selected features.
    diagnostics : Diagnostics
    effective_n_samples : float
    method_attributes : mapping
        As in `MethodResult`.
    """

    schema: InputSchema
    covariance_kind: str
    standardization: Standardization
    support: np.ndarray
    components: np.ndarray
    explained_variance: np.ndarray
    explained_variance_ratio: np.ndarray
    imputation: ImputationModel
    diagnostics: Diagnostics
    effective_n_samples: float
    method_attributes: Mapping[str, Any]

    @classmethod
    def from_method_result(
        cls,
        method_result: MethodResult,
        schema: InputSchema,
        estimate: CovarianceEstimate,
        diagnostics: Diagnostics,
        effective_n_samples: float,
    ) -> Self:
        """Return the model of the components that a method found on ``estimate``."""
        rows, V = method_result.support, method_result.loadings
        SV = estimate.select_submatrix(rows) @ V if len(rows) else V
        variances = np.einsum("ij,ij->j", V, SV)
        support = estimate.varying_indices[rows]
        components = np.zeros((V.shape[1], estimate.n_features))
        components[:, support] = V.T
        return cls(
            schema=schema,
            covariance_kind=estimate.kind.name,
            standardization=estimate.standardization,
            support=support,
            components=components,
            explained_variance=variances * estimate.bias_correction,
            explained_variance_ratio=variances / estimate.total_variance,
            imputation=ImputationModel.from_components(V, SV, estimate.diagonal[rows]),
            diagnostics=diagnostics,
            effective_n_samples=float(effective_n_samples),
            method_attributes=method_result.attributes,
        )

    @property
    def feature_names(self) -> pd.Index:
        """The names of all p features."""
        return build_feature_index(self.schema)

    @property
    def component_names(self) -> list[str]:
        """PC1, PC2..."""
        return build_component_names(len(self.components))

    def to_attributes(self) -> dict[str, Any]:
        """Return an estimator's fitted attributes by name, except those of the input schema."""
        values = {
            "n_components": len(self.components),
            "components": self.components,
            "explained_variance": self.explained_variance,
            "explained_variance_ratio": self.explained_variance_ratio,
            "mean": self.standardization.mean,
            "scale": self.standardization.scale,
            "covariate_mean": self.standardization.covariate_mean,
            "covariate_effects": self.standardization.effects,
            "effective_n_samples": self.effective_n_samples,
            **vars(self.diagnostics),
            **self.method_attributes,
        }
        return {f"{name}_": value for name, value in values.items()}


def build_feature_index(schema: InputSchema) -> pd.Index:
    """Return the feature names, or x0, x1... if the training data had none."""
    if schema.feature_names is None:
        return pd.Index([f"x{j}" for j in range(schema.n_features)], name="variable")
    return pd.Index(schema.feature_names, name="variable")


def build_component_names(count: int) -> list[str]:
    """Return PC1, PC2... for ``count`` components."""
    return [f"PC{i + 1}" for i in range(count)]
