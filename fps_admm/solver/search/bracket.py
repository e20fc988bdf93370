"""The next rho to try, given the sizes of the solutions at the values tried so far."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fps_cvx import Solution

from ..settings import Settings

ZERO_RHO = 1e-12  # Relative to the largest entry, a smaller rho is equivalent to zero.
TIE_ROUNDING = 1e-9  # Entries whose relative difference is smaller are equal.

type SolveFunction = Callable[[float, Solution | None], Solution]
type SizeFunction = Callable[[Solution], float]


class Trial(NamedTuple):
    """A solution, the depth of its rho, and its size."""

    depth: float
    size: float
    solution: Solution


class Bracket:
    """Brackets a rho of at least ``min_rho`` whose solution has a size within ``size_range``.

    The size depends more regularly on the number of entries above rho than on rho. So the search
    coordinate is the *depth*: the logarithm of that number, minus twice that of rho. ``strengths``
    holds those of the strongest entries, descending.
    """

    def __init__(
        self,
        size_range: tuple[float, float],
        min_rho: float,
        strengths: np.ndarray,
        settings: Settings,
        slope: float | None = None,
    ) -> None:
        self._min_size, self._max_size = size_range
        self._target_size, self._settings = math.sqrt(self._min_size * self._max_size), settings
        self.slope, self._is_slope_measured = slope or settings.initial_slope, False
        self._too_small: Trial | None = None
        self._too_large: Trial | None = None
        self._min_rho, self._max_rho = min_rho, max(float(strengths[0]), min_rho)
        # Duplicate columns give many entries that equal the largest, and these link all at once.
        tie_count = max(int(np.count_nonzero(strengths >= (1 - TIE_ROUNDING) * self._max_rho)), 1)
        counts = np.unique(np.geomspace(tie_count, len(strengths), 40).astype(int))
        zero = ZERO_RHO * self._max_rho
        rhos = np.append(np.maximum(strengths[counts - 1], zero), zero)
        self._log_ratios, first = np.unique(np.log(self._max_rho / rhos), return_index=True)
        self._depths = np.log(np.append(counts, len(strengths))[first]) + 2 * self._log_ratios
        self._depths[-1] += 3 * np.diff(self._log_ratios)[-1]  # Extrapolates the count.

    def find_solution(
        self,
        solve: SolveFunction,
        measure_size: SizeFunction,
        rho: float,
        start: Solution | None,
        max_trials: int,
    ) -> Solution:
        """Return the first solution whose size is in range, or the one just past a jump over it.

        Near ties make the solves slow and the size erratic. So once the iterations exceed their
        budget, the nearest solution that is too large is treated as the end of a jump.
        """
        settings, n_iter = self._settings, 0
        for trial, _ in islice(self._iter_trials(solve, measure_size, rho, start), max_trials):
            solution, n_iter = trial.solution, n_iter + trial.solution.n_iter
            is_jump = self._width <= settings.jump_width or n_iter > settings.max_search_iterations
            if self._too_large and is_jump:
                return self._too_large.solution
        return solution

    def predict_rho(
        self, solve: SolveFunction, measure_size: SizeFunction, rho: float, start: Solution | None
    ) -> tuple[float, Solution]:
        """Return a rho whose solution is likely to be in range, and a warm start for it.

        Once the trials are near the target, interpolation is about as accurate as another trial.
        """
        settings, trials = self._settings, self._iter_trials(solve, measure_size, rho, start)
        for trial, next_rho in islice(trials, settings.max_coarse_trials):
            prediction = next_rho, trial.solution
            is_near = abs(math.log(trial.size / self._target_size)) < settings.max_prediction_error
            if (is_near and self._is_slope_measured) or self._width <= settings.min_slope_distance:
                break
        return prediction

    def _iter_trials(
        self, solve: SolveFunction, measure_size: SizeFunction, rho: float, start: Solution | None
    ) -> Iterator[tuple[Trial, float]]:
        """Yield trials, each with the rho to try next, until one is in range."""
        rho, previous = self._clamp_rho(rho), None
        while True:
            solution = solve(rho, start)
            trial = Trial(self._to_depth(rho), measure_size(solution), solution)
            is_lowest = rho == self._min_rho or math.isinf(solution.gap)  # By the growth limit.
            if (trial.size >= self._min_size or is_lowest) and trial.size <= self._max_size:
                self._too_small = self._too_large = None
                yield trial, rho
                return
            rho = self._to_rho(self._choose_next_depth(trial, previous))
            yield trial, rho
            if not start or trial.size <= self._settings.max_start_ratio * self._target_size:
                start = solution
            previous = trial

    def _choose_next_depth(self, trial: Trial, previous: Trial | None) -> float:
        """Record a trial, and interpolate within the bracket, or extrapolate if there is none."""
        settings = self._settings
        if previous and abs(trial.depth - previous.depth) > settings.min_slope_distance:
            slope = math.log(trial.size / previous.size) / (trial.depth - previous.depth)
            self.slope, self._is_slope_measured = max(slope, settings.min_slope), True
        if trial.size > self._max_size:
            self._too_large = trial
        else:
            self._too_small = trial
        small, large = self._too_small, self._too_large
        if not (small and large):
            step = math.log(self._target_size / trial.size) / self.slope
            return trial.depth + min(max(step, -settings.max_depth_step), settings.max_depth_step)
        fraction = math.log(self._target_size / small.size) / math.log(large.size / small.size)
        fraction = float(np.clip(fraction, *settings.interpolation_range))
        return small.depth + fraction * (large.depth - small.depth)

    @property
    def _width(self) -> float:
        """The bracket's width in depth, which is zero if the largest rho selects too many."""
        small, large = self._too_small, self._too_large
        if large and large.solution.rho >= self._max_rho:
            return 0.0
        return large.depth - small.depth if small and large else math.inf

    def _to_depth(self, rho: float) -> float:
        log_ratio = math.log(self._max_rho / max(rho, ZERO_RHO * self._max_rho))
        return float(np.interp(log_ratio, self._log_ratios, self._depths))

    def _to_rho(self, depth: float) -> float:
        if depth >= self._depths[-1]:
            return self._min_rho
        log_ratio = np.interp(depth, self._depths, self._log_ratios)
        return self._clamp_rho(self._max_rho * math.exp(-log_ratio))

    def _clamp_rho(self, rho: float) -> float:
        """Return a rho in range, without the last digits, which depend on rounding in S."""
        if rho >= self._max_rho:
            return self._max_rho
        return min(max(float(f"{rho:.9g}"), self._min_rho), self._max_rho)
