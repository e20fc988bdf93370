"""The error rates of the statistical tables: q-values, confidence intervals and label tests.

A discovery is a component and a variable with a q-value of at most 0.1. It is true if the variable
belongs to the planted factor that the component loads on most.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from fps_admm import (
    BestSubsetPCA,
    ContrastivePCA,
    FantopePCA,
    SparseComponents,
    compute_label_associations,
    compute_loading_statistics,
)
from fps_admm.estimator.base import BaseSparsePCA
from fps_admm.progress import create_progress_bar
from fps_cvx.messages import FitWarning

from ...models import generators, ordinary
from ...models.ordinary import Draw
from ..tables import report_targets

Q_LEVEL, MAX_FALSE_DISCOVERY_RATE, MIN_RECALL = 0.1, 0.12, 0.9
NOISE_SIZE, MAX_NOISE_DISCOVERY_RATE = 30, 0.15
MIN_COVERAGE = 0.92  # Of 95% intervals.
LABEL_LEVEL, MAX_LABEL_REJECTION_RATE = 0.05, 0.07
LABEL_COUNT = 50  # Random labels in each draw.
EXCESS_SIZE = 5
POPULATION_ROWS = 100_000  # Their correlations stand for the population's, to about 0.002.

type Scores = dict[str, float]

# Given sizes exceed the factors' own, so that noise variables are selected too.
ESTIMATORS: dict[str, Callable[[list[int]], BaseSparsePCA]] = {
    "auto": lambda sizes: SparseComponents(len(sizes)),
    "sizes": lambda sizes: SparseComponents(len(sizes), n_nonzero=max(sizes) + EXCESS_SIZE),
    "fps": lambda sizes: FantopePCA(len(sizes), rotation="varimax"),
    "subset": lambda sizes: BestSubsetPCA(
        len(sizes), n_features=sum(sizes) + EXCESS_SIZE, rotation="varimax"
    ),
    "contrastive": lambda sizes: ContrastivePCA(len(sizes)),
}
DISCOVERY_MODELS: dict[str, Callable[..., Draw]] = {
    **{generate.__name__: generate for generate in ordinary.SIGNAL},
    "replicates": generators.make_replicate_rows,
    "ar-0.6": generators.make_autoregressive_rows,
}
NOISE_MODELS: dict[str, Callable[..., Draw]] = {
    **{kind: partial(ordinary.noise, kind) for kind in ordinary.NOISE},
    "replicates": partial(generators.make_replicate_rows, sizes=()),
    "ar-0.6": partial(generators.make_autoregressive_rows, sizes=()),
}
# Each generator, and its parameter for the number of rows or units.
INTERVAL_MODELS: dict[str, tuple[Callable[..., Draw], str]] = {
    "factors": (ordinary.factors, "n"),
    "heavy_tails": (ordinary.heavy_tails, "n"),
    "uneven_rows": (ordinary.uneven_rows, "n"),
    "replicates": (generators.make_replicate_rows, "n_units"),
    "ar-0.6": (generators.make_autoregressive_rows, "n"),
}
INTERVAL_FEATURES = 200
# Each argument of ``fit`` that describes the rows, and the model of `draw_design` that needs it.
DESIGNS = {"covariates": "factors", "sample_weight": "factors", "groups": "replicates"}
DESIGN_RESAMPLES = 40
# The numbers of mice and of rows per mouse, and whether ``groups`` is given.
LABEL_DESIGNS = {
    "8 mice": (8, 15, True),
    "20 mice": (20, 15, True),
    "72 mice": (72, 6, True),
    "72 mice, detected": (72, 6, False),
    "200 mice": (200, 3, True),
}
TABLE_NAMES = ("discoveries", "noise", "intervals", "designs", "labels")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that select this part's tables and estimator."""
    add = parser.add_argument_group("the part 'calibration'").add_argument
    add("--tables", nargs="+", choices=TABLE_NAMES, default=TABLE_NAMES, help="(default: all)")
    add("--rows", nargs="+", metavar="NAME", help="the rows of those tables (default: all)")
    add("--estimator", choices=ESTIMATORS, default="auto", help="of the factors (default: auto)")


