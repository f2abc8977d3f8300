import itertools
import random

import networkx as nx
import pytest

from ivpoly.graphs.mdag import build_mdag, project_latents
from ivpoly.graphs.parser import read_diagram
from ivpoly.graphs.relaxation import relax_graph


@pytest.mark.parametrize(
    ("text", "hidden", "keep", "instruments", "rewritten", "is_general_iv"),
    [
        ("Z -> X -> Y; X <-> Y", "", "", "Z", {}, True),
        ("Z -> X -> Y; X <-> Y", "", "ZX", "Z", {}, True),
        ("{A B} -> X -> Y; X <-> Y", "", "", "AB", {}, True),
        ("Z <-> X -> Y; X <-> Y", "", "X", "Z", {"Z": "X"}, True),
        ("Z <-> X; Z -> X -> Y; X <-> Y", "", "X", "Z", {"Z": "X"}, True),
        ("Z <-> X; Z -> X -> Y; X <-> Y", "", "Z", "", {}, False),
        ("Z <-> X -> Y; X <-> Y", "Z", "", "", {}, False),
        ("Z <-> X -> Y; Z -> Y", "", "X", "", {}, False),
        ("X -> Y; X <-> Y", "", "", "X", {"X": "Y"}, True),
        ("X -> Y; X <-> Y", "", "X", "", {}, True),
        ("X -> Y; X <-> Y", "X", "", "", {}, True),
        ("X -> Y", "X", "", "", {}, False),
        ("X -> Y", "", "", "X", {}, True),
        ("A <-> B", "", "", "A", {"A": "B"}, True),
        ("A <-> B", "", "A", "B", {"B": "A"}, True),
        ("A <-> B", "A", "", "B", {"B": "A"}, True),
        ("A <-> B <-> C", "", "", "AC", {"A": "B", "C": "B"}, True),
        ("A <-> B <-> C <-> A", "", "", "", {}, False),
        ("U -> {A B C}; U [latent]", "", "", "", {}, True),
        ("A -> X -> Y", "X", "", "A", {}, False),
        ("Z -> V -> X -> Y; X <-> Y; V [latent]", "", "", "Z", {}, True),
        ("W -> V -> {Z X}; X -> Y; V [latent]", "", "", "W", {}, False),
        ("U -> Z -> X; U [latent]", "", "", "Z", {}, True),
        ("X", "", "", "X", {}, True),
    ],
)
def test_instruments_and_rewritten_edges(text, hidden, keep, instruments, rewritten, is_general_iv):
    relaxation = relax_graph(project_latents(read_diagram(text)), list(hidden), list(keep))
    assert (relaxation.instruments, relaxation.rewritten, relaxation.is_general_iv) == (
        tuple(instruments),
        rewritten,
        is_general_iv,
    )


def find_independences(graph):
    network = nx.DiGraph({variable: graph.get_children(variable) for variable in graph.parents})
    network.add_edges_from((members, variable) for members in graph.confounders for variable in members)
    names = sorted(graph.parents)
    return {
        (first, second, given)
        for first, second in itertools.combinations(names, 2)
        for size in range(len(names) - 1)
        for given in itertools.combinations([name for name in names if name not in (first, second)], size)
        if nx.is_d_separator(network, first, second, set(given))
    }


def test_step_2_keeps_every_independence_and_step_3_adds_none():
    rng = random.Random(0)
    rewrite_count = 0
    for _ in range(300):
        names = rng.sample("ABCDE", rng.randint(2, 5))
        parents = {name: [cause for cause in names[:index] if rng.random() < 0.3] for index, name in enumerate(names)}
        graph = build_mdag(parents, [rng.choices(names, k=rng.randint(2, 3)) for _ in range(rng.randrange(4))])
        hidden, keep = rng.sample(names, rng.randrange(2)), rng.sample(names, rng.randrange(2))
        relaxation = relax_graph(graph, hidden, keep)
        rewrite_count += bool(relaxation.rewritten)
        assert (
            find_independences(relaxation.relaxed) <= find_independences(relaxation.graph) == find_independences(graph)
        )
        assert not {*relaxation.instruments} & {*hidden}
        assert not {*relaxation.rewritten} & {*keep}
        order = list(relaxation.relaxed.parents)
        assert all(
            order.index(cause) < order.index(name) for name in order for cause in relaxation.relaxed.parents[name]
        )
        repeated = relax_graph(relaxation.relaxed, hidden, keep=names)
        assert (repeated.is_general_iv, repeated.relaxed) == (True, relaxation.relaxed)
    assert rewrite_count > 30
