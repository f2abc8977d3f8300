"""Reference results that are independent of ivpoly: closed forms, and the textbook program over all response types.

Variables take the values 0, 1, ... A *function of a unit* takes `Units` and returns one number a unit:
`lambda u: u("Y", X=1) - u("Y", X=0)`.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special, stats


def to_frame(counts, names):
    """One row a cell of an array whose axes are `names`."""
    cells = np.indices(counts.shape).reshape(counts.ndim, -1)
    return pd.DataFrame(dict(zip(names, cells, strict=True)) | {"count": counts.ravel()})


def condition_on_first_axis(counts):
    """The distribution of the other axes given the first."""
    return counts / counts.sum(axis=tuple(range(1, counts.ndim)), keepdims=True)


def evaluate_instrumental_inequality(counts):
    """Pearl's max_x sum_y max_z P(x, y | z). A binary table [z, x, y] fits the model when this is at most 1."""
    return condition_on_first_axis(counts).max(axis=0).sum(axis=1).max()


def compute_balke_pearl_bounds(counts):
    """Bounds on the average effect from a binary table [z, x, y]."""

    def compute_lower(p):
        ((p00_0, p10_0), (p01_0, p11_0)), ((p00_1, p10_1), (p01_1, p11_1)) = p  # pyx_z
        return max(
            p11_1 + p00_0 - 1,
            p11_0 + p00_1 - 1,
            p11_0 - p11_1 - p10_1 - p01_0 - p10_0,
            p11_1 - p11_0 - p10_0 - p01_1 - p10_1,
            -p01_1 - p10_1,
            -p01_0 - p10_0,
            p00_1 - p01_1 - p10_1 - p01_0 - p00_0,
            p00_0 - p01_0 - p10_0 - p01_1 - p00_1,
        )

    p = condition_on_first_axis(counts)
    return compute_lower(p), -compute_lower(p[:, :, ::-1])


def compute_manski_bounds(counts, x):
    """Bounds on E[Y(x)] from a table [x, y]: units with another treatment may have any outcome."""
    p = counts[x] / counts.sum()
    observed_mean = p @ np.arange(len(p))
    return observed_mean, observed_mean + (1 - p.sum()) * (len(p) - 1)


def compute_kl_limits(counts, alpha):
    """Eq. 1 of the paper, by bisection."""
    probability, radius = counts / counts.sum(), math.log(2 * counts.size / alpha) / counts.sum()
    inside, outside = np.array([probability, probability]), np.array([0 * probability, 0 * probability + 1])
    for _ in range(60):
        middle = (inside + outside) / 2
        is_within_radius = (
            special.rel_entr(probability, middle) + special.rel_entr(1 - probability, 1 - middle) <= radius
        )
        inside, outside = np.where(is_within_radius, middle, inside), np.where(is_within_radius, outside, middle)
    return outside


def compute_clopper_pearson_limits(counts, alpha):
    """Clopper-Pearson limits with alpha shared among the cells."""
    other_counts, tail = counts.sum() - counts, alpha / counts.size / 2
    lower = np.where(counts > 0, stats.beta.ppf(tail, np.maximum(counts, 1), other_counts + 1), 0)
    upper = np.where(other_counts > 0, stats.beta.isf(tail, counts + 1, np.maximum(other_counts, 1)), 1)
    return np.array([lower, upper])


@dataclass(frozen=True)
class Units:
    """Units of a causal model: variable v takes the value `tables[v][states[v], *its parents' values]`."""

    parents: dict
    tables: dict
    states: dict

    def __call__(self, name, /, **intervention):
        """Each unit's value of `name` under an intervention, whose values may differ from unit to unit."""
        values = dict(intervention)

        def evaluate(node):
            if node not in values:
                values[node] = self.tables[node][self.states[node], *map(evaluate, self.parents[node])]
            return values[node]

        return np.broadcast_to(evaluate(name), self.states[name].shape)

    def fix_roots(self, values):
        """The same units, had these parentless variables come out at these values."""
        constant = {name: np.full_like(self.tables[name], evaluate) for name, evaluate in values.items()}
        return replace(self, tables=self.tables | constant)


@dataclass(frozen=True)
class MeanConstraint:
    """The assumption that the positive parts of these functions' means add up to at most `slack`."""

    functions: list
    slack: float = 0.0


