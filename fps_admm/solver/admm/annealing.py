"""Schedules of the step, for problems on which no constant step converges quickly.

An iteration changes an entry of D by beta times that of X, and X by its gradient over beta. Where H
has high rank, its entries span many orders of magnitude, and each order needs its own step. So beta
starts high, where the dual of the smallest entries converges, and falls in stages. Two runs on
copies follow: *primal refinement* raises the step, and *dual refinement* lowers it further.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ..settings import Settings
from ..subproblem import Dual, Primal, Subproblem
from .step import compute_natural_step

REFERENCE_TOL, REFERENCE_VECTOR_COUNT = 1e-4, 36  # At which `annealing_iterations` was measured.


class Stage(NamedTuple):
    """Iterations at one step, and the interval between extrapolations if it is to be shorter."""

    beta: float
    n_iter: int
    anderson_interval: int | None = None


@dataclass
class AnnealingHistory:
    """What the earlier iterations on one working set showed."""

    annealed_iterations: int = 0  # In the annealings since the gap was last met.
    has_failed: bool = False  # Whether one of the annealings hardly reduced the gap.
    gap_ratios: list[float] = field(default_factory=list)  # At each check of the adaptive step.


def estimate_annealing_length(
    settings: Settings, vector_count: int, tol: float, gap_ratio: float, annealed_iterations: int
) -> int:
    """Return the iterations that are likely to close a gap that is ``gap_ratio`` times too large.

    The model is an empirical power law in ``tol`` and in the number of Ritz vectors. After earlier
    annealings, the gap falls as about the 4/3 power of their total length, and the target is two
    thirds of the tolerance.
    """
    tol_factor = _clamp_value((REFERENCE_TOL / tol) ** settings.length_tol_exponent, 0.5, 2)
    vector_ratio = max(vector_count / REFERENCE_VECTOR_COUNT, 1 / 3)
    full = settings.annealing_iterations * tol_factor * vector_ratio**settings.length_rank_exponent
    if annealed_iterations:
        growth = min((1.5 * gap_ratio) ** 0.75 - 1, settings.max_length_growth)
        return round(max(annealed_iterations * growth, full))
    fraction = min(gap_ratio / settings.full_length_gap_ratio, 1) ** settings.length_gap_exponent
    return max(round(full * fraction), settings.stage_iterations)


def should_anneal(
    subproblem: Subproblem, history: AnnealingHistory, start_rank: int, tol: float, length: int
) -> bool:
    """Return whether an annealing of ``length`` iterations would beat the adaptive step.

    It would if the gap, at its current rate, needs more than `adaptive_budget` times as many.
    """
    settings, gap_ratios = subproblem.settings, history.gap_ratios
    n_iter = len(gap_ratios) * settings.check_interval
    min_tol, max_tol = settings.annealing_tol_range

    if history.has_failed and n_iter < length / 2:
        return False  # X may be crossing a near tie, which the adaptive step does better.
    if len(subproblem.variables) <= settings.small_block_size or not min_tol < tol < max_tol:
        if n_iter < max(settings.fallback_iterations, length):
            return False  # Annealing is only a fallback here.
    elif n_iter > settings.adaptive_budget * settings.annealing_iterations:
        return True  # The adaptive step only gets slower.
    elif gap_ratios[-1] * tol > settings.max_annealing_gap:
        return False

    if len(gap_ratios) >= 3:
        rate = max(gap_ratios[-3] / max(gap_ratios[-1], 1.0), 1.0) ** 0.5
    elif start_rank > settings.high_rank_factor * subproblem.problem.k + 1:
        rate = settings.high_rank_rate
    else:
        return False  # Too early to measure the rate.
    check_budget = settings.adaptive_budget * length / settings.check_interval
    return rate < gap_ratios[-1] ** (1 / check_budget)


@dataclass(frozen=True)
class Schedules:
    """The stages of an annealing of ``length`` iterations, and of the two refinements."""

    settings: Settings
    length: int
    tol: float  # The required gap, relative to its scale.
    natural_step: float
    strength: float  # That of the weakest component.
    is_low_rank: bool

    @classmethod
    def from_iterates(
        cls, subproblem: Subproblem, X: Primal, dual: Dual, tol: float, length: int, max_iter: int
    ) -> Self:
        """Return the schedules that continue from X, and about fit in ``max_iter`` iterations."""
        settings, k = subproblem.settings, subproblem.problem.k
        length = min(length, max(max_iter * 3 // 5, settings.stage_iterations))
        subproblem = subproblem.replace_rho(dual.rho)
        strength = max(subproblem.compute_stopping_rule(dual.g).scale / k, 1e-30)
        # The floor is for (14), where rho may be zero.
        natural_step = max(compute_natural_step(subproblem, X.factor), 1e-3 * strength)
        is_low_rank = X.factor.shape[1] <= k + settings.low_rank_margin
        return cls(settings, length, tol, natural_step, strength, is_low_rank)

    def list_annealing_stages(self, beta: float) -> list[Stage]:
        """Return two short stages that rise from ``beta``, and the long descent."""
        settings, natural = self.settings, self.natural_step
        stretch = self.length / settings.annealing_iterations
        high = settings.max_step_factor * max(
            natural * min(stretch, settings.max_step_stretch), beta
        )
        limits = (factor * natural for factor in settings.last_step_range)
        low = _clamp_value(settings.min_step_factor * self.strength, *limits)
        if self.is_low_rank:  # Only a small step moves X far along a flat objective.
            low = min(low, settings.near_tie_step * beta)
        low /= _clamp_value(stretch, 1, settings.max_last_step_stretch) ** 0.5
        count = _clamp_value(
            self.length // settings.stage_iterations, *settings.annealing_stage_range
        )
        first = _clamp_value(beta, natural, high)
        ascent = self._make_stages(first, high, 4, settings.short_stage_iterations - 1)[1:-1]
        return ascent + self._make_stages(high, low, count, self.length // count)

    def list_primal_stages(self, beta: float) -> list[Stage]:
        """Return a steep rise from ``beta``, until the zeros of X are accurate enough."""
        settings = self.settings
        low, high = (factor * self.natural_step for factor in settings.primal_step_range)
        high = max(settings.primal_refinement_step * self.strength / self.tol, high)
        count = self._scale_length(settings.primal_stage_count)
        n_iter = self._scale_length(settings.primal_stage_iterations)
        return self._make_stages(max(low, 2 * beta), high, count, n_iter)

    def list_dual_stages(self, beta: float) -> list[Stage]:
        """Return a descent from ``beta``, which equalizes the dual's leading eigenvalues."""
        decay, count = self.settings.dual_refinement_decay, self.settings.dual_stage_count
        n_iter = self._scale_length(self.settings.dual_stage_iterations)
        return self._make_stages(beta * decay, beta * decay**count, count, n_iter)

    def _scale_length(self, rule: tuple[int, int, int]) -> int:
        divisor, minimum, maximum = rule
        return _clamp_value(self.length // divisor, minimum, maximum)

    def _make_stages(self, first: float, last: float, count: int, n_iter: int) -> list[Stage]:
        """Return ``count`` stages whose steps are a geometric sequence."""
        ratio, interval = (last / first) ** (1 / (count - 1)), self.settings.stage_anderson_interval
        return [
            Stage(first * ratio**i, n_iter, interval if n_iter > 2 * interval else None)
            for i in range(count)
        ]


def _clamp_value[T: float](value: T, minimum: T, maximum: T) -> T:
    return min(max(value, minimum), maximum)
