"""Interval arithmetic, against exact rational arithmetic."""

import math
import operator
import sys
from fractions import Fraction

import numpy as np
import pytest

from fps_cvx.intervals import IntervalArray, ProofError, bound_frobenius_norm, round_down, round_up
from verification.claims.exact import count_eigenvalues_above, to_fractions


def sample_interval(rng, exponent, size=4):
    """Return an interval, and one of its corners as fractions."""
    midpoint = np.ldexp(rng.standard_normal((size, size)), exponent + rng.integers(-20, 20, size))
    radius = np.abs(midpoint) * rng.choice([0, 0, 1e-16, 3]) * rng.random((size, size))
    corner = to_fractions(midpoint) + to_fractions(radius * rng.choice([-1, 1], (size, size)))
    return IntervalArray(midpoint, radius), corner


def assert_contains(interval, values):
    assert (abs(values - to_fractions(interval.midpoint)) <= to_fractions(interval.radius)).all()
    assert (to_fractions(interval.lower) <= values).all()
    assert (values <= to_fractions(interval.upper)).all()
    assert (abs(values) <= to_fractions(interval.magnitude)).all()


def assert_contains_eigenvalues(eigenvalues, A):
    for index, (lower, upper) in enumerate(zip(eigenvalues.lower, eigenvalues.upper, strict=True)):
        assert count_eigenvalues_above(A, Fraction(upper)) <= index
        assert count_eigenvalues_above(A, Fraction(lower)) > index


@pytest.mark.parametrize("exponents", [(0, 0), (400, 400), (-530, -530), (-1060, 900)])
def test_operations_contain_exact_results(exponents):
    rng = np.random.default_rng(0)
    for _ in range(12):
        (a, exact_a), (b, exact_b) = (sample_interval(rng, exponent) for exponent in exponents)
        for operation in (operator.add, operator.sub, operator.mul):
            assert_contains(operation(a, b), operation(exact_a, exact_b))
        assert_contains(a @ b.midpoint, exact_a @ to_fractions(b.midpoint))
        assert_contains(a.symmetrize_matrix(), (exact_a + exact_a.T) / 2)
        lower, upper = a.bound_sum()
        assert lower <= exact_a.sum() <= upper
        assert Fraction(bound_frobenius_norm(a.magnitude)) ** 2 >= (exact_a**2).sum()


def test_product_bound_covers_accumulated_rounding():
    # Each addition to an accumulator that holds 1 loses its term, whatever the vector width.
    row = np.r_[np.ones(64), np.full(4000, 2.0**-53)][None]
    product = IntervalArray.from_exact(row) @ np.ones((row.size, 1))
    assert_contains(product, to_fractions(row).sum(keepdims=True))


@pytest.mark.parametrize("eigensolver_error", [0, 1e-9, 1e-2])
def test_eigenvalue_bounds_do_not_trust_the_eigensolver(monkeypatch, eigensolver_error):
    rng, eigh = np.random.default_rng(0), np.linalg.eigh

    def compute_perturbed_eigenpairs(A):
        g, V = eigh(A)
        # Scaled vectors with rescaled values leave no residual, and are not orthonormal.
        scale, center = 1 + eigensolver_error, np.median(g)
        noise = rng.choice([0, eigensolver_error]) * rng.standard_normal(V.shape)
        return center + (g - center) / scale**2, scale * V + noise

    monkeypatch.setattr(np.linalg, "eigh", compute_perturbed_eigenpairs)
    for A in [np.ones((5, 5)), *rng.standard_normal((4, 5, 5))]:
        eigenvalues = IntervalArray.from_exact(A + A.T).bound_eigenvalues()
        assert_contains_eigenvalues(eigenvalues, to_fractions(A + A.T))
        assert eigenvalues.radius.max() < 1e-12 + 300 * eigensolver_error


def test_eigenvalue_bounds_cover_every_matrix_in_the_interval():
    eigenvalues = IntervalArray(np.zeros((3, 3)), np.ones((3, 3))).bound_eigenvalues()
    for sign in (1, -1):
        assert_contains_eigenvalues(eigenvalues, to_fractions(np.full((3, 3), sign)))


def test_overflow_raises_proof_error():
    large = IntervalArray.from_exact([1e200])
    with np.errstate(all="ignore"), pytest.raises(ProofError, match="not finite"):
        large * large


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Fraction(1, 4), (0.25, 0.25)),
        (Fraction(1, 10), (math.nextafter(0.1, 0), 0.1)),
        (Fraction(1, 10**400), (0.0, 5e-324)),
        (Fraction(10**400), (sys.float_info.max, math.inf)),
        (Fraction(-(10**400)), (-math.inf, -sys.float_info.max)),
    ],
)
def test_fractions_round_outward(value, expected):
    assert (round_down(value), round_up(value)) == expected
