"""Folds, subsamples and bootstrap resamples that keep sampling units whole."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fps_cvx.messages import InputError, Parameter


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    """A partition of the rows into units that are independent of each other.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each row's unit, numbered from 0 in order of first appearance.
    is_serial : bool
        Whether the units are blocks of consecutive rows of a time series.
    """

    labels: np.ndarray
    is_serial: bool = False

    @classmethod
    def from_labels(cls, labels: ArrayLike) -> Self:
        """Return one unit for each distinct label."""
        return cls(pd.factorize(np.asarray(labels), use_na_sentinel=False)[0])

    @classmethod
    def from_row_count(cls, row_count: int) -> Self:
        """Return one unit for each row."""
        return cls(np.arange(row_count))

    @property
    def count(self) -> int:
        """The number of units."""
        return int(self.labels.max()) + 1

    @property
    def is_trivial(self) -> bool:
        """Whether each row is a unit of its own."""
        return self.count == len(self.labels)

    def draw_folds(
        self, n_folds: int, random_state: int | np.random.RandomState | None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the training and test rows of each fold of a shuffled k-fold split of units."""
        from sklearn.model_selection import KFold  # Slow to import, and only this needs it.

        if n_folds > self.count:
            raise InputError(Parameter("cv", n_folds), f" exceeds the {self._describe_units()}.")
        splitter = KFold(n_folds, shuffle=True, random_state=random_state)
        return [
            (self._select_rows(train), self._select_rows(test))
            for train, test in splitter.split(np.arange(self.count))
        ]

    def draw_subsample(self, fraction: float, rng: np.random.Generator) -> np.ndarray:
        """Return the sorted rows of ``fraction`` of the units, drawn without replacement."""
        size = round(fraction * self.count)
        if not 2 <= size < self.count:
            raise InputError(
                Parameter("fraction"),
                f" must leave from 2 to {self.count - 1} of the {self._describe_units()}, "
                f"got {fraction}.",
            )
        return self._select_rows(rng.choice(self.count, size, replace=False))

    def draw_bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        """Return the sorted rows of ``count`` units, drawn with replacement."""
        return self._select_rows(rng.integers(self.count, size=self.count))

    def _select_rows(self, units: np.ndarray) -> np.ndarray:
        multiplicities = np.bincount(units, minlength=self.count)
        return np.repeat(np.arange(len(self.labels)), multiplicities[self.labels])

    def _describe_units(self) -> str:
        if self.is_trivial:
            return f"{self.count} rows"
        noun = "blocks of autocorrelated rows" if self.is_serial else "sampling units"
        return f"{self.count} {noun}"
