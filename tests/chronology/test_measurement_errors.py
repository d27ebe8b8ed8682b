"""A proxy is never resampled with errors that belonged to other values, or without its own."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from oracles import core_of

import xr_agedepth as xa

DEPTHS = np.arange(20.0)


@pytest.fixture
def core():
    rng = np.random.default_rng(0)
    ages = np.tile(100 * DEPTHS, (4000, 1))
    plain = core_of(ages, DEPTHS, "BP", temp=rng.normal(12, 2, 20), sand=rng.uniform(1, 9, 20))
    return plain.agedepth.with_errors({"temp": 1.65})


def spread(core, name):
    return float(core.agedepth.resample([500], proxies=name).std())


def with_values(core, values):
    core = core.copy(deep=True)
    core["temp"].values[:] = values
    return core


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda c: c.assign(anomaly=c.temp - 2), "anomaly"),
        (lambda c: c.assign(temp=c.temp / 1000), "temp"),
        (lambda c: c.assign(ratio=c.sand / c.temp), "ratio"),
        (lambda c: c.assign(logged=np.log(c.temp)), "logged"),
        (lambda c: c.assign(bare=("depth", 5 - c.temp.values)), "bare"),
        (lambda c: c.assign(temp=c.temp.rolling(depth=3, min_periods=1).mean()), "temp"),
        (lambda c: with_values(c, c.temp.values * 2), "temp"),
        (lambda c: c.rename(temp="sst"), "sst"),
    ],
)
def test_a_changed_or_derived_proxy_needs_errors_of_its_own(core, change, name):
    changed = change(core)
    with pytest.raises(ValueError, match="with_errors"):
        changed.agedepth.resample([500])
    assert_allclose(spread(changed.agedepth.with_errors({name: 0.2}), name), 0.2, rtol=0.05)
    assert changed.agedepth.resample([500], noise=False).std("iteration").max() < 1e-9


def test_errors_survive_what_leaves_the_values_alone(core, tmp_path):
    masked = core.assign(temp=core.temp.where(core.depth < 15))
    saved = xa.open_ensemble(core.agedepth.save(tmp_path / "core.nc"))
    single = core.assign(temp=core.temp.astype("float32"))
    for same in (masked, saved, single, core.isel(depth=slice(None, 2, -1)), core.chunk()):
        assert_allclose(spread(same, "temp"), 1.65, rtol=0.05)
    assert spread(core.assign(twice=2 * core.sand), "twice") < 1e-9


def test_proxies_moved_to_another_core_keep_their_errors_or_are_refused(core):
    other = core_of(core["age"].values, DEPTHS, "BP")
    assert_allclose(spread(other.agedepth.with_proxies(core[["temp"]]), "temp"), 1.65, rtol=0.05)
    scaled = core[["temp"]] / 1000
    with pytest.raises(ValueError, match="with_errors"):
        other.agedepth.with_proxies(scaled)
    given = other.agedepth.with_proxies(scaled, errors={"temp": 0.002})
    assert_allclose(spread(given, "temp"), 0.002, rtol=0.05)
    assert spread(other.agedepth.with_proxies(core["temp"].reset_coords(drop=True)), "temp") < 1e-9


def test_many_proxies_each_get_their_own_errors(core):
    table = xr.Dataset({f"p{k}": ("depth", DEPTHS + k) for k in range(300)}, {"depth": DEPTHS})
    many = core.agedepth.with_proxies(table, errors={f"p{k}": k for k in range(300)})
    assert [float(many[f"p{k}_measurement_sd"][0]) for k in range(300)] == list(range(300))
