"""The default method closes small polynomial programs under a work limit, and districts keep their confounders."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import ivpoly as iv
from support.options import replace_options
from support.oracles import is_contained, to_frame
from support.simulate import generate_population, get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"
RANGES = ["0.7 <= P(W=1 | Y=1) <= 0.9", "0.9 <= P(W=0 | Y=0) <= 0.95"]
MISCLASSIFIED = iv.Model("X -> Y -> W", hidden={"Y": [0, 1]}, assume=RANGES)
FRAME = to_frame(np.array([[70, 30], [56, 44]]), "XW")


def solve_with_options(**options):
    return replace_options(MISCLASSIFIED, **options).bounds(EFFECT, FRAME, counts="count")


def test_error_rates_in_ranges_are_closed():
    result = MISCLASSIFIED.bounds(EFFECT, FRAME, counts="count")
    assert result.pieces == [pytest.approx((0.14 / 0.85, 0.14 / 0.6), abs=1e-4)]
    assert result.sharp
    assert "Both ends were proven by SCIP's search, which leaves no certificate." in result.notes
    assert result.verify()
    assert not replace(result, lower=-1.0, pieces=[(-1.0, result.upper)]).verify()


def test_work_limit_gives_valid_bounds_that_do_not_depend_on_the_clock():
    result = solve_with_options(default_work_limit=1)
    fast_clock = itertools.count(step=1000).__next__
    assert solve_with_options(default_work_limit=1, clock=fast_clock).pieces == result.pieces
    assert is_contained((0.14 / 0.85, 0.14 / 0.6), result.pieces)
    assert result.status == "ok"
    assert not result.sharp


def test_large_program_keeps_the_certified_linear_bounds():
    result = solve_with_options(max_default_variables=5)
    assert result.verify()
    assert 'method="global"' in result.notes[-1]


def test_endpoints_that_the_search_does_not_move_keep_their_certificates():
    model = iv.Model("X -> Y", hidden={"X": [0, 1]})
    result = model.bounds("P(Y(X=1)=1, X=0)", to_frame(np.array([60, 40]), "Y"), counts="count")
    assert result.pieces == [(0, 1)]
    assert result.sharp
    assert result.verify()


@pytest.mark.parametrize("seed", get_seeds(3))
def test_two_confounders_of_one_district_stay_independent(seed):
    population = generate_population(
        np.random.default_rng(seed), dict.fromkeys("ZXY", 2), [("X", "Y")], [("X", "Z"), ("Z", "Y")]
    )
    treated, untreated = (float(population.compute_mean(lambda unit, x=x: unit("Y", X=x))) for x in (1, 0))
    frechet_bounds = max(treated - untreated, 0), min(treated, 1 - untreated)
    model = iv.Model(population.graph)
    result = model.bounds("P(Y(X=1)=1, Y(X=0)=0)", population.to_frame(), counts="count", method="global")
    assert result.pieces == [pytest.approx(frechet_bounds, abs=2e-4)]
    assert result.sharp


@pytest.mark.parametrize("prevalence", [0.1, 1e-3, 1e-5, 1e-7])
def test_witness_must_fit_the_cases_of_a_rare_disease(prevalence):
    # Two independent tests among cases and controls identify the sensitivity as 0.8 at any prevalence.
    cells = to_frame(np.reshape([65, 17, 9, 9, 30, 12, 14, 44], (2, 2, 2)), "YVW")
    assume = ["P(V=1 | X=1) >= 0.5", f"P(Y=1) = {prevalence:.7f}"]
    model = iv.Model("X -> {Y V W}", hidden={"X": [0, 1]}, assume=assume)
    result = model.bounds("E[W(X=1)]", iv.Sample(cells, counts="count", given="Y"))
    assert result.lower <= 0.8 <= result.upper
    assert result.sharp == (prevalence == 0.1) == (result.upper - result.lower < 2e-4)


def test_selection_on_the_outcome_is_closed():
    selection = ["P(S=1 | Y=1) = 0.8", "0.1 <= P(S=1 | Y=0) <= 0.2"]
    counts = np.array([[60, 80], [30, 160]])
    sample = iv.Sample(to_frame(counts, "XY").assign(S=1), counts="count", given="S")
    result = iv.Model("X -> Y -> S; X <-> Y", levels={"S": [0, 1]}, assume=selection).bounds(EFFECT, sample)
    joints = [counts / [rate, 0.8] / (counts / [rate, 0.8]).sum() for rate in (0.1, 0.2)]
    lower_ends = [-joint[1, 0] - joint[0, 1] for joint in joints]
    assert result.pieces == [pytest.approx((min(lower_ends), max(lower_ends) + 1), abs=2e-4)]
