import numpy as np
import pytest
import xarray as xr
from analysis_cases import ar1, cube_of, with_gaps
from hypothesis import given
from hypothesis import strategies as st

import xr_agedepth as xa

nan = np.nan


def onset_of(row, threshold=1.0, window=None, **options):
    return cube_of([row], units="CE").agedepth.onset(threshold, window, **options).squeeze()


@pytest.mark.parametrize(("kind", "sign"), [("max", 1), ("min", -1)])
def test_peak_equals_numpy_in_each_iteration(kind, sign):
    rng = np.random.default_rng(0)
    values = with_gaps(rng, ar1(rng, (30, 100)))
    found = cube_of(values).agedepth.peak((80, 10), kind=kind).compute()
    at = 10 + np.nanargmax(sign * values[:, 10:81], axis=1)
    np.testing.assert_array_equal(found["age"], at)
    np.testing.assert_array_equal(found["value"], values[np.arange(30), at])
    assert found["share"] == 1
    assert found["age"].attrs["units"] == "BP"


def test_a_peak_that_the_median_erases_is_recovered():
    centres = np.random.default_rng(1).normal(1000, 100, (400, 1))
    ages = np.arange(400, 1600, 2.0)
    cube = cube_of(np.exp(-0.5 * ((ages - centres) / 25) ** 2), ages)
    found = cube.agedepth.peak((400, 1600))
    assert cube.median("iteration").max() < 0.1
    assert found["value"].min() > 0.999
    np.testing.assert_allclose(found["age"], centres[:, 0], atol=1)
    assert float(found["age"].agedepth.summary()["std"]) == pytest.approx(100, rel=0.1)


def test_no_peak_where_the_window_is_hardly_covered_or_the_record_is_flat():
    rows = [[0, 1, 5, 1, 0, 0], [1, 2, *[nan] * 4], [3] * 6, [nan] * 6, [0, 1, 2, 3, nan, nan]]
    found = cube_of(rows).agedepth.peak((0, 5)).compute()
    np.testing.assert_array_equal(found["age"], [2, nan, nan, nan, 3])
    assert (found["share"], found["share_uncovered"], found["share_at_edge"]) == (0.4, 0.4, 0.2)
    assert cube_of(rows).agedepth.peak((0, 5), min_covered=0)["age"][1] == 1
    assert cube_of(rows).agedepth.peak()["age"][1] == 1


def test_coverage_is_measured_in_time_and_not_in_grid_points():
    cube = cube_of([[0, 1, 2, 1, nan, nan]], [0, 1, 2, 3, 100, 200])
    assert cube.agedepth.peak((0, 200))["age"].isnull().all()


def test_a_flat_top_gives_its_middle_and_ties_go_to_the_earlier_on_any_scale():
    cube = cube_of([[0, 2, 2, 0, 2, 2, 2, 0]])
    assert cube.agedepth.peak()["age"] == 5
    assert xa.to_scale(cube, "CE").agedepth.peak()["age"] == 1945


def test_window_ends_are_inside_despite_rounding():
    cube = cube_of([[0, 1, 2, 3, 9]], np.arange(5) * 0.1, units="ka")
    assert cube.agedepth.peak((0.1, 0.3))["value"] == 3


@pytest.mark.parametrize("scale", ["BP", "ka", "b2k", "CE"])
def test_onset_goes_forward_in_time(scale):
    cube = cube_of([[0, 0, 4, 4, 0, 0]], np.arange(1900, 1960, 10), units="CE")
    shuffled = xa.to_scale(cube, scale).isel(age=[3, 0, 5, 1, 4, 2])
    found = xa.to_scale(shuffled.agedepth.onset(1), "CE")
    assert found["age"].values == pytest.approx([1912.5])


