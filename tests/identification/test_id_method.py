"""Identified targets are points: against simulated causal models, and against y0's ID algorithm."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from ivpoly.graphs.mdag import build_mdag
from ivpoly.identification.id_formula import identify_mean
from ivpoly.identification.id_method import identify_target
from ivpoly.language.parser import parse_target
from support.oracles import to_frame
from support.simulate import (
    choose_subset,
    generate_population,
    generate_query,
    generate_random_population,
    get_seeds,
    sample_counts,
)

EFFECT = "E[Y(X=1) - Y(X=0)]"
M_BIAS = "X -> Y; X <-> Z; Z <-> Y"
NAPKIN = "W -> Z -> X -> Y; W <-> X; W <-> Y"


def generate_edges(rng, max_bidirected_count=5):
    names = list("ABCDFG"[: rng.integers(3, 7)])
    pairs = list(itertools.combinations(names, 2))
    directed_edges = [pair for pair in pairs if rng.random() < 0.45]
    return names, directed_edges, choose_subset(rng, pairs, rng.integers(1, max_bidirected_count + 1))


def generate_roles(rng, names):
    """Return an outcome, its treatments and the variables in its condition."""
    outcome = names[-rng.integers(1, 3)]
    others = rng.permutation([name for name in names if name != outcome]).tolist()
    treatment_count = rng.integers(1, 3)
    return outcome, others[:treatment_count], others[treatment_count:][: rng.integers(3)]


def format_query(outcome, treatments, conditions):
    world = ", ".join(f"{name}=1" for name in treatments)
    condition = ", ".join(f"{name}({world}) = 0" for name in conditions)
    return f"E[{outcome}({world}){' | ' * bool(conditions)}{condition}]"


def find_exchangeable_conditions(names, directed_edges, bidirected_edges, outcome, treatments, conditions):
    """The conditions that rule 2 turns into interventions, as IDC does. y0's own test of rule 2 errs on some graphs."""
    edges = [*directed_edges, *((pair, name) for pair in bidirected_edges for name in pair)]
    exchangeable = set()
    for condition in conditions:
        graph = nx.DiGraph([(a, b) for a, b in edges if b not in treatments and a != condition])
        graph.add_nodes_from(names)
        if nx.is_d_separator(graph, outcome, condition, {*treatments, *conditions} - {condition}):
            exchangeable.add(condition)
    return exchangeable


def test_identifiability_matches_y0():
    identify = pytest.importorskip("y0.algorithm.identify")
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    rng, verdicts = np.random.default_rng(0), []
    for _ in get_seeds(400):
        names, directed_edges, bidirected_edges = generate_edges(rng, 7)
        outcome, treatments, conditions = generate_roles(rng, names)
        exchangeable = find_exchangeable_conditions(
            names, directed_edges, bidirected_edges, outcome, treatments, conditions
        )
        expected = identify.identify_outcomes(
            NxMixedGraph.from_str_edges(nodes=names, directed=directed_edges, undirected=bidirected_edges),
            treatments=set(map(Variable, {*treatments, *exchangeable})),
            outcomes=set(map(Variable, {outcome, *conditions} - exchangeable)),
        )
        graph = build_mdag({name: [a for a, b in directed_edges if b == name] for name in names}, bidirected_edges)
        target = format_query(outcome, treatments, conditions)
        verdicts.append(identify_mean(graph, parse_target(target, names)) is not None)
        assert verdicts[-1] == (expected is not None), (graph, target)
    assert 0.3 < np.mean(verdicts) < 0.9


@pytest.mark.parametrize("seed", get_seeds(60))
def test_identified_effect_is_the_true_point_on_positive_tables(seed):
    rng, formula = np.random.default_rng([1, seed]), None
    while formula is None:
        names, directed_edges, bidirected_edges = generate_edges(rng)
        outcome, treatments, conditions = generate_roles(rng, names)
        graph = build_mdag({name: [a for a, b in directed_edges if b == name] for name in names}, bidirected_edges)
        target = format_query(outcome, treatments, conditions)
        if graph.get_ancestors([outcome]).intersection(treatments):
            formula = identify_mean(graph, parse_target(target, names))
    population = generate_population(rng, dict.fromkeys(names, 2), directed_edges, bidirected_edges)
    world = dict.fromkeys(treatments, 1)

    def meets_condition(unit):
        return np.all([unit(name, **world) == 0 for name in conditions], axis=0)

    joint_mean = population.compute_mean(lambda unit: unit(outcome, **world) * meets_condition(unit))
    expected = float(joint_mean / population.compute_mean(meets_condition))
    result = iv.Model(**population.get_model_arguments()).bounds(target, population.to_frame(), counts="count")
    assert result.pieces == [pytest.approx((expected, expected), abs=1e-8)], (population.graph, target)
    assert result.sharp
    assert result.verify()


def test_formula_contains_true_value_with_empty_cells_and_several_worlds():
    rng, widths = np.random.default_rng(2), []
    for _ in get_seeds(150):
        population = generate_random_population(rng)
        query = generate_query(rng, population)
        model = iv.Model(**population.get_model_arguments())
        problem = model._build_problem(model._parse_target(query.text), population.to_frame(), {"counts": "count"})
        if formula := identify_target(problem, {}):
            lower, upper = formula.compute_bounds(problem, {}, problem.table.tabulate_counts(formula.columns))
            expected = float(query.compute_true_value(population))
            assert lower - 1e-9 <= expected <= upper + 1e-9, (population.graph, query.text)
            widths.append(upper - lower)
    assert min(widths) < 1e-9
    assert max(widths) > 0.1


