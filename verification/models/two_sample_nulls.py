"""Two samples with equal covariance matrices, as keyword arguments of ``compare_covariances``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter

type Arguments = dict[str, Any]

ROW_COUNT, COLUMN_COUNT = 80, 120
SHAPE = ROW_COUNT, COLUMN_COUNT


def _split_rows(X: np.ndarray, target_count: int = 20, shift: float = 3.0) -> Arguments:
    """Return unequal samples with different means."""
    y = np.arange(len(X)) < target_count
    return {"X": X + shift * y[:, None], "y": y}


def _draw_replicates(
    rng: np.random.Generator, unit_count: int, size: int, noise_sd: float = 0.65
) -> np.ndarray:
    units = np.repeat(rng.standard_normal((unit_count, COLUMN_COUNT)), size, axis=0)
    return units + noise_sd * rng.standard_normal(units.shape)


def make_factor_samples(rng: np.random.Generator) -> Arguments:
    """Gaussian rows with one factor on a quarter of the columns."""
    X = rng.standard_normal(SHAPE)
    X[:, : COLUMN_COUNT // 4] += rng.standard_normal((ROW_COUNT, 1))
    return _split_rows(X)


def make_student_samples(rng: np.random.Generator) -> Arguments:
    """Multivariate Student rows with 3 degrees of freedom."""
    return _split_rows(rng.standard_normal(SHAPE) / np.sqrt(rng.chisquare(3, (ROW_COUNT, 1))))


def make_lognormal_samples(rng: np.random.Generator) -> Arguments:
    """Independent log-normal cells."""
    return _split_rows(rng.lognormal(size=SHAPE))


def make_count_samples(rng: np.random.Generator) -> Arguments:
    """Poisson counts, many of them rare."""
    return _split_rows(rng.poisson(rng.lognormal(-1.5, 1.3, COLUMN_COUNT), SHAPE), shift=0)


def make_incomplete_samples(rng: np.random.Generator) -> Arguments:
    """The factor model, with 30% of the target's cells missing."""
    arguments = make_factor_samples(rng)
    arguments["X"][(rng.random(SHAPE) < 0.3) & arguments["y"][:, None]] = np.nan
    return arguments


def make_replicate_samples(rng: np.random.Generator, has_groups: bool = True) -> Arguments:
    """Four replicates of each of 10 and 15 units."""
    groups = np.arange(100) // 4 if has_groups else None
    return _split_rows(_draw_replicates(rng, 25, 4), 40) | {"groups": groups}


def make_weak_replicate_samples(rng: np.random.Generator) -> Arguments:
    """Six adjacent replicates with a correlation of 0.15, without ``groups``."""
    return _split_rows(_draw_replicates(rng, 25, 6, noise_sd=2.4), 60)


def make_paired_samples(rng: np.random.Generator) -> Arguments:
    """Fifteen units, each with three replicates in each sample."""
    groups, y = np.arange(90) // 6, np.arange(90) % 6 < 3
    X = 2 * rng.standard_normal((15, COLUMN_COUNT))[groups] + _draw_replicates(rng, 30, 3)
    return {"X": X + 3 * y[:, None], "y": y, "groups": groups}


def make_autoregressive_samples(rng: np.random.Generator) -> Arguments:
    """The two halves of a series with AR(1) coefficient 0.7, without ``groups``."""
    return _split_rows(lfilter([1], [1, -0.7], rng.standard_normal((250, 60)), axis=0)[50:], 100)


NULL_MODELS: dict[str, Callable[[np.random.Generator], Arguments]] = {
    "Gaussian": make_factor_samples,
    "Student": make_student_samples,
    "log-normal": make_lognormal_samples,
    "counts": make_count_samples,
    "missing in one sample": make_incomplete_samples,
    "replicates": make_replicate_samples,
    "replicates, no groups": partial(make_replicate_samples, has_groups=False),
    "weak replicates, no groups": make_weak_replicate_samples,
    "paired": make_paired_samples,
    "autoregressive": make_autoregressive_samples,
}
