"""The factors that stand out from the noise, and the members of each, without any solve.

Factors are grown and removed one after another on the stored correlations of a block of candidate
variables. One product with all the data then tests every other variable against all of them.
"""

import math

import numpy as np

from ..linalg.matrix import MAX_DENSIFY_SIZE
from .membership import Factor, assign_members, grow_factors
from .null_model import NullModel
from .residual import ResidualCorrelation, find_duplicates
from .seeds import NEIGHBOR_COUNT, SeedVariables

MAX_BLOCK_SIZE = MAX_DENSIFY_SIZE  # Up to this many variables are all candidates.
CANDIDATE_COUNT = 1000  # Of more, a scan selects this many for each block.
MAX_BLOCK_COUNT = 4
MAX_SCAN_COST = 1e10  # Multiplications in the scan of a wide table.
BROAD_FRACTION = 0.05  # A factor on this fraction of the variables can hide the seeds of others.
SINGLETON_VARIANCE_RATIO = 2.0  # A variable with this multiple of a factor's variance displaces it.


def find_factors(null_model: NullModel, max_count: int, nonnegative: bool = False) -> list[Factor]:
    """Return up to ``max_count`` factors, by descending variance as far as the search can tell.

    All are real, except that the last is the best of those rejected, if the real ones run out.
    With ``nonnegative``, the members of a factor all correlate positively with it.
    """
    factors: list[Factor] = []
    if len(null_model) < 2:
        return factors
    residual, pool = ResidualCorrelation.from_null_model(null_model), _select_pool(null_model)
    if len(pool) <= MAX_BLOCK_SIZE:
        return _detect_on_block(residual, pool, max_count, nonnegative)[0]
    seeds = SeedVariables.from_residual(residual, pool)
    for block_number in range(1, MAX_BLOCK_COUNT + 1):
        candidates = seeds.select_candidates(residual, CANDIDATE_COUNT, nonnegative)
        found, residual = _detect_on_block(
            residual, candidates, max_count - len(factors), nonnegative
        )
        real = [factor for factor in found if factor.real]
        if not real or len(factors) + len(real) == max_count or block_number == MAX_BLOCK_COUNT:
            break
        factors += real
        if any(_is_broad(factor, len(pool)) for factor in real):
            seeds = SeedVariables.from_residual(residual, pool)
    return factors + found


def _select_pool(null_model: NullModel) -> np.ndarray:
    """Return the variables to scan for seeds: all, or those of largest variance among very many."""
    size = max(int(math.sqrt(MAX_SCAN_COST / null_model.sample_size)), MAX_BLOCK_SIZE)
    if null_model.correlation.is_dense or len(null_model) <= max(size, 2 * MAX_BLOCK_SIZE):
        return np.arange(len(null_model))
    deviation = null_model.deviation  # Standardized variables tie, so all of them are scanned.
    return np.flatnonzero(deviation >= np.partition(deviation, -size)[-size])


def _is_broad(factor: Factor, variable_count: int) -> bool:
    return len(factor.members) > max(BROAD_FRACTION * variable_count, NEIGHBOR_COUNT)


def _detect_on_block(
    residual: ResidualCorrelation, candidates: np.ndarray, max_count: int, nonnegative: bool
) -> tuple[list[Factor], ResidualCorrelation]:
    """Return the factors that ``candidates`` show, on all variables, and the residual of those.

    If all variables are candidates, no further block follows, and the residual is not updated.
    """
    block = residual.to_null_model(candidates)
    # A duplicate would be the best correlate of its original, and draw every search to the pair.
    distinct = np.flatnonzero(find_duplicates(block.correlation.to_dense()) < 0)
    if len(distinct) < 2:
        return [], residual
    block, candidates = block.select_variables(distinct), candidates[distinct]
    found, weights = _search_block(block, max_count, nonnegative)
    if len(candidates) == len(residual) and not residual.weights.size:
        return found, residual

    W = np.zeros((len(residual), len(found)))
    W[candidates] = weights / np.sqrt(residual.uniqueness[candidates, None])
    products = residual.null_model.correlation @ W
    factors = []
    for factor, w, product in zip(found, W.T, products.T, strict=True):
        v, covariances = w * np.sqrt(residual.uniqueness), residual.deflate_product(w, product)
        memberships = assign_members(residual, v[:, None], covariances[:, None], nonnegative)
        factors.append(memberships.to_factor(0, factor.strength))
        if factor.real:
            residual = residual.remove_factor(w, product)
    return factors, residual


