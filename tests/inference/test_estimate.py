"""Samples that miss the model get the bounds of the maximum-likelihood table, unless a test rejects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import binom

import ivpoly as iv
from ivpoly.compiler.assembly import build_range_problem
from ivpoly.core.context import DEFAULT_CONTEXT
from ivpoly.identification import small_arms
from ivpoly.identification.maximum_likelihood import fit_table
from support.options import replace_options
from support.oracles import compute_balke_pearl_bounds, get_endpoints, to_frame
from support.simulate import get_seeds

TRIAL, EFFECT = "Z -> X -> Y; X <-> Y", "E[Y(X=1) - Y(X=0)]"
BINARY_LEVELS = dict.fromkeys("ZXY", (0, 1))
NO_DEFIERS = iv.Model(TRIAL, levels=BINARY_LEVELS, assume="increasing(Z, X)")
NEAR_COUNTS = np.array([54, 16, 20, 10, 10, 49, 21, 20]).reshape(2, 2, 2)
# No complier has Y(X=1) = 0, so the population is on the boundary of the model without defiers.
BOUNDARY_PROBABILITIES = np.array([[0.5, 0.2, 0.2, 0.1], [0.4, 0.1, 0.2, 0.3]])


def compute_bounds(model, counts, names="ZXY", target=EFFECT, **options):
    return model.bounds(target, to_frame(counts, names), counts="count", **options)


def build_monotone_types(arm_count):
    """Return the indicator matrix [cell, type] of the types without defiers, and each type's effect."""
    types = list(product(range(arm_count + 1), (0, 1), (0, 1)))
    matrix = np.zeros((arm_count, 2, 2, len(types)))
    for (index, (threshold, *outcomes)), arm in product(enumerate(types), range(arm_count)):
        matrix[arm, int(arm >= threshold), outcomes[arm >= threshold], index] = 1
    return matrix.reshape(-1, len(types)), np.array([y1 - y0 for _, y0, y1 in types])


def fit_by_em(matrix, counts, iteration_count=4000):
    """Return the cell probabilities of the maximum-likelihood mixture of the columns of `matrix`."""
    weights = np.full(matrix.shape[1], 1 / matrix.shape[1])
    for _ in range(iteration_count):
        weights *= (counts / np.maximum(matrix @ weights, 1e-300)) @ matrix / counts.sum()
    return matrix @ weights


def compute_em_bounds(counts):
    """Return the bounds without defiers over all maximisers of the likelihood."""
    (matrix, effects), flat_counts = build_monotone_types(len(counts)), counts.ravel()
    rows = np.vstack([matrix[flat_counts > 0], np.ones(len(effects))])
    values = np.append(fit_by_em(matrix, flat_counts)[flat_counts > 0], 1)
    return tuple(sign * linprog(sign * effects, A_eq=rows, b_eq=values).fun for sign in (1, -1))


def draw_uninformative_counts(seed, arm_count, arm_size):
    return np.random.default_rng(seed).multinomial(arm_size, [0.55, 0.1, 0.25, 0.1], arm_count).reshape(-1, 2, 2)


@pytest.mark.parametrize("arm_size", [6, 300])
@pytest.mark.parametrize("seed", get_seeds(6))
def test_projected_bounds_match_em(seed, arm_size, monkeypatch):
    if arm_size == 6:  # Without margins, this tests the fit of tables with empty cells.
        monkeypatch.setattr(small_arms, "MAX_MARGIN", np.inf)
    counts = draw_uninformative_counts(seed, 3 + seed % 2, arm_size)
    result = compute_bounds(iv.Model(TRIAL, levels={"X": (0, 1), "Y": (0, 1)}, assume="increasing(Z, X)"), counts)
    assert result.status == "projected"
    assert not result.sharp
    assert get_endpoints(result) == pytest.approx(compute_em_bounds(counts), abs=1e-3)
    assert result.verify()


