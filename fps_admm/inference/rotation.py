"""The varimax rotation."""

import itertools

import numpy as np


def compute_varimax_rotation(V: np.ndarray, max_sweeps: int = 200) -> np.ndarray:
    """Return the rotation R that maximises ``sum((V @ R)**4)``, for orthonormal columns.

    That is the varimax criterion, as each column's sum of squares stays 1. Each step rotates one
    plane by its best angle, so an even mixture of two groups, where gradients vanish, is undone.
    """
    m, k = V.shape
    axes = np.hstack([V.T, np.eye(k)])
    for _ in range(max_sweeps):
        converged = True
        for i, j in itertools.combinations(range(k), 2):
            plane = axes[i] + 1j * axes[j]
            squares = plane[:m] ** 2
            moment = squares @ squares
            # Where every angle is as good as any other, rounding alone would choose one.
            if abs(moment - abs(moment)) > 1e-9 * np.vdot(squares, squares).real:
                plane *= np.exp(-0.25j * np.angle(moment))
                axes[i], axes[j], converged = plane.real, plane.imag, False
        if converged:
            break
    return axes[:, m:].T
