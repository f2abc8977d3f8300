"""Betting intervals with strata, small arms, ratios and several samples: their coverage and their width."""

from bisect import bisect_left
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.inference.betting_plan import create_betting_plan
from support.coverage import COMPLIER_EFFECT, TRIAL_COUNTS, assert_covers
from support.options import replace_options
from support.oracles import compute_balke_pearl_bounds, get_endpoints, is_contained, to_frame
from support.simulate import generate_iv_counts, sample_counts
from support.trials import EFFECT, TRIAL

# Counts [propensity quintile, quit smoking, gained weight] of NHEFS.
NHEFS_COUNTS = np.reshape(
    [182, 98, 14, 20, 159, 90, 29, 35, 157, 74, 40, 42, 170, 53, 53, 37, 141, 39, 90, 43], (5, 2, 2)
)


def compute_bounds(counts, graph=TRIAL, target=EFFECT, assume=(), split_count=16):
    names = "WZXY" if counts.ndim == 4 else "WXY"
    model = replace_options(iv.Model(graph, assume=assume), betting_split_count=split_count)
    return model.bounds(target, to_frame(counts, names), counts="count", strata="W")


def compute_interval(counts, alpha, **options):
    interval = compute_bounds(counts, split_count=2, **options).conf_int(alpha, "betting")
    assert interval.method == "betting"
    return interval


