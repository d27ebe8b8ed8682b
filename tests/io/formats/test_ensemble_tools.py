"""Simulated output of Bchron, clam, Undatable, OxCal, SISAL and LiPD."""

import gzip
import json
import pickle
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
import scipy.io
from reader_files import lipd_ensemble, lipd_table, simulated_ages, write_lipd, write_rows

import xr_agedepth as xa
from xr_agedepth.io import files

pytestmark = pytest.mark.filterwarnings("error")

AGES, DEPTHS = simulated_ages(200)
RUN = {"theta": AGES[:, :3], "thetaPredict": AGES[:, ::-1], "predictPositions": DEPTHS[::-1]}


def check(core, kind, scale="BP", ages=AGES, depths=DEPTHS):
    assert (core.attrs["source_format"], core["age"].attrs["scale"]) == (kind, scale)
    np.testing.assert_array_equal(core["depth"], depths)
    np.testing.assert_allclose(core["age"], ages, rtol=1e-12)


def write_csv_as_r(path, matrix):
    head = ['""', *(f'"V{i + 1}"' for i in range(matrix.shape[1]))]
    return write_rows(path, [head, *([f'"{i + 1}"', *row] for i, row in enumerate(matrix))])


@pytest.mark.parametrize("compression", ["gzip", "bzip2", "xz", None])
def test_bchron_is_recognised_from_its_content(tmp_path, compression):
    rdata.write_rds(tmp_path / "run.bin", RUN, compression=compression)
    check(xa.open_ensemble(tmp_path / "run.bin"), "bchron")


def test_a_fixed_scale_is_converted_not_relabelled(tmp_path):
    rdata.write_rds(tmp_path / "run.rds", RUN)
    check(xa.open_ensemble(tmp_path, scale="CE"), "bchron", "CE", 1950 - AGES)


def test_a_workspace_with_two_runs_lists_them(tmp_path):
    later = {**RUN, "thetaPredict": RUN["thetaPredict"] + 5}
    rdata.write_rda(path := tmp_path / "all.RData", {"a": RUN, "x": np.ones(3), "b": later})
    with pytest.raises(ValueError, match=r"'a', 'b' with variable="):
        xa.open_ensemble(path)
    check(xa.open_ensemble(path, variable="b"), "bchron", ages=AGES + 5)


def test_bchron_exported_as_csv(tmp_path):
    path = write_csv_as_r(tmp_path / "lake_thetaPredict.csv", AGES)
    with pytest.raises(ValueError, match="predictPositions"):
        xa.open_ensemble(path)
    check(xa.open_ensemble(path, depths=DEPTHS), "bchron")
    write_rows(tmp_path / "lake_predictPositions.csv", [['""', '"x"'], *enumerate(DEPTHS, 1)])
    check(xa.open_ensemble(path), "bchron")


def write_clam(folder, ages, model="interpolated", depths=DEPTHS):
    summary = np.column_stack([depths, *np.quantile(ages, [0.025, 0.975], 0), ages.mean(0), depths])
    rows = [["depth", "min95%", "max95%", "best", "accrate"], *summary.round(1)]
    return write_rows(folder / f"Lake_{model}_ages.txt", rows, "\t")


@pytest.mark.parametrize(("scale", "ages"), [("BP", AGES), ("CE", 1950 - AGES)])
def test_clam_drops_its_first_curve_and_finds_its_own_summary(tmp_path, scale, ages):
    write_csv_as_r(tmp_path / "chron.csv", np.vstack([ages.mean(0), ages]).T)
    write_clam(tmp_path, ages + 500, "another", DEPTHS * 2)
    with pytest.raises(ValueError, match="another run"):
        xa.open_ensemble(tmp_path)
    summary = write_clam(tmp_path, ages)
    check(xa.open_ensemble(tmp_path), "clam", scale, ages)
    with pytest.raises(ValueError, match=r"write.csv\(chron"):
        xa.open_ensemble(summary)


def test_clam_with_a_hiatus_has_only_the_deepest_part(tmp_path):
    write_clam(tmp_path, AGES)
    rdata.write_rda(tmp_path / "all.RData", {"chron": AGES.T[8:, [0, *range(200)]], "m": AGES})
    with pytest.warns(UserWarning, match="deepest part"):
        check(xa.open_ensemble(tmp_path / "all.RData"), "clam", "BP", AGES[:, 8:], DEPTHS[8:])


