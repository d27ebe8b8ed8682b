"""The sampler against answers that owe nothing to it.

The oracle draws every nonlinear unknown from its prior and weighs it by the exact Gaussian
likelihood, with full covariance matrices. That is feasible for a handful of samples.
"""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.special import erf

import xr_agedepth as xa
from xr_agedepth.inference.trend import run, state
from xr_agedepth.inference.trend.curves import basis_size, evaluate

AGE = np.array([0.0, 0.3, 0.7, 1.1, 1.5, 2.0])
VALUE = np.array([0.1, 0.3, 0.2, 0.9, 1.9, 2.4])
VALUE_ERROR = np.array([0.1, 0.2, 0.1, 0.15, 0.1, 0.2])
AGE_ERROR = np.array([0.0, 0.2, 0.3, 0.2, 0.25, 0.1])
AT, STEP, COUNT = 1.2, 1e-3, 100_000
PRIORS = {
    "intercept": stats.norm(0.5, 1),
    "slope": stats.norm(0.5, 1.5),
    "sigma": stats.halfnorm(0, 0.3),
    "changepoint": stats.uniform(0, 2),
    "amplitude": stats.gamma(4, scale=0.3),
    "length_scale": stats.lognorm(0.5, 0, 0.7),
    "scatter_memory": stats.lognorm(1, 0, 0.7),
    "scatter_share": stats.beta(4, 1),
}
SCATTER = ("scatter_memory", "scatter_share")
NAMES = {
    "linear": ("intercept", "slope", "sigma"),
    "changepoint": ("intercept", "slope", "sigma", "changepoint"),
    "gp": ("intercept", "sigma", "amplitude", "length_scale"),
    "igp": ("intercept", "slope", "sigma", "amplitude", "length_scale"),
}


def process(model, t, amplitude, length, start):
    s, t = t[..., :, None], t[..., None, :]
    if model == "gp":
        return amplitude**2 * np.exp(-0.5 * ((s - t) / length) ** 2)

    def twice(lag):
        u = lag / length
        return np.sqrt(np.pi / 2) * u * erf(u / np.sqrt(2)) + np.exp(-0.5 * u**2) - 1

    return (amplitude * length) ** 2 * (twice(s - start) + twice(t - start) - twice(s - t))


def noise_covariance(draws):
    sigma, memory, share = (np.asarray(draws[k]).reshape(-1, 1, 1) for k in ("sigma", *SCATTER))
    red = np.exp(-np.abs(AGE[:, None] - AGE) / memory)
    return np.diag(VALUE_ERROR**2) + sigma**2 * (share * red + (1 - share) * np.eye(AGE.size))


def oracle(model, true_age, rng, *, points=1, gia=0.0, log_weight=0.0):
    """Weights, and for each of them a draw of every quantity that is compared."""
    names = NAMES[model][2 - (model == "gp") :] + SCATTER
    draws = {k: PRIORS[k].rvs(COUNT, random_state=rng) for k in names}
    t = np.hstack([true_age, np.broadcast_to([AT - STEP, AT + STEP], (COUNT, 2))])
    slopes = {"linear": [t], "igp": [t - AGE[0]]}.get(model, [])
    if model == "changepoint":
        c = draws["changepoint"] = np.sort(rng.uniform(0, 2, (COUNT, points)))
        ends = np.hstack([c, np.full((COUNT, 1), np.inf)]).T[..., None]
        slopes = [np.minimum(t - ends[0], 0)]
        slopes += [np.clip(t, ends[j], ends[j + 1]) - ends[j] for j in range(points)]
    mean = 0.5 + 0.5 * sum(slopes, 0 * t)
    covariance = 1 + sum(1.5**2 * x[:, :, None] * x[:, None, :] for x in slopes)
    if "gp" in model:
        shape = (draws[name][:, None, None] for name in ("amplitude", "length_scale"))
        covariance = covariance + process(model, t, *shape, AGE[0])
    n = AGE.size
    noisy = covariance[:, :n, :n] + noise_covariance(draws)
    residual = VALUE - gia * (true_age - AGE[-1]) - mean[:, :n]
    cross = covariance[:, :n, n:]
    solved = np.linalg.solve(noisy, np.concatenate([residual[..., None], cross], axis=-1))
    log_weight = log_weight - 0.5 * (
        (residual * solved[..., 0]).sum(1) + np.linalg.slogdet(noisy)[1]
    )
    centre = mean[:, n:] + np.einsum("ki,kij->kj", solved[..., 0], cross)
    spread = covariance[:, n:, n:] - cross.swapaxes(1, 2) @ solved[..., 1:]
    for name, mix in {"level": np.array([0.5, 0.5]), "rate": np.array([-0.5, 0.5]) / STEP}.items():
        draws[name] = rng.normal(centre @ mix, np.sqrt(np.maximum(spread @ mix @ mix, 0)))
    return np.exp(log_weight - log_weight.max()), draws | {"true_age": true_age[:, 1:]}


