"""Dependence between rows, which a permutation test would mistake for a difference."""

import math
from dataclasses import replace

import numpy as np

from ...data.dataset import Dataset
from ..column_sample import (
    compute_noise_edge,
    compute_spectrum,
    select_sample_columns,
    standardize_columns,
)
from ..serial import MAX_REMOVED_FACTORS, compute_autocorrelations
from .design import TwoSampleDesign, compute_contrast_weights
from .residual_matrix import ResidualMatrix
from .residuals import ExchangeableResiduals, standardize_residuals

MAX_QUERY_COUNT = 300  # Rows whose neighbors are examined.
MAX_QUERY_CELLS = 2**25
BASELINE_RANKS = slice(15, 45)  # Beyond the usual number of replicates.
MIN_AGREEMENT_Z = 3.0
MIN_ADJACENCY_Z = 2.5  # A false alarm costs only the power that blocks lose.
BLOCK_COUNT, MIN_SAMPLE_BLOCKS = 20, 6  # In all, and in the smaller sample.


def find_row_blocks(dataset: Dataset, design: TwoSampleDesign) -> np.ndarray | None:
    """Return block labels if the order of the rows links different units of one sample, or None.

    It does if the rows are sorted by subject, batch or time. The test is sensitive to far weaker
    dependence of this kind than one sample's components are. A block ends at the least similar
    pair of rows near its nominal end. The covariates of ``dataset`` must include the sample.
    """
    is_target = design.is_target
    n, smaller_count = len(is_target), int(np.bincount(is_target).min())
    length = min(n // BLOCK_COUNT, smaller_count // MIN_SAMPLE_BLOCKS)
    if length < 2:
        return None
    similarities = _compute_adjacent_similarities(dataset, design)
    weights = compute_contrast_weights(is_target)
    terms = (weights[1:] * weights[:-1] * similarities)[np.diff(design.unit_codes) != 0]
    if terms.sum() <= MIN_ADJACENCY_Z * np.linalg.norm(terms):
        return None
    is_start, start, reach = np.zeros(n, bool), 0, length // 3
    while (first := start + length - reach) < n - 2 * reach - 1:
        start = first + int(similarities[first - 1 : first + 2 * reach].argmin())
        is_start[start] = True
    return is_start.cumsum()


def _compute_adjacent_similarities(dataset: Dataset, design: TwoSampleDesign) -> np.ndarray:
    """Return each row's cosine with the next, less its mean in a random order.

    The leading factors are removed, since rows that are sorted by a class are still independent.
    The other singular values are clipped.
    """
    Z = standardize_columns(dataset.select_columns(select_sample_columns(dataset)))
    eigenvalues, axes = compute_spectrum(Z)
    ceiling = len(Z) * compute_noise_edge(*Z.shape)
    factors = np.sqrt(ceiling / np.maximum(eigenvalues, ceiling))
    factors[: min(np.count_nonzero(factors < 1), MAX_REMOVED_FACTORS, Z.shape[1] // 4)] = 0
    Z = Z @ axes * factors
    Z /= np.linalg.norm(Z, axis=1, keepdims=True) + np.finfo(float).tiny
    chance = np.zeros(len(Z))
    for rows in (design.is_target, ~design.is_target):
        Z[rows] -= Z[rows].mean(axis=0)
        chance[rows] = -Z[rows].var(axis=0, ddof=1).sum() / rows.sum()
    return np.vecdot(Z[1:], Z[:-1]) - chance[1:] * ~np.diff(design.is_target)


def prewhiten_residuals(residuals: ExchangeableResiduals) -> ExchangeableResiduals:
    """Return each column's AR(1) innovations, without the first row of each block.

    Blocks alone leave the test too liberal, since neighboring blocks are still correlated.
    """
    Z, units = residuals.matrix, residuals.design.unit_codes
    coefficients = np.concatenate([compute_autocorrelations(block) for block in Z.iter_blocks()])
    # Kendall's bias of a series about its own mean. It would leave a trend in a random walk.
    coefficients = np.minimum(coefficients + (1 + 3 * coefficients) / (Z.shape[0] / 2), 1)
    rows = np.flatnonzero(units[1:] == units[:-1]) + 1
    lagged = Z.select_rows(rows - 1).scale_columns(np.arange(Z.shape[1]), coefficients)
    innovations = ResidualMatrix(
        Z.values[rows] - lagged.values,
        np.hstack([Z.left[rows], -lagged.left]),
        np.vstack([Z.right, lagged.right]),
    )
    design = residuals.design.select_rows(rows)
    return standardize_residuals(
        replace(residuals, matrix=innovations, design=design, rows=residuals.rows[rows])
    )


def has_neighbors_within_samples(
    residuals: ExchangeableResiduals, rng: np.random.Generator
) -> bool:
    """Return whether a row's nearest neighbor in another unit is too often in its own sample.

    A real difference also draws neighbors from the same sample. But a factor does so for the most
    negatively correlated row as well, and a subpopulation for many neighbors. Only dependence
    singles out the nearest one.
    """
    Z, design = residuals.matrix.clip_singular_values(rng), residuals.design
    norms = np.sqrt(Z.compute_row_squares()) + 1e-6
    queries = rng.permutation(len(norms))[: min(MAX_QUERY_COUNT, MAX_QUERY_CELLS // len(norms))]
    similarities = sum(block[queries] @ block.T for block in Z.iter_blocks()) / norms
    similarities[design.unit_codes[queries, None] == design.unit_codes] = np.nan
    labels = design.is_target[queries]
    if labels.all() or not labels.any() or len(norms) <= BASELINE_RANKS.stop:
        return False
    weights = np.abs(compute_contrast_weights(labels)) / 2  # Both samples count equally.
    neighbors = np.argsort(-similarities, axis=1)[:, : BASELINE_RANKS.stop]
    agreement = weights @ (design.is_target[neighbors] == labels[:, None])
    opposite = weights @ (design.is_target[np.nanargmin(similarities, axis=1)] == labels)
    reference = max(agreement[BASELINE_RANKS].mean(), opposite, 0.5)
    # The nearest neighbor must exceed chance by twice as much as the reference does.
    excess = agreement[0] - reference - (reference - 0.5)
    return bool(excess > MIN_AGREEMENT_Z * math.sqrt(weights @ weights / 2))
