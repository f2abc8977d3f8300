"""Explanations, witnesses, strata and printed output of `Bounds`."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.trials import EFFECT, TRIAL, generate_mixture

# Balke and Pearl's lower bounds on the average effect: coefficients of P(X=x, Y=y | Z=z) by "zxy", and a constant.
BALKE_PEARL = [
    ({"111": 1, "000": 1}, -1),
    ({"011": 1, "100": 1}, -1),
    ({"011": 1, "111": -1, "101": -1, "010": -1, "001": -1}, 0),
    ({"111": 1, "011": -1, "001": -1, "110": -1, "101": -1}, 0),
    ({"110": -1, "101": -1}, 0),
    ({"010": -1, "001": -1}, 0),
    ({"100": 1, "110": -1, "101": -1, "010": -1, "000": -1}, 0),
    ({"000": 1, "010": -1, "001": -1, "110": -1, "100": -1}, 0),
]


def evaluate_formula(text, probabilities):
    """Evaluate an explanation's formula on another table of P(x, y | z)."""
    formula = text.split(" = ")[1]
    cell = r"P\(X=(\d+), Y=(\d+) \| Z=(\d+)\)"
    numbers = re.sub(cell, lambda m: repr(float(probabilities[int(m[3]), int(m[1]), int(m[2])])), formula)
    assert re.fullmatch(r"[-+*/(). \de]+", numbers)
    return eval(numbers)


def compute_probabilities(frame):
    counts = frame.pivot_table("count", "Z", ["X", "Y"]).to_numpy().reshape(frame.Z.nunique(), frame.X.nunique(), -1)
    return counts / counts.sum(axis=(1, 2), keepdims=True)


@pytest.mark.parametrize("seed", range(40))
def test_binary_explanation_matches_a_balke_pearl_formula(seed):
    frame, _ = generate_mixture((2, 2, 2), seed, type_count=2 + seed % 6)
    result = iv.Model(TRIAL).bounds(EFFECT, frame, counts="count")
    text = result.explain("lower")
    assert evaluate_formula(text, compute_probabilities(frame)) == pytest.approx(result.lower)
    random_tables = np.random.default_rng(0).dirichlet(np.ones(4), size=(8, 2)).reshape(8, 2, 2, 2)
    values = [evaluate_formula(text, table) for table in random_tables]
    assert any(
        np.allclose(
            values, [c + sum(k * table[tuple(map(int, cell))] for cell, k in terms.items()) for table in random_tables]
        )
        for terms, c in BALKE_PEARL
    )


@pytest.mark.parametrize("levels", [(2, 2, 2), (3, 3, 2), (4, 4, 4)])
@pytest.mark.parametrize("target", [EFFECT, "E[Y(X=1)] / E[Y(X=0)]", "P(Y(X=0)=0 | X=1, Y=1)"])
def test_explanations_evaluate_to_the_bounds(levels, target):
    frame, _ = generate_mixture(levels, 7)
    result = iv.Model(TRIAL).bounds(target, frame, counts="count")
    for end in ("lower", "upper"):
        assert evaluate_formula(result.explain(end), compute_probabilities(frame)) == pytest.approx(
            getattr(result, end), abs=2e-4
        )


@pytest.mark.parametrize("levels", [(2, 2, 2), (3, 2, 4), (4, 4, 4)])
@pytest.mark.parametrize("end", ["lower", "upper"])
@pytest.mark.parametrize("ratio", [False, True])
def test_witness_reproduces_table_and_attains_endpoint(levels, end, ratio):
    frame, _ = generate_mixture(levels, 8)
    result = iv.Model(TRIAL).bounds("E[Y(X=1)] / E[Y(X=0)]" if ratio else EFFECT, frame, counts="count")
    witness, implied_probabilities = result.witness(end), np.zeros(levels)
    for _, row in witness.iterrows():
        for z in range(levels[0]):
            x = int(row[f"X(Z={z})"])
            implied_probabilities[z, x, int(row[f"Y(X={x})"])] += row["share"]
    treated, control = (witness["share"] @ witness[f"Y(X={x})"].astype(float) for x in (1, 0))
    assert np.allclose(implied_probabilities, compute_probabilities(frame))
    assert (treated / control if ratio else treated - control) == pytest.approx(getattr(result, end))


def test_stratum_bounds_match_separate_fits_and_pool_before_division():
    parts = {
        "<b>north</b>": generate_mixture((2, 2, 2), 1)[0],
        "$south_1$": generate_mixture((2, 2, 2), 2, type_count=9)[0],
    }
    frame = pd.concat([part.assign(site=name) for name, part in parts.items()])
    model = iv.Model(TRIAL, assume=["P(Y(X=1) < Y(X=0)) <= 0.4"])
    result = model.bounds(EFFECT, frame, counts="count", strata="site")
    separate_results = {name: model.bounds(EFFECT, part, counts="count") for name, part in parts.items()}
    sizes = [part.n for part in separate_results.values()]
    assert set(result.strata) == set(parts)
    assert len(result.to_frame()) == 3
    assert all(np.allclose(result.strata[name].pieces, separate_results[name].pieces) for name in parts)
    assert np.allclose(
        result.pieces, np.average([part.pieces for part in separate_results.values()], axis=0, weights=sizes)
    )

    def compute_risk(x, end):
        endpoints = [
            getattr(iv.Model(TRIAL).bounds(f"E[Y(X={x})]", part, counts="count"), end) for part in parts.values()
        ]
        return np.average(endpoints, weights=sizes)

    ratio = iv.Model(TRIAL).bounds("E[Y(X=1)] / E[Y(X=0)]", frame, counts="count", strata="site")
    assert ratio.lower == pytest.approx(compute_risk(1, "lower") / compute_risk(0, "upper"))


def test_undefined_stratum_keeps_population_bounds():
    frame = pd.DataFrame({"site": list("aabb"), "X": [0, 1, 0, 0], "Y": [0, 1, 1, 0]})
    result = iv.Model("X -> Y; X <-> Y").bounds("P(Y=1 | X=1)", frame, strata="site")
    assert result.pieces == [(1, 1)]
    assert result.strata["b"].status == "undefined"


def test_results_escape_labels_and_pickle():
    frame = pd.DataFrame({"arm <i>": ["<b>", "$a_b$"] * 2, "Y": [0, 1, 1, 1]})
    result = iv.Model("`arm <i>` -> Y").bounds('E[Y(`arm <i>`="<b>")]', frame)
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert "'$a_b$', '<b>' (inferred)" in repr(result)
    assert "[0.5000, 0.5000]" in repr(result)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.pieces == [(0.5, 0.5)]
    assert copy.conf_int() == result.conf_int()
    assert copy.verify()


def test_notes_report_approximations():
    frame = generate_mixture((2, 2, 2), 9)[0].rename(columns={"Z": "W"})
    result = iv.Model("W -> X -> Y; W -> Y").bounds(EFFECT, frame, counts="count", method="linear")
    assert not result.sharp
    assert "'X', 'Y' were treated as if one unrecorded cause" in result.notes[0]
    result = iv.Model("W -> H -> {X Y}", hidden={"H": [0, 1]}).bounds("E[H]", frame, counts="count")
    assert not result.sharp
    assert "so they were not used" in result.notes[-1]
