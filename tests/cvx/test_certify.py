"""The certificate, on pairs in closed form."""

import numpy as np
import pytest

from fps_cvx import certify

S = np.array([[0.9, 0.8, 0.0], [0.8, 0.9, 0.0], [0.0, 0.0, 1.0]])
PAIR = np.array([[0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.0, 0.0, 0.0]])
THIRD = np.diag([0.0, 0.0, 1.0])
Z = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])


def test_optimal_pair_is_certified():
    certificate = certify(S, 1, 0.5, PAIR, Z)
    assert (certificate.objective, certificate.upper, certificate.gap) == pytest.approx(
        (0.7, 0.7, 0)
    )
    assert (certificate.feasible, certificate.optimal, certificate.unique) == (True, True, True)


@pytest.mark.parametrize(
    ("H", "dual", "sign", "spectral"), [(THIRD, Z, 0, 0.2), (PAIR, Z / 2, 0.25, 0)]
)
def test_residuals_separate_kkt_conditions(H, dual, sign, spectral):
    certificate = certify(S, 1, 0.5, H, dual)
    assert (certificate.sign_residual, certificate.spectral_residual) == pytest.approx(
        (sign, spectral)
    )
    assert certificate.gap == pytest.approx(sign + spectral)
    assert (certificate.feasible, certificate.optimal, certificate.unique) == (True, False, False)


@pytest.mark.parametrize(
    ("H", "dual", "options"),
    [
        (1.1 * PAIR, Z, {}),
        (PAIR + 0.1 * Z, Z, {}),
        (PAIR + 0.01 * np.triu(Z), Z, {}),
        (PAIR, 1.1 * Z, {}),
        (PAIR, np.triu(Z), {}),
        (PAIR, Z + 0.1 * np.eye(3), {}),
        (PAIR, Z, {"radius": 1.5}),
        (PAIR, Z, {"support": [0, 2]}),
    ],
)
def test_infeasible_pair_has_infinite_gap(H, dual, options):
    certificate = certify(S, 1, 0.5, H, dual, **options)
    assert (certificate.feasible, certificate.optimal, certificate.gap) == (False, False, np.inf)
    assert certificate.objective <= certificate.upper + 1e-12


@pytest.mark.parametrize("H", [PAIR, THIRD, (PAIR + THIRD) / 2])
def test_tied_solution_is_not_unique(H):
    certificate = certify(S, 1, 0.7, H, Z)
    assert (certificate.optimal, certificate.unique) == (True, False)


@pytest.mark.parametrize("options", [{"tau": 0.1}, {"radius": 1.5}])
def test_tau_or_radius_makes_midpoint_unique(options):
    assert certify(S, 1, 0.7, (PAIR + THIRD) / 2, Z, **options).unique
    assert not certify(S, 1, 0.7, THIRD, Z, **options).optimal


def test_support_restricts_dual_bound():
    assert certify(S, 1, 0.75, PAIR, Z, support=[0, 1]).optimal
    assert certify(S, 1, 0.75, PAIR, Z).gap == pytest.approx(0.05)


def test_zero_pattern_implies_uniqueness_without_eigengap():
    C = np.array([[0, 1, 0, -1], [1, 0, 1, 0], [0, 1, 0, 1], [-1, 0, 1, 0]])
    assert certify(2 * np.eye(4) + C, 1, 0.4, (np.eye(4) + C / np.sqrt(2)) / 4, C).unique


def test_tie_with_nearby_eigenvalue_is_not_unique():
    # Two equal pairs tie. A dual error of 3e-7 rotates the first towards a third variable.
    S, dual = np.zeros((6, 6)), np.zeros((6, 6))
    S[:2, :2] = S[2:4, 2:4] = [[0, 1.5], [1.5, 0]]
    dual[0, 1] = dual[1, 0] = dual[2, 3] = dual[3, 2] = 1.0
    S[4, 4], S[5, 5] = 0.999, -1.0
    dual[4, 0] = dual[0, 4] = 3e-7
    certificate = certify(S, 1, 0.5, np.pad(PAIR, (0, 3)), dual)
    assert (certificate.optimal, certificate.unique) == (True, False)


@pytest.mark.parametrize("cross_dual", [0.0, 0.3, -0.7])
def test_tie_between_equal_blocks_is_not_unique_with_radius(cross_dual):
    S, dual = np.kron(np.eye(2), [[0, 1.5], [1.5, 0]]), np.kron(np.eye(2), [[0, 1], [1, 0.0]])
    S[:2, 2:] = S[2:, :2] = 0.5 * cross_dual + 1e-15  # The dual cancels this.
    dual[:2, 2:] = dual[2:, :2] = cross_dual
    dual[0, 3] = dual[3, 0] = cross_dual - 2e-15
    H = np.kron(np.eye(2), PAIR[:2, :2]) / 2
    certificate = certify(S + np.diag([0, 0, 2e-15, 2e-15]), 1, 0.5, H, dual, radius=2)
    assert (certificate.optimal, certificate.unique) == (True, False)


def test_invalid_input_error_names_parameter():
    with pytest.raises(ValueError, match="H must have the shape of S"):
        certify(S, 1, 0.5, np.eye(2), Z)
    with pytest.raises(ValueError, match="Z must be finite"):
        certify(S, 1, 0.5, PAIR, Z * np.nan)
