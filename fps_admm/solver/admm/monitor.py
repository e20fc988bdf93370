"""The convergence monitor: the best primal and dual so far, and whether their gap has stalled."""

import math

import numpy as np

from ..subproblem import Dual, Evaluation, Primal, Subproblem


class Monitor:
    """The best iterates of one subproblem. ``block`` is its S, in the working precision."""

    def __init__(self, subproblem: Subproblem, block: np.ndarray, n_iter: int) -> None:
        self._subproblem, self._block = subproblem, block
        self.value, self.bound, self.is_stalled = -math.inf, math.inf, False
        self._progress_iteration, self._progress_gap = n_iter, math.inf

    @property
    def gap(self) -> float:
        """The gap between the best primal and the best dual."""
        return self.bound - self.value

    def record_primal(self, primal: Primal) -> Evaluation:
        """Evaluate a point, and keep it if it is the best so far."""
        evaluation = self._subproblem.evaluate_primal(primal, self._block)
        if evaluation.value >= self.value:
            self.primal, self.value = primal, evaluation.value
        return evaluation

    def record_dual(self, dual: Dual) -> float:
        """Return a dual's estimated bound, and keep the dual if it is the best so far."""
        subproblem = self._subproblem.replace_rho(dual.rho)
        if (bound := subproblem.compute_bound(dual.g)) <= self.bound:
            self.dual, self.bound = dual, bound
            self.tolerance = subproblem.compute_tolerance(dual.g)
        return bound

    def detect_stall(self, n_iter: int) -> None:
        """Set `is_stalled` if the iteration count has doubled since the gap last fell."""
        settings, since = self._subproblem.settings, self._progress_iteration
        has_progress = self.gap < settings.progress_factor * self._progress_gap
        timeout = max(settings.stall_iterations, since)
        self.is_stalled = not has_progress and n_iter - since > timeout
        if self.is_stalled or has_progress:
            self._progress_iteration, self._progress_gap = n_iter, self.gap
