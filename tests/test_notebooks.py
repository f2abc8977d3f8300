"""Every notebook runs from top to bottom, and every output can be displayed.

The cells run in the test process, where the libraries are already imported. One notebook also runs in Jupyter.
"""

import ast
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import nbformat
import pytest
from fastcore.nbio import mk_cell, read_nb
from nbclient import NotebookClient

from support.notebooks import NOTEBOOKS, ROOT


def display(*values):
    """Format `values` as Jupyter would."""
    for value in values:
        repr(value)
        for name in ("_repr_html_", "_repr_latex_", "_repr_markdown_"):
            getattr(value, name, str)()


def execute_cell(source, filename, namespace):
    """Execute `source`, format its last expression, and lay out its figures."""
    module = ast.parse(source)
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, filename, "exec"), namespace)
    if last is not None:
        display(eval(compile(ast.Expression(last.value), filename, "eval"), namespace))
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")


@pytest.fixture
def execute_cells(monkeypatch):
    def execute(cells, path):
        module = ModuleType("notebook")
        module.display = display
        monkeypatch.setitem(sys.modules, module.__name__, module)  # `dataclass` looks up the module of its class.
        with plt.rc_context():
            for index, cell in enumerate(cells):
                if cell.cell_type == "code":
                    execute_cell(cell.source, f"<{path}, cell {index}>", vars(module))

    yield execute
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS)
def test_notebook_runs(path, execute_cells, monkeypatch):
    monkeypatch.chdir(ROOT / Path(path).parent)
    execute_cells(read_nb(ROOT / path).cells, path)


@pytest.mark.parametrize(
    ("source", "error_type"),
    [
        ("assert value == 2", AssertionError),
        ("class Report:\n    def _repr_html_(self): return 1 / 0\nReport()", ZeroDivisionError),
        ("import matplotlib.pyplot as plt\nplt.figure().text(0, 0, '$x^$');", ValueError),
    ],
)
def test_failure_in_a_cell_an_output_or_a_figure_is_detected(source, error_type, execute_cells):
    with pytest.raises(error_type):
        execute_cells([mk_cell("value = 1"), mk_cell(source)], "example")


@pytest.mark.slow
def test_index_notebook_runs_in_jupyter(monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # the kernel draws inline, as it does for a reader
    NotebookClient(nbformat.read(ROOT / "nbs/index.ipynb", as_version=4), timeout=300, kernel_name="python3").execute()
