"""Bounds for continuous outcomes and quantiles, against closed forms and the program on all values seen."""

from concurrent.futures import ThreadPoolExecutor
from math import inf

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.continuous import (
    compute_instrument_bounds,
    compute_lee_bounds,
    compute_wald_ratio,
    generate_instrument_study,
    generate_selection_study,
)

EFFECT = "E[Y(X=1) - Y(X=0)]"
COMPLIER_EFFECT = iv.targets.complier_effect("X", "Y", "Z")
SURVIVOR_EFFECT = iv.targets.survivor_effect("D", "Y", "S")
CONFOUNDED, INSTRUMENT = "X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y"
REAL_LINE, SCORE = (-inf, inf), (0, 100)


def create_model(graph=CONFOUNDED, support=SCORE, assume=()):
    return iv.Model(graph, continuous={"Y": support}, assume=assume)


def create_lee_model(support=REAL_LINE):
    return create_model("D -> {S Y}; S <-> Y", support, ["increasing(D, S)"])


def approximate_bounds(lower, upper, tolerance=1e-7):
    return [pytest.approx((lower, upper), abs=tolerance)]


@pytest.fixture
def study():
    return generate_instrument_study(np.random.default_rng(0), 400)


@pytest.mark.parametrize("unit_count", [60, 3000])
@pytest.mark.parametrize("support", [REAL_LINE, (0, 10), (0, inf)])
def test_lee_bounds_are_trimmed_means(unit_count, support):
    frame = generate_selection_study(np.random.default_rng(2), unit_count)
    result = create_lee_model(support).bounds(SURVIVOR_EFFECT, frame, missing="bound")
    assert result.pieces == approximate_bounds(*compute_lee_bounds(frame))
    assert result.sharp
    assert result.verify()


def test_lee_bounds_use_weights():
    rng = np.random.default_rng(1)
    frame = generate_selection_study(rng, 600).assign(weight=rng.uniform(1, 5, 600), village=np.arange(600) % 50)
    result = create_lee_model().bounds(SURVIVOR_EFFECT, frame, missing="bound", weights="weight", cluster="village")
    assert result.pieces == approximate_bounds(*compute_lee_bounds(frame, "weight"))
    assert (result.n, result.clusters) == (600, 50)
    assert result.design_effect > 1


@pytest.mark.parametrize("offset, scale", [(1e6, 1.0), (0.0, 1e-6), (0.0, 1e8)])
def test_lee_bounds_follow_the_units_of_measurement(offset, scale):
    frame = generate_selection_study(np.random.default_rng(2), 300)
    result = create_lee_model().bounds(SURVIVOR_EFFECT, frame.assign(Y=offset + scale * frame["Y"]), missing="bound")
    assert [result.lower / scale, result.upper / scale] == pytest.approx(compute_lee_bounds(frame), abs=1e-4)


@pytest.mark.parametrize(
    "assume",
    [
        [],
        ["increasing(X, Y)"],
        ["monotone_selection(X, Y)"],
        ["increasing(X, Y)", "E[Y(X=1)] <= 62"],
        ["increasing(X, Y, 0.1)", "Y(X=0) <= 90"],
    ],
)
@pytest.mark.parametrize("target", [EFFECT, "P(Y(X=1) > 50)", "E[Y(X=1) | Y(X=0) <= 50]", "E[Y(X=0) * X]"])
def test_bounds_equal_those_on_all_values_seen(assume, target):
    frame = pd.DataFrame({"X": [0] * 5 + [1] * 5, "Y": [12.5, 20, 33.25, 47, 71, 31, 50, 58.5, 66, 88]})
    levels = sorted({*frame["Y"], 0, 50 + 1e-8, 90, 90 + 1e-8, 100})
    expected = iv.Model(CONFOUNDED, levels={"Y": levels}, assume=assume).bounds(target, frame)
    result = create_model(assume=assume).bounds(target, frame)
    assert result.pieces == approximate_bounds(expected.lower, expected.upper, 1e-6)


def test_missing_outcomes_take_the_ends_of_the_support(study):
    frame = study.assign(Y=study["Y"].mask(study.index % 10 == 0))
    result = create_model("Y").bounds("E[Y]", frame, missing="bound")
    assert result.pieces == approximate_bounds(frame["Y"].fillna(0).mean(), frame["Y"].fillna(100).mean())
    assert create_model("Y", (0, inf)).bounds("E[Y]", frame, missing="bound").upper == inf
    assert create_model("Y", REAL_LINE).bounds("E[Y]", frame, missing="drop").lower == pytest.approx(frame["Y"].mean())


