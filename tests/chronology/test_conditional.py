import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from analysis_cases import ar1, core_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rough_records import chronologies, signal
from scipy import stats

import xr_agedepth as xa
from xr_agedepth.chronology import kernels
from xr_agedepth.chronology.conditional import process
from xr_agedepth.chronology.conditional.fitting import Settings
from xr_agedepth.chronology.proxies import records


def dated(depth, iterations=400, **proxies):
    """A core whose ages are its depths."""
    ends = [min(depth) - 1.0, max(depth) + 1.0]
    core = core_of(np.tile(ends, (iterations, 1)), ends)
    columns = {
        k: ("sample_depth", *(v if isinstance(v, tuple) else [v])) for k, v in proxies.items()
    }
    return core.assign(columns).assign_coords(sample_depth=depth)


def drawn(core, ages, **options):
    return core.agedepth.resample(ages, method="conditional", **options)


def matern(a, b, smooth, rate, sd):
    lags = rate * abs(a[:, None] - b)
    return sd**2 * (1 + smooth * lags) * np.exp(-lags)


@pytest.fixture(scope="module")
def lake():
    rng = np.random.default_rng(0)
    core, _ = chronologies(rng, iterations=30)
    depth = np.sort(rng.uniform(0, 100, 70))
    table = pd.DataFrame({"depth": depth, "a": ar1(rng, 70), "b": np.exp(ar1(rng, 70))})
    table.loc[[3, 40], "b"] = np.nan
    core = core.assign_coords(iteration=np.arange(30))
    return core.agedepth.with_proxies(table, errors={"a": 0.2})


@pytest.mark.parametrize("smooth", [0, 1])
def test_the_filter_gives_the_likelihood_of_the_dense_model(smooth):
    rng = np.random.default_rng(1)
    depth, values = np.cumsum(rng.uniform(0.1, 2, 37)), rng.normal(size=37)
    variances, chosen = rng.uniform(0, 0.1, 37), rng.uniform(0.05, 0.5, (70, 3))
    found = np.empty((70, 3))
    kernels.likelihoods(
        np.diff(depth, prepend=-1e9), values, variances, float(smooth), chosen, found
    )
    for (rate, sd, nugget), (log, level, level_sd) in zip(chosen, found, strict=True):
        covariance = matern(depth, depth, smooth, rate, sd) + np.diag(variances + nugget**2)
        weights = np.linalg.solve(covariance, np.ones(37))
        mean = weights @ values / weights.sum()
        density = stats.multivariate_normal.logpdf(values - mean, cov=covariance)
        expected = density + (37 * np.log(2 * np.pi) - np.log(weights.sum())) / 2
        assert_allclose([log, level, level_sd], [expected, mean, weights.sum() ** -0.5], 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("smooth", "rate", "nugget", "error", "count"),
    [
        (0, 0.5, 1e-4, 0, 7),
        (0, 0.01, 0.3, 0.2, 8),
        (1, 0.8, 0.2, 0.3, 13),
        (1, 0.02, 1e-4, 0.5, 16),
    ],
)
def test_draws_have_the_mean_and_covariance_of_kriging(
    monkeypatch, smooth, rate, nugget, error, count
):
    rng = np.random.default_rng(2)
    depth, values = np.cumsum(rng.uniform(0.5, 2, count)), np.sin(np.arange(count) * 0.9) - 0.1
    fixed = Settings(*np.array([smooth, rate, 1.0, nugget, 0.3])[:, None])
    monkeypatch.setattr(process, "draw_settings", lambda *_: fixed)
    monkeypatch.setattr(process, "_MOST_SIDE", 1)
    monkeypatch.setattr("xr_agedepth.chronology.conditional.warping._FEWEST", 99)
    core = dated(depth, 20_000, x=values).agedepth.with_errors({"x": error})
    at = np.append(depth[:-1, None] + np.diff(depth)[:, None] * [0, 0.25, 0.5], depth[-1])
    draws = drawn(core, at).to_numpy()[..., 0]

    scale = max(values.std(ddof=1), error)
    level, rate = np.median(values) + 0.3 * scale, rate / np.median(np.diff(depth))

    def covariance(a, b):
        return matern(a, b, smooth, rate, scale) + (nugget * scale) ** 2 * (a[:, None] == b)

    weights = np.linalg.solve(
        covariance(depth, depth) + error**2 * np.eye(count), covariance(depth, at)
    )
    expected = covariance(at, at) - covariance(at, depth) @ weights
    sd = np.sqrt(expected.diagonal().max())
    assert_allclose(draws.mean(axis=0), level + (values - level) @ weights, atol=0.05 * sd)
    assert_allclose(np.cov(draws.T), expected, atol=0.06 * sd**2)


