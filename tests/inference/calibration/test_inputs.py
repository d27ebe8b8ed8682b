"""The forms that cubes and targets come in, and what is refused."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from calibration_cases import simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import xr_agedepth as xa

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CUBE, TARGET, *_ = simulate(1, "small", iterations=200, years=50, observed=30)
YEARS = TARGET.index.to_numpy()
DATES = pd.to_datetime(YEARS.astype(str))
BP = CUBE.assign_coords(age=("age", 1950 - CUBE["age"].to_numpy(), {"units": "cal yr BP"}))
NORMAL = stats.norm(1, 1)


def on(ages, dim="age", **attrs):
    return xr.DataArray(TARGET.to_numpy(), {dim: (dim, ages, attrs)}, [dim])


@pytest.fixture(scope="module")
def reference():
    return xa.calibrate(CUBE, TARGET)


SAME = {
    "reversed target": (CUBE, TARGET[::-1]),
    "gaps and years beyond": (CUBE, TARGET.reindex(range(1900, 2030)).fillna({2020: 5})),
    "one-column table": (CUBE, TARGET.astype("Float64").to_frame()),
    "ka attribute": (CUBE, on((1950 - YEARS) / 1000, units="kyr BP")),
    "header": (BP, TARGET.rename_axis("Year (AD) ")),
    "dates": (BP, TARGET.set_axis(DATES)),
    "dates on time": (BP, on(DATES + pd.Timedelta(days=200), "time")),
    "periods": (BP, TARGET.set_axis(DATES.to_period("Y"))),
    "date objects": (CUBE, TARGET.set_axis(DATES.date)),
    "unlabelled on BP": (BP, TARGET.set_axis(1950 - YEARS)),
    "reversed, chunked cube": (CUBE[:, ::-1].T.chunk(iteration=70), TARGET),
    "shuffled cube": (CUBE[:, np.random.default_rng(0).permutation(50)], TARGET),
    "proxy dimension": (CUBE.expand_dims(proxy=["clay"]), TARGET),
    "single-precision ka": (
        BP.assign_coords(age=("age", (BP["age"].to_numpy() / 1000).astype("f4"), {"units": "ka"})),
        on(YEARS, units="AD"),
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_the_form_of_the_input_changes_nothing(reference, form):
    cube, target = SAME[form]
    fit = cube.agedepth.calibrate(target)
    xr.testing.assert_identical(fit["predictions"]["age"].variable, cube["age"].variable)
    rising = cube["age"].attrs["units"] == "CE"
    for group in reference.children:
        name = {"posterior": "proxy", "constant_data": "proxy_median"}.get(group, "target")
        found = fit[group][name].sortby("age", ascending=rising)
        np.testing.assert_allclose(found, reference[group][name], rtol=1e-6)


def test_the_fit_is_labelled_and_survives_netcdf(tmp_path):
    core = xa.tutorial.lake(iterations=200)
    cube = core.agedepth.resample(np.arange(1900, 2020)).sel(proxy="clay")
    fit = cube.agedepth.calibrate(xa.tutorial.lake_rainfall(), holdout=(2001, None))
    table = fit.agedepth.summary()
    assert table.loc["slope", "2.5%"] < 40 < table.loc["slope", "97.5%"]
    units = {"slope": "(mm)/(%)", "intercept": "mm", "sigma": "mm", "rho": "1"}
    assert table.attrs["units"] == units
    assert fit["validation"]["rmse"].attrs["units"] == "mm"
    fit.agedepth.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as back:
        xr.testing.assert_equal(back, fit)
        pd.testing.assert_frame_equal(back.agedepth.summary(), table)


@pytest.mark.parametrize("method", ["covariance", "kde", "ols", "per_iteration"])
def test_ages_that_few_iterations_reach_are_blank_and_the_others_whole(method):
    cube = CUBE.copy()
    cube[:120, :3] = cube[:80, 3:6] = cube[:150, -2:] = cube[50:90, -6:] = cube[:, 30] = np.nan
    fit = xa.calibrate(cube, TARGET, method=method)
    blank = np.isin(np.arange(50), [0, 1, 2, 30, 48, 49])
    predicted = fit["predictions"]["target"].to_numpy()
    assert np.isnan(predicted[..., blank]).all()
    assert np.isfinite(predicted[..., ~blank]).all()
    median = np.nanmedian(cube.fillna(0).where(cube.notnull() | blank), axis=0)
    np.testing.assert_allclose(
        fit["constant_data"]["proxy_median"], np.where(blank, np.nan, median)
    )
    assert (fit["observed_data"].sizes["age"], fit.attrs["unused_observations"]) == (27, 3)
    np.testing.assert_allclose(fit["predictions"]["coverage"], cube.notnull().mean("iteration"))
    whole = xa.calibrate(CUBE, TARGET.drop([1994, 2012, 2013]), method=method)
    expected = whole["predictions"]["target"].to_numpy()[..., ~blank]
    for statistic in (np.mean, np.std):
        found = statistic(predicted[..., ~blank], axis=(0, 1))
        np.testing.assert_allclose(found, statistic(expected, axis=(0, 1)), atol=0.3)


def test_a_huge_cube_is_thinned_before_it_is_loaded():
    values = da.broadcast_to(CUBE.to_numpy()[:1], (3_000_000, 50), chunks=(300_000, 50))
    fit = xa.calibrate(xr.DataArray(values, CUBE.coords, CUBE.dims), TARGET)
    assert '"iterations": 8000' in fit.attrs["history"]
    with pytest.raises(MemoryError):
        xa.calibrate(CUBE, TARGET, draws=10**10)


def test_a_column_of_a_table_keeps_its_own_units():
    table = TARGET.to_frame("rain")
    table.attrs["units"] = {"Year": "AD", "rain": "mm"}
    fit = xa.calibrate(CUBE, table["rain"], method="ols")
    assert fit["predictions"]["target"].attrs["units"] == "mm"


def test_years_off_the_grid_are_left_out_aloud():
    with pytest.warns(UserWarning, match="Only 15 of the target's 29.*Resample"):
        fit = xa.calibrate(CUBE[:, ::2], TARGET)
    np.testing.assert_array_equal(fit["observed_data"]["target"], TARGET[::2])


@settings(max_examples=10)
@given(st.permutations(range(30)), st.integers(5, 30))
def test_observations_stay_with_their_years(order, count):
    target = TARGET.iloc[order[:count]]
    fit = xa.calibrate(BP, target.rename_axis("AD"), method="ols")
    observed = fit["observed_data"]["target"].to_series()
    assert dict(observed.set_axis(1950 - observed.index)) == dict(target)


MONTHLY = pd.Series(np.arange(240.0), pd.date_range("1990", periods=240, freq="MS"))
TWO = xr.concat([CUBE, 100 - CUBE], "proxy")
REFUSED = {
    "do not overlap": (BP, TARGET, {}),
    "only 4 usable shared ages": (CUBE, TARGET[:4], {}),
    "27 are held out": (CUBE, TARGET, {"holdout": (1987, 2020)}),
    "coverage is below": (CUBE.where(CUBE["age"] < 1986), TARGET, {}),
    "holds none": (CUBE, TARGET, {"holdout": (0, 50)}),
    "holdout must be": (CUBE, TARGET, {"holdout": 2000}),
    r"repeated years \(1984.*groupby\(level=0\)": (CUBE, pd.concat([TARGET, TARGET[:1]]), {}),
    r"12 times.*index\.year": (CUBE, MONTHLY, {}),
    "one value a year": (CUBE, MONTHLY.set_axis(1990 + np.arange(240) / 12), {}),
    "Only 0 of": (CUBE, TARGET.set_axis(YEARS - 0.5), {}),
    "looks like calendar years": (BP, TARGET.rename_axis("Year"), {}),
    "calendar years, but": (BP, on(YEARS, units="years"), {}),
    "no known scale": (BP, on(1950 - YEARS, units="14C yr BP"), {}),
    "needs the time scale": (CUBE.drop_attrs(), TARGET.set_axis(DATES), {}),
    "must be numbers": (CUBE, TARGET.astype(str) + "mm", {}),
    "all NaN": (CUBE, TARGET * np.nan, {}),
    "target has infinite": (CUBE, TARGET * np.inf, {}),
    "cube has infinite": (CUBE.where(CUBE < 11, np.inf), TARGET, {}),
    "target is constant": (CUBE, TARGET * 0 + 3, {}),
    "proxy is constant": (CUBE * 0 + 0.1, TARGET, {}),
    "proxy is constant over": (CUBE * 0 + CUBE[:, 0], TARGET, {"method": "kde"}),
    "collinear": (TWO, TARGET, {}),
    "one site at a time": (CUBE.expand_dims(site=2), TARGET, {}),
    "dimensions iteration and age": (CUBE[0], TARGET, {}),
    "method must be": (CUBE, TARGET, {"method": "bayes"}),
    "takes no priors": (CUBE, TARGET, {"method": "per_iteration", "priors": {"slope": NORMAL}}),
    "no AR": (CUBE, TARGET, {"method": "kde", "ar1": True}),
    "cannot denoise": (CUBE, TARGET, {"method": "ols", "denoise": True}),
    "chains must be": (CUBE, TARGET, {"chains": 0}),
    r"\['m'\]": (CUBE, TARGET, {"priors": {"m": NORMAL}}),
    "allows none": (CUBE, TARGET, {"priors": {"sigma": stats.uniform(-2, 1)}}),
    "takes one proxy": (TWO, TARGET, {"model": lambda q: q}),
    r"\['a'\] need priors": (CUBE, TARGET, {"model": lambda q, a: a * q}),
    "Rename": (CUBE, TARGET, {"model": lambda q, sigma: q, "priors": {"sigma": NORMAL}}),
    "not finite": (CUBE, TARGET, {"model": lambda q: np.log(q - 10)}),
    "on its own": (CUBE, TARGET, {"model": lambda q: q - q.mean()}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_gets_a_clear_error(message):
    cube, target, options = REFUSED[message]
    with pytest.raises(ValueError, match=message):
        xa.calibrate(cube, target, **options)


def test_the_remedy_for_monthly_values_works():
    annual = MONTHLY.groupby(MONTHLY.index.year.rename("CE")).mean()
    assert xa.calibrate(BP, annual, method="ols")["observed_data"].sizes["age"] == 20


def test_kurupa_follows_its_summer_temperatures(data):
    folder = data / "lipd" / "Kurupa"
    core = xa.open_ensemble(folder / "KurupaChronEnsemble.csv", scale="BP", depth_units="cm")
    cube = core.agedepth.with_proxies(folder / "Kurupa.Boldt.2015.lpd").agedepth.resample(
        np.arange(-60, 300), proxies=["RABD"]
    )
    measured = pd.read_csv(folder / "KurupaInstrumental.csv", index_col=0)
    fit, diluted = (xa.calibrate(cube, measured, method=m) for m in ("covariance", "per_iteration"))
    observed = fit["observed_data"]["target"]
    np.testing.assert_array_equal(observed, measured.loc[1950 - observed["age"]].squeeze())
    assert observed.size > 130
    assert fit.agedepth.summary().loc["slope", "2.5%"] > 0
    assert diluted["posterior"]["slope"].mean() < 0.9 * fit["posterior"]["slope"].mean()
    # The instruments begin in 1871, which is 79 BP, and the proxy is flat there.
    found = fit["predictions"]["target"]
    assert abs(found.sel(age=80).mean() - found.sel(age=79).mean()) < 0.1
    before, after = (found.sel(age=slice(*ages)).mean("age") for ages in ((80, 99), (60, 79)))
    assert 0.25 < (before > after).mean() < 0.75


def test_ll14_takes_its_atmospheric_rivers_once_they_are_annual(data):
    folder = data / "plum" / "LL14"
    core = xa.open_ensemble(folder).agedepth.with_proxies(folder / "LL14_proxies.csv")
    with pytest.warns(UserWarning, match="beyond the age model"):
        cube = core.agedepth.to_scale("CE").agedepth.resample(range(1900, 2020), proxies=["Al/Si"])
    storms = pd.read_csv(folder / "AR_Cat.csv", index_col="Year")["IVT max"]
    with pytest.raises(ValueError, match="repeated years"):
        xa.calibrate(cube, storms)
    fit = xa.calibrate(cube, storms.groupby(level=0).sum(), holdout=(1991, None))
    assert fit["validation"]["coverage"] > 0.85
    assert fit["predictions"]["target"].sel(age=2019).isnull().all()


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_of_years_and_values_is_a_target(order):
    clay = xa.tutorial.lake().agedepth.resample(np.arange(1940, 2014), proxies="clay")
    rain = xa.tutorial.lake_rainfall()
    table = pd.DataFrame({"Year (AD)": rain["age"], "rain": rain.values}).iloc[:, ::order]
    slopes = [clay.agedepth.calibrate(t)["posterior"]["slope"] for t in (table, rain)]
    np.testing.assert_array_equal(*slopes)
