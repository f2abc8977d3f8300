"""The Reference lists the public interface, and every example that a reader sees runs as copied."""

import builtins
import re
from pathlib import Path
from symtable import symtable

import matplotlib.pyplot as plt
import pytest
from fastcore.nbio import read_nb

import ivpoly as iv
from ivpoly._reference import generate_entries
from ivpoly._showdoc import get_reference_names

NOTEBOOK_DIRECTORY = Path(__file__).parent.parent / "nbs"
ENTRIES = {entry.name: entry for name in iv.__all__ for entry in generate_entries(name)}
MANUAL_PAGES = sorted(path for name in ("guide", "tutorials") for path in (NOTEBOOK_DIRECTORY / name).glob("*.ipynb"))


def test_the_reference_lists_each_public_name_once():
    cells = [*read_nb(path).cells for path in (NOTEBOOK_DIRECTORY / "reference").glob("*.ipynb")]
    assert sorted([*get_reference_names(cell) for cell in cells]) == sorted(iv.__all__)


@pytest.mark.parametrize("name", ENTRIES)
def test_entry_documents_its_parameters_and_its_example_runs(name, tmp_path, monkeypatch):
    entry = ENTRIES[name]
    assert entry.docstring
    parameters = re.findall(r"(?:\(|, |\n    )(\w+)(?==[^.]|[,)])", entry.signature)
    assert [parameter for parameter in parameters if f"`{parameter}`" not in entry.docstring] == []
    examples = re.findall(r"(?s)```python\n(.*?)```", entry.docstring)
    assert examples or not entry.signature
    monkeypatch.chdir(tmp_path)
    for example in examples:
        exec(example, {})
    plt.close("all")


def get_names(source):
    """Return the global names that `source` defines, and those that it only reads."""
    table = symtable(source, "<cell>", "exec")
    defined = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()}
    tables, read = [table], set()
    while tables:
        tables += (current := tables.pop()).get_children()
        read |= {symbol.get_name() for symbol in current.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return defined, read - defined


@pytest.mark.parametrize("path", MANUAL_PAGES, ids=lambda path: path.stem)
def test_visible_cells_do_not_depend_on_hidden_ones(path):
    # `test_notebook_runs` executes the cells, so it remains to show that the hidden ones define nothing for them.
    available = {*dir(builtins), "display"}
    for cell in read_nb(path).cells:
        if cell.cell_type == "code" and not {"hide", "echo", "echo:"} & cell.directives.keys():
            defined, required = get_names(cell.source)
            assert required - available == set()
            available |= defined


@pytest.mark.parametrize("directory", ["api", "guide", "tutorials"])
def test_every_figure_has_alt_text(directory):
    for path in (NOTEBOOK_DIRECTORY / directory).rglob("*.ipynb"):
        for cell in read_nb(path).cells:
            figure_count = sum("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
            assert figure_count <= cell.source.count("#| fig-alt:"), f"{path.name}: {cell.source}"
