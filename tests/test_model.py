"""Model construction, argument validation, and the bounds of small models."""

import dataclasses
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import to_frame
from support.trials import EFFECT, TRIAL, generate_mixture

VITAMIN_A = iv.datasets.vitamin_a()


def compute_bounds(target=EFFECT, data=VITAMIN_A, graph=TRIAL, model=None, **options):
    return iv.Model(graph, **(model or {})).bounds(target, data, **{"counts": "count"} | options)


def generate_noise(**levels):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {name: rng.integers(n, size=3000) if n else rng.normal(size=3000) for name, n in levels.items()}
    )


LABELLED = VITAMIN_A.assign(Y=VITAMIN_A.Y.map({0: "died", 1: "lived"}))
INVALID_CALLS = {
    "Did you mean 'Y'": lambda: compute_bounds("P(Yy = 1 and X = 1)"),
    "neither a variable of the graph nor a given parameter": lambda: compute_bounds(
        model={"assume": "P(X != Y) <= eps"}
    ),
    "one finite number": lambda: compute_bounds("eps * E[Y]", params={"eps": [0.1, 0.2]}),
    "2 is not a level of 'X'": lambda: compute_bounds("E[Y(X=2)]"),
    "3 is not a level of 'Y'": lambda: compute_bounds("P(Y = 3)"),
    "Did you mean 'lived'": lambda: compute_bounds('P(Y(X=1) = "livd")', LABELLED),
    "labels with no order": lambda: compute_bounds("P(Y(X=1) > Y(X=0))", LABELLED),
    "cannot be averaged": lambda: compute_bounds(EFFECT, LABELLED),
    "can never be equal": lambda: compute_bounds("P(X = Y)", LABELLED),
    "ranks do not match": lambda: compute_bounds("P(Y >= X)", LABELLED, model={"levels": {"Y": ["died", "lived"]}}),
    "nor one ratio": lambda: compute_bounds("E[Y(X=1)] * E[Y(X=0)]"),
    "nor one ratio of two": lambda: compute_bounds("E[Y(X=1)] / E[Y(X=0)] + E[X]"),
    'method="global"': lambda: compute_bounds("P(X=1 | Y(X=1)=1) - P(X=1 | Y(X=1)=0)", method="linear"),
    "sign is unknown": lambda: compute_bounds(model={"assume": "E[Y] / E[Y(X=1) - Y(X=0)] <= 2"}),
    "is undefined here": lambda: compute_bounds("P(Y=1 | X=1, Z=0)"),
    "divides by zero": lambda: compute_bounds("E[Y / X]"),
    "must be 0 or more": lambda: compute_bounds(model={"assume": "tapering_errors(X, Y, -1)"}),
    "write a potential outcome": lambda: compute_bounds("P(Y=1 | do(X=1))"),
    "For no defiers": lambda: compute_bounds(model={"assume": "monotonicity"}),
    "belongs in `latent` or `hidden`": lambda: compute_bounds(graph="U -> {X Y}; X -> Y"),
    "Write it bare": lambda: compute_bounds(model={"assume": "increasing(X(Z=1), Y)"}),
    "It must be 0 or more": lambda: compute_bounds(model={"assume": "increasing(X, Y, -0.1)"}),
    "None is not a level": lambda: compute_bounds("E[Y]", arm_probs={None: 0.5, 1: 0.5}),
    "method must be one of": lambda: compute_bounds(method="exact"),
    "time_limit must be": lambda: compute_bounds(time_limit=0),
    "must add up to 1": lambda: compute_bounds("E[Y]", arm_probs={0: 0.5, 1: 0.6}),
    "has no instrument": lambda: compute_bounds(graph="X -> Y; X <-> Y", arm_probs={0: 1}),
    "Strata must precede": lambda: compute_bounds(strata="X"),
    "alpha must be": lambda: compute_bounds().conf_int(95),
    "not whole numbers": lambda: compute_bounds(data=VITAMIN_A.assign(count=VITAMIN_A["count"] / 7)).conf_int(),
    "end must be one of": lambda: compute_bounds().witness("low"),
    "not in the graph": lambda: iv.Model(TRIAL, levels={"y": [0, 1]}),
    "must map each name": lambda: iv.Model(TRIAL, hidden=["X"]),
    "is latent": lambda: iv.Model("U -> {X Y}", latent=["U"], hidden={"U": [0, 1]}),
    "no observed variable": lambda: iv.Model("X", hidden={"X": [0, 1]}),
    "looks continuous": lambda: compute_bounds(data=generate_noise(Z=2, X=2, Y=0), counts=None),
    "'Z' has 3,000 distinct values": lambda: compute_bounds(data=generate_noise(Z=0, X=2, Y=2), counts=None),
    "cells, past the limit": lambda: compute_bounds(data=generate_noise(Z=90, X=90, Y=90), counts=None),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_input_error_names_the_cause(message):
    with pytest.raises(iv.IvpolyError, match=re.escape(message)):
        INVALID_CALLS[message]()


@pytest.mark.parametrize(("name", "arguments"), [("bounds", [EFFECT]), ("sweep", [EFFECT]), ("check", [])])
def test_unknown_option_raises_type_error(name, arguments):
    with pytest.raises(TypeError, match=r"'count'\. Did you mean 'counts'"):
        getattr(iv.Model(TRIAL), name)(*arguments, VITAMIN_A, params={}, count="count")


def test_model_is_immutable_and_copies_its_arguments():
    assume, levels, frame = ["X(Z=1) >= X(Z=0)"], {"Y": [0, 1]}, VITAMIN_A.copy()
    model = iv.Model(TRIAL, assume=assume, levels=levels)
    assume.append("Y = 0")
    levels["Y"].append(2)
    assert np.allclose(model.bounds(EFFECT, frame, counts="count").pieces, compute_bounds().pieces)
    assert frame.equals(VITAMIN_A)
    assert model == iv.Model(TRIAL, assume=assume[:1], levels={"Y": [0, 1]})
    with pytest.raises(dataclasses.FrozenInstanceError, match="assume"):
        model.assume = ()


def test_networkx_and_dagitty_give_the_same_bounds():
    network = nx.DiGraph([("Z", "X"), ("X", "Y"), ("U", "X"), ("U", "Y")])
    dagitty = 'dag {\nU [latent,pos="1,0"]\nX [exposure]\nU -> X\nU -> Y\nX -> Y\nZ -> X\n}'
    assert np.allclose(compute_bounds(graph=network, model={"latent": ["U"]}).pieces, compute_bounds().pieces)
    assert np.allclose(compute_bounds(graph=dagitty).pieces, compute_bounds().pieces)


def test_ordered_labels_count_as_ranks():
    result = compute_bounds(data=LABELLED, model={"levels": {"Y": ["died", "lived"]}, "assume": "increasing(X, Y)"})
    assert np.allclose(result.pieces, compute_bounds(model={"assume": "Y(X=1) >= Y(X=0)"}).pieces)


def test_relaxed_model_reverts_rewrite_of_intervened_instrument():
    relaxed = iv.Model("X -> Y; X <-> Y").relaxed()
    assert relaxed.instruments == ("X",)
    assert relaxed.is_general_iv
    result = relaxed.bounds(EFFECT, VITAMIN_A, counts="count")
    assert result.upper - result.lower == pytest.approx(1)


def test_relaxed_model_gives_sharp_linear_bounds():
    frame, model = generate_mixture((2, 2, 2), 1)[0], iv.Model("Z -> X -> Y; Z -> Y")
    result = model.relaxed().bounds(EFFECT, frame, counts="count")
    assert result.sharp
    assert np.allclose(result.pieces, model.bounds(EFFECT, frame, counts="count", method="linear").pieces)


def test_contradictory_assumptions_are_incompatible():
    result = compute_bounds(model={"assume": ["X(Z=1) > X(Z=0)", "X(Z=0) = 1"]})
    assert result.status == "incompatible"
    assert np.isnan(result.lower)
    assert result.conf_int().empty


def test_identified_conditions_are_constant_in_bounds_and_estimated_in_intervals():
    # Monotone treatment selection caps the effect at the crude difference.
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "count": [300, 100, 200, 400]})
    assume = [f"E[Y(X={x}) | X=1] >= E[Y(X={x}) | X=0]" for x in (0, 1)]
    result = compute_bounds(data=frame, graph="X -> Y; X <-> Y", model={"assume": assume})
    assert result.upper == pytest.approx(400 / 600 - 100 / 400)
    assert result.sharp
    assert result.upper + 0.03 < result.conf_int(method="exact").upper < 0.7


