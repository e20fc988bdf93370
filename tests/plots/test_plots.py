import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from fps_admm import (
    FantopePCA,
    FantopePCACV,
    NoiseWarning,
    SparseComponents,
    compute_loading_statistics,
    plots,
    solve_path,
    stability_selection,
)
from fps_admm.formatting import format_percent
from fps_admm.plots.variable_axis import parse_variable_axis

MARKUP_NAMES = ["$\\bad{$", "_hidden", "US$ per $"]


@pytest.fixture
def ax():
    return Figure(dpi=30).subplots()


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_path_plots_leverage(groups, ax):
    path = solve_path(groups.cov().to_numpy(), 2, [2.0, 0.1, 1.0])
    assert plots.plot_path(path, names=groups.columns, n_named=3, ax=ax) is ax
    j = groups.columns.get_loc(get_legend_texts(ax)[0])
    assert_allclose(ax.lines[0].get_xdata(), [0.1, 1, 2])
    assert_allclose(ax.lines[0].get_ydata(), [path[i].leverage[j] for i in (1, 2, 0)])
    assert len(ax.collections[0].get_segments()) == len(path[1].support) - 3


def test_cv_marks_both_selection_rules(groups, ax):
    model = FantopePCACV(n_rhos=5, cv=3).fit(groups)
    curve, best, one_se = plots.plot_cv(model, ax=ax).lines
    assert_allclose(curve.get_ydata(), model.cv_results_["mean_test_score"])
    assert (best.get_xdata()[0], one_se.get_xdata()[0]) == (model.rho_best_, model.rho_1se_)


def test_undefined_variance_ratio_is_omitted(ax):
    model = FantopePCA(1, covariance="precomputed").fit([[0, 2], [2, 0]])
    assert get_legend_texts(plots.plot_loadings(model, ax=ax)) == ["PC1"]


