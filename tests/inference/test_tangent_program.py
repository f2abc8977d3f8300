"""The normal interval of queries with products, against the delta method for their closed forms."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm

import ivpoly as iv
from support.oracles import to_frame

CONFOUNDED, EFFECT = "X -> Y; X <-> Y", "E[Y(X=1) - Y(X=0)]"
COUNTS = np.array([[48_000, 12_000], [28_000, 12_000]])


def compute_delta_margin(compute_endpoint, counts):
    """Return the 97.5% margin of a function of the cell probabilities of each row of `counts`."""
    sizes = counts.sum(axis=1, keepdims=True)
    probabilities = counts / sizes
    gradient = approx_fprime(probabilities.ravel(), lambda cells: compute_endpoint(cells.reshape(counts.shape)))
    scores = gradient.reshape(counts.shape)
    scores -= (scores * probabilities).sum(axis=1, keepdims=True)
    return norm.ppf(0.975) * np.sqrt((probabilities * scores**2 / sizes).sum())


def assert_matches_delta_method(result, endpoint_functions, counts):
    interval, probabilities = result.conf_int(method="normal"), counts / counts.sum(axis=1, keepdims=True)
    assert (interval.method, interval.guarantee) == ("normal", "asymptotic")
    for limit, sign, compute_endpoint in zip(interval, (-1, 1), endpoint_functions, strict=True):
        margin = sign * (limit - compute_endpoint(probabilities))
        assert margin == pytest.approx(compute_delta_margin(compute_endpoint, counts), rel=0.15)


def compute_risks(cells, untreated_factor, treated_factor):
    """Return E[Y(0)] and E[Y(1)] if each unobserved risk is a factor times the observed one."""
    table = cells.reshape(2, 2)
    shares = table.sum(axis=1)
    return table[:, 1] / shares * (shares + shares[::-1] * [untreated_factor, treated_factor])


@pytest.mark.parametrize(("target", "combine"), [(EFFECT, np.subtract), ("E[Y(X=1)] / E[Y(X=0)]", np.divide)])
def test_bounded_confounding(target, combine):
    model = iv.Model(CONFOUNDED, assume="bounded_confounding(X, Y, 1.5)")
    functions = [lambda cells, g=g: combine(*compute_risks(cells, g, 1 / g)[::-1]) for g in (1.5, 1 / 1.5)]
    result = model.bounds(target, to_frame(COUNTS, "XY"), counts="count")
    assert_matches_delta_method(result, functions, COUNTS.reshape(1, 4))


def test_monotone_selection():
    result = iv.Model(CONFOUNDED, assume="monotone_selection(X, Y)").bounds(
        EFFECT, to_frame(COUNTS, "XY"), counts="count"
    )
    functions = [lambda cells: -cells[0, 1] - cells[0, 2], lambda cells: np.diff(compute_risks(cells, 1, 1))[0]]
    assert_matches_delta_method(result, functions, COUNTS.reshape(1, 4))


def test_case_control_sample_with_a_range_of_prevalences():
    counts = np.array([[7000, 3000], [4500, 5500]])  # [y, x]
    sample = iv.Sample(to_frame(counts, "YX"), counts="count", given="Y")
    result = iv.Model("X -> Y", assume="0.05 <= P(Y=1) <= 0.2").bounds("P(Y=1 | X=1)", sample)
    functions = [lambda rates, p=p: p * rates[1, 1] / (rates[:, 1] @ [1 - p, p]) for p in (0.05, 0.2)]
    assert_matches_delta_method(result, functions, counts)


def test_sample_that_misses_the_model_has_a_normal_interval():
    model = iv.Model(CONFOUNDED, assume=["increasing(X, Y)", "monotone_selection(X, Y)"])
    result = model.bounds(EFFECT, to_frame(np.array([[690, 310], [700, 300]]), "XY"), counts="count")
    interval = result.conf_int(method="normal")
    assert (result.status, interval.method) == ("projected", "normal")
    assert interval.lower == pytest.approx(0, abs=1e-9)
    assert interval.upper == pytest.approx(-0.01 + 1.96 * np.sqrt(2 * 0.305 * 0.695 / 1000), abs=0.012)


def test_product_with_estimated_arm_shares_gets_a_box():
    model = iv.Model(f"Z -> {CONFOUNDED}", assume="monotone_selection(X, Y)")
    result = model.bounds(EFFECT, to_frame(np.array([COUNTS, COUNTS[::-1, ::-1]]) // 100, "ZXY"), counts="count")
    assert result.conf_int(method="normal").method != "normal"


@pytest.mark.parametrize("exposed_case_count", [81, 80], ids=["near tie", "exact tie"])
def test_limit_allows_for_a_distant_prevalence_that_is_nearly_optimal(exposed_case_count):
    counts = np.array([[12_000, 8_000], [200 - exposed_case_count, exposed_case_count]])  # [y, x]
    sample = iv.Sample(to_frame(counts, "YX"), counts="count", given="Y")
    interval = iv.Model("X -> Y", assume="0.01 <= P(Y=1) <= 0.6").bounds("P(X=1)", sample).conf_int(method="normal")
    exposures = counts[:, 1] / counts.sum(axis=1)
    estimate, margin = exposures @ [0.4, 0.6], compute_delta_margin(lambda rates: rates[:, 1] @ [0.4, 0.6], counts)
    assert interval.method == "normal"
    assert estimate - interval.lower == pytest.approx(margin, rel=0.15)
    assert interval.upper - estimate == pytest.approx(margin, rel=0.15)


def test_limit_allows_for_a_distant_conditional_mean_that_is_nearly_optimal():
    counts = np.array([[500, 5], [490, 5]])
    model = iv.Model(CONFOUNDED, assume="E[Y(X=0) | X=1] = E[Y(X=1) | X=0]")
    result = model.bounds(EFFECT, to_frame(counts, "XY"), counts="count")
    # The effect is p11 - p01 if the common mean is 0, and p00 - p10 if it is 1.
    assert tuple(result.pieces[0]) == pytest.approx((0, 0.01), abs=1e-9)
    margin = compute_delta_margin(lambda cells: cells[0, 0] - cells[0, 2], counts.reshape(1, 4))
    assert 0.01 - 1.3 * margin < result.conf_int(method="normal").lower < 0.01 - margin


def test_target_that_does_not_depend_on_the_prevalence_has_an_informative_interval():
    sample = iv.Sample(to_frame(np.array([[280, 120], [180, 220]]), "YX"), counts="count", given="Y")
    result = iv.Model("X -> Y", assume="0.01 <= P(Y=1) <= 0.6").bounds("P(X=1 | Y=1)", sample)
    interval, standard_error = result.conf_int(method="normal"), np.sqrt(0.55 * 0.45 / 400)
    for margin in (0.55 - interval.lower, interval.upper - 0.55):
        assert 1.96 < margin / standard_error < 4
