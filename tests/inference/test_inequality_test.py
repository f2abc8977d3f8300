"""The size and power of the test of the inequalities, for independent units and for clusters."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ivpoly as iv
from ivpoly.core.context import DEFAULT_CONTEXT
from ivpoly.inference.inequality_test import run_inequality_test
from support.oracles import to_frame
from support.simulate import generate_iv_counts, get_seeds
from support.trials import TRIAL


def make_probabilities(violation):
    """Return P(x, y | z) [z, x, y] for which P(0, 0 | 0) + P(0, 1 | 1) - 1 is `violation`."""
    high, low = 0.5 + violation / 2, 0.2 - violation / 2
    return np.array([[[high, low], [0.15, 0.15]], [[low, high], [0.15, 0.15]]])


def compute_rejection_rate(probabilities, arm_size, seeds, alpha=0.05):
    model, names = iv.Model(TRIAL), "WZXY"[-probabilities.ndim :]
    options = {"counts": "count", "alpha": alpha, "strata": "W" if "W" in names else None}
    samples = (np.random.default_rng(seed).multinomial(arm_size, probabilities.reshape(-1, 4)) for seed in seeds)
    frames = (to_frame(counts.reshape(probabilities.shape), names) for counts in samples)
    return np.mean([model.check(frame, **options).rejected for frame in frames])


def build_test(counts, assume=()):
    problem = iv.Model(TRIAL, assume=assume).bounds("E[Y]", to_frame(counts, "ZXY"), counts="count")._problem
    return run_inequality_test(problem, {}, DEFAULT_CONTEXT)


def test_power_with_500_units_an_arm():
    assert compute_rejection_rate(make_probabilities(0.09), 500, get_seeds(60)) >= 0.55


def test_exact_size_where_two_inequalities_bind():
    """Nobody is treated and Y is independent of Z, so the size is a sum over two binomial counts."""
    arm_size, alpha = 9, 0.2
    pvalues = np.ones((arm_size + 1, arm_size + 1))
    model = iv.Model(TRIAL, levels=dict.fromkeys("ZXY", (0, 1)))
    for events in np.ndindex(pvalues.shape):
        counts = np.array([[[arm_size - count, count], [0, 0]] for count in events])
        pvalues[events] = model.check(to_frame(counts, "ZXY"), counts="count").pvalue
    masses = stats.binom.pmf(np.arange(arm_size + 1), arm_size, np.linspace(0, 1, 21)[:, None])
    sizes = np.einsum("ri,ij,rj->r", masses, pvalues <= alpha, masses)
    assert 0.02 < sizes.max() <= alpha / 2  # Two of the four inequalities bind.


def test_small_strata_are_pooled():
    assert compute_rejection_rate(np.array([make_probabilities(0.14)] * 50), 10, get_seeds(12)) >= 0.75


def test_strata_that_violate_different_inequalities_are_combined():
    first = make_probabilities(0.09)
    probabilities = np.array([first, first[:, :, ::-1], first[:, ::-1], first[:, ::-1, ::-1]] * 5)
    assert compute_rejection_rate(probabilities, 250, get_seeds(12)) >= 0.75


def test_size_with_strata_on_the_boundary():
    assert compute_rejection_rate(np.array([make_probabilities(0)] * 8), 200, get_seeds(50), alpha=0.3) <= 0.3


@pytest.mark.parametrize("assume", [(), "increasing(Z, X)", "X(Z=1) >= X(Z=0)", "increasing(X, Y)", "X(Z=0) = 0"])
@pytest.mark.parametrize("seed", get_seeds(6))
def test_pairwise_inequalities_decide_feasibility_for_two_arms(assume, seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(50, rng.dirichlet(np.full(6, 1.5), 2)).reshape(2, 2, 3)
    test = build_test(counts * 10**6, assume)
    assert test.pairwise.is_complete
    assert test.rejects(0.001) == (not test.fits)


@pytest.mark.parametrize("levels", [(3, 2, 2), (4, 4, 4), (2, 2, 12)])
def test_larger_models_reject_only_violations(levels):
    counts = generate_iv_counts(np.random.default_rng(0), levels, type_count=5) * 1000
    assert not build_test(counts).rejects(0.9)
    counts[0, 0, 0] = counts[1, 0, 1] = 3 * counts.sum()
    assert build_test(counts).pairwise.pvalue < 1e-12


def test_box_covers_inequalities_among_three_arms():
    # Bonet's inequality fails, although every pair of arms fits.
    counts = 1000 * np.array([[[0, 1], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, 1]]])
    test = build_test(counts)
    assert test.pairwise.pvalue == 1
    assert test.rejects(0.001)
    weaker = build_test(counts // 20)
    assert weaker.rejects(1.01 * weaker.pvalue)
    assert not weaker.rejects(0.99 * weaker.pvalue)


def test_guarantee_depends_on_stated_levels():
    frame = pd.DataFrame({"Y": [1, 2] * 30})
    inferred, stated = (
        iv.Model("Y", levels=each, assume="E[Y] >= 3").check(frame) for each in (None, {"Y": [1, 2, 100]})
    )
    assert inferred.guarantee == "asymptotic"
    assert stated.guarantee == "finite-sample"
    assert not stated.rejected


def sample_villages(rng, violation, village_count=40):
    """Return a trial that randomises villages, whose outcome rates differ widely."""
    arms = np.arange(village_count) % 2
    rates = np.clip(0.5 + violation * (arms - 0.5) + rng.uniform(-0.25, 0.25, village_count), 0, 1)
    events = rng.binomial(100, rates)
    cells = {"village": np.arange(village_count), "Z": arms, "X": 0}
    return pd.concat([pd.DataFrame(cells | {"Y": y, "count": n}) for y, n in ((0, 100 - events), (1, events))])


@pytest.mark.parametrize("graph", [TRIAL, "Z -> X; Y"], ids=["inequality", "independence"])
def test_clusters_keep_the_size_and_have_power(graph):
    model = iv.Model(graph, levels=dict.fromkeys("ZXY", (0, 1)))
    frames = [sample_villages(np.random.default_rng(seed), 0) for seed in get_seeds(25)]
    checks = [model.check(frame, counts="count", cluster="village") for frame in frames]
    assert np.mean([check.rejected for check in checks]) <= 0.08
    assert np.mean([model.check(frame, counts="count").rejected for frame in frames]) > 0.2
    assert checks[0].guarantee == "asymptotic"
    assert model.check(sample_villages(np.random.default_rng(0), 0.25), counts="count", cluster="village").rejected


def test_weights_undo_selection():
    # Y is independent of Z, but a quarter of the units with Y = Z were sampled.
    frame = to_frame(np.array([[100, 400], [400, 100]]), "ZY").assign(weight=[4.0, 1.0, 1.0, 4.0])
    model = iv.Model("Z; Y")
    assert model.check(frame, counts="count").rejected
    assert model.check(frame, counts="count", weights="weight").pvalue == 1
    assert model.check(frame.assign(weight=[2.0, 1.0, 1.0, 2.0]), counts="count", weights="weight").rejected


def test_too_few_clusters_are_reported_as_untested():
    frame = sample_villages(np.random.default_rng(0), 0, village_count=4)
    model = iv.Model("Z -> Y", assume="E[Y(Z=1)] >= 0.9")
    check = model.check(frame, counts="count", cluster="village")
    assert not check.compatible
    assert check.pvalue == 1
    assert "too few clusters" in check.untested[0]
