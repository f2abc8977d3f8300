"""Random causal models, split into random samples, have bounds that contain the truth."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import is_contained
from support.samples import generate_samples
from support.simulate import generate_query, generate_random_population, generate_true_assumptions, get_seeds


@pytest.mark.parametrize("seed", get_seeds(30))
def test_bounds_from_random_samples_contain_the_truth(seed):
    rng = np.random.default_rng([17, seed])
    population = generate_random_population(rng, max_variables=4)
    query, samples = generate_query(rng, population), generate_samples(rng, population)
    arguments = population.get_model_arguments() | {"assume": generate_true_assumptions(rng, population)}
    truth = float(query.compute_true_value(population))
    print(f"Model(**{arguments}), {query.text} is {truth}", *(f"{each}\n{each.data}" for each in samples), sep="\n")
    result = iv.Model(**arguments).bounds(query.text, samples)
    assert result.status == "ok"
    assert is_contained((truth, truth), result.pieces)
    if seed % 4 == 0:
        assert is_contained((truth, truth), [tuple(result.conf_int(method="exact"))])