def limit_probability(event, max_probability, given=lambda u: True):
    """P(event | given) <= max_probability."""
    return MeanConstraint([lambda u: (event(u) - float(max_probability)) * given(u)])


def make_monotonicity_event(cause, effect, levels, sign=1):
    """The event that a unit's effect never falls (or, with sign -1, never rises) as the cause goes up."""
    return lambda u: (sign * np.diff([u(effect, **{cause: x}) for x in range(levels)], axis=0) >= 0).all(axis=0)


def make_error_constraint(truth, proxy, levels, relation, slack=0.0):
    """P(x, y) >= P(x, other) wherever `relation` holds between the distances of y and other from x.

    `operator.eq` gives symmetric errors and `operator.lt` tapering ones.
    """

    def make_difference(x, y, other):
        return lambda u: (u(truth) == x) * (1.0 * (u(proxy) == other) - (u(proxy) == y))

    triples = itertools.product(range(levels), repeat=3)
    return MeanConstraint(
        [make_difference(x, y, z) for x, y, z in triples if y != z and relation(abs(x - y), abs(x - z))], slack
    )


class BruteForceProgram:
    """The linear program of a general IV model, with one column for every response type.

    `parents` lists the parents of each variable that is not an instrument; the other keys of `levels` are the
    instruments. An assumption is a `MeanConstraint`, or a function that is true of every unit in every arm.
    """

    def __init__(self, parents, levels, hidden=(), assume=()):
        self.levels = levels
        self.instruments = [name for name in levels if name not in parents]
        self.outcomes = [name for name in levels if name in parents and name not in hidden]
        self.columns = self.instruments + self.outcomes
        self.mean_constraints = [item for item in assume if isinstance(item, MeanConstraint)]
        self.arms = list(np.ndindex(*self.get_shape(self.instruments)))
        self.cells = list(np.ndindex(*self.get_shape(self.outcomes)))

        tables = {name: np.zeros(1, int) for name in self.instruments}
        for name, causes in parents.items():
            responses = itertools.product(range(levels[name]), repeat=math.prod(self.get_shape(causes)))
            tables[name] = np.array(list(responses)).reshape(-1, *self.get_shape(causes))
        types = np.indices([len(table) for table in tables.values()]).reshape(len(tables), -1)

        def make_units_by_arm(types):
            units = Units(dict.fromkeys(self.instruments, ()) | parents, tables, dict(zip(tables, types, strict=True)))
            return [units.fix_roots(dict(zip(self.instruments, arm, strict=True))) for arm in self.arms]

        for rule in assume:
            if not isinstance(rule, MeanConstraint):
                types = types[:, np.all([rule(u) for u in make_units_by_arm(types)], axis=0)]
        self.type_count, self.units = types.shape[1], make_units_by_arm(types)
        cell_indices = [
            np.ravel_multi_index([u(v) for v in self.outcomes], self.get_shape(self.outcomes)) for u in self.units
        ]
        self.cell_indicators = (
            np.array(cell_indices)[:, None, :] == np.arange(len(self.cells))[:, None]
        )  # [arm, cell, type]

    def get_shape(self, names):
        return [self.levels[name] for name in names]

    def compute_coefficients(self, function, arm_probabilities):
        """The coefficients, one a type, of the function's mean when the arms have these probabilities."""
        return sum(
            probability * (function(u) + np.zeros(self.type_count))
            for probability, u in zip(arm_probabilities, self.units, strict=True)
        )

    def compute_joint_distribution(self, weights, arm_probabilities):
        """The joint distribution of the columns, as an array, when the types have these weights."""
        joint = np.asarray(arm_probabilities)[:, None] * (self.cell_indicators @ weights) / weights.sum()
        return joint.reshape(self.get_shape(self.columns))

    def compute_bounds(
        self, target, frame, *, denominator=None, compute_limits=None, alpha=0.05, arm_probabilities=None
    ):
        """Return the range of E[target] / E[denominator] where E[denominator] > 0, or None if infeasible.

        `frame` has one row per cell and a column "count"; a missing outcome may have any value.
        `compute_limits` is `compute_kl_limits` or `compute_clopper_pearson_limits`.
        `arm_probabilities` default to the sample proportions.
        """
        values, counts = frame[self.outcomes].to_numpy(float, na_value=np.nan), frame["count"].to_numpy(float)
        in_arm = [(frame[self.instruments].to_numpy() == arm).all(axis=1) for arm in self.arms]
        is_consistent = (np.isnan(values[:, None]) | (values[:, None] == np.array(self.cells))).all(axis=2)
        if arm_probabilities is None:
            arm_probabilities = [counts[rows].sum() / counts.sum() for rows in in_arm]

        # Every row is homogeneous in the types' masses, so one program serves means and ratios alike.
        # A row is a pair: its coefficients on the types, and a dict of those on auxiliary variables.
        equalities, inequalities, auxiliary_indices = [], [], itertools.count()
        for cell_indicators, rows in zip(self.cell_indicators, in_arm, strict=True):
            size = counts[rows].sum()
            if size and compute_limits:
                lower, upper = compute_limits(
                    counts[rows] @ is_consistent[rows], 1 - (1 - alpha) ** (1 / len(self.arms))
                )
                inequalities += [
                    (row, {}) for row in [*(lower[:, None] - cell_indicators), *(cell_indicators - upper[:, None])]
                ]
            elif size:
                # Each row of the frame sends its units to the cells that it could stand for.
                flows = [
                    (next(auxiliary_indices), row, cell)
                    for row in np.flatnonzero(rows)
                    for cell in np.flatnonzero(is_consistent[row])
                ]
                for row in np.flatnonzero(rows):
                    equalities.append(
                        (np.full(self.type_count, counts[row] / size), {i: -1 for i, r, _ in flows if r == row})
                    )
                equalities += [
                    (cell_indicators[cell], {i: -1 for i, _, c in flows if c == cell})
                    for cell in range(len(cell_indicators))
                ]
        for constraint in self.mean_constraints:
            excess = {next(auxiliary_indices): function for function in constraint.functions}
            inequalities += [
                (self.compute_coefficients(function, arm_probabilities), {i: -1}) for i, function in excess.items()
            ]
            inequalities.append((np.full(self.type_count, -constraint.slack), dict.fromkeys(excess, 1)))
        auxiliary_count = next(auxiliary_indices)

        def build_matrix(rows):
            dense = np.zeros((len(rows), self.type_count + auxiliary_count))
            for row, (on_types, on_auxiliaries) in zip(dense, rows, strict=True):
                row[: self.type_count] = on_types
                row[self.type_count + np.array(list(on_auxiliaries), int)] = list(on_auxiliaries.values())
            return sparse.csr_array(dense)

        a_eq, a_ub = (
            build_matrix(
                [(self.compute_coefficients(denominator or (lambda u: 1), arm_probabilities), {}), *equalities]
            ),
            build_matrix(inequalities),
        )
        b_eq, b_ub = np.r_[1, np.zeros(len(equalities))], np.zeros(len(inequalities))
        cost, endpoints = np.r_[self.compute_coefficients(target, arm_probabilities), np.zeros(auxiliary_count)], []
        for sign in (1, -1):
            # Presolve can take an unbounded program for an infeasible one.
            options = {"presolve": False, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
            solution = optimize.linprog(sign * cost, a_ub, b_ub, a_eq, b_eq, options=options)
            if solution.status == 2:
                return None
            assert solution.status in (0, 3), solution.message
            endpoints.append(sign * (solution.fun if solution.status == 0 else -math.inf))
        return tuple(endpoints)


def get_endpoints(result):
    """The two endpoints of a result or an interval of ivpoly, in the oracles' form: None if there are none."""
    empty = result.status == "incompatible" if hasattr(result, "pieces") else result.empty
    return None if empty else (result.lower, result.upper)


def get_unprojected_endpoints(result):
    """The endpoints at the sample's own proportions, which are None if the model cannot give them."""
    return None if result.status == "projected" else get_endpoints(result)


def is_contained(inner, pieces, tolerance=1e-6):
    """Whether the interval `inner` lies within one of the pieces."""
    low, high = inner

    def is_at_most(a, b):
        return a <= b or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)

    return any(is_at_most(lower, low) and is_at_most(high, upper) for lower, upper in pieces)
