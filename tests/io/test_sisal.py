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
