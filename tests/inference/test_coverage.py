"""Intervals cover the whole expected set, in seeded samples from populations whose set the oracle knows."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import ivpoly as iv
from support.coverage import (
    COMPLIER_EFFECT,
    RISK_RATIO,
    TREATED_EFFECT,
    TRIAL_COUNTS,
    assert_covers,
    compute_trial_bounds,
    get_effect,
    is_complier,
)
from support.options import replace_options
from support.oracles import (
    BruteForceProgram,
    compute_balke_pearl_bounds,
    compute_kl_limits,
    get_endpoints,
    limit_probability,
    make_monotonicity_event,
    to_frame,
)
from support.simulate import generate_iv_counts
from support.trials import EFFECT, TRIAL

METHODS = ("kl", "exact")


def assert_boxes_cover(model, target, population, names, expected, size=300, **options):
    results = {}  # Every method receives the same samples.

    def compute_interval(counts, alpha, method):
        if (key := counts.tobytes()) not in results:
            results[key] = model.bounds(target, to_frame(counts, names), counts="count", **options)
        return results[key].conf_int(alpha, method)

    for method in METHODS:
        assert_covers(partial(compute_interval, method=method), population, expected, size)


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param(TRIAL_COUNTS, id="ordinary"),
        pytest.param(np.array([[[6, 4], [0, 0]], [[0, 0], [3, 7]]]), id="perfect compliance"),
        pytest.param(np.ones((2, 2, 2), int), id="useless instrument"),
        pytest.param(np.array([[[980, 5], [14, 1]], [[10, 0], [39, 1]]]), id="rare outcome, small arm"),
    ],
)
def test_average_effect(counts):
    assert_boxes_cover(iv.Model(TRIAL), EFFECT, counts, "ZXY", compute_balke_pearl_bounds(counts))


def test_risk_ratio():
    expected = compute_trial_bounds(lambda units: units("Y", X=1), lambda units: units("Y", X=0))
    assert_boxes_cover(iv.Model(TRIAL), RISK_RATIO, TRIAL_COUNTS, "ZXY", expected)


def test_complier_effect():
    expected = compute_trial_bounds(
        lambda units: get_effect(units) * is_complier(units), is_complier, assume=[make_monotonicity_event("Z", "X", 2)]
    )
    model = iv.Model(TRIAL, assume=["increasing(Z, X)"])
    assert_boxes_cover(model, COMPLIER_EFFECT, TRIAL_COUNTS, "ZXY", expected)


@pytest.mark.parametrize("options", [{}, {"arm_probs": {0: 0.3, 1: 0.7}}], ids=["sampled arms", "known arms"])
def test_ratio_depending_on_arm_probabilities(options):
    expected = compute_trial_bounds(lambda units: get_effect(units) * units("X"), lambda units: units("X"))
    assert_boxes_cover(iv.Model(TRIAL), TREATED_EFFECT, TRIAL_COUNTS, "ZXY", expected, **options)


@pytest.mark.parametrize(
    ("target", "function"),
    [("E[X]", lambda units: units("X")), ("E[X(Z=0)]", lambda units: units("X", Z=0))],
    ids=["target too", "assumption alone"],
)
def test_assumption_depending_on_arm_probabilities(target, function):
    counts = np.array([[27, 3], [7, 63]])
    expected = compute_trial_bounds(
        function, hidden=["X"], assume=[limit_probability(lambda units: units("X") != units("Y"), 0.05)], counts=counts
    )
    model = iv.Model(TRIAL, hidden={"X": [0, 1]}, assume=["P(X != Y) <= 0.05"])
    assert_boxes_cover(model, target, counts, "ZY", expected)


def test_strata():
    rng = np.random.default_rng(0)
    counts = np.array([generate_iv_counts(rng, base_count=5) for _ in range(3)])
    expected = np.average(
        [compute_balke_pearl_bounds(table) for table in counts], axis=0, weights=counts.sum(axis=(1, 2, 3))
    )
    assert_boxes_cover(iv.Model(TRIAL), EFFECT, counts, "SZXY", tuple(expected), size=900, strata="S")


def test_sampling_error_of_stratum_probabilities():
    counts = np.zeros((2, 2, 2, 2), int)
    counts[0, 0, 0, 0] = counts[0, 1, 1, 1] = counts[1, 0, 0, 1] = counts[1, 1, 1, 0] = 1
    assert_boxes_cover(iv.Model(TRIAL), EFFECT, counts, "SZXY", (0, 0), size=20_000, strata="S")


def test_back_door():
    counts = np.array([[[40, 10], [5, 5]], [[2, 8], [3, 27]]])
    adjusted = 0.6 * (0.5 - 0.2) + 0.4 * (0.9 - 0.8)
    assert_boxes_cover(iv.Model("W -> X -> Y; W -> Y"), EFFECT, counts, "WXY", (adjusted, adjusted))


def test_exact_coverage_with_sampling_error_only_in_arm_probabilities():
    """All the sampling error is in P(A), so an interval that plugs the sample's proportions in undercovers."""
    model = iv.Model("A -> X -> Y; X <-> Y", hidden={"X": [0, 1]}, assume=["X = Y"])
    model = replace_options(model, betting_split_count=2)  # The guarantee holds for any number of splits.
    oracle = BruteForceProgram(
        {"X": ["A"], "Y": ["X"]}, dict.fromkeys("AXY", 2), ["X"], [lambda units: units("X") == units("Y")]
    )
    # The sample is one binomial count, so coverage is a sum, not a simulation. Counts left out are taken as misses.
    coverage = dict.fromkeys([*METHODS, "auto", "plug-in"], 0.0)
    for event_count in range(172, 229):
        frame = to_frame(np.diag([400 - event_count, event_count]), "AY")
        result = model.bounds("E[X]", frame, counts="count")
        intervals = {method: get_endpoints(result.conf_int(method=method)) for method in [*METHODS, "auto"]}
        intervals["plug-in"] = oracle.compute_bounds(lambda units: units("X"), frame, compute_limits=compute_kl_limits)
        for method, (lower, upper) in intervals.items():
            assert upper - lower < 0.2, (method, event_count)
            coverage[method] += stats.binom.pmf(event_count, 400, 0.5) * (lower <= 0.5 <= upper)
    assert 0.3 < coverage.pop("plug-in") < 0.5
    assert min(coverage.values()) >= 0.95, coverage
