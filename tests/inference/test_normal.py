"""The normal interval agrees with Taylor linearisation where that is valid, and covers where it is not."""

from math import inf

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import ivpoly as iv
from ivpoly.data.design_reader import DesignColumns
from ivpoly.data.reader import read_source
from ivpoly.data.schema import TableSchema
from ivpoly.inference.cross_fitting import CrossFitter
from ivpoly.inference.dual_search import DualSearch
from ivpoly.inference.sandwich import SandwichEstimator
from support.coverage import COMPLIER_EFFECT, RISK_RATIO, TRIAL_COUNTS
from support.oracles import to_frame
from support.simulate import get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"
TRIAL = "Z -> X -> Y; X <-> Y"
DESIGN = {"weights": "w", "cluster": "village"}


def simulate_units(unit_count=4000):
    """Clustered, weighted units: a covariate C, an instrument Z, a treatment X, a mediator M and an outcome Y."""
    rng = np.random.default_rng(0)
    village, covariate = rng.integers(200, size=unit_count), rng.integers(2, size=unit_count)
    confounder = (rng.random(200)[village] + rng.random(unit_count)) / 2
    instrument = rng.binomial(1, 0.3 + 0.3 * covariate)
    treatment = rng.binomial(1, 0.05 + 0.5 * instrument + 0.4 * confounder)
    mediator = rng.binomial(1, 0.2 + 0.6 * treatment)
    outcome = rng.binomial(1, 0.05 + 0.5 * mediator * covariate + 0.4 * confounder)
    columns = {"C": covariate, "Z": instrument, "X": treatment, "M": mediator, "Y": outcome}
    return pd.DataFrame({**columns, "village": village, "w": rng.uniform(1, 3, unit_count) * (1 + outcome)})


def compute_numerical_interval(model, target, units, variables, **options):
    """The delta method by finite differences of the bounds, with the cluster sandwich variance."""
    cells = units.groupby(list(variables))["w"].sum()

    def compute_endpoints(totals):
        result = model.bounds(target, totals.rename("count").reset_index(), counts="count", **options)
        return np.array([result.lower, result.upper])

    endpoints = compute_endpoints(cells)
    gradient = np.array([compute_endpoints(cells + step) - endpoints for step in np.eye(len(cells))])
    village_totals = units.pivot_table("w", "village", list(variables), "sum", fill_value=0).to_numpy() @ gradient
    errors = np.sqrt(len(village_totals) * village_totals.var(axis=0, ddof=1))
    return endpoints, stats.t.isf(0.025, len(village_totals) - 1) * errors


def test_weighted_cluster_effect_matches_statsmodels():
    units = simulate_units()
    fit = smf.wls("Y ~ X", units, weights=units["w"]).fit(
        cov_type="cluster", cov_kwds={"groups": units["village"]}, use_t=True
    )
    interval = iv.Model("X -> Y").bounds(EFFECT, units, **DESIGN).conf_int()
    assert tuple(interval) == pytest.approx(fit.conf_int().loc["X"].tolist(), abs=0.05 * fit.bse["X"])
    assert (interval.method, interval.guarantee) == ("normal", "asymptotic")
    assert "independent clusters" in interval.assumes