def generate_strata(stratum_count, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([generate_iv_counts(rng, base_count=2) for _ in range(stratum_count)])


def average_bounds(counts):
    bounds = [compute_balke_pearl_bounds(table) for table in counts]
    return tuple(np.average(bounds, axis=0, weights=counts.sum(axis=(1, 2, 3))))


def get_width(result):
    return result.upper - result.lower


def test_coverage_with_many_small_strata():
    population = generate_strata(20)
    assert_covers(compute_interval, population, average_bounds(population), size=500, draw_count=15)


def test_coverage_with_opposite_effects_and_rare_treatment():
    population = np.array([[[81, 9], [1, 9]], [[9, 81], [9, 1]], [[1, 1], [0, 2]]])
    expected = 4 / 204 * 0.5
    assert_covers(partial(compute_interval, graph="X -> Y"), population, (expected, expected), size=600, draw_count=15)


def test_coverage_of_a_ratio_with_many_arms():
    population = np.array([TRIAL_COUNTS, TRIAL_COUNTS[..., ::-1]] * 2 + [TRIAL_COUNTS])
    expected = (0.65 - 0.48) / (0.75 - 0.3) / 5  # Wald's ratio, in which two pairs of strata cancel
    options = {"target": COMPLIER_EFFECT, "assume": ["increasing(Z, X)"]}
    assert_covers(partial(compute_interval, **options), population, (expected, expected), size=4000, draw_count=8)


def test_exact_coverage_when_only_stratum_probabilities_vary():
    # Each stratum has an effect of 1 or -1, and a limit is monotone in the size of the first. So bisection finds the
    # sizes at which the true effect of 0 is excluded, and the error rate is a binomial tail.
    def is_excluded(half_size):
        counts = np.array([np.eye(2, dtype=int) * half_size, np.eye(2, dtype=int)[::-1] * (5000 - half_size)])
        return compute_interval(counts, 0.4, graph="X -> Y").lower > 0

    half_size = bisect_left(range(5000), True, 2500, 2700, key=is_excluded)
    assert 0.001 < stats.binom.sf(2 * half_size - 2, 10_000, 0.5) <= 0.4 / 2


def test_nhefs_width():
    interval = compute_bounds(NHEFS_COUNTS, "X -> Y").conf_int()
    assert interval.guarantee == "finite-sample"
    assert is_contained((0.1199, 0.2384), [get_endpoints(interval)])  # the large-sample interval
    assert get_width(interval) < 1.7 * (0.2384 - 0.1199)


def test_lee_bounds_width():
    columns = {"D": [0, 0, 0, 1, 1, 1], "S": [0, 1, 1] * 2, "Y": [np.nan, 0, 1] * 2, "count": [92, 70, 98, 45, 56, 84]}
    model = iv.Model("D -> S; D -> Y; S <-> Y", assume=["increasing(D, S)"])
    target = "E[Y(D=1) - Y(D=0) | S(D=0) = 1 and S(D=1) = 1]"
    result = model.bounds(target, pd.DataFrame(columns), counts="count", missing="bound")
    interval = result.conf_int()
    assert is_contained((-0.194, 0.259), [get_endpoints(interval)])  # the large-sample interval
    assert get_width(interval) - get_width(result) < 1.8 * (0.259 + 0.194 - get_width(result))


def test_more_strata_give_a_narrower_interval():
    population, rng = generate_strata(20), np.random.default_rng(0)
    widths = []
    for copy_count in (1, 10):
        counts = np.array([sample_counts(rng, table, 400) for table in np.tile(population, (copy_count, 1, 1, 1))])
        widths.append(get_width(compute_bounds(counts).conf_int()))
    assert widths[1] < widths[0]


def test_similar_strata_cost_little_more_than_pooling():
    counts = np.array([sample_counts(np.random.default_rng(seed), TRIAL_COUNTS, 300) for seed in range(50)])
    pooled = iv.Model(TRIAL).bounds(EFFECT, to_frame(counts.sum(axis=0), "ZXY"), counts="count")
    stratified_excess, pooled_excess = (
        get_width(result.conf_int()) - get_width(pooled) for result in (compute_bounds(counts), pooled)
    )
    assert stratified_excess < 2 * pooled_excess


def test_one_small_stratum_changes_little():
    counts = np.concatenate([NHEFS_COUNTS, [[[2, 0], [0, 1]], [[1, 0], [0, 0]]]])
    interval, expected = (compute_bounds(table, "X -> Y").conf_int() for table in (counts, NHEFS_COUNTS))
    assert interval.method == "betting"
    assert get_endpoints(interval) == pytest.approx(get_endpoints(expected), abs=0.015)


def test_matched_pairs():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(1, np.tile([[0.7, 0.3], [0.4, 0.6]], (300, 1, 1)))
    interval = compute_bounds(counts, "X -> Y").conf_int()
    assert 0.05 < interval.lower < 0.3 < interval.upper < 0.55


def test_strata_fixed_by_assumptions_give_a_point():
    interval = compute_bounds(np.full((4, 2, 2, 2), 50), assume=["Y(X=1) = Y(X=0)"]).conf_int()
    assert get_endpoints(interval) == pytest.approx((0, 0), abs=1e-6)


def test_monotone_effect_stays_non_negative():
    interval = compute_bounds(np.full((4, 2, 2, 2), 50), assume=["increasing(X, Y)"]).conf_int()
    assert interval.lower == pytest.approx(0, abs=1e-6)


def test_plan_ignores_outcome_counts():
    counts = sample_counts(np.random.default_rng(0), generate_strata(30), 900)
    concentrated = np.zeros_like(counts)
    concentrated[..., 0, 0] = counts.sum(axis=(2, 3))
    problems = [compute_bounds(table)._problem for table in (counts, concentrated)]
    first, second = (create_betting_plan(problem.build_instance({}), problem.options) for problem in problems)
    for name in vars(first).keys() - {"tables"}:
        assert np.array_equal(getattr(first, name), getattr(second, name)), name


def compute_two_sample_interval(counts, alpha):
    """The last axis of `counts[x, y, sample]` assigns units to a sample of X alone, or to one of X and Y."""
    samples = [
        iv.Sample(to_frame(counts[..., 0].sum(axis=1), "X"), counts="count"),
        iv.Sample(to_frame(counts[..., 1], "XY"), counts="count"),
    ]
    model = replace_options(iv.Model("X -> Y; X <-> Y"), betting_split_count=2)
    interval = model.bounds("E[Y(X=1)]", samples).conf_int(alpha)
    assert interval.method == "betting"
    return interval


def test_coverage_with_two_samples_of_different_shapes():
    population = np.array([[3, 1], [2, 4]])[..., None] * [3, 1]
    assert_covers(compute_two_sample_interval, population, (0.4, 0.8), size=800, draw_count=15)


def test_validation_sample_width():
    main = iv.Sample(to_frame(np.array([3122, 3028]), "J"), counts="count")
    validation = iv.Sample(to_frame(np.array([[88, 56], [51, 105]]), "JT"), counts="count", given="J")
    assert get_width(iv.Model("J -> T").bounds("E[T]", [main, validation]).conf_int()) < 0.15
