"""The spectral bound: for any S, and tight when a subset is a large fraction of the variables.

For any mu, and any positive semidefinite B with ``S <= mu*I + B``, a subset J's value is at most
``k*mu + sum(B[j, j] for j in J)``. Given memberships z_j, the B of least weighted
diagonal is the positive part of ``S - mu*I``, taken after scaling rows and columns by sqrt(z).
The relaxation is `fps_cvx.subsets.spectral_relaxation`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..problem import SubsetFamily, SubsetProblem
from .separable import RelaxationIterate, SeparableBound

MAX_STEP_SIZE = 0.3  # As a fraction of the distance from mu to its optimum.
MIN_MEMBERSHIP = 1e-3  # A score is divided by its membership, and so is its rounding error.


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The memberships of the sorted variables ``free``, and mu."""

    free: np.ndarray
    memberships: np.ndarray
    mu: float


@dataclass(frozen=True, eq=False)
class SpectralRelaxation:
    """Each step takes one eigendecomposition on all the family's variables."""

    problem: SubsetProblem

    def estimate_work(self, family: SubsetFamily) -> float:
        m = len(family.forced) + len(family.free)
        return 8e4 + 100 * m**2 + 0.12 * m**3

    def iterate_bounds(
        self, family: SubsetFamily, start: object = None
    ) -> Iterator[RelaxationIterate]:
        S, k = self.problem.get_block(family.variables), self.problem.k
        z, free = np.ones(len(S)), slice(len(family.forced), None)
        if isinstance(start, WarmStart):
            z[free], mu = start.memberships[np.searchsorted(start.free, family.free)], start.mu
        else:
            mu = np.linalg.eigvalsh(S)[-k - 1]
        step_size, previous_shift = MAX_STEP_SIZE, 0.0
        while True:
            z[free] = _normalize_memberships(z[free], family.count)
            root = np.sqrt(z)
            g, U = np.linalg.eigh(root[:, None] * S * root - np.diag(mu * z))
            squares = U**2
            scores = squares @ np.maximum(g, 0) / z
            dual = SeparableBound(family, k * mu + scores[: free.start].sum(), scores[free])
            shift, primal = _compute_optimal_shift(g, z @ squares, k)
            memberships = z[free].copy()
            # The optimal mu is discontinuous in the memberships, so a reversal shortens the step.
            step_size, previous_shift = (
                np.clip(
                    step_size * (0.5 if shift * previous_shift < 0 else 1.3),
                    MAX_STEP_SIZE / 10,
                    MAX_STEP_SIZE,
                ),
                shift,
            )
            start = WarmStart(family.free, memberships, mu + step_size * shift)
            yield RelaxationIterate(
                dual, k * mu + primal, memberships, start, self.estimate_work(family)
            )
            mu = start.mu
            z[free] *= scores[free] / (scores.max() or 1.0) + 1e-12


def _normalize_memberships(weights: np.ndarray, count: int) -> np.ndarray:
    """Return ``weights``, scaled so that they sum to ``count`` when clipped at 1."""
    tail_sums = np.sort(weights).cumsum()[::-1][:count]
    scale = ((count - np.arange(count)) / tail_sums).max()
    return np.clip(scale * weights, MIN_MEMBERSHIP, 1.0)


def _compute_optimal_shift(g: np.ndarray, traces: np.ndarray, k: int) -> tuple[float, float]:
    """Return the change of mu that is best with these eigenvectors, and ``<S - mu*I, H>`` there.

    Each eigenvector adds its eigenvalue to the value, and its trace to that of H, which must be k.
    """
    ratios = g / traces
    order = np.argsort(-ratios)
    boundary = min(int(np.searchsorted(traces[order].cumsum(), k)), len(g) - 1)
    shift = ratios[order[boundary]]
    return shift, k * shift + np.maximum(g - shift * traces, 0).sum()
