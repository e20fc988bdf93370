import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fps_admm.covariance.accumulator import accumulate_rows
from fps_admm.covariance.kinds import estimate_covariance
from fps_admm.data.dataset import Dataset
from fps_admm.data.row_sample import BLOCK_ROWS, MAX_CELLS, RowSample
from fps_admm.data.schema import read_training_data
from fps_admm.data.sources import DenseFileSource


@pytest.mark.parametrize("chunk_size", [999, 20_000])
def test_large_input_keeps_evenly_spaced_blocks_for_any_chunk_size(chunk_size):
    n, sample = 20_000, RowSample()
    data = Dataset(np.broadcast_to(np.arange(n, dtype=np.int16)[:, None], (n, 1000)))
    for start in range(0, n, chunk_size):
        sample = sample.append_rows(data[start : start + chunk_size])
    rows = sample.to_dataset()
    assert_array_equal(rows.X[:, 0], np.flatnonzero(np.arange(n) // BLOCK_ROWS % 4 == 0))
    assert_array_equal(rows.row_indices, rows.X[:, 0])
    assert MAX_CELLS / 2 < rows.X.size <= MAX_CELLS


def test_small_input_keeps_every_row_with_its_metadata():
    rng = np.random.default_rng(0)
    X, weights, groups = rng.random((50, 4)), rng.random(50), np.arange(50) // 5
    source = DenseFileSource(X, chunk_cells=28)
    chunks = read_training_data(source, sample_weight=weights, groups=groups)[1]
    for data in (chunks, accumulate_rows(chunks)):
        rows = estimate_covariance(data).row_sample
        assert_array_equal(rows.X, X)
        assert_array_equal(rows.sample_weight, weights)
        assert_array_equal(rows.group_codes, groups)
    assert_array_equal(chunks.read_rows(slice(5, 23)).X, X[5:23])


def test_sample_is_a_copy_and_pads_new_categories():
    buffer = np.ones((2, 3))
    sample = RowSample().append_rows(Dataset(buffer, np.ones((2, 1))))
    buffer[:] = 2
    rows = sample.append_rows(Dataset(buffer, np.eye(2), sample_weight=buffer[:, 0])).to_dataset()
    assert rows.X[:, 0].tolist() == rows.sample_weight.tolist() == [1, 1, 2, 2]
    assert rows.covariates.tolist() == [[1, 0], [1, 0], [1, 0], [0, 1]]


def test_groups_for_only_some_chunks_are_rejected():
    sample = RowSample().append_rows(Dataset(np.eye(2), groups=np.arange(2)))
    with pytest.raises(ValueError, match="groups must be given for every chunk, or for none"):
        sample.append_rows(Dataset(np.eye(2)))
