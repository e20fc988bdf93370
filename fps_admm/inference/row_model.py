"""How the rows depend on each other, and the transform that makes them independent.

Each step is estimated from a sample of the columns, and is skipped if the data does not need it:

1. Sequencing depth becomes a covariate.
2. Heavy-tailed values are replaced by their ranks.
3. The rows of a sampling unit are averaged.
4. Autocorrelated rows are prewhitened.
5. Each row is divided by its scale, and multiplied by the square root of its weight.

The scatter of the correlations then measures whatever dependence is left.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..covariance.ranks import rank_columns
from ..data.arrays import to_dense
from ..data.dataset import Dataset
from . import serial
from .column_sample import (
    compute_spectrum,
    select_sample_columns,
    select_spread_indices,
    standardize_columns,
)
from .depth import compute_depth_covariates
from .replicates import MIN_UNIT_COUNT, average_units, find_replicate_units
from .resampling import SamplingUnits
from .row_scales import compute_kish_size, estimate_row_scales, multiply_rows, trim_weights
from .sample_size import estimate_rows_sample_size

type RowTransform = Callable[[Dataset], Dataset]

GAUSSIAN_KURTOSIS = 3.0
MAX_KURTOSIS_RATIO = 2.0  # Values are ranked if that divides the median kurtosis by more than this.
MAX_RANKED_COLUMNS = 100  # Enough for that median.
MAX_PREWHITENING_PASSES = 3
MIN_BLOCK_COUNT = 20  # Of the blocks in which a time series is resampled.
MIN_FREE_ROWS = 5  # A step that adds covariates is skipped if fewer rows would be left.


@dataclass(frozen=True, eq=False)
class RowModel:
    """The dependence between the rows of a dataset.

    Attributes
    ----------
    source : Dataset
        The rows as they are fitted.
    transforms : tuple of callable
        The steps from ``source`` to independent rows. There are none if it needs none.
    sample_size : float
        The number of independent rows behind a correlation of the transformed rows.
    effective_n_samples : float
        The same for a correlation of ``source``, which dependence makes noisier.
    has_depth : bool
        Whether sequencing depth drives the zeros, and is a covariate of the transformed rows.
    unit_labels : ndarray of shape (n,), or None
        Each row's sampling unit: from ``groups``, or from replicates that were found in the data.
    autocorrelation : float or None
        The columns' mean lag-1 autocorrelation, if the rows are serially dependent.
    row_scales : ndarray or None
        The scale of each row, or unit mean, if they are unequal.
    kurtosis_ratio : float
        The median factor by which ranking would reduce a column's kurtosis, or 1 if that is low.
    weight_inflation : float
        The factor by which the sample weights raise the kurtosis of the transformed rows.
    """

    source: Dataset
    transforms: tuple[RowTransform, ...]
    sample_size: float
    effective_n_samples: float
    has_depth: bool
    unit_labels: np.ndarray | None
    autocorrelation: float | None
    row_scales: np.ndarray | None
    kurtosis_ratio: float
    weight_inflation: float

    @classmethod
    def from_dataset(cls, dataset: Dataset, use_ranks: bool = False) -> Self:
        """Estimate the model. With ``use_ranks``, the values are ranked whatever their tails."""
        pipeline = _Pipeline(dataset)
        has_depth = pipeline.condition_on_depth()
        kurtosis_ratio, unranked_scales = (1.0, None) if use_ranks else pipeline.measure_tails()
        if use_ranks or kurtosis_ratio > MAX_KURTOSIS_RATIO:
            pipeline.apply_transform(rank_dataset)
        unit_labels = pipeline.average_replicates()
        autocorrelation = pipeline.remove_autocorrelation()
        weights, row_scales = pipeline.sample.sample_weight, pipeline.normalize_rows()

        row_count = len(pipeline.Z)
        if unranked_scales is not None and len(unranked_scales) == row_count:
            row_scales = unranked_scales  # The fitted values are not ranked.
        kish_size = row_count if weights is None else compute_kish_size(weights)
        nominal = max(kish_size - pipeline.covariate_count * kish_size / row_count, 1.0)
        sample_size = estimate_rows_sample_size(pipeline.Z, pipeline.spectrum, nominal)
        effective_size, weight_inflation = sample_size, 1.0
        if autocorrelation is not None:
            sample_size = min(sample_size, nominal / serial.compute_variance_inflation(pipeline.Z))
        if weights is not None:
            weight_inflation = row_count / compute_kish_size(trim_weights(weights))
        if row_scales is not None:
            influence = row_scales**2 * (1.0 if weights is None else weights)
            effective_size *= min(compute_kish_size(influence) / kish_size, 1)
        if autocorrelation is not None:  # Bartlett's variance of the correlation of AR(1) series.
            effective_size *= (1 - autocorrelation**2) / (1 + autocorrelation**2)
        return cls(
            source=dataset,
            transforms=tuple(pipeline.transforms),
            sample_size=sample_size,
            effective_n_samples=max(min(effective_size, sample_size), 1.0),
            has_depth=has_depth,
            unit_labels=unit_labels,
            autocorrelation=autocorrelation,
            row_scales=row_scales,
            kurtosis_ratio=kurtosis_ratio,
            weight_inflation=weight_inflation,
        )

    @property
    def is_serial(self) -> bool:
        """Whether the rows are autocorrelated in their order."""
        return self.autocorrelation is not None

    @property
    def is_distorted(self) -> bool:
        """Whether trends or outliers may make the source's correlations unlike the tested ones."""
        return self.is_serial or self.is_heavy_tailed or self.row_scales is not None

    @property
    def is_heavy_tailed(self) -> bool:
        """Whether the values were ranked because of their tails."""
        return self.kurtosis_ratio > MAX_KURTOSIS_RATIO

    @cached_property
    def sampling_units(self) -> SamplingUnits:
        """The units of resampling: groups or replicates, else blocks of a series, else rows."""
        n = self.source.shape[0]
        if self.unit_labels is not None:
            return SamplingUnits.from_labels(self.unit_labels)
        if self.autocorrelation is None:
            return SamplingUnits.from_row_count(n)
        size = abs(self.autocorrelation)
        length = max(2 * (1 + size) / max(1 - size, 1 / n), n ** (1 / 3))
        count = max(math.ceil(n / length), min(MIN_BLOCK_COUNT, n // 2))
        return SamplingUnits(np.arange(n) * count // n, is_serial=True)

    @cached_property
    def dataset(self) -> Dataset:
        """The transformed rows. Their covariates have yet to be regressed out."""
        return self._transform(self.source)

    def compute_residuals(self, columns: np.ndarray | None = None) -> np.ndarray:
        """Return these transformed columns less the covariates' effects, at unit variance."""
        dataset = self.dataset
        return standardize_columns(dataset if columns is None else dataset.select_columns(columns))

    def transform_values(self, values: ArrayLike) -> np.ndarray:
        """Return per-row ``values`` as `compute_residuals` would, but without ranking them."""
        columns = np.asarray(values, dtype=float).reshape(self.source.shape[0], -1)
        dataset = Dataset(columns, self.source.covariates, sample_weight=self.source.sample_weight)
        return standardize_columns(self._transform(dataset, skipped=rank_dataset))

    def _transform(self, dataset: Dataset, skipped: RowTransform | None = None) -> Dataset:
        for transform in self.transforms:
            if transform is not skipped:
                dataset = transform(dataset)
        return dataset


def find_sampling_units(dataset: Dataset) -> SamplingUnits:
    """Return the units in which the rows of ``dataset`` are to be resampled."""
    if dataset.group_codes is not None:
        return SamplingUnits.from_labels(dataset.group_codes)
    return RowModel.from_dataset(dataset).sampling_units


def rank_dataset(dataset: Dataset) -> Dataset:
    """Return the ranks of the columns and of the covariates."""
    covariates = dataset.covariates
    ranked = None if covariates is None else to_dense(rank_columns(covariates, "average"))
    return replace(dataset, X=rank_columns(dataset.X, "average"), covariates=ranked)


def _add_covariates(covariates: np.ndarray, dataset: Dataset) -> Dataset:
    if dataset.covariates is not None:
        covariates = np.column_stack([dataset.covariates, covariates])
    return replace(dataset, covariates=covariates)


def _select_rows(rows: np.ndarray, dataset: Dataset) -> Dataset:
    return dataset[rows]


def _compute_kurtosis_ratio(sample: Dataset, Z: np.ndarray) -> float:
    """Return the median factor by which ranks reduce the kurtosis, or 1 if that is low already."""

    def compute_kurtosis(standardized: np.ndarray) -> np.ndarray:
        squares, counts = standardized**2, np.count_nonzero(~np.isnan(sample.X), axis=0)
        return np.einsum("ij,ij->j", squares, squares) / np.maximum(counts, 1)

    kurtosis = compute_kurtosis(Z)
    if np.median(kurtosis) <= MAX_KURTOSIS_RATIO * GAUSSIAN_KURTOSIS:
        return 1.0
    columns = np.sort(select_spread_indices(kurtosis, MAX_RANKED_COLUMNS))
    sample, kurtosis = sample.select_columns(columns), kurtosis[columns]
    if sample.covariates is not None:  # Ranks would distort a large linear effect.
        kurtosis = np.minimum(kurtosis, compute_kurtosis(standardize_columns(Dataset(sample.X))))
    ranked = compute_kurtosis(standardize_columns(rank_dataset(sample)))
    ratio = float(np.median(kurtosis / np.maximum(ranked, GAUSSIAN_KURTOSIS)))
    # Mostly tied values keep heavy tails as ranks, so the ratio must be twice as large to matter.
    return ratio / 2 if np.median(ranked) > MAX_KURTOSIS_RATIO * GAUSSIAN_KURTOSIS else ratio


def _compute_rank(covariates: np.ndarray | None) -> int:
    if covariates is None:
        return 0
    centered = covariates - covariates.mean(axis=0)
    norms = np.linalg.norm(centered, axis=0)
    is_varying = norms > 1e-9 * np.linalg.norm(covariates, axis=0)
    if not is_varying.any():
        return 0
    return int(np.linalg.matrix_rank(centered[:, is_varying] / norms[is_varying], tol=1e-6))


class _Pipeline:
    """The column sample, as the transforms that were chosen so far leave it."""

    def __init__(self, dataset: Dataset) -> None:
        self.transforms: list[RowTransform] = []
        self.dataset, self.source_row_count = dataset, dataset.shape[0]
        self.rows = np.arange(dataset.shape[0])
        if dataset.sample_weight is not None and not dataset.sample_weight.all():
            self.rows = np.flatnonzero(dataset.sample_weight)
            self.dataset = dataset[self.rows]
            self.transforms.append(partial(_select_rows, self.rows))
        sample = self.dataset.select_columns(select_sample_columns(self.dataset))
        self._set_sample(replace(sample, X=to_dense(sample.X)))
        self.covariate_count = _compute_rank(self.sample.covariates)

    def _set_sample(self, sample: Dataset) -> None:
        Z = standardize_columns(sample)
        is_varying = Z.any(axis=0)
        if is_varying.any() and not is_varying.all():
            sample, Z = sample.select_columns(np.flatnonzero(is_varying)), Z[:, is_varying]
        self.sample, self.Z = sample, Z
        vars(self).pop("spectrum", None)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        return compute_spectrum(self.Z)

    def apply_transform(self, transform: RowTransform) -> None:
        self.transforms.append(transform)
        self._set_sample(transform(self.sample))

    def add_covariates(self, covariates: np.ndarray) -> None:
        count = _compute_rank(_add_covariates(covariates, self.sample).covariates)
        if len(self.Z) - count > MIN_FREE_ROWS:
            self.apply_transform(partial(_add_covariates, covariates))
            self.covariate_count = count

    def condition_on_depth(self) -> bool:
        """Add the covariates of sequencing depth if it drives the zeros, and return whether."""
        covariates = compute_depth_covariates(self.dataset, self.sample.X)
        if covariates is not None:
            self.add_covariates(covariates)
        return covariates is not None

    def measure_tails(self) -> tuple[float, np.ndarray | None]:
        """Return the kurtosis ratio that row scales leave, and those scales if it is high."""
        ratio = _compute_kurtosis_ratio(self.sample, self.Z)
        if ratio <= MAX_KURTOSIS_RATIO or (scales := self.estimate_scales()) is None:
            return ratio, None
        scaled = multiply_rows(self.sample, 1 / scales)
        ratio = min(ratio, _compute_kurtosis_ratio(scaled, standardize_columns(scaled)))
        return ratio, scales if ratio > MAX_KURTOSIS_RATIO else None

    def average_replicates(self) -> np.ndarray | None:
        """Average within the sampling units, if there are any, and return their labels."""
        codes = self.dataset.group_codes
        if codes is not None:
            units: SamplingUnits | None = SamplingUnits.from_labels(codes)
        else:
            units = find_replicate_units(self.Z, self.spectrum)
        if units is None:
            return None
        if not units.is_trivial:
            covariate_count = _compute_rank(average_units(self.sample, units).covariates)
            if units.count - covariate_count >= MIN_UNIT_COUNT:
                self.apply_transform(partial(average_units, units=units))
                self.covariate_count = covariate_count
            else:  # The units are too few to be compared, so only variation within them counts.
                self.add_covariates(np.eye(units.count)[units.labels])
        labels = units.count + np.arange(self.source_row_count)
        labels[self.rows] = units.labels
        return labels

    def remove_autocorrelation(self) -> float | None:
        """Prewhiten the rows if they need it, and return their former mean autocorrelation."""
        Z, max_row_count = self.Z, max(serial.MAX_CELLS // self.dataset.shape[1], 1000)
        for _ in range(MAX_PREWHITENING_PASSES):
            if not serial.is_autocorrelated(self.Z, self.spectrum[1]):
                break
            self.apply_transform(partial(serial.prewhiten_rows, max_row_count=max_row_count))
        return None if self.Z is Z else float(serial.compute_autocorrelations(Z).mean())

    def estimate_scales(self) -> np.ndarray | None:
        if len(self.Z) - self.covariate_count <= MIN_FREE_ROWS:
            return None
        return estimate_row_scales(self.sample, self.Z)

    def normalize_rows(self) -> np.ndarray | None:
        """Apply the row scales and the sample weights, and return the scales."""
        weights, scales = self.sample.sample_weight, self.estimate_scales()
        if scales is not None or weights is not None:
            multipliers = 1.0 if weights is None else np.sqrt(trim_weights(weights))
            multipliers = multipliers / (np.ones(len(self.Z)) if scales is None else scales)
            self.apply_transform(partial(multiply_rows, multipliers=multipliers))
        return scales