def _search_block(
    block: NullModel, max_count: int, nonnegative: bool
) -> tuple[list[Factor], np.ndarray]:
    """Return the factors of a stored block, and a column of weights for the score of each."""
    residual, variables = ResidualCorrelation.from_null_model(block), np.arange(len(block))
    seeds, are_seeds_stale = SeedVariables.from_residual(residual, variables), False
    factors: list[Factor] = []
    columns = []
    while True:
        factor = _find_best_factor(residual, seeds, nonnegative)
        if not factor.real and are_seeds_stale:
            seeds, are_seeds_stale = SeedVariables.from_residual(residual, variables), False
            continue
        weights = np.zeros(len(block))
        weights[factor.members] = (factor.loadings / residual.uniqueness)[factor.members]
        factors.append(factor)
        columns.append(weights)
        if not factor.real or len(factors) == max_count:
            return factors, np.column_stack(columns)
        residual = residual.remove_factor(weights)
        are_seeds_stale |= _is_broad(factor, len(block))


def _find_best_factor(
    residual: ResidualCorrelation, seeds: SeedVariables, nonnegative: bool
) -> Factor:
    """Return the real factor of most variance that grows from a seed, or else the strongest."""
    memberships = grow_factors(residual, seeds.build_starts(residual, nonnegative), nonnegative)
    rejected = []
    for column in np.argsort(-memberships.compute_variances(), kind="stable"):
        factor = memberships.to_factor(column)
        if factor.real:
            return factor
        rejected.append(factor)
    return max(rejected, key=lambda factor: factor.strength)


def find_singleton_variables(
    null_model: NullModel, factors: list[Factor], k: int, tail_factors: np.ndarray
) -> np.ndarray:
    """Return the variables, of no real factor, that rank among the k leading components.

    A column in other units does. So do the largest columns, if there are fewer than k factors.
    ``tail_factors`` are those of the fitted values, whose variances they inflate by chance.
    """
    real = [factor for factor in factors if factor.real]
    variances = null_model.diagonal * null_model.deviation**2
    is_free = np.ones(len(null_model), dtype=bool)
    for factor in real:
        is_free[factor.members] = False
    # Standardized variables all tie. Their correlations then decide, so that their order does not.
    tie_breaker = np.abs(null_model.correlation @ factors[-1].loadings) if factors else variances
    order = np.lexsort((-tie_breaker, -variances))
    order = order[is_free[order]][:k]
    thresholds = SINGLETON_VARIANCE_RATIO * np.array([factor.variance for factor in real])
    # Trends and large rows also inflate some variances by chance.
    inflation = _compute_variance_bound(null_model, null_model.effective_n_samples)
    inflation /= _compute_variance_bound(null_model, null_model.sample_size)
    discounted = variances[order] / np.sqrt(tail_factors[order]) / inflation
    larger_counts = np.count_nonzero(thresholds >= discounted[:, None], axis=1)
    ranking = np.argsort(larger_counts, kind="stable")
    return order[ranking][larger_counts[ranking] + np.arange(len(order)) < k]


def _compute_variance_bound(null_model: NullModel, n: float) -> float:
    """Return Laurent and Massart's bound on the largest sample variance, over the true one."""
    x = math.log(null_model.variable_count) / n
    return 1 + 2 * math.sqrt(x) + 2 * x
