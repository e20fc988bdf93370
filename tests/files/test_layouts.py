"""Known layouts of particular tools, and unknown ones with variables in rows."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fps_admm.files import read_table
from fps_admm.files.formats import single_cell

SAMPLES = Path(__file__).parents[1] / "samples"
COUNTS = np.array([[12, 40, 7], [900, 350, 811], [3, 5, 41], [75, 60, 66]])  # Genes in rows.
NAMES, GENES = ["s1", "s2", "s3"], ["7157", "10", "672", "55"]


def format_table(head, row, footer="", counts=COUNTS):
    """Return text with tabs for bars, and ``row`` filled in for each gene."""
    rows = (
        row.format(gene=gene, i=i, x="|".join(map(str, values)))
        for i, (gene, values) in enumerate(zip(GENES, counts, strict=True))
    )
    return "\n".join([head, *rows, footer]).lstrip("\n").replace("|", "\t")


GEO_HEAD = """!Series_title|"A, b; c"
!Series_summary|"One line, with 2 numbers: 5"

!Sample_title|"a"|"b"|"c"
!Sample_characteristics_ch1|"age: 5"|"age: 7"|"age: 9"
!Sample_characteristics_ch1|"sex: f"|"sex: m"|""
!Sample_taxid_ch1|"9606"|"9606"|"9606"
!series_matrix_table_begin
"ID_REF"|"s1"|"s2"|"s3\""""
TOOLS = {
    "featureCounts": format_table(
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "a.gtf" "-T" "4"\n'
        "Geneid|Chr|Start|End|Strand|Length|gene_name|s1|s2|s3",
        "{gene}|1|10{i}|20{i}|+|101|G{i}|{x}",
    ),
    "featureCounts with extra columns": format_table(
        "Geneid|Chr|Start|End|Strand|Length|gene_id|GC|s1|s2|s3",
        "{gene}|1|1{i}|2{i}|+|9|7{i}|0.4|{x}",
    ),
    "featureCounts reordered": format_table(
        "Length|Geneid|s1|s2|s3|Strand|End|Start|Chr", "10{i}|{gene}|{x}|+|20{i}|10{i}|1"
    ),
    "PLINK .traw with numeric alleles": format_table(
        "CHR|SNP|(C)M|POS|COUNTED|ALT|s1|s2|s3", "1|{gene}|0|9{i}|1|2|{x}"
    ),
    "HTSeq": format_table("|s1|s2|s3", "{gene}|{x}", "__no_feature|9|8|7\n__ambiguous|1|0|2"),
    "HTSeq with names": format_table("||s1|s2|s3", "{gene}|G{i}|{x}", "__no_feature||9|8|7"),
    "STAR": format_table("gene|s1|s2|s3\nN_unmapped|9|8|7\nN_noFeature|5|1|7", "{gene}|{x}"),
    "GCT 1.2": format_table("#1.2\n4|3\nName|Description|s1|s2|s3", "{gene}|{i}|{x}"),
    "GCT 1.2 from Excel": format_table(
        "#1.2||||\n4|3|||\nNAME|DESCRIPTION|s1|s2|s3", "{gene}|na|{x}"
    ),
    "GCT 1.3": format_table("#1.3\n4|3|1|1\nid|pos|s1|s2|s3\ndose|-666|0|5|10", "{gene}|{i}|{x}"),
    "bare GCT 1.3": format_table("#1.3\n4|3|0|0\nid|s1|s2|s3", "{gene}|{x}"),
    "GEO": format_table(GEO_HEAD, "{gene}|{x}", "!series_matrix_table_end"),
    "long GEO": format_table('!Series_contributor|"A,,B 2"\n' * 300 + GEO_HEAD, "{gene}|{x}"),
    "OTU": format_table(
        "# Constructed from biom file\n#OTU ID|s1|s2|s3|taxonomy", "{gene}|{x}|k__B; p__F; c__{i}"
    ),
    "PLINK .traw": format_table("CHR|SNP|(C)M|POS|COUNTED|ALT|s1|s2|s3", "1|{gene}|0|9{i}|A|G|{x}"),
}


@pytest.mark.parametrize("transpose", [True, None])
@pytest.mark.parametrize("text", TOOLS.values(), ids=TOOLS)
def test_known_layout_yields_only_measurements(read, text, transpose):
    table = read(text, transpose=transpose)
    assert (table.variables, table.samples, table.transposed) == (GENES, NAMES, True)
    assert_array_equal(table.values, COUNTS.T)


