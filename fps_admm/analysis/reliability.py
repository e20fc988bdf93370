"""The tables that are reported for a questionnaire: communalities and the scales' reliability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from ..estimator.base import BaseSparsePCA, get_feature_names
from .model_covariance import estimate_model_covariance

MIN_OMEGA_ITEMS = 3  # A model of one factor is not identified by fewer items.
MAX_OMEGA_ITEMS = 200  # A larger component is no questionnaire scale, and its fit is slow.


@dataclass(frozen=True, eq=False)
class ScaleStatistics:
    """The result of `compute_scale_statistics`.

    Attributes
    ----------
    items : DataFrame with a row for each variable
        ``scale`` is the component on which the variable loads most, or missing if it has no
        loading. PC1, PC2, ... are its correlations with the scores, and ``communality`` is its
        R squared on all of them.
    reliability : DataFrame with a row for each component
        ``n_items`` counts the variables of its scale. ``alpha`` (Cronbach) and ``omega``
        (McDonald) are the reliability of their unweighted sum, in which a variable with a
        negative loading is reversed. Alpha is NaN for one item, and omega outside 3 to 200.
    score_correlations : DataFrame of shape (n_components_, n_components_)
    """

    items: pd.DataFrame
    reliability: pd.DataFrame
    score_correlations: pd.DataFrame


def compute_scale_statistics(
    model: BaseSparsePCA, X: Any, *, covariates: Any = None, sample_weight: Any = None
) -> ScaleStatistics:
    """Return the communalities, the correlations between the scores, and each scale's reliability.

    All are functions of the covariance matrix of ``X``, as the model estimates it. So with
    ``standardize=True``, alpha is the standardized alpha. On the training rows the reliabilities
    are optimistic, since the items were selected for their correlation; held-out rows avoid that.

    Parameters
    ----------
    model : fitted estimator
    X : array-like of shape (n, p), or S for ``covariance="precomputed"``
    covariates, sample_weight : optional
        As in ``fit``.

    Returns
    -------
    ScaleStatistics

    Examples
    --------
    >>> from fps_admm import SparseComponents
    >>> S = 0.5 * np.eye(4) + 0.5
    >>> model = SparseComponents(1, n_nonzero=4, covariance="precomputed").fit(S)
    >>> compute_scale_statistics(model, S).reliability.round(3)  # doctest: +NORMALIZE_WHITESPACE
               n_items  alpha  omega
    component
    PC1              4    0.8    0.8
    """
    estimate = estimate_model_covariance(model, X, covariates, sample_weight)
    S, columns = estimate.matrix, estimate.varying_indices
    V = model.components_[:, columns].T
    names = pd.Index([f"PC{index + 1}" for index in range(V.shape[1])], name="component")
    SV = S @ V if len(names) else V
    score_covariance = V.T @ SV
    score_scales = _compute_scales(score_covariance.diagonal())
    score_correlations = score_covariance / np.outer(score_scales, score_scales)
    correlations = SV / np.outer(_compute_scales(S.diagonal), score_scales)
    standardized = np.nan_to_num(correlations)
    inverse = np.linalg.pinv(np.nan_to_num(score_correlations), hermitian=True)

    # The first column takes the variables with no loading.
    scales = np.column_stack([np.zeros(len(V)), np.abs(V)]).argmax(axis=1) - 1
    items = pd.DataFrame(correlations, columns, list(names))
    items.insert(0, "scale", np.array([*names, None], dtype=object)[scales])
    items["communality"] = np.clip(np.sum(standardized @ inverse * standardized, axis=1), 0, 1)
    reliability = []
    for index in range(len(names)):
        members = np.flatnonzero(scales == index)
        signs = np.sign(V[members, index])
        keyed = S.get_block(members, members) * np.outer(signs, signs)
        reliability.append((len(members), _compute_alpha(keyed), _compute_omega(keyed)))
    return ScaleStatistics(
        items.reindex(range(model.n_features_in_)).set_axis(get_feature_names(model)),
        pd.DataFrame(reliability, names, ["n_items", "alpha", "omega"]),
        pd.DataFrame(score_correlations, names, list(names)),
    )


def _compute_scales(variances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def _compute_alpha(covariance: np.ndarray) -> float:
    item_count, total = len(covariance), covariance.sum()
    if item_count < 2 or total <= 0:
        return np.nan
    return item_count / (item_count - 1) * (1 - covariance.trace() / total)


def _compute_omega(covariance: np.ndarray) -> float:
    """Return the share of the sum's variance that one common factor explains (minres fit)."""
    item_count, total = len(covariance), covariance.sum()
    if not MIN_OMEGA_ITEMS <= item_count <= MAX_OMEGA_ITEMS or total <= 0:
        return np.nan
    scales = _compute_scales(covariance.diagonal())
    off_diagonal = 1 - np.eye(item_count)
    correlation = covariance / np.outer(scales, scales)

    def compute_loss(loadings: np.ndarray) -> tuple[float, np.ndarray]:
        residual = (np.outer(loadings, loadings) - correlation) * off_diagonal
        return np.sum(residual**2), 4 * residual @ loadings

    start, bounds = np.full(item_count, 0.5), [(-1, 1)] * item_count
    loadings = minimize(compute_loss, start, jac=True, bounds=bounds, tol=1e-12).x
    return min((scales @ loadings) ** 2 / total, 1.0)
