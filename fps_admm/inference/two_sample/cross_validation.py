"""Whether the target's excess variance along fitted components persists in held-out units."""

import math
from collections.abc import Callable

import numpy as np

from .design import TwoSampleDesign, compute_contrast_weights
from .residuals import ExchangeableResiduals

PERMUTATION_COUNT = 199
FOLD_COUNT = 3
# With few units the result depends on the folds, so those are redrawn until so many are held out.
MIN_HELD_OUT_UNITS = 120
MAX_REPEATS = 5
# Each unit both trains and tests, which can double the variance of a cross-validated statistic.
# This z-score allows for that at a one-sided level of 8%, and is the 2.5% point without it.
CRITICAL_HELD_OUT_Z = 1.96


def cross_validate_contrast(
    design: TwoSampleDesign,
    residuals: ExchangeableResiduals,
    fit_components: Callable[[np.ndarray], np.ndarray],
    component_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Compare the samples' held-out scores by permutation, through each unit's root mean square.

    ``fit_components(rows)`` returns the components of those rows of ``design``, as weights on the
    columns of the data. It may return fewer than ``component_count``. The result is each
    component's z-score over the critical value.
    """
    squares = np.zeros((component_count, len(residuals.rows)))
    for _ in range(min(math.ceil(MIN_HELD_OUT_UNITS / len(design.is_paired)), MAX_REPEATS)):
        folds = _assign_folds(design, rng)
        for fold in range(FOLD_COUNT):
            V = fit_components(np.flatnonzero(folds != fold))[:component_count, residuals.columns]
            fold_squares = residuals.matrix.compute_scores(V * residuals.scale) ** 2
            fold_squares /= fold_squares.mean(axis=1, keepdims=True) + 1e-300
            is_held_out = folds[residuals.rows] == fold
            squares[: len(V), is_held_out] += fold_squares[:, is_held_out]

    design = residuals.design
    cells = 2 * design.unit_codes + design.is_target
    sizes = np.maximum(np.bincount(cells), 1)
    deviations = np.array([np.sqrt(np.bincount(cells, row) / sizes)[cells] for row in squares])
    labels = np.vstack([design.is_target, design.draw_labels(PERMUTATION_COUNT, rng)])
    differences = compute_contrast_weights(labels) @ deviations.T
    z_scores = differences[0] / (differences[1:].std(axis=0) + 1e-6)
    return np.maximum(z_scores, 0) / CRITICAL_HELD_OUT_Z


def _assign_folds(design: TwoSampleDesign, rng: np.random.Generator) -> np.ndarray:
    """Return each row's fold. Whole units are dealt in turn, so that each fold has both samples."""
    has_target, has_background = design.row_counts > 0
    order = np.lexsort((rng.random(len(has_target)), has_target, has_background))
    return (order.argsort() % FOLD_COUNT)[design.unit_codes]
