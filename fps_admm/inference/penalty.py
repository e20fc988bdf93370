"""The default penalty: weights that admit the members of the factors, and exclude the noise.

It is an adaptive lasso. Each variable gets a threshold t, and the entry of H for two variables
is penalized by ``t[i] * t[j]`` times their standard deviations. So they are linked if their
correlation exceeds ``t[i] * t[j]``, whatever their units.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..covariance.estimate import CovarianceEstimate
from ..linalg.dense import compute_eigenpairs
from .factor_detection import SINGLETON_VARIANCE_RATIO, find_factors, find_singleton_variables
from .membership import Factor, find_correlated_members
from .null_model import NullModel, compute_tail_factors
from .penalty_weights import PenaltyWeights
from .residual import MIN_UNIQUENESS

MAX_AUTO_FEATURES = 500
MIN_THINNED_SIZE = 120  # No factor is thinned to fewer members for the sake of a weaker one.
DENSE_FRACTION = 0.9  # Of the variables. If all the rest were admitted wrongly, F1 would be 0.95.
MIN_NOISE_RATIO = 2.0  # Of a weak factor's variance to the noise of a broad factor's members.
MAX_LOADING_FRACTION = 0.7  # A member's threshold is at most this fraction of its loading.
SINGLETON_THRESHOLD_RATIO = 1.7  # To a member's threshold. It keeps chance links off a singleton.
MAX_THRESHOLD = 0.8  # At 1, a variable's own penalty would cancel its variance.
MIN_THRESHOLD_RATIO = 1e-3  # At a threshold of 0, a variable would be linked to all the others.
MAX_SECONDARY_RATIO = 0.7  # Of a factor's later eigenvalues to the weakest factor's first.
MAX_PENALTY_RATIO = 4.0  # To the median member's. More would shrink away a component's best.


@dataclass(frozen=True, eq=False)
class DefaultPenalty:
    """A rho with its weights.

    Attributes
    ----------
    rho : float
        It exceeds ``noise_level`` if a broad factor was thinned.
    weighting : PenaltyWeights
    noise_level : float
    admitted : ndarray
        The indices in S of the variables that the weights admit.
    candidates : ndarray
        Those, and the others that may enter at a lower rho of a path. No other variable can.
    """

    rho: float
    weighting: PenaltyWeights
    noise_level: float
    admitted: np.ndarray
    candidates: np.ndarray


def compute_noise_level(estimate: CovarianceEstimate, null_model: NullModel) -> float:
    """Return ``(median variance) * sqrt(log p / n)``, the noise in a typical entry of S."""
    median_variance = float(np.median(null_model.deviation**2))
    return estimate.kind.noise_scale * median_variance * null_model.fitted_noise_level


def select_default_penalty(
    estimate: CovarianceEstimate,
    null_model: NullModel,
    k: int,
    penalty_weights: PenaltyWeights,
    tau: float,
    max_features: int | None = None,
    min_rho_ratio: float = 1.0,
) -> DefaultPenalty:
    """Return the penalty of ``rho="auto"``. ``penalty_weights`` scale the evidence that is needed.

    At most ``max_features`` variables are admitted. On a path that descends to ``min_rho_ratio``
    times rho, those nearest to membership may enter near its end on a correlation above the noise,
    unless that limit is reached.
    """
    groups, user_weights = _get_relative_weights(penalty_weights, estimate.varying_indices)
    factors, singletons = _find_leading_factors(estimate, null_model, k, user_weights)
    priorities = _compute_priorities(null_model, factors, singletons, user_weights)
    is_admitted = _admit_groups(priorities, groups, max_features or max(MAX_AUTO_FEATURES, k))
    excluded = [factor.margins[factor.members][~is_admitted[factor.members]] for factor in factors]
    level = compute_noise_level(estimate, null_model)
    rho = level * float(np.concatenate([[1.0], *excluded]).max())

    is_path = min_rho_ratio < 1
    is_candidate = is_admitted
    if is_path and rho == level:
        is_candidate = _add_near_members(
            factors, is_admitted, max(max_features or k, MAX_AUTO_FEATURES)
        )
    entry_correlation = np.where(is_candidate, null_model.fitted_noise_level, 1.0)
    usual = min(math.sqrt(null_model.fitted_noise_level), MAX_THRESHOLD)
    thresholds = np.full(len(null_model), usual)
    is_distorted = null_model.row_model is not None and null_model.row_model.is_distorted
    # On a path, a weak member's discount would make it the last to leave. Lower rhos admit it.
    for factor in factors if is_distorted or not is_path else []:
        members = factor.members[is_admitted[factor.members]]
        loadings = np.abs(factor.loadings[members])
        if is_distorted and len(members):
            loadings = np.minimum(loadings, _compute_fitted_loadings(estimate, members))
        thresholds[members] = np.minimum(thresholds[members], MAX_LOADING_FRACTION * loadings)
    is_serial = null_model.row_model is not None and null_model.row_model.is_serial
    is_split = is_serial or null_model.is_fitted_matrix_noisy or null_model.missing is not None
    member_sets = [m for f in factors if len(m := f.members[is_admitted[f.members]])]
    if is_split and len(member_sets) > 1 and not is_path:
        thresholds = _suppress_secondary_directions(estimate, thresholds, member_sets)
    thresholds[singletons] = min(SINGLETON_THRESHOLD_RATIO * usual, MAX_THRESHOLD)
    thresholds = np.maximum(thresholds * np.minimum(user_weights, 1), MIN_THRESHOLD_RATIO * usual)

    penalties = estimate.kind.noise_scale * _compute_diagonal_penalties(
        null_model, thresholds, is_admitted, singletons, entry_correlation / min_rho_ratio
    )
    penalties[~is_admitted] += tau  # A ridge spreads H's trace to variables that much worse.

    codes = penalty_weights.groups
    codes = np.arange(estimate.n_features) if codes is None else codes
    weights = np.sqrt(
        np.bincount(codes[estimate.varying_indices], penalties / rho, codes.max() + 1)
    )
    weights[weights == 0] = 1.0  # Constant columns.
    weighting = replace(penalty_weights, weights=weights)
    return DefaultPenalty(rho, weighting, level, *map(np.flatnonzero, (is_admitted, is_candidate)))


def _add_near_members(factors: list[Factor], is_admitted: np.ndarray, max_count: int) -> np.ndarray:
    """Return the mask with the other variables of largest margin, up to ``max_count`` in all.

    If every variable could enter, each solve on wide data would scan all of S.
    """
    if len(is_admitted) <= max_count:
        return np.ones_like(is_admitted)
    margins = np.max([np.zeros(len(is_admitted)), *(f.margins for f in factors)], axis=0)
    margins[is_admitted] = np.inf
    return is_admitted | (margins > np.sort(margins)[-max_count - 1])


def _get_relative_weights(
    penalty_weights: PenaltyWeights, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each variable's group, and its weight over that of a typical variable."""
    weights, groups = penalty_weights.to_solver_arguments(indices).values()
    if groups is None:
        groups = np.arange(len(indices))
    if weights is None:
        return groups, np.ones(len(indices))
    relative = (weights / np.sqrt(np.bincount(groups)))[groups]
    return groups, relative / np.median(relative[relative > 0]) if relative.any() else relative


