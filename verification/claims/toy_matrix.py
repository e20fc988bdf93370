"""The toy matrix (5), and the limited correlation condition."""

import math

import numpy as np

from ..models import Instance, Population, diagonal_thresholding, pca, toy
from ..models.samplers import draw_symmetric_signs
from .check import ROUNDING_TOL, Check, has_support
from .claim import define_claim, make_fixed_family
from .families import THEOREM_1_HYPOTHESES, iter_planted_instances


@define_claim(
    "toy.lcc",
    "For |t| <= 0.02 the toy matrix meets (SPS) with J = {1,2}, and (LCC) with alpha = 0.3.",
    make_fixed_family(*((t,) for t in np.linspace(-0.02, 0.02, 9))),
)
def check_limited_correlation(check: Check, t: float) -> None:
    population = Population(toy(t), 1)
    gap = 1.15 - math.sqrt(0.2025 + 2 * t**2)
    check.assert_relation("alpha", population.alpha, ">=", 0.3)
    check.assert_relation(
        "alpha against its closed form", population.alpha, "=", 1 - 16 * 2**0.5 * abs(t) / gap
    )
    check.assert_support(population.Pi, [0, 1])


@check_limited_correlation.add_control
def show_larger_t_violates_lcc(check: Check) -> None:
    check.assert_relation("alpha at t = 0.0217", Population(toy(0.0217), 1).alpha, "<", 0.3)
    check.assert_relation("alpha at t = 0.031", Population(toy(0.031), 1).alpha, "<", 0)


@define_claim(
    "toy.diag",
    "On the toy matrix, FPS selects J, and diagonal thresholding does not.",
    make_fixed_family((0.02,), (-0.02,), (0.0,)),
)
def check_recovery_where_thresholding_fails(check: Check, t: float) -> None:
    instance = Instance(toy(t), toy(t) + 0.001 * draw_symmetric_signs(3, check.rng), 1, 0.004)
    check.require_hypotheses(instance.holds(*THEOREM_1_HYPOTHESES, "(8)"))
    check.assert_support(check.solve_instance(instance), [0, 1])
    check.assert_relation(
        "thresholding's leverage on variable 3",
        diagonal_thresholding(instance.S, 1, 2)[2, 2],
        ">",
        0.9,
    )


@check_recovery_where_thresholding_fails.add_control
def show_failure_at_large_rho(check: Check) -> None:
    check.assert_true(
        "rho = 0.8: FPS misses J too", not has_support(check.solve(toy(0.02), 1, 0.8).H, [0, 1])
    )


@define_claim(
    "toy.rho",
    "At t = 0 and S = Sigma, FPS selects variable 3 alone for every rho > 0.7.",
    make_fixed_family((0.701,), (0.8,), (0.91,), (5.0,)),
    verdict="loose",
)
def check_support_change(check: Check, rho: float) -> None:
    check.require_hypotheses(rho > 0.7)
    check.assert_support(check.solve(toy(0), 1, rho).H, [2])


@check_support_change.add_counterexample
def show_change_below_printed_rho(check: Check) -> None:
    check.assert_relation(
        "rho = 0.71, below the printed 0.9: H_33", check.solve(toy(0), 1, 0.71).H[2, 2], "=", 1
    )


@check_support_change.add_control
def show_no_change_below_threshold(check: Check) -> None:
    check.assert_close("rho = 0.699: H and Pi", check.solve(toy(0), 1, 0.699).H, pca(toy(0), 1))


@define_claim(
    "lcc.norm",
    "The norm in (LCC) is that of the longest row of Sigma[J^c, J], which is what bounds (24).",
    iter_planted_instances,
)
def check_lcc_row_norm(check: Check, instance: Instance) -> None:
    population = instance.population
    check.require_hypotheses(
        instance.holds(*THEOREM_1_HYPOTHESES), population.alpha < 1 - ROUNDING_TOL
    )
    norm = (1 - population.alpha) * population.gap / (8 * population.s)
    rotation_offset = check.build_witness(instance).Q - np.eye(population.s)
    check.assert_relation(
        "(Q - I) Sigma[J, J^c]",
        np.abs(rotation_offset @ population.cross.T).max(),
        "<=",
        np.linalg.norm(rotation_offset) * norm,
        0,
    )
    rows = [
        math.hypot(*population.Sigma[j, population.J])
        for j in range(population.p)
        if j not in population.J
    ]
    check.assert_relation("norm against the longest row", norm, "=", max(rows), ROUNDING_TOL)


@check_lcc_row_norm.add_control
def show_column_norm_insufficient(check: Check) -> None:
    cross, unit = Population(toy(0.02), 1).cross, np.array([1, -1]) / 2**0.5
    label = "toy: a unit vector's product with the row, against the longest column"
    check.assert_relation(label, (cross @ unit).max(), ">", np.linalg.norm(cross, axis=0).max())
