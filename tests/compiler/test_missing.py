"""`missing="bound"` is the worst case over all completions of the missing values."""

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import (
    BruteForceProgram,
    compute_balke_pearl_bounds,
    get_endpoints,
    get_unprojected_endpoints,
    is_contained,
    limit_probability,
    make_monotonicity_event,
    to_frame,
)
from support.simulate import (
    choose_subset,
    generate_iv_counts,
    generate_query,
    generate_random_population,
    generate_true_assumptions,
    get_seeds,
)

TRIAL = "Z -> X -> Y; X <-> Y"
EFFECT = "E[Y(X=1) - Y(X=0)]"


def mask_values(rng, frame, columns):
    """Mask each column for some units, at a rate that depends on all their values, the masked one included."""
    for name in columns:
        masked_counts = rng.binomial(
            frame["count"], rng.choice([0, 0.1, 0.5, 1], p=[0.4, 0.35, 0.2, 0.05], size=len(frame))
        )
        frame = pd.concat(
            [frame.assign(count=frame["count"] - masked_counts), frame.assign(count=masked_counts, **{name: np.nan})]
        )
    return frame.query("count > 0").reset_index(drop=True)


def compute_effect(u):
    return u("Y", X=1) - u("Y", X=0)


QUERIES = {
    "effect": (EFFECT, compute_effect, None, {}),
    "ratio": ("E[Y(X=1)] / E[Y(X=0)]", lambda u: u("Y", X=1), lambda u: u("Y", X=0), {}),
    "observed mean": ("E[Y]", lambda u: u("Y"), None, {}),
    "incomplete condition": ("E[Y(X=1) - Y(X=0) | X=1]", lambda u: compute_effect(u) * u("X"), lambda u: u("X"), {}),
    "no defiers": (EFFECT, compute_effect, None, {"increasing(Z, X)": make_monotonicity_event("Z", "X", 2)}),
    "few harmed": (
        EFFECT,
        compute_effect,
        None,
        {"P(Y(X=1) < Y(X=0)) <= 0.2": limit_probability(lambda u: compute_effect(u) < 0, 0.2)},
    ),
}


@pytest.mark.parametrize("columns", ["Y", "X", "XY"])
@pytest.mark.parametrize("query_name", QUERIES)
@pytest.mark.parametrize("seed", get_seeds(4))
def test_bounds_match_brute_force(seed, query_name, columns):
    text, target, denominator, assume = QUERIES[query_name]
    rng, levels = np.random.default_rng(seed), {"Z": 2, "X": 2, "Y": 2 + seed % 2}
    frame = mask_values(rng, to_frame(generate_iv_counts(rng, list(levels.values()), type_count=20), "ZXY"), columns)
    oracle = BruteForceProgram({"X": ["Z"], "Y": ["X"]}, levels, assume=list(assume.values()))
    expected = oracle.compute_bounds(target, frame, denominator=denominator)
    model = iv.Model(TRIAL, levels={name: list(range(size)) for name, size in levels.items()}, assume=list(assume))
    result = model.bounds(text, frame, counts="count", missing="bound")
    assert get_unprojected_endpoints(result) == (expected and pytest.approx(expected, rel=1e-6, abs=1e-6))


@pytest.mark.parametrize("seed", get_seeds(75))
def test_bounds_with_masked_values_contain_the_truth(seed):
    rng = np.random.default_rng([5, seed])
    columns = []
    while not columns:
        population = generate_random_population(rng, max_variables=5)
        # A variable with an observed cause is no instrument under any rewriting.
        endogenous = [
            name for name in population.observed if set(population.get_ancestors(name)) & set(population.observed)
        ]
        columns = choose_subset(rng, endogenous, rng.integers(1, 3))
    query, assume = generate_query(rng, population), generate_true_assumptions(rng, population)
    frame, truth = mask_values(rng, population.to_frame(), columns), float(query.compute_true_value(population))
    arguments = population.get_model_arguments() | {"assume": assume}
    print(f"seed {seed}: Model(**{arguments}), {query.text} is {truth}\n{frame}")
    result = iv.Model(**arguments).bounds(query.text, frame, counts="count", missing="bound")
    assert is_contained((truth, truth), result.pieces)


@pytest.mark.parametrize("method", ["kl", "exact", "auto"])
@pytest.mark.parametrize("seed", get_seeds(5))
def test_interval_covers_population_bounds(seed, method):
    rng = np.random.default_rng(seed)
    population = mask_values(rng, to_frame(generate_iv_counts(rng), "ZXY"), "XY")
    identified = BruteForceProgram({"X": ["Z"], "Y": ["X"]}, dict.fromkeys("ZXY", 2)).compute_bounds(
        compute_effect, population
    )
    frame = population.assign(count=rng.multinomial(20_000, population["count"] / population["count"].sum()))
    result = iv.Model(TRIAL).bounds(EFFECT, frame, counts="count", missing="bound")
    interval = get_endpoints(result.conf_int(alpha=1e-4, method=method))
    assert is_contained(identified, [interval])
    assert interval == pytest.approx(identified, abs=0.2)


@pytest.mark.parametrize("seed", get_seeds(5))
def test_drop_uses_complete_rows(seed):
    counts = generate_iv_counts(np.random.default_rng(seed))
    incomplete_rows = pd.DataFrame({"Z": [0, 1], "X": [1, np.nan], "Y": [np.nan, 0], "count": [40, 70]})
    result = iv.Model(TRIAL).bounds(
        EFFECT, pd.concat([to_frame(counts, "ZXY"), incomplete_rows]), counts="count", missing="drop"
    )
    assert get_endpoints(result) == pytest.approx(compute_balke_pearl_bounds(counts), abs=1e-7)
