import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from figure_checks import assert_well_set, legend, lines, ribbon
from numpy.testing import assert_allclose

import xr_agedepth as xa

DRAWS = ("chain", "draw")


@pytest.fixture(scope="module")
def clay():
    return xa.tutorial.lake(iterations=300).agedepth.resample(range(1900, 2014), proxies="clay")


@pytest.fixture(scope="module")
def calibration(clay):
    return clay.agedepth.calibrate(xa.tutorial.lake_rainfall(), holdout=(2000, 2013))


@pytest.fixture(scope="module")
def table():
    return xa.tutorial.changepoint_trend()


@pytest.fixture(scope="module")
def trend(table):
    errors = {"age_error": table.age_error, "value_error": table.value_error}
    return xa.fit_trend(table.age, table.value, **errors, model="changepoint", units="m")


def test_a_reconstruction_with_its_observations(calibration):
    ax, rain = calibration.agedepth.plot(), xa.tutorial.lake_rainfall()
    limits = calibration["predictions"]["target"].quantile([0.025, 0.975], DRAWS).dropna("age")
    assert_allclose(ribbon(ax, "Reconstruction, 95% interval")[:, 1:].T, limits)
    assert_allclose(lines(ax, "Observed")[0][1], rain.sel(age=slice(1999)))
    assert_allclose(lines(ax, "Held out")[0][1], rain.sel(age=slice(2000, None)))
    assert ax.get_ylabel() == "Annual rainfall (mm)"
    assert_well_set(ax)


def test_the_classical_fit_is_least_squares_without_the_held_out_years(clay, calibration):
    median = clay.median("iteration").isel(proxy=0).compute()
    rain = xa.tutorial.lake_rainfall().sel(age=slice(1999))
    expected = np.polyval(np.polyfit(median.sel(age=rain["age"]), rain, 1), median)
    for given in (True, clay, clay.agedepth.calibrate(rain, method="ols")):
        ax = calibration.agedepth.plot(classical=given)
        assert_allclose(lines(ax, "Least squares, median")[0][1], expected, rtol=0.02)
    assert not lines(calibration.agedepth.plot(classical=False), "Least squares, median")


def test_a_trend_shows_data_level_rate_and_change_point(table, trend):
    axes = level, rate, change = trend.agedepth.plot(rate_in=(1000, "mm/year"))
    medians = trend["predictions"].to_dataset().median(DRAWS)
    assert_allclose(lines(level, "Median")[0][1], medians["level"])
    assert_allclose(lines(rate, "Median")[0][1], 1000 * medians["rate"])
    assert rate.get_ylabel() == "Rate (mm/year)"
    across, up = (np.array(bars.get_segments()) for bars in level.containers[0].lines[2])
    assert_allclose(across[:, 1, 0], table.age + table.age_error)
    assert_allclose(up[:, 0, 1], table.value - table.value_error)
    middle = float(trend["posterior"]["changepoint"].median())
    assert_allclose(lines(change, "Change point, median")[0][0], middle)
    assert "Data, ±1 s.d." in legend(axes)
    assert_well_set(axes)


def test_one_axes_gets_the_level_alone(trend):
    ax = plt.subplots()[1]
    assert trend.agedepth.plot(ax=ax) is ax
    assert len(plt.get_fignums()) == 1


def test_data_are_shown_less_the_land_motion(table):
    fit = xa.fit_trend(table.age, table.value, gia_rate=0.001)
    (points,) = fit.agedepth.plot()[0].containers
    assert points.get_label() == "Data less land motion"
    assert_allclose(points.lines[0].get_ydata(), fit["observed_data"]["corrected_value"])


def test_draws_are_drawn_as_iterations_are(trend):
    rate = trend["predictions"]["rate"]
    assert_allclose(lines(rate.agedepth.plot(), "Median")[0][1], rate.median(DRAWS))


@pytest.mark.parametrize("name", ["calibration", "trend"])
def test_a_saved_fit_gives_the_same_figure(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    fit.agedepth.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as saved:
        before, after = (np.ravel(one.agedepth.plot())[0] for one in (fit, saved))
    assert legend(after) == legend(before)
    assert_allclose(after.lines[0].get_xydata(), before.lines[0].get_xydata())


def test_the_classical_limits_are_those_of_least_squares():
    cube = xa.tutorial.lake(iterations=200).agedepth.resample(range(1880, 2010), proxies="clay")
    drawn = cube.agedepth.calibrate(xa.tutorial.lake_rainfall(), method="ols", draws=5000)
    expected = drawn["predictions"]["target"].quantile([0.025, 0.5, 0.975], ["chain", "draw"])
    ax = cube.agedepth.calibrate(xa.tutorial.lake_rainfall()).agedepth.plot()
    lines = [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == 130]
    for curve in expected.values:
        assert min(np.nanmean(abs(line - curve)) for line in lines) < 3
