"""Injects solver options, which users cannot set."""

from copy import copy
from dataclasses import replace

from ivpoly.core.options import SolverOptions


def replace_options(model, **options):
    """Return a copy of `model` that solves with these `SolverOptions`."""
    model = copy(model)
    object.__setattr__(model, "_solver_options", SolverOptions(**options))
    return model


def use_two_splits(result):
    """Return a copy of `result` whose betting interval uses two splits. The guarantee holds for any number."""
    return replace(result, _problem=replace(result._problem, options=SolverOptions(betting_split_count=2)))


# The options that force each formulation on a small model.
FORMULATION_OPTIONS = {
    "enumeration": {"max_enumerated_types": 10**6, "min_compressible_types": 10**7},
    "graph": {
        "max_enumerated_types": 0,
        "max_graph_size_ratio": 10**6,
        "max_relaxed_graph_size": 0,
        "min_arcs_per_upper_arc": 10**9,
    },
    "marginal_flow": {
        "max_enumerated_types": 0,
        "max_graph_size_ratio": 10**6,
        "max_relaxed_graph_size": 0,
        "min_relaxed_graph_size": 0,
        "min_arcs_per_upper_arc": 1,
    },
    "completion": {"max_enumerated_types": 0, "max_graph_size": 0},
    "local_completion": {"max_enumerated_types": 0, "max_graph_size": 0, "min_large_graph_size": 0},
    "generation": {"max_enumerated_types": 0, "max_graph_size": 0, "max_relaxed_graph_size": 0},
}