def test_napkin_averages_over_its_free_variable():
    counts = np.random.default_rng(3).integers(20, 200, (2, 2, 2, 2))
    conditional = counts / counts.sum(axis=(2, 3), keepdims=True)
    kernel = np.einsum("w,wzxy->zxy", counts.sum(axis=(1, 2, 3)), conditional)
    risks = np.average(kernel[..., 1] / kernel.sum(axis=-1), axis=0, weights=counts.sum(axis=(0, 2, 3)))
    result = iv.Model(NAPKIN).bounds(EFFECT, to_frame(counts, "WZXY"), counts="count")
    assert result.pieces == [pytest.approx((risks[1] - risks[0],) * 2)]
    assert "Σ_{Z} P(Z) ([Σ_{W} P(W) P(X=1 | W, Z) P(Y | W, Z, X=1)] / " in result.explain()


def test_linear_method_does_not_use_the_formula():
    frame = to_frame(sample_counts(np.random.default_rng(4), np.ones((2, 2, 2)), 400), "ZXY")
    result = iv.Model(M_BIAS).bounds(EFFECT, frame, counts="count", method="linear")
    assert result.upper - result.lower == pytest.approx(1)


def test_strata_are_adjusted_for():
    counts = np.random.default_rng(5).integers(20, 200, (3, 2, 2, 2))
    margin = counts.sum(axis=1)
    risks = np.average(margin[..., 1] / margin.sum(axis=-1), axis=0, weights=counts.sum(axis=(1, 2, 3)))
    result = iv.Model(M_BIAS).bounds(EFFECT, to_frame(counts, "SZXY"), counts="count", strata="S")
    assert result.pieces == [pytest.approx((risks[1] - risks[0],) * 2)]


def test_estimate_obeys_the_assumptions():
    frame = pd.DataFrame(np.ndindex(2, 2, 2), columns=[*"ZXY"]).assign(count=[25, 25, 26, 24] * 2)
    result = iv.Model(M_BIAS, assume=["increasing(X, Y)"]).bounds(EFFECT, frame, counts="count")
    assert result.pieces == [pytest.approx((0, 0), abs=1e-9)]
    assert not result.sharp


@pytest.mark.parametrize("method", ["auto", "normal"])
def test_second_sample_keeps_the_formula(method):
    counts = np.random.default_rng(3).integers(2_000, 20_000, (2, 2, 2, 2))
    model, cohort = iv.Model(NAPKIN), iv.Sample(to_frame(counts, "WZXY"), counts="count")
    survey = iv.Sample(to_frame(counts.sum(axis=(1, 3)), "WX"), counts="count")
    expected, result = model.bounds(EFFECT, cohort), model.bounds(EFFECT, [cohort, survey])
    assert result.pieces == [pytest.approx((expected.lower, expected.lower))]
    assert "The identification formula reads only sample 1." in result.notes
    assert result.verify()
    lower, upper = result.conf_int(method=method)
    assert (lower, upper) == pytest.approx(tuple(expected.conf_int(alpha=0.025, method=method)))


def test_second_sample_keeps_the_missingness_indicator():
    rows = [(0, 1, 0, 300), (0, 1, 1, 100), (0, 0, None, 100), (1, 1, 0, 20), (1, 1, 1, 80), (1, 0, None, 400)]
    samples = [iv.Sample(pd.DataFrame(rows, columns=["W", "R", "Y", "count"]), counts="count") for _ in range(2)]
    result = iv.Model("W -> {Y R}").bounds("E[Y]", samples, missing="bound")
    expected = (0.25 + 0.8) / 2
    assert result.pieces == [pytest.approx((expected, expected))]
    lower, upper = result.conf_int()
    assert expected - 0.2 < lower < expected < upper < expected + 0.2


def test_denominator_that_cancels_gives_no_finite_point():
    # The two risks are equal, but their sums are rounded differently.
    counts = np.array([[[9, 1], [7, 3]], [[8, 2], [8, 2]], [[7, 3], [9, 1]]])
    counts = np.stack([counts, counts])
    model = iv.Model(f"{M_BIAS}; S -> {{X Y}}")
    result = model.bounds(f"1 / {EFFECT}", to_frame(counts, "ZSXY"), counts="count")
    assert (result.lower, result.upper) == (-np.inf, np.inf)


@pytest.mark.parametrize("graph", [f"A -> {{X Y}}; {M_BIAS}", f"Z; A -> {{X Y}}; {M_BIAS}"])
def test_independence_of_collider_and_confounder_causes_no_projection(graph):
    counts = np.random.default_rng(6).integers(450, 550, (2, 2, 2, 2))
    margin = counts.sum(axis=1)
    risks = np.average(margin[..., 1] / margin.sum(axis=-1), axis=0, weights=counts.sum(axis=(1, 2, 3)))
    result = iv.Model(graph).bounds(EFFECT, to_frame(counts, "AZXY"), counts="count")
    assert result.pieces == [pytest.approx((risks[1] - risks[0],) * 2)]
    assert result.sharp


def test_independences_of_two_instruments_cause_no_projection():
    frame = to_frame(np.random.default_rng(7).integers(450, 550, (2, 2, 2, 2)), "ABXY")
    assert iv.Model("A -> X; B -> Y; X <-> Y").bounds("P(X(A=1) = Y(B=1))", frame, counts="count").status == "ok"
