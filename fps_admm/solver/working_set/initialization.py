"""The initial working set, and the primal and dual to start from."""

import itertools
import math
from functools import partial

import numpy as np

from fps_cvx.fantope import compute_top_k_weights

from ...linalg.dense import compute_eigenpairs
from ...linalg.eigen import build_basis, iterate_lobpcg
from ...linalg.matrix import take_submatrix
from ..screening import Graph, make_memory_error
from ..subproblem import Dual, Subproblem
from .growth import add_top_variables
from .warm_start import WarmStart, align_rows


def initialize_working_set(
    graph: Graph, start: WarmStart | None
) -> tuple[Subproblem, np.ndarray, Dual, np.ndarray]:
    """Return the subproblem, its factor and dual, and the graph's approximate eigenvectors.

    It holds the variables of largest leverage in those vectors, or those of the warm start.
    """
    linked = graph.linked
    k, rho, settings = linked.problem.k, linked.problem.rho, linked.settings
    g, vectors = _estimate_eigenpairs(graph, 1 if start else settings.initial_eigen_steps)
    factor = vectors * np.sqrt(compute_top_k_weights(len(g), k))
    leverage = np.einsum("ij,ij->i", factor, factor)
    participation_ratio = leverage.sum() ** 2 / (leverage @ leverage)
    size = round(
        max(settings.min_initial_size, 4 * k, settings.initial_size_factor * participation_ratio)
    )
    if min(settings.expected_growth * size, len(leverage)) > (limit := settings.max_dense_size):
        raise make_memory_error(f"the working set would exceed {limit:,} variables")

    reused = start_indices = np.zeros(0, np.intp)
    if start and (aligned := align_rows(start.factor, start.variables, linked.variables)).any():
        _, reused, start_indices = np.intersect1d(
            linked.variables, start.variables, True, return_indices=True
        )
        factor = aligned
    added_count = 0 if 2 * len(reused) >= size else size - len(reused)
    inside = add_top_variables(linked, reused, leverage, added_count)

    working = linked.replace_variables(linked.variables[inside])
    D = working.S.compute_default_dual(working.block, working.variables)
    if start and start.D is not None:
        indices = np.searchsorted(inside, reused)
        D[np.ix_(indices, indices)] = take_submatrix(start.D, start_indices, start_indices)
        working.penalty.project_dual(D, rho, out=D)
    factor = factor[:, factor.any(axis=0)]  # The inner solver takes its width as the rank.
    return working, factor[inside], Dual(D, rho, g, vectors[inside]), vectors


def _estimate_eigenpairs(graph: Graph, steps: int) -> tuple[np.ndarray, np.ndarray]:
    linked, M = graph
    count = min(linked.settings.add_guard_vectors(math.ceil(linked.problem.k)), len(M))
    if linked.settings.uses_full_eigh(len(M), 2 * count):
        g, vectors = compute_eigenpairs(M.to_dense())
        return g[:count], vectors[:, :count]
    # The leading eigenvectors concentrate on the rows of large norm, which one product estimates.
    product = partial(M.multiply_vectors, use_float32=True)
    probes = np.random.default_rng(0).standard_normal((len(M), count))
    negative_diagonal = np.minimum(linked.S.diagonal[linked.variables], 0)[:, None]
    norms = np.square(product(probes) - negative_diagonal * probes).sum(axis=1, keepdims=True)
    start = build_basis(probes * (norms + 1e-6 * norms.max()), count)
    return next(itertools.islice(iterate_lobpcg(product, start, count), steps, None))[:2]
