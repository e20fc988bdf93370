"""Sparse components of a large S, found in a pool of candidate variables."""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from ...linalg.matrix import SymmetricMatrix
from ..adjusted_variance import factor_score_covariance
from ..candidates import CandidatePool, CandidateSelector, compute_pool_size
from ..truncated_power import truncate_rows
from .ascent import ComponentBatch, refit_loadings, run_ascent
from .local_search import FINE_TOLERANCE, ComponentSearch, VarianceExhaustedError

MAX_POOL_SIZE = 5000  # Its block takes 200 MB. Above this size, the search runs on S itself.
MAX_ROUNDS = 6
# The pool grows again if the mean gain per component exceeds this fraction of the least variance.
MIN_RELATIVE_GAIN = 0.03


def find_sparse_components(
    S: SymmetricMatrix,
    sizes: np.ndarray,
    nonnegative: bool,
    magnitudes: np.ndarray,
    *,
    max_pool_size: int = MAX_POOL_SIZE,
) -> np.ndarray:
    """Return unit rows with ``sizes`` non-zeros, of the largest adjusted variance found.

    ``magnitudes`` bound the entries: ``S[i, j]**2 <= magnitudes[i] * magnitudes[j]``. A row has
    fewer non-zeros than its size only if no further variable increases its variance.
    """
    pool_size = compute_pool_size(int(sizes.sum()))
    if min(pool_size, len(S)) <= max_pool_size:
        with suppress(VarianceExhaustedError):  # The pool may have a lower rank than S.
            V = _search_pool(S, sizes, nonnegative, magnitudes, pool_size)
            return refit_loadings(S, V, nonnegative)
    search = ComponentSearch(S, sizes, nonnegative)
    V = search.improve_components(search.find_greedy_components())
    return refit_loadings(S, V, nonnegative)


def refine_sparse_components(
    S: SymmetricMatrix, V: np.ndarray, sizes: np.ndarray, nonnegative: bool
) -> np.ndarray:
    """Return the local optimum that the ascent reaches from the loadings V, with no other start.

    Components of equal ``sizes`` may be reordered. Raises `VarianceExhaustedError` if a row of V
    has no adjusted variance in S.
    """
    V = truncate_rows(V, sizes, nonnegative)
    pool = CandidatePool(S, np.flatnonzero(V.any(axis=0)))
    V = V[:, pool.variables]
    rank = np.count_nonzero(factor_score_covariance(V @ (pool.submatrix @ V.T)).diagonal())
    if rank < len(V):
        raise VarianceExhaustedError(rank)
    if len(pool.variables) >= sizes.max():
        V = _run_pool_ascent(pool, V, sizes, nonnegative)
    return refit_loadings(S, _extend_to_all_variables(pool, V, sizes, nonnegative), nonnegative)


def _search_pool(
    S: SymmetricMatrix, sizes: np.ndarray, nonnegative: bool, magnitudes: np.ndarray, pool_size: int
) -> np.ndarray:
    """Grow a pool while the greedy components improve, then run the full search on it."""
    selector = CandidateSelector(S, magnitudes, int(sizes.max()), nonnegative)
    initial = selector.select_initial(pool_size) if len(S) > 2 * pool_size else np.arange(len(S))
    pool, objective = CandidatePool(S, initial), 0.0
    search = ComponentSearch(pool.submatrix, sizes, nonnegative)
    V = search.find_greedy_components()
    for _ in range(MAX_ROUNDS if len(initial) < len(S) else 0):
        factors, variances = _compute_deflation_factors(S, pool.embed_loadings(V))
        if variances.sum() - objective <= MIN_RELATIVE_GAIN * len(V) * variances.min():
            break
        seeds = selector.select_additional(
            pool_size // 4, variances / sizes, factors, pool.variables
        )
        leading = _find_leading_variables(factors, 2 * sizes, nonnegative)
        if not pool.add_variables(np.concatenate([seeds, leading])):
            break
        search, objective = ComponentSearch(pool.submatrix, sizes, nonnegative), variances.sum()
        V = search.find_greedy_components()
    return _extend_to_all_variables(pool, search.improve_components(V), sizes, nonnegative)


def _compute_deflation_factors(S: SymmetricMatrix, V: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the factors that deflate S by the rows of V, and the rows' adjusted variances."""
    products = S.multiply_rows(V)
    factor = factor_score_covariance(products @ V.T)
    return solve_triangular(factor, products, lower=True), factor.diagonal() ** 2


def _find_leading_variables(G: np.ndarray, counts: np.ndarray, nonnegative: bool) -> np.ndarray:
    """Return the union of the indices of the ``counts[i]`` largest entries in each row i of G."""
    return np.flatnonzero(truncate_rows(G, np.minimum(counts, G.shape[1]), nonnegative).any(axis=0))


def _run_pool_ascent(
    pool: CandidatePool, V: np.ndarray, sizes: np.ndarray, nonnegative: bool
) -> np.ndarray:
    project = partial(truncate_rows, size=sizes, nonnegative=nonnegative)
    return run_ascent(pool.submatrix, V[None], project, sizes, FINE_TOLERANCE).V[0]


def _extend_to_all_variables(
    pool: CandidatePool, V: np.ndarray, sizes: np.ndarray, nonnegative: bool
) -> np.ndarray:
    """Grow the pool until a step on all of S stays within it, and return V on all variables."""
    V = pool.embed_loadings(V)
    for _ in range(MAX_ROUNDS if len(pool.variables) < len(pool.S) else 0):
        gradient = ComponentBatch.from_loadings(pool.S, V[None]).gradient[0]
        if np.isin(_find_leading_variables(gradient, sizes, nonnegative), pool.variables).all():
            break
        pool.add_variables(_find_leading_variables(gradient, 2 * sizes, nonnegative))
        V = pool.embed_loadings(_run_pool_ascent(pool, V[:, pool.variables], sizes, nonnegative))
    return V
