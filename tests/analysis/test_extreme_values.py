"""Extreme finite floats give an answer or a ValueError, also when kernels check their bounds."""

import warnings
from contextlib import suppress

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import core_of, cube_of

import xr_agedepth as xa

BIGGEST = np.finfo(float).max
EXTREMES = st.lists(
    st.sampled_from([BIGGEST, -BIGGEST, 1e308, -1e308, 9e99, -9e99, 1e19, 5e-324, -1e-310, 0.0]),
    min_size=1,
    max_size=3,
)
AGES = np.arange(0.0, 400, 10)


def spoiled(values, extremes, seed):
    values = np.array(values, float)
    values.flat[np.random.default_rng(seed).choice(values.size, len(extremes))] = extremes
    return values


def survives(step, *arguments):
    """Whether a step gives a result or is refused. An index out of bounds is neither."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        step(*arguments).compute()
    return True


@pytest.mark.parametrize(
    "step",
    [
        xa.summary,
        xa.kde,
        lambda x: xa.kde(x, [-9e99, 0, 1e-300, 9e99], bandwidth=1e-200),
        lambda x: xa.kde(x, bounds=(0, 1e-300)),
        lambda x: xa.kde(x, periods={"p": (0, 100)}),
        lambda x: xa.histogram(x, 70),
        lambda x: xa.probability(x, {"p": (0, 100)}, bins=[-1e308, 1e308], statistic="mean"),
        lambda x: xa.peak(x, (0, 300)),
        lambda x: xa.onset(x, 0.5, (0, 300), sustained=20),
        lambda x: xa.correlate(x, x[::-1, ::-1].values[0, :, 0], method="spearman"),
        lambda x: xa.correlate(x, "p0", lags=[0, 10], test="surrogates", surrogates=20),
        xa.spectrum,
        lambda x: xa.composite(x, dim="proxy"),
        lambda x: xa.pca(x, dim="proxy"),
        lambda x: xa.smooth(x, 50),
        xa.anomaly,
    ],
)
@settings(max_examples=12)
@given(extremes=EXTREMES, seed=st.integers(0, 99), everywhere=st.booleans())
def test_in_a_cube(step, extremes, seed, everywhere):
    values = np.random.default_rng(0).normal(size=(5, 40, 3))
    values = np.resize(extremes, values.shape) if everywhere else spoiled(values, extremes, seed)
    cube = cube_of(values, AGES)
    cube["age"].attrs["units"] = "BP"
    assert survives(step, cube)


@pytest.mark.parametrize(
    "step",
    [
        lambda core, grid: core.agedepth.resample(grid),
        lambda core, grid: core.agedepth.resample(grid, method="mean"),
        lambda core, grid: core.agedepth.resample(method="nearest"),
        lambda core, grid: core.agedepth.accumulation_rate(grid),
        lambda core, grid: core.agedepth.age_at(grid),
        lambda core, grid: core.agedepth.flux(grid, density=1),
        lambda core, grid: core.agedepth.spectrum(),
    ],
)
@settings(max_examples=25)
@given(extremes=EXTREMES, seed=st.integers(0, 99), where=st.integers(0, 3))
def test_in_a_core(step, extremes, seed, where):
    parts = [np.tile(AGES, (3, 1)), AGES / 10, np.sin(AGES), AGES + 5]
    parts[where] = np.sort(spoiled(parts[where], extremes, seed))
    ages, depths, values, grid = parts

    def run():
        return step(core_of(ages, depths, "BP", x=values).agedepth.with_errors({"x": 1}), grid)

    assert survives(run)


def test_the_largest_floats_are_counted_and_ranked():
    column = xr.DataArray([-1e308, -1, 0, 2, 1e308], dims="iteration")
    assert_array_equal(column.agedepth.histogram(7), [1, 0, 0, 3, 0, 0, 1])
    assert_allclose(column.agedepth.summary([0, 0.5, 1])["quantiles"], [-1e308, 0, 1e308])
    with pytest.raises(ValueError, match="code for no data"):
        column.agedepth.kde().compute()


@pytest.mark.parametrize("column", range(4))
def test_a_model_refuses_them(column):
    table = [AGES.copy(), np.sin(AGES), np.ones(40), np.ones(40)]
    table[column][3] = BIGGEST
    with pytest.raises(ValueError, match="too large"):
        xa.fit_trend(*table[:2], age_error=table[2], value_error=table[3])