def test_generated_columns_give_the_same_projection():
    model, counts = iv.Model(TRIAL, assume="increasing(Z, X)"), draw_uninformative_counts(0, 4, 300)
    result = compute_bounds(replace_options(model, max_enumerated_types=1), counts)
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx(compute_em_bounds(counts), abs=1e-3)


def test_projected_strata_average_their_own_projections():
    counts = np.array([draw_uninformative_counts(seed, 2, 30 + 10 * seed) for seed in range(6)])
    result = compute_bounds(NO_DEFIERS, counts, "SZXY", strata="S")
    expected = np.average([*map(compute_em_bounds, counts)], axis=0, weights=counts.sum(axis=(1, 2, 3)))
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx(expected, abs=1e-3)
    assert set(result.to_frame()["status"]) <= {"ok", "projected"}


def test_missing_values_enter_the_likelihood_as_a_cell():
    # At most 0.3 may have Y=1. The 35 such units are fitted at 0.3, and the other two cells share 0.7 as 45 to 20.
    frame = pd.DataFrame({"Y": [0, 1, None], "count": [45, 35, 20]})
    result = iv.Model("Y", assume="E[Y] <= 0.3").bounds("E[Y]", frame, counts="count", missing="bound")
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx((0.3, 0.3))


def test_empty_cell_may_take_probability_in_the_fit():
    model = iv.Model("Y", levels={"Y": range(4)}, assume="P(Y >= 2) >= 0.1")
    result = compute_bounds(model, np.array([5, 5, 0, 0]), "Y", "E[Y]")
    assert get_endpoints(result) == pytest.approx((0.45 + 0.2, 0.45 + 0.3), abs=1e-4)


def test_monotone_selection_pools_adjacent_violators():
    assume = [f"E[Y(X={x}) | X={k + 1}] >= E[Y(X={x}) | X={k}]" for x in range(3) for k in range(2)]
    model = iv.Model("X -> Y; X <-> Y", assume=["increasing(X, Y)", *assume])
    counts = np.array([[80, 20], [26, 24], [87, 63]])  # The risks 0.48 and 0.42 pool to 0.435.
    result = compute_bounds(model, counts, "XY", "E[Y(X=2) - Y(X=0)]")
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx((0, 0.435 - 0.2), abs=1e-4)


@pytest.mark.parametrize(("arm_size", "tolerance"), [(10**3, 0.08), (10**5, 0.008), (10**9, 0.0001)])
def test_projected_bounds_converge_on_the_boundary(arm_size, tolerance):
    rng, expected = np.random.default_rng(0), compute_balke_pearl_bounds(BOUNDARY_PROBABILITIES.reshape(2, 2, 2))
    samples = rng.multinomial(arm_size, BOUNDARY_PROBABILITIES, (10, 2)).reshape(-1, 2, 2, 2)
    results = [compute_bounds(NO_DEFIERS, counts) for counts in samples]
    assert {result.status for result in results} == {"ok", "projected"}
    assert abs(np.array([*map(get_endpoints, results)]) - expected).max() < tolerance


def test_true_model_is_almost_never_incompatible():
    # Every inequality binds, since the instrument has no effect.
    seeds = get_seeds(100)
    statuses = [compute_bounds(NO_DEFIERS, draw_uninformative_counts(seed, 2, 100)).status for seed in seeds]
    assert statuses.count("projected") > len(seeds) / 2
    assert statuses.count("incompatible") <= binom.ppf(0.99, len(seeds), 0.001)


def test_report_names_the_inequality_and_the_pvalue():
    near, far = (compute_bounds(iv.Model(TRIAL), NEAR_COUNTS * factor) for factor in (1, 1000))
    assert (near.status, far.status) == ("projected", "incompatible")
    assert np.isnan(far.lower)
    assert near.misfit == pytest.approx(far.misfit)
    for result in (near, far):
        assert "p-value" in repr(result)
        assert "P(X=0, Y=0 | Z=0)" in " ".join(repr(result).split())
    assert "(projected)" in repr(near)
    assert "(projected)" in repr(iv.compare({"near": near}))
    assert "fitted table" in near.explain()


