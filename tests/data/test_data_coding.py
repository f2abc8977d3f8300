"""Each way of coding a data set gives its true effect through `Model`, or an error whose remedy gives it."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ivpoly as iv

EFFECT = "E[Y(Z=1) - Y(Z=0)]"
TRIAL = iv.Model("Z -> Y")


def expand_cells(columns, cells):
    """One row per unit, from cells whose last field is the count."""
    return pd.DataFrame([cell[:-1] for cell in cells for _ in range(cell[-1])], columns=columns)


def round_trip_stata(frame, labels, **options):
    file = io.BytesIO()
    frame.to_stata(file, write_index=False, value_labels={"Y": labels})
    return pd.read_stata(io.BytesIO(file.getvalue()), **options)


def assert_bounds(result, lower, upper=None):
    assert (result.lower, result.upper) == pytest.approx((lower, lower if upper is None else upper), abs=1e-9)


def test_mean_of_partly_labelled_scale_uses_its_numbers():
    frame, labels = pd.DataFrame({"Z": [0, 1] * 3, "Y": [0, 5, 5, 8, 10, 10]}), {0: "Worst", 10: "Best"}
    labelled = round_trip_stata(frame, labels)
    with pytest.raises(iv.IvpolyError, match="levels"):
        TRIAL.bounds("E[Y]", labelled)
    assert_bounds(TRIAL.bounds("P(Y > 5)", labelled), 3 / 6)
    assert_bounds(TRIAL.bounds("E[Y]", round_trip_stata(frame, labels, convert_categoricals=False)), 38 / 6)
    scored = iv.Model("Z -> Y", levels={"Y": {"Worst": 0, 5: 5, 8: 8, "Best": 10}})
    assert_bounds(scored.bounds("E[Y]", labelled), 38 / 6)


@pytest.mark.parametrize(
    ("levels", "effect"), [(["never", "monthly", "weekly"], 1), ({"never": 0, "monthly": 1, "weekly": 4}, 2)]
)
def test_ordered_labels_need_stated_scores(levels, effect):
    responses = pd.Categorical(["never", "monthly", "monthly", "weekly"], list(levels), ordered=True)
    frame = pd.DataFrame({"Z": [0, 0, 1, 1], "Y": responses})
    with pytest.raises(iv.IvpolyError, match="levels"):
        TRIAL.bounds(EFFECT, frame)
    assert_bounds(iv.Model("Z -> Y", levels={"Y": levels}).bounds(EFFECT, frame), effect)


def test_one_refused_answer_does_not_reverse_the_effect():
    cells = [(0, 1, 800), (0, 2, 1200), (1, 1, 1200), (1, 2, 800), (1, 7, 1)]
    frame = round_trip_stata(expand_cells(["Z", "Y"], cells), {1: "Yes", 2: "No", 7: "Refused"})
    with pytest.raises(iv.IvpolyError, match=r"holds 'Refused'.*NaN.*levels="):
        TRIAL.bounds(EFFECT, frame)
    assert_bounds(TRIAL.bounds(EFFECT, frame[frame["Y"] != "Refused"]), 0.2)
    recoded = frame.assign(Y=frame["Y"].mask(frame["Y"].isin(["Refused"])))
    assert_bounds(TRIAL.bounds(EFFECT, recoded, missing="drop"), 0.2)
    assert_bounds(TRIAL.bounds(EFFECT, recoded, missing="bound"), 1200 / 2001 - 0.4, 1201 / 2001 - 0.4)


def test_numeric_missing_code_is_not_averaged():
    frame = expand_cells(["Z", "Y"], [(0, 0, 60), (0, 1, 40), (1, 0, 39), (1, 1, 60), (1, -99, 1)])
    with pytest.raises(iv.IvpolyError, match=r"holds -99.*NaN.*levels="):
        TRIAL.bounds(EFFECT, frame)
    assert_bounds(TRIAL.bounds(EFFECT, frame.replace(-99, np.nan), missing="bound"), 0.2, 0.21)
    assert_bounds(iv.Model("Z -> Y", levels={"Y": [-99, 0, 1]}).bounds(EFFECT, frame), -0.79)


def make_confounded_cells(first_stratum, second_stratum):
    """No effect in either stratum, and a crude risk difference of 0.36."""
    first = [(first_stratum, *cell) for cell in [(0, 0, 64), (0, 1, 16), (1, 0, 16), (1, 1, 4)]]
    second = [(second_stratum, *cell) for cell in [(0, 0, 4), (0, 1, 16), (1, 0, 16), (1, 1, 64)]]
    return first + second


@pytest.mark.parametrize("spellings", [["AA", "Aa"], ["250.1", "250.10"]])
@pytest.mark.parametrize(("graph", "options"), [("Z -> Y", {"strata": "C"}), ("C -> Z -> Y; C -> Y", {})])
def test_similar_spellings_stay_separate_strata(spellings, graph, options):
    frame = expand_cells(["C", "Z", "Y"], make_confounded_cells(*spellings))
    with pytest.raises(iv.IvpolyError, match="ambiguous"):
        iv.Model(graph).bounds(EFFECT, frame, **options)
    assert_bounds(iv.Model(graph, levels={"C": spellings}).bounds(EFFECT, frame, **options), 0)
    assert_bounds(iv.Model(graph, levels={"C": spellings[:1]}).bounds(EFFECT, frame, **options), 0.36)


def test_large_nullable_integers_stay_separate_strata():
    cells = [*make_confounded_cells(2**60, 2**60 + 1), (None, 0, 0, 1)]
    frame = pl.DataFrame(cells, schema=["C", "Z", "Y", "count"], orient="row")
    assert_bounds(TRIAL.bounds(EFFECT, frame, counts="count", strata="C", missing="drop"), 0)


def test_group_sizes_are_not_read_as_units():
    arms = [(0, 0, 60), (0, 1, 40), (1, 0, 40), (1, 1, 60)]
    units = expand_cells(["site", "Z", "Y"], [(site, *cell) for site in "ab" for cell in arms])
    cells = units.groupby(["site", "Z", "Y"], as_index=False).size()
    with pytest.raises(iv.IvpolyError, match="Pass counts='size'"):
        TRIAL.bounds(EFFECT, cells)
    result = TRIAL.bounds(EFFECT, cells, counts="size")
    assert_bounds(result, 0.2)
    assert result.n == 400
    assert tuple(result.conf_int()) == tuple(TRIAL.bounds(EFFECT, units).conf_int())


@pytest.mark.parametrize("name", ["perwt", "n"])
def test_integer_weights_give_the_weighted_effect_and_no_interval(name):
    rng = np.random.default_rng(0)
    survey = pd.DataFrame({"Z": [0, 1] * 100, "Y": rng.integers(2, size=200), name: rng.integers(1000, 9000, 200)})
    means = [np.average(arm["Y"], weights=arm[name]) for _, arm in survey.groupby("Z")]
    result = TRIAL.bounds(EFFECT, survey, counts=name)
    assert_bounds(result, means[1] - means[0])
    with pytest.raises(iv.IvpolyError, match=r"weights=.*groupby"):
        result.conf_int()


@pytest.mark.parametrize("convert", [pd.Series, lambda bins: bins.astype(str)])
def test_effect_on_bins_is_on_the_original_scale(convert):
    frame = pd.DataFrame({"Z": [0, 0, 1, 1], "Y": convert(pd.cut([10, 30, 30, 50], [0, 20, 40, 60]))})
    assert_bounds(TRIAL.bounds(EFFECT, frame), 0, 40)
