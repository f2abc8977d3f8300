"""`covariates` and `learner`: their input, and their combinations with other options."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ivpoly as iv
from support.covariates import InstrumentStudy

EFFECT = "E[Y(X=1) - Y(X=0)]"
TRIAL = iv.Model("Z -> X -> Y; X <-> Y")
UNCONFOUNDED = iv.Model("X -> Y")
FRAME = InstrumentStudy().sample_units(1200, np.random.default_rng(0)).assign(w=lambda frame: 1 + abs(frame["c9"]))


@pytest.fixture(scope="module")
def result():
    return TRIAL.bounds(EFFECT, FRAME, covariates=["c0", "c1"])


def test_row_order_and_executor_do_not_change_the_result(result):
    shuffled = FRAME.sample(frac=1, random_state=0)
    with ThreadPoolExecutor(2) as executor:
        assert TRIAL.bounds(EFFECT, shuffled, covariates=["c0", "c1"], executor=executor).pieces == result.pieces


def test_counts_and_lazy_frames_match_units():
    units = pd.concat([FRAME[["X", "Y"]].assign(age=FRAME["c0"].round(), sex=np.where(FRAME["c1"] > 0, "f", "m"))] * 9)
    expected, cells = UNCONFOUNDED.bounds(EFFECT, units, covariates=["age", "sex"]), units.value_counts().reset_index()
    for data, counts in ((cells, "count"), (pl.from_pandas(units).lazy(), None)):
        result = UNCONFOUNDED.bounds(EFFECT, data, counts=counts, covariates=["age", "sex"])
        assert result.conf_int() == expected.conf_int()


def test_column_types_are_equivalent():
    is_high = FRAME["c0"] > 0
    columns = [is_high, is_high.map({False: "a", True: "b"}), is_high.astype("category"), is_high.astype("Int64")]
    columns.append(pd.Timestamp("2020-01-01") + pd.to_timedelta(is_high.astype(int), unit="D"))
    estimates = [
        UNCONFOUNDED.bounds(EFFECT, FRAME.assign(c=each, k=7), covariates=["c", "k"]).lower for each in columns
    ]
    assert estimates == pytest.approx([estimates[0]] * len(columns), abs=1e-4)


def test_codes_of_digits_and_categories_are_labels():
    codes = pd.Series(FRAME.index % 12).astype(str)
    first, second = (
        UNCONFOUNDED.bounds(EFFECT, FRAME.assign(c=each), covariates="c", learner=LogisticRegression())
        for each in (codes, (codes + ".1").astype("category"))
    )
    assert first.pieces == second.pieces


def test_strata_are_categorical_covariates_with_their_own_bounds():
    sites = FRAME.index % 3
    frame = FRAME.assign(site=sites, Y=FRAME["Y"] ^ (sites == 1))  # The effect is negative in one site.
    result = UNCONFOUNDED.bounds(EFFECT, frame, covariates="c0", strata="site")
    pooled = UNCONFOUNDED.bounds(EFFECT, frame.astype({"site": str}), covariates=["c0", "site"])
    assert (result.lower, *result.conf_int()) == pytest.approx((pooled.lower, *pooled.conf_int()), abs=0.02)
    for site, units in frame.groupby("site"):
        stratum, expected = result.strata[site], UNCONFOUNDED.bounds(EFFECT, units, covariates="c0")
        assert stratum.n == len(units)
        assert (stratum.lower, *stratum.conf_int()) == pytest.approx((expected.lower, *expected.conf_int()), abs=0.02)
    with pytest.raises(iv.IvpolyError, match="In the stratum 1: covariates= needs an effective size"):
        UNCONFOUNDED.bounds(EFFECT, FRAME.assign(site=1 * (FRAME.index < 9)), covariates="c0", strata="site").to_frame()


def test_random_learner_is_seeded_and_left_unfitted():
    learner = RandomForestClassifier(3, min_samples_leaf=50)
    first, second = (UNCONFOUNDED.bounds(EFFECT, FRAME, covariates="c0", learner=learner) for _ in range(2))
    assert first.pieces == second.pieces
    assert not hasattr(learner, "estimators_")


def test_pipeline_receives_weights():
    learners = LogisticRegression(), make_pipeline(StandardScaler(with_std=False), LogisticRegression())
    first, second = (UNCONFOUNDED.bounds(EFFECT, FRAME, covariates="c0", weights="w", learner=x) for x in learners)
    assert first.lower == pytest.approx(second.lower, abs=1e-4)


class CountingLearner(LogisticRegression):
    fit_count = 0

    def fit(self, X, y, sample_weight=None):
        CountingLearner.fit_count += 1
        return super().fit(X, y, sample_weight)


def test_sweep_fits_once_and_matches_bounds():
    model = iv.Model(TRIAL.graph, assume=["P(Y(X=1) < Y(X=0)) <= harmed"])
    options = {"covariates": "c0", "learner": CountingLearner()}
    expected = model.bounds(EFFECT, FRAME, params={"harmed": 0.1}, **options)
    CountingLearner.fit_count = 0
    sweep = model.sweep(EFFECT, FRAME, params={"harmed": [0.02, 0.05, 0.1]}, alpha=0.05, **options)
    assert CountingLearner.fit_count == 3 * 5  # the arms, and the cells under each kind of cross-fitting
    assert sweep.points[-1].pieces[0] == pytest.approx(expected.pieces[0])
    assert tuple(sweep.points[-1].interval) == pytest.approx(tuple(expected.conf_int()))


def test_reports_name_covariates_and_overlap(result):
    summary = result.summary()
    assert "P(Z=1 | covariates) is estimated at" in str(result)
    assert "We adjusted for c0, c1" in summary.methods
    assert summary.interval.guarantee == "asymptotic"
    assert summary.check is None
    assert "no formula" in result.explain()
    assert not result.sharp


def test_interval_options(result):
    default, reseeded = result.conf_int(), result.conf_int(seed=1)
    assert reseeded != default
    assert reseeded.lower <= result.lower < result.upper <= reseeded.upper
    assert default.lower < result.conf_int(covers="parameter").lower < result.lower


def test_time_limit_gives_the_range_without_data():
    result = TRIAL.bounds(EFFECT, FRAME, covariates="c0", time_limit=1e-9)
    assert (result.status, result.pieces) == ("time_limit", [(-1, 1)])
    assert result.conf_int().stopped


def test_saved_units_give_the_same_result_and_interval(result, tmp_path):
    result.save(tmp_path / "result.json", unit_level=True)
    loaded = iv.load(tmp_path / "result.json")
    assert loaded.pieces == result.pieces
    assert loaded.conf_int() == result.conf_int()


def test_covariates_and_a_learner_are_not_saved_by_default(tmp_path):
    path, result = tmp_path / "result.json", TRIAL.bounds(EFFECT, FRAME, covariates="c0", learner=LogisticRegression())
    with pytest.raises(iv.IvpolyError, match="learner="):
        result.save(path, unit_level=True)
    with pytest.warns(UserWarning, match="each unit's value of 'c0'"):
        result.save(path)
    assert "features" not in path.read_text()
    assert iv.load(path).pieces == result.pieces


def test_unavailable_methods_are_rejected(result):
    calls = [result.verify, result.witness]
    for call in [*calls, lambda: result.conf_int(method="betting"), lambda: TRIAL.check(FRAME, covariates="c0")]:
        with pytest.raises(iv.IvpolyError, match="covariates="):
            call()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"covariates": ["c0", "c0"]}, "list of different names"),
        ({}, {"covariates": ["X"]}, "both in `covariates` and in the graph"),
        ({}, {"covariates": ["absent"]}, "absent"),
        ({}, {"covariates": None, "learner": LogisticRegression()}, "no effect without covariates"),
        ({}, {"covariates": None, "executor": ThreadPoolExecutor()}, "only fits the learner"),
        ({}, {"learner": LinearRegression()}, "classifier with `predict_proba`"),
        ({}, {"learner": KNeighborsClassifier(), "weights": "w"}, "must accept `sample_weight`"),
        ({}, {"learner": KNeighborsClassifier(1)}, "overlap is poor"),
        ({}, {"method": "global"}, "method='global'"),
        ({}, {"strata": "Z"}, "both in `strata` and in the graph"),
        ({"s": FRAME["Z"].mask(FRAME.index == 5)}, {"strata": "s", "missing": "bound"}, "'s' is missing in 1 rows"),
        ({}, {"arm_probs": {"Z": {0: 0.5, 1: 0.5}}}, "covariates predict the arm"),
        ({"c0": FRAME["c0"].mask(FRAME.index == 5)}, {"missing": "drop"}, "'c0' is missing in 1 rows"),
        ({"c0": FRAME["c0"].mask(FRAME.index == 5, np.inf)}, {}, "not finite"),
        ({"c0": FRAME["c0"].astype(str)}, {}, "1,200 labels"),
        ({"c0": FRAME["c0"].round(1).astype(str).mask(FRAME.index == 5, "#DIV/0!")}, {}, "text such as '#DIV/0!',"),
        ({"c0": FRAME["c0"].round(1).astype(str).str.replace(".", ",")}, {}, "'c0' looks numeric"),
        ({"n": 0.5}, {"counts": "n"}, "whole numbers"),
        ({"Z": FRAME["Z"] * (FRAME["c0"] < 0.8)}, {}, "overlap is poor"),
        ({"Z": 1 * (FRAME.index < 5)}, {}, "arm Z=1 has 5"),
    ],
)
def test_invalid_input_is_rejected(columns, options, message):
    with pytest.raises(iv.IvpolyError, match=message):
        TRIAL.bounds(EFFECT, FRAME.assign(**columns), **{"covariates": ["c0"], **options})


@pytest.mark.parametrize(
    ("model", "target", "data", "message"),
    [
        (UNCONFOUNDED, iv.targets.odds_ratio("X", "Y"), FRAME, "odds ratio"),
        (UNCONFOUNDED, EFFECT, iv.Sample(FRAME, given="Y"), "one sample of the population"),
        (iv.Model(TRIAL.graph, assume=["E[Y(X=1) | Y=1] >= 0.6"]), EFFECT, FRAME, "depends on the arms' probabilities"),
        (iv.Model("X -> Y; X <-> Y", assume=["monotone_selection(X, Y)"]), EFFECT, FRAME, "different conditions"),
    ],
)
def test_unsupported_queries_are_rejected(model, target, data, message):
    with pytest.raises(iv.IvpolyError, match=message):
        model.bounds(target, data, covariates="c0")


def test_report_names_the_independences_that_were_not_tested(result):
    unconfounded = iv.Model("Z -> X -> Y").bounds(EFFECT, FRAME, covariates="c0")
    for report in (str(unconfounded), unconfounded.summary().methods):
        assert "not tested whether, given the covariates, Y is independent of Z given X" in " ".join(report.split())
    assert "not tested" not in str(result)  # The instrument's graph implies no equality.


@pytest.mark.parametrize(
    "design", [{"cluster": "village"}, {"survey_strata": "region"}, {"cluster": "village", "survey_strata": "region"}]
)
def test_design_labels_and_row_order_do_not_change_the_result(design):
    frame = FRAME.assign(village=FRAME.index % 60, region=FRAME.index % 3)
    renamed = frame.assign(village=(7 * frame["village"] % 60).astype(str), region=-frame["region"])
    first, second = (
        TRIAL.bounds(EFFECT, each, covariates="c0", weights="w", **design)
        for each in (frame, renamed.sample(frac=1, random_state=0))
    )
    assert (first.lower, *first.conf_int()) == pytest.approx((second.lower, *second.conf_int()), abs=1e-9)
