"""The posterior and the reconstruction, against independent answers."""

import math

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from calibration_cases import red_noise, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import xr_agedepth as xa
from xr_agedepth._mcmc.diagnostics import ConvergenceWarning
from xr_agedepth.inference.calibration.diagonalised import Diagonalised
from xr_agedepth.inference.calibration.scores import skill

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

METHODS = ["covariance", "kde", "ols", "per_iteration"]
PRIORS = {"slope": stats.norm(0, 3), "intercept": stats.norm(0, 3), "sigma": stats.gamma(3, 0, 0.3)}
AS_GIVEN = {"ar1": False, "denoise": False}
LINE = {"a": PRIORS["slope"], "b": PRIORS["intercept"], "sigma": PRIORS["sigma"]}


def flat(fit, name, group="posterior"):
    values = fit[group][name].to_numpy()
    return values.reshape(-1, *values.shape[2:])


def overlap(case):
    return case.cube.sel(age=case.target.index).to_numpy(), case.target.to_numpy()


@pytest.fixture(scope="module")
def small():
    case = simulate(3, iterations=60, years=12, observed=8)
    cube = case.cube - 10
    target = 1.5 * cube.isel(iteration=0).to_series() + np.random.default_rng(0).normal(1, 0.5, 12)
    return case._replace(cube=cube, target=target.iloc[-8:])


@pytest.fixture(scope="module")
def case():
    return simulate(1, "small", iterations=600, years=100, observed=60)


def given_line(method, q, y, m, b, sigma):
    """The log likelihood, and the mean and variance of q given y, by the textbook formulae."""
    m, b, sigma = m[:, None], b[:, None], sigma[:, None]
    if method == "covariance":
        mu, c = q.mean(axis=0), np.cov(q.T)
        total = m[..., None] ** 2 * c + sigma[..., None] ** 2 * np.eye(y.size)
        inverse, r = np.linalg.inv(total), y - m * mu - b
        solved = np.einsum("sij,sj->si", inverse, r)
        log = -0.5 * (np.linalg.slogdet(total)[1] + (r * solved).sum(axis=1))
        return log, mu + m * solved @ c, np.diag(c) - m**2 * ((inverse @ c) * c).sum(axis=1)
    h2 = np.array([stats.gaussian_kde(column).covariance[0, 0] for column in q.T])
    total, r = m**2 * h2 + sigma**2, y - m * q[:, None] - b
    logs = -0.5 * (r**2 / total + np.log(2 * np.pi * total)) - np.log(len(q))
    pointwise = logsumexp(logs, axis=0)
    weights, centres = np.exp(logs - pointwise), q[:, None] + m * h2 * r / total
    mean = (weights * centres).sum(axis=0)
    variance = (weights * (centres - mean) ** 2).sum(axis=0) + h2 * sigma**2 / total
    return pointwise.sum(axis=1), mean, variance


@pytest.mark.parametrize("method", ["covariance", "kde"])
def test_the_posterior_agrees_with_numerical_integration(small, method):
    axes = np.linspace(-5, 7, 45), np.linspace(-4, 6, 35), np.linspace(0.06, 3, 20)
    grid = dict(zip(PRIORS, (axis.ravel() for axis in np.meshgrid(*axes)), strict=True))
    log, mean, variance = given_line(method, *overlap(small), *grid.values())
    log += sum(PRIORS[name].logpdf(values) for name, values in grid.items())
    weights = np.exp(log - logsumexp(log))
    data, options = (small.cube, small.target), {"method": method, "ar1": False}
    line = xa.calibrate(*data, priors=PRIORS, draws=2500, **options)
    curve = xa.calibrate(*data, priors=LINE, model=lambda q, a, b: a * q + b, **options)
    for fit, names in ((line, PRIORS), (curve, LINE)):
        exact = [(values, 0) for values in grid.values()] + [(mean, variance)]
        for name, (values, within) in zip([*names, "proxy"], exact, strict=True):
            centre = weights @ values
            sd = np.sqrt(weights @ ((values - centre) ** 2 + within))
            np.testing.assert_allclose((flat(fit, name).mean(axis=0) - centre) / sd, 0, atol=0.07)
            np.testing.assert_allclose(flat(fit, name).std(axis=0), sd, rtol=0.08)


def test_the_binned_density_has_the_likelihood_of_scipys(case):
    fit = xa.calibrate(case.cube, case.target, method="kde")
    line = [flat(fit, name)[:20] for name in PRIORS]
    found = flat(fit, "target", "log_likelihood")[:20].sum(axis=1)
    np.testing.assert_allclose(found, given_line("kde", *overlap(case), *line)[0], atol=0.03)


