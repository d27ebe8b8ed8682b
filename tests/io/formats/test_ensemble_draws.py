"""Tables that have the shape of an ensemble and are none, and odd ensembles that are real."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reader_files import simulated_ages
from scipy.io import savemat

import xr_agedepth as xa

pytestmark = pytest.mark.filterwarnings("error")

AGES, DEPTHS = simulated_ages(200, 25)
MEDIAN, SD = np.median(AGES, axis=0), AGES.std(axis=0)
RNG = np.random.default_rng(1)


def quantiles(*levels):
    return np.percentile(AGES, levels, axis=0)


def write(path, curves, layout, names=None, depths=DEPTHS):
    """Curves (member, depth) in one of the layouts that a table can have."""
    names = names or [f"V{i + 1}" for i in range(len(curves))]
    frame = pd.DataFrame(np.transpose(curves), pd.Index(depths, name="depth"), names)
    if layout == "melted":
        frame = frame.melt(ignore_index=False)
    (frame.T.rename_axis("depth") if layout == "across" else frame).to_csv(
        path, header=layout != "bare"
    )
    return path


LAYOUTS = ["down", "across", "melted", "bare"]
SUMMARIES = {
    "two limits": quantiles(2.5, 97.5),
    "limits around the median": quantiles(2.5, 50, 97.5),
    "the median first": quantiles(50, 97.5, 2.5),
    "median and mean cross": [*quantiles(2.5, 16, 50), AGES.mean(axis=0), *quantiles(84, 97.5)],
    "limits that meet at the top": quantiles(5, 50, 95) * (DEPTHS > 1),
    "calendar years": 1950 - quantiles(5, 50, 95),
    "every fifth percentile": quantiles(*range(5, 100, 5)),
    "a mean before the percentiles": [AGES.mean(axis=0), *quantiles(*range(5, 100, 5))],
    "limits swapped in one row": np.c_[quantiles(95, 50, 5)[:, :1], quantiles(5, 50, 95)[:, 1:]],
    "a rounded copy": [MEDIAN, MEDIAN.round()],
    "an age and its sd": [MEDIAN, SD],
    "an age and two uncertainties": [MEDIAN, 2 * SD, 1.9 * SD + RNG.normal(0, 9, 25)],
    "one chronology twice": [MEDIAN, MEDIAN],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", SUMMARIES)
def test_a_summary_is_told_by_its_numbers(tmp_path, case, layout):
    with pytest.raises(ValueError, match=r"t\.csv.*(from_age_ranges|depths=)"):
        xa.open_ensemble(write(tmp_path / "t.csv", SUMMARIES[case], layout))


@pytest.mark.parametrize("layout", LAYOUTS[:3])
@pytest.mark.parametrize(
    "names",
    [
        ["age_young", "age_best", "age_old"],
        ["calBP_2.5", "calBP_50", "calBP_97.5"],
        ["ens_2_5", "ens_50", "ens_97_5"],
        ["von", "Alter", "bis"],
        ["lwr", "fit", "upr"],
        ["min", "median", "maximum"],
    ],
)
def test_a_summary_names_the_call_for_it(tmp_path, names, layout):
    with pytest.raises(ValueError, match=r"t\.csv is a summary.*from_age_ranges"):
        xa.open_ensemble(write(tmp_path / "t.csv", quantiles(2.5, 50, 97.5), layout, names))


@pytest.mark.parametrize("options", [{"depth": "depth"}, {"rows": "depth"}])
@pytest.mark.parametrize("names", [["young", "old"], None])
def test_saying_where_the_depths_are_does_not_admit_a_summary(tmp_path, options, names):
    path = write(tmp_path / "t.csv", quantiles(2.5, 97.5), "down", names)
    with pytest.raises(ValueError, match="from_age_ranges"):
        xa.open_ensemble(path, **options)


def test_many_percentiles_in_any_order_are_a_summary(tmp_path):
    levels = [50, 1, 99, 5, 95, 10, 90, 16, 84, 25, 75]
    path = write(tmp_path / "t.csv", quantiles(*levels), "down", [f"age_{p}" for p in levels])
    with pytest.raises(ValueError, match=r"is a summary.*from_age_ranges"):
        xa.open_ensemble(path)


ISOTOPES = -5 + np.sin(DEPTHS / 6) + RNG.normal(0, 0.02, (40, 25))
OTHERS = {
    "isotopes": (ISOTOPES, None),
    "isotopes with a trend": (ISOTOPES - DEPTHS, [f"d18O_{i}" for i in range(40)]),
    "a unit that is no time": (AGES[:40], [f"run {i} (ppm)" for i in range(40)]),
    "three age models": (AGES[:3], ["bacon", "clam", "bchron"]),
    "two calibrations": (AGES[:2], ["age_IntCal13", "age_IntCal20"]),
    "numbered cores": (AGES[:3], ["Core 1", "Core 2", "Core 3"]),
    "lettered cores": (AGES[:3], ["A", "B", "C"]),
    "a dozen lakes": (AGES[:12], [f"Lake {letter * 3}" for letter in "abcdefghijkl"]),
    "a column of sd among draws": ([*AGES[:40], SD], None),
}


@pytest.mark.parametrize("layout", LAYOUTS[:3])
@pytest.mark.parametrize("case", OTHERS)
def test_other_curves_are_refused(tmp_path, case, layout):
    curves, names = OTHERS[case]
    with pytest.raises(ValueError, match=r"t\.csv is no age ensemble"):
        xa.open_ensemble(write(tmp_path / "t.csv", curves, layout, names))


@pytest.mark.parametrize("labels", [["north", "mid", "south"], [1, 2, 3], ["C1", "C2", "C3"]])
@pytest.mark.parametrize("sign", ["measured", "own depths"])
def test_cores_under_the_heading_sample(tmp_path, labels, sign):
    frames = [
        pd.DataFrame(
            {
                "depth": DEPTHS + i * (sign != "measured") * (DEPTHS > 1),
                "sample": label,
                "age": AGES[i],
            }
        )
        for i, label in enumerate(labels)
    ]
    table = pd.concat(frames).assign(**{"LOI": RNG.random(75)} if sign == "measured" else {})
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match=r"3 values of 'sample'.*format='long'"):
        xa.open_ensemble(tmp_path / "t.csv")
    assert xa.open_ensemble(tmp_path / "t.csv", format="long").sizes["iteration"] == 3


@pytest.mark.parametrize("labels", [["A", "B", "C"], [1, 2, 3], ["GC1", "GC2", "GC3"]])
def test_a_few_samples_need_no_other_sign_of_being_cores(tmp_path, labels):
    table = {"sample": np.repeat(labels, 25), "depth": np.tile(DEPTHS, 3), "age": AGES[:3].ravel()}
    pd.DataFrame(table).to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match=r"different cores.*format='long'"):
        xa.open_ensemble(path)
    assert_allclose(xa.open_ensemble(path, format="long")["age"], AGES[:3])


def test_ages_in_ma_are_converted_and_never_relabelled(tmp_path):
    path = write(tmp_path / "t.csv", AGES / 100, "down", [f"Age {i} (Ma)" for i in range(200)])
    assert_allclose(xa.open_ensemble(path).agedepth.to_scale("ka")["age"], 10 * AGES)
    with pytest.raises(ValueError, match=r"labels its ages Ma.*to_scale\('ka'\)"):
        xa.open_ensemble(path, scale="ka")


def test_depths_for_each_age_are_not_ages(tmp_path):
    savemat(path := tmp_path / "t.mat", {"depth": DEPTHS, "depth_ens": AGES / 20})
    with pytest.raises(ValueError, match="depth_ens, is named as depths"):
        xa.open_ensemble(path)


def test_parallel_curves_without_depths_ask_for_them(tmp_path):
    ages = 100.0 * np.arange(1, 6) + 7 * np.arange(5)[:, None]
    np.savetxt(path := tmp_path / "t.csv", ages, delimiter=",")
    with pytest.raises(ValueError, match=r"has no depths.*depths="):
        xa.open_ensemble(path)
    assert_allclose(xa.open_ensemble(path, depths=range(5), rows="iteration")["age"], ages)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_format_opens_a_tiny_ensemble(tmp_path, layout):
    ages = [MEDIAN, MEDIAN + 20]
    path = write(tmp_path / "t.csv", ages, layout)
    format = "long" if layout == "melted" else "matrix"
    with pytest.raises(ValueError, match=f"format='{format}'"):
        xa.open_ensemble(path)
    assert_allclose(xa.open_ensemble(path, format=format)["age"], ages)


@pytest.mark.parametrize("name", ["ens{}", "Iteration {}", "age_sim_{}", "MC{}"])
def test_members_that_are_named_as_draws_may_run_parallel(tmp_path, name):
    ages, names = [MEDIAN, MEDIAN + 20], [name.format(1), name.format(2)]
    assert_allclose(xa.open_ensemble(write(tmp_path / "t.csv", ages, "down", names))["age"], ages)


def test_a_melted_median_is_no_member(tmp_path):
    names = [*(f"V{i}" for i in range(20)), "median"]
    core = xa.open_ensemble(write(tmp_path / "t.csv", [*AGES[:20], MEDIAN], "melted", names))
    assert_allclose(core["age"], AGES[:20])


REAL = {
    "plain": lambda ages, rng: ages,
    "rounded": lambda ages, rng: ages.round(-2),
    "in ka": lambda ages, rng: (ages / 1000).round(2),
    "calendar years": lambda ages, rng: 1950 - ages,
    "sorted by basal age": lambda ages, rng: ages[np.argsort(ages[:, -1])],
    "repeated draws": lambda ages, rng: ages[np.sort(rng.integers(0, len(ages), len(ages)))],
    "reversals": lambda ages, rng: ages + rng.normal(0, 80, ages.shape),
    "shifted copies": lambda ages, rng: ages[0] + rng.normal(0, 80, (len(ages), 1)),
    "layer counts": lambda ages, rng: (
        rng.choice([0, 1, 2], ages.shape, p=[0.1, 0.8, 0.1]).cumsum(1) + 1000
    ),
    "a long hiatus": lambda ages, rng: ages + 50_000 * (DEPTHS > 30),
    "undated ends": lambda ages, rng: np.where(ages > np.median(ages[:, -2]), np.nan, ages),
}


@pytest.mark.parametrize("case", REAL)
@given(st.integers(0, 1000), st.sampled_from([10, 12, 30]), st.sampled_from(LAYOUTS[:3]))
def test_real_ensembles_open(tmp_path_factory, case, seed, count, layout):
    ages = REAL[case](simulated_ages(count, 25, seed)[0], np.random.default_rng(seed))
    core = xa.open_ensemble(write(tmp_path_factory.getbasetemp() / "real.csv", ages, layout))
    assert_allclose(core["age"], ages)
