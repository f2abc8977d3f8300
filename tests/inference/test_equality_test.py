"""Independences and Verma constraints, against simulated causal models and Fisher's test."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.inference.equality_test import find_rejected_equalities
from support.oracles import to_frame
from support.simulate import (
    compute_unit_weights,
    generate_population,
    generate_random_population,
    get_seeds,
    sample_counts,
)

VERMA = "Z -> X -> M -> Y; X <-> Y"


def run_check(graph, counts, names, **options):
    return iv.Model(graph).check(to_frame(counts, names), counts="count", **options)


def get_equalities(check):
    return {each.description: each.pvalue for each in check.constraints if each.kind != "inequality"}


def find_bounds_rejections(graph, frame, **options):
    problem = iv.Model(graph).bounds("E[Y]", frame, counts="count", **options)._problem
    return [each.description for each in find_rejected_equalities(problem, 0.001)]


def test_vitamin_a_rejects_the_unconfounded_graph():
    children = iv.datasets.vitamin_a()
    check = iv.Model("Z -> X -> Y").check(children, counts="count")
    untreated = children.query("X == 0").pivot_table("count", "Z", "Y", aggfunc="sum").to_numpy()
    tail = min(stats.fisher_exact(untreated, alternative=side).pvalue for side in ("less", "greater"))
    assert get_equalities(check) == {"Y is independent of Z given X": pytest.approx(2 * tail)}
    assert check.rejected
    assert not check.compatible
    assert check.inequality is None
    assert check.to_frame()["rejected"].tolist() == [True]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("Z -> X -> Y; X <-> Y; M <-> X; M <-> Y; M -> Y; X -> M", []),
        ("{Z M} -> X -> Y; X <-> Y", ["M is independent of Z"]),
        ("Z -> X -> M -> Y", ["M is independent of Z given X", "Y is independent of Z and X given M"]),
        (
            "Z -> X; M -> Y; X <-> Y",
            ["M is independent of Z", "X is independent of M given Z", "Y is independent of Z given M"],
        ),
        (
            VERMA,
            [
                "M is independent of Z given X",
                "the distribution of Y given M, standardised over X, does not depend on Z (a Verma constraint)",
            ],
        ),
    ],
)
def test_lists_the_equalities_of_a_graph(graph, expected):
    assert list(get_equalities(run_check(graph, np.full((2, 2, 2, 2), 20), "ZXMY"))) == expected


@pytest.mark.parametrize("seed", get_seeds(60))
def test_exact_population_is_never_rejected(seed):
    """With this many units, any constraint that the population violates is rejected."""
    population = generate_random_population(np.random.default_rng(seed))
    frame = population.to_frame()
    frame["count"] *= 10**11 // frame["count"].sum() + 1
    check = iv.Model(**population.get_model_arguments()).check(frame, counts="count", alpha=0.9)
    assert check.pvalue == 1


@pytest.mark.parametrize("seed", get_seeds(3))
@pytest.mark.parametrize(
    ("edges", "confounded", "extra_edge"),
    [("ZX XM MY", "XY", "ZY"), ("AB BC CD DE", "BD AE BE", "BE"), ("AB BX XY", "AX AY", "BY")],
    ids=["one sum", "five variables", "napkin"],
)
def test_verma_constraints_hold_exactly_in_the_graph(edges, confounded, extra_edge, seed):
    names, directed = list(dict.fromkeys(edges.replace(" ", ""))), edges.split()
    populations = [
        generate_population(np.random.default_rng(seed), dict.fromkeys(names, 2), each, confounded.split())
        for each in (directed, [*directed, extra_edge])
    ]
    pvalues = []
    for population in populations:
        noise = population.noise | dict.fromkeys(names, np.array([3, 1]))  # Equal weights would remove every effect.
        counts = replace(population, weights=compute_unit_weights(noise, population.units.states)).tabulate_counts()
        frame = run_check(populations[0].graph, counts * (10**13 // counts.sum()), names).to_frame()
        pvalues.append(frame.query("kind == 'Verma'")["pvalue"].min())
    assert pvalues[0] == 1
    assert pvalues[1] < 0.001


def test_kinds_share_the_level():
    counts = np.multiply.outer([[35, 25], [25, 35]], np.ones((2, 2), int))
    check = run_check("{A B} -> X -> Y; X <-> Y", counts, "ABXY")
    tail = stats.fisher_exact(counts.sum(axis=(2, 3)), alternative="greater").pvalue
    assert check.pvalue == pytest.approx(4 * tail)  # two directions, and half of the level for the inequalities


def test_verma_constraint_has_power_in_a_sample():
    rng, unit_count = np.random.default_rng(0), 4000
    z, u = rng.integers(2, size=(2, unit_count))
    x = rng.random(unit_count) < 0.2 + 0.3 * z + 0.3 * u
    m = rng.random(unit_count) < 0.3 + 0.4 * x
    y = rng.random(unit_count) < 0.1 + 0.2 * m + 0.3 * u + 0.2 * z
    check = iv.Model(VERMA).check(pd.DataFrame({"Z": z, "X": x, "M": m, "Y": y}).astype(int))
    assert check.to_frame().query("rejected")["kind"].tolist() == ["Verma"]


@pytest.mark.parametrize(("graph", "shape"), [("Z; X; Y", (2, 3, 4)), ("Z -> X -> Y", (2, 12, 2))])
def test_size_is_at_most_alpha(graph, shape):
    seeds, alpha = get_seeds(60), 0.3
    samples = (sample_counts(np.random.default_rng(seed), np.ones(shape), 400) for seed in seeds)
    rejection_count = sum(run_check(graph, counts, "ZXY", alpha=alpha).rejected for counts in samples)
    assert rejection_count <= alpha * len(seeds)


def test_interaction_without_main_effects_is_rejected():
    counts = np.where(np.indices((2, 2, 2)).sum(axis=0) % 2, 70, 30)
    assert get_equalities(run_check("Z; X; Y", counts, "ZXY"))["Y is independent of Z and X"] < 1e-3


def test_dependent_instruments_are_reported_but_do_not_affect_bounds():
    graph, counts = "{A B} -> X -> Y; X <-> Y", np.multiply.outer([[90, 10], [10, 90]], np.ones((2, 2), int))
    assert get_equalities(run_check(graph, counts, "ABXY")) == {"B is independent of A": 1e-12}
    assert find_bounds_rejections(graph, to_frame(counts, "ABXY")) == []


def test_equalities_hold_within_strata():
    counts = np.array([np.outer([90, 10], [9, 1]), np.outer([10, 90], [1, 9])])
    assert run_check("X; Y", counts.sum(axis=0), "XY").rejected
    assert list(get_equalities(run_check("X; Y", counts, "WXY", strata="W")).values()) == [1]


def test_missing_values_cannot_cause_a_rejection():
    # X and Y are independent, and 40 of the 100 units with X = Y are missing in each arm.
    frame = pd.DataFrame({"X": [0, 0, 0, 1, 1, 1], "W": 0, "Y": [0, 1, None] * 2, "count": [60, 100, 40, 100, 60, 40]})
    model = iv.Model("X; W -> Y")
    assert model.check(frame, counts="count", missing="drop").rejected
    assert model.check(frame, counts="count", missing="bound").pvalue == 1
    assert model.check(frame.assign(count=[20, 170, 10, 170, 20, 10]), counts="count", missing="bound").rejected


def test_untested_constraints_are_listed():
    frame = to_frame(np.full((2, 2, 2), 20), "ZXY")
    incomplete = frame.assign(X=frame["X"].where(frame.index > 0))
    check = iv.Model("Z -> X -> Y").check(incomplete, counts="count", missing="bound")
    assert "Y is independent of Z given X: values of X are missing" in check.untested
    assert "not tested" in repr(check)
