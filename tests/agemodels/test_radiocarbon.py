import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prior_cores import intcal
from scipy import stats

import xr_agedepth as xa

STRAIGHT = pd.DataFrame({"cal BP": [0, 10_000], "14C": [0, 5000], "error": 0})


def test_single_dates_match_rice_to_a_year(data):
    for row in pd.read_csv(data / "dates/expected_calibration.csv").itertuples():
        bomb = None if pd.isna(row.postbomb) else data / f"curves/postbomb_{row.postbomb}.14C"
        found = xa.calibrate_radiocarbon(
            row.age,
            row.error,
            curve=row.curve,
            postbomb=bomb,
            delta_r=row.delta_R,
            delta_r_error=row.delta_STD,
            likelihood={"normal_14C": "14C", "normal_F14C": "F14C", "t_14C": "t"}[row.likelihood],
        ).isel(date=0)
        ours = [float(found[name]) for name in ("mean", "median", "std")]
        np.testing.assert_allclose(ours, [row.mean, row.median, row.sd], atol=1, err_msg=row.id)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(300, 30_000), st.integers(15, 300))
def test_a_date_matches_the_formula_in_plain_numpy(age, error):
    grid = np.arange(45_000.0)
    mean, spread = (np.interp(grid, intcal()[0], column) for column in intcal()[1:])
    expected = stats.norm.pdf(age, mean, np.hypot(error, spread))
    found = xa.calibrate_radiocarbon(age, error, likelihood="14C").isel(date=0)
    assert float(found["mean"]) == pytest.approx(grid @ expected / expected.sum(), abs=0.5)
    assert float(found["hpd_probability"].sum()) == pytest.approx(0.95, abs=0.005)


def test_a_users_curve_and_an_offset_give_the_exact_normal_answer():
    options = {"curve": STRAIGHT, "likelihood": "14C", "delta_r": 100, "delta_r_error": 40}
    found = xa.calibrate_radiocarbon(2100, 30, **options).isel(date=0, range=0)
    values = [float(found[name]) for name in ("mean", "std", "hpd_lower", "hpd_upper")]
    np.testing.assert_allclose(values, [4000, 100, 3804, 4196], atol=0.5)


def test_a_mixed_curve_lies_between_its_two_sources():
    land, sea = (xa.calibrate_radiocarbon(5200, 30, curve=c) for c in ("IntCal20", "Marine20"))
    whole, half = (xa.calibrate_radiocarbon(5200, 30, curve=xa.mixed_curve(s)) for s in (1, 0.5))
    assert whole["mean"].item() == pytest.approx(land["mean"].item(), abs=1)
    assert half["mean"].item() == pytest.approx((land["mean"] + sea["mean"]).item() / 2, abs=60)


def test_each_date_may_have_its_own_curve_and_all_are_credited():
    found = xa.calibrate_radiocarbon(
        [3000, 3000, 3000], 30, curve=["IntCal13", "SHCal20", "Marine20"]
    )
    assert (np.diff(found["mean"]) < 0).all()
    assert all(name in found.references for name in ("Reimer", "Hogg", "Heaton"))


def test_a_date_from_after_1950_needs_a_curve_and_then_has_both_flanks():
    with pytest.raises(ValueError, match="postbomb="):
        xa.calibrate_radiocarbon(-2000, 30)
    simulated = pd.DataFrame({"cal BP": [-70, -14, -4], "14C": [0, -5000, 0], "error": 20})
    found = xa.calibrate_radiocarbon(-2000, 30, postbomb=simulated).isel(date=0)
    np.testing.assert_allclose((found["hpd_lower"] + found["hpd_upper"]) / 2, [-47.6, -8], atol=0.2)
