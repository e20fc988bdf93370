"""Safe screening: the graph of the entries of S that the dual cannot cancel.

Two variables are linked if their entry's strength is above rho: in (3), if ``|S_ij| > rho``. A
variable without edges is isolated: its only effect is to add its variance to the spectrum.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fps_cvx.messages import InputError, Parameter

from ..linalg.matrix import take_submatrix
from ..linalg.operators import DenseOperator, Operator, SparseOperator
from .edges import NO_EDGES, EdgeFinder, Edges, compute_strengths, multiply_bounds
from .normalized import NormalizedMatrix
from .settings import Settings
from .subproblem import Subproblem


def make_memory_error(cause: str) -> InputError:
    """Return the error for a solution that would not fit in memory."""
    return InputError(
        f"The solution would be too dense for memory: {cause}. Raise ",
        Parameter("rho"),
        ", or limit the number of variables with ",
        Parameter("max_features"),
        ".",
    )


class Graph(NamedTuple):
    """The linked variables, and on them S minus its default dual: in (3), S soft-thresholded."""

    linked: Subproblem
    matrix: Operator


class Screener:
    """Builds the thresholded graphs of one matrix. One scan serves many values of rho."""

    def __init__(self, S: NormalizedMatrix, settings: Settings) -> None:
        self.S, self.settings = S, settings
        self._edges, self._cutoff = NO_EDGES, np.inf  # All edges above the cutoff are cached.
        self._bound = S.penalty.bound_critical_rho(S.bound)
        self._max_strengths = S.largest_entries  # For each variable, a bound on its edges.
        self._is_max_exact = S.has_exact_largest_entries and S.penalty.weights is None
        if S.penalty.weights is not None:
            self._max_strengths = multiply_bounds(self._bound, self._bound.max())

    def permute_variables(self, S: NormalizedMatrix, order: np.ndarray) -> Screener:
        """Return the screener of S, which is this matrix permuted by ``order``, with its cache."""
        other, index = Screener(S, self.settings), np.argsort(order).astype(np.int32)
        other._edges = self._edges._replace(i=index[self._edges.i], j=index[self._edges.j])
        other._cutoff = self._cutoff
        return other

    def build_graph(self, subproblem: Subproblem, required: np.ndarray | slice = slice(0)) -> Graph:
        """Return the graph at a subproblem's rho, with the ``required`` variables as linked."""
        S, settings, blocks = subproblem.S, self.settings, subproblem.S.group_blocks
        linked = np.zeros(len(S), bool) if blocks is None else blocks.is_grouped.copy()
        linked[required] = True
        candidates = np.flatnonzero((self._max_strengths > S.rho) | linked)
        if len(candidates) <= settings.dense_graph_size:
            return self._build_dense_graph(subproblem, candidates, linked)
        if S.rho < self._cutoff:
            density = self._estimate_density(candidates, S.rho)
            if density > settings.max_sparse_density and len(candidates) <= settings.max_dense_size:
                return self._build_dense_graph(subproblem, candidates, linked)
            self._check_edge_count(density * len(candidates) ** 2 / 2)
            self._scan_edges(S.rho, lookahead=self._cutoff < np.inf)
        i, j, values, strengths = self._edges.select_above(S.rho)
        linked[i] = linked[j] = True
        variables, index = np.flatnonzero(linked), np.cumsum(linked, dtype=np.int32) - 1
        entries = S.round_entries(values * (1 - S.rho / strengths)), (index[i], index[j])
        triangle = sparse.csr_array(entries, shape=(len(variables),) * 2)
        matrix = triangle + triangle.T
        if blocks is not None:
            matrix += blocks.subtract_dual()[variables][:, variables]
        operator = SparseOperator(matrix, S.diagonal[variables])
        return Graph(subproblem.replace_variables(variables), operator)

    def find_rho_for_count(self, count: int) -> float:
        """Return a rho at which penalized edges link at most ``count`` variables."""
        max_strengths = self._max_strengths
        if not self._is_max_exact:
            i, j, _, strengths = self._get_strongest_edges()
            max_strengths = np.full(len(self.S), self._cutoff)
            finite = np.nan_to_num(strengths, posinf=0)
            np.maximum.at(max_strengths, np.concatenate([i, j]), np.tile(finite, 2))
        return _find_nth_largest(max_strengths, min(count + 1, len(max_strengths)))

    def list_edge_strengths(self) -> np.ndarray:
        """Return the strengths of the strongest penalized entries, descending, without zeros."""
        strengths = np.append(self._get_strongest_edges().strengths, self._cutoff)
        return np.sort(strengths[(strengths > 0) & (strengths < np.inf)])[::-1]

    def _get_strongest_edges(self) -> Edges:
        if self._cutoff == np.inf:
            self._scan_edges(np.inf, lookahead=True)
        return self._edges

    def _build_dense_graph(
        self, subproblem: Subproblem, candidates: np.ndarray, linked: np.ndarray
    ) -> Graph:
        S = subproblem.S
        M = S.get_block(candidates, candidates)
        if S.group_blocks is not None:
            M -= S.compute_default_dual(M, candidates)
        else:
            for rows, penalty in S.penalty.take_variables(candidates).split_row_blocks(M):
                M[rows] -= penalty.project_dual(M[rows], S.rho)
        if not self._is_max_exact:
            kept = np.flatnonzero(linked[candidates] | ((M != 0).sum(axis=1) > (M.diagonal() != 0)))
            if len(kept) < len(M):
                candidates, M = candidates[kept], take_submatrix(M, kept, kept)
        return Graph(subproblem.replace_variables(candidates), DenseOperator(M))

    def _estimate_density(self, candidates: np.ndarray, rho: float) -> float:
        sampled = np.zeros(len(self.S))
        sampled[np.random.default_rng(0).choice(candidates, self.settings.density_sample_size)] = 1
        inside = self.S.penalty.sum_by_group(sampled)[candidates] > 0
        strengths = compute_strengths(self.S, candidates[inside], candidates[~inside])[1]
        return np.count_nonzero(strengths > rho) / strengths.size if strengths.size else 1.0

    def _check_edge_count(self, count: float) -> None:
        if count > (limit := self.settings.max_pairs):
            raise make_memory_error(f"more than {limit:,} pairs of variables exceed rho")

    def _split_tiles(self, cutoff: float) -> list[np.ndarray]:
        """Return the variables that may have an edge, in whole groups, by descending bound."""
        groups = self.S.penalty.groups
        groups = np.arange(len(self.S)) if groups is None else groups
        order = np.lexsort((groups, -self._bound)).astype(np.int32)
        order = order[self._max_strengths[order] > cutoff]
        if self._is_max_exact and cutoff > 0:  # No tile can be skipped, so favour memory locality.
            order = order[np.argsort(self.S.columns[order])]
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        boundaries = starts[np.flatnonzero(np.diff(starts // self.settings.tile_size)) + 1]
        return [np.sort(tile) for tile in np.split(order, boundaries) if len(tile)]

    def _scan_edges(self, rho: float, lookahead: bool) -> None:
        """Cache every edge above ``rho`` and, with ``lookahead``, the strongest of the others."""
        settings = self.settings
        capacity = min(settings.max_lookahead_pairs, settings.lookahead_per_variable * len(self.S))
        capacity = min(max(capacity, 4 * len(self._edges.i), 1), settings.max_pairs // 4)
        cutoff, parts, count = 0.0 if lookahead else rho, [NO_EDGES], 0
        tiles = self._split_tiles(cutoff)
        finder = EdgeFinder(self.S, tiles, settings.max_scan_error)
        tile_bounds = [self._bound[tile].max() * (1 + 1e-12) for tile in tiles]
        for a, b in combinations_with_replacement(range(len(tiles)), 2):
            if multiply_bounds(tile_bounds[a], tile_bounds[b]) <= cutoff:  # By Cauchy-Schwarz.
                continue
            parts.append(finder.find_edges(cutoff, a, b))
            count += len(parts[-1].i)
            if count > 2 * capacity and cutoff < rho:
                edges = Edges.from_parts(parts)
                cutoff = min(rho, max(cutoff, _find_nth_largest(edges.strengths, capacity)))
                parts = [edges.select_above(cutoff)]
                count = len(parts[0].i)
            self._check_edge_count(count)
        edges = finder.refine_edges(Edges.from_parts(parts))
        if 0 < cutoff < rho:  # It may hold float32 rounding, which depends on the order of rows.
            count = math.ceil(settings.lookahead_fraction * capacity)
            cutoff = min(rho, max(cutoff, _find_nth_largest(edges.strengths, count)))
        self._cutoff, self._edges = cutoff, edges.select_above(cutoff)


def _find_nth_largest(strengths: np.ndarray, n: int) -> float:
    """Return the n-th largest finite strength, or 0 if there are fewer."""
    n += int(np.count_nonzero(strengths == np.inf))
    return float(np.partition(strengths, -n)[-n]) if n <= len(strengths) else 0.0
