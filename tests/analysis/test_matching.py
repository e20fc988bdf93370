"""Alignment of two models' components by variable name."""

import numpy as np
import pytest

from fps_admm import FantopePCA, SparseComponents, match_components


@pytest.fixture
def reference(groups):
    return SparseComponents(2, n_nonzero=[6, 4]).fit(groups)


def test_order_and_sign_are_recovered_across_column_orders(groups, reference):
    X = groups[groups.columns[::-1]].drop(columns="g0").assign(extra=groups["g30"] ** 2 / 100)
    other = FantopePCA(2, rotation="varimax").fit(X)
    other.components_ = other.components_[::-1] * [[-1], [1]]
    table = match_components(reference, other)
    assert table.index.tolist() == ["PC1", "PC2"]
    assert table["component"].tolist() == ["PC2", "PC1"]
    assert table["sign"].tolist() == [1, -1]
    assert (table["congruence"] > 0.95).all()


def test_congruence_is_the_cosine(groups, reference):
    other = SparseComponents(2, n_nonzero=[3, 2]).fit(groups)
    expected = np.vecdot(reference.components_, other.components_)
    assert match_components(reference, other)["congruence"].tolist() == pytest.approx(expected)


def test_component_without_a_match_is_missing(groups, reference):
    table = match_components(reference, SparseComponents(1, n_nonzero=6).fit(groups))
    assert table["component"].isna().tolist() == [False, True]
    assert table.loc["PC2", ["sign", "congruence"]].tolist() == [0, 0]


def test_unrelated_variables_are_rejected(groups, reference):
    with pytest.raises(ValueError, match="only one has names"):
        match_components(reference, SparseComponents(1).fit(groups.to_numpy()))
    with pytest.raises(ValueError, match="no variable name in common"):
        match_components(reference, SparseComponents(1).fit(groups.add_prefix("other_")))
    with pytest.raises(ValueError, match="other must be a fitted estimator"):
        match_components(reference, groups)
