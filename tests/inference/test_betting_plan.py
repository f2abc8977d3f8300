"""The plan and the splits agree on the tested arms, and the plan reads only the arm sizes."""

import numpy as np
import pytest

import ivpoly as iv
from ivpoly.core.options import DEFAULT_OPTIONS
from ivpoly.inference.betting_plan import create_betting_plan
from ivpoly.inference.endpoint_test import draw_batches
from support.oracles import to_frame
from support.simulate import get_seeds

ARM_SIZES = [0, 1, 2, 3, 30, 31, 32, 33, 50, 1000, 999_999_999]
LEVELS = {"Z": range(4), "X": (0, 1), "Y": (0, 1)}


def build_instance(arm_sizes, rng):
    """Return the instance of two samples, whose arms have 4 and 2 cells."""
    tables = [
        rng.multinomial(sizes, rng.dirichlet(np.ones(count))) for sizes, count in zip(arm_sizes, (4, 2), strict=True)
    ]
    frames = to_frame(tables[0].reshape(4, 2, 2), "ZXY"), to_frame(tables[1], "ZX")
    samples = [iv.Sample(frame, counts="count", given="Z") for frame in frames]
    return iv.Model("Z -> X -> Y; X <-> Y", levels=LEVELS).bounds("E[Y(X=1)]", samples)._problem.build_instance({})


@pytest.mark.parametrize("seed", get_seeds(12))
def test_every_tested_batch_has_a_unit_of_every_tested_arm(seed):
    rng = np.random.default_rng(seed)
    arm_sizes = rng.choice(rng.choice(ARM_SIZES, 3), (2, 4))
    arm_sizes[:, 0] = rng.choice(ARM_SIZES[1:], 2)
    instance = build_instance(arm_sizes, rng)
    plan = create_betting_plan(instance, DEFAULT_OPTIONS)
    batches = draw_batches(instance, plan, seed).batches
    assert (batches[:, 1:].sum(axis=3) >= 1).all()
    assert (batches.sum(axis=3) == batches[0].sum(axis=2)).all()
    assert max(plan.refit_batch_indices) < batches.shape[1]
    row_counts = np.concatenate([table.counts[table.arm_sizes > 0].ravel() for table in plan.tables])
    assert (batches.sum(axis=1)[:, plan.is_cell] == row_counts[plan.is_tested_row]).all()

    other_plan = create_betting_plan(build_instance(arm_sizes, rng), DEFAULT_OPTIONS)
    for name in vars(plan).keys() - {"tables"}:
        assert np.array_equal(getattr(plan, name), getattr(other_plan, name))
