"""Residuals of two samples that are exchangeable when their covariance matrices are equal.

Residuals about each sample's own mean are not exchangeable: they sum to zero under the observed
labels only, and with many variables a permutation test detects that. So each sample gives up one
unit for each fitted coefficient, and the others get Theil's BLUS residuals. For Gaussian rows
those are independent, with the covariance matrix of the errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from fps_cvx.messages import InputError, Parameter

from ...data.dataset import Dataset
from .design import TwoSampleDesign
from .residual_matrix import ResidualMatrix

MIN_RESIDUAL_RATIO = 1e-20  # Of a column's sum of squares. Less than this is rounding error.
MIN_FLOAT32_DEVIATION = 1e-4  # The same for a standardized column in float32.
MAX_KURTOSIS = 50.0  # Of a count in 2% of the rows. A lower limit costs power on skewed values.
OUTLIER_DEVIATIONS = 2.5
OUTLIER_ROW_RATIO = 2.5  # Times the variance of the median row.
REFIT_ITERATIONS = 4
MIN_BETWEEN_UNIT_SHARE = 0.5  # A covariate with less variance between units costs no unit.


@dataclass(frozen=True, eq=False)
class ExchangeableResiduals:
    """Residuals with a pooled variance of 1, or less where their tails are heavy.

    Attributes
    ----------
    matrix : ResidualMatrix
    design : TwoSampleDesign
        Of the rows of ``matrix``.
    rows, columns : ndarray
        The indices in the data of those of ``matrix``. Constant columns are omitted.
    scale : ndarray
        The divisor of each column.
    """

    matrix: ResidualMatrix
    design: TwoSampleDesign
    rows: np.ndarray
    columns: np.ndarray
    scale: np.ndarray


def compute_exchangeable_residuals(
    dataset: Dataset, design: TwoSampleDesign, rng: np.random.Generator
) -> ExchangeableResiduals:
    """Regress each sample on its covariates, and standardize the pooled residuals."""
    n = len(design.is_target)
    samples = [np.flatnonzero(design.is_target), np.flatnonzero(~design.is_target)]
    X = sparse.csc_array(dataset.X) if sparse.issparse(dataset.X) else dataset.X
    values, terms = _equalize_missing_values(X, design.is_target, rng), np.ones((n, 1))
    if dataset.covariates is not None:
        centered = dataset.covariates - dataset.covariates.mean(axis=0)
        terms = np.column_stack(
            [terms, centered / np.maximum(np.abs(centered).max(axis=0), 1e-300)]
        )
    if (weights := dataset.sample_weight) is not None:
        means = np.where(design.is_target, *(weights[rows].mean() for rows in samples))
        weighting = sparse.diags_array(np.sqrt(weights / means), format="csc")
        values, terms = weighting @ values, weighting @ terms

    bases = [linalg.orth(terms[rows], rcond=1e-8) for rows in samples]
    basis = _stack_blocks(samples, bases)
    residuals = ResidualMatrix(values, basis, basis.T @ values)
    squares = residuals.compute_squared_products(np.ones(n))
    columns = np.flatnonzero(squares > MIN_RESIDUAL_RATIO * (values**2).sum(axis=0))
    if not len(columns):
        raise InputError("Every variable is constant within each sample, or missing from one.")
    scale = np.sqrt(squares[columns] / (n - basis.shape[1]))
    residuals = residuals.scale_columns(columns, 1 / scale)

    row_variances = residuals.compute_row_squares()
    priority = _rank_typical_units(row_variances, design.unit_codes)
    corrections = [
        _compute_blus_correction(Q, design.unit_codes[rows], priority)
        for rows, Q in zip(samples, bases, strict=True)
    ]
    lefts, selectors, dropped_units = zip(*corrections, strict=True)
    residuals = _apply_robust_correction(
        residuals,
        basis,
        _stack_blocks(samples, lefts),
        _stack_blocks(samples, selectors),
        row_variances,
    )
    rows = np.flatnonzero(~np.isin(design.unit_codes, np.concatenate(dropped_units)))
    if min(np.bincount(design.is_target[rows], minlength=2)) < 2:
        raise InputError(
            "With ",
            Parameter("covariates"),
            f", {basis.shape[1]} coefficients are fitted to the two "
            "samples, which leaves one of them fewer than 2 rows to compare.",
        )
    return standardize_residuals(
        ExchangeableResiduals(
            residuals.select_rows(rows), design.select_rows(rows), rows, columns, scale
        )
    )


def standardize_residuals(residuals: ExchangeableResiduals) -> ExchangeableResiduals:
    """Scale the columns by the pooled rows alone, so that the scale has no trace of the labels.

    Heavy-tailed columns get less than unit variance. Otherwise the rare counts of a single row
    would form the largest sparse eigenvalue under every labelling, and hide any real difference.
    """
    Z = residuals.matrix
    squared_blocks = (block**2 for block in Z.iter_blocks())
    variances, fourth_moments = np.hstack(
        [[squares.mean(axis=0), (squares**2).mean(axis=0)] for squares in squared_blocks]
    )
    kept = np.flatnonzero(variances > MIN_FLOAT32_DEVIATION**2)
    variances, fourth_moments = variances[kept], fourth_moments[kept]
    deviations = np.sqrt(np.maximum(variances, fourth_moments / variances / MAX_KURTOSIS))
    return replace(
        residuals,
        matrix=Z.scale_columns(kept, 1 / deviations),
        columns=residuals.columns[kept],
        scale=residuals.scale[kept] * deviations,
    )


def _stack_blocks(samples: list[np.ndarray], blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Return the block-diagonal matrix of the two samples, in the row order of the data."""
    return linalg.block_diag(*blocks)[np.argsort(np.concatenate(samples))]


