"""The paper's LP 5 and LP 6, against the programs written out with a column for each response type."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import ivpoly as iv


def enumerate_varied_measurement(levels):
    """Return the arms, and the truth and the measurement of each type in each arm."""
    types = list(product(range(levels), product(range(levels), repeat=2 * levels)))
    truth = np.array([[x for x, _ in types]] * 2)
    return {"A": [0, 1]}, truth, np.array([[y[2 * x + a] for x, y in types] for a in range(2)])


def enumerate_two_instruments(levels):
    types = list(product(product(range(levels), repeat=4), product(range(levels), repeat=levels)))
    truth = np.array([[x[arm] for x, _ in types] for arm in range(4)])
    measured = np.array([[y[x[arm]] for x, y in types] for arm in range(4)])
    return {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1]}, truth, measured


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("levels", [2, 3])
@pytest.mark.parametrize(
    ("name", "enumerate_types"),
    [("varied_measurement", enumerate_varied_measurement), ("two_instruments", enumerate_two_instruments)],
)
def test_bounds_match_the_enumerated_program(name, enumerate_types, levels, seed):
    rng = np.random.default_rng(seed)
    arms, truth, measured = enumerate_types(levels)
    arm_probabilities = rng.dirichlet(np.full(len(truth), 5))
    errors, upward = arm_probabilities @ (truth != measured), (measured >= truth).all(axis=0)
    type_probabilities = rng.exponential(size=len(errors)) * np.exp(-6 * errors) * upward
    type_probabilities /= type_probabilities.sum()
    cell_indicators = np.array([arm == y for arm in measured for y in range(levels)])
    cells = pd.DataFrame({column: np.repeat(values, levels) for column, values in arms.items()})
    cells = cells.assign(
        Y=np.tile(range(levels), len(truth)),
        weight=np.repeat(arm_probabilities, levels) * (cell_indicators @ type_probabilities),
    )
    eps = errors @ type_probabilities + 0.02

    def compute_bounds(*assume):
        model = getattr(iv.examples, name)(levels, assume)
        result = model.bounds("E[X]", cells, counts="weight", params={"eps": eps})
        assert result.sharp
        return result.lower, result.upper

    def compute_expected_bounds(**limits):
        return [
            s
            * linprog(
                s * arm_probabilities @ truth, A_eq=cell_indicators, b_eq=cell_indicators @ type_probabilities, **limits
            ).fun
            for s in (1, -1)
        ]

    assert compute_bounds() == pytest.approx(compute_expected_bounds())
    assert compute_bounds("P(X != Y) <= eps") == pytest.approx(compute_expected_bounds(A_ub=[errors], b_ub=[eps]))
    assert compute_bounds("Y >= X") == pytest.approx(
        compute_expected_bounds(bounds=[(0, int(allowed)) for allowed in upward])
    )


def test_levels_apply_to_both_variables():
    model = iv.examples.varied_measurement(iter(["none", "mild", "severe"]), ["Y >= X"])
    result = model.bounds('P(X = "none")', pd.DataFrame({"A": [0, 0, 1, 1], "Y": ["none", "mild", "mild", "mild"]}))
    assert result.levels["X"] == result.levels["Y"] == ["none", "mild", "severe"]
    assert (result.lower, result.upper) == pytest.approx((0.5, 1))


@pytest.mark.parametrize("levels", [1, 0, -2, True, 2.5, "abc", [], [1, 1], 10**12, None])
def test_invalid_levels_raise(levels):
    with pytest.raises(iv.IvpolyError, match="level"):
        iv.examples.two_instruments(levels)
