"""The named limits on confounding, and the survivor effect, against their closed forms."""

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import get_endpoints
from support.samples import make_sample
from support.simulate import get_seeds

CONFOUNDED = "X -> Y; X <-> Y"
EFFECT = "E[Y(X=1) - Y(X=0)]"
COUNTS = np.array([[809, 354], [226, 177]])


def compute_sensitivity_bounds(counts, gamma):
    """Bounds on E[Y(X=1)] from counts [x, y]: the most weight goes to the extreme outcomes (Dorn and Guo)."""
    treated, levels = counts[1] / counts[1].sum(), np.arange(counts.shape[1])
    means = []
    for order in (levels, levels[::-1]):
        extra = np.diff(np.minimum(np.cumsum(treated[order] * (gamma - 1 / gamma)), 1 - 1 / gamma), prepend=0)
        means.append((treated[order] / gamma + extra) @ order)
    treated_probability = counts[1].sum() / counts.sum()
    return treated_probability * (treated @ levels) + (1 - treated_probability) * np.array(means)


@pytest.mark.parametrize("gamma", [1, 1.5, 4])
@pytest.mark.parametrize("shape", [(2, 2), (2, 4), (3, 3)])
def test_bounded_confounding_matches_quantile_balancing(shape, gamma):
    counts = np.random.default_rng(0).integers(10, 100, shape)
    model = iv.Model(CONFOUNDED, assume=["bounded_confounding(X, Y, gamma)"])
    result = model.bounds("E[Y(X=1)]", make_sample("XY", counts), params={"gamma": gamma})
    assert get_endpoints(result) == pytest.approx(compute_sensitivity_bounds(counts, gamma))
    assert result.sharp


def test_bounded_confounding_holds_within_strata():
    counts = np.random.default_rng(1).integers(10, 100, (3, 2, 2))
    model = iv.Model(CONFOUNDED, assume=["bounded_confounding(X, Y, 2)"])
    result = model.bounds("E[Y(X=1)]", make_sample("CXY", counts), strata="C")
    by_stratum = [compute_sensitivity_bounds(stratum, 2) for stratum in counts]
    assert get_endpoints(result) == pytest.approx(np.average(by_stratum, axis=0, weights=counts.sum(axis=(1, 2))))


def test_sweep_finds_the_gamma_that_allows_no_effect():
    model = iv.Model(CONFOUNDED, assume=["bounded_confounding(X, Y, gamma)"])
    gamma = model.sweep(EFFECT, make_sample("XY", COUNTS), params={"gamma": [1, 2]}).breakdown(0)
    lower = compute_sensitivity_bounds(COUNTS, gamma)[0] - compute_sensitivity_bounds(COUNTS[::-1], gamma)[1]
    assert lower == pytest.approx(0, abs=1e-5)


def test_monotone_selection_and_response_give_the_bounds_of_manski_and_pepper():
    model = iv.Model(CONFOUNDED, assume=["increasing(X, Y)", "monotone_selection(X, Y)"])
    assert np.allclose(model.bounds(EFFECT, make_sample("XY", COUNTS)).pieces, [(0, 177 / 403 - 354 / 1163)])


def test_monotone_selection_holds_across_a_level_with_no_units():
    model = iv.Model(CONFOUNDED, levels={"X": [0, 1, 2]}, assume=["monotone_selection(X, Y)"])
    result = model.bounds("E[Y(X=2)]", make_sample("XY", [COUNTS[0], [0, 0], COUNTS[1]]))
    assert result.upper == pytest.approx(177 / 403)


@pytest.mark.parametrize("graph", ["V -> {X Y}; X -> Y; X <-> Y", "V -> {X Y}; X -> Y; U -> {V X Y}; U [latent]"])
@pytest.mark.parametrize("seed", get_seeds(3))
def test_monotone_instrument_matches_the_envelope_of_manski_bounds(seed, graph):
    counts = np.random.default_rng(seed).integers(20, 60, (3, 2, 2))
    sizes = counts.sum(axis=(1, 2))
    lower = np.maximum.accumulate(counts[:, 1, 1] / sizes)
    upper = np.minimum.accumulate((1 - counts[:, 1, 0] / sizes)[::-1])[::-1]
    result = iv.Model(graph, assume=["monotone_instrument(V, X, Y)"]).bounds("E[Y(X=1)]", make_sample("VXY", counts))
    assert get_endpoints(result) == pytest.approx(np.average([lower, upper], axis=1, weights=sizes))


def test_survivor_effect_gives_lee_bounds():
    model = iv.Model("X -> {S Y}; S <-> Y", assume=["increasing(X, S)"])
    target = iv.targets.survivor_effect("X", "Y", "S")
    selected = make_sample("XSY", [[[0, 0], [30, 30]], [[0, 0], [30, 50]]], given=["X", "S"])
    unselected = pd.DataFrame({"X": [0, 1], "S": 0, "Y": np.nan, "count": [40, 20]})
    for result in (
        model.bounds(target, [make_sample("XS", [[40, 60], [20, 80]]), selected]),
        model.bounds(target, pd.concat([selected.data, unselected]), counts="count", missing="bound"),
    ):
        assert np.allclose(result.pieces, [(30 / 60 - 0.5, 50 / 60 - 0.5)])


@pytest.mark.parametrize(
    ("assumption", "message"),
    [
        ("bounded_confounding(X, Y)", "a number or parameter"),
        ("bounded_confounding(X, Y, 0.5)", "must be 1"),
        ("monotone_selection(X, Y, 0.1)", "takes the treatment and the outcome"),
        ("monotone_selection(X, Y(X=1))", "must not set the treatment"),
        ("monotone_instrument(X, Y)", "takes the instrument"),
        ("monotone_instrument(V, X, Y)", "Remove 'V' from `strata`"),
    ],
)
def test_invalid_named_form_raises(assumption, message):
    with pytest.raises(iv.IvpolyError, match=message):
        iv.Model("V -> {X Y}; " + CONFOUNDED, assume=[assumption]).bounds(
            EFFECT, make_sample("VXY", [COUNTS, COUNTS]), strata="V"
        )


def test_interval_allows_simpsons_paradox():
    """Each stratum is unconfounded and their mixture is not, so the data-free range must not clip the interval."""
    counts = 10 * np.array([[[90, 10], [720, 180]], [[180, 720], [10, 90]]])
    cells = pd.DataFrame(np.ndindex(2, 2, 2), columns=[*"SXY"]).assign(count=counts.ravel())
    model = iv.Model("X -> Y; X <-> Y", assume=["bounded_confounding(X, Y, 1)"])
    lower, upper = model.bounds("E[Y(X=1) | X=1] - E[Y(X=1) | X=0]", cells, counts="count", strata="S").conf_int()
    assert lower < (0.9 * 0.2 + 0.1 * 0.9) - (0.1 * 0.2 + 0.9 * 0.9) < upper < 0
