"""Example 2: the planted clique."""

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from fps_cvx import ConvergenceWarning

from ..models import Population, clique_mean, planted_clique
from ..models.matrices import clear_diagonal, compute_max_norm, embed_block
from ..models.samplers import compute_noise_rate
from .check import ROUNDING_TOL, Check, Curve
from .claim import Plot, define_claim, make_fixed_family

HOEFFDING_CONSTANT = 2 * math.sqrt(2)  # The constant of the tail bound.


def compute_clique_rho(p: int) -> float:
    """Return the level that the noise stays below, with probability ``1 - 2/p**2``."""
    return HOEFFDING_CONSTANT * compute_noise_rate(p, p - 1)


def compute_clique_eigengap(p: int, s: int) -> float:
    """Return the eigengap of `clique_mean`, for ``2 <= s < p``."""
    return (s - 1) * (s - 2) / (p - 1)


def compute_max_rho(p: int, s: int) -> float:
    """Return the limit that (7), and so (11), puts on rho, without forming Sigma."""
    gap = compute_clique_eigengap(p, s)
    return gap**2 / (4 * s * (gap + 8 * (1 + gap)))


def classify_recovery(check: Check, S: np.ndarray, s: int) -> str:
    """Return "found", "missed" or "undecided", which counts as evidence for neither."""
    try:
        return (
            "found"
            if check.is_support_recovered(S, 1, compute_clique_rho(len(S)), np.arange(s))
            else "missed"
        )
    except ConvergenceWarning:  # At the threshold, H may have a high rank and tiny leverages.
        return "undecided"


def simulate_recoveries(check: Check, p: int, s: int, draw_count: int) -> np.ndarray:
    """Classify the recovery on each of ``draw_count`` graphs."""
    return np.array(
        [classify_recovery(check, planted_clique(p, s, check.rng), s) for _ in range(draw_count)]
    )


def sample_noise_norms(check: Check, p: int, s: int, draw_count: int) -> np.ndarray:
    """Return draws of ``|S - Sigma|_max``, in units of ``sqrt(log p/(p - 1))``."""
    Sigma = clique_mean(p, s)
    sizes = [compute_max_norm(planted_clique(p, s, check.rng) - Sigma) for _ in range(draw_count)]
    return np.array(sizes) / compute_noise_rate(p, p - 1)


@define_claim(
    "ex2.mean",
    "With diag(A) = 0, E S is I plus (s - 2)/(p - 1) between the clique's nodes. For s >= 3 its "
    "leading eigenvector is flat on the clique, and alpha = 1.",
    make_fixed_family((12, 3), (20, 12)),
    random=True,
)
def check_expectation(check: Check, p: int, s: int) -> None:
    population, draw_count = Population(clique_mean(p, s), 1), check.select_size(500, 20_000)
    check.require_hypotheses(population.gap > 0)
    mean = sum(planted_clique(p, s, check.rng) for _ in range(draw_count)) / draw_count
    errors = compute_max_norm(mean - population.Sigma) * math.sqrt(draw_count * (p - 1))
    check.assert_relation("mean of S against Sigma, in standard errors", errors, "<=", 5)
    check.assert_close(
        "Pi and the flat projector",
        population.Pi,
        embed_block(np.full((s, s), 1 / s), np.arange(s), p),
        ROUNDING_TOL,
    )
    check.assert_relation(
        "eigengap against its closed form",
        population.gap,
        "=",
        compute_clique_eigengap(p, s),
        ROUNDING_TOL,
    )
    check.assert_relation("alpha", population.alpha, "=", 1, ROUNDING_TOL)


@check_expectation.add_control
def show_zero_eigengap_for_one_edge(check: Check) -> None:
    check.assert_relation("s = 2: eigengap", Population(clique_mean(12, 2), 1).gap, "=", 0)


@define_claim(
    "ex2.tail",
    "|S - Sigma|_max < 2 sqrt2 sqrt(log p/(p - 1)), with probability 1 - 2/p^2.",
    make_fixed_family((32, 8)),
    random=True,
)
def check_tail_bound(check: Check, p: int, s: int) -> None:
    check.require_hypotheses(
        compute_clique_rho(p) < (p - 2) / (p - 1)
    )  # Otherwise no graph at all could pass the bound.
    sizes = sample_noise_norms(check, p, s, check.compute_draw_count(2 / p**2))
    check.assert_probability_below("noise beyond the bound", sizes >= HOEFFDING_CONSTANT, 2 / p**2)
    check.assert_relation(
        "the minimum constant that the draws allow",
        np.quantile(sizes, 1 - 2 / p**2),
        "<=",
        HOEFFDING_CONSTANT,
    )


@check_tail_bound.add_control
def show_small_constant_fails(check: Check) -> None:
    check.assert_probability_above(
        "c = 1: noise beyond the bound", sample_noise_norms(check, 50, 10, 30) >= 1, 2 / 50**2
    )


