"""Sparse PCA by FPS at a given, a default or a searched rho."""

from dataclasses import replace
from typing import Any

from fps_cvx.checks import check_number

from ..inference.penalty import select_default_penalty
from ..model.fps_backend import build_method_result
from ..model.result import MethodResult
from ..model.training import TrainingData, WarmStart
from ..progress import show_elapsed_time
from ..solver import search_max_features
from .fantope import BaseFantopePCA
from .validation import is_auto


class FantopePCA(BaseFantopePCA):
    """Sparse PCA by Fantope projection and selection (Lei and Vu, 2015).

    Maximizes ``<S,H> - rho*sum(abs(H)) - tau/2*sum(H**2)`` over ``0 <= H <= I, tr H = k``, and
    takes the components from the k leading eigenvectors of H.

    Parameters
    ----------
    n_components : int
        The dimension k of the subspace.
    rho : float or "auto"
        The l1 penalty, in the units of S, which divides by n. 0 gives PCA. "auto" detects the
        significant factors, and sets rho and a weight for each variable so that their members are
        selected. Broad factors are truncated to 500 variables in total.
    max_features : int, optional
        Search for the rho that selects at most this many variables, and at least 0.9 times as
        many. If the path skips that range, the variables of largest leverage are kept. A numeric
        ``rho`` is then the lower bound of the search.
    feature_weights : array, Series or dict, optional
        A weight w for each variable, or with groups for each group in the labels' sorted order.
        ``H[i, j]`` is penalized by ``rho * w[i] * w[j]``, so a smaller weight favors a variable,
        and 0 removes its penalty. With ``rho="auto"`` the weights scale each variable's
        significance threshold. A dict or a Series is matched by name, and may be incomplete.
    feature_groups : array, Series or dict, optional
        A label for each variable. A group is selected whole or not at all. Its default weight is
        the square root of its size.
    tau : float
        The ridge penalty. Above 0, the solution is unique.
    standardize : bool
        Use the correlation matrix.
    covariance : {"pearson", "spearman", "kendall", "precomputed"}
        The kind of S. A rank correlation implies ``standardize``. With "precomputed", ``fit``
        takes S.
    refit : bool
        Keep the selected variables, and take the loadings from PCA on them.
    rotation : {None, "varimax"}
        Rotate the components within their subspace, towards one large loading per variable.
    solver : {"admm", "scs", "clarabel"}
        The conic solvers "scs" and "clarabel" are references for small problems.
    tol : float, optional
        The solver's tolerance; for ADMM, on the relative duality gap.
    max_iter : int, optional
        The iteration limit of ADMM.
    n_samples : int, optional
        The number of rows behind a precomputed S, which determines its noise level. By default it
        is estimated from the entries of S.

    Attributes
    ----------
    components_ : ndarray of shape (k, p)
        Orthonormal rows, ordered by variance, with exact zeros.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (k,)
        For a component v, ``v @ S @ v`` times ``n/(n-1)``, and ``v @ S @ v`` over the trace of S.
        The ratios are NaN if a precomputed diagonal has a negative entry, or is all zero.
    adjusted_variance_ratio_ : ndarray of shape (k,)
        Each score's fraction of the variance, less what the preceding scores explain.
    pca_variance_ratio_, pca_scores_kept_ : ndarray of shape (k,)
        For each component of ordinary PCA, its fraction of the variance, and the R squared of its
        score on this model's scores.
    strength_ : ndarray of shape (k,)
        Each component's test statistic over its critical value. Up to 1 it is noise.
    correlations_ : ndarray of shape (k, p)
        Of each score with each variable, selected or not. `get_correlations` labels them.
    effective_n_samples_ : float
        The number of independent, equally weighted rows that the training data is equivalent to.
    mean_, scale_ : ndarray of shape (p,)
        The training means, and the standard deviations, or ones without ``standardize``.
    leverage_ : ndarray of shape (p,)
        The diagonal of H.
    rho_ : float
        The penalty of the solution.
    feature_weights_ : ndarray or None
        The weights of the solution. Passed as parameters with ``rho_``, they reproduce the fit.
    rho_raised_ : bool
        Whether ``rho="auto"`` truncated a broad factor.
    noise_level_ : float or None
        ``(median variance) * sqrt(log p / n)`` for ``rho="auto"``; otherwise None.
    solution_ : Solution
        H and its certified gap. If variables were cut, it solves (22) on the remaining ones.
    n_components_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from fps_admm import FantopePCA
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 50))
    >>> X[:, :5] += 2 * rng.standard_normal((200, 1))
    >>> model = FantopePCA(1).fit(X)
    >>> model.get_support(indices=True)
    array([0, 1, 2, 3, 4])
    >>> model.transform(X).shape
    (200, 1)
    """

    noise_level_: float | None
    rho_raised_: bool

    def __init__(
        self,
        n_components: int = 2,
        *,
        rho: float | str = "auto",
        max_features: int | None = None,
        feature_weights: Any = None,
        feature_groups: Any = None,
        tau: float = 0.0,
        standardize: bool = False,
        covariance: str = "pearson",
        refit: bool = False,
        rotation: str | None = None,
        solver: str = "admm",
        tol: float | None = None,
        max_iter: int | None = None,
        n_samples: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.rho = rho
        self.max_features = max_features
        self.feature_weights = feature_weights
        self.feature_groups = feature_groups
        self.tau = tau
        self.standardize = standardize
        self.covariance = covariance
        self.refit = refit
        self.rotation = rotation
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.n_samples = n_samples

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        self._get_rho()

    def _get_rho(self) -> float | None:
        """Return rho, or None for "auto"."""
        return None if is_auto("rho", self.rho) else check_number("rho", self.rho)

    def _uses_few_entries(self) -> bool:
        # The default penalty excludes most pairs of variables without reading their entries.
        return self.max_features is None and self._get_rho() is None

    @show_elapsed_time("Solving")
    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        estimate, rho = training.estimate, self._get_rho()
        backend = self._create_backend(estimate)
        initial = (
            None if start is None else start.select_features(estimate.varying_indices).solution
        )
        noise_level, is_rho_raised = None, False
        if self.max_features is not None:
            solver = backend.create_solver(estimate)
            solution = search_max_features(solver, self.max_features, rho or 0.0)
            solution = backend.finalize_solution(estimate, solution, self.max_features)
        elif rho is not None:
            solution = backend.solve(estimate, rho, start=initial)
        else:
            penalty = select_default_penalty(
                estimate, training.null_model, backend.k, backend.penalty_weights, backend.tau
            )
            backend = replace(backend, penalty_weights=penalty.weighting)
            if training.is_resample and self.solver == "admm":
                solution = backend.solve_resample(estimate, penalty.rho, penalty.admitted, start)
            else:
                solution = backend.solve(estimate, penalty.rho, penalty.admitted, initial)
            noise_level, is_rho_raised = penalty.noise_level, penalty.rho > penalty.noise_level
        return build_method_result(
            estimate,
            solution,
            backend,
            self.refit,
            self.rotation is not None,
            noise_level=noise_level,
            rho_raised=is_rho_raised,
        )
