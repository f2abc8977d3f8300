"""Coverage, sampling excess and time of each confidence interval, on simulated trials.

Writes intervals.csv beside this file, or with --times, interval_times.csv.
The sampling excess is an interval's width less that of the true bounds.
Two methods without a finite-sample guarantee serve as baselines: the percentile bootstrap of Balke and Pearl's
formulas, and the normal interval of an oracle that knows which formula is active in the population.
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import textbook
from measurement import describe_hardware
from scipy.optimize import linprog
from scipy.stats import norm
from workloads import EFFECT, TRIAL, generate_dense_counts, generate_mixture_counts, load_vitamin_a_counts, to_frame

import ivpoly as iv
from ivpoly.core.array_types import FloatArray, IntArray

type Rng = np.random.Generator
type Endpoints = tuple[float, float]

ALPHAS = (0.05, 0.3)
SIZES = (10, 30, 300, 10_000)
LEVELS = ((2, 2, 2), (3, 3, 2), (3, 3, 3), (2, 2, 6), (4, 3, 4))
NO_DEFIERS = np.array([[[42, 28], [10, 20]], [[15, 10], [20, 55]]])
LIPID_TRIAL = np.array([[[158, 14], [0, 0]], [[52, 12], [23, 78]]])
RESEEDED_DRAWS = 5


@dataclass(frozen=True)
class Scenario:
    """A table [z, x, y] or a way to draw one, and the `sizes` of its smallest arm. `arm_ratios` multiplies them."""

    name: str
    population: IntArray | Callable[[Rng], IntArray]
    sizes: tuple[int, ...] = SIZES
    draw_count: int = 24
    arm_ratios: tuple[int, ...] = (1,)
    target: str = EFFECT
    assume: tuple[str, ...] = ()


def generate_scenarios() -> Iterator[Scenario]:
    for levels in LEVELS:
        label = ",".join(map(str, levels))
        yield Scenario(f"dense {label}", partial(generate_dense_counts, levels=levels), (1500,), 16)
        yield Scenario(f"sparse {label}", partial(generate_mixture_counts, levels=levels, type_count=20), (1500,), 16)
    binary = partial(generate_dense_counts, levels=(2, 2, 2))
    yield Scenario("random", binary)
    yield Scenario("perfect compliance", np.array([[[6, 4], [0, 0]], [[0, 0], [3, 7]]]))
    yield Scenario("useless instrument", np.ones((2, 2, 2), int))
    yield Scenario("rare outcome", load_vitamin_a_counts())
    yield Scenario("unequal arms", binary, arm_ratios=(1, 10))
    small_sizes, nearly_monotone = (50, 165), ("increasing(X, Y, 0.05)",)
    yield Scenario("empty cells", LIPID_TRIAL, small_sizes, 20)
    yield Scenario("empty cells, binding assumption", LIPID_TRIAL, small_sizes, 20, assume=nearly_monotone)
    yield Scenario("the same, arms 1 to 30", LIPID_TRIAL, (50,), 20, arm_ratios=(1, 30), assume=nearly_monotone)
    yield Scenario("hardly any events", load_vitamin_a_counts(), (50,), 20)
    yield Scenario("eight arms", partial(generate_dense_counts, levels=(8, 2, 2)), (50,), 10)
    complier_effect, risk_ratio = "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]", "P(Y(X=1)=0) / P(Y(X=0)=0)"
    yield Scenario("complier effect", NO_DEFIERS, (300, 1500), 20, target=complier_effect, assume=("increasing(Z, X)",))
    yield Scenario("risk ratio", NO_DEFIERS, (300, 1500), 20, target=risk_ratio)
    yield Scenario("risk ratio, rare outcome", load_vitamin_a_counts(), (3000, 10_000), 20, target=risk_ratio)


def measure_time[T](call: Callable[[], T]) -> tuple[float, T]:
    start = process_time()
    result = call()
    return process_time() - start, result


def normalize_arms(counts: IntArray) -> FloatArray:
    return counts / counts.sum(axis=(-2, -1), keepdims=True)


def find_active_formulas(population: IntArray) -> list[tuple[float, FloatArray]]:
    """Return each true endpoint of the effect, with its slope in every cell, from the textbook program."""
    cost, matrix, cells = textbook.build_program(population)
    solved = [(sign, linprog(sign * cost, A_eq=matrix, b_eq=cells)) for sign in (1, -1)]
    return [(sign * result.fun, sign * result.eqlin.marginals.reshape(population.shape)) for sign, result in solved]


def compute_oracle_interval(
    formulas: list[tuple[float, FloatArray]], population: IntArray, counts: IntArray, alpha: float
) -> Endpoints:
    proportions, endpoints = normalize_arms(counts), []
    for side, (value, slope) in zip((-1, 1), formulas, strict=True):
        centered = slope - (proportions * slope).sum(axis=(1, 2), keepdims=True)
        error = np.sqrt((proportions * centered**2 / counts.sum(axis=(1, 2), keepdims=True)).sum())
        endpoints.append(
            value + (slope * (proportions - normalize_arms(population))).sum() + side * norm.isf(alpha / 2) * error
        )
    return endpoints[0], endpoints[1]


def compute_balke_pearl_lower_bound(p: FloatArray) -> FloatArray:
    """Balke and Pearl's lower bound, for tables [z, x, y, ...]."""
    formulas = []
    for a, b in (p, p[::-1]):
        discordant = a[0, 1] + a[1, 0]
        formulas += [a[1, 1] + b[0, 0] - 1, -discordant]
        formulas += [a[1, 1] - b[1, 1] - b[0, 1] - discordant, a[0, 0] - b[0, 0] - b[1, 0] - discordant]
    return np.max(formulas, axis=0)


