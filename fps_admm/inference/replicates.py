"""Replicate rows: finding their sampling units in the data, and averaging within units."""

import math

import numpy as np
from scipy import sparse, special

from ..data.arrays import to_dense
from ..data.dataset import Dataset
from ..linalg.matrix import find_nonzero
from .column_sample import compute_noise_edge, select_spread_indices
from .resampling import SamplingUnits
from .sample_size import compute_robust_deviation
from .serial import compute_autocorrelations

MIN_UNIT_COUNT = 10  # Fewer units cannot show a correlation, and cannot be told from factors.
MAX_UNIT_SIZE = 50  # A larger cluster of rows is a population, such as a cell type.
MIN_REPLICATED_FRACTION = 0.3  # Of the rows. A few similar rows only lower the sample size.
MIN_SEPARATION = 1.5  # Standard deviations by which typical replicates exceed the threshold.
FALSE_NEIGHBORS = 0.05  # The expected number of unrelated rows above the threshold, per row.
LINKAGE_RATIO = 0.75  # Of the threshold for two rows. A mean over a cluster has less noise.
# The fraction of the pairs of neighbors that the units must enclose: if a typical replicate has a
# correlation of CLOSE_SIMILARITY with another, and if not. Segments of a time series enclose 0.75.
MIN_CLOSE_ENCLOSURE, MIN_DISTANT_ENCLOSURE, CLOSE_SIMILARITY = 0.85, 0.96, 0.6
MAX_UNIT_AUTOCORRELATION = 0.4  # Above this, the clusters are segments of a time series.
QUERY_COUNT = 200  # Rows that are screened before all pairs are compared.
MAX_ROW_COUNT = 6000  # The comparison of all pairs is quadratic in the rows.


def find_replicate_units(
    Z: np.ndarray, spectrum: tuple[np.ndarray, np.ndarray]
) -> SamplingUnits | None:
    """Return the small clusters of nearly equal rows of a standardized Z, or None if it has few.

    Two rows are neighbors if their correlation is an outlier among all pairs of rows.
    The clusters are units if few neighbors are in different ones, unlike those of a continuum.
    """
    n, p = Z.shape
    if not 2 * MIN_UNIT_COUNT <= n <= MAX_ROW_COUNT or not _has_distinct_rows(Z):
        return None
    # Clipping the spectrum keeps a few strong factors from deciding which rows are similar.
    values, vectors = spectrum
    ceiling = n * compute_noise_edge(n, p)
    axes, shrinkage = vectors[:, values > ceiling], 1 - np.sqrt(ceiling / values[values > ceiling])
    rows = Z - (Z @ axes * shrinkage) @ axes.T
    norms = np.maximum(np.linalg.norm(rows, axis=1), np.finfo(float).tiny)
    rows = (rows / norms[:, None]).astype(np.float32)

    queries = select_spread_indices(norms, QUERY_COUNT)
    similarities = rows[queries] @ rows.T
    similarities[np.arange(len(queries)), queries] = 0
    deviation = compute_robust_deviation(similarities[:, queries])
    cutoff = -special.ndtri(FALSE_NEIGHBORS / n) * deviation
    neighbor_counts = np.count_nonzero(similarities > math.tanh(cutoff), axis=1)
    is_in_population = neighbor_counts > 2 * MAX_UNIT_SIZE
    nearest = np.quantile(similarities.max(axis=1) * ~is_in_population, 1 - MIN_REPLICATED_FRACTION)
    if nearest <= math.tanh(cutoff + MIN_SEPARATION * deviation):
        return None
    is_close = nearest > CLOSE_SIMILARITY
    units = _cluster_rows(rows, cutoff, MIN_CLOSE_ENCLOSURE if is_close else MIN_DISTANT_ENCLOSURE)
    if units is None:
        return None
    means = to_dense(average_units(Dataset(Z), units).X)
    is_trend = np.median(compute_autocorrelations(means)) > MAX_UNIT_AUTOCORRELATION
    return None if is_trend or _has_marker_variables(means) else units


def _has_marker_variables(unit_means: np.ndarray) -> bool:
    """Return whether each variable singles out about one cluster, as markers of cell types do.

    Such a variable's means have a kurtosis near the number of clusters, and a Gaussian's have 3.
    """
    squares = unit_means**2
    kurtosis = np.mean(squares**2) / np.mean(squares.mean(axis=0) ** 2)
    return bool(kurtosis > 3 + len(unit_means) / 4)


def _has_distinct_rows(Z: np.ndarray) -> bool:
    """Return whether the columns have so many levels that independent rows never coincide."""
    level_counts = 1 + np.count_nonzero(np.diff(np.sort(Z[:, :50], axis=0), axis=0), axis=0)
    return bool(np.log(level_counts).sum() * max(Z.shape[1] / 50, 1) > 6 * math.log(len(Z)))


def _cluster_rows(rows: np.ndarray, cutoff: float, min_enclosure: float) -> SamplingUnits | None:
    """Return the clusters of average linkage, if they are small and hold most of the neighbors."""
    from scipy.cluster import hierarchy  # Slow to import, and seldom needed.
    from scipy.spatial.distance import squareform

    n, similarities = len(rows), rows @ rows.T
    distances = np.maximum(1 - squareform(similarities, checks=False), 0)
    max_distance = 1 - math.tanh(LINKAGE_RATIO * cutoff)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, "average"), max_distance, "distance")
    sizes = np.bincount(labels)[labels]
    is_replicate = (sizes > 1) & (sizes <= MAX_UNIT_SIZE)
    units = SamplingUnits.from_labels(np.where(is_replicate, labels, -np.arange(n)))
    i, j = find_nonzero(np.triu(similarities > math.tanh(cutoff), 1))
    is_separated = np.mean(units.labels[i] == units.labels[j]) >= min_enclosure
    is_common = is_replicate.mean() >= MIN_REPLICATED_FRACTION
    return units if is_separated and is_common and units.count >= MIN_UNIT_COUNT else None


def average_units(dataset: Dataset, units: SamplingUnits) -> Dataset:
    """Return one row for each unit: the weighted means of its observed cells and covariates."""
    n = dataset.shape[0]
    weights = np.ones(n) if dataset.sample_weight is None else dataset.sample_weight
    totals = np.bincount(units.labels, weights)
    averaging = sparse.csr_array((weights / totals[units.labels], (units.labels, np.arange(n))))
    X = averaging @ dataset.X
    if np.isnan(X if isinstance(X, np.ndarray) else X.data).any():
        cells = to_dense(dataset.X)
        observed = averaging @ ~np.isnan(cells)
        X = averaging @ np.nan_to_num(cells) / np.where(observed > 0, observed, np.nan)
    return Dataset(
        X,
        None if dataset.covariates is None else averaging @ dataset.covariates,
        sample_weight=None if dataset.sample_weight is None else totals / np.bincount(units.labels),
    )
