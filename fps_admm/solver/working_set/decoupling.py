"""Choose the dual on rows outside the working set, so that they do not raise the bound."""

import numpy as np

from fps_cvx.penalties import ScreenablePenalty


def minimize_coupling(
    S: np.ndarray,
    penalty: ScreenablePenalty,
    rho: float,
    U: np.ndarray,
    ridge: np.ndarray,
    tol: float,
    max_steps: int,
    compaction_fraction: float,
) -> np.ndarray:
    """Return multipliers that decouple the rows of ``S - project(S - multipliers @ U.T)`` from U.

    A row b raises the bound through ``b @ U``, and a long row raises the rest of the spectrum. So
    minimize ``|b|**2 + sum((b @ U)**2 / ridge)``, with ``S - b`` in the dual set. The dual of that
    has one unknown for each column of U, and is solved by Barzilai-Borwein steps, with a step size
    for each row or group. A row has converged when its squared gradient is below ``tol``.
    """
    U, ridge = U.astype(S.dtype), ridge.astype(S.dtype)
    U_transposed = np.ascontiguousarray(U.T)
    best = np.zeros((len(S), U.shape[1]), S.dtype)
    active, best_cost = np.arange(len(S)), np.full(len(S), np.inf)
    x, last_x, last_gradient = best.copy(), best, best
    step_size, SU, scratch = np.ones(len(S), S.dtype), S @ U, np.empty_like(S)

    def multiply_rowwise(A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return penalty.sum_by_group(np.einsum("ij,ij->i", A, B)).astype(S.dtype, copy=False)

    for step in range(max_steps):
        D = np.dot(x, U_transposed, out=scratch[: len(S)])
        coupling = SU - penalty.project_dual(np.subtract(S, D, out=D), rho, out=D) @ U
        cost = multiply_rowwise(coupling, coupling / ridge)
        improved = cost < best_cost
        best[active[improved]], best_cost = x[improved], np.minimum(cost, best_cost)

        gradient = coupling + ridge * x
        if step:
            dx = x - last_x
            curvature = np.maximum(multiply_rowwise(dx, gradient - last_gradient), 1e-30)
            step_size = np.minimum(multiply_rowwise(dx, dx) / curvature, 4 * step_size)
        last_x, last_gradient, x = x, gradient, x - step_size[:, None] * gradient

        unconverged = np.flatnonzero(multiply_rowwise(gradient, gradient) > tol)
        if not len(unconverged):
            break
        if len(unconverged) < compaction_fraction * len(S):
            penalty = penalty.take_rows(unconverged)
            S, SU, active, best_cost, step_size, x, last_x, last_gradient = (
                A[unconverged]
                for A in (S, SU, active, best_cost, step_size, x, last_x, last_gradient)
            )
    return best.astype(float)
