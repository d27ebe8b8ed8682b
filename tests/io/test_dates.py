"""Tables of dates, all simulated but those in the shared data."""

import warnings

import numpy as np
import pytest

import xr_agedepth as xa


def read(tmp_path, text):
    (tmp_path / "dates.csv").write_text(text, encoding="utf-8")
    return xa.read_dates(tmp_path / "dates.csv")


@pytest.mark.parametrize(
    "text",
    [
        "labID,age,error,depth\nA,1000,30,10.5\nB,2000,40,20\n",
        "labID,age,error,depth,cc\nB,2000,40,20,1\nA,1000,30,10.5,1\n",
        "labID,age,error,depth,cc,delta.R,delta.STD,t.a,t.b\nA,1000,30,10.5,1,0,0,3,4\nB,2000,40,20,1,0,0,3,4\n",
        "Dates of a lake\n\nDEPTH (cm);Lab code;14C age (BP);±\n10,5;A;1000;30\n\n20;B;2000;40\n",
        "Lab ID\tTop (cm)\tBottom (cm)\t14C age\t2σ\nA\t10\t11\t1000\t60\nB\t19\t21\t2000\t80\n",
        "ID,depth,F14C,error\nA,10.5,0.882949,0.003297\nB,20,0.779600,0.003882\n",
        "ID,depth,pMC,error\nA,10.5,88.2949,0.3297\nB,20,77.9600,0.3882\n",
    ],
)
def test_layouts_of_the_same_dates_agree(tmp_path, text):
    dates = read(tmp_path, text)
    assert dates["lab_id"].to_numpy().tolist() == ["A", "B"]
    found = [dates[name] for name in ("depth", "value", "error")]
    np.testing.assert_allclose(found, [[10.5, 20], [1000, 2000], [30, 40]], rtol=0.004)
    assert set(dates["curve"].to_numpy()) == {"IntCal20"}


def test_curves_offsets_and_limits(tmp_path):
    rows = "top,-60,1,0,0,0,0\nA,1000,30,10,2,150,20\nB,2000,30,20,3,0,0\nC,>45000,500,30,1,0,0\n"
    dates = read(tmp_path, "labID,age,error,depth,cc,dR,dSTD\n" + rows)
    assert dates["curve"].to_numpy().tolist() == ["calendar", "Marine20", "SHCal20", "IntCal20"]
    assert dates["delta_r"].to_numpy().tolist() == [0, 150, 0, 0]
    assert dates["limit"].to_numpy().tolist() == ["", "", "", "minimum"]


def test_years_ce_become_calendar_ages(tmp_path):
    dates = read(tmp_path, "depth,Year (CE),error\n0,2020,1\n8,1963,2\n")
    assert dates["value"].to_numpy().tolist() == [-70, -13]
    assert set(dates["curve"].to_numpy()) == {"calendar"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labID,age,error,depth\nA,1000,,10\n", "there is no error"),
        ("labID,age,error,depth,cc\nA,1000,30,10,7\n", "names no curve"),
        ("depth,F14C,error\n10,88,0.3\n", "cannot be"),
        ("depth,TOC\n1,2\n2,3\n", "needs columns of"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_a_real_plum_file_gives_its_slices_and_settings(data):
    profile = xa.read_dates(data / "dates/LL14/dates.csv")
    assert (profile.sizes["date"], profile.coring_year, profile.radium_case) == (16, 2018.5, 2)
    assert (float(profile["depth"][-1]), float(profile["value"][0])) == (59, 12.05)


@pytest.mark.parametrize(
    ("folder", "options", "count", "curves"),
    [
        ("bacon/MSB2K_bacon22", {}, 40, {"IntCal13"}),
        ("bacon/KITE_M4", {}, 12, {"SHCal20", "calendar"}),
        ("plum/HP1C_proxies", {}, 35, {"210Pb", "IntCal20"}),
        ("plum/HP1C_two_runs", {"run": 30}, 33, {"210Pb"}),  # The dates beside it were not used.
    ],
)
def test_an_opened_run_has_the_dates_that_it_used(data, folder, options, count, curves):
    with warnings.catch_warnings(action="ignore"):
        core = xa.open_ensemble(data / folder, **options)
    assert (core.sizes["date"], set(core["date_curve"].to_numpy())) == (count, curves)
