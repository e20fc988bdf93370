"""The sparse components along which the target has more variance than the background."""

from dataclasses import replace

import numpy as np

from .contrast_search import build_searches
from .design import compute_contrast_weights
from .permutation_test import run_permutation_test, select_differing_variables
from .residuals import ExchangeableResiduals

PERMUTATION_COUNT = 199
SIGNIFICANCE_LEVEL = 0.025
MAX_SUPPORT_SIZE = 500  # A broader difference is represented by its largest loadings.


def detect_differences(
    residuals: ExchangeableResiduals, max_count: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the columns of each significant component, and its statistic over the critical value.

    After each one-sided test, the component's members are removed, and its score is regressed out
    of the other variables.
    """
    supports: list[np.ndarray] = []
    strengths = []
    while len(supports) < max_count and len(residuals.columns):
        test = run_permutation_test(residuals, PERMUTATION_COUNT, rng, directions=(1,))
        if test.p_value > SIGNIFICANCE_LEVEL:
            break
        v = select_differing_variables(test, residuals, rng)
        largest = np.argsort(-np.abs(v), kind="stable")[
            : min(np.count_nonzero(v), MAX_SUPPORT_SIZE)
        ]
        supports.append(residuals.columns[np.sort(largest)])
        critical_value = np.sort(test.null_distribution)[
            -round(SIGNIFICANCE_LEVEL * (PERMUTATION_COUNT + 1))
        ]
        strengths.append(1 + (test.statistic - critical_value) / max(critical_value, 1))
        residuals = _remove_component(residuals, v)
    return supports, np.array(strengths)


def find_start_vectors(
    residuals: ExchangeableResiduals,
    sizes: np.ndarray,
    feature_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return sparse differences of about these sizes, as rows on the columns of the data."""
    w, starts = compute_contrast_weights(residuals.design.is_target), []
    for size in sizes:
        for search in build_searches(residuals.matrix, rng):
            v = search.find_vector(w, max(int(np.count_nonzero(search.sizes >= size)) - 1, 0))
            starts.append(np.bincount(residuals.columns, v / residuals.scale, feature_count))
        if np.all(v) or not np.any(v):
            break
        residuals = _remove_component(residuals, v)
    return np.array(starts)


def _remove_component(residuals: ExchangeableResiduals, v: np.ndarray) -> ExchangeableResiduals:
    scores = residuals.matrix.compute_scores(v[None])
    scores /= np.linalg.norm(scores)
    Z = residuals.matrix.subtract_product(scores.T, residuals.matrix.compute_products(scores))
    kept = np.flatnonzero(v == 0)
    return replace(
        residuals,
        matrix=Z.scale_columns(kept, np.ones(len(kept))),
        columns=residuals.columns[kept],
        scale=residuals.scale[kept],
    )
