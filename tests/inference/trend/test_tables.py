import json

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats

import xr_agedepth as xa
from xr_agedepth._mcmc.diagnostics import ConvergenceWarning

MODELS = ["linear", "changepoint", "gp", "igp"]
QUICK = {"chains": 2, "draws": 10, "thin": 1}
unconverged = pytest.mark.filterwarnings("ignore::xr_agedepth.ConvergenceWarning")


@pytest.fixture(scope="module")
def bent():
    return xa.tutorial.changepoint_trend(slopes=(0.001, 0.003), age_error=15)


@pytest.fixture(scope="module")
def fits(bent):
    return {model: xa.fit_trend(**bent.data_vars, model=model) for model in MODELS}


def plain(data):
    return {name: column.to_numpy().copy() for name, column in data.data_vars.items()}


def mean(draws):
    return draws.mean(("chain", "draw")).to_numpy()


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_describes_itself_and_survives_a_file(fits, model, tmp_path):
    fit = fits[model]
    assert set(fit.children) == {"posterior", "predictions", "observed_data", "log_likelihood"}
    assert fit["predictions"]["rate"].dims == ("chain", "draw", "age")
    assert fit["predictions"]["rate"].attrs["units"] == "m/year"
    assert fit["predictions"]["age"].attrs["scale"] == "CE"
    assert set(fit["observed_data"].data_vars) == {"age", "value", "age_error", "value_error"}
    assert json.loads(fit.attrs["history"])["model"] == model
    assert fit.attrs["converged"]
    assert "sigma" in fit.agedepth.summary().index
    fit.agedepth.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as reopened:
        xr.testing.assert_equal(reopened["posterior"].dataset, fit["posterior"].dataset)


def test_leave_one_out_prefers_a_bend_to_a_line_with_independent_scatter(bent, fits):
    line = arviz_stats.loo(xa.fit_trend(**bent.data_vars, scatter="independent"))
    bend = arviz_stats.loo(fits["changepoint"])
    assert bend.elpd > line.elpd + 20
    assert bend.p < 8


@pytest.mark.parametrize("model", ["changepoint", "gp", "igp"])
def test_period_rates_are_differences_of_the_curve(bent, fits, model):
    periods = {"early": (305, 715), "late": (1733, 1288)}
    rate = fits[model].agedepth.period_rate(periods)
    np.testing.assert_allclose(mean(rate), [0.001, 0.003], atol=4e-4)
    assert (rate.sel(period="late") > rate.sel(period="early")).mean() > 0.99
    curve = fits[model]["predictions"]["level"].interp(age=[305, 715]).to_numpy()
    np.testing.assert_allclose(rate[..., 0], np.diff(curve)[..., 0] / 410, atol=2e-5)


@pytest.mark.parametrize(
    ("periods", "message"),
    [
        ({"a": (0, 5000)}, "beyond"),
        ({"a": (500, 500)}, "no length"),
        ({}, "two ages"),
        ([1], "two"),
    ],
)
def test_periods_that_have_no_rate_are_refused(fits, periods, message):
    with pytest.raises(ValueError, match=message):
        xa.period_rate(fits["linear"], periods)


def test_the_learned_prior_undoes_attenuation_and_a_flat_one_does_not():
    data = xa.tutorial.linear_trend(samples=1000, slope=0.002, age_error=350).data_vars
    common = {"chains": 2, "scatter": "independent"}
    slope = {
        name: float(mean(xa.fit_trend(**data, **common, **options)["posterior"]["slope"]))
        for name, options in {
            "learned": {},
            "flat": {"priors": {"true_age": "flat"}},
            "ignore": {"age_errors": "ignore"},
        }.items()
    }
    assert slope["learned"] == pytest.approx(0.002, abs=1e-4)
    assert slope["ignore"] == pytest.approx(np.polyfit(data["age"], data["value"], 1)[0], rel=0.003)
    assert slope["flat"] < 0.0016


@unconverged
@settings(max_examples=8, phases=[Phase.generate])
@given(st.sampled_from(MODELS), st.integers(-10, 10), st.integers(-20, 20), st.floats(-1e5, 1e5))
def test_units_and_origins_change_nothing(model, age_power, value_power, origin):
    data = plain(xa.tutorial.changepoint_trend(samples=15, age_error=1))
    per_age, per_value = 2.0**age_power, 2.0**value_power
    moved = {k: v * (per_age if "age" in k else per_value) for k, v in data.items()}
    moved["age"] += origin * per_age
    moved["value"] += 100 * per_value
    first, second = (xa.fit_trend(**d, model=model, **QUICK)["predictions"] for d in (data, moved))
    np.testing.assert_allclose(second["level"] / per_value - 100, first["level"], atol=1e-4)
    np.testing.assert_allclose(second["rate"] * per_age / per_value, first["rate"], atol=1e-6)


