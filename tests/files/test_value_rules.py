"""Rules on the values: missing-value codes, empty cells in counts, and distances."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist, squareform

from fps_admm.files import Table
from fps_admm.files.options import ReadOptions
from fps_admm.files.rules.missing_codes import check_missing_codes


def name_values(values):
    return pd.DataFrame(values, dtype=float).add_prefix("s", axis=0).add_prefix("v")


@pytest.mark.parametrize(
    ("low", "high", "codes", "cell_count"),
    [
        (1, 5, [-99], 1),
        (1, 5, [999], 1),
        (1, 5, [99], 3),
        (1, 5, [-9], 2),
        (1, 5, [9], 2),
        (1, 7, [9], 6),
        (1, 5, [-1], 6),
        (1, 4, [7, 8, 9], 12),
        (1, 5, [-1, -2, -3], 12),
        (0, 3, [-1], 9),
        (0, 1, [9], 4),
        (0, 10, [77, 88], 8),
        (-2, 2, [9], 5),
        (1, 4, [6], 12),
        (1, 5, [90], 12),
        (0, 100, [-1], 12),
    ],
)
def test_code_beside_scale_raises(read_frame, follow_advice, rng, low, high, codes, cell_count):
    values = rng.integers(low, high + 1, (50, 8)).astype(float)
    values.flat[rng.choice(400, cell_count, replace=False)] = np.resize(codes, cell_count)
    table = follow_advice(read_frame, name_values(values), "--missing")
    assert_array_equal(table.values, np.where(np.isin(values, codes), np.nan, values))
    assert_array_equal(read_frame(name_values(values), not_missing=codes).values, values)


@pytest.mark.parametrize(("low", "high", "code"), [(1, 5, 9), (1, 7, 9), (1, 5, -1), (0, 4, -1)])
def test_code_is_found_where_items_do_not_reach_ends_of_scale(rng, low, high, code):
    for _ in range(10):
        positions = rng.normal(0.5, 0.1, 12) + rng.normal(0, 0.25, (40, 12))
        values = np.clip(np.round(low + (high - low) * positions), low, high)
        values.flat[rng.choice(values.size, 10, replace=False)] = code
        with pytest.raises(ValueError, match=f"--missing {code} "):
            check_missing_codes(Table(values, list("abcdefghijkl")), ReadOptions())


def test_negative_code_differs_from_floor_of_logarithm(read, rng):
    concentrations = name_values(rng.lognormal(3, 1, (40, 6)).round(2))
    with pytest.raises(ValueError, match="--missing -1"):
        read(concentrations.mask(rng.random((40, 6)) < 0.05, -1).to_csv())
    logs = name_values(np.log2(rng.lognormal(4, 4, (80, 6)).round() + 0.5))
    assert (read(logs.to_csv()).values == -1).sum() > 20


def test_code_is_found_beside_demographics(read, rng):
    frame = name_values(rng.integers(1, 6, (80, 6))).assign(
        age=rng.integers(18, 80, 80), kids=rng.poisson(2, 80)
    )
    frame.iloc[::9, 2] = 9
    with pytest.raises(ValueError, match=r"'v2' run from 1 to 5.*--missing 9"):
        read(frame.to_csv())


@pytest.mark.parametrize(("low", "high"), [(1, 9), (0, 10), (-1, 1), (-1, 2), (-3, 3)])
def test_end_of_scale_is_not_a_code(read, rng, low, high):
    values = rng.integers(low, high + 1, (15, 12))
    assert_array_equal(read(name_values(values).to_csv()).values, values)


@pytest.mark.parametrize("seed", range(3))
def test_chance_maximum_at_code_passes(seed):
    rng = np.random.default_rng(seed)
    values = (rng.lognormal(1, 2, (30, 8000)) * (rng.random((30, 8000)) < 0.3)).round(1)
    assert np.isin(values.max(axis=0), [97, 98, 99, 99.9]).any()
    check_missing_codes(Table(values, [f"v{j}" for j in range(8000)]), ReadOptions())


ZERO_INFLATED = {
    "species counts": lambda rng: rng.negative_binomial(0.5, 0.1, (25, 15)),
    "presences": lambda rng: (rng.random((25, 15)) < 0.3).astype(int),
    "small counts": lambda rng: rng.poisson(rng.uniform(0.3, 2, 15), (25, 15)),
    "presence and depth": lambda rng: rng.poisson(60, (25, 15)) * (rng.random((25, 15)) < 0.7),
    "percentages": lambda rng: np.array(
        [rng.permutation([*rng.dirichlet(np.full(11, 5)) * 100, 0, 0, 0, 0]) for _ in range(25)]
    ).round(2),
}


@pytest.mark.parametrize("draw", ZERO_INFLATED.values(), ids=ZERO_INFLATED)
def test_blank_counts_raise(read_frame, follow_advice, rng, draw):
    values = draw(rng)
    frame = name_values(values).replace(0, np.nan)
    assert_array_equal(follow_advice(read_frame, frame, "--fill-missing 0").values, values)
    assert_array_equal(read_frame(frame, fill_missing=np.nan).values, frame)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(1, 6, (40, 10)),
        lambda rng: rng.choice([1, 2, 3, 4], (40, 10), p=[0.5, 0.3, 0.13, 0.07]),
        lambda rng: rng.poisson(3, (40, 10)),
        lambda rng: rng.lognormal(15, 1, (40, 10)).round(),
        lambda rng: rng.lognormal(2, 1, (40, 10)).round(2),
    ],
    ids=["ratings", "skewed ratings", "counts with zeros", "intensities", "concentrations"],
)
def test_other_blanks_stay_missing(read_frame, rng, draw):
    frame = name_values(draw(rng)).mask(rng.random((40, 10)) < 0.25)
    assert_array_equal(read_frame(frame).values, frame)


@pytest.mark.parametrize("matrix", [False, True])
@pytest.mark.parametrize(
    "form", ["full", "unnamed", "lower", "upper", "zero-filled", "no diagonal"]
)
def test_distance_matrix_raises(read, rng, form, matrix):
    names = list("abcdefg")
    frame = pd.DataFrame(squareform(pdist(rng.normal(size=(7, 5)))).round(3), names, names)
    is_lower = np.tri(7, dtype=bool)
    text = {
        "full": frame.to_csv(),
        "unnamed": frame.to_csv(header=False, index=False),
        "lower": frame.where(is_lower).to_csv(),
        "upper": frame.where(is_lower.T).to_csv(),
        "zero-filled": frame.where(is_lower, 0).to_csv(),
        "no diagonal": frame.mask(is_lower.T).to_csv(),
    }[form]
    with pytest.raises(ValueError, match="holds distances"):
        read(text, matrix=matrix)
