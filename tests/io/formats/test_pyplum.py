import numpy as np
import pytest
from numpy.testing import assert_allclose

from xr_agedepth.io.formats import bacon, pyplum

ROWS = np.array([[-62.5, 9, 9, 9, 0.1, 6000], [-62.4, 1, 2, 3, 0.2, 80], [-62.6, 2, 2, 5, 0.3, 81]])
AGES = [[-62.4, -60.4, -56.4, -50.4], [-62.6, -58.6, -54.6, -44.6]]


def write_settings(folder, sections=3, reparametrised=False):
    lines = ["1.000"] * 13 + ["2.000", f"{sections}.000", "2.000", "True", "False"]
    lines += [str(reparametrised), "".join(f"{2.0 * n}," for n in range(sections + 1))]
    (folder / "BOG_settings.txt").write_text("\n".join(lines))


@pytest.fixture
def run(tmp_path):
    """A simulated run."""
    np.savetxt(tmp_path / "BOG_3.out", ROWS, "%.3f", ",")
    np.savetxt(tmp_path / "BOG_3_Plum.out", ROWS[:, :2], "%.3f", ",")
    np.savetxt(tmp_path / "BOG_3_Reservour.out", ROWS[:, 1], "%.3f", ",")
    np.savetxt(tmp_path / "Simulaltions_BOG_3_1.0.txt", np.sort(ROWS), "%.3f", ",")
    header = "depth,min,max,mean,median"
    np.savetxt(tmp_path / "ages_BOG_3_1.0.txt", ROWS[:, :5], "%.3f", ",", header=header)
    write_settings(tmp_path)
    return tmp_path


@pytest.mark.parametrize("chunks", [None, {}])
def test_the_starting_point_is_dropped(run, chunks):
    for path in (run, run / "BOG_3.out"):
        assert pyplum.recognise(path)
        assert not bacon.recognise(path)
        core = pyplum.read(path, chunks=chunks)
        assert_allclose(core["age"], AGES)
        assert_allclose(core["depth"], [0, 2, 4, 6])


@pytest.mark.parametrize(
    "name",
    [
        "Simulaltions_BOG_3_1.0.txt",
        "ages_BOG_3_1.0.txt",
        "BOG_3_Plum.out",
        "BOG_3_Reservour.out",
        "BOG_settings.txt",
    ],
)
def test_look_alikes_name_the_file_to_open(run, name):
    assert pyplum.recognise(run / name) or bacon.recognise(run / name)
    with pytest.raises(ValueError, match=r"Open BOG_3\.out instead"):
        pyplum.read(run / name)


@pytest.mark.parametrize("stale", [True, False])
def test_without_its_settings_the_thickness_is_asked_for(run, stale):
    write_settings(run, sections=8) if stale else (run / "BOG_settings.txt").unlink()
    assert pyplum.recognise(run)
    with pytest.raises(ValueError, match="thick="):
        pyplum.read(run)
    assert_allclose(pyplum.read(run, thick=2)["age"], AGES)


def test_columns_that_are_not_rates_are_refused(run):
    write_settings(run, reparametrised=True)
    with pytest.raises(ValueError, match="not accumulation rates"):
        pyplum.read(run)


def test_pyplums_own_summary_is_reproduced(data):
    folder = data / "pyplum" / "HP1C"
    core = pyplum.read(folder)
    table = np.loadtxt(folder / "ages_HP1C_16_1.0.txt", delimiter=",")
    table = table[np.isin(table[:, 0], core["depth"])]
    assert core.sizes["iteration"] == 500
    assert_allclose(core["age"].sel(depth=table[:, 0]).mean("iteration"), table[:, 3], atol=0.005)
