"""Means of binned variables are bounded on the original scale."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import is_contained, make_monotonicity_event
from support.simulate import choose_one, generate_outcome, generate_random_population, get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"
EDGES = [0, 20, 40, 60]
TRIAL = pd.DataFrame({"X": [0, 0, 1, 1], "Y": pd.cut([10, 30, 30, 50], EDGES), "count": 200})
NULL_TRIAL = TRIAL.assign(Y=pd.cut([10, 30, 10, 30], EDGES))


def compute_bounds(target, frame=TRIAL, graph="X -> Y", assume=(), **options):
    return iv.Model(graph, assume=assume).bounds(target, frame, counts="count", **options)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (EFFECT, (0, 40)),
        ("E[Y]", (20, 40)),
        ("E[Y - Y]", (0, 0)),
        ("E[Y(X=1) - Y | X=1]", (0, 0)),
        ("E[Y | Y > 20]", (80 / 3, 140 / 3)),
        ("E[Y(X=1)] / E[Y(X=0)]", (1, 5)),
        ("E[Y / 10 * X]", (1.5, 2.5)),
        ("P(Y > 40)", (0.25, 0.25)),
        ("P(20 >= Y)", (0.25, 0.25)),
        ('P(Y = "(20, 40]")', (0.5, 0.5)),
        ('P(Y >= "(20, 40]")', (0.75, 0.75)),
    ],
)
def test_bounds_match_closed_forms(target, expected):
    result = compute_bounds(target)
    assert np.allclose(result.pieces, [expected])
    assert result.sharp


def test_confounded_effect_matches_manski_bounds():
    assert np.allclose(compute_bounds(EFFECT, graph="X -> Y; X <-> Y").pieces, [(15 - 45, 55 - 5)])


@pytest.mark.parametrize(
    ("assumption", "expected"),
    [
        ("increasing(X, Y)", (0, 20)),
        ("decreasing(X, Y)", (-20, 0)),
        ("Y(X=1) > Y(X=0)", (0, 20)),
        ("not (Y(X=1) > Y(X=0) or X = 0 and X = 1)", (-20, 0)),
        ("Y(X=1) = Y(X=0)", (0, 0)),
        ("Y(X=1) != Y(X=0)", (-20, 20)),
        ("E[Y(X=0)] <= 15", (-5, 20)),
    ],
)
def test_assumptions_constrain_values_within_bins(assumption, expected):
    assert np.allclose(compute_bounds(EFFECT, NULL_TRIAL, assume=[assumption]).pieces, [expected])


def test_slack_counts_decreases_within_a_bin():
    frame = TRIAL.assign(Y=pd.cut([10] * 4, EDGES))
    sweep = iv.Model("X -> Y", assume=["increasing(X, Y, s)"]).sweep(
        EFFECT, frame, counts="count", params={"s": [0, 0.1, 0.5]}
    )
    assert sweep.breakdown(-4) == pytest.approx(0.2, abs=1e-4)


def test_left_closed_bins_determine_weak_thresholds():
    frame = TRIAL.assign(Y=pd.cut([10, 30, 30, 40], EDGES, right=False))
    assert np.allclose(compute_bounds("P(Y >= 40)", frame).pieces, 0.25)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        *((text, "only some values in the bin") for text in ["P(Y > 30)", "P(Y >= 40)"]),
        *(
            (text, "within their bins")
            for text in ["P(Y(X=1) > Y(X=0))", "E[abs(Y - 30)]", "E[Y * Y]", "E[1 / Y]", "P(Y + 1 > 21)", "P(Y > X)"]
        ),
        ("P(Y(X=1) != Y(X=0))", "within their bins"),
        ("E[X | Y(X=1) >= Y(X=0)]", "within their bins"),
    ],
)
def test_undetermined_expressions_raise(target, message):
    with pytest.raises(iv.IvpolyError, match=message):
        compute_bounds(target)


def test_infinite_edge_allows_thresholds_but_no_mean():
    frame = TRIAL.assign(Y=pd.cut([10, 30, 30, 50], [-np.inf, 20, np.inf]))
    assert np.allclose(compute_bounds("P(Y > 20)", frame).pieces, 0.75)
    with pytest.raises(iv.IvpolyError, match="infinite edge"):
        compute_bounds("E[Y]", frame)


def test_stated_scores_replace_the_edges():
    model = iv.Model("X -> Y", levels={"Y": dict(zip(TRIAL.Y.cat.categories, [10, 30, 50], strict=True))})
    assert np.allclose(model.bounds(EFFECT, TRIAL, counts="count").pieces, 20)


@pytest.mark.parametrize("method", ["auto", "exact", "betting"])
def test_interval_contains_the_bounds(method):
    interval = compute_bounds(EFFECT).conf_int(method=method)
    assert -10 < interval.lower < 0
    assert 40 < interval.upper < 50


def test_witness_certificate_and_formula_match_the_bounds():
    result = compute_bounds(EFFECT)
    witness = result.witness("upper")
    edges = {str(interval): (interval.left, interval.right) for interval in TRIAL.Y.cat.categories}
    treated, control = (
        np.array([edges[y][edge] for y, edge in witness[[f"Y(X={x})", f"`Y at upper edge`(X={x})"]].to_numpy()])
        for x in (1, 0)
    )
    assert witness["share"] @ (treated - control) == pytest.approx(40)
    assert result.verify()
    assert 'P(Y="(' in str(result.explain())


def test_missing_values_range_over_all_bins():
    frame = TRIAL.assign(Y=pd.cut([10, 30, 30, np.nan], EDGES))
    assert np.allclose(compute_bounds("E[Y(X=1)]", frame, missing="bound").pieces, [(10, 50)])


def test_binned_strata_and_covariates_are_categories():
    frame = pd.concat([TRIAL, NULL_TRIAL]).assign(C=pd.cut([1] * 4 + [9] * 4, [0, 5, np.inf]))
    assert np.allclose(compute_bounds(EFFECT, frame, strata="C").pieces, [(-10, 30)])
    assert np.allclose(compute_bounds(EFFECT, frame, "C -> X -> Y; C -> Y").pieces, [(-10, 30)])


def test_children_may_respond_to_the_exact_value():
    # Y is 5 or 15, in one bin, and W = (Y > 10).
    frame = pd.DataFrame({"X": [0, 1], "Y": pd.cut([5, 15], EDGES), "W": [0, 1], "count": 50})
    result = compute_bounds("E[Y * W] - E[Y * (1 - W)]", frame, "X -> Y -> W")
    assert np.allclose(result.pieces, [(-10, 10)])


@pytest.mark.parametrize("seed", get_seeds(60))
def test_bounds_contain_the_mean_of_the_exact_values(seed):
    """One variable has three exact values, to which its children respond. The data show two bins."""
    rng = np.random.default_rng([13, seed])
    population = generate_random_population(rng, max_variables=4, ternary_probability=0.6)
    while not (candidates := [name for name in population.observed if population.levels[name] == 3]):
        population = generate_random_population(rng, max_variables=4, ternary_probability=0.6)
    name = choose_one(rng, candidates)
    value, weight = (
        generate_outcome(rng, population, variable, nesting_probability=0)
        for variable in (name, choose_one(rng, sorted(population.levels.keys() - {name})))
    )
    target = f"E[{value.text} * (2 * ({weight.text} = 0) - 1)]"
    if f"{name}=" in target:
        weight, target = None, f"E[{value.text}]"
    truth = float(
        population.compute_mean(lambda u: value.evaluate(u) * (2 * (weight.evaluate(u) == 0) - 1 if weight else 1))
    )
    arguments, frame = population.get_model_arguments(), population.to_frame()
    del arguments["levels"][name]
    frame = frame.assign(**{name: pd.cut(frame[name], [-0.01, 1, 2])})
    assume = []
    if seed % 2 and population.get_ancestors(name):
        cause = population.get_ancestors(name)[-1]
        violation_rate = population.compute_mean(
            lambda u: ~make_monotonicity_event(cause, name, population.levels[cause])(u)
        )
        assume = [f"increasing({cause}, {name}" + (f", {float(violation_rate) + 1e-9})" if violation_rate else ")")]
    model = iv.Model(**arguments, assume=assume)
    methods = [{"method": "linear"}, {}]
    if seed % 10 < 2 and find_spec("pyscipopt"):
        methods.append({"method": "global", "time_limit": 1})
    for options in methods:
        result = model.bounds(target, frame, counts="count", **options)
        assert is_contained((truth, truth), result.pieces), (arguments, assume, name, target, options)
