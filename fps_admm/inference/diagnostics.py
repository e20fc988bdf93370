"""The quality of fitted components: beside plain PCA, and against the null model."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..covariance.estimate import CovarianceEstimate
from ..covariance.implicit import DataMatrix
from ..linalg.dense import compute_eigenpairs
from ..linalg.eigen import build_basis, iterate_lobpcg
from ..linalg.matrix import TILE_SIZE, SymmetricMatrix, iter_slices
from ..search.adjusted_variance import compute_adjusted_variances
from .null_model import NullModel
from .residual import compute_strengths

MAX_DIRECT_SIZE = 400  # Up to this many rows or variables, PCA is one dense eigendecomposition.
PCA_TOLERANCE = 1e-6  # Otherwise its variances are refined until their relative change is this.
NEXT_TOLERANCE = 0.01  # The same for the next variance, which may still be overtaking them.
MAX_PCA_ITERATIONS = 200
MIN_GUARD_VECTORS = 3  # Further eigenvectors that are iterated, to accelerate the leading ones.
NYSTROM_OVERSAMPLING = 20
ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The quality measures of k components, named after the estimators' fitted attributes.

    Attributes
    ----------
    adjusted_variance_ratio, pca_variance_ratio, pca_scores_kept, strength : ndarray of shape (k,)
    correlations : ndarray of shape (k, p)
        Of each score with each variable; zero for a constant variable.
    """

    adjusted_variance_ratio: np.ndarray
    pca_variance_ratio: np.ndarray
    pca_scores_kept: np.ndarray
    strength: np.ndarray
    correlations: np.ndarray


def compute_diagnostics(
    estimate: CovarianceEstimate, null_model: NullModel, V: np.ndarray
) -> Diagnostics:
    """Return the quality measures of the columns of V, whose rows are the variables of S."""
    k, total = V.shape[1], estimate.total_variance
    SV = estimate.matrix.multiply_rows(V.T).T if k else V
    covariance = V.T @ SV
    variances, axes = compute_principal_axes(estimate, SV) if k else (np.zeros(0), V)
    correlations = np.zeros((k, estimate.n_features))
    correlations[:, estimate.varying_indices] = compute_score_correlations(
        SV, covariance.diagonal(), estimate.diagonal
    ).T
    return Diagnostics(
        adjusted_variance_ratio=compute_adjusted_variances(covariance) / total,
        pca_variance_ratio=variances / total,
        pca_scores_kept=_compute_r_squared(covariance, axes.T @ SV, variances),
        strength=compute_strengths(null_model, V) if k else np.zeros(0),
        correlations=correlations,
    )


def compute_principal_axes(
    estimate: CovarianceEstimate, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvalues and eigenvectors of S, as many as ``start`` has columns."""
    S, linear, k = estimate.matrix, estimate.linear_matrix, start.shape[1]
    if linear is S or S.is_dense:
        return _compute_leading_eigenpairs(S, estimate.data_matrix, start)
    # Each product with Kendall's matrix computes all of it. One is enough, by Nystrom's method,
    # since Spearman's matrix has nearly the same eigenvectors.
    start = build_basis(start, min(2 * k + NYSTROM_OVERSAMPLING, len(S)))
    Q = _compute_leading_eigenpairs(linear, getattr(linear, "A", None), start)[1]
    image = S @ Q
    values, rotation = np.linalg.eigh(Q.T @ image)
    is_positive = values > ROUNDING_TOLERANCE * values[-1]
    factor = image @ rotation * is_positive / np.sqrt(np.where(is_positive, values, 1))
    axes, roots, _ = np.linalg.svd(factor, full_matrices=False)
    return roots[:k] ** 2, axes[:, :k]


def _compute_leading_eigenpairs(
    S: SymmetricMatrix, A: DataMatrix | None, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    p, k = start.shape
    if A is not None and k < A.shape[0] <= min(MAX_DIRECT_SIZE, p):
        parts = (A.get_columns(np.arange(p)[part]) for part in iter_slices(p, 4 * TILE_SIZE))
        values, U = compute_eigenpairs(np.asarray(sum(part @ part.T for part in parts)))
        axes = A.multiply_transposed(U[:, :k])
        return np.maximum(values[:k], 0), axes / np.maximum(np.linalg.norm(axes, axis=0), 1e-300)
    count, unit = k + MIN_GUARD_VECTORS + k // 8, np.abs(start).max() or 1.0
    if p <= max(MAX_DIRECT_SIZE, 3 * count):
        values, vectors = compute_eigenpairs(S.to_dense())
        return values[:k], vectors[:, :k]
    iterates = iterate_lobpcg(lambda V: S @ V / unit, build_basis(start / unit, count), count)
    tolerances = np.append(np.full(k, PCA_TOLERANCE), NEXT_TOLERANCE)
    for previous, ritz in itertools.islice(itertools.pairwise(iterates), MAX_PCA_ITERATIONS):
        if np.allclose(
            previous.values[: k + 1], ritz.values[: k + 1], tolerances, ROUNDING_TOLERANCE
        ):
            break
    return unit * ritz.values[:k], ritz.vectors[:, :k]


def _compute_r_squared(
    covariance: np.ndarray, cross_covariance: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return the R squared of each of PCA's scores on the fitted ones; NaN if it is constant."""
    coefficients = cross_covariance @ np.linalg.pinv(covariance, hermitian=True)
    is_varying = variances > ROUNDING_TOLERANCE * np.abs(variances).max(initial=0)
    explained = np.vecdot(coefficients, cross_covariance)
    return np.clip(explained / np.where(is_varying, variances, np.nan), 0, 1)


def compute_score_correlations(
    SV: np.ndarray, score_variances: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return each variable's correlation with each score; NaN where either has no variance."""
    deviations, score_deviations = (
        np.sqrt(np.where(values > 0, values, np.nan)) for values in (variances, score_variances)
    )
    return np.clip(SV / deviations[:, None] / score_deviations, -1, 1)
