"""Sparse PCA in which each component has its own support."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fps_cvx import TieWarning
from fps_cvx.checks import check_count
from fps_cvx.messages import FitWarning, InputError, Parameter

from ..covariance.estimate import CovarianceEstimate
from ..inference.factor_components import (
    MAX_AUTO_COMPONENTS,
    build_factor_components,
    estimate_component_count,
)
from ..inference.fit_warnings import NoiseWarning, describe_sample_size
from ..linalg.matrix import SymmetricMatrix
from ..model.result import MethodResult
from ..model.training import TrainingData, WarmStart
from ..search.candidates import compute_magnitudes
from ..search.components.ascent import find_tied_variables
from ..search.components.elimination import find_indefinite_components
from ..search.components.local_search import VarianceExhaustedError
from ..search.components.pooled_search import find_sparse_components, refine_sparse_components
from ..search.truncated_power import normalize_matrix_scale
from .base import BaseSparsePCA
from .validation import check_choice, check_feature_count, is_auto, validate_sizes


class SparseComponents(BaseSparsePCA):
    """Sparse PCA in which each component has its own variables, in a number that you can set.

    It maximizes the adjusted variance, the sum of what each score adds to the preceding ones, over
    unit loadings with ``n_nonzero`` non-zeros each. That problem is not convex, so the result is
    the best of a local search from many starts, and has no certificate. No start is random, or
    depends on the order of the columns.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" keeps the components that are significant under the null model. There may be none,
        and there are at most 50.
    n_nonzero : int, sequence of int, or "auto"
        The number of variables in every component, or in each. With "auto", a component has the
        variables whose correlation with it is significant.
    nonnegative : bool
        Allow no negative loading, as in a long-only portfolio or a gene program.
    standardize : bool
        Scale each variable to unit variance.
    covariance : {"pearson", "spearman", "kendall", "precomputed"}
        The kind of S. A rank correlation implies ``standardize``. With "precomputed", ``fit``
        takes S, which may be indefinite.
    n_samples : int, optional
        The number of rows behind a precomputed S, which determines its noise level.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, p)
        Rows of unit length, which need not be orthogonal.
    n_nonzero_ : ndarray of shape (n_components_,)
        The number of variables in each component.
    adjusted_variance_ratio_ : ndarray of shape (n_components_,)
        The fraction of the total variance that each component adds to the preceding ones.
    explained_variance_, strength_, correlations_, effective_n_samples_, mean_, scale_, ...
        As in `FantopePCA`.

    Examples
    --------
    >>> import numpy as np
    >>> from fps_admm import SparseComponents
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 50))
    >>> X[:, :5] += 2 * rng.standard_normal((200, 1))
    >>> X[:, 5:8] += 2 * rng.standard_normal((200, 1))
    >>> model = SparseComponents("auto").fit(X)
    >>> [np.flatnonzero(component).tolist() for component in model.components_]
    [[0, 1, 2, 3, 4], [5, 6, 7]]
    """

    n_nonzero_: np.ndarray

    _has_shared_support = False
    _requires_exact_sizes = True  # Otherwise ``n_nonzero`` is an upper bound.

    def __init__(
        self,
        n_components: int | str = 2,
        *,
        n_nonzero: int | Sequence[int] | str = "auto",
        nonnegative: bool = False,
        standardize: bool = False,
        covariance: str = "pearson",
        n_samples: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_nonzero = n_nonzero
        self.nonnegative = nonnegative
        self.standardize = standardize
        self.covariance = covariance
        self.n_samples = n_samples

    def _validate_parameters(self) -> None:
        check_choice("nonnegative", self.nonnegative, (False, True))
        self._get_sizes()

    def _get_component_count(self) -> int | None:
        """Return the number of components, or None for "auto"."""
        if is_auto("n_components", self.n_components):
            return None
        return check_count("n_components", self.n_components)

    def _get_sizes(self) -> np.ndarray | None:
        """Return one size for all components, or one per component, or None for "auto"."""
        return validate_sizes(self.n_nonzero, self._get_component_count())

    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        estimate, k, sizes = training.estimate, self._get_component_count(), self._get_sizes()
        check_feature_count(estimate, "n_components", k)
        check_feature_count(estimate, "n_nonzero", None if sizes is None else sizes.max())
        S = normalize_matrix_scale(estimate.matrix)[0]
        try:
            if sizes is None:
                factors = build_factor_components(
                    S, estimate, training.null_model, k, bool(self.nonnegative)
                )
                V, warnings = factors.components, list(factors.warnings)
            else:
                V = self._search_components(training, S, k, sizes, start)
                ties = find_tied_variables(S, V) if len(V) else []
                warnings = [_build_tie_warning(estimate, *tie) for tie in ties]
        except VarianceExhaustedError as error:
            cause = "There are too few rows, or some variables are linearly dependent."
            if S.diagonal.min() < 0:
                cause = "The matrix is indefinite, and no other sparse direction is positive."
            raise InputError(
                Parameter("n_components", self.n_components),
                f" is infeasible: no variance is left after {error.args[0]} component(s). {cause}",
            ) from None
        if k is None:
            warnings += _build_count_warnings(len(V), training)
        support = np.flatnonzero(V.any(axis=0))
        attributes = {"n_nonzero": np.count_nonzero(V, axis=1)}
        return MethodResult(support, V[:, support].T, attributes, warnings)

    def _search_components(
        self,
        training: TrainingData,
        S: SymmetricMatrix,
        k: int | None,
        sizes: np.ndarray,
        start: WarmStart | None,
    ) -> np.ndarray:
        """Return components of the given sizes, as rows on the variables of S."""
        nonnegative = bool(self.nonnegative)
        k = k or estimate_component_count(training.null_model, nonnegative)
        if k == 0:
            return np.zeros((0, len(S)))
        estimate, sizes = training.estimate, np.broadcast_to(sizes, k)
        if start is not None and len(start.components) == k:
            # The start can be rank deficient on a subset of the rows or columns.
            with suppress(VarianceExhaustedError):
                initial = start.components[:, estimate.varying_indices]
                return refine_sparse_components(S, initial, sizes, nonnegative)
        magnitudes = S.diagonal if estimate.is_positive_semidefinite else compute_magnitudes(S)
        try:
            V = find_sparse_components(S, sizes, nonnegative, magnitudes)
        except VarianceExhaustedError:
            if nonnegative or estimate.is_positive_semidefinite:
                raise
            V = find_indefinite_components(S, sizes, np.zeros((0, len(S))))
            if len(V) < k:
                raise VarianceExhaustedError(len(V)) from None
        if self._requires_exact_sizes:
            self._check_sizes(np.count_nonzero(V, axis=1), sizes)
        return V

    def _check_sizes(self, actual_sizes: np.ndarray, requested_sizes: np.ndarray) -> None:
        for i in np.flatnonzero(actual_sizes < requested_sizes):
            reason = "would need a negative loading" if self.nonnegative else "is unrelated to it"
            raise InputError(
                Parameter("n_nonzero", self.n_nonzero),
                f" is infeasible: PC{i + 1} has {actual_sizes[i]} variable(s), and every other "
                f"{reason}. The feasible sizes are {', '.join(map(str, actual_sizes))}.",
            )

    def _restrict_parameters(
        self, estimate: CovarianceEstimate, features: np.ndarray
    ) -> dict[str, Any]:
        if (sizes := self._get_sizes()) is None:
            return {}
        varying_count = np.isin(features, estimate.varying_indices).sum()
        return {"n_nonzero": np.minimum(sizes, varying_count).tolist()}


def _build_tie_warning(
    estimate: CovarianceEstimate, component: int, selected: int, alternative: int
) -> Warning:
    return TieWarning(
        f"In PC{component + 1}, ",
        estimate.describe_variable(alternative),
        " explains as much variance as ",
        estimate.describe_variable(selected),
        ", so the choice between them is arbitrary. Change ",
        Parameter("n_nonzero"),
        " by one to select both or neither, or drop one if they are duplicates.",
    )


def _build_count_warnings(component_count: int, training: TrainingData) -> list[Warning]:
    """Return a warning if ``n_components="auto"`` found no component, or reached its limit."""
    parameter = Parameter("n_components")
    if component_count == 0:
        reason = (
            "No component is distinguishable from noise, so the model has none: the correlations "
            "are consistent with unrelated variables."
        )
        sample_size = describe_sample_size(training.estimate, training.null_model)
        advice = " Set ", parameter, " to a number to fit components anyway."
        return [NoiseWarning(reason, *sample_size, *advice)]
    if component_count == MAX_AUTO_COMPONENTS:
        reason = f" stopped at {component_count} components, and more may be significant. Set "
        return [FitWarning(Parameter("n_components", "auto"), reason, parameter, " to a number.")]
    return []
