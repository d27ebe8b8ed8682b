"""Measurement error and sparse samples, as they are learned from the cube's values."""

import json

import numpy as np
import pytest
import xarray as xr
from calibration_cases import red_noise, rough_record
from hypothesis import given, settings
from hypothesis import strategies as st

import xr_agedepth as xa
from xr_agedepth.inference.calibration.alignment import sample_spacing
from xr_agedepth.inference.calibration.denoising import denoise

pytestmark = pytest.mark.filterwarnings("ignore:The fit has NOT CONVERGED")  # Runs are short.


def denoised(values, times=None):
    times = np.arange(values.shape[1], dtype=float) if times is None else times
    return denoise(np.atleast_3d(values), times, np.arange(80), np.random.default_rng(0))


def slope(cube, target, **options):
    return xa.calibrate(cube, target, draws=200, **options)["posterior"]["slope"]


@pytest.fixture(scope="module")
def noisy():
    record = rough_record(0, error=0.7, age_error=1, years=100, iterations=200)
    return record, record.cube()


@pytest.mark.parametrize("spacing", [1, 4])
@pytest.mark.parametrize("age_error", [0.1, 2])
def test_the_noise_is_found(spacing, age_error):
    record = rough_record(1, spacing=spacing, error=0.6, age_error=age_error, iterations=100)
    cube = record.cube().to_numpy()
    added = cube - record.cube(noise=False).to_numpy()
    assert denoised(cube)[1][0] == pytest.approx(added.std(), rel=0.15)


@pytest.mark.parametrize("spacing", [1, 2.5, 8])
def test_the_spacing_of_noisy_samples_is_found(spacing):
    rng = np.random.default_rng(0)
    samples = spacing * np.arange(-1, 100)
    ages = np.arange(int(90 * spacing)) + rng.uniform(0, spacing, (50, 1))
    curves = np.stack([np.interp(row, samples, rng.normal(size=101)) for row in ages])
    assert sample_spacing(curves) == pytest.approx(spacing, rel=0.2)


def test_a_smooth_signal_is_not_taken_for_sparse_samples():
    cube = xa.tutorial.lake(iterations=100).agedepth.resample(range(1918, 2014), proxies="clay")
    np.testing.assert_allclose(denoised(cube.to_numpy())[0].std(), cube.std(), rtol=0.02)


def test_age_errors_are_not_taken_for_noise():
    cube = rough_record(2, age_error=4, iterations=100).cube().to_numpy()
    assert denoised(cube)[1][0] < 0.1 * cube.std()


def test_noise_no_longer_dilutes_the_slope():
    ratios = []
    for seed in range(4):
        record = rough_record(seed, "red 3", error=0.7, age_error=0.5, years=250, iterations=500)
        cube = record.cube()
        found = [slope(cube, record.truth, ar1=False, denoise=on).mean() for on in (None, False)]
        ratios.append(np.divide(found, record.slope))
    corrected, diluted = np.mean(ratios, axis=0)
    assert corrected == pytest.approx(1, abs=0.1)
    assert diluted < 0.85


def test_the_draws_hold_the_true_proxy():
    rng = np.random.default_rng(0)
    truth = red_noise(rng, 1000, 0.8)
    read = rng.normal(truth, 0.6)
    draws = denoised(rng.normal(read, 0.6, (300, 1000)))[0][:, :, 0]
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    assert 0.88 < np.mean((low < truth) & (truth < high)) < 0.99
    assert np.std(draws.mean(axis=0) - truth) < 0.8 * np.std(read - truth)


@settings(max_examples=4)
@given(st.floats(-6, 6), st.sampled_from([-1, 1]), st.floats(-100, 100))
def test_the_noise_follows_the_cubes_units(noisy, power, sign, shift):
    values, factor = noisy[1].to_numpy(), sign * 10**power
    found = denoised((values + shift) * factor)[1]
    np.testing.assert_allclose(found, abs(factor) * denoised(values)[1], rtol=0.02)


def test_the_noise_is_found_after_arithmetic_with_no_attributes(noisy):
    record, cube = noisy
    fits = [xa.calibrate(c, record.truth, draws=50) for c in (cube, np.log(cube).drop_attrs())]
    raw, logged = (float(fit["constant_data"]["proxy_noise"]) for fit in fits)
    assert raw > 0.4
    assert logged == pytest.approx(raw / float(cube.mean()), rel=0.1)


@pytest.mark.parametrize("step", [{"step": "resample", "method": "conditional"}, {"step": "flux"}])
def test_cubes_that_are_not_readings_are_taken_as_they_stand(noisy, step):
    record, cube = noisy
    marked = cube.assign_attrs(history=f"made elsewhere\n{json.dumps(step)}")
    xr.testing.assert_equal(slope(marked, record.truth), slope(cube, record.truth, denoise=False))


def test_a_noisy_proxy_does_not_lend_its_slope_to_a_clean_one():
    rng = np.random.default_rng(0)
    driver = red_noise(rng, 400, 0.6)
    truth = np.column_stack([driver, 0.8 * driver + 0.6 * red_noise(rng, 400, 0.6)])
    errors = np.array([0.5, 0.0])
    values = rng.normal(rng.normal(truth, errors), errors, (100, 400, 2))
    draws = denoise(values, np.arange(400.0), np.arange(400), rng)[0]
    raw, found = (np.linalg.lstsq(v.mean(axis=0), driver)[0] for v in (values, draws))
    assert raw[1] > 0.25
    np.testing.assert_allclose(found, [1, 0], atol=0.17)


def test_nothing_is_blended_across_a_gap(noisy):
    values = noisy[1].to_numpy() + np.repeat([0, 100], [90, 10])
    draws = denoised(values, np.r_[:90.0, 200:210])[0][:, :, 0]
    assert abs(draws.mean(axis=0) - values.mean(axis=0)).max() < 2


def test_a_coarser_part_of_the_grid_keeps_its_swings(noisy):
    swings = np.tile(10 + 3 * (-1.0) ** np.arange(20), (200, 1))
    values = np.hstack([noisy[1], swings])
    draws = denoised(values, np.r_[:100.0, 200:2200:100])[0][:, 100:, 0]
    np.testing.assert_allclose(draws.mean(axis=0), swings[0], atol=0.3)


def test_a_cube_with_gaps_is_denoised(noisy):
    record, cube = noisy
    cube = cube.copy()
    cube[:60, :10] = cube[:, 95] = np.nan
    fit = xa.calibrate(cube, record.truth, draws=50)
    assert fit["constant_data"]["proxy_noise"] > 0.4
    assert fit["predictions"]["target"].isnull().any(("chain", "draw")).sum() == 1
