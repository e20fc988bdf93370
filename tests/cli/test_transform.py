"""A saved model scores new files as the fit scored its own."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fps_admm import SparseComponents, save
from fps_admm.files.formats import single_cell

pytestmark = pytest.mark.usefixtures("skip_figures")


@pytest.fixture
def read_scores(fantope):
    def run_transform(arguments):
        result = fantope(f"results/model.json {arguments}", "transform")
        assert result.status == 0, result.err
        return pd.read_csv(io.StringIO(result.out), index_col=0)

    return run_transform


def assert_matches_training_scores(actual, rows=slice(None)):
    expected = pd.read_csv("results/scores.csv", index_col=0)[rows]
    pd.testing.assert_frame_equal(actual, expected[actual.columns])


@pytest.mark.parametrize("method", ["--rho 1", "--per-component 3", "--best-subset 5"])
def test_selected_variables_suffice_in_any_order(fantope, frame, read_scores, method):
    frame.index = [f"s{i}" for i in frame.index]
    frame.iloc[0, 1] = -5.5
    frame.assign(site=["u", "v"] * 60).to_csv("data.csv")
    summary = fantope(f"data.csv {method} --adjust site --missing -5.5 --json --out results").json
    result = fantope("results data.csv", "transform")
    assert result.out == Path("results/scores.csv").read_text()
    assert "1 missing cell, in 'a1'" in result.err
    subset = pd.read_csv("data.csv", index_col=0)[[*summary["selected"][::-1], "site"]]
    subset[:1].assign(unrelated="<0.1").to_csv("one.csv")
    assert_matches_training_scores(
        read_scores("one.csv").drop(columns="unrelated", errors="ignore"), slice(1)
    )
    subset.T.to_csv("transposed.csv")
    assert_matches_training_scores(read_scores("transposed.csv --transpose"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("results/model.json part.csv", "lacks 1 variable that the model requires: 'a1'"),
        ("results/model.json transposed.csv", "give --transpose"),
        ("results/summary.json data.csv", "is not a model"),
        ("data.csv data.csv", "is damaged"),
        ("absent.json data.csv", "No such file"),
    ],
)
def test_invalid_model_or_file_is_rejected(fantope, frame, arguments, cause):
    fantope("data.csv --rho 1 --out results")
    frame.drop(columns="a1").to_csv("part.csv")
    frame.T.add_prefix("s").to_csv("transposed.csv")
    result = fantope(arguments, "transform")
    assert (result.status, result.out) == (1, "")
    assert cause in result.err


@pytest.mark.parametrize("options", ["", "--stability 2"])
def test_backed_counts_score_as_in_memory(fantope, frame, read_scores, monkeypatch, options):
    anndata = pytest.importorskip("anndata")
    counts = np.random.default_rng(0).poisson(np.exp(frame / 3))
    obs = pd.DataFrame({"batch": ["u", "v"] * 60}, [f"c{i}" for i in range(120)])
    data = anndata.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=frame.columns))
    with anndata.settings.override(allow_write_nullable_strings=True):  # For pandas 3.
        data.write_h5ad("cells.h5ad")
    arguments = (
        f"cells.h5ad --row-total 100 --log1p --adjust batch --per-component 3 --json {options}"
    )
    in_memory = fantope(f"{arguments} --out results").json
    monkeypatch.setattr(single_cell, "MAX_IN_MEMORY_ENTRIES", 1)
    np.testing.assert_allclose(
        fantope(arguments).json["loadings"], in_memory["loadings"], atol=1e-6
    )
    assert_matches_training_scores(read_scores("cells.h5ad"))


def test_unnamed_model_matches_columns_by_position(fantope, frame, read_scores):
    model = SparseComponents(n_nonzero=3).fit(frame.to_numpy())
    Path("results").mkdir()
    save(model, "results/model.json")
    np.testing.assert_allclose(
        read_scores("data.csv"), model.transform(frame.to_numpy()), atol=1e-5
    )
    frame.iloc[:, 1:].to_csv("part.csv", index=False)
    assert "cannot be matched by name" in fantope("results part.csv", "transform").err


def test_transform_does_not_import_sklearn(fantope, frame):
    save(SparseComponents(n_nonzero=3).fit(frame), "model.json")
    code = (
        "import sys; from fps_admm.cli import main; "
        "sys.exit(main(['transform', 'model.json', 'data.csv']) or 'sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_stored_layer_is_default(fantope, frame, read_scores):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(frame.rename(index=str) * 2, layers={"halved": frame.to_numpy()})
    with anndata.settings.override(allow_write_nullable_strings=True):  # For pandas 3.
        data.write_h5ad("cells.h5ad")
    fantope("cells.h5ad --layer halved --per-component 3 --out results")
    assert_matches_training_scores(read_scores("cells.h5ad"))
    assert read_scores("cells.h5ad --layer X").std().tolist() == pytest.approx(
        2 * read_scores("data.csv").std()
    )


def test_precomputed_model_warns_about_centering(fantope, frame):
    save(SparseComponents(n_nonzero=3, covariance="precomputed").fit(frame.cov()), "model.json")
    assert "only if FILE is centred" in fantope("model.json data.csv", "transform").err
