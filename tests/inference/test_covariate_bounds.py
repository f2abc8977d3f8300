"""Bounds given covariates, against closed forms, stratified bounds and doubly robust estimates."""

from functools import cache

import causaldata
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import ivpoly as iv
from support.confounding import CONFOUNDED_STUDIES
from support.covariates import COVARIATE_NAMES, InstrumentStudy

EFFECT = "E[Y(X=1) - Y(X=0)]"
TRIAL = "Z -> X -> Y; X <-> Y"
COMPLIER_EFFECT = "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]"


@cache
def generate_grouped_study(unit_count=10_000):
    """Return a study with monotone compliance in which a categorical covariate affects every variable."""
    rng = np.random.default_rng(0)
    group, confounder = rng.integers(3, size=unit_count), rng.normal(size=unit_count)
    arm = rng.binomial(1, 0.25 + 0.25 * group)
    treatment = (1.5 * arm + 0.6 * group + confounder > 1.3).astype(int)
    outcome = rng.binomial(1, expit(treatment * group - 1.5 + group + confounder))
    return pd.DataFrame({"group": np.array(["a", "b", "c"])[group], "Z": arm, "X": treatment, "Y": outcome})


@pytest.mark.parametrize(
    ("graph", "assumptions", "target"),
    [
        (TRIAL, [], EFFECT),
        (TRIAL, [], "E[Y(X=1)] / E[Y(X=0)]"),
        (TRIAL, ["increasing(Z, X)"], COMPLIER_EFFECT),
        (TRIAL, ["P(Y(X=1) < Y(X=0)) <= 0.02"], EFFECT),
        ("X -> Y", [], EFFECT),
        ("X -> Y", [], "E[Y(X=1) - Y(X=0) | X=1]"),
        ("X -> Y", [], "P(Y(X=1) > Y(X=0))"),
        ("X -> Y", [], "(E[Y(X=1)] - 5) / (E[Y(X=0)] - 2)"),
        ("X -> Y; X <-> Y", ["increasing(X, Y)"], EFFECT),
        ("Z -> X -> Y; Z -> Y", [], EFFECT),
        ("Z -> Y; X -> Y; X <-> Y", [], "E[Y(Z=1) - Y(Z=0)]"),
    ],
)
def test_categorical_covariate_matches_strata(graph, assumptions, target):
    model, frame = iv.Model(graph, assume=assumptions), generate_grouped_study()
    expected = model.bounds(target, frame, strata="group")
    result = model.bounds(target, frame, covariates=["group"])
    lower, upper = result.conf_int()
    margins = np.array([result.lower - lower, upper - result.upper])
    errors = np.array([result.lower - expected.lower, result.upper - expected.upper])
    assert (abs(errors) <= 0.6 * margins + 1e-3).all()
    assert (margins < 0.1 * max(1, abs(expected.upper))).all()


def test_missing_outcomes_match_strata():
    frame = generate_grouped_study()
    frame = frame.assign(Y=frame["Y"].mask((frame.index % 5 == 0) & (frame["X"] == 1)))
    for missing in ("bound", "drop"):
        expected = iv.Model("X -> Y").bounds(EFFECT, frame, strata="group", missing=missing)
        result = iv.Model("X -> Y").bounds(EFFECT, frame, covariates="group", missing=missing)
        assert result.pieces[0] == pytest.approx(expected.pieces[0], abs=0.002)


def test_many_outcome_levels_match_strata():
    frame = generate_grouped_study().head(3000)
    frame = frame.assign(Y=20 * frame["Y"] + frame.index % 20)
    expected = iv.Model("X -> Y").bounds(EFFECT, frame, strata="group")
    assert iv.Model("X -> Y").bounds(EFFECT, frame, covariates="group").lower == pytest.approx(expected.lower, abs=0.05)


# The reference is linear, and its standard error is 0.029. The default learner's curves move the estimate by 0.01,
# and the folds by a standard deviation of 0.005.
@pytest.mark.parametrize(("learner", "tolerance"), [(LogisticRegression(max_iter=500), 0.012), (None, 0.02)])
def test_nhefs_matches_doubly_robust_estimate(learner, tolerance):
    people = causaldata.nhefs.load_pandas().data.dropna(subset="wt82_71")
    names = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    treated, outcome = people["qsmk"].to_numpy() == 1, (people["wt82_71"] > 5).to_numpy(dtype=float)
    design = sm.add_constant(pd.get_dummies(people[names], drop_first=True).to_numpy(dtype=float))
    propensities = sm.Logit(treated, design).fit(disp=False).predict(design)
    scores = np.zeros(len(people))
    for sign, rows, probabilities in ((1, treated, propensities), (-1, ~treated, 1 - propensities)):
        risks = sm.Logit(outcome[rows], design[rows]).fit(disp=False).predict(design)
        scores += sign * (risks + rows * (outcome - risks) / probabilities)
    result = iv.Model("X -> Y").bounds(EFFECT, people.assign(X=treated, Y=outcome), covariates=names, learner=learner)
    margin = 1.96 * scores.std() / len(scores) ** 0.5
    assert result.lower == result.upper
    assert result.lower == pytest.approx(scores.mean(), abs=tolerance)
    assert np.diff([*result.conf_int()]) == pytest.approx(2 * margin, rel=0.1)


