"""From the user's ``y`` and ``groups`` to a validated `TwoSampleDesign`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fps_cvx.messages import InputError, InterfaceText, MessagePart, Parameter

from ...data.alignment import align_rows
from ...data.dataset import Dataset
from ...data.inputs import LabeledArray
from ..resampling import SamplingUnits
from ..row_model import find_sampling_units
from .dependence import (
    find_row_blocks,
    has_neighbors_within_samples,
    prewhiten_residuals,
)
from .design import TwoSampleDesign
from .residuals import ExchangeableResiduals, compute_exchangeable_residuals

MIN_UNIT_COUNT = 3  # In each sample. One is spent on its mean.
MAX_LISTED_VALUES = 6
GROUPS_ADVICE = (
    " Label each row's independent unit, such as its subject or a long block of time, with ",
    Parameter("groups"),
    ". If the rows are independent after all, give each a label of its own.",
)


class SampleLabels(NamedTuple):
    """Whether each row is in the target, and the value of ``y`` for each sample."""

    is_target: np.ndarray
    target: Any
    background: Any


def read_sample_labels(y: Any, table: LabeledArray) -> SampleLabels:
    """Split the rows by ``y``. The target is its larger value, which is True for booleans.

    Categories are compared in their declared order.
    """
    if y is None:
        raise InputError(
            "A two-sample analysis requires y to be passed, but the target y is None. "
            "Pass a label for each row, true for the target and false for the background."
        )
    frame = align_rows(y if isinstance(y, str | pd.Series) else np.asarray(y), table, "y")
    if frame.shape[1] != 1:
        raise InputError(Parameter("y"), f" must be one column, got {frame.shape[1]}.")
    codes, values = pd.factorize(frame.iloc[:, 0], sort=True)
    if (codes < 0).any():
        raise InputError(
            Parameter("y"),
            f" is missing for {np.count_nonzero(codes < 0):,} row(s). Drop them, or label them.",
        )
    if len(values) != 2:
        listed = ", ".join(map(repr, values[:MAX_LISTED_VALUES].tolist()))
        listed += ", ..." * (len(values) > MAX_LISTED_VALUES)
        raise InputError(
            Parameter("y"),
            f" must have exactly two values, got {len(values):,} ",
            InterfaceText(f"(n_samples={len(codes)}): {listed}", f"({listed})"),
            ".",
        )
    background, target = values.tolist()
    return SampleLabels(codes == 1, target, background)


def build_design(dataset: Dataset, is_target: np.ndarray) -> TwoSampleDesign:
    """Return the design on the null model's units: ``groups``, replicates, blocks or rows."""
    _check_unit_counts(np.bincount(is_target, minlength=2)[::-1], "row(s)")
    if dataset.group_codes is not None:
        design = TwoSampleDesign.from_labels(is_target, dataset.group_codes)
        _check_unit_counts(design.unit_counts, "sampling unit(s) in ", Parameter("groups"))
        return design
    terms = [is_target.astype(float)] + ([] if dataset.covariates is None else [dataset.covariates])
    dataset = replace(dataset, covariates=np.column_stack(terms))
    units = find_sampling_units(dataset)
    design = _split_units(is_target, units)
    if not design.is_serial and (blocks := find_row_blocks(dataset, design)) is not None:
        # Apparent replicates that are linked in order are segments of a strongly dependent series.
        design = _split_units(is_target, SamplingUnits(blocks, is_serial=not units.is_trivial))
    _check_unit_counts(
        design.unit_counts,
        "block(s) of autocorrelated rows" if design.is_serial else "set(s) of similar rows",
        advice=GROUPS_ADVICE,
    )
    return design


def _split_units(is_target: np.ndarray, units: SamplingUnits) -> TwoSampleDesign:
    """Split the estimated units that straddle the samples, unless most do and so form pairs."""
    design = TwoSampleDesign.from_labels(is_target, units.labels, units.is_serial)
    if design.is_paired.mean() >= 0.5:
        return design
    return design.from_labels(is_target, 2 * units.labels + is_target, units.is_serial)


def build_residuals(
    dataset: Dataset, design: TwoSampleDesign, rng: np.random.Generator
) -> ExchangeableResiduals:
    """Return the residuals whose units can be permuted, prewhitened if the rows are serial."""
    residuals = compute_exchangeable_residuals(dataset, design, rng)
    return prewhiten_residuals(residuals) if design.is_serial else residuals


def check_independent_units(
    dataset: Dataset, residuals: ExchangeableResiduals, rng: np.random.Generator
) -> None:
    """Raise InputError if the estimated units depend on each other. ``groups`` is trusted."""
    if dataset.groups is None and has_neighbors_within_samples(residuals, rng):
        raise InputError(
            "The rows are not independent: they have near copies within their own group, as "
            "replicates and time series do, and a p-value that ignored this would be too small.",
            *GROUPS_ADVICE,
        )


def _check_unit_counts(
    counts: Iterable[int], *noun: MessagePart, advice: tuple[MessagePart, ...] = ()
) -> None:
    for sample, count in zip(("target", "background"), counts, strict=True):
        if count < MIN_UNIT_COUNT:
            minimum = f", and each group needs at least {MIN_UNIT_COUNT}."
            raise InputError(f"The {sample} group has {count} ", *noun, minimum, *advice)
