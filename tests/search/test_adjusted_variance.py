import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fps_admm.search.adjusted_variance import compute_adjusted_variances


def test_adjusted_variances_match_qr_decomposition():
    scores = np.random.default_rng(0).standard_normal((30, 5)) * [1e-8, 1, 1e8, 2, 3]
    expected = np.linalg.qr(scores).R.diagonal() ** 2
    assert_allclose(compute_adjusted_variances(scores.T @ scores), expected)


@pytest.mark.parametrize("seed", range(5))
def test_dependent_scores_have_zero_adjusted_variance(seed):
    a, b, c = np.random.default_rng(seed).standard_normal((3, 30))
    scores = np.column_stack([0 * a, a, 0.3 * a, b, a - 0.7 * b, c])
    expected = np.zeros(6)
    expected[[1, 3, 5]] = np.linalg.qr(np.column_stack([a, b, c])).R.diagonal() ** 2
    assert_allclose(compute_adjusted_variances(scores.T @ scores), expected)


@pytest.mark.parametrize(
    ("variances", "expected"), [([], []), ([0.0, 0.0], [0, 0]), ([-1.0, 4.0], [0, 4])]
)
def test_nonpositive_variances_are_skipped(variances, expected):
    assert_array_equal(compute_adjusted_variances(np.diag(variances)), expected)
