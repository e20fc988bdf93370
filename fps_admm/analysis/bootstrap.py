"""Bootstrap errors of the correlations between variables and scores, and selection frequencies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from fps_cvx.messages import InputError

from ..covariance.estimate import CovarianceEstimate
from ..inference.diagnostics import compute_score_correlations
from ..inference.resampling import SamplingUnits
from ..inference.row_model import RowModel
from ..model.training import WarmStart
from ..parallel import run_parallel, share_blas_threads
from .matching import align_components, count_selections
from .refit import Refit, Refitter
from .refit_plan import RefitPlan

TASK_COUNT = 20  # Fixed, so that the order of the sums does not depend on n_jobs.
MAX_CORRELATION = 1 - 1e-12  # Keeps Fisher's z finite.


@dataclass(frozen=True, eq=False)
class BootstrapSums:
    """Sums over resamples. The arrays have shape (k, p).

    Attributes
    ----------
    squared_errors : ndarray
        Of Fisher's z of each correlation, about its value on all rows.
    defined_counts : ndarray
        The number of resamples in which the correlation is defined.
    selection_counts : ndarray
    fit_count : int
        The number of resamples to which the estimator could be fitted.
    """

    squared_errors: np.ndarray
    defined_counts: np.ndarray
    selection_counts: np.ndarray
    fit_count: int

    @classmethod
    def from_shape(cls, shape: tuple[int, ...]) -> Self:
        """Return the sums over no resample."""
        return cls(np.zeros(shape), np.zeros(shape, int), np.zeros(shape, int), 0)

    def __add__(self, other: Self) -> Self:
        return type(self)(*(value + getattr(other, name) for name, value in vars(self).items()))


def compute_intervals(
    plan: RefitPlan,
    units: SamplingUnits,
    sums: BootstrapSums,
    V: np.ndarray,
    correlations: np.ndarray,
    confidence_level: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return t intervals on Fisher's scale. The mean squared error includes the bias."""
    training = plan.refitter.training
    inflation = _compute_block_inflation(units, training.null_model.row_model)
    unit_count = plan.count_effective_units(units) / inflation
    unit_degrees = max(unit_count - 1, 1)
    variances = sums.squared_errors / np.maximum(sums.defined_counts, 1)
    # A variable that happens to lack extreme values understates its variance. So none is below
    # that of normal rows, and no member's is below the median of its component's members.
    for row, is_member in zip(variances, V != 0, strict=True):
        row[is_member] = np.maximum(row[is_member], np.median(row[is_member]))
    variances = np.maximum(variances, 1 / (training.estimate.sample_size or np.inf))
    variances[(sums.defined_counts < 2) | (unit_count <= 1)] = np.nan
    errors = np.sqrt(variances * inflation * unit_count / unit_degrees)
    degrees_of_freedom = 1 / (1 / unit_degrees + 1 / max(sums.fit_count, 1))
    margins = special.stdtrit(degrees_of_freedom, (1 + confidence_level) / 2) * errors
    z = to_fisher_z(correlations)
    lower, upper = np.tanh(z - margins), np.tanh(z + margins)
    return np.minimum(lower, correlations), np.maximum(upper, correlations)


def _compute_block_inflation(units: SamplingUnits, row_model: RowModel | None) -> float:
    """Return the factor by which blocks of AR(1) series, taken as independent, lose variance."""
    if not units.is_serial or row_model is None:
        return 1.0
    n, autocorrelation = len(units.labels), row_model.autocorrelation or 0.0
    autocorrelation = np.clip(autocorrelation + (1 + 3 * autocorrelation) / n, -1, 1)  # Its bias.
    lags = np.arange(1, n)
    covariances = autocorrelation ** (2 * lags)  # Of the product of two series.
    whole, block = (
        1 + 2 * covariances @ np.maximum(1 - lags * count / n, 0) for count in (1, units.count)
    )
    return float(whole / block)


def run_bootstrap(
    plan: RefitPlan,
    start: WarmStart,
    units: SamplingUnits,
    n_resamples: int,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> BootstrapSums:
    """Refit resamples of whole ``units`` from ``start``, and compare each refit with it."""
    z = to_fisher_z(compute_correlations(plan.refitter.training.estimate, start.components))
    batches = np.array_split(rng.integers(2**63, size=n_resamples), TASK_COUNT)
    tasks = [(plan, start, units, z, seeds) for seeds in batches if len(seeds)]
    results = run_parallel(_sum_resamples, tasks, n_jobs, "resample set")
    return sum(results, BootstrapSums.from_shape(z.shape))


def compute_reselection_frequencies(
    refitter: Refitter,
    V: np.ndarray,
    units: SamplingUnits,
    fit_count: int,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return how often whole fits to resamples select each entry of the components V."""
    tasks = [(refitter, units.draw_bootstrap(rng)) for _ in range(fit_count)]
    with share_blas_threads(n_jobs, refitter.dataset.X.size):
        refits = [*filter(None, run_parallel(_refit_distinct_rows, tasks, n_jobs, "subsample"))]
    return count_selections(refitter, V, refits) / (len(refits) or np.nan)


def compute_correlations(estimate: CovarianceEstimate, V: np.ndarray) -> np.ndarray:
    """Return the correlation of each variable with the score of each row of V; NaN if constant."""
    correlations, varying = np.full(V.shape, np.nan), estimate.varying_indices
    products = estimate.matrix.multiply_rows(V[:, varying])
    variances = np.vecdot(products, V[:, varying])
    correlations[:, varying] = compute_score_correlations(
        products.T, variances, estimate.diagonal
    ).T
    return correlations


def to_fisher_z(correlations: np.ndarray) -> np.ndarray:
    """Return the inverse hyperbolic tangent, whose variance does not depend on the correlation."""
    return np.arctanh(np.clip(correlations, -MAX_CORRELATION, MAX_CORRELATION))


def _sum_resamples(
    plan: RefitPlan, start: WarmStart, units: SamplingUnits, z: np.ndarray, seeds: np.ndarray
) -> BootstrapSums:
    sums, refitter = BootstrapSums.from_shape(z.shape), plan.refitter
    for seed in seeds:
        rows = units.draw_bootstrap(np.random.default_rng(seed))
        try:
            training = plan.build_resample(rows)
            V = plan.refit_warm(training, start)
        except InputError:  # A resample of few units can have too low a rank.
            continue
        estimate, varying = training.estimate, training.estimate.varying_indices
        aligned, is_member = np.zeros(z.shape), np.zeros(z.shape, bool)
        aligned[:, varying], is_member[:, varying] = align_components(
            estimate.matrix, start.components[:, varying], V, refitter.estimator._has_shared_support
        )
        errors = to_fisher_z(compute_correlations(estimate, aligned)) - z
        sums += BootstrapSums(np.nan_to_num(errors**2), ~np.isnan(errors), is_member, 1)
    return sums


def _refit_distinct_rows(refitter: Refitter, rows: np.ndarray) -> Refit | None:
    """Fit each of ``rows`` once, since a test would take a repeated row for more evidence."""
    try:
        return refitter.refit(np.unique(rows))
    except InputError:
        return None
