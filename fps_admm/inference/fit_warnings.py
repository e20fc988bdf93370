"""Warnings about components that are noise, rest on one variable or miss PCA's, with remedies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fps_cvx.messages import FitWarning, InterfaceText, MessagePart, Parameter

from ..covariance.estimate import CovarianceEstimate
from .column_sample import compute_noise_edge
from .data_warnings import iter_data_warnings
from .diagnostics import Diagnostics
from .factor_detection import find_factors
from .message_parts import describe_components, is_singleton
from .null_model import NullModel

UNIT_VARIANCE_RATIO = 10  # A variance this many times the median suggests other units.
SIZE_PARAMETERS = ("max_features", "n_nonzero", "n_features")
MIN_SCORE_KEPT = 0.25  # A lower R squared misses a principal component,
MIN_MISSED_RATIO = 2.0  # if that has this multiple of the noise's and a component's variance.
REPORTED_SIZE_RATIO = 0.5  # A smaller fraction of the rows is quoted as the effective sample size.


class NoiseWarning(FitWarning):
    """A component cannot be told from what independent variables would give."""


def collect_fit_warnings(
    estimate: CovarianceEstimate,
    null_model: NullModel,
    V: np.ndarray,
    diagnostics: Diagnostics,
    parameters: Mapping[str, Any],
) -> list[Warning]:
    """Return at most one warning of each kind for the columns of V, without emitting any.

    ``parameters`` are the estimator's, and decide which remedy a message names.
    """
    if len(V) < 2:
        return []
    warnings = list(iter_data_warnings(estimate, null_model, V))
    if not V.shape[1]:
        return warnings
    is_real, is_single = diagnostics.strength > 1, is_singleton(V)
    precedes_real = is_real[::-1].cumsum()[::-1] > 0
    is_size_given = not isinstance(parameters.get("n_nonzero", "auto"), str)
    is_judged = ~(is_size_given & (np.count_nonzero(V, axis=0) == 1))
    # Outliers and trends mix real factors in S. Their own warning then names the cause and remedy.
    if warnings and null_model.is_fitted_matrix_noisy and not is_real.all():
        is_judged &= is_single | (not _has_more_factors(null_model, V.shape[1] - 1))
    # One variable that outranks a real factor is a matter of units, and not of chance.
    is_dominant = is_single & precedes_real
    is_large = is_single & (_compute_variance_ratios(estimate, V) >= UNIT_VARIANCE_RATIO)
    real_count = int(is_real.sum())
    if (is_large & ~is_dominant & is_judged).any() and _has_more_factors(null_model, real_count):
        is_dominant |= is_large

    if len(indices := np.flatnonzero(is_dominant & is_judged)):
        verb = " rests on one variable." if len(indices) == 1 else " rest on one variable each."
        advice = _advise_units(estimate, V[:, indices]) or _advise_size(parameters, V)
        warnings.append(FitWarning(*describe_components(estimate, V, indices), verb, *advice))
    if len(indices := np.flatnonzero(~is_real & ~is_dominant & is_judged)):
        if estimate.diagonal.min() < 0:
            warnings.append(FitWarning(*_describe_untested(estimate, V, indices)))
        else:
            parts = _describe_noise(estimate, null_model, V, indices, parameters)
            warnings.append(NoiseWarning(*parts))
    if is_real.all() and (parts := _describe_missed_component(null_model, diagnostics, parameters)):
        warnings.append(FitWarning(*parts))
    return warnings


def _has_more_factors(null_model: NullModel, count: int) -> bool:
    return sum(factor.real for factor in find_factors(null_model, count + 1)) > count


def _describe_untested(
    estimate: CovarianceEstimate, V: np.ndarray, indices: np.ndarray
) -> list[MessagePart]:
    return [
        "The significance of ",
        *describe_components(estimate, V, indices),
        " cannot be judged: a matrix with a negative diagonal, such as a difference of "
        "covariances, does not show its own noise. To test a difference, give the rows to ",
        InterfaceText("ContrastivePCA or compare_covariances", "fantope compare"),
        ".",
    ]


def _describe_noise(
    estimate: CovarianceEstimate,
    null_model: NullModel,
    V: np.ndarray,
    indices: np.ndarray,
    parameters: Mapping[str, Any],
) -> list[MessagePart]:
    others = np.setdiff1d(np.arange(V.shape[1]), indices)
    parts = [*describe_components(estimate, V, indices), " cannot be told from noise: "]
    parts += ["beyond the other components, " if len(others) else ""]
    parts += ["chance alone would give as much.", *describe_sample_size(estimate, null_model)]
    size_advice = _advise_size(parameters, V)
    parts += _advise_units(estimate, V[:, indices]) + size_advice
    if len(others) and others[-1] < indices[0]:
        parts += [" Or the" if size_advice else " The", " data may hold fewer components: try "]
        parts += [Parameter("n_components", len(others)), "."]
    elif len(others):
        parts += [" Read ", *describe_components(estimate, V, others), " only. A smaller "]
        parts += [Parameter("n_components"), " could keep the noise, which has more variance."]
    if estimate.sample_size is None and "n_samples" in parameters:
        parts += [" The noise was guessed from the matrix: give ", Parameter("n_samples"), "."]
    return parts


def describe_sample_size(estimate: CovarianceEstimate, null_model: NullModel) -> list[MessagePart]:
    """Return a sentence on the tests' sample size, if it is far below the number of rows."""
    n, size = estimate.n_samples, null_model.sample_size
    if n is None or null_model.is_row_sample or size >= REPORTED_SIZE_RATIO * n:
        return []
    return [f" The {n:,} rows count as {size:,.0f} independent observations."]


