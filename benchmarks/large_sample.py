"""Coverage and sampling excess of the normal interval, on simulated surveys and cluster trials.

Writes large_sample.csv beside this file. The sampling excess is an interval's width less that of the true bounds.
The oracle knows each bound's derivative at the population, and the true variance of that linear estimate.
For the risk ratio, a second oracle knows the same of its two risks but not their values, and uses Fieller's method.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm
from workloads import EFFECT, TRIAL

import ivpoly as iv
from ivpoly.core.array_types import FloatArray, IntArray

type Rng = np.random.Generator

ALPHA = 0.05
ARM_SIZE = 200
CLUSTER_COUNT = 40
ORACLE_DRAWS = 10_000
RISKS = ("E[Y(X=1)]", "E[Y(X=0)]")
RISK_RATIO = " / ".join(RISKS)


class Draw(NamedTuple):
    """A sample: for each group of identical units, its cell of the population, its count and its design columns."""

    cells: IntArray
    counts: IntArray
    columns: dict[str, Any]


def draw_units(rng: Rng, population: FloatArray) -> Draw:
    counts = rng.multinomial(ARM_SIZE * len(population), population.ravel())
    return Draw(np.arange(population.size), counts, {})


def draw_weighted_units(rng: Rng, population: FloatArray) -> Draw:
    """Units whose last variable is 1 are sampled three times as often. Weights also vary by a factor of 3."""
    cells = np.arange(population.size).repeat(3)
    weights = np.where(cells % 2, 1.0, 3.0) * np.tile([1, 2, 3], population.size)
    probabilities = population.ravel()[cells] / weights
    counts = rng.multinomial(ARM_SIZE * len(population), probabilities / probabilities.sum())
    return Draw(cells, counts, {"weights": weights})


def draw_cluster_counts(rng: Rng, probabilities: FloatArray, correlation: float) -> IntArray:
    """Clusters of 20 to 80 units, whose mean cell probabilities are the rows of `probabilities`."""
    concentrations = probabilities / probabilities.sum(axis=1, keepdims=True) * (1 / correlation - 1)
    gammas = rng.gamma(concentrations)
    return rng.multinomial(rng.integers(20, 81, len(gammas)), gammas / gammas.sum(axis=1, keepdims=True))


def draw_cluster_trial(rng: Rng, population: FloatArray) -> Draw:
    """Whole clusters are assigned to the arms, and the intraclass correlation is 0.1."""
    arms = np.arange(population.size) // population[0].size
    in_arm = np.arange(CLUSTER_COUNT)[:, None] % len(population) == arms
    counts = draw_cluster_counts(rng, population.ravel() * in_arm, 0.1)
    clusters, cells = np.indices(counts.shape).reshape(2, -1)
    return Draw(cells, counts.ravel(), {"cluster": clusters})


def draw_stratified_survey(rng: Rng, population: FloatArray) -> Draw:
    """Two clusters in each design stratum. The strata differ in the outcome, and have weights of 1 or 3."""
    outcomes = np.arange(population.size) % 2
    rate = population.ravel() @ outcomes
    strata = np.arange(CLUSTER_COUNT) // 2
    tilts = 1 + 0.5 * np.where(strata % 2, 1, -1)[:, None] * (outcomes - rate)
    counts = draw_cluster_counts(rng, population.ravel() * tilts, 0.02)
    clusters, cells = np.indices(counts.shape).reshape(2, -1)
    columns = {"cluster": clusters, "survey_strata": strata[clusters], "weights": 1 + 2 * (strata[clusters] // 2 % 2)}
    return Draw(cells, counts.ravel(), columns)


DESIGNS: dict[str, Callable[[Rng, FloatArray], Draw]] = {
    "independent units": draw_units,
    "informative weights": draw_weighted_units,
    "cluster trial": draw_cluster_trial,
    "stratified survey": draw_stratified_survey,
}


@dataclass(frozen=True)
class Scenario:
    """A `table` with an axis for each of `variables`. Its arms, on the first axis, are rescaled to equal shares."""

    name: str
    table: Any
    target: str = EFFECT
    graph: str = TRIAL
    variables: str = "ZXY"
    assume: tuple[str, ...] = ()
    draw_count: int = 500

    @property
    def population(self) -> FloatArray:
        table = np.array(self.table, dtype=np.float64)
        return np.asarray(table / table.sum(axis=tuple(range(1, table.ndim)), keepdims=True) / len(table))

    def compute_bounds(self, draw: Draw) -> iv.Bounds:
        codes = dict(zip(self.variables, np.unravel_index(draw.cells, np.shape(self.table)), strict=True))
        frame = pd.DataFrame({**codes, "count": draw.counts, **draw.columns})
        options: Any = {name: name for name in draw.columns}
        return iv.Model(self.graph, assume=self.assume).bounds(self.target, frame, counts="count", **options)

    def compute_endpoints(self, table: FloatArray) -> FloatArray:
        bounds = self.compute_bounds(Draw(np.arange(table.size), table.ravel(), {}))  # type: ignore[arg-type]
        return np.array([bounds.lower, bounds.upper])


def generate_scenarios() -> Iterator[Scenario]:
    no_defiers = [[[42, 28], [10, 20]], [[15, 10], [20, 55]]]
    yield Scenario("randomised trial", [[6, 4], [3, 7]], graph="X -> Y", variables="XY", draw_count=800)
    yield Scenario("noncompliance", no_defiers)
    yield Scenario("kink: useless instrument", np.ones((2, 2, 2)), draw_count=800)
    yield Scenario("near a kink: weak instrument", [[[28, 26], [22, 24]], [[23, 22], [26, 29]]])
    yield Scenario("rare outcome (2%)", [[[98, 2], [0, 0]], [[19.6, 0.4], [78.4, 1.6]]])
    yield Scenario("rare outcome (3%), one rate", [[97, 3], [97, 3]], "E[Y(X=1)]", "X -> Y", "XY", draw_count=800)
    yield Scenario("estimated arm shares", no_defiers, "E[Y(X=1) - Y]")
    yield Scenario("ratio: risk ratio", no_defiers, RISK_RATIO, draw_count=400)
    complier_effect = "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]"
    yield Scenario("ratio: complier effect", no_defiers, complier_effect, assume=("increasing(Z, X)",), draw_count=800)


def compute_gradient(scenario: Scenario, rng: Rng) -> FloatArray:
    """Return the derivative of both bounds by each cell probability, shape (cell_count, 2)."""
    # A small perturbation selects one of the formulas that tie at a kink.
    table = scenario.population * rng.uniform(0.999, 1.001, scenario.population.shape)
    endpoints, step, gradient = scenario.compute_endpoints(table), 1e-6, np.zeros((table.size, 2))
    for cell in np.flatnonzero(table):
        shifted = table + step * (np.arange(table.size) == cell).reshape(table.shape)
        gradient[cell] = (scenario.compute_endpoints(shifted) - endpoints) / step
    return gradient


def estimate_covariance(scenario: Scenario, design: str, gradient: FloatArray, rng: Rng) -> FloatArray:
    """Return the sampling covariance of the linear estimates whose coefficients are the columns of `gradient`."""
    estimates = []
    for _ in range(ORACLE_DRAWS):
        draw = DESIGNS[design](rng, scenario.population)
        totals = draw.counts * draw.columns.get("weights", 1)
        estimates.append(totals @ gradient[draw.cells] / totals.sum())
    return np.cov(estimates, rowvar=False, bias=True)


def compute_oracle_excess(scenario: Scenario, design: str, rng: Rng) -> float:
    covariance = estimate_covariance(scenario, design, compute_gradient(scenario, rng), rng)
    return float(norm.isf(ALPHA / 2) * np.sqrt(covariance.diagonal()).sum())


def compute_fieller_excess(scenario: Scenario, design: str, rng: Rng) -> float:
    """Return the excess of Fieller's limits for the risk ratio, at the population and with the true covariance."""
    parts = [replace(scenario, target=risk) for risk in RISKS]
    endpoints = np.concatenate([part.compute_endpoints(scenario.population) for part in parts])
    covariance = estimate_covariance(scenario, design, np.hstack([compute_gradient(part, rng) for part in parts]), rng)
    form, excess = np.outer(endpoints, endpoints) - norm.isf(ALPHA / 2) ** 2 * covariance, 0.0
    # Each bound of the ratio pairs opposite bounds of the two risks.
    for numerator, denominator, sign in ((0, 3, -1), (1, 2, 1)):
        roots = np.roots(
            [form[denominator, denominator], -2 * form[numerator, denominator], form[numerator, numerator]]
        )
        excess += max(sign * (roots - endpoints[numerator] / endpoints[denominator]))
    return float(excess)


