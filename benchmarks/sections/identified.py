"""Models that need more of the graph than Procedure 1 uses, under the default method."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import textbook
from measurement import ReportRow, make_ratio_row, time_call
from workloads import EFFECT, generate_dense_counts

import ivpoly as iv

HIDDEN = {"X": [0, 1]}
KNOWN_RATES = ["P(W=1 | X=1) = 0.8", "P(W=0 | X=0) = 0.95"]
RATE_RANGES = ["0.7 <= P(W=1 | X=1) <= 0.9", "0.9 <= P(W=0 | X=0) <= 0.99"]


def generate_frame(rng: np.random.Generator, columns: str) -> pd.DataFrame:
    frame = pd.DataFrame(list(np.ndindex(*[2] * len(columns))), columns=[*columns])
    return frame.assign(count=rng.integers(400, 600, len(frame)))


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    baseline_seconds = textbook.measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    odds_ratio = iv.targets.odds_ratio("X", "Y")
    cases = {
        "M-bias": (iv.Model("X -> Y; X <-> Z; Z <-> Y"), EFFECT, "ZXY"),
        "known error rates": (iv.Model("X -> {Y W}", hidden=HIDDEN, assume=KNOWN_RATES), odds_ratio, "WY"),
        "error rates in ranges": (iv.Model("X -> {Y W}", hidden=HIDDEN, assume=RATE_RANGES), EFFECT, "WY"),
        "odds ratio with an instrument": (iv.Model("Z -> X -> Y; X <-> Y"), odds_ratio, "ZXY"),
    }
    for name, (model, target, columns) in cases.items():
        seconds, result = time_call(partial(model.bounds, target, generate_frame(rng, columns), counts="count"))
        yield make_ratio_row(f"{name} / T", seconds, baseline_seconds, 5, result.sharp)
