"""The projection onto the Fantope, from eigenvectors that are tracked between calls."""

import math
from bisect import bisect_left, bisect_right

import numpy as np

from fps_cvx.fantope import project_eigenvalues

from ...linalg.dense import compute_eigenpairs
from ...linalg.eigen import (
    make_product,
    orthogonalize_columns,
    pad_basis,
    refine_orthogonality,
    run_ascent_step,
    run_krylov_step,
)
from ..subproblem import Primal, Subproblem


class Projection:
    """Projects within a subspace near its ``vectors``. X is in the Fantope however inexact that is.

    The first ``negative_count`` vectors belong to the lowest eigenvalues. A dominant factor leaves
    a few far below the others. Unless they are tracked, they dominate every residual, and the steps
    of the leading vectors become short.
    """

    def __init__(
        self, subproblem: Subproblem, vectors: np.ndarray, negative_count: int = 0
    ) -> None:
        self.subproblem, self.vectors, self.negative_count = subproblem, vectors, negative_count
        self.min_vector_count = 0  # Of the columns of Q.

    @property
    def Q(self) -> np.ndarray:
        """The leading vectors."""
        return self.vectors[:, self.negative_count :]

    @property
    def uses_full_eigh(self) -> bool:
        """Whether the projection is by a full eigendecomposition."""
        return self.subproblem.settings.uses_full_eigh(*self.vectors.shape)

    def extend_basis(self, vectors: np.ndarray) -> None:
        """Extend Q, so that the tracked subspace contains these vectors."""
        self.vectors = np.hstack([self.vectors, orthogonalize_columns(vectors, self.vectors)])

    def __call__(self, A: np.ndarray, beta: float, exact: bool) -> Primal:
        """Return the projection of ``A / (beta + tau)``.

        Rounding degrades the vectors' orthogonality. With ``exact`` it is restored, so that X is in
        the Fantope to the precision of float64.
        """
        if self.uses_full_eigh:
            basis, (g, vectors) = None, compute_eigenpairs(A)
        elif exact:
            g, basis, vectors = run_krylov_step(make_product(A), refine_orthogonality(self.vectors))
        else:
            start = self.vectors.astype(A.dtype, copy=False)
            g, basis, vectors = run_ascent_step(A.__matmul__, start, self.negative_count)

        slope = beta + self.subproblem.problem.tau
        w, isolated_weights = self._compute_weights(g, slope)
        rank = int(np.count_nonzero(w))
        count, negative = self._count_vectors(g, rank, float(g[rank - 1] - slope * w[rank - 1]))
        self.negative_count = negative = 0 if basis is None else negative
        if negative:
            vectors = np.hstack([vectors[:, -negative:], vectors[:, :-negative]])
        vectors = vectors[:, : negative + count]
        vectors = vectors if basis is None else basis @ vectors.astype(basis.dtype, copy=False)
        self.vectors = pad_basis(vectors, negative + count)
        roots = np.sqrt(w[:rank], dtype=vectors.dtype)
        return Primal(vectors[:, negative : negative + rank] * roots, isolated_weights)

    def _count_vectors(self, g: np.ndarray, rank: int, theta: float) -> tuple[int, int]:
        """Return the numbers of leading and of negative eigenvectors to track.

        More eigenvalues cluster at ``theta`` than have weight, and an untracked one can cross it
        undetected. So the count includes those that may gain weight, and guard vectors.
        """
        settings, size, ascending = self.subproblem.settings, len(self.vectors), g.tolist()[::-1]
        required = max(rank, math.ceil(self.subproblem.problem.k))
        count = max(settings.add_guard_vectors(required), self.min_vector_count)
        if not rank:
            return min(count, size), 0
        clustered = len(g) - bisect_right(ascending, theta - settings.cluster_width * abs(theta))
        count = min(max(count, settings.limit_cluster_vectors(clustered, required, size)), size)
        negative = bisect_left(ascending, -settings.negative_ratio * abs(theta))
        available = min((size - count) // 4, max(len(g) - required - 1, 0))
        return count, min(negative, settings.max_negative_vectors, available)

    def _compute_weights(self, g: np.ndarray, slope: float) -> tuple[np.ndarray, np.ndarray]:
        """Divide the trace between the block's eigenvalues and the isolated variables."""
        problem, variances = self.subproblem.problem, self.subproblem.isolated_variances
        w = project_eigenvalues(g, problem.k, slope)
        if not len(variances):
            return w, variances
        # An isolated variable is outside the splitting, so its slope is tau alone.
        partial = int(np.count_nonzero(w == 1))
        if partial == len(g) or variances[0] > g[partial] - slope * w[partial]:
            return project_jointly(g, slope, variances, problem.tau, problem.k)
        return w, np.zeros(len(variances))


def project_jointly(
    g: np.ndarray, slope: float, variances: np.ndarray, tau: float, k: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return `project_eigenvalues` for two sets of values, each with its own slope."""
    origin = np.sort(np.append(g, variances))[-math.ceil(k)]
    values = np.append(g, variances) - origin
    slopes = np.repeat([slope, max(tau, 1e-13 * (slope + abs(origin)))], [len(g), len(variances)])

    def compute_weights(theta: float) -> np.ndarray:
        return np.minimum(np.maximum(values - theta, 0.0), slopes) / slopes

    # The sum falls as theta rises, linearly between breakpoints.
    breakpoints = np.sort(np.append(values - slopes, values)).tolist()
    i = max(bisect_left(breakpoints, -k, key=lambda theta: -compute_weights(theta).sum()), 1)
    upper, lower = compute_weights(breakpoints[i - 1]), compute_weights(breakpoints[i])
    w = lower + (upper - lower) * min((k - lower.sum()) / (upper.sum() - lower.sum() or 1.0), 1.0)
    return w[: len(g)], w[len(g) :]
