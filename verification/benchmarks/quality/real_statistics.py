"""The statistical tables on real data: their time, and the level of the label tests on mice."""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fps_admm import SparseComponents, compute_label_associations, compute_loading_statistics
from fps_cvx.messages import FitWarning

from ..cases import load_dataset
from ..tables import report_targets
from ..timing import time_call, time_eigh
from .calibration import LABEL_LEVEL, MAX_LABEL_REJECTION_RATE

REFERENCE_EIGH_SECONDS = 0.27  # The time limits are for a machine on which `time_eigh` gives this.
# Each model, and its time limit in seconds.
TIMED_MODELS = {
    "bfi": (SparseComponents(5, n_nonzero=5, standardize=True), 2.0),
    "prostate": (SparseComponents(5, n_nonzero=30), 10.0),
}
RANDOM_LABEL_COUNT = 400


def report_quality(args: argparse.Namespace) -> bool:
    """Print both tables, if ``--data`` is given, and return whether a target is missed."""
    if args.data is None:
        return False
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        times, rates = _measure_times(args.data), _measure_rejection_rates(args.data)
    is_slow = report_targets("compute_loading_statistics", times, maximums={"of the limit": 1})
    title = f"Mouse proteins: labels assigned to mice at random, rejected at {LABEL_LEVEL}"
    maximums = dict.fromkeys(["with groups", "detected"], MAX_LABEL_REJECTION_RATE)
    return report_targets(title, rates, maximums=maximums) or is_slow


def _measure_times(directory: Path) -> pd.DataFrame:
    eigh_seconds, rows = time_eigh(), {}
    for name, (model, limit) in TIMED_MODELS.items():
        X = load_dataset(name, directory)
        seconds = time_call(partial(compute_loading_statistics, model.fit(X), X))[0]
        scaled = seconds * REFERENCE_EIGH_SECONDS / eigh_seconds
        rows[name] = seconds, eigh_seconds, scaled, scaled / limit
    columns = ["seconds", "eigh", f"where eigh takes {REFERENCE_EIGH_SECONDS}", "of the limit"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _measure_rejection_rates(directory: Path) -> pd.DataFrame:
    frame = pd.read_csv(directory / "mouse_cortex_proteins.csv.gz")
    X, mice = frame.select_dtypes("number"), pd.factorize(frame["MouseID"].str.split("_").str[0])[0]
    rng = np.random.default_rng(0)
    labels = rng.random((mice.max() + 1, RANDOM_LABEL_COUNT)) < rng.uniform(
        0.1, 0.5, RANDOM_LABEL_COUNT
    )
    model = SparseComponents(5, n_nonzero=8, standardize=True).fit(X, groups=mice)
    units = {"with groups": mice, "detected": None, "rows as units": np.arange(len(X))}
    rates = {}
    for name, groups in units.items():
        table = compute_label_associations(model, X, pd.DataFrame(labels[mice]), groups=groups)
        rates[name] = (table["p_value"] <= LABEL_LEVEL).mean()
    return pd.DataFrame(rates, index=["rejected"])
