import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import xr_agedepth as xa
from xr_agedepth.inference.trend.ensembles import from_core

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def core():
    return xa.tutorial.trend_core(samples=60, iterations=400)


def slope_of(core, proxy="sea_level", **options):
    slope = core.agedepth.fit_trend(proxy, **options)["posterior"]["slope"]
    return float(slope.mean()), float(slope.std())


def by_hand(ages, value):
    depth = np.arange(float(len(value)))
    return xr.Dataset(
        {"age": (("iteration", "depth"), ages), "y": ("depth", value)}, {"depth": depth}
    )


def least_squares(age, value, covariance):
    design = np.stack([np.ones(age.size), age], axis=1)
    weighted = np.linalg.solve(covariance, design)
    inverse = np.linalg.inv(design.T @ weighted)
    return (inverse @ weighted.T @ value)[1], np.sqrt(inverse[1, 1])


@pytest.mark.parametrize("age_errors", ["correlated", "independent", "ignore"])
def test_a_line_matches_generalised_least_squares(core, age_errors):
    ages = core.agedepth.age_at(core["sample_depth"].to_numpy()).to_numpy()
    full = np.cov(ages.T)
    used = {"correlated": full, "independent": np.diag(np.diag(full)), "ignore": 0}[age_errors]
    known = {"scatter": "independent", "priors": {"sigma": stats.uniform(0.0199, 0.0002)}}
    found = slope_of(core, age_errors=age_errors, **known)
    covariance = found[0] ** 2 * used + (0.05**2 + 0.02**2) * np.eye(60)
    slope, sd = least_squares(ages.mean(axis=0), core["sea_level"].to_numpy(), covariance)
    assert found[0] == pytest.approx(slope, abs=0.2 * sd)
    assert found[1] == pytest.approx(sd, rel=0.06)


@pytest.mark.parametrize(("iterations", "samples"), [(300, 200), (20, 200), (2, 10), (500, 30)])
@pytest.mark.parametrize("kind", ["wandering", "independent", "one shift"])
def test_the_factors_keep_the_variance_of_smooth_sums(iterations, samples, kind):
    steps = np.random.default_rng(0).normal(size=(iterations, samples))
    errors = {
        "wandering": steps.cumsum(1),
        "independent": steps,
        "one shift": steps[:, [0] * samples],
    }
    ages = 100.0 * np.arange(samples) + errors[kind]
    found = from_core(by_hand(ages, np.zeros(samples)), "y", correlated=True, gia_rate=0)
    own = found.columns["age_error"] ** 2 - (found.loadings**2).sum(axis=0)
    assert own.min() > -1e-9
    np.testing.assert_allclose(found.columns["age_error"], ages.std(axis=0, ddof=1))
    for weights in (np.ones(samples), np.linspace(0, 1, samples)):
        variance = ((found.loadings @ weights) ** 2).sum() + own @ weights**2
        tolerance = 0.15 if kind == "independent" else 0.002
        assert variance == pytest.approx((ages @ weights).var(ddof=1), rel=tolerance)


def test_one_shared_shift_blurs_the_change_point_and_not_the_slopes():
    rng = np.random.default_rng(0)
    age = np.linspace(0, 2000, 50)
    shift = rng.normal(0, 100, (1000, 1))
    value = np.abs(age - 1200) / 1000 + rng.normal(0, 0.01, 50)
    fit = by_hand(age + shift - shift.mean(), value).agedepth.fit_trend("y", model="changepoint")
    table = fit.agedepth.summary()
    np.testing.assert_allclose(table.loc["changepoint[0]", ["mean", "sd"]], [1200, 100], atol=15)
    assert table.loc["slope[0]", "sd"] < 1e-5


@pytest.mark.parametrize("iterations", [1, 5])
def test_an_ensemble_without_spread_has_exact_ages(iterations):
    age = np.array([0.1, 0.1, 0.7, 1.3, 1.3, 2.9, 3.3, 4.1])
    value = age + np.random.default_rng(0).normal(0, 0.1, 8)
    found = slope_of(by_hand(np.tile(age, (iterations, 1)), value), "y")
    assert found[0] == pytest.approx(np.polyfit(age, value, 1)[0], rel=0.005)


def test_the_scale_and_the_chunks_do_not_change_the_rate(core):
    other = core.agedepth.to_scale("ka").chunk(iteration=70)
    rates = [c.agedepth.fit_trend("sea_level")["predictions"]["rate"] for c in (core, other)]
    assert float(rates[1].mean()) == pytest.approx(float(rates[0].mean()), rel=0.005)
    assert rates[1]["age"].attrs["scale"] == "ka"


def test_samples_that_the_ensemble_seldom_reaches_are_dropped(core):
    ages = core["age"].to_numpy().copy()
    ages[100:, -1] = ages[:10, 0] = np.nan
    with pytest.warns(UserWarning, match="Dropped 2 of 60"):
        fit = core.assign(age=core["age"].copy(data=ages)).agedepth.fit_trend("sea_level")
    assert fit["observed_data"]["depth"].max() < 156


def test_tide_gauges_join_the_core_on_its_scale(core):
    year = np.arange(1900.0, 2020, 10)
    gauges = xr.Dataset(
        {"value": ("age", 0.002 * year), "value_error": ("age", np.full(12, 0.01))},
        {"age": ("age", year, {"units": "CE"})},
    )
    in_bp = core.agedepth.to_scale("BP")
    fit = in_bp.agedepth.fit_trend("sea_level", tide_gauges=gauges)
    np.testing.assert_allclose(fit["posterior"]["true_age"][..., 60:] - (1950 - year), 0, atol=1e-9)
    assert float(fit["posterior"]["slope"].std()) < 0.85 * slope_of(in_bp)[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"true_age": stats.norm(0, 500)}}, "no second prior"),
        ({"age_errors": "none"}, "age_errors must"),
        ({"tide_gauges": pd.DataFrame({"age": [1], "value": [1], "sd": [1]})}, "no others"),
        ({"gia_rate": [1, 2]}, "one number"),
    ],
)
def test_bad_input_is_named(core, options, message):
    with pytest.raises(ValueError, match=message):
        core.agedepth.fit_trend("sea_level", **options)


def test_bchron_sea_level(data):
    folder = data / "bchron" / "TestChron_RSL"
    core = xa.open_ensemble(folder / "TestChron.rds").agedepth.with_proxies(
        folder / "TestRSLData.csv", errors={"RSL": "Sigma"}
    )
    slope = core.agedepth.fit_trend("RSL", scatter="independent")["posterior"]["slope"] * 1000
    np.testing.assert_allclose(
        slope.quantile([0.025, 0.5, 0.975]), [-0.806, -0.683, -0.561], atol=0.015
    )
    for model in ("changepoint", "gp", "igp"):
        assert core.agedepth.fit_trend("RSL", model=model).attrs["converged"]


@pytest.mark.parametrize("integrated", [False, True])
def test_simulated_records_follow_their_stated_truth(integrated):
    data = xa.tutorial.gp_trend(samples=3000, integrated=integrated, age_error=30, sigma=0.2)
    slopes = np.gradient(data["true_level"], data["true_time"])
    np.testing.assert_allclose(slopes[1:-1], data["true_rate"][1:-1], atol=1e-5)
    scatter = data["value"] - np.interp(data["true_age"], data["true_time"], data["true_level"])
    assert float(scatter.std()) == pytest.approx(np.hypot(0.1, 0.2), rel=0.05)
    assert float((data["age"] - data["true_age"]).std()) == pytest.approx(30, rel=0.05)