def assert_agrees(fit, weights, expected):
    assert weights.sum() ** 2 / (weights**2).sum() > 1500, "the oracle is too noisy to judge"
    found = {**fit["posterior"].data_vars, **fit["predictions"].data_vars}
    found["true_age"] = found["true_age"][..., 1:]
    for name, draws in expected.items():
        draws = draws.reshape(COUNT, -1)
        ours = found[name].to_numpy().reshape(-1, draws.shape[1])
        for share in (0.1, 0.5, 0.9):
            below = np.average(draws < np.quantile(ours, share, axis=0), axis=0, weights=weights)
            np.testing.assert_allclose(
                below, share, atol=0.04 if share == 0.5 else 0.025, err_msg=name
            )


def options(model, points=1, **priors):
    return {
        "model": model,
        "n_changepoints": points if model == "changepoint" else None,
        "priors": {name: PRIORS[name] for name in NAMES[model] + SCATTER} | priors,
        "grid": [AT],
        "draws": 2500,
    }


def fit_table(**settings):
    errors = {"age_error": AGE_ERROR, "value_error": VALUE_ERROR, "age_errors": "independent"}
    return xa.fit_trend(AGE, VALUE, **errors, **settings)


CASES = [("linear", 0), ("changepoint", 1), ("changepoint", 2), ("gp", 0), ("igp", 0)]


@pytest.mark.parametrize(("model", "points"), [case for case in CASES if case[1] < 2])
def test_independent_age_errors_and_land_motion(model, points):
    rng = np.random.default_rng(0)
    true_age = rng.normal(AGE, AGE_ERROR, (COUNT, AGE.size))
    prior = stats.norm(1, 0.8)
    fit = fit_table(gia_rate=0.4, **options(model, points, true_age=prior))
    log_weight = prior.logpdf(true_age).sum(axis=1)
    assert_agrees(fit, *oracle(model, true_age, rng, gia=0.4, log_weight=log_weight))


@pytest.mark.parametrize(("model", "points"), CASES)
def test_correlated_age_errors(model, points, monkeypatch):
    monkeypatch.setattr("xr_agedepth.inference.trend.problem.Model.fewest_rows", 3)
    rng = np.random.default_rng(1)
    wander = np.cumsum(rng.normal(0, 0.13, (COUNT, AGE.size)) * (AGE > 0), axis=1)
    ensemble = AGE + wander[:10_000] - wander[:10_000].mean(axis=0)
    core = xr.Dataset(
        {"age": (("iteration", "depth"), ensemble), "y": ("depth", VALUE)},
        {"depth": np.arange(6.0)},
    ).agedepth.with_errors({"y": VALUE_ERROR})
    fit = core.agedepth.fit_trend("y", **options(model, points))
    assert_agrees(fit, *oracle(model, AGE + wander, rng, points=points))


@pytest.mark.parametrize("model", ["linear", "changepoint"])
def test_a_prior_on_the_true_ages_that_is_not_normal(model):
    rng = np.random.default_rng(2)
    true_age, prior = rng.normal(AGE, AGE_ERROR, (COUNT, AGE.size)), stats.uniform(0.25, 1.8)
    fit = fit_table(**options(model, true_age=prior))
    log_weight = prior.logpdf(true_age[:, 1:]).sum(axis=1)
    assert_agrees(fit, *oracle(model, true_age, rng, log_weight=log_weight))


