"""From H to interpretable components: orthonormal, ordered, with exact zeros and fixed signs."""

import math

import numpy as np

from fps_cvx import Solution
from fps_cvx.point import find_connected_components

from ..inference.rotation import compute_varimax_rotation
from ..linalg.eigen import refine_orthogonality
from ..linalg.matrix import SymmetricMatrix

# The overlap of two unit vectors is the sum of the minimum of their squares, from 0 to 1.
NEGLIGIBLE_OVERLAP = 1e-6  # A smaller overlap is solver error, and is removed.
SOLVER_OVERLAP = 1e-3  # A smaller overlap may be solver error.
SAMPLING_OVERLAP = 0.1  # A smaller overlap may be sampling error, if the scores are uncorrelated.
MAX_UNCORRELATED_Z = 3.5  # Scores are uncorrelated within this many standard errors of zero.
DEFAULT_SAMPLE_SIZE = 200  # For that standard error, if a precomputed matrix has no n_samples.
SIGN_TOLERANCE = 1e-8  # Loadings that differ by less are equally large.


def extract_components(
    solution: Solution, S: SymmetricMatrix, rotate: bool, sample_size: float | None = None
) -> np.ndarray:
    """Return a basis of H's leading k-dimensional eigenspace, ordered by ``v @ S @ v``.

    ``S`` and the rows of the basis are on the solution's support. The basis does not mix unrelated
    blocks of features. Within a block it is the principal axes of S or, with ``rotate``, the
    varimax axes. At rho = 0 it is the basis of PCA.
    """
    V = solution.compute_eigenpairs()[1][:, : round(solution.k)].toarray()
    covariance = V.T @ (S @ V)
    block_labels = solution.find_block_labels()[np.abs(V).argmax(axis=0)]
    if solution.rho == 0:  # With k = p, H is the identity, and only S determines the blocks.
        is_same_block = np.equal.outer(block_labels, block_labels)
        block_labels = find_connected_components(np.abs(covariance) + is_same_block > 0)
    rotation = _compute_block_eigenvectors(covariance, block_labels)
    if rotate or solution.rho > 0:
        for axes in _group_indices(block_labels):
            rotation[:, axes] = rotation[:, axes] @ compute_varimax_rotation(V @ rotation[:, axes])
    V, covariance = V @ rotation, rotation.T @ covariance @ rotation
    if solution.rho > 0:
        V = _remove_negligible_overlaps(V)
    if solution.rho > 0 and not rotate:
        block_labels = _label_related_axes(V, covariance, sample_size or DEFAULT_SAMPLE_SIZE)
        rotation = _compute_block_eigenvectors(covariance, block_labels)
        V, covariance = V @ rotation, rotation.T @ covariance @ rotation
    return V[:, np.argsort(-covariance.diagonal(), kind="stable")]


def normalize_signs(V: np.ndarray, S: SymmetricMatrix) -> np.ndarray:
    """Return the columns of V, each with its largest loading positive.

    If a positive and a negative loading are equally large, the covariances of the score with all
    features have a positive sum, which does not depend on the order of the features. If that sum
    is zero too, the first of those loadings is positive.
    """
    is_largest = np.abs(V) >= np.abs(V).max(axis=0) - SIGN_TOLERANCE
    signs = np.sign(V[is_largest.argmax(axis=0), np.arange(V.shape[1])])
    is_tied = np.abs(V.max(axis=0) + V.min(axis=0)) < SIGN_TOLERANCE
    if is_tied.any():
        covariances = S.multiply_rows(V.T[is_tied])
        sums = covariances.sum(axis=1)
        is_nonzero = np.abs(sums) > SIGN_TOLERANCE * np.abs(covariances).sum(axis=1)
        signs[is_tied] = np.where(is_nonzero, np.sign(sums), signs[is_tied])
    return V * signs + 0.0  # Adding 0.0 converts -0.0 to 0.0.


def _group_indices(labels: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _compute_block_eigenvectors(covariance: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the block-diagonal rotation that decorrelates the axes of each label."""
    rotation = np.zeros(covariance.shape)
    for axes in _group_indices(labels):
        rotation[np.ix_(axes, axes)] = np.linalg.eigh(covariance[np.ix_(axes, axes)])[1]
    return rotation


def _compute_overlaps(V: np.ndarray) -> np.ndarray:
    squares = V.T**2
    return np.array([np.minimum(axis, squares).sum(axis=1) for axis in squares])


def _remove_negligible_overlaps(V: np.ndarray) -> np.ndarray:
    """Return the varimax axes with exact zeros where they overlap only by solver error."""
    labels = find_connected_components(_compute_overlaps(V) > NEGLIGIBLE_OVERLAP)
    return refine_orthogonality(V * np.equal.outer(labels[np.abs(V).argmax(axis=1)], labels))


def _label_related_axes(V: np.ndarray, covariance: np.ndarray, sample_size: float) -> np.ndarray:
    """Label the varimax axes so that those of unrelated blocks of features differ.

    Principal axes would mix two blocks of similar variance at any sample correlation between them.
    """
    deviations = np.sqrt(np.abs(covariance.diagonal()))
    threshold = MAX_UNCORRELATED_Z / math.sqrt(sample_size) * np.outer(deviations, deviations)
    min_overlap = np.where(np.abs(covariance) > threshold, SOLVER_OVERLAP, SAMPLING_OVERLAP)
    return find_connected_components(_compute_overlaps(V) > min_overlap)
