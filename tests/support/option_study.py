"""A simulated trial with non-compliance for any set of options, with its true value and its bounds in closed form.

Every unit of a finite population is copied into both arms, so an analysis that applies the options recovers the
population's table exactly. Each option distorts the sample in a way that only that option corrects. There are no
defiers, so the sharp bounds are Manski's: an outcome that is not observed may be any value of its support.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import approx_fprime

import ivpoly as iv

GROUP_SIZE = 60  # The units with one value of (site, age).
NONCOMPLIER_COUNT = 3  # The never-takers of a group, and also its always-takers.
CLUSTER_COUNT = 80
ARM_PROBS = {0: 0.15, 1: 0.85}
CONTINUOUS_SUPPORT = (0.5, 1.5)
# The swept upper limits on the never-takers' mean outcome under treatment, as fractions of the support. All are true.
LIMIT_FRACTIONS = (0.7, 0.9)
# The roles of the samples: which of them estimate P(X | Z), P(Y | Z, X) and P(Y(X=x)).
MAIN, SUBSAMPLE, EXPERIMENT = range(3)


def _generate_population(rng, is_continuous):
    """Return one row for each unit, with its potential treatments `x0`, `x1` and outcomes `y0`, `y1`."""
    site, age, index = np.indices((2, 2, GROUP_SIZE)).reshape(3, -1)
    units = pd.DataFrame({"site": site, "age": age})
    units["x0"], units["x1"] = 1 * (index < NONCOMPLIER_COUNT), 1 * (index < GROUP_SIZE - NONCOMPLIER_COUNT)
    for x in (0, 1):
        risks = 0.15 + 0.3 * (site + age) + 0.1 * x
        outcomes = np.where(units["x0"] == units["x1"], index % 3 == x, rng.random(len(units)) < risks)
        noise = rng.uniform(0, 0.2, len(units))
        units[f"y{x}"] = CONTINUOUS_SUPPORT[0] + 0.8 * outcomes + noise if is_continuous else 1.0 * outcomes
        units[f"is_high{x}"] = outcomes
        # High outcomes under treatment and low outcomes under control are missing, so complete cases are biased.
        units[f"is_missing{x}"] = (units["x0"] < units["x1"]) & (outcomes == x) & (rng.random(len(units)) < 0.3)
    return units


def _repeat_rows(frame, repeats):
    return frame.loc[frame.index.repeat(np.asarray(repeats))].reset_index(drop=True)


@dataclass(frozen=True)
class OptionStudy:
    """The data and the arguments of an analysis that needs exactly `options`.

    With a `site`, the true value and the bounds are those of that stratum.
    """

    options: frozenset[str]
    seed: int = 0
    site: int | None = None

    @cached_property
    def population(self):
        return _generate_population(np.random.default_rng(self.seed), "continuous" in self.options)

    @property
    def support(self):
        return CONTINUOUS_SUPPORT if "continuous" in self.options else (0, 1)

    @property
    def parameter_values(self):
        """The values of the parameter `limit`. Without a sweep, it has one value, which is not used."""
        return [self.support[0] + fraction for fraction in (LIMIT_FRACTIONS if "sweep" in self.options else [1])]

    @cached_property
    def model(self):
        assumptions = {
            "sweep": "E[Y(X=1) | X(Z=1) = 0] <= limit",
            "projection": f"P(X(Z=0) = 1) <= {NONCOMPLIER_COUNT / GROUP_SIZE}",  # It holds with equality.
        }
        return iv.Model(
            "Z -> X -> Y; X <-> Y",
            continuous={"Y": self.support} if "continuous" in self.options else None,
            assume=[text for option, text in assumptions.items() if option in self.options],
        )

    @property
    def target(self):
        # The term E[X] makes the target depend on the probabilities of the arms.
        treated = "E[Y(X=1) + X]" if "arm_probs" in self.options else "E[Y(X=1)]"
        return f"{treated} {'/' if 'ratio' in self.options else '-'} E[Y(X=0)]"

    def _evaluate_target(self, treated_mean, control_mean, uptake_by_arm):
        if "arm_probs" in self.options:
            treated_mean = treated_mean + np.dot(list(ARM_PROBS.values()), uptake_by_arm)
        return treated_mean / control_mean if "ratio" in self.options else treated_mean - control_mean

    @property
    def true_value(self):
        """The target, from the potential outcomes."""
        means = (self.population if self.site is None else self.population.query("site == @self.site")).mean()
        return self._evaluate_target(means["y1"], means["y0"], means[["x0", "x1"]].to_numpy())

    @property
    def arguments(self):
        """The keyword arguments of `bounds`, `sweep` and `check`."""
        values = {
            "weights": "weight",
            "cluster": "village",
            "survey_strata": "region",
            "counts": "count",
            "arm_probs": {"Z": ARM_PROBS},
            "covariates": ["age"],
            "strata": "site",
            "missing": "bound",
        }
        return {name: value for name, value in values.items() if name in self.options}

    def _draw_rows(self, index, role, rng):
        """Return the rows of the sample `index`, with every column."""
        options, units = self.options, self.population
        # Of six copies of a unit, more are in the arm Z=1 where the outcome is likelier.
        confounders = [name for option, name in (("strata", "site"), ("covariates", "age")) if option in options]
        if {"covariates", "arm_probs"} <= options:  # Together they state that no covariate predicts the arm.
            confounders = []
        treated_copies = 3 + (2 * units[confounders] - 1).sum(axis=1).astype(int)
        copies = [6 - treated_copies, treated_copies]
        if "projection" in options and index == 0:  # The extra always-takers violate the assumption on their share.
            copies[0] += units["x0"]
        rows = pd.concat([_repeat_rows(units, copies[z]).assign(Z=z) for z in (0, 1)], ignore_index=True)
        rows["X"] = rows["Z"] if role == EXPERIMENT else np.where(rows["Z"], rows["x1"], rows["x0"])
        for name, prefix in (("Y", "y"), ("is_high", "is_high"), ("is_missing", "is_missing")):
            rows[name] = np.where(rows["X"], rows[f"{prefix}1"], rows[f"{prefix}0"])
        if "missing" in options:
            rows["Y"] = rows["Y"].mask(rows["is_missing"])
        if role == SUBSAMPLE:
            rows = _repeat_rows(rows, 1 + 3 * (rows["X"] != rows["Z"]))
        # The rows that raise the estimated effect are oversampled, and have similar clusters and design strata.
        raises_effect = rows["is_high"] == rows["X"]
        repeats = 1 + ("weights" in options) * raises_effect
        rows = _repeat_rows(rows.assign(weight=1.5 / repeats, score=1.0 * raises_effect, role=role), repeats)
        rows["region"] = ("survey_strata" in options) * (rows["score"] + rng.normal(0, 0.25, len(rows)) > 0.5)
        ranks = (rows["score"] + rng.normal(0, 1, len(rows))).groupby(rows["region"]).rank(pct=True)
        villages = np.ceil(ranks * CLUSTER_COUNT / rows["region"].nunique()) + CLUSTER_COUNT * rows["region"]
        return rows.assign(village=villages.astype(int))

    @cached_property
    def rows(self):
        """The rows of all samples, which the column `sample` numbers."""
        rng = np.random.default_rng(self.seed)
        roles_by_option = {"samples": MAIN, "given": SUBSAMPLE, "do": EXPERIMENT}
        roles = [MAIN, *(role for option, role in roles_by_option.items() if option in self.options)]
        frames = [self._draw_rows(index, role, rng).assign(sample=index) for index, role in enumerate(roles)]
        rows = pd.concat(frames, ignore_index=True)
        return rows if self.site is None else rows.query("site == @self.site").reset_index(drop=True)

    def _build_sample(self, rows):
        role = rows["role"].iloc[0]
        variables = {MAIN: "ZX" if "given" in self.options else "ZXY", SUBSAMPLE: "ZXY", EXPERIMENT: "XY"}[role]
        columns = {"weights": "weight", "cluster": "village", "survey_strata": "region"}
        frame = rows[[*variables, "site", "age", *(name for option, name in columns.items() if option in self.options)]]
        if "counts" in self.options:
            frame = frame.value_counts(dropna=False).reset_index()
        return iv.Sample(frame, **{MAIN: {}, SUBSAMPLE: {"given": ["Z", "X"]}, EXPERIMENT: {"do": "X"}}[role])

    @cached_property
    def data(self):
        """A data frame, or a list of samples."""
        samples = [self._build_sample(rows) for _, rows in self.rows.groupby("sample")]
        return samples if len(samples) > 1 else samples[0].data

    @cached_property
    def _row_totals(self):
        """Each row's cell of (role, group, Z, X), and its weight times (1, observed outcome, missingness)."""
        rows, options = self.rows, self.options
        groups = 2 * ("strata" in options) * rows["site"] + ("covariates" in options) * rows["age"]
        cells = (rows["role"].to_numpy(), pd.factorize(groups)[0], rows["Z"].to_numpy(), rows["X"].to_numpy())
        features = np.c_[np.ones(len(rows)), rows["Y"].fillna(0), rows["Y"].isna()]
        return cells, rows[["weight"]].to_numpy() * features

    @cached_property
    def _cell_totals(self):
        """The sums of `_row_totals`, shape (role, group, Z, X, feature)."""
        cells, values = self._row_totals
        totals = np.zeros((3, cells[1].max() + 1, 2, 2, 3))
        np.add.at(totals, cells, values)
        return totals

    def _evaluate_bounds(self, totals, limit):
        main_counts = totals[MAIN, ..., 0]
        group_shares = main_counts.sum(axis=(1, 2)) / main_counts.sum()
        uptake = main_counts / main_counts.sum(axis=2, keepdims=True)
        role = EXPERIMENT if "do" in self.options else SUBSAMPLE if "given" in self.options else MAIN
        mean_bounds = []
        for x in (0, 1):
            counts, outcome_sums, missing_counts = totals[role, :, x, x].T
            cell_bounds = (outcome_sums[:, None] + np.outer(missing_counts, self.support)) / counts[:, None]
            if role != EXPERIMENT:
                unobserved_bounds = self.support[0], limit if x and "sweep" in self.options else self.support[1]
                cell_bounds = uptake[:, x, x, None] * cell_bounds + np.outer(uptake[:, x, 1 - x], unobserved_bounds)
            mean_bounds.append(group_shares @ cell_bounds)
        return self._evaluate_target(mean_bounds[1], mean_bounds[0][::-1], group_shares @ uptake[..., 1])

    @cached_property
    def _population_totals(self):
        """The `_cell_totals` without the extra units of a sample that misses the model."""
        has_extra_units = "projection" in self.options
        return (replace(self, options=self.options - {"projection"}) if has_extra_units else self)._cell_totals

    def compute_bounds(self, limit):
        """Return the identified set of the population, where the parameter of the sweep is `limit`."""
        return self._evaluate_bounds(self._population_totals, limit)

    @cached_property
    def standard_errors(self):
        """The design-based standard error of each endpoint at each of `parameter_values`, by the delta method."""
        return {limit: self._compute_standard_errors(limit) for limit in self.parameter_values}

    def _compute_standard_errors(self, limit):
        (cells, values), totals, rows = self._row_totals, self._cell_totals, self.rows
        jacobian = approx_fprime(
            totals.ravel(), lambda flat: self._evaluate_bounds(flat.reshape(totals.shape), limit), 1e-4
        )
        scores = pd.DataFrame(np.vecdot(jacobian.reshape(2, *totals.shape)[:, *cells], values).T)
        psu_labels = rows["village"] if "cluster" in self.options else rows.index
        psu_scores = scores.groupby([rows["sample"], rows["region"], psu_labels]).sum()
        strata = psu_scores.groupby(level=[0, 1])
        return np.sqrt(strata.size() @ strata.var()).to_numpy()
