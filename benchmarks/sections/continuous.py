"""Lee bounds and instrument bounds on 100,000 distinct outcome values."""

from collections.abc import Iterator
from functools import partial
from math import inf

import numpy as np
import pandas as pd
from measurement import ReportRow, make_ratio_row, measure_median_times
from textbook import measure_baseline
from workloads import EFFECT, TRIAL, generate_dense_counts

import ivpoly as iv

ROW_COUNT = 100_000


def generate_selection_study(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
    """Return a trial with about `row_count` selected units, whose Lee bounds are -1/7 and 1/7."""
    treatments = rng.integers(0, 2, round(row_count / 0.6))
    is_selected = rng.random(len(treatments)) < 0.5 + 0.2 * treatments
    outcomes = np.where(is_selected, rng.random(len(treatments)), np.nan)
    return pd.DataFrame({"X": treatments, "S": is_selected, "Y": outcomes})


def generate_instrument_study(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
    """Return a trial in which half of the units comply, whose bounds on the effect are -1/4 and 1/4."""
    arms = rng.integers(0, 2, row_count)
    return pd.DataFrame({"Z": arms, "X": rng.random(row_count) < 0.25 + 0.5 * arms, "Y": rng.random(row_count)})


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    baseline_seconds = measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    selection = iv.Model("X -> {S Y}; S <-> Y", continuous={"Y": (-inf, inf)}, assume=["increasing(X, S)"])
    bound_selection = partial(selection.bounds, iv.targets.survivor_effect("X", "Y", "S"), missing="bound")
    bound_instrument = partial(iv.Model(TRIAL, continuous={"Y": (0, 1)}).bounds, EFFECT)
    for name, compute_bounds, generate_study, expected_upper in (
        ("Lee bounds", bound_selection, generate_selection_study, 1 / 7),
        ("instrument bounds", bound_instrument, generate_instrument_study, 1 / 4),
    ):
        small, large = (generate_study(rng, factor * ROW_COUNT) for factor in (1, 10))
        is_correct = np.allclose(compute_bounds(small).pieces, [(-expected_upper, expected_upper)], atol=0.01)
        seconds, large_seconds = measure_median_times(partial(compute_bounds, small), partial(compute_bounds, large))
        yield make_ratio_row(f"{name}, 100,000 distinct values / T", seconds, baseline_seconds, 10, is_correct)
        yield make_ratio_row(f"{name}, ten times the rows", large_seconds, seconds, 15)
