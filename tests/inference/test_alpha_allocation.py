"""Every method spends exactly its alpha. Each of these tests fails if alpha is doubled."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.inference import betting
from support.coverage import TREATED_EFFECT, TRIAL_COUNTS, assert_covers, compute_trial_bounds, get_effect
from support.options import use_two_splits
from support.oracles import compute_clopper_pearson_limits, compute_kl_limits, get_endpoints, to_frame
from support.trials import EFFECT, TRIAL


def compute_bounds(target):
    return iv.Model(TRIAL).bounds(target, to_frame(TRIAL_COUNTS, "ZXY"), counts="count")


def compute_exact_interval(counts, alpha):
    interval = stats.binomtest(counts[1], counts.sum()).proportion_ci(1 - alpha)
    return iv.Interval(interval.low, interval.high, alpha, "binomial")


def test_assert_covers_detects_doubled_alpha():
    population = np.array([1, 1])
    assert_covers(compute_exact_interval, population, (0.5, 0.5), size=10_000)
    with pytest.raises(AssertionError, match="misses at seeds"):
        assert_covers(lambda counts, alpha: compute_exact_interval(counts, 2 * alpha), population, (0.5, 0.5), 10_000)


@pytest.mark.parametrize(
    ("method", "compute_limits"), [("kl", compute_kl_limits), ("exact", compute_clopper_pearson_limits)]
)
@pytest.mark.parametrize("alpha", [0.01, 0.2])
def test_box_interval_matches_brute_force(method, compute_limits, alpha):
    expected = compute_trial_bounds(get_effect, compute_limits=compute_limits, alpha=alpha)
    assert get_endpoints(compute_bounds(EFFECT).conf_int(alpha, method)) == pytest.approx(expected, abs=1e-7)


def test_arm_probabilities_get_half_of_alpha():
    # E[Z] has no other sampling error. Each of its two endpoints gets half of that half, in a Chernoff bound.
    interval = compute_bounds("E[Z]").conf_int(0.1, "exact")
    divergences = [stats.entropy([0.7, 0.3], [limit, 1 - limit]) for limit in interval]
    for error_rate in np.exp(-TRIAL_COUNTS.sum() * np.array(divergences)):
        assert 0.1 / 8 < error_rate <= 0.1 / 4


@pytest.mark.parametrize(
    ("target", "assume", "stratum_count"),
    [
        (EFFECT, [], 1),
        (EFFECT, ["P(X != Z) <= 0.5"], 1),
        (EFFECT, [], 2),
        (TREATED_EFFECT, [], 1),
        (TREATED_EFFECT, [], 5),
    ],
)
def test_betting_error_rates_sum_to_alpha(monkeypatch, target, assume, stratum_count):
    calls = defaultdict(list)

    def record_calls(name):
        function = getattr(betting, name)
        monkeypatch.setattr(
            betting, name, lambda *args, **kwargs: calls[name].append(args) or function(*args, **kwargs)
        )

    for name in ("build_range_problem", "compute_deviation_scale", "build_deviation_cases"):
        record_calls(name)
    frame = to_frame(np.array([TRIAL_COUNTS] * stratum_count), "WZXY")
    result = iv.Model(TRIAL, assume=assume).bounds(target, frame, counts="count", strata="W")
    use_two_splits(result).conf_int(0.1, "betting")

    region = calls["build_range_problem"][0][1]
    # Invert the exact limit of a cell with count 0: the box divides its alpha among 2 tails of each cell.
    guard_alpha = 8 * (1 - region.compute_box(np.array([[0.0, 5, 5, 10]])).upper[0, 0]) ** 20
    variance_alphas = {alpha for _, alpha in calls["compute_deviation_scale"]}
    test_alphas = {alpha for alpha, _ in calls["build_deviation_cases"]}
    total = guard_alpha + region.arms_alpha + 2 * sum(variance_alphas) + 2 * sum(test_alphas)
    assert total == pytest.approx(0.1, rel=1e-4)
