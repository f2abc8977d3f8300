"""Samples that miss the model, against samples that fit."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measurement import ReportRow, make_ratio_row, measure_median_times
from textbook import measure_baseline
from workloads import EFFECT, TRIAL, generate_dense_counts, to_frame

import ivpoly as iv
from ivpoly.core.context import DEFAULT_CONTEXT
from ivpoly.identification.pipeline import solve_problem
from ivpoly.inference.estimate import BoundsEstimator

FITTING_COUNTS = np.array([44, 26, 20, 10, 10, 49, 21, 20]).reshape(2, 2, 2)
PROJECTED_COUNTS = np.array([54, 16, 20, 10, 10, 49, 21, 20]).reshape(2, 2, 2)


def compute_bounds(frame: object, *assumptions: str, **options: str) -> iv.Bounds:
    return iv.Model(TRIAL, assume=assumptions).bounds(EFFECT, frame, counts="count", **options)


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    fitting, projected = (partial(compute_bounds, to_frame(c, "ZXY")) for c in (FITTING_COUNTS, PROJECTED_COUNTS))
    problem = fitting()._problem
    fitting_seconds, projected_seconds, tested_seconds, untested_seconds = measure_median_times(
        fitting,
        projected,
        lambda: BoundsEstimator(problem).estimate_bounds({}, DEFAULT_CONTEXT),
        lambda: solve_problem(problem, {}, DEFAULT_CONTEXT),
    )
    seconds_without_tests = fitting_seconds - (tested_seconds - untested_seconds)
    yield make_ratio_row("a sample that fits / the same without tests", fitting_seconds, seconds_without_tests, 1.2)
    is_projected = projected().status == "projected"
    yield make_ratio_row(
        "a projected binary model / a fitting one", projected_seconds, fitting_seconds, 5, is_projected
    )

    # The instrument has no effect, so nearly every stratum violates an inequality of the model without defiers.
    frame = to_frame(rng.multinomial(50, [0.4, 0.2, 0.2, 0.2], (100, 2)).reshape(100, 2, 2, 2), "WZXY")
    stratified = partial(compute_bounds, frame, "increasing(Z, X)", strata="W")
    (strata_seconds,) = measure_median_times(stratified)
    baseline_seconds = measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    yield make_ratio_row(
        "100 projected strata / T", strata_seconds, baseline_seconds, 5, stratified().status == "projected"
    )
