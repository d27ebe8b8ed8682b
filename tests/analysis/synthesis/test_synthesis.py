import weakref
from string import ascii_letters

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from analysis_cases import ar1, cube_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from xr_agedepth.analysis.synthesis import composite_sums


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sites_of(values):
    names = list(ascii_letters)[: np.shape(values)[1]]
    return cube_of(values, dims=("iteration", "site", "age"), site=names)


def test_a_composite_of_whole_records_is_their_weighted_mean(rng):
    values = 5 + 3 * ar1(rng, (4, 3, 50))
    weights = pd.Series({"c": 3, "a": 1, "b": 2})
    found = sites_of(values).agedepth.composite(signs={"b": -1}, weights=weights)
    flipped = stats.zscore(values, axis=-1) * np.array([[1], [-1], [1]])
    np.testing.assert_allclose(found["composite"], np.average(flipped, 1, [1, 2, 3]), atol=1e-12)
    assert (found["count"] == 3).all()
    plain = sites_of(values).agedepth.composite(standardise=False)["composite"]
    np.testing.assert_allclose(plain, values.mean(axis=1))


def ragged(values):
    values = values.copy()
    values[:, 1, :70] = values[:, 2, 120:] = values[:, 3, 40:90] = np.nan
    values[:, 0, 150:] = np.nan
    return values


def test_without_alignment_it_is_the_mean_of_the_records_present(rng):
    values = ragged(ar1(rng, (2, 4, 200)))
    found = sites_of(values).agedepth.composite(align=False)
    z = stats.zscore(values, axis=-1, nan_policy="omit")
    np.testing.assert_allclose(found["composite"], np.nanmean(z, axis=1), atol=1e-12)
    np.testing.assert_array_equal(found["count"], np.isfinite(values).sum(axis=1))


@pytest.mark.parametrize("unit", [1, 1e-18])
def test_records_with_their_own_offsets_give_back_the_shared_curve(rng, unit):
    shared = ar1(rng, (3, 1, 200))
    values = ragged(shared + np.array([[0], [30], [-20], [7]]))
    found = sites_of(unit * values).agedepth.composite(standardise=False, weights=[1, 2, 3, 4])
    assert np.ptp(found["composite"].values / unit - shared[:, 0], axis=1).max() < 1e-9


def test_offsets_are_those_of_least_squares(rng):
    values, weights = ragged(ar1(rng, (1, 4, 200)))[0], np.array([1.0, 2, 3, 4])
    site, age = np.nonzero(np.isfinite(values))
    design = np.hstack([np.eye(200)[age], np.eye(4)[site]]) * np.sqrt(weights[site, None])
    expected = np.linalg.lstsq(design, values[site, age] * np.sqrt(weights[site]))[0][:200]
    options = {"standardise": False, "reference": None, "min_values": 5}
    totals, (runs,) = composite_sums.sum_records(values, weights, **options)
    weight = weights @ np.isfinite(values)
    curve = totals[0] / weight
    composite_sums._remove_offsets(curve, runs, weight)
    assert np.ptp(curve - expected) < 1e-9


def test_records_that_enter_and_leave_make_no_steps():
    cube = sites_of(ragged(np.tile(np.linspace(0, 1, 200), (1, 4, 1))))
    rises = cube.agedepth.composite()["composite"].diff("age").values
    assert rises.min() > 0
    assert rises.max() < 1.6 * np.median(rises)
    plain = cube.agedepth.composite(align=False)["composite"].diff("age").values
    assert abs(plain).max() > 20 * np.median(plain)


@pytest.mark.filterwarnings("error")
def test_useless_records_are_left_out_and_counted(rng):
    values = ar1(rng, (2, 5, 40))
    values[:, 0, 30:] = values[:, 2] = values[:, 3, 2:] = values[1, 0] = np.nan
    values[:, 1] = 7
    found = sites_of(values).agedepth.composite(weights=[1, 1, 1, 1, 0]).compute()
    np.testing.assert_allclose(found["composite"][0], stats.zscore(values[0, 0], nan_policy="omit"))
    np.testing.assert_array_equal(found["count"], [[1] * 30 + [0] * 10, [0] * 40])
    assert found["composite"][1].isnull().all()


@given(st.integers(0, 10**6), st.floats(0, 0.9))
def test_a_composite_has_a_value_wherever_a_record_has_and_flips_with_them(seed, missing):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((2, 5, 30)) < missing, np.nan, rng.normal(size=(2, 5, 30)))
    found = sites_of(values).agedepth.composite().compute()
    flipped = sites_of(values[:, ::-1]).agedepth.composite(signs=[-1] * 5)["composite"]
    np.testing.assert_array_equal(np.isfinite(found["composite"]), found["count"] > 0)
    np.testing.assert_allclose(flipped, -found["composite"], atol=1e-7)


def test_a_reference_window_sets_the_zero_and_the_scale(rng):
    values = ar1(rng, (2, 3, 60))
    values[:, 2, :30] = np.nan
    found = sites_of(values).agedepth.composite(reference=(19, 0))
    base = values[:, :2, :20]
    z = (values[:, :2] - base.mean(-1, keepdims=True)) / base.std(-1, keepdims=True)
    np.testing.assert_allclose(found["composite"], z.mean(axis=1), atol=1e-12)


