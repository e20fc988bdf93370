"""The directory of ``--out``: it receives all result files or none."""

import os
import tempfile
from pathlib import Path

from .signals import suppress_termination_signals

WORKBOOK_FILE, SUMMARY_FILE = "results.xlsx", "summary.json"
MODEL_FILE, REPORT_FILE = "model.json", "report.html"
# Each table is written as NAME.csv, and as the sheet NAME of the workbook.
TABLE_NAMES = (
    *("loadings", "scores", "stability"),
    *("loading_statistics", "label_associations", "communalities", "reliability"),
    *("test_loadings", "null_distribution"),
)
# --overwrite removes those that a run does not write, so a directory never mixes two runs.
RESULT_FILES = (
    *(f"{name}.csv" for name in TABLE_NAMES),
    *(WORKBOOK_FILE, SUMMARY_FILE, MODEL_FILE, REPORT_FILE),
)


def check_output_directory(
    directory: Path, overwrite: bool, input_path: Path | None = None
) -> None:
    """Raise ValueError if the results cannot be written to ``directory``."""
    ancestor = _find_existing_ancestor(directory)
    if not ancestor.is_dir():
        raise ValueError(f"--out {directory}: {ancestor} is not a directory.")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise ValueError(f"--out {directory}: no permission to write in {ancestor}.")
    for path in _list_existing_results(directory):
        if input_path and path.resolve() == input_path.resolve():
            raise ValueError(f"The results would replace the input {input_path}; change --out.")
        if path.is_dir():
            raise ValueError(f"{path} is a directory, and cannot be a result file; change --out.")
        if not overwrite:
            raise ValueError(f"{path} already exists; change --out, or give --overwrite.")


def save_results(directory: Path, files: dict[str, bytes], overwrite: bool) -> None:
    """Write ``files`` to a staging directory, then move them into ``directory``.

    Files in ``directory`` that are not among `RESULT_FILES` are left unchanged.
    """
    check_output_directory(directory, overwrite)  # Another run may have finished during the fit.
    ancestor = _find_existing_ancestor(directory)
    with suppress_termination_signals():
        try:
            with tempfile.TemporaryDirectory(prefix=".fantope-", dir=ancestor) as staging:
                for name, contents in files.items():
                    Path(staging, name).write_bytes(contents)
                directory.mkdir(parents=True, exist_ok=True)
                _swap_results(Path(staging), directory, list(files))
        except OSError as error:
            raise ValueError(f"Nothing was written in {directory}: {error.strerror}.") from error


def _swap_results(staging: Path, directory: Path, names: list[str]) -> None:
    """Move the existing results out and the staged ones in, and roll back if a move fails.

    On Windows, a move fails while a spreadsheet application has the file open.
    """
    moves = [(path, staging / f"{path.name}.old") for path in _list_existing_results(directory)]
    moves += [(staging / name, directory / name) for name in names]
    for completed_count, (source, destination) in enumerate(moves):
        try:
            source.replace(destination)
        except OSError:
            for original, moved in reversed(moves[:completed_count]):
                moved.replace(original)
            raise


def _list_existing_results(directory: Path) -> list[Path]:
    return [directory / name for name in RESULT_FILES if os.path.lexists(directory / name)]


def _find_existing_ancestor(path: Path) -> Path:
    """Return ``path`` if it exists, or else its nearest ancestor that does."""
    return next(candidate for candidate in (path, *path.parents) if os.path.lexists(candidate))
