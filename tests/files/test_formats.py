"""Compressed text, workbooks, Parquet and arrays."""

import gzip
import io
import lzma
import re
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite

from fps_admm.files import read_metadata_table, read_table

VALUES = np.array([[1.5, 0, -3], [0, 1200, 0.5], [0.5, 31, 0], [7, 0, 9.75]])
FRAME = pd.DataFrame(VALUES, columns=["a", "NA", "c"], index=list("pqrs")).assign(kind=list("uvuv"))


COMPRESSED_SUFFIXES = ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "csv.tar.gz", "csv.tar"]


@pytest.mark.parametrize("name", [*COMPRESSED_SUFFIXES, "XLSX", "parquet", "parquet.gzip"])
def test_named_formats_preserve_values_and_labels(tmp_path, name):
    path = tmp_path / f"table.{name}"
    if name == "XLSX":
        FRAME.to_excel(path.with_suffix(".xlsx"))
        path.with_suffix(".xlsx").rename(path)
    else:
        (FRAME.to_parquet if "parquet" in name else FRAME.to_csv)(path)
    table = read_table(path)
    assert (table.variables, table.samples) == (["a", "NA", "c"], list("pqrs"))
    assert table.labels == {"kind": list("uvuv")}
    assert_array_equal(table.values, VALUES)


WRITERS = {
    "dense.npy": lambda path: np.save(path, VALUES),
    "dense.npz": lambda path: np.savez(path, X=VALUES),
    "dense.mtx": lambda path: mmwrite(path, VALUES),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_array(VALUES)),
    "sparse.mtx": lambda path: mmwrite(path, sparse.coo_array(VALUES)),
}


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_array_formats_preserve_values_and_sparsity(tmp_path, name, transpose):
    WRITERS[name](tmp_path / name)
    table = read_table(tmp_path / name, transpose=transpose)
    assert sparse.issparse(table.values) == name.startswith("sparse")
    assert_array_equal(sparse.coo_array(table.values).toarray(), VALUES.T if transpose else VALUES)
    assert table.variables[-1] == ("x3" if transpose else "x2")


MARKET = "%%MatrixMarket matrix coordinate integer general\n% Made by hand.\n3 2 2\n1 1 5\n3 2 7\n"


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("xz", lzma)])
def test_compressed_matrix_market(read, suffix, library):
    table = read(library.compress(MARKET.encode()), f"matrix.mtx.{suffix}")
    assert_array_equal(table.values.toarray(), [[5, 0], [0, 0], [0, 7]])


@pytest.mark.parametrize("field", ["integer", "real"])
def test_matrix_market_numbers_are_not_truncated(read, field):
    text = MARKET.replace("integer", field)
    table = read(text.replace(" 5", " 1.5D+02").replace(" 7", " 1e+05"), "t.mtx")
    assert list(table.values.data) == [150, 100_000]
    with pytest.raises(ValueError, match="',' among its numbers"):
        read(text.replace(" 5", " 1,5"), "t.mtx")


@pytest.mark.parametrize("name", ["t.npy", "t.parquet", "t.npz"])
def test_missing_code_matches_in_single_precision(tmp_path, name):
    values, path = np.where(VALUES == 31, -999.9, VALUES).astype(np.float32), tmp_path / name
    writers = {
        ".npy": lambda: np.save(path, values),
        ".npz": lambda: sparse.save_npz(path, sparse.csr_array(values)),
        ".parquet": lambda: pd.DataFrame(values, columns=list("abc")).to_parquet(path),
    }
    writers[path.suffix]()
    actual = sparse.coo_array(read_table(path, missing=["-999.9"]).values).toarray()
    assert_array_equal(actual, np.where(VALUES == 31, np.nan, VALUES))


def test_missing_zero_densifies_sparse_file(tmp_path):
    WRITERS["sparse.npz"](tmp_path / "t.npz")
    table = read_table(tmp_path / "t.npz", missing=["0"])
    assert_array_equal(table.values, np.where(VALUES == 0, np.nan, VALUES))


def test_sparse_triangle_is_symmetrized(tmp_path):
    S = np.array([[2, 0, 0.5], [0, 1, -0.25], [0.5, -0.25, 3]])
    mmwrite(tmp_path / "S.mtx", sparse.coo_array(np.tril(S)))
    assert_array_equal(read_table(tmp_path / "S.mtx", matrix=True).values, S)


