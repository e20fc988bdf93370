"""Delimited text: each saved variant equals the clean table, or raises with the cause."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from fps_admm.files import read_table
from fps_admm.files.formats import text as text_format

CLEAN = "a,b,c\n1.5,20,-3\n2.25,1200,0.5\n0.5,31,4\n7,8,9.75\n"
VALUES = np.array([[1.5, 20, -3], [2.25, 1200, 0.5], [0.5, 31, 4], [7, 8, 9.75]])
HEADER, *BODY = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def prepend_column(cells):
    return "".join(f"{cell}{row}\n" for cell, row in zip(cells, [HEADER, *BODY], strict=True))


SAVED_VARIANTS = {
    "clean": (CLEAN, None),
    "byte-order mark": ("\ufeff" + CLEAN, None),
    "Windows": (CLEAN.replace("\n", "\r\n"), None),
    "old Mac": (CLEAN.replace("\n", "\r"), None),
    "no last newline": (CLEAN.strip(), None),
    "tabs": (CLEAN.replace(",", "\t"), None),
    "semicolons": (CLEAN.replace(",", ";"), None),
    "aligned by spaces": (CLEAN.replace(",", "   "), None),
    "spaces after commas": (CLEAN.replace(",", ", "), None),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n"), None),
    "trailing commas": (CLEAN.replace("\n", ",\n"), None),
    "all quoted": ('"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"', None),
    "thousands": (CLEAN.replace("1200", '"1,200"'), None),
    "typeset minus": (CLEAN.replace("-", "\u2212"), None),
    "numpy.savetxt": ("# " + CLEAN, None),
    "decimal commas": (GERMAN, "decimal comma"),
    "decimal commas and thousands": (GERMAN.replace("1200", "1.200"), "decimal comma"),
    "title": ("Yields, 2020\nmeasured by the lab\n\n" + CLEAN, "rows 1 to 2 (above the table)"),
    "padded title": ("Yields,,\n,,\n" + CLEAN, "row 1 (above the table)"),
    "Excel's hint": ("sep=;\n" + GERMAN, "row 1 (above the table)"),
    "units": (CLEAN.replace("c\n", "c\nkg,m,kg\n"), "row 2 (text below the header)"),
    "footer": (CLEAN + "\nSource: the lab\n", "row 7 (below the table)"),
    "empty row": (CLEAN.replace("-3\n", "-3\n,,\n"), "row 3 (no values)"),
    "untitled sums": (CLEAN + "11.25,1259,11.25\n", "row 6: a summary"),
    "titled sums": (
        prepend_column(["n,", "p,", "q,", "r,", "s,"]) + "Total,11.25,1259,11.25\n",
        "row 6 ('Total'): a summary",
    ),
    "pandas' index": (prepend_column([",", "0,", "1,", "2,", "3,"]), "Row names"),
    "shuffled index": (prepend_column([",", "7,", "2,", "90,", "4,"]), "Row names"),
    "index saved twice": (
        prepend_column([",Unnamed: 0,", "0,5,", "1,3,", "2,9,", "3,1,"]),
        "'Unnamed: 0'",
    ),
    "write.csv": (prepend_column(['"",', '"1",', '"2",', '"3",', '"4",']), "Row names"),
    "write.table": (
        prepend_column(["", '"1" ', '"2" ', '"3" ', '"4" ']).replace(",", " "),
        "Row names",
    ),
    "numeric ID": (prepend_column(["PatientID,", "17,", "3,", "99,", "5,"]), "'PatientID'"),
}


@pytest.mark.parametrize(("text", "note"), SAVED_VARIANTS.values(), ids=SAVED_VARIANTS)
def test_saved_variant_equals_clean_table(read, text, note):
    table = read(text)
    assert table.variables == ["a", "b", "c"]
    assert_array_equal(table.values, VALUES)
    assert note in " ".join(table.notes) if note else table.notes == []


INVALID_FILES = {
    "word": (CLEAN.replace("31", "oops"), r"Row 4, column 2 \('b'\) holds 'oops'"),
    "word in the first row": (CLEAN.replace("1.5", "?"), r"Row 2, column 1 \('a'\) holds '\?'"),
    "word after a title": ("Title\n\n" + CLEAN.replace("9.75", "x"), "Row 7, column 3"),
    "one word many times": ("a,b\n1,ND\n2,ND\n3,ND\n5,4.5\n", "'ND'.*like 2 other cells"),
    "underscore": (CLEAN.replace("31", "3_1"), "holds '3_1'"),
    "spreadsheet error": (CLEAN.replace("31", "#DIV/0!"), "holds '#DIV/0!'"),
    "percentages": ("a,b,c\n1,5%,2\n4,6%,1\n2,9%,7\n", r"column 2 \('b'\) holds '5%'"),
    "infinity": (CLEAN.replace("31", "inf"), "Row 4, column 2.*not finite"),
    "short row": (CLEAN.replace("0.5,31,4", "0.5,4"), "Row 4 has 2 cells, but other rows have 3"),
    "long row": (CLEAN.replace("31", "3,1"), "Row 4 has 4 cells"),
    "long header": (CLEAN.replace("c", "c,d"), "has 4 names"),
    "open quote": (CLEAN.replace("0.5,31", '"0.5,31'), "Row 4 opens a quotation mark"),
    "two stray quotes": ('n\ta\tb\n"p\t1\t2\nq\t3\t5\nr"\t4\t1\ns\t7\t7\n', "Row 2 opens a quot"),
    "open quote at the end": (CLEAN.replace("7,8", '"7,8'), "Row 5 opens a quotation mark"),
    "ambiguous mark": ("a;b\n1,234;5\n2,500;7\n", "--decimal point or --decimal comma"),
    "ambiguous header": ("1,2,3\n2,1,3\n3,1,2\n2,4,1\n", "--header 1"),
    "false total": (
        "n,a,b\np,1,2\nq,3,5\nr,4,1\nTotal,70,2\n",
        r"Row 5 \('Total'\).*no sum or mean",
    ),
    "empty": ("\n\n", "is empty"),
    "header alone": ("a,b,c\n", "no numbers"),
    "not UTF-8": (CLEAN.replace("a", "é").encode("cp1252"), "--encoding, such as cp1252"),
}


@pytest.mark.parametrize(("text", "cause"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_invalid_or_ambiguous_text_raises_with_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"table.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize("sep", ",\t ")
def test_three_decimal_places_beside_integers_parse_as_fractions(read, sep):
    table = read("a,b\n288,5\n3.354,7\n4.030,1\n".replace(",", sep))
    assert_array_equal(table.values[:, 0], [288, 3.354, 4.03])


def test_thousands_points_are_ambiguous_unless_comma_separated(read):
    text = "a,b\n288,5\n3.354,7\n4.030,1\n572,2\n12.942,9\n101,4\n"
    assert read(text).values[1, 0] == 3.354
    with pytest.raises(ValueError, match=r"'3\.354' may separate"):
        read(text.replace(",", "\t"))


def test_multiline_names_do_not_affect_separator_detection(read):
    names = [f"Rate from 1 to 5:\nitem {j} of 30" for j in range(30)]
    rows = [[f'"{name}"' for name in names], *(["1.5", "2", "4"] * 10 for _ in range(3))]
    assert read("\n".join(map(",".join, rows))).variables == names


def test_options_resolve_ambiguous_text(read):
    assert read("a;b\n1,234;5\n2,500;7\n3;1\n", decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1,234;5\n2,500;7\n3;1\n", decimal=".").values[0, 0] == 1234
    assert_array_equal(read(CLEAN.replace(",", ":"), sep=":").values, VALUES)
    ambiguous = INVALID_FILES["ambiguous header"][0]
    assert read(ambiguous, header=[1]).variables == ["1", "2", "3"]
    assert read(ambiguous, header=[]).values.shape == (4, 3)
    assert read(CLEAN.replace("a", "é").encode("utf-16"), encoding="utf-16").variables[0] == "é"


def test_numeric_first_row_is_header_only_if_unlike_data(read):
    assert read(CLEAN.replace(HEADER, "90000,90002,90004")).variables == ["90000", "90002", "90004"]
    table = read("\n".join(BODY))
    assert table.variables == ["x0", "x1", "x2"]
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("cell", "codes"),
    [("", []), ("NA", []), ("NaN", []), (" n/a ", []), ("?", ["?"]), ("-999.0", ["-999"])],
)
def test_missing_markers_parse_as_nan(read, cell, codes):
    table = read(CLEAN.replace("31", cell), missing=codes)
    assert_array_equal(table.values, np.where(VALUES == 31, np.nan, VALUES))


def test_numeric_and_quoted_names_are_preserved(read):
    names = ["NA", "007", "SEPT2"]
    assert read(CLEAN.replace(HEADER, ",".join(names))).variables == names
    table = read(CLEAN.replace(HEADER, '"x, ""y""","two\nlines",c'))
    assert table.variables == ['x, "y"', "two\nlines", "c"]