@pytest.mark.parametrize(
    ("row", "options", "age", "counted"),
    [
        ([0, 0, 0, 0], {}, nan, None),
        ([0, 1, 1, 0], {}, nan, None),
        ([2, 2, 0, 0], {"direction": "below"}, 1.5, None),
        ([2, 2, 2, 2], {}, nan, "share_started_beyond"),
        ([nan, 2, 2, 2], {}, nan, "share_started_beyond"),
        ([2, 0, 0, 2], {}, 2.5, "share_started_beyond"),
        ([2, 0, 0, 2], {"started_beyond": "nan"}, nan, "share_started_beyond"),
        ([0, nan, 2, 0, 2], {}, nan, "share_in_gap"),
        ([0, nan, 0, 2, 2], {}, 2.5, None),
        ([0, 2, nan, nan, nan, nan], {"window": (0, 5)}, nan, "share_uncovered"),
        ([0, 2, 0, 2, 2, 2, 0], {"sustained": 3}, 2.5, None),
        ([0, 2, 0, 2, 2, 2, 0], {"sustained": 3.1}, nan, None),
        ([0, 0, 0, 2, 2], {"sustained": 3}, nan, None),
        ([0, 0, 2, 2, 2, 2], {"sustained": 3, "window": (0, 2)}, 1.5, None),
        ([0, 0, 0, 2, 2, 2, 2], {"sustained": 2, "window": (0, 2)}, nan, None),
    ],
)
def test_onset_cases(row, options, age, counted):
    found = onset_of(row, **options).compute()
    np.testing.assert_array_equal(found["age"], age)
    assert found["share"] == np.isfinite(age)
    for name in ("share_started_beyond", "share_in_gap", "share_uncovered"):
        assert found[name] == (name == counted)


@given(st.lists(st.floats(-3, 3), min_size=2, max_size=30))
def test_onset_lies_between_the_ages_of_the_first_crossing(row):
    above = np.array(row) > 1
    crossings = np.flatnonzero(above[1:] & ~above[:-1])
    age = float(onset_of(row)["age"])
    assert crossings[0] <= age <= crossings[0] + 1 if crossings.size else np.isnan(age)


def test_a_lead_within_a_core_is_sharp_whatever_the_age_error():
    shifts = np.random.default_rng(2).normal(0, 50, (200, 1, 1))
    years = np.arange(1000.0, 2000, 5)
    ramps = (years[:, None] - shifts - np.array([1480, 1500])) / 100
    cube = cube_of(ramps, years, "CE", ("iteration", "age", "proxy"), proxy=["A", "B"])
    age = cube.agedepth.onset({"B": 0.5, "A": 0.0}, (1000, 2000))["age"]
    np.testing.assert_allclose(age.sel(proxy="B") - age.sel(proxy="A"), 70)
    assert cube.sel(proxy="B").agedepth.onset({"B": 0.5, "A": 0.0})["threshold"] == 0.5


def test_each_iteration_can_have_its_own_threshold():
    cube = cube_of([[0, 2, 4], [0, 2, 4]], units="CE")
    found = cube.agedepth.onset(xr.DataArray([1.0, 3.0], dims="iteration"))
    np.testing.assert_array_equal(found["age"], [0.5, 1.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.agedepth.peak((1850, 1950)), "time scale"),
        (lambda c: c.agedepth.peak(5), "two ages"),
        (lambda c: c.agedepth.peak((0, nan)), "two ages"),
        (lambda c: c.agedepth.peak(kind="top"), "'max', 'min'"),
        (lambda c: c.agedepth.peak(min_covered=50), "share"),
        (lambda c: c.isel(iteration=0).agedepth.peak(), "needs a cube"),
        (lambda c: c.assign_coords(age=[0, 1, 1]).agedepth.peak(), "distinct"),
        (lambda c: c.drop_vars("age").agedepth.peak(), "coordinate 'age'"),
        (lambda c: (c + np.inf).agedepth.peak().compute(), "infinite"),
        (lambda c: c.assign_coords(age=[0, 1, 2]).agedepth.onset(1), "time scale"),
        (lambda c: c.agedepth.onset((0, 2)), "finite number"),
        (lambda c: c.agedepth.onset(1, sustained=-1), "zero or more"),
        (lambda c: c.expand_dims(proxy=["A"]).agedepth.onset({"B": 1}), "no threshold"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(cube_of([[0, 1, 2]]))