def encode_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_array_accepts_label_and_missing_options(read):
    table = read(encode_npy(VALUES), "t.npy", label=["x1"], missing=["7"])
    assert table.labels == {"x1": ["0", "1200", "31", "0"]}
    assert_array_equal(table.values, np.where(VALUES == 7, np.nan, VALUES)[:, [0, 2]])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones(3), r"shape \(3,\)"),
        (VALUES * 1j, "complex"),
        (VALUES.astype(object), "pickle"),
        (np.where(VALUES == 31, np.inf, VALUES), "Row 3, column 2 is not finite"),
    ],
)
def test_invalid_array_raises(read, array, cause):
    with pytest.raises(ValueError, match=cause):
        read(encode_npy(array), "t.npy")


def test_workbook_skips_cover_sheet_and_title(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Made in", 2020]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        FRAME[:2].to_excel(book, sheet_name="Pilot")
        book.sheets["Data"]["A1"] = "Yields"
        book.sheets["Data"]["XFD9000"].number_format = "0.0"
    table = read_table(path)
    assert_array_equal(table.values, VALUES)
    assert "Read sheet 'Data'" in table.notes[0]
    assert_array_equal(read_table(path, sheet="Pilot").values, VALUES[:2])
    with pytest.raises(ValueError, match="No sheet is called 'data'; did you mean 'Data'"):
        read_table(path, sheet="data")


def test_workbook_error_cell_raises(tmp_path):
    FRAME.astype(object).mask(FRAME == 31, "#DIV/0!").to_excel(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match=r"Row 4, column 3 \('NA'\) holds '#DIV/0!'"):
        read_table(tmp_path / "book.xlsx")


def write_edited_workbook(path, frame, part, old, new):
    """Save the frame as a workbook, with a change to the XML of one part."""
    frame.to_excel(original := io.BytesIO(), engine="openpyxl")
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            text = source.read(name)
            target.writestr(name, re.sub(old, new, text) if part in name else text)
    return path


@pytest.mark.parametrize("result", [b"", b"0", b"31"])
def test_uncalculated_formulas_raise(tmp_path, result):
    frame = FRAME.astype(object).mask(FRAME == 31, "=30+1")
    path = write_edited_workbook(
        tmp_path / "t.xlsx", frame, "sheet1", rb"<v ?/>|<v></v>", b"<v>%s</v>" % result
    )
    if result == b"31":
        assert_array_equal(read_table(path).values, VALUES)
    else:
        with pytest.raises(ValueError, match="never calculated"):
            read_table(path)


@pytest.mark.parametrize(
    "change", [("styles", rb"<fill>.*?</fill>", b"<fill/>"), ("sheet1", b"</row>", b"</rwo>")]
)
def test_damaged_workbook_raises(tmp_path, change):
    with pytest.raises(ValueError, match=r"t\.xlsx: The file is damaged"):
        read_table(write_edited_workbook(tmp_path / "t.xlsx", FRAME, *change))


def test_zip_ignores_macos_metadata_and_reports_encryption(tmp_path, read):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.csv", FRAME.to_csv())
        archive.writestr("__MACOSX/data/._t.csv", "")
    assert_array_equal(read_table(tmp_path / "t.zip").values, VALUES)
    locked = bytearray((tmp_path / "t.zip").read_bytes())
    locked[locked.index(b"PK\x01\x02") + 8] |= 1  # The flag of encryption.
    with pytest.raises(ValueError, match="encrypted"):
        read(bytes(locked), "locked.zip")


def test_parquet_nullable_string_and_category_types(tmp_path):
    columns = {
        "counts": pd.array([4, None, 3], dtype="Int64"),
        "typed": ["1.5", "2", "7"],
        "dose": pd.Categorical([1, 2, 1]),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert_array_equal(table.values, [[4, 1.5], [np.nan, 2], [3, 7]])
    assert (table.labels, table.categorical) == ({"dose": ["1", "2", "1"]}, {"dose"})


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx", "xls", "parquet", "npy", "npz", "mtx"]
)
def test_damaged_file_error_names_path(read, suffix):
    with pytest.raises(ValueError, match=rf"broken\.{suffix}: \w"):
        read(bytes(range(256)), f"broken.{suffix}")


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.xlsx", "cut.parquet", *WRITERS])
def test_truncated_file_raises(tmp_path, name):
    path = tmp_path / name
    frames = {".gz": FRAME.to_csv, ".xlsx": FRAME.to_excel, ".parquet": FRAME.to_parquet}
    (frames.get(path.suffix) or WRITERS[name])(path)
    path.write_bytes(path.read_bytes()[:-15])
    with pytest.raises(ValueError, match=name):
        read_table(path)


def test_archive_with_two_tables_raises(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("one.csv", "a\n1\n")
        archive.writestr("two.csv", "a\n1\n")
    with pytest.raises(ValueError, match="Found 2 files"):
        read_table(tmp_path / "t.zip")


def test_missing_dependency_error_names_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ValueError, match=r"needs pyarrow.*fantope\[all\]"):
        read("", "t.parquet")


@pytest.mark.parametrize("name", ["t.npz", "t.h5ad", "t.h5"])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_sparse_index_out_of_range_raises(tmp_path, name, index):
    path, matrix = tmp_path / name, sparse.csr_array(VALUES)
    if name == "t.npz":
        matrix.indices[2] = index
        sparse.save_npz(path, matrix)
    else:
        h5py = pytest.importorskip("h5py")
        if name == "t.h5":
            write_10x_h5(path, matrix, ["a", "b", "c"])
        else:
            pytest.importorskip("anndata").AnnData(matrix).write_h5ad(path)
        with h5py.File(path, "r+") as file:
            file["matrix/indices" if name == "t.h5" else "X/indices"][2] = index
    with pytest.raises(ValueError, match=f"damaged sparse matrix.*index {index}"):
        read_table(path, transpose=True)


def test_matrix_market_of_unsigned_integers(tmp_path):
    mmwrite(tmp_path / "t.mtx", sparse.coo_array(np.array([[5, 0], [0, 7], [1, 0]], np.uint32)))
    assert "unsigned-integer" in (tmp_path / "t.mtx").read_text()
    assert_array_equal(read_table(tmp_path / "t.mtx").values.toarray(), [[5, 0], [0, 7], [1, 0]])


def write_10x_h5(path, cells, symbols, version=3):
    """Write a CSR matrix of cells, which has the arrays of 10x's CSC matrix of genes."""
    with pytest.importorskip("h5py").File(path, "w") as file:
        group = file.create_group("matrix" if version == 3 else "GRCh38")
        group.update(data=cells.data, indices=cells.indices, indptr=cells.indptr)
        group.update(shape=cells.shape[::-1], barcodes=np.array(list("pqrs"), "S"))
        group["features/name" if version == 3 else "gene_names"] = np.array(symbols, "S")
        if version == 3:
            types = ["Gene Expression", "Gene Expression", "Antibody Capture"]
            group["features/feature_type"] = np.array(types, "S")


@pytest.mark.parametrize(("version", "gene_count"), [(2, 3), (3, 2)])
def test_10x_h5_names_repeated_symbols_as_scanpy_does(tmp_path, version, gene_count):
    write_10x_h5(path := tmp_path / "t.h5", sparse.csr_array(VALUES), ["G", "G", "CD3"], version)
    table = read_table(path)
    assert (table.variables, table.samples) == (["G", "G-1", "CD3"][:gene_count], list("pqrs"))
    assert_array_equal(table.values.toarray(), VALUES[:, :gene_count])
    assert read_table(path, required_features={"G.1"}).variables[1] == "G.1"


def test_other_hdf5_file_raises_with_its_entries(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "t.h5", "w") as file:
        file["weights"] = VALUES
    with pytest.raises(ValueError, match=r"HDF5 file has the entries 'weights'.*Export"):
        read_table(tmp_path / "t.h5")


def test_gzipped_h5ad_keeps_numeric_categories(tmp_path, read):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"louvain": pd.Categorical(list("0120")), "age": [5, 7, 9, 3]}, list("pqrs"))
    anndata.AnnData(VALUES, obs).write_h5ad(tmp_path / "t.h5ad")
    table = read(gzip.compress((tmp_path / "t.h5ad").read_bytes()), "t.h5ad.gz")
    assert_array_equal(table.values, VALUES)
    assert table.categorical == {"louvain"}