def test_duplicate_names_are_renamed(read):
    table = read(CLEAN.replace(HEADER, "a,a,a.1"))
    assert table.variables == ["a", "a.2", "a.1"]
    assert "Renamed" in table.notes[0]


LABELLED = "who,a,kind,b,class\nann,1.5,red,4,1\nbo,2,NA,3,2\ncy,4,red,1,1\ndi,3,blue,7,2\n"


def test_text_columns_become_labels_with_note(read):
    table = read(LABELLED)
    assert table.variables == ["a", "b"]
    assert table.samples == ["ann", "bo", "cy", "di"]
    assert table.labels == {"kind": ["red", "NA", "red", "blue"], "class": ["1", "2", "1", "2"]}
    assert "hold text: 'who', 'kind'" in table.notes[0]
    assert "'class'" in table.notes[1]


def test_options_assign_column_roles(read):
    table = read(LABELLED, keep=["class"], drop=["kind"], label=["b"], header=[1])
    assert table.variables == ["a", "class"]
    assert "kind" not in table.labels
    with pytest.raises(ValueError, match="did you mean 'kind'"):
        read(LABELLED, drop=["Kind"])
    with pytest.raises(ValueError, match="two of --label"):
        read(LABELLED, drop=["a"], keep=["a"])


@pytest.mark.parametrize("pattern", ["[ab]", "^a$|^b$"])
def test_columns_option_accepts_wildcard_or_regex(read, pattern):
    table = read(CLEAN.replace("9.75", "oops"), columns=pattern)
    assert table.variables == ["a", "b"]
    with pytest.raises(ValueError, match="matches no column"):
        read(CLEAN, columns="*z")


