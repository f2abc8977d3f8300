import io
import pickle
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ivpoly.core.errors import IvpolyError, TooLargeError
from ivpoly.data.levels import Levels, declare_levels
from support.tables import read_table

X = [0, 1, 1, 0, 1, 1, 1]
Y = [0, 0, 1, 1, 1, 1, 0]
EXPECTED_COUNTS = [[1, 1], [2, 3]]


def read_column(values, declared=None, **options):
    """The levels and counts of a one-variable frame."""
    levels = {} if declared is None else {"Y": declare_levels("Y", declared)}
    table = read_table(pd.DataFrame({"Y": values}), ["Y"], levels, **options)
    return table.levels["Y"], table.tabulate_counts(["Y"], table.incomplete_variables).tolist()


def read_csv_table(text, variables="XY", **options):
    return read_table(pd.read_csv(io.StringIO(text)), list(variables), {}, **options)


def test_find_index_matches_equivalent_spellings():
    numbers, labels = declare_levels("X", np.array([0.0, 1.0, 2.5])), declare_levels("X", ["Café noir", "yes", "no"])
    assert repr(numbers.values) == "(0, 1, 2.5)"
    assert [numbers.find_index(v) for v in (1.0, True, " 1", np.int8(1), "2.50", 3, "yes")] == [
        1,
        1,
        1,
        1,
        2,
        None,
        None,
    ]
    assert [labels.find_index(v) for v in (" CAFE\u0301\u00a0 noir", "Yes", 1, None)] == [0, 1, None, None]
    assert declare_levels("X", ["No", "Yes"]).keys == declare_levels("Y", [False, True]).keys == (0, 1)
    assert declare_levels("X", range(2)).find_index("TRUE") == 1


def test_scores_follow_declared_levels():
    assert declare_levels("X", [5, 1]).scores.tolist() == [5, 1]
    assert declare_levels("X", {8, 1}).scores.tolist() == [1, 8]
    assert declare_levels("X", ["low", "high"]).scores.tolist() == [0, 1]
    assert read_column(["low", "high"])[0].scores is None


def test_levels_and_tables_pickle():
    table = read_table(pd.DataFrame({"X": X, "Y": Y}), ["X", "Y"], {})
    copy = pickle.loads(pickle.dumps(table))
    assert {copy.levels["X"]} == {Levels((0, 1), ordered=True, inferred=True)}
    assert copy.tabulate_counts(["X", "Y"]).tolist() == EXPECTED_COUNTS


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([], "no levels"),
        ("01", "must be a list"),
        (2, "must be a list"),
        ({0: "a"}, "finite number"),
        (np.eye(2), "must be a list"),
        ([[0, 1]], "one number or label"),
        ([1, "1"], "repeat"),
        (["a", "a "], "repeat"),
        ([0, None], "missing"),
        ([0, np.nan], "missing"),
        ([0, np.inf], "infinite"),
        ({"a", "b"}, "no order"),
        (range(10**12), "more than 10,000"),
    ],
)
def test_rejects_invalid_levels(values, cause):
    with pytest.raises(IvpolyError, match=cause):
        declare_levels("X", values)


@pytest.mark.parametrize(
    "dtype",
    [
        *(bool, float, "float32", "float16", "uint8", object, str, "string[python]", "category", "Sparse[int]"),
        *("Int64", "Float64", "boolean", "int8[pyarrow]", "bool[pyarrow]", "double[pyarrow]"),
    ],
)
def test_every_dtype_gives_the_same_table(dtype):
    frame = pd.DataFrame({"X": X, "Y": Y, "notes": None}, index=[0] * 7).astype({"X": dtype, "Y": dtype})
    before = frame.copy()
    table = read_table(frame, ["X", "Y"], {})
    assert table.tabulate_counts(["X", "Y"]).tolist() == EXPECTED_COUNTS
    assert repr(table.levels["X"].values) == "(0, 1)"
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "values",
    [
        ["no", "Yes", "YES "],
        ["FALSE", "true", True],
        [0, "1", 1.0],
        ["0.0", " 1", "1.00"],
        [Decimal(0), Decimal("1.0"), b"1"],
        pd.Categorical(["yes", "no", "yes"], categories=["yes", "no"]),
    ],
)
def test_spellings_of_zero_and_one(values):
    assert read_column(values) == read_column([0, 1, 1]) == (Levels((0, 1), True, True), [1, 2])


