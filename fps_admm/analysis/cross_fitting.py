"""P-values for the variables of fitted components, which remain valid after their selection.

Every variable is tested against the model's scores, less the terms of its fold. That suffices for
an unselected variable, since the optimum is the same without it. But the other members of a
component were chosen to agree with a selected variable, so it must also pass a test that no
selection can bias, and the larger p-value counts (an intersection-union test). It has two ways to
pass: against one other member, with a Bonferroni factor, or against the score of a refit without
it. The refit is skipped for a variable whose pair is significant among all pairs of variables.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fps_cvx.messages import InputError

from ..inference.row_model import RowModel
from ..linalg.matrix import iter_slices
from ..parallel import run_parallel, share_blas_threads
from ..search.truncated_power import normalize_rows
from .matching import assign_components
from .refit import Refitter
from .significance import (
    compute_column_basis,
    compute_correlation_p_values,
    compute_normal_scores,
    remove_span,
)

FOLD_COUNT = 5  # Ten take twice as long, and raise the recall of weak members by about 1%.
PAIR_WEIGHT = 0.1  # The fraction of the significance level that the tests of pairs use.
PAIR_COUNT = 10  # The number of a component's leading variables in those tests.
# The probability that any pair of independent variables spares its members a refit. It is the most
# that this shortcut adds to an error rate.
PAIR_FAMILYWISE_LEVEL = 1e-3
MAX_VARIANCE_COLUMNS = 1000
BATCH_CELLS = 2**22  # The number of residuals that are dense at a time.
# Scores that correlate more than this measure one factor, and are not adjusted for each other.
MAX_DISTINCT_CORRELATION = 0.8


def compute_cross_fitted_p_values(
    refitter: Refitter, V: np.ndarray, n_jobs: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Return a p-value for each entry of the components V, of shape (k, p); NaN if constant."""
    estimate, row_model = refitter.training.estimate, refitter.training.null_model.row_model
    assert row_model is not None
    deviations = np.zeros(V.shape[1])
    deviations[estimate.varying_indices] = np.sqrt(estimate.diagonal)
    tests = ScoreTests(row_model, deviations, rng.permutation(row_model.dataset.shape[0]))

    p_values = np.full(V.shape, np.nan)
    unselected = np.flatnonzero(~V.any(axis=0) & (deviations > 0))
    p_values[:, unselected] = tests.test_membership(unselected, tests.compute_scores(V))
    members = V * (deviations > 0)
    for fold in _draw_folds(members, rng):
        p_values[:, fold] = tests.test_membership(fold, tests.compute_scores(V, omitted=fold))

    pair_p_values = np.array([tests.test_pairs(v) for v in V])
    needs_refit = (members != 0) & (pair_p_values > PAIR_FAMILYWISE_LEVEL / len(estimate.matrix))
    folds = _draw_folds(members * needs_refit, rng)
    tasks = [(refitter, fold) for fold in folds]
    with share_blas_threads(n_jobs, refitter.dataset.X.size):
        refits = run_parallel(_refit_without, tasks, n_jobs, "fold")
    for fold, refit in zip(folds, refits, strict=True):
        scores = _align_scores(tests.compute_scores(V, omitted=fold), tests.compute_scores(refit))
        held_out = tests.test_correlation(fold, tests.normalize_scores(scores))
        selection = np.minimum(held_out / (1 - PAIR_WEIGHT), pair_p_values[:, fold] / PAIR_WEIGHT)
        p_values[:, fold] = np.clip(selection * needs_refit[:, fold], p_values[:, fold], 1)
    return p_values


