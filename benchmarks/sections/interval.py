"""The default interval against its bounds, and with many strata against T."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import textbook
from measurement import ReportRow, make_ratio_row, time_call
from workloads import bound_effect, generate_dense_counts, generate_stratified_frame

import ivpoly as iv


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    frame, times = iv.datasets.vitamin_a(), []
    for _ in range(15):  # a new result each time, so that no interval is cached
        seconds, result = time_call(partial(bound_effect, frame))
        times.append((time_call(result.conf_int).seconds, seconds))
    yield make_ratio_row(
        f"vitamin A: default interval ({result.conf_int().method}) / bounds", *np.median(times, axis=0), 50
    )
    baseline = textbook.measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    population = generate_stratified_frame(rng)
    weights = population["count"].to_numpy().reshape(-1, 8)
    sample = population.assign(count=rng.multinomial(400, weights / weights.sum(axis=1, keepdims=True)).ravel())
    for stratum_count, max_ratio in ((100, 3), (1000, 25)):
        seconds, interval = time_call(bound_effect(sample[sample["W"] < stratum_count], strata="W").conf_int)
        name = f"default interval, {stratum_count:,} strata of 400 units / T"
        yield make_ratio_row(name, seconds, baseline, max_ratio, interval.method == "betting")