@pytest.mark.parametrize(
    ("graph", "assume", "target", "variables", "options"),
    [
        ("Z -> Y", [], "E[Y]", "ZY", {}),
        ("Z -> Y", [], "E[Z]", "ZY", {}),
        ("Z -> Y", [], "E[Y]", "ZY", {"arm_probs": {"Z": {0: 0.2, 1: 0.8}}}),
        ("Z -> Y", [], "E[Y(Z=1)] / E[Y(Z=0)]", "ZY", {}),
        ("X -> Y", [], EFFECT, "CXY", {"strata": "C"}),
        ("X -> Y", [], "E[Y]", "CXY", {"strata": "C", "arm_probs": {"X": {0: 0.2, 1: 0.8}}}),
        ("C -> X -> Y; C -> Y", [], "E[Y(X=1) - Y(X=0) | X=1]", "CXY", {}),
        ("X -> M -> Y; X <-> Y", [], EFFECT, "XMY", {}),
        ("X <-> Y; X -> M -> Y", [], "E[Y(X=1)] / E[Y(X=0)]", "XMY", {}),
        (TRIAL, ["increasing(Z, X)"], COMPLIER_EFFECT, "ZXY", {}),
        (TRIAL, [], "E[Y(Z=1) - Y(Z=0)] / E[X(Z=0) - X(Z=1)]", "ZXY", {}),
    ],
)
def test_identified_target_matches_the_numerical_delta_method(graph, assume, target, variables, options):
    model, units = iv.Model(graph, assume=assume), simulate_units()
    endpoints, margins = compute_numerical_interval(model, target, units, variables, **options)
    interval = model.bounds(target, units, **DESIGN, **options).conf_int()
    assert interval.method == "normal"
    assert interval.upper - interval.lower == pytest.approx(margins.sum(), rel=0.04)
    assert tuple(interval) == pytest.approx(endpoints + margins * [-1, 1], abs=0.15 * margins[0])


@pytest.mark.parametrize(
    ("graph", "assume", "target", "variables", "options"),
    [
        (TRIAL, [], EFFECT, "ZXY", {}),
        (TRIAL, [], "E[Y(X=1) - Y]", "ZXY", {}),
        ("X -> Y; X <-> Y", [], EFFECT, "CXY", {"strata": "C"}),
        (TRIAL, ["3 * P(Y(X=1)=1) <= 1.2 + P(Z=1)"], "E[Y(X=1)]", "ZXY", {}),
    ],
)
def test_smooth_bounds_cost_little_more_than_the_delta_method(graph, assume, target, variables, options):
    model, units = iv.Model(graph, assume=assume), simulate_units()
    endpoints, margins = compute_numerical_interval(model, target, units, variables, method="linear", **options)
    interval = model.bounds(target, units, method="linear", **DESIGN, **options).conf_int()
    assert abs(np.array(tuple(interval)) - endpoints) == pytest.approx(margins, rel=0.1, abs=1e-9)


@pytest.mark.parametrize(
    ("population", "target", "assume"),
    [(np.ones((2, 2, 2)), EFFECT, []), (TRIAL_COUNTS, COMPLIER_EFFECT, ["increasing(Z, X)"])],
)
def test_covers_in_cluster_trials(population, target, assume):
    model, alpha = iv.Model(TRIAL, assume=assume), 0.4
    truth = model.bounds(target, to_frame(population, "ZXY"), counts="count")
    probabilities = (population / population.sum(axis=(1, 2), keepdims=True)).reshape(2, 4)
    cells = pd.DataFrame(np.ndindex(2, 20, 2, 2), columns=["Z", "village", "X", "Y"])
    cells["village"] += 20 * cells["Z"]
    misses = []
    for seed in get_seeds(30):
        rng = np.random.default_rng(seed)
        counts = [rng.multinomial(100, rng.dirichlet(9 * arm, 20)) for arm in probabilities]
        result = model.bounds(target, cells.assign(count=np.ravel(counts)), counts="count", cluster="village")
        lower, upper = result.conf_int(alpha)
        misses.append(not lower <= truth.lower <= truth.upper <= upper)
    assert sum(misses) <= stats.binom.ppf(0.99, len(misses), alpha)


def test_variance_of_unequal_clusters_matches_the_jackknife():
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(3, 1.2, (2, 20))).astype(int)
    events = rng.binomial(sizes, rng.beta(4, 4, sizes.shape))
    cells = to_frame(np.stack([sizes - events, events], axis=2), ["X", "village", "Y"])
    cells["village"] += 20 * cells["X"]
    source = read_source(cells, ["X", "Y"], {}, counts="count", design_columns=DesignColumns(cluster="village"))
    estimator = SandwichEstimator([source], [TableSchema(("X",), (), ("Y",))])
    (variance,) = estimator.estimate_variances([np.array([[[0.0, -1], [0, 1]]])])
    deleted_rates = (events.sum(axis=1, keepdims=True) - events) / (sizes.sum(axis=1, keepdims=True) - sizes)
    rates = events.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    factors = 1 - np.exp(-stats.entropy(sizes, axis=1))
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    bias_factors = 1 + shares - (shares**2).sum(axis=1, keepdims=True)
    assert variance == pytest.approx(factors @ ((bias_factors * (deleted_rates - rates)) ** 2).sum(axis=1), rel=0.01)


