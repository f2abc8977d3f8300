"""Samples of a known population, with any columns, `given` and `do`."""

import itertools

import numpy as np
import pandas as pd

import ivpoly as iv
from support.oracles import to_frame
from support.simulate import choose_one, choose_subset


def tabulate_population(population, columns, do=()):
    """The population's counts of `columns`, with one copy of every unit for each value of the `do` columns."""
    counts = np.zeros([population.levels[name] for name in columns], int)
    for values in itertools.product(*(range(population.levels[name]) for name in do)):
        intervention = dict(zip(do, values, strict=True))
        codes = [intervention[name] if name in do else population.units(name, **intervention) for name in columns]
        np.add.at(counts, tuple(np.broadcast_arrays(*codes, population.weights)[:-1]), population.weights)
    return counts


def generate_sample(rng, population, columns):
    """An infinite sample of `columns`, with random `do` and `given` columns whose distribution is distorted."""
    do = choose_subset(rng, columns[:-1], choose_one(rng, [0, 0, 1, 1, 2]))
    others = [name for name in columns if name not in do]
    given = choose_subset(rng, others, min(choose_one(rng, [0, 0, 1, 1, 2]), len(others) - 1))
    counts = tabulate_population(population, columns, do)
    # The probability of assignment must not depend on a given column, which may be one of its effects.
    for names in (do, given):
        shape = [population.levels[name] if name in names else 1 for name in columns]
        distorted = counts * rng.choice([0, 1, 2, 5], shape)
        counts = distorted if distorted.any() else counts
    return iv.Sample(to_frame(counts, columns).query("count > 0"), counts="count", given=given, do=do)


def generate_samples(rng, population):
    """One to three samples that together have every observed variable."""
    observed = population.observed
    column_sets = [choose_subset(rng, observed, rng.integers(1, len(observed) + 2)) for _ in range(rng.integers(1, 4))]
    absent = set(observed).difference(*column_sets)
    column_sets[0] = [name for name in observed if name in absent or name in column_sets[0]]
    return [generate_sample(rng, population, columns) for columns in column_sets]


def make_sample(columns, counts, **options):
    """A sample of variables with levels 0, 1, ..., from an array of `counts` with an axis for each column."""
    counts = np.asarray(counts)
    frame = pd.DataFrame(np.ndindex(counts.shape), columns=list(columns)).assign(count=counts.ravel())
    return iv.Sample(frame, counts="count", **options)
