"""Bounds on causal effects and mismeasured quantities, with confidence intervals."""

__version__ = "0.2.0"

from . import datasets, examples, targets
from .comparison import Comparison, compare
from .core.errors import IvpolyError, SolverError, TooLargeError
from .data.confidence_regions import kl_polytope
from .data.sample import Sample
from .formulas import Formulas
from .identification.binary_chain import chain_bounds
from .inference.interval_result import Interval
from .inference.specification_test import Check
from .model import Model
from .reporting.stored_result import StoredResult
from .reporting.summary import Summary
from .results import Bounds
from .serialization import load
from .sweep import Sweep

__all__ = [
    "Bounds",
    "Check",
    "Comparison",
    "Formulas",
    "Interval",
    "IvpolyError",
    "Model",
    "Sample",
    "SolverError",
    "StoredResult",
    "Summary",
    "Sweep",
    "TooLargeError",
    "chain_bounds",
    "compare",
    "datasets",
    "examples",
    "kl_polytope",
    "load",
    "targets",
]
