"""The inputs of a fitting method."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fps_cvx.solution import Solution, StoredDual

from ..covariance.estimate import CovarianceEstimate
from ..data.dataset import Dataset
from ..inference.null_model import NullModel
from .result import FitResult


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A covariance estimate, with the rows and targets behind it.

    Attributes
    ----------
    estimate : CovarianceEstimate
    dataset : Dataset or None
        None for chunked input and for a precomputed matrix.
    y : ndarray or None
        One entry per row, for an estimator that uses targets.
    is_resample : bool
        Whether this is one of many refits, of which only the components are kept.
    """

    estimate: CovarianceEstimate
    dataset: Dataset | None = None
    y: np.ndarray | None = None
    is_resample: bool = field(default=False, kw_only=True)

    @cached_property
    def null_model(self) -> NullModel:
        """The null model, built on first use and shared by the method and the diagnostics."""
        return NullModel.from_covariance(self.estimate, self.dataset)


@dataclass(frozen=True, eq=False)
class WarmStart:
    """An earlier fit from which a method may start its search.

    Attributes
    ----------
    components : ndarray of shape (k, p)
    solution : Solution or None
        The FPS solution on the same p features, if the earlier fit had one.
    """

    components: np.ndarray
    solution: Solution | None = None

    @classmethod
    def from_result(cls, result: FitResult) -> Self:
        """Return the start at a fitted model. It holds no reference to the training data."""
        solution = result.method_attributes.get("solution")
        return cls(result.components, solution and replace(solution, dual=StoredDual(None)))

    def select_features(self, indices: np.ndarray) -> Self:
        """Return the start on the features with these sorted indices."""
        solution = self.solution
        if solution is not None:
            is_kept = np.isin(solution.support, indices)
            solution = replace(
                solution,
                p=len(indices),
                support=np.searchsorted(indices, solution.support[is_kept]),
                factor=solution.factor[is_kept],
                diagonal=solution.diagonal[is_kept],
            )
        return type(self)(self.components[:, indices], solution)
