"""FPS as a fitting method: its solver configuration, and the components of a solution."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import fps_cvx
from fps_cvx import Solution
from fps_cvx.messages import InputError, InterfaceText, Parameter
from fps_cvx.problem import Problem
from fps_cvx.solution import DEFAULT_CONVERGENCE_HINT, collect_solution_warnings

from ..covariance.estimate import CovarianceEstimate
from ..inference.penalty_weights import PenaltyWeights
from ..solver import Solver
from .result import MethodResult
from .rotation import extract_components
from .training import WarmStart

RESAMPLE_TOL = 5e-3  # Folds and subsamples differ by far more than the error at this gap.
SOLVERS = ("admm", *fps_cvx.MAX_SIZE)
CONIC_CONVERGENCE_HINT = ("Raise ", Parameter("tol"), ", or use ", Parameter("solver", "admm"), ".")


@dataclass(frozen=True)
class FpsBackend:
    """The FPS problem without S and rho. None selects the solver's ``tol`` or ``max_iter``."""

    k: int
    tau: float
    penalty_weights: PenaltyWeights
    solver: str
    tol: float | None
    max_iter: int | None

    def check_feature_count(self, estimate: CovarianceEstimate) -> None:
        """Raise InputError if there are fewer features than k, or too many for the solver."""
        p, varying_count = estimate.n_features, len(estimate.varying_indices)
        if self.k > varying_count:
            raise InputError(
                Parameter("n_components", self.k),
                f" exceeds the {varying_count} non-constant ",
                InterfaceText(f"features (n_features={p}).", "variables."),
            )
        if varying_count > (max_size := fps_cvx.MAX_SIZE.get(self.solver, p)):
            raise InputError(
                Parameter("solver", self.solver),
                f" supports at most {max_size} variables, got {varying_count}. ",
                Parameter("solver", "admm"),
                " solves the same problem.",
            )

    def create_solver(self, estimate: CovarianceEstimate, rows: np.ndarray | None = None) -> Solver:
        """Return the ADMM solver for the estimate's matrix, or for its submatrix on ``rows``."""
        rows = np.arange(len(estimate.matrix)) if rows is None else rows
        options = self.penalty_weights.to_solver_arguments(estimate.varying_indices[rows])
        options |= _drop_none(tol=self.tol, max_iter=self.max_iter)
        return Solver(estimate.select_submatrix(rows), self.k, tau=self.tau, **options)

    def solve(
        self,
        estimate: CovarianceEstimate,
        rho: float,
        support: np.ndarray | None = None,
        start: Solution | None = None,
    ) -> Solution:
        """Return the configured solver's solution at ``rho``.

        A conic solver is restricted to ``support``, outside which H must be known to be zero. ADMM
        begins at ``start``.
        """
        if self.solver == "admm":
            return self.create_solver(estimate).solve(rho, start)
        from fps_cvx.conic import solve_problem  # Imports CVXPY.

        S = estimate.matrix.to_dense()
        penalty = self.penalty_weights.to_solver_arguments(estimate.varying_indices)
        problem = Problem.from_arguments(
            len(S), self.k, rho, tau=self.tau, support=support, **penalty
        )
        return solve_problem(S, problem, solver=self.solver, **_drop_none(tol=self.tol))

    def solve_resample(
        self, estimate: CovarianceEstimate, rho: float, support: np.ndarray, start: WarmStart | None
    ) -> Solution:
        """Return the ADMM solution on ``support``, outside which H must be known to be zero.

        The other features are not scanned, so the gap does not cover them.
        """
        solver = replace(self, tol=self.tol or RESAMPLE_TOL).create_solver(estimate, support)
        features = estimate.varying_indices[support]
        solution = solver.solve(
            rho, None if start is None else start.select_features(features).solution
        )
        return solution.embed_columns(support, len(estimate.matrix))

    def finalize_solution(
        self, estimate: CovarianceEstimate, admm_solution: Solution, max_features: int | None
    ) -> Solution:
        """Return the configured solver's solution of the problem at which an ADMM search ended."""
        if self.solver == "admm":
            return admm_solution
        solution = self.solve(estimate, admm_solution.rho, admm_solution.restricted_to)
        if max_features is not None and len(solution.support) > max_features:
            return self.solve(estimate, admm_solution.rho, admm_solution.support)
        return solution


def build_method_result(
    estimate: CovarianceEstimate,
    solution: Solution,
    backend: FpsBackend,
    refit: bool = False,
    rotate: bool = False,
    **attributes: Any,
) -> MethodResult:
    """Return the components, attributes and warnings of a solution on ``estimate.matrix``."""
    basis = refit_solution(estimate, solution) if refit else solution
    loadings = np.zeros((len(solution.support), backend.k))
    loadings[np.searchsorted(solution.support, basis.support)] = extract_components(
        basis, estimate.select_submatrix(basis.support), rotate, estimate.sample_size
    )
    embedded = solution.embed_columns(estimate.varying_indices, estimate.n_features)
    attributes |= {
        "solution": embedded,
        "leverage": embedded.leverage,
        "rho": solution.rho,
        "feature_weights": backend.penalty_weights.weights,
        "n_iter": max(solution.n_iter, 1),  # scikit-learn counts a closed form as one iteration.
    }
    hint = DEFAULT_CONVERGENCE_HINT if backend.solver == "admm" else CONIC_CONVERGENCE_HINT
    names = None if estimate.feature_names is None else estimate.feature_names.tolist()
    warnings = collect_solution_warnings(embedded, hint, names)
    return MethodResult(solution.support, loadings, attributes, warnings)


def refit_solution(estimate: CovarianceEstimate, solution: Solution) -> Solution:
    """Return the PCA projector on the support of a solution."""
    projector = Solver(estimate.select_submatrix(solution.support), solution.k).solve(0.0)
    return projector.embed_columns(solution.support, solution.p)


def _drop_none(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
