"""Layouts that particular tools write. Each sets options, and names rows to skip.

A layout states only what the table's structure cannot show; `rules` handles the rest.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from .grid import Grid
from .header import extract_body, note_skipped_rows
from .names import deduplicate_names, quote_text
from .numbers import mask_missing_codes
from .options import ReadOptions

# The part of a sheet in which signatures are searched for.
_LEADING_ROWS, _TRAILING_ROWS = 1000, 6
_LEADING_COLUMNS, _TRAILING_COLUMNS = 8, 6


@dataclass(frozen=True)
class Layout:
    """A tool's table. The strings other than ``tool`` and ``missing`` are regular expressions."""

    tool: str
    signature: str  # Matches the rows' outer cells, joined by tabs, and ends in the header.
    transposed: bool = False
    name_column: str = ""  # The column that names the rows; by default the first.
    label_columns: str = ""  # In addition to as many as the group <columns> of `signature` says.
    data_columns: tuple[str, ...] = ()  # The default of --columns is the first that has a match.
    label_rows: str = ""  # By first cell, in addition to as many as the group <rows> says.
    skipped_rows: str = ""  # By first cell.
    flag_columns: str = ""  # A + in one of these marks a row to skip.
    missing: tuple[str, ...] = ()
    locates_header: bool = True  # False if `signature` is elsewhere, and there may be no header.


LAYOUTS = (
    Layout(
        "featureCounts",
        r"(?=(.*\t)?Start\b)(?=(.*\t)?End\b)(.*\t)?(?-i:Geneid)\b|Geneid\tChr\tStart\tEnd\t",
        transposed=True,
        name_column="Geneid",
        label_columns="Chr|Start|End|Length",
        data_columns=(r"\.(bam|sam|cram)$",),
    ),
    Layout("GCT 1.2", r"#1\.2\s+\d+\t\d+\s+(?=\D)", True, label_columns="Description"),
    Layout("GCT 1.3", r"#1\.3\s+\d+\t\d+\t(?P<columns>\d+)\t(?P<rows>\d+)\s+(?=\D)", True),
    Layout(
        "GEO series matrix",
        r"!series_matrix_table_begin\s+ID_REF",
        transposed=True,
        label_rows=r"Sample_(title|source_name_ch\d|characteristics_ch\d)(\.\d+)?",
    ),
    Layout(
        "MaxQuant",
        "Protein IDs\t(.*\t)?(Peptide|(LFQ )?Intensity)|Sequence\tN-term cleavage window",
        transposed=True,
        data_columns=(
            "^LFQ intensity .",
            r"^Reporter intensity corrected \d+ .",
            r"^Reporter intensity corrected \d+$",
            "^Ratio [HM]/[ML] normalized .",
            "^Intensity .",
        ),
        flag_columns="Reverse|Decoy|(Potential )?contaminant|Only identified by site",
        missing=("0",),
    ),
    Layout(
        "PLINK .raw",
        "#?FID\tIID\tPAT\tMAT",
        name_column="IID",
        label_columns="#?FID|[PM]AT|SEX|PHENOTYPE",
    ),
    Layout(
        "PLINK .traw",
        r"CHR\tSNP\t\(C\)M\tPOS",
        transposed=True,
        name_column="SNP",
        label_columns=r"CHR|\(C\)M|POS|COUNTED|ALT",
    ),
    Layout("OTU table", "#? ?(OTU|ASV)[ _]?ID\t", True, label_columns="Taxonomy|Confidence"),
    Layout(
        "mothur",
        "label\tGroup\tnum(Otus|ASVs)",
        name_column="Group",
        label_columns="label|num(Otus|ASVs)",
    ),
    Layout(
        "Qualtrics",
        r"StartDate\t.*(Status|Progress|Duration.*seconds.|ResponseId)"
        r'|(?=.+\n.+\n\{"ImportId")',
        skipped_rows=r'Start Date|\{"ImportId".*',
        name_column="Response ?Id",
        label_columns=r"(Start|End|Recorded) ?Date|Status|Response Type|IP ?Address|Progress"
        r"|Finished|Duration.*seconds.?|Recipient.+|External.*Reference|Location.+itude|SC0"
        r"|.*_((First|Last) Click|Page Submit|Click Count|(?-i:TEXT|DO(_.+)?))"
        r"|Q_(Recaptcha|RelevantID|Duplicate|BallotBox|TotalDuration|Straightlining|Unanswered)\w*",
    ),
    Layout(
        "Qualtrics' old format", r"V1\tV2\t(?=.*\nResponseID)", label_columns=r"V\d+|Location\w+"
    ),
    Layout(
        "HTSeq or STAR",
        "(__)?(no_feature|alignment_not_unique)\t|N_(unmapped|noFeature)\t",
        transposed=True,
        skipped_rows="(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
        "|N_(unmapped|multimapping|noFeature|ambiguous)",
        locates_header=False,
    ),
    Layout(
        "a taxonomic profile",
        r"(?-i:(sk|[dk])__?\w[^\t\n]*[|;] ?[kp]__?\w[^\t\n]*\t[-\d].*\n(sk|[dk])_)",
        transposed=True,
        label_columns=".*tax.?id",
        locates_header=False,
    ),
)


