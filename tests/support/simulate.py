"""Random causal models whose whole population is known, with random queries and true assumptions about them."""

import itertools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from support.oracles import Units, make_monotonicity_event, to_frame

COMPARISONS = {"=": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">=": np.greater_equal}


def get_seeds(count):
    """Seeds for `count` random draws, times the environment variable IVPOLY_DRAWS."""
    return range(math.ceil(count * float(os.environ.get("IVPOLY_DRAWS", "1"))))


def choose_one(rng, options):
    options = list(options)
    return options[rng.integers(len(options))]


def choose_subset(rng, options, count):
    """Up to `count` of the options, in their order."""
    options = list(options)
    return [options[i] for i in sorted(rng.permutation(len(options))[:count])]


def generate_iv_counts(rng, levels=(2, 2, 2), type_count=12, base_count=0):
    """Counts [z, x, y] of a few response types, all present in arms of unequal size: it fits the model exactly.

    `base_count` adds units that fall evenly on the cells.
    """
    n_z, n_x, n_y = levels
    x = rng.integers(n_x, size=(type_count, n_z))
    y = np.take_along_axis(rng.integers(n_y, size=(type_count, n_x)), x, axis=1)
    counts = np.zeros(levels, int)
    np.add.at(counts, (np.arange(n_z), x, y), rng.integers(1, 30, (type_count, 1)))
    return (counts + base_count) * rng.integers(1, 5, (n_z, 1, 1))


def sample_counts(rng, population, size):
    """Counts of `size` independent units from an array of weights."""
    return rng.multinomial(size, (population / population.sum()).ravel()).reshape(population.shape)


@dataclass(frozen=True)
class Population:
    """Every kind of unit in a causal model, with an integer number of units of each kind."""

    graph: str
    latent: list
    hidden: list
    levels: dict  # number of levels of each variable that is not latent, causes first
    units: Units
    noise: dict  # the weights of each variable's own independent noise
    weights: np.ndarray

    @property
    def observed(self):
        return [name for name in self.levels if name not in self.hidden]

    @property
    def roots(self):
        return [name for name in self.observed if not self.units.parents[name]]

    def get_model_arguments(self):
        """What `Model` needs to describe this population."""
        return {
            "graph": self.graph,
            "latent": self.latent,
            "hidden": {name: list(range(self.levels[name])) for name in self.hidden},
            "levels": {name: list(range(self.levels[name])) for name in self.observed},
        }

    def tabulate_counts(self):
        counts = np.zeros([self.levels[name] for name in self.observed], int)
        np.add.at(counts, tuple(map(self.units, self.observed)), self.weights)
        return counts

    def to_frame(self):
        return to_frame(self.tabulate_counts(), self.observed).query("count > 0")

    def compute_mean(self, function):
        return Fraction(int((self.weights * function(self.units)).sum()), int(self.weights.sum()))

    def holds_in_every_arm(self, event):
        """For each unit, whether the event holds whatever values the root instruments take."""
        arms = itertools.product(*(range(self.levels[name]) for name in self.roots))
        return np.all([event(self.units.fix_roots(dict(zip(self.roots, arm, strict=True)))) for arm in arms], axis=0)

    def get_ancestors(self, name):
        ancestors = {name}
        for node in reversed(self.units.parents):
            if node in ancestors:
                ancestors.update(self.units.parents[node])
        return [node for node in self.levels if node in ancestors - {name}]

    def resample_root_distribution(self, rng):
        """The same model with another distribution of the root instruments."""
        noise = self.noise | {name: rng.integers(1, 10, len(self.noise[name])) for name in self.roots}
        return replace(self, noise=noise, weights=compute_unit_weights(noise, self.units.states))


def compute_unit_weights(noise, states):
    return math.prod(noise[name][states[name]] for name in noise)


