"""Plain matrices and long tables, and the options of `open_ensemble`."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from reader_files import simulated_ages, write_rows

import xr_agedepth as xa

pytestmark = pytest.mark.filterwarnings("error")

AGES, DEPTHS = simulated_ages()


def check(core, ages=AGES, depths=DEPTHS):
    assert core["age"].dims == ("iteration", "depth")
    np.testing.assert_array_equal(core["depth"], depths)
    np.testing.assert_allclose(core["age"], ages, rtol=1e-14)


def by_depth(ages, depths, corner="depth", name="ens{}"):
    frame = pd.DataFrame(ages.T, pd.Index(depths, name=corner))
    return frame.rename(columns=lambda i: name.format(i + 1)), {}


def by_iteration(ages, depths, corner="iteration", name="{}", row=int):
    rows = pd.Index([row(i + 1) for i in range(len(ages))], name=corner)
    return pd.DataFrame(ages, rows, [name.format(depth) for depth in depths]), {}


def long_table(ages, depths, names=("iteration", "depth", "age")):
    index = pd.MultiIndex.from_product([range(len(ages)), depths], names=names[:2])
    return pd.DataFrame({names[2]: ages.ravel()}, index)


LAYOUTS = {
    "named depths": by_depth,
    "numbered members": lambda *a: by_depth(*a, name="{}"),
    "unnamed depths": lambda *a: by_depth(*a, corner=None, name="{}"),
    "members of one name": lambda *a: by_depth(*a, name="age"),
    "deepest first": lambda *a: (by_depth(*a)[0].iloc[::-1], {}),
    "shuffled": lambda *a: (by_depth(*a, name="{}")[0].sample(frac=1, random_state=0), {}),
    "melted": lambda *a: (by_depth(*a)[0].melt(ignore_index=False), {}),
    "units in cells": lambda *a: (by_depth(*a)[0].rename(index="{} cm".format), {}),
    "depth last": lambda *a: (by_depth(*a)[0].assign(Depth=a[1]), {"index": False}),
    "row numbers too": lambda *a: (by_depth(*a)[0].reset_index(), {}),
    "with summaries": lambda *a: (by_depth(*a)[0].assign(median=np.median(a[0], 0), n=1), {}),
    "no header": lambda *a: (by_depth(*a)[0], {"header": False}),
    "named iterations": by_iteration,
    "blank corner": lambda *a: by_iteration(*a, corner=None),
    "corner names the header": lambda *a: by_iteration(*a, corner="depth"),
    "depths with units": lambda *a: by_iteration(*a, name="{} cm"),
    "depths with a prefix": lambda *a: by_iteration(*a, corner=None, name="depth_{}"),
    "labelled rows": lambda *a: by_iteration(*a, corner="", row="run {}".format),
    "as R writes tables": lambda *a: (by_iteration(*a)[0], {"index_label": False}),
    "only depths above": lambda *a: (by_iteration(*a)[0], {"index": False}),
    "long": lambda *a: (long_table(*a), {}),
    "long by depth": lambda *a: (long_table(*a).sort_index(level=1).swaplevel(), {}),
    "long, shuffled": lambda *a: (long_table(*a).sample(frac=1, random_state=0).reset_index(), {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "suffix"), [((30, 12), "xlsx"), ((9, 9), "csv"), ((70, 80), "csv")]
)
def test_layouts(tmp_path, layout, shape, suffix):
    ages, depths = simulated_ages(*shape)
    frame, options = LAYOUTS[layout](ages, depths)
    path = tmp_path / f"ages.{suffix}"
    write = frame.to_csv if suffix == "csv" else partial(frame.to_excel, merge_cells=False)
    write(path, **options)
    check(xa.open_ensemble(path), ages, depths)


@given(
    st.sampled_from(["named depths", "numbered members", "named iterations", "no header", "long"]),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([8, 100]),
    st.booleans(),
)
def test_dialects(tmp_path, layout, marks, encoding, end, iterations, gaps):
    ages, depths = simulated_ages(iterations, 7)
    ages[2, -1] = np.nan if gaps else ages[2, -1]
    frame, options = LAYOUTS[layout](ages, depths)
    dialect = {"sep": marks[0], "decimal": marks[1], "encoding": encoding, "lineterminator": end}
    frame.to_csv(path := tmp_path / "ages.txt", na_rep="NA", **dialect, **options)
    check(xa.open_ensemble(path), ages, depths)


@pytest.mark.parametrize("layout", ["long", "named iterations", "labelled rows", "no header"])
@pytest.mark.parametrize(
    ("title", "dialect"),
    [
        ("", {}),
        ("\ufeff", {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
        ('"Lake, simulated"\n\n', {"sep": "\t"}),
        ('"Two\nlines"\n', {"lineterminator": "\r"}),
        ("# simulated\n", {"sep": " "}),
    ],
)
def test_large_files_are_streamed_to_the_same_result(tmp_path, layout, title, dialect):
    ages, depths = simulated_ages(60, 200)
    frame, options = LAYOUTS[layout](ages, depths)
    (tmp_path / "m.csv").write_bytes((title + frame.to_csv(**options, **dialect)).encode())
    check(xa.open_ensemble(tmp_path / "m.csv"), ages, depths)


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("59,1", "stops in the middle"),
        ("59,1,x\n", "line 12002, column 'age'"),
        ("5,1,2,3\n", "4 cells"),
    ],
)
def test_damage_at_the_end_of_a_large_file(tmp_path, end, message):
    (tmp_path / "m.csv").write_text(long_table(*simulated_ages(60, 200)).to_csv() + end)
    with pytest.raises(ValueError, match=message):
        xa.open_ensemble(tmp_path / "m.csv")


def test_a_matrix_in_order_both_ways_is_not_guessed(tmp_path):
    grid = np.arange(2.0, 12, 2)
    ages = 1000 + 100 * grid + 10 * grid[:, None]
    path = write_rows(tmp_path / "m.csv", [["", *grid], *np.column_stack([grid, ages])])
    with pytest.raises(ValueError, match=r"m.csv is ambiguous.*rows="):
        xa.open_ensemble(path)
    check(xa.open_ensemble(path, rows="iteration"), ages, grid)
    check(xa.open_ensemble(path, rows="depth"), ages.T, grid)


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize(
    "labels", [{}, {"header": False}, {"header": False, "index": False}, {"index": False}]
)
def test_ages_alone_need_their_depths(tmp_path, turn, labels):
    pd.DataFrame(turn(AGES)).to_csv(path := tmp_path / "m.csv", **labels)
    # Where row or column numbers could be depths of 0, 1, 2, there is a warning.
    with pytest.raises((ValueError, UserWarning), match=r"m.csv.*depths="):
        xa.open_ensemble(path)
    check(xa.open_ensemble(path, depths=DEPTHS))
    check(xa.open_ensemble(path, depths=write_rows(tmp_path / "d.txt", DEPTHS[:, None])))


def test_a_square_matrix_needs_its_orientation(tmp_path):
    path = write_rows(tmp_path / "m.csv", AGES[:12])
    with pytest.raises(ValueError, match="rows="):
        xa.open_ensemble(path, depths=DEPTHS)
    check(xa.open_ensemble(path, depths=DEPTHS, rows="iteration"), AGES[:12])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [["depth", "min", "max", "median", "mean"], [0, 1, 9, 5, 5], [9, 90, 99, 95, 95]],
            "summary",
        ),
        ([["depth", "2.5%", "50%", "97.5%"], [0, 1, 5, 9], [9, 90, 95, 99]], "summary"),
        ([["depth", "q5", "q50", "q95"], [0, 1, 5, 9], [9, 90, 95, 99]], "summary"),
        ([["depth", "Pb", "Zn"], [0, 1, 500], [5, 2, 600], [9, 3, 700]], "with_proxies"),
        ([["depth", "age"], [0, 1], [5, 20]], "no age ensemble"),
        ([[f"run {i}", *row] for i, row in enumerate(AGES)], "depths="),
        (np.column_stack([DEPTHS, np.sort(AGES.T, axis=1)]), "sorted"),
        (np.column_stack([5000 + 2 * np.arange(12), DEPTHS, AGES.T]), "sisal"),
        ([["depth", "e1", "e2"], [0, 1, 2], [5, "x", 21], [9, 30, 31]], "line 3, column 'e1'"),
        ([["depth", "e1", "e2"], [0, 1, 2], ["", 20, 21], [9, 30, 31]], "line 3.*depth is missing"),
        ([["iter", "depth", "age"], *[[1, 0, 5], [1, 9, 50]] * 2], "several ages"),
    ],
)
def test_what_is_no_ensemble_is_refused(tmp_path, rows, message):
    with pytest.raises(ValueError, match=f"m.csv.*{message}"):
        xa.open_ensemble(write_rows(tmp_path / "m.csv", rows))


def test_a_file_that_stops_in_a_row_is_refused(tmp_path):
    (tmp_path / "m.csv").write_text(by_depth(AGES, DEPTHS)[0].to_csv()[:-40])
    with pytest.raises(ValueError, match="stops in the middle of line 13"):
        xa.open_ensemble(tmp_path / "m.csv")


def test_long_tables_with_chains_hiatuses_and_own_depths(tmp_path):
    head = [".chain", "draw", "Depth (m)", "Year (AD)"]
    rows = [[1, 1, 0, 2000], [1, 1, 1, 1900], [1, 1, 1, 1500], [1, 1, 3, 1300]]
    rows += [[2, 1, 0, 2000], [2, 1, 1, 1800], [2, 1, 1, 1600], [2, 1, 2, 1550]]
    core = xa.open_ensemble(write_rows(tmp_path / "l.csv", [head, *rows]))
    check(core, [[2000, 1900, 1500, 1400, 1300], [2000, 1800, 1600, 1550, np.nan]], [0, 1, 1, 2, 3])
    assert (core["age"].attrs["scale"], core["depth"].attrs["units"]) == ("CE", "m")


def test_long_columns_can_be_named(tmp_path):
    long_table(AGES, DEPTHS, ("k", "x", "t")).to_csv(path := tmp_path / "l.csv")
    check(xa.open_ensemble(path, iteration="k", depth="x", age="t"))


@pytest.fixture
def matrix(tmp_path):
    by_depth(AGES, DEPTHS, "depth (mm)", "age {} (yr BP)")[0].to_csv(tmp_path / "m.csv")
    return tmp_path / "m.csv"


def test_scale_replaces_a_label_and_never_turns_time_round(matrix):
    assert xa.open_ensemble(matrix)["age"].attrs["scale"] == "BP"
    with pytest.warns(UserWarning, match="same numbers"):
        core = xa.open_ensemble(matrix, scale="b2k", depth_units="cm")
    check(core)
    assert (core["age"].attrs["scale"], core["depth"].attrs["units"]) == ("b2k", "cm")
    with pytest.raises(ValueError, match="to_scale"):
        xa.open_ensemble(matrix, scale="CE")


@pytest.mark.parametrize("chunks", [20, {"iteration": 20}])
def test_chunks(matrix, chunks):
    assert xa.open_ensemble(matrix, chunks=chunks)["age"].chunks == ((20, 10), (12,))


def test_mistakes_in_the_call_are_named(matrix):
    with pytest.raises(TypeError, match=r"no option 'thick'.*rows, depths"):
        xa.open_ensemble(matrix, thick=5)
    with pytest.raises(ValueError, match="bchron"):
        xa.open_ensemble(matrix, format="bcron")
    with pytest.raises(ValueError, match="workbook"):
        xa.open_ensemble(matrix, sheet="ages")
    with pytest.raises(FileNotFoundError, match="absent"):
        xa.open_ensemble(matrix.with_name("absent"))


def test_a_folder_opens_if_it_has_one_ensemble(matrix):
    write_rows(matrix.with_name("proxies.csv"), [["depth", "Pb"], [1, 2], [3, 4]])
    check(xa.open_ensemble(matrix.parent))
    by_depth(AGES + 1, DEPTHS)[0].to_csv(matrix.with_name("other.csv"))
    with pytest.raises(ValueError, match=r"'m.csv', 'other.csv'"):
        xa.open_ensemble(matrix.parent)


def test_the_xarray_engine(matrix):
    with xr.open_dataset(
        matrix, engine="agedepth", depth_units="cm", chunks={"iteration": 7}
    ) as core:
        xr.testing.assert_identical(core, xa.open_ensemble(matrix, depth_units="cm"))
        assert core["age"].chunks[0][0] == 7
    assert not xr.backends.list_engines()["agedepth"].guess_can_open(matrix)


def test_the_xarray_engine_keeps_a_run_lazy(tmp_path):
    run = xa.tutorial.bacon_run(tmp_path, iterations=50)
    core = xr.open_dataset(run, engine="agedepth", chunks={})
    assert core["age"].chunks is not None
    xr.testing.assert_equal(core, xa.open_ensemble(run))
    xr.testing.assert_equal(xr.open_dataset(run, engine="agedepth"), core)


def test_a_csv_imports_no_other_reader(matrix):
    code = (
        "import sys, xarray, xr_agedepth as xa; xarray.backends.list_engines();"
        "assert 'xr_agedepth.io.ensemble' not in sys.modules; xa.open_ensemble(sys.argv[1]);"
        "print(*{'rdata', 'h5py', 'python_calamine', 'zarr', 'clevercsv'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, matrix], capture_output=True, check=True)
    assert not done.stdout.strip()
