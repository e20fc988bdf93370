"""PCA on the best subset of the variables, with an upper bound on every other subset."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from fps_cvx import TieWarning
from fps_cvx.checks import check_count
from fps_cvx.messages import FitWarning, InputError, InterfaceText, Parameter, Variable

from ..covariance.estimate import CovarianceEstimate
from ..linalg.matrix import DenseMatrix, SymmetricMatrix
from ..model.result import MethodResult
from ..model.rotation import extract_components
from ..model.training import TrainingData, WarmStart
from ..search.best_subset.budget import SEARCH_BUDGETS
from ..search.best_subset.pooled_search import find_best_subset, refine_subset
from ..search.best_subset.problem import SubsetFamily, SubsetProblem
from ..search.truncated_power import normalize_matrix_scale
from ..solver import Solver
from .base import BaseSparsePCA
from .validation import check_choice

MAX_FEATURES = 2000  # The search takes eigendecompositions of this size, in a pool three times it.
DEFAULT_FEATURES = 10


class BestSubsetPCA(BaseSparsePCA):
    """PCA on the ``n_features`` variables whose leading components have the most variance.

    This estimator attains the minimax rate (Vu and Lei, 2013). The subset comes from the FPS
    solution and a local search. The problem is NP-hard, so the fit also proves an upper bound on
    the variance of any other subset.

    Parameters
    ----------
    n_components : int
        The dimension k of the subspace.
    n_features : int
        The exact number of variables, which the components share. More than the data has is an
        error, except that the default of 10 selects all variables of narrower data, with a warning.
    bound : {"quick", "tight"}
        The budget for the bound: about a second at most, or up to a minute. It counts operations
        and not time, so the result is reproducible. A larger budget may also improve the subset.
    include : sequence of int or str, optional
        The indices or names of variables that the subset must contain. They count towards
        ``n_features``, and the bound then covers the subsets that contain them.
    standardize : bool
        Use the correlation matrix.
    covariance : {"pearson", "spearman", "kendall", "precomputed"}
        The kind of S. A rank correlation implies ``standardize``. With "precomputed", ``fit``
        takes S, which may be indefinite.
    rotation : {None, "varimax"}
        Rotate the components within their subspace, towards one large loading per variable.
    n_samples : int, optional
        The number of rows behind a precomputed S, which determines its noise level.

    Attributes
    ----------
    components_ : ndarray of shape (k, p)
        Orthonormal rows, ordered by variance, and zero outside the subset.
    upper_bound_ : float
        No subset of this size has a larger ``explained_variance_.sum()``.
    gap_ : float
        The relative excess of ``upper_bound_`` over that sum: 0.02 means that no subset explains
        over 2% more.
    optimal_ : bool
        Whether the subset is proved optimal, up to rounding.
    explained_variance_, adjusted_variance_ratio_, effective_n_samples_, mean_, scale_, ...
        As in `FantopePCA`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fps_admm import BestSubsetPCA
    >>> X = load_wine(as_frame=True).data
    >>> model = BestSubsetPCA(1, n_features=3, standardize=True).fit(X)
    >>> model.required_features()
    ['total_phenols', 'flavanoids', 'od280/od315_of_diluted_wines']
    >>> bool(model.optimal_)
    True
    """

    upper_bound_: float
    gap_: float
    optimal_: bool

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_features: int = DEFAULT_FEATURES,
        bound: str = "quick",
        include: Sequence[int | str] | None = None,
        standardize: bool = False,
        covariance: str = "pearson",
        rotation: str | None = None,
        n_samples: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_features = n_features
        self.bound = bound
        self.include = include
        self.standardize = standardize
        self.covariance = covariance
        self.rotation = rotation
        self.n_samples = n_samples

    def _validate_parameters(self) -> None:
        check_choice("bound", self.bound, tuple(SEARCH_BUDGETS))
        check_choice("rotation", self.rotation, (None, "varimax"))
        k = check_count("n_components", self.n_components)
        size = Parameter("n_features", check_count("n_features", self.n_features))
        if self.n_features < k:
            raise InputError(
                size,
                " is less than ",
                Parameter("n_components", k),
                ", and each component needs a variable.",
            )
        if self.n_features > MAX_FEATURES:
            raise InputError(
                size,
                f" exceeds the maximum of {MAX_FEATURES:,}. For more variables, use ",
                InterfaceText("FantopePCA with max_features", "--max-features"),
                ".",
            )

    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        estimate, k = training.estimate, int(self.n_components)
        size = self._resolve_subset_size(estimate)
        S, unit = normalize_matrix_scale(estimate.matrix)
        included = self._resolve_include(size, estimate)
        family = SubsetFamily.from_size(len(S), size, included)
        data_matrix = estimate.data_matrix if unit == 1 else None
        problem = SubsetProblem(S, k, family, data_matrix, estimate.is_positive_semidefinite)
        if start is not None:
            V = start.components[:, estimate.varying_indices]
            support = refine_subset(problem, _select_initial_subset(S, V, size, included))
            return MethodResult(support, self._compute_subset_pca(S, support)[0])

        subset = find_best_subset(problem, SEARCH_BUDGETS[self.bound])
        loadings, is_subspace_tied = self._compute_subset_pca(S, subset.support)
        attributes = {
            "upper_bound": unit * subset.bound * estimate.bias_correction,
            "gap": (subset.bound - subset.value) / (abs(subset.value) or abs(subset.bound)),
            "optimal": subset.optimal,
        }
        warnings = _build_tie_warnings(subset.tie, is_subspace_tied, estimate)
        if size < self.n_features:
            message = f" exceeds the number of variables, so all {size} are selected, as in PCA."
            warnings.append(FitWarning(Parameter("n_features", self.n_features), message))
        return MethodResult(subset.support, loadings, attributes, warnings)

    def _compute_subset_pca(
        self, S: SymmetricMatrix, support: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """Return the PCA loadings on ``support``, and whether their subspace is not unique."""
        block = DenseMatrix(S.get_block(support, support))
        projector = Solver(block, self.n_components).solve(0.0)
        loadings = np.zeros((len(support), self.n_components))
        loadings[projector.support] = extract_components(
            projector, block.take(projector.support), rotate=self.rotation is not None
        )
        return loadings, projector.tied

    def _restrict_parameters(
        self, estimate: CovarianceEstimate, features: np.ndarray
    ) -> dict[str, Any]:
        included = estimate.varying_indices[self._resolve_include(self.n_features, estimate)]
        varying_count = int(np.isin(features, estimate.varying_indices).sum())
        return {
            "n_features": min(self.n_features, varying_count),
            "include": np.flatnonzero(np.isin(features, included)),
        }

    def _resolve_subset_size(self, estimate: CovarianceEstimate) -> int:
        size, varying_count = int(self.n_features), len(estimate.varying_indices)
        if size <= varying_count:
            return size
        if size == DEFAULT_FEATURES and self.n_components <= varying_count:
            return varying_count
        raise InputError(
            Parameter("n_features", size),
            f" exceeds the {varying_count} non-constant ",
            InterfaceText(f"features: X has {estimate.n_features} feature(s).", "variables."),
        )

    def _resolve_include(self, size: int, estimate: CovarianceEstimate) -> np.ndarray:
        """Return the rows of S that ``include`` refers to."""
        if self.include is None:
            return np.zeros(0, int)
        is_sequence = isinstance(self.include, Iterable) and not isinstance(self.include, str)
        entries = self.include if is_sequence else [self.include]
        columns = np.unique([_find_column(entry, estimate) for entry in entries]).astype(int)
        if len(columns) > size:
            raise InputError(
                Parameter("include"),
                f" has {len(columns)} variables, more than ",
                Parameter("n_features", size),
                ".",
            )
        for j in np.setdiff1d(columns, estimate.varying_indices).tolist():
            name = None if estimate.feature_names is None else str(estimate.feature_names[j])
            raise InputError(Parameter("include"), " has the constant ", Variable(j, name), ".")
        return np.searchsorted(estimate.varying_indices, columns)


def _select_initial_subset(
    S: SymmetricMatrix, V: np.ndarray, size: int, included: np.ndarray
) -> np.ndarray:
    """Return a feasible subset: ``included``, V's support, then by covariance with V's scores."""
    covariance_norms = np.linalg.norm(S.multiply_rows(V), axis=0)
    is_included = np.isin(np.arange(len(S)), included)
    return np.sort(np.lexsort((covariance_norms, V.any(axis=0), is_included))[-size:])


def _find_column(entry: object, estimate: CovarianceEstimate) -> int:
    """Return the column index of an entry of ``include``."""
    if isinstance(entry, str):
        matches = np.flatnonzero(np.asarray(estimate.feature_names, dtype=object) == entry)
        if len(matches) == 1:
            return int(matches[0])
        raise InputError(
            Parameter("include"),
            f" has {entry!r}, but ",
            InterfaceText("X", "the data"),
            f" has {len(matches) or 'no'} columns of that name.",
        )
    p = estimate.n_features
    if isinstance(entry, Integral) and not isinstance(entry, bool) and 0 <= int(entry) < p:
        return int(entry)
    raise InputError(
        Parameter("include"), f" must list names, or indices from 0 to {p - 1}, got {entry!r}."
    )


def _build_tie_warnings(
    tied_pair: np.ndarray | None, is_subspace_tied: bool, estimate: CovarianceEstimate
) -> list[Warning]:
    """Return a warning if the subset, or else the subspace within it, is not unique."""
    if tied_pair is not None:
        selected, alternative = map(estimate.describe_variable, tied_pair)
        reason = " explains as much variance, so the subset is not unique. To choose, use "
        return [
            TieWarning(alternative, " instead of ", selected, reason, Parameter("include"), ".")
        ]
    if is_subspace_tied:
        reason = "The last component has the same variance as the next, so it is not unique. "
        return [TieWarning(reason, "Try another ", Parameter("n_components"), ".")]
    return []
