"""Missing values in any variable, and the independences that the graph states about them."""

import itertools

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from ivpoly.inference.missing_patterns import compute_missing_alpha_fraction
from support.options import replace_options
from support.oracles import compute_balke_pearl_bounds, is_contained, to_frame
from support.simulate import choose_subset, generate_query, generate_random_population, get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"


def remove_values(frame, name, missing_counts):
    remaining = frame.assign(count=frame["count"] - missing_counts)
    return pd.concat([remaining, frame.assign(count=missing_counts, **{name: np.nan})]).query("count > 0")


def test_missing_treatment_gives_horowitz_manski_bounds():
    rows = [(0, 0, 70), (0, 1, 30), (1, 0, 40), (1, 1, 60), (None, 0, 20), (None, 1, 15)]
    frame = pd.DataFrame(rows, columns=[*"XY", "count"])
    result = iv.Model("X -> Y").bounds(EFFECT, frame, counts="count", missing="bound")
    assert result.pieces == [pytest.approx((60 / 120 - 45 / 115, 75 / 115 - 30 / 120), abs=1e-4)]
    assert result.sharp


def test_missing_instrument_is_the_worst_case_over_completions():
    counts, missing_count = np.array([[[50, 30], [10, 10]], [[10, 10], [30, 50]]]), 10
    frame = pd.concat(
        [to_frame(counts, "ZXY"), pd.DataFrame({"Z": np.nan, "X": [0, 1], "Y": 1, "count": missing_count})]
    )
    completions = []
    for assigned in itertools.product(np.linspace(0, missing_count, 3), repeat=2):
        completed = counts.astype(float)
        completed[:, :, 1] += [assigned, missing_count - np.array(assigned)]
        completions += compute_balke_pearl_bounds(completed)
    result = iv.Model("Z -> X -> Y; X <-> Y").bounds(EFFECT, frame, counts="count", missing="bound")
    assert is_contained((min(completions), max(completions)), result.pieces)
    assert result.pieces == [pytest.approx((min(completions), max(completions)), abs=1e-3)]


def test_outcome_missing_at_random_given_the_treatment_received():
    counts = np.array([[[50, 30], [10, 10]], [[10, 10], [30, 50]]]) * 10
    frame = to_frame(counts, "ZXY")
    frame = remove_values(frame, "Y", frame["count"] // np.where(frame["X"], 2, 5))
    frame = frame.assign(R=frame["Y"].notna() * 1)
    result = iv.Model("Z -> X -> {Y R}; X <-> Y").bounds(EFFECT, frame, counts="count", missing="bound")
    assert result.pieces == [pytest.approx(compute_balke_pearl_bounds(counts))]
    assert result.sharp
    worst_case = iv.Model("Z -> X -> Y; X <-> Y").bounds(EFFECT, frame, counts="count", missing="bound")
    assert worst_case.upper - worst_case.lower > result.upper - result.lower + 0.2


@pytest.mark.parametrize("seed", get_seeds(30))
def test_bounds_contain_true_value_whichever_columns_are_incomplete(seed):
    rng = np.random.default_rng([6, seed])
    population = generate_random_population(rng, max_variables=4)
    query, frame = generate_query(rng, population), population.to_frame()
    for name in choose_subset(rng, population.observed, rng.integers(1, 3)):
        frame = remove_values(frame, name, rng.binomial(frame["count"], rng.choice([0, 0.1, 0.5], len(frame))))
    expected = float(query.compute_true_value(population))
    result = iv.Model(**population.get_model_arguments()).bounds(query.text, frame, counts="count", missing="bound")
    assert is_contained((expected, expected), result.pieces), (population.graph, query.text)


def test_missing_stratum_raises():
    frame = pd.DataFrame({"S": [0, 1, None, 1], "X": [0, 1, 1, 0], "Y": [0, 1, 0, 1]})
    with pytest.raises(iv.IvpolyError, match="Put it in the graph"):
        iv.Model("X -> Y").bounds(EFFECT, frame, strata="S", missing="bound")


@pytest.mark.parametrize("graph", ["Z -> X -> Y; X <-> Y", "Z -> {X Y}; X -> Y", "X -> {Y Z}"])
def test_alpha_fractions_of_the_programs_sum_to_at_most_one(graph):
    error_rates = {}
    for incomplete in itertools.product([False, True], repeat=3):
        frame = to_frame(np.full((2, 2, 2), 16), "ZXY")
        for name in itertools.compress("ZXY", incomplete):
            frame = remove_values(frame, name, frame["count"] // 2)
        model = replace_options(iv.Model(graph), max_default_variables=0)
        problem = model.bounds(EFFECT, frame, counts="count", missing="bound")._problem
        partition = problem.partition
        schemas = tuple(factor.schema for factor in problem.build_instance({}).sampled_factors)
        error_rates[schemas] = compute_missing_alpha_fraction(problem) * (2 if partition.conditioning_variables else 1)
    assert len(error_rates) > 1
    assert sum(error_rates.values()) <= 1 + 1e-12


def test_arm_probs_with_a_missing_instrument_raises():
    frame = pd.DataFrame({"X": [0, 1, None, 1], "Y": [0, 1, 0, 1]})
    with pytest.raises(iv.IvpolyError, match="some units have no arm"):
        iv.Model("X -> Y").bounds("E[Y]", frame, missing="bound", arm_probs={"X": {0: 0.5, 1: 0.5}})


def test_independence_of_two_incomplete_roots_narrows_the_bounds():
    # With independent margins a and b, P(A = B) = 1/2 + 2 (a - 1/2) (b - 1/2), and each cell holds at least 0.2.
    rows = [(a, b, y) for a, b in [(0, 0), (0, 1), (1, 0), (1, 1), (None, None)] for y in (0, 1)]
    result = iv.Model("{A B} -> Y").bounds("P(A = B)", pd.DataFrame(rows, columns=[*"ABY"]), missing="bound")
    margin = 2 * (0.5 - np.sqrt(0.2)) ** 2
    assert 0.48 < result.lower <= 0.5 - margin
    assert 0.5 + margin <= result.upper < 0.52
