"""Simulated studies whose instrument is valid only given covariates, with true bounds and an oracle's interval."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

COVARIATE_NAMES = [f"c{index}" for index in range(10)]
STUDY_UNIT_COUNT = 4000
STUDY_SEEDS = range(10_000, 11_000)  # of the stored studies. No default was tuned on them.
# Balke and Pearl's lower bounds on the average effect, as the coefficients of P(x, y | z) at index 4z + 2x + y, then 1.
_LOWER_FORMULAS = np.array(
    [
        [1, 0, 0, 0, 0, 0, 0, 1, -1],
        [0, 0, 0, 1, 1, 0, 0, 0, -1],
        [0, -1, -1, 1, 0, -1, 0, -1, 0],
        [0, -1, 0, -1, 0, -1, -1, 1, 0],
        [0, 0, 0, 0, 0, -1, -1, 0, 0],
        [0, -1, -1, 0, 0, 0, 0, 0, 0],
        [-1, 0, -1, 0, 1, -1, -1, 0, 0],
        [1, -1, -1, 0, -1, 0, -1, 0, 0],
    ]
)
# For each endpoint, shape (formula, arm, cell). Exchanging the outcome's levels negates the effect.
_LOWER_DUALS = _LOWER_FORMULAS[:, :8].reshape(8, 2, 4) + _LOWER_FORMULAS[:, 8, None, None] / 2
_DUALS = {1: _LOWER_DUALS, -1: _LOWER_DUALS[:, :, [1, 0, 3, 2]]}


@dataclass(frozen=True)
class InstrumentStudy:
    """A binary confounder U affects X and Y. The covariates affect Z by `arm_slope`, and X and Y by `outcome_slope`.

    With a `strength_slope`, the instrument's effect changes sign with a covariate, and so does the best formula.
    """

    instrument_strength: float = 2.5
    arm_slope: float = 0.5
    outcome_slope: float = 1.0
    strength_slope: float = 0.0

    def compute_propensities(self, covariates):
        return expit(self.arm_slope * (covariates[:, 0] + 0.6 * covariates[:, 1] - 0.6 * covariates[:, 2]))

    def compute_tables(self, covariates):
        """Return P(x, y | z, covariates), shape (unit, z, 2x + y)."""
        c, tables = self.outcome_slope * covariates, np.zeros((len(covariates), 2, 4))
        strengths = self.instrument_strength + self.strength_slope * covariates[:, 2]
        for u, z, x in product((-1, 1), (0, 1), (0, 1)):
            treated = expit(strengths * (z - 0.5) + 0.6 * c[:, 0] + 0.5 * c[:, 3] + 0.7 * u)
            risk = expit(x - 0.5 + 0.8 * c[:, 0] + 0.6 * c[:, 1] - 0.4 * c[:, 4] + 0.7 * u)
            tables[:, z, 2 * x : 2 * x + 2] += (treated if x else 1 - treated)[:, None] * np.c_[1 - risk, risk] / 2
        return tables

    def sample_units(self, unit_count, rng):
        covariates = rng.normal(size=(unit_count, len(COVARIATE_NAMES)))
        arms = rng.binomial(1, self.compute_propensities(covariates))
        cumulative = self.compute_tables(covariates)[np.arange(unit_count), arms].cumsum(axis=1)
        cells = (rng.random((unit_count, 1)) > cumulative[:, :3]).sum(axis=1)
        return pd.DataFrame(covariates, columns=COVARIATE_NAMES).assign(Z=arms, X=cells // 2, Y=cells % 2)

    @cached_property
    def population_tables(self):
        """The tables of a large sample of covariates, which is symmetric to reduce the simulation error."""
        covariates = np.random.default_rng(0).normal(size=(50_000, 5))
        return self.compute_tables(np.r_[covariates, -covariates])

    @cached_property
    def true_bounds(self):
        """The means of the Balke-Pearl bounds given the covariates."""
        tables = self.population_tables.reshape(-1, 8)
        return tuple(sign * (tables @ duals.reshape(8, 8).T).max(axis=1).mean() for sign, duals in _DUALS.items())

    def compute_oracle_interval(self, frame, alpha=0.05):
        """Return the doubly robust interval that uses the true tables and propensities."""
        covariates, indices = frame[COVARIATE_NAMES].to_numpy(), np.arange(len(frame))
        arms, cells = frame["Z"].to_numpy(), (2 * frame["X"] + frame["Y"]).to_numpy()
        tables, propensities, limits = self.compute_tables(covariates), self.compute_propensities(covariates), []
        for sign, duals in _DUALS.items():
            chosen = duals[(tables.reshape(-1, 8) @ duals.reshape(8, 8).T).argmax(axis=1)]
            means = np.vecdot(chosen, tables)
            residuals = chosen[indices, arms, cells] - means[indices, arms]
            scores = means.sum(axis=1) + residuals / np.where(arms, propensities, 1 - propensities)
            limits.append(sign * (scores.mean() + norm.ppf(alpha / 2) * scores.std(ddof=1) / len(frame) ** 0.5))
        return tuple(limits)
