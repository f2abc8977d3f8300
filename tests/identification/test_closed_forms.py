"""Bounds equal the known closed forms on random tables."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import (
    compute_balke_pearl_bounds,
    compute_manski_bounds,
    condition_on_first_axis,
    evaluate_instrumental_inequality,
    get_endpoints,
    to_frame,
)
from support.simulate import generate_iv_counts, get_seeds

TRIAL = "Z -> X -> Y; X <-> Y"
EFFECT = "E[Y(X=1) - Y(X=0)]"


def compute_bounds(graph, target, counts, names, **model):
    return iv.Model(graph, **model).bounds(target, to_frame(counts, names), counts="count")


def approximate_value(expected):
    return pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("seed", get_seeds(100))
def test_instrument_bounds_match_balke_pearl(seed):
    rng = np.random.default_rng(seed)
    counts = generate_iv_counts(rng, type_count=rng.integers(1, 12))
    result = compute_bounds(TRIAL, EFFECT, counts, "ZXY")
    assert get_endpoints(result) == approximate_value(compute_balke_pearl_bounds(counts))
    assert result.sharp


@pytest.mark.parametrize("seed", get_seeds(100))
def test_status_is_ok_iff_instrumental_inequality_holds(seed):
    counts = 1 + (1000 * np.random.default_rng(seed).dirichlet(np.full(4, 0.4), size=2)).astype(int).reshape(2, 2, 2)
    result, excess = compute_bounds(TRIAL, EFFECT, counts, "ZXY"), evaluate_instrumental_inequality(counts) - 1
    if excess <= 1e-12:
        assert result.status == "ok"
        assert get_endpoints(result) == approximate_value(compute_balke_pearl_bounds(counts))
    else:  # The standard error of the excess is at most 0.023.
        assert result.status in ({"incompatible"} if excess > 0.15 else {"projected", "incompatible"})


@pytest.mark.parametrize("graph", ["Z <-> X; X -> Y; X <-> Y", "Z <-> X; Z -> X -> Y; X <-> Y"])
@pytest.mark.parametrize("seed", get_seeds(10))
def test_confounded_instrument_bounds_match_balke_pearl(seed, graph):
    counts = generate_iv_counts(np.random.default_rng(seed))
    assert get_endpoints(compute_bounds(graph, EFFECT, counts, "ZXY")) == approximate_value(
        compute_balke_pearl_bounds(counts)
    )


@pytest.mark.parametrize("seed", get_seeds(40))
def test_bounds_match_manski(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 50, size=rng.integers(2, 6, size=2))
    (low_0, high_0), (low_1, high_1) = compute_manski_bounds(counts, 0), compute_manski_bounds(counts, 1)
    graph = "X -> Y; X <-> Y"
    assert get_endpoints(compute_bounds(graph, "E[Y(X=1)]", counts, "XY")) == approximate_value((low_1, high_1))
    assert get_endpoints(compute_bounds(graph, EFFECT, counts, "XY")) == approximate_value(
        (low_1 - high_0, high_1 - low_0)
    )
    assert get_endpoints(compute_bounds(graph, "E[Y(X=1)] / E[Y(X=0)]", counts, "XY")) == approximate_value(
        (low_1 / high_0, high_1 / low_0)
    )


@pytest.mark.parametrize("seed", get_seeds(20))
def test_monotone_response_bounds_match_manski(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 50, size=(2, rng.integers(2, 6)))
    result = compute_bounds("X -> Y; X <-> Y", EFFECT, counts, "XY", assume=["increasing(X, Y)"])
    assert get_endpoints(result) == approximate_value(
        (0, compute_manski_bounds(counts, 1)[1] - compute_manski_bounds(counts, 0)[0])
    )


@pytest.mark.parametrize("seed", get_seeds(20))
def test_complier_effect_equals_wald_ratio_without_defiers(seed):
    never_takers, always_takers, compliers = np.split(np.random.default_rng(seed).integers(1, 50, size=(4, 2)), [1, 2])
    counts = np.array(
        [[never_takers[0] + compliers.sum(1), always_takers[0]], [never_takers[0], always_takers[0] + compliers.sum(0)]]
    )
    shift = np.diff(condition_on_first_axis(counts), axis=0)[0]
    wald = shift[:, 1].sum() / shift[1].sum()
    result = compute_bounds(TRIAL, "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]", counts, "ZXY", assume=["X(Z=1) >= X(Z=0)"])
    assert get_endpoints(result) == approximate_value((wald, wald))


@pytest.mark.parametrize("seed", get_seeds(30))
def test_number_needed_to_treat_is_reciprocal_of_effect(seed):
    counts = generate_iv_counts(np.random.default_rng(seed), type_count=4, base_count=0.137)
    low, high = compute_balke_pearl_bounds(counts)
    expected = [-np.inf, 1 / low, 1 / high, np.inf] if low < 0 < high else [1 / high, 1 / low]
    assert np.ravel(compute_bounds(TRIAL, f"1 / {EFFECT}", counts, "ZXY").pieces) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", get_seeds(20))
def test_known_error_rates_give_rogan_gladen_prevalence(seed):
    rng = np.random.default_rng(seed)
    counts, (sens, spec) = rng.integers(30, 70, size=2), rng.uniform(0.75, 1, size=2)
    assume = ["sens <= P(Y=1 | X=1) <= sens", "spec <= P(Y=0 | X=0) <= spec"]
    model = iv.Model("X -> Y", hidden={"X": [0, 1]}, assume=assume)
    result = model.bounds("P(X=1)", to_frame(counts, "Y"), counts="count", params={"sens": sens, "spec": spec})
    prevalence = (counts[1] / counts.sum() + spec - 1) / (sens + spec - 1)
    assert get_endpoints(result) == approximate_value((prevalence, prevalence))
