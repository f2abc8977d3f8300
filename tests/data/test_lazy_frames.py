"""Lazy frames give the results of the same rows in pandas, and only their distinct rows are collected."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ivpoly as iv
from ivpoly.data.lazy_frames import collect_rows
from support.trials import EFFECT, TRIAL

ROW_COUNT = 24_000
MODEL = iv.Model(TRIAL)


def generate_units():
    rng = np.random.default_rng(0)
    z = rng.integers(2, size=ROW_COUNT)
    x = np.where(rng.random(ROW_COUNT) < 0.8, z, 1 - z)
    frame = pd.DataFrame({"Z": z, "X": x, "Y": rng.random(ROW_COUNT) < 0.3 + 0.3 * x})
    return frame.assign(
        id=range(ROW_COUNT),
        site=rng.choice(["north", "south"], ROW_COUNT),
        village=rng.integers(40, size=ROW_COUNT),
        w=rng.uniform(1, 3, ROW_COUNT).round(2),
    )


UNITS = generate_units()


@pytest.fixture(params=["polars", "duckdb", "dask"])
def make_lazy(request, tmp_path):
    """Return a function that writes a pandas frame to Parquet and opens it lazily."""
    path = str(tmp_path / "data.parquet")
    module = pytest.importorskip("dask.dataframe" if request.param == "dask" else request.param)

    def open_lazily(frame):
        frame.to_parquet(path, row_group_size=10_000, index=False)
        if request.param == "dask":
            return module.read_parquet(path, split_row_groups=True)
        return module.scan_parquet(path) if request.param == "polars" else module.read_parquet(path)

    return open_lazily


def assert_same_result(actual, expected):
    assert np.allclose(actual.pieces, expected.pieces, rtol=0, atol=1e-12)
    assert repr(actual) == repr(expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"strata": "site"}, {"weights": "w"}, {"weights": "w", "cluster": "village", "survey_strata": "site"}],
)
def test_lazy_frame_matches_pandas(make_lazy, options):
    actual, expected = (MODEL.bounds(EFFECT, data, **options) for data in (make_lazy(UNITS), UNITS))
    assert_same_result(actual, expected)
    designs = [result._problem.sources[0].get_design() for result in (actual, expected)]
    assert np.array_equal(designs[0].psu_multiplicities, designs[1].psu_multiplicities)
    assert np.allclose(designs[0].squared_weights, designs[1].squared_weights)


def test_interval_sweep_and_check_match_pandas(make_lazy):
    frames = make_lazy(UNITS), UNITS
    intervals = [MODEL.bounds(EFFECT, data).conf_int(method="exact") for data in frames]
    sweeps = [MODEL.sweep(f"k * {EFFECT}", data, params={"k": [1, 2]}).points for data in frames]
    assert intervals[0] == intervals[1]
    assert sweeps[0] == sweeps[1]
    assert MODEL.check(frames[0]) == MODEL.check(frames[1])


def test_sample_accepts_a_lazy_frame(make_lazy):
    experiment = iv.Sample(iv.datasets.lipid_trial().drop(columns="Z"), counts="count", do="X")
    samples = [iv.Sample(data) for data in (make_lazy(UNITS), UNITS)]
    assert_same_result(*(iv.Model("X -> Y; X <-> Y").bounds(EFFECT, [sample, experiment]) for sample in samples))


def test_only_distinct_rows_of_used_columns_are_collected(make_lazy):
    header = 'a.b + "c"'
    rows = collect_rows(make_lazy(UNITS.rename(columns={"X": "x ", "Y": header})), ["X", header], has_counts=False)
    assert list(rows.frame) == ["x ", header]
    assert sorted(rows.multiplicities) == sorted(UNITS.value_counts(["X", "Y"]))


@pytest.mark.parametrize("dtype", ["float64", "Int64", "str"])
def test_missing_values_are_never_dropped_by_the_engine(make_lazy, dtype):
    incomplete = UNITS.assign(Y=UNITS.Y.astype(int).astype(dtype).where(UNITS.id % 10 > 0))
    data = make_lazy(incomplete)
    with pytest.raises(iv.IvpolyError, match=r"missing in 'Y' \(2,400\)"):
        MODEL.bounds(EFFECT, data)
    for missing in ("bound", "drop"):
        assert_same_result(*(MODEL.bounds(EFFECT, each, missing=missing) for each in (data, incomplete)))


def test_enum_keeps_its_order_and_unused_levels():
    labels = pl.col("Y").replace_strict({False: "mild", True: "severe"}).cast(pl.Enum(["none", "mild", "severe"]))
    frame = pl.from_pandas(UNITS).with_columns(labels)
    actual, expected = (MODEL.bounds('P(Y(X=1) > "mild")', data) for data in (frame.lazy(), frame))
    assert actual.levels["Y"] == ["none", "mild", "severe"]
    assert_same_result(actual, expected)


def test_small_table_of_cells_is_validated_like_pandas(make_lazy):
    cells = iv.datasets.vitamin_a()
    data = make_lazy(cells)
    assert_same_result(*(MODEL.bounds(EFFECT, each, counts="count") for each in (data, cells)))
    with pytest.raises(iv.IvpolyError, match="Pass counts='count'"):
        MODEL.bounds(EFFECT, data)


def test_large_table_of_cells_requires_counts(make_lazy):
    cells = UNITS.assign(count=1 + UNITS.id % 3)
    data = make_lazy(cells)
    assert_same_result(*(MODEL.bounds(EFFECT, each, counts="count") for each in (data, cells)))
    with pytest.raises(iv.IvpolyError, match="Pass counts='count'"):
        MODEL.bounds(EFFECT, data)


@pytest.mark.parametrize(("count", "message"), [(0.5, "not whole numbers"), (500, "sampling weights")])
def test_weights_passed_as_counts_give_no_interval(make_lazy, count, message):
    paired_units = pd.concat([UNITS, UNITS]).assign(size=count)  # Every cell's total is then an integer.
    with pytest.raises(iv.IvpolyError, match=message):
        MODEL.bounds(EFFECT, make_lazy(paired_units), counts="size").conf_int()


def test_invalid_input_raises(make_lazy):
    data = make_lazy(UNITS.assign(size=np.where(UNITS.id == 7, -1, 2)))
    with pytest.raises(iv.IvpolyError, match="cannot be negative"):
        MODEL.bounds(EFFECT, data, counts="size")
    with pytest.raises(iv.IvpolyError, match="Did you mean 'site'"):
        MODEL.bounds(EFFECT, data, strata="sites")
    with pytest.raises(iv.TooLargeError, match="over 100 distinct rows"):
        collect_rows(data, ["id"], has_counts=True, max_row_count=100)
    with pytest.raises(iv.IvpolyError, match="no rows"):
        MODEL.bounds(EFFECT, make_lazy(UNITS.head(0)))
