"""Two small samples against one."""

from collections.abc import Iterator

import numpy as np
from measurement import ReportRow, make_ratio_row, measure_median_times
from workloads import EFFECT, TRIAL

import ivpoly as iv


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    frame = iv.datasets.vitamin_a()
    margins = [frame.groupby(["Z", name], as_index=False)["count"].sum() for name in "XY"]
    two_seconds, one_seconds = measure_median_times(
        lambda: iv.Model(TRIAL).bounds(EFFECT, [iv.Sample(margin) for margin in margins], counts="count"),
        lambda: iv.Model(TRIAL).bounds(EFFECT, frame, counts="count"),
    )
    yield make_ratio_row("two small samples / one", two_seconds, one_seconds, 2)
