"""Other packages' sparse components, at their defaults and with a timeout."""

import multiprocessing
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from multiprocessing.pool import Pool
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from sklearn.model_selection import KFold

from fps_admm.search.truncated_power import normalize_rows

from .sparse_pca import fit_sparse_pca_to_size

FOLD_COUNT = 3


class Fit(NamedTuple):
    """Loadings, as unit rows, and the seconds that they took."""

    V: np.ndarray
    seconds: float


class Split(NamedTuple):
    """Training and test rows, both centered and scaled by the training rows' statistics."""

    train: np.ndarray
    test: np.ndarray


def make_splits(X: np.ndarray, standardize: bool, folds: int = FOLD_COUNT) -> list[Split]:
    """Return the split with all rows on both sides, followed by each fold."""
    all_rows = np.arange(len(X))
    held_out = KFold(folds, shuffle=True, random_state=0).split(X) if folds else []
    results = []
    for train, test in [(all_rows, all_rows), *held_out]:
        scaled = (X - X[train].mean(axis=0)) / (X[train].std(axis=0) if standardize else 1)
        results.append(Split(scaled[train], scaled[test]))
    return results


def summarize_scores(values: Sequence[float]) -> tuple[float, float]:
    """Return the value on all rows, and the mean over the folds. NaN marks a timeout."""
    held_out = float(np.mean(values[1:])) if len(values) > FOLD_COUNT else np.nan
    return values[0] if values else np.nan, held_out


class BaselineRunner:
    """Runs the installed packages, in processes that are terminated at the timeout."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._pool: Pool | None = None
        availability = {"SparsePCA": True, "abess": find_spec("abess"), "nsprcomp": _has_nsprcomp()}
        self.installed = [name for name, is_found in availability.items() if is_found]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.terminate()
        self._pool = None

    def iter_fits(
        self, name: str, splits: list[Split], sizes: Sequence[int], nonnegative: bool = False
    ) -> Iterator[Fit]:
        """Yield a peer's fit to each split, until their total time reaches ``timeout``."""
        remaining_seconds = self.timeout
        for split in splits if name in self.installed else []:
            try:
                if name == "nsprcomp":
                    V, seconds = _fit_nsprcomp(split.train, sizes, nonnegative, remaining_seconds)
                else:
                    V, seconds = self._run_in_worker(
                        PYTHON_BASELINES[name], split.train, sizes, remaining_seconds
                    )
            except subprocess.TimeoutExpired, multiprocessing.TimeoutError:
                return
            yield Fit(normalize_rows(V), seconds)
            remaining_seconds -= seconds
            if seconds > remaining_seconds:
                return

    def _run_in_worker(
        self, peer: Callable, X: np.ndarray, sizes: Sequence[int], timeout: float
    ) -> Fit:
        if self._pool is None:
            self._pool = multiprocessing.get_context("spawn").Pool(1)
            self._pool.apply(_load_packages, (self.installed,))
        try:
            return self._pool.apply_async(_time_fit, (peer, X, sizes)).get(timeout)
        except multiprocessing.TimeoutError:
            self.__exit__()
            raise


def _load_packages(installed: list[str]) -> None:
    """Import the peers, so that this does not count against their time."""
    if "abess" in installed:
        import abess  # noqa: F401


def _time_fit(peer: Callable, X: np.ndarray, sizes: Sequence[int]) -> Fit:
    start_time = time.perf_counter()
    return Fit(peer(X, sizes), time.perf_counter() - start_time)


def _fit_abess(X: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    from abess import SparsePCA

    support_sizes = np.zeros((X.shape[1], len(sizes)))
    support_sizes[np.array(sizes) - 1, np.arange(len(sizes))] = 1
    model = SparsePCA(support_size=support_sizes)
    if len(X) >= X.shape[1]:
        return model.fit(X, number=len(sizes)).coef_.T
    # Given fewer rows than columns it returns all ones, and it rejects a singular matrix.
    S = X.T @ X / len(X)
    S[np.diag_indices_from(S)] += 1e-9 * S.diagonal().mean()
    return model.fit(Sigma=S, number=len(sizes)).coef_.T


def _fit_sklearn(X: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Fit SparsePCA, which takes a penalty: only the sum of ``sizes`` is matched, roughly."""
    return fit_sparse_pca_to_size(X, len(sizes), sum(sizes))[1]


PYTHON_BASELINES = {"abess": _fit_abess, "SparsePCA": _fit_sklearn}


def _has_nsprcomp() -> bool:
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", "library(nsprcomp)"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _fit_nsprcomp(X: np.ndarray, sizes: Sequence[int], nonnegative: bool, timeout: float) -> Fit:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "matrix"
        X.tofile(file)
        arguments = [Path(__file__).with_name("nsprcomp.R"), file, *X.shape, nonnegative, *sizes]
        command = ["Rscript", *map(str, arguments)]
        process = subprocess.run(
            command, capture_output=True, text=True, check=False, timeout=timeout
        )
        if process.returncode:
            raise RuntimeError(f"R's nsprcomp failed: {process.stderr}")
        return Fit(np.fromfile(file).reshape(-1, X.shape[1]), float(process.stdout.split()[-1]))
