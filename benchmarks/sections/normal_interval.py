"""The normal interval, on a binary table and on a million weighted rows in 10,000 clusters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import textbook
from measurement import ReportRow, make_ratio_row, measure_median_times
from workloads import EFFECT, TRIAL, bound_effect, generate_dense_counts

import ivpoly as iv


def simulate_survey(rng: np.random.Generator, row_count: int, cluster_count: int) -> pd.DataFrame:
    clusters = rng.integers(cluster_count, size=row_count)
    confounder = (rng.random(cluster_count)[clusters] + rng.random(row_count)) / 2
    treatment = rng.binomial(1, 0.5 * (clusters % 2) + 0.4 * confounder)
    outcome = rng.binomial(1, 0.3 * treatment + 0.6 * confounder)
    weights = rng.lognormal(size=row_count)
    return pd.DataFrame({"Z": clusters % 2, "X": treatment, "Y": outcome, "cluster": clusters, "weight": weights})


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    baseline = textbook.measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    result, survey = bound_effect(iv.datasets.vitamin_a()), simulate_survey(rng, 1_000_000, 10_000)
    table_seconds, survey_seconds = measure_median_times(
        lambda: result.conf_int(method="normal"),
        lambda: iv.Model(TRIAL).bounds(EFFECT, survey, weights="weight", cluster="cluster").conf_int(),
    )
    yield make_ratio_row("normal interval, binary table / T", table_seconds, baseline, 0.25)
    yield make_ratio_row("bounds and interval, a million rows in 10,000 clusters / T", survey_seconds, baseline, 10)
