"""A treatment that is monotone in several instruments, against a program over all response types."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

import ivpoly as iv
from ivpoly.optimization import threshold_coupling
from support.options import replace_options
from support.oracles import get_endpoints, to_frame
from support.simulate import get_seeds

EFFECT = "E[Y(X=1) - Y(X=0)]"


def build_model(instruments, assumptions):
    graph = f"{{{' '.join(instruments)}}} -> X -> Y; X <-> Y"
    return iv.Model(graph, assume=assumptions)


def list_monotone_responses(shape, level_count):
    """Return every array of `shape` that is non-decreasing along each axis."""
    responses = np.array([*product(range(level_count), repeat=np.prod(shape))]).reshape(-1, *shape)
    steps = [np.diff(responses, axis=axis + 1).reshape(len(responses), -1) for axis in range(len(shape))]
    return responses[(np.hstack(steps) >= 0).all(axis=1)]


def build_type_matrix(types, level_count):
    """Return the indicator matrix [cell, type] of `types`, which are pairs of a treatment and an outcome response."""
    arm_count = types[0][0].size
    matrix = np.zeros((arm_count, level_count, 2, len(types)))
    for index, (treatments, outcomes) in enumerate(types):
        matrix[np.arange(arm_count), treatments.ravel(), np.take(outcomes, treatments.ravel()), index] = 1
    return matrix.reshape(-1, len(types))


@pytest.mark.parametrize(
    ("shape", "level_count", "assumption"),
    [((2, 2, 3), 2, None), ((2, 2, 3), 2, "increasing(X, Y)"), ((2, 3), 3, None), ((2, 2, 2), 2, "joint")],
)
@pytest.mark.parametrize("seed", get_seeds(2))
def test_bounds_match_the_program_over_all_types(shape, level_count, assumption, seed, monkeypatch):
    monkeypatch.setattr(threshold_coupling, "MIN_ORDERED_ENTRIES", 2)
    instruments, rng = "ABC"[: len(shape)], np.random.default_rng(seed)
    outcomes = [y for y in product((0, 1), repeat=level_count) if assumption != "increasing(X, Y)" or y[0] <= y[1]]
    types = list(product(list_monotone_responses(shape, level_count), outcomes))
    matrix = build_type_matrix(types, level_count)
    probabilities = matrix @ rng.dirichlet(np.full(len(types), 0.05))
    assumptions = [f"{'decreasing' if name == 'B' else 'increasing'}({name}, X)" for name in instruments]
    target, values = EFFECT, np.array([y[1] - y[0] for _, y in types])
    if assumption == "joint":  # The coupling minimises this probability, so the other end needs column generation.
        target = "P(X(A=1, B=1, C=0) > X(A=0, B=0, C=1))"
        values = np.array([x[1, 0, 0] > x[0, 1, 1] for x, _ in types], dtype=float)
    elif assumption:
        assumptions.append(assumption)
    model = replace_options(build_model(instruments, assumptions), max_enumerated_types=1, max_graph_size=0)
    table = np.flip(probabilities.reshape(*shape, level_count, 2), axis=1)
    result = model.bounds(target, to_frame(table, f"{instruments}XY"), counts="count")
    expected = [sign * linprog(sign * values, A_eq=matrix, b_eq=probabilities).fun for sign in (1, -1)]
    (component,) = result._problem.build_instance({}).program.space.priced_components
    assert threshold_coupling.plan_threshold_coupling(component) is not None
    assert get_endpoints(result) == pytest.approx(expected, abs=1e-7)
    assert result.sharp
    assert result.verify()


def test_four_snps_need_no_pricing(monkeypatch):
    monkeypatch.delattr("ivpoly.optimization.column_generation.generate_initial_columns")
    treated = 1 + np.indices((3, 3, 3, 3)).sum(axis=0)  # from 1 to 9 in 10
    counts = np.stack([10 - treated, treated], axis=-1)[..., None] * np.array([3, 1])
    model = build_model("ABCD", [f"increasing({name}, X)" for name in "ABCD"])
    result = model.bounds(EFFECT, to_frame(counts, "ABCDXY"), counts="count")
    assert get_endpoints(result) == pytest.approx((-0.1, 0.1))
    assert result.sharp
    witness = result.witness("upper")
    assert witness["share"] @ (witness["Y(X=1)"] - witness["Y(X=0)"]) == pytest.approx(0.1)
    counts[2, 2, 2, 2] = [[6, 2], [1, 1]]
    assert model.bounds(EFFECT, to_frame(counts, "ABCDXY"), counts="count").status == "projected"
