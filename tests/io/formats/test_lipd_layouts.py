"""Simulated LiPD files in older versions, and with their columns and depths in odd places."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reader_files import lipd_ensemble, lipd_table, simulated_ages, write_lipd

import xr_agedepth as xa

pytestmark = pytest.mark.filterwarnings("error")

AGES, DEPTHS = simulated_ages(30, 12)
ENSEMBLE = lipd_ensemble("e.csv", AGES, DEPTHS)
BARE = lipd_table("e.csv", AGES.T, ageEnsemble=("yr BP", 30))
TABLE = lipd_table("p.csv", np.column_stack([DEPTHS, -DEPTHS]), depth="cm", d18O="permil")


def check(core, proxies=("d18O",)):
    assert_allclose(core["depth"], DEPTHS)
    assert_allclose(core["age"], AGES)
    assert list(core) == ["age", *proxies]
    assert_allclose(core["d18O"], -core["sample_depth"])


@pytest.mark.parametrize("keys", [("variableName", "number"), ("parameter", "column")])
@pytest.mark.parametrize("listed", [lambda table: [table], lambda table: table])
def test_a_section_that_is_itself_the_table(tmp_path, keys, listed):
    columns = [dict(zip(keys, pair, strict=True)) for pair in (("d18O", 2), ("depth", 1))]
    path = write_lipd(
        tmp_path / "a.lpd",
        paleoData=listed({**TABLE, "columns": columns}),
        chronData=[{"chronModel": [{"ensembleTable": ENSEMBLE}]}],
    )
    check(xa.open_ensemble(path))
    assert_allclose(xa.read_proxies(path)["d18O"], -DEPTHS)


@pytest.mark.parametrize("last", [30, 31])
@pytest.mark.parametrize("order", [1, -1])
def test_members_that_are_numbered_from_one(tmp_path, last, order):
    depth, ages = ENSEMBLE["columns"]
    columns = [depth, {**ages, "number": list(range(1, last + 1))}][::order]
    path = write_lipd(tmp_path / "a.lpd", [{**ENSEMBLE, "columns": columns}], [TABLE])
    check(xa.open_ensemble(path))


def test_members_that_are_given_by_the_first_and_the_last(tmp_path):
    depth, ages = ENSEMBLE["columns"]
    ensemble = {**ENSEMBLE, "columns": [depth, {**ages, "number": [2, 31]}]}
    check(xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [ensemble], [TABLE])))


def test_an_empty_column_of_depths_is_filled_from_the_table(tmp_path):
    ensemble = lipd_ensemble("e.csv", AGES, DEPTHS * np.nan)
    check(xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [ensemble], [TABLE])))


def test_a_summary_filed_as_an_ensemble_is_refused(tmp_path):
    summary = lipd_ensemble("e.csv", np.percentile(AGES, [2.5, 50, 97.5], axis=0), DEPTHS)
    with pytest.raises(ValueError, match=r"is a summary.*from_age_ranges"):
        xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [summary], [TABLE]))


def test_an_ensemble_takes_the_depths_of_the_table_with_its_rows(tmp_path):
    shorter = lipd_table("q.csv", [[1, 5], [20, 6]], depth="cm", Pb="")
    core = xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [BARE], [shorter, TABLE]), table=1)
    check(core)
    assert core["depth"].attrs["units"] == "cm"
    rival = lipd_table("r.csv", np.column_stack([DEPTHS + 1, DEPTHS]), depth="cm", Pb="")
    for tables, word in (([shorter], "none"), ([TABLE, rival], "several")):
        with pytest.raises(ValueError, match=f"no column of depths, and {word}"):
            xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [BARE], tables))


def test_an_ensemble_in_the_measurement_table(tmp_path):
    rows = np.column_stack([DEPTHS - 0.5, DEPTHS + 0.5, -DEPTHS, AGES.T])
    table = lipd_table("p.csv", rows, depthTop="cm", depthBottom="cm", d18O="", age=("BP", 30))
    other = lipd_table("e.csv", AGES.T[:5], age=("BP", 30))
    check(xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [other], [table])))
    path = write_lipd(tmp_path / "a.lpd", [lipd_ensemble("e.csv", AGES + 9, DEPTHS)], [table])
    assert_allclose(xa.open_ensemble(path)["age"], AGES + 9)
    check(xa.open_ensemble(path, ensemble="paleo0measurement0"))


@pytest.mark.parametrize("units", ["cm", ""])
def test_a_table_that_goes_far_deeper_than_the_model(tmp_path, units):
    mcd = np.arange(2000) * 2.5 + 0.5
    rows = np.column_stack([mcd * 0.93, mcd, -mcd])
    table = lipd_table("p.csv", rows, **{"depth": units, "depth composite": units, "d18O": ""})
    check(xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [ENSEMBLE], [table])))


def test_a_table_wholly_below_the_model_is_left_out(tmp_path):
    below = lipd_table("q.csv", [[100, 5], [200, 6]], depth="cm", Pb="")
    with pytest.warns(UserWarning, match="paleo0measurement0 is left out.*do not overlap"):
        core = xa.open_ensemble(write_lipd(tmp_path / "a.lpd", [ENSEMBLE], [below, TABLE]))
    check(core)
    assert list(json.loads(core.attrs["left_out"])) == ["paleo0measurement0"]


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
@pytest.mark.parametrize(
    "geo",
    [
        {"geometry": {"coordinates": [-20.5, 64, 310]}, "properties": {"siteName": "Lón"}},
        {"longitude": "-20.5", "latitude": 64, "elevation": 310, "siteName": "Lón"},
    ],
)
def test_the_site_is_kept(tmp_path, geo, suffix):
    path = write_lipd(tmp_path / "a.lpd", [ENSEMBLE], [TABLE], geo=geo, dataSetName="Simulated")
    saved = xa.open_ensemble(path).agedepth.to_scale("CE").agedepth.save(tmp_path / f"a.{suffix}")
    site = {"site_name": "Lón", "dataset_name": "Simulated"}
    site |= {"longitude": -20.5, "latitude": 64, "elevation": 310}
    assert xa.open_ensemble(saved).attrs.items() >= site.items()


@pytest.mark.parametrize("point", [[64, -120], [1, 2, 3, 4], [None, "nan"], "unknown"])
def test_a_position_that_is_no_place_is_left_out(tmp_path, point):
    path = write_lipd(tmp_path / "a.lpd", [ENSEMBLE], geo={"geometry": {"coordinates": point}})
    assert not xa.open_ensemble(path).attrs.keys() & {"longitude", "latitude", "elevation"}
