"""Time every estimator and command at a usual size, and at ten times its n, its p and its k."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fps_admm
from fps_admm import BestSubsetPCA, FantopePCA, FantopePCACV, SparseComponents

from ..models import ordinary
from .command import run_fantope
from .timing import time_call

GROUP_SIZE = 20  # Of each of the k factors.
SIZES = {
    "small": (100, 50, 2),
    "usual": (200, 1000, 2),
    "10 n": (2000, 1000, 2),
    "10 p": (200, 10_000, 2),
    "10 k": (200, 1000, 20),
}
Calls = dict[str, Callable[[], object]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``scaling``."""
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", default="", help="time the calls whose names contain this text")


def run_command(args: argparse.Namespace) -> int:
    """Print the seconds, a row at a time."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        sizes = list(dict.fromkeys(args.sizes))
        columns = [_make_calls(*SIZES[size], Path(temporary_directory, size)) for size in sizes]
        _print_row("seconds", sizes)
        _print_row("n, p, k", [",".join(map(str, SIZES[size])) for size in sizes])
        for name in filter(lambda name: args.only in name, columns[0]):
            _print_row(name, [f"{time_call(calls[name])[0]:.3f}" for calls in columns])
    return 0


def _print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<28}", *(f"{cell:>12}" for cell in cells), flush=True)


def _make_calls(n: int, p: int, k: int, directory: Path) -> Calls:
    directory.mkdir()
    X = ordinary.factors(n, p, (GROUP_SIZE,) * k)[0]
    return (
        _make_estimator_calls(X, k)
        | _make_input_calls(X, k)
        | _make_model_calls(X, k, directory)
        | _make_analysis_calls(X, k, directory)
    )


def _make_estimator_calls(X: np.ndarray, k: int) -> Calls:
    models = {
        "FantopePCA": FantopePCA(k),
        "FantopePCA, standardised": FantopePCA(k, standardize=True),
        "FantopePCA, rho=0.4": FantopePCA(k, rho=0.4),
        "FantopePCA, max_features": FantopePCA(k, max_features=GROUP_SIZE * k),
        "FantopePCACV": FantopePCACV(k),
        "SparseComponents, numbers": SparseComponents(k, n_nonzero=GROUP_SIZE),
        "SparseComponents, auto": SparseComponents("auto"),
        "BestSubsetPCA": BestSubsetPCA(k, n_features=GROUP_SIZE * k),
    }
    calls: Calls = {name: partial(model.fit, X) for name, model in models.items()}
    calls["stability, 20 subsamples"] = partial(
        fps_admm.stability_selection, FantopePCA(k), X, n_subsamples=20
    )
    if find_spec("anndata"):
        from anndata import AnnData

        calls["tl.sparse_pca"] = partial(
            fps_admm.tl.sparse_pca, AnnData(X), k, n_nonzero=GROUP_SIZE
        )
    return calls


def _make_input_calls(X: np.ndarray, k: int) -> Calls:
    """Return default fits of each kind of S, and of input."""
    incomplete = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    batches = pd.Series(np.arange(len(X)) % 10, dtype="category", name="batch")

    def fit_chunks() -> object:
        model = FantopePCA(k)
        for chunk in np.array_split(X, 10):
            model.partial_fit(chunk)
        return model.components_

    return {
        "Spearman": partial(FantopePCA(k, covariance="spearman").fit, X),
        "Kendall": partial(FantopePCA(k, covariance="kendall").fit, X),
        "5% of cells missing": partial(FantopePCA(k).fit, incomplete),
        "10 batches as covariates": partial(FantopePCA(k).fit, X, covariates=batches),
        "sparse X, 85% zeros": partial(FantopePCA(k).fit, sparse.csr_array(X * (X > 1))),
        "partial_fit, 10 chunks": fit_chunks,
    }


def _make_model_calls(X: np.ndarray, k: int, directory: Path) -> Calls:
    """Return the uses of a fitted model, and the commands."""
    model, model_path, table = (
        FantopePCA(k).fit(X),
        directory / "model.json",
        directory / "table.csv",
    )
    fps_admm.save(model, model_path)
    pd.DataFrame(X.round(4)).add_prefix("x").to_csv(table, index=False)
    output_options = ("--out", directory / "results", "--overwrite")
    return {
        "transform": partial(model.transform, X),
        "save": partial(fps_admm.save, model, model_path),
        "load": partial(fps_admm.load, model_path),
        "fantope fit": partial(run_fantope, "fit", table, "-k", k),
        "fantope fit --out": partial(run_fantope, "fit", table, "-k", k, *output_options),
        "fantope transform": partial(run_fantope, "transform", model_path, table),
    }


def _make_analysis_calls(X: np.ndarray, k: int, directory: Path) -> Calls:
    """Return the statistical tables, and the two-sample methods against a background of noise."""
    model, y = SparseComponents(k, n_nonzero=GROUP_SIZE).fit(X), np.arange(len(X)) % 2 == 0
    samples = np.where(y[:, None], X, np.random.default_rng(1).standard_normal(X.shape))
    table = directory / "samples.csv"
    pd.DataFrame(samples.round(4)).add_prefix("x").assign(case=y).to_csv(table, index=False)
    return {
        "compute_loading_statistics": partial(fps_admm.compute_loading_statistics, model, X),
        "compute_label_associations": partial(fps_admm.compute_label_associations, model, X, y),
        "match_components": partial(fps_admm.match_components, model, model),
        "compare_covariances": partial(fps_admm.compare_covariances, samples, y),
        "ContrastivePCA": partial(fps_admm.ContrastivePCA(k).fit, samples, y),
        "fantope compare": partial(run_fantope, "compare", table, "--by", "case", "-k", k),
    }