def test_spellings_of_a_label_merge_in_any_row_order():
    spellings = np.array(["High", "High", "High ", " High", "Très bas", "Très bas", "Tre\u0300s  bas"])
    clean = read_column(["High"] * 4 + ["Très bas"] * 3)
    rng = np.random.default_rng(0)
    assert all(read_column(rng.permutation(spellings)) == clean for _ in range(20))
    assert read_column(["a", "A", "a.", "a\x00", "\uff41", "b"], ["a", "b"])[1] == [5, 1]


def test_numbers_sort_as_numbers_and_rounding_makes_no_level():
    assert read_column(["10", "9", "-1"])[0].values == (-1, 9, 10)
    assert read_column([0.1 + 0.2, 0.3, 1])[1] == [2, 1]
    assert read_column(np.float32([0.1, 0.2]), [0.1, 0.2])[1] == [1, 1]
    assert read_column(pd.array([0.1, 0.2], dtype="float[pyarrow]"), [0.1, 0.2])[1] == [1, 1]
    assert read_column([2**60, 2**60 + 1])[1] == [1, 1]


def test_categoricals_keep_unused_levels_and_their_order():
    ordered = pd.Categorical(["high", "low"], categories=["low", "mid", "high"], ordered=True)
    arrow = pd.arrays.ArrowExtensionArray(pa.array(ordered))
    assert read_column(ordered) == read_column(arrow) == (Levels(("low", "mid", "high"), True, True), [1, 0, 1])
    assert read_column(ordered.as_unordered())[0].scores is None
    assert read_column(ordered, ["high", "low"])[1] == [1, 1]
    bins, counts = read_column(pd.cut([1, 7, 8], [0, 5, 10, 20]))
    assert (bins.find_index("(5, 10]"), bins.find_index(pd.Interval(10, 20)), bins.ordered, counts) == (
        1,
        2,
        True,
        [1, 2, 0],
    )


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_reads_polars_and_arrow_frames(convert):
    assert (
        read_table(convert(pd.DataFrame({"X": X, "Y": Y})), ["X", "Y"], {}).tabulate_counts(["X", "Y"]).tolist()
        == EXPECTED_COUNTS
    )


def test_polars_categories_are_those_of_the_column():
    kinds = {"X": pl.Categorical, "Y": pl.Categorical, "Z": pl.Enum(["low", "mid", "high"])}
    frame = pl.DataFrame({"X": ["a", "b"], "Y": ["c", "d"], "Z": ["high", "low"]}, schema=kinds)
    levels = read_table(frame, ["X", "Y", "Z"], {}).levels
    assert [levels[name].values for name in "XYZ"] == [("a", "b"), ("c", "d"), ("low", "mid", "high")]
    assert levels["Z"].ordered


@pytest.mark.parametrize("data", [None, "file.csv", [[0, 1]], {"Y": [0, 1]}, pd.Series([0, 1])])
def test_rejects_non_frame_input(data):
    with pytest.raises(IvpolyError, match="must be a DataFrame"):
        read_table(data, ["Y"], {})


def test_constant_column_requires_declared_levels():
    assert read_column([0, 0]) == (Levels((0, 1), True, True), [2, 0])
    assert read_column(["yes"])[1] == [0, 1]
    assert read_column([2, 2], [1, 2]) == (Levels((1, 2), True, False), [0, 2])
    for values in ([2, 2], ["a", "a "], [None, None]):
        with pytest.raises(IvpolyError, match="levels="):
            read_column(values, missing="bound")


