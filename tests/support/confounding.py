"""Observational studies whose covariates are as irregular as real ones, with the true average effect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit


def create_frame(values):
    return pd.DataFrame(values).add_prefix("c")


def sample_linear(rng, unit_count):
    c = rng.normal(size=(unit_count, 5))
    return create_frame(c), 0.45 * c.sum(axis=1)


def sample_quadratic(rng, unit_count):
    c = rng.uniform(20, 80, size=(unit_count, 4))
    return create_frame(c), ((c[:, 0] - 50) / 18) ** 2 + np.sin(c[:, 1] / 6) / 2 - 1


def sample_interactions(rng, unit_count):
    c, sex = rng.normal(size=(unit_count, 6)), rng.choice([-1, 1], unit_count)
    return create_frame(c).assign(sex=np.where(sex > 0, "f", "m")), 0.5 * c[:, 0] * c[:, 1] + 0.6 * sex * c[:, 2]


def sample_skewed(rng, unit_count):
    c = rng.normal(size=(unit_count, 3))
    frame = create_frame(np.exp(2 * c)).assign(constant=1.0, copy=lambda frame: frame["c0"])
    return frame, 0.7 * c[:, 0] + 0.4 * c[:, 1] * c[:, 2]


def sample_thresholds(rng, unit_count):
    c = rng.normal(size=(unit_count, 5))
    return create_frame(c), 1.5 * ((c[:, 0] > 0) & (c[:, 1] > -0.5)) + 1.0 * (c[:, 2] > 1) - 0.7


def sample_rare_categories(rng, unit_count):
    shares = 1 / np.arange(1, 31) ** 1.5
    labels, c = rng.choice(30, unit_count, p=shares / shares.sum()), rng.normal(size=(unit_count, 2))
    return create_frame(c).assign(label=labels.astype(str)), np.sin(labels * 2.0) + 0.4 * c[:, 0]


def sample_sites(rng, unit_count):
    sites, c = rng.integers(100, size=unit_count), rng.normal(size=(unit_count, 2))
    return create_frame(c).assign(site=sites.astype(str)), np.sin(sites * 2.0) + 0.4 * c[:, 0]


def sample_many_covariates(rng, unit_count):
    c = rng.normal(size=(unit_count, 40))
    return create_frame(c), 0.13 * c.sum(axis=1)


def sample_late_interaction(rng, unit_count):
    c = rng.normal(size=(unit_count, 30))
    return create_frame(c), 0.12 * c[:, :20].sum(axis=1) + 0.5 * (abs(c[:, 28]) - 0.8) + 0.4 * c[:, 27] * c[:, 29]


@dataclass(frozen=True)
class ConfoundedStudy:
    """`sample_covariates` returns the covariates and a score, which is the log odds of treatment and affects Y.

    `outcome` is "binary", "normal" or "lognormal". `intercept` lowers the log odds of X and of a binary Y.
    """

    sample_covariates: Callable
    unit_count: int
    outcome: str = "binary"
    intercept: float = 0.0

    def compute_means(self, scores, treatments):
        if self.outcome == "binary":
            return expit(self.intercept + scores + 0.5 * treatments)
        return 2 * scores + treatments if self.outcome == "normal" else np.exp(0.7 * scores + 0.2 * treatments)

    def sample_units(self, rng):
        frame, scores = self.sample_covariates(rng, self.unit_count)
        treatments = rng.binomial(1, expit(self.intercept + scores))
        means, noise = self.compute_means(scores, treatments), rng.normal(size=self.unit_count)
        if self.outcome == "binary":
            return frame.assign(X=treatments, Y=rng.binomial(1, means))
        return frame.assign(
            X=treatments, Y=means + noise if self.outcome == "normal" else means * np.exp(noise / 2 - 1 / 8)
        )

    def compute_oracle_estimate(self, frame, seed):
        """Return the doubly robust estimate with the true models, and its standard error. `seed` generated `frame`."""
        _, scores = self.sample_covariates(np.random.default_rng(seed), self.unit_count)
        treatments, propensities = frame["X"].to_numpy(), expit(self.intercept + scores)
        residuals = frame["Y"].to_numpy() - self.compute_means(scores, treatments)
        effects = self.compute_means(scores, 1) - self.compute_means(scores, 0)
        effects += residuals / np.where(treatments, propensities, propensities - 1)
        return effects.mean(), effects.std(ddof=1) / len(effects) ** 0.5

    @property
    def continuous(self):
        """The argument `continuous` of `Model`."""
        return None if self.outcome == "binary" else {"Y": (-np.inf, np.inf)}

    @cached_property
    def true_effect(self):
        _, scores = self.sample_covariates(np.random.default_rng(0), 200_000)
        return (self.compute_means(scores, 1) - self.compute_means(scores, 0)).mean()


CONFOUNDED_STUDIES = {
    "linear, 150 units": ConfoundedStudy(sample_linear, 150),
    "linear, normal outcome": ConfoundedStudy(sample_linear, 500, "normal"),
    "linear, skewed outcome": ConfoundedStudy(sample_linear, 2000, "lognormal"),
    "rare treatment and outcome": ConfoundedStudy(sample_linear, 2000, intercept=-3.0),
    "curved": ConfoundedStudy(sample_quadratic, 2000),
    "curved, normal outcome": ConfoundedStudy(sample_quadratic, 1000, "normal"),
    "interactions": ConfoundedStudy(sample_interactions, 2000),
    "skewed, constant and duplicate covariates": ConfoundedStudy(sample_skewed, 2000),
    "thresholds": ConfoundedStudy(sample_thresholds, 2000),
    "30 categories, most rare": ConfoundedStudy(sample_rare_categories, 1000),
    "100 sites": ConfoundedStudy(sample_sites, 2000),
    "40 weak confounders": ConfoundedStudy(sample_many_covariates, 1000),
    "interaction among 30 covariates": ConfoundedStudy(sample_late_interaction, 3000),
}
