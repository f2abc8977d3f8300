"""Continuous outcomes given covariates, against simulated potential outcomes and stratified closed forms."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import ivpoly as iv
from support.confounding import CONFOUNDED_STUDIES

EFFECT = "E[Y(X=1) - Y(X=0)]"
UNBOUNDED = {"Y": (-inf, inf)}


def generate_observational_study(unit_count=4000):
    """Return a study in which the average effect is 1, and age confounds it."""
    rng = np.random.default_rng(0)
    age = rng.normal(size=unit_count)
    treatment = rng.binomial(1, expit(age))
    return pd.DataFrame({"age": age, "X": treatment, "Y": treatment + 2 * age + rng.normal(size=unit_count)})


@pytest.mark.parametrize("support", [(-inf, inf), (-20, 20), (-20, 1e6)])
def test_mean_matches_the_oracle_for_any_support(support):
    frame = generate_observational_study()
    age, treatment, outcome = frame.to_numpy().T
    scores = 1 + (outcome - treatment - 2 * age) * np.where(treatment, 1 / expit(age), -1 / expit(-age))
    margin = 1.96 * scores.std() / len(scores) ** 0.5
    interval = iv.Model("X -> Y", continuous={"Y": support}).bounds(EFFECT, frame, covariates="age").conf_int()
    assert tuple(interval) == pytest.approx((scores.mean() - margin, scores.mean() + margin), abs=0.03)


def test_threshold_sweep_gives_the_distribution_function():
    thresholds, model = np.array([-2.0, 1.0, 3.0]), iv.Model("X -> Y", continuous=UNBOUNDED)
    sweep = model.sweep("P(Y(X=1) <= t)", generate_observational_study(), params={"t": thresholds}, covariates="age")
    assert sweep.to_frame()["lower"].tolist() == pytest.approx(norm.cdf(thresholds, 1, 5**0.5), abs=0.025)
    assert len(sweep._solver.problem.covariates.prediction_cache) == 2  # one fit for the arms, and one for the cells


def test_unbounded_support_opens_only_its_own_end():
    frame = generate_observational_study(1000).eval("Y = abs(Y)")
    result = iv.Model("X -> Y; X <-> Y", continuous={"Y": (0, inf)}).bounds("E[Y(X=1)]", frame, covariates="age")
    assert result.lower == pytest.approx((frame["X"] * frame["Y"]).mean(), abs=0.05)
    assert result.upper == result.conf_int().upper == inf


def test_complier_effect_matches_the_simulated_effect():
    rng = np.random.default_rng(0)
    age, confounder, noise = rng.normal(size=(3, 8000))
    arm = rng.binomial(1, expit(age))
    treatment = (2 * arm + 0.3 * age + confounder > 1).astype(int)
    frame = pd.DataFrame({"age": age, "Z": arm, "X": treatment, "Y": treatment + age + confounder + noise})
    model = iv.Model("Z -> X -> Y; X <-> Y", continuous=UNBOUNDED, assume=["increasing(Z, X)"])
    lower, upper = model.bounds("E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]", frame, covariates="age").conf_int()
    assert 0.7 < lower < 1 < upper < 1.3


def test_lee_bounds_match_trimming_within_groups():
    rng = np.random.default_rng(0)
    group, treatment = rng.integers(2, size=(2, 12_000))
    is_selected = rng.random(len(group)) < 0.6 + 0.2 * treatment
    outcome = np.where(is_selected, 3 * group + rng.random(len(group)), np.nan)
    frame = pd.DataFrame({"group": group, "D": treatment, "S": is_selected, "Y": outcome})
    model = iv.Model("D -> {S Y}; S <-> Y", continuous=UNBOUNDED, assume=["increasing(D, S)"])
    result = model.bounds(iv.targets.survivor_effect("D", "Y", "S"), frame, covariates="group", missing="bound")
    lower, upper = result.conf_int()
    # Trimming a quarter of a uniform distribution moves its mean by 1/8. Without the covariate it moves by 0.58.
    assert -0.2 < lower < -0.125 < 0.125 < upper < 0.2


@pytest.mark.parametrize(
    ("assumptions", "target", "message"),
    [([], "median(Y(X=1))", "with a quantile"), (["E[Y(X=1)] <= 9"], EFFECT, "needs a finite support")],
)
def test_unsupported_queries_are_rejected(assumptions, target, message):
    model = iv.Model("X -> Y; X <-> Y", continuous=UNBOUNDED, assume=assumptions)
    with pytest.raises(iv.IvpolyError, match=message):
        model.bounds(target, generate_observational_study(200), covariates="age")


@pytest.mark.parametrize("graph", ["X -> Y", "X -> Y; X <-> Y"])
@pytest.mark.parametrize("event_count", [0, 1])
def test_interval_for_a_mean_allows_for_rare_events(graph, event_count):
    frame = generate_observational_study(400).assign(X=np.arange(400) % 2, Y=0.0)
    frame.loc[frame.index[1 : 2 * event_count + 1 : 2], "Y"] = 100.0
    result = iv.Model(graph, continuous={"Y": (0, 100)}).bounds("E[Y | X=1]", frame, covariates=["age"])
    # Observing this few events among 200 units has a probability above 0.05 at this mean.
    assert result.conf_int().upper > 100 * (2.9 + event_count) / 200


@pytest.mark.parametrize("support, target", [((0, inf), EFFECT), ((0, 100), "E[Y(X=1) * (Y(X=1) > 50)]")])
def test_constant_outcome_does_not_give_a_point_interval(support, target):
    frame = generate_observational_study(400).assign(Y=0.0)
    result = iv.Model("X -> Y", continuous={"Y": support}).bounds(target, frame, covariates=["age"])
    assert result.conf_int().upper > 1


def test_end_is_infinite_although_the_tail_has_a_large_cost():
    model = iv.Model("X -> Y; X <-> Y", continuous=UNBOUNDED)
    target = "0.0001 * E[Y(X=1)] - 100 * P(Y(X=1) > 10)"
    assert model.bounds(target, generate_observational_study(600), covariates="age").upper == inf


def test_inner_knots_and_classes_come_from_unscored_units():
    frame = generate_observational_study(1500).assign(Z=np.arange(1500) % 2)
    result = iv.Model("Z -> X -> Y; X <-> Y", continuous={"Y": (-20, 20)}).bounds(EFFECT, frame, covariates="age")
    scorer = result._solution.evidence[0].estimator.scorer
    table, pilot = scorer.predictor.source.table, scorer.predictor.pilot_indices
    outcomes = np.array(table.levels["Y"].values)[table.codes["Y"]][scorer.predictor.units.cell_indices]
    knots = scorer.program.rows.instance.table.levels["Y"].values
    assert len(knots) > 8
    assert set(knots[1:-1]) <= set(outcomes[pilot])
    assert not any(np.isin(split.held_out, pilot).any() for split in scorer.predictions.splits)
    # Units between the same two pilot values share a class.
    units = pd.DataFrame({"rank": np.sort(outcomes[pilot]).searchsorted(outcomes), "label": scorer.predictions.classes})
    units["X"] = table.codes["X"][scorer.predictor.units.cell_indices]
    assert (units.drop(pilot).groupby(["X", "rank"])["label"].nunique() == 1).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_outlier_shortens_neither_margin(sign):
    study = CONFOUNDED_STUDIES["linear, normal outcome"]
    frame = study.sample_units(np.random.default_rng(0))
    frame.loc[frame["X"].idxmax(), "Y"] = 300.0 * sign
    result = iv.Model("X -> Y", continuous=UNBOUNDED).bounds(EFFECT, frame, covariates=frame.columns[:-2])
    standard_error = result._solution.evidence[0].estimator.estimate_minimum((1,), None).error.standard_error
    lower, upper = result.conf_int()
    assert min(result.lower - lower, upper - result.upper) > 1.96 * standard_error
