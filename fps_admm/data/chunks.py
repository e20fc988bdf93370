"""A dataset that is validated and processed one chunk of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from .dataset import ROW_FIELDS, Dataset
from .reader import DatasetReader
from .sources import ChunkSource, TaskFactory

MAX_BUFFERED_FEATURES = 4096  # Above this, one p x p partial sum takes more than 130 MB.


@dataclass(frozen=True, eq=False)
class ChunkedDataset:
    """Rows that are not in memory, and can be read any number of times. Each chunk is a `Dataset`.

    Attributes
    ----------
    source : ChunkSource
    reader : DatasetReader
        Converts a block of the source. It holds the weights, groups and covariates of all rows.
    transforms : tuple of callables
        Applied to each chunk in order, after the reader.
    """

    source: ChunkSource
    reader: DatasetReader
    transforms: tuple[Callable[[Dataset], Dataset], ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns, before any ``transforms``."""
        return self.source.shape[0], self.reader.feature_count

    @property
    def feature_names(self) -> np.ndarray | None:
        """The names of the columns."""
        return self.reader.feature_names

    @property
    def sample_weight(self) -> np.ndarray | None:
        """The weights of all rows."""
        return self.reader.sample_weight

    @property
    def groups(self) -> np.ndarray | None:
        """The labels of the sampling units of all rows."""
        return self.reader.groups

    def add_transform(self, transform: Callable[[Dataset], Dataset]) -> Self:
        """Return the dataset whose chunks also pass through ``transform``."""
        return replace(self, transforms=(*self.transforms, transform))

    def iter_results[T](self, function: Callable[[Dataset], T]) -> Iterator[T]:
        """Yield the function's result for each chunk, reading it only when it is requested."""
        return self.source.iter_results(self._make_task_factory(function))

    def map_chunks[T](self, function: Callable[[Dataset], T], description: str) -> list[T]:
        """Return the function's results for all chunks. ``description`` labels the progress bar."""
        return self.source.map_blocks(self._make_task_factory(function), description)

    def sum_chunks[T](self, function: Callable[[Dataset], T], description: str) -> T:
        """Return the sum of the function's results, added in row order."""
        is_large = self.shape[1] > MAX_BUFFERED_FEATURES
        return self.source.sum_blocks(self._make_task_factory(function), description, is_large)

    def read_rows(self, rows: slice) -> Dataset:
        """Load a non-empty range of consecutive rows, reading only the chunks that contain it."""
        start, stop, _ = rows.indices(self.shape[0])
        parts, make_task = [], self._make_task_factory(lambda chunk: chunk)
        for index, block_rows in enumerate(self.source.slices):
            if block_rows.start < stop and start < block_rows.stop:
                chunk = make_task(block_rows)(self.source.read_block(index))
                parts.append(chunk[max(start - block_rows.start, 0) : stop - block_rows.start])
        return concatenate_datasets(parts)

    def _make_task_factory[T](self, function: Callable[[Dataset], T]) -> TaskFactory[T]:
        return lambda rows: partial(
            _apply_steps, (self.reader.select_rows(rows), *self.transforms, function)
        )


type DataSource = Dataset | ChunkedDataset


def concatenate_datasets(parts: Sequence[Dataset]) -> Dataset:
    """Return the rows of all parts, which have the same columns and the same optional fields."""
    fields = {}
    for name in ROW_FIELDS:
        arrays = [getattr(part, name) for part in parts]
        if any(map(sparse.issparse, arrays)):
            fields[name] = sparse.vstack(list(map(sparse.csr_array, arrays)), format="csr")
        else:
            fields[name] = None if any(a is None for a in arrays) else np.concatenate(arrays)
    return replace(parts[0], **fields)


def _apply_steps(steps: Sequence[Callable], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value