def generate_mechanism(rng, levels, causes, style):
    """A table [noise, *causes] of a variable's values, and the weights of its noise."""
    if style == "noisy":
        all_values = np.moveaxis(np.broadcast_to(np.arange(levels), (*causes, levels)), -1, 0)
        return rng.permuted(all_values, axis=0), rng.integers(1, 6, levels)
    table = rng.integers(levels, size=(2, *causes))
    if style == "copy" and causes:
        axis = rng.integers(len(causes))
        table[0] = np.minimum(np.indices(causes)[axis], levels - 1)
    if style == "monotone":
        for axis in range(1, table.ndim):
            table = np.sort(table, axis=axis)
        return (table if rng.random() < 0.7 else levels - 1 - table), rng.integers(1, 4, 2)
    return (table[:1], np.ones(1, int)) if style == "fixed" else (table, np.array([rng.integers(4, 10), 1]))


def generate_population(rng, levels, directed_edges, bidirected_edges=(), latent=(), hidden=(), styles=("noisy",)):
    """Random mechanisms for a graph. `levels` has every node, latent ones too, causes first."""
    confounders = {f"confounder {index}": pair for index, pair in enumerate(bidirected_edges)}
    sizes = {name: int(rng.integers(2, 4)) for name in confounders} | levels
    edges = [*directed_edges, *((name, child) for name, pair in confounders.items() for child in pair)]
    parents = {name: [cause for cause, effect in edges if effect == name] for name in sizes}
    tables, noise = {}, {}
    for name, causes in parents.items():
        style = choose_one(rng, styles) if causes or rng.random() < 0.15 else "noisy"
        tables[name], noise[name] = generate_mechanism(rng, sizes[name], [sizes[cause] for cause in causes], style)
    grid = np.indices([len(weights) for weights in noise.values()]).reshape(len(noise), -1)
    states = dict(zip(noise, grid, strict=True))
    isolated = [name for name in levels if not any(name in edge for edge in edges)]
    graph = "; ".join(
        [*(f"{a} -> {b}" for a, b in directed_edges), *(f"{a} <-> {b}" for a, b in bidirected_edges), *isolated]
    )
    non_latent_levels = {name: size for name, size in levels.items() if name not in latent}
    units = Units(parents, tables, states)
    return Population(
        graph, list(latent), list(hidden), non_latent_levels, units, noise, compute_unit_weights(noise, states)
    )


def generate_random_population(rng, max_variables=6, ternary_probability=0.15):
    """A causal model over a random graph of 3 to `max_variables` variables, besides its latents."""
    names = list("ABCDFG"[: rng.integers(3, max_variables + 1)])
    levels = {name: 3 if rng.random() < ternary_probability else 2 for name in names}
    directed_edges, bidirected_edges, latent, order, non_instruments = [], [], [], list(names), names
    if rng.random() < 0.2:
        # The paper's confounded instrument: one confounder, shared with its only possible child.
        non_instruments, child = names[1:], choose_one(rng, names[1:-1])
        bidirected_edges.append(("A", child))
        directed_edges += [("A", child)] * int(rng.random() < 0.5)
    for index, name in enumerate(non_instruments):
        directed_edges += [
            (cause, name)
            for cause in choose_subset(rng, non_instruments[:index], choose_one(rng, [0, 1, 1, 1, 2, 2, 2, 3]))
        ]
    confounded = non_instruments[int(len(non_instruments) > 2 and rng.random() < 0.6) :]
    bidirected_edges += choose_subset(
        rng, itertools.combinations(confounded, 2), choose_one(rng, [0, 0, 1, 1, 1, 2, 3])
    )
    if rng.random() < 0.3:
        latent.append("U")
        order.insert(0, "U")
        directed_edges += [("U", child) for child in choose_subset(rng, confounded, rng.integers(2, 5))]
    if rng.random() < 0.25:
        split = rng.integers(1, len(non_instruments))
        causes = choose_subset(rng, non_instruments[:split], 1) + choose_subset(rng, latent, rng.integers(2))
        directed_edges += [(cause, "V") for cause in causes] + [
            ("V", c) for c in choose_subset(rng, non_instruments[split:], rng.integers(1, 3))
        ]
        latent.append("V")
        order.insert(order.index(non_instruments[split]), "V")
    hidden = choose_subset(rng, names, choose_one(rng, [0, 0, 0, 1, 1, 2]))
    styles = choose_one(rng, [["noisy"], ["noisy", "noisy", "monotone", "copy"], ["monotone", "copy", "rare", "fixed"]])
    return generate_population(
        rng, {name: levels.get(name, 2) for name in order}, directed_edges, bidirected_edges, latent, hidden, styles
    )


