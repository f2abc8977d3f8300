"""Each option is applied and reported, or raises an error."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import to_frame
from support.trials import EFFECT, TRIAL

EQUAL_ARM_PROBS = {0: 0.5, 1: 0.5}
COUNTS = np.array([[[648, 162], [18, 72]], [[8, 2], [18, 72]]])
INCOMPATIBLE_COUNTS = np.array([[[140, 50], [0, 10]], [[50, 140], [0, 10]]])
SCORES = pd.DataFrame({"Z": [0, 1] * 30, "Y": [1, 2, 3] * 20})


def compute_bounds(graph, target, counts=COUNTS, names="ZXY", **options):
    return iv.Model(graph).bounds(target, to_frame(counts, names), counts="count", **options)


def get_report(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize(
    ("graph", "arm_probs", "message"),
    [
        ("Z -> X -> Y; Z -> Y", EQUAL_ARM_PROBS, "ambiguous"),
        ("Z -> X -> Y; Z -> Y", {"X": EQUAL_ARM_PROBS}, "not an instrument"),
        ("Z -> Y; X -> Y", EQUAL_ARM_PROBS, "name it"),
        (TRIAL, {"z": EQUAL_ARM_PROBS}, "Did you mean 'Z'"),
        (TRIAL, {"Z": EQUAL_ARM_PROBS, 1: 0.5}, "mixes"),
        (TRIAL, {"Z": {0: 1.0}}, "each of the 2 arms"),
        (TRIAL, {}, "must map"),
    ],
)
def test_invalid_arm_probs_raise(graph, arm_probs, message):
    with pytest.raises(iv.IvpolyError, match=message):
        compute_bounds(graph, "E[Y]", arm_probs=arm_probs)


@pytest.mark.parametrize("arm_probs", [EQUAL_ARM_PROBS, {"Z": EQUAL_ARM_PROBS}, {(0,): 0.5, (1,): 0.5}])
def test_arm_probs_are_applied_and_shown(arm_probs):
    result = compute_bounds(TRIAL, "E[Y]", arm_probs=arm_probs)
    assert np.allclose(result.pieces, 0.5)
    assert "P(Z=0) = 0.5, P(Z=1) = 0.5" in get_report(result)
    assert "no effect" not in get_report(result)


def test_arm_probs_without_effect_are_reported():
    result = compute_bounds(TRIAL, EFFECT, arm_probs=EQUAL_ARM_PROBS)
    assert result.pieces == compute_bounds(TRIAL, EFFECT).pieces
    assert "no effect" in get_report(result)
    frame, model = to_frame(COUNTS, "ZXY"), iv.Model(TRIAL, assume="P(Y=1) >= minimum")
    options = {"counts": "count", "arm_probs": EQUAL_ARM_PROBS}
    assert "P(Z=0) = 0.5" in get_report(model.sweep(EFFECT, frame, params={"minimum": [0, 0.1]}, **options))
    check = model.check(frame, params={"minimum": 0.45}, **options)
    assert check.compatible
    assert "P(Z=0) = 0.5" in get_report(check)
    assert not model.check(frame, params={"minimum": 0.45}, counts="count").compatible


def test_unnamed_instruments_and_strata_keep_sample_proportions():
    rates, x_probabilities = COUNTS[..., 1] / COUNTS.sum(axis=2), COUNTS.sum(axis=(0, 2)) / COUNTS.sum()
    for options in ({}, {"strata": "X"}):
        result = compute_bounds("Z -> Y; X -> Y", "E[Y]", arm_probs={"Z": {0: 0.1, 1: 0.9}}, **options)
        lower, upper = result.conf_int()
        assert np.allclose(result.pieces, [0.1, 0.9] @ rates @ x_probabilities)
        assert lower < result.lower < upper
    result = compute_bounds(
        "Z -> Y",
        "E[Y]",
        np.array([COUNTS[:, 0], INCOMPATIBLE_COUNTS[:, 0]]),
        "SZY",
        strata="S",
        arm_probs=EQUAL_ARM_PROBS,
    )
    assert np.allclose(result.strata[1].pieces, 0.5)
    both = compute_bounds("Z -> Y; X -> Y", "E[Y]", arm_probs={"X": {0: 0.3, 1: 0.7}, "Z": {0: 0.1, 1: 0.9}})
    assert np.allclose(both.pieces, [0.1, 0.9] @ rates @ [0.3, 0.7])


def test_dropping_all_unselected_units_raises():
    frame = pd.DataFrame({"X": [0, 1] * 6, "S": [1, 1, 1, 1, 0, 0] * 2, "Y": [0, 1, 1, 1, None, None] * 2})
    model = iv.Model("X -> {S Y}; S <-> Y")
    with pytest.raises(iv.IvpolyError, match="leaves one value of 'S'"):
        model.bounds(EFFECT, frame, missing="drop")
    assert model.bounds(EFFECT, frame.assign(S=1), missing="drop").dropped == 4


@pytest.mark.parametrize(
    ("target", "assume", "expected"),
    [
        ("E[Y]", (), "asymptotic"),
        ("P(Y >= 2)", (), "finite-sample"),
        ("P(2 > Y(Z=1))", (), "finite-sample"),
        ("P(Y = 2)", (), "finite-sample"),
        ("P(Y > 3)", (), "asymptotic"),
        ("P(Y=1) + P(Y=2) + P(Y=3)", (), "asymptotic"),
        ("P(Y(Z=1) > Y(Z=0))", (), "asymptotic"),
        ("P(Y = 2)", "E[Y] <= 2.5", "asymptotic"),
    ],
)
def test_inferred_levels_change_the_guarantee_but_not_the_method(target, assume, expected):
    inferred, stated = (
        iv.Model("Z -> Y", assume=assume, levels=levels).bounds(target, SCORES).conf_int()
        for levels in (None, {"Y": [1, 2, 3]})
    )
    assert (inferred.guarantee, stated.guarantee) == (expected, "finite-sample")
    assert (*inferred, inferred.method) == (stated.lower, stated.upper, stated.method)
    assert "other than 0 and 1 in 'Z'" in stated.assumes
    assert expected in repr(inferred)


def test_tables_and_figures_show_the_guarantee():
    model = iv.Model("Z -> Y")
    comparison = iv.compare({target: model.bounds(target, SCORES) for target in ("E[Y]", "P(Y=2)")})
    assert comparison.to_frame()["guarantee"].tolist() == ["asymptotic", "finite-sample"]
    sweep = model.sweep("a * E[Y] + b", SCORES, params={"a": [1, 2], "b": 0}, alpha=0.05)
    grid = model.sweep("a * E[Y] + b", SCORES, params={"a": [1, 2], "b": [0, 1]}, alpha=0.05)
    assert set(sweep.to_frame()["guarantee"]) == {"asymptotic"}
    assert all("asymptotic" in text for text in (repr(comparison), comparison._repr_html_(), repr(sweep)))
    for ax in (comparison.plot(), sweep.plot()):
        assert "95% interval (asymptotic)" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert "asymptotic" in grid.plot(show="ci_lower").figure.axes[-1].get_ylabel()
    plt.close("all")


def test_integer_sampling_weights_give_bounds_and_no_interval():
    rng, model = np.random.default_rng(0), iv.Model("Z -> Y")
    frame = pd.DataFrame({"Z": rng.integers(2, size=200), "Y": rng.integers(2, size=200)})
    frame["wt"] = rng.integers(1000, 9000, 200)
    result = model.bounds("E[Y(Z=1)]", frame, counts="wt")
    for run_inference in (result.conf_int, lambda: model.check(frame, counts="wt")):
        with pytest.raises(iv.IvpolyError, match=r"sampling weights.*weights=.*groupby"):
            run_inference()
    assert "ci_lower" not in iv.compare({"weighted": result}).to_frame()
    assert len(result.plot().get_legend().get_texts()) == 1
    plt.close("all")
    cells = frame.groupby(["Z", "Y"], as_index=False, dropna=False)["wt"].sum().rename(columns={"wt": "count"})
    assert model.bounds("E[Y(Z=1)]", cells, counts="count").conf_int().lower < result.lower


def test_stated_scores_are_kept_and_reported():
    scores, frame = (
        {"never": 0, "weekly": 4},
        pd.DataFrame({"A": [0, 1] * 4, "Y": ["never", "never", "weekly", "weekly"] * 2}),
    )
    model = iv.examples.varied_measurement(scores, ["X = Y"])
    result = model.bounds("E[X]", frame)
    assert model.hidden == {"X": scores}
    assert np.allclose(result.pieces, 2)
    assert "count as 0, 4" in get_report(result)


def test_levels_may_name_a_stratum():
    frame, model = (
        SCORES.assign(gene=["AA", "Aa", "aa", "aa"] * 15),
        iv.Model("Z -> Y", levels={"gene": ["AA", "Aa", "aa"]}),
    )
    assert list(model.bounds("E[Y]", frame, strata="gene").strata) == ["AA", "Aa", "aa"]
    with pytest.raises(iv.IvpolyError, match="not in the graph or in `strata`"):
        model.bounds("E[Y]", frame)


def test_one_latent_name_equals_a_list_of_it():
    graph = "dag { U [latent]; H [latent]; U -> X; U -> Y; X -> H; H -> Y }"
    for latent in ("U", ["U"], iter(["U"])):
        assert iv.Model(graph, latent=latent, hidden={"H": [0, 1]}).hidden == {"H": [0, 1]}
    with pytest.raises(iv.IvpolyError, match="is latent"):
        iv.Model(graph, latent="U", hidden={"U": [0, 1]})


def test_incompatible_probabilities_fail_the_check():
    model, options = iv.Model(TRIAL), {"counts": "count"}
    assert not model.check(to_frame(INCOMPATIBLE_COUNTS / 400, "ZXY"), **options)
    assert model.check(to_frame(np.full((2, 2, 2), 0.125), "ZXY"), **options)
    assert "sampling" not in get_report(compute_bounds(TRIAL, EFFECT, INCOMPATIBLE_COUNTS / 400))


def test_check_honours_method():
    # The effect of Z on Y needs the mediator's table, which Procedure 1 does not use.
    frame, model = to_frame(COUNTS, "ZXY"), iv.Model("Z -> X -> Y; Z <-> Y", assume="E[Y(Z=1) - Y(Z=0)] <= -0.05")
    assert model.check(frame, counts="count", method="linear").compatible
    assert model.check(frame, counts="count").rejected
    # Y and W are independent given the hidden X, which Z alone shifts. One confounder would hide that.
    frame = to_frame(np.array([[[500, 0], [0, 500]], [[0, 500], [500, 0]]]), "ZYW")
    model = iv.Model("Z -> X -> {Y W}", hidden={"X": [0, 1]})
    assert model.check(frame, counts="count").compatible
    assert model.check(frame, counts="count", method="global").rejected


def test_check_honours_time_limit():
    frame, model = to_frame(INCOMPATIBLE_COUNTS, "ZXY"), iv.Model("Z -> X -> Y; Z -> Y", assume="P(Y = 1) >= 0.99")
    stopped, finished = (model.check(frame, counts="count", time_limit=limit) for limit in (1e-9, 60))
    assert stopped.stopped
    assert "time limit" in repr(stopped)
    assert stopped.pvalue > finished.pvalue
    assert not finished.stopped
    assert finished.pvalue == model.check(frame, counts="count").pvalue


def test_arm_probs_of_a_treatment_are_not_applied_to_its_cause():
    counts, graph = np.array([[[720, 80], [140, 60]], [[80, 120], [160, 640]]]), "C -> Z -> Y; C -> Y"
    for arm_probs, message in ((EQUAL_ARM_PROBS, "ambiguous"), ({"Z": EQUAL_ARM_PROBS}, r"0.5 \* E\[Y\(Z=0\)\]")):
        with pytest.raises(iv.IvpolyError, match=message):
            compute_bounds(graph, "E[Y]", counts, "CZY", arm_probs=arm_probs)
    remedy = compute_bounds(graph, "0.5 * E[Y(Z=0)] + 0.5 * E[Y(Z=1)]", counts, "CZY")
    assert np.allclose(remedy.pieces, np.mean([0.1, 0.3, 0.6, 0.8]))


def test_finite_sample_interval_covers_unobserved_level():
    # The level 100 has probability 0.025, so 22% of samples of 60 units omit it, as this one does.
    frame, true_mean = pd.DataFrame({"Y": [1, 2] * 30}), 0.975 * 1.5 + 0.025 * 100
    inferred, stated = (
        iv.Model("Y", levels=levels).bounds("E[Y]", frame).conf_int() for levels in (None, {"Y": [1, 2, 100]})
    )
    assert inferred.upper < true_mean
    assert inferred.guarantee == "asymptotic"
    assert "levels=" in inferred.assumes
    assert stated.lower < true_mean < stated.upper
    assert stated.guarantee == "finite-sample"


def test_rejected_sample_is_not_attributed_to_noise():
    result = compute_bounds(TRIAL, EFFECT, 100 * INCOMPATIBLE_COUNTS)
    check = iv.Model(TRIAL).check(to_frame(100 * INCOMPATIBLE_COUNTS, "ZXY"), counts="count")
    assert check.pvalue <= 1e-12
    assert not check
    assert "noise" not in get_report(result) + get_report(check)


def test_infinite_ratio_is_reported_tabulated_and_plotted():
    counts, ratio = np.array([[1000, 0], [970, 30]]), "E[Y(X=1)] / E[Y(X=0)]"
    result = compute_bounds("X -> Y", ratio, counts, "XY")
    lower, upper = result.conf_int()
    assert result.pieces == [(np.inf, np.inf)]
    assert 1 < lower < upper == np.inf
    assert "[inf, inf]" in repr(result)
    assert "the denominator is 0" in str(result.explain())
    comparison = iv.compare({"trial": result})
    assert comparison.to_frame().loc["trial", ["lower", "width", "ci_lower"]].tolist() == [np.inf, 0, lower]
    assert "nan" not in repr(comparison)
    for ax in (result.plot(alpha=None), comparison.plot()):
        assert [text.get_text() for text in ax.texts] == ["infinite"]
    sweep = iv.Model("X -> Y").sweep(f"a * {ratio}", to_frame(counts, "XY"), counts="count", params={"a": [1, 2]})
    ax = sweep.plot()
    assert {line.get_marker() for line in ax.lines} == {"^"}
    assert "infinite" in [text.get_text() for text in ax.get_legend().get_texts()]
    plt.close("all")