def _find_leading_factors(
    estimate: CovarianceEstimate, null_model: NullModel, k: int, user_weights: np.ndarray
) -> tuple[list[Factor], np.ndarray]:
    """Return the real factors and the singleton variables that make the k leading components."""
    factors = []
    for factor in find_factors(null_model, k):
        margins = factor.margins / np.maximum(user_weights, MIN_THRESHOLD_RATIO)
        members = np.flatnonzero(margins > 1)
        if null_model.has_depth and len(members) > 1:
            v = (factor.loadings * (margins > 1) / null_model.deviation)[None]
            members = np.flatnonzero(find_correlated_members(estimate.matrix, null_model, v))
        if len(members) > 1:
            factors.append(replace(factor, margins=margins, members=members))
        else:
            factors.append(replace(factor, strength=0.0))
    tail_factors = compute_tail_factors(estimate.kurtosis)
    singletons = find_singleton_variables(null_model, factors, k, tail_factors)
    real = sorted((factor for factor in factors if factor.real), key=lambda f: -f.variance)
    return real[: k - len(singletons)], singletons


def _compute_fitted_loadings(estimate: CovarianceEstimate, members: np.ndarray) -> np.ndarray:
    """Return the members' absolute correlations with their leading component in the fitted S.

    Trends and outliers make these differ from the loadings that the tests found.
    """
    block = estimate.matrix.get_block(members, members)
    values, vectors = np.linalg.eigh(block)
    v, variances = vectors[:, -1], block.diagonal()
    return np.abs(v) * np.maximum(values[-1] - variances, 0) / np.sqrt(values[-1] * variances)


