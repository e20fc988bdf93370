"""How each kind of fitted model is refitted for its cross-fitted tests and its bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, singledispatch
from typing import Any, cast

import numpy as np

from ..covariance.kinds import estimate_covariance
from ..estimator.base import BaseSparsePCA
from ..estimator.contrastive import ContrastivePCA
from ..estimator.cv import PATH_MAX_ITER, FantopePCACV
from ..estimator.fantope import BaseFantopePCA
from ..estimator.pca import FantopePCA
from ..estimator.sparse_components import SparseComponents
from ..inference.resampling import SamplingUnits
from ..inference.row_scales import compute_kish_size
from ..model.contrastive import ContrastiveData
from ..model.fps_backend import RESAMPLE_TOL
from ..model.training import TrainingData, WarmStart
from ..search.components.ascent import refit_loadings
from ..search.components.elimination import approximate_leading_components, fit_on_supports
from ..search.components.local_search import VarianceExhaustedError
from ..search.components.pooled_search import refine_sparse_components
from ..search.truncated_power import normalize_matrix_scale, normalize_rows
from .refit import Refitter

LOADING_ITERATIONS = 5  # Of a refit on fixed variables. Each divides the error by the eigengap.
MAX_DENSE_RESAMPLE_SIZE = (
    200  # A warm refit takes few products, so a larger S is not worth storing.
)

# Returns components as rows on the variables of the training data's matrix.
type WarmRefit = Callable[[TrainingData, WarmStart], np.ndarray]


@dataclass(frozen=True, eq=False)
class RefitPlan:
    """The two kinds of refit of one model.

    Attributes
    ----------
    refitter : Refitter
        Fits from no start, with no parameter that reveals which variables the model selected.
    refit_warm : callable
        A quick refit from the model, at the model's own penalty or sizes.
    is_selection_fixed : bool
        Whether ``refit_warm`` cannot select variables anew, because significance tests chose them.
    """

    refitter: Refitter
    refit_warm: WarmRefit
    is_selection_fixed: bool = False

    def find_sampling_units(self) -> SamplingUnits:
        """Return the units in which to resample the rows."""
        units = self.refitter.training.null_model.sampling_units
        assert units is not None
        return units

    def count_effective_units(self, units: SamplingUnits) -> float:
        """Return the effective number of ``units`` behind a correlation."""
        return compute_kish_size(np.bincount(units.labels, self.refitter.dataset.sample_weight))

    def build_resample(self, rows: np.ndarray) -> TrainingData:
        """Return the training data of these rows, for ``refit_warm``."""
        estimator, dataset = self.refitter.estimator, self.refitter.dataset[rows]
        options = estimator.covariance, estimator.standardize
        estimate = estimate_covariance(
            dataset, *options, lazy=True, max_dense_size=MAX_DENSE_RESAMPLE_SIZE
        )
        return TrainingData(estimate, dataset)


class ContrastiveRefitPlan(RefitPlan):
    """The rows of both samples are resampled, and the correlations are those of the target."""

    @property
    def _data(self) -> ContrastiveData:
        return cast(ContrastiveData, self.refitter.training)

    def find_sampling_units(self) -> SamplingUnits:
        return SamplingUnits(self._data.design.unit_codes, self._data.design.is_serial)

    def count_effective_units(self, units: SamplingUnits) -> float:
        data = self._data
        weights = data.all_rows.sample_weight
        target_weights = data.design.is_target * (1.0 if weights is None else weights)
        return compute_kish_size(np.bincount(units.labels, target_weights))

    def build_resample(self, rows: np.ndarray) -> TrainingData:
        data = self._data
        design = data.design.select_rows(rows)
        return data.from_design(data.all_rows[rows], design, data.standardize, data.seed)


@singledispatch
def build_refit_plan(model: BaseSparsePCA, refitter: Refitter) -> RefitPlan:
    """Return the plan for a fitted ``model``, given its ``refitter``."""
    return RefitPlan(refitter, partial(_run_estimator, refitter.estimator))


@build_refit_plan.register
def _plan_sparse_components(model: SparseComponents, refitter: Refitter) -> RefitPlan:
    is_tested = _is_tested_size(model)
    if model.n_components != "auto" or not is_tested:
        refitter = refitter.replace_parameters(n_components=model.n_components_)
    if is_tested:
        # As in the fit, loadings are not optimized on a matrix that extreme values dominate.
        iterations = (
            0 if refitter.training.null_model.is_fitted_matrix_noisy else LOADING_ITERATIONS
        )
        return RefitPlan(refitter, partial(_refit_on_supports, model.nonnegative, iterations), True)
    return RefitPlan(refitter, partial(_refit_at_sizes, model.nonnegative))


@build_refit_plan.register
def _plan_fantope(model: BaseFantopePCA, refitter: Refitter) -> RefitPlan:
    names = FantopePCA().get_params().keys()
    parameters = {name: value for name, value in model.get_params().items() if name in names}
    if model.solver == "admm":
        parameters |= {
            "tol": model.tol or RESAMPLE_TOL,
            "max_iter": model.max_iter or PATH_MAX_ITER,
        }
    fixed: dict[str, Any] = {"rho": model.rho_, "max_features": None}
    fixed["feature_weights"] = model.feature_weights_
    if isinstance(model, FantopePCACV):
        is_adaptive = model.rhos is None and model.feature_weights is None
        parameters |= {"max_features": None} if is_adaptive else fixed
    else:
        is_adaptive = cast(FantopePCA, model).rho == "auto" and model.max_features is None
        if model.solution_.restricted_to is not None and model.max_features is not None:
            fixed["max_features"] = model.max_features  # No rho alone gives this few variables.
    warm = FantopePCA(**parameters | fixed)
    refitter = replace(refitter, estimator=FantopePCA(**parameters))
    return RefitPlan(refitter, partial(_run_estimator, warm), is_adaptive)


@build_refit_plan.register
def _plan_contrastive(model: ContrastivePCA, refitter: Refitter) -> RefitPlan:
    refitter = refitter.replace_parameters(alpha=model.alpha_)
    estimator = cast(ContrastivePCA, refitter.estimator)
    is_tested = model.rho is None and _is_tested_size(model)
    return ContrastiveRefitPlan(refitter, partial(_refit_contrast, estimator), is_tested)


def _is_tested_size(model: SparseComponents | ContrastivePCA) -> bool:
    return isinstance(model.n_nonzero, str)  # "auto"; a comparison would fail for an array.


def _run_estimator(
    estimator: BaseSparsePCA, training: TrainingData, start: WarmStart
) -> np.ndarray:
    result = estimator._find_components(training, start)
    return result.expand_loadings(len(training.estimate.matrix)).T


def _refit_at_sizes(nonnegative: bool, training: TrainingData, start: WarmStart) -> np.ndarray:
    S = normalize_matrix_scale(training.estimate.matrix)[0]
    sizes = np.minimum(np.count_nonzero(start.components, axis=1), len(S))
    V = start.components[:, training.estimate.varying_indices]
    try:
        return refine_sparse_components(S, V, sizes, nonnegative)
    except VarianceExhaustedError:  # The model's components have a lower rank in this resample.
        return normalize_rows(V)


def _refit_on_supports(
    nonnegative: bool, iterations: int, training: TrainingData, start: WarmStart
) -> np.ndarray:
    V = normalize_rows(start.components[:, training.estimate.varying_indices])
    if not iterations or not V.any():
        return V
    S = normalize_matrix_scale(training.estimate.matrix)[0]
    return refit_loadings(S, V, nonnegative, iterations)


def _refit_contrast(
    estimator: ContrastivePCA, training: TrainingData, start: WarmStart
) -> np.ndarray:
    """Run the method alone: the estimator would also test or cross-validate its components."""
    data = cast(ContrastiveData, training)
    estimate = data.difference.build_estimate(float(estimator.alpha))
    if estimator.rho is not None:
        result = estimator._build_method(data).fit_difference(estimate)
        return result.expand_loadings(len(estimate.matrix)).T
    V = start.components[:, data.estimate.varying_indices]
    V = V[V.any(axis=1)]
    if _is_tested_size(estimator) or not len(V):
        return fit_on_supports(estimate.matrix, [*map(np.flatnonzero, V)])
    return approximate_leading_components(estimate.matrix, np.count_nonzero(V, axis=1), V)
