"""The correlations that remain when factors are removed, and the evidence for one more."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import special

from ..data.arrays import to_dense
from ..linalg.matrix import (
    TILE_SIZE,
    DenseMatrix,
    SymmetricMatrix,
    TileReader,
    rescale_entries,
)
from .null_model import NullModel, clear_diagonal

MIN_UNIQUENESS = 1e-3  # Below this fraction of a variance, the factors' own error would dominate.
MAX_CORRELATION = 1 - 1e-6  # Keeps the evidence finite.
DUPLICATE_CORRELATION = 1 - 1e-9
SIGNIFICANCE = 0.01  # For each size of a set, a bound on the probability of a chance factor.
CORE_SIZE = 200  # Up to this many of a component's leading variables are also tested by themselves.
MAX_FACTORING_ITERATIONS = 30
FACTORING_TOLERANCE = 0.1  # On the relative change of a uniqueness, in standard errors.
MIN_PATTERN_EIGENVALUE = 1.5  # Cells that are missing independently give eigenvalues below 1.
MAX_PATTERN_COUNT = 8


class ResidualCorrelation(SymmetricMatrix):
    """The correlations that some factors leave unexplained, with zeros on the diagonal.

    It is ``R - loadings @ loadings.T``, scaled by each variable's ``uniqueness``, the fraction of
    its variance that is left. Regressing out the factors' scores would not do: a score holds its
    members' own noise, so that would leave them correlated, and imitate one more factor.

    Attributes
    ----------
    null_model : NullModel
    weights, products : ndarray of shape (p, k)
        Each factor's score on the standardized variables, and R times that.
    loadings : ndarray of shape (p, r)
    uniqueness : ndarray of shape (p,)
    """

    def __init__(
        self,
        null_model: NullModel,
        weights: np.ndarray,
        products: np.ndarray,
        loadings: np.ndarray,
    ) -> None:
        self.null_model, self.weights, self.products = null_model, weights, products
        self.loadings, self._communality = loadings, np.vecdot(loadings, loadings)
        # Factors that explain more than all of a variable are wrong by at least that excess.
        left, error_scale = 1 - self._communality, math.sqrt(null_model.sample_size)
        self.uniqueness = np.clip(np.maximum(left, -left * error_scale), MIN_UNIQUENESS, 1)
        self._scale = 1 / np.sqrt(self.uniqueness)
        self.diagonal, self.bound = np.zeros(len(left)), np.ones(len(left))

    @classmethod
    def from_null_model(cls, null_model: NullModel) -> Self:
        """Return the residual of no factors."""
        empty = np.zeros((len(null_model), 0))
        return cls(null_model, empty, empty, empty)

    @property
    def degrees_of_freedom(self) -> float:
        """The reciprocal variance of a chance correlation's Fisher transform."""
        return max(self.null_model.sample_size - 3 - self.weights.shape[1], 1e-9)

    def remove_factor(self, v: np.ndarray, product: np.ndarray | None = None) -> Self:
        """Return the residual without the factor whose score has the weights v.

        All factors are fitted again. ``product`` is ``null_model.correlation @ v``, if it is known.
        """
        R = self.null_model.correlation
        product = R @ v if product is None else product
        added, added_products = v[:, None] / np.abs(v).max(), product[:, None] / np.abs(v).max()
        if (contrasts := self._find_pattern_contrasts(added[:, 0])).size:
            added = np.hstack([added, contrasts])
            added_products = np.hstack([added_products, R @ contrasts])
        weights = np.hstack([self.weights, added])
        products = np.hstack([self.products, added_products])

        used = weights.any(axis=1)
        W, RW, communality = weights[used], products[used], 1 - self.uniqueness[used]
        tolerance = min(FACTORING_TOLERANCE / math.sqrt(self.null_model.sample_size), 0.01)
        for _ in range(MAX_FACTORING_ITERATIONS):  # Principal-axis factoring in the weights' span.
            reduced = RW + communality[:, None] * W
            values, axes = np.linalg.eigh(W.T @ reduced)
            is_positive = values > 1e-9 * np.abs(values).max()
            whitening = axes[:, is_positive] / np.sqrt(values[is_positive])
            previous, communality = communality, np.minimum(((reduced @ whitening) ** 2).sum(1), 1)
            if (np.abs(communality - previous) < tolerance * (1 + MIN_UNIQUENESS - previous)).all():
                break
        loadings = products @ whitening
        loadings[used] += communality[:, None] * (W @ whitening)
        return type(self)(self.null_model, weights, products, loadings)

    def _find_pattern_contrasts(self, v: np.ndarray) -> np.ndarray:
        """Return the weights of the further directions that shared missing rows give one factor.

        Each correlation is multiplied by the overlap of the two variables' observed rows. So a
        factor whose members were measured in different batches has a rank for each batch.
        """
        if self.null_model.missing is None:
            return np.zeros((len(v), 0))
        members = np.argsort(-np.abs(v), kind="stable")[: min(np.count_nonzero(v), TILE_SIZE)]
        observed = 1 - to_dense(self.null_model.missing[members]).astype(np.float32)
        observed /= np.sqrt(np.maximum(observed.sum(axis=1, keepdims=True), 1))
        values, vectors = np.linalg.eigh(observed @ observed.T)
        patterns = vectors[:, values > MIN_PATTERN_EIGENVALUE][:, -MAX_PATTERN_COUNT:-1]
        contrasts = np.zeros((len(v), patterns.shape[1]))
        contrasts[members] = v[members, None] * patterns / np.abs(patterns).max(axis=0)
        return contrasts

    def get_block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return self._deflate_block(self.null_model.correlation.get_block(rows, cols), rows, cols)

    def _deflate_block(self, block: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        if not self.loadings.size:
            return block
        block -= self.loadings[rows].astype(block.dtype) @ self.loadings[cols].astype(block.dtype).T
        rescale_entries(block, *(self._scale[side].astype(block.dtype) for side in (rows, cols)))
        return clear_diagonal(block, rows, cols)

    def get_float32_error(self, indices: np.ndarray) -> float:
        return 2 * self.null_model.correlation.get_float32_error(indices) / MIN_UNIQUENESS

    def make_float32_reader(self, tiles: Sequence[np.ndarray], scale: np.ndarray) -> TileReader:
        assert (scale == 1).all()
        read = self.null_model.correlation.make_float32_reader(tiles, scale)
        return lambda a, b: self._deflate_block(read(a, b), tiles[a], tiles[b])

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        scaled = (V.T * self._scale).T
        product = self.null_model.correlation.multiply_rows(np.atleast_2d(scaled.T))
        return self.deflate_product(scaled, product.T.reshape(V.shape))

    def deflate_product(self, W: np.ndarray, product: np.ndarray) -> np.ndarray:
        """Return ``self @ (W * sqrt(uniqueness))``, given ``null_model.correlation @ W``."""
        explained = self.loadings @ (self.loadings.T @ W) - (self._communality * W.T).T
        return ((product - explained).T * self._scale).T

    def to_null_model(self, indices: np.ndarray) -> NullModel:
        """Return the model of these variables' unique parts, with their correlations stored."""
        model = self.null_model.select_variables(indices)
        return replace(
            model,
            correlation=DenseMatrix(
                self._deflate_block(model.correlation.to_dense().copy(), indices, indices)
            ),
            sample_size=max(model.sample_size - self.weights.shape[1], 1.0),
            deviation=model.deviation / self._scale[indices],
        )

    def compute_strength(self, v: np.ndarray) -> float:
        """Return the evidence that v's variables share a factor, over the most that chance gives.

        The sets tested are v's leading 2, 3... variables, and all of them. A duplicate is skipped.
        """
        model, signs = self.null_model, np.sign(v)
        priorities = np.abs(v) / np.sqrt(model.tail_factors)
        order = np.flatnonzero(v)[np.argsort(-priorities[v != 0], kind="stable")]
        if len(order) < 2:
            return 0.0
        core = order[:CORE_SIZE]
        block = model.correlation.get_block(core, core)
        is_distinct = find_duplicates(block) < 0
        signs[core[~is_distinct]] = 0
        core, order = core[is_distinct], order[signs[order] != 0]
        if len(core) < 2:
            return 0.0
        block = self._deflate_block(block[np.ix_(is_distinct, is_distinct)], core, core)
        pairs = np.tril(block * np.outer(signs[core], signs[core]))
        sizes, sums = np.arange(2, len(core) + 1), 2 * pairs.sum(axis=1).cumsum()[1:]
        if len(order) > len(core):
            sizes, sums = np.append(sizes, len(order)), np.append(sums, signs @ (self @ signs))
        tails, missing_tails = (
            factors[order].cumsum()[sizes - 1] / sizes
            for factors in (model.tail_factors, model.missing_tail_factors)
        )
        r = sums / (sizes * (sizes - 1))
        evidence = _compute_evidence(r, sizes, tails, missing_tails, self.degrees_of_freedom)
        return float((evidence / _compute_chance_evidence(model.variable_count, sizes)).max())


def find_duplicates(R: np.ndarray) -> np.ndarray:
    """Return, for each variable of correlations R, the first earlier copy of it, or -1."""
    is_copy = np.tril((R > DUPLICATE_CORRELATION) | (R < -DUPLICATE_CORRELATION), -1)
    return np.where(is_copy.any(axis=1), is_copy.argmax(axis=1), -1)


def compute_strengths(null_model: NullModel, V: np.ndarray) -> np.ndarray:
    """Return the strength of each column of loadings, beyond the significant ones before it."""
    used = np.flatnonzero(V.any(axis=1))
    model, V = null_model.select_variables(used), V[used]
    model = replace(model, correlation=model.correlation.densify(TILE_SIZE))
    # A loading follows a variable's covariance with the score, so these follow its correlation.
    W = V / model.deviation[:, None]
    products = model.correlation @ W
    residual, strengths = ResidualCorrelation.from_null_model(model), np.zeros(V.shape[1])
    for i, weights in enumerate(W.T):
        strengths[i] = residual.compute_strength(weights / np.sqrt(residual.uniqueness))
        if strengths[i] > 1 and i + 1 < len(strengths):
            residual = residual.remove_factor(weights, products[:, i])
    return strengths


def _compute_evidence(
    r: np.ndarray, sizes: np.ndarray, tails: np.ndarray, missing_tails: np.ndarray, n: float
) -> np.ndarray:
    """Return the log-likelihood ratio of a common correlation r among ``sizes`` variables, to 0.

    Heavy tails divide it. Missing values matter only where r is large, and so does a perfect match
    of a few rows. For those, the divisor grows with r, as in Bernstein's inequality.
    """
    r = np.clip(r, 1e-12, MAX_CORRELATION)
    gaussian = -n / 2 * (np.log1p((sizes - 1) * r) + (sizes - 1) * np.log1p(-r))
    growth = gaussian / (n / 2 * (sizes - 1) * r)
    inflation = (tails - missing_tails - 1) * np.maximum(growth, 1) + missing_tails * growth
    return gaussian / (1 + inflation)


def _compute_chance_evidence(p: int, sizes: np.ndarray) -> np.ndarray:
    """Return the evidence that the best signed set of each size exceeds with `SIGNIFICANCE`.

    One set exceeds an evidence of e with a probability below ``exp(-e)``, so this is the log of the
    number of sets, over the significance.
    """
    log_subset_counts = -math.log(p + 1) - special.betaln(p - sizes + 1, sizes + 1)
    return log_subset_counts + (sizes - 1) * math.log(2) - math.log(SIGNIFICANCE)
