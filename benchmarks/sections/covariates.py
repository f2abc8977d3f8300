"""Bounds and their interval for 4,000 units with ten covariates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import textbook
from covariates import COVARIATE_NAMES, STUDY_UNIT_COUNT, InstrumentStudy
from measurement import ReportRow, make_ratio_row, measure_median_times
from sklearn.linear_model import LogisticRegression
from workloads import EFFECT, TRIAL, generate_dense_counts

import ivpoly as iv


def measure_section(rng: np.random.Generator) -> Iterator[ReportRow]:
    frame = InstrumentStudy().sample_units(STUDY_UNIT_COUNT, rng)

    def compute_interval(learner: Any) -> iv.Interval:
        return iv.Model(TRIAL).bounds(EFFECT, frame, covariates=COVARIATE_NAMES, learner=learner).conf_int()

    baseline_seconds = textbook.measure_baseline(generate_dense_counts(rng, (4, 4, 4))).seconds
    default_seconds, logistic_seconds = measure_median_times(
        partial(compute_interval, None), partial(compute_interval, LogisticRegression())
    )
    yield make_ratio_row("ten covariates, default learner / T", default_seconds, baseline_seconds, 4)
    yield make_ratio_row("ten covariates, logistic learner / T", logistic_seconds, baseline_seconds, 0.8)
