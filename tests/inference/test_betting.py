"""Betting intervals: the feasibility and predictability of their duals, coverage, invariance and method selection."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.core.options import SolverOptions
from ivpoly.inference import betting, endpoint_test
from ivpoly.inference.betting_plan import create_betting_plan
from support.coverage import (
    COMPLIER_EFFECT,
    RISK_RATIO,
    TREATED_EFFECT,
    TRIAL_COUNTS,
    assert_covers,
    compute_trial_bounds,
    get_effect,
    is_complier,
)
from support.options import FORMULATION_OPTIONS, replace_options, use_two_splits
from support.oracles import (
    compute_balke_pearl_bounds,
    get_endpoints,
    is_contained,
    make_monotonicity_event,
    to_frame,
)
from support.simulate import generate_iv_counts, get_seeds, sample_counts
from support.trials import EFFECT, TRIAL


def compute_bounds(counts, target=EFFECT, graph=TRIAL, names="ZXY", assume=(), **options):
    return iv.Model(graph, assume=assume).bounds(target, to_frame(counts, names), counts="count", **options)


def capture_lower_test(monkeypatch, result, change_sample=lambda sample: sample):
    """Return the test of the lower endpoint."""
    tests, build_tests, draw_batches = [], betting.build_endpoint_tests, betting.draw_batches
    with monkeypatch.context() as patch:
        patch.setattr(betting, "draw_batches", lambda *arguments: change_sample(draw_batches(*arguments)))
        patch.setattr(
            betting, "build_endpoint_tests", lambda *arguments: tests.append(build_tests(*arguments)) or tests[-1]
        )
        result.conf_int(method="betting")
    return tests[-1].by_direction[1]


@pytest.mark.parametrize("formulation", FORMULATION_OPTIONS)
def test_mixed_dual_bounds_are_feasible(monkeypatch, formulation):
    levels, model = (3, 3, 3), replace_options(iv.Model(TRIAL), **FORMULATION_OPTIONS[formulation])
    cells = to_frame(generate_iv_counts(np.random.default_rng(0), levels, base_count=2), "ZXY")
    test = capture_lower_test(monkeypatch, model.bounds(EFFECT, cells, counts="count"))
    bets, (n_z, n_x, n_y) = test.bets, levels
    x, y = np.split(np.indices([n_x] * n_z + [n_y] * n_x).reshape(n_z + n_x, -1), [n_z])
    cells = (np.arange(n_z)[:, None] * n_x + x) * n_y + np.take_along_axis(y, x, axis=0)
    sizes = bets.counts.reshape(*bets.stake_scales.shape, n_z, -1).sum(axis=3).repeat(n_x * n_y, axis=2)
    dual_values = bets.predicted_means[..., None] + sum((bets.gains * sizes)[..., arm] for arm in cells)
    slack = (y[1] - y[0] - dual_values).min(axis=2)
    assert slack.min() > -1e-9
    assert slack[:, 0] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        (TRIAL_COUNTS, {}),
        (TRIAL_COUNTS, {"assume": ["increasing(X, Y, 0.05)"]}),
        (TRIAL_COUNTS, {"target": TREATED_EFFECT}),
        (generate_iv_counts(np.random.default_rng(0), (4, 3, 4), base_count=10), {}),
        (np.array([TRIAL_COUNTS + 9 * index for index in range(5)]), {"names": "WZXY", "strata": "W"}),
    ],
    ids=["plain", "assumption", "ratio with arm probabilities", "generated", "strata"],
)
@pytest.mark.parametrize("batch_index", [4, 9])
def test_bets_are_predictable(monkeypatch, counts, options, batch_index):
    samples = []

    def keep_three_splits(sample):
        samples.append(replace(sample, batches=sample.batches[:3].copy(), jitter=sample.jitter[:3]))
        return samples[0]

    def alter_held_out_batches(_):
        """Change the first split, and the batches from `batch_index` on in the others."""
        altered = samples[0].batches.copy()
        altered[:, batch_index:], altered[0] = altered[:, batch_index:, :, ::-1], altered[0, ..., ::-1]
        return replace(samples[0], batches=altered)

    other_counts = np.rint(0.9 * counts + 0.1 * counts.mean(axis=(-2, -1), keepdims=True)).astype(int)
    other_counts[..., 0, 0] += (counts - other_counts).sum(axis=(-2, -1))
    first = capture_lower_test(monkeypatch, compute_bounds(counts, **options), keep_three_splits)
    second = capture_lower_test(monkeypatch, compute_bounds(other_counts, **options), alter_held_out_batches)
    assert (first.ratios[1:, :batch_index] == second.ratios[1:, :batch_index]).all()
    for name in ("gains", "predicted_means", "stake_scales", "max_stakes"):
        assert (getattr(first.bets, name)[1:, :batch_index] == getattr(second.bets, name)[1:, :batch_index]).all(), name
    assert not np.allclose(first.bets.gains[1:, batch_index], second.bets.gains[1:, batch_index])


CASES = {
    "perfect compliance": lambda: (np.array([[[6, 4], [0, 0]], [[0, 0], [3, 7]]]), (0.3, 0.3), {}),
    "useless instrument": lambda: (np.ones((2, 2, 2), int), (-0.5, 0.5), {}),
    "no instrument": lambda: (TRIAL_COUNTS[:1], (-0.38, 0.62), {"graph": "X -> Y; X <-> Y"}),
    "risk ratio": lambda: (
        TRIAL_COUNTS,
        compute_trial_bounds(lambda units: units("Y", X=1), lambda units: units("Y", X=0)),
        {"target": RISK_RATIO},
    ),
    "compliers": lambda: (
        TRIAL_COUNTS,
        compute_trial_bounds(
            lambda units: get_effect(units) * is_complier(units),
            is_complier,
            assume=[make_monotonicity_event("Z", "X", 2)],
        ),
        {"target": COMPLIER_EFFECT, "assume": ["increasing(Z, X)"]},
    ),
    "arm probabilities": lambda: (
        TRIAL_COUNTS,
        compute_trial_bounds(lambda units: get_effect(units) * units("X"), lambda units: units("X")),
        {"target": TREATED_EFFECT},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_coverage(case):
    population, expected, options = CASES[case]()

    def compute_interval(counts, alpha):
        interval = use_two_splits(compute_bounds(counts, **options)).conf_int(alpha, "betting")
        assert interval.method == "betting"
        return interval

    assert_covers(compute_interval, population, expected, size=600, draw_count=20)


def test_betting_is_much_narrower_than_the_box():
    result = compute_bounds(generate_iv_counts(np.random.default_rng(1), (3, 3, 3), base_count=10))
    betting_interval, box = (
        np.subtract(get_endpoints(result.conf_int(method=m)), get_endpoints(result)) * [-1, 1]
        for m in ("auto", "exact")
    )
    assert (betting_interval > 0).all()
    assert betting_interval.sum() < 0.7 * box.sum()


@pytest.mark.parametrize("assume", [[], ["increasing(X, Y, 0.05)"], ["increasing(X, Y)"]])
def test_constant_scores_in_early_batches(assume):
    result = iv.Model(TRIAL, assume=assume).bounds(EFFECT, iv.datasets.lipid_trial(), counts="count")
    betting_interval, box = result.conf_int(), result.conf_int(method="exact")
    assert betting_interval.method == "betting"
    assert box.lower + 0.04 < betting_interval.lower < result.lower


@pytest.mark.parametrize("seed", get_seeds(4))
def test_invariance_to_labels_and_row_order(seed):
    rng = np.random.default_rng(seed)
    counts = sample_counts(rng, generate_iv_counts(rng, (3, 2, 3), base_count=1), 200)
    frame, target = to_frame(counts, "ZXY"), "P(Y(X={})={}) - P(Y(X={})={})"
    names = {"Z": ["m", "z", "a"], "X": ["yes", "no"], "Y": ["low", "mid", "high"]}
    renamed = frame.assign(**{v: np.take(labels, frame[v]) for v, labels in names.items()}).sample(
        frac=1, random_state=0
    )
    plain = iv.Model(TRIAL).bounds(target.format(1, 2, 0, 2), frame, counts="count")
    other = iv.Model(TRIAL).bounds(target.format('"no"', '"high"', '"yes"', '"high"'), renamed, counts="count")
    interval = plain.conf_int(method="betting")
    assert interval.method == "betting"
    assert get_endpoints(other.conf_int(method="betting")) == pytest.approx(get_endpoints(interval), abs=1e-9)


def test_seed_is_reproducible_and_has_small_effect():
    result = compute_bounds(TRIAL_COUNTS)
    first, repeated, other = (np.array(get_endpoints(result.conf_int(seed=seed))) for seed in (0, np.int64(0), 1))
    excess = np.ptp(first) - np.ptp(compute_balke_pearl_bounds(TRIAL_COUNTS))
    assert (first == repeated).all()
    assert 0 < abs(first - other).max() < excess / 10


@pytest.mark.parametrize("seed", [-1, 0.5, None, True, "1"])
def test_invalid_seed(seed):
    with pytest.raises(iv.IvpolyError, match="seed"):
        compute_bounds(TRIAL_COUNTS).conf_int(seed=seed)


def test_samples_outside_the_model():
    near, far = (compute_bounds(np.array([[[n, 200 - n], [0, 0]], [[200 - n, n], [0, 0]]])) for n in (103, 170))
    assert (near.status, far.status) == ("projected", "incompatible")
    assert is_contained((-0.5, 0.5), [get_endpoints(near.conf_int())])
    assert near.conf_int().method == "betting"
    assert far.conf_int().empty


def test_endpoints_stay_in_the_logical_range():
    interval = compute_bounds(np.array([[[100, 0], [0, 0]], [[0, 0], [0, 100]]])).conf_int()
    assert interval.method == "betting"
    assert interval.upper == 1
    assert 0.85 < interval.lower < 1 - 0.036  # 0.025 ** (1 / 100)


def test_empty_arm_is_ignored():
    padded = iv.Model(TRIAL, levels={"Z": [0, 1, 2]}).bounds(EFFECT, to_frame(TRIAL_COUNTS, "ZXY"), counts="count")
    interval = padded.conf_int()
    assert interval.method == "betting" and get_endpoints(interval) == pytest.approx(
        get_endpoints(compute_bounds(TRIAL_COUNTS).conf_int()), abs=0.008
    )


def test_missing_values():
    frame = to_frame(TRIAL_COUNTS * 10, "ZXY").astype({"Y": float})
    frame.loc[len(frame)] = [1, 1, np.nan, 200]
    result = iv.Model(TRIAL).bounds(EFFECT, frame, counts="count", missing="bound")
    interval = result.conf_int()
    assert interval.method == "betting"
    assert is_contained(get_endpoints(result), [get_endpoints(interval)])
    assert is_contained(get_endpoints(interval), [get_endpoints(result.conf_int(method="exact"))])


def test_timeout_widens_interval(monkeypatch):
    result, fit, calls = compute_bounds(TRIAL_COUNTS), endpoint_test.fit_dual_bounds, iter(range(99))
    complete = result.conf_int()
    monkeypatch.setattr(
        endpoint_test, "fit_dual_bounds", lambda *arguments: fit(*arguments) if next(calls) < 2 else None
    )
    truncated = result.conf_int()
    assert truncated.stopped
    assert not complete.stopped
    assert truncated.lower < complete.lower < complete.upper < truncated.upper
    expired = compute_bounds(TRIAL_COUNTS, time_limit=1e-6).conf_int()
    assert expired.stopped
    assert is_contained(get_endpoints(complete), [get_endpoints(expired)])


def test_betting_discards_duals_after_timeout(monkeypatch):
    result = compute_bounds(TRIAL_COUNTS, time_limit=1000)
    assert not result.conf_int().stopped
    ticks = count(step=20)
    problem = replace(result._problem, options=SolverOptions(clock=lambda: next(ticks)))
    assert replace(result, _problem=problem).conf_int().stopped


@pytest.mark.parametrize(
    ("counts", "options", "auto_method", "requested_method"),
    [
        (TRIAL_COUNTS, {}, "betting", "betting"),
        (TRIAL_COUNTS // 10, {}, "betting", "betting"),
        (TRIAL_COUNTS // 60, {}, "exact", "betting"),
        (TRIAL_COUNTS * 10**7, {}, "exact", "exact"),
        (TRIAL_COUNTS, {"target": COMPLIER_EFFECT}, "betting", "betting"),
        (TRIAL_COUNTS, {"target": RISK_RATIO}, "exact", "betting"),
        (TRIAL_COUNTS, {"target": f"1 / {EFFECT}"}, "exact", "exact"),
        (TRIAL_COUNTS, {"target": "P(Y=1 | X=1) - P(Y=1 | X=0)"}, "exact", "exact"),
        (TRIAL_COUNTS, {"graph": "X -> M -> Y; X <-> Y", "names": "XMY"}, "binomial", "binomial"),
    ],
)
def test_method_selection(counts, options, auto_method, requested_method):
    result = use_two_splits(compute_bounds(counts, **options))
    assert (result.conf_int().method, result.conf_int(method="betting").method) == (auto_method, requested_method)


@pytest.mark.parametrize("events", [0, 3, 500])
def test_single_rate_matches_clopper_pearson(events):
    survey = iv.Model("X -> Y; X <-> Y", hidden={"X": [0, 1]}, assume=["X = Y"])
    interval = survey.bounds("E[X]", to_frame(np.array([1000 - events, events]), "Y"), counts="count").conf_int(0.1)
    assert interval.method == "binomial"
    assert get_endpoints(interval) == pytest.approx(tuple(stats.binomtest(events, 1000).proportion_ci(0.9)), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_constant_dual_bound_does_not_mask_a_significant_effect(seed):
    # The assumption alone gives a lower bound of 0. That of the data, 0.0026, is 2.8 standard errors above it.
    result = iv.Model(TRIAL, assume=["increasing(X, Y)"]).bounds(EFFECT, iv.datasets.vitamin_a(), counts="count")
    assert 0.0001 < result.conf_int(seed=seed).lower < 0.0008


def test_default_seed_gives_each_sample_its_own_splits():
    rng, deviations = np.random.default_rng(0), []
    for _ in range(20):
        counts = rng.multinomial(200, [[0.1, 0.2, 0.3, 0.4], [0.05, 0.15, 0.25, 0.55]]).reshape(2, 2, 2)
        instance = compute_bounds(counts)._problem.build_instance({})
        plan = create_betting_plan(instance, SolverOptions())
        batches = endpoint_test.draw_batches(instance, plan, seed=0).batches
        deviations.append(batches[:, 1] / batches[:, 1].sum(axis=2, keepdims=True) - counts.reshape(2, 4) / 200)
    # With one stream for all samples, a cell of a batch would tend to err in one direction.
    assert np.mean(stats.ttest_1samp(deviations, 0).statistic ** 2) < 2