def test_max_variables_is_divided_between_components(groups, ax):
    model = FantopePCA(rho=1).fit(groups)
    plots.plot_loadings(model, max_variables=4, ax=ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    table = model.loadings()
    assert names == [*table["PC1"].nlargest(2).index, *table["PC2"].nlargest(2).index]
    widths = [bar.get_width() for bars in ax.containers for bar in bars]
    assert_allclose(widths, table.loc[names].sum(axis=1))
    assert "4 of 10" in ax.get_xlabel()


def test_projection_matches_tick_order(groups, ax):
    model = FantopePCA(rho=1).fit(groups)
    plots.plot_projection(model, ax=ax)
    order = groups.columns.get_indexer([label.get_text() for label in ax.get_yticklabels()])
    assert_allclose(ax.images[0].get_array(), model.solution_.H[np.ix_(order, order)], atol=1e-15)


def test_scores_are_grouped_by_label(groups, ax):
    model = FantopePCA().set_output(transform="pandas").fit(groups)
    plots.plot_scores(model, groups, ["b", "a", None] * 40, components=(1, 0), ax=ax)
    assert get_legend_texts(ax) == ["a", "b", "(no label)"]
    assert_allclose(ax.collections[0].get_offsets(), model.transform(groups).iloc[1::3, ::-1])
    assert sum(len(points.get_offsets()) for points in ax.collections) == 120


@pytest.mark.parametrize(
    ("labels", "axes_count"), [(np.arange(120.0), 2), (np.arange(120).astype(str), 1)]
)
def test_many_labels_keep_every_point(groups, ax, labels, axes_count):
    plots.plot_scores(FantopePCA(1).fit(groups), groups, labels, ax=ax)
    assert len(ax.figure.axes) == axes_count
    assert sum(len(points.get_offsets()) for points in ax.collections) == 120


def test_names_are_not_typeset_or_hidden(groups):
    X = groups.iloc[:, :3].set_axis(MARKUP_NAMES, axis=1)
    model = FantopePCACV(1, n_rhos=2, cv=2).fit(X)
    axes = Figure(dpi=30).subplots(4)
    assert sorted(get_legend_texts(plots.plot_path(model, ax=axes[0]))) == sorted(MARKUP_NAMES)
    assert get_legend_texts(plots.plot_scores(model, X, MARKUP_NAMES * 40, ax=axes[1])) == sorted(
        MARKUP_NAMES
    )
    plots.plot_loadings(model, ax=axes[2])
    plots.plot_projection(model, ax=axes[3])
    axes[0].figure.savefig(io.BytesIO())  # Raises on the first name, if it is read as mathematics.


def test_invalid_arguments_are_rejected(groups, ax):
    model = FantopePCA().fit(groups)
    with pytest.raises(ValueError, match="FantopePCACV"):
        plots.plot_cv(model, ax=ax)
    with pytest.raises(ValueError, match="solve_path"):
        plots.plot_path(model, ax=ax)
    with pytest.raises(ValueError, match="labels has 2 rows, but the data has 120"):
        plots.plot_scores(model, groups, [1, 2], ax=ax)
    with pytest.raises(ValueError, match="from 0 to 1"):
        plots.plot_scores(model, groups, components=(1, 2), ax=ax)


def test_labels_are_aligned_by_index(groups, ax):
    labels = pd.Series(["a"] * 20 + ["b"] * 100)
    model = FantopePCA().fit(groups)
    plots.plot_scores(model, groups, labels.sample(frac=1, random_state=0), ax=ax)
    assert_allclose(ax.collections[0].get_offsets(), model.transform(groups)[:20])
    plots.plot_scores(model, groups, labels[10:], ax=ax)
    assert get_legend_texts(ax) == ["a", "b", "(no label)"]
    with pytest.raises(ValueError, match="cannot be aligned"):
        plots.plot_scores(model, groups[::-1], labels.set_axis([0, 1] * 60), ax=ax)


@pytest.mark.parametrize("model", [FantopePCA(rho=1), SparseComponents(n_nonzero=4)])
def test_biplot_arrows_end_at_correlations(groups, ax, model):
    plots.plot_biplot(model.fit(groups), groups, max_variables=6, ax=ax)
    (overlay,) = ax.child_axes
    names = [text.get_text() for text in overlay.texts]
    assert len(names) == 6
    expected = np.corrcoef(model.transform(groups).T, groups[names].T)[:2, 2:]
    arrows = overlay.collections[0]
    assert_allclose(np.sort([arrows.U, arrows.V]), np.sort(expected))
    ax.figure.savefig(io.BytesIO())


def test_plots_are_importable_by_name():
    from fps_admm.plots import plot_path

    assert plot_path is plots.plot_path


def test_labels_give_adjusted_variance(wine, ax):
    model = SparseComponents(2, n_nonzero=4, standardize=True).fit(wine)
    adjusted, unadjusted = model.adjusted_variance_ratio_[1], model.explained_variance_ratio_[1]
    assert f"{adjusted:.1%}" != f"{unadjusted:.1%}"
    assert plots.plot_scores(model, wine, ax=ax).get_ylabel() == f"PC2 ({adjusted:.1%})"


@pytest.mark.parametrize(
    ("ratio", "expected"), [(0.123, "12.3%"), (0.00034, "0.034%"), (3e-8, "<0.001%"), (0, "0%")]
)
def test_small_ratios_keep_significant_digits(ratio, expected):
    assert format_percent(ratio) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("900nm 902nm 904nm 950nm", [900, 902, 904, 950]),
        ("X900 X902 X904 X906", [900, 902, 904, 906]),
        ("400 401 402", [400, 401, 402]),
        ("4000.5cm-1 3998.1cm-1 3990cm-1", [4000.5, 3998.1, 3990]),
        ("-0.2 -0.1 0 0.1", [-0.2, -0.1, 0, 0.1]),
        ("x0 x1 x2 x3", None),
        ("0 1 2 3", None),
        ("Q11 Q12 Q13 Q15", None),
        ("rs12 rs507 rs9000 rs9100", None),
        ("12 507 9000 9100", None),
        ("900nm 904nm 902nm", None),
        ("900nm 902nm 904nm octane", None),
        ("A1 B3 C5", None),
    ],
)
def test_coordinates_are_distinguished_from_identifiers(names, expected):
    axis = parse_variable_axis(names.split())
    assert (axis and list(axis.coordinates)) == expected


