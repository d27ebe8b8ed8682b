"""A lazy result has the same values and errors whatever is done to its inputs or its chunks."""

import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from oracles import core_of

import xr_agedepth as xa

GRID = np.arange(0, 2000, 20)


@pytest.fixture
def core():
    return xa.tutorial.core(iterations=30).compute()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        lambda x, y: x.agedepth.summary(),
        lambda x, y: x.agedepth.kde(),
        lambda x, y: x.agedepth.histogram(5),
        lambda x, y: x.agedepth.probability({"p": (0, 900)}, bins=[20], statistic="mean"),
        lambda x, y: x.agedepth.peak((0, 900)),
        lambda x, y: x.agedepth.onset(15, (200, 1500)),
        lambda x, y: x.agedepth.correlate(y),
        lambda x, y: x.agedepth.correlate(y.isel(iteration=0, drop=True)),
        lambda x, y: x.agedepth.spectrum(),
        lambda x, y: x.agedepth.smooth(100),
        lambda x, y: x.agedepth.anomaly((500, 900)),
    ],
)
def test_changing_a_cube_afterwards_changes_no_result(core, step, chunked):
    cube = core.agedepth.resample(GRID).compute()
    x, y = (cube.sel(proxy=name, drop=True).copy() for name in ("Pb", "clay"))
    x, y = (x.chunk(iteration=11), y.chunk(iteration=11)) if chunked else (x, y)
    expected, lazy = step(x, y).compute(), step(x, y)
    x[:] = x**2 - 7
    y[:] = np.sin(y)
    xr.testing.assert_identical(lazy.compute(), expected)


def test_changing_a_core_afterwards_changes_no_cube(core):
    grid = GRID.astype(float)
    before = [core.agedepth.resample(grid), core.agedepth.depth_at(grid), core.agedepth.age_at(5)]
    expected = [x.values for x in before]
    core["age"] += 50
    assert not np.array_equal(core.agedepth.resample(grid), expected[0], equal_nan=True)
    core["Pb"].values[:], grid[:] = 0, 1
    for found, values in zip(before, expected, strict=True):
        assert_array_equal(found, values)


def test_each_computation_has_memory_of_its_own(core):
    lazy = dask.delayed(lambda values: values)(core.agedepth.resample(GRID).data)
    first, second = lazy.compute(), lazy.compute()
    assert_array_equal(first, second)
    assert not np.shares_memory(first, second)


@pytest.mark.parametrize("chunks", [None, 1])
def test_errors_do_not_depend_on_chunks_or_selections(chunks):
    core = core_of([[0, 100], [0, 1000]], [0, 10], "BP", x=[1, 2])
    core = core.chunk(iteration=chunks) if chunks else core
    cube = core.agedepth.resample([900])
    assert_allclose(cube.squeeze(), [np.nan, 1.9])
    assert cube.isel(iteration=[0]).isnull().all()
    with pytest.raises(ValueError, match="outside the core"):
        core.agedepth.resample([5000]).compute()
    turned = core_of([[0, 50, 100], [0, 200, 100]], [0, 5, 10], "BP", x=[1, 2, 3])
    turned = turned.chunk(iteration=chunks) if chunks else turned
    with pytest.raises(ValueError, match="fix_reversals"):
        turned.agedepth.resample([20]).isel(iteration=0).compute()


def test_empty_chunks_change_nothing():
    values = np.random.default_rng(0).normal(size=(6, 12, 3))
    coords = {"age": np.arange(12.0), "site": list("abc")}
    plain = xr.DataArray(values, coords, ("iteration", "age", "site"))
    holed = plain.copy(data=da.from_array(values, ((6, 0), (5, 0, 7), (3,))))
    for step in (xa.composite, xa.summary, xa.kde, xa.pca):
        xr.testing.assert_allclose(step(holed), step(plain))


def test_rechunking_follows_dasks_own_options(core):
    data = core.agedepth.resample(GRID).data
    plain = da.zeros(data.shape, chunks=data.chunks)
    for chunks, options in [("auto", {"block_size_limit": 4000}), ((7, 30, 3), {"balance": True})]:
        assert data.rechunk(chunks, **options).chunks == plain.rechunk(chunks, **options).chunks


def test_a_density_that_cannot_fit_is_refused_before_it_starts(core, monkeypatch):
    state = psutil.virtual_memory()._replace(available=2**30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: state)
    density = core.agedepth.resample(np.arange(2000)).agedepth.kde(points=100_000)
    with pytest.raises(MemoryError, match=r"4\.47 GiB"):
        density.compute()


def test_query_planning_is_not_yet_dasks_default():
    assert not da.array_expr_enabled() and not dask.config.get("array.query-planning")


def test_query_planning_is_named_as_the_cause():
    run = subprocess.run(
        [sys.executable, "-c", "import xr_agedepth as xa; xa.tutorial.core().agedepth.resample()"],
        env={**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"},
        capture_output=True,
        text=True,
    )
    assert "RuntimeError" in run.stderr and "'array.query-planning': False" in run.stderr
