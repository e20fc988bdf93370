"""The covering bound: for ``S <= shift*I + A A'``, and tight when variances differ.

With a row y_j for each row a_j of A, a subset J's value is at most ``k*shift``, plus the k largest
eigenvalues of ``Y'Y``, plus the largest eigenvalue of ``a_j a_j' - y_j y_j'`` for each j in J. At
k = 1 this is the bound of d'Aspremont, Bach and El Ghaoui. The relaxation is
`fps_cvx.subsets.covering_relaxation`.

Its primal is a matrix P in the Fantope of A's row space. Given P and a multiplier for the subset
size, each optimal y_j solves one scalar equation, and ``Y'Y`` is the gradient in P. So P is
found by mirror ascent, which updates the log-odds of its eigenvalues.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ....linalg.matrix import iter_row_blocks
from ..problem import SubsetFamily, find_top_indices
from .separable import RelaxationIterate, SeparableBound

MAX_LOG_ODDS = 9.0  # Beyond this, an eigenvalue would need too many steps to leave 0 or 1.
MIN_ODDS_RATIO = 0.3  # A smaller ratio overshoots, and rounding errors then determine the path.
NEWTON_STEPS = 3
WORK_PER_VARIABLE = 25  # For each free variable, in each step. It also limits the nodes' memory.
MULTIPLIER_EXPONENT = 0.45  # On the ratio of total membership to count. A larger one oscillates.


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The log-odds of P, and the multiplier of the cardinality constraint."""

    log_odds: np.ndarray
    multiplier: float


@dataclass(frozen=True, eq=False)
class CoveringRelaxation:
    """Bounds a subset by ``k*shift`` plus its value in ``A A' + diag(omitted_variances)``.

    Attributes
    ----------
    A : ndarray of shape (m, r)
        With r above k.
    row_indices : ndarray of shape (p,)
        Each variable's row of A, or -1 if it has none.
    omitted_variances : ndarray of shape (p,)
        The variance of each variable that has no row in A, and 0 for the others.
    """

    k: int
    A: np.ndarray
    row_indices: np.ndarray
    omitted_variances: np.ndarray
    shift: float

    @cached_property
    def uncovered_scores(self) -> np.ndarray:
        """Each variable's score at ``y_j = 0``."""
        return np.where(
            self.row_indices >= 0,
            np.vecdot(self.A, self.A)[self.row_indices],
            self.omitted_variances,
        )

    def estimate_work(self, family: SubsetFamily) -> float:
        m, r = min(len(family.forced) + len(family.free), len(self.A)), self.A.shape[1]
        return estimate_step_work(m, r) + WORK_PER_VARIABLE * len(family.free)

    def iterate_bounds(
        self, family: SubsetFamily, start: object = None
    ) -> Iterator[RelaxationIterate]:
        rows = self.row_indices[family.forced]
        forced = self.A[rows[rows >= 0]]
        gram = forced.T @ forced  # A forced variable is its own cover.
        if not isinstance(start, WarmStart):
            leading = family.free[
                find_top_indices(self.uncovered_scores[family.free], family.count)
            ]
            rows = self.row_indices[leading]
            A = self.A[rows[rows >= 0]]
            log_odds = _compute_ascent_step(*np.linalg.eigh(gram + A.T @ A), self.k)
            start = WarmStart(log_odds, self.uncovered_scores[leading[-1]] / 3)
        while True:
            step = self._run_step(family, gram, start)
            yield step
            start = step.start

    def _run_step(
        self, family: SubsetFamily, gram: np.ndarray, start: WarmStart
    ) -> RelaxationIterate:
        k, count, rows, scores = (
            self.k,
            family.count,
            self.row_indices[family.free],
            self.uncovered_scores[family.free],
        )
        offset = k * self.shift + self.omitted_variances[family.forced].sum()
        log_odds, U = np.linalg.eigh(start.log_odds)
        log_odds = _center_log_odds(log_odds, k)
        weights, multiplier = (
            expit(log_odds),
            min(start.multiplier, np.partition(scores, -count)[-count]),
        )
        G = U.T @ gram @ U
        primal = offset + weights @ G.diagonal() + count * multiplier

        # A variable whose whole variance is below the multiplier has y_j = 0.
        memberships, gains = 1.0 * (scores > multiplier), np.maximum(scores - multiplier, 0.0)
        covered = np.flatnonzero((scores > multiplier) & (rows >= 0))
        for row_slice in iter_row_blocks(covered, width=len(U)):
            j = covered[row_slice]
            A = self.A[rows[j]] @ U
            Y, memberships[j], gains[j] = _compute_cover(A, weights, multiplier)
            scores[j] = _compute_excess_eigenvalues(A, Y)
            G += Y.T @ Y

        g, V = np.linalg.eigh(G)
        size_ratio = memberships.sum() / count
        # The primal is a minimum over multipliers, so subtract the estimated suboptimality.
        primal += gains.sum() - count * multiplier * (size_ratio - 1) ** 2
        next_log_odds = U @ (np.diag(log_odds) + _compute_ascent_step(g, V, k)) @ U.T
        return RelaxationIterate(
            dual=SeparableBound(family, offset + g[-k:].sum(), scores),
            primal=primal,
            memberships=memberships,
            start=WarmStart(
                next_log_odds, multiplier * np.clip(size_ratio, 0.5, 2) ** MULTIPLIER_EXPONENT
            ),
            work=estimate_step_work(len(covered), len(U)) + WORK_PER_VARIABLE * len(rows),
        )


