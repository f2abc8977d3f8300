"""Frames that could be misread give the right table or a clear error, and ordinary data pass."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ivpoly as iv
from ivpoly.core.errors import IvpolyError
from ivpoly.data.levels import declare_levels
from support.tables import read_table


def read_column(values, declared=None, is_stratum=False):
    levels = {} if declared is None else {"Y": declare_levels("Y", declared)}
    variables, labels = ([], ["Y"]) if is_stratum else (["Y"], [])
    table = read_table(pd.DataFrame({"Y": values}), variables, levels, labels=labels, missing="bound")
    return table.levels["Y"], table.tabulate_counts(["Y"], table.incomplete_variables).tolist()


def make_ordered(values):
    return pd.Categorical(values, categories=list(dict.fromkeys(values)), ordered=True)


def round_trip_stata(values, labels, **options):
    file = io.BytesIO()
    pd.DataFrame({"Y": values}).to_stata(file, write_index=False, value_labels={"Y": labels} if labels else None)
    return pd.read_stata(io.BytesIO(file.getvalue()), **options)["Y"]


def simulate_units(row_count, site_count=2):
    rng = np.random.default_rng(0)
    sizes = {"site": site_count, "Z": 2, "Y": 2}
    return pd.DataFrame({name: rng.integers(size, size=row_count) for name, size in sizes.items()})


def test_partly_labelled_stata_column_has_no_scores():
    values, labels = [0, 5, 5, 8, 10, 10], {0: "Worst", 10: "Best"}
    labelled = round_trip_stata(values, labels)
    for declared in (None, ["Worst", 5, 8, "Best"]):
        levels, _ = read_column(labelled, declared)
        assert levels.scores is None
        assert levels.ranks.tolist() == [0, 1, 2, 3]
    stated = read_column(labelled, {"Worst": 0, 5: 5, 8: 8, "Best": 10})
    for levels, counts in (stated, read_column(round_trip_stata(values, labels, convert_categoricals=False))):
        assert np.average(levels.scores, weights=counts) == pytest.approx(38 / 6)


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"a": 0, "b": 0}, "increase strictly"),
        ({"a": 0, "b": 2, "c": 1}, "increase strictly"),
        ({"a": 0, "b": np.nan}, "finite number"),
        ({1: 0, 2: 4}, "already means 1"),
    ],
)
def test_ambiguous_scores_are_rejected(mapping, cause):
    with pytest.raises(IvpolyError, match=cause):
        declare_levels("Y", mapping)


@pytest.mark.parametrize("convert", [pd.Series, lambda bins: bins.astype(object), lambda bins: bins.astype(str)])
@pytest.mark.parametrize("declared", [None, ["(-inf,5]", "(5, 20]", pd.Interval(20, 100)]])
def test_bins_have_edges_and_no_scores(convert, declared):
    levels, counts = read_column(convert(pd.cut([50, 1, 7, 8], [-np.inf, 5, 20, 100])), declared)
    assert levels.bin_edges.tolist() == [[-np.inf, 5], [5, 20], [20, 100]]
    assert levels.bin_closed.tolist() == [[False, True]] * 3
    assert (levels.scores, levels.ranks.tolist(), counts) == (None, [0, 1, 2], [1, 2, 1])


def test_bins_are_ranked_by_their_edges():
    assert declare_levels("Y", ["(5,9]", "[0,5]"]).ranks.tolist() == [1, 0]
    assert declare_levels("Y", ["[0, 5]", "[3, 9]"]).ranks is None
    assert declare_levels("Y", ["none", "(0, 5]"]).scores is None
    midpoints = declare_levels("Y", {"(0, 5]": 2.5, "(5, 9]": 7})
    assert midpoints.bin_edges is None
    assert midpoints.scores.tolist() == [2.5, 7]


@pytest.mark.parametrize(
    "values",
    [
        *[[0, 1, code] for code in (-99, -9, 7, 8, 9, 99, 999, -999.0, 9999)],
        *[[1, 2, code] for code in (7, 9, -1, 98)],
        *[[*range(11), code] for code in (-9, 77, 99)],
        [1, 2, 3, 4, 5, 9],
        [-2, -1, 0, 1, 2, -99],
        [18, 60, 99, 999],
        *[["Yes", "No", code] for code in ("N/A", "Refused", "Don\u2019t know", "8. DK/Refused", "Missing", 9, -99)],
        ["Poor", "Fair", "Good", 99],
    ],
)
@pytest.mark.parametrize("convert", [list, make_ordered])
def test_missing_codes_are_rejected_by_name(values, convert):
    with pytest.raises(IvpolyError, match=r"missing value.*NaN.*levels=") as error:
        read_column(convert(values))
    missing_code = values[-1] if isinstance(values[-1], str) else int(values[-1])
    assert f"holds {missing_code!r}," in str(error.value)
    assert read_column(convert(values), values)[1] == [1] * len(values)


@pytest.mark.parametrize(
    "values",
    [
        *(range(11), range(1, 10), range(-9, 10), range(101), [25, 40, 60, 99], [97, 98, 99], [0, 5, 8, 10]),
        *([-1, 0, 1], [-1, 1], [-2, -1, 1, 2], [-9, 0, 9], [1, 2, 4, 8], [0, 1, 2, 3, 4, 9], [0, 8], [-8, 0, 5, 20]),
        *(["accepted", "refused"], ["DK", "SE", "FI"], ["improved", "declined"], ["none", "some"], [0.0, 1e18]),
    ],
)
def test_ordinary_values_are_data(values):
    assert read_column(list(values))[1] == [1] * len(values)


def test_recoded_category_is_no_level():
    responses = round_trip_stata([1, 1, 2, 7], {1: "Yes", 2: "No", 7: "Refused"})
    levels, counts = read_column(responses.mask(responses.isin(["Refused"])))
    assert (levels.scores.tolist(), counts) == ([0, 1], [1, 2, 1])


def test_stata_extended_missing_values_are_missing():
    responses = round_trip_stata([0, 1, 1, np.nan], None, convert_missing=True)
    responses[0] = pd.io.stata.StataMissingValue(102)
    assert read_column(responses)[1] == [0, 2, 2]


def test_error_names_the_unexpected_number():
    with pytest.raises(IvpolyError, match="holds 3, which looks like a stray number"):
        read_column(["yes", "no", 3])


@pytest.mark.parametrize(
    "spellings", [["AA", "Aa", "aa"], ["250.1", "250.10"], ["007", "7"], ["St", "St."], ["1e3", "1000"]]
)
@pytest.mark.parametrize("is_stratum", [False, True])
def test_colliding_spellings_need_stated_levels(spellings, is_stratum):
    values = [*spellings, spellings[-1]]
    with pytest.raises(IvpolyError, match="ambiguous"):
        read_column(values, is_stratum=is_stratum)
    assert read_column(values, spellings[:1], is_stratum)[1] == [len(values)]
    levels, counts = read_column(values, spellings, is_stratum)
    assert counts == [1] * (len(spellings) - 1) + [2]
    assert [levels.find_index(value) for value in spellings] == list(range(len(spellings)))


def test_a_number_matches_neither_of_its_listed_spellings():
    with pytest.raises(IvpolyError, match="dtype=str"):
        read_column([250.1, 250.10], ["250.1", "250.10"])


@pytest.mark.parametrize("make_frame", [pl.DataFrame, pa.table])
def test_large_nullable_integers_stay_exact(make_frame):
    table = read_table(make_frame({"Y": [2**60, 2**60 + 1, None]}), ["Y"], {}, missing="bound")
    assert table.levels["Y"].values == (2**60, 2**60 + 1)


@pytest.mark.parametrize("declared", [None, [2**60, 2**60 + 1]])
def test_integers_rounded_by_floats_are_rejected(declared):
    with pytest.raises(IvpolyError, match="may have been merged"):
        read_column(np.array([2**60, 2**60 + 1, np.nan]), declared)


@pytest.mark.parametrize("name", ["size", "patients"])
@pytest.mark.parametrize(("row_count", "site_count"), [(400, 2), (1000, 50)])
@pytest.mark.parametrize("extra_columns", [{}, {"source": "registry"}, {"row": lambda cells: cells.index}])
def test_finer_table_without_counts_is_rejected(name, row_count, site_count, extra_columns):
    cells = simulate_units(row_count, site_count).groupby(["site", "Z", "Y"]).size().reset_index(name=name)
    with pytest.raises(IvpolyError, match=f"Pass counts='{name}'"):
        read_table(cells.assign(**extra_columns), ["Z", "Y"], {})
    table = read_table(cells.assign(**extra_columns), ["Z", "Y"], {}, counts=name)
    assert (table.unit_count, table.weight_evidence) == (row_count, None)


@pytest.mark.parametrize("row_count", [20, 60, 400])
def test_units_with_numeric_columns_are_units(row_count):
    rng = np.random.default_rng(row_count)
    units = simulate_units(row_count).assign(id=np.arange(row_count) + 1000, size=rng.integers(1, 7, row_count))
    pairs = units.assign(site=np.arange(row_count) // 2, Z=np.arange(row_count) % 2)
    assert read_table(units, ["Z", "Y"], {}).unit_count == read_table(pairs, ["Z", "Y"], {}).unit_count == row_count


@pytest.mark.parametrize("name", ["weight", "wt", "wgt", "pweight", "finalwt", "PERWT", "WTMEC2YR", "_LLCPWT"])
def test_weights_are_recognised_by_name(name):
    table = read_table(pd.DataFrame({"Y": [0, 1], name: [500, 700]}), ["Y"], {}, counts=name)
    assert name in table.weight_evidence
    assert table.select_cells(table.counts > 600).weight_evidence == table.weight_evidence


@pytest.mark.parametrize("columns", [[], ["id"], ["site"], ["age"], ["id", "site", "age", "region"]])
def test_weights_are_recognised_by_rows_per_cell(columns):
    rng = np.random.default_rng(1)
    survey = simulate_units(200).assign(id=range(200), age=rng.integers(18, 80, 200), region=rng.integers(9, size=200))
    survey["n"] = rng.integers(1000, 9000, 200)
    assert "200 rows" in read_table(survey[["Z", "Y", "n", *columns]], ["Z", "Y"], {}, counts="n").weight_evidence


@pytest.mark.parametrize("name", ["count", "fweight", "Freq"])
@pytest.mark.parametrize("variables", [["lottery"], ["lottery", "medicaid", "recorded"]])
def test_finer_frequency_table_is_not_weights(name, variables):
    cells = iv.datasets.oregon().rename(columns={"count": name})
    assert read_table(cells, variables, {}, counts=name).weight_evidence is None


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("sep=;\nZ;Y\n0;1", {}),
        ("sep=;\nZ;Y;n\n0;1;2", {"sep": ";"}),
        ("Trial export\nZ,Y\n0,1", {}),
        ("Trial export\nZ;Y\n0;1", {}),
        ("key,value\n" * 12 + "Z,Y\n0,1", {}),
    ],
)
def test_lines_above_the_header_get_a_hint(text, options):
    with pytest.raises(IvpolyError, match="skiprows="):
        read_table(pd.read_csv(io.StringIO(text), **options), ["Z", "Y"], {})


@pytest.mark.parametrize("row_count", [20, 40, 100])
def test_units_with_one_binary_variable_are_units(row_count):
    rng = np.random.default_rng(row_count)
    sizes = {"Y": 2, "sex": 2, "smoker": 2, "site": 4, "age": 60, "income": 90_000}
    for _ in range(20):
        units = pd.DataFrame({name: rng.integers(size, size=row_count) for name, size in sizes.items()})
        assert read_table(units, ["Y"], {}).unit_count == row_count


def test_finer_table_of_one_binary_variable_is_rejected():
    cells = simulate_units(400, 5).groupby(["site", "Y"]).size().reset_index(name="patients")
    with pytest.raises(IvpolyError, match="Pass counts='patients'"):
        read_table(cells, ["Y"], {})


def test_large_float32_measurements_are_data():
    assert read_column(np.array([1042039.5625, 35311968], dtype=np.float32))[1] == [1, 1]


@pytest.mark.parametrize("dtype", [object, str, "category"])
@pytest.mark.parametrize("totals", [[("Total", None, 100)], [("All", 0, 40), ("All", 1, 60)]])
def test_totals_in_an_unused_column_are_rejected(totals, dtype):
    rows = [("north", 0, 10), ("north", 1, 20), ("south", 0, 30), (None, 1, 40), *totals]
    cells = pd.DataFrame(rows, columns=["site", "Y", "count"]).astype({"site": dtype})
    with pytest.raises(IvpolyError, match="look like totals"):
        read_table(cells, ["Y"], {}, counts="count", missing="bound")
    assert read_table(cells[1:], ["Y"], {}, counts="count", missing="bound").unit_count == 190
