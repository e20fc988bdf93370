"""Per-row arguments: their alignment with X, and the validation of weights and groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from fps_admm import SparseComponents
from fps_admm.data.inputs import LabeledArray
from fps_admm.data.schema import read_training_data

VALUES = np.array([1.0, 2.0, 3.0, 4.0])
LABELED = pd.DataFrame(np.eye(4), index=list("abcd"))


def read_argument(X, name, values):
    return np.ravel(getattr(read_training_data(X, **{name: values})[1], name))


@pytest.mark.parametrize("name", ["covariates", "sample_weight", "groups"])
@pytest.mark.parametrize(
    ("X", "values"),
    [
        (LABELED, pd.Series(VALUES, list("abcd")).iloc[::-1]),
        (LABELED, pd.Series([9, *VALUES], list("zabcd"))),
        (LABELED, pd.Series(VALUES)),
        (LABELED, pd.Series(VALUES, list("wxyz"))),
        (LABELED, VALUES.tolist()),
        (LABELED.set_axis([3, 1, 0, 2]), pd.Series([3.0, 2.0, 4.0, 1.0])),
        (pd.DataFrame(np.eye(4)), pd.Series(VALUES, [7, 0, 3, 5])),
        (np.eye(4), pd.Series(VALUES, [3, 1, 0, 2])),
        (LabeledArray(np.eye(4), annotations=pd.DataFrame({"w": VALUES})), "w"),
    ],
)
def test_rows_align_by_index_if_it_has_every_label_and_else_by_position(name, X, values):
    assert_array_equal(read_argument(X, name, values), VALUES)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_frames_without_an_index_align_by_position(library):
    module = pytest.importorskip(library)
    create_frame = module.DataFrame if library == "polars" else module.table
    X = create_frame({"x": VALUES, "y": VALUES**2})
    assert_array_equal(read_argument(X, "covariates", pd.Series(VALUES, [3, 1, 0, 2])), VALUES)
    shuffled = LABELED.set_axis([3, 1, 0, 2])
    assert_array_equal(read_argument(shuffled, "covariates", create_frame({"x": VALUES})), VALUES)


@pytest.mark.parametrize("name", ["covariates", "sample_weight", "groups"])
@pytest.mark.parametrize(
    ("X", "values", "message"),
    [
        (pd.DataFrame(np.eye(4)), pd.Series(VALUES, [3, 1, 0, 2]), "has a permuted index"),
        (LABELED, pd.Series(VALUES, list("dcbz")), "lacks the label 'a' of X"),
        (LABELED.set_axis(list("aabb")), pd.Series(VALUES, list("abab")), "repeats the label 'a'"),
        (LABELED, VALUES[:3], "has 3 rows, but the data has 4"),
        (LABELED, "w", "must have a value for each of the 4 rows"),
        (LabeledArray(np.eye(4), annotations=LABELED), "w", "names 'w', which is not in obs"),
    ],
)
def test_misaligned_rows_are_rejected(name, X, values, message):
    with pytest.raises(ValueError, match=f"{name} {message}"):
        read_argument(X, name, values)


def test_pipeline_output_with_a_default_index_does_not_reorder_covariates(groups):
    rng = np.random.default_rng(0)
    batch = pd.Series(rng.choice(["a", "b"], 120), index=rng.permutation(120))
    X = groups.to_numpy() + 10 * np.outer(batch == "a", rng.standard_normal(40))
    steps = [("scale", StandardScaler()), ("pca", SparseComponents(1, n_nonzero=4))]
    pipeline = Pipeline(steps).set_output(transform="pandas")
    with pytest.raises(ValueError, match=r"ambiguous.*covariates.reset_index\(drop=True\)"):
        pipeline.fit(X, pca__covariates=batch)
    scores = pipeline.fit_transform(X, pca__covariates=batch.reset_index(drop=True))
    assert_allclose(scores[(batch == "a").to_numpy()].mean(), 0, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("sample_weight", [1, -2, 1, 1], "non-negative number in every row, but is -2 in row 'b'"),
        ("sample_weight", [1, 1, np.inf, 1], "but is inf in row 'c'"),
        ("sample_weight", [np.nan, 1, 1, 1], "but is nan in row 'a'"),
        ("sample_weight", pd.array([1, 1, 1, None]), "but is <NA> in row 'd'"),
        ("sample_weight", np.array([1, 1, 1, "high"], object), "but is 'high' in row 'd'"),
        ("sample_weight", pd.to_timedelta(VALUES), "must be real numbers, got timedelta"),
        ("sample_weight", np.ones((4, 2)), "must be one column, got 2 columns"),
        ("groups", ["m1", "m1", None, "m2"], "sampling unit in every row, but is nan in row 'c'"),
        ("groups", [1, 1, 2, np.inf], "but is inf in row 'd'"),
    ],
)
def test_invalid_weights_and_groups_are_rejected(name, values, message):
    with pytest.raises(ValueError, match=f"^{name} .*{message}"):
        read_argument(LABELED, name, values)


def test_weights_and_groups_follow_row_selection():
    labels = pd.Categorical(["m2", "m1", "m2", "m3"])
    data = read_training_data(LABELED, sample_weight=2, groups=labels)[1][np.array([3, 0, 2])]
    assert data.sample_weight.tolist() == [2, 2, 2]
    assert (data.groups.tolist(), data.group_codes.tolist()) == (["m3", "m2", "m2"], [0, 1, 1])
