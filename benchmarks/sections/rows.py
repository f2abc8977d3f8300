"""Frames with one row a unit."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
from measurement import (
    BYTES_PER_MIB,
    MAX_TENFOLD_COST_RATIO,
    ReportRow,
    make_ratio_row,
    measure_median_times,
)
from workloads import (
    bound_effect,
    generate_dense_counts,
    to_frame,
)


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    cells = to_frame(generate_dense_counts(rng, (2, 2, 2)), "ZXY")
    units = cells[["Z", "X", "Y"]].take(rng.choice(8, 10**7, p=cells["count"] / cells["count"].sum()))
    units = units.reset_index(drop=True)
    calls = {millions: partial(bound_effect, units.head(millions * 10**6), counts=None) for millions in (1, 2, 10)}
    yield make_ratio_row(
        "2 million rows: bounds / value_counts",
        *measure_median_times(calls[2], units.head(2 * 10**6).value_counts),
        1.5,
    )
    yield make_ratio_row(
        "time: 10 million rows / 1 million", *measure_median_times(calls[10], calls[1]), MAX_TENFOLD_COST_RATIO
    )
    peaks = []
    for millions in (10, 1):
        tracemalloc.start()
        calls[millions]()
        peaks.append(tracemalloc.get_traced_memory()[1] / BYTES_PER_MIB)
        tracemalloc.stop()
    measured = f"{peaks[0]:.1f} MiB / {peaks[1]:.1f} MiB"
    yield ReportRow(
        "memory allocated: 10 million rows / 1 million", measured, round(peaks[0] / peaks[1], 2), MAX_TENFOLD_COST_RATIO
    )