def test_rejected_equality_keeps_the_numbers_and_is_named_everywhere():
    counts = np.array([800, 200, 400, 600, 500, 500, 100, 900]).reshape(2, 2, 2)
    model, target = iv.Model("Z -> X -> Y"), f"cost * {EFFECT}"
    result = compute_bounds(model, counts, target=target, params={"cost": 1})
    assert (result.status, result.sharp) == ("rejected", False)
    assert get_endpoints(result) == pytest.approx((0.4, 0.4))
    (equality,) = result.rejected_equalities
    assert "independent" in equality
    comparison = iv.compare({"chain": result})
    sweep = model.sweep(target, to_frame(counts, "ZXY"), counts="count", params={"cost": [1, 2]})
    for report in (result, comparison, sweep):
        assert equality in " ".join(repr(report).split())
        assert set(report.to_frame()["rejected_equalities"]) == {equality}
        assert any(equality in " ".join(text.get_text().split()) for text in report.plot().texts)


def test_equality_that_holds_in_the_population_sets_no_status():
    counts = np.array([805, 195, 196, 304, 395, 105, 404, 596]).reshape(2, 2, 2)
    result = compute_bounds(iv.Model("Z -> X -> Y"), counts)
    assert (result.status, result.rejected_equalities) == ("ok", ())


def test_witness_of_projected_bounds_attains_them():
    result = compute_bounds(iv.Model(TRIAL), NEAR_COUNTS)
    witness = result.witness("upper")
    assert witness["share"] @ (witness["Y(X=1)"] - witness["Y(X=0)"]) == pytest.approx(result.upper)


def test_unit_in_an_impossible_cell_is_incompatible():
    result = compute_bounds(iv.Model(TRIAL, assume="X(Z=0) = 0"), np.array([[[50, 49], [1, 0]], [[20, 20], [30, 30]]]))
    assert result.status == "incompatible"
    assert "X(Z=0) = 0" in repr(result) or "Z=0, X=1, Y=0" in repr(result)


@pytest.mark.parametrize(("excess", "status"), [(0.001, "projected"), (0.01, "incompatible")])
def test_probabilities_are_projected_only_within_rounding(excess, status):
    probabilities = np.array([[0.531, 0.169, 0.2, 0.1], [0.131 - excess, 0.469 + excess, 0.2, 0.2]])
    assert compute_bounds(iv.Model(TRIAL), probabilities.reshape(2, 2, 2)).status == status


def test_target_that_is_undefined_at_the_fit_gets_the_range_of_the_assumptions():
    counts = np.array([[[30, 20], [30, 20]], [[32, 22], [28, 18]]])  # The fit has no compliers.
    result = compute_bounds(NO_DEFIERS, counts, target="E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]")
    assert (result.status, result.lower, result.upper) == ("projected", -1, 1)


@pytest.mark.parametrize(("arm_sizes", "status"), [((5100, 4900), "projected"), ((6000, 4000), "incompatible")])
def test_assumption_on_arm_sizes_alone(arm_sizes, status):
    counts = np.round(np.array([[0.6, 0.4], [0.4, 0.6]]) * np.array(arm_sizes)[:, None])
    result = compute_bounds(iv.Model("Z -> Y", assume="P(Z=1) >= 0.5"), counts, "ZY", "E[Y(Z=1) - Y(Z=0)]")
    assert result.status == status
    assert status == "incompatible" or get_endpoints(result) == pytest.approx((0.2, 0.2))


@pytest.mark.parametrize(("factor", "status"), [(1, "projected"), (10**4, "incompatible")])
def test_assumption_against_the_binary_chain(factor, status):
    # The chain allows P(X=1) in [0.156, 0.3] or [0.7, 0.844].
    model = iv.Model("A -> X -> Y", hidden={"X": [0, 1]}, assume="0.31 <= E[X] <= 0.6")
    result = compute_bounds(model, np.array([[720, 80], [40, 160]]) * factor, "AY", "E[X]")
    assert result.status == status
    assert status == "incompatible" or get_endpoints(result) == pytest.approx((0.31, 0.31))


