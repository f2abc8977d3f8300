"""Settings for the whole suite."""

import gc
import os
import signal

import pytest

# Set before NumPy and matplotlib load: the workers already fill the cores, and no test may open a window.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"

# A shell ignores SIGINT in a background job, and the tests of Ctrl-C need Python's handler.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def clear_shared_queries():
    """Keep a program that was compiled under one test's patched limits from reaching another test."""
    from ivpoly.compiler.specification import build_shared_query  # NumPy must load after the settings above.

    build_shared_query.cache_clear()


def pytest_collection_finish():
    # The modules and the collected tests live until the end, so the garbage collector need not traverse them.
    gc.freeze()
