"""Compressed files, archives and directories."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path
from typing import IO, Any

from . import limits

_CODECS: dict[str, Any] = {".gz": gzip, ".gzip": gzip, ".bz2": bz2, ".xz": lzma}
_COPY_BLOCK_BYTES = 2**24


def get_format_suffix(path: Path) -> str:
    """Return the suffix that names the format, under any compression suffix."""
    return (Path(path.stem) if path.suffix.lower() in _CODECS else path).suffix.lower()


def open_bytes(path: Path) -> IO[bytes]:
    """Open ``path`` through the decompressor that its suffix names."""
    return _CODECS.get(path.suffix.lower(), io).open(path, "rb")


def decompress_file(path: Path, temporary_directory: Path) -> Path:
    """Return ``path`` or a decompressed copy, for a library that needs random access."""
    if path.suffix.lower() not in _CODECS:
        return path
    copy_path = temporary_directory / path.stem
    with open_bytes(path) as source, copy_path.open("wb") as target:
        while block := source.read(_COPY_BLOCK_BYTES):
            limits.check_limit(target.tell() + len(block), limits.MAX_BYTES)
            target.write(block)
    return copy_path


def check_size(path: Path) -> None:
    """Check the size of a file or, if it is a ZIP container, the size that it records."""
    size, suffix = path.stat().st_size, get_format_suffix(path)
    if suffix in (".zip", ".npz", ".xlsx", ".xlsm"):
        with open_bytes(path) as file, zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.filelist)
    is_workbook = suffix in (".xlsx", ".xlsm")
    limits.check_limit(size, limits.MAX_WORKBOOK_BYTES if is_workbook else limits.MAX_BYTES)


def extract_files(path: Path, temporary_directory: Path) -> list[Path]:
    """Return the files in a directory or an archive, or else ``path`` itself."""
    if get_format_suffix(path) == ".zip":
        check_size(path)
        with zipfile.ZipFile(path) as zip_archive:
            zip_archive.extractall(temporary_directory)
    elif get_format_suffix(path) in (".tar", ".tgz"):
        with tarfile.open(path) as tar_archive:
            limits.check_limit(sum(member.size for member in tar_archive), limits.MAX_BYTES)
            tar_archive.extractall(temporary_directory, filter="data")
        # pandas gives the member the name of the archive.
        if (member_path := temporary_directory / path.name).is_file():
            member_path.rename(temporary_directory / path.name.partition(".tar")[0])
    elif not path.is_dir():
        return [path]
    root = path if path.is_dir() else temporary_directory
    return sorted(filter(Path.is_file, root.rglob("[!.]*")))  # macOS adds ._ files.