def test_legacy_h5ad(tmp_path):
    pytest.importorskip("anndata")
    matrix = sparse.csr_array(VALUES)
    with pytest.importorskip("h5py").File(tmp_path / "t.h5ad", "w") as file:
        group = file.create_group("X")
        group.attrs.update(h5sparse_format="csr", h5sparse_shape=matrix.shape)
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        obs = list(zip("pqrs", [0, 1, 1, 0], strict=True))
        file["obs"] = np.array(obs, [("index", "S1"), ("kind", "i1")])
        file["var"] = np.array([("a",), ("b",), ("c",)], [("index", "S1")])
        file["uns/kind_categories"] = np.array(["u", "v"], "S")
    table = read_table(tmp_path / "t.h5ad")
    assert (table.variables, table.labels) == (list("abc"), {"kind": list("uvvu")})
    assert_array_equal(table.values.toarray(), VALUES)


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
def test_stata_and_spss_keep_categories_and_missing_codes(tmp_path, name):
    pyreadstat = pytest.importorskip("pyreadstat")
    ratings = {"q1": [1, 2, 3, 3], "q2": [2, 2, 1, 3], "q3": [3, 1, 1, 2]}
    frame = pd.DataFrame({"id": [7, 8, 9, 4], "region": [1, 2, 1, 2], **ratings}, dtype=float)
    labels = {item: {1: "no", 2: "maybe", 3: "yes"} for item in ratings}
    labels["region"] = {1: "N", 2: "S"}
    if name == "t.sav":
        write = partial(pyreadstat.write_sav, missing_ranges={"age": [5.0]})
    else:
        write = partial(pyreadstat.write_dta, missing_user_values={"age": ["a"]})
    frame["age"] = [30.5, 41.0, 5.0 if name == "t.sav" else "a", 28.0]
    write(frame, tmp_path / name, variable_value_labels=labels)
    table = read_table(tmp_path / name)
    assert (table.variables, table.samples) == (["q1", "q2", "q3", "age"], list("7894"))
    assert (table.labels, table.categorical) == ({"region": list("NSNS")}, {"region"})
    assert_array_equal(table.values.T, [*ratings.values(), [30.5, 41, np.nan, 28]])
    assert list(read_table(tmp_path / name, keep=["region"]).values[:, 0]) == [1, 2, 1, 2]


