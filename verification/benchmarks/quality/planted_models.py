"""Support recovery by the default fit, on planted Gaussian models."""

import argparse
import math
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fps_admm import FantopePCA
from fps_admm.progress import create_progress_bar
from fps_cvx.messages import FitWarning

from ..cases import make_planted_data
from ..sparse_pca import fit_sparse_pca, get_support_mask
from ..tables import report_targets
from .ordinary_data import MIN_F1, compute_f1


@dataclass(frozen=True)
class SpikedModel:
    """Sparse components on disjoint groups of variables, plus independent noise.

    Loadings have random signs, and sizes within 10% of each other. Noise variances are uniform
    within ``spread`` of 1. All is then multiplied by ``unit``.
    """

    n: int
    p: int
    sizes: tuple[int, ...]
    spikes: tuple[float, ...]
    spread: float = 0.0
    unit: float = 1.0

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        """Return a model of random shape, so that the default cannot have been tuned to it."""
        rng = np.random.default_rng([seed, 1])
        n, p = int(rng.integers(100, 800)), int(rng.integers(400, 2500))
        sizes = rng.integers(8, 45, rng.integers(1, 5))
        # Covariances within a group are 1.6 to 6 times the noise in an entry of S.
        strengths = 1.6 * (6 / 1.6) ** rng.random(len(sizes)) * math.sqrt(math.log(p) / n)
        spread, unit = rng.uniform(0, 0.6), 10 ** rng.uniform(-5, 5)
        return cls(n, p, tuple(sizes), tuple(sizes * strengths), spread, unit)

    def draw_sample(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows, and the variables of the components."""
        rng = np.random.default_rng(seed)
        noise = rng.uniform(1 - self.spread, 1 + self.spread, self.p)
        X = rng.standard_normal((self.n, self.p)) * np.sqrt(noise)
        support = rng.permutation(self.p)[: sum(self.sizes)]
        groups = np.split(support, np.cumsum(self.sizes)[:-1])
        for group, spike in zip(groups, self.spikes, strict=True):
            v = rng.uniform(0.9, 1.1, len(group)) * rng.choice([-1, 1], len(group))
            X[:, group] += np.outer(rng.standard_normal(self.n), v * math.sqrt(spike / (v @ v)))
        return self.unit * X, np.sort(support)


SPIKED_MODELS = {
    "one component": SpikedModel(150, 1000, (25,), (12,)),
    "five components": SpikedModel(400, 1000, (20, 20, 15, 10, 10), (16, 13, 10, 8, 6)),
    "small groups": SpikedModel(200, 600, (5, 5), (6, 4)),
    "large, faint groups": SpikedModel(400, 1200, (80, 50), (20, 12)),
    "strong signal": SpikedModel(100, 800, (20, 15), (60, 30)),
    "unequal noise": SpikedModel(250, 1000, (20, 15), (12, 8), spread=0.5),
    "more rows than columns": SpikedModel(2000, 400, (20, 15), (4, 2)),
    "small units": SpikedModel(200, 1500, (30, 20, 10), (20, 12, 7), unit=1e-4),
    "large units": SpikedModel(200, 1500, (30, 20, 10), (20, 12, 7), unit=1e3),
}
PLANTED_SIZES = {f"planted-{p}": p for p in (400, 800, 1600, 3200)}
# How many times `--seeds` each model is drawn. planted-400 is near the target, and varies most.
DRAW_MULTIPLIERS = dict.fromkeys([*PLANTED_SIZES, *SPIKED_MODELS], 1) | {
    "planted-400": 10,
    "random models": 5,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the option that includes scikit-learn's SparsePCA."""
    add = parser.add_argument_group("the part 'planted'").add_argument
    add("--peer-seeds", type=int, default=0, help="planted draws that SparsePCA fits (default: 0)")


def report_quality(args: argparse.Namespace) -> bool:
    """Print a row for each model, and return whether a target is missed."""
    if not args.seeds:
        return False
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        table = measure_recovery(args.seeds, args.peer_seeds)
    return report_targets("Planted Gaussian models", table, {"FPS mean": MIN_F1})


def measure_recovery(seed_count: int, peer_seed_count: int) -> pd.DataFrame:
    """Return the support's F1 on each planted model, with both methods at their defaults."""
    rows = {}
    with create_progress_bar(
        "Planted models", sum(DRAW_MULTIPLIERS.values()) * seed_count, "draw"
    ) as bar:
        for name, multiplier in DRAW_MULTIPLIERS.items():
            fps_scores, peer_scores = [], []
            for seed in range(multiplier * seed_count):
                X, support, k = _draw_model(name, seed)
                fps_scores.append(compute_f1(FantopePCA(k).fit(X).get_support(), support))
                if seed < peer_seed_count:
                    peer_scores.append(
                        compute_f1(get_support_mask(fit_sparse_pca(X, k, 1.0)), support)
                    )
                bar.update()
            rows[name] = {
                "draws": len(fps_scores),
                "FPS mean": np.mean(fps_scores),
                "FPS worst": np.min(fps_scores),
                "SparsePCA mean": np.mean(peer_scores) if peer_scores else np.nan,
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def _draw_model(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a model's rows, its true variables, and its number of components."""
    if name in PLANTED_SIZES:
        return *make_planted_data(PLANTED_SIZES[name], seed), 2
    model = SPIKED_MODELS.get(name) or SpikedModel.from_seed(seed)
    return *model.draw_sample(seed), len(model.sizes)
