"""A matrix of inner products, whose blocks take half the time to compute in float32."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .matrix import FLOAT32_EPS, SymmetricMatrix, TileReader

MAX_CACHED_ENTRIES = 2**27  # Of the float32 vectors that a reader caches: 512 MB.


class GramMatrix(SymmetricMatrix):
    """Off the diagonal, the inner products of vectors whose norms are at most ``bound``.

    Attributes
    ----------
    dimension : int
        The length of each vector.
    """

    dimension: int

    @abstractmethod
    def is_sparse(self, variables: np.ndarray) -> bool:
        """Return whether their sparsity makes an exact block faster than one in float32."""

    @abstractmethod
    def get_vectors(self, variables: np.ndarray) -> np.ndarray:
        """Return the vectors of these variables, as the rows of a new array."""

    def get_float32_error(self, indices: np.ndarray) -> float:
        # In any order of summation, the error of an inner product of n terms is at most about
        # n * eps/2 times the two norms (Higham 2002, section 3.1), and rounding the vectors adds
        # eps. The remainder covers underflow, and the rounding of a threshold.
        return math.inf if self.is_sparse(indices) else (self.dimension + 4) * FLOAT32_EPS

    def make_float32_reader(self, tiles: Sequence[np.ndarray], scale: np.ndarray) -> TileReader:
        tile_entries = self.dimension * max(map(len, tiles), default=1)

        @lru_cache(max(MAX_CACHED_ENTRIES // tile_entries, 2))
        def scale_vectors(tile: int) -> np.ndarray:
            vectors, divisors = self.get_vectors(tiles[tile]), scale[tiles[tile], None]
            vectors /= np.where(divisors > 0, divisors, 1.0)
            return vectors.astype(np.float32)

        return lambda a, b: scale_vectors(a) @ scale_vectors(b).T
