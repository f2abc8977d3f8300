"""The slack of `increasing` and `decreasing` is the fraction of units that violate the assumption."""

import operator
from itertools import product

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import is_contained, to_frame
from support.simulate import (
    choose_one,
    generate_query,
    generate_random_population,
    generate_true_monotonicity,
    get_seeds,
)

EFFECT = "E[Y(X=1) - Y(X=0)]"


@pytest.mark.parametrize("method", ["linear", "auto", "global"])
@pytest.mark.parametrize("treatment_levels", [2, 3])
def test_slack_counts_units_at_their_factual_instrument_values(method, treatment_levels):
    rows = [(x, s, int(x > 0) ^ s, 50 if s else 950) for x in range(treatment_levels) for s in (0, 1)]
    frame = pd.DataFrame(rows, columns=["X", "S", "Y", "count"])
    model = iv.Model("X -> Y; S -> Y", assume=["increasing(X, Y, slack)"])
    feasible, infeasible = (
        model.bounds(EFFECT, frame, counts="count", params={"slack": slack}, method=method) for slack in (0.051, 0.01)
    )
    assert np.allclose(feasible.pieces, [(0.9, 0.9)])
    assert infeasible.status == "incompatible"


def test_interval_allows_for_the_estimated_instrument_distribution():
    frame = pd.DataFrame([(x, s, x ^ s, 60 if s else 440) for x in (0, 1) for s in (0, 1)], columns=[*"XSY", "count"])
    named, explicit = (
        iv.Model("X -> Y; S -> Y", assume=[text]).bounds(EFFECT, frame, counts="count").conf_int(method="exact")
        for text in ("increasing(X, Y, 0.1)", "P(Y(X=1) < Y(X=0)) <= 0.1")
    )
    assert named.lower < 0.8 < named.upper
    assert (named.lower, named.upper) == pytest.approx((explicit.lower, explicit.upper), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("increasing(X, Y, 0.1)", True), ("increasing(X, Y)", False), ("increasing(X, Y(S=1), 0.1)", False)],
)
def test_slack_depends_on_instruments(text, expected):
    assert iv.Model("X -> Y; S -> Y").depends_on_instruments(text) == expected


@pytest.mark.parametrize("seed", get_seeds(20))
def test_slack_equals_the_explicit_limit(seed):
    rng = np.random.default_rng([11, seed])
    pairs = []
    while not pairs:
        population = generate_random_population(rng, max_variables=4, ternary_probability=0)
        pairs = [(cause, name) for name in population.levels for cause in population.get_ancestors(name)]
    cause, name = choose_one(rng, pairs)
    slack = float(population.compute_mean(lambda u: u(name, **{cause: 1}) < u(name, **{cause: 0}))) + 0.01
    query = generate_query(rng, population)
    named, explicit = (
        iv.Model(**population.get_model_arguments(), assume=[text]).bounds(
            query.text, population.to_frame(), counts="count"
        )
        for text in (f"increasing({cause}, {name}, {slack})", f"P({name}({cause}=1) < {name}({cause}=0)) <= {slack}")
    )
    # SCIP stops within 1e-4 of the target's scale, which can differ between two forms of one program.
    uses_search = any("SCIP" in note for note in (*named.notes, *explicit.notes))
    assert np.allclose(named.pieces, explicit.pieces, atol=1e-4 if uses_search else 1e-6)


@pytest.mark.parametrize("seed", get_seeds(30))
def test_slack_with_a_ternary_cause_contains_the_truth(seed):
    rng = np.random.default_rng([12, seed])
    assumption = None
    while assumption is None:
        population = generate_random_population(rng, max_variables=4, ternary_probability=0.6)
        assumption = generate_true_monotonicity(rng, population)
    query = generate_query(rng, population)
    result = iv.Model(**population.get_model_arguments(), assume=[assumption]).bounds(
        query.text, population.to_frame(), counts="count"
    )
    truth = float(query.compute_true_value(population))
    assert is_contained((truth, truth), result.pieces)


def test_unobserved_instrument_level_restricts_only_queries_that_set_it():
    frame = to_frame(np.array([[[6, 4]], [[3, 7]]]), "XSY")

    def compute_bounds(target, assumption):
        model = iv.Model("X -> Y; S -> Y", levels={"S": [0, 1]}, assume=[assumption])
        return model.bounds(target, frame, counts="count").pieces

    assert np.allclose(compute_bounds(EFFECT, "increasing(X, Y)"), [(0.3, 0.3)])
    at_unobserved_level = "E[Y(X=1, S=1) - Y(X=0, S=1)]"
    assert np.allclose(compute_bounds(at_unobserved_level, "increasing(X, Y)"), [(0, 1)])
    assert np.allclose(compute_bounds(at_unobserved_level, "increasing(X, Y, 0)"), [(-1, 1)])


@pytest.mark.parametrize(
    ("graph", "expected"), [("W -> Y; X -> Y; X <-> Y", 0.2), ("W -> M -> Y; X -> Y; X <-> Y", 0.1)]
)
def test_violations_may_concentrate_at_one_instrument_level(graph, expected):
    # P(W=1) = 0.5, so a slack of 0.1 allows 0.2 at W=1, unless W acts only through M, which is independent of it.
    frame = to_frame(np.full((2, 2, 2, 2), 10), "WMXY")
    if "M" not in graph:
        frame = frame.drop(columns="M")
    model = iv.Model(graph, assume=["increasing(X, Y, 0.1)"])
    assert model.bounds("P(Y(X=1, W=1) < Y(X=0, W=1))", frame, counts="count").upper == pytest.approx(expected)


def compute_error_slack(form, population, truth, report):
    """The total violation of `form` in the factual joint distribution of `truth` and `report`."""

    def get_probability(x, y):
        return population.compute_mean(lambda u: (u(truth) == x) & (u(report) == y))

    is_compared = operator.eq if form == "symmetric_errors" else operator.lt
    reports = range(population.levels[report])
    return sum(
        max(get_probability(x, far) - get_probability(x, near), 0)
        for x, near, far in product(range(population.levels[truth]), reports, reports)
        if is_compared(abs(near - x), abs(far - x))
    )


@pytest.mark.parametrize("form", ["symmetric_errors", "tapering_errors"])
@pytest.mark.parametrize("seed", get_seeds(10))
def test_error_slack_is_the_total_violation_in_the_population(form, seed):
    rng = np.random.default_rng([14, seed])
    population = generate_random_population(rng, max_variables=4, ternary_probability=0.7)
    truth, report = map(str, rng.choice(sorted(population.levels), 2, replace=False))
    slack = float(compute_error_slack(form, population, truth, report))
    query = generate_query(rng, population)
    model = iv.Model(**population.get_model_arguments(), assume=[f"{form}({truth}, {report}, slack)"])

    def compute_bounds(slack):
        return model.bounds(query.text, population.to_frame(), counts="count", params={"slack": slack})

    expected = float(query.compute_true_value(population))
    assert is_contained((expected, expected), compute_bounds(slack + 1e-9).pieces)
    if slack > 0.1 and {truth, report}.issubset(population.observed):
        assert compute_bounds(slack / 2).status in ("projected", "incompatible")
