"""Which columns are depths and proxies, and how they get on to a core."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xr_agedepth as xa
from xr_agedepth.chronology.proxies import records

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return tmp_path / "table.csv"

    return write


@pytest.fixture
def core():
    ages = (("iteration", "depth"), [[0.0, 1000.0], [0.0, 2000.0]], {"units": "BP"})
    return xr.Dataset({"age": ages}, {"depth": ("depth", [0.0, 100.0], {"units": "cm"})})


@pytest.mark.parametrize(
    ("header", "depths", "units"),
    [
        ("a,b,Depth sed [m]", [3, 6], "m"),
        ("a,DEPTH_MM,b", [2, 5], "mm"),
        ("a,depthCm,b", [2, 5], "cm"),
        ("d,a,b", [1, 4], None),
        ("d,depth,b", [2, 5], None),
        ("Tiefe (cm),a,b", [1, 4], "cm"),
        ("a,mbsf,b", [2, 5], "m"),
        ("Section depth,Depth (cm),b", [2, 5], "cm"),
        ("Water table depth (cm),Depth (m),b", [2, 5], "m"),
        ("Depth below lake floor (m),a,b", [1, 4], "m"),
        ("Distance from top (mm),a,b", [1, 4], "mm"),
        ("top,bottom,b", [1.5, 4.5], None),
        ("Depth top [m],Depth bot [m],b", [1.5, 4.5], "m"),
        ("depth (top),depth (bottom),b", [1.5, 4.5], None),
        ("from (cm),to (mm),b", [0.6, 2.25], "cm"),
        ("depth_top,depth_bottom,mid depth", [3, 6], None),
        ("depth,top,b", [1, 4], None),
    ],
)
def test_depth_is_found_by_name(write, header, depths, units):
    found = xa.read_proxies(write(f"{header},x\n1,2,3,0\n4,5,6,0\n"))["sample_depth"]
    assert (found.values.tolist(), found.attrs.get("units")) == (depths, units)


@pytest.mark.parametrize("other", ["Composite depth", "depth (m)", "Depth B", "mcd"])
def test_two_possible_depths_are_reported(write, other):
    path = write(f"depth (cm),{other},x\n1,2,3\n4,5,6\n")
    with pytest.raises(ValueError, match=r"several columns.*depth="):
        xa.read_proxies(path)
    found = xa.read_proxies(path, depth=other)
    assert found["sample_depth"].values.tolist() == [2, 5]
    assert list(found) == ["x"]


def test_without_a_named_depth_the_user_names_it(write):
    with pytest.raises(ValueError, match=r"'a', 'b'.*depth="):
        xa.read_proxies(write("a,b\n1,2\n3,4\n"))
    assert xa.read_proxies(write("1,2\n3,4\n"), depth=0)["column 2"].values.tolist() == [2, 4]


def test_slices(write):
    ranges = write("depth (cm),x\n0-1,5\n1–3,6\n")
    assert xa.read_proxies(ranges)["sample_depth"].values.tolist() == [0.5, 2]
    path = write("depth (cm),thick (mm),x\n1,10,5\n3,20,6\n")
    bottoms = xa.read_proxies(path, depth_position="bottom", thickness="thick")
    assert (bottoms["sample_depth"].values.tolist(), list(bottoms)) == ([0.5, 2], ["x"])
    tops = xa.read_proxies(path, depth_position="top", thickness=1)
    assert tops["sample_depth"].values.tolist() == [1.5, 3.5]
    with pytest.raises(ValueError, match="needs thickness"):
        xa.read_proxies(path, depth_position="top")


def test_names_and_units(write):
    header = "Pb (µg/g),Pb (%),Zn(ppm),Fe(II),ln (Ca/Ti),LOI_550C_pc,SST (1-12) [°C],N,N,N_2"
    found = xa.read_proxies(write(f"depth,{header}\n" + "1," * 10 + "1\n"))
    assert {name: proxy.attrs.get("units") for name, proxy in found.items()} == {
        "Pb (µg/g)": "µg/g",
        "Pb (%)": "%",
        "Zn": "ppm",
        "SST (1-12)": "°C",
        **dict.fromkeys(["Fe(II)", "ln (Ca/Ti)", "LOI_550C_pc", "N", "N_3", "N_2"]),
    }


NOT_PROXIES = ["Age", "age_ADbot", "cal yr BP", "calBP", "Year (AD)", "CE", "median (cal BP)"]
NOT_PROXIES += ["ageMedian", "Sample", "Sample No.", "sampleID", "#", "Lab ID", "Unnamed: 0", "No"]
PROXIES = ["Ce", "Ag", "Percentage", "Fe Ka", "Fe (Ka)", "Reservoir age", "cm/yr", "acc_rate_cm_yr"]
PROXIES += ["Sample weight", "N", "NO3", "Agent", "BIT index", "Number of taxa", "Water depth", "d"]


@pytest.mark.parametrize("name", NOT_PROXIES + PROXIES)
def test_ages_and_sample_numbers_are_left_out_and_nothing_else(write, name):
    path = write(f"depth,{name},x\n1,10,5\n2,11,6\n3,12,5\n")
    found = xa.read_proxies(path)
    assert (len(found), len(json.loads(found.attrs["left_out"]))) == (
        (2, 0) if name in PROXIES else (1, 1)
    )
    assert len(xa.read_proxies(path, keep=name)) == 2


@pytest.mark.parametrize("name", ["CE", "Index", "NO", "BP", "Thaw depth"])
def test_a_doubtful_name_is_a_proxy_if_it_wanders(write, name):
    assert name in xa.read_proxies(write(f"depth,{name}\n1,10\n2,14\n3,9\n4,12\n"))


@pytest.mark.parametrize("cell", ["<0.1", "< 0,1", ">100", "bdl", "<LOD", "lost", "inf", "3*"])
def test_a_cell_that_is_no_number_spoils_its_column_alone(write, core, cell):
    path = write(f"depth;Cd;Pb\n0;{cell};1\n50;4;2\n100;6;3\n")
    with pytest.warns(UserWarning, match="line 2, column 'Cd'"):
        core = core.agedepth.with_proxies(path)
    with pytest.raises(ValueError, match=r"table.csv, line 2, column 'Cd'.*_detection="):
        core.agedepth.resample([500], proxies=["Cd"])
    np.testing.assert_allclose(core.agedepth.resample([500], proxies=["Pb"])[:, 0, 0], [2, 1.5])


@pytest.mark.parametrize(
    ("choice", "value"), [("half", 0.1), ("limit", 0.2), ("zero", 0), ("missing", np.nan)]
)
def test_detection_limits(write, choice, value):
    path = write("depth,Cd (ppm),Zn\n1,<0.2,>9\n2,<0.2,4\n3,1,4\n")
    for given in (choice, {"Cd": choice}):
        found = xa.read_proxies(path, below_detection=given, above_detection="limit")
        np.testing.assert_array_equal(found["Cd"], [value, value, 1])
        assert found["Zn"].values.tolist() == [9, 4, 4]


def test_half_of_an_unstated_limit_is_not_invented(write):
    with pytest.warns(UserWarning, match="does not state"):
        found = xa.read_proxies(write("depth,Cd\n1,bdl\n2,4\n"), below_detection="half")
    assert "unusable" in found["Cd"].attrs


def test_missing_codes(write):
    path = write("depth,x,D14C\n1,-999,-999\n2,4,-950\n3,7,-800\n")
    with pytest.warns(UserWarning, match="-999 is read as a missing value"):
        found = xa.read_proxies(path)
    np.testing.assert_array_equal(found.to_dataarray()[:, 0], [np.nan, -999])
    assert xa.read_proxies(path, missing=[])["x"][0] == -999
    assert np.isnan(xa.read_proxies(path, missing=[-999, 7])["x"]).sum() == 2


NOAA = """# A simulated record
# Chronology:
depth\tage
5\t100
9\t200
#----
# Variables
## depth_cm\tdepth, , , cm, , , , ,N
##d18O  delta 18O,calcite,,per mil,,,,,N,note
#----
# Data:
# Missing_Values: -99.9
depth_cm\td18O
1\t-99.90
2\t-3.5
"""


def test_noaa_template(write):
    found = xa.read_proxies(write(NOAA))
    np.testing.assert_array_equal(found["d18O"], [np.nan, -3.5])
    assert found["d18O"].attrs["units"] == "per mil"


def test_pangaea_comments_are_not_units(write):
    text = (
        "/* DATA DESCRIPTION:\nParameter(s):\tSimulated ratio (Ratio (a/b)) * PI: none\n*/\n"
        "Depth sed [m]\tAge [ka BP]\tUK37 (GC)\tRatio (a/b)\tT [°C] (one)\tT [°C] (two)\n"
        "0.1\t1\t0.5\t2\t\t4\n0.2\t2\t0.6\t3\t5\t6\n"
    )
    units = {name: proxy.attrs.get("units") for name, proxy in xa.read_proxies(write(text)).items()}
    assert units == {"UK37": None, "Ratio (a/b)": None, "T (one)": "°C", "T (two)": "°C"}


FRAME = pd.DataFrame({"depth": [10.0, 50.0, 90.0], "Pb": [1.0, 2.0, 3.0]})


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype(str),
        FRAME.iloc[::-1],
        FRAME.to_dict("list"),
        FRAME.set_index("depth"),
        FRAME.set_index("depth").rename_axis(None),
        FRAME.set_index("depth")["Pb"],
        FRAME.assign(depth=FRAME["depth"] / 100).rename(columns={"depth": "Depth (m)"}),
        FRAME.to_xarray(),
        FRAME.set_index("depth").to_xarray(),
        FRAME.set_index("depth").to_xarray()["Pb"],
        FRAME.set_index("depth").to_xarray().rename(depth="sample_depth"),
        xr.DataArray([1, 2, 3], [("depth", [100, 500, 900], {"units": "mm"})], name="Pb"),
    ],
)
def test_sources_in_memory(core, source):
    (record,) = records(core.agedepth.with_proxies(source))
    assert (record.name, *record.depth, *record.value) == ("Pb", 10, 50, 90, 1, 2, 3)


def test_presence_and_absence_are_a_proxy(core):
    found = core.agedepth.with_proxies(FRAME.assign(ash=[True, False, True]))
    assert found["ash"].values.tolist() == [1, 0, 1]


def test_row_numbers_are_never_taken_for_depths(core):
    with pytest.raises(ValueError, match="rename_axis"):
        core.agedepth.with_proxies(FRAME["Pb"].iloc[[0, 2]])


def test_the_source_is_not_changed(core):
    frame = FRAME.assign(Pb=[1.0, -1.0, 3.0])
    assert core.agedepth.with_proxies(frame, missing=-1)["Pb"].count() == 2
    assert frame["Pb"].tolist() == [1, -1, 3]


@pytest.mark.parametrize(
    "errors",
    [{"Pb": "Pb_sd"}, {"Pb (ppm)": "Pb_sd (ppm)"}, {"Pb": [1, 9, 3]}, {"pb": np.array([1, 3])}],
)
def test_errors_follow_their_rows(write, core, errors):
    path = write("depth,Pb (ppm),Pb_sd (ppm)\n10,5,1\n,6,9\n90,7,3\n")
    with pytest.warns(UserWarning, match="no depth"):
        found = records(core.agedepth.with_proxies(path, errors=errors))
    assert found[0].error.tolist() == [1, 3]
    assert len(found) == (1 if isinstance(next(iter(errors.values())), str) else 2)


def test_a_series_of_errors_goes_by_its_index(core):
    errors = {"Pb": pd.Series([0.1, 0.2, 0.3])}
    (record,) = records(core.agedepth.with_proxies(FRAME.iloc[::-1], errors=errors))
    assert record.error.tolist() == [0.1, 0.2, 0.3]


def test_proxies_move_between_cores_with_their_errors(core):
    first = core.agedepth.with_proxies(FRAME, errors={"Pb": 0.5})
    assert records(core.agedepth.with_proxies(first))[0].error.tolist() == [0.5] * 3


@pytest.mark.parametrize("header", ["err (%)", "Pb 2σ"])
def test_errors_in_other_terms_are_refused(write, core, header):
    with pytest.raises(ValueError, match="not one standard deviation"):
        core.agedepth.with_proxies(
            write(f"depth,Pb (ppm),{header}\n10,5,1\n"), errors={"Pb": header}
        )


def test_a_wrong_depth_label_can_be_overridden(write, core):
    path = write("depth (mm),Pb\n1,5\n99,7\n")
    with pytest.raises(ValueError, match=r"1 to 99 mm.*0 to 100 cm.*mix-up"):
        core.agedepth.with_proxies(path)
    assert core.agedepth.with_proxies(path, depth_units="cm")["sample_depth"][-1] == 99


def test_mistakes_in_the_call_are_named(core, tmp_path):
    with pytest.raises(TypeError, match=r"no option 'shet'.*sheet"):
        core.agedepth.with_proxies(FRAME, shet=1)
    with pytest.raises(ValueError, match=r"'Zn'.*'depth', 'Pb'"):
        core.agedepth.with_proxies(FRAME, errors={"Zn": 1})
    with pytest.raises(ValueError, match="3 rows"):
        core.agedepth.with_proxies(FRAME, errors={"Pb": [1, 2]})
    with pytest.raises(FileNotFoundError, match="absent"):
        core.agedepth.with_proxies(tmp_path / "absent.csv")