@pytest.mark.parametrize("arm_count", [2, 3])
@pytest.mark.parametrize("alpha", [0.05, 1e-6])
def test_tied_duals_get_sidaks_critical_value(arm_count, alpha):
    """The lower bound is the largest of the arms' independent rates of X=1 and Y=1."""
    cells = to_frame(np.full((arm_count, 2, 2), 250_000), "ZXY")
    interval = iv.Model(TRIAL).bounds("E[Y(X=1)]", cells, counts="count").conf_int(alpha, "normal")
    critical_value = (0.25 - interval.lower) / np.sqrt(0.25 * 0.75 / 1e6)
    assert critical_value == pytest.approx(stats.norm.ppf((1 - alpha / 2) ** (1 / arm_count)), abs=0.02)


@pytest.mark.parametrize(("shape", "is_cross_fitted"), [((2, 2, 2), False), ((2, 2, 4), True), ((5, 2, 2), True)])
def test_cross_fits_only_if_the_duals_are_too_many_to_list(monkeypatch, shape, is_cross_fitted):
    objectives, estimate_minimum = [], CrossFitter.estimate_minimum

    def record_objective(fitter, weights):
        objectives.append(weights)
        return estimate_minimum(fitter, weights)

    monkeypatch.setattr(CrossFitter, "estimate_minimum", record_objective)
    result = iv.Model(TRIAL).bounds(EFFECT, to_frame(np.full(shape, 100), "ZXY"), counts="count")
    lower, upper = result.conf_int(method="normal")
    assert lower < result.lower < result.upper < upper
    assert len(objectives) == 2 * is_cross_fitted


@pytest.mark.parametrize("control_events", [4900, 5030, 5100])
@pytest.mark.parametrize("stratum_count", [1, 6])
def test_identified_target_has_one_dual_on_both_sides_of_an_inequality(control_events, stratum_count):
    """Only the first stratum is near the boundary. The limits are Wald's for the treated arm, whose rate is 0.5."""
    counts = np.tile([[8000, 2000], [5000, 5000]], (stratum_count, 1, 1))
    counts[0, 0] = 10_000 - control_events, control_events
    model = iv.Model("X -> Y", assume=["increasing(X, Y)"])
    result = model.bounds("E[Y(X=1)]", to_frame(counts, "CXY"), counts="count", strata="C")
    expected = stats.norm.interval(0.95, 0.5, 0.005 / np.sqrt(stratum_count))
    assert tuple(result.conf_int(method="normal")) == pytest.approx(expected, abs=2e-5)


def test_arm_without_events_counts_as_a_tied_dual():
    """All units are treated, so each arm's rate bounds the target. Two tied arms need Sidak's error rate."""
    cells = to_frame(np.array([[[0, 0], [1000, 0]], [[0, 0], [997, 3]]]), "ZXY")
    interval = iv.Model(TRIAL).bounds("E[Y(X=1)]", cells, counts="count").conf_int(method="normal")
    exact_limit = stats.beta.ppf(0.975**0.5, 1, 1000)
    assert exact_limit <= interval.upper <= 1.05 * exact_limit


@pytest.mark.parametrize("exposed_cases", [245, 235, 225])
@pytest.mark.parametrize("alpha", [0.05, 0.3])
def test_contains_the_projected_bounds_of_a_case_control_sample(exposed_cases, alpha):
    """The assumptions say that cases are exposed at least as often as controls, which the sample contradicts."""
    model = iv.Model("X -> Y; X <-> Y", assume=["P(Y=1) = 0.2", "4 * P(X=1, Y=1) >= P(X=1, Y=0)"])
    counts = np.array([[exposed_cases, 500 - exposed_cases], [500 - exposed_cases, exposed_cases]])
    result = model.bounds("P(Y=1 | X=1)", iv.Sample(to_frame(counts, "YX"), counts="count", given="Y"))
    interval = result.conf_int(alpha, "normal")
    assert (result.status, interval.method) == ("projected", "normal")
    assert interval.lower <= result.lower == pytest.approx(0.2)
    assert result.upper <= interval.upper