def apply_layout(sheet: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the sheet's body, and the options with all that a known layout determines."""
    is_filled = sheet.is_filled.any(axis=1)
    if not len(rows := np.flatnonzero(is_filled)):
        raise ValueError(" ".join(["The table is empty.", *options.notes]))
    empty = np.flatnonzero(~is_filled & (sheet.row_lengths > 1))
    empty = empty[(rows[0] < empty) & (empty < rows[-1])]
    note_skipped_rows(sheet.take_rows(empty), "no values", options)
    if options.pivot or not (detected := _detect_layout(sheet)):
        return extract_body(sheet.take_rows(rows), options), options

    layout, header, declared_counts = detected
    transpose = layout.transposed if options.transpose is None else options.transpose
    options = replace(options, transpose=transpose, has_known_layout=layout.locates_header)
    options.notes.append(f"Read as {layout.tool}{', with variables in rows' if transpose else ''}.")
    if layout.locates_header and np.isnan(sheet.numbers[header + 1 :]).all():
        raise ValueError(f"The file is laid out as {layout.tool}, but its table holds no numbers.")
    titles = get_row_titles(sheet)
    label_rows = _find_matches(layout.label_rows, titles)
    label_rows += rows[rows > header][: declared_counts.get("rows", 0)].tolist()
    rows = np.setdiff1d(rows, label_rows + _find_skipped_rows(sheet, layout, header, options))
    if transpose:  # The rows that describe the samples move below the header, and become labels.
        rows = np.insert(rows, np.searchsorted(rows, header, side="right"), label_rows)
        options = options.add_labels([titles[i] for i in label_rows], "in this layout")
    if options.header is None and layout.locates_header:
        options = replace(options, header=[header + 1])
    elif options.header is None and layout.skipped_rows and _is_headerless(sheet, rows):
        options = replace(options, header=())
    body = extract_body(sheet.take_rows(rows), options)
    body = replace(body, numbers=mask_missing_codes(body.numbers, layout.missing))

    names = body.columns.get_unique_names()
    labels = _find_matches(layout.name_column, names) if layout.name_column else [0]
    labels += range(1, 1 + declared_counts.get("columns", 0))
    labels += _find_matches(layout.label_columns, names)
    options = options.add_labels([names[j] for j in dict.fromkeys(labels)], "in this layout")
    patterns = (p for p in layout.data_columns if any(map(re.compile(p).search, names)))
    columns = options.columns or next(patterns, None)
    return body, replace(options, columns=columns, missing=[*options.missing, *layout.missing])


def get_row_titles(grid: Grid) -> list[str]:
    """Return the first cell of each row as a label's name, without the ``!`` that shells expand."""
    return deduplicate_names(cell.removeprefix("!") for cell in grid.get_column_text(0))


def _is_headerless(sheet: Grid, rows: np.ndarray) -> bool:
    """Return whether the first of ``rows``, comments aside, holds a gene's counts."""
    cells = next(cells for cells in map(sheet.get_row_text, rows) if any(cells[1:]))
    is_header = re.fullmatch(r"(?i)(gene|feature)?[ _.]?(id|name)?", cells[0])
    return cells[-1].isdigit() and not is_header


def _find_skipped_rows(sheet: Grid, layout: Layout, header: int, options: ReadOptions) -> list[int]:
    """Return the rows that the layout names, or that a flag marks."""
    named = _find_matches(layout.skipped_rows, sheet.get_column_text(0))
    by_reason = {"not data": [i for i in named if i > header or not layout.locates_header]}
    for j in _find_matches(layout.flag_columns, names := sheet.get_row_text(header)):
        flagged = _find_matches(r"\+", sheet.get_column_text(j))
        by_reason[f"marked as {quote_text(names[j])}"] = flagged
    for reason, rows in by_reason.items():
        note_skipped_rows(sheet.take_rows(rows), reason, options)
    return [i for rows in by_reason.values() for i in rows]


def _detect_layout(sheet: Grid) -> tuple[Layout, int, dict[str, int]] | None:
    """Return the layout, the row in which its signature ends, and the counts that it declares."""
    rows = _get_outer_indices(len(sheet.rows), _LEADING_ROWS, _TRAILING_ROWS)
    columns = _get_outer_indices(len(sheet.columns), _LEADING_COLUMNS, _TRAILING_COLUMNS)
    outer = sheet.take_columns(columns).take_rows(rows)
    lines = zip(*map(outer.get_column_text, range(len(columns))), strict=True)
    text = "\n".join("\t".join(cells).replace("\n", " ") for cells in lines)
    for layout in LAYOUTS:
        if match := re.search(f"^(?:{layout.signature})", text, re.MULTILINE | re.IGNORECASE):
            counts = {name: int(count) for name, count in match.groupdict().items()}
            return layout, rows[text.count("\n", 0, match.end())], counts
    return None


def _get_outer_indices(length: int, leading: int, trailing: int) -> list[int]:
    return [*range(min(length, leading)), *range(max(leading, length - trailing), length)]


def _find_matches(pattern: str, cells: list[str]) -> list[int]:
    is_match = re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch
    return [index for index, cell in enumerate(cells) if cell and is_match(cell)]
