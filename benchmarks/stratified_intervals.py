"""Coverage and sampling excess of the default interval and of the exact box, with strata and for Lee's bounds.

Writes stratified_intervals.csv beside this file. Units are drawn from the whole population, so the sizes of the
strata and arms are random. The sampling excess is an interval's width less that of the true bounds.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from measurement import describe_hardware
from workloads import EFFECT, TRIAL, generate_dense_counts, to_frame

import ivpoly as iv

ALPHA = 0.05
MAX_BOX_STRATA = 100  # The box's program couples all strata, and is slow with more.
# Counts [propensity quintile, quit smoking, gained weight] of NHEFS.
NHEFS_COUNTS = [182, 98, 14, 20, 159, 90, 29, 35, 157, 74, 40, 42, 170, 53, 53, 37, 141, 39, 90, 43]
# Counts [assigned, employed, high earnings] of the National Supported Work trial.
LEE_COLUMNS = {"D": [0, 0, 0, 1, 1, 1], "S": [0, 1, 1] * 2, "Y": [np.nan, 0, 1] * 2, "count": [92, 70, 98, 45, 56, 84]}


@dataclass(frozen=True)
class Scenario:
    """A `population` of cells with counts, from which `draw_count` samples of `size` units are drawn."""

    name: str
    model: iv.Model
    population: pd.DataFrame
    size: int
    draw_count: int
    target: str = EFFECT

    def compute_bounds(self, counts: object) -> iv.Bounds:
        strata = ["W"] if "W" in self.population else []
        frame = self.population.assign(count=counts)
        return self.model.bounds(
            self.target, frame, counts="count", strata=strata, missing="raise" if strata else "bound"
        )


def generate_scenarios(rng: np.random.Generator) -> Iterator[Scenario]:
    survivors = "E[Y(D=1) - Y(D=0) | S(D=0) = 1 and S(D=1) = 1]"
    selection = iv.Model("D -> S; D -> Y; S <-> Y", assume=["increasing(D, S)"])
    yield Scenario("Lee's bounds (NSW)", selection, pd.DataFrame(LEE_COLUMNS), 445, 30, survivors)
    quintiles = to_frame(np.reshape(NHEFS_COUNTS, (5, 2, 2)), "WXY")
    yield Scenario("5 propensity strata (NHEFS)", iv.Model("X -> Y"), quintiles, 1566, 40)
    # Every population repeats the same ten tables, so all have the same bounds.
    tables = np.array([generate_dense_counts(rng, (2, 2, 2)) for _ in range(10)])
    for stratum_count, stratum_size, draw_count in ((10, 400, 20), (100, 400, 10), (1000, 400, 2), (100, 20, 10)):
        population = to_frame(np.tile(tables, (stratum_count // 10, 1, 1, 1)), "WZXY")
        name = f"{stratum_count:,} strata of {stratum_size} units"
        yield Scenario(name, iv.Model(TRIAL), population, stratum_count * stratum_size, draw_count)


def simulate_scenario(scenario: Scenario, rng: np.random.Generator, scale: float) -> Iterator[dict[str, object]]:
    weights = scenario.population["count"].to_numpy()
    truth = scenario.compute_bounds(weights)
    stratum_count = scenario.population["W"].nunique() if "W" in scenario.population else 1
    for _ in range(max(round(scenario.draw_count * scale), 1)):
        result = scenario.compute_bounds(rng.multinomial(scenario.size, weights / weights.sum()))
        for method in ("auto", "exact") if stratum_count <= MAX_BOX_STRATA else ("auto",):
            lower, upper = result.conf_int(ALPHA, method)
            covers, excess = lower <= truth.lower and truth.upper <= upper, upper - lower - (truth.upper - truth.lower)
            yield {"scenario": scenario.name, "method": method, "coverage": covers, "excess": excess}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of draws")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    rows = [*simulate_scenario(scenario, rng, arguments.scale) for scenario in generate_scenarios(rng)]
    groups = pd.DataFrame(rows).groupby(["scenario", "method"], sort=False)
    summary = groups.mean().assign(draws=groups.size())
    header = f"# {describe_hardware()}. Seed {arguments.seed}.\n"
    Path(__file__).with_suffix(".csv").write_text(header + summary.to_csv(float_format="%.6g"))


if __name__ == "__main__":
    main()
