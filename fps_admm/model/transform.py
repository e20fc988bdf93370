"""The scores of rows under a fitted model, and rows reconstructed from scores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..covariance.standardization import Standardization
from ..data.arrays import to_dense
from ..data.chunks import ChunkedDataset
from ..data.dataset import Dataset
from ..data.inputs import LabeledArray, to_labeled_array
from ..linalg.matrix import iter_slices
from .imputation import ImputationModel
from .result import FitResult

BATCH_CELLS = 2**18  # The number of values centered at a time, so that they stay in cache.
MAX_MEAN_RATIO = 1e3  # Up to this many standard deviations, a mean is subtracted after a product.


def transform_rows(result: FitResult, X: Any, covariates: Any = None) -> np.ndarray:
    """Return the scores of any supported input, reading only the required features."""
    data = result.schema.read(to_labeled_array(X), covariates, features=result.support)
    projection = Projection.from_result(result)
    if isinstance(data, ChunkedDataset):
        return np.concatenate(data.map_chunks(projection.compute_scores, "Scoring the rows"))
    return projection.compute_scores(data)


def project_dataset(result: FitResult, dataset: Dataset) -> np.ndarray:
    """Return the scores of preprocessed rows that have all p features."""
    return Projection.from_result(result).compute_scores(dataset.select_columns(result.support))


def reconstruct_rows(result: FitResult, scores: np.ndarray, covariates: Any = None) -> np.ndarray:
    """Return the preprocessed rows nearest to the training mean that have these scores."""
    support, standardization = result.support, result.standardization
    rows = np.tile(standardization.mean, (len(scores), 1))
    pseudoinverse = np.linalg.pinv(result.components[:, support].T)
    rows[:, support] += scores @ pseudoinverse * standardization.scale[support]
    if covariates is not None:
        terms = result.schema.encode_covariates(LabeledArray(scores), covariates)
        if terms is not None:
            rows += standardization.predict_covariate_effects(terms)
    return rows


def get_required_features(result: FitResult) -> list[str]:
    """Return the names of the features that `transform_rows` reads."""
    return result.feature_names[result.schema.get_required_indices(result.support)].tolist()


@dataclass(frozen=True, eq=False)
class Projection:
    """The part of a model that computes scores. V has one row per selected feature."""

    V: np.ndarray
    standardization: Standardization
    imputation: ImputationModel

    @classmethod
    def from_result(cls, result: FitResult) -> Self:
        """Return the projection on the model's selected features."""
        standardization = result.standardization.select_variables(result.support)
        return cls(result.components[:, result.support].T, standardization, result.imputation)

    def compute_scores(self, data: Dataset) -> np.ndarray:
        """Return the scores of rows that have only the selected features."""
        if not sparse.issparse(data.X):
            return self._score_batches(data)
        mean, scale = self.standardization.mean, self.standardization.scale
        max_mean = MAX_MEAN_RATIO * np.sqrt(self.imputation.variances)
        if (np.abs(mean / scale) > max_mean).any() or np.isnan(data.X.data).any():
            return self._score_batches(replace(data, X=sparse.csr_array(data.X)))
        weights = self.V / scale[:, None]
        scores = data.X @ weights - mean @ weights
        if data.covariates is not None:
            centered_covariates = data.covariates - self.standardization.covariate_mean
            scores -= centered_covariates @ (self.standardization.effects @ weights)
        return scores

    def _score_batches(self, data: Dataset) -> np.ndarray:
        scores = np.empty((data.shape[0], self.V.shape[1]))
        for batch in iter_slices(len(scores), BATCH_CELLS // max(len(self.V), 1)):
            rows = to_dense(data.X[batch]) - self.standardization.mean
            if data.covariates is not None:
                rows -= self.standardization.predict_covariate_effects(data.covariates[batch])
            rows /= self.standardization.scale
            scores[batch] = rows @ self.V
            incomplete = np.flatnonzero(np.isnan(scores[batch]).any(axis=1))
            if len(incomplete):
                scores[batch][incomplete] = self.imputation.impute_rows(rows[incomplete]) @ self.V
        return scores
