"""Each design of several samples, against its closed form."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ivpoly as iv
from support.oracles import compute_balke_pearl_bounds, get_endpoints
from support.samples import make_sample

EFFECT = "E[Y(X=1) - Y(X=0)]"
TRIAL = "Z -> X -> Y; X <-> Y"
CONFOUNDED = "X -> Y; X <-> Y"
SURVEY = make_sample("T", [3280, 50], name="survey")
VALIDATION = make_sample("DT", [[399, 2], [19, 103]], given="D", name="validation")
CASE_CONTROL_COUNTS = np.array([[[341, 272], [47, 41]], [[297, 269], [17, 38]]])
CASE_CONTROL = make_sample("ZXY", CASE_CONTROL_COUNTS, given="Y")
SELECTED = make_sample("XY", [[80, 20], [20, 30]]).data


def compute_case_control_bounds(prevalence):
    weights = np.array([1 - prevalence, prevalence]) / CASE_CONTROL_COUNTS.sum(axis=(0, 1))
    return compute_balke_pearl_bounds(CASE_CONTROL_COUNTS * weights)


def test_external_validation_gives_the_rogan_gladen_estimate():
    result = iv.Model("D -> T").bounds("P(D=1)", [SURVEY, VALIDATION])
    assert np.allclose(result.pieces, (50 / 3330 - 2 / 401) / (103 / 122 - 2 / 401))
    assert result.sharp
    assert result.verify()
    lower, upper = result.conf_int()
    assert lower == 0
    assert 0.025 < upper < 0.0274


def test_survey_rate_below_the_false_positive_rate_is_projected_to_zero():
    result = iv.Model("D -> T").bounds("P(D=1)", [make_sample("T", [3320, 10]), VALIDATION])
    assert result.status == "projected"
    assert np.allclose(result.pieces, 0)


@pytest.mark.parametrize("samples", [[VALIDATION], [SURVEY, VALIDATION]])
def test_validation_sample_refutes_an_assumption_instead_of_emptying_its_group(samples):
    model = iv.Model("D -> T", assume=["T >= D"])
    result = model.bounds("P(D=1)", samples)
    assert result.status == "incompatible"
    assert result.conf_int().empty
    assert model.check(samples).rejected


@pytest.mark.parametrize("graph", ["J -> T", "T -> J", "J <-> T"])
def test_labelled_subsample_gives_the_two_phase_estimate(graph):
    samples = [make_sample("J", [3122, 3028]), make_sample("JT", [[88, 56], [51, 105]], given="J")]
    result = iv.Model(graph).bounds("E[T]", samples)
    assert np.allclose(result.pieces, 3122 / 6150 * 56 / 144 + 3028 / 6150 * 105 / 156)


def test_labelled_subsample_has_nearly_the_two_phase_interval():
    samples = [make_sample("J", [3122, 3028]), make_sample("JT", [[88, 56], [51, 105]], given="J")]
    result = iv.Model("J -> T").bounds("E[T]", samples)
    default, normal = result.conf_int(), result.conf_int(method="normal")
    assert 0.109 < default.upper - default.lower < 0.16
    assert normal.upper - normal.lower == pytest.approx(0.109, rel=0.1)


def test_two_sample_instrument_gives_the_wald_ratio_whatever_the_arm_sizes():
    samples = [make_sample("ZX", [[80, 20], [300, 700]]), make_sample("ZY", [[700, 300], [50, 50]])]
    model = iv.Model(TRIAL, assume=["increasing(Z, X)"])
    assert np.allclose(model.bounds(iv.targets.complier_effect("X", "Y", "Z"), samples).pieces, 0.2 / 0.5)


def test_trial_and_survey_give_the_bounds_of_tian_and_pearl():
    samples = [make_sample("XY", [[30, 20], [15, 35]]), make_sample("XY", [[65, 35], [8, 12]], do="X")]
    result = iv.Model(CONFOUNDED).bounds("P(Y(X=0)=0 | X=1, Y=1)", samples)
    assert get_endpoints(result) == pytest.approx(((0.55 - 0.35) / 0.35, min(1, (0.65 - 0.3) / 0.35)))
    assert result.sharp


def test_assigned_values_say_nothing_about_natural_values():
    trial = make_sample("XY", [[65, 35], [8, 12]], do="X")
    for graph in (CONFOUNDED, "X -> Y"):
        assert np.allclose(iv.Model(graph).bounds("P(X=1)", trial).pieces, [(0, 1)])
        assert np.allclose(iv.Model(graph).bounds(EFFECT, trial).pieces, 0.25)


@pytest.mark.parametrize("method", ["linear", "auto"])
def test_case_control_with_a_known_prevalence_gives_reweighted_balke_pearl_bounds(method):
    stated = iv.Model(TRIAL, assume=["P(Y=1) = 0.065"]).bounds(EFFECT, CASE_CONTROL, method=method)
    sampled = iv.Model(TRIAL).bounds(EFFECT, [CASE_CONTROL, make_sample("Y", [935, 65])], method=method)
    for result in (stated, sampled):
        assert get_endpoints(result) == pytest.approx(compute_case_control_bounds(0.065))
        assert result.sharp
        assert result.verify()


def test_case_control_with_a_range_of_prevalences_gives_the_union():
    result = iv.Model(TRIAL, assume=["0.03 <= P(Y=1) <= 0.2"]).bounds(EFFECT, CASE_CONTROL, method="linear")
    grid = np.array([compute_case_control_bounds(prevalence) for prevalence in np.linspace(0.03, 0.2, 35)])
    assert get_endpoints(result) == pytest.approx((grid[:, 0].min(), grid[:, 1].max()), abs=1e-6)


def test_cases_and_controls_may_be_separate_samples():
    samples = [iv.Sample(CASE_CONTROL.data.query(f"Y == {y}"), counts="count", given="Y") for y in (0, 1)]
    result = iv.Model(TRIAL, assume=["P(Y=1) = 0.065"]).bounds(EFFECT, samples)
    assert get_endpoints(result) == pytest.approx(compute_case_control_bounds(0.065))


def test_selection_rate_gives_worst_case_bounds():
    assume = ["P(S(X=0)=1) >= 0.8", "P(S(X=1)=1) >= 0.8"]
    marked = iv.Model("X -> {Y S}; Y <-> S; S [selected]", assume=assume).bounds(EFFECT, SELECTED, counts="count")
    sample = iv.Sample(SELECTED.assign(S=1), counts="count", given="S")
    explicit = iv.Model("X -> {Y S}; Y <-> S", assume=assume).bounds(EFFECT, sample)
    for result in (marked, explicit):
        assert np.allclose(result.pieces, [(0.8 * 0.4 - 0.2, 0.8 * 0.4 + 0.2)])
        assert result.sharp


def test_arm_probs_give_the_selection_rate_of_each_arm():
    model = iv.Model("X -> {Y S}; Y <-> S; S [selected]", assume=["P(S=1) = 0.75"])
    result = model.bounds(EFFECT, SELECTED, counts="count", arm_probs={"X": {0: 0.5, 1: 0.5}})
    # All controls and half of the treated are selected.
    assert np.allclose(result.pieces, [(0.3 - 0.2, 0.8 - 0.2)])


def test_unknown_selection_rate_bounds_only_the_selected_units():
    model = iv.Model("X -> {Y S}; Y <-> S; S [selected]")
    assert np.allclose(model.bounds(EFFECT, SELECTED, counts="count").pieces, [(-1, 1)])
    assert np.allclose(model.bounds("E[Y | X=1, S=1]", SELECTED, counts="count").pieces, 0.6)


def test_selection_on_covariates_and_treatment_is_adjusted_for():
    study = make_sample("WXY", [[[80, 20], [20, 30]], [[10, 10], [10, 90]]])
    samples = [iv.Sample(study.data.assign(S=1), given="S"), make_sample("W", [25, 75])]
    result = iv.Model("W -> {X Y S}; X -> {Y S}").bounds("E[Y(X=1)]", samples, counts="count")
    assert np.allclose(result.pieces, 0.25 * 0.6 + 0.75 * 0.9)


def test_selected_mark_survives_the_text_of_the_graph():
    model = iv.Model("dag { S [selected] X -> Y X -> S }")
    assert np.allclose(iv.Model(model.graph).bounds(EFFECT, SELECTED, counts="count").pieces, 0.4)


def test_a_further_sample_keeps_the_front_door_formula():
    counts = np.array([[[30, 10], [4, 6]], [[6, 4], [10, 30]]])
    model, complete = iv.Model("X -> M -> Y; X <-> Y"), make_sample("XMY", counts)
    combined = model.bounds(EFFECT, [complete, make_sample("X", [50, 50])])
    assert np.allclose(combined.pieces, model.bounds(EFFECT, complete).pieces)


def test_one_sample_equals_its_data_frame():
    frame, model = iv.datasets.vitamin_a(), iv.Model(TRIAL)
    plain, wrapped = (
        model.bounds(EFFECT, frame, counts="count"),
        model.bounds(EFFECT, [iv.Sample(frame, counts="count")]),
    )
    assert str(wrapped) == str(plain)
    assert wrapped.conf_int() == plain.conf_int()


@pytest.mark.parametrize("method", ["auto", "normal", "exact"])
def test_like_samples_give_the_interval_of_their_concatenation(method):
    first = np.array([[[150, 90], [20, 40]], [[30, 10], [60, 100]]])
    model, second = iv.Model(TRIAL), np.array([[[140, 95], [25, 35]], [[80, 40], [190, 290]]])
    separate, concatenated = (
        model.bounds(EFFECT, [make_sample("ZXY", counts) for counts in tables]).conf_int(method=method)
        for tables in ([first, second], [first + second])
    )
    assert tuple(separate) == pytest.approx(tuple(concatenated), abs=0.002)


def test_check_reports_a_violation_in_one_of_two_samples_that_differ_by_chance():
    violating = [[[52, 38], [5, 5]], [[40, 50], [5, 5]]]  # P(X=0, Y=0 | Z=0) + P(X=0, Y=1 | Z=1) is 1.02.
    samples = [make_sample("ZXY", violating), make_sample("ZXY", np.add(violating, [[[1, 0], [0, 0]]]))]
    check = iv.Model(TRIAL).check(samples)
    assert iv.Model(TRIAL).bounds(EFFECT, samples).status == "projected"
    assert (check.compatible, check.rejected) == (False, False)
    assert "P[sample 1](X=0, Y=0 | Z=0) + P[sample 1](X=0, Y=1 | Z=1) - 1" in check.inequality


def test_check_reports_a_violation_in_a_sample_that_lacks_a_column():
    samples = [make_sample("ZX", [[49, 51], [51, 49]]), make_sample("ZXY", np.full((2, 2, 2), 25))]
    check = iv.Model(TRIAL, assume="increasing(Z, X)").check(samples)
    assert (check.compatible, check.rejected) == (False, False)
    assert iv.Model(TRIAL).check(samples).compatible


def test_chance_disagreement_on_a_shared_margin_is_pooled():
    samples = [make_sample("XY", [[40, 10], [20, 30]]), make_sample("Y", [55, 45])]
    result = iv.Model(CONFOUNDED).bounds("E[Y]", samples)
    assert result.status == "ok"
    assert np.allclose(result.pieces, 85 / 200, atol=1e-5)


@pytest.mark.parametrize("graph", ["X -> Y", CONFOUNDED])
def test_samples_that_disagree_are_rejected(graph):
    model, main = iv.Model(graph), make_sample("XY", [[400, 100], [200, 300]])
    assert model.check([main, make_sample("Y", [300, 700])]).rejected
    for column in "XY":
        assert model.bounds("E[Y]", [main, make_sample(column, [300, 700])]).status == "rejected"


def test_strata_use_each_sample_within_the_stratum():
    survey = make_sample("CT", [[90, 10], [150, 150]])
    validation = make_sample("CDT", [[[95, 5], [20, 80]], [[90, 10], [10, 90]]], given=["C", "D"])
    result = iv.Model("D -> T").bounds("P(D=1)", [survey, validation], strata="C")
    expected = [0.05 / 0.75, 0.4 / 0.8]
    assert [result.strata[level].lower for level in (0, 1)] == pytest.approx(expected)
    assert np.allclose(result.pieces, np.average(expected, weights=[100, 300]))


def test_stratum_that_one_sample_lacks_is_bounded_by_the_others():
    survey = make_sample("CT", [[90, 10], [150, 150]])
    validation = make_sample("CDT", [[[95, 5], [20, 80]], [[0, 0], [0, 0]]], given=["C", "D"])
    result = iv.Model("D -> T").bounds("P(D=1)", [survey, validation], strata="C")
    assert np.allclose(result.strata[1].pieces, [(0, 1)])


def test_each_sample_has_its_own_weights():
    weighted = pd.DataFrame({"T": [0] * 50 + [1] * 50, "w": [9.0] * 50 + [1.0] * 50})
    result = iv.Model("D -> T").bounds("P(D=1)", [iv.Sample(weighted, weights="w"), VALIDATION])
    assert np.allclose(result.pieces, (0.1 - 2 / 401) / (103 / 122 - 2 / 401))
    interval = result.conf_int()
    assert interval.guarantee == "asymptotic"
    assert interval.lower < result.lower < interval.upper


def test_sweep_takes_samples():
    model = iv.Model(TRIAL, assume=["P(Y=1) = prevalence"])
    frame = model.sweep(EFFECT, CASE_CONTROL, params={"prevalence": [0.05, 0.1]}).to_frame()
    assert np.allclose(frame[["lower", "upper"]], [compute_case_control_bounds(value) for value in (0.05, 0.1)])


def test_reports_and_formulas_name_the_samples():
    result = iv.Model("D -> T").bounds("P(D=1)", [SURVEY, VALIDATION])
    assert "validation: T; given D; n = 523" in str(result)
    assert "P[survey](T=1)" in result.explain()
    assert "P[validation](T | D)" in result.explain()
    trial = make_sample("XY", [[65, 35], [8, 12]], do="X")
    assert (
        "P[sample 2](Y=1 | do(X=1))"
        in iv.Model("X -> Y; X <-> Y; Y -> T").bounds("E[Y(X=1)]", [SURVEY, trial]).explain()
    )


def test_a_sample_takes_the_levels_that_it_lacks_from_another():
    main = pl.DataFrame({"Grade ": ["a", "b", "c", "c"]})
    subsample = pd.DataFrame({"grade": ["c"] * 4, "Y": [0, 1, 1, 1]})
    result = iv.Model("grade -> Y").bounds("E[Y]", [iv.Sample(subsample, given="grade"), iv.Sample(main)])
    assert np.allclose(result.pieces, [(0.375, 0.875)])


def make_ordered_sample(labels):
    return iv.Sample(pd.DataFrame({"D": [0, 1], "T": pd.Categorical(labels, labels, ordered=True)}))


@pytest.mark.parametrize(
    ("make_data", "message"),
    [
        (lambda: [SURVEY], "No sample has a column 'D'"),
        (lambda: [SURVEY.data, VALIDATION.data], "wrap each in iv.Sample"),
        (lambda: [SURVEY.data, VALIDATION], "Every item"),
        (lambda: [VALIDATION, VALIDATION], "same Sample twice"),
        (lambda: [VALIDATION, make_sample("T", [1, 2], name="validation")], "different names"),
        (lambda: [VALIDATION, make_sample("T", [1, 2], given="D")], "In sample 2: `given` names 'D'"),
        (lambda: [VALIDATION, make_sample("W", [1, 2])], "tells nothing"),
        (lambda: make_sample("DT", [[1, 2], [3, 4]], given="D", do="D"), "both `given` and `do`"),
        (lambda: iv.Sample(SURVEY.data, given=1), "name of a column"),
        (lambda: iv.Sample([0, 1]), "must be a DataFrame"),
        (lambda: [VALIDATION, iv.Sample(pd.DataFrame({"T": [1, 2]}))], "Recode one sample"),
        (lambda: [VALIDATION, iv.Sample(pd.DataFrame({"T": ["low", "high"]}))], "Recode one sample"),
        (lambda: [*map(make_ordered_sample, (["low", "high"], ["high", "low"]))], "Recode one sample"),
        (lambda: iv.Sample(pd.DataFrame({"D": [0, 1, None], "T": [0, 1, 1]}), given="D"), "known for every unit"),
    ],
)
def test_invalid_samples_raise_an_error_that_names_the_cause(make_data, message):
    with pytest.raises(iv.IvpolyError, match=message):
        iv.Model("D -> T").bounds("P(D=1)", make_data(), missing="bound")


def test_hidden_variable_with_a_column_raises():
    with pytest.raises(iv.IvpolyError, match="move it to `levels`"):
        iv.Model("D -> T", hidden={"D": [0, 1]}).bounds("P(D=1)", [SURVEY, VALIDATION])


def test_strata_that_no_sample_estimates_raise():
    with pytest.raises(iv.IvpolyError, match="distribution of the strata 'Z'"):
        iv.Model(CONFOUNDED).bounds(EFFECT, CASE_CONTROL, strata="Z")


def test_formulas_reject_samples_that_are_not_of_the_population():
    with pytest.raises(iv.IvpolyError, match="one sample of the population"):
        iv.Model(TRIAL).formulas(EFFECT).evaluate(CASE_CONTROL)
    with pytest.raises(iv.IvpolyError, match=r"no node may be \[selected\]"):
        iv.Model("X -> Y -> S; S [selected]").formulas(EFFECT)


def test_stratum_in_do_raises():
    sample = make_sample("WXY", np.ones((2, 2, 2), int), do="W")
    with pytest.raises(iv.IvpolyError, match="both `do` and `strata`"):
        iv.Model("W -> X -> Y").bounds(EFFECT, sample, strata="W")