def test_shared_margin_of_two_samples_is_pooled():
    samples = [iv.Sample(to_frame(np.array(counts), "Y")) for counts in ([70, 30], [190, 110])]
    result = iv.Model("Y").bounds("E[Y]", samples, counts="count")
    assert result.status == "ok"
    assert get_endpoints(result) == pytest.approx((0.35, 0.35), abs=1e-4)


def test_rate_below_the_false_positive_rate_gives_a_prevalence_of_zero():
    validation = iv.Sample(to_frame(np.array([[390, 10], [20, 100]]), "DT"), given="D")
    samples = [iv.Sample(to_frame(np.array([980, 20]), "T")), validation]
    model = iv.Model("D -> T")
    prevalence, false_positive_rate = (model.bounds(t, samples, counts="count") for t in ("P(D=1)", "P(T=1 | D=0)"))
    assert prevalence.status == "projected"
    assert get_endpoints(prevalence) == pytest.approx((0, 0), abs=1e-9)
    assert get_endpoints(false_positive_rate) == pytest.approx((30 / 1400, 30 / 1400), abs=1e-5)


def test_case_control_sample_with_a_constraint_matches_direct_maximization():
    # Cases are exposed less often than controls, so the constraint pools the two rates at 0.375.
    sample = iv.Sample(to_frame(np.array([[60, 65], [40, 35]]), "XY"), given="Y")
    model = iv.Model("X -> Y", assume=["P(Y=1) = 0.1", "P(X=1 | Y=1) >= P(X=1 | Y=0)"])
    result = model.bounds("P(X=1)", sample, counts="count")
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx((0.375, 0.375), abs=1e-3)


def test_weights_give_the_fit_of_the_weighted_table():
    cells = to_frame(NEAR_COUNTS, "ZXY")
    units = cells.loc[cells.index.repeat(cells["count"])].reset_index(drop=True)
    units["weight"] = np.where(units["X"] == 1, 0.75, 1.0)
    result = iv.Model(TRIAL).bounds(EFFECT, units.drop(columns="count"), weights="weight")
    expected = compute_bounds(iv.Model(TRIAL), NEAR_COUNTS * np.array([4, 3])[:, None])
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx(get_endpoints(expected), abs=1e-4)


def test_interrupted_fit_gives_valid_bounds():
    model, counts = iv.Model(TRIAL, assume="increasing(Z, X)"), draw_uninformative_counts(0, 4, 300)
    lower, upper = compute_em_bounds(counts)
    for tick_count in (10, 30, 100, 300):
        clock = iter(range(10**9)).__next__
        result = compute_bounds(
            replace_options(model, max_enumerated_types=1, clock=clock), counts, time_limit=tick_count
        )
        assert result.lower - 1e-3 <= lower <= upper <= result.upper + 1e-3
        assert not result.sharp


def test_breakdown_among_projected_points_warns():
    model = iv.Model("X -> Y", hidden={"X": [0, 1]}, assume=["X = Y", "E[X] >= minimum"])
    grid = {"minimum": [0.2, 0.31, 0.33]}
    sweep = model.sweep("E[X]", to_frame(np.array([700, 300]), "Y"), counts="count", params=grid)
    assert sweep.to_frame()["status"].tolist() == ["ok", "projected", "projected"]
    with pytest.warns(UserWarning, match="among projected points"):
        assert sweep.breakdown(0.32) == pytest.approx(0.32)
    assert sweep.frontier(0.32, along="minimum")["status"].tolist() == ["projected"]
    assert "projected" in [text.get_text() for text in sweep.plot().get_legend().get_texts()]


