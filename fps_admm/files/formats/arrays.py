"""Arrays without names: .npy, .npz and Matrix Market."""

import io
import math
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from .. import limits
from ..archives import open_bytes
from ..names import format_names, quote_text
from ..options import ReadOptions
from ..table import Table


def read_npy(path: Path, options: ReadOptions) -> Table:
    """Return the array in a .npy file."""
    with open_bytes(path) as file:
        return Table(_read_array(file), [])


def read_npz(path: Path, options: ReadOptions) -> Table:
    """Return the sparse matrix, or the one array, in a .npz file."""
    with open_bytes(path) as file, np.lib.npyio.NpzFile(file) as archive:
        if "format" in archive and "shape" in archive:
            file.seek(0)
            return Table(sparse.load_npz(file), [])
        if len(archive) != 1:
            raise ValueError(f"Expected one array, but found {format_names(archive.files)}.")
        with zipfile.ZipFile(file) as members, members.open(members.namelist()[0]) as member:
            return Table(_read_array(member), [])


def _read_array(file: IO[bytes]) -> np.ndarray:
    """Check the size that a .npy header declares, and then read the array."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    limits.check_shape(math.prod(shape[:1]), math.prod(shape[1:]))
    limits.check_limit(math.prod(shape) * dtype.itemsize, limits.MAX_BYTES)
    file.seek(0)
    return npy.read_array(file)


def read_matrix_market(path: Path, options: ReadOptions) -> Table:
    """Return the matrix in a .mtx file."""
    from scipy.io import mminfo, mmread

    with open_bytes(path) as file:
        text = file.read(limits.MAX_BYTES + 1)
    limits.check_limit(len(text), limits.MAX_BYTES)
    comments: Any = re.match(rb"(\s*%.*\n)*", text)
    header = re.sub(rb"(?i)(unsigned-)?integer", b"real", comments[0])  # R writes 1e+05.
    body = text[comments.end() :].translate(bytes.maketrans(b"Dd", b"ee"))  # Fortran's exponent.
    text = header + body
    limits.check_shape(*mminfo(io.BytesIO(text))[:3])
    # SciPy would truncate a number at its first unexpected character.
    if unexpected := body.translate(None, b"0123456789+-.eE \t\r\nNnAaIif")[:1]:
        character = quote_text(unexpected.decode("latin-1"))
        raise ValueError(f"The matrix has {character} among its numbers.")
    return Table(mmread(io.BytesIO(text), spmatrix=False), [])
