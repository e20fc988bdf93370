"""Contrastive components: the fitting methods of `ContrastivePCA`, and its choice of alpha."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fps_cvx.messages import InputError

from ..covariance.difference import CovarianceDifference
from ..covariance.estimate import CovarianceEstimate
from ..data.dataset import Dataset
from ..inference.two_sample.cross_validation import cross_validate_contrast
from ..inference.two_sample.design import TwoSampleDesign
from ..inference.two_sample.detection import (
    detect_differences,
    find_start_vectors,
)
from ..inference.two_sample.residuals import ExchangeableResiduals
from ..inference.two_sample.samples import build_residuals, check_independent_units
from ..search.components.elimination import approximate_leading_components, fit_on_supports
from .fps_backend import FpsBackend, build_method_result
from .result import MethodResult
from .training import TrainingData

# At alpha = 1, the sampling error of a strong shared factor can hide a difference that a start has.
# A start may therefore raise alpha to about 2, which cancels that error.
MAX_START_RATIO = 3.5
MAX_ALPHA = 100.0  # A background with no variance along a component would give infinity.


@dataclass(frozen=True, eq=False, kw_only=True)
class ContrastiveData(TrainingData):
    """Both samples. The inherited ``estimate`` and ``dataset`` are those of the target."""

    all_rows: Dataset
    design: TwoSampleDesign
    difference: CovarianceDifference
    standardize: bool
    seed: int

    @classmethod
    def from_design(
        cls, dataset: Dataset, design: TwoSampleDesign, standardize: bool, seed: int
    ) -> Self:
        """Estimate the covariance matrices of both samples."""
        difference = CovarianceDifference.from_samples(dataset, design.is_target, standardize)
        return cls(
            difference.target,
            dataset[np.flatnonzero(design.is_target)],
            all_rows=dataset,
            design=design,
            difference=difference,
            standardize=standardize,
            seed=seed,
        )

    def create_rng(self) -> np.random.Generator:
        """Return a generator that gives the same draws in every call."""
        return np.random.default_rng(self.seed)

    @cached_property
    def residuals(self) -> ExchangeableResiduals:
        """The rows on which differences are tested."""
        return build_residuals(self.all_rows, self.design, self.create_rng())


class ContrastiveMethod(NamedTuple):
    """A fit of the difference, with any sparse rows that are known to have a large contrast."""

    fit_difference: Callable[[CovarianceEstimate], MethodResult]
    starts: Sequence[np.ndarray] = ()
    keeps_components: bool = False  # Whether alpha must leave each with a positive contrast.


def build_detection_method(data: ContrastiveData, max_count: int) -> ContrastiveMethod:
    """Return the method whose components have the variables of the significant differences."""
    check_independent_units(data.all_rows, data.residuals, data.create_rng())
    columns, strengths = detect_differences(data.residuals, max_count, data.create_rng())
    supports = [np.flatnonzero(np.isin(data.estimate.varying_indices, each)) for each in columns]
    strengths = strengths[[len(support) > 0 for support in supports]]
    supports = [support for support in supports if len(support)]
    return ContrastiveMethod(
        lambda estimate: _to_result(
            fit_on_supports(estimate.matrix, supports), contrast_strength=strengths
        ),
        keeps_components=True,
    )


def build_search_method(data: ContrastiveData, sizes: np.ndarray) -> ContrastiveMethod:
    """Return the method whose components have these numbers of variables."""
    estimate = data.estimate
    starts = find_start_vectors(data.residuals, sizes, estimate.n_features, data.create_rng())
    starts = (starts * estimate.standardization.scale)[:, estimate.varying_indices]
    sizes = np.minimum(sizes, starts.shape[1])
    return ContrastiveMethod(
        lambda difference: _to_result(
            approximate_leading_components(difference.matrix, sizes, starts)
        ),
        list(starts),
    )


def build_fps_method(backend: FpsBackend, rho: float) -> ContrastiveMethod:
    """Return the method that solves program (3) on the difference."""
    return ContrastiveMethod(
        lambda estimate: build_method_result(estimate, backend.solve(estimate, rho), backend)
    )


def _to_result(V: np.ndarray, **attributes: np.ndarray) -> MethodResult:
    support = np.flatnonzero(V.any(axis=0))
    return MethodResult(support, V[:, support].T, attributes)


def fit_contrastive_components(
    difference: CovarianceDifference, method: ContrastiveMethod, alpha: float | None
) -> MethodResult:
    """Run ``method`` at ``alpha``, which is chosen if it is None."""
    alpha = select_alpha(difference, method) if alpha is None else alpha
    result = method.fit_difference(difference.build_estimate(alpha))
    V = result.expand_loadings(len(difference.background)).T
    attributes = {
        "alpha": alpha,
        "n_nonzero": np.count_nonzero(V, axis=1),
        "variance_ratio": difference.compute_variance_ratios(V),
    }
    return replace(result, attributes={"n_iter": 1, **result.attributes, **attributes})


def select_alpha(difference: CovarianceDifference, method: ContrastiveMethod) -> float:
    """Return the logarithmic mean of 1 and the largest variance ratio that is found at alpha = 1.

    With variances t and b, the gradient of the divergence ``t log(t / b) - t + b`` is proportional
    to ``(1, -alpha)`` at this alpha. Repeating the step would overfit the background. A method
    that keeps all its components gets the smallest ratio.
    """
    pilot = method.fit_difference(difference.build_estimate(1.0))
    ratios = difference.compute_variance_ratios(pilot.expand_loadings(len(difference.background)).T)
    if method.keeps_components:
        ratios = np.sort(ratios)[:1]
    start_ratios = difference.compute_variance_ratios(np.array(method.starts))
    excess = float(np.max([1.0, *ratios, *np.minimum(start_ratios, MAX_START_RATIO)])) - 1
    return min(excess / math.log1p(excess), MAX_ALPHA) if excess else 1.0


def cross_validate_method(
    data: ContrastiveData,
    build_method: Callable[[ContrastiveData], ContrastiveMethod],
    alpha: float,
    component_count: int,
) -> np.ndarray:
    """Return each component's strength in sampling units that its method has not seen."""

    def fit_components(rows: np.ndarray) -> np.ndarray:
        try:
            fold = data.from_design(
                data.all_rows[rows], data.design.select_rows(rows), data.standardize, data.seed
            )
            result = build_method(fold).fit_difference(fold.difference.build_estimate(alpha))
        except InputError:  # The fold is too small to fit, and so gives no evidence.
            return np.zeros((0, data.estimate.n_features))
        V = np.zeros((result.loadings.shape[1], data.estimate.n_features))
        V[:, fold.estimate.varying_indices[result.support]] = result.loadings.T
        return V / fold.estimate.standardization.scale

    return cross_validate_contrast(
        data.design, data.residuals, fit_components, component_count, data.create_rng()
    )
