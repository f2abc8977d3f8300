"""Odds ratios, against closed forms, a search over the brute-force program, and simulated causal models."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import ivpoly as iv
from ivpoly.optimization.risk_polygon import RiskPolygon, Strip
from support.oracles import is_contained, to_frame
from support.simulate import generate_contrast, generate_iv_counts, generate_random_population, get_seeds

ODDS_RATIO = iv.targets.odds_ratio("X", "Y")
TRIAL = "Z -> X -> Y; X <-> Y"
COUNTS = np.array([[80, 20], [60, 40]])
CROSS_PRODUCT = 80 * 40 / (20 * 60)


def compute_odds_ratio(risk, reference_risk):
    return risk * (1 - reference_risk) / (reference_risk * (1 - risk))


@pytest.mark.parametrize(
    "target",
    [
        ODDS_RATIO,
        "P(Y(X=1)=1) * P(Y(X=0)=0) / (P(Y(X=0)=1) * P(Y(X=1)=0))",
        "P(Y(X=0)=0) / P(Y(X=1) != 1) * E[Y(X=1)] / E[Y(X=0)]",
        "(P(Y=1 | X=1) / P(Y=0 | X=1)) / (P(Y=1 | X=0) / P(Y=0 | X=0))",
        "(P(X=1 | Y=1) / P(X=0 | Y=1)) / (P(X=1 | Y=0) / P(X=0 | Y=0))",
    ],
)
def test_every_arrangement_gives_the_cross_product(target):
    result = iv.Model("X -> Y").bounds(target, to_frame(COUNTS, "XY"), counts="count")
    assert result.pieces == [pytest.approx((CROSS_PRODUCT, CROSS_PRODUCT))]
    assert result.sharp
    assert result.verify()


def test_events_that_are_not_complements_raise():
    frame = to_frame(np.ones((2, 3), int), "XY")
    with pytest.raises(iv.IvpolyError, match="not an odds ratio"):
        iv.Model("X -> Y").bounds("(P(Y(X=1)=1) / P(Y(X=1)=0)) / (P(Y(X=0)=1) / P(Y(X=0)=0))", frame, counts="count")


@pytest.mark.parametrize("seed", get_seeds(8))
def test_polygon_extremes_match_a_grid(seed):
    rng = np.random.default_rng(seed)
    center, weights = rng.uniform(0.3, 0.7, 2), [0, 1, *rng.random(3)]
    strips = tuple(Strip(w, *(center @ [1 - w, -w] + rng.uniform(0.03, 0.2, 2) * [-1, 1])) for w in weights)
    grid = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 600)] * 2), axis=-1).reshape(-1, 2)
    inside = np.all(
        [(each.lower <= grid @ each.normal) & (grid @ each.normal <= each.upper) for each in strips], axis=0
    )
    values = compute_odds_ratio(*grid[inside].T)
    assert is_contained((values.min(), values.max()), RiskPolygon(strips).odds_ratio_range)
    assert RiskPolygon(strips).odds_ratio_range[0] == pytest.approx((values.min(), values.max()), rel=0.03)


def test_optimum_inside_an_oblique_edge():
    model = iv.Model("X -> Y; X <-> Y", assume=["E[Y(X=1)] >= 0.18 + 1.1 * E[Y(X=0)]"])
    result = model.bounds(ODDS_RATIO, to_frame(np.array([[15, 15], [15, 15]]), "XY"), counts="count")
    expected = minimize_scalar(lambda q: compute_odds_ratio(0.18 + 1.1 * q, q), bounds=(0.25, 0.5))
    assert 0.26 < expected.x < 0.49
    assert result.pieces == [pytest.approx((expected.fun, 9))]
    assert result.sharp
    assert "(the odds ratio at P(Y(X=1) = 1) = 0.7500 and P(Y(X=0) = 1) = 0.2500)" in result.explain("upper")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([[10, 0], [6, 4]], (np.inf, np.inf)), ([[6, 4], [10, 0]], (0, 0)), ([[6, 4], [0, 10]], (np.inf, np.inf))],
)
def test_arm_without_events(counts, expected):
    assert iv.Model("X -> Y").bounds(ODDS_RATIO, to_frame(np.array(counts), "XY"), counts="count").pieces == [expected]


def test_no_events_at_all():
    frame = to_frame(np.array([[10, 0], [10, 0]]), "XY")
    with pytest.raises(iv.IvpolyError, match="undefined"):
        iv.Model("X -> Y").bounds(ODDS_RATIO, frame, counts="count")
    result = iv.Model("X -> Y; X <-> Y", assume=["increasing(X, Y)"]).bounds(ODDS_RATIO, frame, counts="count")
    assert result.pieces == [(np.inf, np.inf)]


@pytest.mark.parametrize("seed", get_seeds(3))
def test_monotone_response_in_a_trial_is_sharp(seed):
    frame = to_frame(generate_iv_counts(np.random.default_rng(seed), base_count=100), "ZXY")
    result = iv.Model(TRIAL, assume=["increasing(X, Y)"]).bounds(ODDS_RATIO, frame, counts="count")
    assert result.lower >= 1 - 1e-9
    assert result.sharp
    assert result.verify()


def test_misclassified_exposure_with_rates_in_ranges():
    assume = ["0.8 <= P(W=1 | X=1) <= 0.9", "P(W=0 | X=0) = 0.95"]
    model = iv.Model("X -> {Y W}", hidden={"X": [0, 1]}, assume=assume)
    corrected = [np.linalg.solve([[0.95, 1 - rate], [0.05, rate]], COUNTS) for rate in (0.9, 0.8)]
    expected = [table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0]) for table in corrected]
    result = model.bounds(ODDS_RATIO, to_frame(COUNTS, "WY"), counts="count")
    assert is_contained(expected, result.pieces)
    assert result.pieces == [pytest.approx(expected, rel=2e-3)]


def test_sample_that_contradicts_monotonicity_by_chance_is_projected():
    frame = to_frame(np.array([[25, 25, 26, 24]] * 2).reshape(2, 2, 2), "ZXY")
    for graph in ("X -> Y", "X -> Y; X <-> Z; Z <-> Y"):
        result = iv.Model(graph, assume=["increasing(X, Y)"]).bounds(ODDS_RATIO, frame, counts="count")
        assert result.status == "projected"
        assert result.pieces == [pytest.approx((1, 1), abs=1e-4)]


@pytest.mark.parametrize(
    "target",
    [
        ODDS_RATIO,
        "P(Y=1 | X=1) / P(Y=0 | X=1) * P(Y=0 | X=0) / P(Y=1 | X=0)",
        "(1 - P(Y=1 | X=0)) * P(Y=1 | X=1) / ((1 - P(Y=1 | X=1)) * P(Y=1 | X=0))",
    ],
)
@pytest.mark.parametrize("assume", [[], ["P(Y=1) = 0.1"]])
def test_case_control_sample_identifies_the_odds_ratio(target, assume):
    sample = iv.Sample(to_frame(COUNTS * 100, "XY"), counts="count", given="Y")
    result = iv.Model("X -> Y", assume=assume).bounds(target, sample)
    assert result.pieces == [pytest.approx((CROSS_PRODUCT, CROSS_PRODUCT))]
    assert result.sharp
    for method in ("auto", "normal"):
        lower, upper = result.conf_int(method=method)
        assert 2.3 < lower < CROSS_PRODUCT < upper < 3.1


def test_case_control_sample_without_exposed_units_allows_any_odds_ratio():
    sample = iv.Sample(to_frame(np.array([[70, 30], [0, 0]]), "XY"), counts="count", given="Y")
    result = iv.Model("X -> Y", levels={"X": [0, 1]}).bounds(ODDS_RATIO, sample)
    assert result.pieces == [(0, np.inf)]
    assert tuple(result.conf_int()) == (0, np.inf)


def test_case_control_sample_with_a_misclassified_exposure():
    sample = iv.Sample(to_frame(np.array([[9, 2], [1, 8]]) @ COUNTS, "WY"), counts="count", given="Y")
    model = iv.Model("X -> {Y W}", hidden={"X": [0, 1]}, assume=["P(W=1 | X=1) = 0.8", "P(W=0 | X=0) = 0.9"])
    assert model.bounds(ODDS_RATIO, sample).pieces == [pytest.approx((CROSS_PRODUCT, CROSS_PRODUCT))]


def test_confounded_odds_ratio_is_not_the_case_control_odds_ratio():
    sample = iv.Sample(to_frame(COUNTS, "XY"), counts="count", given="Y")
    result = iv.Model("X -> Y; X <-> Y", assume=["P(Y=1) = 0.1"]).bounds(ODDS_RATIO, sample)
    assert is_contained((0.5, 5), result.pieces)


def test_sweep_finds_the_breakdown_point():
    model = iv.Model(
        "X -> Y -> W; Y <-> W", hidden={"Y": [0, 1]}, assume=["P(Y(X=1) != W(X=1)) <= e", "Y(X=0) = W(X=0)"]
    )
    sweep = model.sweep(ODDS_RATIO, to_frame(COUNTS, "XW"), counts="count", params={"e": [0, 0.1, 0.3]})
    assert sweep.breakdown(1) == pytest.approx(0.2, abs=1e-3)


def test_report_and_file_round_trip(tmp_path):
    result = iv.Model("X -> Y").bounds(ODDS_RATIO, to_frame(COUNTS, "XY"), counts="count")
    assert "two risks" in result.summary().methods
    result.save(tmp_path / "result.json")
    assert iv.load(tmp_path / "result.json").pieces == result.pieces


@pytest.mark.parametrize("seed", get_seeds(25))
def test_bounds_contain_the_true_odds_ratio(seed):
    rng, risks = np.random.default_rng([9, seed]), [0]
    while not all(0 < risk < 1 for risk in risks):
        population = generate_random_population(rng, max_variables=4, ternary_probability=0)
        outcomes = generate_contrast(rng, population)
        risks = [population.compute_mean(outcome.evaluate) for outcome in outcomes]
    target = " / ".join(f"(P({outcome.text} = 1) / P({outcome.text} = 0))" for outcome in outcomes)
    expected = float(compute_odds_ratio(*risks))
    result = iv.Model(**population.get_model_arguments()).bounds(target, population.to_frame(), counts="count")
    assert is_contained((expected, expected), result.pieces), (population.graph, target)


@pytest.mark.parametrize("target", [ODDS_RATIO, "E[Y(X=1)] / E[Y(X=0)]"])
@pytest.mark.parametrize("graph", ["X -> Y -> W", "X -> Y -> W; X <-> Z; Z <-> Y"])
def test_normal_interval_contains_zero_if_false_positives_explain_the_events(graph, target):
    # The treated have 5.5% positive tests, which is within 1.5 standard errors of the false positive rate.
    counts = np.stack([[[1400, 600], [1890, 110]]] * 2)
    model = iv.Model(graph, hidden={"Y": [0, 1]}, assume=["P(W=1 | Y=1) = 0.8", "P(W=1 | Y=0) = 0.05"])
    result = model.bounds(target, to_frame(counts, "ZXW"), counts="count")
    assert result.lower > 0
    assert result.conf_int(method="normal").lower == pytest.approx(0, abs=1e-5)
