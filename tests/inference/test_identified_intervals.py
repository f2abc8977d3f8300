"""Intervals for targets that need a formula, the default search, an odds ratio or missing arms."""

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.coverage import assert_covers
from support.oracles import is_contained, to_frame
from support.simulate import generate_population, sample_counts

EFFECT = "E[Y(X=1) - Y(X=0)]"
NAPKIN = generate_population(
    np.random.default_rng(1), dict.fromkeys("WZXY", 2), [("W", "Z"), ("Z", "X"), ("X", "Y")], [("W", "X"), ("W", "Y")]
)
NAPKIN_EFFECT = float(NAPKIN.compute_mean(lambda unit: unit("Y", X=1) - unit("Y", X=0)))
TRUE_COUNTS = np.array([[480, 120], [240, 160]])  # [X, Y], with risks 0.2 and 0.4
MEASURED_COUNTS = np.array([[9, 2], [1, 8]]) @ TRUE_COUNTS
EXPOSURE_MODEL = iv.Model("X -> {Y W}", hidden={"X": [0, 1]}, assume=["P(W=1 | X=1) = 0.8", "P(W=0 | X=0) = 0.9"])


def make_interval_function(model, target, columns, method):
    return lambda counts, alpha: model.bounds(target, to_frame(counts, columns), counts="count").conf_int(alpha, method)


@pytest.mark.parametrize("method", ["auto", "normal"])
def test_napkin_interval_covers(method):
    compute_interval = make_interval_function(iv.Model(NAPKIN.graph), EFFECT, "WZXY", method)
    assert_covers(compute_interval, NAPKIN.tabulate_counts(), (NAPKIN_EFFECT,) * 2, size=2000, draw_count=15)


def test_delta_method_matches_the_sampling_distribution():
    rng, target = np.random.default_rng(2), "E[Y(X=1)] / E[Y(X=0)]"
    corrected = np.linalg.solve([[9, 2], [1, 8]], [sample_counts(rng, MEASURED_COUNTS, 10_000) for _ in range(4000)])
    risks = corrected[..., 1] / corrected.sum(axis=-1)
    interval = make_interval_function(EXPOSURE_MODEL, target, "WY", "normal")(MEASURED_COUNTS, 0.05)
    assert (interval.method, interval.guarantee) == ("normal", "asymptotic")
    assert [*interval] == pytest.approx(np.quantile(risks[:, 1] / risks[:, 0], [0.025, 0.975]), abs=0.015)


def test_delta_method_uses_the_clusters():
    units = to_frame(sample_counts(np.random.default_rng(3), NAPKIN.tabulate_counts(), 2000), "WZXY")
    units = units.loc[units.index.repeat(units.pop("count"))].reset_index(drop=True)
    duplicated = pd.concat([units.assign(household=units.index)] * 3)
    expected = iv.Model(NAPKIN.graph).bounds(EFFECT, units).conf_int(method="normal")
    interval = iv.Model(NAPKIN.graph).bounds(EFFECT, duplicated, cluster="household").conf_int()
    assert [*interval] == pytest.approx([*expected], abs=1e-3)


def test_delta_method_gains_no_degrees_of_freedom_from_clusters_of_negligible_weight():
    rng, probabilities = np.random.default_rng(4), MEASURED_COUNTS.ravel() / MEASURED_COUNTS.sum()
    cells = pd.DataFrame(np.ndindex(200, 2, 2), columns=["village", "W", "Y"])
    cells["count"] = rng.multinomial(2000, rng.dirichlet(200 * probabilities, 200)).ravel()
    cells["weight"] = np.where(cells["village"] < 14, 1, 1e-6)
    interval, expected = (
        EXPOSURE_MODEL.bounds(EFFECT, frame, counts="count", weights="weight", cluster="village").conf_int()
        for frame in (cells, cells.query("village < 14"))
    )
    assert interval.method == "normal"
    assert interval.upper - interval.lower == pytest.approx(expected.upper - expected.lower, rel=0.02)


def test_misclassified_exposure_has_a_finite_sample_interval():
    interval = make_interval_function(EXPOSURE_MODEL, EFFECT, "WY", "auto")(MEASURED_COUNTS, 0.05)
    assert interval.guarantee == "finite-sample"
    assert is_contained((0.17, 0.23), [tuple(interval)])
    assert is_contained(tuple(interval), [(0.1, 0.3)])


def test_gross_conflict_between_formula_and_assumption_is_incompatible():
    direction = "increasing" if NAPKIN_EFFECT < 0 else "decreasing"
    frame = to_frame(NAPKIN.tabulate_counts() * 10_000, "WZXY")
    result = iv.Model(NAPKIN.graph, assume=[f"{direction}(X, Y)"]).bounds(EFFECT, frame, counts="count")
    assert result.status == "incompatible"


@pytest.mark.parametrize("method", ["exact", "normal"])
def test_odds_ratio_interval_covers(method):
    compute_interval = make_interval_function(iv.Model("X -> Y"), iv.targets.odds_ratio("X", "Y"), "XY", method)
    assert_covers(compute_interval, TRUE_COUNTS, (8 / 3, 8 / 3), size=1000, draw_count=15)


def test_missing_treatment_interval_converges_to_its_bounds():
    rows = [(0, 0, 70), (0, 1, 30), (1, 0, 40), (1, 1, 60), (None, 0, 20), (None, 1, 15)]
    frame = pd.DataFrame(rows, columns=[*"XY", "count"]).eval("count = count * 10_000")
    interval = iv.Model("X -> Y").bounds(EFFECT, frame, counts="count", missing="bound").conf_int()
    expected = (60 / 120 - 45 / 115, 75 / 115 - 30 / 120)
    assert is_contained(expected, [tuple(interval)])
    assert tuple(interval) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("method", ["auto", "normal"])
def test_missing_at_random_interval_converges_to_a_point(method):
    rows = [(0, 1, 0, 30), (0, 1, 1, 10), (0, 0, None, 10), (1, 1, 0, 2), (1, 1, 1, 8), (1, 0, None, 40)]
    frame = pd.DataFrame(rows, columns=[*"WRY", "count"]).eval("count = count * 10_000")
    interval = iv.Model("W -> {Y R}").bounds("E[Y]", frame, counts="count", missing="bound").conf_int(method=method)
    assert interval.lower < 0.525 < interval.upper
    assert interval.upper - interval.lower < 0.015
