"""The permutation test of equal covariance matrices, and the variables behind a difference."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy import special

from ...linalg.matrix import iter_slices
from ...progress import create_progress_bar
from .contrast_search import build_searches
from .design import compute_contrast_weights
from .residual_matrix import ResidualMatrix
from .residuals import ExchangeableResiduals

BATCH_CELLS = 2**18  # In the vectors of one batch of permutations, so that they stay in cache.
MIN_BATCH_SIZE = 64  # Smaller matrix products are slow.
TIE_TOLERANCE = 1e-3  # A repeated labelling gives the same statistic up to float32 rounding.
MEMBER_FALSE_DISCOVERY_RATE = 0.01
MEMBER_PERMUTATIONS = 200
MEMBER_ITERATIONS = 5
MIN_OWN_SHARE = 1 / 3  # Of a member's difference, from the sample that varies more.
MIN_DEGREES_OF_FREEDOM = 4  # Where one unit dominates the score, no variable could pass otherwise.
MIN_LOADING_RATIO = 0.01  # Of the largest. The soft threshold leaves smaller ones by accident.


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """The observed statistic and its null distribution, with the vector that attains it.

    Attributes
    ----------
    statistic : float
    null_distribution : ndarray
    direction : int
        1 if the target has the larger variance along ``vector``, and -1 if the background has.
    vector : ndarray
        Unit loadings on the columns of ``matrix``.
    matrix : ResidualMatrix
        The residuals in which it was found, with or without clipping.
    """

    statistic: float
    null_distribution: np.ndarray
    direction: int
    vector: np.ndarray
    matrix: ResidualMatrix

    @property
    def p_value(self) -> float:
        """The share of labellings, the observed one included, whose statistic is as large."""
        count = np.count_nonzero(self.null_distribution >= self.statistic - TIE_TOLERANCE)
        return float((1 + count) / (1 + len(self.null_distribution)))


def run_permutation_test(
    residuals: ExchangeableResiduals,
    permutation_count: int,
    rng: np.random.Generator,
    directions: tuple[int, ...] = (1, -1),
    n_jobs: int | None = None,
) -> PermutationTest:
    """Compare the sparse eigenvalues of the observed difference with those of relabelled rows.

    Every support size, with and without clipping, gives one statistic, as does the largest
    difference in one variance. The test statistic is the log-sum-exp of their z-scores, which
    has more power than the maximum where several sizes agree. The z-scores are taken over all
    labellings alike, so that the observed one stays exchangeable with the others.
    """
    Z, design = residuals.matrix, residuals.design
    searches = build_searches(Z, rng)

    def compute_batch(batch: range, batch_rng: np.random.Generator) -> np.ndarray:
        labels = design.draw_labels(len(batch), batch_rng)
        if batch.start == 0:
            labels[0] = design.is_target
        W = np.concatenate([sign * compute_contrast_weights(labels) for sign in directions])
        values = [search.compute_statistics(W) for search in searches]
        values.append(Z.compute_squared_products(W).max(axis=1)[None])
        return np.concatenate(values).reshape(-1, len(directions), len(batch))

    indices = range(permutation_count + 1)
    batch_size = max(BATCH_CELLS // (len(directions) * max(Z.shape)), MIN_BATCH_SIZE)
    batches = [indices[part] for part in iter_slices(len(indices), batch_size)]
    run = Parallel(n_jobs, require="sharedmem", return_as="generator")
    parts = []
    with create_progress_bar("Permuting labels", len(indices), "permutation") as bar:
        for part in run(map(delayed(compute_batch), batches, rng.spawn(len(batches)), strict=True)):
            parts.append(part)
            bar.update(part.shape[2])
    signed_values = np.concatenate(parts, axis=2).astype(float)
    values = signed_values.max(axis=1)
    statistics = special.logsumexp(_compute_z_scores(values, values), axis=0)

    best = int(_compute_z_scores(values[:, :1], values[:, 1:]).argmax())
    direction = directions[signed_values[best, :, 0].argmax()]
    W = direction * compute_contrast_weights(design.is_target[None])
    search_index, size_index = divmod(best, len(searches[0].sizes))
    if search_index < len(searches):
        Z = searches[search_index].Z
        vector = searches[search_index].find_vector(W[0], size_index)
    else:
        vector = np.eye(1, Z.shape[1], Z.compute_squared_products(W).argmax(), np.float32)[0]
    return PermutationTest(float(statistics[0]), statistics[1:], direction, vector, Z)


def _compute_z_scores(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    mean, spread = reference.mean(axis=1, keepdims=True), reference.std(axis=1, keepdims=True)
    return (values - mean) / (spread + 1e-3 * np.abs(mean) + 1e-12)


def select_differing_variables(
    test: PermutationTest, residuals: ExchangeableResiduals, rng: np.random.Generator
) -> np.ndarray:
    """Return unit loadings on the variables whose covariance with the score differs.

    The search's sizes are a coarse grid. Here each variable's covariance with the rest of the score
    is compared between the samples, against its spread over permutations, with Satterthwaite's
    degrees of freedom. Benjamini-Hochberg selects the members. If fewer than two pass, the
    difference is diffuse, and the search's vector is returned.
    """
    Z, design, magnitudes = test.matrix, residuals.design, np.abs(test.vector)
    v = np.where(magnitudes >= MIN_LOADING_RATIO * magnitudes.max(), test.vector, 0)
    v /= np.linalg.norm(v)
    labels = np.vstack([design.is_target, design.draw_labels(MEMBER_PERMUTATIONS, rng)])
    W = test.direction * compute_contrast_weights(labels)
    variance_differences, p = Z.compute_squared_products(W), Z.shape[1]
    limits = MEMBER_FALSE_DISCOVERY_RATE * np.arange(1, p + 1) / p
    for _ in range(MEMBER_ITERATIONS):
        scores = Z.compute_scores(v[None])[0]
        products = Z.compute_products(W * scores)
        differences = products - v * variance_differences
        # A member's own excess would inflate its spread, and hide it in a small sample.
        excess_shares = W @ (scores**2 * (W[0] > 0))
        centered = differences[1:] - np.outer(excess_shares[1:] / excess_shares[0], differences[0])
        spread = np.sqrt(np.mean(centered**2, axis=0)) + 1e-4
        unit_squares = np.bincount(design.unit_codes, (W[0] * scores) ** 2)
        unit_count = unit_squares.sum() ** 2 / (unit_squares @ unit_squares)
        degrees_of_freedom = max(unit_count, MIN_DEGREES_OF_FREEDOM)
        p_values = 2 * special.stdtr(degrees_of_freedom, -np.abs(differences[0] / spread))
        # Variables that covary only in the other sample would lead to that sample's factors.
        own_products = Z.compute_products(np.maximum(W[:1], 0) * scores)[0]
        p_values[own_products * products[0] < MIN_OWN_SHARE * products[0] ** 2] = 1
        ascending = np.sort(p_values)
        is_member = p_values <= ascending[ascending <= limits].max(initial=-1)
        if np.count_nonzero(is_member) < 2:
            break
        previous, v = v, np.where(is_member, products[0], 0)
        v /= np.linalg.norm(v)
        if np.array_equal(is_member, previous != 0):
            break
    return v
