"""Cross-validation of rho: each fold's path and held-out scores, and their summary."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fps_cvx.messages import InputError
from fps_cvx.point import FantopePoint

from ..covariance.kinds import estimate_covariance
from ..data.dataset import Dataset
from ..solver import iter_path
from .fps_backend import FpsBackend, refit_solution
from .rho_path import select_path_penalty
from .scoring import compute_predictive_covariances
from .training import TrainingData


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """The settings that all folds share.

    If the penalty weights were estimated from the data, ``default_rho`` is the rho that belongs to
    them. Each fold then estimates both from its training rows alone, and rescales ``rhos``.
    """

    backend: FpsBackend
    rhos: np.ndarray
    default_rho: float | None
    max_features: int | None
    covariance_kind: str
    standardize: bool
    refit: bool

    def score_fold(self, dataset: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Return the score of the ``test`` rows at each rho, for a fit to the ``train`` rows."""
        backend, rhos = self.backend, self.rhos
        try:
            train_dataset = dataset[train]
            estimate = estimate_covariance(train_dataset, self.covariance_kind, self.standardize)
            backend.check_feature_count(estimate)
        except ValueError as error:
            raise InputError(f"In a fold of {len(train)} training rows: ", *error.args) from None
        candidates = np.arange(len(estimate.matrix))
        if self.default_rho is not None:
            training = TrainingData(estimate, train_dataset)
            penalty = select_path_penalty(training, backend, self.max_features)
            backend = replace(backend, penalty_weights=penalty.weighting)
            rhos = rhos * (penalty.rho / self.default_rho)
            candidates = penalty.candidates
        points = []
        for restricted in iter_path(backend.create_solver(estimate, candidates), rhos):
            solution = restricted.embed_columns(candidates, len(estimate.matrix))
            H = refit_solution(estimate, solution) if self.refit else solution
            support = estimate.varying_indices[H.support]
            points.append(FantopePoint(estimate.n_features, support, H.factor, H.diagonal))
        features = np.unique(np.concatenate([point.support for point in points]))
        held_out = estimate.kind.estimate_held_out(
            dataset[test].select_columns(features),
            estimate.standardization.select_variables(features),
        )
        return compute_predictive_covariances(held_out, features, points)


def summarize_folds(rhos: np.ndarray, fold_scores: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Return the mean score at each rho, with its standard error over the folds."""
    scores, fold_count = np.column_stack(fold_scores), len(fold_scores)
    mean = scores.mean(axis=1)
    residual_norm = np.hypot.reduce(scores - mean[:, None], axis=1, initial=0)
    return {
        "rho": rhos,
        "mean_test_score": mean,
        "std_error": residual_norm / math.sqrt(fold_count * max(fold_count - 1, 1)),
        "split_test_scores": scores,
    }


def select_rho_indices(cv_results: dict[str, np.ndarray]) -> dict[str, int]:
    """Return the index of the rho that each rule selects."""
    mean = cv_results["mean_test_score"]
    best = int(mean.argmax())
    return {"best": best, "1se": int(np.argmax(mean >= mean[best] - cv_results["std_error"][best]))}
