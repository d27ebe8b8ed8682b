"""Simulated speleothems in SISAL's layouts, and joining their proxies by sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reader_files import simulated_ages

import xr_agedepth as xa

pytestmark = pytest.mark.filterwarnings("error")

AGES = simulated_ages(30, 12)[0]
IDS = np.arange(5000, 5012)
FROM_TOP = np.array([0, 1, 2.5, 3, 5, 5.5, 8, 9.5, 13, 14, 17.5, 20])
FROM_BASE = 23 - FROM_TOP
D18O = -np.arange(1.0, 13)


def ensemble(folder, name="mc_linInt_ensemble.txt", depths=FROM_TOP):
    np.savetxt(folder / name, np.column_stack([IDS, depths, AGES.T]))
    return xa.open_ensemble(folder / name)


def isotopes(depths=FROM_BASE):
    return pd.DataFrame({"sample_id": IDS, "depth_sample": depths, "d18O": D18O})


def check(core, depths=FROM_TOP):
    assert list(core.data_vars) == ["age", "d18O"]
    assert_allclose(core["sample_depth"], depths)
    assert_allclose(core["d18O"], D18O)


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("144_mc_bacon_ensemble.txt", "cm"),
        ("mc_bchron_ensemble (1).txt", "cm"),
        ("KS06_mc_linReg_ensemble.txt", "mm"),
    ],
)
def test_renamed_text_files_keep_their_unit(tmp_path, name, units):
    core = ensemble(tmp_path, name)
    assert_allclose(core["age"], AGES)
    assert core["depth"].attrs["units"] == units


def test_other_columns_are_not_members(tmp_path):
    table = isotopes(FROM_TOP).drop(columns="d18O").assign(entity_id=7, median=np.median(AGES, 0))
    table.join(pd.DataFrame(AGES.T).add_prefix("V")).to_csv(tmp_path / "e.csv", index=False)
    assert_allclose(xa.open_ensemble(tmp_path / "e.csv")["age"], AGES)


@pytest.mark.parametrize("title", ["", "Simulated stalagmite\n\n"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("names", [("SAMPLE_ID", "DEPTH_SAMPLE"), ("Sample ID", "Depth sample")])
def test_the_sample_numbers_are_kept_however_the_table_is_saved(tmp_path, title, order, names):
    table = pd.DataFrame(dict([*zip(names, (IDS, FROM_TOP), strict=True)][::order]))
    table = table.join(pd.DataFrame(AGES.T).add_prefix("V"))
    (path := tmp_path / "e.csv").write_text(title + table[::order].to_csv(index=False))
    core = xa.open_ensemble(path)
    assert_allclose(core["age"], AGES)
    assert_allclose(core["sample_id"], IDS)


def test_noisy_isotopes_with_a_trend_are_not_ages(tmp_path):
    values = np.random.default_rng(0).normal(-5, 0.2, (200, 40)) + np.linspace(0, 3, 200)[:, None]
    rows = np.column_stack([np.arange(200) + 5000, np.arange(200), values])
    np.savetxt(path := tmp_path / "mc_d18O_ensemble.txt", rows)
    with pytest.raises(ValueError, match="do not follow depth as ages do"):
        xa.open_ensemble(path)


TABLES = {
    "from the base": isotopes(),
    "from the top": isotopes(FROM_TOP),
    "shuffled": isotopes().sample(frac=1, random_state=0),
    "no depths": isotopes().drop(columns="depth_sample"),
    "other spelling": isotopes().set_axis(["Sample ID", "Depth (mm)", "d18O"], axis=1),
    "slices": isotopes(FROM_BASE - 0.2)
    .rename(columns={"depth_sample": "depth_top"})
    .assign(depth_bottom=FROM_BASE + 0.2),
    "with the authors' ages": isotopes().assign(entity_id=7, interp_age=AGES[0]),
}


@pytest.mark.parametrize("case", TABLES)
@pytest.mark.parametrize(("name", "factor"), [("linInt", 1), ("bacon", 0.1)])
def test_proxies_are_joined_by_sample(tmp_path, case, name, factor):
    core = ensemble(tmp_path, f"mc_{name}_ensemble.txt", FROM_TOP * factor)
    TABLES[case].to_csv(tmp_path / "p.csv", index=False)
    for source in (tmp_path / "p.csv", TABLES[case]):
        check(core.agedepth.with_proxies(source), FROM_TOP * factor)


@pytest.mark.parametrize(
    "options",
    [{"depth": "depth_sample"}, {"depth_units": "m"}, {"depth_position": "top", "thickness": 1}],
)
def test_options_about_the_tables_depths_do_not_move_the_samples(tmp_path, options):
    check(ensemble(tmp_path).agedepth.with_proxies(isotopes(), **options))


def test_errors_stay_with_their_samples(tmp_path):
    errors = np.linspace(0.1, 0.2, 12)
    core = ensemble(tmp_path).agedepth.with_proxies(isotopes()[::-1], errors={"d18O": errors[::-1]})
    assert_allclose(core["d18O_measurement_sd"], errors)


def test_rows_of_other_entities_are_left_out(tmp_path):
    other = isotopes().assign(sample_id=IDS + 100, d18O=9, entity_id=8)
    table = pd.concat([other, isotopes().assign(entity_id=7)])
    with pytest.warns(UserWarning, match=r"12 row\(s\).*left out"):
        check(ensemble(tmp_path).agedepth.with_proxies(table))
    check(ensemble(tmp_path).agedepth.with_proxies(table, where={"entity_id": 7}))


def test_sample_numbers_survive_saving_and_read_proxies(tmp_path):
    ensemble(tmp_path).agedepth.save(tmp_path / "core.nc")
    isotopes().to_csv(tmp_path / "p.csv", index=False)
    table = xa.read_proxies(tmp_path / "p.csv", keep="sample_id")
    check(xa.open_ensemble(tmp_path / "core.nc").agedepth.with_proxies(table))


def test_numbers_that_contradict_the_depths_are_not_used(tmp_path):
    table = isotopes(FROM_TOP).assign(sample_id=np.roll(IDS, 3))
    with pytest.raises(ValueError, match=r"do not number them alike.*depth="):
        ensemble(tmp_path).agedepth.with_proxies(table)
    check(ensemble(tmp_path).agedepth.with_proxies(table, depth="depth_sample"))


def test_without_numbers_the_spacing_tells_the_direction(tmp_path):
    core = ensemble(tmp_path)
    check(core.agedepth.with_proxies(isotopes(FROM_TOP).drop(columns="sample_id")))
    isotopes().to_csv(tmp_path / "p.csv", index=False)
    for table in (isotopes().drop(columns="sample_id"), xa.read_proxies(tmp_path / "p.csv")):
        with pytest.raises(ValueError, match=r"upside down.*sample_id"):
            core.agedepth.with_proxies(table)


def test_even_spacing_without_numbers_is_a_warning(tmp_path):
    even = np.arange(12.0)
    core, table = ensemble(tmp_path, depths=even), isotopes(even).drop(columns="sample_id")
    with pytest.warns(UserWarning, match="joined by depth"):
        check(core.agedepth.with_proxies(table), even)
    check(core.agedepth.with_proxies(table, depth="depth_sample"), even)