@pytest.mark.parametrize("kind", ["red 30", "1/f", "skewed"])
def test_the_band_holds_a_rough_signal_where_the_linear_one_does_not(kind):
    rng, depth, years = np.random.default_rng(3), np.arange(0, 2000, 50), np.arange(3, 1950, 13)
    shares = []
    for _ in range(12):
        truth = signal(kind, 2000, rng)
        core = dated(depth, x=truth[depth] + rng.normal(0, 0.1, 40))
        core = core.agedepth.with_errors({"x": 0.1})
        cubes = [core.agedepth.resample(years, method=m) for m in ("linear", "conditional")]
        low, high = np.quantile([cube.to_numpy()[..., 0] for cube in cubes], [0.025, 0.975], axis=1)
        shares.append(((low <= truth[years]) & (truth[years] <= high)).mean(axis=1))
    linear, conditional = np.mean(shares, axis=0)
    assert linear < 0.7 and 0.9 < conditional < 0.99


@pytest.mark.parametrize("correlation", [-0.9, 0, 0.9])
def test_proxies_vary_together_as_their_samples_do(correlation):
    first, other = ar1(np.random.default_rng(4), (2, 600), 0.7)
    second = correlation * first + np.sqrt(1 - correlation**2) * other
    second[::50] = np.nan
    cube = drawn(dated(np.arange(600.0), a=first, b=second), np.arange(5.5, 595, 10)).compute()
    found = xr.corr(cube.sel(proxy="a"), cube.sel(proxy="b"), "iteration")
    assert float(found.mean()) == pytest.approx(correlation, abs=0.15)


def test_errors_are_not_shared_between_proxies_nor_draws_between_cores():
    depth, values = np.arange(60.0), 10 * ar1(np.random.default_rng(5), 60)
    core = dated(depth, 2000, a=values, b=values).agedepth.with_errors({"a": 0.1, "b": 0.1})
    a, b = drawn(core, [20.0, 20.5]).to_numpy().T
    assert a[0].std() == pytest.approx(0.1, rel=0.1)
    assert abs(np.corrcoef(a[0], b[0])[0, 1]) < 0.3 and np.corrcoef(a[1], b[1])[0, 1] > 0.95
    other = drawn(core.assign(age=core["age"] + 1), [21.5], proxies="a").to_numpy().ravel()
    assert abs(np.corrcoef(a[1], other)[0, 1]) < 0.1


def test_a_draw_depends_on_the_seed_alone(lake, no_compute):
    grid = np.arange(0, 2000, 7.0)
    with no_compute():
        cube = drawn(lake, grid)
    whole = cube.compute()
    some = np.random.default_rng(6).permutation(grid.size)[:9]
    assert_array_equal(drawn(lake, grid[some]), whole.isel(age=some))
    assert_array_equal(drawn(lake, grid[::-1]), whole[:, ::-1])
    assert_array_equal(drawn(lake, grid, proxies="b"), whole.sel(proxy=["b"]))
    assert_array_equal(drawn(lake.drop_vars("a"), grid), whole.sel(proxy=["b"]))
    assert_array_equal(drawn(lake.isel(iteration=[17, 4]), grid), whole[[17, 4]])
    assert_array_equal(drawn(lake.chunk(iteration=7, depth=5), grid), whole)
    assert_array_equal(cube.chunk(iteration=11, age=50, proxy=1).compute(scheduler="sync"), whole)
    assert_allclose(drawn(lake.agedepth.to_scale("CE"), 1950 - grid), whole, atol=1e-5)
    assert_allclose(drawn(lake, grid, dtype="float32"), whole, rtol=1e-6)
    assert float(abs(drawn(lake, grid, seed=1) - whole).mean()) > 0.05


def test_it_is_blank_exactly_where_the_line_is(lake):
    core = lake.agedepth.with_hiatus(40).agedepth.with_slump(60, 66)
    grid = np.arange(-100, 2100, 3.0)
    linear = core.agedepth.resample(grid, max_gap=4)
    assert 0.1 < float(linear.isnull().mean()) < 0.9
    assert_array_equal(drawn(core, grid, max_gap=4).isnull(), linear.isnull())