def test_sample_annotation_rows_become_labels(read):
    assert read(TOOLS["GCT 1.3"]).labels == {"dose": ["0", "5", "10"]}
    assert read(TOOLS["GEO"]).labels["Sample_characteristics_ch1.1"] == ["sex: f", "sex: m", ""]


@pytest.mark.parametrize("tool", ["featureCounts", "GCT 1.3", "GEO", "OTU"])
def test_no_transpose_overrides_known_layout(read, tool):
    table = read(TOOLS[tool], transpose=False)
    assert (table.variables, table.samples) == (NAMES, GENES)


def test_row_named_ambiguous_is_not_an_htseq_tally(read):
    assert read("kind,a,b\nclear,1,5\nambiguous,2,3\nnone,7,4\n").samples[1] == "ambiguous"


@pytest.mark.parametrize("comment", ["", "# htseq-count"])
@pytest.mark.parametrize("gene", ["ENSG{gene}", "{gene}"])
def test_htseq_without_header_keeps_first_row(read, comment, gene):
    table = read(format_table(comment, gene + "|{x}", "__no_feature|9|8|7"))
    assert_array_equal(table.values, COUNTS.T)


def test_label_rows_survive_change_of_name_column(read):
    table = read(TOOLS["GCT 1.3"], label=["pos"])
    assert (table.variables, table.labels) == (list("0123"), {"dose": ["0", "5", "10"]})


def test_empty_series_matrix_raises(read):
    with pytest.raises(ValueError, match="GEO series matrix, but its table holds no numbers"):
        read(GEO_HEAD.replace("|", "\t") + "\n!series_matrix_table_end\n")


@pytest.mark.parametrize("kind", ["LFQ intensity", "Reporter intensity corrected 1", "Intensity"])
@pytest.mark.parametrize("decoy", ["Reverse", "Decoy"])
def test_maxquant_skips_decoys_and_masks_zeros(read, kind, decoy):
    expected = [f"{kind} {name}" for name in NAMES]
    head = "|".join(["Protein IDs|Peptides s1|Intensity|iBAQ s1", *expected, decoy, "Contaminant"])
    footer = "REV__1|1|5|5|1|2|3|+|\nCON__2|1|5|5|1|2|3||+"
    text = format_table(
        head, "P{gene};Q{i}|{i}|99|4|{x}||", footer, np.where(COUNTS == 5, 0, COUNTS)
    )
    assert read(text).samples == expected
    assert_array_equal(read(text).values, np.where(COUNTS == 5, np.nan, COUNTS).T)
    assert read(text, columns="* s1").samples == ["Peptides s1", "iBAQ s1", expected[0]]


QUALTRICS = (
    "StartDate|EndDate|Status|Progress|Duration (in seconds)|Finished|ResponseId|ExternalReference"
    "|Q_RecaptchaScore|s1|s2|s3|Q9_Page Submit|Q4_2_TEXT|SC0\n"
    'Start Date|End Date|Type|Progress|Duration|Finished|ID|Ref|Score|"How,\nand why?"|B|C|T|O|S'
)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("FID|IID|PAT|MAT|SEX|PHENOTYPE|s1|s2|s3", "F{i}|{gene}|0|0|1|1.{i}|{x}"),
        ("V1|V2|V10|s1|s2|s3\nResponseID|Set|Finished|A?|B?|C?", "{gene}|Default|1|{x}"),
        ('ResponseId|Progress|s1|s2|s3\nID|P|A|B|C\n{"ImportId":"_id"}|a|b|c|d', "{gene}|9{i}|{x}"),
        (
            'Start Date|Response ID|Location Latitude|s1|s2|s3\nA|B|C|D|E|F\n{"ImportId":"a"}|||||',
            "2031-03-01|{gene}|4{i}.5|{x}",
        ),
        ("label|Group|numOtus|s1|s2|s3", "0.03|{gene}|3|{x}"),
        (QUALTRICS, "2031-03-01|2031-03-02|0|100|7{i}|1|{gene}|{i}|0.9|{x}|3.{i}|4|1{i}"),
    ],
)
def test_known_layout_with_samples_in_rows(read, head, row):
    table = read(format_table(head, row))
    assert (table.variables, table.samples) == (NAMES, GENES)
    assert_array_equal(table.values, COUNTS)


@pytest.fixture
def genes():
    """Counts of 60 genes in six samples of unequal depth."""
    rng = np.random.default_rng(0)
    means = np.outer(rng.lognormal(5, 1.5, 60), [1, 0.3, 2, 1, 4, 0.7])
    return pd.DataFrame(rng.poisson(means), [f"g{i}" for i in range(60)], list("abcdef"))