def estimate_step_work(m: int, r: int) -> float:
    """Return the work of one step with an A of this shape."""
    return 2e5 + m * r * (10 + 0.05 * r) + 120 * r**2 + 0.3 * r**3


def _compute_ascent_step(g: np.ndarray, V: np.ndarray, k: int) -> np.ndarray:
    """Return the step in the log-odds, from the eigenpairs of the gradient."""
    ratios = g / (max(g[-k], 1e-9 * g[-1]) or 1.0)
    return V * np.log(np.maximum(ratios, MIN_ODDS_RATIO)) @ V.T


def _center_log_odds(log_odds: np.ndarray, k: int) -> np.ndarray:
    """Return the ascending ``log_odds``, shifted so that their probabilities sum to k."""
    log_odds = log_odds - (log_odds[-k] + log_odds[-k - 1]) / 2
    for _ in range(2 * NEWTON_STEPS):
        weights = expit(np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS))
        log_odds += np.clip((k - weights.sum()) / (weights @ (1 - weights)), -2, 2)
    return np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)


def _compute_cover(A: np.ndarray, weights: np.ndarray, multiplier: float) -> tuple[np.ndarray, ...]:
    """Return Y, and each row's membership and gain, for ``P = diag(weights)``, ascending.

    The gain is the root of ``sum(weights * a**2 / (gain + multiplier*weights)) = 1``. Newton's
    method on the reciprocal converges from below, and any tail of the sum gives a lower bound.
    """
    squares = A**2
    terms = squares * weights
    tail_sums = squares[:, ::-1].cumsum(axis=1)
    gain = ((tail_sums - multiplier) * weights[::-1]).max(axis=1, initial=1e-12 * multiplier)
    for step in range(NEWTON_STEPS + 1):
        inverse = 1 / (gain[:, None] + multiplier * weights)
        ratios = terms * inverse
        total, slope = ratios.sum(axis=1), np.vecdot(ratios, inverse)
        if step < NEWTON_STEPS:
            gain = np.maximum(gain + total * (total - 1) / slope, gain)
    Y = A * inverse * np.sqrt(gain / slope)[:, None]
    return Y, (ratios * inverse) @ weights / slope, gain


def _compute_excess_eigenvalues(A: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return the largest eigenvalue of ``a a' - y y'`` for each pair of rows."""
    difference, total = A - Y, A + Y
    return (
        np.vecdot(difference, total)
        + np.sqrt(np.vecdot(difference, difference) * np.vecdot(total, total))
    ) / 2