def test_instrument_given_ten_covariates_is_close_to_oracle():
    study = InstrumentStudy()
    frame = study.sample_units(8000, np.random.default_rng(0))
    lower, upper = iv.Model(TRIAL).bounds(EFFECT, frame, covariates=COVARIATE_NAMES).conf_int()
    assert lower <= study.true_bounds[0] < study.true_bounds[1] <= upper
    assert (lower, upper) == pytest.approx(study.compute_oracle_interval(frame), abs=0.02)


def test_default_learner_adjusts_for_nonlinear_confounding():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(6000, 3)), columns=["a", "b", "c"])
    risks = expit(np.clip(0.7 * frame["a"] * frame["b"] + abs(frame["c"]) - 0.8, -2.5, 2.5))
    frame = frame.assign(X=rng.binomial(1, risks), Y=rng.binomial(1, risks))
    model, names = iv.Model("X -> Y"), ["a", "b", "c"]
    assert model.bounds(EFFECT, frame, covariates=names, learner=LogisticRegression()).lower > 0.1
    assert abs(model.bounds(EFFECT, frame, covariates=names).lower) < 0.03


def test_known_arms_and_useless_learner_give_unadjusted_bounds():
    study = InstrumentStudy(arm_slope=0.0)
    frame, model = study.sample_units(8000, np.random.default_rng(0)), iv.Model(TRIAL)
    options = {"covariates": COVARIATE_NAMES, "learner": DummyClassifier(strategy="most_frequent")}
    result = model.bounds(EFFECT, frame, arm_probs={"Z": {0: 0.5, 1: 0.5}}, **options)
    lower, upper = result.conf_int()
    assert "0.5 by design" in str(result)
    assert lower <= study.true_bounds[0] < study.true_bounds[1] <= upper


def test_arm_probs_that_differ_from_the_sample_are_not_propensities():
    frame = InstrumentStudy(arm_slope=0.0).sample_units(4000, np.random.default_rng(0))
    options = {"covariates": ["c0"], "arm_probs": {"Z": {0: 0.9, 1: 0.1}}}
    result = iv.Model(TRIAL).bounds("E[X]", frame, **options)
    assert "is estimated at" in str(result)
    assert result.lower == pytest.approx(frame.groupby("Z")["X"].mean() @ [0.9, 0.1], abs=0.01)


def test_weights_restore_the_population():
    population = generate_grouped_study(20_000)
    rates = np.where(population["Y"] == 1, 0.9, 0.2) * np.where(population["group"] == "a", 0.4, 1.0)
    sample = population.assign(w=1 / rates)[np.random.default_rng(1).random(len(rates)) < rates]
    model = iv.Model("X -> Y")
    expected = model.bounds(EFFECT, sample, strata="group", weights="w")
    result = model.bounds(EFFECT, sample, covariates="group", weights="w")
    assert tuple(result.conf_int()) == pytest.approx(tuple(expected.conf_int()), abs=0.003)
    assert result.lower == pytest.approx(model.bounds(EFFECT, population, strata="group").lower, abs=0.02)


def test_duplicating_units_within_clusters_adds_no_precision():
    frame = generate_grouped_study().head(1500)
    model = iv.Model("X -> Y")
    expected = np.diff([*model.bounds(EFFECT, frame, covariates="group").conf_int()])
    copies = frame.assign(village=frame.index, count=6)
    result = model.bounds(EFFECT, copies, covariates="group", cluster="village", counts="count")
    assert np.diff([*result.conf_int()]) == pytest.approx(expected, rel=0.08)


def test_no_events_give_an_interval_of_positive_width():
    frame = generate_grouped_study().head(400).assign(Y=0)
    lower, upper = iv.Model("X -> Y").bounds("E[Y(X=1)]", frame, covariates="group").conf_int()
    assert lower == 0
    assert upper > 3 / frame["X"].sum()


def test_adjusted_table_rejects_a_false_assumption():
    frame = generate_grouped_study().head(2000)
    result = iv.Model(TRIAL, assume=["decreasing(Z, X)"]).bounds(EFFECT, frame, covariates="group")
    assert result.status == "incompatible"
    assert "table adjusted for the covariates" in str(result)
    assert result.conf_int().empty


