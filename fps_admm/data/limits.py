"""The input sizes above which a fit would exhaust memory."""

import math

from scipy import sparse

from fps_cvx.messages import InputError, InterfaceText

from ..linalg.matrix import MAX_DENSE_SIZE

MAX_CELLS = 2_000_000_000  # The private float64 copy takes 16 GB.
MAX_VARIABLES = 1_000_000  # Screening visits every pair of them.

DATA_NAME = InterfaceText("X", "The data")


def check_cell_count(X: object) -> None:
    """Raise InputError if ``X`` is too large to copy. Only its size is read."""
    cell_count = X.nnz if sparse.issparse(X) else math.prod(getattr(X, "shape", ()))  # type: ignore[attr-defined]
    if cell_count > MAX_CELLS:
        raise InputError(
            DATA_NAME,
            f" has {cell_count:,} stored cells, and the limit in memory is {MAX_CELLS:,}. Fit it "
            "by chunks of rows, from ",
            InterfaceText("a backed AnnData, a Dask array or partial_fit", "an .h5ad file"),
            ".",
        )


def check_variable_count(count: int) -> None:
    """Raise InputError if there are too many non-constant variables to screen."""
    if count > MAX_VARIABLES:
        raise InputError(
            DATA_NAME,
            f" has {count:,} variables that vary, and the limit is {MAX_VARIABLES:,}. Keep those "
            "of largest variance, or transpose it if its samples are in columns.",
        )


def check_accumulator_size(p: int) -> None:
    """Raise InputError if the ``p x p`` matrix of a fit by chunks is too large."""
    if p > MAX_DENSE_SIZE:
        raise InputError(
            DATA_NAME,
            f" has {p:,} variables. A fit by chunks of rows stores all of S, so its limit is "
            f"{MAX_DENSE_SIZE:,}. Keep those of largest variance, or load the data into memory, "
            "where S need not be formed.",
        )
