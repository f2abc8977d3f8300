"""Bounds from 100 million rows of Parquet against each engine's own group-by."""

import importlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from measurement import ReportRow, get_peak_memory_mib, make_ratio_row, measure_median_times, run_in_subprocess
from workloads import EFFECT, TRIAL

import ivpoly as iv

FILE_COUNT, ROWS_PER_FILE = 50, 2_000_000
CACHE_DIRECTORY = Path(tempfile.gettempdir(), "cache", "ivpoly-parquet")
MODULES = {"Polars": "polars", "DuckDB": "duckdb", "Dask": "dask.dataframe"}


class Measurement(NamedTuple):
    bounds_seconds: float
    group_by_seconds: float
    peak_memory_mib: float
    is_correct: bool


def write_missing_files() -> None:
    """Write a simulated trial with an unused column. The files take about 0.5 GB, and later runs reuse them."""
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for index in range(FILE_COUNT):
        if (path := CACHE_DIRECTORY / f"part-{index}.parquet").exists():
            continue
        rng = np.random.default_rng(index)
        z, u, v = rng.random((3, ROWS_PER_FILE), dtype=np.float32)
        x = u < 0.1 + 0.7 * (z < 0.5)
        indicators = {"Z": z < 0.5, "X": x, "Y": v < 0.2 + 0.2 * x + 0.3 * u}
        columns = {name: values.astype(np.int8) for name, values in indicators.items()}
        pq.write_table(pa.table(columns | {"cost": v}), path.with_suffix(".tmp"), use_dictionary=list(columns))
        path.with_suffix(".tmp").replace(path)


def open_files(engine: str) -> Any:
    module, pattern = importlib.import_module(MODULES[engine]), str(CACHE_DIRECTORY / "*.parquet")
    return module.scan_parquet(pattern) if engine == "Polars" else module.read_parquet(pattern)


def count_cells(engine: str) -> pd.DataFrame:
    """Return the table of cells, by the engine's own interface."""
    frame, cells = open_files(engine), pd.DataFrame()
    if engine == "Polars":
        cells = frame.group_by("Z", "X", "Y").len("count").collect(engine="streaming").to_pandas()
    elif engine == "DuckDB":
        cells = frame.aggregate("Z, X, Y, count(*) AS count").df()
    else:
        cells = frame.groupby(["Z", "X", "Y"]).size().compute().reset_index(name="count")
    return cells


def measure_engine(engine: str) -> Measurement:
    model = iv.Model(TRIAL)
    result = model.bounds(EFFECT, open_files(engine))
    peak_memory_mib = get_peak_memory_mib()
    expected = model.bounds(EFFECT, count_cells(engine), counts="count")
    is_correct = result.n == FILE_COUNT * ROWS_PER_FILE and result.pieces == expected.pieces
    bounds_seconds, group_by_seconds = measure_median_times(
        lambda: model.bounds(EFFECT, open_files(engine)), lambda: count_cells(engine)
    )
    return Measurement(bounds_seconds, group_by_seconds, peak_memory_mib, is_correct)


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    write_missing_files()
    for engine in MODULES:
        bounds_seconds, group_by_seconds, memory_mib, is_correct = run_in_subprocess(measure_engine, engine)
        name = f"100 million rows of Parquet, {engine}"
        yield make_ratio_row(f"{name} / its own group-by", bounds_seconds, group_by_seconds, 1.5, is_correct)
        yield ReportRow(name, "peak memory", round(memory_mib), 954, "MiB")  # 1 GB
