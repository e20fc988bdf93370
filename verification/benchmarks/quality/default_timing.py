"""The time of the default fits on very wide data, and with too many components."""

import argparse

import pandas as pd

from fps_admm import FantopePCA, FantopePCACV

from ...models import ordinary
from ..tables import report_targets
from .ordinary_data import compute_group_f1, time_fit


def report_quality(args: argparse.Namespace) -> bool:
    """Print the F1 and the seconds of each fit. There is no target."""
    fits = {
        "FantopePCA(), 200 x 50,000": (FantopePCA(), 50_000),
        "FantopePCACV(5), 200 x 1,000": (FantopePCACV(5), 1000),
    }
    rows = {}
    for name, (model, p) in fits.items():
        X, groups = ordinary.factors(200, p)
        seconds = time_fit(model, X)[1]
        rows[name] = {"F1": compute_group_f1(model.get_support(), groups), "seconds": seconds}
    return report_targets("Time at the defaults", pd.DataFrame.from_dict(rows, orient="index"))
