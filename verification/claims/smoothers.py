"""The Fantope as the shrinking smoothers, and the bound (16)."""

import math
from itertools import product

import numpy as np

from ..models import autoregressive
from ..models.matrices import compute_l1_norm, compute_spectrum
from .check import ROUNDING_TOL, Check
from .claim import define_claim
from .families import iter_fantope_points, sample_symmetric_matrix


def compute_max_excess(H: np.ndarray) -> float:
    """Return the maximum of ``|Hx|^2 + |x - Hx|^2 - |x|^2`` over unit vectors x."""
    rest = np.eye(len(H)) - H
    return float(compute_spectrum(H.T @ H + rest.T @ rest)[0] - 1)


@define_claim(
    "smoother.1",
    "A symmetric H has 0 <= H <= I exactly when |x|^2 >= |Hx|^2 + |x - Hx|^2 for all x.",
    iter_fantope_points,
)
def check_firm_nonexpansiveness(check: Check, H: np.ndarray, k: float) -> None:
    check.assert_relation(
        "largest |Hx|^2 + |x - Hx|^2 - |x|^2", compute_max_excess(H), "<=", 0, ROUNDING_TOL
    )
    A = np.eye(len(H)) / 2 + check.rng.uniform(0.05, 0.3) * sample_symmetric_matrix(
        len(H), check.rng
    )
    inside = compute_spectrum(A)[-1] >= 0 and compute_spectrum(A)[0] <= 1
    check.assert_true(
        "a random symmetric matrix has both or neither", inside == (compute_max_excess(A) <= 0)
    )


@check_firm_nonexpansiveness.add_control
def show_hypotheses_required(check: Check) -> None:
    check.assert_relation(
        "H = 1.1 I: the largest excess", compute_max_excess(1.1 * np.eye(2)), ">", 0
    )
    H = np.array([[1, -1], [1, 1]]) / 2
    check.assert_relation(
        "(I + rotation)/2, not symmetric: the largest excess",
        compute_max_excess(H),
        "<=",
        0,
        ROUNDING_TOL,
    )


def estimate_total_covariance(
    check: Check, Sigma: np.ndarray, H: np.ndarray
) -> tuple[float, float]:
    """Return the trace of Cov(X, HX) in a sample, and its standard error."""
    X = check.rng.multivariate_normal(
        np.zeros(len(H)), Sigma, check.select_size(2000, 20_000), method="cholesky"
    )
    products = np.einsum("ij,ij->i", X, X @ H)
    return products.mean(), products.std() / math.sqrt(len(X))


@define_claim(
    "smoother.2",
    "The trace of Cov(X, HX) is <Sigma,H>. For Sigma = I that is k, the degrees of freedom.",
    iter_fantope_points,
    random=True,
)
def check_degrees_of_freedom(check: Check, H: np.ndarray, k: float) -> None:
    Sigma = autoregressive(len(H), 0.7)
    for name, A, expected in (("k", np.eye(len(H)), k), ("<Sigma,H>", Sigma, np.vdot(Sigma, H))):
        total, error = estimate_total_covariance(check, A, H)
        check.assert_relation(
            f"distance from {name}, in standard errors", abs(total - expected) / error, "<=", 5
        )


@check_degrees_of_freedom.add_control
def show_larger_variance_differs(check: Check) -> None:
    total, error = estimate_total_covariance(check, 2 * np.eye(4), np.eye(4) / 2)
    check.assert_relation(
        "Sigma = 2I: distance from k, in standard errors", abs(total - 2) / error, ">", 5
    )


@define_claim(
    "eq16",
    "On the Fantope, |H|_1 <= s min(k, sqrt k), where s counts the nonzero rows.",
    iter_fantope_points,
    verdict="loose",
)
def check_l1_norm_bound(check: Check, H: np.ndarray, k: float) -> None:
    s = np.count_nonzero(H.any(axis=1))
    check.assert_relation(
        "|H|_1 against s sqrt(k)", compute_l1_norm(H), "<=", s * math.sqrt(k), ROUNDING_TOL
    )
    check.assert_relation(
        "|H|_1 against the printed k s", compute_l1_norm(H), "<=", k * s, ROUNDING_TOL
    )


@check_l1_norm_bound.add_counterexample
def show_bound_sharp_only_for_k1(check: Check) -> None:
    check.assert_relation(
        "k = 1, flat on 4 rows: |H|_1 against k s", compute_l1_norm(np.full((4, 4), 0.25)), "=", 4
    )
    # |H|_1 is the largest <B,H> over matrices of signs, so trying them all finds its maximum.
    i, j = np.triu_indices(4, 1)
    B = np.ones((2 ** len(i), 4, 4))
    B[:, i, j] = B[:, j, i] = list(product((-1, 1), repeat=len(i)))
    largest = np.linalg.eigvalsh(B)[:, -2:].sum(axis=1).max()
    check.assert_relation(
        "k = 2, s = 4: the largest |H|_1 of all, against 0.7 k s", largest, "<", 0.7 * 8
    )


@check_l1_norm_bound.add_control
def show_indefinite_exceeds_bound(check: Check) -> None:
    check.assert_relation(
        "trace 1, not PSD: |H|_1 against k s",
        compute_l1_norm(np.array([[0.5, 2], [2, 0.5]])),
        ">",
        2,
    )
