import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fps_admm.covariance.products import compute_cross_products, multiply_with_kernel


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("shape", [(1, 5), (7, 1), (40, 300), (700, 9000)])
def test_kernel_matches_scipy_for_any_thread_count(layout, shape):
    rng = np.random.default_rng(0)
    A = sparse.random_array(shape, density=0.05 if shape[0] > 9 else 0.6, format=layout, rng=rng)
    B = sparse.random_array((23, shape[1]), density=0.1, format=layout, dtype=np.float32, rng=rng)
    for right in (A, B):
        product = multiply_with_kernel(A, right, thread_count=1)
        assert_allclose(product, (A @ right.T).toarray(), atol=1e-12)
        assert_array_equal(multiply_with_kernel(A, right, thread_count=3), product)


def test_kernel_accepts_unsorted_and_duplicate_indices():
    A = sparse.csc_array(([1.0, 2.0, 3.0, 4.0], [2, 0, 2, 1], [0, 3, 4]), shape=(3, 2))
    expected = A.toarray() @ A.toarray().T
    assert_array_equal(multiply_with_kernel(A, A, thread_count=1), expected)
    assert_array_equal(A.toarray() @ A.toarray().T, expected)


def test_long_sparse_matrix_is_densified_in_batches():
    A = sparse.random_array((50, 100_000), density=0.2, format="csr", rng=0)
    assert_allclose(compute_cross_products(A, A), (A @ A.T).toarray())
    assert_allclose(compute_cross_products(A, A[:5]), (A @ A[:5].T).toarray())
