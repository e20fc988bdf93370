"""`ContrastivePCA`: sparse components of the difference between two covariance matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.utils import ClassifierTags, Tags

from fps_cvx import Solution
from fps_cvx.checks import check_count, check_number
from fps_cvx.messages import FitWarning, InputError, Parameter

from ..data.chunks import DataSource
from ..data.dataset import Dataset
from ..data.inputs import LabeledArray
from ..data.schema import InputSchema
from ..inference.diagnostics import Diagnostics, compute_diagnostics
from ..inference.fit_warnings import NoiseWarning, iter_data_warnings
from ..inference.penalty_weights import PenaltyWeights
from ..inference.two_sample.samples import build_design, read_sample_labels
from ..model import contrastive
from ..model.contrastive import ContrastiveData, ContrastiveMethod
from ..model.fps_backend import SOLVERS, FpsBackend
from ..model.result import FitResult, MethodResult
from ..model.training import TrainingData, WarmStart
from .base import BaseSparsePCA
from .validation import check_choice, check_feature_count, is_auto, validate_sizes


class ContrastivePCA(BaseSparsePCA):
    """Sparse components along which a target sample varies more than a background sample.

    They are sparse forms of the leading eigenvectors of ``S_target - alpha * S_background``. In
    ``fit(X, y)``, ``y`` has two values: the larger, or True, marks the target rows. Scores are
    centered and scaled as the target is, and the variance attributes describe the target.

    Parameters
    ----------
    n_components : int
        The maximum number of components.
    alpha : float or "auto"
        The weight of the background. "auto" is the logarithmic mean of 1 and the largest variance
        ratio of a component at ``alpha=1``.
    n_nonzero : int, sequence of int, or "auto"
        The number of variables in every component, or in each. "auto" returns only the components
        that pass a permutation test, on the variables that differ. There may be none.
    rho : float, optional
        Solve the FPS program (3) on the difference with this penalty, in place of ``n_nonzero``.
    standardize : bool
        Divide both samples by the target's standard deviations.
    tau, solver, tol, max_iter
        With ``rho``, as in `FantopePCA`.
    random_state : int
        The seed of the permutations and folds.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, p)
        Rows of unit length.
    alpha_ : float
    n_nonzero_ : ndarray of shape (n_components_,)
    variance_ratio_ : ndarray of shape (n_components_,)
        Each score's variance in the target over that in the background, on the training rows.
    contrast_strength_ : ndarray of shape (n_components_,)
        The evidence that the target varies more along each component, over its critical value. It
        comes from the permutation test or, with given sizes or ``rho``, from held-out units.
    solution_ : Solution
        With ``rho``: H and its certified gap.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.standard_normal((200, 50)), np.arange(200) < 100
    >>> X[:, 10:30] += 3 * rng.standard_normal((200, 1))  # A strong factor in both samples.
    >>> X[y, :4] += 1.5 * rng.standard_normal((100, 1))  # A weak one in the target only.
    >>> ContrastivePCA().fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3]
    """

    covariance = "pearson"

    alpha_: float
    n_nonzero_: np.ndarray
    variance_ratio_: np.ndarray
    contrast_strength_: np.ndarray
    solution_: Solution
    n_iter_: int

    _chunk_restriction = "ContrastivePCA permutes the rows, so it has no partial_fit."
    _loads_chunks = True
    _has_shared_support = False

    def __init__(
        self,
        n_components: int = 2,
        *,
        alpha: float | str = "auto",
        n_nonzero: int | Sequence[int] | str = "auto",
        rho: float | None = None,
        standardize: bool = False,
        tau: float = 0.0,
        solver: str = "admm",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_nonzero = n_nonzero
        self.rho = rho
        self.standardize = standardize
        self.tau = tau
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _validate_parameters(self) -> None:
        self._get_alpha()
        check_choice("solver", self.solver, SOLVERS)
        check_number("tau", self.tau)
        check_count("random_state", self.random_state, minimum=0)
        sizes = validate_sizes(self.n_nonzero, check_count("n_components", self.n_components))
        if self.rho is not None and check_number("rho", self.rho) >= 0 and sizes is not None:
            raise InputError(
                Parameter("rho", self.rho),
                " and ",
                Parameter("n_nonzero", self.n_nonzero),
                " both set the sparsity. Give one of them.",
            )

    def _get_alpha(self) -> float | None:
        return None if is_auto("alpha", self.alpha) else check_number("alpha", self.alpha)

    def _read_targets(self, y: Any, table: LabeledArray) -> np.ndarray:
        return read_sample_labels(y, table).is_target

    def _build_training_data(self, data: DataSource, y: np.ndarray | None) -> ContrastiveData:
        assert y is not None
        dataset = data if isinstance(data, Dataset) else data.read_rows(slice(0, data.shape[0]))
        if dataset.sample_weight is not None:
            rows = np.flatnonzero(dataset.sample_weight)
            if not len(rows):
                raise InputError(Parameter("sample_weight"), " is zero for every row.")
            dataset, y = dataset[rows], y[rows]
        design = build_design(dataset, y)
        return ContrastiveData.from_design(dataset, design, self.standardize, self.random_state)

    def _build_method(self, data: ContrastiveData) -> ContrastiveMethod:
        k = int(self.n_components)
        if self.rho is not None:
            options = self.solver, self.tol, self.max_iter
            backend = FpsBackend(k, float(self.tau), PenaltyWeights(), *options)
            backend.check_feature_count(data.estimate)
            return contrastive.build_fps_method(backend, float(self.rho))
        sizes = validate_sizes(self.n_nonzero, k)
        if sizes is None:
            return contrastive.build_detection_method(data, k)
        check_feature_count(data.estimate, "n_nonzero", sizes.max())
        return contrastive.build_search_method(data, np.broadcast_to(sizes, k))

    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        data = cast(ContrastiveData, training)
        method = self._build_method(data)
        return contrastive.fit_contrastive_components(data.difference, method, self._get_alpha())

    def _diagnose_components(
        self, training: TrainingData, method_result: MethodResult
    ) -> tuple[Diagnostics, list[Warning]]:
        V = method_result.expand_loadings(len(training.estimate.matrix))
        arguments = training.estimate, training.null_model, V
        return compute_diagnostics(*arguments), list(iter_data_warnings(*arguments))

    def _build_result(
        self, schema: InputSchema, training: TrainingData
    ) -> tuple[FitResult, list[Warning]]:
        result, warnings = super()._build_result(schema, training)
        attributes, count = result.method_attributes, len(result.components)
        if "contrast_strength" in attributes:
            return result, warnings if count else [*warnings, _build_empty_warning()]
        data, strength = cast(ContrastiveData, training), np.zeros(0)
        if count:
            strength = contrastive.cross_validate_method(
                data, self._build_method, attributes["alpha"], count
            )
        if count < self.n_components:
            warnings.append(_build_count_warning(count, self.n_components, attributes["alpha"]))
        warnings += _iter_contrast_warnings(result, strength, data.design.unit_counts)
        attributes = {**attributes, "contrast_strength": strength}
        return replace(result, method_attributes=attributes), warnings

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)  # y has exactly two values.
        return tags


def _build_empty_warning() -> Warning:
    return NoiseWarning(
        "The target has no more variance than the background along any component, beyond chance, "
        "so the model has none. Set ",
        Parameter("n_nonzero"),
        " to fit components anyway.",
    )


def _build_count_warning(count: int, requested_count: int, alpha: float) -> Warning:
    return FitWarning(
        f"The model has {count} of ",
        Parameter("n_components", requested_count),
        ": along no further component is the target's variance above the background's times ",
        Parameter("alpha", round(alpha, 2)),
        ".",
    )


def _iter_contrast_warnings(
    result: FitResult, contrast_strength: np.ndarray, unit_counts: tuple[int, int]
) -> Iterator[Warning]:
    is_unconfirmed, names = contrast_strength <= 1, np.array(result.component_names)
    is_factor = result.diagnostics.strength > 1
    if is_unconfirmed.all():
        # The test may lack power, so it is only the model as a whole that can be called noise.
        is_factor = np.full_like(is_factor, is_factor.any())
    evidence = (
        "the target's excess variance is not significant in held-out data, with "
        f"{unit_counts[0]:,} and {unit_counts[1]:,} independent units."
    )
    if len(shared := names[is_unconfirmed & is_factor]):
        yield FitWarning(f"The background may share {', '.join(shared)}: {evidence}")
    if len(noise := names[is_unconfirmed & ~is_factor]):
        yield NoiseWarning(f"{', '.join(noise)} may be noise: {evidence}")
