"""Every implementation of the matrix interface agrees with the array that it represents."""

import numpy as np
import pytest

from fps_admm.linalg.gram import GramMatrix
from fps_admm.linalg.matrix import DenseMatrix, LinearCombination
from fps_admm.linalg.scan import TileScan
from fps_admm.solver import Solver
from fps_admm.solver.settings import Settings
from fps_cvx import certify

P = 60


class RowGram(GramMatrix):
    def __init__(self, vectors):
        self.vectors, self.dimension = vectors, vectors.shape[1]
        self.diagonal = np.vecdot(vectors, vectors)
        self.bound = np.sqrt(self.diagonal)

    def get_block(self, rows, cols):
        return self.vectors[rows] @ self.vectors[cols].T

    def is_sparse(self, variables):
        return False

    def get_vectors(self, variables):
        return self.vectors[variables]


def make_matrix(kind):
    """Return a matrix, and the array that it represents."""
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((2, P, 25)) * rng.lognormal(0, 0.3, (2, P, 1))
    if kind == "gram":
        return RowGram(A), A @ A.T
    expected = A @ A.T - 0.7 * B @ B.T
    if kind == "dense":
        return DenseMatrix(expected), expected
    background = RowGram(B) if kind == "difference" else DenseMatrix(B @ B.T)
    return LinearCombination([(1.0, RowGram(A)), (-0.7, background)]), expected


each_kind = pytest.mark.parametrize("kind", ["dense", "gram", "difference", "mixed difference"])


@each_kind
def test_operations_match_the_array(kind):
    (S, expected), rng = make_matrix(kind), np.random.default_rng(1)
    rows, cols = np.arange(0, P, 2), np.arange(1, P, 2)
    V = rng.standard_normal((700, P)) * (rng.random((700, P)) < 0.03)
    for actual, reference in [
        (S.to_dense(), expected),
        (S.diagonal, expected.diagonal()),
        (S.get_block(rows, cols), expected[np.ix_(rows, cols)]),
        (S.compute_entries(rows, cols), expected[rows, cols]),
        (S @ V.T, expected @ V.T),
        (S.multiply_rows(V), V @ expected),
        (S.take(rows).to_dense(), expected[np.ix_(rows, rows)]),
        (S.divide(8.0).to_dense(), expected / 8),
    ]:
        np.testing.assert_allclose(actual, reference, atol=1e-11)
    assert (np.triu(np.abs(expected), 1) <= np.outer(S.bound, S.bound) * (1 + 1e-12)).all()
    assert S.densify(P).is_dense


@each_kind
def test_scan_finds_every_entry_above_the_cutoffs(kind):
    (S, expected), tiles = make_matrix(kind), np.split(np.arange(P), 2)
    scan = TileScan(S, tiles, S.bound)
    assert scan.is_approximate == (kind in ("gram", "difference"))
    scaled = (expected / np.outer(scan.scale, scan.scale))[np.ix_(*tiles)]
    sizes = np.abs(scaled)
    # Only the largest entry of each row and column is above its cutoff, and barely.
    i, j, values = scan.find_entries(0, 1, *(sizes.max(axis) * (1 - 1e-12) for axis in (1, 0)))
    is_largest = (sizes == sizes.max(axis=0)) | (sizes == sizes.max(axis=1, keepdims=True))
    assert list(zip(i, j, strict=True)) == list(map(tuple, np.argwhere(is_largest)))
    np.testing.assert_allclose(values, scaled[i, j], rtol=0, atol=scan.error + 1e-12)


def test_implicit_indefinite_matrix_is_solved_with_a_true_gap():
    S, expected = make_matrix("difference")
    settings = Settings(
        max_densify_size=3, tile_size=16, dense_graph_size=3, max_sparse_density=0.5
    )
    solution = Solver(S, 2, settings=settings).solve(12.0)
    assert solution.converged
    assert solution.n_iter > 0
    assert certify(expected, 2, 12.0, solution.H, solution.Z).gap <= solution.gap + 1e-10
