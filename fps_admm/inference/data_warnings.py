"""Warnings about the data: dominant rows, trends, skew, duplicates and disjoint batches."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from fps_cvx.messages import FitWarning, InterfaceText, MessagePart, Parameter

from ..covariance.estimate import CovarianceEstimate
from ..data.arrays import to_dense
from ..linalg.matrix import TILE_SIZE
from .depth import has_negative_values
from .message_parts import describe_components, describe_variable_sets, join_items
from .null_model import NullModel
from .residual import find_duplicates
from .row_model import RowModel
from .row_scales import compute_kish_size

MAX_ROW_SHARE = 0.5  # A row with this share of a score's sum of squares carries the component,
ROW_SIGNIFICANCE = 1e-3  # unless Gaussian scores of so few rows have one more often than this.
MIN_EQUAL_ROWS = 50  # Unequal rows get a warning if they are worth fewer equal ones than this,
MAX_SIZE_REDUCTION = 4  # and fewer than their number over this.
NAMED_ROW_COUNT = 3
TREND_AUTOCORRELATION = 0.95  # For a long series. A random walk of n rows has about 1 - 5/n.
SKEWED_KURTOSIS_RATIO = 4.0  # Log-normal values reach it at a log deviation of about 0.7.
ROUNDING_TOLERANCE = 1e-20  # A score with this fraction of the largest one's variance has none.
USE_RANKS = Parameter("covariance", "spearman")


def iter_data_warnings(
    estimate: CovarianceEstimate, null_model: NullModel, V: np.ndarray
) -> Iterator[Warning]:
    """Yield what the data implies for the columns of V, of which there may be none."""
    if parts := _describe_duplicates(estimate, V):
        yield FitWarning(*parts)
    if (row_model := null_model.row_model) is None:
        return
    for parts in (
        _describe_trends(row_model),
        _describe_skew(row_model)
        or _describe_dominant_rows(estimate, row_model, V)
        or _describe_unequal_rows(row_model),
        _describe_disjoint_batches(estimate, null_model),
    ):
        if parts:
            yield FitWarning(*parts)


def _describe_duplicates(estimate: CovarianceEstimate, V: np.ndarray) -> list[MessagePart]:
    sizes = np.abs(V).max(axis=1, initial=0)
    selected = np.sort(np.argsort(-sizes)[: min(np.count_nonzero(sizes), TILE_SIZE // 2)])
    variances = estimate.diagonal[selected]
    # In a few rows, unrelated variables coincide too.
    if len(selected) < 2 or variances.min() <= 0 or (estimate.n_samples or np.inf) < 10:
        return []
    deviations = np.sqrt(variances)
    R = estimate.linear_matrix.get_block(selected, selected) / deviations / deviations[:, None]
    originals = find_duplicates(R * (np.abs(R) < 1.001))
    sets = [selected[[i, *np.flatnonzero(originals == i)]] for i in np.unique(originals) if i >= 0]
    if not sets:
        return []
    return [
        "These selected variables are duplicates, with a correlation of 1 or -1: ",
        *describe_variable_sets(estimate, sets),
        ". A duplicate adds no evidence, but it does add variance: keep one of each.",
    ]


def _describe_trends(row_model: RowModel) -> list[MessagePart]:
    autocorrelation, n = row_model.autocorrelation, row_model.source.shape[0]
    if autocorrelation is None or autocorrelation < min(TREND_AUTOCORRELATION, 1 - 10 / n):
        return []
    return [
        f"Consecutive rows have an autocorrelation of {autocorrelation:.2f}, as prices and other "
        "random walks do. The tests allow for that, but the loadings and variances follow chance "
        "trends. Take differences of consecutive rows, or of their logarithms, and fit those."
    ]


def _describe_skew(row_model: RowModel) -> list[MessagePart]:
    if row_model.kurtosis_ratio < SKEWED_KURTOSIS_RATIO or has_negative_values(row_model.source.X):
        return []
    return [
        "The values are strongly skewed. The tests use their ranks, but the loadings and variances "
        "follow the few largest. Take logarithms with ",
        InterfaceText("Preprocessing(log=...)", "--log or --log1p"),
        ", or fit the ranks with ",
        USE_RANKS,
        ".",
    ]


def _describe_dominant_rows(
    estimate: CovarianceEstimate, row_model: RowModel, V: np.ndarray
) -> list[MessagePart]:
    A = estimate.data_matrix
    if A is None or A.shape[0] < 4 or not V.size:
        return []
    squares, n = (A @ V) ** 2, A.shape[0]
    totals = squares.sum(axis=0)
    totals[totals <= ROUNDING_TOLERANCE * totals.max()] = np.inf
    shares, m = squares.max(axis=0) / totals, max(estimate.n_samples or n, 4)
    chance = special.betaincinv(0.5, m / 2 - 1, 1 - ROW_SIGNIFICANCE / m) * (m - 1) / m
    items = [
        [
            row_model.source.describe_row(squares[:, i].argmax()),
            f" carries {shares[i]:.0%} of the variance of ",
            *describe_components(estimate, V, [int(i)]),
        ]
        for i in np.flatnonzero(shares > max(MAX_ROW_SHARE, chance))
    ]
    advice = ". Look there for a wrong value or an outlier, or fit the ranks with "
    return ["By itself, ", *join_items(items), advice, USE_RANKS, "."] if items else []


def _describe_unequal_rows(row_model: RowModel) -> list[MessagePart]:
    scales, dataset = row_model.row_scales, row_model.source
    if scales is None or len(scales) != dataset.shape[0] or row_model.is_serial:
        return []
    size = compute_kish_size(scales**2)
    if size >= min(MIN_EQUAL_ROWS, len(scales) / MAX_SIZE_REDUCTION):
        return []
    largest = np.argsort(-scales)[:NAMED_ROW_COUNT]
    return [
        f"The rows differ so much in scale that the {len(scales):,} are worth only {size:.0f} "
        "equal ones, and the loadings follow the largest, such as ",
        *join_items([[dataset.describe_row(i)] for i in largest]),
        ". Put the rows on one scale, or fit the ranks with ",
        USE_RANKS,
        ".",
    ]


def _describe_disjoint_batches(
    estimate: CovarianceEstimate, null_model: NullModel
) -> list[MessagePart]:
    """Find whether some variables are not linked to the others by any chain of shared rows."""
    if null_model.missing is None or estimate.observed_fraction.max() == 1:
        return []
    is_observed = ~to_dense(null_model.missing)
    counts = is_observed.sum(axis=1)
    is_linked = np.arange(len(counts)) == counts.argmax()
    while (
        reached := is_observed[:, is_observed[is_linked].any(axis=0)].any(axis=1)
    ).sum() > is_linked.sum():
        is_linked = reached
    unlinked = np.flatnonzero(~is_linked & (counts > 0))
    if not len(unlinked):
        return []
    return [
        f"The rows fall into batches that share no variable: {len(unlinked):,} variables, such as ",
        estimate.describe_variable(int(unlinked[0])),
        ", are never observed together with ",
        estimate.describe_variable(int(counts.argmax())),
        " or any variable linked to it. A factor that spans batches appears once in each, so fit "
        "the batches separately.",
    ]