def test_covers_with_a_tie_in_each_of_many_strata():
    """The plug-in bounds lie about five standard errors inside the true ones, which are -0.5 and 0.5."""
    cells, misses = pd.DataFrame(np.ndindex(30, 2, 2, 2), columns=[*"CZXY"]), []
    for seed in get_seeds(6):
        counts = np.random.default_rng(seed).multinomial(200, [0.25] * 4, 60).ravel()
        result = iv.Model(TRIAL).bounds(EFFECT, cells.assign(count=counts), counts="count", strata="C")
        lower, upper = result.conf_int(method="normal")
        misses.append(not lower <= -0.5 < 0.5 <= upper)
    assert sum(misses) <= stats.binom.ppf(0.99, len(misses), 0.05)


def test_covers_where_assumptions_on_estimated_shares_tie():
    """The lower bound is the largest of three independent rates, so a limit needs Sidak's critical value."""
    assume = [f"P(X=1) >= P({name}=1)" for name in "UVW"]
    model = iv.Model("U -> X; V -> X; W -> X", hidden={"X": [0, 1]}, assume=assume)
    result = model.bounds("E[X]", to_frame(np.full((2, 2, 2), 1250), "UVW"), counts="count")
    critical_value = (0.5 - result.conf_int(method="normal").lower) / 0.005
    expected = stats.norm.ppf(0.975 ** (1 / 3))
    assert expected <= critical_value <= 1.25 * expected


def test_covers_with_informative_weights_in_many_small_strata():
    """Treated units with the outcome are sampled at four times the rate of the others, and the true effect is 0."""
    rng, unit_count = np.random.default_rng(0), 40_000
    treatment = rng.integers(2, size=unit_count)
    outcome = rng.binomial(1, np.where(treatment, 0.8, 0.5))
    units = pd.DataFrame({"X": treatment, "Y": outcome, "site": np.arange(unit_count) % 500})
    units["w"] = np.where(treatment & outcome, 0.25, 1.0)
    lower, upper = iv.Model("X -> Y").bounds(EFFECT, units, weights="w", strata="site").conf_int(0.5)
    assert -0.025 < lower < 0 < upper


@pytest.mark.parametrize("event_count", [0, 1, 3, 10, 40])
def test_limits_of_a_rare_rate_lie_between_jeffreys_and_the_exact_ones(event_count):
    cells = pd.DataFrame({"Y": [0, 1], "count": [5000 - event_count, event_count]})
    lower, upper = iv.Model("Y").bounds("E[Y]", cells, counts="count").conf_int(method="normal")
    exact = stats.binomtest(event_count, 5000).proportion_ci()
    jeffreys_lower, jeffreys_upper = stats.beta.interval(0.95, event_count + 0.5, 5000.5 - event_count)
    assert exact.low <= lower <= jeffreys_lower
    assert jeffreys_upper <= upper <= 1.005 * exact.high


def test_limit_moves_out_on_the_side_of_the_long_tail():
    events = np.array([0] * 30 + [1] * 8 + [20, 30])
    cells = pd.DataFrame({"village": [*range(40)] * 2, "Y": np.repeat([1, 0], 40), "count": [*events, *50 - events]})
    interval = iv.Model("Y").bounds("E[Y]", cells, counts="count", cluster="village").conf_int()
    wald_margin = stats.t.isf(0.025, 39) * stats.sem(events / 50)
    assert 1.4 < (interval.upper - events.mean() / 50) / wald_margin < 2.5


def build_cluster_frame(event_counts, cluster_size=50):
    cells = pd.DataFrame(np.ndindex(2, len(event_counts)), columns=["Y", "village"])
    return cells.assign(count=np.r_[cluster_size - event_counts, event_counts])


