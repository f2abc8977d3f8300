"""Every combination of options gives the bounds of a simulated causal model, or is refused by name.

All pairs run by default. With IVPOLY_DRAWS above 1, so do all triples, and five random larger subsets for each draw.
"""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from fastcore.nbio import read_nb
from scipy.stats import norm

import ivpoly as iv
from support.option_study import OptionStudy
from support.oracles import is_contained
from support.simulate import choose_subset, get_seeds

OPTIONS = (
    *("samples", "given", "do"),
    *("weights", "cluster", "survey_strata", "counts"),
    *("arm_probs", "covariates", "strata", "missing"),
    *("continuous", "ratio", "projection", "sweep"),
)
# Each refused pair, with the text that names its second member in the error and in the manual. Both offer `strata`.
REFUSED_PAIRS = {
    ("covariates", "samples"): "several samples",
    ("covariates", "given"): "`given`",
    ("covariates", "do"): "`do`",
    ("covariates", "check"): "`check`",
}
# With one of these subsets, the large-sample interval is valid but can be much wider than the delta method's.
CONSERVATIVE_SUBSETS = (
    *({"samples"}, {"given"}, {"do"}),
    *({"cluster", "survey_strata", "covariates"}, {"cluster", "survey_strata", "projection"}),
)
ALPHA = 0.05


def list_combinations():
    draw_count = len(get_seeds(1))
    subsets = [*combinations(OPTIONS, 2)]
    if draw_count > 1:
        generators = map(np.random.default_rng, get_seeds(5))
        subsets += [
            *combinations(OPTIONS, 3),
            *(choose_subset(rng, OPTIONS, rng.integers(4, 13)) for rng in generators),
        ]
    return [pytest.param(OptionStudy(frozenset(each), seed), id="+".join(each)) for seed, each in enumerate(subsets)]


def list_refusal_texts(options):
    return [text for pair, text in REFUSED_PAIRS.items() if options.issuperset(pair)]


def assert_refused(call, options):
    with pytest.raises(iv.IvpolyError, match=r"covariates=.* strata") as error:
        call()
    assert any(text in str(error.value) for text in list_refusal_texts(options))


def assert_bounds_match(study, limit, result):
    """Assert that a `Bounds` or a `SweepPoint` has the closed form's endpoints, which contain the true value."""
    expected = study.compute_bounds(limit)
    assert is_contained([study.true_value] * 2, [expected])
    is_projected, tolerance = "projection" in study.options, 1e-7
    if "covariates" in study.options:  # Cross-fitting scores only some units, with estimated propensities.
        is_projected, tolerance = False, 2 * study.standard_errors[limit].max()
    elif is_projected:  # The extra units also change the proportions of the strata.
        tolerance = 1e-4
    assert result.status == ("projected" if is_projected else "ok")
    assert np.ravel(result.pieces) == pytest.approx(expected, abs=tolerance)


def assert_interval_matches(study, limit, result, interval):
    """Assert that `interval` covers the identified set, and exceeds `result` as the standard errors require."""
    expected, errors = study.compute_bounds(limit), study.standard_errors[limit]
    assert is_contained(expected, [interval])
    relative_excess = (np.ptp([*interval]) - np.ptp(result.pieces)) / (norm.isf(ALPHA / 2) * errors.sum())
    is_tight = interval.method == "normal" and not any(map(study.options.issuperset, CONSERVATIVE_SUBSETS))
    assert 0.85 < relative_excess < (1.35 if is_tight else 25 if interval.method == "design-box" else 10)
    is_asymptotic = interval.method in ("normal", "design-box")
    assert interval.guarantee == ("asymptotic" if is_asymptotic else "finite-sample")


def assert_check_passes(study, params, summary):
    def run_check():
        return study.model.check(study.data, params=params, **study.arguments)

    if list_refusal_texts(options := study.options | {"check"}):
        assert_refused(run_check, options)
        assert summary.check is None
        return
    check = run_check()
    assert check.pvalue > 0.001
    assert check.compatible == ("projection" not in study.options)
    assert summary.check.pvalue == pytest.approx(check.pvalue)