def test_outcomes_missing_at_random_give_the_standardized_mean(study):
    frame = study.assign(R=study.index % (2 + study["X"]) > 0)
    frame["Y"] = frame["Y"].where(frame["R"])
    expected = frame.groupby("X")["Y"].transform("mean").mean()
    result = create_model("X -> {Y R}", REAL_LINE).bounds("E[Y]", frame, missing="bound")
    assert result.pieces == approximate_bounds(expected, expected)


def test_unbounded_support_gives_only_true_infinite_ends(study):
    difference = study.groupby("X")["Y"].mean().diff()[1]
    expected_bounds = {
        (): (-inf, inf),
        ("increasing(X, Y)",): (0, inf),
        ("monotone_selection(X, Y)",): (-inf, difference),
        ("increasing(X, Y)", "monotone_selection(X, Y)"): (0, difference),
        ("E[Y(X=1)] = 5000", "E[Y(X=0)] = 1000"): (4000, 4000),
    }
    for assume, expected in expected_bounds.items():
        result = create_model(CONFOUNDED, REAL_LINE, assume).bounds(EFFECT, study)
        assert result.pieces == approximate_bounds(*expected, 1e-4)
        assert result.verify()


@pytest.mark.parametrize(
    "target, assume",
    [
        ("E[Y(X=1)] - 50000 * P(Y(X=1) > 10)", []),
        ("0.0001 * E[Y(X=1)] - 100 * P(Y(X=1) > 10)", []),
        ("E[Y(X=1)] - 1000000000 * P(Y(X=1) > 10)", ["E[Y(X=0)] <= 8"]),
        ("0.0001 * E[Y(X=1)] - 100 * P(Y(X=1) > 10)", ["E[Y(X=0)] <= 8"]),
        (EFFECT, ["P(Y(X=1) > 10 and X=0) <= 0.0001 * P(Y(X=0) > 5 and X=1)"]),
    ],
)
def test_end_is_infinite_although_the_tail_has_a_large_cost(target, assume):
    # Some untreated units may have any Y(X=1), at a cost to the target that does not grow with it.
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [1.0, 4, 2, 9]})
    assert create_model(CONFOUNDED, (0, inf), assume).bounds(target, frame).upper == inf


def test_end_that_only_the_coarse_grid_opens_is_not_sharp():
    # No value occurs in both arms, so every unit changes its treatment with the instrument.
    rows = [(0, 0, 0, 1), (0, 0, 3, 1), (1, 0, 1.5, 2), (0, 1, 1, 2), (1, 1, 2, 2)]
    frame = pd.DataFrame(rows, columns=[*"ZXY", "count"])
    result = create_model(INSTRUMENT, REAL_LINE).bounds("E[Y(X=1)]", frame, counts="count")
    assert result.lower <= 1.5 <= result.upper
    assert not result.sharp or result.pieces == approximate_bounds(1.5, 1.5)


def test_one_missing_value_in_a_million_opens_the_end():
    frame = pd.DataFrame({"Y": [1.5, 2.5, None], "count": [500_000, 500_000, 1]})
    result = create_model("Y", (0, inf)).bounds("E[Y]", frame, counts="count", missing="bound")
    assert result.pieces == approximate_bounds(2e6 / 1_000_001, inf)
    assert "unbounded" in result.explain("upper")


def test_missing_value_opens_the_end_when_the_values_are_far_from_zero():
    frame = pd.DataFrame({"Y": [1e9 + 1.5, 1e9 + 2.5, None], "count": [100_000, 100_000, 1]})
    assert create_model("Y", (0, inf)).bounds("E[Y]", frame, counts="count", missing="bound").upper == inf


@pytest.mark.parametrize("weight", [1e-7, 1e-10, 1e-14, 1e-30])
def test_missing_value_of_any_weight_opens_the_end(weight):
    frame = pd.DataFrame({"Y": [1.5, 2.5, None], "weight": [1, 1, weight]})
    result = create_model("Y", (0, inf)).bounds("E[Y]", frame, weights="weight", missing="bound")
    assert result.pieces == approximate_bounds(2, inf, 1e-6)
    result = create_model("Y", (0, inf)).bounds("E[Y]", frame.fillna(7.0), weights="weight")
    assert result.pieces == approximate_bounds(2, 2, 1e-6)