@pytest.mark.parametrize("ar1", [False, True])
def test_the_log_likelihood_is_that_of_each_year_given_the_others(small, ar1):
    uneven = small._replace(target=small.target.drop(2009))
    fit = xa.calibrate(uneven.cube, uneven.target, ar1=ar1)
    (q, y), (m, b, sigma) = overlap(uneven), (flat(fit, name)[7] for name in PRIORS)
    lags = np.abs(np.subtract.outer(*[uneven.target.index.to_numpy()] * 2))
    total = m**2 * np.cov(q.T) + sigma**2 * (flat(fit, "rho")[7] if ar1 else 0) ** lags
    r = y - m * q.mean(axis=0) - b

    def joint(keep):
        return stats.multivariate_normal(cov=total[np.ix_(keep, keep)]).logpdf(r[keep])

    expected = [joint(np.arange(7)) - joint(np.arange(7) != i) for i in range(7)]
    found = flat(fit, "target", "log_likelihood")[7]
    np.testing.assert_allclose(found, expected, rtol=1e-3 if ar1 else 1e-6)


def test_the_refined_proxy_is_drawn_given_ar1_residuals(small):
    fit = xa.calibrate(small.cube, small.target, priors=PRIORS | {"rho": stats.beta(6, 2)})
    (q, y), lags = overlap(small), np.abs(np.subtract.outer(range(8), range(8)))
    m, b, sigma, rho = (flat(fit, name)[:, None, None] for name in [*PRIORS, "rho"])
    mu, c = q.mean(axis=0), np.cov(q.T)
    gain = m * c @ np.linalg.inv(m**2 * c + sigma**2 * rho**lags)
    misses = flat(fit, "proxy") - mu - np.matvec(gain, y - m[:, 0] * mu - b[:, 0])
    scores = misses / np.sqrt((c - m * gain @ c).diagonal(0, 1, 2))
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=0.06)
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.06)


@settings(max_examples=10)
@given(st.floats(0, 0.999), st.floats(-3, 3), st.floats(0.3, 3))
def test_the_likelihood_between_the_grids_correlations_is_scipys(case, rho, slope, innovation):
    q, y = (values[..., np.r_[:20, 27:50]] - 10 for values in overlap(case))
    y, times = y - y.mean(), np.r_[:20.0, 27:50]
    sigma = innovation * y.std() / np.sqrt(1 - rho**2)
    total = slope**2 * np.cov(q.T) + sigma**2 * rho ** np.abs(np.subtract.outer(times, times))
    exact = stats.multivariate_normal(slope * q.mean(axis=0), total).logpdf(y)
    found = Diagonalised(q[:, :, None], y, times)(np.array([[slope, 0, sigma, rho]]))[0]
    assert found - y.size * np.log(y.std() * np.sqrt(2 * np.pi)) == pytest.approx(exact, abs=0.1)


def test_a_long_calibration_in_blocks_is_generalised_least_squares():
    rng = np.random.default_rng(0)
    proxy = red_noise(rng, 620, 0.8)
    target = 2 * proxy + red_noise(rng, 620, 0.9)
    cube = xr.DataArray(proxy[None], {"age": np.arange(620)}, ("iteration", "age"))
    fit = xa.calibrate(cube, pd.Series(target), draws=500)
    m, b, sigma, rho = (flat(fit, name) for name in [*PRIORS, "rho"])
    line = stats.linregress(*(x[1:] - rho.mean() * x[:-1] for x in (proxy, target)))
    assert m.mean() == pytest.approx(line.slope, abs=0.15 * line.stderr)
    assert m.std() == pytest.approx(line.stderr, rel=0.08)
    r, r1 = target - m[0] * proxy - b[0], rho[0]
    sd = sigma[0] * np.sqrt((1 - r1**2) / (1 + r1**2))
    expected = stats.norm(r1 * (r[2:] + r[:-2]) / (1 + r1**2), sd).logpdf(r[1:-1])
    np.testing.assert_allclose(flat(fit, "target", "log_likelihood")[0, 1:-1], expected, atol=1e-3)


def test_arviz_reads_the_fit(case):
    fit = xa.calibrate(case.cube, case.target)
    assert 1.5 < arviz_stats.loo(fit).p < 5
    assert float(arviz_stats.rhat(fit, var_names="proxy")["proxy"].max()) < 1.01


def test_ols_has_students_intervals_on_the_median(case):
    q, y = overlap(case)
    line = stats.linregress(np.median(q, axis=0), y)
    fit = xa.calibrate(case.cube, case.target, method="ols")
    for name, error in (("slope", line.stderr), ("intercept", line.intercept_stderr)):
        student = stats.t(y.size - 2, getattr(line, name), error)
        assert stats.kstest(flat(fit, name), student.cdf).pvalue > 0.001


def test_fitting_each_iteration_dilutes_the_slope():
    case = simulate(0, iterations=500)
    q, y = overlap(case)
    slopes = [stats.linregress(curve, y).slope for curve in q]
    found = flat(xa.calibrate(case.cube, case.target, method="per_iteration"), "slope").mean()
    assert found == pytest.approx(np.mean(slopes), abs=0.02)
    assert found / case.slope < 0.7


