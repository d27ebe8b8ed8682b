"""What is understood from a run folder, and what is asked for."""

import numpy as np
import pandas as pd
import pytest
from bacon_runs import Run, ages_at
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import xr_agedepth as xa
from xr_agedepth.chronology.breaks import breaks_of
from xr_agedepth.io.formats import bacon

SLUMPS = [(10.5, 12.1), (32, 34.3), (58.5, 63.5)]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dmin": 1.5},
        {"thick": 0.1, "dmax": 3},
        {"thick": 3.3, "extra": 2},
        {"hiatuses": [23]},
        {"hiatuses": [25, 61.5]},
        {"boundaries": [23, 60]},
        {"slumps": SLUMPS},
        {"slumps": SLUMPS, "hiatuses": [47.2]},
        {"slumps": SLUMPS, "boundaries": [77]},
        {"slumps": [(30, 34)], "hiatuses": [34]},
        {"slumps": [(0, 4)]},
        {"slumps": [(90, 95)], "dated": [2, 40, 80]},
    ],
    ids=str,
)
def test_ages_follow_rbacons_rules(tmp_path, options):
    run = Run(tmp_path, **options)
    for path in (tmp_path, run.out, run.bacon):
        assert bacon.recognise(path)
        core = bacon.read(path)
        run.check(core)
    assert core["age"].chunks is None
    assert_allclose(breaks_of(core).hiatuses, options.get("hiatuses", []))
    assert_allclose(breaks_of(core).slumps.ravel(), np.ravel(options.get("slumps", [])))


def test_what_was_understood_is_reported(tmp_path):
    Run(tmp_path, dmin=1.5, slumps=SLUMPS, hiatuses=[47.2])
    expected = {
        "source": "LAKE_1_18.out",
        "source_format": "bacon",
        "thick": 5,
        "thick_source": "LAKE_1_18.bacon",
        "top": 1,
        "sections": 18,
        "run_slumps": "10.5-12.1, 32-34.3, 58.5-63.5",
        "run_hiatuses": "47.2",
        "run_boundaries": "none",
    }
    assert bacon.read(tmp_path).attrs.items() >= expected.items()


def test_bcad_gives_calendar_years(tmp_path):
    run = Run(tmp_path, BCAD="TRUE", hiatuses=[23])
    core = bacon.read(tmp_path)
    assert core["age"].attrs["scale"] == "CE"
    assert_allclose(ages_at(core, run.depths), 1950 - run.ages(run.depths), atol=1e-6)


def test_several_runs_are_listed_and_never_picked(tmp_path):
    coarse, fine = Run(tmp_path), Run(tmp_path, thick=2)
    with pytest.raises(ValueError, match=r"LAKE_1_20.out \(K = 20\), LAKE_1_50.out.*run="):
        bacon.read(tmp_path)
    for choice in (20, "20", "LAKE_1_20", "LAKE_1_20.out"):
        coarse.check(bacon.read(tmp_path, run=choice))
    fine.check(bacon.read(tmp_path, run=50))
    with pytest.raises(ValueError, match="no finished run 7"):
        bacon.read(tmp_path, run=7)
    Run(tmp_path, name="OTHER")
    with pytest.raises(ValueError, match="several runs"):
        bacon.read(tmp_path, run=20)


def test_prepared_runs_and_lead_files_are_not_runs(tmp_path):
    run = Run(tmp_path)
    Run(tmp_path, thick=2).out.write_text("")
    (tmp_path / "LAKE_1_20_bacon.out").touch()
    np.savetxt(tmp_path / "LAKE_1_20_plum.out", np.full((40, 31), 14.0))
    run.check(bacon.read(tmp_path))


@pytest.mark.parametrize(
    "name", ["LAKE_1_20_plum.out", "LAKE_1_20_ages.txt", "LAKE_1_settings.txt"]
)
def test_look_alikes_name_the_file_to_open(tmp_path, name):
    Run(tmp_path)
    np.savetxt(tmp_path / "LAKE_1_20_plum.out", np.full((40, 31), 14.0))
    assert bacon.recognise(tmp_path / name)
    with pytest.raises(ValueError, match=r"Open LAKE_1_20\.out instead"):
        bacon.read(tmp_path / name)


