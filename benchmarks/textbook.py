"""Baselines: the linear program of an instrument with one column for every response type."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from measurement import TimedCall, measure_median_times, run_in_subprocess
from scipy import sparse
lazy from ortools.linear_solver.python import model_builder_helper
lazy from ortools.math_opt import callback_pb2, model_parameters_pb2, model_pb2, parameters_pb2
lazy from ortools.math_opt.core.python import solver
lazy from scipy import optimize

from ivpoly.core.array_types import FloatArray, IntArray


class TextbookProgram(NamedTuple):
    """Optimise `cost @ x` subject to `matrix @ x == cells` and `x >= 0`."""

    cost: FloatArray  # [type]
    matrix: sparse.csr_matrix  # [cell, type]
    cells: FloatArray  # [cell]


def build_program(counts: IntArray) -> TextbookProgram:
    """Return the program for E[Y(X=1) - Y(X=0)] on a table [z, x, y]."""
    n_z, n_x, n_y = counts.shape
    x, y = np.split(np.indices([n_x] * n_z + [n_y] * n_x, dtype=np.int32).reshape(n_z + n_x, -1), [n_z])
    rows = (np.arange(n_z)[:, None] * n_x + x) * n_y + np.take_along_axis(y, x, axis=0)
    starts = np.arange(0, rows.size + 1, n_z)
    matrix = sparse.csc_matrix((np.ones(rows.size), rows.T.ravel(), starts), shape=(counts.size, x.shape[1]))
    cells = (counts / counts.sum(axis=(1, 2), keepdims=True)).ravel()
    return TextbookProgram((y[1] - y[0]).astype(float), matrix.tocsr(), cells)


def solve_with_linprog(cost: FloatArray, matrix: FloatArray, cells: FloatArray) -> list[float]:
    return [sign * optimize.linprog(sign * cost, A_eq=matrix, b_eq=cells).fun for sign in (1, -1)]


def solve_with_model_builder(counts: IntArray) -> list[float]:
    """Build and solve with GLOP. This interface cannot share a process with every other one."""
    cost, matrix, cells = build_program(counts)
    model = model_builder_helper.ModelBuilderHelper()
    model.fill_model_from_sparse_data(np.zeros(len(cost)), np.full(len(cost), np.inf), cost, cells, cells, matrix)
    endpoints = []
    for maximize in (False, True):
        model.set_maximize(maximize)
        glop = model_builder_helper.ModelSolverHelper("glop")
        glop.solve(model)
        endpoints.append(glop.objective_value())
    return endpoints


def solve_with_math_opt(counts: IntArray) -> list[float]:
    """Build and solve with GLOP, through the core of MathOpt."""
    cost, matrix, cells = build_program(counts)
    entries, column_count = matrix.tocoo(), len(cost)
    model = model_pb2.ModelProto(
        variables={
            "ids": range(column_count),
            "lower_bounds": [0.0] * column_count,
            "upper_bounds": [np.inf] * column_count,
            "integers": [False] * column_count,
        },
        objective={"linear_coefficients": {"ids": range(column_count), "values": cost.tolist()}},
        linear_constraints={"ids": range(len(cells)), "lower_bounds": cells.tolist(), "upper_bounds": cells.tolist()},
        linear_constraint_matrix={
            "row_ids": entries.row.tolist(),
            "column_ids": entries.col.tolist(),
            "coefficients": entries.data.tolist(),
        },
    )
    endpoints = []
    for maximize in (False, True):
        model.objective.maximize = maximize
        result = solver.solve(
            model,
            parameters_pb2.SOLVER_TYPE_GLOP,
            parameters_pb2.SolverInitializerProto(),
            parameters_pb2.SolveParametersProto(),
            model_parameters_pb2.ModelSolveParametersProto(),
            None,
            callback_pb2.CallbackRegistrationProto(),
            None,
            None,
        )
        endpoints.append(result.termination.objective_bounds.primal_bound)
    return endpoints


def _time_solver(solve: Callable[[IntArray], list[float]], counts: IntArray) -> TimedCall[list[float]]:
    return TimedCall(measure_median_times(partial(solve, counts), min_seconds=1)[0], solve(counts))


def measure_baseline(counts: IntArray) -> TimedCall[list[float]]:
    """Return the time and endpoints of the faster GLOP interface. For `counts` of shape (4, 4, 4) the time is T."""
    return min(
        run_in_subprocess(_time_solver, solve, counts) for solve in (solve_with_model_builder, solve_with_math_opt)
    )
