"""Sweeps against closed forms and single calls, their breakdown points, and executors."""

import itertools
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from math import isnan

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from ivpoly.identification import problem
from support.options import replace_options

RESPONSES = pd.DataFrame({"Y": [0, 1], "count": [700, 300]})
EFFECT = "E[Y(X=1) - Y(X=0)]"
TRIAL = iv.Model("Z -> X -> Y; X <-> Y", assume=["P(Y(X=1) < Y(X=0)) <= harmed"])


def sweep_survey(params, *assume, target="E[X]", **options):
    """With the default assumption, E[X] lies within eps of 0.3."""
    model = iv.Model("X -> Y", hidden={"X": [0, 1]}, assume=assume or ["P(X != Y) <= eps"])
    return model.sweep(target, RESPONSES, counts="count", params=params, **options)


def sweep_trial(point_count=20, **options):
    grid = {"harmed": np.linspace(0, 0.01, point_count)}
    return TRIAL.sweep(EFFECT, iv.datasets.vitamin_a(), counts="count", params=grid, **options)


def test_points_equal_single_calls():
    for row in sweep_trial(4, alpha=0.1).to_frame().itertuples():
        single = TRIAL.bounds(EFFECT, iv.datasets.vitamin_a(), counts="count", params={"harmed": row.harmed})
        interval = single.conf_int(0.1)
        assert (row.lower, row.upper, row.status) == (single.lower, single.upper, single.status)
        assert (row.ci_lower, row.ci_upper) == pytest.approx((interval.lower, interval.upper))


def test_grid_matches_closed_form_and_scalars_stay_fixed():
    params = {"false_no": [0, 0.1, 0.2], "scale": np.array(2.0), "false_yes": range(2), "unused": 3}
    frame = sweep_survey(params, "P(X > Y) <= false_no", "P(X < Y) >= false_yes", target="scale * E[X]").to_frame()
    assert list(frame) == ["false_no", "false_yes", "lower", "upper", "status"]
    assert frame["status"].tolist() == ["ok", "incompatible"] * 3
    assert frame["upper"].tolist() == pytest.approx([0.6, np.nan, 0.8, np.nan, 1.0, np.nan], nan_ok=True)


def test_program_is_compiled_once(monkeypatch):
    calls, compile_program = [], problem.compile_program
    monkeypatch.setattr(problem, "compile_program", lambda *args: calls.append(1) or compile_program(*args))
    sweep_trial(50)
    assert len(calls) == 1


@pytest.mark.parametrize("name", ["lower", "upper", "status"])
def test_parameter_named_like_a_column_is_renamed(name):
    frame = sweep_survey({name: [0, 0.1]}, f"P(X != Y) <= {name}").to_frame()
    assert frame[f"{name} (parameter)"].tolist() == [0, 0.1]
    assert frame["lower"].tolist() == pytest.approx([0.3, 0.2])


def test_undefined_point_has_undefined_status():
    frame = sweep_survey({"maximum": [0, 0.5]}, "E[X] <= maximum", target="P(Y = 1 | X = 1)").to_frame()
    assert frame["status"].tolist() == ["undefined", "ok"]


@pytest.mark.parametrize("grid", [[0, 0.15, 0.45], [0.45, 0.15, 0], [0.15, 0.45, 0, 0.15], [0, 0.2, 1], [-1, 1]])
def test_breakdown_does_not_depend_on_the_grid(grid):
    assert sweep_survey({"eps": grid}).breakdown(0.5) == pytest.approx(0.2, abs=1e-8)


def test_breakdown_of_a_parameter_that_tightens():
    assert sweep_survey({"accuracy": [0.5, 0.9, 1]}, "P(X = Y) >= accuracy").breakdown(0.5) == pytest.approx(0.8)


def test_breakdown_when_endpoint_stays_at_the_value():
    assert sweep_survey({"eps": [0, 1]}).breakdown(0) == pytest.approx(0.3)


def test_breakdown_of_a_value_in_the_gap_of_a_union():
    sweep = sweep_survey({"eps": [0.25, 0.5]}, target="1 / (E[X] - 0.5)")
    assert all(len(point.pieces) == 2 for point in sweep.points)
    assert sweep.breakdown(5) == pytest.approx(0.4)


def test_breakdown_finds_crossing_but_not_pole():
    assert sweep_survey({"bias": [0, 1]}, "X = Y", target="E[X] - bias").breakdown(0) == pytest.approx(0.3)
    with pytest.warns(UserWarning, match="nowhere"):
        assert isnan(sweep_survey({"bias": [0, 1]}, "X = Y", target="1 / (E[X] - bias)").breakdown(0))


def test_breakdown_follows_decreasing_grid():
    increasing, decreasing = (
        sweep_survey({"b": grid}, "P(X != Y) <= 0.1", target="E[X] - b") for grid in ([0, 1], [1, 0])
    )
    assert (increasing.breakdown(0), decreasing.breakdown(0)) == pytest.approx((0.2, 0.4))


