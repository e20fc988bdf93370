"""Rules that select rows and columns. Each has tables from several tools, and clean lookalikes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from verification.benchmarks.clean_tables import SAMPLERS, find_fault


def assert_table_equals(table, expected):
    assert (table.samples, table.variables) == (list(expected.index), list(expected.columns))
    assert_allclose(table.values, expected)


def add_rows(frame, rows, *, leading=False):
    extra = pd.DataFrame.from_dict(rows, orient="index", columns=frame.columns)
    return pd.concat([extra, frame] if leading else [frame, extra])


@pytest.mark.parametrize("kind", SAMPLERS)
def test_clean_tables_read_exactly(tmp_path, kind):
    assert [find_fault(kind, seed, tmp_path / "t.csv") for seed in (1, 2)] == [None, None]


OUTER_ROWS = {
    "limits of a plate reader": lambda x: {"LLOQ": x.min() / 9, "ULOQ": x.max() * 20},
    "detection limit": lambda x: {"Detection limit": x.min() / 5},
    "integer codes": lambda x: {"tcode": [5, 5, 2, 1, 5, 6, 2, 5, 5, 1, 4, 5]},
    "pandas' describe": lambda x: x.describe().T.to_dict("list"),
    "mean and sd": lambda x: {"Mean": x.mean().round(2), "SD": x.std().round(2)},
    "quality statistics": lambda x: {"%CV": (x.std() / x.mean()).round(2), "n": x.count()},
    "untitled mean": lambda x: {"Overall": x.mean().round(3)},
    "total": lambda x: {"All": x.sum()},
}


@pytest.mark.parametrize("leading", [False, True])
@pytest.mark.parametrize("make_rows", OUTER_ROWS.values(), ids=OUTER_ROWS)
def test_outer_rows_are_skipped(read_frame, measurements, make_rows, leading):
    table = read_frame(add_rows(measurements, make_rows(measurements), leading=leading))
    assert_table_equals(table, measurements)
    assert "Skipped" in " ".join(table.notes)


def test_footer_in_numeric_id_column_is_skipped(read, measurements):
    frame = measurements.set_axis(range(101, 125)).rename_axis("SampleID")
    text = frame.to_csv() + "\nLOD," + ",".join(["0.1"] * 12) + "\nBelow LOD" + ",5%" * 12
    assert_table_equals(read(text), frame.rename(index=str))


@pytest.mark.parametrize("name", ["Blank", "Reference"])
def test_ambiguous_outer_row_raises(read_frame, follow_advice, measurements, name):
    frame = add_rows(measurements, {name: measurements.min() / 3})
    assert_table_equals(follow_advice(read_frame, frame, f"'{name}'.*may not be"), measurements)
    assert read_frame(frame, keep=[name]).samples[-1] == name


UNLABELED_ROWS = {
    "limit": lambda x: {"Nachweisgrenze": (x.min() / 2).round(2)},
    "moments": lambda x: {"Mittelwert": x.mean().round(3), "Streuung": x.std().round(3)},
    "limit inside the range": lambda x: {"LOD": x.quantile(0.2).round(2)},
}


@pytest.mark.parametrize("make_rows", UNLABELED_ROWS.values(), ids=UNLABELED_ROWS)
def test_outer_rows_among_unnumbered_samples_raise(
    read_frame, follow_advice, measurements, make_rows
):
    samples = measurements.set_axis([f"Lake {letter}" for letter in "abcdefghijklmnopqrstuvwx"])
    frame = add_rows(samples, make_rows(samples))
    assert_table_equals(follow_advice(read_frame, frame, "may not be data"), samples)


def test_smallest_sample_is_no_limit(read_frame, measurements):
    frame = measurements.mul(np.linspace(1, 20, 24), axis=0).round(2)
    frame.iloc[0] /= 3
    frame.index = [f"Lake {letter}" for letter in "abcdefghijklmnopqrstuvwx"]
    assert_table_equals(read_frame(frame), frame)


def test_limit_below_four_samples_is_found(read_frame, follow_advice, measurements):
    frame = add_rows(measurements[:4], {"LOD": measurements.min() / 5})
    assert_table_equals(follow_advice(read_frame, frame, "'LOD'"), measurements[:4])


def test_group_of_samples_with_own_profile_is_kept(read_frame, rng):
    profiles = rng.normal(8, 2, (2, 40))[[0] * 3 + [1] * 9]
    frame = pd.DataFrame(profiles + rng.normal(0, 0.3, (12, 40)), list("abcdefghijkl"))
    frame = frame.round(2).add_prefix("g")
    assert_table_equals(read_frame(frame), frame)


def test_maximum_scores_above_named_students_raise(read, follow_advice, rng):
    names = [f"Student {letter}" for letter in "abcdefghijklmnop"]
    grades = pd.DataFrame(rng.integers(3, 11, (16, 6)), names, list("uvwxyz"))
    text = add_rows(grades, {"Points Possible": [10] * 6}, leading=True).to_csv()
    assert_table_equals(follow_advice(read, text, "Points Possible"), grades)


def test_unnamed_outer_row_is_dropped_by_position(read, follow_advice, measurements):
    text = add_rows(measurements, {"": [1000, 10_000] * 6}, leading=True).to_csv(index=False)
    assert_allclose(follow_advice(read, text, "--drop 'row 2'").values, measurements)


def test_outlying_sample_with_serial_name_is_kept(read_frame, measurements):
    measurements.iloc[-1] /= 100
    assert_table_equals(read_frame(measurements), measurements)


def test_rows_option_selects_samples(read, measurements):
    assert read(measurements.to_csv(), rows="S1?", drop=["S11"]).samples[:2] == ["S10", "S12"]
    with pytest.raises(ValueError, match="No column or row is called 'S99'"):
        read(measurements.to_csv(), drop=["S99"])


def melt_frame(frame, names):
    long = frame.rename_axis(index=names[0], columns=names[1]).stack()
    return long.rename(names[2]).reset_index()


LONG_TABLES = {
    "tidyr": (("id", "name", "value"), {}),
    "no telling name": (("who", "what", "amount"), {}),
    "qPCR": (("Sample Name", "Target Name", "CT"), {"Tm": 1, "Amp Score": 1}),
    "Skyline": (("Replicate", "Peptide", "Total Area"), {"Retention Time": 1, "Mz": 0}),
    "CDISC": (("USUBJID", "LBTESTCD", "LBSTRESN"), {"LBSTNRLO": 0, "LBSTNRHI": 0}),
    "peaks": (("Filename", "Name", "Area"), {"RT": 1, "Height": 1}),
    "no telling name, with attributes": (("Ort", "Stoff", "Wert"), {"Fehler": 1, "Ausbeute": 1}),
    "DIA-NN": (("Run", "Protein.Group", "PG.MaxLFQ"), {"Q.Value": 1, "RT": 1, "PEP": 1}),
    "unnamed ticker": (("date", "Name", "close"), {"open": 1, "high": 1, "low": 1}),
    "prices": (("date", "ticker", "close"), {"open": 1, "high": 1, "low": 1, "volume": 1}),
}


@pytest.mark.parametrize(("names", "extras"), LONG_TABLES.values(), ids=LONG_TABLES)
def test_long_table_error_gives_pivot(read, follow_advice, rng, measurements, names, extras):
    long = melt_frame(measurements, names)
    for name, varies_by_row in extras.items():
        long[name] = rng.random(288) if varies_by_row else np.tile(rng.random(12), 24)
    assert_table_equals(follow_advice(read, long.to_csv(index=False), "long format"), measurements)
    assert len(read(long.to_csv(index=False), pivot=[]).values) == 288


def test_long_table_is_detected_under_transpose(read, measurements):
    text = melt_frame(measurements, ["sample", "gene", "tpm"]).to_csv(index=False)
    with pytest.raises(ValueError, match="--pivot sample,gene,tpm"):
        read(text, transpose=True)


def test_long_table_with_numeric_keys_and_absent_zeros(read, follow_advice, rng):
    counts = pd.DataFrame(rng.negative_binomial(0.3, 0.1, (30, 40)))
    long = (
        melt_frame(counts, ["plot", "otu", "reads"])
        .query("reads > 0")
        .sample(frac=1, random_state=0)
    )
    with pytest.raises(ValueError, match="--pivot plot,otu,reads"):
        read(long.to_csv(index=False))
    table = follow_advice(read, long.to_csv(index=False), "zero", pivot=["plot", "otu", "reads"])
    assert_array_equal(table.values, counts.loc[map(int, table.samples), map(int, table.variables)])


def test_required_variable_without_rows_is_filled(read):
    options = {"pivot": ["s", "k", "v"], "required_features": {"x", "z"}, "fill_missing": 0}
    table = read("s,k,v\na,x,1\na,y,2\nb,x,5\n", **options)
    assert (table.variables, table.values.tolist()) == (["x", "z"], [[1, 0], [5, 0]])


def test_replicate_wells_are_averaged(read, follow_advice, measurements):
    wells = [melt_frame(measurements + error, ["Sample", "Target", "Cq"]) for error in (-1, 0, 1)]
    text = pd.concat(wells).to_csv(index=False)
    assert_table_equals(follow_advice(read, text, "--aggregate mean"), measurements)
    table = read(text, pivot=["Sample", "Target", "Cq"], aggregate="sum")
    assert_table_equals(table, 3 * measurements)


def test_pivot_with_composite_sample_key(read, follow_advice, measurements):
    long = melt_frame(measurements, ["row", "analyte", "result"])
    number = long.pop("row").str[1:].astype(int) - 1
    long = long.assign(
        subject="P" + (number // 3).astype(str), visit=number % 3, age=number // 3 + 40.5
    )
    text = long.to_csv(index=False)
    table = follow_advice(read, text, "long format")
    assert_allclose(table.values, measurements)
    assert table.samples[1] == "P0 1"
    assert table.labels["age"][2:4] == ["40.5", "41.5"]
    with pytest.raises(ValueError, match=r"several rows.*--pivot subject,visit,analyte,result"):
        read(text, pivot=["subject", "analyte", "result"])


@pytest.mark.parametrize(
    ("edit", "options", "cause"),
    [
        (("a,y,2", "a,y,<0.1"), {}, r"Row 3, column 3 \('v'\) holds '<0.1'"),
        (("b,x", ",x"), {}, "'s' is empty in row 4"),
        (("b,y", "b,x"), {}, "--aggregate mean"),
        (("", ""), {"adjust": ["k"]}, "'k' cannot be a label"),
        (("", ""), {"transpose": True}, "excludes --transpose"),
        (("s,k", "S,k"), {}, "did you mean 'S'"),
    ],
)
def test_invalid_pivot_raises(read, edit, options, cause):
    text = "s,k,v\na,x,1\na,y,2\nb,x,5\nb,y,3\nc,x,4\nc,y,9\n".replace(*edit)
    with pytest.raises(ValueError, match=cause):
        read(text, pivot=["s", "k", "v"], **options)


@pytest.mark.parametrize(
    "keys", [("country", "year"), ("judge", "wine"), ("patient", "visit"), ("species", "site")]
)
def test_factorial_design_is_not_long(read, measurements, keys):
    design = {keys[0]: np.repeat(list("abcdef"), 4), keys[1]: list("wxyz") * 6}
    assert read(measurements.iloc[:, :3].assign(**design).to_csv(index=False)).values.shape == (
        24,
        3,
    )


def cross_measures(rng, templates):
    """Return 30 variables for six samples of each measure, given as template: (scale, digits)."""
    levels = np.exp(rng.normal(0, 1, 30))
    lines = {
        template.format(f"{group}_{i}"): (scale * levels * rng.uniform(0.8, 1.2, 30)).round(digits)
        for group in ("wt", "ko")
        for i in range(3)
        for template, (scale, digits) in templates.items()
    }
    return pd.DataFrame(lines, [f"g{j}" for j in range(30)]).T


MEASURES = {
    "Illumina": {"{}.AVG_Signal": (500, 1), "{}.Detection Pval": (0.1, 3), "{}.Avg_NBEADS": (9, 0)},
    "GEO supplement": {"{}": (500, 1), "{} Detection Pval": (0.1, 3)},
    "MZmine": {
        "{}.mzML Peak area": (1e5, 0),
        "{}.mzML Peak RT": (5, 2),
        "{}.mzML Peak m/z": (300, 4),
    },
    "Spectronaut": {"{}.PG.Quantity": (1e4, 2), "{}.PG.NrOfPrecursorsIdentified": (5, 0)},
    "Proteome Discoverer": {"Abundance: {}": (1e6, 0), "Abundances Count: {}": (5, 0)},
    "FragPipe": {
        "{} MaxLFQ Intensity": (1e6, 0),
        "{} Intensity": (2e6, 0),
        "{} Spectral Count": (9, 0),
        "{} Unique Spectral Count": (5, 0),
    },
}


@pytest.mark.parametrize("templates", MEASURES.values(), ids=MEASURES)
def test_main_measure_is_selected(read_frame, rng, templates):
    frame = cross_measures(rng, templates)
    assert_table_equals(read_frame(frame), frame[:: len(templates)])


@pytest.mark.parametrize(
    "templates",
    [
        {"{}_count": (200, 0), "{}_TPM": (20, 2), "{}_FPKM": (15, 2)},
        {"raw.{}": (200, 0), "norm.{}": (190, 1)},
        {"{} Intensity": (1e6, 0), "{} Total Intensity": (2e6, 0), "{} Count": (5, 0)},
        {"{}_a": (200, 0), "{}_b": (20, 2)},
    ],
)
def test_ambiguous_measures_raise_with_pattern(read_frame, follow_advice, rng, templates):
    frame = cross_measures(rng, templates)
    assert_table_equals(follow_advice(read_frame, frame, "measures"), frame[:: len(templates)])


@pytest.mark.parametrize("template", ["{}", "{} LFQ intensity", "counts.{}"])
def test_crossed_conditions_are_samples(read_frame, rng, template):
    frame = cross_measures(
        rng, {template.format(f"{{}}_{t}"): (90, 0) for t in ("tumor", "normal")}
    )
    assert_table_equals(read_frame(frame), frame)


def test_measure_names_without_separator_are_split(read_frame, rng):
    frame = cross_measures(rng, {"{}Area": (1e5, 0), "{}RT": (5, 2)})
    assert_table_equals(read_frame(frame), frame[::2])


@pytest.mark.parametrize("affixes", [(" Area", " RT"), ("", " Error"), ("_TPM", "_count")])
def test_measures_of_variables_raise(read_frame, follow_advice, rng, affixes):
    frame = cross_measures(rng, {"{}" + affixes[0]: (500, 1), "{}" + affixes[1]: (9, 2)}).T
    table = follow_advice(read_frame, frame, "Each variable has 2 measures")
    assert_table_equals(table, frame.iloc[:, ::2])
    assert_table_equals(read_frame(frame, columns="*", rows="*"), frame)


def test_measure_in_key_column_is_selected(read, measurements):
    measures = {"Area": 1000 * measurements, "RT": measurements / 10}
    frame = pd.concat(measures, names=["Measure", "Sample"]).swaplevel().sort_index()
    assert_table_equals(read(frame.to_csv()), measures["Area"].sort_index())


def test_moments_of_features_are_variables(read_frame, rng):
    frame = cross_measures(rng, {"{}_mean": (50, 1), "{}_se": (2, 2), "{}_worst": (70, 1)}).T
    assert_table_equals(read_frame(frame), frame)


def test_repeated_detection_columns_are_skipped(read, rng):
    frame = cross_measures(rng, {"{}": (500, 1), "p {}": (0.1, 3)})
    text = frame.rename(index=lambda name: "Detection Pval" if name[0] == "p" else name).T.to_csv()
    assert_table_equals(read(text, transpose=True), frame[::2])


BOOKKEEPING = {
    "Plate": [1, 2, 2, 1, 3, 1] * 4,
    "bio_rep": [2, 1, 3, 1] * 6,
    "Injection order": np.arange(24) * 7 % 24 * 2 + 5,
    "lastpage": [3] * 20 + [1, 2, 3, 3],
    "survey_status": [2, 2, 0] * 8,
    "timestamp": 1_700_000_000 + np.arange(24) ** 2,
    "Wdh": [1, 2, 3] * 8,  # The rest are known by their values alone.
    "Feld": np.repeat([1, 2, 3, 4], 6),
    "Tag": np.tile(np.repeat([1, 2], 3), 4),
    "Datum": 20240100 + np.arange(24) * 7 % 24 + 1,
    "Zeit": 1_700_000_000 + np.arange(24) ** 2,
    "lfd": np.arange(24) + 101,
    "Reihenfolge": np.arange(24) * 7 % 24 + 1,
}


@pytest.mark.parametrize("name", BOOKKEEPING)
def test_bookkeeping_variable_becomes_label(read_frame, measurements, name):
    frame = measurements.copy()
    frame.insert(5, name, BOOKKEEPING[name])
    table = read_frame(frame)
    assert_table_equals(table, measurements)
    assert table.labels[name] == list(map(str, BOOKKEEPING[name]))
    assert read_frame(frame, keep=[name]).variables[5] == name


def test_identifier_with_letters_in_some_rows_is_label(read, measurements):
    frame = measurements.assign(mouse=[*range(300, 320), "41A", "41B", 17, 18])
    assert read(frame.to_csv()).labels["mouse"][19:21] == ["319", "41A"]


def test_measurements_with_bookkeeping_names_are_kept(read_frame, rng, measurements):
    frame = measurements.assign(
        NO=rng.integers(5, 90, 24), run=rng.random(24), age=rng.integers(20, 70, 24)
    )
    assert read_frame(frame).variables[-3:] == ["NO", "run", "age"]
    tasks = pd.DataFrame(
        rng.integers(0, 2, (24, 6)), frame.index, [f"t{j}_completed" for j in range(6)]
    )
    assert_table_equals(read_frame(tasks), tasks)


def build_hierarchy(leaves, separator, prefixes):
    """Return the columns of three ranks in depth-first order, and the names of the leaves."""
    paths = [(j // 6, j // 2, j) for j in range(12)]
    columns = {}
    for path, (_, values) in zip(paths, leaves.items(), strict=True):
        levels = [f"{prefix}T{number}" for prefix, number in zip(prefixes, path, strict=True)]
        for depth in (1, 2, 3):
            name = separator.join(levels[:depth]) if separator else levels[depth - 1]
            columns[name] = columns.get(name, 0) + values
    return pd.DataFrame(columns).round(2), [name for name in columns if prefixes[2] in name]


@pytest.mark.parametrize("separator", ["|", "; ", ".", " / ", None])
def test_nested_totals_leave_one_rank(read_frame, measurements, separator):
    frame, leaves = build_hierarchy(measurements, separator, ["p__", "g__", "s__"])
    assert_table_equals(read_frame(frame), frame[leaves])
    assert read_frame(frame.iloc[:, ::-1]).variables == leaves[::-1]


def test_taxonomic_profile_is_transposed_and_rank_is_selectable(read, measurements):
    frame, leaves = build_hierarchy(measurements, "|", ["d__", "p__", "c__"])
    frame.loc[:, ~frame.columns.isin(leaves)] *= 1.1  # Kraken leaves reads at the higher ranks.
    text = frame.assign(UNCLASSIFIED=measurements["m1"]).T.sort_index().to_csv(sep="\t")
    table = read(text)
    assert (table.samples, table.variables) == (list(frame.index), sorted(leaves))
    assert "--rows 'p__[^|;]*$'" in " ".join(table.notes)
    assert read(text, rows="p__[^|;]*$").values.shape == (24, 6)


def test_hierarchy_in_rows_needs_an_orientation(read, measurements):
    frame, leaves = build_hierarchy(measurements, ";", ["Ph", "Ge", "Sp"])
    with pytest.raises(ValueError, match=r"hierarchy.*--transpose"):
        read(frame.T.to_csv())
    assert read(frame.T.to_csv(), transpose=False).samples == leaves


def test_subscale_totals_are_skipped(read, rng):
    items = pd.DataFrame(rng.integers(1, 6, (40, 8)), columns=list("abcdefgh"))
    frame = items.assign(second=items.loc[:, "e":].sum(axis=1), both=items.sum(axis=1))
    frame.insert(4, "first", items.loc[:, :"d"].sum(axis=1))
    assert read(frame.to_csv(index=False)).variables == list(items)


def test_totals_apart_from_their_parts_are_skipped(read_frame, measurements):
    frame, leaves = build_hierarchy(measurements[:10], None, ["a", "b", "c"])
    frame = frame[sorted(frame)]
    frame = frame[[name for name in frame if name not in leaves] + leaves]
    assert_table_equals(read_frame(frame), frame[leaves])


def test_totals_of_interleaved_items_are_skipped(read, rng):
    items = pd.DataFrame(rng.integers(0, 4, (40, 8)), columns=list("abcdefgh"))
    frame = items.assign(odd=items.iloc[:, ::2].sum(axis=1), even=items.iloc[:, 1::2].sum(axis=1))
    assert read(frame.to_csv(index=False)).variables == list(items)


def test_scale_mean_and_total_with_missing_items_are_skipped(read, rng):
    items = pd.DataFrame(rng.integers(1, 6, (60, 8)), columns=list("abcdefgh"))
    items = items.mask(rng.random((60, 8)) < 0.03)
    for score in {"mood_mean": items.mean(axis=1)}, {"mood": items.sum(axis=1, skipna=False)}:
        assert read(items.assign(**score).round(2).to_csv(index=False)).variables == list(items)


def test_rank_column_leaves_one_rank(read, measurements):
    frame, leaves = build_hierarchy(measurements, None, ["P", "G", "S"])
    ranks = [name[0] for name in frame]
    frame *= [{"P": 1.3, "G": 1.1, "S": 1}[rank] for rank in ranks]  # Unassigned reads.
    text = frame.T.assign(taxRank=ranks).to_csv()
    with pytest.raises(ValueError, match=r"several ranks.*--transpose"):
        read(text)
    assert_table_equals(read(text, transpose=True), frame[leaves])


def test_subtotals_below_their_parts_are_skipped(read_frame, measurements):
    regions = {"North": measurements[:10], "South": measurements[10:]}
    parts = [add_rows(part, {name: part.sum()}) for name, part in regions.items()]
    frame = add_rows(pd.concat(parts), {"Grand Total": measurements.sum()})
    assert_table_equals(read_frame(frame), measurements)


def test_stratified_functions_keep_their_totals(read_frame, measurements):
    strata = measurements.set_axis([f"K{j // 2}|g__G.s__S{j % 2}" for j in range(12)], axis=1)
    totals = strata.T.groupby(lambda name: name[:2]).sum().T
    assert_table_equals(read_frame(pd.concat([totals, strata], axis=1)), totals)


def test_survey_timings_become_labels(read, rng):
    frame = pd.DataFrame(rng.integers(1, 6, (30, 6)), columns=list("abcdef"))
    frame = frame.assign(seed=rng.integers(10**9, size=30), TimeTaken=rng.lognormal(5, 1, 30))
    assert read(frame.to_csv(index=False)).variables == list("abcdef")


def test_lineages_that_are_not_totals_are_kept(read_frame, measurements):
    names = ["k__B", *(f"k__B;p__{j // 2}" + ";c__x" * (j % 2) for j in range(11))]
    frame = measurements.set_axis(names, axis=1)
    assert_table_equals(read_frame(frame), frame)


def test_required_features_are_read_as_in_fit(read_frame, measurements):
    frame = add_rows(measurements, {"LOD": measurements.min() / 5}).assign(Plate=[1, 2] * 12 + [1])
    table = read_frame(frame, required_features={"m2", "Plate"})
    assert (table.variables, len(table.values)) == (["m2", "Plate"], 24)
