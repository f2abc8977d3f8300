"""What the site shows of the notebooks, as far as that can be checked without Quarto."""

import re
from pathlib import Path

import pytest
import yaml
from fastcore.nbio import mk_cell, new_nb
from nbdev.processors import FilterDefaults

import ivpoly as iv

ROOT = Path(__file__).parent.parent
CLASS_SOURCE = '''class Jar:
    """Holds beans."""

    beans: int
    _lid: bool

    @property
    def empty(self) -> bool:
        """Whether no bean is left."""

    def pour(self, into: Mapping[str, int], share: tuple[float, float] = (0.0, 1.0), *, spill: bool = False) -> Jar:
        """Pour some out."""

    def _shake(self) -> None:
        """Private."""
'''


def render_page(*cells, first_cell="# Jars\n\n> What holds beans."):
    notebook = new_nb([mk_cell(first_cell, "markdown"), *(mk_cell(c) if isinstance(c, str) else c for c in cells)])
    notebook["path_"] = "jars.ipynb"
    FilterDefaults()(notebook)
    return notebook.cells


def get_headings(cells):
    return [name for cell in cells for name in re.findall(r"^### `(.*)`", cell.source)]


def test_every_notebook_is_in_the_sidebar_once():
    sidebar = yaml.safe_load((ROOT / "_quarto.yml").read_text())["website"]["sidebar"]
    listed = re.findall(r"[\w/]+\.ipynb", str(sidebar))
    paths = (path.relative_to(ROOT / "nbs").as_posix() for path in (ROOT / "nbs").rglob("*.ipynb"))
    assert sorted(listed) == sorted(path for path in paths if ".ipynb_checkpoints" not in path)


def test_citation_version_matches_package():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == iv.__version__


def test_first_cell_splits_into_front_matter_and_introduction():
    front_matter, introduction = render_page(first_cell='# P(A): "why"\n\n> Two\n> lines.\n\nFirst.\n\n- a: list')
    assert yaml.safe_load(front_matter.source.strip("-\n")) == {"title": 'P(A): "why"', "description": "Two lines."}
    assert introduction.source == "First.\n\n- a: list"


@pytest.mark.parametrize("prefix", ["#|", "# |"])
def test_directives_accept_both_prefixes(prefix):
    cells = render_page(
        f"{prefix} default_exp jars",
        f"{prefix} export\n{CLASS_SOURCE}",
        f"{prefix} exporti\ndef helper(): ...",
        f"{prefix} hide\nassert secret",
        f"{prefix} echo: false\nshown()",
    )
    assert get_headings(cells) == ["Jar", "Jar.empty", "Jar.pour"]
    exported, internal, output_only = (cell.source for cell in cells if cell.cell_type == "code")
    assert exported == f'#| code-fold: true\n#| code-summary: "Source of <code>Jar</code>"\n{CLASS_SOURCE.strip()}'
    assert internal.startswith("#| code-fold: true")
    assert output_only == "#| echo: false\nshown()"


def test_signatures_are_rendered():
    matches = [
        re.search(r"```python\n(.*)\n```", cell.source, re.DOTALL) for cell in render_page(f"#| export\n{CLASS_SOURCE}")
    ]
    assert [match[1] for match in matches if match] == [
        "class Jar\n    beans: int",
        "Jar.empty: bool",
        "Jar.pour(\n    into: Mapping[str, int],\n    share: tuple[float, float] = (0.0, 1.0),\n    *,\n"
        "    spill: bool = False,\n) -> Jar",
    ]


def test_show_doc_moves_an_entry():
    assert get_headings(render_page(f"#| export\n{CLASS_SOURCE}", "show_doc(Jar.empty)")) == [
        "Jar",
        "Jar.pour",
        "Jar.empty",
    ]
    with pytest.raises(ValueError, match=r"Jar\.fill"):
        render_page(f"#| export\n{CLASS_SOURCE}", "show_doc(Jar.fill)")


def test_missing_title_raises():
    with pytest.raises(ValueError, match=r"jars\.ipynb must begin"):
        render_page(first_cell="Jars")


def test_reference_directive_is_replaced_by_entries():
    headings = re.findall(
        r"(?m)^## `(.*)`", "\n".join(cell.source for cell in render_page("#| reference Interval load"))
    )
    assert headings == ["iv.Interval", "Interval.empty", "iv.load"]


def test_reference_section_lists_only_reference_pages():
    sidebar = yaml.safe_load((ROOT / "_quarto.yml").read_text())["website"]["sidebar"]
    (section,) = (
        entry for entry in sidebar["contents"] if isinstance(entry, dict) and entry.get("section") == "Reference"
    )
    assert {page.partition("/")[0] for page in section["contents"]} == {"reference"}