def report_quality(args: argparse.Namespace) -> bool:
    """Print the selected tables, and return whether a target is missed."""
    if not args.seeds:
        return False
    tables: dict[str, tuple] = {
        "discoveries": (
            f"Discoveries at q = {Q_LEVEL} ({args.estimator})",
            DISCOVERY_MODELS,
            partial(score_discoveries, estimator=args.estimator),
            {"recall": MIN_RECALL},
            {"FDR": MAX_FALSE_DISCOVERY_RATE},
        ),
        "noise": (
            f"Noise, SparseComponents(2, n_nonzero={NOISE_SIZE})",
            NOISE_MODELS,
            score_noise,
            {},
            {"any discovery": MAX_NOISE_DISCOVERY_RATE},
        ),
        "intervals": (
            f"95% intervals of the true members ({args.estimator})",
            INTERVAL_MODELS,
            partial(score_intervals, estimator=args.estimator),
            {"coverage": MIN_COVERAGE},
            {},
        ),
        "designs": (
            f"Discoveries and intervals with each argument ({args.estimator})",
            DESIGNS,
            partial(score_design, estimator=args.estimator),
            {"recall": MIN_RECALL, "coverage": MIN_COVERAGE},
            {"FDR": MAX_FALSE_DISCOVERY_RATE},
        ),
        "labels": (
            f"Labels assigned to mice at random, rejected at {LABEL_LEVEL}",
            LABEL_DESIGNS,
            score_labels,
            {},
            dict.fromkeys(["level", "number"], MAX_LABEL_REJECTION_RATE),
        ),
    }
    is_missed = False
    for name in dict.fromkeys(args.tables):
        title, models, score_draw, minimums, maximums = tables[name]
        names = [model for model in models if args.rows is None or model in args.rows]
        if not names:
            raise ValueError(f"--rows must name one of {list(models)}, for the table {name!r}.")
        means = _average_draws(names, score_draw, args.seeds)
        is_missed |= report_targets(
            f"{title}, means of {args.seeds} draws", means, minimums, maximums
        )
    return is_missed


def _average_draws(names: list[str], score_draw: Callable[..., Scores], count: int) -> pd.DataFrame:
    rows = []
    with (
        warnings.catch_warnings(action="ignore", category=FitWarning),
        create_progress_bar("Calibration", len(names) * count, "draw") as bar,
    ):
        for name in names:
            for seed in range(count):
                rows.append({"model": name, **score_draw(name, seed)})
                bar.update()
    return pd.DataFrame(rows).groupby("model", sort=False).mean()


def score_discoveries(name: str, seed: int, estimator: str = "auto") -> Scores:
    """Return the false discovery proportion and the recall of one draw."""
    X, supports = DISCOVERY_MODELS[name](seed=seed)
    return count_discoveries(_fit_table(estimator, X, supports, {}, n_resamples=0), supports)


def score_noise(name: str, seed: int) -> Scores:
    """Return 1 or 0 for whether a draw without factors has a discovery."""
    X, _ = NOISE_MODELS[name](seed=seed)
    model = SparseComponents(2, n_nonzero=NOISE_SIZE).fit(X)
    table = compute_loading_statistics(model, X, n_resamples=0)
    return {"any discovery": float((table["q_value"] <= Q_LEVEL).any())}


def score_intervals(name: str, seed: int, estimator: str = "auto") -> Scores:
    """Return the true members' coverage of their correlations with the population's components."""
    X, supports = INTERVAL_MODELS[name][0](seed=seed, p=INTERVAL_FEATURES)
    return _measure_coverage(_fit_table(estimator, X, supports, {}), name)


def score_design(name: str, seed: int, estimator: str = "auto") -> Scores:
    """Return the scores of one draw whose analysis needs the argument ``name``."""
    X, supports, values = draw_design(name, seed)
    table = _fit_table(estimator, X, supports, {name: values}, n_resamples=DESIGN_RESAMPLES)
    return count_discoveries(table, supports) | _measure_coverage(table, DESIGNS[name])


