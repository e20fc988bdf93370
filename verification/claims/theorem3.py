"""Theorem 3, persistence, and Remark 3."""

import math

import numpy as np

from ..models import (
    Population,
    autoregressive,
    gaussian_covariance,
    gaussian_sigma,
    l0_estimator,
    sample_covariance,
    spiked,
)
from ..models.matrices import compute_l1_norm, compute_max_norm, compute_spectrum
from ..models.samplers import (
    EntrySampler,
    compute_noise_rate,
    draw_gaussian,
    draw_signs,
    draw_student,
    draw_uniform,
)
from .check import (
    COARSE_SOLVER_TOL,
    ROUNDING_TOL,
    VALUE_SOLVER_TOL,
    VALUE_TOL,
    Check,
    Curve,
    fit_power_law_exponent,
)
from .claim import Plot, define_claim, make_fixed_family
from .families import iter_perturbations


def solve_optimal_value(check: Check, Sigma: np.ndarray, k: float, R: float) -> float:
    """Return the optimum of (15): the f of Remark 3."""
    return check.solve_constrained(Sigma, k, R, tol=VALUE_SOLVER_TOL).objective


def compute_losses(
    check: Check, Sigma: np.ndarray, inputs: list[np.ndarray], k: float, R: float
) -> tuple[np.ndarray, float]:
    """Return what (14) loses against (15) on each input, and the largest ``|H|_1`` that it used."""
    solutions = [check.solve_constrained(S, k, R, tol=COARSE_SOLVER_TOL).H for S in inputs]
    achieved = np.array([np.vdot(Sigma, H) for H in solutions])
    return solve_optimal_value(check, Sigma, k, R) - achieved, max(map(compute_l1_norm, solutions))


def bound_loss(Sigma: np.ndarray, n: int, R: float) -> float:
    """Return Theorem 3's bound, with the constant that is proved for Gaussian rows."""
    return 2 * R * gaussian_sigma(Sigma, n) * compute_noise_rate(len(Sigma), n)


@define_claim(
    "thm3.det",
    "For any symmetric S and Sigma, (14) loses between 0 and 2 R |S - Sigma|_max against (15).",
    iter_perturbations,
)
def check_deterministic_loss_bound(
    check: Check, Sigma: np.ndarray, S: np.ndarray, k: float, R: float
) -> None:
    H = check.solve_constrained(S, k, R, tol=VALUE_SOLVER_TOL).H
    loss = solve_optimal_value(check, Sigma, k, R) - np.vdot(Sigma, H)
    check.assert_relation("loss", loss, "<=", 2 * R * compute_max_norm(S - Sigma))
    check.assert_relation("loss against 0", loss, ">=", 0)
    check.assert_relation("|H|_1 against R", compute_l1_norm(H), "<=", R, ROUNDING_TOL)


@check_deterministic_loss_bound.add_control
def show_loss_constant_sharp(check: Check) -> None:
    (loss,), _ = compute_losses(check, np.diag([1, 0.801]), [np.diag([0.9, 0.901])], 1, 1)
    check.assert_relation("the 2 is sharp: loss against 1.9 R |S - Sigma|_max", loss, ">", 0.19)


@define_claim(
    "thm3",
    "With probability 1 - 2/p^2 the loss is at most 2 R sigma sqrt(log p/n), though the principal "
    "subspace is neither sparse nor identifiable.",
    make_fixed_family((draw_gaussian,), (draw_signs,), (draw_uniform,)),
    random=True,
)
def check_persistence(check: Check, entries: EntrySampler) -> None:
    p, k, R, n = check.select_size(5, 10), 2, 4.5, 4000
    Sigma, max_probability = autoregressive(p, 0.6, circular=True), 2 / p**2
    g, bound = compute_spectrum(Sigma), bound_loss(Sigma, n, R)
    dense = np.abs(np.linalg.eigh(Sigma).eigenvectors[:, -1]).min() > 0.1
    can_fail = bound < solve_optimal_value(check, Sigma, k, R) + solve_optimal_value(
        check, -Sigma, k, R
    )
    check.require_hypotheses(Population(Sigma, k).gap == 0, dense, can_fail)
    inputs = [
        sample_covariance(Sigma, n, check.rng, entries)
        for _ in range(check.compute_draw_count(max_probability))
    ]
    loss, norm = compute_losses(check, Sigma, inputs, k, R)
    check.assert_probability_below("loss beyond the bound", loss > bound, max_probability)
    check.assert_relation("largest loss", loss.max(), "<=", bound)
    check.assert_relation("minimum loss", loss.min(), ">=", 0)
    check.assert_relation("largest |H|_1 against R", norm, "<=", R, ROUNDING_TOL)
    check.assert_relation(
        "c in the bound c R lambda_1 sqrt(log p/n)",
        bound / (R * g[0] * compute_noise_rate(p, n)),
        "<=",
        26,
    )


@check_persistence.add_control
def show_heavy_tails_exceed_bound(check: Check) -> None:
    Sigma, n = np.diag([1] + [0.85] * 7), 10_000
    inputs = [sample_covariance(Sigma, n, check.rng, draw_student) for _ in range(24)]
    exceedances = compute_losses(check, Sigma, inputs, 1, 1)[0] > bound_loss(Sigma, n, 1)
    check.assert_probability_above(
        "Student rows, which violate (1): loss beyond the bound", exceedances, 2 / len(Sigma) ** 2
    )


def make_near_tie_covariance(p: int, n: int) -> np.ndarray:
    """Return a population whose first variance leads by as much as n rows can barely detect."""
    return np.diag([1 + 2 / math.sqrt(n)] + [1] * (p - 1))


