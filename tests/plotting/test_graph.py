"""Diagrams, read back from their axes."""

import itertools
import random

import matplotlib.pyplot as plt
import pytest
from matplotlib.patches import FancyBboxPatch, Polygon

import ivpoly as iv
from ivpoly.core.errors import IvpolyError, TooLargeError
from ivpoly.graphs.mdag import convert_to_diagram, project_latents
from ivpoly.graphs.parser import CausalDiagram, read_diagram
from ivpoly.graphs.relaxation import relax_graph
from ivpoly.plotting.graph import create_panels, draw_diagram


def get_node_boxes(ax):
    patches = [patch for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    return {text.get_text(): patch for text, patch in zip(ax.texts, patches, strict=True)}


def get_node_positions(ax):
    return {text.get_text(): text.get_position() for text in ax.texts}


@pytest.mark.parametrize("seed", range(16))
def test_edges_join_endpoints_and_avoid_other_nodes(seed):
    rng = random.Random(seed)
    nodes = tuple(f"{'w' * rng.choice([0, 0, 15])}{index}" for index in range(rng.randint(2, 10)))
    pairs = list(itertools.combinations(nodes, 2))
    diagram = CausalDiagram(
        nodes,
        tuple(pair for pair in pairs if rng.random() < 0.35),
        tuple(pair for pair in pairs if rng.random() < 0.15),
        frozenset(node for node in nodes[1:] if rng.random() < 0.2),
        frozendict({node: (rng.randrange(3), rng.randrange(3)) for node in nodes[1:] if seed % 2}),
    )
    ax = draw_diagram(diagram)
    box = {node: patch.get_bbox() for node, patch in get_node_boxes(ax).items()}
    assert not any(box[first].overlaps(box[other]) for first, other in pairs)
    for (tail, head), line in zip(diagram.directed_edges + diagram.bidirected_edges, ax.lines, strict=True):
        points = line.get_xydata()
        assert not any(box[node].count_contains(points) for node in nodes)
        assert ax.viewLim.count_contains(points) == len(points)
        assert box[tail].padded(12).contains(*points[0])
        assert box[head].padded(12).contains(*points[-1])
    assert sum(line.is_dashed() for line in ax.lines) == len(diagram.bidirected_edges)
    assert sum(isinstance(patch, Polygon) for patch in ax.patches) == len(diagram.directed_edges) + 2 * len(
        diagram.bidirected_edges
    )


@pytest.mark.parametrize("size", [(3, 2), (12, 8)])
def test_node_labels_are_literal_and_fit_their_boxes(size):
    names = ("$\\notacommand$", "<b>a_b</b>", "a rather long name for a reading of blood pressure", "two\nlines")
    figure, ax = plt.subplots(figsize=size)
    assert draw_diagram(CausalDiagram(names, tuple(itertools.pairwise(names))), ax=ax, title=names[0]) is ax
    figure.canvas.draw()
    assert tuple(get_node_boxes(ax)) == names
    for text, patch in zip(ax.texts, get_node_boxes(ax).values(), strict=True):
        assert patch.get_window_extent().padded(1).count_contains(text.get_window_extent().corners()) == 4


def test_node_kinds_have_distinct_greyscale_styles():
    ax = draw_diagram(read_diagram("Z -> X -> Y; U -> {X Y}", "U"), hidden=["X"], instruments=["Z"])
    styles = {(patch.get_facecolor(), str(patch.get_linestyle())) for patch in get_node_boxes(ax).values()}
    assert len(styles) == 4
    assert all(red == green == blue for (red, green, blue, _), _ in styles)
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"observed", "hidden", "instrument", "latent"}


def test_dagitty_positions_keep_their_shape():
    positions = get_node_positions(draw_diagram(read_diagram('A [pos="0,0"]; B [pos="2,0"]; C [pos="0,1"]; B -> A')))
    assert positions["B"][0] - positions["A"][0] == pytest.approx(2 * (positions["A"][1] - positions["C"][1]))
    assert positions["B"][0] > positions["A"][0] == positions["C"][0]


@pytest.mark.parametrize("text", ["Z <-> X -> M -> Y; X <-> Y", "Z -> W -> U -> X -> Y; U [latent]"])
def test_panels_share_positions(text):
    before = read_diagram(text)
    pair = before, convert_to_diagram(relax_graph(project_latents(before), ()).relaxed)
    left, right = (draw_diagram(first, ax=ax, among=pair) for first, ax in zip(pair, create_panels(pair), strict=True))
    assert get_node_positions(left).items() <= get_node_positions(right).items()
    assert left.viewLim.bounds == pytest.approx(right.viewLim.bounds)


@pytest.mark.parametrize("has_axes", [False, True])
def test_plot_relaxation_draws_both_graphs(has_axes):
    axes = plt.subplots(1, 2)[1] if has_axes else None
    stated, relaxed = iv.Model("Z -> X -> M -> Y; X <-> Y").plot_relaxation(axes)
    assert stated.figure is relaxed.figure
    assert len(plt.get_fignums()) == 1
    assert (stated.get_title(), relaxed.get_title()) == ("As stated", "After Procedure 1")
    assert set(get_node_positions(stated)) == set("ZXMY")
    assert get_node_positions(stated).items() <= get_node_positions(relaxed).items()
    # The relaxation replaces X <-> Y with one latent parent of X, M and Y.
    assert (len(stated.lines), len(relaxed.lines)) == (4, 6)
    assert len(get_node_positions(relaxed)) == 5


def test_invalid_arguments_create_no_figure():
    with pytest.raises(IvpolyError, match="Did you mean 'X'"):
        draw_diagram(read_diagram("X -> Y"), hidden=["x"])
    with pytest.raises(TooLargeError, match="at most 40 nodes"):
        draw_diagram(CausalDiagram(tuple(map(str, range(41)))))
    assert not plt.get_fignums()
