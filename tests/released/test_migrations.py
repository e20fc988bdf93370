"""Models that earlier releases stored load completely."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone

from fps_admm import FantopePCA, load, save

DIRECTORY = Path(__file__).parent
EXPECTED = json.loads((DIRECTORY / "0.2.0" / "expected.json").read_text())
ROWS = pd.read_csv(DIRECTORY / "0.2.0" / "rows.csv")
X, COVARIATES = ROWS.iloc[:, :-2], ROWS.iloc[:, -2:]


def read_pickle(name):
    return pickle.loads((DIRECTORY / name).read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_0_2_0_models_keep_attributes_and_scores(name, tmp_path):
    pickled = read_pickle("0.2.0/estimators.pkl")[name]
    loaded = load(DIRECTORY / "0.2.0" / f"{name}.json")
    save(pickled, tmp_path / "model.json")
    for model in (pickled, loaded, load(tmp_path / "model.json")):
        scores = model.transform(X, COVARIATES if model.covariate_names_ else None)
        assert_allclose(scores, EXPECTED[name]["scores"], atol=1e-12)
        for attribute, expected in EXPECTED[name]["attributes"].items():
            assert_equal(getattr(model, attribute), expected, attribute)
        assert_equal(model.get_params(), pickled.get_params())
        assert np.isnan(model.effective_n_samples_)


def test_0_2_0_solutions_and_paths_are_complete():
    pickled = read_pickle("0.2.0/estimators.pkl")["cv"]
    stored = json.loads((DIRECTORY / "0.2.0" / "cv.json").read_text())["attributes"]["path_"]
    assert pickled.solution_.Z.shape == (16, 16)
    for model in (pickled, load(DIRECTORY / "0.2.0" / "cv.json")):
        assert [item.gap for item in model.path_] == [item["value"]["gap"] for item in stored]
        assert_array_equal(model.cv_results_["rho"], [item.rho for item in model.path_])
        assert_array_equal(model.path_[0].weights, stored[0]["value"]["weights"]["value"])


def test_0_2_0_partial_fit_accepts_another_chunk():
    model = read_pickle("0.2.0/estimators.pkl")["partial_fit"]
    row_count = model.__getstate__()["accumulator"]["row_count"]
    chunk, mean = X.fillna(1.0), model.mean_
    expected_mean = (row_count * mean + chunk.sum()) / (row_count + len(chunk))
    assert_allclose(model.partial_fit(chunk).mean_, expected_mean)
    assert model.effective_n_samples_ > row_count / 2
    assert model.strength_.min() > 1


def test_plain_pickle_load_works_in_new_process():
    code = "import pickle, sys\nfor path in sys.argv[1:]: pickle.load(open(path, 'rb'))"
    paths = [DIRECTORY / "0.2.0" / "estimators.pkl", DIRECTORY / "0.1.0" / "stored.pkl"]
    subprocess.run([sys.executable, "-c", code, *paths], check=True)


def test_newer_pickle_is_rejected():
    model = FantopePCA()
    with pytest.raises(ValueError, match="format_version=99"):
        model.__setstate__(model.__getstate__() | {"format_version": 99})


def test_0_1_0_estimators_keep_scores(tmp_path):
    entries = read_pickle("0.1.0/stored.pkl")["estimators"].values()
    assert len(entries) == 3
    for entry in entries:
        save(entry["model"], tmp_path / "model.json")
        for model in (entry["model"], load(tmp_path / "model.json")):
            assert_allclose(model.transform(entry["rows"]), entry["scores"], atol=1e-12)
            # The block is a matrix product, whose last bit depends on the BLAS library.
            assert_allclose(model.solution_.block, entry["block"], rtol=0, atol=1e-15)
            assert model.loadings().shape == (model.get_support().sum(), model.n_components_)
            assert model.adjusted_variance_ratio_[0] == pytest.approx(
                model.explained_variance_ratio_[0]
            )


def test_0_1_0_estimators_have_all_current_attributes(groups):
    for entry in read_pickle("0.1.0/stored.pkl")["estimators"].values():
        model = entry["model"]
        current = type(model)().fit(groups.to_numpy())
        assert [name for name in vars(current) if not hasattr(model, name)] == []
        assert repr(clone(model)) == repr(model)


def test_0_1_0_solutions_are_complete():
    entries = read_pickle("0.1.0/stored.pkl")["solutions"].values()
    assert len(entries) > 1
    for entry in entries:
        solution = entry["solution"]
        assert_array_equal(solution.H, entry["H"])
        assert_array_equal(solution.Z, entry["Z"])
        assert solution.objective == entry["objective"]
