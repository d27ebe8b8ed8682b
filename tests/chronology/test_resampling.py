from itertools import pairwise

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import core_of, cube_by_interp, interp, random_case, table_of

import xr_agedepth as xa

NAN = np.nan
GRID = np.linspace(-20, 1400, 131)


def values_at(core, ages, **options):
    return core.agedepth.resample(ages, **options).values[0, :, 0]


@given(
    seed=st.integers(0, 10_000),
    iterations=st.integers(1, 20),
    knots=st.integers(2, 150),
    samples=st.integers(5, 300),
    proxies=st.integers(1, 9),
    count=st.integers(1, 200),
)
def test_cube_equals_a_loop_of_interp(seed, iterations, knots, samples, proxies, count):
    ages, depths, at, values, core = random_case(seed, iterations, knots, samples, proxies)
    grid = np.append(np.random.default_rng(seed).uniform(-50, 1500, count), ages[0].mean())
    expected = cube_by_interp(ages, depths, grid, at, values)
    assert_allclose(core.agedepth.resample(grid, max_gap=np.inf).values, expected, atol=1e-8)


def test_clustered_samples_and_ages_are_located():
    at = np.concatenate([np.linspace(0, 1e-3, 200), [50, 100]])
    value = np.random.default_rng(0).normal(size=at.size)
    ages, knots = np.array([[0, 1e-3, 2e-3, 1000]]), np.array([0, 2e-4, 9e-4, 100])
    grid = np.append(np.linspace(0, 3e-3, 300), 900)
    cube = core_of(ages, knots).merge(table_of(at, x=value)).agedepth.resample(grid, max_gap=np.inf)
    assert_allclose(cube, cube_by_interp(ages, knots, grid, at, [value]), atol=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        lambda core: core.transpose(),
        lambda core: core.isel(depth=slice(None, None, -1), sample_depth=slice(None, None, -1)),
        lambda core: core.isel(depth=np.random.default_rng(1).permutation(12)),
        lambda core: core.chunk(iteration=7),
        lambda core: core.chunk(iteration=25, depth=5, sample_depth=9),
        lambda core: core.assign(age=core["age"].astype(">f8")),
        lambda core: core.assign(age=core["age"].drop_attrs()),
    ],
)
def test_layout_changes_nothing(change, no_compute):
    ages, depths, at, values, core = random_case()
    changed = change(core)
    with no_compute():
        cube = changed.agedepth.resample(GRID)
    assert cube.dims == ("iteration", "age", "proxy") and cube.chunks
    assert_allclose(cube, cube_by_interp(ages, depths, GRID, at, values), atol=1e-10)


@pytest.mark.parametrize("units", ["AD", "Year (AD)", None])
@pytest.mark.parametrize("chunked", [False, True])
def test_calendar_years_keep_the_record_the_right_way_up(units, chunked):
    core = core_of([1990, 1980, 1970, 1960], [0, 1, 2, 3], units, x=[0, 1, 2, 3])
    core = core.chunk() if chunked else core
    assert_allclose(values_at(core, [1990, 1965, 1959, 1960, 1991]), [0, 2.5, NAN, 3, NAN])


def test_each_proxy_uses_its_own_measured_depths():
    core = core_of([0, 10, 20, 30], [0, 1, 2, 3], a=[0, NAN, 4, 6], b=[NAN, 1, 3, NAN])
    cube = core.agedepth.resample([0, 10, 15, 25]).values[0]
    assert_allclose(cube, [[0, NAN], [2, 1], [3, 2], [5, NAN]])


def test_curves_may_start_late_end_early_or_be_empty():
    ages = [[NAN, 10, 20, 30], [0, 10, 20, NAN], [NAN] * 4, [0, NAN, 20, 30]]
    cube = core_of(ages, [0, 1, 2, 3], x=[0, 1, 2, 3]).agedepth.resample([0, 5, 10, 20, 25])
    expected = [[NAN, NAN, 1, 2, 2.5], [0, 0.5, 1, 2, NAN], [NAN] * 5, [0, NAN, NAN, 2, 2.5]]
    assert_allclose(cube[..., 0], expected)


def test_the_ages_of_the_end_samples_are_inside_the_record():
    _, _, _, _, core = random_case(iterations=1, knots=30)
    for first, last in np.random.default_rng(0).uniform([10, 60], [40, 80], (30, 2)):
        one = core[["age"]].merge(table_of([first, last], x=[1, 2]))
        assert_allclose(values_at(one, one.agedepth.age_at([first, last]).values[0]), [1, 2])


def test_a_value_never_overshoots_its_samples():
    *_, at, values, core = random_case(samples=300)
    core["p0"] = ("sample_depth", np.maximum(values[0], 0))
    on_samples = core.agedepth.age_at(at[20:-20]).values[0]
    for method in ("linear", "mean"):
        assert core.agedepth.resample(on_samples, proxies="p0", method=method).min() >= 0


def test_nearest_takes_the_closest_sample_in_depth():
    ages, depths, at, values, core = random_case()
    found = np.array([interp(GRID, curve, depths) for curve in ages])
    nearest = np.abs(found[..., None] - at).argmin(axis=-1)
    expected = np.where((found >= at[0]) & (found <= at[-1]), values[:, nearest], NAN)
    cube = core.agedepth.resample(GRID, method="nearest")
    assert_array_equal(cube, np.moveaxis(expected, 0, -1))