def draw_design(name: str, seed: int) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Return the rows, the factors' supports, and the value of the argument ``name``."""
    rng, p = np.random.default_rng([seed, 1]), INTERVAL_FEATURES
    if name == "groups":
        X, supports = generators.make_replicate_rows(seed, n_replicates=3, p=p, shuffle=False)
        return X, supports, np.arange(len(X)) // 3
    if name == "covariates":  # A confounder of all variables.
        X, supports = ordinary.factors(p=p, seed=seed)
        confounder = rng.standard_normal(len(X))
        return X + np.outer(confounder, rng.standard_normal(p)), supports, confounder
    # A survey that oversamples the rows in which one member of a factor is positive.
    X, supports = ordinary.factors(n=600, p=p, seed=seed)
    probabilities = np.where(X[:, supports[0][0]] > 0, 0.8, 0.2)
    is_sampled = rng.random(len(X)) < probabilities
    return X[is_sampled], supports, 1 / probabilities[is_sampled]


def score_labels(name: str, seed: int) -> Scores:
    """Return the fractions of random labels, of unequal levels or skewed, that are rejected."""
    mouse_count, row_count, has_groups = LABEL_DESIGNS[name]
    X, _ = generators.make_replicate_rows(
        seed, n_units=mouse_count, n_replicates=row_count, p=200, shuffle=False
    )
    mice, rng = np.arange(len(X)) // row_count, np.random.default_rng([seed, 1])
    labels: dict[str, np.ndarray] = {}
    for index in range(LABEL_COUNT):
        treated_count = rng.integers(1, mouse_count // 2 + 1)
        labels[f"level {index}"] = (rng.permutation(mouse_count) < treated_count)[mice]
        labels[f"number {index}"] = rng.lognormal(size=mouse_count)[mice]
    model = SparseComponents(2, n_nonzero=15).fit(X)
    groups = mice if has_groups else None
    table = compute_label_associations(model, X, pd.DataFrame(labels), groups=groups)
    is_rejected, is_number = table["p_value"] <= LABEL_LEVEL, table["level"].isna()
    return {"level": is_rejected[~is_number].mean(), "number": is_rejected[is_number].mean()}


def _fit_table(
    estimator: str, X: np.ndarray, supports: list[np.ndarray], arguments: dict, **options: Any
) -> pd.DataFrame:
    """Return the loading statistics, with each row's main ``factor`` and ``is_member`` of that."""
    model = ESTIMATORS[estimator]([*map(len, supports)])
    if isinstance(model, ContrastivePCA):  # The background is Gaussian noise in the same design.
        arguments = {name: np.tile(values, 2) for name, values in arguments.items()}
        arguments["y"] = np.arange(2 * len(X)) < len(X)
        X = np.vstack([X, np.random.default_rng([0, 2]).standard_normal(X.shape)])
    table = compute_loading_statistics(model.fit(X, **arguments), X, **arguments, **options)
    norms = [np.linalg.norm(model.components_[:, support], axis=1) for support in supports]
    factors, columns = np.argmax(norms, axis=0), np.arange(X.shape[1])
    is_member = np.ravel([np.isin(columns, supports[index]) for index in factors]).astype(bool)
    return table.assign(factor=np.repeat(factors, len(columns)), is_member=is_member)


def count_discoveries(table: pd.DataFrame, supports: list[np.ndarray]) -> Scores:
    """Return the false discovery proportion and the recall of a table with ``is_member``."""
    discoveries = table[table["q_value"] <= Q_LEVEL]
    true_count = discoveries.loc[discoveries["is_member"], "feature"].nunique()
    return {
        "FDR": (~discoveries["is_member"]).sum() / max(len(discoveries), 1),
        "recall": true_count / sum(map(len, supports)),
    }


def _measure_coverage(table: pd.DataFrame, name: str) -> Scores:
    members = table[table["is_member"]]
    expected = np.take(_compute_population_correlations(name), members["factor"])
    expected *= np.sign(members["correlation"])
    return {
        "coverage": ((members["ci_lower"] <= expected) & (expected <= members["ci_upper"])).mean(),
        "width": (members["ci_upper"] - members["ci_lower"]).mean(),
    }


@cache
def _compute_population_correlations(name: str) -> list[float]:
    """Return, for each factor, the correlation that all its members have with its component."""
    generate, size_parameter = INTERVAL_MODELS[name]
    X, supports = generate(p=sum(generators.SIZES), **{size_parameter: POPULATION_ROWS})
    eigenvalues = (np.linalg.eigvalsh(np.corrcoef(X[:, support].T))[-1] for support in supports)
    return [float(np.sqrt(value / len(s))) for value, s in zip(eigenvalues, supports, strict=True)]