@pytest.mark.parametrize(
    ("name", "low", "high", "sign"),
    [("bp", 1e6, 1e8, "size"), ("mass", 50, 400, "profile")],
)
def test_transpose_rejects_annotation_column(read, genes, name, low, high, sign):
    assert "Read 6 columns as samples: 'a'," in read(genes.to_csv(), transpose=True).notes[0]
    text = genes.assign(**{name: np.random.default_rng(1).integers(low, high, 60)}).to_csv()
    with pytest.raises(ValueError, match=f"'{name}'.*{sign}.*--drop '{name}'.*--columns"):
        read(text, transpose=True)
    assert read(text, transpose=True, drop=[name]).samples == list("abcdef")
    assert read(text, transpose=True, columns="?").samples == list("abcdef")
    assert read(text, transpose=True, keep=[name]).samples[-1] == name


def test_annotation_name_alone_raises_and_with_odd_values_is_skipped(read, genes):
    with pytest.raises(ValueError, match=r"'Length'.*name.*--drop 'Length'"):
        read(genes.rename(columns={"c": "Length"}).to_csv(), transpose=True)
    text = genes.assign(Length=np.random.default_rng(1).integers(1, 500, 60)).to_csv()
    assert read(text, transpose=True).samples == list("abcdef")


@pytest.mark.parametrize(
    ("column", "sign"),
    [(np.arange(30) % 4 + 6, "number format"), (np.linspace(20, 90, 30), "range")],
)
def test_transpose_rejects_annotation_among_log_values(read, column, sign):
    frame = pd.DataFrame(np.random.default_rng(0).normal(8, size=(30, 5)), columns=list("abcde"))
    with pytest.raises(ValueError, match=f"'about'.*{sign}"):
        read(frame.assign(about=column).to_csv(), transpose=True)


@pytest.mark.parametrize("form", ["gzipped", "version 2", "archive"])
def test_10x_directory_variants_are_equal(tmp_path, form):
    clean, directory = read_table(SAMPLES / "cells"), tmp_path / "cells"
    shutil.copytree(SAMPLES / "cells", directory)
    if form == "gzipped":
        for path in list(directory.iterdir()):
            (directory / f"GSM1_{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()
    elif form == "version 2":
        genes = (directory / "features.tsv").rename(directory / "genes.tsv")
        genes.write_text(genes.read_text().replace("\tGene Expression", ""))
    else:
        directory = shutil.make_archive(str(directory), "gztar", tmp_path, "cells")
    table = read_table(directory, transpose=True)
    assert (table.variables[:2], table.samples[:2]) == (["zog1", "zog2"], ["AACG-1", "AAGT-1"])
    assert_array_equal(table.values.toarray(), clean.values.toarray())
    assert table.values[1, 0] == 278


def test_10x_directory_skips_antibodies_and_checks_shape(tmp_path):
    directory = shutil.copytree(SAMPLES / "cells", tmp_path / "cells")
    features = directory / "features.tsv"
    features.write_text(features.read_text().replace("Gene Expression", "Antibody Capture", 1))
    assert read_table(directory).variables[0] == "zog2"
    (directory / "barcodes.tsv").write_text("AACG-1\n")
    with pytest.raises(ValueError, match="20 features and 1 barcodes"):
        read_table(directory)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad_layers_labels_and_on_disk_values(tmp_path, monkeypatch, kind):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"type": pd.Categorical(["u", None, "v"]), "depth": [5, 7, 9]}, NAMES)
    data = anndata.AnnData(kind(COUNTS.T), obs, pd.DataFrame(index=GENES))
    data.raw = data
    data = data[:, :2].copy()
    data.layers["twice"] = 2 * data.X
    with anndata.settings.override(allow_write_nullable_strings=True):  # For pandas 3.
        data.write_h5ad(path := tmp_path / "cells.h5ad")

    table = read_table(path, label=["type"])
    assert (table.variables, table.samples) == (GENES[:2], NAMES)
    assert table.labels == {"type": ["u", "", "v"], "depth": ["5", "7", "9"]}
    assert read_table(path, layer="twice").values[0, 1] == 1800
    assert read_table(path, layer="raw").variables == GENES
    with pytest.raises(ValueError, match="No layer is called 'counts'; there are 'X', 'raw'"):
        read_table(path, layer="counts")

    monkeypatch.setattr(single_cell, "MAX_IN_MEMORY_ENTRIES", 1)
    stored = read_table(path).values
    assert isinstance(stored, np.ndarray | sparse.sparray) == (kind is sparse.csc_matrix)
    assert_array_equal(sparse.coo_array(stored[1:3]).toarray(), COUNTS.T[1:, :2])
