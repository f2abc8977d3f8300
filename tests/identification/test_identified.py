"""Identified effects equal their adjustment formulas, on samples too, where Procedure 1 would give an interval."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import compute_balke_pearl_bounds, condition_on_first_axis, get_endpoints, to_frame
from support.simulate import generate_iv_counts, generate_population, get_seeds, sample_counts

EFFECT = "E[Y(X=1) - Y(X=0)]"


def compute_bounds(graph, counts, names, target=EFFECT, **options):
    return iv.Model(graph).bounds(target, to_frame(counts, names), counts="count", **options)


def approximate_point(value):
    return pytest.approx((value, value), abs=1e-7)


def draw_table(seed, axes):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 60, size=rng.integers(2, 4, size=axes))


def compute_outcome_means(counts):
    """Return the mean of the last axis given the others."""
    return counts @ np.arange(counts.shape[-1]) / counts.sum(axis=-1)


def compute_back_door_effect(counts):
    """Return the effect from a table [w, x, y]."""
    means = compute_outcome_means(counts)
    return np.average(means[:, 1] - means[:, 0], weights=counts.sum(axis=(1, 2)))


def compute_front_door_effect(counts):
    """Return the effect from a table [x, m, y]."""
    mediator = condition_on_first_axis(counts.sum(axis=2))
    return (mediator[1] - mediator[0]) @ np.average(
        compute_outcome_means(counts), axis=0, weights=counts.sum(axis=(1, 2))
    )


@pytest.mark.parametrize("confounding", ["W -> X; W -> Y", "W <-> X; W -> Y", "W -> X; W <-> Y"])
@pytest.mark.parametrize("seed", get_seeds(10))
def test_back_door_matches_formula(seed, confounding):
    counts = draw_table(seed, 3)
    result = compute_bounds(f"X -> Y; {confounding}", counts, "WXY")
    assert get_endpoints(result) == approximate_point(compute_back_door_effect(counts))
    assert result.sharp


@pytest.mark.parametrize("seed", get_seeds(10))
def test_back_door_with_two_covariates(seed):
    counts = draw_table(seed, 4)
    result = compute_bounds("V -> {W X Y}; W -> {X Y}; X -> Y", counts, "VWXY")
    assert get_endpoints(result) == approximate_point(compute_back_door_effect(counts.reshape(-1, *counts.shape[2:])))


@pytest.mark.parametrize("seed", get_seeds(10))
def test_back_door_gives_the_risk_ratio_and_the_effect_on_the_treated(seed):
    counts, graph = draw_table(seed, 3), "W -> X -> Y; W -> Y"
    means = compute_outcome_means(counts)
    risks = counts.sum(axis=(1, 2)) @ means
    on_treated = np.average(means[:, 1] - means[:, 0], weights=counts[:, 1].sum(axis=1))
    assert get_endpoints(compute_bounds(graph, counts, "WXY", "E[Y(X=1)] / E[Y(X=0)]")) == approximate_point(
        risks[1] / risks[0]
    )
    assert get_endpoints(compute_bounds(graph, counts, "WXY", "E[Y(X=1) - Y(X=0) | X=1]")) == approximate_point(
        on_treated
    )


@pytest.mark.parametrize("seed", get_seeds(10))
def test_total_effect_of_a_covariate_is_not_adjusted_for_the_treatment(seed):
    counts = draw_table(seed, 3)
    means = compute_outcome_means(counts.sum(axis=1))
    assert get_endpoints(
        compute_bounds("W -> X -> Y; W -> Y", counts, "WXY", "E[Y(W=1) - Y(W=0)]")
    ) == approximate_point(means[1] - means[0])


@pytest.mark.parametrize("seed", get_seeds(10))
def test_covariate_cell_without_treated_units_takes_worst_case(seed):
    counts = draw_table(seed, 3)
    counts[0, 1] = 0
    extremes = []
    for outcome in (0, -1):
        filled = counts.copy()
        filled[0, 1, outcome] = 1
        means = compute_outcome_means(filled)
        extremes.append(np.average(means[:, 1] - means[:, 0], weights=counts.sum(axis=(1, 2))))
    assert get_endpoints(compute_bounds("W -> X -> Y; W -> Y", counts, "WXY")) == pytest.approx(extremes, abs=1e-7)


@pytest.mark.parametrize("seed", get_seeds(10))
def test_unconfounded_chain_pools_over_its_root(seed):
    counts = draw_table(seed, 3)
    means = compute_outcome_means(counts.sum(axis=0))
    assert get_endpoints(compute_bounds("W -> X -> Y", counts, "WXY")) == approximate_point(means[1] - means[0])


@pytest.mark.parametrize("seed", get_seeds(20))
def test_front_door_matches_formula(seed):
    counts = draw_table(seed, 3)
    result = compute_bounds("X -> M -> Y; X <-> Y", counts, "XMY")
    assert get_endpoints(result) == approximate_point(compute_front_door_effect(counts))
    assert result.sharp


@pytest.mark.parametrize("seed", get_seeds(15))
def test_conditional_instrument_averages_balke_pearl_over_the_strata(seed):
    rng = np.random.default_rng(seed)
    counts = np.array([generate_iv_counts(rng) for _ in range(rng.integers(2, 6))])
    by_stratum = [compute_balke_pearl_bounds(table) for table in counts]
    expected = pytest.approx(np.average(by_stratum, axis=0, weights=counts.sum(axis=(1, 2, 3))), abs=1e-7)
    in_graph = compute_bounds("Z -> X -> Y; X <-> Y; S -> {Z X Y}", counts, "SZXY")
    stratified = compute_bounds("Z -> X -> Y; X <-> Y", counts, "SZXY", strata="S")
    assert get_endpoints(in_graph) == expected
    assert in_graph.sharp
    assert get_endpoints(stratified) == expected
    for label, bounds in enumerate(by_stratum):
        assert get_endpoints(stratified.strata[label]) == pytest.approx(bounds, abs=1e-7)


@pytest.mark.parametrize("seed", get_seeds(15))
def test_instrument_for_a_mediator_scales_balke_pearl_by_the_mediators_effect(seed):
    rng = np.random.default_rng(seed)
    upstream = generate_iv_counts(rng, base_count=5)
    ones = rng.binomial(upstream, rng.random(2))
    counts = np.stack([upstream - ones, ones], axis=-1)
    means = compute_outcome_means(counts.sum(axis=(0, 1)))
    expected = sorted((means[1] - means[0]) * end for end in compute_balke_pearl_bounds(upstream))
    assert get_endpoints(compute_bounds("Z -> X -> M -> Y; X <-> M", counts, "ZXMY")) == pytest.approx(
        expected, abs=1e-7
    )


@pytest.mark.parametrize("seed", get_seeds(15))
def test_front_door_is_identified_with_instrument(seed):
    rng = np.random.default_rng(seed)
    population = generate_population(rng, dict.fromkeys("ZXMY", 2), ["ZX", "XM", "MY"], bidirected_edges=["XY"])
    truth = float(population.compute_mean(lambda u: u("Y", X=1) - u("Y", X=0)))
    assert compute_front_door_effect(population.tabulate_counts().sum(axis=0)) == pytest.approx(truth)
    assert get_endpoints(compute_bounds(population.graph, population.tabulate_counts(), "ZXMY")) == approximate_point(
        truth
    )

    # In a sample the formulas with and without Z differ by sampling error; either is right.
    counts = sample_counts(rng, population.tabulate_counts(), 100_000)
    result = compute_bounds(population.graph, counts, "ZXMY")
    assert get_endpoints(result) == approximate_point(result.lower)
    assert result.lower == pytest.approx(compute_front_door_effect(counts.sum(axis=0)), abs=0.01)
