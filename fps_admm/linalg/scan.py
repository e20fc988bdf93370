"""Find the large entries of a symmetric matrix one tile at a time, without storing the matrix."""

from collections.abc import Sequence

import numpy as np

from .matrix import SymmetricMatrix, find_nonzero


class TileScan:
    """Reads the blocks between tiles of variables, in float32 where S supports that.

    Parameters
    ----------
    S : SymmetricMatrix
    tiles : sequence of ndarray
        The indices of each tile's variables.
    scale : ndarray of shape (p,)
        At least ``S.bound``. Dividing by it keeps float32 entries in range.
    max_error : float
        If the float32 error bound is above it, the blocks are exact.

    Attributes
    ----------
    is_approximate : bool
        Whether the blocks are computed in float32.
    scale : ndarray of shape (p,)
        A block holds ``S[i, j] / (scale[i] * scale[j])``. It is all ones for exact blocks.
    error : float
        A bound on the error of such an entry.
    """

    def __init__(
        self,
        S: SymmetricMatrix,
        tiles: Sequence[np.ndarray],
        scale: np.ndarray,
        max_error: float = 1.0,
    ) -> None:
        error = S.get_float32_error(np.concatenate(tiles)) if len(tiles) else np.inf
        self.is_approximate = error <= max_error
        if self.is_approximate:
            self.scale, self.error, self._read = scale, error, S.make_float32_reader(tiles, scale)
        else:
            self.scale, self.error = np.ones(len(S)), 0.0
            self._read = lambda a, b: S.get_block(tiles[a], tiles[b])

    def get_block(self, a: int, b: int) -> np.ndarray:
        """Return the scaled block between tiles ``a`` and ``b``, as a new array."""
        return self._read(a, b)

    def find_entries(
        self,
        a: int,
        b: int,
        row_cutoffs: np.ndarray,
        column_cutoffs: np.ndarray | None = None,
        nonnegative: bool = False,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the scaled entries whose size may exceed the cutoff of their row or column.

        They come as indices within the two tiles, and values. For ``a == b`` only the strict upper
        triangle counts. With ``nonnegative``, a negative entry is compared with its sign.
        """
        block = self.get_block(a, b)
        sizes = block if nonnegative else np.abs(block)
        with np.errstate(over="ignore"):  # A cutoff beyond the range of float32 passes nothing.
            passed = sizes > (row_cutoffs - self.error).astype(block.dtype)[:, None]
            if column_cutoffs is not None:
                passed |= sizes > (column_cutoffs - self.error).astype(block.dtype)
        i, j = find_nonzero(np.triu(passed, 1) if a == b else passed)
        return i, j, block[i, j].astype(float)