@pytest.mark.parametrize("probability", ["0.000001", "0.000000001", "0.000000000000001"])
def test_tail_of_any_assumed_probability_opens_the_end(study, probability):
    model = create_model(CONFOUNDED, (0, inf), [f"P(Y(X=1) > 100) <= {probability}"])
    assert model.bounds("E[Y(X=1)]", study).upper == inf


@pytest.mark.parametrize("probability", [1e-3, 1e-9, 1e-12, 1e-20])
def test_arm_of_any_probability_opens_the_end(probability):
    frame = pd.DataFrame({"Z": [0, 0, 1, 1], "Y": [1.0, 3, 2, None]})
    options = {"arm_probs": {"Z": {0: 1 - probability, 1: probability}}, "missing": "bound"}
    result = create_model("Z -> Y", (0, inf)).bounds("E[Y]", frame, **options)
    assert result.pieces == approximate_bounds(2 - probability, inf)


@pytest.mark.parametrize("count", [30_000, 10**7])
@pytest.mark.parametrize("assume", [[], ["E[Y(X=0)] >= 1"]])
def test_product_of_rare_cells_opens_the_end(count, assume):
    # The front-door formula gives the empty cell X=1, M=1 the weight P(M=1 | X=0) P(X=1), about 1 / (2 count)**2.
    frame = pd.DataFrame({"X": [0, 0, 0, 1], "M": [0, 0, 1, 0], "Y": [1.0, 2, 3, 4], "count": [count, count, 1, 1]})
    model = create_model("X -> M -> Y; X <-> Y", (0, inf), assume)
    assert model.bounds("E[Y(X=0)]", frame, counts="count").upper == inf


def test_rare_cells_keep_an_identified_mean_finite():
    rows = [(0, 0, 1.0, 10**5), (0, 1, 3.0, 1), (1, 0, 2.0, 1), (1, 1, 4.0, 1)]
    frame = pd.DataFrame(rows, columns=["X", "M", "Y", "count"])
    result = create_model("X -> M -> Y; X <-> Y", (0, inf)).bounds("E[Y(X=1)]", frame, counts="count")
    assert result.pieces == approximate_bounds(*[2 + 2 / (10**5 + 3)] * 2)


def test_rare_level_in_a_sample_without_the_outcome_opens_the_end():
    uptake = pd.DataFrame({"X": [0, 0, 1, 1, 1], "M": [0, 1, 0, 1, 2], "count": [10**13] * 4 + [1]})
    experiment = pd.DataFrame({"M": [0, 0, 1, 1], "Y": [1.0, 2, 3, 4]})
    model = iv.Model("X -> M -> Y", continuous={"Y": (0, inf)}, levels={"M": [0, 1, 2]})
    assert model.bounds("E[Y(X=1)]", [iv.Sample(uptake, counts="count"), iv.Sample(experiment, do="M")]).upper == inf


@pytest.mark.parametrize(
    ("target", "assume"),
    [
        ("E[Y + 0.00001 * (0.00001 * Y(X=1))]", []),
        ("E[Y] + E[Y(X=1)] / 10000000 / 10000000", []),
        ("E[Y + Y(X=1) - 0.9999999999 * Y(X=1)]", []),
        ("E[Y(X=1)]", ["P(Y(X=1) <= 10) >= 0.9999999999"]),
        ("E[Y(X=1)]", ["P(Y(X=1) <= 10) >= 0.99999999999999"]),
        ("E[Y(X=1)]", ["P(Y(X=1) > 10) <= 0.0000001 * 0.0000001"]),
        ("E[Y(X=1)]", ["1e14 * P(Y(X=1) > 10) <= 1"]),
    ],
)
def test_small_product_or_difference_of_constants_opens_the_end(target, assume):
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [1.0, 2, 3, 4]})
    assert create_model(CONFOUNDED, (0, inf), assume).bounds(target, frame).upper == inf