@pytest.mark.parametrize("correlation", [0.1, 0.3])
def test_covers_a_rare_clustered_rate(correlation):
    """Samples that miss the high-rate clusters underestimate both the rate and the design effect."""
    rate, concentration, rng, model = 0.03, 1 / correlation - 1, np.random.default_rng(0), iv.Model("Y")
    samples = rng.binomial(50, rng.beta(concentration * rate, concentration * (1 - rate), (150, 20)))
    intervals = [
        model.bounds("E[Y]", build_cluster_frame(events), counts="count", cluster="village").conf_int()
        for events in samples
    ]
    assert np.mean([lower <= rate <= upper for lower, upper in intervals]) >= 0.95


@pytest.mark.parametrize("cluster_size", [20, 2000])
def test_limit_without_events_depends_on_the_cluster_count(cluster_size):
    cells = build_cluster_frame(np.zeros(40, dtype=int), cluster_size)
    interval = iv.Model("Y").bounds("E[Y]", cells, counts="count", cluster="village").conf_int()
    assert tuple(interval) == pytest.approx((0, stats.chi2.isf(0.05, 1) / (2 * 40)), rel=0.1)


@pytest.mark.parametrize("options", [DESIGN, {}])
@pytest.mark.parametrize("target", [EFFECT, RISK_RATIO])
def test_timeout_of_the_duals_sets_stopped(monkeypatch, target, options):
    def raise_timeout(*_):
        raise TimeoutError

    result = iv.Model(TRIAL).bounds(target, simulate_units(), **options)
    monkeypatch.setattr(DualSearch, "estimate_minimum", raise_timeout)
    interval = result.conf_int(method="normal")
    assert interval.stopped
    assert interval.method != "normal"
    assert interval.lower < result.lower < result.upper < interval.upper


@pytest.mark.parametrize("control_events", [1, 5])
def test_risk_ratio_with_few_control_events_lies_between_jeffreys_and_the_exact_interval(control_events):
    cells = to_frame(np.array([[3000 - control_events, control_events], [2970, 30]]), "XY")
    interval = iv.Model("X -> Y").bounds(RISK_RATIO, cells, counts="count").conf_int(method="normal")
    # Given the total of the events, the treated arm's share of them is binomial, and its odds are the risk ratio.
    lower, upper = (ratio / (1 + ratio) for ratio in interval)
    exact = stats.binomtest(30, 30 + control_events).proportion_ci()
    jeffreys_lower, jeffreys_upper = stats.beta.interval(0.95, 30.5, control_events + 0.5)
    assert exact.low <= lower <= jeffreys_lower
    assert jeffreys_upper <= upper <= exact.high


def test_ratio_with_insignificant_denominator_is_unbounded():
    cells = to_frame(np.array([[299, 1], [270, 30]]), "XY")
    result = iv.Model("X -> Y").bounds("E[Y(X=1)] / E[Y(X=0) - 0.002]", cells, counts="count")
    assert result.upper < inf
    assert result.conf_int(method="normal").upper == inf


def test_parameter_interval_is_one_sided_for_wide_bounds_and_two_sided_for_a_point():
    wide = iv.Model(TRIAL).bounds(EFFECT, to_frame(TRIAL_COUNTS, "ZXY"), counts="count")
    interval = wide.conf_int(0.05, "normal", covers="parameter")
    assert tuple(interval) == pytest.approx(tuple(wide.conf_int(0.1, "normal")), abs=1e-6)
    assert interval.covers == "parameter"
    point = iv.Model("X -> Y").bounds(EFFECT, simulate_units(), **DESIGN)
    assert tuple(point.conf_int(covers="parameter")) == tuple(point.conf_int())


def test_interval_ignores_weight_scale_and_row_order_and_hardly_depends_on_the_seed():
    model, units = iv.Model(TRIAL), simulate_units()
    result = model.bounds(EFFECT, units, **DESIGN)
    changed = model.bounds(EFFECT, units.assign(w=1000 * units["w"]).sample(frac=1, random_state=0), **DESIGN)
    interval = result.conf_int()
    assert tuple(changed.conf_int()) == pytest.approx(tuple(interval), abs=1e-9)
    assert tuple(result.conf_int(seed=1)) == pytest.approx(tuple(interval), abs=0.15 * (result.lower - interval.lower))


