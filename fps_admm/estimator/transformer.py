"""What a fitted estimator computes: scores of new rows, and tables of its variables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fps_cvx.messages import InputError
from fps_cvx.point import FantopePoint

from ..data.inputs import LabeledArray, to_labeled_array
from ..model.result import FitResult
from ..model.scoring import build_span_projector, score_held_out
from ..model.transform import get_required_features, reconstruct_rows, transform_rows
from .fit_state import FitStateEstimator


class SparseTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, FitStateEstimator):
    """The methods that read a `FitResult`, whichever method produced it."""

    def transform(self, X: Any, covariates: Any = None) -> np.ndarray:
        """Compute the scores, ``((X - mean_) / scale_) @ components_.T``.

        The model's preprocessing is applied first, and the training effects of the covariates are
        subtracted. No row affects another.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix, AnnData or Dask collection
            Named columns are matched by name, and only `required_features` must be present. A
            missing value is predicted from the rest of its row.
        covariates : array, Series or DataFrame, optional
            Required if the model was fitted with covariates, unless they are in ``X.obs``.

        Returns
        -------
        ndarray of shape (n, n_components_)
            The scores.
        """
        result, table = self.get_result(), to_labeled_array(X)
        self._check_feature_count(table)
        return transform_rows(result, table, covariates)

    def inverse_transform(self, X: ArrayLike, covariates: Any = None) -> np.ndarray:
        """Compute the rows nearest to the training mean that have the given scores.

        Parameters
        ----------
        X : array of shape (n, n_components_)
            The scores.
        covariates : array, Series or DataFrame with n rows, optional
            If given, their effects are added back.

        Returns
        -------
        ndarray of shape (n, p)
            In the units of ``mean_``: preprocessing is not inverted. An unselected variable equals
            its training mean.
        """
        result = self.get_result()
        scores = check_array(X, dtype=np.float64, ensure_min_features=0)
        if scores.shape[1] != len(result.components):
            raise InputError(
                f"X must have one column for each of the {len(result.components)} components, "
                f"got {scores.shape[1]}."
            )
        return reconstruct_rows(result, scores, covariates)

    def score(
        self, X: Any, y: Any = None, covariates: Any = None, *, sample_weight: Any = None
    ) -> float:
        """Compute the predictive covariance ``<S, H>`` of held-out rows.

        S is taken about the training mean, in the training scale. H is the projector on the span of
        the components or, for FPS without ``refit``, the H of ``solution_``.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix, AnnData or Dask collection
            As in `transform`. With ``covariance="precomputed"``, the held-out S.
        y : ignored
        covariates : array, Series or DataFrame, optional
            As in `transform`.
        sample_weight : array or Series of length n, optional
            The weights of the held-out rows.

        Returns
        -------
        float
            Higher is better.
        """
        result, table = self.get_result(), to_labeled_array(X)
        self._check_feature_count(table)
        H = self._get_score_matrix(result)
        return score_held_out(result, H, table, covariates, sample_weight)

    def required_features(self) -> list[str]:
        """List the variables that `transform` reads.

        Returns
        -------
        list of str
            The selected variables, or all of them if the preprocessing depends on the whole row.
        """
        return get_required_features(self.get_result())

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Identify the selected variables.

        Parameters
        ----------
        indices : bool
            Return their column indices instead of a mask.

        Returns
        -------
        ndarray
            A boolean mask of length p, or the sorted indices.
        """
        support = self.get_result().support
        return support.copy() if indices else np.isin(np.arange(self.n_features_in_), support)

    def loadings(self) -> pd.DataFrame:
        """Tabulate the weights that define the scores: ``components_``, labelled.

        Each column is a unit vector, so its squares sum to 1. These are not the "loadings" of
        factor analysis, which are correlations with a factor: for those, use `get_correlations`.

        Returns
        -------
        DataFrame
            A row for each selected variable, in the data's order, and columns PC1, PC2...
        """
        result = self.get_result()
        weights = result.components[:, result.support].T
        return pd.DataFrame(weights, result.feature_names[result.support], result.component_names)

    def get_correlations(self) -> pd.DataFrame:
        """Tabulate each variable's correlation with each score: ``correlations_``, labelled.

        Returns
        -------
        DataFrame
            A row for each of the p variables, selected or not, and columns PC1, PC2...
        """
        result = self.get_result()
        correlations = result.diagnostics.correlations.T
        return pd.DataFrame(correlations, result.feature_names, result.component_names)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _get_score_matrix(self, result: FitResult) -> FantopePoint:
        """Return the H of `score`."""
        return build_span_projector(result)

    def _check_feature_count(self, table: LabeledArray) -> None:
        """Apply scikit-learn's checks and warnings to columns that are matched by position."""
        has_names = table.names is not None and hasattr(self, "feature_names_in_")
        if table.used is None and not has_names:
            validate_data(self, table.X, reset=False, skip_check_array=True)
