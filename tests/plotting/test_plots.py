"""What the plots draw, read back from their axes, and the comparison table."""

from math import inf

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ivpoly as iv

RESPONSES = pd.DataFrame({"Y": [0, 1], "count": [700, 300]})
MARKUP_LABELS = ["<b>", r"$\oops{$", "_first"]  # The second would fail to draw as mathematics.


def make_survey_model(*assume):
    return iv.Model("X -> Y", hidden={"X": [0, 1]}, assume=assume)


def compute_bounds(*assume, target="E[X]"):
    return make_survey_model(*assume).bounds(target, RESPONSES, counts="count")


def get_bars(ax, name):
    """Return each bar as (y, left, right)."""
    segments = [
        segment
        for collection in ax.collections
        if collection.get_label() == name
        for segment in collection.get_segments()
    ]
    return np.reshape([(segment[0, 1], *segment[:, 0]) for segment in segments], (-1, 3))


def contains_point(ax, name, point):
    return any(
        p.contains_point(point)
        for collection in ax.collections
        if collection.get_label() == name
        for p in collection.get_paths()
    )


def render_pixels(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[..., :3]


def is_greyscale(ax):
    return not np.ptp(render_pixels(ax), axis=2).any()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_bars_match_bounds_and_interval():
    result, ax = compute_bounds("P(X != Y) <= 0.1"), plt.subplots()[1]
    assert result.plot(ax, alpha=0.1) is ax
    interval = result.conf_int(0.1)
    assert np.allclose(get_bars(ax, "_bounds"), [(0, 0.2, 0.4)])
    assert np.allclose(get_bars(ax, "_interval"), [(0, interval.lower, interval.upper)])
    assert get_legend_labels(ax) == ["bounds", "90% interval (finite-sample)"]
    assert is_greyscale(ax)


def test_union_keeps_gap_and_marks_infinite_endpoints():
    ax = compute_bounds("P(X != Y) <= 0.1", target="1 / (E[X] - 0.3)").plot(alpha=None)
    left, right = ax.get_xlim()
    assert np.allclose(get_bars(ax, "_bounds"), [(0, left, -10), (0, 10, right)])
    assert {"<", ">"} <= {line.get_marker() for line in ax.lines}


def test_projected_results_are_marked_and_incompatible_results_draw_no_bounds():
    results = {"near": compute_bounds("X = Y", "E[X] >= 0.31"), "far": compute_bounds("X = Y", "E[X] >= 0.9")}
    table = iv.compare(results)
    ax = table.plot()
    assert get_bars(ax, "_bounds")[:, 0].tolist() == [0]
    assert get_bars(ax, "_interval")[:, 0].tolist() == [0]
    assert [text.get_text() for text in ax.texts] == ["projected", "incompatible, model rejected"]
    assert "model rejected" in repr(table)
    assert table.to_frame()["lower"].isna().tolist() == [False, True]


def test_labels_are_literal_text():
    data = pd.concat([RESPONSES.assign(site=site) for site in MARKUP_LABELS])
    result = make_survey_model("X = Y").bounds("E[X]", data, counts="count", strata="site")
    table = iv.compare(dict.fromkeys(MARKUP_LABELS, result), alpha=None)
    labelled = iv.Model("X -> site").sweep("P(site = s)", data.assign(X=0), counts="count", params={"s": MARKUP_LABELS})
    for ax in (result.plot(alpha=None), table.plot(), labelled.plot()):
        assert set(MARKUP_LABELS) <= {label.get_text().removeprefix("s = ") for label in ax.get_yticklabels()}
        assert is_greyscale(ax)
    assert "&lt;b&gt;" in table._repr_html_()
    assert "<b>" not in table._repr_html_() + labelled._repr_html_()


def test_many_strata_are_sorted_and_condensed():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.repeat(range(100), 2), "Y": [0, 1] * 100, "count": rng.integers(5, 50, 200)})
    result = make_survey_model("P(X != Y) <= 0.05").bounds("E[X]", data, counts="count", strata="site")
    ax = result.plot(alpha=None)
    expected = [(result.lower, result.upper), *sorted((part.lower, part.upper) for part in result.strata.values())]
    assert np.allclose(get_bars(ax, "_bounds")[:, 1:], expected)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["all strata", "100 strata, sorted"]


