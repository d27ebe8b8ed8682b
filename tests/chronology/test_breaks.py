import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import core_of, table_of

from xr_agedepth.chronology.breaks import breaks_of, insert_slumps

NAN = np.nan


@pytest.fixture
def gapped():
    """Ten years a centimetre, and a thousand more at 25 cm."""
    core = core_of([0, 100, 200, 1300, 1400], [0, 10, 20, 30, 40], "BP")
    table = table_of([0, 22, 24, 26, 40], x=[0, 22, 24, 126, 140])
    return core.merge(table).agedepth.with_hiatus(25)


def test_a_hiatus_is_one_depth_with_two_ages(gapped):
    assert_allclose(gapped.agedepth.age_at([24, 25, 25 + 1e-9, 26])[0], [240, 250, 1250, 1260])
    ages = [245, 250, 251, 1249, 1250, 1255]
    assert_allclose(gapped.agedepth.depth_at(ages)[0], [24.5, 25, NAN, NAN, 25, 25.5])
    assert_allclose(gapped.agedepth.accumulation_rate(ages)[0], [0.1, 0.1, NAN, NAN, 0.1, 0.1])


@pytest.mark.parametrize(
    "change",
    [
        lambda core, _: core,
        lambda core, _: core[["age", "x"]].chunk(depth=2).isel(depth=slice(None, None, -1)),
        lambda core, _: core.assign(age=core["age"] + 0),
        lambda core, path: core.to_netcdf(path / "core.nc") or xr.load_dataset(path / "core.nc"),
    ],
)
def test_no_proxy_is_blended_across_a_hiatus(gapped, change, tmp_path):
    cube = change(gapped, tmp_path).agedepth.resample([230, 240, 245, 700, 1255, 1260, 1300])
    assert_allclose(cube[0, :, 0], [23, 24, NAN, NAN, NAN, 126, 130])


def test_a_hiatus_outlives_the_selection_of_its_knots(gapped):
    upper = gapped.sel(depth=slice(0, 25)).agedepth.resample([230, 245])
    assert_allclose(upper[0, :, 0], [23, NAN])
    thinned = gapped.sel(depth=[0, 20, 30, 40])
    assert_allclose(thinned.agedepth.depth_at([200, 700, 1300])[0], [20, NAN, 30])
    assert thinned.agedepth.age_at(27).isnull().all()


def test_cells_that_touch_a_hiatus_have_no_mean(gapped):
    cube = gapped.agedepth.resample(np.arange(20, 1400, 40), method="mean")[0, :, 0]
    assert_allclose(cube.sel(age=[20, 220, 260, 700, 1260, 1300]), [2, 22, NAN, NAN, NAN, 130])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_iteration_with_no_room_for_a_gap_keeps_its_line(sign):
    core = core_of(sign * np.array([0, 100, 110, 210]), [0, 10, 20, 30]).agedepth.with_hiatus(15)
    assert_allclose(core.agedepth.age_at([12, 15, 18])[0], sign * np.array([102, 105, 108]))


@pytest.mark.parametrize("ages", [[0, 10, 20, 1030, 1040], [0, 10, 1020, 1030, 1040]])
def test_a_hiatus_on_a_knot_finds_the_section_with_the_gap(ages):
    core = core_of(ages, np.arange(5), x=[0, 1, 2, 13, 14]).agedepth.with_hiatus(2)
    assert_allclose(core.agedepth.depth_at([15, 500, 1025])[0], [1.5, NAN, 2.5])
    assert_allclose(core.agedepth.resample([15, 20, 1020, 1035])[0, :, 0], [1.5, 2, NAN, 13.5])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
@pytest.mark.parametrize("declared", [False, True])
def test_a_repeated_depth_with_two_ages_is_a_hiatus(order, declared):
    core = core_of([0, 100, 1100, 1200], [0, 10, 10, 20]).isel(depth=order)
    core = core.merge(table_of([0, 8, 12, 20], x=[0, 8, 112, 120]))
    core = core.agedepth.with_hiatus(10) if declared else core
    assert_allclose(
        core.agedepth.resample([50, 90, 600, 1110, 1150])[0, :, 0], [5, NAN, NAN, NAN, 115]
    )


