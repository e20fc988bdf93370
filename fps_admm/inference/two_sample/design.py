"""The assignment of rows to two samples, and the relabellings that the null hypothesis allows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special


@dataclass(frozen=True, eq=False)
class TwoSampleDesign:
    """The sample and the sampling unit of each row.

    A unit whose rows are all in one sample is relabelled as a whole. A unit with rows in both is
    *paired*: its rows are listed with the target's first, and its labels are kept or reversed.
    That preserves its row counts, and keeps the replicates of one condition together.

    Attributes
    ----------
    is_target : ndarray of bool, shape (n,)
    unit_codes : ndarray of int, shape (n,)
        From 0 to the number of units less 1.
    is_serial : bool
        Whether the units are blocks of a time series.
    """

    is_target: np.ndarray
    unit_codes: np.ndarray
    is_serial: bool = False

    @classmethod
    def from_labels(
        cls, is_target: np.ndarray, unit_labels: np.ndarray, is_serial: bool = False
    ) -> Self:
        """Return the design of rows whose units have arbitrary integer labels."""
        return cls(is_target, np.unique(unit_labels, return_inverse=True)[1], is_serial)

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the design of these rows."""
        return self.from_labels(self.is_target[rows], self.unit_codes[rows], self.is_serial)

    @cached_property
    def row_counts(self) -> np.ndarray:
        """Each unit's number of rows in the target and in the background, of shape (2, units)."""
        masks = self.is_target, ~self.is_target
        return np.array([np.bincount(self.unit_codes, mask) for mask in masks], int)

    @property
    def unit_counts(self) -> tuple[int, int]:
        """The number of units with rows in the target, and in the background."""
        target_count, background_count = np.count_nonzero(self.row_counts, axis=1).tolist()
        return target_count, background_count

    @property
    def is_paired(self) -> np.ndarray:
        """Whether each unit has rows in both samples."""
        return self.row_counts.all(axis=0)

    @property
    def log_relabelling_count(self) -> float:
        """The logarithm of the number of distinct relabellings."""
        counts = np.count_nonzero(self.row_counts[:, ~self.is_paired], axis=1)
        log_choices = special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()
        return float(log_choices + math.log(2) * self.is_paired.sum())

    def draw_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``count`` random relabellings, as rows like ``is_target``."""
        is_paired = self.is_paired
        unit_labels = np.tile(self.row_counts[0] > 0, (count, 1))
        unit_labels[:, ~is_paired] = rng.permuted(unit_labels[:, ~is_paired], axis=1)
        labels = unit_labels[:, self.unit_codes]
        if is_paired.any():
            is_reversed = (rng.random((count, len(is_paired))) < 0.5)[:, self.unit_codes]
            paired_labels = np.where(is_reversed, self._reversed_labels, self.is_target)
            labels = np.where(is_paired[self.unit_codes], paired_labels, labels)
        return labels

    @cached_property
    def _reversed_labels(self) -> np.ndarray:
        order = np.lexsort((~self.is_target, self.unit_codes))
        units, ends = self.unit_codes[order], self.row_counts.sum(axis=0).cumsum()
        labels = np.empty_like(self.is_target)
        labels[order] = ends[units] - np.arange(len(order)) <= self.row_counts[0, units]
        return labels


def compute_contrast_weights(labels: np.ndarray) -> np.ndarray:
    """Return the row weights w of each labelling: ``Z' diag(w) Z = S_target - S_background``."""
    target_count = labels.sum(axis=-1, keepdims=True)
    weights = np.where(labels, 1 / target_count, -1 / (labels.shape[-1] - target_count))
    return weights.astype(np.float32)
