"""Stated error rates of an unconfounded proxy, against the matrix method and simulated causal models."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import compute_balke_pearl_bounds, is_contained, to_frame
from support.simulate import generate_iv_counts, generate_query, generate_random_population, get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"
ERROR_MATRIX = np.array([[9, 1], [2, 8]])  # [true, measured], in tenths


def state_rates(variable, condition=""):
    return [f"P(W=1 | {variable}=1{condition}) = 0.8", f"P(W=0 | {variable}=0{condition}) = 0.9"]


@pytest.mark.parametrize("hidden", "XY")
@pytest.mark.parametrize("seed", get_seeds(4))
def test_known_rates_give_the_bounds_of_the_true_table(seed, hidden):
    counts = generate_iv_counts(np.random.default_rng(seed))
    measured = np.einsum("zxy,xw->zwy" if hidden == "X" else "zxy,yw->zxw", counts, ERROR_MATRIX)
    model = iv.Model(f"Z -> X -> Y; X <-> Y; {hidden} -> W", hidden={hidden: [0, 1]}, assume=state_rates(hidden))
    result = model.bounds(EFFECT, to_frame(measured, "ZXY".replace(hidden, "W")), counts="count")
    assert result.pieces == [pytest.approx(compute_balke_pearl_bounds(counts), abs=1e-7)]
    assert result.sharp
    assert result.verify()


@pytest.mark.parametrize("adjustment", [{"graph": "C -> {X Y}; X -> {Y W}"}, {"graph": "X -> {Y W}", "strata": "C"}])
def test_misclassified_exposure_with_a_confounder(adjustment):
    counts = np.random.default_rng(1).integers(10, 90, (3, 2, 2))
    risks = np.average(counts[..., 1] / counts.sum(axis=-1), axis=0, weights=counts.sum(axis=(1, 2)))
    frame = to_frame(np.einsum("cxy,xw->cwy", counts, ERROR_MATRIX), "CWY")
    model = iv.Model(adjustment["graph"], hidden={"X": [0, 1]}, assume=state_rates("X"))
    result = model.bounds("E[Y(X=1)] / E[Y(X=0)]", frame, counts="count", strata=adjustment.get("strata"))
    assert result.pieces == [pytest.approx((risks[1] / risks[0],) * 2)]
    assert result.sharp


def test_differential_rates_need_every_parent():
    counts = np.array([[60, 20], [30, 40]])
    matrices = np.stack([ERROR_MATRIX, [[7, 3], [1, 9]]])
    frame = to_frame(np.einsum("xy,yxw->wy", counts, matrices), "WY")
    rates = [*state_rates("X", ", Y=0"), "P(W=1 | X=1, Y=1) = 0.9", "P(W=0 | X=0, Y=1) = 0.7"]
    graph, expected = "X -> {Y W}; Y -> W", 40 / 70 - 20 / 80
    result = iv.Model(graph, hidden={"X": [0, 1]}, assume=rates).bounds(EFFECT, frame, counts="count")
    assert result.pieces == [pytest.approx((expected, expected))]
    marginal_rates = ["P(W=1 | X=1) = 6 / 7", "P(W=0 | X=0) = 0.85"]
    result = iv.Model(graph, hidden={"X": [0, 1]}, assume=marginal_rates).bounds(EFFECT, frame, counts="count")
    assert is_contained((expected - 0.05, expected + 0.05), result.pieces)


def test_confounded_proxy_may_err_differentially():
    frame = to_frame(np.array([[70, 30], [56, 44]]), "XW")
    model = iv.Model("X -> Y -> W; Y <-> W", hidden={"Y": [0, 1]}, assume=state_rates("Y"))
    assert is_contained((0.1, 0.3), model.bounds(EFFECT, frame, counts="count").pieces)


@pytest.mark.parametrize("seed", get_seeds(40))
def test_true_rates_keep_the_true_value(seed):
    rng, proxies = np.random.default_rng([7, seed]), []
    while not proxies:
        population = generate_random_population(rng, max_variables=4, ternary_probability=0)
        parents = population.units.parents
        proxies = [name for name in population.levels if parents[name] and {*parents[name]} <= {*population.levels}]
    proxy, assume = proxies[-1], []
    for values in np.ndindex(*[2] * len(parents[proxy])):
        world = dict(zip(parents[proxy], values, strict=True))
        if population.compute_mean(lambda unit, world=world: np.all([unit(v) == world[v] for v in world], axis=0)):
            rate = population.compute_mean(lambda unit, world=world: unit(proxy, **world))
            condition = ", ".join(f"{name}={value}" for name, value in world.items())
            assume.append(f"P({proxy}=1 | {condition}) {rng.choice(['=', '=', '=', '<='])} {rate}")
    query = generate_query(rng, population)
    expected = float(query.compute_true_value(population))
    model = iv.Model(**population.get_model_arguments(), assume=assume)
    result = model.bounds(query.text, population.to_frame(), counts="count")
    assert is_contained((expected, expected), result.pieces), (population.graph, assume, query.text)
