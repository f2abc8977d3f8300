"""Tables with the same levels share a query and its programs, and no result depends on an earlier call."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ivpoly as iv
from ivpoly.compiler.specification import build_shared_query
from support.oracles import to_frame
from support.simulate import generate_iv_counts
from support.trials import EFFECT, TRIAL


def generate_frame(seed, levels=(2, 2, 2)):
    return to_frame(generate_iv_counts(np.random.default_rng(seed), levels), "ZXY")


def compute_bounds(frame, graph=TRIAL, target=EFFECT, params=None, **model_arguments):
    return iv.Model(graph, **model_arguments).bounds(target, frame, counts="count", params=params)


def get_program(result):
    return result._solution.linear_programs[0].instance.program


def summarize_result(result):
    return result.pieces, result.status, result.sharp, result.notes, tuple(result.conf_int(method="exact"))


def test_small_program_is_shared_and_large_program_is_not():
    for levels, is_shared in [((3, 3, 3), True), ((30, 2, 2), False)]:
        first, second = (get_program(compute_bounds(generate_frame(seed, levels))) for seed in (0, 1))
        assert (first is second) == is_shared


def test_results_do_not_depend_on_earlier_calls():
    frame, with_empty_arm = generate_frame(0), generate_frame(0).query("X == 1 or Z == 0")
    harm_limit, threshold = {"assume": ["P(Y(X=1) < Y(X=0)) <= harmed"]}, {"target": "P(Y(X=1) >= cutoff)"}
    chain = {"graph": "Z -> X -> Y", "assume": ["Y >= X - Z"], "target": "E[Y]"}
    calls = [
        {"frame": frame},
        {"frame": generate_frame(1)},
        {"frame": frame.assign(Y=frame["Y"] * 5)},
        {"frame": frame, "levels": {"Y": [0, 1, 2]}},
        {"frame": frame, "assume": ["increasing(X, Y)"]},
        *({"frame": frame, "params": {"harmed": value}, **harm_limit} for value in (0.3, 0.6)),
        *({"frame": frame, "params": {"cutoff": value}, **threshold} for value in (0, 1)),
        *({"frame": each.query("Y >= X - Z"), **chain} for each in (frame, with_empty_arm)),
    ]
    expected = []
    for arguments in calls:
        build_shared_query.cache_clear()
        expected.append(summarize_result(compute_bounds(**arguments)))
    assert [summarize_result(compute_bounds(**arguments)) for arguments in calls] == expected
    build_shared_query.cache_clear()
    with ThreadPoolExecutor(4) as executor:
        summaries = executor.map(lambda arguments: summarize_result(compute_bounds(**arguments)), calls[::-1] * 2)
        assert list(summaries) == expected[::-1] * 2


def test_event_is_compiled_again_when_other_arms_are_empty():
    frame = to_frame(np.full((2, 2, 2), 10), "ZXY").query("Y >= X")
    results = [
        compute_bounds(each, "Z -> X -> Y", "E[Y]", assume=["Y >= X"], levels={"Z": [0, 1]})
        for each in (frame, frame.query("Z == 0"))
    ]
    assert get_program(results[0]) is not get_program(results[1])
    assert [result.lower for result in results] == pytest.approx([2 / 3, 2 / 3])


def test_pickle_omits_programs_of_other_calls():
    frame, target = generate_frame(0), "P(Y(X=1) >= cutoff)"
    result = compute_bounds(frame, target=target, params={"cutoff": 1})
    size = len(pickle.dumps(result))
    for cutoff in np.linspace(0.1, 0.9, 9):
        compute_bounds(frame, target=target, params={"cutoff": cutoff})
    assert len(pickle.dumps(result)) == size
    assert summarize_result(pickle.loads(pickle.dumps(result))) == summarize_result(result)
