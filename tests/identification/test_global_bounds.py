"""`method="global"` against closed forms and exact populations."""

import itertools
import os
import signal

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from ivpoly.identification import global_bounds
from ivpoly.optimization.backends.scip import GlobalMinimizationResult
from support.options import replace_options
from support.oracles import is_contained, to_frame
from support.simulate import generate_population, generate_query, generate_true_limit, get_seeds

BINARY = {"X": [0, 1]}
TWO_TESTS = iv.Model("A -> X -> {Y W}", hidden=BINARY, assume=["E[Y(X=1)] >= 0.5", "E[Y(X=0)] <= 0.5"])


def build_two_test_counts(prevalences, y=(0.1, 0.8), w=(0.2, 0.9)):
    """Return counts [a, y, w] of 10,000 units an arm. `y` and `w` hold each test's positive rate at each X."""
    x, y, w = (np.stack([1 - np.array(p), p], axis=1) for p in (prevalences, y, w))
    return np.einsum("ax,xy,xw->ayw", x, y, w) * 10_000


def compute_global_bounds(model, target, counts, names="AYW", **options):
    frame = counts if isinstance(counts, pd.DataFrame) else to_frame(counts, names)
    return model.bounds(target, frame, counts="count", method="global", **options)


def assert_tight_outer_bounds(result, lower, upper):
    assert result.status == "ok"
    assert lower - 3e-4 * max(1, abs(lower)) <= result.lower <= lower + 1e-12
    assert upper - 1e-12 <= result.upper <= upper + 3e-4 * max(1, abs(upper))


@pytest.mark.parametrize("seed", get_seeds(8))
def test_global_bounds_match_binary_chain(seed):
    rng = np.random.default_rng([1, seed])
    arms = 2 + seed % 2
    rates, weights = rng.permutation(np.linspace(0, 1, 11))[:arms], rng.dirichlet(np.full(arms, 3))
    pieces = iv.chain_bounds(rates, weights)
    # X(A=A) is X, in a form that the closed form does not recognise.
    counts = np.stack([1 - rates, rates], axis=1) * weights[:, None]
    result = compute_global_bounds(iv.Model("A -> X -> Y", hidden=BINARY), "E[X(A=A)]", counts, "AY")
    assert result.sharp
    assert "SCIP's search" in result.explain()
    assert_tight_outer_bounds(result, pieces[0][0], pieces[-1][1])


@pytest.mark.parametrize("arm_size", [10**3, 10**4, 10**5, 10**6, 10**7, 10**8, 10**10])
@pytest.mark.parametrize("rare_level", [0, 1])
def test_rare_events_are_sharp_only_at_the_closed_form(arm_size, rare_level):
    counts = np.array([[arm_size - 10, 10], [arm_size - 30, 30]])[:, :: 1 if rare_level else -1]
    model = iv.Model("A -> X -> Y", hidden=BINARY, assume=["increasing(X, Y)"])
    result = compute_global_bounds(model, f"P(X(A=A) = {rare_level})", counts, "AY")
    lower, upper = 10 / (arm_size - 10), 2 / 3
    assert result.status == "ok"
    assert result.lower <= lower
    assert upper <= result.upper
    assert not result.attained[1] > upper + 1e-4
    assert result.sharp == (result.upper <= upper + 1e-4)
    assert result.sharp or arm_size > 10**4


@pytest.mark.parametrize("method", ["auto", "global"])
@pytest.mark.parametrize("exponent", [8, 9, 10, 11])
def test_conditional_limit_just_below_the_observed_probability_is_slack(exponent, method):
    model = iv.Model("A -> B -> C; A <-> B", hidden={"A": [0, 1]}, assume=[f"P(C=1 | B=1) >= {1 - 10.0**-exponent}"])
    frame = to_frame(np.array([[46, 17], [0, 37]]), "BC")
    result = model.bounds("E[C(B=1) - C(B=0)]", frame, counts="count", method=method)
    assert_tight_outer_bounds(result, 46 / 63, 46 / 63)


def test_binary_chain_gap_is_kept_and_assumption_removes_piece():
    counts, pieces = np.array([[95, 5], [95, 5], [5, 95]]), iv.chain_bounds([0.05, 0.05, 0.95], [1 / 3] * 3)
    assert len(pieces) == 2
    both = compute_global_bounds(iv.Model("A -> X -> Y", hidden=BINARY, assume=["E[X] <= 0.99"]), "E[X]", counts, "AY")
    assert np.allclose(both.pieces, pieces, atol=1e-4)
    one = compute_global_bounds(
        iv.Model("A -> X -> Y", hidden=BINARY, assume=["increasing(X, Y)"]), "E[X]", counts, "AY"
    )
    assert len(one.pieces) == 1
    assert_tight_outer_bounds(one, *pieces[0])


