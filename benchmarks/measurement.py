"""Timers, memory probes and report rows shared by the benchmarks."""

import os
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

BYTES_PER_MIB = 2**20
# A cost counts as linear when ten times the input size costs at most this many times as much.
MAX_TENFOLD_COST_RATIO = 12


@dataclass(frozen=True)
class ReportRow:
    """One row of the report. It meets its target when `value <= limit` and `is_correct`."""

    name: str
    measured: str
    value: float | None = None
    limit: float | None = None
    unit: str = "x"
    is_correct: bool = True

    def __str__(self) -> str:
        value, limit = ("" if number is None else f"{number:.4g} {self.unit}" for number in (self.value, self.limit))
        verdict = ""
        if self.value is not None and self.limit is not None:
            verdict = "met" if self.is_correct and self.value <= self.limit else "**missed**"
        return f"| {self.name} | {self.measured} | {value} | {limit} | {verdict} |"


class TimedCall[T](NamedTuple):
    seconds: float
    result: T


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def make_ratio_row(
    name: str, seconds: float, baseline_seconds: float, limit: float | None, is_correct: bool = True
) -> ReportRow:
    """Return the row that compares `seconds / baseline_seconds` with `limit`."""
    measured = f"{format_duration(seconds)} / {format_duration(baseline_seconds)}"
    if not is_correct:
        measured += ", not the expected result"
    return ReportRow(name, measured, float(f"{seconds / baseline_seconds:.3g}"), limit, is_correct=is_correct)


def time_call[T](call: Callable[[], T]) -> TimedCall[T]:
    start = time.perf_counter()
    result = call()
    return TimedCall(time.perf_counter() - start, result)


def measure_median_times(*calls: Callable[[], object], min_seconds: float = 1.5) -> list[float]:
    """Return the median time of each call. The calls are interleaved, so that system load affects them equally."""
    deadline, rounds = time.perf_counter() + min_seconds, []
    while len(rounds) < 3 or time.perf_counter() < deadline:
        rounds.append([time_call(call).seconds for call in calls])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def run_in_subprocess[T](function: Callable[..., T], *arguments: object) -> T:
    """Call `function` in a new interpreter, which has its own imports, caches and peak memory."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def get_peak_memory_mib() -> float:
    """Return the largest resident set size of this process."""
    if (status := Path("/proc/self/status")).exists():
        # On Linux, getrusage carries the parent's peak into a child.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / BYTES_PER_MIB


def describe_hardware() -> str:
    """Return the processor, memory, load and library versions, in one line."""
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = [line.partition(":")[2].strip() for line in info.splitlines() if line.startswith("model name")]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("ortools", "numpy", "scipy", "pandas"))
    return (
        f"{names[0] if names else platform.machine()}, {os.process_cpu_count()} cores, {memory:.0f} GiB, "
        f"load {os.getloadavg()[0]:.1f} at the start; {platform.system()}, "
        f"Python {platform.python_version()}, {libraries}"
    )
