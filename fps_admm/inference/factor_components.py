"""Sparse components whose variables are the members of factors, so that no size is needed."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fps_cvx.messages import FitWarning

from ..covariance.estimate import CovarianceEstimate
from ..linalg.matrix import TILE_SIZE, SymmetricMatrix
from ..search.adjusted_variance import compute_adjusted_variances
from ..search.components.ascent import refit_loadings
from ..search.components.local_search import MIN_RESIDUAL_VARIANCE_RATIO, VarianceExhaustedError
from ..search.truncated_power import DeflatedMatrix, find_largest_indices, normalize_rows
from .diagnostics import compute_score_correlations
from .factor_detection import SINGLETON_VARIANCE_RATIO, find_factors
from .membership import MIN_MEMBER_CORRELATION, Factor, assign_members, find_correlated_members
from .message_parts import describe_variable_sets
from .null_model import NullModel
from .residual import ResidualCorrelation, compute_strengths
from .rotation import compute_varimax_rotation

MAX_AUTO_COMPONENTS = 50
MAX_RANK_FRACTION = 2 / 3  # Of the sample size, for the number of factors.
MIN_AUTO_STRENGTH = 1.15  # Chance exceeds a strength of 1 in about one table of 25.
SECONDARY_LOADING_RATIO = 0.7  # A variable also joins a factor with half its main one's share.
MAX_SCORE_CORRELATION = 0.8  # A component that correlates more with an earlier one repeats it,
MIN_ADDED_VARIANCE_RATIO = 0.01  # unless it still adds this fraction of the total variance.
# A group of fewer variables is listed apart, if it is this small beside the largest component.
MIN_COMPONENT_SIZE, MIN_SIZE_RATIO = 5, 0.1
# On more variables than this, each step of the refit is a pass over the data, so few are taken.
MAX_REFIT_SIZE, LARGE_REFIT_ITERATIONS = TILE_SIZE, 5


@dataclass(frozen=True, eq=False)
class FactorComponents:
    """Unit ``components`` as rows on the variables of S, and the ``warnings`` of their search."""

    components: np.ndarray
    warnings: tuple[Warning, ...] = ()


def build_factor_components(
    S: SymmetricMatrix,
    estimate: CovarianceEstimate,
    null_model: NullModel,
    n_components: int | None,
    nonnegative: bool,
) -> FactorComponents:
    """Return a component for each factor, by descending variance. S is the estimate's, rescaled.

    If there are fewer than ``n_components`` factors, the rest are the next best directions. If
    ``n_components`` is None, only significant and distinct factors get a component.
    """
    if n_components is not None:
        factors = find_factors(null_model, n_components, nonnegative)
        V = _assign_variables(null_model, [f for f in factors if f.real], nonnegative)
        rejected = [_to_unit_vector(null_model, f) for f in factors if not f.real]
        V = _pad_rows(S, V, rejected, n_components)
        return FactorComponents(_fit_loadings(S, null_model, V, nonnegative))
    V, small_groups = _find_distinct_factors(null_model, nonnegative)
    if len(V):
        V = _drop_repeated_scores(S, null_model, _sort_rows(S, V))
        V = _drop_repeated_scores(S, null_model, _fit_loadings(S, null_model, V, nonnegative))
        # In S's units, a weak factor's component can shrink to a few variables of large variance.
        V, shrunk_groups = _split_small_groups(V[compute_strengths(null_model, V.T) > 1])
        small_groups += shrunk_groups
    if not small_groups:
        return FactorComponents(V)
    warning = FitWarning(
        "These variables correlate only in groups of two to four, as near-duplicates do, and get "
        "no component: ",
        *describe_variable_sets(estimate, small_groups),
        ".",
    )
    return FactorComponents(V, (warning,))


def estimate_component_count(null_model: NullModel, nonnegative: bool) -> int:
    """Return the number of components for ``n_components="auto"``, where their sizes are given."""
    return len(_find_distinct_factors(null_model, nonnegative)[0])


def _find_distinct_factors(
    null_model: NullModel, nonnegative: bool
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a unit row for each factor that merits a component, and the small groups apart."""
    # Once most degrees of freedom are spent, the errors of the factors imitate further ones.
    max_count = min(
        MAX_AUTO_COMPONENTS, len(null_model), math.ceil(MAX_RANK_FRACTION * null_model.sample_size)
    )
    factors = find_factors(null_model, max_count, nonnegative)
    V = _assign_variables(null_model, select_significant_factors(null_model, factors), nonnegative)
    return _split_small_groups(V)