@pytest.mark.parametrize(
    ("target", "truth"),
    [
        ("P(X=1)", 0.35),
        ("1000 * P(X=1) - 50", 300),
        ("P(W=1 | X=1)", 0.9),
        ("P(X=1 | Y=1, W=0)", 0.35 * 0.08 / (0.35 * 0.08 + 0.65 * 0.08)),
        ("E[X(A=1)] / E[X(A=0)]", 6),
        ("1 / E[X(A=0) - X(A=1)]", -2),
        ("P(W=1 | X=1) - P(W=1 | X=0)", 0.7),
    ],
)
def test_two_tests_identify_their_parameters(target, truth):
    result = compute_global_bounds(TWO_TESTS, target, build_two_test_counts([0.1, 0.6]))
    assert_tight_outer_bounds(result, truth, truth)
    assert result.sharp
    assert np.allclose(result.attained, truth, rtol=3e-4, atol=3e-4)


@pytest.mark.parametrize("prevalences", [(0, 1), (0, 0.5), (0.25, 1)])
@pytest.mark.parametrize(("y", "w"), [((0, 1), (0, 1)), ((0, 0.75), (0.25, 1)), ((0, 1), (0.5, 0.5))])
def test_degenerate_tests_contain_true_value(prevalences, y, w):
    result = compute_global_bounds(TWO_TESTS, "P(X=1)", build_two_test_counts(prevalences, y, w), time_limit=1)
    assert result.lower - 1e-12 <= np.mean(prevalences) <= result.upper + 1e-12


@pytest.mark.parametrize("seed", get_seeds(12))
def test_degenerate_populations_with_binding_assumptions_contain_true_value(seed):
    rng = np.random.default_rng([2, seed])
    directed_edges, bidirected_edges = [("A", "B"), ("B", "C"), ("B", "D")], [[], [("C", "D")], [("B", "C")]][seed % 3]
    styles = ["monotone", "copy", "rare", "fixed"]
    population = generate_population(
        rng, dict.fromkeys("ABCD", 2), directed_edges, bidirected_edges, hidden=["B"], styles=styles
    )
    query, assume = (
        generate_query(rng, population),
        filter(None, (generate_true_limit(rng, population) for _ in range(2))),
    )
    result = compute_global_bounds(
        iv.Model(**population.get_model_arguments(), assume=assume), query.text, population.to_frame(), time_limit=0.5
    )
    assert is_contained([float(query.compute_true_value(population))] * 2, result.pieces, tolerance=1e-9)


def test_cross_world_target_in_unconfounded_chain():
    # Y(X=1) > Y(X=0) when M and Y both increase or both decrease. The probability of a decrease is free.
    m, y = np.array([[0.7, 0.3], [0.2, 0.8]]), np.array([[0.6, 0.4], [0.3, 0.7]])
    vertex_values = [(0.5 + a) * (0.3 + b) + a * b for a, b in itertools.product((0, 0.2), (0, 0.3))]
    result = compute_global_bounds(iv.Model("X -> M -> Y"), "P(Y(X=1) > Y(X=0))", np.einsum("xm,my->xmy", m, y), "XMY")
    assert result.sharp
    assert_tight_outer_bounds(result, min(vertex_values), max(vertex_values))


def test_conditionals_with_different_conditions():
    model = iv.Model("X -> Y; X <-> Y", hidden=BINARY, assume=["0.4 <= P(X=1) <= 0.6"])
    counts, target = np.array([70, 30]), "P(Y=1 | X=1) - P(Y=1 | X=0)"
    with pytest.raises(iv.IvpolyError, match="global"):
        model.bounds(target, to_frame(counts, "Y"), counts="count", method="linear")
    result = model.bounds(target, to_frame(counts, "Y"), counts="count")
    assert result.sharp
    assert_tight_outer_bounds(result, -0.3 / 0.4, 0.3 / 0.4)


def test_sample_that_misses_the_equations_is_projected():
    cells = build_two_test_counts([0.1, 0.6, 0.35]).reshape(3, 4) / 10_000
    counts = np.random.default_rng(3).multinomial(5000, cells).reshape(3, 2, 2)
    result = compute_global_bounds(TWO_TESTS, "E[X(A=1)]", counts)
    assert result.status == "projected"
    assert 0.54 < result.lower <= result.upper < 0.66
    assert not result.sharp
    interval = result.conf_int(method="exact")
    assert 0.45 < interval.lower < 0.6 < interval.upper < 0.75


def test_violated_conditional_independence_gives_empty_interval():
    counts = np.array([[[9, 0], [0, 1]], [[1, 0], [0, 9]], [[1, 4], [4, 1]]]) * 1000
    assert compute_global_bounds(TWO_TESTS, "E[X(A=1)]", counts).conf_int(method="exact").empty


