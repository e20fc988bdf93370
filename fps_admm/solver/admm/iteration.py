"""One ADMM iteration on a dense block of S.

The state is one matrix, ``W = D + beta*Y``. The penalty's projection splits it into the dual D and
the sparse iterate Y. The Fantope iterate X is stored as a factor.
"""

import math

import numpy as np

from fps_cvx.penalties import find_l1_ball_threshold

from ...linalg.eigen import build_basis, make_product, run_krylov_step
from ...linalg.matrix import take_submatrix
from ..subproblem import Dual, Primal
from .anderson import Anderson
from .projection import Projection


class Iteration:
    """The iterates. The dtype of ``W`` is the working precision."""

    def __init__(self, projection: Projection, W: np.ndarray, beta: float, rho: float) -> None:
        self.projection, self.W, self.beta, self.rho = projection, W, beta, rho
        self.subproblem = subproblem = projection.subproblem
        self.S = subproblem.block.astype(W.dtype, copy=False)
        self._n_iter, settings = 0, subproblem.settings
        is_small = len(W) <= settings.small_block_size
        self._anderson_interval = 1 if is_small else settings.anderson_interval
        memory = settings.anderson_memory[0 if is_small else 1]
        self._anderson = Anderson(W, memory) if len(W) <= settings.max_anderson_size else None
        self._shifted = np.empty_like(W)
        row_blocks = subproblem.penalty.split_row_blocks(W)
        scratch = np.empty_like(W[row_blocks[0][0]])  # It stays in the cache.
        self._row_blocks = [
            (rows, penalty, self.S[rows], W[rows], self._shifted[rows], scratch[: len(W[rows])])
            for rows, penalty in row_blocks
        ]

    def copy_state(self, dtype: type | None = None) -> Iteration:
        """Return an independent copy, in this precision or in ``dtype``."""
        W, original = self.W.astype(dtype or self.W.dtype), self.projection
        projection = Projection(self.subproblem, original.vectors, original.negative_count)
        projection.min_vector_count = original.min_vector_count
        return Iteration(projection, W, self.beta, self.rho)

    def take_indices(self, indices: np.ndarray) -> Iteration:
        """Return a copy that has only these rows and columns."""
        Q = self.projection.Q
        basis = build_basis(Q[indices], Q.shape[1])
        projection = Projection(self.subproblem.take_indices(indices), basis)
        return Iteration(projection, take_submatrix(self.W, indices, indices), self.beta, self.rho)

    def run_steps(
        self, count: int, anderson_interval: int | None = None, exact: bool = True
    ) -> Primal:
        """Run ``count`` iterations, with an extrapolation at least every ``anderson_interval``.

        With ``exact``, the last X is in the Fantope to the precision of float64.
        """
        interval = min(anderson_interval or self._anderson_interval, self._anderson_interval)
        for i in range(count):
            self._n_iter += 1
            if (self._n_iter + 4) % self.subproblem.settings.symmetrize_interval == 0:
                self.symmetrize_state()
            if self._anderson and i % interval == 0:
                self._anderson.extrapolate_state()
            X = self.run_step(exact=exact and i == count - 1)
        return X

    def run_step(self, exact: bool) -> Primal:
        """Advance W by one iteration, and return that iteration's X."""
        rho, relaxation = self._update_rho(), self.subproblem.settings.relaxation
        for _, penalty, S, W, shifted, scaled_Y in self._row_blocks:
            D = penalty.project_dual(W, rho, out=shifted)
            np.subtract(W, D, out=scaled_Y)  # beta*Y
            np.subtract(S, D, out=shifted)
            shifted += scaled_Y
            scaled_Y *= relaxation
            W -= scaled_Y
        X = self.projection(self._shifted, self.beta, exact)
        self._add_outer_product(X.factor * math.sqrt(relaxation * self.beta))
        return X

    def _add_outer_product(self, factor: np.ndarray) -> None:
        """Add ``factor @ factor.T`` to W."""
        factor = factor.astype(self.W.dtype, copy=False)
        if factor.shape[1] >= self.subproblem.settings.symmetric_update_rank:
            self.W += np.matmul(factor, factor.T, out=self._shifted)  # BLAS computes one triangle.
            return
        right = factor.T.copy()
        for rows, _, _, W, _, update in self._row_blocks:
            W += np.matmul(factor[rows], right, out=update)

    def compute_dual_matrix(self) -> np.ndarray:
        """Return D, which is always feasible."""
        return self.subproblem.penalty.project_dual(self.W, self._update_rho())

    def estimate_dual(self) -> Dual:
        """Return D, with the eigenpairs of S - D estimated from the tracked vectors."""
        D, Q = self.compute_dual_matrix(), self.projection.Q
        if self.projection.uses_full_eigh:
            g = np.linalg.eigvalsh(np.subtract(self.S, D, dtype=float))
            return Dual(D, self.rho, g[::-1], Q)
        g, basis, coordinates = run_krylov_step(make_product(self.S - D), Q)
        return Dual(D, self.rho, g, basis @ coordinates[:, : Q.shape[1]])

    def symmetrize_state(self) -> None:
        """Remove the asymmetry that rounding causes, and that changes of the step amplify."""
        self.W += self.W.T.copy()
        self.W *= 0.5

    def set_step(self, beta: float) -> None:
        """Change beta, keeping Y and D."""
        if beta == self.beta:
            return
        if self._anderson:
            self._anderson.clear_history()
        D = self.compute_dual_matrix()
        self.W -= D
        self.W *= beta / self.beta
        self.W += D
        self.beta = beta

    def _update_rho(self) -> float:
        """Return rho. In (14), it is the threshold that projects Y onto the l1 ball."""
        problem = self.subproblem.problem
        if problem.radius is not None:
            max_norm = self.beta * (problem.radius - problem.k)
            self.rho = find_l1_ball_threshold(self.W, max_norm, self.rho)
        return self.rho
