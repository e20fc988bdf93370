"""The dense factorizations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fps_admm.linalg import dense

SIZES = [1, 30]


def make_matrices(size, dtype=float):
    """Return an indefinite and a positive definite matrix."""
    A, B = np.random.default_rng(size).standard_normal((2, size, size))
    return (A + A.T).astype(dtype), (B @ B.T + np.eye(size)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [0, *SIZES])
def test_eigenpairs_are_descending_and_accurate_to_float64(size, dtype):
    A, B = make_matrices(size, dtype)
    for (values, V), metric in (
        (dense.compute_eigenpairs(A), np.eye(size)),
        (dense.compute_generalized_eigenpairs(A, B), B),
    ):
        assert (np.diff(values) <= 0).all()
        assert_allclose(V.T @ metric @ V, np.eye(size), atol=1e-12)
        assert_allclose(A @ V, metric @ V * values, atol=1e-11)


@pytest.mark.parametrize("size", SIZES)
def test_cholesky_routines_invert_definite_matrix_and_reject_others(size):
    B = make_matrices(size)[1]
    inverse = dense.invert_cholesky_factor(B)
    assert_allclose(inverse @ B @ inverse.T, np.eye(size), atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError):
        dense.invert_cholesky_factor(-B)
    with pytest.raises(np.linalg.LinAlgError):
        dense.compute_generalized_eigenpairs(B, -B)