def test_point_from_the_coarse_grid_is_not_sharp_if_the_values_violate_the_model():
    # Z changes the distribution of Y, but neither X nor the mean of Y.
    frame = pd.DataFrame({"Z": [0, 0, 1, 1], "X": 1, "Y": [1.0, 3, 2, 2]})
    model = iv.Model(INSTRUMENT, continuous={"Y": (0, 4)}, levels={"X": [0, 1]})
    result = model.bounds("E[Y(X=1)]", frame)
    assert result.pieces == approximate_bounds(2, 2)
    assert not result.sharp


@pytest.mark.parametrize("scale", [1e-15, 1e-100, 1.0, 1e15])
@pytest.mark.parametrize(
    ("target", "assume", "expected", "is_sharp"),
    [
        (EFFECT, [], (-inf, inf), True),
        (EFFECT, ["increasing(X, Y)"], (0, inf), True),
        ("E[Y(X=1)]", [], (2.75, inf), True),
        ("E[Y(X=1) | X=1]", [], (5.5, 5.5), True),
        ("E[Y(X=1)] + P(X=1) - 0.5", [], (None, inf), None),
        ("E[Y(X=0)] + P(X=1)", ["monotone_selection(X, Y)"], (None, inf), False),
        ("E[Y] - 0.000000000001 * E[Y(X=1)]", [], (-inf, None), None),
        (EFFECT, ["monotone_selection(X, Y)"], (-inf, 3), False),
        (EFFECT, ["monotone_selection(X, Y)", "increasing(X, Y)"], (0, 3), False),
    ],
)
def test_infinite_ends_do_not_depend_on_the_unit(scale, target, assume, expected, is_sharp):
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "Y": scale * np.array([1.0, 4, 2, 9])})
    result = create_model(CONFOUNDED, (0, inf), assume).bounds(target, frame)
    for value, expected_value in zip((result.lower, result.upper), expected, strict=True):
        assert expected_value is None or value / scale == pytest.approx(expected_value, abs=1e-6)
    assert is_sharp in (None, result.sharp)


def test_finite_end_without_a_proof_is_not_sharp(study):
    result = create_model(CONFOUNDED, (0, inf), ["P(Y(X=1) <= 100) = 1"]).bounds("E[Y(X=1)]", study)
    assert result.upper == pytest.approx(study["Y"].where(study["X"] == 1, 100).mean())
    assert not result.sharp
    assert "checked numerically" in " ".join(result.notes)


@pytest.mark.parametrize("support", [(0, 1e12), (0, inf)])
@pytest.mark.parametrize("lower, upper", [(10, 20), (0, 15), (0, 1e-12)])
def test_thresholds_are_exact_with_an_outlier(support, lower, upper):
    frame = pd.DataFrame({"Y": [0, 1e-13, 5.5, 12, 15, 18, 20, 30, 45, 1e12]})
    expected = frame["Y"].between(lower, upper, inclusive="right").mean()
    result = create_model("Y", support).bounds("P(Y > a and Y <= b)", frame, params={"a": lower, "b": upper})
    assert result.pieces == approximate_bounds(expected, expected)


def test_mean_above_a_threshold_does_not_depend_on_a_wide_support(study):
    expected = study["Y"][study["Y"] > 10].mean()
    result = create_model("Y", (0, 1e12)).bounds("E[Y | Y > 10]", study)
    assert result.pieces == approximate_bounds(expected, expected, 0.05)


@pytest.mark.parametrize("relation, expected", [(">", (50, 100)), (">=", (50, 100)), ("<=", (0, 50)), ("<", (0, 50))])
def test_conditional_quantile_reaches_the_threshold_of_its_condition(relation, expected):
    # The six untreated units can have any Y(X=1), and outnumber the treated ones.
    frame = pd.DataFrame({"X": [0] * 6 + [1] * 4, "Y": [5.5, 12, 15, 18, 30, 45, 20, 70, 80, 90]})
    result = create_model().bounds(f"median(Y(X=1) | Y(X=1) {relation} 50)", frame)
    assert result.pieces == approximate_bounds(*expected)


def test_bound_that_converges_in_the_tail_contains_its_limit(study):
    # An arbitrarily small share of untreated units can carry the assumed mean.
    result = create_model(CONFOUNDED, (0, inf), ["E[Y(X=1)] >= 80"]).bounds("P(Y(X=1) > 50)", study)
    assert result.lower <= ((study["X"] == 1) & (study["Y"] > 50)).mean()
    assert not result.sharp


