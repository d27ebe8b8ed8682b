"""Simulated ensembles inside MATLAB's structs and cells, and R's lists."""

import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
import scipy.io
from numpy.testing import assert_allclose
from reader_files import simulated_ages

import xr_agedepth as xa
from xr_agedepth.io import files

pytestmark = pytest.mark.filterwarnings("error")

AGES, DEPTHS = simulated_ages(30, 12)
ISOTOPES = np.random.default_rng(0).normal(4, 1, (12, 30))


def check(core, ages=AGES, depths=DEPTHS):
    assert_allclose(core["depth"], depths)
    assert_allclose(core["age"], ages)


def write_version_5(path, variables):
    """A tuple is a struct array, and a list a cell array."""

    def converted(value):
        if isinstance(value, tuple):
            rows = [tuple(map(converted, item.values())) for item in value]
            return np.array(rows, [(name, object) for name in value[0]])
        if isinstance(value, list):
            cells = np.empty(len(value), object)
            for at, item in enumerate(value):
                cells[at] = converted(item)
            return cells
        return {k: converted(v) for k, v in value.items()} if isinstance(value, dict) else value

    scipy.io.savemat(path, converted(variables), do_compression=True)


def write_version_73(path, variables):
    def references(group, name, items):
        stored = group.file.require_group("#refs#")
        made = [put(stored, str(len(stored)), item).ref for item in items]
        return group.create_dataset(name, data=np.array(made, h5py.ref_dtype)[:, None])

    def put(group, name, value):
        if isinstance(value, dict | tuple):
            item, kind = group.create_group(name), "struct"
            for field in value if isinstance(value, dict) else value[0]:
                if isinstance(value, dict):
                    put(item, field, value[field])
                else:
                    references(item, field, [element[field] for element in value])
        elif isinstance(value, list):
            item, kind = references(group, name, value), "cell"
        else:
            kind = "char" if isinstance(value, str) else "double"
            data = np.uint16([ord(c) for c in value]) if kind == "char" else value
            item = group.create_dataset(name, data=np.atleast_2d(data).T)
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.fixture(params=[write_version_5, write_version_73])
def mat(request, tmp_path):
    def write(**variables):
        request.param(tmp_path / "run.mat", variables)
        return tmp_path / "run.mat"

    return write


@pytest.mark.parametrize(
    "variables",
    [
        {"depth": DEPTHS, "ages": AGES.T},
        {"z": DEPTHS[:, None], "A": AGES, "d18O": ISOTOPES, "noise": ISOTOPES},
        {"m": np.column_stack([DEPTHS, AGES.T])},
        {"m": np.column_stack([DEPTHS, AGES.T]), "depth": DEPTHS},
        {"depth": DEPTHS[::-1], "ages": AGES[:, ::-1]},
        {"out": {"model": {"ens": AGES.T}, "depth": DEPTHS}, "dates": {"depth": DEPTHS + 1}},
        {"runs": [{"depth": DEPTHS, "ens": AGES.T}], "title": "simulated"},
        {"depth": DEPTHS, "ages": AGES.T, "limits": np.percentile(AGES, [5, 50, 95], axis=0).T},
    ],
)
def test_the_ensemble_and_its_depths_are_found(mat, variables):
    check(xa.open_ensemble(mat(**variables)))


def test_a_square_matrix_is_turned_by_its_ages(mat):
    for ages in (AGES[:12], AGES[:12].T):
        check(xa.open_ensemble(mat(depth=DEPTHS, ages=ages)), AGES[:12])


def test_bigmacs_has_a_struct_for_each_core_and_a_copy_of_its_ages(mat):
    cores = {"A": (AGES / 100, DEPTHS), "B": (AGES / 50, DEPTHS / 2)}
    summary = tuple(
        {"name": name, "depth": d, "d18O": ISOTOPES[:, :2], "d18O_shift": 0.1, "age_samples": a.T}
        for name, (a, d) in cores.items()
    )
    path = mat(summary=summary, samples=tuple({"ages": a.T} for a, _ in cores.values()))
    with pytest.raises(ValueError, match=r"2 different.*'summary\(1\)\.age_samples', 'summary\(2"):
        xa.open_ensemble(path)
    for variable in ("summary(2).age_samples", "summary(2)", "B"):
        check(core := xa.open_ensemble(path, variable=variable), *cores["B"])
        assert (core["age"].attrs["scale"], core["depth"].attrs["units"]) == ("ka", "m")
    check(xa.open_ensemble(path, variable="samples(2)"), *cores["B"])


def test_copra_has_its_members_from_the_third_column(mat):
    fields = {"depth": DEPTHS + 1, "d_prxy": DEPTHS, "agename": "yBP", "depthname": "mm"}
    core = xa.open_ensemble(mat(d={**fields, "T_unc": np.vstack([AGES[:2] + 9, AGES]).T}))
    check(core)
    assert (core["age"].attrs["scale"], core["depth"].attrs["units"]) == ("BP", "mm")


