"""Size limits are checked before the memory is allocated."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fps_admm.files import limits, read_table

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=list("abcd"))


def test_byte_limit_is_checked_before_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    (tmp_path / "t.csv").write_bytes(b"\xff" * 101)  # Reading it would give another error.
    with pytest.raises(ValueError, match="too large"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("limit", "row"),
    [
        ("MAX_BYTES", b"1234\n"),
        ("MAX_AXIS_LENGTH", b"\n"),
        ("MAX_LINE_LENGTH", b"1"),
        ("MAX_CELLS", b"1,2\n"),
    ],
)
def test_decompression_stops_at_the_limit(read, monkeypatch, limit, row):
    monkeypatch.setattr(limits, limit, 10_000)
    with pytest.raises(ValueError, match="too large"):
        read(gzip.compress(row * 1_000_000)[:-8], "t.csv.gz")  # Its damaged end is never reached.


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
def test_cell_limit_applies_to_each_format(tmp_path, monkeypatch, kind):
    path = tmp_path / f"t.{kind}"
    getattr(FRAME, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)
    monkeypatch.setattr(limits, "MAX_CELLS", 124)
    assert read_table(path).values.shape == (30, 4)
    monkeypatch.setattr(limits, "MAX_CELLS", 119)
    with pytest.raises(ValueError, match=r"cell count 12[04] exceeds the maximum of 119"):
        read_table(path)


def test_workbook_limit_uses_decompressed_size(tmp_path, monkeypatch):
    FRAME.to_excel(tmp_path / "t.xlsx")
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", (tmp_path / "t.xlsx").stat().st_size)
    with pytest.raises(ValueError, match="too large"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("shape", ["3 4000000000 1", "4000000000 3 1", "90000 90000 4000000000"])
def test_matrix_market_limit_uses_header(read, shape):
    with pytest.raises(ValueError, match="count 4,000,000,000 exceeds"):
        read(f"%%MatrixMarket matrix coordinate real general\n{shape}\n1 1 1\n", "t.mtx")


@pytest.mark.parametrize("name", ["t.npy", "t.npy.gz"])
def test_npy_limit_uses_header(read, name):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (30_000, 20_000)}
    np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="cell count 600,000,000 exceeds"):
        read(gzip.compress(file.getvalue()) if name.endswith("gz") else file.getvalue(), name)


def test_cell_limit_counts_stored_entries_unless_densified(tmp_path):
    wide = sparse.coo_array(([1.0], ([0], [1])), shape=(50_000, 50_000))
    sparse.save_npz(tmp_path / "t.npz", wide)
    assert read_table(tmp_path / "t.npz").values.shape == wide.shape
    with pytest.raises(ValueError, match="exceeds the maximum of 500,000,000"):
        read_table(tmp_path / "t.npz", matrix=True)
