"""Measure how often the reader stops at, or alters, a generated table that has no fault."""

import argparse
import string
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from fps_admm.files import read_table

MAX_FALSE_RATE = 0.01

type Sampler = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def _draw_counts(rng: np.random.Generator, Z: np.ndarray, log_mean: float) -> np.ndarray:
    n, p = Z.shape
    log_depths = rng.normal(0, rng.uniform(0.1, 0.8), (n, 1))
    return rng.poisson(np.exp(rng.normal(log_mean, 1.5, p) + log_depths + rng.uniform(0.1, 1) * Z))


def _draw_ratings(rng: np.random.Generator, Z: np.ndarray) -> np.ndarray:
    scales = np.array([(1, 5), (1, 7), (1, 9), (0, 10), (1, 10), (0, 3), (1, 4), (-2, 2), (-3, 3)])
    low, high = rng.choice(rng.choice(scales, rng.integers(1, 3)), Z.shape[1]).T
    positions = rng.uniform(0.2, 0.8) + rng.normal(0, 0.1, Z.shape[1]) + rng.uniform(0.15, 0.3) * Z
    return np.clip(np.round(low + (high - low) * positions), low, high)


def _draw_compositions(rng: np.random.Generator, Z: np.ndarray) -> np.ndarray:
    counts = _draw_counts(rng, Z, 3) + np.eye(1, Z.shape[1])
    return (100 * counts / counts.sum(axis=1, keepdims=True)).round(3)


def _draw_mixed_units(rng: np.random.Generator, Z: np.ndarray) -> np.ndarray:
    p = Z.shape[1]
    values = 10 ** rng.uniform(0, 3, p) * np.exp(rng.uniform(0.05, 0.6, p) * Z)
    factors = 10.0 ** rng.integers(0, 3, p)
    return np.where(rng.random(p) < 0.15, Z > 0.5, np.round(values * factors) / factors)


def _draw_spectra(rng: np.random.Generator, Z: np.ndarray) -> np.ndarray:
    peaks = np.exp(-(((np.linspace(0, 1, Z.shape[1]) - rng.random((4, 1))) / 0.15) ** 2))
    return (0.1 + np.exp(0.2 * Z[:, :4]) @ peaks + 0.002 * Z).round(5)


def _draw_separated_groups(rng: np.random.Generator, Z: np.ndarray) -> np.ndarray:
    groups = np.sort(rng.integers(0, rng.integers(2, 6), len(Z)))
    return (8 + rng.normal(0, 2, (5, Z.shape[1]))[groups] + 0.3 * Z).round(2)


# Each maps correlated standard normal values to a table.
SAMPLERS: dict[str, Sampler] = {
    "normal": lambda rng, Z: Z.round(3),
    "heavy tails": lambda rng, Z: (Z / np.sqrt(rng.chisquare(3, (len(Z), 1)) / 3)).round(3),
    "log expression": lambda rng, Z: (rng.normal(8, 2, Z.shape[1]) + 0.5 * Z).round(3),
    "intensities": lambda rng, Z: np.exp(rng.normal(16, 2, Z.shape[1]) + Z).round(),
    "bulk counts": lambda rng, Z: _draw_counts(rng, Z, 4),
    "sparse counts": lambda rng, Z: _draw_counts(rng, Z, -1),
    "compositions": _draw_compositions,
    "ratings": _draw_ratings,
    "rounded scores": lambda rng, Z: (rng.choice([2, 10, 50]) * (1 + 0.3 * Z)).round(),
    "binary": lambda rng, Z: (rng.normal(0, 0.7, Z.shape[1]) < Z).astype(int),
    "genotypes": lambda rng, Z: rng.binomial(2, 1 / (1 + np.exp(1 - Z))),
    "ranks": lambda rng, Z: 1 + Z.argsort(axis=1),
    "mixed units": _draw_mixed_units,
    "spectra": _draw_spectra,
    "random walks": lambda rng, Z: (100 * np.exp((0.01 + 0.02 * Z).cumsum(axis=0))).round(2),
    "separated groups": _draw_separated_groups,
}
# The others are not stored with variables in rows.
_TRANSPOSABLE = set(SAMPLERS) - {"ratings", "rounded scores", "ranks", "mixed units"}