@pytest.mark.parametrize("corner", ["gene\t", "\t", ""])
@pytest.mark.parametrize("genes", [["TP53", "NA", "1-Mar"], ["7157", "10", "672"]])
def test_transpose_names_variables_by_first_column(read, corner, genes):
    rows = ["\t".join([gene, *map(str, row)]) for gene, row in zip(genes, VALUES.T, strict=True)]
    table = read("\n".join([corner + "s1\ts2\ts3\ts4", *rows]), "genes.tsv", transpose=True)
    assert (table.variables, table.samples) == (genes, ["s1", "s2", "s3", "s4"])
    assert_array_equal(table.values, VALUES)


def test_transpose_converts_text_rows_to_labels(read):
    text = "probe,about,s1,s2,s3\ntissue,,gut,gut,lung\np1,a kinase,1,2,4\np2,unknown,5,3,1\n"
    table = read(text, transpose=True)
    assert table.variables == ["p1", "p2"]
    assert table.labels == {"tissue": ["gut", "gut", "lung"]}
    assert "'about'" in table.notes[0]
    with pytest.raises(
        ValueError, match=r"Row 4 \('p2'\), column 4 \('s2'\) holds 'x'.*--drop 's2'"
    ):
        read(text.replace("5,3", "5,x"), transpose=True)