def test_nothing_is_blended_across_a_hiatus():
    depth = np.arange(100.0)
    values = np.where(depth < 50, -5, 5) + np.random.default_rng(7).normal(size=100)
    core = core_of(np.tile(depth, (400, 1)), depth, x=values)
    core = core.agedepth.with_errors({"x": 1}).agedepth.with_hiatus(49.5)
    assert_allclose(drawn(core, [49, 50]).mean("iteration")[:, 0], [-5, 5], atol=0.7)


@settings(max_examples=25)
@given(
    st.lists(st.one_of(st.sampled_from([0, 100]), st.floats(0, 100)), min_size=1, max_size=30),
    st.sampled_from([0, 1e-3, 5]),
    st.sampled_from(["%", "mg/kg"]),
)
def test_values_keep_their_limits_and_pass_through_exact_samples(values, error, units):
    depth = np.cumsum(np.random.default_rng(8).lognormal(0, 1, len(values)))
    core = dated(depth, 40, x=(np.array(values, float), {"units": units}))
    core = core.agedepth.with_errors({"x": error})
    grid = np.append(depth, np.linspace(depth[0], depth[-1], 50))
    draws = drawn(core, grid, max_gap=np.inf).to_numpy()[..., 0]
    assert (draws >= 0).all() and (draws <= (100 if units == "%" else 1e9)).all()
    if not error:
        assert_allclose(draws[:, : depth.size], np.tile(values, (40, 1)), atol=1e-3)


def test_a_positive_proxy_has_a_logarithm():
    values = abs(ar1(np.random.default_rng(9), 50, 0.3))
    assert float(drawn(dated(np.arange(50.0), x=values), np.arange(0, 49, 0.3)).min()) > 0


def test_a_long_record_is_drawn_in_parts_that_agree():
    values = ar1(np.random.default_rng(10), 50_000)
    core, grid = dated(np.arange(50_000.0), 200, x=values), np.arange(0.5, 49_999, 250)
    whole = drawn(core, grid).to_numpy()
    assert_array_equal(drawn(core, grid[130:133]), whole[:, 130:133])
    # Midway between two samples of red noise, the variance is (1 - phi) / (1 + phi).
    assert whole.var(axis=0).mean() == pytest.approx(0.1 / 1.9, rel=0.25)


def test_slices_that_touch_leave_less_unknown():
    means = signal("red 100", 6000, np.random.default_rng(11)).reshape(-1, 30).mean(axis=1)
    top = np.arange(200.0)
    table = pd.DataFrame({"top": top, "bottom": top + 1, "x": means})
    bare = dated(top + 0.5)[["age"]]
    sliced = bare.agedepth.with_proxies(table)
    points = bare.agedepth.with_proxies(pd.DataFrame({"depth": top + 0.5, "x": means}))
    thick, thin = (float(drawn(c, top[1:]).std("iteration").mean()) for c in (sliced, points))
    assert thick < 0.85 * thin


def test_thickness_follows_its_own_proxies(tmp_path):
    path, bare = tmp_path / "table.csv", dated([0, 100.0], 3)[["age"]]
    path.write_text("Depth (m),x\n0.1-0.12,1\n0.5-0.54,2\n0.9,3\n")
    for source in (path, xa.read_proxies(path)):
        core = bare.agedepth.with_proxies(source)
        core = core.agedepth.with_proxies({"depth": [11, 70], "y": [1, 2]}, thickness=0.5)
        core = core.agedepth.with_proxies({"depth": [11, 52], "z": [1, 2]})
        core.agedepth.save(tmp_path / "core.nc")
        x, y, z = records(xa.open_ensemble(tmp_path / "core.nc"), ["x", "y", "z"])
        assert_allclose(x.thickness, [2, 4, 0])
        assert y.thickness.tolist() == [0.5, 0.5] and z.thickness is None


def test_fluxes_and_stacks_take_it(lake):
    grid, options = [300, 900], {"method": "conditional", "proxies": "b"}
    flux = lake.agedepth.flux(grid, density=0.5, **options)
    rate = lake.agedepth.accumulation_rate(grid)
    assert_allclose(flux, drawn(lake, grid, proxies="b") * rate * 0.5)
    cores = {"one": dated(np.arange(40.0), a=ar1(np.random.default_rng(12), 40)), "two": lake}
    stack = xa.stack_sites(cores, [10.5], method="conditional").sel(site="one")
    with dask.config.set(scheduler="sync"):
        assert stack.sel(proxy="a").std() > 0.05 and stack.sel(proxy="b").isnull().all()