@dataclass(frozen=True)
class Term:
    """A piece of the language, beside the function of a unit that it means."""

    text: str
    evaluate: Callable


def generate_outcome(rng, population, name=None, factual_probability=0.3, nesting_probability=0.2):
    """A variable or one of its potential outcomes, perhaps nested."""
    names = list(population.levels)
    name = name or names[max(rng.integers(len(names), size=2))]
    causes = population.get_ancestors(name)
    if rng.random() < 0.1:
        causes = [other for other in names if other != name]
    if not causes or rng.random() < factual_probability:
        return Term(name, lambda u: u(name))
    intervention = {}
    for cause in choose_subset(rng, causes, choose_one(rng, [1, 1, 2])):
        if rng.random() < nesting_probability:
            intervention[cause] = generate_outcome(
                rng, population, cause, factual_probability=0.1, nesting_probability=nesting_probability / 2
            )
        else:
            level = int(rng.integers(population.levels[cause]))
            intervention[cause] = Term(str(level), lambda u, level=level: level)
    text = ", ".join(f"{cause}={value.text}" for cause, value in intervention.items())
    return Term(
        f"{name}({text})", lambda u: u(name, **{cause: value.evaluate(u) for cause, value in intervention.items()})
    )


def generate_contrast(rng, population):
    """Two potential outcomes of one variable, at a higher and a lower level of one cause."""
    names = list(population.levels)
    pairs = [(cause, name) for name in names for cause in population.get_ancestors(name)]
    cause, name = choose_one(rng, pairs or itertools.combinations(names, 2))
    levels = choose_subset(rng, range(population.levels[cause]), 2)[::-1]
    return [Term(f"{name}({cause}={x})", lambda u, x=x: u(name, **{cause: x})) for x in levels]


def generate_event(rng, population, factual_probability=0.3, compound=0.3):
    if rng.random() < compound:
        a, b = (generate_event(rng, population, factual_probability, compound=0) for _ in range(2))
        return choose_one(
            rng,
            [
                Term(f"{a.text} and {b.text}", lambda u: a.evaluate(u) & b.evaluate(u)),
                Term(f"{a.text} or {b.text}", lambda u: a.evaluate(u) | b.evaluate(u)),
                Term(f"{a.text} and not ({b.text})", lambda u: a.evaluate(u) & ~b.evaluate(u)),
            ],
        )
    kind = rng.random()
    if kind < 0.6:
        left, level = generate_outcome(rng, population, factual_probability=factual_probability), int(rng.integers(2))
        return Term(f"{left.text} = {level}", lambda u: left.evaluate(u) == level)
    if kind < 0.8 and factual_probability < 1:
        left, right = generate_contrast(rng, population)
    else:
        left, right = (
            generate_outcome(rng, population, name, factual_probability)
            for name in choose_subset(rng, population.levels, 2)
        )
    sign = choose_one(rng, COMPARISONS)
    return Term(f"{left.text} {sign} {right.text}", lambda u: COMPARISONS[sign](left.evaluate(u), right.evaluate(u)))


def generate_numeric_term(rng, population):
    """What can stand inside E[...]."""
    kind = rng.random()
    if kind < 0.25:
        return generate_outcome(rng, population)
    a, b = (
        generate_contrast(rng, population)
        if kind < 0.7
        else (generate_outcome(rng, population), generate_outcome(rng, population))
    )
    if kind < 0.9:
        return Term(f"{a.text} - {b.text}", lambda u: a.evaluate(u) - b.evaluate(u))
    return Term(f"{a.text} * {b.text}", lambda u: a.evaluate(u) * b.evaluate(u))