def test_breakdown_without_crossing_warns():
    sweep = sweep_survey({"eps": [0.05, 0.1]})
    with pytest.warns(UserWarning, match="all along"):
        assert sweep.breakdown(0.3) == 0.05
    with pytest.warns(UserWarning, match="nowhere"):
        assert isnan(sweep.breakdown(0.9))
    with pytest.warns(UserWarning, match="cease to fit"), pytest.warns(UserWarning, match="among projected points"):
        assert 0 < sweep_survey({"eps": [0, 0.5]}, "P(X != Y) <= eps", "E[X] >= 0.4").breakdown(0.4) < 0.1


def test_breakdown_of_the_interval():
    sweep = sweep_survey({"eps": [0, 0.45]}, alpha=0.05)
    breakdown = sweep.breakdown(0.5, interval=True)
    assert breakdown < sweep.breakdown(0.5)
    assert sweep_survey({"eps": [breakdown]}, alpha=0.05).points[0].interval.upper == pytest.approx(0.5, abs=1e-4)
    with pytest.raises(iv.IvpolyError, match="alpha"):
        sweep_survey({"eps": [0, 0.45]}).breakdown(0.5, interval=True)


@pytest.mark.parametrize("levels", [["low", "mid", "top"], [0, 1, 3]])
def test_levels_are_not_interpolated(levels):
    data = pd.DataFrame({"Y": np.repeat(levels, [2, 3, 5])})
    model = iv.Model("X -> Y", hidden={"X": levels}, assume=["P(X != Y) <= 0.05"])
    assert model.sweep("P(X = level)", data, params={"level": levels}).breakdown(0.5) == levels[2]


def test_frontier_matches_closed_form():
    sweep = sweep_survey(
        {"false_no": [0, 0.25, 0.5], "false_yes": [0, 0.1, 0.45]}, "P(X > Y) <= false_no", "P(X < Y) >= false_yes"
    )
    frontier = sweep.frontier(0.5, along="false_no")
    assert frontier["false_no"].tolist() == pytest.approx([0.2, 0.3, np.nan], nan_ok=True)
    assert frontier["found"].tolist() == ["crossing", "crossing", "never"]
    with pytest.raises(iv.IvpolyError, match="frontier"):
        sweep.breakdown(0.5)
    with pytest.raises(iv.IvpolyError, match="Did you mean 'false_no'"):
        sweep.frontier(0.5, along="false_noo")


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"eps": 0.1}, {}, "Nothing is swept"),
        ({"eps": 0.1, "epsilon": [0, 1]}, {}, "would change nothing"),
        ({"eps": []}, {}, "no values"),
        ({"eps": [0, np.nan]}, {}, "finite"),
        ({"eps": [0, None]}, {}, "finite"),
        ({"eps": np.zeros((2, 2))}, {}, "finite"),
        ({"eps": ["a", "b"]}, {}, "eps"),
        ({"eps": itertools.count()}, {}, "at most 100,000"),
        ([0, 1], {}, "must map"),
        ({"eps": [0, 1]}, {"alpha": 5}, "alpha"),
        ({"eps": [0, 1]}, {"time_limit": -1}, "time_limit"),
        ({"eps": [0, 1]}, {"executor": 4}, "executor"),
    ],
)
def test_invalid_arguments_raise(params, options, message):
    with pytest.raises(iv.IvpolyError, match=message):
        sweep_survey(params, **options)


@pytest.mark.parametrize("value", [np.nan, "0", None])
def test_invalid_breakdown_value_raises(value):
    with pytest.raises(iv.IvpolyError, match="value must"):
        sweep_survey({"eps": [0, 1]}).breakdown(value)


def test_slow_sweep_shows_progress(monkeypatch, capsys):
    model = replace_options(iv.Model("Z -> X -> Y; X <-> Y"), progress_delay_seconds=-1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    model.sweep("k * E[Y(X=1)]", iv.datasets.vitamin_a(), counts="count", params={"k": [1, 2]})
    assert "sweep" in capsys.readouterr().err


def test_threads_equal_serial_and_get_batches():
    class CountingExecutor(ThreadPoolExecutor):
        task_count = 0

        def submit(self, *args):
            self.task_count += 1
            return super().submit(*args)

    with CountingExecutor(3) as pool:
        assert sweep_trial(130, executor=pool).points == sweep_trial(130).points
    assert 1 < pool.task_count <= 64


def test_processes_equal_serial_and_propagate_errors():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert sweep_trial(6, alpha=0.05, executor=pool).points == sweep_trial(6, alpha=0.05).points
        with pytest.raises(iv.IvpolyError, match=r"had reached \{'level': 7\}"):
            sweep_survey({"level": [0, 7]}, "X = Y", target="P(X = level)", executor=pool)


def test_all_result_types_pickle():
    data = iv.datasets.vitamin_a().assign(site=["a", "b"] * 4)
    result = TRIAL.bounds(EFFECT, data, counts="count", params={"harmed": 0.01}, strata="site")
    originals = TRIAL, result, result.conf_int(), iv.compare({"one": result}), sweep_trial()
    printed = [repr(each) for each in originals]
    model, result_copy, interval, _, sweep = copies = pickle.loads(pickle.dumps(originals))
    assert [repr(each) for each in copies] == printed
    assert model == TRIAL
    assert result_copy.verify()
    assert result_copy.conf_int() == interval
    assert result_copy.strata["a"].pieces == result.strata["a"].pieces
    assert sweep.breakdown(0) == originals[-1].breakdown(0)