def test_missing_values_widen_the_interval():
    units = simulate_units()
    incomplete = units.assign(Y=units["Y"].mask(units.index % 10 == 0))
    result = iv.Model("X -> Y").bounds(EFFECT, incomplete, missing="bound", **DESIGN)
    lower, upper = result.conf_int()
    assert 0.02 < result.lower - lower < 0.06
    assert 0.02 < upper - result.upper < 0.06


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (iv.Model("Z -> H -> X", hidden={"H": [0, 1]}), "E[H]"),
        (iv.Model("Z -> X -> Y; X <-> Y"), "E[Y | X=1] - E[Y | X=0]"),
    ],
)
def test_design_box_replaces_duals_and_matches_the_exact_box_for_unit_clusters(model, target):
    units = simulate_units().assign(village=lambda frame: frame.index)
    interval = model.bounds(target, units, cluster="village").conf_int()
    assert (interval.method, interval.guarantee) == ("design-box", "asymptotic")
    assert tuple(interval) == pytest.approx(tuple(model.bounds(target, units).conf_int(method="exact")), abs=0.002)


def test_interval_is_empty_only_if_the_data_reject_the_model():
    def compute_interval(counts):
        return iv.Model(TRIAL).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count").conf_int(method="normal")

    assert compute_interval(np.array([[[900, 50], [50, 0]], [[50, 900], [0, 50]]])).empty
    assert not compute_interval(np.array([[[52, 8], [20, 20]], [[10, 50], [20, 20]]])).empty


def test_validation_sample_matches_the_closed_form():
    main = pd.DataFrame({"J": [0, 1], "count": [3122, 3028]})
    validation = to_frame(np.array([[88, 56], [51, 105]]), "JT")
    shares, rates, sizes = np.array([3122, 3028]) / 6150, np.array([56 / 144, 105 / 156]), np.array([144, 156])
    variance = shares**2 @ (rates * (1 - rates) / sizes) + np.diff(rates)[0] ** 2 * shares.prod() / 6150
    samples = [iv.Sample(main, counts="count"), iv.Sample(validation, counts="count", given="J")]
    for graph in ("J -> T", "J -> T; J <-> T"):
        interval = iv.Model(graph).bounds("E[T]", samples).conf_int(method="normal")
        assert interval.method == "normal"
        assert tuple(interval) == pytest.approx(shares @ rates + 1.96 * np.sqrt(variance) * np.r_[-1, 1], abs=0.002)


def test_stratum_is_a_subpopulation_of_the_design():
    model, units = iv.Model("X -> Y"), simulate_units()
    stratum = model.bounds(EFFECT, units, strata="C", **DESIGN).strata[1]
    subpopulation = model.bounds(EFFECT, units.assign(w=units["w"] * units["C"]), **DESIGN)
    assert tuple(stratum.conf_int()) == pytest.approx(tuple(subpopulation.conf_int()))


@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        *[(DESIGN, {"method": method}, "not valid with weights") for method in ("kl", "exact", "betting")],
        ({"cluster": "X"}, {}, "too few clusters"),
        ({}, {"covers": "parameter"}, "method='normal'"),
        ({}, {"covers": "point"}, "'set', 'parameter'"),
    ],
)
def test_rejects_invalid_requests(options, arguments, cause):
    with pytest.raises(iv.IvpolyError, match=cause):
        iv.Model("X -> Y").bounds(EFFECT, simulate_units(), **options).conf_int(**arguments)


def test_limit_allows_for_an_optimum_that_other_arm_shares_would_select():
    # The target is (P(Z=0) - P(Z=1)) E[Y(X=1)], and E[Y(X=1)] is between 0.01 and 0.99.
    counts = np.array([[[245, 245], [5, 5]], [[250, 250], [5, 5]]])
    target = "P(Y(X=1) = 1 and Z = 0) - P(Y(X=1) = 1 and Z = 1)"
    result = iv.Model("Z -> X -> Y; X <-> Y").bounds(target, to_frame(counts, "ZXY"), counts="count")
    margin = 1.96 * 0.99 / np.sqrt(counts.sum())
    interval = result.conf_int(method="normal")
    assert (result.lower - interval.lower, interval.upper - result.upper) == pytest.approx((margin, margin), rel=0.1)