def test_labels_keep_their_text_and_may_be_constant():
    frame = pd.DataFrame({"Y": [0, 1], "wave": 1, "zip": ["02139", "10001"], "ward": ["2", "2a"], "old": ["no", "yes"]})
    frame["day"] = pd.to_datetime(["2020-01-02", "2020-01-01"])
    table = read_table(frame, ["Y"], {}, labels=["wave", "zip", "ward", "old", "day"])
    days = ("2020-01-01 00:00:00", "2020-01-02 00:00:00")
    expected = [(0, 1), (1,), ("02139", "10001"), ("2", "2a"), ("no", "yes"), days]
    assert [levels.values for levels in table.levels.values()] == expected


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        *[([0, 1, mark], "missing value") for mark in ("NA", ".", "n/a", "#N/A", "?", "NaN", ".a")],
        (["low", "high", "N/A"], "missing value"),
        (["0", "1", "1,0"], "comma"),
        (["0,0", "1,0"], "comma"),
        (["0", "1", "Y"], "header"),
        (["low", "high", "Y"], "header"),
        (["low", "high", "Total"], "totals"),
        (["0", "1", "l"], "amid numbers"),
        (pd.Categorical(["0", "1", "."]), "missing value"),
        ([0, 1, np.inf], "infinite"),
        ([[0], [1]], "lists"),
    ],
)
def test_rejects_file_artifacts(values, cause):
    with pytest.raises(IvpolyError, match=cause):
        read_column(values, missing="bound")


def test_accepts_unusual_valid_levels():
    assert read_column(["EU", "NA"], ["NA", "EU"])[1] == [1, 1]
    assert read_column(pd.Categorical(["0", "2+"], ["0", "1", "2+"], ordered=True))[0].ranks.tolist() == [0, 1, 2]
    assert read_column(["Y", "N"])[0].values == ("N", "Y")
    assert read_column(["+", "-", "none"])[1] == [1, 1, 1]
    assert read_csv_table("treated,cured\ntreated,cured\ncontrol,ill", ["treated", "cured"]).unit_count == 2


def test_an_unknown_level_is_named():
    with pytest.raises(IvpolyError, match=r"'Y' holds 'hihg', not among.*Did you mean 'high'"):
        read_column(["low", "hihg"], ["low", "high"])


def test_matches_headers():
    with pytest.raises(IvpolyError, match="skiprows="):
        read_csv_table("A report,\nX,Y\n0,1")
    assert read_csv_table("\ufeff x ,Y,y,Count\n0,1,0,4", counts="count").tabulate_counts(["X", "Y"]).tolist() == [
        [0, 4],
        [0, 0],
    ]
    assert read_table(pd.DataFrame([[0, 1, 1]], columns=["Y", "a", "a"]), ["Y"], {}).unit_count == 1


@pytest.mark.parametrize(
    ("headers", "variables", "cause"),
    [
        (["treatmnt", "Y"], ["treatment"], "no column 'treatment'.*Did you mean 'treatmnt'"),
        (["Y", "Y"], ["Y"], "2 columns could be"),
        (["y", "Y "], ["Y"], "2 columns could be"),
        (["X", "Y"], ["X", "x"], "no column 'x'"),
        (["X ", "Y"], ["X", "x"], "differ only in case"),
        (["X;Y"], ["X"], "sep="),
    ],
)
def test_rejects_invalid_headers(headers, variables, cause):
    with pytest.raises(IvpolyError, match=cause):
        read_table(pd.DataFrame(0, index=[0], columns=headers), variables, {})


@pytest.mark.parametrize("name", ["count", "n", "Freq"])
def test_cells_without_counts_are_rejected(name):
    text = f"X,Y,{name}\n0,0,5\n0,1,5\n,,\n,,\n1,1,2\n"
    for variables, missing in [("XY", "raise"), ("Y", "bound")]:
        with pytest.raises(IvpolyError, match=f"counts='{name}'"):
            read_csv_table(text, variables, missing=missing)
    assert read_csv_table(text + "1,1,2").unit_count == 4


@pytest.mark.parametrize(
    ("count", "cause"),
    [("-1", "negative"), ("", "missing"), (" ", "missing"), ("inf", "infinite"), ('"1,200"', "not a number")],
)
def test_rejects_invalid_counts(count, cause):
    with pytest.raises(IvpolyError, match=f"'n', row 1, .*{cause}"):
        read_csv_table(f"X,Y,n\n0,0,5\n0,1,{count}", counts="n")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("X,Y", {}, "empty"),
        ("X,Y,n\n0,1,0", {"counts": "n"}, "empty"),
        ("X,Y,n\n0,1,True", {"counts": "n"}, "must be numbers"),
        ("X,Y\n0,1", {"counts": "Y"}, "both a variable"),
        ("X,Y\n0,1", {"counts": [1]}, "name of a column"),
        ("X,Y\n0,1", {"missing": "ignore"}, "'raise', 'bound', 'drop'"),
        ("X,Y\n0,\n,1", {"missing": "drop"}, "leaves none"),
    ],
)
def test_rejects_unusable_tables(text, options, cause):
    with pytest.raises(IvpolyError, match=cause):
        read_csv_table(text, **options)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", "category", str, object])
