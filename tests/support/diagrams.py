"""Random causal diagrams with unusual names."""

import itertools

from ivpoly.graphs.parser import CausalDiagram

NAMES = ["A", "U", "U2", "b c", "self-report", "a`b", "dag", "é", "1st", "x.y", '"q"', "not", "bb"]


def generate_diagram(rng):
    nodes = rng.sample(NAMES, rng.randint(1, 8))
    pairs = list(itertools.combinations(rng.sample(nodes, len(nodes)), 2))
    return CausalDiagram(
        tuple(nodes),
        tuple(pair for pair in pairs if rng.random() < 0.35),
        tuple(pair for pair in pairs if rng.random() < 0.15),
        frozenset(node for node in nodes[1:] if rng.random() < 0.35),
        frozendict({node: (rng.uniform(-1, 1), 1e-7) for node in nodes if rng.random() < 0.2}),
    )
