"""The slides' last open item: group and row penalties."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np
from scipy.linalg import hadamard

from fps_admm.solver import reference
from fps_cvx import Solution
from fps_cvx.conic import solve_problem
from fps_cvx.penalties import RowNorm
from fps_cvx.problem import Problem

from ..models import Population, gaussian_covariance, spiked
from ..models.samplers import compute_noise_rate
from .check import COARSE_SOLVER_TOL, Check, Curve
from .claim import Plot, define_claim, make_fixed_family

VARIABLE_COUNT, SUPPORT_SIZE, GROUP_SIZE = (
    32,
    8,
    4,
)  # The variables, the relevant ones, and those in a group.
TRUE_GROUPS = np.arange(VARIABLE_COUNT) // GROUP_SIZE
WRONG_GROUPS = np.arange(VARIABLE_COUNT) % (
    VARIABLE_COUNT // GROUP_SIZE
)  # Each has one relevant variable.
# In units of sqrt(log p/n). A row's noise is that of its s entries together, so it needs more.
RHO_FACTORS, ROW_RHO_FACTORS = np.geomspace(3.6, 0.6, 9), np.geomspace(18, 3, 9)
ROW_MAX_ITER = 600
MIN_SELECTED_ROW_NORM = (
    10 * COARSE_SOLVER_TOL
)  # The least norm of a selected row, as in the conic solver.


def make_population(k: int) -> Population:
    """Return k equal spikes, on which each relevant variable has a variance of 1.5."""
    return Population(
        spiked(
            VARIABLE_COUNT, hadamard(SUPPORT_SIZE)[:, [0, 1, 2, 4][:k]], [SUPPORT_SIZE / 2 / k] * k
        ),
        k,
    )


def solve_row_penalty(
    sample: np.ndarray,
    k: int,
    rho: float,
    tol: float = COARSE_SOLVER_TOL,
    max_iter: int = ROW_MAX_ITER,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the reference ADMM's H under the row penalty, and its support."""
    problem = Problem(k, rho, penalty=RowNorm())
    H, sparse, _ = reference.solve(sample, problem, 4 * rho, tol=tol, max_iter=max_iter)
    return H, np.flatnonzero(np.linalg.norm(sparse, axis=1) > MIN_SELECTED_ROW_NORM)


def simulate_recovery(check: Check, population: Population, n: int) -> dict[str, bool]:
    """Return, for one sample and each penalty, whether some rho on its grid gives the support J."""
    sample, unit = (
        gaussian_covariance(population.Sigma, n, check.rng),
        compute_noise_rate(VARIABLE_COUNT, n),
    )

    def iter_path(groups: np.ndarray | None) -> Iterator[Solution]:
        return (
            check.solve(sample, population.k, rho, groups=groups, tol=COARSE_SOLVER_TOL)
            for rho in RHO_FACTORS * unit
        )

    def has_exact_support(supports: Iterable[np.ndarray]) -> bool:
        """Follow a path from its largest rho, until it has more than s variables."""
        small_supports = takewhile(lambda support: len(support) <= SUPPORT_SIZE, supports)
        return any(np.array_equal(np.sort(support), population.J) for support in small_supports)

    wrong_group_path = list(iter_path(WRONG_GROUPS))
    return {
        "l1": has_exact_support(solution.support for solution in iter_path(None)),
        "true groups": has_exact_support(solution.support for solution in iter_path(TRUE_GROUPS)),
        "row penalty": has_exact_support(
            solve_row_penalty(sample, population.k, rho)[1] for rho in ROW_RHO_FACTORS * unit
        ),
        "wrong groups": has_exact_support(solution.support for solution in wrong_group_path),
        "wrong groups, cut to s": has_exact_support(
            np.argsort(solution.leverage)[-SUPPORT_SIZE:] for solution in wrong_group_path
        ),
    }


@define_claim(
    "ongoing.rows",
    "Under the row penalty, the reference ADMM and CVXPY find the same H, with rows that are zero.",
    make_fixed_family((1, 0.5), (2, 0.4)),
)
def check_row_penalty(check: Check, k: int, rho: float) -> None:
    Sigma = spiked(8, hadamard(4)[:, :k], [3] * k)
    sample = gaussian_covariance(Sigma, 2000, check.rng)
    H, support = solve_row_penalty(sample, k, rho, 1e-12, 5000)
    reference_solution = solve_problem(sample, Problem(k, rho, penalty=RowNorm()), 1e-10, "scs")
    check.assert_close("the two solutions", H, reference_solution.H)
    check.assert_true("the support is J", np.array_equal(support, range(4)))


@check_row_penalty.add_control
def show_false_positives_at_small_rho(check: Check) -> None:
    sample = gaussian_covariance(spiked(8, np.ones(4), 3), 50, check.rng)
    support = solve_row_penalty(sample, 1, 0.1, 1e-10, 5000)[1]
    check.assert_relation("n = 50, and rho below the noise: variables", len(support), ">", 4)


@define_claim(
    "ongoing.groups",
    "True groups recover J from fewer rows than l1 or the row penalty, which does as well as l1 or "
    "better. Groups that straddle J never recover it.",
    lambda rng, full: [(1,), (4,)] if full else [(4,)],
    random=True,
    plot=Plot(
        "Recovery under other penalties",
        "sample size n",
        "P(some rho gives the support J)",
        None,
        "Gaussian rows, p = 32, s = 8, and k equal spikes that give each relevant variable a "
        "variance of 1.5. Each penalty has nine values of rho. J is two of the eight true groups, "
        "while each wrong group has one variable of J and three others. A group enters whole, so "
        "wrong groups can give J only if cut to the s variables of largest leverage. Without "
        "--full there are only two sample sizes, too few to separate l1 from the row penalty.",
    ),
)
def check_recovery_rates(check: Check, k: int) -> None:
    population = make_population(k)
    grid = [20, 40, 80, 160, 320, 640] if check.full else [60, 1280]
    draws = [
        [simulate_recovery(check, population, n) for _ in range(check.select_size(7, 30))]
        for n in grid
    ]
    recoveries = {
        name: np.array([[solution[name] for solution in at_n] for at_n in draws])
        for name in draws[0][0]
    }
    for name in ("l1", "true groups", "row penalty"):
        check.assert_probability_above(
            f"{name}, at the largest n: support is J", recoveries[name][-1], 0.5
        )
    l1_rate, true_group_rate, row_rate = (
        recoveries[name].mean() for name in ("l1", "true groups", "row penalty")
    )
    check.assert_relation(
        "over all n: true groups' recovery against the others'",
        true_group_rate,
        ">",
        max(l1_rate, row_rate),
    )
    check.assert_relation(
        "over all n: the row penalty's against l1's", row_rate, ">=", l1_rate, 0.15
    )  # Monte Carlo error.
    check.assert_relation("wrong groups' recovery", recoveries["wrong groups"].mean(), "=", 0, 0)
    for name, events in recoveries.items():
        check.curves.append(Curve(name, grid, events.mean(axis=1), panel=f"k = {k}"))
