"""The main job on published and tool-made runs, against rbacon and a separate calculation."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import xr_agedepth as xa


@pytest.mark.parametrize("case", ["MSB2K_plain", "RLGH3_hiatus"])
def test_depths_equal_rbacons(data, case):
    folder = data / "bacon" / case
    expected = pd.read_csv(folder / "expected_depth_at_age.csv", index_col=0)
    core = xa.open_ensemble(folder, curves="reported").isel(iteration=slice(25))
    assert_allclose(core.agedepth.depth_at(expected.index), expected.T, atol=1e-8)


@pytest.mark.filterwarnings("ignore:Many samples lie beyond")
@pytest.mark.parametrize(
    ("case", "table"),
    [
        ("bacon/KITE_M4", "KITE_LOI_GrainSize.csv"),
        ("bacon/MSB2K_plain", "MSB2K_proxies.csv"),
        ("plum/LL14", "LL14_proxies.csv"),
        ("plum/HP1C_proxies", "HP1C_proxies.csv"),
    ],
)
def test_proxies_equal_the_separate_calculation(data, case, table):
    expected = pd.read_csv(data / case / "expected_proxy_at_age.csv")
    (proxy,) = set(expected["proxy"])
    core = xa.open_ensemble(data / case).agedepth.with_proxies(data / case / table)
    if "breaks" in core.coords:
        # That calculation reads straight through slumps, as we do if they are not declared.
        core = core.drop_vars("breaks")
    cube = core.agedepth.resample(expected["age_BP"]).sel(proxy=proxy)
    found = cube.agedepth.summary([0.025, 0.5, 0.975], min_coverage=0).compute()
    assert_allclose(found["coverage"] * expected["n_iterations"].to_numpy(), expected["n_valid"])
    assert_allclose(found["mean"], expected["mean"], rtol=1e-7)
    assert_allclose(found["quantiles"].T, expected[["q2.5", "q50", "q97.5"]], rtol=1e-7)
    assert np.isfinite(found["mean"]).sum() >= 3


def test_odp846_is_not_bridged_over_its_missing_million_years(data):
    core, name = (
        xa.open_ensemble(next((data / "lipd/ODP846").glob("*.lpd"))),
        "c. wuellerstorfi d18o",
    )
    ages = np.arange(2500, 5000, 500)
    with warnings.catch_warnings(action="ignore"):
        blank = core.agedepth.resample(ages, proxies=name)
        bridged = core.agedepth.resample(ages, proxies=name, max_gap=np.inf)
    assert blank.isnull().all() and bridged.notnull().all()
    assert_allclose(json.loads(blank.attrs["blanked_gaps"])[name], [[66.6, 1805.7]], atol=0.1)


@pytest.mark.filterwarnings("ignore:Many samples lie beyond")
def test_the_chain_of_the_readme_runs_on_a_plum_folder(data, tmp_path):
    folder = data / "plum" / "LL14"
    core = xa.open_ensemble(folder).agedepth.with_proxies(
        folder / "LL14_proxies.csv", errors={"Al/Si": 0.002}
    )
    cube = core.agedepth.to_scale("CE").agedepth.resample(np.arange(1850, 2014))
    density = xr.load_dataarray(cube.agedepth.kde().agedepth.save(tmp_path / "densities.nc"))
    clay = cube.sel(proxy="Al/Si")
    limit = float(clay.compute().median())
    table = clay.agedepth.probability({"early": (1850, 1900), "late": (1950, 2013)}, bins=[limit])
    rain = pd.read_csv(folder / "AR_Cat.csv").groupby("Year")["IVT max"].sum()
    ax = clay.agedepth.calibrate(rain).agedepth.plot()

    own = density.sel(proxy="Al/Si", age=1950)
    assert_allclose(own.sum() * np.diff(own["value"])[0], 1, rtol=1e-5)
    early = clay.sel(age=slice(1850, 1899)).values
    assert_allclose(table.sel(period="early")[0], (early < limit).sum() / np.isfinite(early).sum())
    assert ax.has_data()
