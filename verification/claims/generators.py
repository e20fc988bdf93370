"""The instances and samplers have the properties that the other checks rely on."""

import numpy as np
from scipy.stats import ks_2samp

from ..models import autoregressive, diagonal_thresholding, gaussian_covariance, sample_covariance
from ..models.matrices import compute_max_norm
from .check import ROUNDING_TOL, Check, has_support
from .claim import Claim, define_claim, make_fixed_family
from .families import DESIGNS, THEOREM_1_HYPOTHESES, make_design_instance


def define_design_claim(name: str, statement: str, *, eq8: bool, eq9: bool) -> Claim:
    """Return the claim that a design meets just the conditions meant, and is recovered."""

    @define_claim(f"gen.{name}", statement, make_fixed_family((name,)))
    def check_design(check: Check, name: str) -> None:
        instance, (U, _, alpha, d) = make_design_instance(name), DESIGNS[name]
        population = instance.population
        check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES))
        check.assert_support(check.solve_instance(instance), np.arange(len(U)))
        check.assert_relation("alpha", population.alpha, "=", alpha, ROUNDING_TOL)
        check.assert_true(
            "(8) and (9) are as designed",
            (instance.holds("(8)"), instance.holds("(9)")) == (eq8, eq9),
        )
        if alpha < 1:  # Otherwise thresholding S at rho would already find the blocks.
            check.assert_relation(
                "largest |S_ij| between blocks",
                compute_max_norm(instance.S[population.J, population.s :]),
                ">",
                instance.rho,
            )
        if d > 1:
            thresholded = diagonal_thresholding(instance.S, instance.k, population.s)
            check.assert_true(
                "diagonal thresholding misses J", not has_support(thresholded, population.J)
            )

    return check_design


k1 = define_design_claim("k1", "k = 1, with the largest variances outside J.", eq8=True, eq9=True)
k2 = define_design_claim("k2", "k = 2, with both (8) and (9).", eq8=True, eq9=True)
only8 = define_design_claim(
    "only8", "k = 2, with zeros in Sigma_JJ: (8) alone.", eq8=True, eq9=False
)
only9 = define_design_claim(
    "only9", "k = 1, with a small leverage: (9) alone.", eq8=False, eq9=True
)
only9k2 = define_design_claim(
    "only9k2", "k = 2, with a small leverage: (9) alone.", eq8=False, eq9=True
)
spiked = define_design_claim(
    "spiked", "The spiked model, which is block diagonal.", eq8=True, eq9=True
)


def compare_samplers(check: Check, n: int, other_n: int) -> dict[str, float]:
    """Return the p-values of Kolmogorov-Smirnov tests between the two samplers."""
    Sigma, draws = autoregressive(3, 0.5), range(check.select_size(500, 5000))
    wishart_draws = np.array([gaussian_covariance(Sigma, n, check.rng) for _ in draws])
    row_draws = np.array([sample_covariance(Sigma, other_n, check.rng) for _ in draws])
    statistics = {
        "largest error": lambda S: np.abs(S - Sigma).max(axis=(1, 2)),
        "determinant": np.linalg.det,
    }
    return {
        name: ks_2samp(statistic(wishart_draws), statistic(row_draws)).pvalue
        for name, statistic in statistics.items()
    }


@define_claim(
    "gen.wishart",
    "A Wishart draw with n - 1 degrees of freedom has the law of Example 1's S for Gaussian rows.",
    random=True,
)
def check_wishart_distribution(check: Check) -> None:
    for name, p_value in compare_samplers(check, 5, 5).items():
        check.assert_relation(f"{name}: Kolmogorov-Smirnov p-value", p_value, ">", 1e-3)


@check_wishart_distribution.add_control
def show_other_sample_size_detected(check: Check) -> None:
    check.assert_relation(
        "5 rows against 7: p-value", min(compare_samplers(check, 5, 7).values()), "<", 1e-3
    )
