"""The default fit on ordinary data: support recovery, noise warnings and invariance."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from fps_admm import FantopePCA, FantopePCACV, NoiseWarning
from fps_admm.progress import create_progress_bar

from ...models import ordinary
from ..sparse_pca import get_support_mask
from ..tables import report_targets

MAX_NOISE_VARIABLES = 10
BROAD_GROUP_SIZE = (
    200  # A larger group counts as found if half this many of its variables are selected.
)
EXCESS_COMPONENT_FACTOR = 3  # Times the true number of components.
DRAW_DIVISOR = 5  # The costlier checks use the draw count divided by this.
MIN_F1 = 0.95
MIN_RATE = 0.9  # Of draws in which the noise warning is emitted or not, as it should be.


def report_quality(args: argparse.Namespace) -> bool:
    """Print the four tables, and return whether a target is missed."""
    if not args.seeds:
        return False
    tables = [
        (
            "Ordinary data with factors, at the true k",
            measure_signal,
            {"mean F1": MIN_F1, "not called noise": MIN_RATE},
        ),
        (
            "The same, at three times the true k",
            measure_excess_components,
            {"mean F1": MIN_F1, "extras called noise": MIN_RATE},
        ),
        ("Ordinary data without factors, at k = 2", measure_noise, {"called noise": MIN_RATE}),
        (
            "Reordered, in other units, in float32 or sparse",
            measure_invariance,
            {"support kept": 0.97, "least cosine": 0.98},
        ),
    ]
    missed = [
        report_targets(title, measure(args.seeds), minimums) for title, measure, minimums in tables
    ]
    return any(missed)


def compute_f1(selected: np.ndarray, support: np.ndarray) -> float:
    """Return the F1 score of a mask of selected variables, against the true indices."""
    return 2 * np.count_nonzero(selected[support]) / (np.count_nonzero(selected) + len(support))


def compute_group_f1(selected: np.ndarray, groups: list[np.ndarray]) -> float:
    """Return the F1 without broad groups, or 0 if too few of their variables are selected."""
    selected = selected.copy()
    for group in (group for group in groups if len(group) > BROAD_GROUP_SIZE):
        if np.count_nonzero(selected[group]) < BROAD_GROUP_SIZE // 2:
            return 0.0
        selected[group] = False
    return compute_f1(
        selected, np.concatenate([group for group in groups if len(group) <= BROAD_GROUP_SIZE])
    )


def fit_default(X: np.ndarray, k: int) -> tuple[FantopePCA, bool, float]:
    """Return the default fit, whether it warned of noise, and its seconds."""
    model = FantopePCA(k)
    return model, *time_fit(model, X)


def time_fit(model: FantopePCA | FantopePCACV, X: np.ndarray) -> tuple[bool, float]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start_time = time.perf_counter()
        model.fit(X)
        seconds = time.perf_counter() - start_time
    return any(w.category is NoiseWarning for w in caught), seconds


def compute_purity(model: FantopePCA, groups: list[np.ndarray]) -> float:
    """Return the minimum over groups of the largest squared norm of a component on the group."""
    return min(float((model.components_[:, group] ** 2).sum(axis=1).max()) for group in groups)


def measure_signal(draw_count: int) -> pd.DataFrame:
    """Return the scores of each model with factors, fitted at the true k."""
    return _collect_scores(ordinary.SIGNAL, draw_count, _score_signal).agg(
        **{
            "mean F1": ("f1", "mean"),
            "worst F1": ("f1", "min"),
            "least purity": ("purity", "min"),
            "not called noise": ("quiet", "mean"),
            "most seconds": ("seconds", "max"),
        }
    )


def _score_signal(generate: Callable[..., ordinary.Draw], seed: int) -> dict[str, float]:
    X, groups = generate(seed=seed)
    model, warned, seconds = fit_default(X, len(groups))
    score = compute_group_f1(model.get_support(), groups)
    return {
        "f1": score,
        "purity": compute_purity(model, groups),
        "quiet": not warned,
        "seconds": seconds,
    }


def measure_excess_components(draw_count: int) -> pd.DataFrame:
    """Return the scores of each model with factors, fitted at three times the true k."""
    return _collect_scores(
        ordinary.SIGNAL, -(-draw_count // DRAW_DIVISOR), _score_excess_components
    ).agg(
        **{
            "mean F1": ("f1", "mean"),
            "extras called noise": ("named", "mean"),
            "most seconds": ("seconds", "max"),
        }
    )


def _score_excess_components(generate: Callable[..., ordinary.Draw], seed: int) -> dict[str, float]:
    """Score the leading components' support, and check that only the others count as noise."""
    X, groups = generate(seed=seed)
    model, warned, seconds = fit_default(X, EXCESS_COMPONENT_FACTOR * len(groups))
    factor_count = sum(len(group) > 1 for group in groups)
    is_reported = warned and np.count_nonzero(model.strength_ > 1) == factor_count
    score = compute_group_f1(get_support_mask(model.components_[: len(groups)]), groups)
    return {"f1": score, "named": is_reported, "seconds": seconds}


def measure_noise(draw_count: int) -> pd.DataFrame:
    """Return the scores of each model without factors, at k = 2."""
    return _collect_scores(ordinary.NOISE, draw_count, _score_noise).agg(
        **{
            "most variables": ("variables", "max"),
            "called noise": ("named", "mean"),
            "most seconds": ("seconds", "max"),
        }
    )


def _score_noise(kind: str, seed: int) -> dict[str, float]:
    model, warned, seconds = fit_default(ordinary.noise(kind, seed)[0], 2)
    count = model.get_support().sum()
    is_reported = warned and count <= MAX_NOISE_VARIABLES
    return {"variables": count, "named": is_reported, "seconds": seconds}


def measure_invariance(draw_count: int) -> pd.DataFrame:
    """Return how much each model's fit changes under `iter_equivalent_inputs`."""
    return _collect_scores(
        ordinary.SIGNAL, -(-draw_count // DRAW_DIVISOR**2), _score_invariance
    ).agg(**{"support kept": ("kept", "min"), "least cosine": ("cosine", "min")})


def _score_invariance(generate: Callable[..., ordinary.Draw], seed: int) -> dict[str, float]:
    X, groups = generate(seed=seed)
    reference, retained, cosine = fit_default(X, len(groups))[0], 1.0, 1.0
    for Y, order in iter_equivalent_inputs(X, seed):
        model = fit_default(Y, len(groups))[0]
        changed = np.count_nonzero(model.get_support() != reference.get_support()[order])
        retained = min(retained, 1 - changed / reference.get_support().sum())
        cosine = min(
            cosine, np.abs(np.vecdot(model.components_, reference.components_[:, order])).min()
        )
    return {"kept": retained, "cosine": cosine}


def iter_equivalent_inputs(X: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield X reordered, in other units, in float32 and sparse, each with its order of columns."""
    rng, identity_order = np.random.default_rng(seed), np.arange(X.shape[1])
    order = rng.permutation(identity_order)
    yield rng.permutation(X)[:, order], order
    yield 3e4 * X, identity_order
    yield X.astype(np.float32), identity_order
    yield sparse.csr_array(X), identity_order


def _collect_scores(
    models: list, draw_count: int, measure: Callable
) -> pd.api.typing.DataFrameGroupBy:
    rows = []
    with create_progress_bar("Ordinary models", len(models) * draw_count, "draw") as bar:
        for model in models:
            for seed in range(draw_count):
                rows.append({"model": getattr(model, "__name__", model), **measure(model, seed)})
                bar.update()
    return pd.DataFrame(rows).groupby("model", sort=False)