def test_each_stratum_has_its_own_error_rates():
    counts = np.stack([build_two_test_counts([0.1, 0.6]), build_two_test_counts([0.2, 0.9], y=(0.3, 0.9))])
    result = compute_global_bounds(TWO_TESTS, "P(X=1)", counts, "SAYW", strata="S")
    assert_tight_outer_bounds(result, 0.45, 0.45)
    assert_tight_outer_bounds(result.strata[1], 0.55, 0.55)


def test_missing_values_widen_the_bounds_around_the_truth():
    frame = to_frame(build_two_test_counts([0.1, 0.6]), "AYW")
    incomplete_rows = frame.query("W == 1").assign(count=lambda rows: rows["count"] * 0.05)
    frame.loc[incomplete_rows.index, "count"] -= incomplete_rows["count"]
    result = compute_global_bounds(
        TWO_TESTS, "P(X=1)", pd.concat([frame, incomplete_rows.assign(W=np.nan)]), missing="bound"
    )
    assert 0.25 < result.lower < 0.35 - 0.005
    assert 0.35 <= result.upper < 0.45


@pytest.mark.parametrize(
    ("model", "prevalences"),
    [
        (iv.Model("A -> X -> {Y W}; X <-> Y; Y <-> W; W <-> X", hidden=BINARY), [0.1, 0.6]),
        # With three levels of A, the slack needs a violation indicator, which joins the districts of X and Y.
        (iv.Model("A -> X -> {Y W}", hidden=BINARY, assume=["increasing(A, Y, 0.1)"]), [0.1, 0.35, 0.6]),
    ],
)
def test_district_that_is_no_sunflower_is_not_sharp(model, prevalences):
    result = compute_global_bounds(model, "P(X=1)", build_two_test_counts(prevalences), time_limit=1)
    assert result.lower <= 0.35 <= result.upper
    assert not result.sharp
    assert any("one unrecorded cause" in note for note in result.notes)


def test_slack_with_a_binary_cause_keeps_districts_independent():
    model = iv.Model("A -> X -> {Y W}", hidden=BINARY, assume=["increasing(A, Y, 0.1)"])
    # Two tests identify P(X=1) = 0.35 up to swapping the levels of X.
    assert_tight_outer_bounds(compute_global_bounds(model, "P(X=1)", build_two_test_counts([0.1, 0.6])), 0.35, 0.65)


def test_relaxed_model_imposes_no_independence():
    result = compute_global_bounds(TWO_TESTS.relaxed(), "P(X=1)", build_two_test_counts([0.1, 0.6]))
    assert result.upper - result.lower > 0.5


def test_default_timeout_returns_valid_bounds():
    result = compute_global_bounds(
        replace_options(TWO_TESTS, global_timeout_seconds=1e-9), "P(X=1)", build_two_test_counts([0.1, 0.6])
    )
    assert result.status == "time_limit"
    assert not result.sharp
    assert result.lower < 0.35 < result.upper


def test_size_limit_returns_linear_bounds_with_note():
    model = iv.Model("A -> X -> Y; X <-> Y; Y -> W", hidden={"Y": range(4)})
    result = compute_global_bounds(model, "E[Y(X=1)]", np.ones((5, 5, 2), int), "AXW")
    assert (result.status, result.sharp, result.lower, result.upper) == ("ok", False, 0, 3)
    assert "These are the linear bounds" in result.notes[-1]


def raise_solver_error(minimize, *arguments, **options):
    raise iv.SolverError("a numerical failure")


def report_infeasible_with_presolve(minimize, *arguments, **options):
    return GlobalMinimizationResult(np.inf, None, True) if options["presolve"] else minimize(*arguments, **options)


def report_invalid_bound(minimize, *arguments, **options):
    result = minimize(*arguments, **options)
    return GlobalMinimizationResult(result.bound + 0.1, result.point, True)


@pytest.mark.parametrize("fault", [raise_solver_error, report_infeasible_with_presolve, report_invalid_bound])
def test_solver_fault_does_not_exclude_true_value(monkeypatch, fault):
    minimize = global_bounds.minimize_globally
    monkeypatch.setattr(
        global_bounds, "minimize_globally", lambda *arguments, **options: fault(minimize, *arguments, **options)
    )
    result = compute_global_bounds(TWO_TESTS, "P(X=1)", build_two_test_counts([0.1, 0.6]))
    assert result.lower <= 0.35 <= result.upper
    assert not result.sharp


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_inside_scip_is_a_keyboard_interrupt(monkeypatch):
    import pyscipopt

    class InterruptedModel(pyscipopt.Model):
        def optimize(self):
            self.attachEventHandlerCallback(
                lambda *_: signal.raise_signal(signal.SIGINT), [pyscipopt.SCIP_EVENTTYPE.NODEFOCUSED]
            )
            super().optimize()

    monkeypatch.setattr(pyscipopt, "Model", InterruptedModel)
    with pytest.raises(KeyboardInterrupt):
        compute_global_bounds(TWO_TESTS, "P(X=1)", build_two_test_counts([0.1, 0.6]))
