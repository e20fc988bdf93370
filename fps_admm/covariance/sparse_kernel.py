"""The compiled kernel for large sparse products. Import it lazily, since it loads Numba."""

import contextlib

import numba
import numpy as np

# A CSR matrix with a row for each sample and sorted indices: (indptr, indices, values). The index
# types are unsigned, which removes Numba's check for negative indices from the inner loop.
type CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]


@numba.njit(nogil=True)
def add_cross_products(
    left: CsrArrays,
    right: CsrArrays,
    is_symmetric: bool,
    bands: np.ndarray,
    batch_size: int,
    cursors: np.ndarray,
    output: np.ndarray,
) -> None:
    """Add rows of ``left.T @ right`` to ``output``: only the upper triangle if ``is_symmetric``.

    ``bands`` lists ascending ranges ``(start, stop)`` of output rows. One band of the output and
    ``batch_size`` samples are processed at a time, so that both stay in cache. ``cursors`` is a
    copy of the left ``indptr``, and is overwritten.
    """
    left_indptr, left_indices, left_values = left
    right_indptr, right_indices, right_values = right
    sample_count = len(left_indptr) - 1
    for first_sample in range(0, sample_count, batch_size):
        for band in range(len(bands)):
            start, stop = bands[band, 0], bands[band, 1]
            for sample in range(first_sample, min(first_sample + batch_size, sample_count)):
                a, left_end = cursors[sample], left_indptr[sample + 1]
                right_start, right_end = right_indptr[sample], right_indptr[sample + 1]
                while a < left_end and left_indices[a] < stop:
                    if left_indices[a] >= start:
                        row, value = output[left_indices[a]], left_values[a]
                        for b in range(a if is_symmetric else right_start, right_end):
                            row[right_indices[b]] += value * right_values[b]
                    a += np.uint64(1)
                cursors[sample] = a


with contextlib.suppress(RuntimeError):  # There is no writable directory for the cache.
    add_cross_products.enable_caching()