def _draw_names(rng: np.random.Generator, count: int, style: str) -> list[str]:
    letters = np.array(list(string.ascii_lowercase))
    match style:
        case "words":
            return ["".join(word).title() for word in rng.choice(letters, (count, 7))]
        case "dates":
            return list(pd.date_range("2020-01-01", periods=count).strftime("%Y-%m-%d"))
        case "factorial":
            return [f"{['wt', 'ko'][i % 2]}_day{i // 2 % 3}_r{i // 6}" for i in range(count)]
        case "controls first":
            return [f"ctrl{i}" if i < 3 else f"case_{i}" for i in range(count)]
    return [f"{style}{i + 1}" for i in range(count)]


def generate_table(kind: str, seed: int) -> tuple[pd.DataFrame, np.ndarray, bool]:
    """Return a table to save, its values with samples in rows, and whether it is transposed."""
    rng = np.random.default_rng([seed, list(SAMPLERS).index(kind)])
    n, p = np.exp(rng.uniform(np.log([8, 5]), np.log([300, 200]))).astype(int)
    Z = rng.normal(size=(n, 2)) @ rng.normal(0, rng.uniform(0, 0.7), (2, p))
    Z = Z + rng.normal(size=(n, p))
    values = SAMPLERS[kind](rng, Z / Z.std()).astype(float)
    if rng.random() < 0.3:  # Missing values, though not in the first sample or variable.
        values[1:, 1:][rng.random((n - 1, p - 1)) < rng.uniform(0.01, 0.12)] = np.nan
    style = str(rng.choice(["S", "words", "dates", "factorial", "controls first", ""]))
    variables = _draw_names(rng, p, str(rng.choice(["v", "item_", "words"])))
    frame = pd.DataFrame(values, _draw_names(rng, n, style or "S"), variables)
    if kind in _TRANSPOSABLE and rng.random() < 0.4:
        return frame.T.reset_index(names="feature"), values, True
    if rng.random() < 0.3:  # Repeated measurements, whose keys are crossed.
        subjects, visits = np.divmod(np.arange(n), 4)
        frame.insert(0, "visit", [f"V{visit}" for visit in visits])
        frame.insert(0, "subject", [f"P{subject}" for subject in subjects])
    return frame.reset_index(names="name", drop=not style), values, False


def find_fault(kind: str, seed: int, path: Path) -> tuple[str, str] | None:
    """Return ("stopped", the error) or ("altered", the notes), unless the table reads exactly."""
    frame, expected, is_transposed = generate_table(kind, seed)
    frame.to_csv(path, index=False, float_format="%.15g")
    try:
        table = read_table(path, transpose=is_transposed or None)
    except ValueError as error:
        return "stopped", str(error).removeprefix(f"{path}: ")
    if np.array_equal(table.values, expected, equal_nan=True):
        return None
    return "altered", " ".join(table.notes)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("--draws", type=int, default=100, help="tables of each kind")
    parser.add_argument("--seed", type=int, default=0, help="the first table's seed")


def run_command(args: argparse.Namespace) -> int:
    """Print each fault and the rates. Return 1 if they total `MAX_FALSE_RATE` or more."""
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as directory:
        for kind in SAMPLERS:
            for seed in range(args.seed, args.seed + args.draws):
                if fault := find_fault(kind, seed, Path(directory, "table.csv")):
                    counts[fault[0]] += 1
                    print(f"{kind}, seed {seed}, {fault[0]}: {fault[1]}", flush=True)
    table_count = args.draws * len(SAMPLERS)
    for outcome in ("stopped", "altered"):
        print(
            f"{outcome}: {counts[outcome]} of {table_count} ({counts[outcome] / table_count:.2%})"
        )
    return int(counts.total() >= MAX_FALSE_RATE * table_count)