@pytest.mark.parametrize(("target", "minimum"), [(EFFECT, 0), ("E[Y(X=1)] / E[Y(X=0)]", 1)])
@pytest.mark.parametrize(("graph", "strata"), [(TRIAL, "S"), (f"{TRIAL}; S -> {{Z X Y}}", ())])
def test_interval_stays_within_the_range_of_the_assumptions(graph, strata, target, minimum):
    counts = np.array([draw_uninformative_counts(seed, 2, 20) for seed in range(20)])
    model = replace_options(iv.Model(graph, assume="increasing(X, Y)"), betting_split_count=2)
    result = compute_bounds(model, counts, "SZXY", target, strata=strata)
    for method in ("auto", "kl", "exact"):
        assert result.conf_int(method=method).lower == pytest.approx(minimum, abs=1e-9), method


def format_report(report):
    return " ".join(repr(report).split())


def draw_many_arm_counts():
    """Return counts [z, x, y] of a valid instrument with 4 large arms and 20 arms of 3 units."""
    arm_sizes = [5000] * 4 + [3] * 20
    return np.random.default_rng(0).multinomial(arm_sizes, [0.45, 0.15, 0.25, 0.15]).reshape(-1, 2, 2)


def test_fit_with_many_small_arms_satisfies_the_optimality_condition():
    counts = draw_many_arm_counts()
    instance = compute_bounds(iv.Model(TRIAL), counts)._problem.build_instance({})
    table = fit_table(instance, build_range_problem(instance).linear_program, DEFAULT_CONTEXT)
    scores = counts / np.maximum(table.probabilities.reshape(counts.shape), 1e-300)
    # The log-likelihood is concave, so the best type's score less the number of units bounds its suboptimality.
    best_score = max(np.maximum(scores[:, 0, y0], scores[:, 1, y1]).sum() for y0, y1 in product((0, 1), repeat=2))
    assert best_score - counts.sum() == pytest.approx(0, abs=0.01)


def test_report_on_small_arms_counts_them_and_names_one_inequality():
    result = compute_bounds(iv.Model(TRIAL), draw_many_arm_counts())
    assert result.status == "projected"
    assert any("small arm (20 in all)" in note for note in result.notes)
    assert 2 <= format_report(result).count("P(X=") <= 4
    assert not any("small arm" in note for note in compute_bounds(iv.Model(TRIAL), NEAR_COUNTS).notes)


@pytest.mark.parametrize(("counts", "status"), [([197, 3], "projected"), ([19700, 300], "incompatible")])
def test_sample_beside_a_table_of_probabilities_keeps_its_sampling_error(counts, status):
    rates = iv.Sample(to_frame(np.array([[0.97, 0.03], [0.1, 0.9]]), "DT"), counts="count", given="D")
    result = iv.Model("D -> T").bounds("P(D=1)", [iv.Sample(to_frame(np.array(counts), "T"), counts="count"), rates])
    assert result.status == status
    assert "chance and rounding" in format_report(result)


def test_samples_that_disagree_do_not_hide_a_violated_inequality():
    defier_counts = np.array([[150, 50, 600, 200], [600, 200, 150, 50]]).reshape(2, 2, 2)
    samples = [iv.Sample(to_frame(each, "ZXY"), counts="count") for each in (defier_counts, defier_counts[:, :, ::-1])]
    assert NO_DEFIERS.bounds(EFFECT, samples).status == "incompatible"
    check = NO_DEFIERS.check(samples)
    assert check.to_frame()["rejected"].all()
    assert check.assumptions == ("increasing(Z, X)",)


def test_sample_that_rejects_an_assumption_by_itself_is_incompatible_beside_another():
    model = iv.Model(TRIAL, levels=BINARY_LEVELS, assume="increasing(Z, X)")
    first = np.array([[700, 100, 100, 100], [400, 100, 100, 400]]).reshape(2, 2, 2)
    margin = iv.Sample(to_frame(np.array([[1000, 9000], [9000, 1000]]), "ZX"), counts="count")
    assert model.bounds(EFFECT, [iv.Sample(to_frame(first, "ZXY"), counts="count"), margin]).status == "incompatible"