def _suppress_secondary_directions(
    estimate: CovarianceEstimate, thresholds: np.ndarray, member_sets: list[np.ndarray]
) -> np.ndarray:
    """Return thresholds under which no factor takes two components, and so displaces another.

    Extreme values and missing batches split a factor's block of S. The members of its later
    eigenvectors get so high a threshold that they stay linked only to those of the first.
    """
    counts = np.bincount(np.concatenate(member_sets), minlength=len(thresholds))
    separate = [members for members in member_sets if np.mean(counts[members] > 1) < 0.5]
    spectra = [compute_eigenpairs(estimate.matrix.get_block(m, m)) for m in separate]
    limit = MAX_SECONDARY_RATIO * min((values[0] for values, _ in spectra), default=0.0)
    if not any((values[1:] > limit).any() for values, _ in spectra):
        return thresholds
    thresholds = thresholds.copy()
    for members, (values, vectors) in zip(separate, spectra, strict=True):
        explained = (vectors**2 * values)[:, values > limit]
        is_secondary = explained[:, 1:].sum(axis=1) > explained[:, 0]
        thresholds[members] = np.where(is_secondary, MAX_THRESHOLD, 0.0)
    return thresholds


def _compute_priorities(
    null_model: NullModel, factors: list[Factor], singletons: np.ndarray, user_weights: np.ndarray
) -> np.ndarray:
    """Return each variable's rank in the order of admission; infinity if it is not eligible.

    The factors alternate, each with its next member by covariance. So a limit on the number
    admitted thins the broad factors, and loses none.
    """
    ranks = np.full(len(null_model), np.inf)
    for index, factor in enumerate(factors):
        covariances = np.abs(factor.loadings) * null_model.deviation
        sizes = covariances / np.maximum(user_weights, MIN_THRESHOLD_RATIO)
        queue = factor.members[np.argsort(-sizes[factor.members], kind="stable")]
        queue = queue[: _compute_max_size(null_model, queue, factors)]
        ranks[queue] = np.minimum(ranks[queue], np.arange(len(queue)) + index / len(factors))
    ranks[singletons] = ranks[user_weights == 0] = 0
    # Where nearly all are members, as in a spectrum, a large non-member is no chance selection from
    # among many. It may be much of a component, so the solver decides.
    if np.isfinite(ranks).mean() >= DENSE_FRACTION:
        variances = null_model.diagonal * null_model.deviation**2
        is_large = (variances > SINGLETON_VARIANCE_RATIO * np.median(variances)) & (
            user_weights <= 1
        )
        ranks[is_large] = np.minimum(ranks[is_large], len(null_model))
    return ranks


def _compute_max_size(null_model: NullModel, queue: np.ndarray, factors: list[Factor]) -> int:
    """Return how many members a factor may have before their noise would hide a separate factor.

    The noise of s variables has an eigenvalue of ``(1 + sqrt(s/n))**2`` times their own variance.
    """
    separate = [
        factor.variance for factor in factors if np.isin(factor.members, queue).mean() < 0.5
    ]
    if not separate or len(queue) <= MIN_THINNED_SIZE:
        return len(queue)
    leading = queue[:MAX_AUTO_FEATURES]
    communality = sum(factor.loadings[leading] ** 2 for factor in factors)
    uniqueness = np.maximum(1 - communality, MIN_UNIQUENESS)
    noise_variance = np.mean(null_model.deviation[leading] ** 2 * uniqueness)
    root = max(math.sqrt(min(separate) / (MIN_NOISE_RATIO * noise_variance)) - 1, 0)
    return max(int(null_model.effective_n_samples * root**2), MIN_THINNED_SIZE)


def _admit_groups(ranks: np.ndarray, groups: np.ndarray, max_features: int) -> np.ndarray:
    """Return a mask of the admitted variables: whole groups by their best rank, up to the limit."""
    best_ranks, sizes = np.full(groups.max() + 1, np.inf), np.bincount(groups)
    np.minimum.at(best_ranks, groups, ranks)
    queue = np.argsort(best_ranks, kind="stable")
    is_within_limit = np.empty(len(best_ranks), dtype=bool)
    is_within_limit[queue] = sizes[queue].cumsum() - sizes[queue] < max_features
    return ((is_within_limit & np.isfinite(best_ranks)) | (best_ranks < 1))[groups]


def _compute_diagonal_penalties(
    null_model: NullModel,
    thresholds: np.ndarray,
    is_admitted: np.ndarray,
    singletons: np.ndarray,
    entry_correlation: np.ndarray,
) -> np.ndarray:
    """Return the penalty on each variable's own entry of H.

    A variable that is not admitted needs ``entry_correlation`` for a link to one that is. At 1, it
    cannot enter.
    """
    variances = null_model.deviation**2
    penalties = thresholds**2 * variances
    if len(members := np.setdiff1d(np.flatnonzero(is_admitted), singletons)):
        limit = MAX_PENALTY_RATIO * np.median(penalties[members])
        members = members[thresholds[members] < MAX_THRESHOLD]
        penalties[members] = np.minimum(penalties[members], limit)
    smallest = (penalties / variances)[is_admitted].min(initial=null_model.fitted_noise_level)
    return np.where(is_admitted, penalties, entry_correlation**2 / smallest * variances)
