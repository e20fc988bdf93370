"""Sparse PCA by FPS at a cross-validated rho."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from fps_cvx import Solution
from fps_cvx.checks import check_count, check_number
from fps_cvx.messages import InputError, InterfaceText, Parameter

from ..data.dataset import Dataset
from ..data.inputs import LabeledArray
from ..data.preprocessing import Preprocessing
from ..inference.penalty import DefaultPenalty
from ..inference.resampling import SamplingUnits
from ..model.cross_validation import FoldScorer, select_rho_indices, summarize_folds
from ..model.fps_backend import RESAMPLE_TOL, FpsBackend, build_method_result
from ..model.result import MethodResult
from ..model.rho_path import (
    iter_solutions,
    select_path_penalty,
    solve_adaptive_path,
    solve_weighted_path,
)
from ..model.training import TrainingData, WarmStart
from ..parallel import run_parallel, share_blas_threads
from ..progress import show_elapsed_time
from ..solver import Solver, search_max_features
from .fantope import BaseFantopePCA
from .validation import check_choice

DEFAULT_FOLD_COUNT = 5
PATH_MAX_ITER = 300  # The slowest solves are rarely selected, and the selected one is resumed.


class FantopePCACV(BaseFantopePCA):
    """`FantopePCA` with rho selected by cross-validating the predictive covariance.

    Each fold solves a warm-started path on its training rows, and scores it on the held-out rows.
    The variables are weighted as by ``rho="auto"``, separately in each fold, unless ``rhos``,
    ``feature_weights`` or ``feature_groups`` is given.

    Parameters
    ----------
    n_components : int
        The dimension k of the subspace.
    cv : int, splitter or iterable of (train, test) indices
        A number of folds partitions the sampling units at random. Those are the ``groups`` of
        `fit`, detected replicates, blocks of a time series, or otherwise the rows.
    rule : {"best", "1se"}
        Select the best mean score, or the largest rho within one standard error of it.
    rhos : array, optional
        The candidate values of rho, in the unweighted program.
    n_rhos : int
        Without ``rhos``, the size of a geometric grid from the sparsest solution to 0.4 times the
        rho of "auto". The grid ends earlier at ``max_features``, or where a component fits noise.
    max_features : int, optional
        The maximum number of selected variables. Otherwise the default grid ends at 500.
    n_jobs : int, optional
        The number of folds that joblib fits in parallel. By default, the folds of medium-sized data
        share the threads that BLAS may use. The result does not depend on it.
    random_state : int, RandomState or None
        The seed of the partition into folds.
    feature_weights, feature_groups : array, Series or dict, optional
        As in `FantopePCA` with a numeric rho.
    tau, standardize, covariance, refit, rotation, solver, tol, max_iter
        As in `FantopePCA`, but S cannot be precomputed. Paths are always solved by ADMM. Unless
        ``tol`` is given, the folds use 5e-3, and all solves but the selected one stop at 300
        iterations or at ``max_iter``.

    Attributes
    ----------
    rho_best_, rho_1se_ : float
        The rho of each rule. ``rho_`` is one of them.
    cv_results_ : dict of arrays
        For each ``"rho"``, descending: ``"mean_test_score"``, ``"std_error"``, ``"n_selected"``
        on all rows, and ``"split_test_scores"``, of shape (rhos, folds).
    path_ : list of Solution
        On all rows, in the same order.
    components_, solution_, explained_variance_, effective_n_samples_, ...
        As in `FantopePCA`.

    Examples
    --------
    >>> import numpy as np
    >>> from fps_admm import FantopePCACV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 50))
    >>> X[:, :5] += 2 * rng.standard_normal((200, 1))
    >>> FantopePCACV(1, rule="1se", n_rhos=5).fit(X).get_support(indices=True)
    array([0, 1, 2, 3, 4])
    """

    rho_best_: float
    rho_1se_: float
    cv_results_: dict[str, np.ndarray]
    path_: list[Solution]

    _chunk_restriction = (
        "Cross-validation cannot fit by chunks, since it holds out rows. Load the data into memory."
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        cv: Any = 5,
        rule: str = "best",
        rhos: ArrayLike | None = None,
        n_rhos: int = 20,
        max_features: int | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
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
    ) -> None:
        self.n_components = n_components
        self.cv = cv
        self.rule = rule
        self.rhos = rhos
        self.n_rhos = n_rhos
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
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

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        covariates: Any = None,
        *,
        preprocessing: Preprocessing | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """Select rho, and find the components on all rows.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or AnnData of shape (n, p)
            In memory. NaN marks a missing value.
        y : array of length n, optional
            Passed to a splitter given as ``cv``, such as ``StratifiedKFold``.
        groups : array or Series of length n, optional
            Each row's sampling unit. A number of folds keeps each unit whole; a splitter given as
            ``cv`` receives the labels.
        covariates, preprocessing, sample_weight
            As in `FantopePCA.fit`. The held-out scores are weighted too.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(
            X,
            y,
            covariates,
            preprocessing=preprocessing,
            sample_weight=sample_weight,
            groups=groups,
        )

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        check_choice("rule", self.rule, ("best", "1se"))
        if not self._has_row_input():
            kind = Parameter("covariance", self.covariance)
            raise InputError(kind, " has no rows to hold out: pass the data.")

    def _read_targets(self, y: Any, table: LabeledArray) -> np.ndarray | None:
        return np.asarray(y) if y is not None and hasattr(self.cv, "get_n_splits") else None

    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        estimate, dataset = training.estimate, training.dataset
        assert dataset is not None
        backend, splits = self._create_backend(estimate), self._split_rows(training)
        default = None
        if self.rhos is None and backend.penalty_weights.weights is None:
            default = select_path_penalty(training, backend, self.max_features)
            backend = replace(backend, penalty_weights=default.weighting)
        max_iter = backend.max_iter or (PATH_MAX_ITER if backend.tol is None else None)
        solver = backend.create_solver(estimate)
        path = self._solve_path(training, backend, solver, default, max_iter)
        rhos = np.array([solution.rho for solution in path])

        scorer = FoldScorer(
            backend=replace(backend, tol=backend.tol or RESAMPLE_TOL, max_iter=max_iter),
            rhos=rhos,
            default_rho=None if default is None else default.rho,
            max_features=self.max_features,
            covariance_kind=self.covariance,
            standardize=self.standardize,
            refit=self.refit,
        )
        tasks = [(dataset, train, test) for train, test in splits]
        with share_blas_threads(self.n_jobs, dataset.X.size):
            fold_scores = run_parallel(scorer.score_fold, tasks, self.n_jobs, "fold")
        cv_results = summarize_folds(rhos, fold_scores)
        rule_indices = select_rho_indices(cv_results)
        index = rule_indices[self.rule]
        with show_elapsed_time("Solving"):
            if not path[index].converged:
                path[index] = self._resume_solve(solver, path[index])
            solution = backend.finalize_solution(estimate, path[index], self.max_features)
        return build_method_result(
            estimate,
            solution,
            backend,
            self.refit,
            self.rotation is not None,
            rho_best=float(rhos[rule_indices["best"]]),
            rho_1se=float(rhos[rule_indices["1se"]]),
            cv_results=cv_results | {"n_selected": np.array([len(item.support) for item in path])},
            path=[
                item.embed_columns(estimate.varying_indices, estimate.n_features) for item in path
            ],
        )

    def _resume_solve(self, solver: Solver, unconverged: Solution) -> Solution:
        solution = solver.solve(unconverged.rho, unconverged)
        if self.max_features is None or len(solution.support) <= self.max_features:
            return solution
        return search_max_features(solver, self.max_features, unconverged.rho)

    def _split_rows(self, training: TrainingData) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the training and held-out rows of each fold, without those of zero weight."""
        dataset = training.dataset
        assert dataset is not None
        rows = dataset.find_weighted_rows()
        if self.cv is None or np.isscalar(self.cv):
            fold_count = (
                DEFAULT_FOLD_COUNT if self.cv is None else check_count("cv", self.cv, minimum=2)
            )
            seed = self.random_state
            if seed is None:  # scikit-learn would use NumPy's global state.
                seed = int(np.random.default_rng().integers(2**32))
            units = training.null_model.sampling_units
            assert units is not None
            units = replace(units, labels=SamplingUnits.from_labels(units.labels[rows]).labels)
            splits = [(rows[a], rows[b]) for a, b in units.draw_folds(fold_count, seed)]
        else:
            folds = check_cv(self.cv).split(dataset.X, training.y, dataset.groups)
            splits = [(_filter_rows(a, dataset), _filter_rows(b, dataset)) for a, b in folds]
        min_test_rows, n = training.estimate.kind.min_held_out_rows, dataset.shape[0]
        if not splits or any(len(train) < 2 or len(test) < min_test_rows for train, test in splits):
            raise InputError(
                Parameter("cv"),
                f" must give folds with at least 2 training rows and {min_test_rows} held-out "
                f"row(s){' of non-zero weight' if len(rows) < n else ''}, of ",
                InterfaceText(f"n_samples={n}.", f"the {n} samples."),
            )
        return splits

    def _solve_path(
        self,
        training: TrainingData,
        backend: FpsBackend,
        solver: Solver,
        default: DefaultPenalty | None,
        max_iter: int | None,
    ) -> list[Solution]:
        """Return the solutions on all rows that satisfy ``max_features``, by descending rho."""
        if self.rhos is None:
            rho_count = check_count("n_rhos", self.n_rhos, minimum=2)
            if default is None:
                path = solve_weighted_path(training, solver, rho_count, self.max_features, max_iter)
            else:
                restricted = backend.create_solver(training.estimate, default.candidates)
                path = solve_adaptive_path(
                    solver,
                    default,
                    restricted.find_max_rho(),
                    rho_count,
                    self.max_features,
                    max_iter,
                )
        else:
            rhos = sorted({check_number("rhos", rho) for rho in np.ravel(self.rhos)}, reverse=True)
            if not rhos:
                raise InputError(Parameter("rhos"), " must have at least one value, got none.")
            path = list(iter_solutions(solver, rhos, max_iter))
        max_features = self.max_features or training.estimate.n_features
        if feasible := [solution for solution in path if len(solution.support) <= max_features]:
            return feasible
        if self.rhos is None:
            return [search_max_features(solver, max_features)]
        raise InputError(
            "The largest of ",
            Parameter("rhos"),
            f", {path[0].rho:g}, selects more than ",
            Parameter("max_features", max_features),
            " variables.",
        )


def _filter_rows(rows: ArrayLike, dataset: Dataset) -> np.ndarray:
    """Return a splitter's ``rows`` as indices, without those of zero weight."""
    indices = np.arange(dataset.shape[0])[np.asarray(rows)] if np.size(rows) else np.empty(0, int)
    return indices[np.isin(indices, dataset.find_weighted_rows())]
