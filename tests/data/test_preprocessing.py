import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fps_admm
from fps_admm import FantopePCA, Preprocessing, SparseComponents
from fps_admm.data.schema import read_training_data

CONVERTERS = [np.asarray, sparse.csr_array, sparse.csc_matrix]


@pytest.fixture
def counts(groups):
    counts = np.floor(3 * np.exp((groups - groups.mean()).to_numpy() / 2))
    counts[5], counts[6, 20] = 0, np.nan
    return counts


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
@pytest.mark.parametrize("convert", CONVERTERS)
def test_row_totals_and_logarithms_are_part_of_the_model(counts, convert):
    logged = np.log1p(100 * counts / np.maximum(np.nansum(counts, axis=1, keepdims=True), 1))
    model, X = SparseComponents(n_nonzero=4), convert(counts.copy())
    expected = model.fit_transform(logged)
    assert_allclose(model.fit_transform(X, preprocessing=Preprocessing(100, "log1p")), expected)
    assert len(model.required_features()) == 40
    assert_array_equal(sparse.csr_array(X).toarray(), counts)


@pytest.mark.parametrize("convert", CONVERTERS)
def test_dataset_keeps_the_original_row_totals(counts, convert):
    data = read_training_data(convert(counts), preprocessing=Preprocessing(100, "log1p"))[1]
    assert_array_equal(data.row_totals, np.nansum(counts, axis=1))


@pytest.mark.parametrize("convert", CONVERTERS)
def test_centered_log_ratio_matches_its_definition(convert):
    X = np.array([[1, 4, 16], [0, 2, 32], [np.nan, 1, 16], [0, 0, 0], [np.nan] * 3])
    expected = np.log(2) * np.array([[-2, 0, 2], [-2, -1, 3], [np.nan, -2, 2], [0, 0, 0], X[4]])
    assert_allclose(Preprocessing(log="clr")(convert(X)), expected, atol=1e-14)
    proportions = Preprocessing(row_total=1)(convert(X))
    assert_allclose(Preprocessing(log="clr")(proportions), expected, atol=1e-14)


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_saved_model_repeats_the_centered_log_ratio(counts, tmp_path):
    steps, model = Preprocessing(log="clr"), SparseComponents(n_nonzero=4)
    expected = model.fit_transform(steps(counts))
    fps_admm.save(model.fit(counts, preprocessing=steps), tmp_path / "model.json")
    loaded = fps_admm.load(tmp_path / "model.json")
    assert_allclose(loaded.transform(7 * counts), expected, atol=1e-10)
    assert len(loaded.required_features()) == 40


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("steps", "value", "message"),
    [
        (Preprocessing(log="log"), 0, "above 0, but column 1 is 0 in row 2. If zeros are counts"),
        (Preprocessing(log="log1p"), -1, "above -1, but column 1 is -1 in row 2"),
        (Preprocessing(log="clr"), -1, "log='clr' needs values of 0 or more, but column 1 is -1"),
        (Preprocessing(row_total=1), -0.5, "0 or more, but column 1 is -0.5 in row 2"),
    ],
)
def test_value_outside_the_domain_is_located(convert, steps, value, message):
    X = np.arange(1.0, 13).reshape(4, 3)
    X[2, 1] = value
    with pytest.raises(ValueError, match=message):
        FantopePCA().fit(convert(X), preprocessing=steps)
