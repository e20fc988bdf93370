"""The covariance matrix of data, estimated as a fitted model estimates it."""

from typing import Any

from ..covariance.estimate import CovarianceEstimate
from ..covariance.kinds import estimate_covariance
from ..data.inputs import to_labeled_array
from ..estimator.base import BaseSparsePCA
from .matching import get_fit_result


def estimate_model_covariance(
    model: BaseSparsePCA, X: Any, covariates: Any = None, sample_weight: Any = None
) -> CovarianceEstimate:
    """Return S for ``X``, with the columns, preprocessing, kind and scaling of ``model``."""
    schema = get_fit_result(model, "model").schema
    data = schema.read(to_labeled_array(X), covariates, sample_weight=sample_weight)
    return estimate_covariance(data, model.covariance, model.standardize)
