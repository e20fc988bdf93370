"""The default fits on rows that are dependent or unequally scaled, with factors and without.

With factors, the score is the F1 of all selected variables. Without, a draw is a false finding if
`SparseComponents` returns a component, or if `FantopePCA` does not report the data as noise.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fps_admm import FantopePCA, NoiseWarning, Preprocessing, SparseComponents
from fps_admm.progress import create_progress_bar

from ...models import generators
from ...models.ordinary import Draw
from ..tables import report_targets
from .ordinary_data import MAX_NOISE_VARIABLES, MIN_F1, compute_f1

MAX_FALSE_FINDING_RATE = 0.1
CHUNK_COUNT = 4
SOURCES = ("array", "dask", "h5ad", "partial_fit")
MODELS: dict[str, Callable[..., Draw]] = {
    **{
        f"ar-{coefficient}": partial(generators.make_autoregressive_rows, coefficient=coefficient)
        for coefficient in (0.3, 0.6, 0.9, 1)
    },
    "ar-mixed": generators.make_mixed_autoregressive_rows,
    "differenced": generators.make_differenced_rows,
    "replicates-adjacent": partial(generators.make_replicate_rows, shuffle=False),
    "replicates-shuffled": generators.make_replicate_rows,
    "resampled": generators.make_resampled_rows,
    "row-scales": generators.make_unequal_row_scales,
    "lognormal": generators.make_lognormal_values,
    "block-missing": generators.make_block_missing,
    "counts": generators.make_counts_with_depth,
}
PREPROCESSING = {"counts": Preprocessing(row_total=1e4, log="log1p")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that select this part's models and input type."""
    add = parser.add_argument_group("the part 'dependent'").add_argument
    choices = ", ".join(MODELS)
    add("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME", help=choices)
    add("--source", choices=SOURCES, default="array", help="the input type (default: array)")


def report_quality(args: argparse.Namespace) -> bool:
    """Print a row for each model, and return whether a target is missed."""
    if not args.seeds:
        return False
    names, rows = list(dict.fromkeys(args.models)), []
    with create_progress_bar("Dependent rows", len(names) * args.seeds, "draw") as bar:
        for name in names:
            for seed in range(args.seeds):
                rows.append({"model": name, **score_draw(name, seed, args.source)})
                bar.update()
    return report_targets(
        f"Dependent rows: FantopePCA(k) and SparseComponents('auto'), means of {args.seeds} draws "
        f"({args.source})",
        pd.DataFrame(rows).groupby("model", sort=False).mean(),
        minimums=dict.fromkeys(["FPS F1", "auto F1"], MIN_F1),
        maximums=dict.fromkeys(
            ["FPS false findings", "auto false findings"], MAX_FALSE_FINDING_RATE
        ),
    )


def score_draw(name: str, seed: int, source: str = "array") -> dict[str, float]:
    """Return each estimator's F1 with factors, and 1 or 0 for a false finding without factors."""
    (X, supports), (noise, _) = MODELS[name](seed), MODELS[name](seed, sizes=())
    fit = partial(_fit_from_source, source=source, preprocessing=PREPROCESSING.get(name))
    scores = {}
    for label, model in (("FPS", FantopePCA(len(supports))), ("auto", SparseComponents("auto"))):
        fit(model, X)
        scores[f"{label} F1"] = compute_f1(model.get_support(), np.concatenate(supports))
    fantope, components = FantopePCA(len(supports)), SparseComponents("auto")
    is_reported_as_noise = (
        fit(fantope, noise)
        and (fantope.strength_ <= 1).all()
        and fantope.get_support().sum() <= MAX_NOISE_VARIABLES
    )
    fit(components, noise)
    scores["FPS false findings"] = float(not is_reported_as_noise)
    scores["auto false findings"] = float(components.n_components_ > 0)
    return scores


def _fit_from_source(
    model: FantopePCA | SparseComponents,
    X: np.ndarray,
    source: str,
    preprocessing: Preprocessing | None,
) -> bool:
    """Fit ``model`` to X as an input of type ``source``. Return whether it warned of noise."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        if source == "partial_fit":
            for chunk in np.array_split(X, CHUNK_COUNT):
                caught.clear()  # Only the warnings about all rows count.
                model.partial_fit(chunk, preprocessing=preprocessing)
            model.get_support()  # Runs the deferred solve.
        elif source == "dask":
            import dask.array

            chunks = dask.array.from_array(X, (-(-len(X) // CHUNK_COUNT), -1))
            model.fit(chunks, preprocessing=preprocessing)
        elif source == "h5ad":
            import anndata

            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, "rows.h5ad")
                anndata.AnnData(X).write_h5ad(path)
                backed = anndata.read_h5ad(path, backed="r")
                model.fit(backed, preprocessing=preprocessing)
                backed.file.close()
        else:
            model.fit(X, preprocessing=preprocessing)
    return any(issubclass(warning.category, NoiseWarning) for warning in caught)
