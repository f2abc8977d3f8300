"""Zero denominators, extreme scales and roundoff, against closed forms."""

from math import inf

import numpy as np
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.optimization.linear_program import LinearProgramBuilder, select_variables
from support.oracles import to_frame

RISK_RATIO = "E[Y(X=1)] / E[Y(X=0)]"
NO_CONTROL_EVENTS = to_frame(np.array([[1000, 0], [970, 30]]), "XY")


@pytest.mark.parametrize("method", ["auto", "linear", "global"])
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (RISK_RATIO, [inf]),
        ("E[0 - Y(X=1)] / E[Y(X=0)]", [-inf]),
        ("E[Y(X=1)] / E[0 - Y(X=0)]", [-inf]),
        ("E[Y(X=1)] / (E[Y(X=1)] - 0.03)", [-inf, inf]),
    ],
)
def test_nonzero_numerator_over_zero_denominator_is_infinite(target, expected, method):
    result = iv.Model("X -> Y").bounds(target, NO_CONTROL_EVENTS, counts="count", method=method)
    assert result.pieces == [(value, value) for value in expected]
    assert result.status == "ok"
    assert result.sharp
    assert result.verify()
    assert result.gap == 0


@pytest.mark.parametrize("method", ["auto", "kl", "betting"])
def test_infinite_risk_ratio_has_one_sided_interval(method):
    interval = iv.Model("X -> Y").bounds(RISK_RATIO, NO_CONTROL_EVENTS, counts="count").conf_int(method=method)
    assert 2 < interval.lower < 30
    assert interval.upper == inf


@pytest.mark.parametrize(
    ("assumption", "target", "expected"),
    [
        ("E[Y(X=0)] <= 0", "P(Y(X=1)=1, X=0) / E[Y(X=0)]", [inf]),
        ("E[Y(X=0)] <= 0", "(E[Y(X=1)] - 0.2) / E[Y(X=0)]", [-inf, inf]),
    ],
)
def test_partially_identified_numerator_keeps_every_sign(assumption, target, expected):
    result = iv.Model("X -> Y; X <-> Y", assume=[assumption]).bounds(target, NO_CONTROL_EVENTS, counts="count")
    assert result.pieces == [(value, value) for value in expected]
    assert result.verify()


@pytest.mark.parametrize(
    ("target", "counts"),
    [
        (RISK_RATIO, [[1000, 0], [1000, 0]]),
        ("P(Y(X=1)=1 | Y(X=0)=1)", [[1000, 0], [970, 30]]),
        (RISK_RATIO, [[10**12, 1], [970, 30]]),
    ],
)
def test_zero_over_zero_and_tiny_denominators_are_not_infinite(target, counts):
    with pytest.raises(iv.IvpolyError, match="undefined"):
        iv.Model("X -> Y", levels={"Y": [0, 1]}).bounds(target, to_frame(np.array(counts), "XY"), counts="count")


@pytest.mark.parametrize("unit_count", [10**8, 15 * 10**7, 10**9, 10**12])
@pytest.mark.parametrize("event_count", [999, 1000])
def test_clopper_pearson_interval_matches_poisson_limit(event_count, unit_count):
    frame = to_frame(np.array([unit_count - event_count, event_count]), "Y")
    interval = iv.Model("Y").bounds("E[Y]", frame, counts="count").conf_int()
    expected = stats.gamma.ppf([0.025, 0.975], [event_count, event_count + 1]) / unit_count
    assert (interval.lower, interval.upper) == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1e-15, 0), (1e9, 0), (1, 1e8), (1e-6, 1)])
@pytest.mark.parametrize("target", ["E[X]", "E[X | W=1]"])
def test_breakdown_point_is_invariant_to_unit_and_offset(target, unit, offset):
    levels = [offset, offset + unit]
    frame = to_frame(np.array([[70, 30]]), "WY").assign(W=1, Y=levels)
    model = iv.Model("X -> Y; X <-> Y; W <-> X", hidden={"X": levels}, assume=["P(X != Y) <= eps"])
    sweep = model.sweep(target, frame, counts="count", params={"eps": [0, 0.15, 0.4]})
    assert sweep.breakdown(offset + unit / 2) == pytest.approx(0.2, abs=1e-6)


@pytest.mark.parametrize("constant", [0, 1])
@pytest.mark.parametrize("assumption", ["E[W(X=1) - W] <= 1e-5", "E[W(X=1) - W] <= 1e-9", "E[W - W(X=0)] >= -1e-7"])
def test_tautology_about_constant_variable_keeps_interval(assumption, constant):
    frame = to_frame(np.array([[30, 20], [10, 40]]), "XY").assign(W=constant)
    result = iv.Model("W -> X -> Y; X <-> Y", assume=[assumption]).bounds("E[Y(X=1) - Y(X=0)]", frame, counts="count")
    for interval in (result.conf_int(), result.conf_int(method="exact")):
        assert -1 < interval.lower < -0.3
        assert 0.7 < interval.upper < 1


def test_row_whose_coefficients_cancel_is_not_scaled_up():
    builder, variable = LinearProgramBuilder(configuration_count=2), select_variables(np.array([1]))
    builder.add_constraints(variable * 1e-9 + variable * 2e-9 - variable * 3e-9, upper=-1e-17)
    builder.add_constraints(variable * 1e-9, upper=5e-10)
    assert builder.build_program().row_upper == pytest.approx([-1e-17, 0.5], rel=1e-12, abs=0)
