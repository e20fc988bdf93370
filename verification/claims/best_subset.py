"""The best subset, at p in the hundreds: the slides' minimax rate, and Section 4.2."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.linalg import hadamard

import fps_admm
from fps_cvx.messages import FitWarning

from ..models import Population, gaussian_covariance, limited_correlation, pca, spiked
from ..models.matrices import compute_l1_norm, compute_max_norm
from ..models.samplers import compute_noise_rate
from .check import COARSE_SOLVER_TOL, ROUNDING_TOL, Check, Curve, fit_power_law_exponent
from .claim import Plot, define_claim
from .minimax import MAX_RISK_RATIO, compute_minimax_rate, estimate_risks
from .theorem3 import bound_loss

SPIKE_SIZE = 3.0


def fit_best_subset(S: np.ndarray, k: int, s: int) -> tuple[np.ndarray, float]:
    """Return the projector of `BestSubsetPCA`, and its bound on the value of every other."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # A population may have ties.
        model = fps_admm.BestSubsetPCA(k, n_features=s, covariance="precomputed").fit(S)
    return model.components_.T @ model.components_, model.upper_bound_


def make_weak_loading_population(p: int, s: int, k: int, n: int, is_general: bool) -> Population:
    """Return a population in which half the loadings are too small to detect from n rows.

    In the general model the irrelevant variables have a larger variance than any relevant one.
    """
    U = hadamard(s)[:, :k] / math.sqrt(s / 2)
    U[s // 2 :] *= math.sqrt(s / 2) * compute_noise_rate(p, n)
    alpha, variance = (0.5, 2.0) if is_general else (1.0, 1.0)
    return Population(limited_correlation(p, U, [SPIKE_SIZE] * k, alpha, variance), k)


def iter_model_sizes(rng: Generator, full: bool) -> Iterator[tuple[int, int, int, bool]]:
    """Yield p, s, k, and whether the model is the general one."""
    yield from ((200, 8, 1, False), (200, 8, 1, True))
    if full:
        yield 400, 16, 2, False


@define_claim(
    "slides.minimax.large",
    "At p in the hundreds, with loadings at the level of the noise, the best subset's risk is "
    "within a constant of the minimax rate, and FPS's within s lambda_1/lambda_{k+1} of that.",
    iter_model_sizes,
    random=True,
    plot=Plot(
        "The minimax rate",
        "sample size n",
        "mean of |H - Pi|_F^2",
        "minimax rate",
        "Gaussian rows and k eigenvalues of 4. Half of the s loadings are sqrt(log p/n), so the "
        "population gets harder as n grows. BestSubsetPCA is told s. FPS has rho = 2 D sqrt(log "
        "p/n), with D the median variance. The slides give the rate only up to a constant.",
        log_y=True,
    ),
)
def check_minimax_rate(check: Check, p: int, s: int, k: int, is_general: bool) -> None:
    grid = [1000, 4000, 16_000, 64_000] if check.full else [2000, 20_000_000]
    populations = [make_weak_loading_population(p, s, k, n, is_general) for n in grid]
    risk_table = [
        estimate_method_risks(check, population, n)
        for population, n in zip(populations, grid, strict=True)
    ]
    subset_risks, fps_risks, pca_risks = np.transpose(risk_table)
    rates = np.array(
        [
            compute_minimax_rate(population, n)
            for population, n in zip(populations, grid, strict=True)
        ]
    )
    check.assert_relation(
        "best subset: largest risk over the rate", max(subset_risks / rates), "<=", MAX_RISK_RATIO
    )
    check.assert_relation(
        "best subset: minimum risk over the rate", min(subset_risks / rates), ">=", 0.1
    )
    check.assert_relation(
        "best subset: exponent of the risk in n",
        fit_power_law_exponent(grid, subset_risks),
        "=",
        -1,
        0.2,
    )
    g = populations[0].eigenvalues
    check.assert_relation(
        "FPS: largest risk over the rate", max(fps_risks / rates), "<=", s * g[0] / g[k]
    )
    check.assert_relation("FPS: largest risk over PCA's", max(fps_risks / pca_risks), "<", 0.5)
    panel = f"{'general' if is_general else 'spiked'}, p = {p}, s = {s}, k = {k}"
    for label, risk in zip(("BestSubsetPCA", "FPS", "PCA"), np.transpose(risk_table), strict=True):
        check.curves.append(
            Curve(label, grid, risk, rates if label[0] == "B" else None, panel=panel)
        )


def estimate_method_risks(check: Check, population: Population, n: int) -> np.ndarray:
    """Return the risks of the best subset, of FPS and of PCA."""
    rho = 2 * np.median(population.Sigma.diagonal()) * compute_noise_rate(population.p, n)

    def estimate_by_search(S: np.ndarray) -> np.ndarray:
        H, bound = fit_best_subset(S, population.k, population.s)
        # The proof of the rate uses only this: that the estimate does as well on S as the truth.
        check.assert_relation(
            "best subset's <S,H> against <S,Pi>", np.vdot(S, H), ">=", np.vdot(S, population.Pi), 0
        )
        check.assert_relation("its bound over its value", bound / np.vdot(S, H), "<=", 1.05)
        return H

    def estimate_by_relaxation(S: np.ndarray) -> np.ndarray:
        return check.solve(S, population.k, rho, tol=COARSE_SOLVER_TOL).H

    return estimate_risks(
        check,
        population,
        n,
        check.select_size(5, 12),
        estimate_by_search,
        estimate_by_relaxation,
        lambda S: pca(S, population.k),
    )


@check_minimax_rate.add_control
def show_risk_without_sparsity(check: Check) -> None:
    population, n = make_weak_loading_population(200, 8, 1, 64_000, False), 64_000
    (risk,) = estimate_risks(
        check, population, n, 2, lambda S: fit_best_subset(S, 1, population.p)[0]
    )
    check.assert_relation(
        "given s = p: risk over the rate",
        risk / compute_minimax_rate(population, n),
        ">",
        MAX_RISK_RATIO,
    )


def iter_covariances(rng: Generator, full: bool) -> Iterator[tuple[np.ndarray, int, int]]:
    """Yield Sigma, k and s. The loadings decay and are never zero, or else Pi is s-sparse."""
    for p in (150, 300) if full else (120,):
        yield spiked(p, rng.standard_normal((p, 2)) / np.c_[1 : p + 1], [6, 4]), 2, 8
        yield spiked(p, hadamard(8)[:, :2], [6, 4]), 2, 8


@define_claim(
    "thm3.sparse.large",
    "At p in the hundreds too, (14) at R = s sqrt(k) loses at most Theorem 3's bound against the "
    "best s-sparse projector, and cannot beat it if the principal subspace is s-sparse.",
    iter_covariances,
    random=True,
)
def check_loss_against_best_projector(check: Check, Sigma: np.ndarray, k: int, s: int) -> None:
    projector, upper_bound = fit_best_subset(Sigma, k, s)
    value, R = np.vdot(Sigma, projector), s * math.sqrt(k)
    is_sparse = Population(Sigma, k).s <= s
    for n in (10**4, 10**6, 10**8) * check.select_size(1, 3):
        S = gaussian_covariance(Sigma, n, check.rng)
        H = check.solve_constrained(S, k, R, tol=COARSE_SOLVER_TOL / 100).H
        # Against the proved bound, so the check holds even of a projector that the search missed.
        loss = upper_bound - np.vdot(Sigma, H)
        check.assert_relation(
            "loss against the projector", loss, "<=", 2 * R * compute_max_norm(S - Sigma), 0
        )
        check.assert_relation(
            "loss against Theorem 3's bound", loss, "<=", bound_loss(Sigma, n, R), 0
        )
        check.assert_relation("|H|_1 against R", compute_l1_norm(H), "<=", R, ROUNDING_TOL)
        if is_sparse:
            check.assert_relation(
                "with a sparse principal subspace: loss", value - np.vdot(Sigma, H), ">=", 0
            )
    check.assert_relation(
        "|projector|_1 against R", compute_l1_norm(projector), "<=", R, ROUNDING_TOL
    )
    check.assert_relation(
        "the bound on all projectors, over this one's value", upper_bound / value, "<=", 1
    )


@check_loss_against_best_projector.add_control
def show_loss_at_small_radius(check: Check) -> None:
    Sigma, n, R = spiked(120, np.ones(8), 6), 10**6, 4.0
    H = check.solve_constrained(
        gaussian_covariance(Sigma, n, check.rng), 1, R, tol=COARSE_SOLVER_TOL
    ).H
    loss = np.vdot(Sigma, fit_best_subset(Sigma, 1, 8)[0] - H)
    check.assert_relation(
        "R = s/2: loss against Theorem 3's bound", loss, ">", bound_loss(Sigma, n, R)
    )
