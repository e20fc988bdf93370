"""The API for a reader's own matrices, against closed forms."""

import math

import numpy as np
import pytest

import fps_cvx
from verification.models import (
    Inequality,
    Instance,
    Population,
    autoregressive,
    gaussian_covariance,
    l0_estimator,
    limited_correlation,
    pca,
    sample_covariance,
    spiked,
    toy,
    witness,
)


def test_toy_conditions_match_closed_form():
    instance = Instance(toy(0.02), toy(0.02) + 0.001, 1, 0.004)
    gap = 1.15 - math.sqrt(0.2025 + 2 * 0.02**2)
    L = 16 * math.sqrt(2) * 0.02 / gap
    assert list(instance.population.J) == [0, 1]
    assert instance.conditions["(6)"].margin == pytest.approx(1 - 0.25 - L)
    assert instance.conditions["(8)"].margin == pytest.approx(0.5**0.5 - 0.032 / gap)
    assert instance.conditions["(9)"].margin == pytest.approx(0.8 - 0.008)
    assert instance.rho_range() == pytest.approx((0.001 / (1 - L), gap**2 / (8 * (gap + 13.6))))
    assert instance.guarantee == "exact"


@pytest.mark.parametrize("repaired", [False, True])
def test_rho_range_matches_conditions(repaired):
    Sigma = limited_correlation(8, [1, 1, 0.02], 3, 0.5)
    S, eq7_name = Sigma + 1e-4, "(7')" if repaired else "(7)"
    low, high = Instance(Sigma, S, 1, 1).rho_range(repaired=repaired, exact=True)
    for rho in np.outer([low, high], [0.999, 1.001]).flat:
        instance = Instance(Sigma, S, 1, rho)
        covered = instance.holds("(6)", eq7_name) and (
            instance.holds("(8)") or instance.holds("(9)")
        )
        assert covered == (low <= rho < high)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_conditions_are_scale_and_permutation_invariant(unit):
    Sigma = limited_correlation(9, [[1, 1], [1, -1], [1, 0]], [4, 3], 0.4)
    order = np.random.default_rng(0).permutation(9)
    instance = Instance(Sigma, Sigma + 1e-3, 2, 0.005)
    permuted = unit * Sigma[np.ix_(order, order)]
    transformed = Instance(permuted, permuted + unit * 1e-3, 2, unit * 0.005)
    assert sorted(order[transformed.population.J]) == [0, 1, 2]
    assert [transformed.holds(name) for name in instance.conditions] == [
        instance.holds(name) for name in instance.conditions
    ]
    assert witness(transformed).valid


def test_indefinite_counterexample_has_no_guarantee():
    Sigma = toy(0) - 1.78 * np.eye(3)
    instance = Instance(Sigma, Sigma, 1, 0.8)
    assert instance.holds("(SPS)", "(6)", "(7)")
    assert instance.guarantee == "none"
    assert instance.rho_range()[1] < 0.7


def test_zero_eigengap_has_no_witness():
    instance = Instance(np.eye(3), np.eye(3), 1, 0.1)
    assert not instance.holds("(SPS)")
    assert instance.rho_range() is None
    assert "no rho" in str(instance)
    with pytest.raises(ValueError, match="SPS"):
        witness(instance)


def test_dense_subspace_has_full_support():
    Sigma = autoregressive(5, 0.5)
    instance = Instance(Sigma, Sigma, 1, 1e-4)
    assert instance.population.s == 5
    assert witness(instance).valid


def test_support_includes_tiny_loading():
    assert list(Population(spiked(4, [1, 1, 1e-8], 2), 1).J) == [0, 1, 2]


def test_witness_can_be_valid_without_guarantee():
    instance = Instance(toy(0.02), toy(0.02), 1, 0.3)
    candidate = witness(instance)
    assert instance.guarantee == "none"
    assert candidate.valid
    assert fps_cvx.certify(instance.S, 1, 0.3, candidate.H, candidate.Z).unique


def test_required_n_is_minimal():
    population = Population(toy(0.02), 1)
    n = population.required_n(sigma=4)
    assert n == math.ceil(math.log(3) * (4 / (population.alpha * population.rho_max)) ** 2)
    assert population.conditions(n, 4)["(11)"].holds
    assert not population.conditions(n - 1, 4)["(11)"].holds


@pytest.mark.parametrize("sampler", [gaussian_covariance, sample_covariance])
def test_samples_are_centred_and_divided_by_n(sampler):
    Sigma, rng = autoregressive(2, 0.5), np.random.default_rng(0)
    mean = np.mean([sampler(Sigma, 4, rng) for _ in range(2000)], axis=0)
    assert mean == pytest.approx(0.75 * Sigma, abs=0.06)  # Four standard errors.


def test_l0_estimator_finds_low_variance_block():
    assert l0_estimator(toy(0.02), 1, 2) == pytest.approx(pca(toy(0), 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Population(toy(0), 3), "k must be below"),
        (lambda: Population(toy(0), 1.5), "whole number"),
        (lambda: Population([[1, 2], [0, 1]], 1), "Sigma must be symmetric"),
        (lambda: Instance(toy(0), np.eye(2), 1, 0.1), "Sigma's shape"),
        (lambda: Instance(toy(0), toy(0), 1, 0), "rho must be above 0"),
        (lambda: Population(toy(0.1), 1).required_n(), "LCC"),
        (lambda: limited_correlation(3, [1, 1, 1], 3, 0.5), "k < s < p"),
        (lambda: l0_estimator(np.eye(60), 1, 10), "sets"),
        (lambda: l0_estimator(np.eye(4), 3, 2), "k <= s"),
        (lambda: pca(np.eye(3), 0), "k must"),
        (lambda: spiked(2, [1, 1, 1], 3), "rows"),
        (lambda: gaussian_covariance(-np.eye(2), 9, np.random.default_rng(0)), "semidefinite"),
    ],
)
def test_invalid_input_error_names_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("inequality", "text"),
    [
        (Inequality(1 / 3, "<", 1), "0.3333 < 1"),
        (Inequality(0.999999, "<", 1), "0.999999 < 1"),
        (Inequality(1 + 1e-9, "=", 1, 1e-6), "1 = 1"),
        (Inequality(1 + 1e-5, "=", 1, 1e-6), "1.00001 = 1"),
        (Inequality(2e-15, "<=", 0, 1e-10), "2e-15 <= 0 +- 1e-10"),
    ],
)
def test_inequality_text_has_enough_digits(inequality, text):
    assert str(inequality) == text


@pytest.mark.parametrize("relation", ["<", "<=", "=", ">=", ">"])
def test_inequality_with_nan_is_false(relation):
    assert not Inequality(math.nan, relation, 0.0, 1.0).holds
    assert Inequality(1.0, relation, 1.0).holds == ("=" in relation)
