"""Each algebraic form of an observed quantity has the value that the table gives it."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import to_frame

COUNTS = np.array([[30, 10], [15, 45]])  # [x, y]
MEAN_X, MEAN_Y, RISK_IF_TREATED = 0.6, 0.55, 0.75
MODEL = iv.Model("X -> Y; X <-> Y")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("E[X + Y]", MEAN_X + MEAN_Y),
        ("E[2 * X - Y * 3]", 2 * MEAN_X - 3 * MEAN_Y),
        ("E[abs(0 - 2) * Y]", 2 * MEAN_Y),
        ("E[Y] / E[X] - 1", MEAN_Y / MEAN_X - 1),
        ("1 - E[Y] / E[X]", 1 - MEAN_Y / MEAN_X),
        ("2 / (E[Y] / E[X])", 2 * MEAN_X / MEAN_Y),
        ("P(Y=1 | X=1) - 2 * P(Y=0 | X=1)", RISK_IF_TREATED - 2 * (1 - RISK_IF_TREATED)),
        ("P(Y=1 | X=1) / P(Y=0 | X=1)", RISK_IF_TREATED / (1 - RISK_IF_TREATED)),
    ],
)
def test_observed_quantity_has_its_value(target, expected):
    result = MODEL.bounds(target, to_frame(COUNTS, "XY"), counts="count")
    assert (result.lower, result.upper) == pytest.approx((expected, expected))