def test_loadings_use_wavelength_axis(groups, ax):
    wavelengths = 900 + 2 * np.arange(40)
    model = FantopePCA(rho=1).fit(groups.set_axis([f"{nm}nm" for nm in wavelengths], axis=1))
    plots.plot_loadings(model, ax=ax)
    assert ax.get_xlabel() == "nm"
    for line, loadings in zip(ax.lines[:2], model.components_, strict=True):
        assert_allclose(line.get_xydata().T, [wavelengths, loadings])
    assert plots.plot_loadings(model, kind="bar", ax=Figure().subplots()).containers


def test_component_panels_show_largest_loadings_and_stability(groups):
    X = groups.add_prefix("$_")
    model = SparseComponents(2, n_nonzero=[6, 3]).fit(X)
    table = stability_selection(model, X, by_component=True, n_subsamples=2)
    figure = plots.plot_components(model, max_variables=4, stability=table, figure=Figure())
    figure.draw_without_rendering()
    for ax, (name, loadings) in zip(figure.axes, model.loadings().items(), strict=True):
        largest = loadings[loadings != 0].abs().nlargest(4).index
        assert [label.get_text() for label in ax.get_yticklabels()] == list(largest)
        assert_allclose([bar.get_width() for bar in ax.patches], loadings[largest])
        assert [text.get_text() for text in ax.texts] == [f"{x:.0%}" for x in table[name][largest]]
    assert figure.axes[0].get_title("left").endswith("4 of 6")
    with pytest.raises(ValueError, match="by_component=True"):
        plots.plot_components(model, stability=table["any"])


def test_only_significant_components_exceed_shuffled_band(groups, ax):
    with pytest.warns(NoiseWarning):
        model = SparseComponents(3).fit(groups)
    significant, insignificant, _ = plots.plot_strengths(model, groups, n_shuffles=3, ax=ax).lines
    band = ax.patches[0]
    assert list(significant.get_xdata()) == [1, 2]
    assert list(insignificant.get_xdata()) == [3]
    assert 0 < band.get_y() < band.get_y() + band.get_height() < 1 < significant.get_ydata().min()


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_model_without_components_has_only_strength_plot(groups, ax):
    noise = groups.iloc[:, 10:]
    model = SparseComponents("auto").fit(noise)
    assert len(plots.plot_strengths(model, noise, ax=ax).lines) == 1
    with pytest.raises(ValueError, match="no components"):
        plots.plot_components(model)


def test_component_panels_show_intervals(groups):
    model = SparseComponents(2, n_nonzero=[6, 3]).fit(groups)
    table = compute_loading_statistics(model, groups, n_resamples=20)
    ax = plots.plot_components(model, statistics=table[::-1], figure=Figure()).axes[1]
    names = [label.get_text() for label in ax.get_yticklabels()]
    expected = table[table["component"] == "PC2"].set_index("feature").loc[names]
    assert_allclose([bar.get_width() for bar in ax.patches], expected["correlation"])
    limits = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    assert_allclose(limits, expected[["ci_lower", "ci_upper"]])
    with pytest.raises(ValueError, match="compute_loading_statistics"):
        plots.plot_components(model, statistics=table[:5], figure=Figure())


def test_association_heat_map_centers_auc_and_keeps_significant_rows(ax):
    records = [
        ("PC1", "$type", "B", 0.9, 0.001),
        ("PC1", "$type", "T", 0.52, 0.9),
        ("PC1", "age", None, 0.1, 0.5),
        ("PC2", "$type", "B", 0.5, 1.0),
        ("PC2", "$type", "T", 0.45, 0.8),
        ("PC2", "age", None, -0.7, 0.01),
    ]
    table = pd.DataFrame(records, columns=["component", "label", "level", "effect_size", "q_value"])
    plots.plot_label_associations(table, max_rows=2, ax=ax)
    assert_allclose(ax.images[0].get_array(), [[0.8, 0], [0.1, -0.7]])
    assert [text.get_text() for text in ax.texts] == ["0.90*", "0.50", "0.10", "-0.70*"]
    assert [text.get_text() for text in ax.get_yticklabels()] == ["$type: B", "age (correlation)"]
    assert "2 of 3 rows" in ax.get_xlabel()
