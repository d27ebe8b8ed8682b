"""Only what was measured becomes a proxy, and only depths become depths. The data are simulated."""

import json

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("good", "bad"), [(1, 0), ("TRUE", "FALSE")])
def test_failed_scans_are_missing_and_settings_are_no_proxies(read, good, bad):
    text = (
        "Simulated scan\nfilename\tposition (mm)\tsample surface\tvalidity\tMSE\tFe\tDt\n"
        f"a.spe\t10\t6.5\t{good}\t1.3\t5000\t0.1\n"
        f"b.spe\t11\t6.5\t{bad}\t9.0\t17\t0.1\n"
        f"c.spe\t12\t6.5\t{good}\t1.3\t5004\t0.1\n"
    )
    assert list(read(text).data_vars) == ["Fe"]
    np.testing.assert_array_equal(read(text)["Fe"], [5000, np.nan, 5004])
    np.testing.assert_array_equal(read(text, keep="MSE")["MSE"], [1.3, np.nan, 1.3])


@pytest.mark.parametrize("code", ["8888", "1e+30"])
def test_any_number_can_be_declared_as_a_code(read, code):
    found = read(f"# {code} = no data\ndepth,x\n1,{code}\n2,3\n")
    np.testing.assert_array_equal(found["x"], [np.nan, 3])


def test_names_of_settings_are_proxies_away_from_a_scanner(read):
    found = read("depth,MSE,current,valid\n1,2,3,40\n2,3,4,0\n")
    assert found.to_dataarray().values.tolist() == [[2, 3], [3, 4], [40, 0]]


@pytest.mark.parametrize("code", ["999999", "-99.99", "999.999", "-1"])
@pytest.mark.parametrize(
    "note",
    [
        "{} = no data",
        "{}: missing",
        "{} indicates missing data",
        "Missing values are {}",
        "MISSING VALUE CODE={}",
        "Gaps are filled with {}.",
        "Lost values = {}",
    ],
)
def test_a_declared_code_is_missing_in_any_word_order(read, note, code):
    found = read(f"# {note.format(code)}\ndepth,x\n1,-2\n2,{code}\n3,3\n")
    np.testing.assert_array_equal(found["x"], [-2, np.nan, 3])


@pytest.mark.parametrize(
    "note",
    [
        "No data for 0 to 2 cm",
        "Missing section at 99 cm",
        "0 = absent",
        "99 samples",
        "Number of missing values: 0",
    ],
)
def test_other_numbers_in_the_notes_are_no_codes(read, note):
    found = read(f"# {note}\ndepth,x\n0,0\n2,2\n99,99\n")
    assert found["x"].values.tolist() == found["sample_depth"].values.tolist() == [0, 2, 99]


@pytest.mark.parametrize(
    "age",
    ["calyrBP", "cal.yr.BP", "yearAD", "kaBP", "C14age", "medianAge", "median", "min95%", "qmax"],
)
def test_the_authors_ages_are_left_out(read, age):
    text = f"depth,{age},SST\n" + "".join(f"{i},{100 * i},{20 + i % 3}\n" for i in range(12))
    assert list(read(text).data_vars) == ["SST"]
    assert json.loads(read(text).attrs["left_out"]) == {age: "an age"}
    assert read(text, keep=age)[age].values[-1] == 1100


def test_proxies_that_are_spelt_a_little_like_ages_are_read(read):
    names = ["mean", "median", "Y", "Yb", "Ca", "Cal", "Ice", "Coverage", "gas", "Ma"]
    table = pd.DataFrame(np.random.default_rng(0).random((12, len(names))), columns=names)
    assert list(read(table.rename_axis("depth").to_csv()).data_vars) == names


@pytest.mark.parametrize(
    "text",
    [
        "Age (cal BP),SST,lower,upper\n100,21.5,20.4,22.6\n600,22.3,21.1,23.5\n900,20.8,19.9,21.7",
        "age,from,to,x\n100,80,120,1\n200,180,220,2\n300,280,320,3\n",
        "top (yr BP),bottom (yr BP),x\n10,20,1\n20,30,2\n",
    ],
)
def test_interval_limits_are_not_depths(read, text):
    with pytest.raises(ValueError, match="no column that is named as a depth"):
        read(text)


def test_upper_and_lower_ends_of_slices_are_depths(read):
    found = read("upper,lower,x\n0,1,50\n1,2,52\n2,3,51\n")
    assert found["sample_depth"].values.tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("mark", [" ", "\t", ","])
@pytest.mark.parametrize("step", [1, 3])
def test_r_row_names_are_not_depths_when_the_last_column_starts_late(read, quote, mark, step):
    rows = [[f"{quote}{name}{quote}" for name in ("depth", "LOI", "TOC")]] + [
        [f"{quote}{1 + step * i}{quote}", str(2.5 * i), str(40 + i % 7), "3" if i > 54 else "NA"]
        for i in range(60)
    ]
    found = read("\n".join(map(mark.join, rows)))
    np.testing.assert_array_equal(found["sample_depth"], 2.5 * np.arange(60))
    np.testing.assert_array_equal(found["LOI"], 40 + np.arange(60) % 7)
    assert found["TOC"].count() == 5


@pytest.mark.parametrize(
    ("header", "options", "depths", "units"),
    [
        ("Depth (cm),Depth (m)", {}, [310, 311], "cm"),
        ("depth_cm,depth_m", {"depth_units": "m"}, [3.1, 3.11], "m"),
        ("Depth,Depth in core (m)", {}, [3.1, 3.11], "m"),
    ],
)
def test_depths_that_are_equal_but_for_the_unit_need_no_choice(
    read, header, options, depths, units
):
    found = read(f"{header},Ti\n310,3.1,800\n311,3.11,820\n", **options)
    assert found["sample_depth"].values.tolist() == depths
    assert (found["sample_depth"].attrs["units"], list(found.data_vars)) == (units, ["Ti"])


def test_depths_that_differ_in_one_row_need_a_choice(read):
    text = "Depth,Depth In Core,Ti\n3.1,3.1,800\n3.2,3.2,820\n"
    assert read(text)["sample_depth"].values.tolist() == [3.1, 3.2]
    with pytest.raises(ValueError, match="several columns that could be the depth"):
        read(text + "3.3,3.31,790\n")


def test_pangaea_names_the_depth_of_an_ice_core(read):
    found = read(
        "/* DATA DESCRIPTION:\nCitation:\tSimulated\n*/\n"
        "Depth ice/snow [m]\tAge [ka BP]\td18O [per mil]\n1.0\t0.1\t-34.0\n2.0\t0.2\t-33.0\n"
    )
    assert found["d18O"].to_series().to_dict() == {1: -34, 2: -33}
    assert (found["sample_depth"].attrs["units"], list(found.data_vars)) == ("m", ["d18O"])