def test_xls_workbook():
    pytest.importorskip("xlrd")
    path = Path(__file__).parents[1] / "samples" / "workbook.xls"
    table = read_table(path)
    assert (table.variables, table.samples) == (["a", "b", "c"], ["11", "12", "13", "14"])
    assert table.labels == {"day": [f"2020-01-0{day} 00:00:00" for day in (1, 1, 2, 2)]}
    assert_array_equal(table.values, VALUES)
    with pytest.raises(ValueError, match="holds '#DIV/0!'"):
        read_table(path, sheet="Errors")


def test_text_with_xls_suffix_is_read_as_text(read):
    assert_array_equal(read(FRAME.to_csv(sep="\t"), "t.xls").values, VALUES)


def test_workbook_with_only_a_header_raises_with_cause(tmp_path):
    FRAME[:0].to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(
        ValueError, match=r"only a header, 'a NA c kind', and no numbers below it\.$"
    ):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("t.rds", gzip.compress(b"X\n\0\0\0\3"), "R data file.*write.csv"),
        ("t.sas7bdat", bytes(64), "SAS file.*PROC EXPORT"),
        ("t.mat", b"MATLAB 5.0 MAT-file", "MATLAB file.*writematrix"),
        ("t.bed", b"\x6c\x1b\x01\xff", "PLINK .bed file.*--recode"),
        ("t.csv", gzip.compress(b"a,b\n1,2\n"), r"\.gz file"),
    ],
)
def test_unsupported_binary_format_is_named(read, name, contents, cause):
    with pytest.raises(ValueError, match=cause):
        read(contents, name)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.xlsx", "t.parquet"])
def test_metadata_table_is_text_in_each_format(tmp_path, name):
    rows = [["name", "group"], ["Sample 1", "007"], ["NA", "Group 2; late"]]
    frame, path = pd.DataFrame(rows[1:], columns=rows[0]), tmp_path / name
    writers = {
        "t.csv": lambda: path.write_text("Design\n\n" + frame.to_csv(index=False)),
        "t.tsv.gz": lambda: frame.to_csv(path, sep="\t", index=False),
        "t.xlsx": lambda: frame.to_excel(path, index=False, startrow=2, startcol=1),
        "t.parquet": lambda: frame.to_parquet(path),
    }
    writers[name]()
    assert read_metadata_table(path).to_numpy().tolist() == rows
