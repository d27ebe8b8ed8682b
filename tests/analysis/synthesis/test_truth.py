"""Draws of the shared signal and of the true records' modes, against simulated truths."""

import numpy as np
import pytest
import xarray as xr
from analysis_cases import ar1, cube_of
from hypothesis import given, settings
from hypothesis import strategies as st
from rough_records import chronologies
from site_cases import held, network, standardised_truth, true_pca

from xr_agedepth.analysis.synthesis.bands import Bands
from xr_agedepth.analysis.synthesis.blurring import Blurred, describe

DIMS = ("iteration", "site", "age")


def exact(records, iterations=200, ages=None):
    """Records with no age errors."""
    return cube_of(np.broadcast_to(records, (iterations, *records.shape)), ages, dims=DIMS)


@pytest.fixture(scope="module")
def stack():
    return network(np.random.default_rng(0), sites=4, iterations=30, ragged=True)[0]


@pytest.mark.parametrize("case", [{}, {"age_error": 5}, {"sites": 10, "ragged": True}])
def test_the_signal_holds_the_truth_and_the_composite_does_not(case):
    rng, shares = np.random.default_rng(1), []
    for _ in range(6):
        stack, common, records = network(rng, **case)
        found = stack.agedepth.composite().compute()
        truth = standardised_truth(stack, common, records)
        shares.append([held(found[name], truth) for name in ("signal", "composite")])
    signal, composite = np.mean(shares, axis=0)
    assert 0.9 <= signal <= 0.99
    assert composite < 0.7


def test_the_true_mode_is_held_and_its_variance_is_not_diluted():
    rng, rows = np.random.default_rng(2), []
    for _ in range(8):
        stack, _, records = network(rng)
        found = stack.agedepth.pca(modes=1).squeeze("mode").compute()
        scores, loadings, (share,) = true_pca(records, 1)
        rows.append(
            [held(found["scores_true"], scores[0]), held(found["loadings_true"], loadings[0])]
            + [found[f"variance_explained{end}"].median() / share for end in ("_true", "")]
        )
    scores, loadings, corrected, diluted = np.mean(rows, axis=0)
    assert 0.9 <= scores <= 0.99
    assert loadings >= 0.9
    assert corrected == pytest.approx(1, abs=0.12)
    assert diluted < 0.8


def test_with_exact_ages_the_signal_is_close_to_the_exact_normal_posterior():
    rng, lags = np.random.default_rng(3), abs(np.arange(400) - np.arange(400)[:, None])
    records = ar1(rng, 400, 0.9) + ar1(rng, (6, 400), 0.7)
    prior, noise = 0.9**lags, 0.7**lags / 6
    gain = prior @ np.linalg.inv(prior + noise)
    deviation = np.sqrt(np.diag(prior - gain @ prior).mean())
    draws = exact(records).agedepth.composite(standardise=False)["signal"].values
    assert np.std(draws.mean(axis=0) - gain @ records.mean(axis=0)) < 0.4 * deviation
    assert draws.std(axis=0).mean() == pytest.approx(deviation, rel=0.2)


@pytest.mark.parametrize("age_error", [15, 80])
def test_the_size_of_age_errors_is_read_from_the_cube(age_error):
    rng = np.random.default_rng(4)
    values = network(rng, age_error=age_error)[0].transpose("site", ...).values
    options = {"standardise": True, "reference": None, "min_values": 5}
    found = Blurred.unpacked(describe(values, positions=np.arange(90.0), **options), Bands.of(90))
    actual = chronologies(rng, age_error=age_error)[0]["age"].std("iteration").mean()
    assert 20 * found.age_error.mean() == pytest.approx(actual, rel=0.25)


def test_unrelated_records_share_little():
    records = ar1(np.random.default_rng(5), (10, 300), 0.8)
    found = exact(records).agedepth.composite().compute()
    assert held(found["signal"], np.zeros(300)) > 0.99
    assert found["signal"].mean("iteration").std() < 0.5 * found["composite"][0].std()


def test_the_band_is_wider_where_records_are_few():
    rng = np.random.default_rng(6)
    records = ar1(rng, 200) + 0.5 * ar1(rng, (12, 200), 0.5)
    records[2:, 100:] = np.nan
    records[:, 190:] = np.nan
    spread = exact(records).agedepth.composite()["signal"].values.std(axis=0)
    assert spread[110:190].mean() > 1.4 * spread[:90].mean()
    assert np.isnan(spread[190:]).all()


def test_groups_that_do_not_overlap_differ_in_level_as_the_signal_may():
    rng = np.random.default_rng(9)
    records = ar1(rng, 200, 0.8) + 0.1 * rng.normal(size=(6, 200))
    records[:3, 100:] = records[3:, :100] = np.nan
    draws = exact(records).agedepth.composite()["signal"].values
    truths = ar1(rng, (2000, 200), 0.8)
    found, expected = (np.std(x[:, :100].mean(1) - x[:, 100:].mean(1)) for x in (draws, truths))
    assert 0.5 < found / expected < 2


def test_an_uneven_grid_has_its_signal_at_its_own_ages():
    rng = np.random.default_rng(7)
    ages = np.r_[0:100, 100:400:3]
    truth = np.sin(ages / 15)
    cube = exact(5 + truth + 0.1 * rng.normal(size=(6, ages.size)), ages=ages)
    draws = cube.agedepth.composite(standardise=False)["signal"].values
    assert np.abs(draws.mean(axis=0) - 5 - truth).mean() < 0.06


@settings(max_examples=5)
@given(st.integers(-30, 30), st.integers(0, 3))
def test_the_signal_follows_units_signs_and_weights(stack, exponent, site):
    unit, signs = 10.0**exponent, xr.where(stack["site"] == site, -1, 1)
    plain = stack.agedepth.composite(standardise=False)["signal"]
    noise = stack.isel(site=[0], age=slice(None, None, -1)).assign_coords(site=[9], age=stack.age)
    changed = xr.concat([stack * signs * unit, noise], "site", coords="minimal", compat="override")
    found = changed.drop_vars("site_proxy").agedepth.composite(
        standardise=False, signs={site: -1}, weights=[3, 3, 3, 3, 0]
    )
    np.testing.assert_allclose(found["signal"] / unit, plain, atol=1e-6)


def test_draws_depend_on_the_seed_and_the_records_but_not_on_chunks(stack):
    for call, name in ((stack.agedepth.composite, "signal"), (stack.agedepth.pca, "scores_true")):
        assert not call(seed=1)[name].equals(call()[name])
    split = stack.chunk(iteration=7, age=20, site=1)
    xr.testing.assert_allclose(split.agedepth.composite(), stack.agedepth.composite())
    xr.testing.assert_allclose(split.agedepth.pca(), stack.agedepth.pca())
    rng = np.random.default_rng(8)
    a, b = (exact(ar1(rng, (4, 50)) + ar1(rng, 50)).agedepth.composite()["signal"] for _ in "ab")
    assert abs(xr.corr(a, b, "iteration").mean()) < 0.1


def test_the_signal_is_zero_on_average_in_a_reference_window(stack):
    signal = stack.agedepth.composite(reference=(800, 1200))["signal"].compute()
    np.testing.assert_allclose(signal.sel(age=slice(800, 1200)).mean("age"), 0, atol=1e-9)
    assert signal.notnull().any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", [{"site": [0]}, {"age": slice(40, 46)}])
def test_one_record_or_a_few_ages_show_no_signal(stack, part):
    found = stack.isel(part).agedepth.composite().compute()
    assert found["signal"].isnull().all()
    assert found["composite"].notnull().any()
