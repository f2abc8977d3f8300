"""Cost against the number of strata."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measurement import ReportRow
from workloads import bound_effect, generate_stratified_frame, measure_scaling


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    yield from measure_scaling("strata", partial(bound_effect, strata="W"), generate_stratified_frame(rng))
