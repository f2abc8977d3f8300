import itertools
import os
import random
import subprocess
import sys

import networkx as nx

from ivpoly.graphs.mdag import build_mdag, convert_to_diagram, project_latents
from ivpoly.graphs.parser import read_diagram
from support.diagrams import generate_diagram


def test_projection_against_paths():
    rng = random.Random(1)
    for _ in range(400):
        diagram = generate_diagram(rng)
        latent_dag = nx.DiGraph(diagram.directed_edges)
        latent_dag.add_nodes_from(diagram.nodes)
        latent_dag.add_edges_from((edge, end) for edge in diagram.bidirected_edges for end in edge)
        latent = {*diagram.latent, *diagram.bidirected_edges}
        retained = set(diagram.nodes) - latent
        reachable = {
            start: frozenset(
                end for end in retained - {start} if nx.has_path(latent_dag.subgraph({*latent, start, end}), start, end)
            )
            for start in latent_dag
        }
        child_sets = {reachable[start] for start in latent if len(reachable[start]) > 1}
        graph = project_latents(diagram)
        order = list(graph.parents)
        assert graph.parents == {end: tuple(start for start in order if end in reachable[start]) for end in retained}
        assert set(graph.confounders) == {
            members for members in child_sets if not any(members < other for other in child_sets)
        }
        bidirected_graph = nx.empty_graph(retained)
        bidirected_graph.add_edges_from(pair for members in child_sets for pair in itertools.combinations(members, 2))
        assert set(graph.get_districts()) == set(map(frozenset, nx.connected_components(bidirected_graph)))
        for variable in retained:
            assert set(graph.get_children(variable)) == reachable[variable]
            assert all(order.index(variable) < order.index(child) for child in reachable[variable])
            assert graph.get_ancestors([variable]) == (nx.ancestors(latent_dag, variable) & retained) | {variable}
        assert project_latents(read_diagram(str(convert_to_diagram(graph)))) == graph


def test_ties_follow_first_appearance():
    graph = build_mdag({"Y": ["B", "A", "A"], "C": [], "A": [], "B": []}, [["B", "Y"], ["A"], ["C", "A"], ["Y", "B"]])
    assert list(graph.parents.items()) == [("C", ()), ("A", ()), ("B", ()), ("Y", ("A", "B"))]
    assert graph.confounders == ({"A", "C"}, {"B", "Y"})


def test_order_is_independent_of_hash_seed_and_networkx_is_not_imported():
    script = (
        "import sys; from ivpoly.graphs.parser import read_diagram;"
        "from ivpoly.graphs.mdag import convert_to_diagram, project_latents;"
        "diagram = read_diagram('{a b c} -> U -> {d e f}; V -> {f g h}; a <-> {h b}', ['U', 'V']);"
        "print(convert_to_diagram(project_latents(diagram)));"
        "assert 'networkx' not in sys.modules"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