@pytest.mark.parametrize("sampler", [run.LineSampler, run.CurveSampler])
def test_the_default_priors_of_a_line_with_a_learned_distribution_of_ages(sampler, monkeypatch):
    monkeypatch.setattr(run, "LineSampler", sampler)
    rng = np.random.default_rng(3)
    count, unit = 1_000_000, np.hypot(VALUE.std(), np.median(VALUE_ERROR))
    slope, level = rng.normal(1.2, 0.7, count), rng.normal(1, 0.4, count)
    sigma, mean, sd = (
        rng.uniform(0, 2.5, count),
        rng.normal(1.1, 1, count),
        rng.uniform(0, 4, count),
    )
    log_weight = (
        stats.t.logpdf(slope, 4, 0, 10 * unit)
        + stats.norm.logpdf(level, VALUE.mean(), 10 * unit)
        + stats.cauchy.logpdf(sigma, 0, unit)
        + stats.norm.logpdf(mean, 1, 10)
        + np.log(sd / (1 + sd**2) ** 1.5)
        + 0.5 * (((slope - 1.2) / 0.7) ** 2 + ((level - 1) / 0.4) ** 2 + (mean - 1.1) ** 2)
    )
    for x, y, x_error, y_error in zip(AGE, VALUE, AGE_ERROR, VALUE_ERROR, strict=True):
        pull = x_error**2 / (x_error**2 + sd**2)
        spread = np.sqrt(y_error**2 + sigma**2 + slope**2 * pull * sd**2)
        log_weight += stats.norm.logpdf(y, level + slope * (x + pull * (mean - x) - 1), spread)
        log_weight += stats.norm.logpdf(x, mean, np.hypot(sd, x_error)) if x_error else 0
    posterior = fit_table(draws=5000, scatter="independent")["posterior"]
    weights = np.exp(log_weight - log_weight.max())
    for name, draws in {"slope": slope, "sigma": sigma, "intercept": level - slope}.items():
        for share in (0.1, 0.5, 0.9):
            below = np.average(draws < float(posterior[name].quantile(share)), weights=weights)
            assert below == pytest.approx(share, abs=0.02), name


@pytest.mark.parametrize("prior", [stats.uniform(-1, 1.7), stats.laplace(0, 0.2), stats.expon(2.5)])
def test_a_slope_prior_that_is_not_normal_and_that_the_data_dispute(prior):
    slope = np.linspace(*prior.ppf([1e-9, 1 - 1e-9]), 3000)[:, None]
    sigma = np.linspace(0, 1.8, 400)
    x, y = AGE - 1, VALUE - 1
    # With equal errors the intercept, whose prior is nearly flat, integrates out.
    variance = 0.01 + sigma**2
    squares = ((y - slope * x - (y - slope * x).mean(axis=1, keepdims=True)) ** 2).sum(1)[:, None]
    density = np.exp(-0.5 * squares / variance) * variance**-2.5 * PRIORS["sigma"].pdf(sigma)
    cumulative = cumulative_trapezoid(density.sum(axis=1) * prior.pdf(slope[:, 0]), initial=0)
    priors = {"slope": prior, "sigma": PRIORS["sigma"]}
    fit = xa.fit_trend(x, y, value_error=0.1, priors=priors, draws=4000, scatter="independent")
    ours = fit["posterior"]["slope"].quantile([0.1, 0.5, 0.9])
    found = np.interp(ours, slope[:, 0], cumulative / cumulative[-1])
    np.testing.assert_allclose(found, [0.1, 0.5, 0.9], atol=0.03)


def test_every_chain_visits_both_modes_of_a_change_point():
    age = np.linspace(-1, 1, 61)
    value = np.clip(age, -0.5, 0.5)  # Two equal bends, and a model with room for one.
    errors = {"age_error": 0.02, "value_error": 0.05, "age_errors": "independent"}
    fit = xa.fit_trend(age, value, **errors, model="changepoint", scatter="independent")
    late = (fit["posterior"]["changepoint"] > 0).squeeze()
    np.testing.assert_allclose(late.mean("draw"), 0.5, atol=0.08)
    assert (late.astype(int).diff("draw") != 0).sum("draw").min() > 100