@define_claim(
    "thm3.rate",
    "The mean loss falls at least as fast as 1/sqrt(n), and no faster when Sigma is near a tie.",
    make_fixed_family(("circular correlations",), ("autoregressive",), ("near a tie",)),
    random=True,
    plot=Plot(
        "Persistence",
        "sample size n",
        "mean loss of predictive covariance",
        "bound of Theorem 3",
        "Gaussian rows. The dashed lines are Theorem 3's bound, 2 R sigma sqrt(log p/n). The "
        "circular population has no identifiable principal subspace, and neither it nor the "
        "autoregressive one has a sparse one. The third has an eigengap of 2/sqrt(n).",
        log_y=True,
    ),
)
def check_loss_rate(check: Check, name: str) -> None:
    p, is_near_tie = check.select_size(6, 12), name == "near a tie"
    k, R = (1, 1.0) if is_near_tie else (2, 4.5)
    grid = [round(n) for n in np.geomspace(30, 30_000, check.select_size(5, 7))]
    means, bounds = [], []
    for n in grid:
        Sigma = (
            make_near_tie_covariance(p, n)
            if is_near_tie
            else autoregressive(p, 0.6, circular="circular" in name)
        )
        inputs = [
            gaussian_covariance(Sigma, n, check.rng)
            for _ in range(check.select_size(10, 50) * (1 + 5 * is_near_tie))
        ]
        loss, norm = compute_losses(check, Sigma, inputs, k, R)
        means.append(loss.mean())
        bounds.append(bound_loss(Sigma, n, R))
        check.assert_relation("mean loss", means[-1], "<=", bounds[-1])
        check.assert_relation("largest |H|_1 against R", norm, "<=", R, ROUNDING_TOL)
    if is_near_tie:
        check.assert_relation(
            "near a tie: exponent of the loss in n",
            fit_power_law_exponent(grid, means),
            "=",
            -0.5,
            0.15,
        )
    else:
        check.assert_relation(
            "exponent of the loss in n", fit_power_law_exponent(grid, means), "<=", -0.5, 0.1
        )
    check.curves.append(Curve(f"{name}, k = {k}, R = {R:g}", grid, means, bounds))


@check_loss_rate.add_control
def show_repeated_rows_exceed_bound(check: Check) -> None:
    Sigma, n = np.diag([1.2] + [1] * 5), 10**6
    inputs = [gaussian_covariance(Sigma, 30, check.rng) for _ in range(30)]
    loss = compute_losses(check, Sigma, inputs, 1, 1)[0].mean()
    check.assert_relation(
        "30 rows repeated up to n = 1e6: mean loss", loss, ">", bound_loss(Sigma, n, 1)
    )


@define_claim(
    "thm3.sparse",
    "For R >= s sqrt(k), and so for R >= k s, (14) is as close to the best s-sparse projector. It "
    "cannot beat that projector if some principal subspace is s-sparse.",
    make_fixed_family(
        (autoregressive(7, 0.6), 1, 3),
        (autoregressive(7, 0.6, circular=True), 2, 3),
        (np.eye(5), 2, 2),
        (spiked(7, [[1, 0], [1, 1], [1, -1]], [3, 2]), 2, 3),
    ),
)
def check_loss_against_sparse_projector(check: Check, Sigma: np.ndarray, k: int, s: int) -> None:
    S, R = gaussian_covariance(Sigma, 5000, check.rng), s * math.sqrt(k)
    projector = l0_estimator(Sigma, k, s)
    H = check.solve_constrained(S, k, R, tol=VALUE_SOLVER_TOL).H
    loss = np.vdot(Sigma, projector - H)
    check.assert_relation(
        "loss against the projector", loss, "<=", 2 * R * compute_max_norm(S - Sigma)
    )
    check.assert_relation(
        "|projector|_1 against R", compute_l1_norm(projector), "<=", R, ROUNDING_TOL
    )
    check.assert_relation("|H|_1 against R", compute_l1_norm(H), "<=", R, ROUNDING_TOL)
    if np.vdot(Sigma, projector) >= compute_spectrum(Sigma)[:k].sum() - ROUNDING_TOL:
        check.assert_relation("with a sparse principal subspace: loss", loss, ">=", 0)


@check_loss_against_sparse_projector.add_control
def show_loss_at_small_radius(check: Check) -> None:
    Sigma = np.eye(4) + 1
    loss = np.vdot(Sigma, l0_estimator(Sigma, 1, 4)) - solve_optimal_value(check, Sigma, 1, 2)
    check.assert_relation("R = 2 < s, and no noise: loss", loss, ">", VALUE_TOL)


@define_claim(
    "remark3",
    "The optimum of (15) moves by at most R |Delta|_max: half of the printed bound.",
    iter_perturbations,
    verdict="loose",
)
def check_optimum_stability(
    check: Check, Sigma: np.ndarray, S: np.ndarray, k: float, R: float
) -> None:
    change = abs(solve_optimal_value(check, S, k, R) - solve_optimal_value(check, Sigma, k, R))
    check.assert_relation("change in the optimum", change, "<=", R * compute_max_norm(S - Sigma))


def compute_relative_change(check: Check) -> float:
    """Return the change in f over ``R |Delta|_max``, for a Delta that attains the bound."""
    Sigma, R = np.eye(4) + 1, 2.5
    return (
        solve_optimal_value(check, Sigma + 0.1, 1, R) - solve_optimal_value(check, Sigma, 1, R)
    ) / (R * 0.1)


@check_optimum_stability.add_counterexample
def show_bound_attained(check: Check) -> None:
    check.assert_relation(
        "the worst Delta: the constant, printed as 2", compute_relative_change(check), "=", 1, 1e-5
    )


@check_optimum_stability.add_control
def show_smaller_constant_fails(check: Check) -> None:
    check.assert_relation("no constant below 1 will do", compute_relative_change(check), ">", 0.999)
