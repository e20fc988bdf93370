"""ADMM on a working set: iterate, measure the gap, and choose the next steps."""

import math

import numpy as np

from ...linalg.eigen import build_basis
from ..subproblem import Dual, InnerResult, Primal, Subproblem
from .annealing import AnnealingHistory, Schedules, Stage, estimate_annealing_length, should_anneal
from .iteration import Iteration
from .monitor import Monitor
from .projection import Projection
from .step import compute_natural_step, compute_step_factor, split_gap


class ADMM:
    """An `InnerSolver`. From one subproblem to the next it keeps its step and its precision."""

    _iteration: Iteration
    _monitor: Monitor
    _history: AnnealingHistory

    def __init__(self) -> None:
        self._n_iter, self._allows_float32 = 0, True

    def solve(
        self,
        subproblem: Subproblem,
        factor: np.ndarray,
        dual: Dual,
        tol_factor: float,
        max_iter: int,
    ) -> InnerResult:
        """Iterate with an adaptive step while that converges quickly, and otherwise anneal once."""
        settings, first_iteration = subproblem.settings, self._n_iter
        self._tol_factor, self._last_iteration = tol_factor, first_iteration + max_iter
        if first_iteration and subproblem.variables is self._iteration.subproblem.variables:
            self._resume_iteration(subproblem, dual)
        else:
            self._start_iteration(subproblem, factor, dual)
            self._history = AnnealingHistory()
        history, beta, tol = self._history, self._iteration.beta, tol_factor * subproblem.tol
        history.gap_ratios.clear()
        while True:
            X = self._run_stages(self._iteration, [Stage(beta, settings.check_interval)])
            dual, best = self._iteration.estimate_dual(), self._monitor
            primal, bound = best.record_primal(X), best.record_dual(dual)
            if self._should_stop():
                break
            spectral, sparsity = split_gap(X, primal, dual, bound)
            max_gap, vector_count = max(tol_factor * best.tolerance, 1e-300), dual.vectors.shape[1]
            history.gap_ratios.append(min((abs(spectral) + abs(sparsity)) / max_gap, 1e9))
            length = estimate_annealing_length(
                settings, vector_count, tol, best.gap / max_gap, history.annealed_iterations
            )
            if should_anneal(subproblem, history, factor.shape[1], tol, length):
                remaining = self._last_iteration - self._n_iter
                schedules = Schedules.from_iterates(
                    subproblem, X, best.dual, tol, length, remaining
                )
                self._anneal_step(schedules)
                break

            best.detect_stall(self._n_iter)
            needs_float64 = dual.D.dtype == np.float32 and not subproblem.allows_float32(dual.g)
            if best.is_stalled or needs_float64:
                self._raise_precision(X.factor, dual, vector_count)
            else:
                beta *= compute_step_factor(
                    settings, spectral, sparsity, best.tolerance, self._n_iter
                )
        best.detect_stall(self._n_iter)
        n_iter, converged = self._n_iter - first_iteration, best.gap <= tol_factor * best.tolerance
        return InnerResult(best.primal, best.value, best.dual, n_iter, converged)

    def _start_iteration(self, subproblem: Subproblem, factor: np.ndarray, dual: Dual) -> None:
        settings = subproblem.settings
        if self._n_iter:
            beta = self._iteration.beta
        else:
            beta = settings.initial_step * compute_natural_step(subproblem, factor)
        use_float32 = self._allows_float32 and len(factor) > settings.max_float64_size
        dtype = np.float32 if use_float32 and subproblem.allows_float32(dual.g) else np.float64
        W = (beta * factor).astype(dtype) @ factor.T.astype(dtype)
        W += dual.D
        Q = build_basis(np.hstack([factor, dual.vectors]), dual.vectors.shape[1])
        self._iteration = Iteration(Projection(subproblem, Q), W, beta, dual.rho)
        self._monitor = Monitor(subproblem, self._iteration.S, self._n_iter)
        # The best point of a smaller set is still feasible, unless isolated variables had weight.
        trace = np.vdot(factor, factor)
        if self._n_iter and math.isclose(trace, subproblem.problem.k, rel_tol=1e-13):
            self._monitor.record_primal(Primal(factor, np.zeros(len(subproblem.isolated))))

    def _resume_iteration(self, subproblem: Subproblem, dual: Dual) -> None:
        """Continue from the last iterate, given a better estimate of its dual's eigenpairs.

        If the projection has missed some, it tracks that many from now on.
        """
        projection, best = self._iteration.projection, self._monitor
        bound, vector_count = subproblem.compute_bound(dual.g), projection.Q.shape[1]
        projection.extend_basis(dual.vectors)
        max_error = subproblem.settings.missed_gap_fraction * max(best.gap, best.tolerance)
        if bound - best.bound > max_error:
            projection.min_vector_count = projection.Q.shape[1]
        best.bound = max(best.bound, bound)
        if best.is_stalled:
            self._raise_precision(best.primal.factor, dual, vector_count)

    def _raise_precision(self, factor: np.ndarray, dual: Dual, vector_count: int) -> None:
        """Continue in float64 and, if the gap has stalled, with twice the tracked vectors."""
        min_count = self._iteration.projection.min_vector_count
        if self._monitor.is_stalled:
            min_count = max(min_count, 2 * vector_count)
        if dual.D.dtype == np.float32:
            self._allows_float32 = False
            self._start_iteration(self._iteration.subproblem, factor, dual)
            self._iteration.symmetrize_state()  # Later, Anderson's safeguard would undo it.
        self._iteration.projection.min_vector_count, self._monitor.is_stalled = min_count, False

    def _should_stop(self) -> bool:
        best = self._monitor
        return best.gap <= self._tol_factor * best.tolerance or self._n_iter >= self._last_iteration

    def _run_stages(self, iteration: Iteration, stages: list[Stage]) -> Primal:
        """Run the stages up to the iteration limit, which must allow at least one iteration."""
        for i, (beta, n_iter, anderson_interval) in enumerate(stages, 1):
            if count := min(n_iter, self._last_iteration - self._n_iter):
                iteration.set_step(beta)
                if len(stages) > 1 or anderson_interval:
                    iteration.symmetrize_state()  # A small step keeps a large one's rounding.
                self._n_iter += count
                is_last = i == len(stages) or self._n_iter == self._last_iteration
                X = iteration.run_steps(count, anderson_interval, exact=is_last)
        return X

    def _anneal_step(self, schedules: Schedules) -> None:
        """Anneal, and then refine each bound on a copy, by steps that would degrade the other."""
        iteration, history, best = self._iteration, self._history, self._monitor
        initial_gap = best.gap
        X = self._run_stages(iteration, schedules.list_annealing_stages(iteration.beta))
        best.record_primal(X)
        best.record_dual(iteration.estimate_dual())
        self._refine_primal(iteration, X, schedules)
        if not self._should_stop():
            self._refine_dual(iteration.copy_state(), schedules)
        total = history.annealed_iterations + schedules.length
        history.annealed_iterations = 0 if self._should_stop() else total
        history.has_failed |= best.gap > max(initial_gap / 2, 3 * self._tol_factor * best.tolerance)

    def _refine_dual(self, iteration: Iteration, schedules: Schedules) -> None:
        for stage in schedules.list_dual_stages(iteration.beta):
            X = self._run_stages(iteration, [stage])
            self._monitor.record_dual(iteration.estimate_dual())
            if self._should_stop():
                return
        if schedules.is_low_rank:  # Then the small steps have improved X too.
            self._refine_primal(iteration, X, schedules)

    def _refine_primal(self, iteration: Iteration, X: Primal, schedules: Schedules) -> None:
        """Record a point near X, without its negligible rows and its tiny entries."""
        if self._should_stop():
            return
        subproblem, stages = iteration.subproblem, schedules.list_primal_stages(iteration.beta)
        cutoff = subproblem.settings.primal_refinement_cutoff * subproblem.leverage_cutoff
        kept = np.flatnonzero(subproblem.score_rows(X.factor) > cutoff)
        if len(kept) <= subproblem.problem.k:
            kept = np.arange(len(X.factor))
        # Rounding to float32 perturbs the zeros, so a long run ends in float64.
        restricted, split = iteration.take_indices(kept), max(len(stages) - 2, 4)
        refined = self._run_stages(restricted, stages[:split])
        if stages[split:] and self._n_iter < self._last_iteration:
            refined = self._run_stages(restricted.copy_state(np.float64), stages[split:])
        factor = np.zeros((len(X.factor), refined.factor.shape[1]))
        factor[kept] = refined.factor
        self._monitor.record_primal(Primal(factor, refined.isolated_weights))