def assert_file_restores(result, path):
    result.save(path, unit_level=True)
    loaded = iv.load(path)
    assert np.ravel(loaded.pieces) == pytest.approx(np.ravel(result.pieces))
    assert str(loaded) == str(result)  # The report has the options, the samples and the design effects.


def assert_strata_match(study, limit, result):
    assert list(result.strata) == [0, 1]
    for site, stratum in result.strata.items():
        assert_bounds_match(replace(study, site=site), limit, stratum)


def assert_sweep_matches(study, result, interval):
    """Assert that each point of a sweep is right, and that the last one equals `result` and its `interval`."""
    limits = study.parameter_values
    sweep = study.model.sweep(
        study.target, study.data, params={"limit": limits}, alpha=ALPHA, interval_method="normal", **study.arguments
    )
    for limit, point in zip(limits, sweep.points, strict=True):
        assert_bounds_match(study, limit, point)
        assert_interval_matches(study, limit, point, point.interval)
    assert np.ravel(sweep.points[-1].pieces) == pytest.approx(np.ravel(result.pieces), abs=1e-6)
    assert [*sweep.points[-1].interval] == pytest.approx([*interval], abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("study", list_combinations())
def test_combination_gives_the_true_bounds_or_is_refused(study, tmp_path):
    limit = study.parameter_values[-1]
    params = {"limit": limit}

    def compute_bounds():
        return study.model.bounds(study.target, study.data, params=params, **study.arguments)

    if list_refusal_texts(study.options):
        assert_refused(compute_bounds, study.options)
        return
    result = compute_bounds()
    assert_bounds_match(study, limit, result)
    summary = result.summary(ALPHA)
    assert_interval_matches(study, limit, result, summary.interval)
    has_normal_default = not study.options.isdisjoint({"weights", "cluster", "survey_strata", "covariates"})
    assert (summary.interval.guarantee == "asymptotic") == has_normal_default
    normal_interval = summary.interval if has_normal_default else result.conf_int(ALPHA, "normal")
    assert_interval_matches(study, limit, result, normal_interval)
    assert_check_passes(study, params, summary)
    assert_file_restores(result, tmp_path / "result.json")
    if "strata" in study.options:
        assert_strata_match(study, limit, result)
    if "sweep" in study.options:
        assert_sweep_matches(study, result, normal_interval)


@pytest.mark.parametrize(
    ("option", "value"),
    [("weights", None), ("arm_probs", None), ("covariates", None), ("strata", None), ("missing", "drop")],
)
def test_bounds_that_ignore_an_option_exclude_the_true_value(option, value):
    study = OptionStudy(frozenset({option}))
    result = study.model.bounds(study.target, study.data, **{option: value})
    assert not is_contained([study.true_value] * 2, result.pieces)


@pytest.mark.parametrize("option", ["cluster", "survey_strata"])
def test_interval_that_ignores_the_design_has_the_wrong_width(option):
    study = OptionStudy(frozenset({option}))
    result = study.model.bounds(study.target, study.data)
    with pytest.raises(AssertionError, match=r"assert .* < "):
        assert_interval_matches(study, *study.parameter_values, result, result.conf_int(ALPHA, "normal"))


def test_manual_lists_the_refused_pairs():
    cells = read_nb(Path(__file__).parent.parent / "nbs" / "guide" / "covariates.ipynb").cells
    refusals = " ".join(
        re.findall(r"(?m)^\| (.*?) \|", next(each.source for each in cells if "not available" in each.source))
    )
    listed = {name for name in (*OPTIONS, "check") if re.search(f"`{name}`|several {name}", refusals)}
    assert {("covariates", name) for name in listed} == REFUSED_PAIRS.keys()
