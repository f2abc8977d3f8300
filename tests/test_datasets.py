import numpy as np
import pytest
from scipy.optimize import linprog

from ivpoly import datasets
from support.tables import read_table

NAMES = [name for name in datasets.__all__ if name != "catalog"]


def test_the_catalog_lists_every_table():
    catalog = datasets.catalog().set_index("name")
    assert catalog.index.tolist() == NAMES
    assert catalog.loc["vitamin_a", ["variables", "n"]].tolist() == ["Z, X, Y", 23682]


@pytest.mark.parametrize("name", NAMES)
def test_table_is_a_new_readable_frame_with_a_source(name):
    load = getattr(datasets, name)
    changed = load()
    changed["count"] = 0
    cells = load()
    variables = cells.columns[:-1].tolist()
    assert not cells.duplicated(variables).any()
    assert read_table(cells, variables, {}, counts="count", missing="bound").unit_count == cells["count"].sum() > 0
    assert "Source:" in load.__doc__


@pytest.mark.parametrize(
    ("name", "published"),
    [("vitamin_a", (-0.1946, 0.0054)), ("lipid_trial", (0.3913, 0.7792)), ("flu_reminder", (-0.2390, 0.6420))],
)
def test_a_textbook_program_gives_the_published_bounds(name, published):
    cells = getattr(datasets, name)()
    x, y = np.indices((2, 2, 2, 2)).reshape(2, 2, 16)
    rows = [(x[cell.Z] == cell.X) & (y[cell.X] == cell.Y) for cell in cells.itertuples()]
    probabilities = cells["count"] / cells.groupby("Z")["count"].transform("sum")
    endpoints = [sign * linprog(sign * (y[1] - y[0]), A_eq=rows, b_eq=probabilities).fun for sign in (1, -1)]
    assert endpoints == pytest.approx(published, abs=5e-5)