@pytest.mark.parametrize(
    ("label", "per_year"), [("Age (ka BP)", -1e-3), ("cal yr BP", -1), ("Year AD", 1), ("x", 1)]
)
def test_rates_and_land_motion_run_forward_in_years_on_any_scale(label, per_year):
    year = np.linspace(-3000, 0, 40)
    value = 0.002 * year + np.random.default_rng(0).normal(0, 0.01, 40)
    age = pd.Series(year * per_year, name=label)
    fit = xa.fit_trend(age, value, age_error=2 * abs(per_year), gia_rate=0.0015)
    np.testing.assert_allclose(mean(fit["predictions"]["rate"]), 0.0005, rtol=0.02)
    assert mean(fit["posterior"]["slope"]) == pytest.approx(0.0005 / per_year, rel=0.02)
    assert mean(fit["posterior"]["intercept"]) == pytest.approx(0, abs=0.01)
    np.testing.assert_allclose(fit["observed_data"]["corrected_value"], value - 0.0015 * year)
    ends = {"all": (age.min(), age.max())}
    assert mean(xa.period_rate(fit, ends)) == pytest.approx([0.0005], rel=0.02)


@unconverged
def test_units_listed_by_column_reach_the_fit(bent):
    table = pd.DataFrame({"t": bent["age"], "rsl": bent["value"]})
    table.attrs["units"] = {"t": "cal yr BP", "rsl": "cm"}
    rate = xa.fit_trend(table["t"], table["rsl"], **QUICK)["predictions"]["rate"]
    assert rate.attrs["units"] == "cm/year"
    assert rate.max() < 0


def test_tide_gauges_keep_their_ages(bent):
    data = plain(bent)
    data["age_error"][-10:] = 0
    true_age = xa.fit_trend(**data, model="changepoint")["posterior"]["true_age"]
    np.testing.assert_allclose(true_age[..., -10:] - data["age"][-10:], 0, atol=1e-9)
    assert true_age[..., :-10].std(("chain", "draw")).min() > 10


@unconverged
def test_rows_with_anything_missing_are_dropped_and_counted(bent):
    data = plain(bent)
    complete = {name: column[4:] for name, column in data.items()}
    data["age"][0] = data["age_error"][1] = np.nan
    data["value"] = np.ma.masked_array(data["value"], np.arange(50) == 2)
    data["value_error"] = pd.Series(data["value_error"], dtype="Float64").mask(np.arange(50) == 3)
    with pytest.warns(UserWarning, match="Dropped 4 of 50") as caught:
        fit = xa.fit_trend(**data, **QUICK)
    assert {warning.filename for warning in caught} == {__file__}
    assert fit.attrs["dropped_rows"] == 4
    assert fit["observed_data"]["observation"][0] == 4
    expected = xa.fit_trend(**complete, **QUICK)
    np.testing.assert_array_equal(fit["posterior"]["slope"], expected["posterior"]["slope"])


@unconverged
def test_the_seed_decides_the_draws(bent):
    a, b, c = (xa.fit_trend(**bent.data_vars, model="gp", seed=s, **QUICK) for s in (1, 1, 2))
    assert a.identical(b)
    assert not a["posterior"].equals(c["posterior"])


def test_a_short_run_is_reported(bent):
    with pytest.warns(ConvergenceWarning):
        assert not xa.fit_trend(**bent.data_vars, **QUICK).attrs["converged"]


@pytest.mark.parametrize("age_error", [0, 0.5])
def test_points_exactly_on_a_line(age_error):
    age = np.arange(20.0)
    posterior = xa.fit_trend(age, 3 * age - 1, age_error=age_error, age_errors="independent")[
        "posterior"
    ]
    assert mean(posterior["slope"]) == pytest.approx(3, rel=0.01 if age_error else 1e-5)


def test_an_abrupt_step_is_not_flattened_by_the_prior():
    steps = {"slopes": (0, 0.1, 0), "changepoints": (990, 1010)}
    data = xa.tutorial.changepoint_trend(samples=600, age_error=0, **steps)
    options = {"model": "changepoint", "n_changepoints": 2, "draws": 500}
    posterior = xa.fit_trend(**data.data_vars, **options)["posterior"]
    np.testing.assert_allclose(mean(posterior["changepoint"]), [990, 1010], atol=3)


