"""Small results as CSV."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xr_agedepth as xa


@pytest.fixture(scope="module")
def cube():
    values = np.random.default_rng(0).gamma(4, 3, (50, 4, 2))
    coords = {
        "age": ("age", [1900.0, 1925, 1950, 1975], {"units": "AD"}),
        "proxy": ["Pb", "=1+1"],
        "proxy_units": ("proxy", ["µg/g", "-"]),
    }
    return xr.DataArray(values, coords, ("iteration", "age", "proxy"))


def saved(result, tmp_path):
    result.agedepth.save(tmp_path / "result.csv")
    return pd.read_csv(tmp_path / "result.csv")


def test_summary_has_a_row_for_each_proxy_and_age(cube, tmp_path):
    table = saved(cube.agedepth.summary(), tmp_path)
    lead = table[table["proxy"] == "Pb"]
    assert len(table) == 8
    assert lead["age"].tolist() == [1900, 1925, 1950, 1975]
    assert set(zip(lead["age_units"], lead["proxy_units"], strict=True)) == {("yr CE", "µg/g")}
    np.testing.assert_allclose(lead["mean"], cube.values[..., 0].mean(0))
    np.testing.assert_allclose(lead["quantile_0.975"], np.quantile(cube.values[..., 0], 0.975, 0))


def test_probability_has_its_periods_and_bins(cube, tmp_path):
    table = saved(cube.agedepth.probability({"@late": (1940, 1980)}, bins=[5, 25]), tmp_path)
    assert table.groupby("proxy")["probability"].sum().tolist() == pytest.approx([1, 1])
    np.testing.assert_array_equal(table["bin_lower"][:3], [np.nan, 5, 25])
    assert set(table["period"]) == {"'@late"}


def test_kde_has_its_values(cube, tmp_path):
    density = cube.sel(proxy="Pb").agedepth.kde(points=16)
    table = saved(density, tmp_path)
    np.testing.assert_allclose(table["density"], density.values.ravel())
    np.testing.assert_allclose(table["value"][:16], density["value"])


def test_text_stays_text_and_numbers_stay_numbers(cube, tmp_path):
    table = saved(-cube.isel(iteration=0).rename("=cmd"), tmp_path)
    assert set(table["proxy"]) == {"Pb", "'=1+1"}
    assert set(table["proxy_units"]) == {"µg/g", "'-"}
    assert (table["'=cmd"] < 0).all()
    assert (tmp_path / "result.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_single_number(cube, tmp_path):
    table = saved(cube.isel(age=0, proxy=0).agedepth.summary(), tmp_path)
    assert table["mean"].tolist() == pytest.approx([cube.values[:, 0, 0].mean()])


def test_too_many_rows_are_refused_before_computing(tmp_path, no_compute):
    large = xr.DataArray(da.zeros((2000, 1000)), dims=("iteration", "age"))
    with no_compute(), pytest.raises(ValueError, match="2,000,000 rows"):
        large.agedepth.save(tmp_path / "large.csv")
    assert not (tmp_path / "large.csv").exists()


def test_a_core_with_proxies_is_no_one_table(tmp_path):
    with pytest.raises(ValueError, match="do not make one table"):
        xa.tutorial.core(iterations=5).agedepth.save(tmp_path / "core.csv")