@pytest.mark.parametrize(("method", "middle"), [("linear", 0.25), ("nearest", 0)])
def test_max_gap_blanks_between_distant_samples_but_keeps_them(method, middle):
    core = core_of([0, 1, 2, 9, 10], [0.1, 0.2, 0.3, 1.0, 1.1], x=[0, 1, 2, 9, 10])
    found = values_at(core, [0.25, 2, 2.1, 5, 8.9, 9], max_gap=0.1, method=method)
    assert_allclose(found, [middle, 2, NAN, NAN, NAN, 9])


def exact_means(curve, knots, at, value, edges):
    dated = np.union1d(curve, interp(at, knots, curve))
    means = []
    for low, high in pairwise(edges):
        times = np.concatenate([[low], dated[(dated > low) & (dated < high)], [high]])
        means.append(np.trapezoid(interp(interp(times, curve, knots), at, value), times))
    return means / np.diff(edges)


@given(seed=st.integers(0, 10_000), knots=st.integers(2, 60), count=st.integers(2, 80))
def test_mean_is_the_exact_time_average(seed, knots, count):
    ages, depths, at, values, core = random_case(seed, 4, knots, 70, 2)
    rng = np.random.default_rng(seed)
    grid = np.sort(np.append(rng.uniform(0, 1200, count), ages[0].mean()))
    middles = (grid[1:] + grid[:-1]) / 2
    edges = np.concatenate([[2 * grid[0] - middles[0]], middles, [2 * grid[-1] - middles[-1]]])
    expected = np.array([[exact_means(c, depths, at, v, edges) for v in values] for c in ages])
    order = rng.permutation(grid.size)
    cube = core.agedepth.resample(grid[order], method="mean")
    assert_allclose(cube, expected.transpose(0, 2, 1)[:, order], atol=1e-7)
    in_ce = core.agedepth.to_scale("CE").agedepth.resample(1950 - grid[order], method="mean")
    assert_allclose(in_ce, cube, atol=1e-7)


def test_mean_removes_a_cycle_that_point_samples_alias():
    depth = np.linspace(0, 3000, 6001)
    core = core_of([0, 3000], [0, 3000]).merge(table_of(depth, x=np.sin(2 * np.pi * depth / 11)))
    grid = np.arange(100, 2900, 100)
    assert values_at(core, grid).std() > 0.6
    assert values_at(core, grid, method="mean").std() < 0.02


@pytest.mark.parametrize("method", ["linear", "nearest", "mean"])
def test_float32_is_the_rounded_cube(method):
    core = xa.tutorial.core(iterations=20)
    single = core.agedepth.resample(GRID, method=method, dtype="float32")
    assert single.dtype == single.compute().dtype == np.float32
    assert_array_equal(single, core.agedepth.resample(GRID, method=method).astype("float32"))


@pytest.mark.parametrize(("scale", "step"), [("BP", 5), ("ka", 0.005), ("CE", 5)])
def test_default_ages_are_round_and_suit_the_sampling(scale, step, no_compute):
    core = xa.tutorial.core(iterations=50, samples=250).agedepth.to_scale(scale)
    with no_compute():
        cube = core.agedepth.resample()
    assert_allclose(np.diff(cube["age"]), step)
    assert_array_equal(cube["age"], np.round(cube["age"], 3))
    assert cube.notnull().mean() > 0.95 and cube.sizes["age"] > 380


def test_the_band_holds_the_true_signal_at_95_percent_of_ages():
    grid, hits = np.arange(100, 1850, 25), []
    for seed in range(25):
        core = xa.tutorial.core(iterations=400, seed=seed)
        low, high = (
            core.agedepth.resample(grid).agedepth.summary([0.025, 0.975])["quantiles"].values
        )
        truth = core["true_signal"].interp(true_time=grid).values
        hits.append((low <= truth) & (truth <= high))
    assert 0.92 < np.mean(hits) < 0.985


def test_the_cube_is_labelled_and_the_core_is_untouched():
    core = xa.tutorial.core(iterations=5).agedepth.to_scale("CE")
    before = core.copy(deep=True)
    cube = core.agedepth.resample([1000], proxies=["d18O", "Pb"], seed=7)
    assert cube["proxy"].values.tolist() == ["d18O", "Pb"]
    assert cube["proxy_units"].values.tolist() == ["‰", "µg/g"]
    assert cube["age"].attrs["scale"] == "CE" and "units" not in cube.attrs
    assert '"seed": 7' in cube.attrs["history"]
    xr.testing.assert_identical(core, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.agedepth.resample([1e5, 2e5]), "outside the core"),
        (lambda c: c.agedepth.resample([100, NAN]), "NaN or infinite"),
        (lambda c: c.agedepth.resample([]), "list of numbers"),
        (lambda c: c.agedepth.resample([100], method="cubic"), "'linear'"),
        (lambda c: c.agedepth.resample([100], method="mean"), "two or more ages"),
        (lambda c: c.agedepth.resample([100], dtype=int), "float32"),
        (lambda c: c.agedepth.resample([100], max_gap=-1), "max_gap"),
        (lambda c: c.agedepth.resample([100], proxies="p00"), "Did you mean 'p0'"),
        (lambda c: c[["age"]].agedepth.resample([100]), "with_proxies"),
        (lambda c: c.rename(iteration="member").agedepth.resample([100]), "dimensions"),
        (lambda c: c.drop_vars("depth").agedepth.resample([100]), "no depths"),
        (lambda c: c.isel(iteration=[]).agedepth.resample([100]), "at least one iteration"),
        (lambda c: c.assign(p0=c["p0"] / 0).agedepth.resample([100]), "infinite"),
        (lambda c: c.assign(age=c["age"] / 0).agedepth.resample([100]), "infinite"),
        (lambda c: c.assign_coords(depth=c["depth"] + 500).agedepth.resample([100]), "No sample"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, KeyError), match=message):
        call(random_case()[-1]).compute()