def test_depths_that_cannot_be_told_are_asked_for(mat):
    path = mat(ages=AGES.T, x=DEPTHS, y=DEPTHS * 2)
    with pytest.raises(ValueError, match=r"depth=, among 'x \(1 x 12\)', 'y"):
        xa.open_ensemble(path)
    check(xa.open_ensemble(path, depth="x"))
    check(xa.open_ensemble(path, depths=DEPTHS))
    with pytest.raises(ValueError, match=r"any of 'depth_mbsf', 'depth_mcd'.*depth="):
        xa.open_ensemble(mat(ages=AGES.T, depth_mbsf=DEPTHS, depth_mcd=DEPTHS * 2))


def test_the_depths_of_another_core_are_not_borrowed(mat):
    path = mat(a={"ages": AGES.T, "depth": DEPTHS}, b={"ages": AGES.T * 2})
    with pytest.raises(ValueError, match="no depths"):
        xa.open_ensemble(path, variable="b")
    with pytest.raises(ValueError, match="no depths"):
        xa.open_ensemble(mat(ages=[AGES.T, AGES.T * 2], depth=[DEPTHS]), variable="ages{2}")


def test_a_file_with_no_ensemble_lists_its_parts(mat):
    path = mat(s={"depth": DEPTHS, "d18O_ens": AGES.T, "x": ISOTOPES})
    with pytest.raises(ValueError, match=r"no ensemble.*'s\.d18O_ens \(12 x 30\)'.*variable="):
        xa.open_ensemble(path)
    with pytest.raises(ValueError, match="no matrix called 'ages'"):
        xa.open_ensemble(path, variable="ages")


def test_a_format_opens_a_tiny_ensemble(mat):
    path = mat(depth=DEPTHS, ages=np.array([AGES[0], AGES[0] + 9]))
    with pytest.raises(ValueError, match="from_age_ranges"):
        xa.open_ensemble(path)
    for format in ("matlab", "matrix"):
        check(xa.open_ensemble(path, format=format), [AGES[0], AGES[0] + 9])


def test_size_and_damage(mat, monkeypatch):
    path = mat(s={"depth": DEPTHS, "ages": AGES.T, "zeros": np.zeros((500, 500))})
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="more than the limit"):
        patch.setattr(files, "MAX_BYTES", 100_000)
        xa.open_ensemble(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match=r"run\.mat cannot be read"):
        xa.open_ensemble(path)


LEVELS = pd.DataFrame({"sample_id": np.arange(12.0) + 700, "depth": DEPTHS, "age": AGES.mean(0)})
POLLEN = pd.DataFrame(ISOTOPES[:, :4].round(), columns=["Pinus", "Betula", "Alnus", "Salix"])


@pytest.mark.parametrize(
    "content",
    [
        {"counts": POLLEN, "levels": LEVELS, "age_uncertainty": AGES},
        {"site": {"chron": {"age.un": AGES}, "levels": LEVELS}},
        {"ageEnsemble": {"values": AGES.T}, "depth": {"values": DEPTHS, "units": "cm"}},
        {"depth": DEPTHS, "ens": pd.DataFrame(AGES.T).add_prefix("V")},
        {"depth": DEPTHS, "ens": pd.DataFrame(AGES, columns=[f"{700 + i}" for i in range(12)])},
        {"fit": [pd.DataFrame(AGES.T).add_prefix("V").assign(depth=DEPTHS)], "x": POLLEN},
    ],
)
@pytest.mark.parametrize("write", [rdata.write_rds, rdata.write_rda])
def test_r_lists(tmp_path, write, content):
    write(tmp_path / "run.bin", content)
    check(xa.open_ensemble(tmp_path / "run.bin"))


def test_r_lists_with_an_element_for_each_core(tmp_path):
    levels = [LEVELS, LEVELS.assign(depth=DEPTHS * 2)]
    rdata.write_rds(path := tmp_path / "a.rds", {"levels": levels, "un": [AGES, AGES + 9]})
    with pytest.raises(ValueError, match=r"'un\[\[1\]\]', 'un\[\[2\]\]' with variable="):
        xa.open_ensemble(path)
    check(xa.open_ensemble(path, variable="un[[2]]"), AGES + 9, DEPTHS * 2)


def test_a_bchron_run_inside_a_list(tmp_path):
    run = {"thetaPredict": AGES, "predictPositions": DEPTHS}
    rdata.write_rds(tmp_path / "a.rds", {"lake": {"run": run}, "pollen": POLLEN})
    check(xa.open_ensemble(tmp_path / "a.rds"))


def test_a_proxy_table_inside_a_list(tmp_path):
    rdata.write_rds(
        tmp_path / "a.rds", {"un": AGES, "data": {"pollen": POLLEN.assign(depth=DEPTHS)}}
    )
    with pytest.raises(ValueError, match=r"'un', 'data\$pollen' with variable="):
        xa.read_proxies(tmp_path / "a.rds")
    assert_allclose(
        xa.read_proxies(tmp_path / "a.rds", variable="pollen")["Pinus"], POLLEN["Pinus"]
    )
