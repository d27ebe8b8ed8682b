"""Time in a period that the grid does not reach is missing time."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from oracles import core_of

PERIODS = {"whole": (0, 11_700), "late": (5000, 11_700)}


def cube(start):
    core = core_of([[6100, 12_000]] * 3, [0, 59], "BP", x=[0, 59])
    return core.agedepth.resample(np.arange(start, 12_001, 100), proxies="x").squeeze("proxy")


@pytest.mark.parametrize("statistic", ["time", "mean", "max", "min"])
def test_a_short_grid_gives_what_a_long_one_does(statistic):
    short, long = (
        cube(start).agedepth.probability(PERIODS, bins=[10], statistic=statistic)
        for start in (6100, 0)
    )
    xr.testing.assert_allclose(short, long)
    assert_allclose(short["coverage"], [56 / 117, 56 / 67])
    assert short.sel(period="whole").isnull().all() and short.sel(period="late").sum() == 1


def test_pooled_densities_count_time_in_the_same_way():
    short, long = (cube(start).agedepth.kde(np.arange(70), periods=PERIODS) for start in (6100, 0))
    xr.testing.assert_allclose(short, long)
    assert_allclose(short["coverage"], [56 / 117, 56 / 67])


@pytest.mark.parametrize("start", [None, -np.inf])
def test_an_open_end_stops_at_the_grid(start):
    table = cube(6100).agedepth.probability({"open": (start, 8100)}, bins=[4.5])
    assert_allclose(table.squeeze(), [0.25, 0.75])
    assert table["coverage"] == 1


def test_a_peak_needs_half_of_its_window_too():
    assert cube(6100).agedepth.peak((0, 11_700))["age"].isnull().all()
    assert (cube(6100).agedepth.peak((5000, 11_700))["age"] == 11_700).all()