def test_inequality_that_a_rejected_equality_masks_is_not_attributed_to_chance():
    model = iv.Model(TRIAL, levels=BINARY_LEVELS, assume=["increasing(Z, X)", "increasing(X, Y)"])
    # Two samples disagree on the effect of Z on X, and both put it below the third sample's effect of Z on Y.
    margins = [("ZX", [[500, 500], [400, 600]]), ("ZX", [[700, 300], [100, 900]]), ("ZY", [[900, 100], [100, 900]])]
    samples = [iv.Sample(to_frame(np.array(counts), names), counts="count") for names, counts in margins]
    result = model.bounds(EFFECT, samples)
    assert (result.status, result.projected) == ("rejected", True)
    assert "chance" not in format_report(result)
    assert any("rejected equality" in text for text in model.check(samples).untested)


def test_report_on_an_empty_interval_has_a_consistent_pvalue():
    # The chain allows a prevalence of 0.156 to 0.3, or of 0.7 to 0.844.
    model = iv.Model("A -> X -> Y", hidden={"X": [0, 1]}, assume="abs(P(X=1) - 0.5) <= 0.05")
    result = compute_bounds(model, np.array([[36000, 4000], [2000, 8000]]), "AY", "P(X=1)")
    assert result.status == "incompatible"
    assert "p-value at most 0.001" in format_report(result)


@pytest.mark.parametrize(
    ("assumption", "is_rejected"),
    [("increasing(X, Y)", True), ("Y(X=1) >= Y(X=0)", True), ("decreasing(X, Y)", False), ("Y(X=0) >= Y(X=1)", False)],
)
def test_check_and_bounds_agree_on_monotonicity_through_a_mediator(assumption, is_rejected):
    counts = 2 * np.array([[[200, 600], [150, 50]], [[50, 150], [600, 200]]])  # The front door gives the effect -0.3.
    model = iv.Model("X -> M -> Y; X <-> Y", assume=assumption)
    check = model.check(to_frame(counts, "XMY"), counts="count")
    assert check.rejected == is_rejected
    assert check.untested
    assert compute_bounds(model, counts, "XMY").status == ("incompatible" if is_rejected else "ok")


def test_sweep_with_a_rejected_equality_marks_its_projected_points():
    counts = np.array([800, 200, 400, 600, 500, 500, 100, 900]).reshape(2, 2, 2)  # The fitted effect is 0.4.
    model = iv.Model("Z -> X -> Y", assume="P(X(Z=1) = 1) >= minimum")
    sweep = model.sweep(EFFECT, to_frame(counts, "ZXY"), counts="count", params={"minimum": [0.4, 0.505, 0.51]})
    frame = sweep.to_frame()
    assert frame["status"].tolist() == ["rejected"] * 3
    assert frame["projected"].tolist() == [False, True, True]
    assert "2 of the rejected points" in format_report(sweep)
    assert "projected" in [text.get_text() for text in sweep.plot().get_legend().get_texts()]


def test_box_that_contains_the_fit_agrees_with_the_envelopes():
    model = iv.Model("X -> Y; X <-> Y", assume=["increasing(X, Y)", "monotone_selection(X, Y)"])
    results = [compute_bounds(model, np.array([[68, 32], [72, 28]]) * factor, "XY") for factor in (1, 1000)]
    assert [result.status for result in results] == ["projected", "incompatible"]


def test_level_is_divided_among_the_patterns_of_missing_values():
    frame = to_frame(NEAR_COUNTS * 30, "ZXY")
    complete, bounded = (iv.Model(TRIAL).check(frame, counts="count", **each) for each in ({}, {"missing": "bound"}))
    # Only missing values of Z would change the program, and the pattern without them has the weight 0.9.
    assert complete.pvalue < 0.5
    assert bounded.pvalue == pytest.approx(complete.pvalue / 0.9)