def test_reads_counts_of_any_dtype(dtype):
    frame = pd.DataFrame({"Y": [0, 1, None], "n": pd.array([3, 4, None], dtype="Int64")}).astype({"n": dtype})
    assert read_table(frame, ["Y"], {}, counts="n").tabulate_counts(["Y"]).tolist() == [3, 4]


def test_cells_add_up_and_zero_counts_give_only_levels():
    table = read_csv_table("X,Y,n\n1,1,2\n0,2,0\n1,,0\n0,0,1\n1,1,3", counts="n")
    assert (table.counts.tolist(), table.levels["Y"].values, table.incomplete_variables) == ([1, 5], (0, 1, 2), set())
    assert table.has_integer_counts
    halves = read_csv_table("X,Y,n\n1,1,0.5\n1,1,0.5", counts="n")
    assert halves.unit_count == 1
    assert not halves.has_integer_counts
    assert not halves.select_cells(np.array([True])).has_integer_counts


def test_missing_values():
    text = "X,Y,n\n0,0,5\n0, ,4\n1,1,2\n,2,3"
    with pytest.raises(IvpolyError, match=r"'X' \(3\), 'Y' \(4\), of 14 units.*'bound'.*'drop'"):
        read_csv_table(text, counts="n")
    kept = read_csv_table(text, counts="n", missing="bound")
    assert kept.incomplete_variables == {"X", "Y"}
    assert kept.tabulate_counts(["Y"], ["Y"]).tolist() == [5, 2, 3, 4]
    with pytest.raises(IvpolyError, match="'Y' cannot have missing"):
        kept.tabulate_counts(["Y"])
    dropped = read_csv_table(text, counts="n", missing="drop")
    assert (dropped.dropped_unit_count, dropped.incomplete_variables, dropped.tabulate_counts(["Y"]).tolist()) == (
        7,
        set(),
        [5, 2, 0],
    )
    assert read_csv_table("X,Y,w\n0,0,0.5\n0,,0.1\n0,,0.2", counts="w", missing="drop").dropped_unit_count == 2


def test_empty_rows():
    text = "X,Y,note\n0,0,\n,, \n , ,\n1,1,\n"
    for missing, expected in [("raise", (2, 2, 0)), ("drop", (2, 2, 0)), ("bound", (4, 0, 0))]:
        table = read_csv_table(text, missing=missing)
        assert (table.unit_count, table.empty_row_count, table.dropped_unit_count) == expected
    assert read_csv_table(text + ",,lost", missing="drop").dropped_unit_count == 1
    assert read_csv_table("X,Y,n\n0,1,4\n,,", counts="n", missing="bound").empty_row_count == 1
    with pytest.raises(IvpolyError, match="missing in 'Y'"):
        read_column([0, None, 1])


@pytest.mark.parametrize("columns", [1, 3, 9, 70])
def test_cells_match_counter_in_any_row_order(columns):
    rng = np.random.default_rng(columns)
    codes = rng.integers(-1, 3, (60, columns))[rng.integers(60, size=500)]
    codes[::2, 0] = rng.integers(-1, 3, 250)
    frame = pd.DataFrame(np.where(codes < 0, np.nan, codes)).add_prefix("V")
    table = read_table(frame.sample(frac=1, random_state=0), frame.columns.tolist(), {}, missing="bound")
    cells = zip(*table.codes.values(), strict=True)
    assert list(zip(cells, table.counts, strict=True)) == sorted(Counter(map(tuple, codes)).items())


