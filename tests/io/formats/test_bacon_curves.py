"""rbacon's reported and sampled curves, failed chains, and the unit of a run's ages."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bacon_runs import Run, ages_at
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import xr_agedepth as xa
from xr_agedepth.io.formats.bacon import chain

pytestmark = pytest.mark.filterwarnings("error")


def with_memory(run, memory):
    """Rewrite a simulated run so that its rates are innovations with this memory."""
    run.rows[:, -2] = memory
    np.savetxt(run.out, run.rows, fmt="%.12g")
    return run


def as_sampled(run, breaks=()):
    """Turn the innovations of a run into rates, so that its `ages` are those of the sampler."""
    for row in run.rows:
        for k in range(run.sections - 1, 0, -1):
            if k - 1 not in breaks:
                row[k] = row[-2] * row[k + 1] + (1 - row[-2]) * row[k]
    return run


@given(st.floats(0.3, 0.7), st.sampled_from([None, 20.0, 42.0]), st.sampled_from([None, 7]))
def test_sampled_curves_follow_the_recursion(tmp_path_factory, memory, hiatus, chunks):
    hiatuses = [hiatus] if hiatus else []
    run = Run(tmp_path_factory.mktemp("run"), hiatuses=hiatuses, slumps=[(60, 64)])
    with_memory(run, memory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chain, "BLOCK_BYTES", 2000)
        reported, sampled = (
            xa.open_ensemble(run.folder, curves=curves, chunks=chunks)
            for curves in ("reported", "sampled")
        )
    run.check(reported)
    as_sampled(run, [run.section(depth) for depth in hiatuses]).check(sampled)
    assert (reported.attrs["curves"], sampled.attrs["curves"]) == ("reported", "sampled")


def test_sampled_curves_start_at_the_unrounded_top(tmp_path):
    with_memory(Run(tmp_path, dmin=1.5), 0.5)
    assert xa.open_ensemble(tmp_path, curves="reported")["depth"][0] == 1
    assert xa.open_ensemble(tmp_path, curves="sampled")["depth"][0] == 1.5


def test_true_rates_are_left_alone(tmp_path):
    run = Run(tmp_path, dmin=1.5, hiatuses=[42])
    as_sampled(with_memory(run, 0.7), [run.section(42)])
    with_memory(run, 0.7).check(xa.open_ensemble(tmp_path, curves="sampled"))
    run.check(xa.open_ensemble(tmp_path))


def test_a_large_difference_gives_a_warning_and_the_reported_curves(tmp_path):
    run = with_memory(Run(tmp_path, thick=1.0, dmax=30, iterations=400), 0.15)
    run.check(xa.open_ensemble(tmp_path))
    run.rows[:, 1:4] *= 5
    with pytest.warns(UserWarning, match=r"sd in the mean age.*curves='sampled'") as caught:
        with_memory(run, 0.7).check(core := xa.open_ensemble(tmp_path))
    assert caught[0].filename == __file__
    assert "fitted to the dates" in core.attrs["notes"]
    with pytest.raises(ValueError, match="'reported', 'sampled'"):
        xa.open_ensemble(tmp_path, curves="fitted")


@pytest.mark.parametrize(("thick", "dmax"), [(0.05, 1), (1.0, 20), (5.0, 98)])
def test_memory_is_judged_over_one_unit_of_depth(tmp_path, thick, dmax):
    run = Run(tmp_path, thick=thick, dmax=dmax)
    with_memory(run, 0.9**thick)
    assert "notes" not in xa.open_ensemble(tmp_path, curves="sampled").attrs
    with_memory(run, 0.98**thick)
    with pytest.warns(UserWarning, match=r"mean memory .* is 0\.980"):
        xa.open_ensemble(tmp_path, curves="sampled")


@pytest.mark.parametrize(
    ("unit", "scale"),
    [("yr", "BP"), ("cal yr BP", "BP"), ("AD", "BP"), ("kyr", "ka"), ("ka", "ka"), ("Myr", "Ma")],
)
def test_the_age_unit_is_the_scale(tmp_path, unit, scale):
    run = Run(tmp_path, age_unit=unit)
    run.check(core := xa.open_ensemble(tmp_path))
    assert core["age"].attrs["scale"] == scale
    years = {"BP": 1, "ka": 1e3, "Ma": 1e6}[scale]
    assert_allclose(xa.open_ensemble(tmp_path, scale="BP")["age"], years * core["age"])


def test_an_unknown_age_unit_is_not_called_years(tmp_path):
    Run(tmp_path, age_unit="days")
    with pytest.raises(ValueError, match="'days', name none"):
        xa.open_ensemble(tmp_path).agedepth.to_scale("CE")


def test_calibrated_dates_are_in_years_whatever_the_label(tmp_path):
    run = Run(tmp_path, age_unit="kyr")
    run.bacon.write_text(run.bacon.read_text().replace("30, 0;", "30, 0, 0, 0, 3, 4, 1;"))
    with pytest.warns(UserWarning, match="only a label"):
        assert xa.open_ensemble(tmp_path)["age"].attrs["scale"] == "BP"


def test_the_tutorial_run_holds_true_rates(tmp_path):
    run = xa.tutorial.bacon_run(tmp_path, iterations=300)
    xr.testing.assert_equal(xa.open_ensemble(run), xa.open_ensemble(run, curves="sampled"))


def test_sampled_curves_of_a_real_run_match_the_reference_posterior(data):
    expected = pd.read_csv(data / "dates/MSB2K/expected.csv")
    misfit = {}
    for curves in ("reported", "sampled"):
        core = xa.open_ensemble(data / "bacon/MSB2K_packaged", curves=curves)
        means = ages_at(core, expected["depth"]).mean(axis=0)
        misfit[curves] = (abs(means - expected["mean"]) / expected["sd"]).max()
    assert misfit["sampled"] < 0.15 < 0.4 < misfit["reported"]


def test_which_real_runs_warn_and_which_change(data):
    warned, changed = set(), set()
    for folder in [*data.glob("bacon/*"), data / "plum/LL14", data / "plum/HP1C_bcad"]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            reported = xa.open_ensemble(folder)
        warned |= {folder.name} if caught else set()
        if not reported.equals(xa.open_ensemble(folder, curves="sampled")):
            changed.add(folder.name)
    assert warned == {"RLGH3_hiatus"}
    assert changed == {folder.name for folder in data.glob("bacon/*")} - {"MSB2K_bacon22"}