def test_bounded_confounding_is_close_to_the_closed_form(study):
    treated, share = np.sort(study["Y"][study["X"] == 1]), study["X"].mean()
    # The likelihood ratio is 2 on the highest third of the outcomes, and 1/2 on the rest.
    ratios = np.diff(np.interp(np.linspace(0, 1, len(treated) + 1), [0, 2 / 3, 1], [0, 1 / 3, 1]))
    expected = share * treated.mean() + (1 - share) * ratios @ treated
    result = create_model(assume=["bounded_confounding(X, Y, 2)"]).bounds("E[Y(X=1)]", study)
    assert expected <= result.upper <= expected + 0.5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("support", [SCORE, REAL_LINE])
def test_complier_effect_is_the_wald_ratio(seed, support):
    frame = generate_instrument_study(np.random.default_rng(seed), 1000)
    result = create_model(INSTRUMENT, support, ["increasing(Z, X)"]).bounds(COMPLIER_EFFECT, frame)
    assert result.pieces == approximate_bounds(*[compute_wald_ratio(frame)] * 2)
    assert result.status == "ok"
    assert not result.sharp


@pytest.mark.parametrize("assume", [[], ["increasing(Z, X)"]])
def test_instrument_bounds_converge(assume):
    frame = generate_instrument_study(np.random.default_rng(0), 50_000)
    result = create_model(INSTRUMENT, assume=assume).bounds(EFFECT, frame)
    assert result.pieces == approximate_bounds(*compute_instrument_bounds(), 0.5)


def test_invalid_instrument_is_rejected_but_a_valid_one_is_not():
    frame, model = (
        generate_instrument_study(np.random.default_rng(0), 3000),
        create_model(INSTRUMENT, assume=["increasing(Z, X)"]),
    )
    assert not model.check(frame).rejected
    weighted = frame.assign(weight=1 + frame.index % 3, count=1 + frame.index % 2)
    assert not model.check(weighted, weights="weight", counts="count").rejected
    shifted = frame.assign(Y=frame["Y"] / 2 + 50 * frame["Z"])
    assert model.check(shifted).rejected
    assert model.check(weighted.assign(Y=shifted["Y"]), weights="weight", counts="count").rejected
    assert model.check(shifted).guarantee == "asymptotic"
    assert "incompatible" in repr(model.bounds(EFFECT, shifted))
    assert model.bounds("median(Y(X=1))", shifted).status == "incompatible"


def test_strata_and_samples_give_standardized_means(study):
    means = study.groupby(["Z", "X"])["Y"].mean().unstack()
    differences, model = means[1] - means[0], create_model("X -> Y", REAL_LINE)
    result = model.bounds(EFFECT, study, strata="Z")
    assert result.pieces == approximate_bounds(*[study["Z"].map(differences).mean()] * 2)
    assert result.strata[1].lower == pytest.approx(differences[1])
    arms = [iv.Sample(study[study["X"] == arm][["X", "Y"]], do="X") for arm in (0, 1)]
    expected = study.groupby("X")["Y"].mean().diff()[1]
    result = create_model(CONFOUNDED, REAL_LINE).bounds(EFFECT, arms)
    assert result.pieces == approximate_bounds(expected, expected)
    assert result.conf_int().lower < expected < result.conf_int().upper


@pytest.mark.parametrize("relation", ["<", "<=", "=", "!=", ">=", ">"])
def test_threshold_at_a_value_seen_respects_ties(relation):
    frame = pd.DataFrame({"Y": np.array([0, 0, 0.1, 0.1, 0.1, 0.7, 1], dtype=np.float32)})
    for threshold in (0, 0.1, 1):
        expected = frame.assign(limit=np.float32(threshold)).eval(f"Y {'==' if relation == '=' else relation} limit")
        result = create_model("Y", (0, 1)).bounds(f"P(Y {relation} {threshold})", frame)
        assert result.pieces == approximate_bounds(*[expected.mean()] * 2)


