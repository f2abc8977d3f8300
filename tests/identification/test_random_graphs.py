"""On the exact population of a random causal model, the true value lies inside the bounds of every method."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import BruteForceProgram, is_contained
from support.simulate import generate_query, generate_random_population, generate_true_assumptions, get_seeds


def assert_valid_and_nested(seed, population, rng, methods):
    """`methods` maps each method to its options, the widest method first."""
    query, assume = generate_query(rng, population), generate_true_assumptions(rng, population)
    truth, arguments = (
        float(query.compute_true_value(population)),
        population.get_model_arguments() | {"assume": assume},
    )
    print(f"seed {seed}: Model(**{arguments}), {query.text} is {truth}\n{population.to_frame()}")
    model, wider = iv.Model(**arguments), [(-np.inf, np.inf)]
    for method, options in methods.items():
        result = model.bounds(query.text, population.to_frame(), counts="count", method=method, **options)
        assert result.status in ({"ok", "time_limit"} if options else {"ok"}), method
        assert is_contained((truth, truth), result.pieces), f"{method} excludes {truth}: {result.pieces}"
        # A search that a busy machine stopped early may be wider than the default's, which has no time limit.
        assert result.status == "time_limit" or all(is_contained(piece, wider) for piece in result.pieces), (
            f"{method} gives {result.pieces}, not in {wider}"
        )
        wider = result.pieces


@pytest.mark.parametrize("seed", get_seeds(150))
def test_linear_and_auto_contain_true_value(seed):
    rng = np.random.default_rng([1, seed])
    assert_valid_and_nested(seed, generate_random_population(rng), rng, {"linear": {}, "auto": {}})


@pytest.mark.parametrize("seed", get_seeds(25))
def test_global_contains_true_value(seed):
    rng = np.random.default_rng([2, seed])
    population = generate_random_population(rng, max_variables=4, ternary_probability=0)
    assert_valid_and_nested(seed, population, rng, {"auto": {}, "global": {"time_limit": 1}})


@pytest.mark.parametrize("seed", get_seeds(20))
def test_dependence_on_instruments_is_detected(seed):
    rng = np.random.default_rng([3, seed])
    dependent_count = 0
    while dependent_count < 5:
        population = generate_random_population(rng)
        query = generate_query(rng, population)
        other = population.resample_root_distribution(rng)
        if other.compute_mean(query.denominator) and query.compute_true_value(other) != query.compute_true_value(
            population
        ):
            dependent_count += 1
            model = iv.Model(**population.get_model_arguments())
            assert model.depends_on_instruments(query.text), (population.get_model_arguments(), query.text)


MEDIATION = {
    "P(A=1)": lambda u: u("A") == 1,
    "E[X]": lambda u: u("X"),
    "E[X(A=1)]": lambda u: u("X", A=1),
    "E[X(B=1)]": lambda u: u("X", B=1),
    "E[Y]": lambda u: u("Y"),
    "E[Y(X=1)]": lambda u: u("Y", X=1),
    "E[Y(M=1)]": lambda u: u("Y", M=1),
    "E[Y(X=1, B=0)]": lambda u: u("Y", X=1, B=0),
    "E[Y(A=1, B=0)]": lambda u: u("Y", A=1, B=0),
    "E[Y(X=1, M=0)]": lambda u: u("Y", X=1, M=0),
    "E[Y(X=1, M=M(X=0))]": lambda u: u("Y", X=1, M=u("M", X=0)),
    "E[Y(X=1, M=M(X=0, B=1))]": lambda u: u("Y", X=1, M=u("M", X=0, B=1)),
    "E[Y(M=1, X=X(A=0))]": lambda u: u("Y", M=1, X=u("X", A=0)),
    "E[Y(M=1, X=X(B=0))]": lambda u: u("Y", M=1, X=u("X", B=0)),
    "P(Y(X=1, M=1)=1 | X=1)": (lambda u: u("Y", X=1, M=1) * u("X"), lambda u: u("X")),
    "P(Y(X=1, M=1)=1 | X(A=1)=1)": (lambda u: u("Y", X=1, M=1) * u("X", A=1), lambda u: u("X", A=1)),
    "E[X(A=1)] / E[M(X=1)]": (lambda u: u("X", A=1), lambda u: u("M", X=1)),
    "P(X != M) <= 0.1": lambda u: u("X") != u("M"),
    "P(X(A=1) < X(A=0)) <= 0.1": lambda u: u("X", A=1) < u("X", A=0),
}


@pytest.mark.parametrize("text", MEDIATION)
def test_depends_on_instruments_iff_arm_probabilities_change_value(text):
    model = iv.Model("A -> X -> M -> Y; X -> Y; B -> M; U -> {X M Y}", latent=["U"])
    oracle = BruteForceProgram({"X": ["A"], "M": ["X", "B"], "Y": ["X", "M"]}, dict.fromkeys("ABXMY", 2))
    rng = np.random.default_rng(4)
    weights = rng.dirichlet(np.full(oracle.type_count, 0.1))
    numerator, denominator = MEDIATION[text] if isinstance(MEDIATION[text], tuple) else (MEDIATION[text], lambda u: 1)
    before, after = (
        (oracle.compute_coefficients(numerator, arm_probabilities) @ weights)
        / (oracle.compute_coefficients(denominator, arm_probabilities) @ weights)
        for arm_probabilities in rng.dirichlet(np.ones(4), size=2)
    )
    assert model.depends_on_instruments(text) == (abs(before - after) > 1e-9)
