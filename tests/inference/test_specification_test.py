"""The specification test, against the known inequalities of a binary instrument and against its own error rate."""

import re

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import ivpoly as iv
from support.oracles import condition_on_first_axis, to_frame
from support.simulate import generate_iv_counts, get_seeds, sample_counts
from support.trials import TRIAL

VIOLATING_COUNTS = np.array([[[140, 50], [0, 10]], [[50, 140], [0, 10]]])
UNIFORM_COUNTS = np.full((2, 2, 2), 50)


def run_check(counts, graph=TRIAL, names="ZXY", assume=(), **options):
    return iv.Model(graph, assume=assume).check(to_frame(counts, names), counts="count", **options)


def evaluate_formula(inequality, probabilities):
    """Return the printed formula's value on a table of probabilities [z, x, y]."""
    text = "+ " + re.search("implies that (.*) is at most 0", inequality)[1].replace("-P", "- P")
    total = 0.0
    for sign, number, x, y, z in re.findall(r"([+-]) ?([\d.]+)?(?: \* )?(?:P\(X=(\d), Y=(\d) \| Z=(\d)\))?", text):
        total += float(sign + (number or "1")) * (probabilities[int(z), int(x), int(y)] if x else 1)
    return total


@pytest.mark.parametrize("seed", get_seeds(30))
def test_compatible_matches_instrumental_inequality(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(200, rng.dirichlet(np.full(4, 0.4), 2)).reshape(2, 2, 2)
    result, probabilities = run_check(counts), condition_on_first_axis(counts)
    assert result.compatible == (probabilities.max(axis=0).sum(axis=1).max() <= 1 + 1e-12)
    if result.compatible:
        assert (result.pvalue, result.rejected, result.inequality) == (1, False, None)
    else:
        assert evaluate_formula(result.inequality, probabilities) > 0
        assert all(
            evaluate_formula(result.inequality, condition_on_first_axis(generate_iv_counts(rng, type_count=1))) < 1e-5
            for _ in range(100)
        )


def test_pvalue_is_fisher_pvalue_times_four():
    counts = np.array([[[115, 75], [0, 10]], [[75, 115], [0, 10]]])
    result = run_check(counts)
    assert result.pvalue == pytest.approx(4 * stats.fisher_exact([[115, 85], [85, 115]], alternative="greater").pvalue)
    assert result.rejected
    assert not run_check(counts, alpha=1e-3).rejected
    assert "P(X=0, Y=0 | Z=0) + P(X=0, Y=1 | Z=1) - 1 is at most 0" in result.inequality


def test_box_pvalue_matches_closed_form():
    def compute_violation(log_alpha):
        return stats.beta.isf(np.exp(log_alpha) / 4, 301, 700) - 0.35

    model = iv.Model("Y", assume="E[Y] >= 0.35")
    result = model.check(to_frame(np.array([700, 300]), "Y"), counts="count")
    assert 1 <= result.pvalue / np.exp(brentq(compute_violation, -25, -1)) <= 1.0011


@pytest.mark.parametrize(
    ("population", "assume"),
    [(np.array([[[1, 1], [0, 0]], [[1, 1], [0, 0]]]), ()), (UNIFORM_COUNTS, ["P(X = 1) <= 0.5"])],
    ids=["graph", "assumption on the arm probabilities"],
)
def test_type_one_error_on_model_boundary(population, assume):
    results = [
        run_check(sample_counts(np.random.default_rng(s), population, 60), assume=assume, alpha=0.3)
        for s in get_seeds(30)
    ]
    assert sum(not result.compatible for result in results) > len(results) / 4
    assert sum(result.rejected for result in results) <= stats.binom.ppf(0.99, len(results), 0.3)


def test_reports_only_conflicting_assumptions():
    counts = np.array([[[60, 40], [200, 100]], [[150, 150], [60, 40]]])
    result = run_check(counts, assume=["P(Y(X=1) = 1) <= 0.9", "increasing(Z, X)", "P(Y = 1) >= 0.1"])
    assert run_check(counts).compatible
    assert result.rejected
    assert result.assumptions == ("increasing(Z, X)",)
    assert "increasing(Z, X)" in result.inequality
    assert run_check(VIOLATING_COUNTS, assume=["P(Y(X=1) = 1) <= 0.99"]).assumptions == ()


@pytest.mark.parametrize(
    "options", [{"graph": f"{TRIAL}; W -> {{Z X Y}}"}, {"strata": "W"}], ids=["conditional instrument", "strata"]
)
def test_detects_violations_that_cancel_when_pooled(options):
    counts = np.array([VIOLATING_COUNTS, VIOLATING_COUNTS[::-1]])
    assert run_check(counts.sum(axis=0)).compatible
    result = run_check(counts, names="WZXY", **options)
    assert result.rejected
    assert "W=" in result.inequality


def test_graphs_without_a_confounder():
    assert run_check(VIOLATING_COUNTS, "Z -> X -> Y").rejected
    assert run_check(VIOLATING_COUNTS, "Z -> X -> Y; Z -> Y").compatible
    assert run_check(UNIFORM_COUNTS, "Z -> X -> Y; Z -> Y", assume=["P(Y(X=1) = 1) >= 0.74"]).compatible is False


def test_column_generation():
    counts = np.random.default_rng(0).integers(1, 20, (4, 4, 4))
    counts[0, 0, 0] = counts[1, 0, 1] = 2000
    result = run_check(counts)
    assert result.rejected
    assert evaluate_formula(result.inequality, condition_on_first_axis(counts)) > 0.5


def test_contradictory_assumptions():
    result = run_check(UNIFORM_COUNTS, assume=["P(Y(X=1) = 1) >= 0.7", "P(Y(X=1) = 1) <= 0.3"])
    assert result.rejected
    assert len(result.assumptions) == 2
    assert "no population at all" in result.inequality


def test_weights_give_no_pvalue():
    for counts, is_compatible in ((VIOLATING_COUNTS / 7, False), (UNIFORM_COUNTS / 7, True)):
        result = run_check(counts)
        assert result.compatible == is_compatible
        assert np.isnan(result.pvalue)
        assert not result.rejected
    assert "no sample size" in repr(run_check(VIOLATING_COUNTS / 7))


def test_labels_are_escaped_in_html():
    frame = to_frame(VIOLATING_COUNTS, "ZXY").assign(Z=lambda f: f["Z"].map({0: "<b>", 1: "$5"}))
    html = iv.Model(TRIAL).check(frame, counts="count")._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


@pytest.mark.parametrize("alpha", [0, 1, 5, "0.05", None])
def test_invalid_alpha(alpha):
    with pytest.raises(iv.IvpolyError, match="alpha"):
        run_check(UNIFORM_COUNTS, alpha=alpha)
