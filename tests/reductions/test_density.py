import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import cube_of
from scipy import stats

from xr_agedepth._lazy import chunks


def column(x, **options):
    density = cube_of(np.reshape(x, (-1, 1, 1))).agedepth.kde(**options).compute()[0, 0]
    return density["value"].values, density.values


def mass(density):
    return (
        density.sum("point", skipna=False) * density["value"].diff("point").mean("point")
    ).values


def assert_close_to_peak(found, expected, share=0.01):
    assert np.abs(found - expected).max() < share * expected.max()


@given(
    seed=st.integers(0, 1000),
    size=st.integers(2, 2000),
    rule=st.sampled_from(["scott", "silverman"]),
    shape=st.sampled_from([lambda x: x, np.round, np.sign, lambda x: np.exp(x / 3)]),
)
def test_density_equals_scipy(seed, size, rule, shape):
    x = shape(np.append(np.random.default_rng(seed).normal(size=size), [-1, 1])) - 50
    value, density = column(x, bandwidth=rule)
    assert_close_to_peak(density, stats.gaussian_kde(x, rule)(value))


def test_bandwidths_are_scipys_at_each_age():
    x = np.random.default_rng(0).normal(size=(300, 4, 2)) * np.arange(1, 5)[:, None]
    x[:100, 0] = np.nan
    density = cube_of(x).agedepth.kde()
    assert density["value"].dims == ("proxy", "point")
    for a, p in np.ndindex(4, 2):
        kde = stats.gaussian_kde(x[~np.isnan(x[:, a, p]), a, p])
        assert_allclose(density["bandwidth"][a, p], np.sqrt(kde.covariance[0, 0]))


@pytest.mark.parametrize("level", [0.0, -3.0, 0.1, 1e9])
@pytest.mark.parametrize("spread", [0, 1e-15, 1e-9, 1])
@pytest.mark.parametrize("bandwidth", ["scott", 1e-7])
def test_every_slice_has_mass_one_or_none(level, spread, bandwidth):
    x = level + spread * np.random.default_rng(0).random((200, 5, 1))
    x[:, 1], x[1:, 2], x[:, 3] = level, np.nan, np.nan
    x[:, 4] = level + 1e-6 * (x[:, 4] - level)
    density = cube_of(x).agedepth.kde(min_coverage=0, bandwidth=bandwidth).compute()
    assert_allclose(mass(density)[:, 0], [1, 1, 1, np.nan, 1], rtol=1e-6)
    assert density.min() >= 0


def test_mass_is_reflected_at_zero_unless_a_value_is_negative():
    x = np.random.default_rng(0).exponential(size=(2000, 2, 2))
    x[0, 1, 1] = -0.01
    density = cube_of(x).agedepth.kde().compute()[0]
    for p, mirror in enumerate([1, 0]):
        value, kde = density["value"][p].values, stats.gaussian_kde(x[:, 0, p])
        assert (value.min() > 0) == mirror
        assert_close_to_peak(density[p].values, kde(value) + mirror * kde(-value))
    assert column(x[:, 0, 0], bounds=(None, None))[0].min() < 0


@pytest.mark.parametrize("bandwidth", [0.05, 0.6, 1e6])
def test_mass_is_reflected_between_two_bounds(bandwidth):
    x = np.random.default_rng(0).uniform(-0.05, 1.1, 500)
    value, density = column(x, bounds=(0, 1), bandwidth=bandwidth)
    images = np.concatenate([sign * x + 2 * k for sign in (1, -1) for k in range(-25, 26)])
    expected = stats.norm.pdf(value[:, None], images, min(bandwidth, 5)).sum(axis=1) / x.size
    assert_close_to_peak(density, expected)


def test_a_constant_on_a_bound_keeps_its_mass():
    for level in (0, 100):
        assert_allclose(mass(cube_of(np.full((5, 1, 1), level)).agedepth.kde(bounds=(0, 100))), 1)


@pytest.mark.parametrize(
    "grid", [np.linspace(0, 1, 50), np.linspace(3, -3, 200), np.geomspace(0.1, 3, 200)]
)
def test_a_given_grid_is_not_renormalised(grid):
    x = np.append(np.random.default_rng(0).normal(size=1000), 1e7)
    value, density = column(x, values=grid, bandwidth=0.2)
    assert_allclose(value, grid)
    assert_close_to_peak(density, stats.norm.pdf(grid[:, None], x, 0.2).mean(axis=1))


def test_a_density_can_reuse_the_grids_of_another():
    cube = cube_of(np.random.default_rng(0).normal(size=(200, 3, 2)) * [1, 100])
    first = cube.agedepth.kde().compute()
    assert_allclose(cube[..., ::-1].agedepth.kde(first["value"]), first[:, ::-1], atol=1e-6)


def test_periods_pool_their_draws_weighted_by_time():
    ages = np.array([0, 1, 2, 6, 10, 11.0])
    x = np.random.default_rng(0).normal(size=(400, 6, 2)) - ages[:, None]
    x[:50, 1] = np.nan
    density = cube_of(x, ages).agedepth.kde(periods={"a": (0, 10), "b": (12, 6)}, points=512)
    assert density.dims == ("period", "proxy", "point")
    for name, held, widths in [("a", [0, 1, 2, 3], [1, 1, 2.5, 4]), ("b", [3, 4, 5], [4, 2.5, 1])]:
        draws, own = x[:, held, 1], density.sel(period=name, proxy="p1").compute()
        known = ~np.isnan(draws)
        kde = stats.gaussian_kde(draws[known], weights=(known * widths)[known])
        assert_allclose(own["bandwidth"], np.sqrt(kde.covariance[0, 0]))
        assert_close_to_peak(own.values, kde(own["value"].values))


@pytest.mark.parametrize("periods", [None, {"a": (0, 3), "b": (2, 9)}])
def test_streaming_changes_nothing(periods, monkeypatch):
    cube = cube_of(np.random.default_rng(0).gamma(2, size=(500, 5, 2)))
    whole = cube.agedepth.kde(periods=periods).compute()
    monkeypatch.setattr(chunks, "GATHERED", 0)
    monkeypatch.setattr(chunks, "KEPT", 0)
    streamed = cube.chunk(iteration=90, age=2).agedepth.kde(periods=periods).compute()
    assert_allclose(streamed, whole, atol=1e-10)
    assert_allclose(streamed["value"], whole["value"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": 0}, "positive number"),
        ({"bandwidth": "isj"}, "'scott'"),
        ({"bounds": (1, 0)}, "low, high"),
        ({"points": 1}, "points"),
        ({"values": [1, 1]}, "different numbers"),
        ({}, "infinite values"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        column([1, 2, -np.inf], **options)
