import random

import networkx as nx
import pytest

from ivpoly.core.errors import IvpolyError, TooLargeError
from ivpoly.graphs.mdag import project_latents
from ivpoly.graphs.parser import CausalDiagram, read_diagram
from support.diagrams import generate_diagram


@pytest.mark.parametrize(
    "text",
    [
        "Z -> X -> Y; X <-> Y",
        "Z->X->Y;X<->Y;Y<->X;Z->X;",
        "\n  Z -> X\r\n\n  Y <- X <-> Y\n",
        "Z ->\n X; {X} -> {\nY,\n}; 'X' <-> `Y`",
        "dag { Z -> X -> Y X <-> Y }",
        'dag{bb="0,0,1,1" Z [adjusted] X [exposure] Y [outcome] Z -> X [beta=-0.5] X -> Y [pos="1,2"] X <-> Y}\n',
    ],
)
def test_equivalent_texts_parse_equally(text):
    assert read_diagram(text) == CausalDiagram(("Z", "X", "Y"), (("Z", "X"), ("X", "Y")), (("X", "Y"),))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dag name { X -> Y }", "X -> Y"),
        ('strict DAG "my graph"\n{ X -> Y }', "X -> Y"),
        ("A -> {B -> C}", "A; B -> C; A -> B; A -> C"),
        ("dag { A -> {B <-> {C D} E} }", "A; B <-> C; B <-> D; A -> {B C D E}"),
        ("{X [exposure]} -> M", "X -> M"),
        ("dag { {U [latent] V} -> M }", "U [latent]; {U V} -> M"),
        ("dag { X Y X -> Y }", "X -> Y"),
        ('dag { X\n-> Y\nU\n[latent;\nlabel=""] }', "X -> Y; U [latent]"),
        (r'dag { "say \"yes\"" -> "a\b" }', r'`say "yes"` -> `a\b`'),
        ('dag { "blood " + "pres\\\nsure" -> "a""b" }', '`blood pressure` -> `a"b`'),
        ('dag { rankdir=LR graph [bb="0,0,1,1"] X [color=red] X -> Y [style="dashed"] }', "X -> Y"),
        ("dagger -> {graph dag}", "dagger -> graph; dagger -> dag"),
    ],
)
def test_dagitty_syntax_equals_plain_text(text, expected):
    assert read_diagram(text) == read_diagram(expected)


def test_dagitty_export():
    diagram = read_diagram("""dag {
bb="-3,-0.5,2,1.2"
"blood pressure" [outcome,pos="1.400,-0.250"]
U [latent,pos="0.000,1.000"]
lone
U -> "blood pressure" [pos="0.3,0.1"]
}
""")
    positions = frozendict({"blood pressure": (1.4, -0.25), "U": (0, 1)})
    assert diagram == CausalDiagram(
        ("blood pressure", "U", "lone"), (("U", "blood pressure"),), (), frozenset("U"), positions
    )


def test_networkx_graph_with_single_latent_name():
    network = nx.DiGraph([("frailty", "X"), ("frailty", "Y"), ("X", "Y")])
    assert read_diagram(network, "frailty") == read_diagram("frailty -> {X Y}; X -> Y", iter(["frailty"]))
    assert read_diagram(nx.MultiDiGraph([("X", "Y"), ("X", "Y")])) == read_diagram("X -> Y")


def test_diagram_text_round_trip():
    rng = random.Random(0)
    for _ in range(500):
        diagram = generate_diagram(rng)
        assert read_diagram(str(diagram)) == diagram
    assert str(read_diagram("Z->X;X->Y;X<->Y")) == "Z -> X -> Y; X <-> Y"


@pytest.mark.parametrize(
    ("source", "latent", "message"),
    [
        ("Z -> self-report", (), "quotes"),
        ("Z -> covid-19", (), "quotes"),
        ("Z -> blood pressure", (), "adjacent"),
        ("Z -> blood pressure -> Y", (), "adjacent"),
        ("Z -> {X -> blood pressure}", (), "adjacent"),
        ("dag { X -> Y; Y = X }", (), "no equations"),
        ("{} {}", (), "adjacent"),
        ("{" * 2000 + "X" + "}" * 2000, (), "nested"),
        ("Z -> a#b", (), "quotes"),
        ("Z -> X, Y", (), "does not belong"),
        ("X ->", (), "ends too soon"),
        ("dag { X -> Y", (), "ends too soon"),
        ("X -- Y", (), "undirected"),
        ("pag { X -> Y }", (), "only a dag"),
        ("X -> S; S [selected=1]", (), "takes no value"),
        ("U [latnet]; U -> X", (), "Did you mean 'latent'"),
        ("U [latent=false]; U -> X", (), "takes no value"),
        ("U -> X [latent]", (), "attribute of an edge"),
        ('X [pos="1"]', (), "not a position"),
        ('X [pos="nan,1"]', (), "not a position"),
        ("Y = X", (), "no equations"),
        ("X <-> X", (), "itself"),
        ("X -> X", (), "cycle: X -> X"),
        ("W -> A -> B -> C -> A", (), "cycle: A -> B -> C -> A"),
        ("", (), "empty"),
        ("dag {}", (), "empty"),
        ("U", "U", "Every node"),
        ("frailty -> X", "frailt", "Did you mean 'frailty'"),
        ("X -> Y", None, "list of names"),
        ("X -> Y", [["X"]], "not in the graph"),
        (None, (), "must be text"),
        (nx.Graph([("X", "Y")]), (), "DiGraph"),
        (nx.DiGraph([(0, 1)]), (), "relabel_nodes"),
        (nx.DiGraph([("X", "Y"), ("Y", "X")]), (), "cycle"),
    ],
)
def test_invalid_graph_raises(source, latent, message):
    with pytest.raises(IvpolyError, match=message):
        read_diagram(source, latent)


def test_size_limit():
    names = [f"V{index}" for index in range(501)]
    assert project_latents(read_diagram(" -> ".join(names[:500]), names[1:499])).parents == {"V0": (), "V499": ("V0",)}
    for source, message in [
        (" -> ".join(names), "500 nodes"),
        (nx.path_graph(names, nx.DiGraph), "500 nodes"),
        ("X;" * 100_001, "200,002 characters"),
    ]:
        with pytest.raises(TooLargeError, match=message):
            read_diagram(source)
