"""The main job on published and tool-made runs, against rbacon and a separate calculation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xr_agedepth as xa


@pytest.mark.parametrize("case", ["MSB2K_plain", "RLGH3_hiatus"])
def test_depths_equal_rbacons(data, case):
    folder = data / "bacon" / case
    expected = pd.read_csv(folder / "expected_depth_at_age.csv", index_col=0)
    core = xa.open_ensemble(folder, curves="reported").isel(iteration=slice(25))
    assert_allclose(core.agedepth.depth_at(expected.index), expected.T, atol=1e-8)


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