def test_violation_that_the_covariates_explain_is_not_rejected():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=3000)
    arm = rng.binomial(1, 0.15 + 0.7 * group)
    frame = pd.DataFrame({"group": group, "Z": arm, "X": rng.binomial(1, 0.8 - 0.7 * group + 0.1 * arm)})
    model = iv.Model("Z -> X", assume=["increasing(Z, X)"])
    assert model.bounds("E[X(Z=1)]", frame).status == "incompatible"
    assert model.bounds("E[X(Z=1)]", frame, covariates="group").lower == pytest.approx(0.55, abs=0.04)


def test_crossed_endpoints_reject_the_model():
    frame = generate_grouped_study()
    # The violation has opposite signs in the groups, so that the adjusted table fits the model.
    frame = frame.assign(X=0, Y=frame["Z"] ^ (frame["group"] == "a")).query("group != 'b'")
    result = iv.Model(TRIAL).bounds(EFFECT.replace("Y(X=1) - ", ""), frame, covariates="group")
    assert result.status == "incompatible"
    assert "lower bound exceeds" in str(result)
    assert result.conf_int().empty


def test_units_in_an_excluded_cell_are_incompatible():
    result = iv.Model(TRIAL, assume=["X(Z=0) = 0"]).bounds(EFFECT, generate_grouped_study(), covariates="group")
    assert result.status == "incompatible"
    assert result.conf_int().empty


def test_default_learner_does_not_memorize_clusters():
    villages = InstrumentStudy(arm_slope=0.0).sample_units(150, np.random.default_rng(0)).reset_index().assign(size=10)
    result = iv.Model(TRIAL).bounds(EFFECT, villages, covariates=COVARIATE_NAMES, cluster="index", counts="size")
    probabilities = result._solution.evidence[0].estimator.scorer.propensities.probabilities
    assert abs(probabilities - 0.5).mean() < 0.1


@pytest.mark.parametrize(
    "name", ["curved, normal outcome", "skewed, constant and duplicate covariates", "thresholds", "100 sites"]
)
def test_default_learner_is_close_to_the_oracle(name):
    study, errors = CONFOUNDED_STUDIES[name], []
    for seed in range(4):
        frame = study.sample_units(np.random.default_rng(seed))
        result = iv.Model("X -> Y", continuous=study.continuous).bounds(EFFECT, frame, covariates=frame.columns[:-2])
        estimate, standard_error = study.compute_oracle_estimate(frame, seed)
        errors.append((result.lower - estimate) / standard_error)
    assert abs(np.mean(errors)) < 0.7


def test_default_learner_finds_an_interaction_without_main_effects():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 25))).add_prefix("c")
    risks = expit(frame["c23"] * frame["c24"] + 0.2 * frame.iloc[:, :20].sum(axis=1))
    treatments, outcomes = rng.binomial(1, risks, (2, len(risks)))
    interval = iv.Model("X -> Y").bounds(EFFECT, frame.assign(X=treatments, Y=outcomes), covariates=[*frame]).conf_int()
    assert interval.lower < 0 < interval.upper


def get_scorer(result):
    return result._solution.evidence[0].estimator.scorer


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        (InstrumentStudy(), True),
        (InstrumentStudy(0.0, 0.0, 0.0), False),  # The duals tie.
        (InstrumentStudy(2.5, strength_slope=4.0), False),  # One dual leads in the pooled table, but not for all units.
    ],
)
def test_all_units_are_scored_only_if_one_dual_is_clearly_best(study, expected):
    frame = study.sample_units(4000, np.random.default_rng(0))
    result = iv.Model(TRIAL).bounds(EFFECT, frame, covariates=COVARIATE_NAMES[:3])
    assert sum(len(split.held_out) for split in get_scorer(result).predictions.splits) // len(frame) == expected
    assert tuple(result.conf_int()) == pytest.approx(study.true_bounds, abs=0.12)


def test_pilot_has_no_systematic_excess_of_a_cell():
    z_scores = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"age": rng.normal(size=1000), "X": np.arange(1000) % 2, "Y": np.arange(1000) // 500})
        predictor = get_scorer(
            iv.Model("X -> Y").bounds(EFFECT, frame, covariates="age", learner=DummyClassifier())
        ).predictor
        counts = np.bincount(predictor.units.cell_indices[predictor.pilot_indices], minlength=4)
        z_scores.append((counts - counts.mean()) / counts.mean() ** 0.5)
    assert abs(np.mean(z_scores, axis=0)).max() < 0.6
    assert np.std(z_scores, axis=0).min() > 0.4
