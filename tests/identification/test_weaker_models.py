"""An assumption can contradict an identified effect, and a stronger assumption never widens the bounds."""

from itertools import combinations, pairwise

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import is_contained, to_frame
from support.simulate import (
    generate_query,
    generate_random_population,
    generate_true_assumptions,
    get_seeds,
    sample_counts,
)

EFFECT, FRONT_DOOR = "E[Y(X=1) - Y(X=0)]", "X -> M -> Y; X <-> Y"


def sample_front_door(seed=0, size=10**6):
    """Return counts [z, x, m, y] of a model whose effect is 0.6 * 0.5."""
    z, u, x, m, y = np.indices((2,) * 5)
    rates = (x, 0.2 + 0.3 * z + 0.4 * u), (m, 0.2 + 0.6 * x), (y, 0.1 + 0.5 * m + 0.3 * u)
    joint = np.prod([np.where(value, rate, 1 - rate) for value, rate in rates], axis=0).sum(axis=1) / 4
    return to_frame(np.random.default_rng(seed).multinomial(size, joint.ravel()).reshape(joint.shape), "ZXMY")


@pytest.mark.parametrize("graph", [FRONT_DOOR, f"Z -> X; {FRONT_DOOR}"])
@pytest.mark.parametrize("others", [[], ["increasing(X, M)"]])
def test_assumption_against_an_identified_effect_is_incompatible(graph, others):
    frame = sample_front_door()
    result = iv.Model(graph, assume=others).bounds(EFFECT, frame, counts="count")
    assert np.allclose(result.pieces, 0.3, atol=0.005)
    assert result.verify()
    result = iv.Model(graph, assume=[*others, f"{EFFECT} = 0"]).bounds(EFFECT, frame, counts="count")
    assert result.status == "incompatible"
    assert result.verify()
    assert result.conf_int().empty


@pytest.mark.parametrize("graph", [FRONT_DOOR, f"Z -> X; {FRONT_DOOR}"])
@pytest.mark.parametrize("others", [[], ["increasing(X, M)"]])
def test_check_tests_an_assumption_on_a_front_door(graph, others):
    frame = sample_front_door()
    check = iv.Model(graph, assume=[*others, f"{EFFECT} = 0"]).check(frame, counts="count")
    assert check.rejected
    assert check.assumptions == (f"{EFFECT} = 0",)
    assert iv.Model(graph, assume=[*others, f"{EFFECT} >= 0"]).check(frame, counts="count").compatible


def test_assumption_on_the_mediator_keeps_the_front_door_interval():
    weaker, stronger = (
        iv.Model(FRONT_DOOR, assume=assume).bounds(EFFECT, sample_front_door(), counts="count")
        for assume in ((), "increasing(X, M)")
    )
    interval = stronger.conf_int(0.05)
    assert interval.alpha == 0.05
    assert 0.28 < interval.lower < 0.3 < interval.upper < 0.32
    assert tuple(interval) == pytest.approx(tuple(weaker.conf_int(0.025)))


def test_stronger_assumption_adds_no_breakdown_point():
    model = iv.Model(FRONT_DOOR, assume=f"{EFFECT} <= cap")
    sweep = model.sweep(EFFECT, sample_front_door(), counts="count", params={"cap": [0.5, 0.2, 0.0]})
    assert sweep.to_frame()["status"].tolist() == ["ok", "incompatible", "incompatible"]
    with pytest.warns(UserWarning, match="nowhere"):
        assert np.isnan(sweep.breakdown(0))


@pytest.mark.parametrize("method", ["auto", "global"])
@pytest.mark.parametrize("assume", [(), "increasing(Z, X)"])
def test_fitted_verma_constraint_is_noted_and_sets_no_status(assume, method):
    model = iv.Model(f"Z -> X; {FRONT_DOOR}", assume=assume)
    result = model.bounds(EFFECT, sample_front_door(), counts="count", method=method)
    assert np.allclose(result.pieces, 0.3, atol=0.005)
    assert not result.sharp
    assert result.status == "ok"
    assert "fitted by maximum likelihood" in " ".join(result.notes)


GRAPHS = [
    f"Z -> X; {FRONT_DOOR}",
    f"Z -> M; {FRONT_DOOR}",
    "Z -> X -> M -> Y; M <-> Y",
    "Z -> X -> M -> Y; X <-> M",
    "Z -> X -> M -> Y; Z -> Y",
    "Z -> X -> M -> Y; X -> Y; Z <-> X",
]
ASSUMPTIONS = [
    "increasing(Z, X)",
    "increasing(X, M)",
    "increasing(M, Y)",
    "increasing(X, Y, 0.2)",
    f"{EFFECT} <= 0.25",
    "E[Y(X=1)] >= 0.6",
    "E[X] <= 0.9",
]


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("seed", get_seeds(2))
def test_nested_assumptions_give_nested_bounds(graph, seed):
    rng = np.random.default_rng([seed, GRAPHS.index(graph)])
    frame, assumptions = sample_front_door(seed, rng.choice([40, 2000])), rng.choice(ASSUMPTIONS, 3, replace=False)
    results = {
        frozenset(subset): iv.Model(graph, assume=subset).bounds(EFFECT, frame, counts="count")
        for size in range(4)
        for subset in combinations(assumptions.tolist(), size)
    }
    assert_nested(results)


def has_unprojected_bounds(result):
    return bool(result.pieces) and not result._solution.projections


def assert_nested(results):
    """`results` maps sets of assumptions to their bounds."""
    for (fewer, weaker), (more, stronger) in combinations(results.items(), 2):
        if fewer < more and has_unprojected_bounds(weaker) and has_unprojected_bounds(stronger):
            tolerance = 1e-4 if weaker._solution.model_changes else 1e-7  # A likelihood fit is less precise.
            assert all(is_contained(piece, weaker.pieces, tolerance) for piece in stronger.pieces), (fewer, more)


@pytest.mark.parametrize("seed", get_seeds(20))
def test_nested_assumptions_give_nested_bounds_on_samples_of_random_models(seed):
    rng = np.random.default_rng([11, seed])
    population = generate_random_population(rng, max_variables=5)
    target, assumptions = generate_query(rng, population).text, generate_true_assumptions(rng, population)[:3]
    frame = to_frame(
        sample_counts(rng, population.tabulate_counts(), rng.choice([30, 300, 10**5])), population.observed
    )
    assert_nested(
        {
            frozenset(subset): iv.Model(**population.get_model_arguments(), assume=subset).bounds(
                target, frame, counts="count"
            )
            for size in range(4)
            for subset in combinations(assumptions, size)
        }
    )


@pytest.mark.parametrize("graph", GRAPHS)
def test_tightening_a_parameter_never_readmits_an_excluded_value(graph):
    model = iv.Model(graph, assume=[f"{EFFECT} <= cap", "increasing(X, M)"])
    caps, frame = [1, 0.5, 0.35, 0.2, 0, -0.1], sample_front_door()
    results = [model.bounds(EFFECT, frame, counts="count", params={"cap": cap}) for cap in caps]
    solved = [result.pieces for result in results if has_unprojected_bounds(result)]
    assert solved
    assert all(is_contained(piece, weaker) for weaker, stronger in pairwise(solved) for piece in stronger)
