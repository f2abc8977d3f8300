"""Tables and calls shared by the benchmarks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from measurement import MAX_TENFOLD_COST_RATIO, ReportRow, make_ratio_row, measure_median_times

import ivpoly as iv
from ivpoly.compiler.specification import build_shared_query
from ivpoly.core.array_types import IntArray

TRIAL = "Z -> X -> Y; X <-> Y"
EFFECT = "E[Y(X=1) - Y(X=0)]"
ENDPOINT_ATOL = 1e-6


def to_frame(counts: IntArray, names: Sequence[str]) -> pd.DataFrame:
    """Return one row per cell of `counts`, whose axes are `names`."""
    cells = np.indices(counts.shape).reshape(counts.ndim, -1)
    return pd.DataFrame(dict(zip(names, cells, strict=True)) | {"count": counts.ravel()})


def generate_dense_counts(rng: np.random.Generator, levels: Sequence[int]) -> IntArray:
    """Return counts [z, x, y] from eight latent classes with random rates, in which every response type occurs."""
    n_z, n_x, n_y = levels
    uptake, response = rng.dirichlet(np.ones(n_x), (8, n_z)), rng.dirichlet(np.ones(n_y), (8, n_x))
    return np.rint(1e6 * np.einsum("u,uzx,uxy->zxy", rng.dirichlet(np.ones(8)), uptake, response)).astype(int)


def generate_mixture_counts(rng: np.random.Generator, levels: Sequence[int], type_count: int = 300) -> IntArray:
    """Return counts [z, x, y] from a mixture of random response types, the same in every arm."""
    n_z, n_x, n_y = levels
    x = rng.integers(n_x, size=(type_count, n_z))
    y = np.take_along_axis(rng.integers(n_y, size=(type_count, n_x)), x, axis=1)
    counts = np.zeros(levels, int)
    np.add.at(counts, (np.arange(n_z), x, y), rng.integers(1, 100, (type_count, 1)))
    return counts


COUNT_GENERATORS = {"dense": generate_dense_counts, "mixture": generate_mixture_counts}


def generate_stratified_frame(rng: np.random.Generator, stratum_count: int = 1000) -> pd.DataFrame:
    """Return a binary trial for each level of the column W."""
    return to_frame(np.array([generate_dense_counts(rng, (2, 2, 2)) for _ in range(stratum_count)]), "WZXY")


def load_vitamin_a_counts() -> IntArray:
    frame, counts = iv.datasets.vitamin_a(), np.zeros((2, 2, 2), int)
    np.add.at(counts, (frame["Z"], frame["X"], frame["Y"]), frame["count"])
    return counts


def bound_effect(frame: pd.DataFrame, graph: str = TRIAL, counts: str | None = "count", **options: object) -> iv.Bounds:
    """Make the complete call that a user makes, from the text of the graph. A repeated call reuses a small program."""
    return iv.Model(graph).bounds(EFFECT, frame, counts=counts, **options)


def call_with_empty_cache[T](call: Callable[[], T]) -> T:
    """Make `call` as the first one for its model, which must compile the program."""
    build_shared_query.cache_clear()
    return call()


def has_endpoints(result: iv.Bounds, expected: Sequence[float]) -> bool:
    return bool(np.allclose([result.lower, result.upper], expected, atol=ENDPOINT_ATOL))


def measure_scaling(name: str, call: Callable[[pd.DataFrame], iv.Bounds], frame: pd.DataFrame) -> Iterator[ReportRow]:
    """Compare the times of `call` on the first 10, 100 and 1,000 levels of the column W."""
    calls = [partial(call, frame[frame["W"] < level_count]) for level_count in (10, 100, 1000)]
    seconds = measure_median_times(*calls)
    for index, label in ((1, "100 / 10"), (2, "1,000 / 100")):
        is_correct = calls[index]().status == "ok"
        yield make_ratio_row(f"{name}: {label}", seconds[index], seconds[index - 1], MAX_TENFOLD_COST_RATIO, is_correct)
