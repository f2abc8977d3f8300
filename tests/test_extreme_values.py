"""Bounds and intervals under extreme counts, scales and offsets."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import to_frame
from support.trials import EFFECT, TRIAL

VITAMIN_A = iv.datasets.vitamin_a()


def compute_bounds(target=EFFECT, data=VITAMIN_A, graph=TRIAL, model=None, **options):
    return iv.Model(graph, **(model or {})).bounds(target, data, **{"counts": "count"} | options)


def build_frame(counts, names):
    return to_frame(np.array(counts), names)


SMALL = build_frame([[[40, 10], [5, 5]], [[10, 10], [10, 20]]], "ZXY")
TWO_TESTS = build_frame([[[6500, 1700], [900, 900]], [[3000, 1200], [1400, 4400]]], "AYW")


@pytest.mark.parametrize("counts", [[[2717256, 1628473], [1, 2]], [[10**7, 10**7], [1, 3]], [[10**9, 3], [5, 1]]])
def test_rare_condition_does_not_stall_the_solver(counts):
    (a, b), (c, d) = counts
    result = compute_bounds("E[Y | X=1] - E[Y | X=0]", build_frame(counts, "XY"), "X -> Y; X <-> Y")
    assert np.allclose(result.pieces, d / (c + d) - b / (a + b), atol=1e-5)
    assert result.conf_int().lower < result.lower


@pytest.mark.parametrize("target", ["E[Y(X=1) - Y(X=0) | X=1]", "E[Y - Y(X=0)]"])
def test_interval_is_invariant_to_outcome_offset(target):
    baseline, shifted = (
        compute_bounds(target, VITAMIN_A.assign(Y=VITAMIN_A.Y + offset)).conf_int(method="exact")
        for offset in (0, 1000)
    )
    assert (shifted.lower, shifted.upper) == pytest.approx((baseline.lower, baseline.upper), abs=1e-6)


@pytest.mark.parametrize("unit", [1e-15, 1.37e7])
def test_front_door_bounds_scale_with_the_outcome(unit):
    frame, graph = build_frame(np.arange(1, 13).reshape(2, 2, 3) ** 2, "XMY"), "X -> M -> Y; X <-> Y"
    scaled = compute_bounds("E[Y(X=1)]", frame.assign(Y=(frame.Y + 1) * unit), graph)
    assert np.allclose(np.divide(scaled.pieces, unit) - 1, compute_bounds("E[Y(X=1)]", frame, graph).pieces)


def test_large_unused_level_keeps_true_value_in_bounds():
    result = compute_bounds("E[Y(Z=0)]", model={"levels": {"Y": [0, 1, 1e12]}})
    assert result.lower <= 11514 / 11588 <= result.upper


@pytest.mark.parametrize("offset", [1e3, 1.7e9, 1e11, 1.7e12])
@pytest.mark.parametrize("target", [EFFECT, "E[Y(X=1) - Y(X=0) | X=1]"])
def test_outcome_offset_never_narrows_bounds(target, offset):
    baseline, shifted = compute_bounds(target, SMALL), compute_bounds(target, SMALL.assign(Y=SMALL.Y + offset))
    assert shifted.lower <= baseline.lower + 1e-12
    assert baseline.upper - 1e-12 <= shifted.upper
    assert np.allclose(shifted.pieces, baseline.pieces, atol=1e-5) or not shifted.sharp


def test_ratio_of_rare_events_is_within_bounds():
    result = compute_bounds("E[Y(Z=1)] / E[Y(Z=0)]", build_frame([[10**10 - 3, 3], [10**10 - 7, 7]], "ZY"), "Z -> Y")
    assert 7 / 3 - 1e-3 < result.lower <= 7 / 3 <= result.upper < 7 / 3 + 1e-3


def test_roundoff_in_tight_assumption_keeps_interval_nonempty():
    result = compute_bounds("E[Y(X=1)]", SMALL, model={"assume": "0.1 * P(Y=1) + 0.1 * P(Y=0) + 0.2 <= 0.3"})
    assert not result.conf_int(method="exact").empty


def test_small_levels_are_not_certified_as_a_point():
    result = compute_bounds("E[X]", TWO_TESTS, "A -> X -> {Y W}", {"hidden": {"X": [0, 1e-10]}})
    # The prevalence is 0.35, or 0.65 with the labels of X exchanged.
    assert (result.lower * 1e10, result.upper * 1e10) == pytest.approx((0.35, 0.65), abs=1e-3)


@pytest.mark.parametrize("target", ["E[X]", "E[X] - 10000"])
def test_global_method_is_invariant_to_offset(target):
    model = {"hidden": {"X": [20000, 20001]}, "assume": "P(Y=1 | X=20001) >= 0.5"}
    result = compute_bounds(target, TWO_TESTS, "A -> X -> {Y W}", model, method="global")
    assert np.allclose(np.mod(result.pieces, 10000), 0.35, atol=1e-3)
