"""`SparseComponents("auto")` on real expression data: decoy columns, and gene programmes."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from fps_admm import FantopePCA, Preprocessing, SparseComponents
from fps_admm.progress import create_progress_bar
from fps_cvx.messages import FitWarning

from ...models.generators import add_decoy_columns
from ..cases import load_dataset
from ..single_cells import ROW_TOTAL, load_counts
from ..tables import report_targets
from .ordinary_data import DRAW_DIVISOR

EXPRESSION_SETS = ("colon", "srbct", "lymphoma", "prostate", "nci60", "hsmm")
FPS_COMPONENT_COUNT = 5
MAX_DECOY_COUNT = 3
PROGRAMME_MINIMUMS = {"smallest size": 5, "least member r": 0.1}
PROGRAMME_MAXIMUMS = {"largest score r": 0.8, "largest depth r": 0.8}


def report_quality(args: argparse.Namespace) -> bool:
    """Print both tables if ``--data`` is given, and return whether a target is missed."""
    if args.data is None:
        return False
    draw_count = max(-(-args.seeds // DRAW_DIVISOR), 1)
    rows = {}
    with (
        warnings.catch_warnings(action="ignore", category=FitWarning),
        create_progress_bar("Decoy columns", len(EXPRESSION_SETS), "data set") as bar,
    ):
        for name in EXPRESSION_SETS:
            rows[name] = measure_decoys(load_dataset(name, args.data), draw_count)
            bar.update()
        programmes = _measure_single_cells(args.data)
    has_decoys = report_targets(
        f"Members among 1,000 decoy columns: the maximum of {draw_count} draws",
        pd.DataFrame.from_dict(rows, orient="index"),
        maximums=dict.fromkeys(["auto decoys", "FPS decoys"], MAX_DECOY_COUNT),
    )
    has_artifacts = report_targets(
        "Gene programmes of single cells", programmes, PROGRAMME_MINIMUMS, PROGRAMME_MAXIMUMS
    )
    return has_decoys or has_artifacts


def measure_decoys(X: np.ndarray, draw_count: int) -> dict[str, float]:
    """Return the fit's size on X, and the most decoys that each estimator selects in any draw."""
    model = SparseComponents("auto").fit(X)
    counts = []
    for seed in range(draw_count):
        extended = add_decoy_columns(X, seed=seed)
        estimators = SparseComponents("auto"), FantopePCA(FPS_COMPONENT_COUNT)
        counts.append([e.fit(extended).get_support()[X.shape[1] :].sum() for e in estimators])
    return {
        "components": model.n_components_,
        "PCA's first 3 kept": model.pca_scores_kept_[:3].min(),
        **dict(zip(["auto decoys", "FPS decoys"], np.max(counts, axis=0), strict=True)),
    }


def measure_programmes(
    X: np.ndarray | sparse.csr_array, depth: np.ndarray, preprocessing: Preprocessing | None = None
) -> dict[str, float]:
    """Return the components' extreme sizes and correlations. ``depth`` has a value for each row."""
    model = SparseComponents("auto").fit(X, preprocessing=preprocessing)
    correlations = np.abs(np.corrcoef(model.transform(X).T, np.log(depth)))
    return {
        "components": model.n_components_,
        "smallest size": model.n_nonzero_.min(),
        "least member r": np.abs(model.correlations_[model.components_ != 0]).min(),
        "largest score r": np.triu(correlations[:-1, :-1], 1).max(),
        "largest depth r": correlations[-1, :-1].max(),
    }


def _measure_single_cells(data_dir: Path) -> pd.DataFrame:
    """Measure depth by the total count, or for hsmm, which is in FPKM, by the detected genes."""
    counts, fpkm = load_counts(data_dir)[0], load_dataset("hsmm", data_dir)
    normalization = Preprocessing(row_total=ROW_TOTAL, log="log1p")
    rows = {
        "pbmc_facs": measure_programmes(counts, counts.sum(axis=1), normalization),
        "hsmm": measure_programmes(fpkm, np.count_nonzero(fpkm, axis=1)),
    }
    return pd.DataFrame.from_dict(rows, orient="index")
