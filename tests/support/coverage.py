"""A coverage assertion for confidence intervals, and the binary trial that most coverage tests use."""

import numpy as np
import pytest
from scipy import stats

from support.oracles import BruteForceProgram, get_endpoints, is_contained, to_frame
from support.simulate import get_seeds, sample_counts

RISK_RATIO = "P(Y(X=1)=1) / P(Y(X=0)=1)"
COMPLIER_EFFECT = "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]"
TREATED_EFFECT = "E[Y(X=1) - Y(X=0) | X=1]"
# Counts [z, x, y] with arms of 30% and 70%, and no defiers.
TRIAL_COUNTS = np.array([[[42, 28], [10, 20]], [[15, 10], [20, 55]]]) * np.array([3, 7])[:, None, None]
# At this level, 30 draws distinguish an exact interval from one whose alpha is doubled.
COVERAGE_ALPHA = 0.4


def get_effect(units):
    return units("Y", X=1) - units("Y", X=0)


def is_complier(units):
    return units("X", Z=1) > units("X", Z=0)


def compute_trial_bounds(target, denominator=None, hidden=(), assume=(), counts=TRIAL_COUNTS, **options):
    """Return the brute-force bounds of a binary instrument."""
    program = BruteForceProgram({"X": ["Z"], "Y": ["X"]}, dict.fromkeys("ZXY", 2), hidden, assume)
    return program.compute_bounds(target, to_frame(counts, program.columns), denominator=denominator, **options)


def assert_covers(compute_interval, population, expected, size=300, draw_count=30):
    """Assert that `compute_interval(counts, alpha)` covers `expected` in samples from `population`, and converges.

    Simulation detects a doubled alpha only in a method that is nearly exact. For the conservative methods,
    test_alpha_allocation.py compares the error rates exactly.
    """

    def compute_endpoints(seed, size, alpha):
        return get_endpoints(compute_interval(sample_counts(np.random.default_rng(seed), population, size), alpha))

    intervals = {seed: compute_endpoints(seed, size, COVERAGE_ALPHA) for seed in get_seeds(draw_count)}
    missed = [seed for seed, interval in intervals.items() if not (interval and is_contained(expected, [interval]))]
    assert len(missed) <= stats.binom.ppf(0.99, len(intervals), COVERAGE_ALPHA), f"misses at seeds {missed}"
    # The logical range would cover too, so the interval must also converge to the identified set.
    limit = compute_endpoints(0, 10**8, 0.001)
    assert is_contained(expected, [limit])
    assert limit == pytest.approx(expected, abs=0.01)
