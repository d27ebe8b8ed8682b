import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import cube_of

import xr_agedepth as xa
from xr_agedepth._lazy import chunks


@pytest.fixture
def cube(monkeypatch):
    for name, size in [("SMALL_BLOCK", 3000), ("LARGE_BLOCK", 3000), ("KEPT", 0)]:
        monkeypatch.setattr(chunks, name, size)
    core = xa.tutorial.core(iterations=25).agedepth.with_hiatus(52)
    return core.agedepth.resample(np.arange(0, 2000, 10))


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: x.compute(),
        lambda x: x.clip(-1e9).chunk(age=17),
        lambda x: x.transpose("proxy", "age", "iteration"),
        lambda x: x.isel(age=slice(None, None, -1), proxy=1),
    ],
)
def test_they_equal_xarrays_own_steps(cube, form, no_compute):
    given, plain = form(cube), form(cube).compute()
    with no_compute():
        smooth, anomaly = given.agedepth.smooth(110), given.agedepth.anomaly((600, 300))
    xr.testing.assert_allclose(smooth, plain.rolling(age=11, center=True).mean())
    baseline = plain.sortby("age").sel(age=slice(300, 600)).mean("age")
    xr.testing.assert_allclose(anomaly, plain - baseline)
    xr.testing.assert_allclose(given.agedepth.anomaly(), plain - plain.mean("age"))


def test_a_selection_equals_that_of_the_whole(cube):
    part = {"iteration": [3, 9], "age": slice(20, 150, 7), "proxy": 2}
    for result in (cube.agedepth.smooth(250), cube.agedepth.anomaly((300, 600))):
        assert_array_equal(result.isel(part), result.compute().isel(part))


@given(seed=st.integers(0, 999), window=st.floats(0.5, 40))
def test_a_running_mean_on_any_grid_is_the_integral_over_its_window(seed, window):
    rng = np.random.default_rng(seed)
    ages, values = np.cumsum(rng.uniform(1, 5, 40)), rng.normal(size=40)
    edges = np.r_[ages[0] - np.diff(ages)[0] / 2, (ages[1:] + ages[:-1]) / 2]
    edges = np.r_[edges, 2 * ages[-1] - edges[-1]]
    integral = np.r_[0, np.cumsum(values * np.diff(edges))]
    low, high = (np.interp(ages + h * window, edges, integral, np.nan, np.nan) for h in (-0.5, 0.5))
    found = cube_of(values[None, :, None], ages).agedepth.smooth(window)
    assert_allclose(found.squeeze(), (high - low) / window, atol=1e-9)


def test_a_reference_that_is_mostly_missing_gives_no_anomaly(cube):
    assert cube.agedepth.anomaly((-900, 200)).isnull().all()


@pytest.mark.parametrize("window", [0, -5, None, 5000])
def test_a_bad_window_is_explained(cube, window):
    with pytest.raises(ValueError, match="window"):
        cube.agedepth.smooth(window)