def test_outcome_covariate_keeps_samples_compatible():
    rng = np.random.default_rng(2)
    frame = generate_noise(Z=2, W=2).assign(
        X=lambda f: f.Z * (rng.random(3000) < 0.8), Y=lambda f: rng.random(3000) < 0.3 + f.W / 4
    )
    result = compute_bounds(data=frame, graph=f"{TRIAL}; W -> Y", counts=None)
    assert result.status == "ok"
    assert result.lower < 0 < result.upper < result.lower + 0.25


def test_binary_chain_applies_to_targets_assumptions_and_intervals():
    frame = pd.DataFrame({"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "count": [900, 100, 700, 2300]})
    options = {"data": frame, "graph": "A -> X -> Y"}
    pieces = iv.chain_bounds([0.1, 23 / 30], [0.25, 0.75])
    result = compute_bounds("1 - 2 * P(X=0)", model={"hidden": {"X": [0, 1]}}, **options)
    assert result.sharp
    assert result.verify()
    assert np.allclose(result.pieces, 2 * np.array(pieces) - 1)
    assert -0.8 < result.conf_int().lower < result.lower
    result = compute_bounds("E[X]", model={"hidden": {"X": [0, 1]}, "assume": "P(X != Y) <= 0.1"}, **options)
    assert result.verify()
    assert np.allclose(result.pieces, [(pieces[1][0], 0.7)])


def build_frame(counts, names):
    return to_frame(np.array(counts), names)


@pytest.mark.parametrize("graph", ["Z -> X -> Y", TRIAL, "Z -> X -> Y; Z -> Y"])
@pytest.mark.parametrize("method", ["linear", "auto", "global"])
def test_arm_probs_reweight_arms_under_every_partition(graph, method):
    frame = build_frame([[[648, 162], [18, 72]], [[8, 2], [18, 72]]], "ZXY")
    result = compute_bounds("E[Y]", frame, graph, arm_probs={"Z": {0: 0.5, 1: 0.5}}, method=method)
    interval = result.conf_int()
    assert np.allclose(result.pieces, 0.5)
    assert interval.lower < 0.5 < interval.upper


def test_arm_probs_apply_when_sample_violates_mediator_equalities():
    frame = generate_noise(Z=2, X=2, M=2, Y=2).assign(Y=lambda f: f.Y | f.Z & f.X, X=lambda f: f.X & f.Z)
    graph, options = "Z -> X -> M -> Y; X <-> Y", {"counts": None, "arm_probs": {"Z": {0: 0.1, 1: 0.9}}}
    by_arm = [compute_bounds(f"E[Y(Z={z})]", frame, graph, counts=None).lower for z in (0, 1)]
    assert np.allclose(
        compute_bounds("E[Y]", frame, graph, **options).pieces, 0.1 * by_arm[0] + 0.9 * by_arm[1], atol=0.01
    )


def test_empty_stratum_adds_no_constraint():
    frame = build_frame([[[30, 20, 10], [10, 20, 30]]] * 3, "SXY").assign(Y=lambda f: f.Y + 1)
    frame = frame.assign(sex=frame.S % 2, site=frame.S // 2)
    options = {"graph": "X -> Y; X <-> Y", "model": {"assume": "E[Y(X=1) | X=0] <= E[Y(X=1)]"}}
    result = compute_bounds("E[Y(X=1)]", frame, strata=iter(["sex", "site"]), **options)
    assert np.allclose(result.pieces, [(5 / 3, 7 / 3)])
    assert not result.conf_int().empty


@pytest.mark.parametrize("weight", [0, 0.25, 1])
def test_conditional_accepts_zero_weight(weight):
    target, frame = "w * P(Y=1 | X=1) + (1 - w) * P(Y=1 | X=0)", build_frame([[30, 10], [20, 40]], "XY")
    result = compute_bounds(target, frame, "X -> Y; X <-> Y", params={"w": weight})
    assert np.allclose(result.pieces, weight * 2 / 3 + (1 - weight) / 4)


@pytest.mark.parametrize("column", ["X", "Y"])
def test_one_missing_value_changes_bounds_slightly(column):
    frame, options = (
        generate_noise(Z=2, W=2, X=2, Y=2),
        {"graph": f"{TRIAL}; W -> Y", "counts": None, "missing": "bound"},
    )
    incomplete = frame.assign(**{column: frame[column].where(frame.index > 0)})
    assert np.allclose(
        compute_bounds(data=incomplete, **options).pieces, compute_bounds(data=frame, **options).pieces, atol=0.02
    )


def test_stratifying_on_the_instrument_is_not_sharp():
    result = compute_bounds(strata="Z")
    assert not result.sharp
    assert "may affect every variable" in result.notes[0]


def test_confidence_level_as_alpha_warns():
    with pytest.warns(UserWarning, match="For 95%, pass 0.05"):
        compute_bounds().conf_int(0.95, method="kl")


def test_check_is_truthy_unless_rejected():
    assert iv.Model(TRIAL).check(VITAMIN_A, counts="count")
    assert not iv.Model(TRIAL, assume="X = Z").check(VITAMIN_A, counts="count")


def test_global_method_reports_projection():
    rows = [(z, x, x, (x + z) % 2, 1000) for z in (0, 1) for x in (0, 1)] + [(0, None, 0, 0, 10), (1, None, 0, 1, 11)]
    frame, graph = pd.DataFrame(rows, columns=[*"ZXMY", "count"]), "X -> M -> Y; Z -> Y; X <-> M"
    result = compute_bounds("P(Y(M=1) != Y(M=0))", frame, graph, missing="bound", method="global")
    assert not result.sharp
    assert result.status == "projected"


def test_single_stratum_keeps_the_interval():
    baseline, stratified = (
        compute_bounds().conf_int(method="kl"),
        compute_bounds(data=VITAMIN_A.assign(s="a"), strata="s").conf_int(method="kl"),
    )
    assert (stratified.lower, stratified.upper) == pytest.approx((baseline.lower, baseline.upper))
