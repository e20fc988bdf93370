"""Lemma 1: linear functions on the Fantope, and the projection onto it."""

import math

import numpy as np
from scipy.optimize import brentq

import fps_admm

from ..models import pca, toy
from ..models.matrices import (
    compute_eigengap,
    compute_spectrum,
    evaluate_objective,
    maximize_over_fantope,
)
from .check import ROUNDING_TOL, Check
from .claim import define_claim
from .families import iter_matrices

MIN_EIGENGAP = 0.01  # The least gap at which a solver's H is compared with a closed form.


def compute_max_tau(A: np.ndarray, k: float) -> float:
    """Return the largest tau at which the projection of A/tau is `maximize_over_fantope`."""
    m, f = int(k), k % 1
    above = compute_eigengap(A, m) if m else math.inf
    return min(above / (1 - f), compute_eigengap(A, m + 1) / f) if f else above


@define_claim(
    "lemma1.1",
    "For a whole k, <A,H> is at most the sum of the k largest eigenvalues; the top-k projector "
    "attains it, and alone does if there is an eigengap.",
    iter_matrices,
)
def check_ky_fan_maximum(check: Check, A: np.ndarray, k: float) -> None:
    check.require_hypotheses(k % 1 == 0)
    solution, k = check.solve(A, k, 0), int(k)
    check.assert_relation(
        "maximum, against the eigenvalue sum",
        solution.objective,
        "=",
        compute_spectrum(A)[:k].sum(),
    )
    if compute_eigengap(A, k) > MIN_EIGENGAP:
        check.assert_close("maximiser and projector", solution.H, pca(A, k))


@check_ky_fan_maximum.add_control
def show_tie_without_eigengap(check: Check) -> None:
    optimum = check.solve(np.eye(3), 1, 0).objective
    for H in (np.diag([1.0, 0, 0]), np.eye(3) / 3):
        check.assert_relation(
            "A = I: value of two different H", evaluate_objective(np.eye(3), 0, H), "=", optimum
        )


@define_claim(
    "lemma1.1.frac",
    "For k = m + f, the maximum adds f times eigenvalue m + 1. The maximiser is no projector, "
    "and is unique if that eigenvalue is simple.",
    iter_matrices,
    verdict="needs a fix",
)
def check_fractional_trace(check: Check, A: np.ndarray, k: float) -> None:
    check.require_hypotheses(k % 1 > 0)
    g, m, solution = compute_spectrum(A), int(k), check.solve(A, k, 0)
    check.assert_relation(
        "maximum, against the formula", solution.objective, "=", g[:m].sum() + k % 1 * g[m]
    )
    check.assert_different("H and its square", solution.H, solution.H @ solution.H)
    if compute_max_tau(A, k) > MIN_EIGENGAP:
        check.assert_close("maximiser and formula", solution.H, maximize_over_fantope(A, k))


@check_fractional_trace.add_counterexample
def show_eigengap_insufficient(check: Check) -> None:
    A = np.diag([2.0, 1, 1])
    for H in (np.diag([1, 0.5, 0]), np.diag([1, 0, 0.5])):
        label = "diag(2,1,1), k = 1.5: value of two different H"
        check.assert_relation(
            label, evaluate_objective(A, 0, H), "=", check.solve(A, 1.5, 0).objective
        )


@define_claim(
    "lemma1.2",
    "The projection keeps the eigenvectors, and shifts and clips the eigenvalues to sum to k.",
    iter_matrices,
)
def check_projection(check: Check, A: np.ndarray, k: float) -> None:
    g, V = np.linalg.eigh(A)
    theta = brentq(lambda t: np.clip(g - t, 0, 1).sum() - k, g[0] - 2, g[-1] + 1, xtol=1e-14)
    formula = V * np.clip(g - theta, 0, 1) @ V.T
    # With rho = 0 and tau = 1, (4) is the definition of the projection.
    check.assert_close("nearest point and formula", check.solve(A, k, 0, tau=1).H, formula)
    check.assert_close(
        "project_fantope and formula", fps_admm.project_fantope(A, k), formula, ROUNDING_TOL
    )


@check_projection.add_control
def show_empty_fantope_rejected(check: Check) -> None:
    check.assert_rejected("k > p", "k", lambda: check.solve(np.eye(2), 2.5, 0, tau=1))


@define_claim(
    "lemma1.3",
    "A ridge term preserves the maximiser exactly while tau is at most the eigengap.",
    iter_matrices,
)
def check_ridge_threshold(check: Check, A: np.ndarray, k: float) -> None:
    tau, optimum = compute_max_tau(A, k), maximize_over_fantope(A, k)
    check.require_hypotheses(MIN_EIGENGAP < tau < math.inf)
    check.assert_close(
        "projection at the largest tau", fps_admm.project_fantope(A / tau, k), optimum, ROUNDING_TOL
    )
    check.assert_close("maximiser at 0.95 of it", check.solve(A, k, 0, tau=0.95 * tau).H, optimum)
    check.assert_different(
        "maximiser at 1.05 of it", check.solve(A, k, 0, tau=1.05 * tau).H, optimum
    )


@check_ridge_threshold.add_control
def show_large_ridge_changes_maximizer(check: Check) -> None:
    H = check.solve(np.diag([3.0, 2, 0]), 1, 0, tau=2).H
    check.assert_close("diag(3,2,0), tau = 2: H and diag(.75,.25,0)", H, np.diag([0.75, 0.25, 0]))


@define_claim("eq3.rho0", "With rho = 0, FPS is PCA.", iter_matrices)
def check_zero_rho_is_pca(check: Check, S: np.ndarray, k: float) -> None:
    check.require_hypotheses(k % 1 == 0)
    check.assert_relation(
        "value of PCA",
        evaluate_objective(S, 0, pca(S, int(k))),
        "=",
        check.solve(S, k, 0).objective,
    )


@check_zero_rho_is_pca.add_control
def show_pca_suboptimal_with_penalty(check: Check) -> None:
    value = evaluate_objective(toy(0), 0.71, pca(toy(0), 1))
    check.assert_relation(
        "toy, rho = 0.71: value of PCA", value, "<", check.solve(toy(0), 1, 0.71).objective - 1e-3
    )
