"""The specification test: its time, and its size and power in simulated trials."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measurement import ReportRow, make_ratio_row, measure_median_times
from workloads import TRIAL, bound_effect, generate_stratified_frame, to_frame

import ivpoly as iv

ALPHA = 0.05
DRAW_COUNT = 1000
MIN_POWER = 0.45


def measure_rejection_rate(rng: np.random.Generator, violation: float, stratum_count: int) -> float:
    """Return how often a trial with 500 units an arm is rejected, when one inequality fails by `violation`."""
    high, low = 0.5 + violation / 2, 0.2 - violation / 2
    probabilities = [[high, low, 0.15, 0.15], [low, high, 0.15, 0.15]]
    samples = rng.multinomial(500 // stratum_count, probabilities, (DRAW_COUNT, stratum_count, 2))
    check = partial(iv.Model(TRIAL).check, counts="count", strata="W", alpha=ALPHA)
    return float(np.mean([check(to_frame(counts.reshape(-1, 2, 2, 2), "WZXY")).rejected for counts in samples]))


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    cases = [("vitamin A", iv.datasets.vitamin_a(), None), ("100 strata", generate_stratified_frame(rng, 100), "W")]
    for name, frame, strata in cases:
        check = partial(iv.Model(TRIAL).check, frame, counts="count", strata=strata)
        seconds = measure_median_times(check, partial(bound_effect, frame, strata=strata))
        yield make_ratio_row(f"{name}: check / bounds", *seconds, limit=None)
    for name, stratum_count in (("no strata", 1), ("20 strata", 20)):
        size, power = (measure_rejection_rate(rng, violation, stratum_count) for violation in (0, 0.09))
        yield ReportRow(f"check, {name}: size on the boundary", f"{DRAW_COUNT:,} samples", size, ALPHA, "")
        yield ReportRow(f"check, {name}: type II error at 0.09", f"power {power:.2f}", 1 - power, 1 - MIN_POWER, "")
