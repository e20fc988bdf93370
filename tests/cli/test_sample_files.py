"""The command's result on each file in tests/samples."""

import io
from pathlib import Path

import pandas as pd
import pytest

SAMPLES = Path(__file__).parents[1] / "samples"
FOUR_FEATURES = "--transpose -k 1 --max-features 4"
ZOGS, SIGNAL = [f"zog{i}" for i in range(1, 5)], [f"signal{i}" for i in range(1, 7)]


@pytest.fixture(autouse=True)
def samples_directory(fantope, monkeypatch):
    monkeypatch.chdir(SAMPLES)


@pytest.mark.parametrize(
    ("line", "shape", "selected"),
    [
        (f"counts_one_exon.tsv --log1p {FOUR_FEATURES}", (6, 20), ZOGS),
        (f"counts_many_exons.tsv --log1p {FOUR_FEATURES}", (6, 20), ZOGS),
        (f"counts_special_rows.tsv {FOUR_FEATURES}", (6, 20), ZOGS),
        (f"cells --log1p {FOUR_FEATURES}", (6, 20), ZOGS),
        ("proteins.tsv --log1p -k 1 --max-features 3", (6, 10), ["Z0000", "Z0001", "Z0002"]),
        (f"annotated.gct {FOUR_FEATURES}", (6, 12), [f"pr{i}" for i in range(4)]),
        (f"series_matrix.txt {FOUR_FEATURES}", (6, 12), [f"90{i}_at" for i in range(4)]),
        ("genotypes.raw -k 1", (30, 8), ["mk0_A", "mk1_A", "mk2_A"]),
        ("survey_three_headers.csv -k 4 --standardize", (40, 6), [f"Q1_{i + 1}" for i in range(6)]),
        ("zero_intensities.csv --log --missing 0 -k 1", (10, 30), [f"hit{i}" for i in range(4)]),
        ("corr_stars.csv --matrix -k 1 --rho .2", (None, 4), ["grip", "sprint", "jump"]),
        ("gaps.csv -k 1 --standardize", (24, 50), SIGNAL),
        ("gaps.csv -k 1 --standardize --max-features 6", (24, 50), SIGNAL),
    ],
)
def test_sample_file_selects_expected_variables(fantope, line, shape, selected):
    summary = fantope(f"{line} --json").json
    assert (summary["n_samples"], summary["n_variables"]) == shape
    assert summary["selected"] == selected


def test_explained_variance_with_missing_values_is_at_most_one(fantope):
    summary = fantope("over_100.csv -k 5 --standardize --rho 0.1 --json").json
    assert 0.5 < sum(summary["explained_variance_ratio"]) <= 1


@pytest.mark.parametrize(
    ("line", "status", "advice"),
    [
        ("two_groups.csv --max-features 12", 0, "larger --max-features"),
        ("two_groups.csv --rho 50", 0, "smaller --rho"),
        ("survey_codes.csv --standardize", 1, "--missing -99"),
        ("survey_codes.csv --standardize --missing -99", 0, "6 missing cells"),
        ("survey_codes.csv --standardize --not-missing -99", 0, "note"),
        ("zero_intensities.csv --log -k 1", 1, "--missing 0"),
        ("zero_intensities.csv --log1p -k 1", 0, "--missing 0"),
        ("cells -k 1", 0, "raw counts"),
    ],
)
def test_sample_file_gives_expected_advice(fantope, line, status, advice):
    run = fantope(line)
    assert run.status == status
    assert advice in run.err


@pytest.mark.parametrize("line", ["cells --row-total 1e4", "genotypes.raw", "proteins.tsv"])
def test_raw_counts_note_is_absent(fantope, line):
    assert "raw counts" not in fantope(f"{line} -k 1").err


def assert_transform_equals_fit(fantope, directory, line):
    scores = pd.read_csv(io.StringIO(fantope(f"{directory} {line}", "transform").out))
    pd.testing.assert_frame_equal(scores, pd.read_csv(directory / "scores.csv"), rtol=1e-9)


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        ("rows-npx-footer.csv", (30, 12)),
        ("rows-transform-codes.csv", (48, 10)),
        ("long-npx.csv --pivot SampleID,Assay,NPX", (20, 10)),
        ("measures-fragpipe.tsv --transpose", (6, 60)),
        ("columns-redcap-status.csv", (80, 8)),
        ("columns-replicate.csv", (30, 10)),
        ("codes-9.csv --missing 9", (120, 12)),
        ("taxa-metaphlan.txt", (12, 12)),
        ("header-two-rows.csv", (40, 8)),
        ("format-stata.dta", (30, 8)),
    ],
)
@pytest.mark.usefixtures("skip_figures")
def test_fit_and_transform_read_the_same_table(fantope, tmp_path, line, shape):
    if ".dta" in line:
        pytest.importorskip("pyreadstat")
    summary = fantope(f"{line} -k 1 --per-component 3 --json --out {tmp_path}/out").json
    assert (summary["n_samples"], summary["n_variables"]) == shape
    assert_transform_equals_fit(fantope, tmp_path / "out", line)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("long-npx.csv", "--pivot SampleID,Assay,NPX"),
        ("codes-9.csv", "--missing 9"),
        ("blank-means-zero.tsv --transpose", "--fill-missing 0"),
        ("distances.csv", "holds distances"),
        ("distances.csv --matrix", "holds distances"),
        ("gaps.csv --weights age", "--sample-weight NAME"),
    ],
)
def test_ambiguous_file_stops_with_advice(fantope, line, advice):
    result = fantope(line)
    assert result.status == 1
    assert advice in result.err


@pytest.mark.usefixtures("skip_figures")
def test_saved_model_repeats_fill_missing(fantope, tmp_path):
    line = "blank-means-zero.tsv --transpose"
    result = fantope(f"{line} --fill-missing 0 --log1p -k 1 --json --out {tmp_path}/out")
    assert result.json["selected"] == [f"taxon{i}" for i in range(6)]
    assert_transform_equals_fit(fantope, tmp_path / "out", line)


@pytest.mark.parametrize("name", ["t.h5ad", "t.parquet"])
def test_declared_categories_are_adjusted_as_groups(fantope, frame, tmp_path, name):
    clusters = pd.Categorical([str(i % 12) for i in range(len(frame))])
    if name == "t.parquet":
        frame.assign(louvain=clusters).to_parquet(tmp_path / name)
    else:
        data = pytest.importorskip("anndata").AnnData(frame.rename(index=str))
        data.obs["louvain"] = clusters
        data.write_h5ad(tmp_path / name)
    assert "'louvain', as 12 groups" in fantope(f"{tmp_path / name} --adjust louvain --rho 1").err