@dataclass(frozen=True)
class Query:
    """E[numerator] / E[denominator], and its text."""

    text: str
    numerator: Callable
    denominator: Callable = lambda u: 1

    def compute_true_value(self, population):
        return population.compute_mean(self.numerator) / population.compute_mean(self.denominator)


def generate_quantity(rng, population, conditional=0.0, probability=0.45):
    is_event = rng.random() < probability
    form, inner = (
        ("P({})", generate_event(rng, population)) if is_event else ("E[{}]", generate_numeric_term(rng, population))
    )
    if rng.random() >= conditional:
        return Query(form.format(inner.text), inner.evaluate)
    given = generate_event(rng, population, factual_probability=choose_one(rng, [0.3, 1]))
    return Query(
        form.format(f"{inner.text} | {given.text}"), lambda u: inner.evaluate(u) * given.evaluate(u), given.evaluate
    )


def generate_query(rng, population):
    """A target whose true value is defined: a mean, a conditional mean, a sum or a ratio."""
    kind = rng.random()
    if kind < 0.75:
        query = generate_quantity(rng, population, conditional=0.3)
    else:
        a, b = generate_quantity(rng, population), generate_quantity(rng, population, probability=0.7)
        ratio = Query(f"{a.text} / {b.text}", a.numerator, b.numerator)
        query = (
            ratio if kind < 0.93 else Query(f"2 * {a.text} - {b.text}", lambda u: 2 * a.numerator(u) - b.numerator(u))
        )
    return query if abs(population.compute_mean(query.denominator)) >= 1e-3 else generate_query(rng, population)


def format_rounded(value, direction):
    return f"{direction(value * 10**12) / 10**12:.12f}"


def generate_true_limit(rng, population):
    """Limits on a probability or a mean, with little or no slack around its true value."""
    query = generate_quantity(rng, population, conditional=0.4, probability=0.8)
    if not population.compute_mean(query.denominator):
        return None
    value, slack = query.compute_true_value(population), Fraction(choose_one(rng, [0, 0, 1, 5]), 100)
    low, high = format_rounded(value - slack, math.floor), format_rounded(value + slack, math.ceil)
    return choose_one(rng, [f"{query.text} <= {high}", f"{query.text} >= {low}", f"{low} <= {query.text} <= {high}"])


def generate_true_rule(rng, population):
    """An event that is true of every unit."""
    for _ in range(6):
        rule = generate_event(rng, population)
        if population.holds_in_every_arm(rule.evaluate).all():
            return rule.text
        if population.holds_in_every_arm(lambda u, rule=rule: ~rule.evaluate(u)).all():
            return f"not ({rule.text})"
    return None


def generate_true_monotonicity(rng, population):
    """`increasing` or `decreasing`, whichever fewer units violate, with just the slack that those need."""
    pairs = [(cause, name) for name in population.levels for cause in population.get_ancestors(name)]
    if not pairs:
        return None
    cause, name = choose_one(rng, pairs)

    def compute_violation_probability(sign):
        return population.compute_mean(
            lambda u: ~make_monotonicity_event(cause, name, population.levels[cause], sign)(u)
        )

    violation_probability, form = min(
        (compute_violation_probability(1), "increasing"), (compute_violation_probability(-1), "decreasing")
    )
    return (
        f"{form}({cause}, {name}, {format_rounded(violation_probability, math.ceil)})"
        if violation_probability
        else f"{form}({cause}, {name})"
    )


def generate_true_assumptions(rng, population):
    """Up to three assumptions that the population obeys."""
    generators = [
        choose_one(rng, [generate_true_limit, generate_true_rule, generate_true_monotonicity])
        for _ in range(choose_one(rng, [0, 0, 1, 1, 2, 3]))
    ]
    return [text for generate in generators if (text := generate(rng, population))]
