"""Sources of rows that are not in memory: HDF5 and Zarr arrays, and Dask collections."""

import itertools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from fps_cvx.messages import InputError

from ..linalg.matrix import iter_slices
from ..progress import create_progress_bar, show_elapsed_time
from ..threads import count_blas_threads
from .conversion import check_index_pointer, check_sparse_structure
from .limits import DATA_NAME

DENSE_CHUNK_CELLS = 2**23  # 64 MB in float64.
SPARSE_CHUNK_CELLS = 2**21  # Stored cells.
MIN_SPARSE_TASK_CELLS = 2**25  # Smaller sparse Dask blocks are merged. It counts zeros too.
MAX_CONCURRENT_BLOCKS = 2  # From a file. It overlaps the steps that run on one core.
FAN_IN = 4  # The number of partial sums that one Dask task adds, and so holds in memory.

# Given a slice of rows, return the function to apply to the block that has those rows. The function
# holds only what those rows need, since it may be sent to a worker.
type TaskFactory[T] = Callable[[slice], Callable[[Any], T]]


class ChunkSource(ABC):
    """A matrix that is read in blocks of consecutive rows, any number of times."""

    shape: tuple[int, ...]

    @property
    @abstractmethod
    def slices(self) -> list[slice]:
        """The rows of each block, in order. No block is empty."""

    @abstractmethod
    def read_block(self, index: int) -> Any:
        """Return the block at this index of `slices`, unvalidated."""

    def iter_results[T](self, make_task: TaskFactory[T]) -> Iterator[T]:
        """Yield the result for each block, reading it only when it is requested."""
        return (make_task(rows)(self.read_block(i)) for i, rows in enumerate(self.slices))

    def map_blocks[T](self, make_task: TaskFactory[T], description: str) -> list[T]:
        """Return the results for all blocks. ``description`` labels the progress bar."""
        return list(self._iter_concurrently(make_task, description, MAX_CONCURRENT_BLOCKS))

    def sum_blocks[T](self, make_task: TaskFactory[T], description: str, is_large: bool) -> T:
        """Return the sum of the results, in row order. ``is_large`` results are not buffered.

        The first result may be modified, so it must not share memory with the source.
        """
        block_count = 1 if is_large else MAX_CONCURRENT_BLOCKS
        return reduce(operator.iadd, self._iter_concurrently(make_task, description, block_count))

    def _iter_concurrently[T](
        self, make_task: TaskFactory[T], description: str, block_count: int
    ) -> Iterator[T]:
        """Yield the results in order, while threads work on up to ``block_count`` next blocks."""

        def process_block(index: int) -> T:
            return make_task(self.slices[index])(self.read_block(index))

        indices, thread_count = range(len(self.slices)), min(block_count, count_blas_threads())
        with (
            create_progress_bar(description, self.shape[0], "row") as bar,
            ThreadPoolExecutor(thread_count) as pool,
        ):
            results: Iterator[T] = map(process_block, indices)
            if thread_count > 1:
                results = pool.map(process_block, indices, buffersize=thread_count)
            for rows, result in zip(self.slices, results, strict=True):
                bar.update(rows.stop - rows.start)
                yield result


