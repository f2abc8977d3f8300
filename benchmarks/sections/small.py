"""Small tables against two bare linprog calls on the finished program."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import textbook
from measurement import ReportRow, make_ratio_row, measure_median_times
from workloads import COUNT_GENERATORS, bound_effect, has_endpoints, load_vitamin_a_counts, to_frame


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    tables = [("vitamin A", load_vitamin_a_counts(), 1.2)]
    tables += [
        (f"3, 3, 3, {kind}", generate_counts(rng, (3, 3, 3)), 0.5) for kind, generate_counts in COUNT_GENERATORS.items()
    ]
    for name, counts, limit in tables:
        cost, matrix, cells = textbook.build_program(counts)
        ivpoly_call = partial(bound_effect, to_frame(counts, "ZXY"))
        linprog_call = partial(textbook.solve_with_linprog, cost, matrix.toarray(), cells)
        yield make_ratio_row(
            f"{name}: bounds / linprog",
            *measure_median_times(ivpoly_call, linprog_call),
            limit,
            has_endpoints(ivpoly_call(), linprog_call()),
        )