def _equalize_missing_values(
    X: np.ndarray | sparse.sparray, is_target: np.ndarray, rng: np.random.Generator
) -> np.ndarray | sparse.sparray:
    """Return X in float64, with missing values at their sample's mean.

    Imputation shrinks covariances, so unequal rates of missing values would appear as a difference.
    In each column, random cells of the more complete sample are masked until the rates are equal.
    """
    values = X.astype(float)
    columns = np.flatnonzero(np.isnan(np.ones(len(is_target)) @ values))
    if not len(columns):
        return values
    block = values[:, columns]
    block = block if isinstance(block, np.ndarray) else block.toarray()
    masks = is_target, ~is_target
    rate = np.max([np.isnan(block[mask]).mean(axis=0) for mask in masks], axis=0)
    for mask in masks:
        part = block[mask]
        ranks = (rng.random(part.shape) - np.isnan(part)).argsort(axis=0).argsort(axis=0)
        is_observed = ranks >= np.round(rate * len(part))
        means = part.sum(axis=0, where=is_observed) / np.maximum(is_observed.sum(axis=0), 1)
        block[mask] = np.where(is_observed, part, means)
    if isinstance(values, np.ndarray):
        values[:, columns] = block
        return values
    others = np.setdiff1d(np.arange(values.shape[1]), columns)
    stacked = sparse.hstack([values[:, others], sparse.csc_array(block)], format="csc")
    return stacked[:, np.argsort(np.concatenate([others, columns]))]


def _apply_robust_correction(
    residuals: ResidualMatrix,
    basis: np.ndarray,
    left: np.ndarray,
    selector: np.ndarray,
    row_variances: np.ndarray,
) -> ResidualMatrix:
    """Refit without the outlying cells and rows, and apply the BLUS correction without them too.

    Least squares spreads an outlier over its own sample. Where one outlier decides the statistic,
    as in skewed data, the observed labels would then beat every permutation that nearly ties.
    """
    is_outlier_row = row_variances > OUTLIER_ROW_RATIO * np.median(row_variances)
    limits = np.where(is_outlier_row, 0, OUTLIER_DEVIATIONS)[:, None]
    rights = []
    for block in residuals.iter_blocks():
        is_outlier, refitted = np.abs(block) > limits, block
        for _ in range(REFIT_ITERATIONS):
            coefficients = basis.T @ (refitted * is_outlier)
            refitted = block + basis @ coefficients
        rights.append(np.vstack([-coefficients, selector.T @ (refitted * ~is_outlier)]))
    return residuals.subtract_product(np.hstack([basis, left]), np.hstack(rights))


def _rank_typical_units(row_variances: np.ndarray, unit_codes: np.ndarray) -> np.ndarray:
    """Return each unit's distance, in ranks, from the unit of median residual variance.

    A dropped unit's residual is spread over its sample, so it must not be an outlier.
    """
    ranks = (np.bincount(unit_codes, row_variances) / np.bincount(unit_codes)).argsort().argsort()
    return np.abs(ranks - len(ranks) / 2 + 0.25)


def _compute_blus_correction(
    basis: np.ndarray, unit_labels: np.ndarray, priority: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ``left``, ``selector`` and the units to drop, for one sample with residuals E.

    The other units' rows of ``E - left @ selector.T @ E`` are uncorrelated between units. With Q
    the basis on unit means, rotated so that its dropped rows Q0 are positive semidefinite, the
    correction of those means is ``Q @ inv(I + Q0) @ E0``.
    """
    units, codes, sizes = np.unique(unit_labels, return_inverse=True, return_counts=True)
    averaging = sparse.csr_array((sizes[codes] ** -0.5, (np.arange(len(codes)), codes)))
    Q, roots, _ = np.linalg.svd(averaging.T @ basis, full_matrices=False)
    Q = Q[:, roots**2 > MIN_BETWEEN_UNIT_SHARE]
    dropped = np.argsort(priority[units])[: Q.shape[1]]
    left_vectors, singular_values, right_vectors = np.linalg.svd(Q[dropped])
    left = averaging @ (Q @ right_vectors.T / (1 + singular_values))
    return left, averaging[:, dropped] @ left_vectors, units[dropped]