def test_a_composite_never_holds_many_records_at_once(rng):
    alive = weakref.WeakValueDictionary()
    most = []

    def record(block_id=None):
        alive[block_id] = values = np.random.default_rng(block_id).normal(size=(3, 1, 30))
        most.append(len(alive))
        return values

    data = da.map_blocks(record, chunks=((3,), (1,) * 70, (30,)), meta=np.empty((0, 0, 0)))
    cube = xr.DataArray(data, {"age": np.arange(30)}, ("iteration", "site", "age"))
    weights = rng.random(70)
    found = cube.agedepth.composite(weights=weights)["composite"].compute(scheduler="synchronous")
    assert max(most) < 5
    np.testing.assert_allclose(found, np.average(stats.zscore(cube.values, -1), 1, weights))


@pytest.mark.parametrize(("standardise", "sites"), [(True, 6), (False, 6), (True, 40)])
def test_pca_equals_the_singular_value_decomposition(rng, standardise, sites):
    values = ar1(rng, (5, sites, 80)) * np.arange(1, sites + 1)[:, None] + 9
    found = sites_of(values).agedepth.pca(modes=4, standardise=standardise).compute()
    for i, matrix in enumerate(values):
        z = stats.zscore(matrix.T) if standardise else matrix.T - matrix.mean(axis=1)
        u, s, v = np.linalg.svd(z, full_matrices=False)
        sign = np.sign(np.sum(found["loadings"][i].values.T * v[:4].T, axis=0))
        np.testing.assert_allclose(found["loadings"][i].T, v[:4].T * sign, atol=1e-9)
        np.testing.assert_allclose(found["scores"][i].T, (u * s)[:, :4] * sign, atol=1e-9)
        np.testing.assert_allclose(found["variance_explained"][i], (s**2 / np.sum(s**2))[:4])


@pytest.mark.parametrize("pattern", [[1, 1, -1, 1], [1, -1, 1, -1]])
def test_a_shared_mode_is_recovered_with_one_sign_despite_short_records(rng, pattern):
    mode = np.sin(np.arange(200) / 4)
    values = ragged(np.outer(pattern, mode) + 0.2 * rng.normal(size=(250, 4, 200)))
    first = sites_of(values).agedepth.pca().sel(mode=1).compute()
    sign = np.sign(first["loadings"][0, 0].item())
    np.testing.assert_allclose(sign * first["loadings"], [np.array(pattern) / 2] * 250, atol=0.03)
    assert (stats.pearsonr(sign * first["scores"], [mode], axis=1).statistic > 0.97).all()
    assert first["variance_explained"].mean() == pytest.approx(0.25 + 0.75 * 0.5 / 0.54, abs=0.01)


def test_with_gaps_pairs_are_correlated_over_the_ages_they_share(rng):
    values = ragged(ar1(rng, (1, 4, 200), 0.3) + ar1(rng, 200, 0.3))
    found = sites_of(values).agedepth.pca().squeeze("iteration").compute()
    variances, vectors = np.linalg.eigh(pd.DataFrame(values[0].T).corr())
    np.testing.assert_allclose(found["variance_explained"], variances[::-1] / 4)
    np.testing.assert_allclose(abs(found["loadings"].T), abs(vectors[:, ::-1]))
    z, v = stats.zscore(values[0], axis=1, nan_policy="omit"), found["loadings"].values.T[:, :1]
    fitted = np.nansum(v * z, axis=0) / np.sum(v**2 * np.isfinite(z), axis=0)
    np.testing.assert_allclose(found["scores"].sel(mode=1), fitted)


@pytest.mark.filterwarnings("error")
def test_pca_leaves_out_constant_and_empty_records(rng):
    values = ar1(rng, (2, 4, 50))
    values[:, 2], values[:, 3], values[1, 1] = 1, np.nan, np.nan
    found = sites_of(values).agedepth.pca().compute()
    alone = sites_of(values[:1, :2]).agedepth.pca().compute()
    xr.testing.assert_allclose(abs(found["scores"][:1, :2]), abs(alone["scores"]))
    assert found["loadings"][0, :, 2:].isnull().all()
    assert found["variance_explained"][0, 2:].isnull().all()
    assert found["scores"][1].isnull().all()
    np.testing.assert_array_equal(found["count"][:, 0], [2, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.agedepth.composite("core"), "stack_sites"),
        (lambda c: c.agedepth.composite(signs={"z": -1}), "has \\['z'\\]"),
        (lambda c: c.agedepth.composite(signs=[1, 2]), "1 or -1"),
        (lambda c: c.agedepth.composite(weights={"a": 1}), "lacks \\['b'\\]"),
        (lambda c: c.agedepth.composite(weights=[1, -1]), "zero or more"),
        (lambda c: c.agedepth.composite(weights=[1]), "each of the 2"),
        (lambda c: c.agedepth.composite(standardise=False), "different units"),
        (lambda c: c.agedepth.pca(modes=3), "2 records"),
        (lambda c: c.agedepth.pca(window=(0, 3)), "4 ages"),
    ],
)
def test_bad_input_is_explained(call, message):
    cube = sites_of(np.ones((1, 2, 20))).assign_coords(proxy_units=("site", ["K", "mm"]))
    with pytest.raises(ValueError, match=message):
        call(cube)
