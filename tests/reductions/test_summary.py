import warnings

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import cube_of

import xr_agedepth as xa
from xr_agedepth._lazy import chunks

LEVELS = [0, 0.025, 0.3, 0.5, 0.975, 1]


def awkward(seed, iterations):
    """Columns that are smooth, tied, skewed, constant, far from zero, sparse and empty."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(iterations, 9, 2))
    x[:, 1], x[:, 2], x[:, 3] = np.round(x[:, 1]), np.exp(8 * x[:, 2]), 0.1
    x[:, 4], x[:, 5] = np.maximum(x[:, 4], 0), 1e9 + x[:, 5]
    x[1:, 6], x[:, 7] = np.nan, np.nan
    x[:, 8] = np.sort(x[:, 8], axis=0)
    x[rng.random(x.shape) < 0.2] = np.nan
    return x


def assert_numpy_agrees(summary, x, levels=LEVELS):
    summary = summary.compute()
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(summary["quantiles"], np.nanquantile(x, levels, axis=0))
        assert_allclose(summary["mean"], np.nanmean(x, axis=0), rtol=1e-10, atol=1e-14)
        assert_allclose(summary["std"], np.nanstd(x, axis=0, ddof=1), rtol=1e-6, atol=1e-12)
    assert_array_equal(summary["coverage"], (~np.isnan(x)).mean(axis=0))


@given(seed=st.integers(0, 1000), iterations=st.integers(1, 3000))
def test_summary_equals_numpy(seed, iterations):
    x = awkward(seed, iterations)
    assert_numpy_agrees(cube_of(x).agedepth.summary(LEVELS, min_coverage=0), x)


@pytest.mark.parametrize(("iterations", "rows"), [(7, 2), (300, 64), (30_000, 4100)])
def test_streamed_quantiles_are_exact(iterations, rows, monkeypatch):
    monkeypatch.setattr(chunks, "GATHERED", 0)
    monkeypatch.setattr(chunks, "KEPT", 0)
    x = awkward(0, iterations)
    summary = cube_of(x).chunk(iteration=rows, age=4).agedepth.summary(LEVELS, min_coverage=0)
    assert any(name.startswith("collect") for name in summary["mean"].data.dask.layers)
    assert_numpy_agrees(summary, x)


@pytest.mark.parametrize("streamed", [False, True])
def test_infinite_values_rank_last(streamed, monkeypatch):
    monkeypatch.setattr(chunks, "GATHERED", 0 if streamed else 10**6)
    x = np.array([-np.inf, -np.inf, 1, 2, 3, 4, 5, 6, np.inf])[:, None, None]
    summary = cube_of(x).chunk(iteration=4).agedepth.summary([0, 0.2, 0.25, 0.5625, 0.9, 1])
    assert_array_equal(summary["quantiles"][:, 0, 0], [-np.inf, -np.inf, 1, 3.5, np.inf, np.inf])


def test_statistics_are_blank_where_coverage_is_low():
    x = np.ones((10, 3, 1))
    x[5:, 1], x[4:, 2] = np.nan, np.nan
    summary = cube_of(x).agedepth.summary().isel(proxy=0)
    assert_array_equal(summary["coverage"], [1, 0.5, 0.4])
    for name in ("mean", "std", "quantiles"):
        assert_array_equal(
            summary[name].notnull().values.reshape(-1, 3).all(0), [True, True, False]
        )


@pytest.mark.parametrize(
    "change",
    [
        lambda cube: np.log(cube.sel(proxy="clay")),
        lambda cube: cube.sel(proxy="Pb") / cube.sel(proxy="clay"),
        lambda cube: cube.isel(age=2, proxy=0),
        lambda cube: cube.transpose("proxy", "iteration", "age").chunk(iteration=11),
        lambda cube: cube.compute().transpose(),
        lambda cube: xr.concat([cube, 2 * cube], "site"),
        lambda cube: (cube > 20).astype(int),
    ],
)
def test_any_array_with_iterations_reduces(change, no_compute):
    cube = change(xa.tutorial.core(iterations=50).agedepth.resample([100, 700, 900]))
    with no_compute():
        summary = cube.agedepth.summary(LEVELS)
        density, table = cube.agedepth.kde(), cube.agedepth.probability(bins=[1])
        counts = cube.agedepth.histogram(5)
    values = cube.transpose("iteration", ...)
    assert summary["mean"].dims == density.dims[:-1] == table.dims[:-1] == values.dims[1:]
    assert_numpy_agrees(summary, values.values)
    assert_allclose(density.sum("point") * density["value"].diff("point").mean("point"), 1)
    assert_allclose(table[..., 0], (values < 1).mean("iteration"))
    assert_array_equal(counts.sum("bin"), np.full(values.shape[1:], 50))


def test_float32_is_summed_in_double_precision():
    x = np.random.default_rng(0).normal(1000, 1, (5000, 2, 1)).astype("float32")
    assert_numpy_agrees(cube_of(x).agedepth.summary(LEVELS), x.astype(float))


def test_a_core_summarises_its_ages():
    core = xa.tutorial.core(iterations=30)
    summary = core.agedepth.summary(LEVELS)
    assert summary["mean"].attrs["scale"] == "BP"
    assert_numpy_agrees(summary, core["age"].values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.agedepth.summary([2.5, 97.5]), "from 0 to 1"),
        (lambda c: c.agedepth.summary(min_coverage=50), "from 0 to 1"),
        (lambda c: c.isel(iteration=0).agedepth.summary(), "no 'iteration'"),
        (lambda c: c.sel(age=slice(2, 0)).agedepth.summary(), "nothing to reduce"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(cube_of(np.ones((4, 3, 1))))


def test_variables_that_would_be_repeated_many_times_are_not_stacked():
    values = np.ones((3, 50))
    result = xr.Dataset({"a": (("iteration", "age"), values), "b": (("iteration", "site"), values)})
    with pytest.raises(ValueError, match="Pick one"):
        result.agedepth.summary()


def test_streamed_quantiles_are_exact_when_the_sample_is_unlike_the_rest(monkeypatch):
    monkeypatch.setattr(chunks, "GATHERED", 0)
    x = np.random.default_rng(0).normal(size=(6000, 4, 1))
    x[::31, 0], x[::31, 1], x[::31, 2] = 1e6, np.nan, -np.inf
    found = cube_of(x).chunk(iteration=700).agedepth.summary([*LEVELS[1:-1], 0.9, 0.1])
    with np.errstate(invalid="ignore"):
        expected = np.nanquantile(x, found["quantile"], axis=0)
    expected[0, 2] = -np.inf
    np.testing.assert_array_equal(found["quantiles"], expected)
