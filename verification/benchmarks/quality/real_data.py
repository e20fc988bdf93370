"""The variables that the default fit selects from real data, and the variance that it retains."""

import argparse

import numpy as np
import pandas as pd

from ..cases import load_dataset
from ..tables import report_targets
from .ordinary_data import fit_default

N_COMPONENTS = {
    "bfi": 5,
    "gasoline": 3,
    "sp500": 5,
    "colon": 3,
    "srbct": 3,
    "lymphoma": 20,
    "nci60": 10,
}


def report_quality(args: argparse.Namespace) -> bool:
    """Print a row for each data set, if ``--data`` is given. There is no target."""
    if args.data is None:
        return False
    rows = {}
    for name, k in N_COMPONENTS.items():
        model, _, seconds = fit_default(load_dataset(name, args.data), k)
        rows[f"{name}, k = {k}"] = {
            "variables": model.get_support().sum(),
            "of": model.n_features_in_,
            "adjusted variance": model.adjusted_variance_ratio_.sum(),
            "PCA's": model.pca_variance_ratio_.sum(),
            "scores kept": model.pca_scores_kept_.mean(),
            "noise components": np.count_nonzero(model.strength_ <= 1),
            "seconds": seconds,
        }
    return report_targets("The default on real data", pd.DataFrame.from_dict(rows, orient="index"))
