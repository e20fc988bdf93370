"""The bound on the distance to every optimum, and the variables that it proves selected."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import fps_cvx
from fps_cvx import certify, certify_solution

S = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])
PAIR = np.array([[0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.0, 0.0, 0.0]])
THIRD = np.diag([0.0, 0.0, 1.0])
Z = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
OPTIONS = [
    {},
    {"tau": 0.3},
    {"tau": 1e-9},
    {"radius": 3.0},
    {"support": [0, 1, 3, 4]},
    {"weights": [0.0, 0.5, 1.0, 1.0, 2.0, 1.5]},
    {"groups": [0, 0, 1, 2, 2, 2]},
]

both_modes = pytest.mark.parametrize("rigorous", [False, True])


def solve_tightly(S, k, rho, options):
    with warnings.catch_warnings(action="ignore", category=fps_cvx.TieWarning):
        if "radius" in options:
            return fps_cvx.solve_constrained(S, k, options["radius"], tol=1e-10)
        return fps_cvx.solve(S, k, rho, tol=1e-10, **options)


@given(st.sampled_from(OPTIONS), st.sampled_from([0.5, 1, 1.5, 2]), st.integers(0, 10**6))
def test_bound_covers_distance_to_cvxpy_solution(options, k, seed):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((6, 6))
    optimum = solve_tightly(A + A.T, k, rng.uniform(0.1, 1), options)
    certificate = certify_solution(A + A.T, optimum, rigorous=True)
    assert set(certificate.proved_support) <= set(optimum.support)
    assume(certificate.distance_bound < 1e-3)
    for noise in (1e-3, 0.3):
        E = noise * rng.standard_normal((6, 6))
        # A nearby problem's optimum has the smallest gap for its distance. The other is infeasible.
        nearby = solve_tightly(A + A.T + E + E.T, k, optimum.rho, options)
        for H in (nearby.H, optimum.H + E):
            for rigorous in (False, True):
                certificate = certify(
                    A + A.T, k, optimum.rho, H, optimum.Z, rigorous=rigorous, **options
                )
                # The tolerance is for the error of CVXPY's own solution.
                assert np.linalg.norm(H - optimum.H) - 1e-7 <= certificate.distance_bound < math.inf
                assert set(certificate.proved_support) <= set(optimum.support)


@both_modes
@pytest.mark.parametrize(("k", "second_eigenvalue"), [(1, 0), (0.25, 0), (1.25, 9), (1.75, 9)])
def test_eigengap_bound_is_twice_the_distance_of_a_rotation(rigorous, k, second_eigenvalue):
    # Each of the bound's two terms is attained by a rotation within the smallest eigengap.
    A = np.diag([10.0, second_eigenvalue, -100])
    optimum, rotation = np.diag(np.clip(k - np.arange(3), 0, 1)), np.eye(3)
    rotation[:2, :2] = [[0.96, -0.28], [0.28, 0.96]]
    H = rotation @ optimum @ rotation.T
    certificate = certify(A, k, 0, H, np.zeros((3, 3)), rigorous=rigorous)
    assert certificate.distance_bound == pytest.approx(2 * np.linalg.norm(H - optimum))


@both_modes
def test_ridge_bound_is_attained(rigorous):
    H = np.diag([0.7, 0.3])
    certificate = certify(np.eye(2), 1, 0, H, np.zeros((2, 2)), tau=2, rigorous=rigorous)
    assert certificate.distance_bound == pytest.approx(np.linalg.norm(H - np.eye(2) / 2))


@both_modes
@pytest.mark.parametrize("H", [PAIR, THIRD, (PAIR + THIRD) / 2])
def test_tie_has_infinite_bound_and_no_proved_variable(rigorous, H):
    certificate = certify(S, 1, 0.7, H, Z, rigorous=rigorous)
    assert (certificate.distance_bound, certificate.proved_support) == (math.inf, ())


@both_modes
def test_untied_component_is_proved_despite_tie(rigorous):
    # After the reversal, variables 1 and 2 form the first component, and 3 to 5 tie for the second.
    A, H, dual = np.pad(S, (0, 3)), np.pad(THIRD, (0, 3)), np.pad(Z, (0, 3))
    A[3:5, 3:5], H[3:5, 3:5], dual[3:5, 3:5] = 2.0, 0.5, Z[:2, :2]
    A, H, dual = (matrix[::-1, ::-1] for matrix in (A, H, dual))
    certificate = certify(A, 2, 0.7, H, dual, support=range(1, 6), rigorous=rigorous)
    assert (certificate.distance_bound, certificate.proved_support) == (math.inf, (1, 2))


@both_modes
@pytest.mark.parametrize("tau", [0, 0.05])
def test_dual_error_proves_no_variable_that_optimum_omits(rigorous, tau):
    # The optimum omits variable 2, on which the leading eigenvector of S - rho*dual is nonzero.
    A = S + 0.1 * np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])
    for cross_dual in np.linspace(-1, 1, 9):
        dual = Z + cross_dual * np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])
        certificate = certify(A, 1, 0.2, PAIR, dual, tau=tau, rigorous=rigorous)
        assert 2 not in certificate.proved_support
        if cross_dual == 0.5:
            assert certificate.proved_support == (0, 1)


@both_modes
def test_gap_that_rounds_to_zero_does_not_imply_zero_distance(rigorous):
    v = np.array([1, 5e-9])
    certificate = certify(
        np.diag([2, 1]), 1, 0, np.outer(v, v), np.zeros((2, 2)), rigorous=rigorous
    )
    assert math.sqrt(2) * 5e-9 <= certificate.distance_bound < 1e-6
    assert certificate.proved_support == (0,)


@both_modes
def test_spurious_variable_is_not_proved(rigorous):
    certificate = certify(S, 1, 0.5, 0.99 * PAIR + 0.01 * THIRD, Z, rigorous=rigorous)
    assert certificate.proved_support == (0, 1)


@both_modes
def test_restricted_bound_includes_entries_outside_support(rigorous):
    certificate = certify(S, 1, 0.5, PAIR + THIRD / 4, Z, support=[0, 1], rigorous=rigorous)
    assert certificate.distance_bound == pytest.approx(0.25, abs=1e-5)
    assert certificate.proved_support == (0, 1)


@both_modes
def test_full_trace_has_one_feasible_point(rigorous):
    certificate = certify(np.eye(3), 3, 0.1, np.eye(3), Z, rigorous=rigorous)
    assert certificate.distance_bound < 1e-14
    assert certificate.proved_support == (0, 1, 2)
