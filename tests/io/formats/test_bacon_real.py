"""Real runs, against the output of rbacon and rplum themselves."""

import shutil

import numpy as np
import pandas as pd
import pytest
from bacon_runs import ages_at
from numpy.testing import assert_allclose

from xr_agedepth.chronology.breaks import breaks_of
from xr_agedepth.io.formats import bacon, pyplum

pytestmark = pytest.mark.filterwarnings("ignore:The curves that rbacon reports for RLGH3_47")

SLUMPS = {
    "KITE_M4": [(10.5, 12.1), (32, 34.3), (58.5, 63.5)],
    "MSB2K_slump_bcad": [(30, 34), (60, 62.5)],
    "MSB2K_slump_v4": [(30, 34)],
}


def as_rbacon(case, ages):
    """That run's calendar has no year zero."""
    return ages - 1 if case.endswith("slump_bcad") else ages


def comparable(case, depths):
    """rbacon 3 has a step in the section that holds a boundary."""
    return ~((depths > 120) & (depths < 125) & case.endswith("boundary"))


@pytest.mark.parametrize(
    ("case", "run", "tolerance"),
    [
        ("bacon/KITE_M4", 24, 0.01),
        ("bacon/MSB2K_plain", 21, 0.5),
        ("bacon/RLGH3_hiatus", 47, 0.5),
        ("bacon/RLGH3_boundary", 47, 0.5),
        ("bacon/MSB2K_slump_bcad", 19, 0.5),
        ("bacon/RLGH3_hiatus_v4", 47, 0.5),
        ("bacon/MSB2K_slump_v4", 20, 0.5),
        ("bacon/MSB2K_bacon22", 20, 7.5),
        ("plum/HP1C_two_runs", 15, 0.05),
        ("plum/HP1C_two_runs", 30, 0.05),
        ("plum/Sim01_radium", 31, 0.05),
        ("plum/HP1C_bcad", 28, 0.05),
    ],
)
def test_the_runs_own_summary_is_reproduced(data, case, run, tolerance):
    assert bacon.recognise(data / case)
    assert not pyplum.recognise(data / case)
    core = bacon.read(data / case, run=run)
    table = np.loadtxt(next((data / case).glob(f"*_{run}_ages.txt")), skiprows=1)
    table = table[comparable(case, table[:, 0])]
    depths = table[:, 0] + 4 * (table[:, 0] > 30) * case.endswith("slump_v4")
    ages = as_rbacon(case, ages_at(core, depths))
    ours = [*np.quantile(ages, [0.025, 0.975, 0.5], axis=0), ages.mean(axis=0)]
    assert_allclose(np.transpose(ours), table[:, 1:], rtol=0, atol=tolerance + 1e-6)
    assert core["age"].attrs["scale"] == ("CE" if "bcad" in case else "BP")
    assert core.attrs["source_format"] == case.split("/")[0]
    assert core["depth"].attrs["units"] == "cm"


def test_single_iterations_equal_rbacons(data):
    files = sorted(data.glob("bacon/*/expected_age_at_depth.csv"))
    assert len(files) == 6
    for file in files:
        case, table = file.parent.name, pd.read_csv(file).to_numpy()
        table = table[comparable(case, table[:, 0])]
        ages = ages_at(bacon.read(file.parent).isel(iteration=slice(25)), table[:, 0])
        assert_allclose(as_rbacon(case, ages).T, table[:, 1:], rtol=0, atol=1e-6, err_msg=case)


@pytest.mark.parametrize("case", SLUMPS)
@pytest.mark.parametrize("missing", ["nothing", "*_ages.txt", "*.csv", "*.bacon", "*_settings.txt"])
def test_slumps_are_recovered_with_any_one_file_missing(data, tmp_path, case, missing):
    ignore = shutil.ignore_patterns(missing)
    folder = shutil.copytree(data / "bacon" / case, tmp_path / "run", ignore=ignore)
    # Only the settings tell a short hiatus from a boundary.
    core = bacon.read(folder, boundaries=[] if "settings" in missing else None)
    assert_allclose(breaks_of(core).slumps, SLUMPS[case])
    assert_allclose(core["age"], bacon.read(data / "bacon" / case)["age"])
    assert list(breaks_of(core).hiatuses) == ([5] if case == "KITE_M4" else [])


@pytest.mark.parametrize(
    "case", ["bacon/MSB2K_plain", "bacon/MSB2K_bacon22", "bacon/RLGH3_boundary", "plum/HP1C_bcad"]
)
def test_the_thickness_is_inferred_without_a_bacon_file(data, tmp_path, case):
    folder = shutil.copytree(data / case, tmp_path / "r", ignore=shutil.ignore_patterns("*.bacon"))
    core = bacon.read(folder)
    assert core.attrs["thick_source"] == "inferred"
    assert_allclose(core["age"], bacon.read(data / case)["age"])


@pytest.mark.parametrize(
    ("case", "top", "thick", "bottom"),
    [("plum/LL14", 0, 1, 60), ("plum/HP1C_proxies", 0, 1, 51), ("bacon/MSB2K_packaged", 1, 5, 106)],
)
def test_runs_with_no_usable_summary(data, case, top, thick, bottom):
    core = bacon.read(data / case)
    rows = np.loadtxt(next((data / case).glob("*.out")))
    assert_allclose(core["depth"], np.arange(top, bottom + 1, thick))
    assert_allclose(core["age"][:, -1], rows[:, 0] + thick * rows[:, 1:-2].sum(axis=1))


def test_only_the_files_of_runs_are_recognised(data):
    endings = (".out", ".bacon", ".plum", "_ages.txt", "_settings.txt")
    for file in filter(lambda path: path.is_file(), data.rglob("*")):
        kind = file.relative_to(data).parts[0]
        ours = kind in ("bacon", "plum") and file.name.endswith(endings)
        assert bacon.recognise(file) == (ours or file.name.endswith("_Plum.out")), file
        assert kind == "pyplum" or not pyplum.recognise(file), file
    for folder in data.glob("*/*/"):
        assert bacon.recognise(folder) == (folder.parent.name in ("bacon", "plum")), folder
