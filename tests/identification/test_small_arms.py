"""Projected bounds allow for the sampling error of small arms."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta, binom, norm

import ivpoly as iv
from ivpoly.identification import small_arms
from support.oracles import get_endpoints, to_frame
from support.simulate import get_seeds

TRIAL, EFFECT, TRUE_EFFECT = "Z -> X -> Y; X <-> Y", "E[Y(X=1) - Y(X=0)]", 0.03
LEVELS = dict.fromkeys("XY", (0, 1))
CONFOUNDER = norm.ppf((np.arange(20) + 0.5) / 20)
GENOTYPES = np.array([*np.ndindex(3, 3, 3, 3)])


def compute_probabilities(log_odds):
    """Return the cell probabilities [arm, (x, y)] of a causal model in which the effect is `TRUE_EFFECT`."""
    treated = expit(np.asarray(log_odds)[:, None] + CONFOUNDER)
    risks = [TRUE_EFFECT * x + 0.6 * expit(CONFOUNDER - 1) for x in (0, 1)]
    cells = [(treated if x else 1 - treated) * (risks[x] if y else 1 - risks[x]) for x, y in np.ndindex(2, 2)]
    return np.mean(cells, axis=2).T


def draw_counts(design, seed):
    """Return counts [stratum, arm, x, y] of a valid instrument."""
    rng = np.random.default_rng(seed)
    if design == "genotypes":
        frequencies = binom.pmf(GENOTYPES, 2, [0.1, 0.2, 0.3, 0.15]).prod(axis=1)
        sizes, log_odds = rng.multinomial(100_000, frequencies), 0.25 * GENOTYPES.sum(axis=1) - 1
    elif design == "judges":
        sizes, log_odds = 1 + rng.poisson(9, 50), np.linspace(-1.5, 1.5, 50)
    else:
        sizes, log_odds = 1 + rng.poisson(3, 50), np.tile(np.linspace(-1.5, 1.5, 5), 10)
    counts = rng.multinomial(sizes, compute_probabilities(log_odds))
    return counts.reshape(10 if design == "strata" else 1, -1, 2, 2)


def compute_bounds(counts, target=EFFECT, graph=TRIAL, strata="S", assume=()):
    model = iv.Model(graph, levels=LEVELS, assume=assume)
    return model.bounds(target, to_frame(counts, "SZXY"), counts="count", strata=strata)


@pytest.mark.parametrize("design", ["genotypes", "judges", "strata"])
@pytest.mark.parametrize("seed", get_seeds(2))
def test_bounds_contain_the_true_effect_and_the_maximum_likelihood_bounds(design, seed, monkeypatch):
    counts = draw_counts(design, seed)
    result = compute_bounds(counts)
    monkeypatch.setattr(small_arms, "MAX_MARGIN", np.inf)
    fitted = compute_bounds(counts)
    assert (result.status, result.sharp) == ("projected", False)
    assert result.lower < TRUE_EFFECT < result.upper
    assert result.lower < fitted.lower <= fitted.upper < result.upper
    assert result.upper - result.lower < 1  # the width without an instrument
    assert result.verify()


def test_small_arms_have_clopper_pearson_limits():
    # P(Y(X=1) = 1) is at least the largest P(X=1, Y=1 | z), and at most 1 less the largest P(X=1, Y=0 | z).
    counts = np.array([[1, 1, 0, 8], [1, 1, 8, 0], [4, 4, 1, 1], [4, 4, 1, 1]]).reshape(1, 4, 2, 2)
    limit = beta.ppf(1 - 0.5 ** (1 / 4), 8, 3)
    lower, upper = get_endpoints(compute_bounds(counts, "E[Y(X=1)]"))
    assert limit > 0.5  # The limits still conflict, so they extend to the fitted value, 0.5.
    assert (lower, upper) == pytest.approx((0.5, 0.5), abs=1e-4)
    counts[0, :2] = np.array([[2, 2, 0, 6], [2, 2, 6, 0]]).reshape(2, 2, 2)
    limit = beta.ppf(1 - 0.5 ** (1 / 4), 6, 5)
    assert get_endpoints(compute_bounds(counts, "E[Y(X=1)]")) == pytest.approx((limit, 1 - limit), abs=1e-4)


def test_one_tiny_arm_does_not_determine_the_bounds_of_large_arms():
    large = np.round(1e5 * compute_probabilities([-1.5, 0, 1.5]))
    expected = get_endpoints(compute_bounds(large.reshape(1, 3, 2, 2)))
    result = compute_bounds(np.vstack([large, [0, 0, 0, 1]]).reshape(1, 4, 2, 2))
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx(expected, abs=0.01)


def test_observed_mean_remains_a_point():
    counts = draw_counts("judges", 0)
    result = compute_bounds(counts, "E[Y]")
    assert result.upper - result.lower < 0.02  # The likelihood does not determine the empty cells.
    assert result.lower == pytest.approx(counts[..., 1].sum() / counts.sum(), abs=0.02)


def test_bounds_are_the_average_of_the_strata_however_they_are_declared():
    counts = draw_counts("strata", 0)
    by_stratum = [get_endpoints(compute_bounds(stratum[None])) for stratum in counts]
    expected = np.average(by_stratum, axis=0, weights=counts.sum(axis=(1, 2, 3)))
    assert get_endpoints(compute_bounds(counts)) == pytest.approx(expected, abs=1e-3)
    in_graph = compute_bounds(counts, graph=f"{TRIAL}; S -> {{Z X Y}}", strata=())
    assert get_endpoints(in_graph) == pytest.approx(expected, abs=1e-3)


def test_bounds_converge_with_many_arms():
    probabilities, rng = compute_probabilities(np.linspace(-1.5, 1.5, 20)), np.random.default_rng(0)
    expected = get_endpoints(compute_bounds(probabilities.reshape(1, -1, 2, 2), assume="increasing(Z, X)"))
    for arm_size, tolerance in [(100, 0.2), (10_000, 0.02)]:
        counts = rng.multinomial(arm_size, probabilities).reshape(1, -1, 2, 2)
        result = compute_bounds(counts, assume="increasing(Z, X)")
        assert result.status == "projected"
        assert get_endpoints(result) == pytest.approx(expected, abs=tolerance)


def test_size_of_a_weighted_arm_is_its_number_of_units():
    cells = to_frame(draw_counts("judges", 0)[0], "ZXY")
    units = cells.loc[cells.index.repeat(cells["count"])].drop(columns="count").reset_index(drop=True)
    model = iv.Model(TRIAL)
    result = model.bounds(EFFECT, units.assign(weight=np.where(units["Z"] == 0, 1000.0, 1.0)), weights="weight")
    assert result.status == "projected"
    assert result.lower < TRUE_EFFECT < result.upper
    assert any("(50 in all)" in note for note in result.notes)


def test_nearest_region_allows_for_small_arms():
    counts = draw_counts("judges", 0)
    share = counts[0, :25].sum() / counts.sum()
    result = compute_bounds(counts, strata=(), assume=f"P(Z < 25) >= {share + 0.01}")
    assert result.status == "projected"
    assert any("neighborhood" in note for note in result.notes)
    assert result.lower < -0.1 < 0.3 < result.upper


def test_arms_with_an_impossible_first_cell_are_counted():
    counts = draw_counts("judges", 0)
    counts[..., 0, 1] += counts[..., 0, 0]
    counts[..., 0, 0] = 0
    result = compute_bounds(counts, "E[Y(X=1)]", assume="Y(X=0) = 1")
    assert any("(50 in all)" in note for note in result.notes)
    assert result.upper - result.lower > 0.2


@pytest.mark.parametrize("share_excess", [-0.1, 0.01], ids=["maximum likelihood", "nearest region"])
def test_size_of_a_clustered_arm_allows_for_the_design_effect(share_excess):
    counts = draw_counts("judges", 0)
    cells = to_frame(counts[0], "ZXY")
    units = cells.loc[cells.index.repeat(cells["count"])].drop(columns="count").reset_index(drop=True)
    model = iv.Model(TRIAL, assume=f"P(Z < 25) >= {(units['Z'] < 25).mean() + share_excess}")
    copies = units.assign(cluster=units.index, count=100)  # Identical units add no information.
    result = model.bounds(EFFECT, copies, counts="count", cluster="cluster")
    assert result.status == "projected"
    assert get_endpoints(result) == pytest.approx(get_endpoints(model.bounds(EFFECT, units)), abs=0.05)


def test_sweep_has_the_margins_of_single_calls():
    frame = to_frame(draw_counts("judges", 0)[0], "ZXY")
    model, limits = iv.Model(TRIAL, assume="P(Y(X=1) < Y(X=0)) <= harm"), [0.0, 0.05, 0.5]
    sweep = model.sweep(EFFECT, frame, counts="count", params={"harm": limits}).to_frame()
    expected = [get_endpoints(model.bounds(EFFECT, frame, counts="count", params={"harm": each})) for each in limits]
    assert sweep[["lower", "upper"]].to_numpy() == pytest.approx(np.array(expected), abs=1e-4)