def _describe_missed_component(
    null_model: NullModel, diagnostics: Diagnostics, parameters: Mapping[str, Any]
) -> list[MessagePart]:
    """Name a principal component that the l1 penalty passes over, as its loadings are all small."""
    row_model = null_model.row_model
    if "max_features" not in parameters or (row_model is not None and row_model.transforms):
        return []
    p = len(null_model)
    noise_ratio = compute_noise_edge(null_model.effective_n_samples, p) / p
    floor = MIN_MISSED_RATIO * max(noise_ratio, diagnostics.adjusted_variance_ratio.min())
    kept, ratios = diagnostics.pca_scores_kept, diagnostics.pca_variance_ratio
    if not len(missed := np.flatnonzero((kept < MIN_SCORE_KEPT) & (ratios > floor))):
        return []
    i = missed[0]
    return [
        f"The components keep only {kept[i]:.0%} of the score of plain PCA's component {i + 1}, "
        f"which has {ratios[i]:.1%} of the variance. The penalty prefers tight groups of variables "
        "to a factor that is spread thinly over many. To approximate PCA, use ",
        InterfaceText("BestSubsetPCA", "--best-subset"),
        ", or a larger ",
        Parameter("max_features"),
        ".",
    ]


def _compute_variance_ratios(estimate: CovarianceEstimate, V: np.ndarray) -> np.ndarray:
    """Return the variance of each column's leading variable over the median; 0 if S has none."""
    variances = estimate.diagonal
    if variances.min() <= 0:
        return np.zeros(V.shape[1])
    return variances[np.abs(V).argmax(axis=0)] / np.median(variances)


def _advise_units(estimate: CovarianceEstimate, V: np.ndarray) -> list[MessagePart]:
    """Advise standardizing, if a singleton's variance is far above the median."""
    ratios = _compute_variance_ratios(estimate, V) * is_singleton(V)
    if (ratio := ratios.max()) < UNIT_VARIANCE_RATIO:
        return []
    return [
        " The variance of ",
        estimate.describe_variable(int(np.abs(V[:, ratios.argmax()]).argmax())),
        f" is {ratio:,.0f} times the median. If the variables differ in units, use ",
        Parameter("standardize", True),
        ".",
    ]


def _advise_size(parameters: Mapping[str, Any], V: np.ndarray) -> list[MessagePart]:
    """Name the parameter that the user set, if it may have excluded a component's variables."""
    if V.any(axis=1).all():
        return []
    start = " A component's variables may have been kept out: try a "
    for name in SIZE_PARAMETERS:
        if not isinstance(parameters.get(name), str | None):
            return [start, "larger ", Parameter(name), "."]
    if not isinstance(parameters.get("rho", "auto"), str):
        return [start, "smaller ", Parameter("rho"), "."]
    return []
