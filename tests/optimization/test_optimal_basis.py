"""The reuse of an optimal basis under new row bounds, against SciPy's solver."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from ivpoly.optimization.backends.glop import SimplexSolver
from ivpoly.optimization.linear_program import LinearForms
from support.simulate import get_seeds

ROW_COUNT, COLUMN_COUNT, STEP_COUNT = 6, 14, 30


def build_forms(dense):
    rows, columns = dense.nonzero()
    return LinearForms(len(dense), rows, columns, dense[rows, columns])


def generate_row_bounds(rng, dense, point):
    """Return bounds around `point`. Each row is an equality, a range or a one-sided inequality."""
    radii = rng.choice([0.0, 0.02, np.inf], (2, len(dense)), p=[0.6, 0.37, 0.03])
    return dense @ point - radii[0], dense @ point + radii[1]


@pytest.mark.parametrize("seed", get_seeds(3))
def test_solution_is_optimal_after_each_change_of_row_bounds(seed, monkeypatch):
    rng, run_solver, solver_calls = np.random.default_rng([14, seed]), SimplexSolver._run_solver, []
    monkeypatch.setattr(SimplexSolver, "_run_solver", lambda *args: solver_calls.append(1) or run_solver(*args))
    dense, costs = rng.integers(-1, 3, (ROW_COUNT, COLUMN_COUNT)).astype(float), rng.normal(size=COLUMN_COUNT)
    point = rng.random(COLUMN_COUNT)
    simplex = SimplexSolver(
        build_forms(dense), dense @ point, dense @ point, np.zeros(COLUMN_COUNT), np.ones(COLUMN_COUNT)
    )
    for _ in range(STEP_COUNT):
        for direction in (1, -1):
            point = (point + rng.normal(0, 0.02, COLUMN_COUNT)).clip(0, 1)
            simplex.set_row_bounds(*(bounds := generate_row_bounds(rng, dense, point)))
            solution = simplex.minimize(direction * costs)
            expected = milp(direction * costs, constraints=LinearConstraint(dense, *bounds), bounds=(0, 1)).fun
            assert direction * costs @ solution.values == pytest.approx(expected, abs=1e-7)
            assert dense @ solution.values == pytest.approx((dense @ solution.values).clip(*bounds), abs=1e-10)
            is_binding = abs(solution.duals) > 1e-10
            row_term = solution.duals[is_binding] @ np.where(solution.duals > 0, *bounds)[is_binding]
            dual_bound = row_term + np.minimum(direction * costs - solution.duals @ dense, 0).sum()
            assert dual_bound == pytest.approx(expected, abs=1e-7)
    assert 2 < len(solver_calls) < 2 * STEP_COUNT


def test_basis_is_not_reused_after_a_change_of_variable_bounds():
    one, costs = np.ones(1), np.array([1.0, 3.0])
    simplex = SimplexSolver(build_forms(np.ones((1, 2))), one, one, np.zeros(2), np.ones(2))
    assert simplex.minimize(costs).values == pytest.approx([1, 0])
    simplex.set_variable_upper_bounds(np.array([0]), np.array([0.25]))
    assert simplex.minimize(costs).values == pytest.approx([0.25, 0.75])