def test_parsing_is_independent_of_block_size(read, monkeypatch):
    monkeypatch.setattr(text_format, "_BLOCK_CELLS", 6)
    spaced = CLEAN.replace("\n", "\r\n\r\n")
    assert_array_equal(read(spaced).values, VALUES)
    with pytest.raises(ValueError, match="Row 9, column 3"):
        read(spaced.replace("9.75", "x"))


cells = st.floats(-1e30, 1e30) | st.just(np.nan)


@given(arrays(float, (7, 4), elements=cells), st.sampled_from([",.", "\t.", ";,", "\t,"]))
def test_floats_round_trip_exactly(tmp_path_factory, values, marks):
    values[:, 0], values[0] = [0.5, 3, 1, 4, 1.5, 9, 2], 0.25  # No row or column is empty.
    text = io.StringIO()
    rows = ([repr(x).replace(".", marks[1]) for x in row] for row in values.tolist())
    csv.writer(text, delimiter=marks[0]).writerows([list("abcd"), *rows])
    path = tmp_path_factory.mktemp("numbers") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    assert_array_equal(read_table(path, rows="*").values, values)  # However odd the first row is.


TWO_LEVEL_HEADERS = {
    "repeated": ",pre,pre,post,post\nid,a,b,a,b",
    "merged cells": ",pre,,post,\nid,a,b,a,b",
    "title above": "Trial 4,,,,\n,pre,,post,\nid,a,b,a,b",
    "units below": ",pre,pre,post,post\nid,a,b,a,b\n,kg,kg,kg,kg",
    "pandas": "time,pre,pre,post,post\nitem,a,b,a,b\nid,,,,",
    "numbers below": ",pre,pre,post,post\nid,1,2,1,2",
    "merged cells above numbers": ",pre,,post,\nid,1,2,1,2",
}
WIDE_BODY = "\np,1.5,20,-3,4\nq,2.25,12,0.5,8\nr,0.5,31,4,1\n"


@pytest.mark.parametrize("header", TWO_LEVEL_HEADERS.values(), ids=TWO_LEVEL_HEADERS)
def test_header_rows_are_joined(read, header):
    levels = "12" if "1,2" in header else "ab"
    names = [f"{time} {level}" for time in ("pre", "post") for level in levels]
    table = read(header + WIDE_BODY)
    assert (table.variables, table.samples) == (names, ["p", "q", "r"])
    if "kg" not in header:
        table = read(header + WIDE_BODY, transpose=True)
        assert (table.variables, table.samples) == (["p", "q", "r"], names)


def test_joined_header_without_row_names_or_with_numeric_dates(read):
    body = "1.5,20,-3,4\n2.25,12,0.5,8\n0.5,31,4,1\n"
    names = ["pre a", "pre b", "post a", "post b"]
    assert read("pre,pre,post,post\na,b,a,b\n" + body).variables == names
    dated = "".join(f"{44_000 + day},{row}\n" for day, row in enumerate(body.splitlines()))
    assert read("time,pre,pre,post,post\nitem,a,b,a,b\nDate,,,,\n" + dated).variables == names


def test_header_option_takes_several_rows(read):
    text = ",pre,,post,\nid,a,b,c,d" + WIDE_BODY
    assert read(text).variables == list("abcd")
    assert read(text, header=[1, 2]).variables == ["pre a", "pre b", "post c", "post d"]


@pytest.mark.parametrize(
    ("sep", "answers"),
    [(",", ["1,3", "2", "1", "2,4"]), (",", ["1,3"] * 4), (";", ["1,3", "2", "1,2,4", "3"])],
)
def test_multiple_choice_answers_are_labels(read, sep, answers):
    rows = (f'{i * 3 % 4}{sep}"{cell}"{sep}{i * i}\n' for i, cell in enumerate(answers))
    table = read(f"q1{sep}q2{sep}q3\n" + "".join(rows))
    assert table.variables == ["q1", "q3"]
    assert table.labels.get("q2", table.samples) == answers


def test_quoted_half_steps_are_decimals(read):
    assert list(read('a,b\n1,"2,5"\n4,3\n2,"1,5"\n').values[:, 1]) == [2.5, 3, 1.5]
