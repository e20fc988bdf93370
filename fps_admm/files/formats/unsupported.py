"""Binary formats that cannot be read, each with the way to export it."""

from dataclasses import dataclass
from pathlib import Path

from ..archives import get_format_suffix

SIGNATURE_LENGTH = 64


@dataclass(frozen=True)
class _Format:
    name: str
    suffixes: str
    export: str
    signatures: tuple[bytes, ...] = ()


_FORMATS = (
    _Format(
        "an R data file (.rds or .RData)",
        ".rds .rda .rdata .qs .qs2 .fst",
        'In R, call write.csv(x, "table.csv"), or save a Seurat object as .h5ad',
        (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"),
    ),
    _Format("an h5Seurat file", ".h5seurat", 'In R, call SeuratDisk::Convert(dest = "h5ad")'),
    _Format("a Loom file", ".loom", "In Python, load it and save it as .h5ad"),
    _Format(
        "a SAS file",
        ".sas7bdat .xpt",
        "In SAS, run PROC EXPORT with DBMS=CSV",
        (b"HEADER RECORD*******LIB",),
    ),
    _Format("an SPSS portable file", ".por", "In SPSS, save it as .sav"),
    _Format("a JMP table", ".jmp", "In JMP, export it as CSV"),
    _Format("an OpenDocument spreadsheet", ".ods", "Save it as .xlsx or CSV"),
    _Format("a binary Excel workbook", ".xlsb", "Save it as .xlsx or CSV"),
    _Format("a Numbers spreadsheet", ".numbers", "Export it as .xlsx or CSV"),
    _Format("a Feather (Arrow) file", ".feather .arrow", "Save it as .parquet", (b"ARROW1",)),
    _Format("a pickle", ".pkl .pickle .joblib", "In Python, save the table as .parquet or .npy"),
    _Format("a QIIME 2 artifact", ".qza", "Run qiime tools export, then biom convert --to-tsv"),
    _Format("a BIOM file", ".biom", "Run biom convert --to-tsv"),
    _Format("a GCTX file", ".gctx", "Convert it to .gct, with cmapPy's gctx2gct"),
    _Format("a PLINK 2 genotype file", ".pgen .bgen .bcf", "Run plink2 --export A"),
    _Format("a flow cytometry file", ".fcs", "Export its events as CSV", (b"FCS3.", b"FCS2.")),
    _Format("a NetCDF file", ".nc", "Export a table as CSV", (b"CDF\x01", b"CDF\x02")),
    _Format("a 7z or RAR archive", ".7z .rar", "Extract it", (b"7z\xbc\xaf", b"Rar!\x1a")),
    _Format("a Zstandard file", ".zst", "Decompress it with zstd -d", (b"\x28\xb5\x2f\xfd",)),
    # Text files use the suffixes of these too, so only the signature counts.
    _Format("a PLINK .bed file", "", "Run plink --recode A", (b"\x6c\x1b\x01",)),
    _Format(
        "a MATLAB file", "", 'Call writematrix(X, "table.csv")', (b"MATLAB 5.0", b"MATLAB 7.3")
    ),
    _Format("an SQLite database", "", "Export a table as CSV", (b"SQLite format 3",)),
    _Format("a PDF document", "", "Save its table as CSV", (b"%PDF-",)),
)
# Formats that can be read, once the file has this suffix.
_SUFFIXES_BY_SIGNATURE = {
    b"\x1f\x8b": ".gz",
    b"PK\x03\x04": ".xlsx, .npz or .zip",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"\x89HDF": ".h5ad or .h5",
    b"\x93NUMPY": ".npy",
    b"PAR1\x15": ".parquet",
    b"<stata_dta>": ".dta",
    b"$FL2": ".sav",
}


def reject_binary_format(path: Path, leading_bytes: bytes) -> None:
    """Raise ValueError if a file that would be read as text has a known binary format."""
    suffix = get_format_suffix(path)
    for known in _FORMATS:
        if suffix in known.suffixes.split() or leading_bytes.startswith(known.signatures):
            raise ValueError(f"This is {known.name}, which cannot be read. {known.export}.")
    for signature, expected in _SUFFIXES_BY_SIGNATURE.items():
        if leading_bytes.startswith(signature):
            raise ValueError(f"This is not text, but a {expected} file. Give it that suffix.")