def test_the_default_covers_the_truth():
    slopes, years = [], []
    for seed in range(20):
        case = simulate(seed, iterations=200)
        fit = xa.calibrate(case.cube, case.target, holdout=(2001, 2013))
        slopes.append(np.mean(flat(fit, "slope") < case.slope))
        years.append(float(fit["validation"]["coverage"]))
    assert stats.kstest(slopes, "uniform").pvalue > 0.01
    assert 0.9 < np.mean(years) < 0.99


def test_chains_visit_both_signs_when_only_the_covariance_informs_the_slope():
    rng = np.random.default_rng(0)
    half = red_noise(rng, (200, 80), 0.9)
    cube = xr.DataArray(np.vstack([half, -half]), {"age": np.arange(80)}, ("iteration", "age"))
    fit = xa.calibrate(cube, pd.Series(2 * red_noise(rng, 80, 0.9)), **AS_GIVEN)
    slope = fit["posterior"]["slope"]
    np.testing.assert_allclose((slope > 0).mean("draw"), 0.5, atol=0.08)
    assert (abs(slope) > 1).mean() > 0.99


@pytest.mark.parametrize("method", ["covariance", "kde", "per_iteration"])
def test_the_reconstruction_carries_the_cubes_covariance_through_time(method):
    case = simulate(2, years=110, observed=60)
    fit = xa.calibrate(case.cube, case.target, method=method, **AS_GIVEN)
    m, b, sigma = (flat(fit, name) for name in PRIORS)
    q = case.cube.to_numpy()[:, :50]
    anomaly = flat(fit, "target", "predictions")[:, :50] - m[:, None] * q.mean(axis=0) - b[:, None]
    expected = np.mean(m**2) * np.cov(q.T) + np.mean(sigma**2) * np.eye(50)
    np.testing.assert_allclose(np.cov(anomaly.T), expected, atol=0.12 * expected.max())
    for lag in (0, 1, 4):
        found = np.trace(np.cov(anomaly.T), lag)
        assert found == pytest.approx(np.trace(expected, lag), abs=0.03 * np.trace(expected))


