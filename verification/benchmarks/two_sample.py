"""The size, power and speed of the two-sample test beside sLED, and ContrastivePCA's recovery."""

import argparse
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_score

from fps_admm import ContrastivePCA, NoiseWarning, compare_covariances
from fps_cvx.messages import FitWarning

from ..models.generators import make_block_difference, make_module_difference
from ..models.two_sample_nulls import NULL_MODELS
from ..output import check_data_directory
from .peers import is_installed
from .tables import report_targets
from .timing import measure_peak_megabytes, time_call

LEVEL = 0.05
SIZE_PERMUTATIONS = 39  # The test is exact at any count for which LEVEL * (count + 1) is whole.
POWER_PERMUTATIONS = 199
TIMED_PERMUTATIONS = 999
ALTERNATIVES: dict[str, Callable] = {
    "block, random": partial(make_block_difference, base="random", theta=0.35),
    "block": make_block_difference,
    "block, decay": partial(make_block_difference, base="decay", theta=0.15),
    "module": make_module_difference,
    "module, unequal scales": partial(make_module_difference, log_sd=0.7),
    "module, diffuse": partial(make_module_difference, size=40, loading=0.35),
    "module, shared factor": partial(make_module_difference, loading=1, shared_loading=1.5),
}
CONTRASTIVE_MODELS: dict[str, dict] = {
    "module": {},
    "unequal scales": {"log_sd": 0.7},
    "shared factor": {"shared_loading": 2},
}


def report_size(args: argparse.Namespace) -> bool:
    """Print the rate of false rejections. A refusal of dependent rows is not a rejection."""
    rows, draw_count = {}, args.seeds or 1000
    for name, make_data in NULL_MODELS.items():
        p_values = np.full(draw_count, np.nan)
        for seed in range(draw_count):
            try:
                p_values[seed] = compare_covariances(
                    **make_data(np.random.default_rng(seed)),
                    n_permutations=SIZE_PERMUTATIONS,
                    random_state=seed,
                ).p_value
            except ValueError as error:
                if "not independent" not in str(error):
                    raise
        rows[name] = {"size": np.mean(p_values <= LEVEL), "refused": np.isnan(p_values).mean()}
    title = f"Size at {LEVEL}, {draw_count} draws"
    return report_targets(title, pd.DataFrame(rows).T, maximums={"size": 0.065})


def report_power(args: argparse.Namespace) -> bool:
    """Print the power. sLED's is against the permuted statistics of all draws, one from each."""
    rows, draw_count, has_sled = {}, args.seeds or 200, is_installed("sLED")
    for name, make_data in ALTERNATIVES.items():
        draws = [make_data(seed)[:2] for seed in range(draw_count)]
        results = (compare_covariances(*draw, n_permutations=POWER_PERMUTATIONS) for draw in draws)
        rows[name] = {"fantope": np.mean([result.p_value <= LEVEL for result in results])}
        if has_sled:
            observed, permuted = run_sled([X for X, _ in draws], 1)[1].T
            rows[name]["sLED"] = np.mean(observed > np.quantile(permuted, 1 - LEVEL))
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    if has_sled:
        table["difference"] = table["fantope"] - table["sLED"]
    title = f"Power at {LEVEL}, {draw_count} draws"
    is_missed = report_targets(title, table, {"difference": -0.05} if has_sled else {})
    return is_missed or table.at["mean", "fantope"] < 0.85


def report_time(args: argparse.Namespace) -> bool:
    """Print the time of 999 permutations. sLED's is scaled up from 99."""
    rows = {}
    for p in (500, 20_000):
        X, y, _ = make_module_difference(p=p)
        call = partial(compare_covariances, X, y, n_permutations=TIMED_PERMUTATIONS)
        rows[f"200 x {p:,}"] = row = {
            "seconds": time_call(call)[0],
            "MB": measure_peak_megabytes(call),
        }
        if p == 500 and is_installed("sLED"):
            row["sLED seconds"] = run_sled([X], 99)[0] * (TIMED_PERMUTATIONS + 1) / 100
            row["ratio"] = row["sLED seconds"] / row["seconds"]
    table = pd.DataFrame(rows).T
    is_missed = report_targets("Time", table, maximums={"seconds": 30, "MB": 1000})
    return is_missed or rows["200 x 500"].get("ratio", 100) < 100


def report_components(args: argparse.Namespace) -> bool:
    """Print the default ContrastivePCA's F1, and how often it finds nothing where there is none."""
    rows, seeds = {}, range(args.seeds or 50)
    for name, options in CONTRASTIVE_MODELS.items():
        scores, is_empty = [], []
        for seed in seeds:
            X, y, support = make_module_difference(seed, loading=1.2, **options)
            found = _fit_support(X, y)
            scores.append(2 * np.isin(found, support).sum() / (len(found) + len(support)))
            X, y, _ = make_module_difference(seed, loading=0, **options)
            is_empty.append(not len(_fit_support(X, y)))
        rows[name] = {"F1": np.mean(scores), "empty": np.mean(is_empty)}
    title = f"ContrastivePCA, {len(seeds)} draws"
    is_missed = report_targets(title, pd.DataFrame(rows).T, {"F1": 0.95, "empty": 0.9})
    return (args.data is not None and _report_mice(args.data)) or is_missed


def _fit_support(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=NoiseWarning):
        return ContrastivePCA().fit(X, y).get_support(indices=True)


def _report_mice(directory: Path) -> bool:
    mice = pd.read_csv(directory / "mouse_cortex_proteins.csv.gz")
    mice = mice[mice["class"].isin(["c-SC-s", "t-SC-s", "c-CS-s"])]
    X, y = mice.select_dtypes("number"), mice["class"] != "c-CS-s"
    estimator = ContrastivePCA(2, n_nonzero=14, standardize=True)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        seconds, model = time_call(partial(estimator.fit, X, y))
    silhouette = silhouette_score(model.transform(X[y]), mice.loc[y, "Genotype"])
    table = pd.DataFrame(
        {"alpha": model.alpha_, "silhouette": silhouette, "seconds": seconds}, ["mice"]
    )
    return report_targets(
        "Two components of 14 proteins", table, {"silhouette": 0.42}, {"seconds": 2}
    )


def run_sled(tables: list[np.ndarray], permutation_count: int) -> tuple[float, np.ndarray]:
    """Return sLED's seconds within R, and each table's observed and first permuted statistic."""
    with tempfile.TemporaryDirectory() as directory:
        path, stacked = Path(directory) / "tables", np.array(tables)
        stacked.tofile(path)
        arguments = [Path(__file__).with_name("sled.R"), path, *stacked.shape, permutation_count]
        output = subprocess.check_output(["Rscript", *map(str, arguments)], text=True)
    seconds, *statistics = map(float, output.splitlines()[-1].split())
    return seconds, np.reshape(statistics, (-1, 2))


PARTS = {
    "size": report_size,
    "power": report_power,
    "time": report_time,
    "components": report_components,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``two-sample``."""
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the real data; without it, models only")
    add("--seeds", type=int, help="draws (default: 1,000 for size, 200 for power, 50 otherwise)")
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run (default: all)")


def run_command(args: argparse.Namespace) -> int:
    """Print the selected parts' tables, and return 1 if a target is missed."""
    if args.seeds is not None and args.seeds < 1:
        raise ValueError(f"--seeds must be at least 1, got {args.seeds}.")
    check_data_directory(args.data)
    missed = [report(args) for name, report in PARTS.items() if name in args.only]
    return int(any(missed))
