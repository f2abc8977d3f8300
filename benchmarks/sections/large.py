"""Models too large to enumerate, against T: GLOP on the textbook program with four levels each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import textbook
from measurement import (
    MAX_TENFOLD_COST_RATIO,
    ReportRow,
    format_duration,
    get_peak_memory_mib,
    make_ratio_row,
    measure_median_times,
    run_in_subprocess,
    time_call,
)
from workloads import (
    COUNT_GENERATORS,
    EFFECT,
    ENDPOINT_ATOL,
    TRIAL,
    bound_effect,
    call_with_empty_cache,
    generate_dense_counts,
    to_frame,
)

import ivpoly as iv
from ivpoly.core.array_types import IntArray

# The levels of Z, X and Y, and the target time as a multiple of T.
LIMITS: dict[tuple[int, int, int], float | None] = {
    (4, 4, 4): 0.15,
    (8, 8, 8): 1.5,
    (10, 10, 10): 4,
    (20, 20, 20): 10,
    (2, 12, 12): 4,
    (200, 2, 2): 1,
    (1_000, 2, 2): 3,
    (10_000, 2, 2): None,
    (50, 3, 3): 2,
    (30, 2, 10): 5,
    (200, 5, 5): None,
    (2, 2, 1_000): 1,
    (2, 2, 10_000): None,
}
TENFOLD_SIZES = {"arms": ((1_000, 2, 2), (10_000, 2, 2)), "outcome levels": ((2, 2, 1_000), (2, 2, 10_000))}


def generate_mismeasured_counts(rng: np.random.Generator, levels: int, type_count: int) -> IntArray:
    """Return counts [z, t, y], where 8% of the types report their true outcome with errors of up to two levels."""
    treatment, outcome = rng.integers(2, size=(type_count, 2)), rng.integers(levels, size=(type_count, 2))
    errors = rng.integers(-2, 3, (type_count, levels)) * (np.arange(type_count) < 0.08 * type_count)[:, None]
    report = np.maximum.accumulate(np.clip(np.arange(levels) + errors, 0, levels - 1), axis=1)
    reported = np.take_along_axis(report, np.take_along_axis(outcome, treatment, axis=1), axis=1)
    counts = np.zeros((2, 2, levels), int)
    np.add.at(counts, (np.arange(2), treatment, reported), 1)
    return counts


@dataclass(frozen=True)
class LargeModelRun:
    """The cost and result of one large model."""

    seconds: float
    interval_seconds: float
    peak_memory_mib: float
    endpoints: tuple[float, float]
    status: str
    sharp: bool


def run_large_model(
    model: dict[str, object], target: str, frame: pd.DataFrame, with_interval: bool = True
) -> LargeModelRun:
    """Time one call. Run it in a new process, so that the peak memory is its own."""
    for levels in [(2, 2, 2), (6, 6, 6)]:  # warm up the lazy imports
        bound_effect(to_frame(generate_dense_counts(np.random.default_rng(0), levels), "ZXY")).conf_int(method="exact")
    seconds, result = time_call(lambda: iv.Model(**model).bounds(target, frame, counts="count"))
    interval_seconds = (
        time_call(partial(result.conf_int, method="exact")).seconds
        if with_interval and result.status == "ok"
        else np.nan
    )
    return LargeModelRun(
        seconds, interval_seconds, get_peak_memory_mib(), (result.lower, result.upper), result.status, result.sharp
    )


def make_large_model_rows(
    name: str, run: LargeModelRun, baseline: float, limit: float | None, is_correct: bool = True
) -> Iterator[ReportRow]:
    is_correct = is_correct and run.sharp and run.status == "ok"
    yield make_ratio_row(f"{name}: sharp bounds / T", run.seconds, baseline, limit, is_correct)
    if np.isfinite(run.interval_seconds):
        yield make_ratio_row(f"{name}: exact interval / bounds", run.interval_seconds, run.seconds, 3)
    yield ReportRow(f"{name}: peak memory", "", round(run.peak_memory_mib), 1024, "MiB")


def describe_trial(levels: Sequence[int]) -> dict[str, object]:
    return {"graph": TRIAL, "levels": dict(zip("ZXY", map(range, levels), strict=True))}


def measure_assumptions(rng: np.random.Generator, baseline: float) -> Iterator[ReportRow]:
    for kind, type_count in (("dense", 50_000), ("mixture", 300)):
        model: dict[str, object] = {
            "graph": "Z -> T -> X -> Y; U -> {T X Y}",
            "latent": ["U"],
            "hidden": {"X": list(range(28))},
            "assume": ["increasing(X, Y)", "abs(X - Y) <= 2", "P(X != Y) <= 0.1"],
        }
        frame = to_frame(generate_mismeasured_counts(rng, 28, type_count), "ZTY")
        run = run_in_subprocess(run_large_model, model, "E[X(T=1) - X(T=0)]", frame)
        yield from make_large_model_rows(f"mismeasured outcome with 28 levels, {kind}", run, baseline, 25)

    counts = np.array([rng.multinomial(50_000, rng.dirichlet(np.linspace(1, top, 1_000))) for top in (1, 4)])
    assume = ["increasing(X, Y)", "monotone_selection(X, Y)"]
    model = {"graph": "X -> Y; X <-> Y", "assume": assume, "levels": {"Y": range(1_000)}}
    run = run_in_subprocess(run_large_model, model, EFFECT, to_frame(counts, "XY"), False)
    mean_difference = (counts[1] - counts[0]) @ np.arange(1_000) / 50_000  # Manski and Pepper's upper bound
    is_correct = run.sharp and bool(np.allclose(run.endpoints, [0, mean_difference], atol=ENDPOINT_ATOL))
    name = "monotone response and selection, 1,000 levels: sharp bounds / T"
    yield make_ratio_row(name, run.seconds, baseline, 2, is_correct)


def measure_repeated_calls(rng: np.random.Generator, baseline: float) -> Iterator[ReportRow]:
    for kind, generate_counts in COUNT_GENERATORS.items():
        call = partial(bound_effect, to_frame(generate_counts(rng, (3, 3, 3)), "ZXY"))
        (seconds,) = measure_median_times(call)
        measured = f"{format_duration(seconds)} / {format_duration(baseline)}"
        yield ReportRow(
            f"3, 3, 3, {kind}: sharp bounds / T", measured, round(seconds / baseline, 4), 0.013, is_correct=call().sharp
        )
        (seconds,) = measure_median_times(partial(call_with_empty_cache, call))
        yield make_ratio_row(f"3, 3, 3, {kind}: the same with compilation / T", seconds, baseline, None)
    arms = generate_dense_counts(rng, (40, 2, 2)).reshape(40, 4)
    frame = to_frame(rng.multinomial(500, arms / arms.sum(axis=1, keepdims=True)).reshape(40, 2, 2), "ZXY")
    (seconds,) = measure_median_times(lambda: bound_effect(frame).conf_int())
    yield make_ratio_row("40, 2, 2: bounds and default interval / T", seconds, baseline, 5)


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    for kind, generate_counts in COUNT_GENERATORS.items():
        tables = {levels: generate_counts(rng, levels) for levels in LIMITS}
        baseline, endpoints = textbook.measure_baseline(tables[4, 4, 4])
        yield ReportRow(f"T, {kind}: the faster of model_builder and MathOpt", format_duration(baseline))
        runs = {}
        for levels, counts in tables.items():
            runs[levels] = run = run_in_subprocess(
                run_large_model, describe_trial(levels), EFFECT, to_frame(counts, "ZXY"), LIMITS[levels] is not None
            )
            is_correct = levels != (4, 4, 4) or bool(np.allclose(run.endpoints, endpoints, atol=ENDPOINT_ATOL))
            yield from make_large_model_rows(
                f"{', '.join(map(str, levels))}, {kind}", run, baseline, LIMITS[levels], is_correct
            )
        for name, (small, large) in TENFOLD_SIZES.items():
            yield make_ratio_row(
                f"{name}, {kind}: 10,000 / 1,000", runs[large].seconds, runs[small].seconds, MAX_TENFOLD_COST_RATIO
            )
    yield from measure_assumptions(rng, baseline)
    yield from measure_repeated_calls(rng, baseline)