@pytest.mark.parametrize("model", ["gp", "igp"])
@pytest.mark.parametrize("length", [0.02, 0.3, 2.0, 50.0])
def test_the_waves_have_the_exact_covariance(model, length):
    t, slopes = np.linspace(-1, 1, 81), int(model == "igp")
    curve = state.Curve(state.IGP if slopes else state.GP, slopes, -1.0, 0.0, 1.0, 0.01)
    each_wave = np.eye(basis_size(curve, length) + 1)[1 + slopes :]
    hyper = np.tile(np.log([1, 1, 1, 1.5, length]), (len(each_wave), 1))
    level, rate = evaluate(curve, hyper, each_wave, t)
    waves = rate if slopes else level
    np.testing.assert_allclose(waves.T @ waves, process("gp", t, 1.5, length, -1), atol=1e-5)
    np.testing.assert_allclose(level.T @ level, process(model, t, 1.5, length, -1), atol=3e-5)


@pytest.mark.parametrize("model", ["linear", "changepoint", "gp"])
def test_the_log_likelihood_integrates_over_each_age(model):
    grid = np.linspace(-1.5, 3.5, 2001)
    settings = options(model, true_age="flat") | {"grid": grid, "draws": 250}
    settings["priors"] = {k: v for k, v in settings["priors"].items() if k not in SCATTER}
    fit = fit_table(**settings, thin=8, scatter="independent")
    level = fit["predictions"]["level"].to_numpy()[0, :50]
    sigma = fit["posterior"]["sigma"].to_numpy()[0, :50, None]
    for i in range(AGE.size):
        weights = stats.norm.pdf(grid, AGE[i], max(AGE_ERROR[i], 1e-4))
        density = stats.norm.pdf(VALUE[i], level, np.hypot(VALUE_ERROR[i], sigma))
        expected = np.log(np.average(density, axis=1, weights=weights))
        found = fit["log_likelihood"]["value"].to_numpy()[0, :50, i]
        assert np.abs(found - expected).mean() < 0.02
        np.testing.assert_allclose(found, expected, atol=0.3)


@pytest.mark.parametrize("model", ["linear", "gp"])
def test_the_log_likelihood_is_that_of_each_value_given_the_others(model):
    rows = [3, 0, 5, 1, 4, 2]
    settings = options(model) | {"grid": AGE, "draws": 500, "thin": 2}
    fit = xa.fit_trend(AGE[rows], VALUE[rows], value_error=VALUE_ERROR[rows], **settings)
    precision = np.linalg.inv(noise_covariance(fit["posterior"]))
    residual = VALUE - fit["predictions"]["level"].to_numpy().reshape(-1, AGE.size)
    variance = 1 / precision.diagonal(0, 1, 2)
    gap = np.einsum("kij,kj->ki", precision, residual) * variance
    expected = stats.norm.logpdf(gap, 0, np.sqrt(variance))[:, rows]
    found = fit["log_likelihood"]["value"].to_numpy().reshape(expected.shape)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(fit["posterior"]["true_age"][0, 0], AGE[rows], atol=1e-12)


@pytest.mark.parametrize("sampler", [run.LineSampler, run.CurveSampler])
def test_an_intercept_prior_that_is_not_normal(sampler, monkeypatch):
    monkeypatch.setattr(run, "LineSampler", sampler)
    rng, prior = np.random.default_rng(4), stats.expon(0, 0.3)
    draws = {k: PRIORS[k].rvs(COUNT, random_state=rng) for k in ("slope", "sigma", *SCATTER)}
    draws["intercept"] = prior.rvs(COUNT, random_state=rng)
    slope, noisy = draws["slope"][:, None], noise_covariance(draws)
    noisy += slope[..., None] ** 2 * np.diag(AGE_ERROR**2)
    residual = VALUE - draws["intercept"][:, None] - slope * AGE
    squares = (residual * np.linalg.solve(noisy, residual[..., None])[..., 0]).sum(axis=1)
    weights = np.exp(-0.5 * (squares + np.linalg.slogdet(noisy)[1]))
    fit = fit_table(**options("linear", intercept=prior, true_age="flat"))
    assert_agrees(fit, weights, draws)
