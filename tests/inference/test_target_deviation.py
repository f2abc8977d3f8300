"""The sampling error of P(A) in a target: the e-value, the ranges of the strata and the scale."""

import numpy as np
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.compiler.assembly import build_range_problem
from ivpoly.compiler.expectations import ConditionalMeans, build_conditional_means
from ivpoly.core.context import DEFAULT_CONTEXT
from ivpoly.inference.target_deviation import (
    E_VALUE_SLOPE,
    build_deviation_cases,
    compute_deviation_scale,
    compute_mean_ranges,
)
from support.oracles import compute_balke_pearl_bounds, condition_on_first_axis, to_frame
from support.simulate import generate_iv_counts
from support.trials import EFFECT, TRIAL


def compute_bernoulli_scale(rate, size):
    range_term = E_VALUE_SLOPE / (6 * size)
    return min(0.5 / np.sqrt(size), range_term + np.sqrt(range_term**2 + rate * (1 - rate) / size))


@pytest.mark.parametrize("size", [1, 10, 300, 10_000])
@pytest.mark.parametrize("rate", [0.001, 0.05, 0.5, 0.97])
def test_expected_level_is_at_most_alpha(size, rate):
    cases, events = build_deviation_cases(0.025, compute_bernoulli_scale(rate, size)), np.arange(size + 1)
    levels = np.append(cases.alphas, 1.0)[cases.shifts.searchsorted(events / size - rate)]
    assert 0.025 / 2 < stats.binom.pmf(events, size, rate) @ levels <= 0.025


@pytest.mark.parametrize(("size", "rate"), [(30, 0.1), (400, 0.01), (400, 0.2)])
def test_scale_is_an_upper_confidence_limit(size, rate):
    def estimate_scale(event_count):
        means = ConditionalMeans(None, np.array([size - event_count, event_count], float), 0.0, 1.0)
        return compute_deviation_scale([(means, np.array([[0.0, 1.0], [0.0, 1.0]]))], 0.1)

    events, expected = np.arange(size + 1), compute_bernoulli_scale(rate, size)
    scales = np.array([estimate_scale(event_count) for event_count in events])
    assert stats.binom.pmf(events, size, rate) @ (scales < expected) <= 0.1
    assert scales[round(size * rate)] < 1.6 * expected


def compute_sample_ranges(counts, target):
    result = iv.Model(TRIAL).bounds(target, to_frame(counts, "WZXY"), counts="count", strata="W")
    instance = result._problem.build_instance({})
    means = build_conditional_means(instance, instance.program.query.target.numerator.terms)
    return compute_mean_ranges(
        instance.program.space, build_range_problem(instance).linear_program, means, DEFAULT_CONTEXT
    )


def test_stratum_ranges_match_balke_pearl():
    counts = np.array([generate_iv_counts(np.random.default_rng(seed), base_count=1) for seed in range(6)])
    expected = np.transpose([compute_balke_pearl_bounds(table) for table in counts])
    assert compute_sample_ranges(counts, EFFECT) == pytest.approx(expected, abs=1e-6)


def test_arms_of_one_stratum_are_bounded_separately():
    counts = np.array([generate_iv_counts(np.random.default_rng(seed), base_count=1) for seed in range(3)])
    untreated = np.array([condition_on_first_axis(table)[:, 0].sum(axis=1) for table in counts]).ravel()
    treated_events = np.array([condition_on_first_axis(table)[:, 1, 1] for table in counts]).ravel()
    lower, upper = compute_sample_ranges(counts, "P(X = 1 and Y = 1)")
    assert np.sort(lower) == pytest.approx(np.sort(treated_events), abs=1e-6)
    assert upper == pytest.approx(lower, abs=1e-6)
    assert np.sort(compute_sample_ranges(counts, "P(X = 0)")[0]) == pytest.approx(np.sort(untreated), abs=1e-6)
