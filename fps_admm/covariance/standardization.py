"""The affine map from a new row to the units of S."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Standardization:
    """A row x with covariates c maps to ``(x - mean - (c - covariate_mean) @ effects) / scale``.

    The last two attributes are None for a fit without covariates.
    """

    mean: np.ndarray
    scale: np.ndarray
    covariate_mean: np.ndarray | None = None
    effects: np.ndarray | None = None

    def select_variables(self, indices: np.ndarray) -> Self:
        """Return the map for these variables only."""
        effects = None if self.effects is None else self.effects[:, indices]
        return replace(self, mean=self.mean[indices], scale=self.scale[indices], effects=effects)

    def predict_covariate_effects(self, covariates: np.ndarray) -> np.ndarray:
        """Return the expected deviation from ``mean`` of rows with these encoded covariates."""
        assert self.covariate_mean is not None
        return (covariates - self.covariate_mean) @ self.effects