def _split_small_groups(V: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the rows of V that are large enough for a component, and the others' supports."""
    sizes = np.count_nonzero(V, axis=1)
    is_small = sizes < min(MIN_COMPONENT_SIZE, MIN_SIZE_RATIO * sizes.max(initial=0))
    return V[~is_small], [np.flatnonzero(v) for v in V[is_small]]


def select_significant_factors(null_model: NullModel, factors: list[Factor]) -> list[Factor]:
    """Return the factors that are clearly real, and add more variance than one variable has.

    With many rows, any flaw of a factor model is significant, such as two items of a scale that
    are worded alike. Kaiser's rule leaves those out: on the scale of correlations, a component
    must add a variance above 1, and here by more than chance would.
    """
    strong = [factor for factor in factors if factor.strength > MIN_AUTO_STRENGTH]
    if not strong:
        return []
    V = np.zeros((len(null_model), len(strong)))
    for v, factor in zip(V.T, strong, strict=True):
        v[factor.members] = normalize_rows(factor.loadings[factor.members])
    products = null_model.correlation @ V + null_model.diagonal[:, None] * V
    # To first order, the largest eigenvalue of as many independent variables exceeds 1 by this.
    excess = 2 * np.sqrt(np.count_nonzero(V, axis=0) / null_model.sample_size)
    added = compute_adjusted_variances(V.T @ products)
    return list(compress(strong, added > null_model.diagonal @ V**2 + excess))


def _assign_variables(
    null_model: NullModel, factors: list[Factor], nonnegative: bool
) -> np.ndarray:
    """Return a unit row for each factor, on the variables whose main factor it is.

    Where factors are correlated, as the scales of a questionnaire are, the first one found is a
    general one and the rest are contrasts, and most variables are members of most. So they are
    rotated as Harris and Kaiser do: varimax on an orthonormal basis, each axis at its own length.
    Factors that share no variable stay as they are.
    """
    W = np.zeros((len(factors), len(null_model)))
    if not factors:
        return W
    members = np.unique(np.concatenate([factor.members for factor in factors]))
    loadings = np.array([_select_loadings(factor, members) for factor in factors])
    basis = np.linalg.svd(loadings.T, full_matrices=False)[0]
    axes = (basis @ compute_varimax_rotation(basis)).T
    pattern = axes * np.linalg.norm(axes @ loadings.T, axis=1, keepdims=True)
    if nonnegative:
        pattern = np.maximum(pattern * np.sign((pattern**3).sum(axis=1, keepdims=True)), 0.0)
    is_assigned = np.abs(pattern) >= SECONDARY_LOADING_RATIO * np.abs(pattern).max(axis=0)
    np.put_along_axis(is_assigned, find_largest_indices(pattern, 2), True, axis=1)
    W[: len(axes), members] = pattern * is_assigned
    W = W[W.any(axis=1)]
    return normalize_rows(W * _verify_members(null_model, W.T).T * null_model.deviation)


def _select_loadings(factor: Factor, variables: np.ndarray) -> np.ndarray:
    """Return the loadings; of a small factor, only its members', which chance would outweigh."""
    is_member = np.isin(variables, factor.members)
    return factor.loadings[variables] * (is_member if is_member.mean() < 0.5 else 1)


def _verify_members(null_model: NullModel, W: np.ndarray) -> np.ndarray:
    """Return which variables correlate with the rest of each column's score, as its sign says."""
    residual = ResidualCorrelation.from_null_model(null_model)
    memberships = assign_members(residual, W, residual @ W, nonnegative=False)
    r = memberships.correlations * np.sign(W)
    floor = np.minimum(MIN_MEMBER_CORRELATION, r.max(axis=0) / 2)
    is_verified = (memberships.margins > 1) & (r > floor)
    np.put_along_axis(is_verified, find_largest_indices(W.T, 2).T, True, axis=0)
    return is_verified


def _to_unit_vector(null_model: NullModel, factor: Factor) -> np.ndarray:
    """Return the members' covariances with the factor, at unit length."""
    v = np.zeros(len(null_model))
    v[factor.members] = (factor.loadings * null_model.deviation)[factor.members]
    return normalize_rows(v)


def _pad_rows(S: SymmetricMatrix, V: np.ndarray, rejected: list[np.ndarray], k: int) -> np.ndarray:
    """Return the rows of V that add variance, and then the next best, up to k rows.

    The next best is the variable of most residual variance, unless a ``rejected`` factor is close.
    """
    deflated, queue = DeflatedMatrix(S), list(V)
    rows: list[np.ndarray] = []

    def compute_variance(v: np.ndarray) -> float:
        return float(deflated.multiply_rows(v[None])[0] @ v)

    while len(rows) < k:
        largest = deflated.diagonal.argmax()
        if queue:
            v = queue.pop(0)
        elif rejected and (
            SINGLETON_VARIANCE_RATIO * compute_variance(rejected[0]) > deflated.diagonal[largest]
        ):
            v = rejected.pop()
        else:
            v = np.eye(1, len(S), largest)[0]
        if compute_variance(v) > MIN_RESIDUAL_VARIANCE_RATIO * (v * v) @ np.abs(S.diagonal):
            deflated = deflated.deflate(v)
            rows.append(v)
        elif not queue and np.count_nonzero(v) == 1:
            raise VarianceExhaustedError(len(rows))
    return _sort_rows(S, np.array(rows))


def _drop_repeated_scores(S: SymmetricMatrix, null_model: NullModel, V: np.ndarray) -> np.ndarray:
    """Return the rows of V whose scores do not repeat an earlier one."""
    if null_model.is_fitted_matrix_noisy:
        W = normalize_rows(V / null_model.deviation)
        covariance, total = (null_model.correlation.multiply_rows(W) + W) @ W.T, len(null_model)
    else:
        covariance, total = S.multiply_rows(V) @ V.T, np.abs(S.diagonal).sum()
    R = compute_score_correlations(covariance, covariance.diagonal(), covariance.diagonal())
    kept: list[int] = []
    for i in range(len(R)):
        largest = np.abs(R[i, kept]).max(initial=0)
        added = covariance[i, i] * (1 - largest**2)
        if largest < MAX_SCORE_CORRELATION or added > MIN_ADDED_VARIANCE_RATIO * total:
            kept.append(i)
    return V[kept]


def _fit_loadings(
    S: SymmetricMatrix, null_model: NullModel, V: np.ndarray, nonnegative: bool
) -> np.ndarray:
    """Return the loadings of most adjusted variance on the supports of the sorted rows of V.

    Where those would follow the extreme values, trends or depth in S, V's loadings are kept.
    """
    if null_model.is_fitted_matrix_noisy:
        return V
    if not null_model.has_depth:
        is_large = np.count_nonzero(V.any(axis=0)) > MAX_REFIT_SIZE
        V = refit_loadings(S, V, nonnegative, LARGE_REFIT_ITERATIONS if is_large else None)
    return _sort_rows(S, normalize_rows(V * find_correlated_members(S, null_model, V)))


def _sort_rows(S: SymmetricMatrix, V: np.ndarray) -> np.ndarray:
    """Put first the row of most variance, next the one that adds most to it, and so on."""
    residual = S.multiply_rows(V) @ V.T
    order: list[int] = []
    for _ in V:
        variances = residual.diagonal().copy()
        variances[order] = -np.inf
        order.append(i := int(variances.argmax()))
        if residual[i, i] > 0:
            residual = residual - np.outer(residual[i], residual[i] / residual[i, i])
    return V[order]