def test_sweep_gives_the_band_of_the_distribution_function(study):
    thresholds = [-5, 20, 50.5, 100]
    with ThreadPoolExecutor(2) as executor:
        sweep = create_model().sweep("P(Y(X=1) <= t)", study, params={"t": thresholds}, alpha=0.05, executor=executor)
    band, seen = sweep.to_frame(), [((study["X"] == 1) & (study["Y"] <= t)).mean() for t in thresholds]
    assert band["lower"].tolist() == pytest.approx([*seen[:3], 1])
    assert band["upper"].tolist() == pytest.approx([0, *(np.array(seen[1:]) + (study["X"] == 0).mean())])
    assert (band["ci_lower"] <= band["lower"]).all()
    assert (band["guarantee"] == "finite-sample").all()


@pytest.mark.parametrize("probability", [0.1, 0.5, 0.75])
@pytest.mark.parametrize("support", [SCORE, REAL_LINE])
def test_quantile_bounds_impute_the_ends_of_the_support(study, probability, support):
    frame = study.assign(X=(study.index % 4 > 0).astype(int))
    imputed = [frame["Y"].where(frame["X"] == 1, end) for end in support]
    expected = tuple(np.sort(values)[round(400 * probability) - 1] for values in imputed)
    result = create_model(CONFOUNDED, support).bounds("quantile(Y(X=1), q)", frame, params={"q": probability})
    assert result.pieces == [expected]
    assert result.sharp


def test_quantile_contrasts_and_conditions(study):
    medians = study.groupby("X")["Y"].agg(lambda values: np.quantile(values, 0.5, method="inverted_cdf"))
    model = create_model("X -> Y", REAL_LINE)
    for target in ("median(Y(X=1)) - median(Y(X=0))", "-(2 * median(Y | X=0) - median(Y | X=1) * 2) / 2"):
        assert model.bounds(target, study).pieces == approximate_bounds(*[medians[1] - medians[0]] * 2)
    assert not create_model().bounds("median(Y(X=1)) - median(Y(X=0))", study).sharp


def test_quantile_under_an_assumed_mean_is_not_a_value_seen():
    # Eight of ten values are missing. Markov's inequality is attained with five units at the median.
    frame = pd.DataFrame({"Y": [0.0, 0.0, *[None] * 8]})
    result = create_model("Y", assume=["E[Y] <= 10"]).bounds("median(Y)", frame, missing="bound")
    assert 20 <= result.upper <= 20 + 1e-5


def test_quantile_of_a_discrete_variable():
    frame = pd.DataFrame({"Y": [1, 2, 5, 9, None], "count": [30, 15, 20, 25, 10]})
    result = iv.Model("Y").bounds("median(Y)", frame, counts="count", missing="bound")
    assert result.pieces == [(2, 5)]
    assert result.conf_int().guarantee == "asymptotic"  # The levels were inferred.


def test_quantile_within_the_tolerance_of_the_global_search_is_not_sharp():
    # Two independent tests identify P(X=0) as exactly 0.65, so the quantile is 0.
    model = iv.Model("A -> X -> {Y W}", hidden={"X": [0, 1]}, assume=["P(Y=1 | X=1) >= 0.5"])
    cells = pd.DataFrame(np.ndindex(2, 2, 2), columns=[*"AYW"]).assign(count=[65, 17, 9, 9, 30, 12, 14, 44])
    tied, untied = (model.bounds(f"quantile(X, {q})", cells, counts="count") for q in (0.65, 0.6))
    assert tied.lower == 0
    assert not tied.sharp or tied.upper == 0
    assert untied.sharp and untied.pieces == [(0, 0)]


def test_save_omits_unit_values_and_summary_names_the_support(study, tmp_path):
    result = create_model(CONFOUNDED, (0, inf)).bounds("quantile(Y(X=1), 0.25 | X=1)", study)
    with pytest.warns(UserWarning, match="each unit's value of 'Y'"):
        result.save(tmp_path / "result.json")
    assert "samples" not in (tmp_path / "result.json").read_text()
    result.save(tmp_path / "result.json", unit_level=True)
    assert iv.load(tmp_path / "result.json").pieces == result.pieces
    assert "continuous, from 0 to inf" in result.summary().methods
    assert result.levels == {"X": [0, 1]}