@pytest.mark.parametrize("out", ["LAKE_1_20_out.txt", "LAKE_1_20_ou.txt", "ensemble.txt"])
def test_renamed_files(tmp_path, out):
    run = Run(tmp_path, hiatuses=[23])
    paths = run.out.rename(tmp_path / out), run.bacon.rename(tmp_path / "LAKE_1_20_bacon.txt")
    for path in (tmp_path, *paths):
        assert bacon.recognise(path)
        run.check(bacon.read(path))


def test_a_plain_matrix_of_ages_is_not_recognised(tmp_path):
    for name, ages in {"ka.txt": [0.1, 0.3, 0.6, 0.9, 1.2], "yr.txt": [5, 9, 20, 30, 40]}.items():
        np.savetxt(tmp_path / name, np.tile(ages, (9, 1)))
        assert not bacon.recognise(tmp_path / name)
    assert not bacon.recognise(tmp_path)


@pytest.mark.parametrize("missing", [(), ("settings",)])
def test_bacon_22_wrote_the_bottom_of_the_core(tmp_path, missing):
    run = Run(tmp_path, dmin=1.5, dmax=99.5)
    edit(run.bacon, "101.5;", "99.5;")
    for name in missing:
        getattr(run, name).unlink()
    core = bacon.read(tmp_path)
    run.check(core)
    assert core.attrs["thick_source"] == "inferred"


def test_a_later_d_max_does_not_make_a_run_look_old(tmp_path):
    Run(tmp_path, d_max=100).check(bacon.read(tmp_path))


@pytest.mark.parametrize("options", [{}, {"extra": 2}, {"thick": 2.5}, {"slumps": SLUMPS}], ids=str)
def test_without_a_bacon_file_the_round_thickness_is_used(tmp_path, options):
    run = Run(tmp_path, **options)
    run.bacon.unlink()
    core = bacon.read(tmp_path)
    run.check(core)
    assert core.attrs["thick_source"] == "inferred"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thick": 3.5}, "no round thickness fits"),
        ({"dmax": 22}, "5 and 6 and 7 fit"),
        ({"d_max": 59}, "differ from its _ages.txt"),
    ],
)
def test_an_unclear_thickness_is_asked_for(tmp_path, options, message):
    run = Run(tmp_path, **options)
    run.bacon.unlink()
    with pytest.raises(ValueError, match=f"{message}.*thick="):
        bacon.read(tmp_path)
    run.check(bacon.read(tmp_path, thick=run.thick))


def test_a_lone_out_file_needs_its_depths(tmp_path):
    run = Run(tmp_path, dmin=7)
    for file in (run.bacon, run.settings, run.summary, run.dates):
        file.unlink()
    with pytest.raises(ValueError, match="thick= and top="):
        bacon.read(run.out)
    with pytest.raises(ValueError, match="top="):
        bacon.read(run.out, thick=5)
    run.check(bacon.read(run.out, thick=5, top=7))


def test_options_that_contradict_the_run_are_refused(tmp_path):
    Run(tmp_path)
    with pytest.raises(ValueError, match="contradicts"):
        bacon.read(tmp_path, thick=1)
    with pytest.raises(ValueError, match="must be breaks of the run"):
        bacon.read(tmp_path, hiatuses=[40])
    with pytest.raises(ValueError, match="a top and a bottom"):
        bacon.read(tmp_path, slumps=[40])


@pytest.mark.parametrize("top", [0.0, 0.5])
def test_the_summary_shows_whether_plum_floored_its_top(tmp_path, top):
    run = Run(tmp_path, dmin=0.5)
    run.top = top
    run._write_summary(0.5, 98)
    edit(run.bacon, "Det 0 ", "Cal 5 : Plum, 2, 50, C:\\runs\\x.plum;\nDet 0 ")
    core = bacon.read(tmp_path)
    assert core.attrs["source_format"] == "plum"
    run.check(core)