def write_mat(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update(variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


def test_undatable(tmp_path, no_compute):
    path = write_mat(tmp_path / "a_bigmat.mat", tempage=AGES, depthrange=DEPTHS[None])
    check(xa.open_ensemble(path), "undatable")
    with no_compute():
        lazy = xa.open_ensemble(path, chunks=150)
    assert lazy["age"].chunks[0] == (150, 50)
    check(pickle.loads(pickle.dumps(lazy)), "undatable")
    scipy.io.savemat(tmp_path / "old.mat", {"tempage": AGES.T, "depthrange": DEPTHS})
    check(xa.open_ensemble(tmp_path / "old.mat"), "undatable")
    with pytest.raises(ValueError, match="tempage"):
        xa.open_ensemble(write_mat(tmp_path / "other.mat", x=AGES))


def test_oxcal(tmp_path):
    head = ['"Pass"', '"base"', '""', '"R1"', '"R1"', '"top"', ""]
    rows = [[i, *(1950 - row[[3, 0, 2, 1, 0]]), ""] for i, row in enumerate(AGES)]
    path = write_rows(tmp_path / "any.csv", [head, *rows])
    with pytest.raises(ValueError, match=r"depths=.*'base'"):
        xa.open_ensemble(path)
    core = xa.open_ensemble(path, depths={"base": 30, 3: 20, "R1_2": 10, "top": 0}, scale="BP")
    check(core, "oxcal", "BP", AGES[:, :4], [0, 10, 20, 30])
    with pytest.raises(ValueError, match="several columns"):
        xa.open_ensemble(path, depths={"R1": 1, "top": 0})


@pytest.mark.parametrize(
    "name", ["7-Simulated-Bacon.RData", "renamed.RData", "mc_bacon_ensemble.txt"]
)
def test_sisal_dates_nothing_across_a_hiatus(tmp_path, name):
    ages = AGES + 5000 * (DEPTHS[5] < DEPTHS)
    ages[:, 5] = np.nan
    frame = pd.DataFrame(ages.T).add_prefix("V")
    frame.insert(0, "depth_sample", DEPTHS)
    frame.insert(0, "sample_id", np.arange(12.0) + 400)
    if name.endswith("txt"):
        frame.to_csv(tmp_path / name, sep=" ", header=False, index=False, na_rep="NA")
    else:
        rdata.write_rda(tmp_path / name, {"ensemble": frame})
    core = xa.open_ensemble(tmp_path / name)
    check(core, "sisal", "BP", ages)
    assert core["depth"].attrs["units"] == ("cm" if name.endswith("txt") else "mm")
    assert core["sample_id"].values.tolist() == list(range(400, 412))
    dated = core.agedepth.depth_at([450, 3000, 6000]).notnull().any("iteration")
    assert dated.values.tolist() == [True, False, True]


ENSEMBLE = lipd_ensemble("e.csv", AGES, DEPTHS)
TABLE = lipd_table(
    "p.csv", [[0.01, 9, 4], [0.2, 99, "nan"], [0.25, 999, 6]], depth="m", age="BP", Pb="ppm"
)


def test_lipd_brings_its_proxies(tmp_path):
    coded = {**lipd_table("q.csv", [[1, -99], [27, 8]], depth="cm", Zn=""), "missingValue": "-99"}
    core = xa.open_ensemble(write_lipd(tmp_path / "lake.zip", [ENSEMBLE], [TABLE, coded]))
    check(core, "lipd")
    assert core["Pb"].to_series().dropna().to_dict() == {1: 4, 25: 6}
    assert core["Zn"].to_series().dropna().to_dict() == {27: 8}
    assert json.loads(core.attrs["left_out"]) == {"age": "an age"}


def test_lipd_lists_its_ensembles_and_tables(tmp_path):
    other = lipd_ensemble("f.csv", 1950 - AGES, DEPTHS, "yr AD")
    path = write_lipd(
        tmp_path / "a.lpd", [ENSEMBLE, other], [TABLE, {**TABLE, "filename": "q.csv"}]
    )
    with pytest.raises(ValueError, match=r"ensemble=.*chron0model0ensemble0.*chron1model0"):
        xa.open_ensemble(path)
    core = xa.open_ensemble(path, ensemble=1)
    check(core, "lipd", "CE", 1950 - AGES)
    assert list(core) == ["age", "Pb (paleo0measurement0)", "Pb (paleo0measurement1)"]
    assert list(xa.open_ensemble(path, ensemble="chron0model0ensemble0", table=1)) == ["age", "Pb"]
    with pytest.raises(ValueError, match="table="):
        xa.read_proxies(path)


def test_lipd_does_not_guess_which_core_a_record_is_from(tmp_path):
    records = [{"measurementTable": [{**TABLE, "filename": f"{n}.csv"}]} for n in "ab"]
    ensembles = [ENSEMBLE, {**ENSEMBLE, "filename": "f.csv"}]
    with pytest.warns(UserWarning, match="which go together"):
        core = xa.open_ensemble(
            write_lipd(tmp_path / "a.lpd", ensembles, paleoData=records), ensemble=0
        )
    assert list(core) == ["age"]


def test_lipd_takes_the_depths_that_the_ensemble_was_made_for(tmp_path):
    rows = [[depth * 0.9, "core 1, section 2", depth, i] for i, depth in enumerate(DEPTHS)]
    table = lipd_table("p.csv", rows, depth="cm", label="", depthComposite="cm", Pb="")
    core = xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [ENSEMBLE], [table]))
    assert core["Pb"].to_series().to_dict() == {depth: i for i, depth in enumerate(DEPTHS)}