def test_tabulate_counts_and_select_cells():
    table = read_table(pd.DataFrame({"X": X, "Y": Y}), ["X", "Y"], {})
    assert table.tabulate_counts(["Y", "X"]).tolist() == [[1, 2], [1, 3]]
    assert table.tabulate_counts(["X"], ["X"]).tolist() == [2, 5, 0]
    assert table.tabulate_counts([]).shape == ()
    assert table.tabulate_counts([]) == 7
    assert table.select_cells(table.codes["X"] == 1).tabulate_counts(["X", "Y"]).tolist() == [[0, 0], [2, 3]]
    assert table.select_cells(table.counts < 0).tabulate_counts(["X"]).tolist() == [0, 0]


def test_size_limits():
    with pytest.raises(TooLargeError, match="continuous"):
        read_column(np.arange(300_000) / 7)
    wide = read_table(pd.DataFrame({"X": range(10_000), "Y": range(10_000)}), ["X", "Y"], {})
    with pytest.raises(TooLargeError, match="cells"):
        wide.tabulate_counts(["X", "Y"])


@pytest.mark.parametrize(("mark", "decimal"), [(".", "."), (",", ",")])
def test_a_thousands_mark_is_not_read_as_a_fraction(mark, decimal):
    text = f"X;count\n0;74\n1;11{mark}514\n2;0\n"

    def read_frame(**options):
        return read_table(pd.read_csv(io.StringIO(text), sep=";", **options), ["X"], {}, counts="count")

    with pytest.raises(IvpolyError, match=r"11\.514 beside whole counts, so it may mean 11514"):
        read_frame(decimal=decimal)
    assert read_frame(thousands=mark, decimal="," if mark == "." else ".").tabulate_counts(["X"]).tolist() == [
        74,
        11514,
        0,
    ]


@pytest.mark.parametrize(
    "weights", [[74, 11.5], [2, 1.25], [1, 0.514], [1.234, 2.345], [1200, 11.514], [74, 11.5141], [2] + [1.234] * 200]
)
def test_weights_are_not_taken_for_thousands(weights):
    frame = pd.DataFrame({"X": range(len(weights)), "weight": weights})
    assert read_table(frame, ["X"], {}, counts="weight").tabulate_counts(["X"]).tolist() == weights


@pytest.mark.parametrize(
    "variant",
    ["<b>cured</b>", "**Cured**", "`cured`", "'cured'", "\x1b[31mcured\x1b[0m", "cu\nred", "cured&nbsp;", "[cured](a)"],
)
def test_a_label_in_markup_is_not_a_second_level(variant):
    with pytest.raises(IvpolyError, match="differ only in markup"):
        read_column(["cured", "ill", variant])
    assert read_column(["cured", "ill", variant], ["cured", "ill", variant])[1] == [1, 1, 1]


@pytest.mark.parametrize("labels", [["<b>a</b>", "b"], ["<5", ">5"], ["A*", "A"], ["*", "**", "***"], ["<a>", "<b>"]])
def test_labels_that_only_resemble_markup_are_kept(labels):
    assert set(read_column(labels)[0].values) == set(labels)


@pytest.mark.parametrize(
    ("tabulate", "name", "scale"),
    [
        (lambda units: units.groupby(["X", "Y"], as_index=False).size(), "size", 10),
        (lambda units: units.groupby(["X", "Y"]).size().reset_index(), "0", 10),
        (lambda units: units.value_counts().reset_index(name="patients"), "patients", 10),
        (lambda units: units.value_counts(normalize=True).reset_index(), "proportion", 1 / 7),
    ],
)
def test_detects_frequency_table_with_any_count_header(tabulate, name, scale):
    cells = tabulate(pd.DataFrame({"X": X * 10, "Y": Y * 10}))
    with pytest.raises(IvpolyError, match=f"Pass counts='{name}'"):
        read_table(cells, ["X", "Y"], {})
    assert np.allclose(
        read_table(cells, ["X", "Y"], {}, counts=name).tabulate_counts(["X", "Y"]), scale * np.array(EXPECTED_COUNTS)
    )


@pytest.mark.parametrize(
    "unused_values", [[1, 2, 3, 4], [0, 1, 0, 1], [1.7, 1.8, 1.6, 1.9], list("abcd"), [-9, 20, 30, 40]]
)
def test_small_unit_level_frame_is_not_a_frequency_table(unused_values):
    assert (
        read_table(
            pd.DataFrame({"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "other": unused_values}), ["X", "Y"], {}
        ).unit_count
        == 4
    )