def test_a_repeated_depth_with_one_age_is_no_hiatus():
    core = core_of([0, 100, 100, 200], [0, 10, 10, 20]).merge(table_of([0, 20], x=[0, 20]))
    assert_allclose(core.agedepth.resample([90, 100, 110])[0, :, 0], [9, 10, 11])
    assert_allclose(core.agedepth.resample([80, 100, 120], method="mean")[0, :, 0], [8, 10, 12])


def test_samples_in_a_slump_are_left_out_and_their_neighbours_joined():
    core = core_of([0, 100, 100, 200], [0, 10, 15, 25], "BP")
    table = table_of([0, 8, 10, 12, 15, 17, 25], x=[0, 8, 99, 99, 99, 12, 20])
    core = core.merge(table).agedepth.with_slump(10, 15)
    assert_allclose(core.agedepth.resample([90, 100, 110], max_gap=4)[0, :, 0], [9, 10, 11])
    assert_allclose(core.agedepth.resample([80, 100, 120], method="mean")[0, :, 0], [8, 10, 12])
    assert_allclose(core.agedepth.depth_at([100, 110])[0], [10, 16])
    assert_allclose(core.agedepth.accumulation_rate([99, 100, 101])[0], 0.1)


def test_a_slump_between_knots_takes_no_time():
    core = core_of([0, 100], [0, 15], x=[0, 10]).agedepth.with_slump(2, 7)
    assert_allclose(core.agedepth.age_at([1, 2, 5, 7, 11])[0], [10, 20, 20, 20, 60])
    assert_allclose(core.agedepth.resample([10, 60])[0, :, 0], [1, 6])


def test_overlapping_slumps_become_one():
    core = core_of([0, 100], [0, 15]).agedepth.with_slump(2, 5).agedepth.with_slump(5, 7)
    assert_array_equal(breaks_of(core).slumps, [[2, 7]])
    assert np.ptp(core.agedepth.age_at([2, 5, 7]).values) == 0


def test_inserted_slumps_push_a_hiatus_down(gapped):
    core = insert_slumps(gapped[["age"]], [(5, 7.1), (27.1, 30)])
    assert_array_equal(breaks_of(core).hiatuses, [30])
    assert_allclose(core.agedepth.age_at([6, 8.1, 28, 30, 31])[0], [50, 60, 250, 250, 1260])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.agedepth.with_hiatus(50), "not inside the core"),
        (lambda c: c.agedepth.with_slump(50, 60), "not inside the core"),
        (lambda c: c.agedepth.with_slump(8, 5), "top must be above"),
        (lambda c: c.agedepth.with_slump(20, 30), "holds a hiatus"),
        (lambda c: c.agedepth.with_slump(5, 8).agedepth.with_hiatus(6), "inside a slump"),
        (lambda c: c.assign_coords(depth=c["depth"] * 10).agedepth.age_at(5), "were changed"),
    ],
)
def test_bad_breaks_are_named(gapped, call, message):
    with pytest.raises(ValueError, match=message):
        call(gapped)


def test_a_hiatus_in_a_section_that_takes_no_time_takes_none():
    core = core_of([0, 100, 100, 300], [0, 10, 20, 30]).agedepth.with_hiatus(15)
    assert_array_equal(core["age"], [[0, 100, 100, 100, 100, 300]])


@given(
    steps=st.lists(st.sampled_from([0, 0, 1e-9, 3, 100, 5000]), min_size=6, max_size=6),
    breaks=st.lists(st.sampled_from([5, 10, 14, 15, 20, 33, 40, 57]), max_size=3, unique=True),
    slump=st.sampled_from([None, (22, 28), (42, 50)]),
    scale=st.sampled_from([("BP", 1), ("CE", -1), (None, 1), (None, -1)]),
)
def test_no_break_ever_adds_a_reversal(steps, breaks, slump, scale):
    units, sign = scale
    core = core_of(sign * np.cumsum([0, *steps]), np.arange(0, 70, 10), units)
    core = core.agedepth.with_slump(*slump) if slump else core
    for depth in breaks:
        core = core.agedepth.with_hiatus(depth)
    assert (sign * np.diff(core["age"]) >= 0).all()
