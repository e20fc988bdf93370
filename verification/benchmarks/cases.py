"""The benchmark's problems: planted ones, which need no files, and public data sets."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FILES = {
    "wine": "wine",
    "bfi": "bfi",
    "gasoline": "gasoline_nir",
    "sp500": "sp500_logreturns",
    "colon": "colon_alon",
    "srbct": "srbct_khan",
    "lymphoma": "lymphoma_alizadeh",
    "prostate": "prostate_singh",
    "nci60": "nci60",
    "hsmm": "hsmm_singlecell_fpkm",
}
TRANSFORMS = {"colon": np.log, "srbct": np.log, "hsmm": np.log1p}


def load_dataset(name: str, data_dir: Path | str) -> np.ndarray:
    """Return a data set by its short name or file stem, after its entry in `TRANSFORMS`."""
    from fps_admm.files import read_table

    name = {file: short for short, file in FILES.items()}.get(name, name)
    X = np.asarray(read_table(Path(data_dir) / f"{FILES[name]}.csv.gz").values, dtype=float)
    return TRANSFORMS[name](X) if name in TRANSFORMS else X


def make_planted_data(p: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return p/4 Gaussian rows, and the 35 variables of their two sparse components.

    The model follows Qiu, Lei and Roeder. The eigenvalues are 12, 6, then uniform on (0, 2). The
    first eigenvector is nearly flat on 20 variables, the second on 15 more, the rest are random.
    """
    rng = np.random.default_rng(seed)
    basis = rng.standard_normal((p, p))
    basis[:, :2] = 0.0
    basis[:20, 0], basis[20:35, 1] = rng.uniform(0.9, 1.1, 20), rng.uniform(0.9, 1.1, 15)
    variances = np.concatenate([[12.0, 6.0], rng.uniform(0.0, 2.0, p - 2)])
    X = (rng.standard_normal((p // 4, p)) * np.sqrt(variances)) @ np.linalg.qr(basis)[0].T
    return X, np.arange(35)


@dataclass(frozen=True)
class Case:
    """One problem (3). ``data`` is a key of FILES, or "planted"; ``p`` keeps the first columns."""

    name: str
    data: str
    k: int
    rho: float
    standardize: bool = True
    p: int | None = None

    @property
    def includes_peers(self) -> bool:
        """Whether the peers run on it: on the cases of high rank they would take hours."""
        return self not in HIGH_RANK_CASES

    def load_rows(self, data_dir: Path | None) -> np.ndarray:
        """Return the data, centred, and scaled if S is a correlation matrix."""
        if self.data == "planted":
            assert self.p is not None
            X = make_planted_data(self.p)[0]
        else:
            assert data_dir is not None
            X = load_dataset(self.data, data_dir)[:, : self.p]
        X = X - X.mean(axis=0)
        return X / X.std(axis=0) if self.standardize else X


def make_planted_case(p: int) -> Case:
    """Return the planted problem on p variables."""
    return Case(f"planted-{p}", "planted", 2, 0.5 * math.sqrt(math.log(p) / (p // 4)), False, p)


MAIN_CASES = [
    *(make_planted_case(p) for p in (200, 800, 1600, 3200)),
    Case("gasoline", "gasoline", 3, 0.9),
    Case("sp500", "sp500", 5, 0.35),
    Case("colon", "colon", 3, 0.85),
    Case("colon-dense", "colon", 3, 0.35),
    Case("srbct", "srbct", 3, 0.6),
    Case("lymphoma", "lymphoma", 2, 0.7),
    Case("nci60", "nci60", 3, 1.5, standardize=False),
]
SMALL_CASES = [Case("wine", "wine", 2, 0.3)]
HIGH_RANK_CASES = [
    Case("srbct-5", "srbct", 5, 0.55),
    Case("prostate-10", "prostate", 10, 0.8, standardize=False),
    Case("colon-1000", "colon", 5, 0.75, p=1000),
    Case("srbct-1000", "srbct", 4, 0.45, p=1000),
    Case("lymphoma-1000", "lymphoma", 5, 0.55, p=1000),
    Case("prostate-1000", "prostate", 3, 0.8, p=1000),
    Case("nci60-1000", "nci60", 4, 0.45, p=1000),
]
CASES = {case.name: case for case in (*MAIN_CASES, *SMALL_CASES, *HIGH_RANK_CASES)}
