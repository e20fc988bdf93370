"""The parameters and attributes that the two FPS estimators share."""

from typing import Any

import numpy as np

from fps_cvx import Solution
from fps_cvx.checks import check_count, check_number
from fps_cvx.messages import InputError, Parameter
from fps_cvx.point import FantopePoint

from ..covariance.estimate import CovarianceEstimate
from ..inference.penalty_weights import PenaltyWeights
from ..model.fps_backend import SOLVERS, FpsBackend
from ..model.result import FitResult
from .base import BaseSparsePCA
from .validation import check_choice


class BaseFantopePCA(BaseSparsePCA):
    """An estimator that solves the FPS program. Its subclasses differ in how they select rho."""

    n_components: int
    max_features: int | None
    feature_weights: Any
    feature_groups: Any
    tau: float
    refit: bool
    rotation: str | None
    solver: str
    tol: float | None
    max_iter: int | None

    solution_: Solution
    leverage_: np.ndarray
    rho_: float
    feature_weights_: np.ndarray | None
    n_iter_: int

    def _validate_parameters(self) -> None:
        check_choice("rotation", self.rotation, (None, "varimax"))
        check_choice("solver", self.solver, SOLVERS)
        check_choice("refit", self.refit, (False, True))
        check_number("tau", self.tau)
        k = check_count("n_components", self.n_components)
        if self.max_features is not None and check_count("max_features", self.max_features) < k:
            raise InputError(
                Parameter("max_features"),
                " must be at least ",
                Parameter("n_components", k),
                ", as each component needs a variable, got ",
                Parameter("max_features", self.max_features),
                ".",
            )

    def _create_backend(self, estimate: CovarianceEstimate) -> FpsBackend:
        """Return the solver configuration, validated against the training data."""
        weights = PenaltyWeights.from_parameters(
            self.feature_weights, self.feature_groups, estimate
        )
        k, tau = int(self.n_components), float(self.tau)
        backend = FpsBackend(k, tau, weights, self.solver, self.tol, self.max_iter)
        backend.check_feature_count(estimate)
        return backend

    def _restrict_parameters(
        self, estimate: CovarianceEstimate, features: np.ndarray
    ) -> dict[str, Any]:
        penalty = self._create_backend(estimate).penalty_weights.to_solver_arguments(features)
        return {"feature_weights": penalty["weights"], "feature_groups": penalty["groups"]}

    def _get_score_matrix(self, result: FitResult) -> FantopePoint:
        return super()._get_score_matrix(result) if self.refit else self.solution_
