"""A local Dask cluster gives the results of one process. The tests share it, since a worker is slow to start."""

import numpy as np
import pytest

import ivpoly as iv
from support.covariates import InstrumentStudy
from support.trials import EFFECT, TRIAL

pytestmark = pytest.mark.slow
MODEL = iv.Model(TRIAL)


@pytest.fixture(scope="module")
def client():
    """A client with one worker process. It is the default scheduler during these tests."""
    distributed = pytest.importorskip("distributed")
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # It serves HTTP even with no dashboard.
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def count_tasks(client):
    (task_count,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    return task_count


def test_cluster_counts_the_rows(client, tmp_path):
    dask_dataframe = pytest.importorskip("dask.dataframe")
    cells = iv.datasets.vitamin_a()
    units = cells.loc[cells.index.repeat(cells["count"]), ["Z", "X", "Y"]].reset_index(drop=True)
    units.to_parquet(tmp_path / "units.parquet", row_group_size=6_000)
    earlier_task_count = count_tasks(client)
    result = MODEL.bounds(EFFECT, dask_dataframe.read_parquet(tmp_path / "units.parquet", split_row_groups=True))
    assert count_tasks(client) > earlier_task_count
    expected = MODEL.bounds(EFFECT, units)
    assert np.allclose(result.pieces, expected.pieces, rtol=0, atol=1e-12)
    assert repr(result) == repr(expected)
    assert result.conf_int(method="exact") == expected.conf_int(method="exact")


def test_sweep_equals_serial(client):
    model = iv.Model(TRIAL, assume=["P(Y(X=1) < Y(X=0)) <= harmed"])
    options = {"counts": "count", "params": {"harmed": np.linspace(0, 0.01, 6)}, "alpha": 0.05}

    def run_sweep(executor):
        return model.sweep(EFFECT, iv.datasets.vitamin_a(), executor=executor, **options)

    assert run_sweep(client.get_executor()).points == run_sweep(None).points
    with pytest.raises(iv.IvpolyError, match="get_executor"):
        run_sweep(client)


def test_covariate_bounds_equal_serial(client):
    frame, covariates = InstrumentStudy().sample_units(1200, np.random.default_rng(0)), ["c0", "c1"]
    options = {"covariates": covariates, "executor": client.get_executor()}
    expected = MODEL.bounds(EFFECT, frame, covariates=covariates).pieces[0]
    assert MODEL.bounds(EFFECT, frame, **options).pieces[0] == pytest.approx(expected)
    sweep = MODEL.sweep(f"scale * {EFFECT}", frame, params={"scale": [1, 2]}, **options)
    assert sweep.points[0].pieces[0] == pytest.approx(expected)