def measure_scenario(scenario: Scenario, design: str, draw_count: int, seed: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, *f"{scenario.name}{design}".encode()])
    lower, upper = scenario.compute_endpoints(scenario.population)
    results = (scenario.compute_bounds(DESIGNS[design](rng, scenario.population)) for _ in range(draw_count))
    lowers, uppers = np.array([tuple(result.conf_int(ALPHA, "normal")) for result in results]).T
    # A ratio's interval can be unbounded, so the median is reported.
    excess = float(np.nanmedian(uppers - lowers) - (upper - lower))
    return {
        "scenario": scenario.name,
        "design": design,
        "draws": draw_count,
        "coverage": np.mean((lowers <= lower + 1e-9) & (upper - 1e-9 <= uppers)),
        "excess": excess,
        "oracle_excess": compute_oracle_excess(scenario, design, rng),
        "fieller_excess": compute_fieller_excess(scenario, design, rng) if scenario.target == RISK_RATIO else np.nan,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of draws")
    arguments = parser.parse_args()
    rows = [
        measure_scenario(scenario, design, round(scenario.draw_count * arguments.scale), arguments.seed)
        for scenario in generate_scenarios()
        for design in DESIGNS
    ]
    pd.DataFrame(rows).to_csv(Path(__file__).with_suffix(".csv"), index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