def compute_bootstrap_interval(rng: Rng, counts: IntArray, alpha: float) -> Endpoints:
    resamples = rng.multinomial(counts.sum(axis=(1, 2)), normalize_arms(counts).reshape(2, 4), (2000, 2))
    p = np.moveaxis(normalize_arms(resamples.reshape(-1, 2, 2, 2)), 0, -1)
    return np.quantile(compute_balke_pearl_lower_bound(p), alpha / 2), np.quantile(
        -compute_balke_pearl_lower_bound(p[:, :, ::-1]), 1 - alpha / 2
    )


def simulate_draw(scenario: Scenario, size: int, rng: Rng, reseed: bool) -> Iterator[dict[str, object]]:
    population = scenario.population(rng) if callable(scenario.population) else scenario.population
    shape, has_formula = population.shape, scenario.target == EFFECT and not scenario.assume
    formulas = find_active_formulas(population) if has_formula else None
    model = iv.Model(TRIAL, levels=dict(zip("ZXY", map(range, shape), strict=True)), assume=scenario.assume)
    if formulas:
        lower, upper = (value for value, _ in formulas)
    else:
        truth = model.bounds(scenario.target, to_frame(population, "ZXY"), counts="count")
        lower, upper = truth.lower, truth.upper
    sizes = size * np.resize(scenario.arm_ratios, shape[0])
    counts = rng.multinomial(sizes, normalize_arms(population).reshape(shape[0], -1)).reshape(shape)
    result = model.bounds(scenario.target, to_frame(counts, "ZXY"), counts="count")
    for alpha in ALPHAS:
        intervals = {
            method: measure_time(partial(result.conf_int, alpha, method)) for method in ("kl", "exact", "auto")
        }
        is_auto_betting = intervals["auto"][1].method == "betting"
        intervals["betting"] = (
            intervals["auto"] if is_auto_betting else measure_time(partial(result.conf_int, alpha, "betting"))
        )
        runs = {
            method: (seconds, (interval.lower, interval.upper)) for method, (seconds, interval) in intervals.items()
        }
        if formulas:
            runs["oracle"] = measure_time(partial(compute_oracle_interval, formulas, population, counts, alpha))
        if formulas and shape == (2, 2, 2):
            runs["bootstrap"] = measure_time(partial(compute_bootstrap_interval, rng, counts, alpha))
        for method, (seconds, (low, high)) in runs.items():
            row = {"alpha": alpha, "method": method, "ms": 1000 * seconds, "shift": np.nan}
            if method == "betting" and reseed and alpha == ALPHAS[0] and np.isfinite(high - low):
                other = result.conf_int(alpha, method, seed=1)
                row["shift"] = max(abs(other.lower - low), abs(other.upper - high))
            width = 0.0 if np.isnan(low) else high - low
            yield row | {"coverage": low <= lower + 1e-9 and upper - 1e-9 <= high, "excess": width - (upper - lower)}


def measure_scenario(scenario: Scenario, size: int, seed: np.random.SeedSequence, scale: float) -> pd.DataFrame:
    """A row for each alpha and method. The shifts are those of the endpoint that another seed moves more."""
    rng, draws = np.random.default_rng(seed), max(round(scenario.draw_count * scale), 1)
    rows = [row for draw in range(draws) for row in simulate_draw(scenario, size, rng, draw < RESEEDED_DRAWS)]
    groups = pd.DataFrame(rows).groupby(["alpha", "method"], sort=False)
    summary = groups.agg({"coverage": "mean", "excess": "mean", "ms": "median"})
    summary["mean_shift"], summary["max_shift"] = groups["shift"].mean(), groups["shift"].max()
    summary[["mean_shift", "max_shift"]] /= summary[["excess"]].to_numpy()
    return pd.concat({(scenario.name, size, draws): summary}, names=["scenario", "size", "draws"]).reset_index()


def measure_widths(seed: int, scale: float, workers: int) -> pd.DataFrame:
    jobs = [(scenario, size) for scenario in generate_scenarios() for size in scenario.sizes]
    seeds = np.random.SeedSequence(seed).spawn(len(jobs))
    with ProcessPoolExecutor(workers) as pool:
        return pd.concat(pool.map(partial(measure_scenario, scale=scale), *zip(*jobs, strict=True), seeds)).drop(
            columns="ms"
        )


def measure_times(seed: int) -> pd.DataFrame:
    """The median processor time of five intervals, for each size of table."""
    dense = (scenario for scenario in generate_scenarios() if scenario.name.startswith("dense"))
    rows = pd.concat(
        measure_scenario(scenario, 1500, np.random.SeedSequence(seed), 5 / scenario.draw_count) for scenario in dense
    )
    return rows.loc[rows["alpha"] == ALPHAS[0], ["scenario", "method", "ms"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of draws")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--times", action="store_true", help="measure time, not coverage and excess")
    arguments = parser.parse_args()
    header = f"# {describe_hardware()}. Seed {arguments.seed}.\n"
    rows = (
        measure_times(arguments.seed)
        if arguments.times
        else measure_widths(arguments.seed, arguments.scale, arguments.workers)
    )
    output = Path(__file__).with_name("interval_times.csv" if arguments.times else "intervals.csv")
    output.write_text(header + rows.to_csv(index=False, float_format="%.6g"))


if __name__ == "__main__":
    main()
