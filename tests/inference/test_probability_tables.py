"""A table of probabilities rejects an equality of the graph if and only if rounding cannot explain the misfit."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import get_endpoints, to_frame
from support.simulate import get_seeds

CHAIN, VERMA, EFFECT = "Z -> X -> Y", "Z -> X -> M -> Y; X <-> Y", "E[Y(X=1) - Y(X=0)]"
VIOLATING_TABLE = np.array([800, 200, 400, 600, 500, 500, 100, 900]).reshape(2, 2, 2) / 4000
ROUNDINGS = {
    "none": lambda table: table,
    "single precision": lambda table: table.astype(np.float32).astype(float),
    "two decimals": lambda table: table.round(2),
    "two decimals in single precision": lambda table: table.round(2).astype(np.float32),
    "four decimals": lambda table: table.round(4),
    "percentages": lambda table: (100 * table).round(1),
    "two digits": np.vectorize(lambda value: float(f"{value:.2g}")),
    "within arms": lambda table: (table / table.sum(axis=tuple(range(1, table.ndim)), keepdims=True)).round(2),
}


def draw_conditional(rng, *parent_shape):
    return rng.dirichlet([1, 1], parent_shape)


def draw_chain_table(rng):
    return np.einsum("z,zx,xy->zxy", draw_conditional(rng), draw_conditional(rng, 2), draw_conditional(rng, 2))


def draw_verma_table(rng):
    factors = [draw_conditional(rng, *shape) for shape in [(), (), (2, 2), (2,), (2, 2)]]
    return np.einsum("z,u,zux,xm,muy->zxmy", *factors)


def compute_bounds(graph, table, names="ZXY", **options):
    return iv.Model(graph).bounds(EFFECT, to_frame(table, names), counts="count", **options)


def test_violated_independence_is_rejected_and_keeps_its_numbers():
    result = compute_bounds(CHAIN, VIOLATING_TABLE)
    assert (result.status, result.sharp) == ("rejected", False)
    assert get_endpoints(result) == pytest.approx((0.4, 0.4))
    assert result.rejected_equalities[0].startswith("Y is independent of Z given X (the probabilities miss it")
    check = iv.Model(CHAIN).check(to_frame(VIOLATING_TABLE, "ZXY"), counts="count")
    assert not check
    assert np.isnan(check.pvalue)
    assert check.to_frame().query("rejected")["description"].tolist() == ["Y is independent of Z given X"]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("seed", get_seeds(5))
def test_rounded_table_of_a_true_model_is_not_rejected(rounding, seed):
    rng, round_table = np.random.default_rng(seed), ROUNDINGS[rounding]
    table = round_table(draw_chain_table(rng))
    assert compute_bounds(CHAIN, table).status == "ok"
    assert iv.Model(CHAIN).check(to_frame(table, "ZXY"), counts="count").compatible
    assert not compute_bounds(VERMA, round_table(draw_verma_table(rng)), "ZXMY", method="linear").rejected_equalities


@pytest.mark.parametrize(("decimals", "status"), [(2, "ok"), (4, "rejected")])
def test_tolerance_follows_the_number_of_decimals(decimals, status):
    table = np.array([0.2012, 0.0488, 0.1013, 0.1487, 0.1987, 0.0513, 0.0988, 0.1512]).reshape(2, 2, 2)
    assert compute_bounds(CHAIN, table.round(decimals)).status == status


def test_violated_verma_constraint_is_rejected():
    table = np.einsum("zx,xm,zy->zxmy", np.full((2, 2), 0.25), [[0.75, 0.25], [0.25, 0.75]], [[0.8, 0.2], [0.3, 0.7]])
    result = compute_bounds(VERMA, table, "ZXMY")
    assert (result.status, result.sharp) == ("rejected", False)
    assert "Verma" in result.rejected_equalities[0]


@pytest.mark.parametrize(("missing_probability", "status"), [(0.001, "rejected"), (0.2, "ok")])
def test_missing_outcomes_can_explain_the_misfit(missing_probability, status):
    frame = to_frame(np.dstack([VIOLATING_TABLE, np.full((2, 2), missing_probability)]), "ZXY")
    frame["Y"] = frame["Y"].where(frame["Y"] < 2)
    assert iv.Model(CHAIN).bounds(EFFECT, frame, counts="count", missing="bound").status == status


@pytest.mark.parametrize(
    ("other", "status"),
    [([0.7004, 0.2996], "ok"), ([0.65, 0.35], "rejected"), ([65, 35], "ok"), ([6500, 3500], "rejected")],
)
def test_table_must_agree_with_another_sample(other, status):
    samples = [iv.Sample(to_frame(np.array(values), "Y"), counts="count") for values in ([0.7, 0.3], other)]
    assert iv.Model("Y").bounds("E[Y]", samples).status == status


def test_strata_of_a_rounded_table_keep_the_tolerance_of_the_whole_table():
    table = np.array([draw_chain_table(np.random.default_rng(seed)) for seed in range(4)]) / 4
    result = compute_bounds(CHAIN, table.round(2), "SZXY", strata="S")
    assert {result.status, *result.to_frame()["status"]} == {"ok"}


@pytest.mark.parametrize(("treated_event_probability", "status"), [(0.19, "projected"), (0.15, "incompatible")])
def test_inequality_has_the_rounding_tolerance_of_the_equalities(treated_event_probability, status):
    # No defiers requires P(X=1, Y=1 | Z=1) >= P(X=1, Y=1 | Z=0). Rounding explains a difference of 0.01.
    table = np.array([[0.4, 0.3, 0.1, 0.2], [0.2, 0.2, 0.61 - treated_event_probability, treated_event_probability]])
    model = iv.Model("Z -> X -> Y; X <-> Y", assume="increasing(Z, X)")
    assert model.bounds(EFFECT, to_frame(table.reshape(2, 2, 2), "ZXY"), counts="count").status == status