@define_claim(
    "ex2.viathm2",
    "A clique of 102 sqrt(p log p) nodes meets (11). No clique does in a graph of fewer than "
    "121,000 nodes.",
    make_fixed_family((10**6,), (10**9,), (10**12,)),
)
def check_theorem2_clique_size(check: Check, p: int) -> None:
    s = math.ceil(102 * math.sqrt(p * math.log(p)))
    check.require_hypotheses(s < p)
    check.assert_relation(
        "Theorem 2's rho over the limit of (11)",
        compute_clique_rho(p) / compute_max_rho(p, s),
        "<",
        1,
    )
    dense_max_rho = Population(clique_mean(40, 25), 1).rho_max
    check.assert_relation(
        "that limit against Population's, at p = 40",
        compute_max_rho(40, 25),
        "=",
        dense_max_rho,
        ROUNDING_TOL,
    )
    min_graph_size = 4 + bisect_left(
        range(4, p), True, key=lambda m: compute_clique_rho(m) < compute_max_rho(m, m - 1)
    )
    check.assert_relation(
        "the minimum p at which some clique meets (11)", min_graph_size, ">", 121_000
    )


@check_theorem2_clique_size.add_control
def show_smaller_constant_fails(check: Check) -> None:
    p = 10**9
    s = math.ceil(101 * math.sqrt(p * math.log(p)))
    check.assert_relation(
        "101 for 102: rho over the limit of (11)",
        compute_clique_rho(p) / compute_max_rho(p, s),
        ">",
        1,
    )


@define_claim(
    "ex2.direct",
    "At rho = 2 sqrt2 sqrt(log p/(p - 1)), FPS selects the clique with probability 1 - 2/p^2 "
    "once s - 2 > 4 sqrt2 sqrt((p - 1) log p).",
    lambda rng, full: [(200, 186), (400, 280)] if full else [(200, 186)],
    random=True,
)
def check_direct_recovery(check: Check, p: int, s: int) -> None:
    rho = compute_clique_rho(p)
    check.require_hypotheses((s - 2) / (p - 1) > 2 * rho)
    # If thresholding at rho leaves the clique's edges and no others, Perron's theorem decides.
    clique, failures = clear_diagonal(clique_mean(p, s)) > 0, []
    for _ in range(check.select_size(50, 1000)):
        S = clear_diagonal(planted_clique(p, s, check.rng))
        failures.append(not ((S[clique] > rho).all() and compute_max_norm(S[~clique]) <= rho))
    check.assert_probability_below("no proof by Perron's theorem", failures, 2 / p**2)
    check.assert_true(
        "FPS selects the clique",
        all(simulate_recoveries(check, p, s, check.select_size(2, 20)) == "found"),
    )


@check_direct_recovery.add_control
def show_small_clique_missed(check: Check) -> None:
    check.assert_probability_above(
        "p = 60, s = 5: clique missed", simulate_recoveries(check, 60, 5, 8) == "missed", 0.5
    )


def iter_graph_sizes(rng: Generator, full: bool) -> Iterator[tuple[int]]:
    """Yield p."""
    yield from ((p,) for p in ((80, 120, 180) if full else (70, 110)))


@define_claim(
    "ex2.threshold",
    "At rho = 2 sqrt2 sqrt(log p/(p - 1)), the smallest clique that FPS finds has between 1.5 "
    "and 3.8 times sqrt(p log p) nodes.",
    iter_graph_sizes,
    random=True,
    plot=Plot(
        "The planted clique",
        "clique size s / sqrt(p log p)",
        "P(support is the clique)",
        "proved from here",
        "The curves for different p rise together just past 2.83, where the clique's entries of "
        "Sigma pass rho. The dashed line is 4 sqrt2, from which recovery is proved in graphs large "
        "enough to hold such a clique (ex2.direct). Theorem 2 itself needs about 102. A graph "
        "on which the solver does not reach a gap of 1e-12 does not count as found.",
        log_x=False,
    ),
)
def check_recovery_threshold(check: Check, p: int) -> None:
    unit = math.sqrt(p * math.log(p))
    ratios = (1.5, 2.2, *np.linspace(2.85, 3.25, check.select_size(3, 7)), 3.8)
    clique_sizes = [round(ratio * unit) for ratio in ratios]
    check.require_hypotheses(clique_sizes[-1] < p)
    outcomes = np.array(
        [simulate_recoveries(check, p, s, check.select_size(8, 25)) for s in clique_sizes]
    )
    check.assert_probability_above(
        "clique of 3.8 sqrt(p log p) found", outcomes[-1] == "found", 0.5
    )
    check.assert_probability_above(
        "clique of 1.5 sqrt(p log p) missed", outcomes[0] == "missed", 0.5
    )
    check.assert_relation(
        "fraction of all graphs left undecided", np.mean(outcomes == "undecided"), "<=", 0.05, 0
    )
    recovery_rates = np.mean(outcomes == "found", axis=1)
    check.curves.append(
        Curve(
            f"p = {p}",
            np.divide(clique_sizes, unit),
            recovery_rates,
            threshold=2 * HOEFFDING_CONSTANT,
        )
    )