class DenseFileSource(ChunkSource):
    """An HDF5 or Zarr array, in blocks of at most ``chunk_cells`` cells."""

    def __init__(self, array: Any, chunk_cells: int = DENSE_CHUNK_CELLS) -> None:
        self.shape, self._array, self._chunk_cells = array.shape, array, chunk_cells

    @cached_property
    def slices(self) -> list[slice]:
        return _split_rows(self.shape[0], self._chunk_cells // self.shape[1])

    def read_block(self, index: int) -> Any:
        return self._array[self.slices[index]]


class SparseFileSource(ChunkSource):
    """A CSR matrix in an HDF5 or Zarr group, in blocks of about ``chunk_cells`` stored cells."""

    def __init__(
        self, group: Any, shape: tuple[int, int], chunk_cells: int = SPARSE_CHUNK_CELLS
    ) -> None:
        self.shape, self._chunk_cells = shape, chunk_cells
        self._values, self._indices = group["data"], group["indices"]
        self._indptr = group["indptr"][:]
        value_count = min(self._values.shape[0], self._indices.shape[0])
        check_index_pointer(self._indptr, shape[0], value_count)
        if self._indptr[-1] != self._values.shape[0]:
            raise InputError(
                DATA_NAME,
                f" is a damaged sparse matrix: indptr ends at {self._indptr[-1]:,}, but there are "
                f"{self._values.shape[0]:,} stored values.",
            )

    @cached_property
    def slices(self) -> list[slice]:
        n = self.shape[0]
        return _split_rows(n, self._chunk_cells * n // max(int(self._indptr[-1]), 1))

    def read_block(self, index: int) -> Any:
        rows = self.slices[index]
        indptr = self._indptr[rows.start : rows.stop + 1]
        cells = slice(int(indptr[0]), int(indptr[-1]))
        arrays = self._values[cells], self._indices[cells], indptr - indptr[0]
        return sparse.csr_array(arrays, (rows.stop - rows.start, self.shape[1]))


class DaskSource(ChunkSource):
    """Delayed blocks of rows. On a cluster, the workers process them and add the results."""

    def __init__(self, blocks: Sequence[Any], row_counts: Sequence[int], column_count: int) -> None:
        self.shape = int(sum(row_counts)), column_count
        self._blocks = list(itertools.compress(blocks, row_counts))
        self._edges = [0, *itertools.accumulate(filter(None, row_counts))]

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Return the source of a Dask array. Unknown chunk sizes are computed."""
        if array.ndim != 2 or 0 in array.shape:
            raise InputError(f"X must have rows and columns, got shape {array.shape}.")
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        row_counts = array.chunks[0]
        if sparse.issparse(array._meta):  # Each task returns p x p sums, however few its rows are.
            merged_count = MIN_SPARSE_TASK_CELLS // (max(row_counts) * array.shape[1])
            row_counts = tuple(
                sum(row_counts[i]) for i in iter_slices(len(row_counts), merged_count)
            )
        if array.numblocks != (len(row_counts), 1):  # Concatenation reads the sparse indices.
            array = array.map_blocks(_validate_block, meta=array._meta).rechunk((row_counts, -1))
        return cls(array.to_delayed().ravel(), array.chunks[0], array.shape[1])

    @classmethod
    def from_frame(cls, frame: Any) -> tuple[Self, pd.Index | None]:
        """Return the source of a Dask DataFrame, and its index if that identifies the rows."""
        import dask

        blocks = frame.to_delayed()
        indexes = dask.compute(*(block.index for block in blocks))
        source = cls(blocks, [len(index) for index in indexes], len(frame.columns))
        index = indexes[0].append(list(indexes[1:]))  # read_csv restarts it in each partition.
        return source, index if index.is_unique else None

    @cached_property
    def slices(self) -> list[slice]:
        return list(itertools.starmap(slice, itertools.pairwise(self._edges)))

    def read_block(self, index: int) -> Any:
        return self._blocks[index].compute()

    def iter_results[T](self, make_task: TaskFactory[T]) -> Iterator[T]:
        return (task.compute() for task in self._iter_tasks(make_task))

    def map_blocks[T](self, make_task: TaskFactory[T], description: str) -> list[T]:
        import dask

        with show_elapsed_time(description):
            return list(dask.compute(*self._iter_tasks(make_task)))

    def sum_blocks[T](self, make_task: TaskFactory[T], description: str, is_large: bool) -> T:
        import dask

        tasks, delayed_reduce = list(self._iter_tasks(make_task)), dask.delayed(reduce)
        while len(tasks) > 1:
            tasks = [
                delayed_reduce(operator.add, tasks[i]) for i in iter_slices(len(tasks), FAN_IN)
            ]
        with show_elapsed_time(description):
            return tasks[0].compute()

    def _iter_tasks(self, make_task: TaskFactory[Any]) -> Iterator[Any]:
        import dask

        for rows, block in zip(self.slices, self._blocks, strict=True):
            yield dask.delayed(make_task(rows))(block)


def _split_rows(row_count: int, chunk_size: int) -> list[slice]:
    return [
        slice(rows.start, min(rows.stop, row_count)) for rows in iter_slices(row_count, chunk_size)
    ]


def _validate_block(block: Any) -> Any:
    check_sparse_structure(block)
    return block
