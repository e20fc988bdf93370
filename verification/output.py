"""Shared by the commands: text tables, and validation of paths."""

import os
from collections.abc import Sequence
from pathlib import Path


def format_columns(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Return the rows as aligned lines. The columns with indices in ``right`` align right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'>' if i in right else '<'}{width}" for i, width in enumerate(widths)]
    return ["  ".join(map(format, row, formats, strict=False)).rstrip() for row in rows]


def check_output_path(path: Path) -> None:
    """Raise ValueError if ``path`` cannot be written, so that a command fails early."""
    if path.is_dir():
        raise ValueError(f"{path} is a directory. Name a file to write.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no directory {path.parent}.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: permission denied.")


def check_data_directory(path: Path | None) -> None:
    """Raise ValueError if ``--data`` is given and is not a directory."""
    if path is not None and not path.is_dir():
        raise ValueError(f"--data must name a directory, got {path}.")