def test_a_record_too_wiggly_for_a_gp_is_reported():
    data = xa.tutorial.gp_trend(samples=300, length_scale=12, age_error=0)
    with pytest.warns(UserWarning) as caught:
        xa.fit_trend(**data.data_vars, model="gp", **QUICK)
    assert any("varies faster" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": [1, 2], "value": [1, 2]}, "Too few points"),
        ({"model": "changepoint", "n_changepoints": 4}, "at least 11"),
        ({"value": [1, 2, 3]}, "same length"),
        ({"age_error": [1, 2]}, "same length"),
        ({"age_error": -1}, "age_error is negative"),
        ({"value_error": [0, 1, 1, -1, 1, 1]}, "value_error is negative"),
        ({"age": np.ones((6, 6))}, "one column"),
        ({"age": np.ones(6)}, "two different ages"),
        ({"value": np.ones(6)}, "no trend"),
        ({"value": [1, 2, 3, 4, 5, np.inf]}, "infinite"),
        ({"value": [1, 2, 3, 4, 5, "<0.1"]}, "must be numbers"),
        ({"age": pd.date_range("2000", periods=6)}, "decimal years"),
        ({"age": pd.Series(AGE := np.arange(6.0)), "value": pd.Series(AGE)[::-1]}, "orders"),
        ({"model": "spline"}, "model must be"),
        ({"n_changepoints": 2}, "model='changepoint'"),
        ({"model": "changepoint", "n_changepoints": 0}, "from 1 to"),
        ({"age_errors": "shared"}, "age_errors must"),
        ({"age_error": 1}, "does not show how its ages were found"),
        ({"age_errors": "correlated", "priors": {"true_age": stats.norm()}}, "no second prior"),
        ({"scatter": "red"}, "scatter must"),
        ({"priors": {"scatter_share": stats.expon()}}, "between 0 and 1"),
        ({"priors": {"scatter_memory": stats.expon()}, "scatter": "independent"}, "does not have"),
        ({"scale": "14C"}, "not a calendar"),
        ({"grid": []}, "grid must"),
        ({"grid": [1e4], "model": "gp"}, "time scale"),
        ({"thin": 0}, "thin must"),
        ({"priors": {"amplitude": stats.expon()}}, "does not have"),
        ({"priors": {"sigma": stats.uniform(-2, 1)}}, "is positive"),
        ({"priors": {"length_scale": stats.uniform(0, 1e-3)}, "model": "gp"}, "no length scale"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xa.fit_trend(**{"age": AGE, "value": [1, 3, 2, 5, 4, 6], **change})


def sea_level(data, name):
    table = pd.read_csv(data / "sealevel" / name).iloc[:, :4]
    errors = ["age_error", "value_error"] if "NYC" in name else ["value_error", "age_error"]
    return table.set_axis(["age", "value", *errors], axis=1)


def test_the_published_results_for_new_jersey(data):
    table = sea_level(data, "NJ_CC_50/NJ_CC.csv") / [1000, 1, 1, 1000]
    table = {**table, "scatter": "independent", "age_errors": "independent"}
    shared = {
        "intercept": stats.norm(0, 10),
        "sigma": stats.halfcauchy(0, 4),
        "true_age": stats.norm(0, 0.5),
    }
    priors = shared | {"slope": stats.norm(0, 10)}
    line = xa.fit_trend(**table, priors=priors).agedepth.summary()
    np.testing.assert_allclose(line.loc["slope", ["mean", "sd"]], [1.914, 0.105], atol=0.007)
    bend = xa.fit_trend(**table, model="changepoint", priors=priors).agedepth.summary()
    np.testing.assert_allclose(bend.loc["changepoint[0]", ["mean", "sd"]], [1.85, 0.073], atol=0.02)
    priors = shared | {"amplitude": stats.halfcauchy(0, 4), "phi": stats.t(4, 0, 4)}
    phi = (
        np.sqrt(0.5) / xa.fit_trend(**table, model="gp", priors=priors)["posterior"]["length_scale"]
    )
    np.testing.assert_allclose([phi.mean(), phi.std()], [1.26, 0.8], atol=0.12)


@pytest.mark.parametrize(
    ("name", "model", "points"),
    [("NJ_CC", "changepoint", 2), ("NC_CC", "gp", None), ("NYC", "linear", None)],
)
def test_real_records_converge_with_defaults(data, name, model, points):
    table = sea_level(data, f"full_records/{name}.csv")
    assert xa.fit_trend(**table, model=model, n_changepoints=points).attrs["converged"]
