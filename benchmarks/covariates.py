"""The coverage and the width of intervals given covariates: `python benchmarks/covariates.py [--scale S] [NAME ...]`.

The excess is the interval's width less that of the true bounds. It is divided by the excess of an oracle that knows
the propensities and the cell probabilities. The targets are a coverage of 0.92 and, with the default learner, a ratio
of 1.25 and a width no greater than that of dualbounds. The results are stored in `covariates.csv`.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from workloads import EFFECT, TRIAL

import ivpoly as iv

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.confounding import CONFOUNDED_STUDIES, ConfoundedStudy
from support.covariates import COVARIATE_NAMES, STUDY_SEEDS, STUDY_UNIT_COUNT, InstrumentStudy

RESULT_PATH = Path(__file__).with_suffix(".csv")
DUALBOUNDS_PATH = Path(__file__).with_name("dualbounds_intervals.csv")
KNOWN_ARMS = {"arm_probs": {"Z": {0: 0.5, 1: 0.5}}}
# It predicts the training units' frequencies in each arm, whose indicator is the last feature.
POOLED_LEARNER = make_pipeline(FunctionTransformer(itemgetter(np.s_[:, -1:])), DecisionTreeClassifier())

type Limits = tuple[float, float]


@dataclass(frozen=True)
class Scenario:
    """`compute_intervals` maps a seed to ivpoly's interval and the oracle's, which should cover `true_bounds`.

    If `is_paired`, `DUALBOUNDS_PATH` holds intervals for the same data sets.
    """

    compute_intervals: Callable[[int], tuple[Limits, Limits]]
    true_bounds: Limits
    draw_count: int
    is_paired: bool = False


def compute_instrument_intervals(
    study: InstrumentStudy, unit_count: int, options: dict[str, Any], seed: int
) -> tuple[Limits, Limits]:
    """With `cluster` among the `options`, each unit is repeated to form a cluster."""
    frame = study.sample_units(unit_count, np.random.default_rng(seed)).reset_index().assign(size=5)
    lower, upper = iv.Model(TRIAL).bounds(EFFECT, frame, covariates=COVARIATE_NAMES, **options).conf_int()
    return (lower, upper), study.compute_oracle_interval(frame)


def compute_confounded_intervals(study: ConfoundedStudy, seed: int) -> tuple[Limits, Limits]:
    frame = study.sample_units(np.random.default_rng(seed))
    model, (estimate, error) = (
        iv.Model("X -> Y", continuous=study.continuous),
        study.compute_oracle_estimate(frame, seed),
    )
    lower, upper = model.bounds(EFFECT, frame, covariates=list(frame.columns.drop(["X", "Y"]))).conf_int()
    return (lower, upper), norm.interval(0.95, estimate, error)


def create_scenario(
    study: InstrumentStudy, draw_count: int, unit_count: int = STUDY_UNIT_COUNT, **options: Any
) -> Scenario:
    is_paired = study == InstrumentStudy() and unit_count == STUDY_UNIT_COUNT
    compute_intervals = partial(compute_instrument_intervals, study, unit_count, options)
    return Scenario(compute_intervals, study.true_bounds, draw_count, is_paired=is_paired)


def list_scenarios() -> dict[str, Scenario]:
    useless_learner = DummyClassifier(strategy="most_frequent")
    scenarios = {
        "default learner": create_scenario(InstrumentStudy(), 200),
        "logistic learner": create_scenario(InstrumentStudy(), 200, learner=LogisticRegression()),
        "best formula varies": create_scenario(InstrumentStudy(1.0, strength_slope=1.5), 150),
        "known arms, useless learner": create_scenario(
            InstrumentStudy(arm_slope=0.0), 200, learner=useless_learner, **KNOWN_ARMS
        ),
        "formulas tie": create_scenario(InstrumentStudy(0.0, 0.0, 0.0), 300, 1000, **KNOWN_ARMS),
        "formulas tie, pooled learner": create_scenario(
            InstrumentStudy(0.0, 0.0, 0.0), 800, 1000, learner=POOLED_LEARNER, **KNOWN_ARMS
        ),
        # The stability test passes in about half of these data sets.
        "one formula leads, pooled learner": create_scenario(
            InstrumentStudy(1.7, 0.0, 0.0), 500, 1000, learner=POOLED_LEARNER, **KNOWN_ARMS
        ),
        "200 clusters": create_scenario(InstrumentStudy(), 150, 200, cluster="index", counts="size"),
    }
    for name, study in CONFOUNDED_STUDIES.items():
        scenarios[name] = Scenario(partial(compute_confounded_intervals, study), (study.true_effect,) * 2, 100)
    return scenarios


def summarize_intervals(intervals: pd.DataFrame, true_bounds: Limits) -> dict[str, float]:
    """Return the coverage and the mean width of `intervals`, which has the columns `lower` and `upper`."""
    is_covered = (intervals["lower"] <= true_bounds[0]) & (true_bounds[1] <= intervals["upper"])
    return {"coverage": is_covered.mean(), "width": (intervals["upper"] - intervals["lower"]).mean()}


def measure_scenario(scenario: Scenario, draw_count: int) -> dict[str, float]:
    """Return the coverage and the width of ivpoly's intervals and the oracle's, and the number of errors."""
    limits = {}
    for seed in STUDY_SEEDS[:draw_count]:
        try:
            limits[seed] = scenario.compute_intervals(seed)
        except iv.IvpolyError:
            continue
    own, oracle = (
        pd.DataFrame([pair[index] for pair in limits.values()], list(limits), ["lower", "upper"]) for index in (0, 1)
    )
    row = {"draws": draw_count, "refused": draw_count - len(limits), **summarize_intervals(own, scenario.true_bounds)}
    row |= {f"oracle_{key}": value for key, value in summarize_intervals(oracle, scenario.true_bounds).items()}
    true_width = scenario.true_bounds[1] - scenario.true_bounds[0]
    row["relative_excess"] = (row["width"] - true_width) / (row["oracle_width"] - true_width)
    # The mean distance between the midpoints, in the oracle's standard errors.
    row["shift"] = (own - oracle).mean().mean() / (row["oracle_width"] - true_width) * 2 * float(norm.ppf(0.975))
    return row | (compare_with_dualbounds(own, scenario.true_bounds) if scenario.is_paired else {})


def compare_with_dualbounds(own: pd.DataFrame, true_bounds: Limits) -> dict[str, float]:
    """Compare the intervals `own`, indexed by seed, with dualbounds' default on the data sets that both have."""
    other = pd.read_csv(DUALBOUNDS_PATH, index_col="seed").query("method == 'dualbounds'")
    own, other = own.align(other[["lower", "upper"]], join="inner")
    differences = (own - other).eval("upper - lower")
    row = {"paired_draws": len(own), "width_difference_error": differences.std() / len(own) ** 0.5}
    for prefix, intervals in (("paired", own), ("dualbounds", other)):
        row |= {f"{prefix}_{key}": value for key, value in summarize_intervals(intervals, true_bounds).items()}
    return row


def main() -> None:
    scenarios, parser = list_scenarios(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=scenarios, help="the scenarios whose stored rows are replaced")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of draws")
    arguments = parser.parse_args()
    rows = pd.read_csv(RESULT_PATH, index_col="scenario").to_dict("index") if RESULT_PATH.exists() else {}
    for name in arguments.names or scenarios:
        rows[name] = measure_scenario(scenarios[name], round(scenarios[name].draw_count * arguments.scale))
        table = pd.DataFrame({each: rows[each] for each in scenarios if each in rows}).T
        table.to_csv(RESULT_PATH, index_label="scenario", float_format="%.5g")


if __name__ == "__main__":
    main()
