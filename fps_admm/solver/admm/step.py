"""The adaptive ADMM step beta, on which the convergence rate mainly depends."""

import numpy as np

from ...linalg.eigen import make_product
from ..settings import Settings
from ..subproblem import Dual, Evaluation, Primal, Subproblem


def compute_natural_step(subproblem: Subproblem, factor: np.ndarray) -> float:
    """Return the size of an entry of D over that of an entry of ``factor @ factor.T``."""
    penalty, rho = subproblem.penalty, subproblem.problem.rho
    norms = np.sqrt(penalty.sum_by_group(np.square(factor).sum(axis=1)))
    norms *= (1.0 if penalty.weights is None else penalty.weights) / penalty.sizes
    # Where the leading variables are unpenalized, the others set the step, up to the size of S.
    floor = min(rho * float(np.mean(penalty.trace_costs)), subproblem.S.largest_entry)
    return max(rho * float(norms.sum()) ** 2 / subproblem.problem.k, floor, 1e-30)


def split_gap(X: Primal, primal: Evaluation, dual: Dual, bound: float) -> tuple[float, float]:
    """Return the spectral and the sparsity part of the gap between two iterates.

    The first is the violation of (21): X is not the maximizer for this dual. The second is that of
    complementary slackness, (19), which in (14) includes the l1 constraint.
    """
    slackness = dual.rho * primal.penalty - float(np.vdot(make_product(dual.D)(X.factor), X.factor))
    spectral = bound - (primal.unshrunk_value - dual.rho * primal.radius_violation) - slackness
    return spectral, slackness + dual.rho * abs(primal.radius_violation)


def compute_step_factor(
    settings: Settings, spectral: float, sparsity: float, tolerance: float, n_iter: int
) -> float:
    """Return the factor on beta that moves the two parts of the gap towards balance.

    A large step makes X sparse quickly and the dual converge slowly, and a small one the reverse.
    """
    floor = 1e-3 * max(abs(spectral) + abs(sparsity), tolerance, 1e-300)
    ratio = max(sparsity, floor) / max(spectral, floor)
    factor = max(ratio**settings.step_exponent, settings.max_step_decrease)
    if 1 / settings.min_step_change < factor < settings.min_step_change:
        return 1.0
    return factor ** (1 / (1 + n_iter / settings.step_damping))
