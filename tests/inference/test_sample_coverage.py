"""The interval of each design of several samples covers its identified set, and pays for every sample."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ivpoly as iv
from support.coverage import COVERAGE_ALPHA
from support.options import use_two_splits
from support.oracles import get_endpoints, is_contained
from support.samples import make_sample
from support.simulate import get_seeds, sample_counts

EFFECT = "E[Y(X=1) - Y(X=0)]"
TRIAL = "Z -> X -> Y; X <-> Y"
CASE_CONTROL = ("XY", [[80, 40], [20, 60]], {"given": "Y"})


@dataclass(frozen=True)
class Design:
    """`tables` has the columns, the population's counts and the options of each sample. `expected` is a closed form."""

    graph: str
    target: str
    tables: list
    expected: tuple
    assume: list = field(default_factory=list)

    def compute_interval(self, seed, sizes, alpha, method="auto"):
        rng = np.random.default_rng(seed)
        samples = [
            make_sample(columns, sample_counts(rng, np.array(counts), size), **options)
            for (columns, counts, options), size in zip(self.tables, sizes, strict=False)
        ]
        result = iv.Model(self.graph, assume=self.assume).bounds(self.target, samples, method="linear")
        return get_endpoints(use_two_splits(result).conf_int(alpha, method))


DESIGNS = {
    "external validation": Design(
        "D -> T", "P(D=1)", [("T", [69, 31], {}), ("DT", [[9, 1], [2, 8]], {"given": "D"})], (0.3, 0.3)
    ),
    "labelled subsample": Design(
        "J -> T", "E[T]", [("J", [7, 3], {}), ("JT", [[9, 1], [2, 8]], {"given": "J"})], (0.31, 0.31)
    ),
    "two-sample instrument": Design(
        TRIAL,
        iv.targets.complier_effect("X", "Y", "Z"),
        [("ZX", [[9, 1], [1, 9]], {}), ("ZY", [[14, 6], [5, 5]], {})],
        (0.25, 0.25),
        ["increasing(Z, X)"],
    ),
    "trial and survey": Design(
        "X -> Y; X <-> Y",
        "E[Y(X=0) | X=1]",
        [("XY", [[30, 20], [15, 35]], {}), ("XY", [[13, 7], [8, 12]], {"do": "X"})],
        (0.3, 0.3),
    ),
    "case-control, stated prevalence": Design("X -> Y", EFFECT, [CASE_CONTROL], (5 / 12,) * 2, ["P(Y=1) = 0.5"]),
    "case-control, sampled prevalence": Design("X -> Y", EFFECT, [CASE_CONTROL, ("Y", [1, 1], {})], (5 / 12,) * 2),
    "case-control, range of prevalences": Design(
        "X -> Y", EFFECT, [CASE_CONTROL], (1 / 4 - 1 / 19, 3 / 7 - 1 / 9), ["0.1 <= P(Y=1) <= 0.2"]
    ),
    "selection": Design(
        "X -> {Y S}; Y <-> S; S [selected]",
        EFFECT,
        [("XY", [[8, 2], [2, 3]], {})],
        (0.12, 0.52),
        ["P(S(X=0)=1) >= 0.8", "P(S(X=1)=1) >= 0.8"],
    ),
    "bounded confounding": Design(
        "X -> Y; X <-> Y", "E[Y(X=1)]", [("XY", [[1, 1], [1, 1]], {})], (0.375, 0.625), ["bounded_confounding(X, Y, 2)"]
    ),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_interval_covers_and_converges(name):
    design = DESIGNS[name]
    intervals = [design.compute_interval(seed, [200, 200], COVERAGE_ALPHA) for seed in get_seeds(10)]
    miss_count = sum(not (interval and is_contained(design.expected, [interval])) for interval in intervals)
    assert miss_count <= stats.binom.ppf(0.99, len(intervals), COVERAGE_ALPHA)
    limit = design.compute_interval(0, [10**8, 10**8], 0.001)
    assert is_contained(design.expected, [limit])
    assert limit == pytest.approx(design.expected, abs=0.01)


@pytest.mark.parametrize("method", ["auto", "normal"])
@pytest.mark.parametrize("name", [name for name, design in DESIGNS.items() if len(design.tables) == 2])
def test_interval_allows_for_the_error_of_each_sample(name, method):
    for sizes in ([200, 10**8], [10**8, 200]):
        lower, upper = DESIGNS[name].compute_interval(0, sizes, 0.05, method)
        assert upper - lower > 0.005


def test_clustered_subsample_is_not_taken_as_independent_of_its_main_sample():
    """A subsample of all units is the whole sample, so the standard error is that of the clusters' prevalences."""
    rng = np.random.default_rng(0)
    clusters = np.arange(200).repeat(40)
    disease = rng.binomial(1, rng.beta(1.5, 1.5, 200)[clusters])
    units = pd.DataFrame({"D": disease, "T": disease ^ rng.binomial(1, 0.15, len(disease)), "village": clusters})
    samples = [iv.Sample(units[["T", "village"]]), iv.Sample(units, given="T")]
    lower, upper = iv.Model("D -> T").bounds("P(D=1)", samples, cluster="village").conf_int()
    expected_width = 2 * stats.t.ppf(0.975, 199) * units.groupby("village")["D"].mean().sem()
    assert expected_width <= upper - lower <= 1.25 * expected_width