def test_lipd_with_repeated_depths_ties_and_reversals(tmp_path):
    ages, depths = np.array([[0.0, 10, 10, 10, 30], [0, 20, 20, 15, 40]]), [0, 1, 1, 2, 3]
    core = xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [lipd_ensemble("e.csv", ages, depths)]))
    check(core, "lipd", "BP", ages, depths)


def test_lipd_with_a_wrong_depth_label(tmp_path):
    path = write_lipd(
        tmp_path / "a.lpd",
        [lipd_ensemble("e.csv", AGES, DEPTHS, depth_units="mm")],
        [lipd_table("p.csv", [[1, 4], [27, 6]], depth="cm", Pb="")],
    )
    with pytest.raises(ValueError, match="mix-up"):
        xa.open_ensemble(path)
    assert xa.open_ensemble(path, depth_units="cm")["sample_depth"].values.tolist() == [1, 27]


def test_lipd_proxy_ensemble_is_refused(tmp_path):
    sst = lipd_table("s.csv", [[1, 20, 21], [2, 22, 23]], depth="cm", sst=("degC", 2))
    path = write_lipd(tmp_path / "a.lpd", paleoData=[{"model": [{"ensembleTable": [sst]}]}])
    with pytest.raises(ValueError, match="values of a proxy, not ages"):
        xa.open_ensemble(path)


@pytest.fixture
def binary_files(tmp_path):
    rdata.write_rds(tmp_path / "run.rds", RUN)
    write_mat(tmp_path / "run.mat", tempage=AGES, depthrange=DEPTHS[None])
    write_lipd(tmp_path / "run.lpd", [ENSEMBLE], [TABLE])
    pd.DataFrame(AGES.T[:, :20], pd.Index(DEPTHS, name="depth")).to_excel(tmp_path / "run.xlsx")
    return sorted(tmp_path.glob("run.*"))


@pytest.mark.parametrize("share", [0.001, 0.02, 0.5, 0.95])
def test_truncated_files_are_named(binary_files, share):
    for path in binary_files:
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        with pytest.raises(ValueError, match=path.name):
            xa.open_ensemble(path)


def test_archives_past_the_limit_are_refused_before_unpacking(binary_files, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 5000)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked"))
    for path in binary_files:
        if path.suffix != ".mat":
            with pytest.raises(ValueError, match=f"{path.name} holds more than the limit"):
                xa.open_ensemble(path)


def test_a_pickle_is_not_loaded(tmp_path):
    (tmp_path / "a.rds").write_bytes(gzip.compress(pickle.dumps(RUN)))
    with pytest.raises(ValueError, match=r"a\.rds is not text"):
        xa.open_ensemble(tmp_path / "a.rds")
