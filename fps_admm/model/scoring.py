"""The predictive covariance ``<S, H>``, where S is the covariance of held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fps_cvx.checks import check_square
from fps_cvx.point import FantopePoint

from ..covariance.estimate import HeldOutCovariance
from ..covariance.kinds import get_covariance_kind
from ..data.arrays import to_dense
from ..data.dataset import Dataset
from ..data.inputs import LabeledArray
from ..data.reader import add_names_to_errors
from .result import FitResult


def score_held_out(
    result: FitResult, H: FantopePoint, table: LabeledArray, covariates: Any, sample_weight: Any
) -> float:
    """Return ``<S, H>`` for held-out rows, or for a held-out S if the model's was precomputed."""
    kind = get_covariance_kind(result.covariance_kind)
    if table.is_chunked:
        kind.check_chunk_support()
    data = result.schema.read(table, covariates, features=H.support, sample_weight=sample_weight)
    if not len(H.support):
        return 0.0
    if not kind.has_rows:
        assert isinstance(data, Dataset)
        check_square("With covariance='precomputed', X", np.broadcast_to(0.0, table.X.shape))
        data = Dataset(to_dense(data.X)[result.schema.locate_columns(table, H.support)])
    with add_names_to_errors(result.feature_names[H.support].to_numpy(), columns=H.support):
        held_out = kind.estimate_held_out(data, result.standardization.select_variables(H.support))
    return float(compute_predictive_covariances(held_out, H.support, [H])[0])


def compute_predictive_covariances(
    held_out: HeldOutCovariance, features: np.ndarray, points: Sequence[FantopePoint]
) -> np.ndarray:
    """Return ``<S, H>`` for each H. ``held_out`` is on ``features``, which cover every support."""
    S, offset, scale = held_out.matrix, held_out.mean_offset, held_out.scale
    # All factors are multiplied by S at once, since an implicit S is recomputed for each product.
    boundaries = np.cumsum([0, *(point.factor.shape[1] for point in points)])
    factors = np.zeros((len(features), boundaries[-1]))
    diagonals = np.zeros((len(points), len(features)))
    for i, point in enumerate(points):
        rows = np.searchsorted(features, point.support)
        factors[rows, boundaries[i] : boundaries[i + 1]] = point.factor
        diagonals[i, rows] = point.diagonal
    factors /= scale[:, None]
    column_terms = np.einsum("ij,ij->j", factors, S @ factors) + (offset @ factors) ** 2
    factor_terms = [terms.sum() for terms in np.split(column_terms, boundaries[1:-1])]
    return factor_terms + diagonals @ ((S.diagonal + offset**2) / scale**2)


def build_span_projector(result: FitResult) -> FantopePoint:
    """Return the orthogonal projector on the span of the components."""
    V = result.components[:, result.support].T
    basis, singular_values, _ = np.linalg.svd(V, full_matrices=False)
    is_independent = singular_values > len(V) * np.finfo(float).eps
    return FantopePoint(
        result.schema.n_features, result.support, basis[:, is_independent], np.zeros(len(V))
    )