@pytest.mark.parametrize(
    "target, assume, message",
    [
        ("E[abs(Y - 50)]", [], "not supported for the continuous"),
        ("P(Y = 101)", [], "outside its support"),
        ("E[Y * Y]", [], "not supported for the continuous"),
        ("P(Y(X=1) > Y(X=0))", [], "not supported for the continuous"),
        (EFFECT, ["Y(X=1) - Y(X=0) <= 5"], "not supported for the continuous"),
        (EFFECT, ["Y(X=1) > Y(X=0)"], "not supported for the continuous"),
        (EFFECT, ["not Y(X=1) <= Y(X=0)"], "not supported for the continuous"),
        ("E[X(Y=1)]", [], "graph must then hold for the binned variable"),
        ("quantile(Y, 1.5)", [], "between 0 and 1"),
        ("quantile(Y, 0.0000000001)", [], "at least 1e-08 from both"),
        ("median(Y) - E[Y]", [], "cannot be combined with a quantile"),
        ("median(Y) / median(Y(X=1))", [], "cannot be combined with a quantile"),
        ("median(Y(X=1) - Y(X=0))", [], "quantile of one outcome"),
        (EFFECT, ["median(Y) <= 5"], "cannot appear in"),
        (EFFECT, ["median(Y) <= E[Y]"], "cannot appear in"),
    ],
)
def test_unsupported_query_is_refused(study, target, assume, message):
    with pytest.raises(iv.IvpolyError, match=message):
        create_model(assume=assume).bounds(target, study)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"continuous": ["Y"]}, "must map a name"),
        ({"continuous": {"y": SCORE}}, "not in the graph"),
        ({"continuous": {"Y": (5, 5)}}, "low < high"),
        ({"continuous": {"Y": (0, np.nan)}}, "low < high"),
        ({"continuous": {"Y": SCORE}, "hidden": {"Y": [0, 1]}}, "observed variable without levels"),
        ({"continuous": {"X": SCORE, "Y": SCORE}}, "only one continuous variable"),
    ],
)
def test_invalid_declaration_is_refused(arguments, message):
    with pytest.raises(iv.IvpolyError, match=message):
        iv.Model(CONFOUNDED, **arguments)


def test_invalid_data_and_options_are_refused(study):
    model = create_model()
    calls = {
        "holds 100.5, outside its support": lambda: model.bounds(EFFECT, study.assign(Y=100.5)),
        "holds inf, outside": lambda: create_model(support=REAL_LINE).bounds(EFFECT, study.assign(Y=inf)),
        "holds 'high'": lambda: model.bounds(EFFECT, study.assign(Y="high")),
        r"Model\(continuous=": lambda: iv.Model(CONFOUNDED).bounds(EFFECT, study),
        "cannot be in `strata`": lambda: model.bounds(EFFECT, study, strata="Y"),
        "cannot be in `given`": lambda: model.bounds(EFFECT, iv.Sample(study, given="Y")),
        "Formulas need discrete": lambda: model.formulas(EFFECT),
        "not available for a quantile": lambda: iv.Model(CONFOUNDED).formulas("median(Y)"),
        "response of 'X' to 'Y'": lambda: create_model("Y -> X").bounds("E[X]", study),
    }
    for message, call in calls.items():
        with pytest.raises(iv.IvpolyError, match=message):
            call()


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("E[Y(X=1)] / E[Y(X=0)]", (0, inf)),
        ("1 - E[Y(X=1)] / E[Y(X=0)]", (-inf, 1)),
        ("(1 + E[Y(X=1)]) / (1 + E[Y(X=0)])", (-inf, inf)),  # Its infimum, 0, is attained on no finite support.
    ],
)
@pytest.mark.parametrize("scale", [1, 1e6])
def test_open_end_of_a_ratio_is_its_logical_limit(study, target, expected, scale):
    result = iv.Model(CONFOUNDED, continuous={"Y": (0, inf)}).bounds(target, study.assign(Y=scale * study["Y"]))
    assert (result.lower, result.upper) == pytest.approx(expected)
    assert tuple(result.conf_int()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("graph", "target"),
    [("X -> Y", "E[Y(X=1)] / E[Y(X=0)]"), ("X -> Y", "E[Y | X=1] - E[Y | X=0]"), ("X -> M -> Y; X <-> Y", EFFECT)],
)
def test_identified_value_is_sharp_on_an_unbounded_support(study, graph, target):
    frame = study.assign(M=study["X"] ^ (study.index % 3 == 0))
    result, expected = (create_model(graph, support).bounds(target, frame) for support in (REAL_LINE, SCORE))
    assert result.pieces == approximate_bounds(expected.lower, expected.upper)
    assert result.sharp
