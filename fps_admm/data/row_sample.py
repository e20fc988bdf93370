"""A bounded sample of the rows of a fit by chunks, from which the null model is estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fps_cvx.messages import InputError, Parameter

from .chunks import concatenate_datasets
from .dataset import ROW_FIELDS, Dataset

BLOCK_ROWS = 128  # Rows are sampled in consecutive blocks, which preserve serial dependence.
MIN_ROWS = 2000  # Up to this many rows are kept, whatever their size.
MAX_CELLS = 2**23  # Above `MIN_ROWS`, the limit on stored cells.
MAX_SAMPLED_ROWS = 2**14  # A further limit once rows are skipped. It bounds the null model's time.


@dataclass(frozen=True, eq=False)
class RowSample:
    """Every ``stride``-th block of rows. The stride is the smallest power of 2 within the limits.

    The sample does not depend on how the rows were divided into chunks, and samples add up.

    Attributes
    ----------
    parts : tuple of Dataset
        In row order, each with its ``row_indices``.
    stride : int
    end_index : int
        The index after the last row that was seen, whether or not it was sampled.
    """

    parts: tuple[Dataset, ...] = ()
    stride: int = 1
    end_index: int = 0

    @classmethod
    def from_chunk(cls, chunk: Dataset) -> Self:
        """Return the sample of a chunk that has ``row_indices``. It may share memory with it."""
        assert chunk.row_indices is not None
        return cls((chunk,), 1, int(chunk.row_indices[-1]) + 1)._reduce_to_limits()

    def append_rows(self, data: Dataset) -> Self:
        """Return the sample with these rows after all earlier ones. The rows are copied."""
        indices = self.end_index + np.arange(data.shape[0])
        added = self.from_chunk(replace(data, row_indices=indices))
        added = added._apply_stride(max(self.stride, added.stride))
        copies = tuple(part[np.arange(part.shape[0])] for part in added.parts)
        return self + replace(added, parts=copies)

    def __add__(self, later: Self) -> Self:
        if len({part.groups is None for part in (*self.parts[:1], *later.parts)}) > 1:
            raise InputError(Parameter("groups"), " must be given for every chunk, or for none.")
        stride = max(self.stride, later.stride)
        parts = self._apply_stride(stride).parts + later._apply_stride(stride).parts
        return type(self)(parts, stride, later.end_index)._reduce_to_limits()

    def to_dataset(self) -> Dataset | None:
        """Return the sampled rows, or None if there are none."""
        if not self.parts:
            return None
        parts, last = self.parts, self.parts[-1]
        if last.covariates is not None:  # Later chunks may have added categories.
            parts = tuple(_pad_covariates(part, last.covariates.shape[1]) for part in parts)
        if any(part.sample_weight is not None for part in parts):
            parts = tuple(map(_fill_weights, parts))
        return concatenate_datasets(parts)

    def to_state(self) -> dict[str, Any]:
        """Return the sample as a dict of numbers and arrays."""
        parts = []
        for part in self.parts:
            state = {name: getattr(part, name) for name in (*ROW_FIELDS, "feature_names")}
            if sparse.issparse(part.X):
                X = sparse.csr_array(part.X)
                state["X"] = {"arrays": (X.data, X.indices, X.indptr), "shape": X.shape}
            parts.append(state)
        return {"parts": parts, "stride": self.stride, "end_index": self.end_index}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the sample that `to_state` described."""
        parts = []
        for part in state["parts"]:
            X = part["X"]
            X = sparse.csr_array(tuple(X["arrays"]), X["shape"]) if isinstance(X, dict) else X
            parts.append(Dataset(**(part | {"X": X})))
        return cls(tuple(parts), state["stride"], state["end_index"])

    def _reduce_to_limits(self) -> Self:
        sample = self
        while sample._is_too_large():
            sample = sample._apply_stride(2 * sample.stride)
        return sample

    def _is_too_large(self) -> bool:
        row_count = sum(part.shape[0] for part in self.parts)
        if self.stride > 1 and row_count > MAX_SAMPLED_ROWS:
            return True
        return row_count > MIN_ROWS and sum(part.X.size for part in self.parts) > MAX_CELLS

    def _apply_stride(self, stride: int) -> Self:
        if stride == self.stride:
            return self
        parts = []
        for part in self.parts:
            assert part.row_indices is not None
            rows = np.flatnonzero(part.row_indices // BLOCK_ROWS % stride == 0)
            if len(rows):
                parts.append(part[rows])
        return replace(self, parts=tuple(parts), stride=stride)


def _pad_covariates(data: Dataset, term_count: int) -> Dataset:
    assert data.covariates is not None
    padding = (0, 0), (0, term_count - data.covariates.shape[1])
    return replace(data, covariates=np.pad(data.covariates, padding))


def _fill_weights(data: Dataset) -> Dataset:
    if data.sample_weight is not None:
        return data
    return replace(data, sample_weight=np.ones(data.shape[0]))