@pytest.mark.parametrize(
    ("options", "later"),
    [
        ({}, {"slump": "3034"}),
        ({"dated": [2, 20]}, {"slump": "3034"}),
        ({"slumps": SLUMPS}, {"slump": ""}),
        ({"slumps": SLUMPS}, {"slump": "3034"}),
        ({"slumps": SLUMPS, "hiatuses": [47.2]}, {"slump": "", "hiatus_depths": "NA"}),
        ({}, {"hiatus_depths": 40, "d_min": 10, "d_max": 300}),
        ({"hiatuses": [23]}, {"boundary": 60}),
    ],
    ids=str,
)
def test_settings_of_a_later_call_change_nothing(tmp_path, options, later):
    Run(tmp_path, **options, **later).check(bacon.read(tmp_path))


def test_slumps_that_cannot_be_recovered_are_asked_for(tmp_path):
    run = Run(tmp_path, slumps=SLUMPS, slump="")
    run.summary.unlink()
    with pytest.raises(ValueError, match="slumps="):
        bacon.read(tmp_path)
    run.check(bacon.read(tmp_path, slumps=SLUMPS))
    run.check(bacon.read(tmp_path, slumps=np.ravel(SLUMPS)))


def test_limits_that_split_in_two_ways_need_the_dates(tmp_path):
    run = Run(tmp_path, slumps=[(12, 34)])  # Also 1-2 and 3-4.
    run.summary.unlink()
    run.check(bacon.read(tmp_path))
    run.dates.unlink()
    with pytest.raises(ValueError, match=r"'1234'.*slumps="):
        bacon.read(tmp_path)


def test_slumps_given_to_rbacon_bottom_first(tmp_path):
    run = Run(tmp_path, slumps=[(30, 34), (60, 62.5)], slump="6062.53034")
    run.summary.unlink()
    run.check(bacon.read(tmp_path))


def test_dates_edited_after_the_run_are_not_slumps(tmp_path):
    run = Run(tmp_path, dated=[2, 40, 80, 90])
    edit(run.dates, ",40\n", ",41\nnew,3000,40,60\n")
    run.check(bacon.read(tmp_path))


def test_a_boundary_is_not_guessed(tmp_path):
    run = Run(tmp_path, boundaries=[23])
    run.settings.unlink()
    with pytest.raises(ValueError, match=r"hiatuses=.*boundaries="):
        bacon.read(tmp_path)
    run.check(bacon.read(tmp_path, boundaries=[23]))
    assert list(breaks_of(bacon.read(tmp_path, hiatuses=[23])).hiatuses) == [23]


@settings(max_examples=25)
@given(
    limits=st.lists(st.integers(5, 470), min_size=2, max_size=6, unique=True),
    missing=st.sets(st.sampled_from(["summary", "dates", "settings"]), max_size=2),
)
def test_slumps_are_right_or_asked_for(tmp_path_factory, limits, missing):
    slumps = np.sort(limits[: len(limits) // 2 * 2]).reshape(-1, 2) / 5
    folder = tmp_path_factory.mktemp("run")
    run = Run(folder, slumps=slumps.tolist(), iterations=5)
    for name in missing:
        getattr(run, name).unlink()
    try:
        core = bacon.read(folder)
    except ValueError as error:
        assert "slumps=" in str(error)
        assert "summary" in missing
    else:
        run.check(core)


@pytest.mark.parametrize("name", ["bacon", "settings"])
def test_damaged_companions_are_named(tmp_path, name):
    file = getattr(Run(tmp_path), name)
    file.write_text("Bacon 0: FixT, 20")
    with pytest.raises(ValueError, match=f"{file.name} is damaged"):
        bacon.read(tmp_path)


def test_the_simulated_run_dates_the_peak_of_lead(tmp_path):
    folder = xa.tutorial.bacon_run(tmp_path / "run", iterations=200)
    proxies = pd.read_csv(folder / "proxies.csv")
    assert list(proxies) == ["Depth (cm)", "Pb (µg/g)", "Pb_sd", "clay (%)"]
    peak = proxies["Depth (cm)"][proxies["Pb (µg/g)"].idxmax()]
    years = 1950 - np.median(ages_at(bacon.read(folder), [0, peak, 60]), axis=0)
    assert (np.abs(years - [2015, 1975, 1700]) < [2, 12, 45]).all()
    with pytest.raises(FileExistsError):
        (tmp_path / "proxies.csv").touch()
        xa.tutorial.bacon_run(tmp_path)