def test_comparison_frame_matches_results():
    results = {
        "none": compute_bounds(),
        "some": compute_bounds("P(X != Y) <= 0.1"),
        "odd": compute_bounds(target="1 / (E[X] - 0.5)"),
    }
    table = iv.compare(results, alpha=0.1, method="kl")
    frame, interval = table.to_frame(), results["some"].conf_int(0.1, "kl")
    assert frame["width"].tolist() == pytest.approx([1, 0.2, inf])
    assert frame.loc["some", ["ci_lower", "ci_upper"]].tolist() == [interval.lower, interval.upper]
    assert np.allclose(frame.loc["odd", "pieces"], [(-inf, -2), (2, inf)])
    assert all(result.target in repr(table) for result in results.values())


def test_weights_get_no_interval():
    result = make_survey_model().bounds("E[X]", RESPONSES.assign(count=[0.7, 0.3]), counts="count")
    assert "ci_lower" not in iv.compare({"weighted": result}).to_frame()
    assert get_legend_labels(result.plot()) == ["bounds"]


@pytest.mark.parametrize("results", [{}, [1], {"a": make_survey_model()}, None])
def test_compare_rejects_invalid_results(results):
    with pytest.raises(iv.IvpolyError, match="result"):
        iv.compare(results)


def test_band_omits_gaps_and_incompatible_ranges():
    model, ax = make_survey_model("P(X != Y) <= eps"), plt.subplots()[1]
    sweep = model.sweep("1 / (E[X] - 0.5)", RESPONSES, counts="count", params={"eps": [0.3, -0.2, 0.1, -0.1, 0.4]})
    assert sweep.plot(ax) is ax
    assert all(contains_point(ax, "_bounds", point) for point in [(0.1, -5), (0.35, -5), (0.35, 11)])
    assert not any(contains_point(ax, "_bounds", point) for point in [(-0.1, -5), (0.1, 5), (0.35, 0)])
    (hatched,) = ax.patches
    assert (hatched.get_label(), hatched.get_x(), hatched.get_width()) == ("incompatible", -0.2, pytest.approx(0.2))
    assert {"v", "^"} <= {line.get_marker() for line in ax.lines}
    assert is_greyscale(ax)


@pytest.mark.parametrize("underreport", [[0, 0.2, 0.4], [0.4, 0.2, 0], [0.2, 0.4, 0, 0.2]])
def test_heat_map_cells_match_grid_values(underreport):
    model = make_survey_model("P(X > Y) <= underreport", "P(X < Y) >= overreport")
    sweep = model.sweep(
        "E[X]", RESPONSES, counts="count", params={"underreport": underreport, "overreport": [0, 0.2, 0.4]}
    )
    ax = sweep.plot(value=0.5)
    mesh = ax.collections[0]
    x_values = [0.4, 0.2, 0] if mesh.get_coordinates()[0, 0, 0] else [0, 0.2, 0.4]
    assert np.allclose(mesh.get_array()[:2], np.add.outer([0.3, 0.1], x_values))
    assert contains_point(ax, "incompatible", (0.2, 0.35))
    assert not contains_point(ax, "incompatible", (0.2, 0.25))
    assert get_legend_labels(ax) == ["incompatible", "upper bound = 0.5"]
    assert is_greyscale(ax)
    with pytest.raises(iv.IvpolyError, match="show"):
        sweep.plot(show="ci_lower")


@pytest.mark.parametrize(
    "params",
    [
        {"a": [-2, -1], "b": [-2, -1]},
        {"a": [-2, -1], "b": -1},
        {"a": [2, 3], "b": [2, 3]},
        {"a": [0.1], "b": [0.1]},
        {"a": [0.1], "b": [0.1, 0.2]},
    ],
)
def test_degenerate_sweeps_render(params):
    sweep = make_survey_model("P(X != Y) <= a + b").sweep("E[X]", RESPONSES, counts="count", params=params, alpha=0.05)
    assert is_greyscale(sweep.plot(value=0.5))


def test_plot_rejects_three_parameters():
    sweep = make_survey_model("P(X != Y) <= a + b + c").sweep(
        "E[X]", RESPONSES, counts="count", params=dict.fromkeys("abc", (0, 1))
    )
    with pytest.raises(iv.IvpolyError, match="one or two"):
        sweep.plot()
