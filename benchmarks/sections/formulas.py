"""Deriving every formula of the average effect, as SymPy expressions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measurement import ReportRow, make_ratio_row, measure_median_times
from sympy.core.cache import clear_cache
from textbook import measure_baseline
from workloads import EFFECT, TRIAL, generate_dense_counts

import ivpoly as iv


def derive_expressions(shape: tuple[int, int, int]) -> list[object]:
    clear_cache()
    formulas = iv.Model(TRIAL, levels=dict(zip("ZXY", map(range, shape), strict=True))).formulas(EFFECT)
    return [*formulas.lower, *formulas.upper, *formulas.constraints]


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    baseline_seconds = measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    for shape, limit in (((2, 2, 2), 0.15), ((3, 3, 2), 5)):
        (seconds,) = measure_median_times(partial(derive_expressions, shape))
        yield make_ratio_row(f"formulas of {','.join(map(str, shape))} / T", seconds, baseline_seconds, limit)
