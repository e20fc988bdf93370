"""The rigorous certificate of a fit that solves the convex program."""

from typing import Any

import numpy as np

import fps_cvx

from ..analysis.model_covariance import estimate_model_covariance

# The proof takes several dense factorizations of a p x p matrix, where the fit takes none.
DEFAULT_MAX_VARIABLES = 500
MAX_VARIABLES = 5_000  # With --prove.


def prove_solution(
    model: Any, X: Any, parameters: dict[str, Any], *, is_requested: bool
) -> fps_cvx.Certificate | None:
    """Return the proof for ``model.solution_``, or None. A large one must be requested."""
    solution = getattr(model, "solution_", None)
    if solution is None or (solution.p > DEFAULT_MAX_VARIABLES and not is_requested):
        return None
    covariates, sample_weight = parameters["covariates"], parameters["sample_weight"]
    estimate = estimate_model_covariance(model, X, covariates, sample_weight)
    S = np.zeros((solution.p, solution.p))
    S[np.ix_(estimate.varying_indices, estimate.varying_indices)] = estimate.matrix.to_dense()
    certificate = fps_cvx.certify_solution(S, solution, rigorous=True)
    return certificate if certificate.proved else None
