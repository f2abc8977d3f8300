"""Betting intervals in random causal models, with random targets and true assumptions."""

import numpy as np
import pytest

import ivpoly as iv
from support.options import replace_options
from support.oracles import get_endpoints, is_contained, to_frame
from support.simulate import (
    generate_query,
    generate_random_population,
    generate_true_assumptions,
    get_seeds,
    sample_counts,
)


@pytest.mark.parametrize("seed", get_seeds(15))
def test_interval_contains_the_true_value(seed):
    rng = np.random.default_rng(seed)
    population = generate_random_population(rng, max_variables=4)
    query, assumptions = generate_query(rng, population), generate_true_assumptions(rng, population)
    model = replace_options(iv.Model(**population.get_model_arguments(), assume=assumptions), betting_split_count=2)
    expected = float(query.compute_true_value(population))
    for size in (12, 500, 10**7):
        frame = to_frame(sample_counts(rng, population.tabulate_counts(), size), population.observed)
        try:
            interval = model.bounds(query.text, frame, counts="count", method="linear").conf_int(1e-4, "betting")
        except iv.IvpolyError as error:
            if "not linear" not in str(error):
                raise
            continue
        assert is_contained((expected, expected), [get_endpoints(interval)]), (size, interval.method)
