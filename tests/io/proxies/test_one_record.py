"""A proxy table is one record. All the data are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

pytestmark = pytest.mark.filterwarnings("error")

DEPTH = np.arange(1.0, 21.0)
NOISE = np.random.default_rng(0).normal(5, 1, 60).round(2)
TWO_CORES = pd.DataFrame(
    {"core": list("AAABBB"), "depth": [10, 30, 50] * 2, "LOI": [10, 11, 12, 80, 81, 82]}
)


@pytest.fixture
def core():
    ages = (("iteration", "depth"), [[0.0, 1000.0], [0.0, 2000.0]], {"units": "BP"})
    return xr.Dataset({"age": ages}, {"depth": ("depth", [0.0, 100.0], {"units": "cm"})})


def values(found):
    return {name: found[name].values.tolist() for name in found.data_vars}


@pytest.mark.parametrize(
    "column", ["core", "Core ID", "SITE", "Event", "Hole", "Species", "record", "ID", "sample_name"]
)
@pytest.mark.parametrize("shift", [0, 0.5])
@pytest.mark.parametrize("by_depth", [False, True])
def test_records_that_share_or_interleave_depths_are_refused(read, column, shift, by_depth):
    table = pd.DataFrame(
        {
            column: ["a"] * 20 + ["b"] * 20,
            "depth": np.r_[DEPTH, DEPTH + shift],
            "x": np.r_[NOISE[:20], NOISE[20:40] + 40],
        }
    )
    table = table.sort_values("depth", kind="stable") if by_depth else table
    with pytest.raises(ValueError, match=f"'{column}' splits the rows into 'a', 'b'.*where="):
        read(table)
    chosen = read(table, where={column: "b"})
    np.testing.assert_allclose(chosen["x"], NOISE[20:40] + 40)
    np.testing.assert_array_equal(chosen["sample_depth"], DEPTH + shift)


@pytest.mark.parametrize(
    ("column", "cells", "header", "second"),
    [
        ("core", [1] * 20 + [2] * 20, "depth", DEPTH + 8),
        ("core", ["a", *[""] * 19, "b", *[""] * 19], "depth", DEPTH),
        ("core", ["a"] * 20 + ["b"] * 20, "composite depth", DEPTH + 0.5),
        ("section", [1] * 20 + [2] * 20, "depth", DEPTH / 3),
        ("place", ["a"] * 20 + ["b"] * 20, "depth", DEPTH * 0.7),
    ],
)
def test_records_at_the_same_level_are_refused_too(read, column, cells, header, second):
    with pytest.raises(ValueError, match=f"'{column}' splits"):
        read({column: cells, header: np.r_[DEPTH, second], "x": NOISE[:40]})


@pytest.mark.parametrize(
    ("depth", "columns"),
    [
        (DEPTH.repeat(3), {}),
        (np.tile(DEPTH, 3), {}),
        (np.tile(DEPTH, 3), {"replicate": np.repeat(list("abc"), 20)}),
        (DEPTH.repeat(3), {"sample": list("ABC") * 20}),
        (DEPTH.repeat(3), {"info": ["ok", "", "small", "ok", ""] * 12}),
        (np.arange(60), {"event": ["flood", "", "", "tephra"] * 15}),
        (np.arange(60), {"species": ["ruber"] * 30 + ["sacculifer"] * 30}),
        (np.arange(60), {"site": "A", "lab": ["north", "south"] * 30}),
        (np.r_[DEPTH, DEPTH + 12, DEPTH + 24], {"lab id": [f"L{i}" for i in range(60)]}),
        (np.r_[DEPTH, DEPTH + 12, DEPTH + 24], {"drive": np.repeat([1, 2, 3], 20)}),
        (np.r_[DEPTH, DEPTH + 17, DEPTH + 34], {"core": np.repeat(["D1", "D2", "D3"], 20)}),
        (np.arange(60), {"hole": np.repeat(list("ABABAB"), 10)}),
    ],
)
def test_replicates_notes_and_drives_are_one_record(read, depth, columns):
    found = read({**columns, "depth": depth, "x": NOISE})
    assert values(found) == {"x": NOISE.tolist()}
    np.testing.assert_array_equal(found["sample_depth"], depth)


def test_a_splice_on_a_composite_scale_is_one_record(read):
    table = {"core": np.repeat(["a", "b"], 20), "mcd": np.r_[DEPTH, DEPTH + 12], "x": NOISE[:40]}
    assert values(read(table)) == {"x": NOISE[:40].tolist()}


def test_depths_that_start_again_at_another_level_are_refused(read):
    table = {"depth": np.tile(DEPTH, 2), "x": np.r_[NOISE[:20], NOISE[20:40] + 40]}
    with pytest.raises(ValueError, match="start again on line 22, with values at another level"):
        read(table)
    assert read(pd.DataFrame(table).sort_values("depth")).sizes["sample_depth"] == 40


def test_records_under_their_own_titles_are_chosen_by_number(read):
    text = "Core A\ndepth,x\n1,1\n2,2\n3,3\n\nCore B\ndepth,x\n1,2\n2,1\n3,4\n"
    with pytest.raises(ValueError, match=r"start again on line 9, under a title.*table=0"):
        read(text)
    assert [values(read(text, table=i)) for i in (0, 1)] == [{"x": [1, 2, 3]}, {"x": [2, 1, 4]}]


def test_where_chooses_or_joins_records(read):
    assert values(read(TWO_CORES, where={"Core": "b"})) == {"LOI": [80, 81, 82]}
    assert values(read(TWO_CORES, where={"core": ["A", "B"]})) == {"LOI": TWO_CORES["LOI"].tolist()}
    numbered = TWO_CORES.assign(core=["007"] * 3 + ["012"] * 3)
    for wanted in (7, "007"):
        assert values(read(numbered, where={"core": wanted})) == {"LOI": [10, 11, 12]}


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        ({"core": "C"}, ValueError, "no rows in which 'core' is 'C'. Its values are 'A', 'B'"),
        ({"core": []}, ValueError, "no rows in which"),
        ({"site": "A"}, ValueError, "where= names 'site', which is no column"),
        ("A", TypeError, "where must map a column to a value"),
    ],
)
def test_a_wrong_choice_is_explained(read, where, error, message):
    with pytest.raises(error, match=message):
        read(TWO_CORES, where=where)


@pytest.mark.parametrize(
    "error",
    [[1, 2, 3, 4, 5, 6], [4, 5, 6], pd.Series([6, 5, 4, 3, 2, 1], range(5, -1, -1)), "sd"],
)
def test_errors_follow_the_chosen_rows(core, error):
    table = TWO_CORES.assign(sd=[1, 2, 3, 4, 5, 6])
    with pytest.raises(ValueError, match="'core' splits"):
        core.agedepth.with_proxies(table)
    found = core.agedepth.with_proxies(table, where={"core": "B"}, errors={"LOI": error})
    expected = core.agedepth.with_proxies(table[3:].drop(columns="core"), errors={"LOI": "sd"})
    for name in expected.data_vars:
        xr.testing.assert_equal(found[name], expected[name])


@pytest.mark.parametrize(
    ("variable", "value"), [("variablename", "value"), ("Taxon", "Count"), ("name", "value")]
)
def test_a_long_table_gives_a_proxy_for_each_variable(read, variable, value):
    wide = pd.DataFrame(NOISE.reshape(20, 3), pd.Index(DEPTH, name="depth"), list("PQR"))
    long = wide.reset_index().melt("depth", var_name=variable, value_name=value)
    found = read(long.sample(frac=1, random_state=1)).sortby("sample_depth")
    assert values(found) == wide.to_dict("list")


def test_a_taxon_that_a_count_leaves_out_is_zero_and_a_measurement_is_missing(read):
    found = read(
        '"",age,units,value,element,taxonid,variablename,sampleid,depth,sitename,lat\n'
        "1,100,NISP,210,pollen,1,Pinus,91,10,Lake,45.1\n"
        "2,100,NISP,50,pollen,2,Betula,91,10,Lake,45.1\n"
        "3,100,percent,31,,3,LOI,91,10,Lake,45.1\n"
        "4,300,NISP,230,pollen,1,Pinus,92,30,Lake,45.1\n"
    )
    assert list(found.data_vars) == ["Pinus", "Betula", "LOI"]
    np.testing.assert_array_equal(found.to_dataarray(), [[210, 230], [50, 0], [31, np.nan]])
    assert [found[name].attrs["units"] for name in found] == ["NISP", "NISP", "percent"]


def test_a_respelt_or_unplaced_count_does_not_become_zero(read):
    text = "depth,taxon,count\n1,Pinus,5\n1,Alnus,6\n2,PINUS,7\n2,Alnus,8\n"
    assert values(read(text)) == {"Pinus": [5, 7], "Alnus": [6, 8]}
    with_units = text.replace("\n", ",NISP\n").replace("NISP", "units", 1)
    assert values(read(with_units.replace("NISP", "nisp", 1))) == values(read(text))
    with pytest.warns(UserWarning, match="no depth"):
        found = read(text.replace("2,PINUS", ",Pinus"))
    np.testing.assert_array_equal(found["Pinus"], [5, np.nan])


def test_variables_that_differ_only_in_case_stay_apart(read):
    found = read("depth,variable,value\n1,Co,5\n1,CO,6\n2,Co,7\n2,CO,8\n")
    assert values(found) == {"Co": [5, 7], "CO": [6, 8]}


def test_a_long_table_keeps_replicates_errors_and_detection_limits(read):
    text = "depth;variable;value;sd\n1;Ca;1,5;1\n1;Ca;1,7;2\n1;Fe;<0,2;3\n2;Ca;2,5;4\n2;Fe;0,5;5\n"
    found = read(text, below_detection="half")
    np.testing.assert_array_equal(found["sample_depth"], [1, 1, 2])
    np.testing.assert_array_equal(
        found[["Ca", "Fe", "Ca_sd", "Fe_sd"]].to_dataarray(),
        [[1.5, 1.7, 2.5], [0.1, np.nan, 0.5], [1, 2, 4], [3, np.nan, 5]],
    )


def test_a_long_table_of_two_cores_needs_a_choice(read):
    long = TWO_CORES.assign(Fe=lambda table: table["LOI"] * 2).melt(["core", "depth"])
    with pytest.raises(ValueError, match="'core' splits"):
        read(long)
    assert values(read(long, where={"core": "A"})) == {"LOI": [10, 11, 12], "Fe": [20, 22, 24]}


def test_a_value_with_no_variable_is_refused(read):
    with pytest.raises(ValueError, match="line 3, column 'variable' is empty"):
        read("depth,variable,value\n1,Ca,1\n1,,2\n2,Ca,3\n2,Fe,4\n")


@pytest.mark.parametrize(
    ("header", "rows", "depth"),
    [
        ("Depth (mm),a,,Depth (mm),a", "1,7,,20,5|2,8,,30,5|3,9,,40,5", "Depth"),
        ("depth,a,depth,b", "1,7,20,5|2,8,30,5|3,9,40,5", 0),
        ("depth,b,depth,a", "20,5,1,7|30,5,2,8|40,5,3,9", 2),
        ("a,depth,b,depth", "7,1,5,20|8,2,5,30|9,3,5,40", 1),
        ("Age (ka),depth,a,,Age (ka),a", "1,1,7,,7,5|2,2,8,,8,5|3,3,9,,9,5", None),
        ("depth,a,,age,b", "1,7,,100,5|2,8,,200,5|3,9,,300,5", None),
        ("age,b,,depth,age,a", "100,5,,1,10,7|200,5,,2,20,8|300,5,,3,30,9", None),
        ("depth,age,a,age.1,b", "1,10,7,100,5|2,20,8,200,5|3,30,9,300,5", None),
        ("depth,age,a,year,b", "1,10,7,100,5|2,20,8,200,5|3,30,9,300,5|,,,400,5", None),
        ("depth,age,a,,Year BP,sun", "1,10,7,,0,5|2,20,8,,1000,5|3,30,9,,2000,5", None),
    ],
)
def test_only_the_table_with_the_depths_is_read(read, header, rows, depth):
    found = read("\n".join([header, *rows.split("|")]), depth=depth)
    assert (values(found), found["sample_depth"].values.tolist()) == ({"a": [7, 8, 9]}, [1, 2, 3])
    assert "belongs to a table beside this one" in json.loads(found.attrs["left_out"]).values()


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("depth,a,,depth,b", "1,7,,1,4|2,8,,2,5|3,9,,3,6"),
        ("depth,,age,a,,b", "1,,10,7,,4|2,,20,8,,5|3,,30,9,,6"),
        ("depth,age,a,,Year CE,b", "1,10,7,,1940,4|2,20,8,,1930,5|3,30,9,,1920,6"),
        ("depth,age,a,,age error,b", "1,100,7,,1,4|2,200,8,,2,5|3,300,9,,3,6"),
    ],
)
def test_an_empty_column_does_not_split_one_table(read, header, rows):
    assert values(read("\n".join([header, *rows.split("|")]))) == {"a": [7, 8, 9], "b": [4, 5, 6]}
