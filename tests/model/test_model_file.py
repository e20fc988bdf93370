import json
import os
import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

from fps_admm import (
    BestSubsetPCA,
    FantopePCA,
    FantopePCACV,
    NoiseWarning,
    Preprocessing,
    SparseComponents,
    load,
    save,
)
from fps_admm.model.json_values import decode_value, encode_value

ESTIMATORS = [
    FantopePCA(max_features=10, standardize=True),
    FantopePCACV(cv=KFold(2), n_rhos=3, standardize=True),
    SparseComponents(np.int64(2), n_nonzero=(4, 3), covariance="spearman"),
    BestSubsetPCA(n_features=10, include=["g1"], standardize=True),
]
LABELS = [f"group{j // 2:02}" for j in range(40)]
COVARIATES = pd.DataFrame({"batch": np.resize(["a", "b"], 120), "age": np.arange(120) % 7})


@pytest.fixture
def X(groups):
    return groups.rename(columns={"g0": 'Färbung "x"'}) + 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reload_file(model, path):
    save(model, path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    return load(path)


def reload_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


def get_fitted_attributes(model):
    """Return the fitted attributes, with each solution as a dict without its dual."""
    attributes = {name: value for name, value in vars(model).items() if name.endswith("_")}
    solutions = [*attributes.pop("path_", []), attributes.pop("solution_", None)]
    return attributes, [vars(item) | {"dual": None} for item in solutions if item is not None]


@pytest.mark.parametrize("reload", [reload_file, reload_pickle])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_round_trip_preserves_model(estimator, reload, X, path):
    X = X.assign(constant=0.0)
    model = clone(estimator).fit(
        X, covariates=COVARIATES, preprocessing=Preprocessing(1e3, "log1p")
    )
    loaded, incomplete = reload(model, path), X.mask(np.eye(120, 41, dtype=bool))
    assert type(loaded) is type(model)
    assert_equal(get_fitted_attributes(loaded), get_fitted_attributes(model))
    expected = model.transform(incomplete, COVARIATES)
    assert_array_equal(loaded.transform(incomplete, COVARIATES), expected)
    assert loaded.score(X, covariates=COVARIATES) == model.score(X, covariates=COVARIATES)
    pd.testing.assert_frame_equal(loaded.loadings(), model.loadings())


def test_documented_schema_gives_scores(X, path):
    model = SparseComponents(n_nonzero=3, standardize=True).fit(X)
    save(model, path)
    document = json.loads(path.read_text())
    result, names = document["result"], document["input"]["feature_names"]
    standardized = ((X[names] - result["mean"]) / result["scale"]).to_numpy()
    assert [len(component["loadings"]) for component in result["components"]] == [3, 3]
    scores = [standardized[:, item["indices"]] @ item["loadings"] for item in result["components"]]
    assert_allclose(np.transpose(scores), model.transform(X))
    assert '"_' not in path.read_text()


def test_pickle_names_only_estimator_class(X):
    model = FantopePCA().partial_fit(X + 1, covariates=COVARIATES, preprocessing=Preprocessing(1))
    Z = model.solution_.Z
    stored = pickle.dumps(model)
    strings = {value for _, value, _ in pickletools.genops(stored) if isinstance(value, str)}
    assert {value for value in strings if value.startswith("fps_")} == {FantopePCA.__module__}
    assert_array_equal(pickle.loads(stored).solution_.Z, Z)


@pytest.mark.parametrize(
    "feature_groups",
    [
        pd.array(LABELS, dtype="string"),
        pd.Categorical(LABELS, categories=sorted(set(LABELS), reverse=True), ordered=True),
        pd.Series(LABELS),
        pd.Series(LABELS, dtype="category"),
        pd.Series(LABELS, index=[f"g{j}" for j in range(40)]).iloc[::-1],
        pd.Index(LABELS),
        np.array(LABELS),
        np.array(LABELS, np.dtypes.StringDType()),
        {f"g{j}": j // 2 for j in range(40)},
    ],
    ids=lambda value: type(value).__name__,
)
def test_loaded_feature_groups_reproduce_fit(groups, path, feature_groups):
    model = FantopePCA(rho=1, feature_groups=feature_groups).fit(groups)
    refitted = reload_file(model, path).fit(groups)
    assert_array_equal(refitted.components_, model.components_)
    assert_array_equal(refitted.solution_.groups, model.solution_.groups)


@pytest.mark.parametrize(
    "value",
    [
        {1: np.array([[np.nan, -np.inf]]), "a": (np.zeros((0, 3), np.int8), None)},
        {"type": "float", "value": "inf"},
        pd.Series({"a": 0.5}),
        [float("inf"), True, "text"],
    ],
)
def test_json_values_round_trip(value):
    text = json.dumps(encode_value(value), allow_nan=False)
    assert repr(decode_value(json.loads(text))) == repr(value)


def test_transform_output_is_saved(X, path):
    loaded = reload_file(FantopePCA().set_output(transform="pandas").fit(X), path)
    assert isinstance(loaded.transform(X), pd.DataFrame)


def test_empty_model_round_trips(path):
    noise = np.random.default_rng(0).standard_normal((50, 20))
    with pytest.warns(NoiseWarning):
        loaded = reload_file(SparseComponents("auto").fit(noise), path)
    assert loaded.transform(noise).shape == (50, 0)
    assert loaded.score(noise) == 0


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text[: len(text) // 2], "invalid JSON"),
        (lambda text: text.replace("0.", "1.", 1), "has changed since it was saved"),
        (lambda text: text.replace('"mean"', '"means"'), "has changed since it was saved"),
        (lambda text: text.replace('"format_version":2', '"format_version":3'), "newer"),
        (lambda text: "[1, 2]", "not a model file"),
        (lambda text: '{"format_version": 1}', "not a model file"),
    ],
)
def test_corrupt_file_is_rejected(X, path, corrupt, message):
    save(FantopePCA().fit(X), path)
    path.write_text(corrupt(path.read_text()))
    with pytest.raises(ValueError, match=f"model.json.*{message}"):
        load(path)


def test_reformatted_file_loads(X, path):
    save(FantopePCA().fit(X), path)
    text = json.dumps(json.loads(path.read_text()) | {"note": ""}, indent=2)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert load(path).n_features_in_ == 40


def test_invalid_model_leaves_file_intact(path):
    path.write_text("earlier")
    with pytest.raises(NotFittedError):
        save(FantopePCA(), path)
    with pytest.raises(ValueError, match=r"model must be an estimator.*got str"):
        save("model", path)
    assert path.read_text() == "earlier"


def test_failed_write_leaves_file_intact(X, path):
    resource = pytest.importorskip("resource")
    model, limits = FantopePCA().fit(X), resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("earlier")
    with pytest.raises(OSError, match=r"model\.json"):  # noqa: PT012
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            save(model, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="Needs symbolic links and file modes.")
def test_save_preserves_symlink_and_mode(X, path):
    path.touch(0o600)
    (link := path.with_name("link.json")).symlink_to(path)
    save(FantopePCA().fit(X), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).n_features_in_ == 40


def test_partial_fit_is_solved_and_saved_without_accumulator(X, path):
    model = FantopePCA().partial_fit(X)
    loaded = reload_file(model, path)
    assert_array_equal(loaded.transform(X), model.transform(X))
    with pytest.raises(ValueError, match="holds no sums"):
        loaded.partial_fit(X)


def test_scoring_does_not_import_scikit_learn():
    code = (
        "import sys, fps_admm.model.model_file, fps_admm.model.transform\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
