"""An estimator's ``feature_weights`` and ``feature_groups``, by position or by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fps_cvx.checks import check_groups, check_weights
from fps_cvx.messages import InputError, Parameter

from ..covariance.estimate import CovarianceEstimate
from ..data.reader import add_names_to_errors


@dataclass(frozen=True, eq=False)
class PenaltyWeights:
    """The shape of the penalty, on all of the data's columns. The default is the paper's.

    Attributes
    ----------
    weights : ndarray or None
        One for each group, or without groups for each variable.
    groups : ndarray of shape (p,), or None
        Each variable's group, numbered in the labels' sorted order.
    """

    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    @classmethod
    def from_parameters(cls, weights: Any, groups: Any, estimate: CovarianceEstimate) -> Self:
        """Validate ``feature_weights`` and ``feature_groups`` against the training set."""
        p, keys = estimate.n_features, estimate.feature_names
        defaults = np.ones(p)
        with add_names_to_errors(estimate.feature_names):
            if groups is not None:
                groups = _order_by_keys("feature_groups", groups, keys, [None] * p)
                keys, groups, _ = check_groups(groups, p, "feature_groups")
                sizes = np.bincount(groups[estimate.varying_indices], minlength=len(keys))
                defaults = np.sqrt(sizes)
            if weights is not None:
                weights = _order_by_keys("feature_weights", weights, keys, defaults.tolist())
                labels = None if groups is None else keys
                weights = check_weights(weights, len(defaults), labels, "feature_weights")
        return cls(defaults if weights is None and groups is not None else weights, groups)

    def to_solver_arguments(self, columns: np.ndarray) -> dict[str, Any]:
        """Return a solver's ``weights`` and ``groups``, for the S of these columns."""
        if self.weights is None:
            return {"weights": None, "groups": None}
        if self.groups is None:
            return {"weights": self.weights[columns], "groups": None}
        present, groups = np.unique(self.groups[columns], return_inverse=True)
        return {"weights": self.weights[present], "groups": groups}


def _order_by_keys(name: str, values: Any, keys: np.ndarray | None, defaults: list) -> Any:
    """Return the values of a dict, or of a Series with names, in the order of ``keys``."""
    has_names = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
    if not (isinstance(values, Mapping) or (has_names and keys is not None)):
        return values
    known = list(range(len(defaults))) if keys is None else np.asarray(keys).tolist()
    mapping = dict(values.items())
    if unknown := mapping.keys() - set(known):
        first = next(key for key in mapping if key in unknown)
        raise InputError(Parameter(name), f" names {first!r}, which the data does not have.")
    return [mapping.get(key, default) for key, default in zip(known, defaults, strict=True)]