@dataclass(frozen=True, eq=False)
class ScoreTests:
    """Tests of variables against scores, on the independent rows of a `RowModel`.

    Attributes
    ----------
    row_model : RowModel
    deviations : ndarray of shape (p,)
        The variables' standard deviations in the units of the loadings.
    tie_order : ndarray
        A random permutation of the independent rows.
    """

    row_model: RowModel
    deviations: np.ndarray
    tie_order: np.ndarray

    @cached_property
    def covariate_basis(self) -> np.ndarray:
        """An orthonormal basis of the intercept and the covariates."""
        intercept, covariates = np.ones((len(self.tie_order), 1)), self.row_model.dataset.covariates
        if covariates is None:
            return compute_column_basis(intercept)
        return compute_column_basis(np.hstack([intercept, covariates - covariates.mean(axis=0)]))

    @cached_property
    def row_variances(self) -> np.ndarray:
        """The relative variances that unequal rows retain after scaling: small ones stay small."""
        if self.row_model.row_scales is None:
            return np.ones(len(self.tie_order))
        varying = np.flatnonzero(self.deviations)
        stride = math.ceil(len(varying) / min(self._batch_size, MAX_VARIANCE_COLUMNS))
        Z = self.row_model.compute_residuals(varying[::stride])
        variances = np.vecdot(Z, Z)
        return variances / (variances.mean() or 1)

    def compute_scores(self, V: np.ndarray, omitted: ArrayLike = ()) -> np.ndarray:
        """Return a column of scores for each row of V, without the ``omitted`` variables' terms."""
        scores = np.zeros((len(self.tie_order), len(V)))
        support = np.setdiff1d(np.flatnonzero(V.any(axis=0)), omitted)
        for batch in iter_slices(len(support), self._batch_size):
            columns = support[batch]
            weights = V[:, columns] * self.deviations[columns]
            scores += self.row_model.compute_residuals(columns) @ weights.T
        return scores

    def normalize_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the normal scores of each column, less the covariates' effects."""
        return remove_span(compute_normal_scores(scores, self.tie_order), self.covariate_basis)

    def test_membership(self, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the larger p-value of the tests with and without adjustment for other scores."""
        targets, unit_scores = self.normalize_scores(scores), normalize_rows(scores.T)
        is_distinct = np.abs(unit_scores @ unit_scores.T) <= MAX_DISTINCT_CORRELATION
        adjusted = [
            remove_span(target[:, None], compute_column_basis(scores[:, others]))
            for target, others in zip(targets.T, is_distinct, strict=True)
        ]
        p_values = self.test_correlation(columns, np.hstack([targets, *adjusted]))
        return np.maximum(*np.split(p_values, 2))

    def test_pairs(self, v: np.ndarray) -> np.ndarray:
        """Return each member's least p-value against another member of v, times their choices.

        The Bonferroni factor counts all variables, so this holds however the members were chosen.
        """
        members, p_values = np.flatnonzero(v * self.deviations), np.full(len(v), np.inf)
        if len(members) > 1:
            leading = members[np.argsort(-np.abs(v[members]), kind="stable")[:PAIR_COUNT]]
            targets = self.normalize_scores(self.row_model.compute_residuals(np.sort(leading)))
            pairs = self.test_correlation(members, targets)
            pairs[np.sort(leading)[:, None] == members] = np.inf
            p_values[members] = pairs.min(axis=0) * (np.count_nonzero(self.deviations) - 1)
        return p_values

    def test_correlation(self, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the p-value of each target against each column, on that column's observed rows."""
        p_values = np.ones((targets.shape[1], len(columns)))
        # A target whose extreme values are in the noisier rows has larger chance correlations.
        inflation = np.maximum(normalize_rows(targets.T) ** 2 @ self.row_variances, 1)[:, None]
        for batch in iter_slices(len(columns), self._batch_size):
            Z = self.row_model.compute_residuals(columns[batch])
            is_observed = Z != 0
            squares = inflation * (targets.T**2 @ is_observed) * np.vecdot(Z.T, Z.T)
            correlations = targets.T @ Z / np.sqrt(np.where(squares > 0, squares, np.inf))
            sample_sizes = self.row_model.sample_size * is_observed.mean(axis=0)
            p_values[:, batch] = compute_correlation_p_values(correlations, sample_sizes - 2)
        return p_values

    @property
    def _batch_size(self) -> int:
        return max(BATCH_CELLS // len(self.tie_order), 1)


def _draw_folds(V: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Partition the selected variables at random, with each component spread over the folds."""
    selected = rng.permutation(np.flatnonzero(V.any(axis=0)))
    selected = selected[np.argsort(np.abs(V[:, selected]).argmax(axis=0), kind="stable")]
    return [np.sort(selected[i::FOLD_COUNT]) for i in range(min(FOLD_COUNT, len(selected)))]


def _refit_without(refitter: Refitter, fold: np.ndarray) -> np.ndarray:
    """Return the components of a fit to all other variables.

    It has no warm start, since the model's other variables were selected to agree with ``fold``.
    """
    p = refitter.schema.n_features
    try:
        return refitter.refit(columns=np.setdiff1d(np.arange(p), fold)).components.toarray()
    except InputError:
        return np.zeros((0, p))


def _align_scores(reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the column of ``scores`` that matches each column of ``reference``, or zeros."""
    matches, _ = assign_components(normalize_rows(reference.T) @ normalize_rows(scores.T).T)
    return np.column_stack([scores, np.zeros(len(scores))])[:, matches]
