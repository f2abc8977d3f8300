"""One point of a sweep over 200 against a fresh call."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from measurement import ReportRow, make_ratio_row, measure_median_times
from workloads import EFFECT, TRIAL, call_with_empty_cache

import ivpoly as iv


def compute_point(create_model: Callable[[], iv.Model], frame: object, harmed: float) -> iv.Bounds:
    return create_model().bounds(EFFECT, frame, counts="count", params={"harmed": harmed})


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    model = partial(iv.Model, TRIAL, assume=["P(Y(X=1) < Y(X=0)) <= harmed"])
    frame, grid = iv.datasets.vitamin_a(), np.linspace(0, 0.2, 200)
    calls = [partial(compute_point, model, frame, value) for value in grid]
    sweep_seconds, separate_seconds, compiling_seconds = measure_median_times(
        lambda: model().sweep(EFFECT, frame, counts="count", params={"harmed": grid}),
        lambda: [call() for call in calls],
        lambda: [call_with_empty_cache(call) for call in calls],
    )
    yield make_ratio_row(
        "a point of a sweep / a fresh call", sweep_seconds / len(grid), separate_seconds / len(grid), 0.33
    )
    yield make_ratio_row(
        "a point of a sweep / a fresh call with compilation",
        sweep_seconds / len(grid),
        compiling_seconds / len(grid),
        0.33,
    )
