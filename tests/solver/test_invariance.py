"""Changes of S that change the solution in a known way."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verification.hard_inputs import make_factors

seeds = st.integers(0, 10**6)


def solve_accurately(admm, S, rho, tau):
    return admm.solve(S, 2, rho, tau=tau, tol=1e-10)


@settings(max_examples=3)
@given(
    seed=seeds,
    scale=st.sampled_from([1e-120, 0.3, 1e120]),
    shift=st.sampled_from([0.0, -40.0, 1e4]),
)
def test_permutation_signs_scale_and_shift(admm, seed, scale, shift):
    rng = np.random.default_rng(seed)
    S = make_factors(rng, 18)
    rho, tau = np.median(np.abs(S)), 0.1 * np.abs(S).max()  # With tau > 0, H is unique.
    P = np.eye(18)[rng.permutation(18)] * rng.choice([-1, 1], 18)
    plain = solve_accurately(admm, S, rho, tau)
    transformed = solve_accurately(
        admm, scale * (P @ S @ P.T + shift * np.eye(18)), scale * rho, scale * tau
    )
    np.testing.assert_allclose(transformed.H, P @ plain.H @ P.T, atol=2e-4)  # The root of the gap.
    assert transformed.objective / scale - 2 * shift == pytest.approx(plain.objective, abs=1e-7)


@pytest.mark.filterwarnings("ignore::fps_cvx.TieWarning")
@settings(max_examples=10)
@given(seed=seeds)
def test_tol_is_invariant_to_scale_and_shift(admm, seed):
    S = (
        np.round(make_factors(np.random.default_rng(seed), 18) * 2**20) / 2**20
    )  # So both are exact.
    rho = np.median(np.abs(S))
    plain, transformed = (
        admm.solve(S, 2, rho),
        admm.solve(64 * S + 1024 * np.eye(18), 2, 64 * rho),
    )
    assert (transformed.n_iter, transformed.gap) == (plain.n_iter, 64 * plain.gap)


def test_solve_is_deterministic_and_accepts_read_only_input(admm):
    S, support = make_factors(np.random.default_rng(0), 40), np.arange(35)[::-1]
    S.flags.writeable = support.flags.writeable = False
    first, second = (admm.solve(S, 3, np.median(np.abs(S)), support=support) for _ in "12")
    assert first.n_iter > 0
    np.testing.assert_array_equal(first.H, second.H)
    np.testing.assert_array_equal(first.Z, second.Z)