@pytest.mark.parametrize("method", METHODS)
def test_the_refined_target_follows_the_refined_proxy_plus_noise(case, method):
    fit = xa.calibrate(case.cube, case.target, method=method)
    post = fit["posterior"]
    noise = post["refined_target"] - post["slope"] * post["proxy"] - post["intercept"]
    assert noise.sizes["age"] == fit["predictions"]["calibrated"].sum() == 60
    assert float((noise / post["sigma"]).std()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("method", ["covariance", "kde"])
def test_the_reconstruction_comes_from_the_proxy_alone_in_every_year(method):
    case = simulate(2, years=80, observed=40)
    fit = xa.calibrate(case.cube, case.target, method=method, denoise=False)
    line = flat(fit, "slope").mean() * case.cube.mean("iteration") + flat(fit, "intercept").mean()
    found = flat(fit, "target", "predictions")
    np.testing.assert_allclose((found.mean(axis=0) - line) / found.std(axis=0), 0, atol=0.07)


@pytest.mark.parametrize("method", METHODS)
def test_units_change_nothing_and_the_seed_does(case, method):
    fit = xa.calibrate(case.cube, case.target, method=method)
    other = xa.calibrate(case.cube * 1e-6 + 0.01, case.target * 1e4 - 3e6, method=method)
    np.testing.assert_allclose(flat(other, "slope"), flat(fit, "slope") * 1e10, rtol=1e-4)
    found, expected = (flat(f, "target", "predictions") for f in (other, fit))
    np.testing.assert_allclose((found + 3e6) / 1e4, expected, atol=1e-3)
    reseeded = xa.calibrate(case.cube, case.target, method=method, seed=1)
    assert not np.isin(flat(reseeded, "slope"), flat(fit, "slope")).any()


@pytest.mark.parametrize("method", METHODS)
def test_held_out_years_do_not_leak(case, method):
    spoilt = case.target.mask(case.target.index >= 2001, 1e6)
    fit = xa.calibrate(case.cube, spoilt, method=method, holdout=(2013, 2001))
    without = xa.calibrate(case.cube, case.target.loc[:2000], method=method)
    for group in without.children:
        xr.testing.assert_identical(fit[group], without[group])
    assert fit["validation"]["coverage"] == 0
    assert fit["validation"].sizes["age"] == 13


def test_scores_match_their_definitions():
    draws = stats.norm.ppf((np.arange(4000)[:, None] + 0.5) / 4000) + np.array([0.0, 1, 2])
    observed = np.array([0.5, 0.0, 5.0])
    z = observed - [0, 1, 2]
    crps = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    error = np.mean(z**2)
    expected = [2 / 3, error**0.5, crps.mean(), 1 - error / np.mean((observed + 1) ** 2)]
    expected.append(1 - error / observed.var())
    np.testing.assert_allclose(
        skill(draws, observed, -1.0, None).to_dataarray(), expected, rtol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
def test_several_proxies_get_a_slope_each(method):
    rng = np.random.default_rng(0)
    errors = rng.normal(0, 0.1, (61, 30, 1)) + rng.normal(0, 0.05, (61, 30, 2))
    values = (rng.normal(size=(30, 2)) + errors) * [1, 100]
    coords = {"age": np.arange(30), "proxy": ["a", "b"], "proxy_units": ("proxy", ["%", "ppm"])}
    cube = xr.DataArray(values[1:], coords, ("iteration", "age", "proxy"))
    target = pd.Series(values[0] @ [2, -0.01] + rng.normal(4, 0.2, 30))
    fit = xa.calibrate(cube.transpose("proxy", ...), target, method=method, draws=500)
    table = fit.agedepth.summary()
    assert list(table.index[:4]) == ["slope[a]", "slope[b]", "intercept", "sigma"]
    assert ("rho" in table.index) == (method == "covariance")
    assert (abs(table["mean"][:3] - [2, -0.01, 4]) < 3 * table["sd"][:3]).all()
    assert table.loc["slope[a]", "sd"] < 0.1
    refined = fit["posterior"]["proxies"]
    line = (fit["posterior"]["slope"] * refined).sum("proxy") + fit["posterior"]["intercept"]
    noise = (fit["posterior"]["refined_target"] - line) / fit["posterior"]["sigma"]
    assert float(noise.std()) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("method", ["covariance", "kde"])
def test_a_physical_model_is_recovered(method):
    def power(q, log_a, b, offset=1.0):
        return math.exp(log_a) * q**b + offset

    rng = np.random.default_rng(0)
    values = rng.uniform(1, 9, 25) * rng.lognormal(0, 0.02, (41, 25))
    cube = xr.DataArray(values[1:], {"age": np.arange(25)}, ("iteration", "age"))
    target = pd.Series(rng.normal(power(values[0], 1, 0.5), 0.1))
    priors = {"log_a": stats.norm(0, 3), "b": stats.uniform(0, 3)}
    fit = xa.calibrate(cube, target[:20], method=method, model=power, priors=priors, draws=500)
    table = fit.agedepth.summary()[:3]
    assert list(table.index) == ["log_a", "b", "sigma"]
    assert (abs(table["mean"] - [1, 0.5, 0.1]) < 3 * table["sd"]).all()
    np.testing.assert_allclose(flat(fit, "target", "predictions").mean(axis=0), target, atol=0.4)


def test_autocorrelated_residuals_are_found_and_carried_into_the_reconstruction():
    rng = np.random.default_rng(1)
    proxy = rng.normal(size=100)
    cube = xr.DataArray(proxy[None], {"age": 5 * np.arange(100)}, ("iteration", "age"))
    target = pd.Series(2 * proxy + 0.3 * red_noise(rng, 100, 0.7), cube["age"])
    fit = xa.calibrate(cube, target.iloc[:70], draws=500)
    assert flat(fit, "rho").mean() == pytest.approx(0.7, abs=2.5 * flat(fit, "rho").std())
    m, b, sigma = (flat(fit, name)[:, None] for name in PRIORS)
    noise = (flat(fit, "target", "predictions") - m * proxy - b) / sigma
    assert np.mean(noise[:, 1:] * noise[:, :-1]) == pytest.approx(flat(fit, "rho").mean(), abs=0.05)


def test_priors_act_in_the_users_units_even_far_from_the_data(case):
    priors = {"slope": stats.norm(500, 0.01), "sigma": stats.uniform(3000, 1)}
    fit = xa.calibrate(case.cube, case.target, priors=priors)
    assert flat(fit, "slope").mean() == pytest.approx(500, abs=0.002)
    assert flat(fit, "slope").std() == pytest.approx(0.01, rel=0.06)
    assert 3000 <= flat(fit, "sigma").min() < flat(fit, "sigma").max() <= 3001


@pytest.mark.parametrize("method", METHODS)
def test_an_exact_line_on_certain_ages_is_found(case, method):
    cube = case.cube.isel(iteration=[0, 0, 0])
    fit = xa.calibrate(cube, 3 * cube[0] + 1, method=method)
    np.testing.assert_allclose(flat(fit, "slope"), 3, rtol=1e-4)


def test_too_short_a_run_is_announced(case):
    with pytest.warns(ConvergenceWarning, match="NOT CONVERGED") as caught:
        xa.calibrate(case.cube, case.target, draws=20)
    assert caught[0].filename == __file__
