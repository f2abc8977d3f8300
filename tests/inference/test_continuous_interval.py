"""Intervals for continuous outcomes and quantiles, against textbook intervals and known populations."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from scipy.stats import quantile_test, sem

import ivpoly as iv
from support.continuous import (
    SELECTION_BOUNDS,
    compute_instrument_bounds,
    generate_instrument_study,
    generate_selection_study,
)
from support.options import use_two_splits
from support.simulate import get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"
COMPLIER_EFFECT = iv.targets.complier_effect("X", "Y", "Z")
INSTRUMENT = "Z -> X -> Y; X <-> Y"


def compute_instrument_case(rng):
    model = iv.Model(INSTRUMENT, continuous={"Y": (0, 100)})
    return model.bounds(EFFECT, generate_instrument_study(rng, 1000)), compute_instrument_bounds()


def compute_complier_case(rng):
    model = iv.Model(INSTRUMENT, continuous={"Y": (0, 100)}, assume=["increasing(Z, X)"])
    return model.bounds(COMPLIER_EFFECT, generate_instrument_study(rng, 1000)), (0, 0)


def compute_selection_case(rng):
    model = iv.Model("D -> {S Y}; S <-> Y", continuous={"Y": (0, 10)}, assume=["increasing(D, S)"])
    target = iv.targets.survivor_effect("D", "Y", "S")
    return model.bounds(target, generate_selection_study(rng, 1000), missing="bound"), SELECTION_BOUNDS


@pytest.mark.parametrize("method, guarantee", [("auto", "finite-sample"), ("normal", "asymptotic")])
@pytest.mark.parametrize("compute_case", [compute_instrument_case, compute_complier_case, compute_selection_case])
def test_interval_covers_the_population_bounds(compute_case, method, guarantee):
    for seed in get_seeds(1):
        result, (lower, upper) = compute_case(np.random.default_rng(seed))
        interval = use_two_splits(result).conf_int(alpha=0.001, method=method)
        assert -inf < interval.lower <= min(lower, result.lower)
        assert max(upper, result.upper) <= interval.upper < inf
        assert interval.guarantee == guarantee


def test_mean_has_the_usual_standard_error_with_and_without_clusters():
    values = np.random.default_rng(0).normal(size=1000)
    model, margin = iv.Model("Y", continuous={"Y": (-inf, inf)}), 1.96 * sem(values)
    expected = pytest.approx([values.mean() - margin, values.mean() + margin], abs=0.05 * margin)
    assert [*model.bounds("E[Y]", pd.DataFrame({"Y": values})).conf_int()] == expected
    copies = pd.DataFrame({"Y": values.repeat(4), "village": np.arange(1000).repeat(4)})
    assert [*model.bounds("E[Y]", copies, cluster="village").conf_int()] == expected


def test_median_interval_is_close_to_the_order_statistics():
    values = np.random.default_rng(0).random(500)
    result = iv.Model("Y", continuous={"Y": (0, 1)}).bounds("median(Y)", pd.DataFrame({"Y": values}))
    expected = quantile_test(values).confidence_interval()
    assert [*result.conf_int(method="normal")] == pytest.approx(expected, abs=0.01)
    exact = result.conf_int(method="exact")
    assert expected.low - 0.06 < exact.lower < expected.low < expected.high < exact.upper < expected.high + 0.06
    assert exact.guarantee == "finite-sample"


def test_unbounded_mean_has_no_finite_sample_interval():
    frame = generate_instrument_study(np.random.default_rng(0), 300)
    model = iv.Model("X -> Y; X <-> Y", continuous={"Y": (0, inf)})
    result = model.bounds("E[Y(X=1)]", frame)
    with pytest.raises(iv.IvpolyError, match="whose support is unbounded"):
        result.conf_int(method="betting")
    interval = result.conf_int()
    assert 0 < interval.lower < result.lower < interval.upper == inf
    assert interval.guarantee == "asymptotic"
    assert model.bounds("P(Y(X=1) > 50)", frame).conf_int().guarantee == "finite-sample"


def test_weak_instrument_gives_an_infinite_interval():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Z": [0] * 100 + [1] * 100, "X": [0] * 50 + [1] * 101 + [0] * 49, "Y": rng.normal(size=200)})
    model = iv.Model(INSTRUMENT, continuous={"Y": (-inf, inf)}, assume=["increasing(Z, X)"])
    assert [*model.bounds(COMPLIER_EFFECT, frame).conf_int()] == [-inf, inf]


def test_quantile_interval_that_does_not_divide_alpha_is_asymptotic():
    cells = pd.DataFrame(np.ndindex(2, 4), columns=[*"XY"]).assign(count=[50, 60, 70, 20, 30, 80, 40, 50])
    model = iv.Model("X -> Y; X <-> Y", levels={"Y": [0, 1, 2, 3]}, assume=["monotone_selection(X, Y)"])
    result = model.bounds("quantile(Y(X=1), 0.4)", cells, counts="count")
    assert result.conf_int(method="normal").guarantee == "asymptotic"
    assert result.conf_int(method="exact").guarantee == "finite-sample"
