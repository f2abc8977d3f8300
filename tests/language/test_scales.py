"""Labels are averaged only by stated scores, and variables on different scales are never combined."""

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv

LABELS = ["never", "rarely", "weekly"]
SCORES = {"never": 0, "rarely": 1, "weekly": 10}
FRAME = pd.DataFrame({"X": ["never", "rarely", "weekly", "weekly"], "Y": ["never", "weekly", "weekly", "weekly"]})
ORDERED = FRAME.astype(pd.CategoricalDtype(LABELS, ordered=True))


def compute_bounds(target, frame=FRAME, **model_options):
    return iv.Model("X -> Y; X <-> Y", **model_options).bounds(target, frame)


@pytest.mark.parametrize("target", ["E[Y]", "E[Y - X]", "P(abs(Y - X) <= 1)", 'E[Y | X = "never"]'])
def test_order_from_the_data_gives_no_scores(target):
    with pytest.raises(iv.IvpolyError, match=r"no numeric scores.*levels="):
        compute_bounds(target, ORDERED)


@pytest.mark.parametrize(("target", "expected"), [('P(Y >= "rarely")', 0.75), ("P(Y > X)", 0.25)])
def test_order_from_the_data_allows_comparisons(target, expected):
    assert np.allclose(compute_bounds(target, ORDERED, assume=["increasing(X, Y)"]).pieces, expected)


@pytest.mark.parametrize(
    "levels",
    [
        {"X": LABELS, "Y": LABELS[::-1]},
        {"X": LABELS, "Y": [*LABELS, "daily"]},
        {"X": LABELS, "Y": SCORES},
        {"X": SCORES | {"weekly": 4}, "Y": SCORES},
    ],
)
@pytest.mark.parametrize(
    ("target", "assume"),
    [
        *(
            (text, [])
            for text in ["E[X - Y]", "E[X] - E[Y]", "E[2 * X - Y]", "E[abs(X - Y)]", "P(2 * X <= Y)", "P(X < Y)"]
        ),
        *(("E[X]", [text]) for text in ["E[X] <= E[Y]", "X <= Y", "symmetric_errors(X, Y)", "tapering_errors(X, Y)"]),
    ],
)
def test_different_scales_raise(levels, target, assume):
    with pytest.raises(iv.IvpolyError, match="labels or scores differ"):
        compute_bounds(target, levels=levels, assume=assume)


@pytest.mark.parametrize("target", ["E[X] / E[Y]", "E[X * Y]"])
def test_products_of_different_label_lists_raise(target):
    with pytest.raises(iv.IvpolyError, match="labels or scores differ"):
        compute_bounds(target, levels={"X": LABELS, "Y": LABELS[::-1]})


@pytest.mark.parametrize(
    ("target", "levels", "expected"),
    [
        ("E[Y] - E[X]", {"X": LABELS, "Y": LABELS}, 0.25),
        ("E[Y - X]", {"X": SCORES, "Y": SCORES | {"daily": 30}}, 2.25),
        ("P(Y > 2)", {"Y": SCORES}, 0.75),
        ('E[Y * (X = "weekly")]', {"X": LABELS[::-1], "Y": LABELS}, 1),
        ("P(X != Y)", {"X": LABELS[::-1], "Y": LABELS}, 0.25),
    ],
)
def test_compatible_scales_are_combined(target, levels, expected):
    assert np.allclose(compute_bounds(target, levels=levels).pieces, expected)


def test_numeric_variable_combines_with_scores_and_weights_a_label_list():
    frame = FRAME.assign(X=[0, 0, 1, 1])
    assert np.allclose(compute_bounds("E[Y - X]", frame, levels={"Y": SCORES}).pieces, 7)
    assert np.allclose(compute_bounds("E[Y * X] / E[X]", frame, levels={"Y": LABELS}).pieces, 2)
    with pytest.raises(iv.IvpolyError, match="labels or scores differ"):
        compute_bounds("E[Y] - E[X]", frame, levels={"Y": LABELS})


def build_labelled_column(codes, labels):
    """The ordered Categorical that `pd.read_stata` returns for `codes` with these value labels."""
    values = pd.Categorical(codes, ordered=True)
    return values.rename_categories([labels.get(code, code) for code in values.categories])


def test_partly_labelled_column_is_averaged_only_with_stated_scores():
    frame = pd.DataFrame({"y": build_labelled_column([0, 5, 5, 8, 10, 10], {0: "worst", 10: "best"})})
    for levels in ({}, {"y": ["worst", 5, 8, "best"]}):
        with pytest.raises(iv.IvpolyError, match="no numeric scores"):
            iv.Model("y", levels=levels).bounds("E[y]", frame)
    model = iv.Model("y", levels={"y": {"worst": 0, 5: 5, 8: 8, "best": 10}})
    assert np.allclose(model.bounds("E[y]", frame).pieces, 38 / 6)
    assert np.allclose(iv.Model("y").bounds("P(y >= 8)", frame).pieces, 0.5)


def test_nonresponse_label_does_not_reverse_binary_effect():
    labels = {1: "Yes", 2: "No", 7: "Refused"}
    frame = pd.DataFrame(
        {"X": [0, 0, 1, 1, 1], "Y": build_labelled_column([1, 2, 1, 2, 7], labels), "count": [800, 1200, 1200, 800, 1]}
    )
    model, effect = iv.Model("X -> Y"), "E[Y(X=1) - Y(X=0)]"
    with pytest.raises(iv.IvpolyError, match="Refused"):
        model.bounds(effect, frame, counts="count")
    recoded = frame.assign(Y=frame.Y.cat.remove_categories("Refused"))
    result = model.bounds(effect, recoded, counts="count", missing="bound")
    assert np.allclose(result.pieces, [(1200 / 2001 - 0.4, 1201 / 2001 - 0.4)])
