"""The R packages fps and gradfps, called where they are installed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

PACKAGES = ("gradfps", "fps")  # The one that is usually faster goes first.


def is_installed(package: str) -> bool:
    """Return whether R is installed and can load ``package``."""
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", f"library({package})"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def list_installed() -> list[str]:
    """Return those of the FPS packages that R can load."""
    return list(filter(is_installed, PACKAGES))


def screen_variables(S: np.ndarray, k: int, rho: float) -> np.ndarray:
    """Return the variables with an off-diagonal entry above rho, and the k largest others."""
    exceeds_rho = np.abs(S) > rho
    np.fill_diagonal(exceeds_rho, False)
    kept = exceeds_rho.any(axis=1)
    isolated = np.flatnonzero(~kept)
    kept[isolated[np.argsort(-S.diagonal()[isolated])[:k]]] = True
    return np.flatnonzero(kept)


def run_solver(
    package: str, S: np.ndarray, k: int, rho: float, timeout: float | None = None
) -> tuple[float, np.ndarray]:
    """Return the seconds that the package takes within R, and its H, or raise TimeoutExpired."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "matrix"
        S.tofile(file)
        arguments = [Path(__file__).with_suffix(".R"), package, file, len(S), k, float(rho)]
        process = subprocess.run(
            ["Rscript", *map(str, arguments)],
            capture_output=True,
            text=True,
            check=False,
            timeout=timeout,
        )
        if process.returncode:
            raise RuntimeError(f"R's {package} failed: {process.stderr}")
        return float(process.stdout.split()[-1]), np.fromfile(file).reshape(S.shape)
