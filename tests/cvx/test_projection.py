import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fps_admm import project_fantope
from verification.hard_inputs import MATRIX_GENERATORS


@given(
    st.sampled_from(MATRIX_GENERATORS), st.integers(2, 8), st.floats(0.02, 1), st.integers(0, 10**6)
)
def test_projection_matches_cvxpy_definition(kind, p, trace_fraction, seed):
    A, k = kind(np.random.default_rng(seed), p), trace_fraction * p
    A *= 3 / (np.abs(A).max() or 1.0)
    H = cp.Variable((p, p), symmetric=True)
    fantope = [H >> 0, np.eye(p) - H >> 0, cp.trace(H) == k]
    cp.Problem(cp.Minimize(cp.sum_squares(H - A)), fantope).solve("SCS", eps=1e-9)
    np.testing.assert_allclose(project_fantope(A, k), H.value, atol=1e-6)


@pytest.mark.parametrize(
    ("g", "k", "weights"),
    [
        ([0.3, 0.2, 0.1], 1, [13 / 30, 10 / 30, 7 / 30]),  # The shift is negative.
        ([5, 5, 5, 5], 1, [0.25] * 4),
        ([1e18, 1e18, 0], 1.5, [0.75, 0.75, 0]),  # One unit is below the rounding of g.
        ([-3, 9, 4], 3, [1, 1, 1]),
    ],
)
def test_projection_matches_closed_form(g, k, weights):
    np.testing.assert_allclose(project_fantope(np.diag(g), k), np.diag(weights), atol=1e-14)


def test_invalid_input_error_names_parameter():
    with pytest.raises(ValueError, match="A must be symmetric"):
        project_fantope([[1, 2], [0, 1]], 1)
    with pytest.raises(ValueError, match=r"k must be in \(0, 2\]"):
        project_fantope(np.eye(2), 3)
