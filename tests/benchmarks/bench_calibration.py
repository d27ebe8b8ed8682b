"""Effective samples per second of `calibrate`, beside the same models in PyMC and JAGS.

Every entrant samples the parameters, checks their convergence and reconstructs 200 ages. Only ours
also refines the proxy and gives pointwise likelihoods. Compiling PyMC's models is not timed.

A model "as written" is the one that a user would type from the equations. "Diagonalised by hand" is
the same posterior after rotating the data into the eigenvectors of the ensemble's covariance, which
is the shortcut that `calibrate` takes by itself.
"""

import logging
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm
from arviz_stats.base import array_stats
from jags_runs import run_jags
from scipy import stats
from timing import best_time, duration, row, table, verdict

import xr_agedepth as xa

sys.path.append(str(Path(__file__).resolve().parents[1]))
from calibration_cases import rough_record, simulate

NAMES = ("slope", "intercept", "sigma")
PRIORS = dict(zip(NAMES, [stats.norm(0, 10)] * 2 + [stats.gamma(1.5, scale=1.5)], strict=True))
CHAINS, DRAWS, TUNE = 4, 1000, 400

JAGS_PRIORS = "slope ~ dnorm(0, 0.01)\nintercept ~ dnorm(0, 0.01)\nsigma ~ dgamma(1.5, 1 / 1.5)\n"
JAGS_MODELS = {
    "as written (latent proxy)": """
        q ~ dmnorm(mu, precision)
        for (i in 1:n) { y[i] ~ dnorm(slope * q[i] + intercept, 1 / sigma^2) }""",
    "diagonalised by hand": """
        for (i in 1:n) {
          y[i] ~ dnorm(slope * mu[i] + intercept * one[i], 1 / (slope^2 * values[i] + sigma^2))
        }""",
    "binned density (latent proxy)": """
        for (i in 1:n) {
          k[i] ~ dcat(weights[i, ])
          y[i] ~ dnorm(slope * centres[i, k[i]] + intercept, 1 / (slope^2 * h2[i] + sigma^2))
        }""",
}


def covariance_data(q, y):
    mu, covariance = q.mean(axis=0), np.cov(q.T)
    values, basis = np.linalg.eigh(covariance)
    plain = {"y": y, "mu": mu, "covariance": covariance}
    rotated = {"y": y @ basis, "mu": mu @ basis, "one": basis.sum(axis=0), "values": values}
    return plain, rotated


def density_data(q, y):
    """Forty kernels to an age in place of 4,000, which makes the peers a hundred times faster."""
    counts, edges = zip(*(np.histogram(column, 40) for column in q.T), strict=True)
    edges = np.array(edges)
    h2 = q.var(axis=0, ddof=1) * len(q) ** -0.4 - (edges[:, 1] - edges[:, 0]) ** 2 / 12
    centres = (edges[:, 1:] + edges[:, :-1]) / 2
    return {"y": y, "weights": np.array(counts) / len(q), "centres": centres, "h2": h2}


def multivariate(data, m, b, sigma):
    covariance = m**2 * data["covariance"] + sigma**2 * np.eye(data["y"].size)
    pm.MvNormal("y", m * data["mu"] + b, cov=covariance, observed=data["y"])


def diagonalised(data, m, b, sigma):
    sd = pm.math.sqrt(m**2 * data["values"] + sigma**2)
    pm.Normal("y", m * data["mu"] + b * data["one"], sd, observed=data["y"])


def mixture(data, m, b, sigma):
    sd = pm.math.sqrt(m**2 * data["h2"] + sigma**2)[:, None]
    pm.NormalMixture("y", data["weights"], m * data["centres"] + b, sd, observed=data["y"])


def pymc_sampler(likelihood, data):
    with pm.Model() as model:
        m, b = pm.Normal("slope", 0, 10), pm.Normal("intercept", 0, 10)
        likelihood(data, m, b, pm.Gamma("sigma", 1.5, 1 / 1.5))
    compiled = nutpie.compile_pymc_model(model)

    def sample():
        options = {"chains": CHAINS, "draws": DRAWS, "tune": TUNE, "cores": 1, "seed": 1}
        trace = nutpie.sample(compiled, progress_bar=False, **options)
        return np.stack([trace.posterior[name].to_numpy() for name in NAMES])

    return sample


def jags_sampler(model, data):
    def sample():
        text, given = JAGS_PRIORS + JAGS_MODELS[model], data | {"n": data["y"].size}
        draws = run_jags(text, given, NAMES, chains=CHAINS, tune=2 * TUNE, draws=DRAWS)
        return np.stack([draws[name] for name in NAMES])

    return sample


def whole_job(sample, values):
    def job():
        draws = sample()
        m, b, sigma = draws.reshape(len(NAMES), -1, 1)
        rng = np.random.default_rng(0)
        rng.normal(m * values[rng.integers(len(values), size=len(m))] + b, sigma)
        array_stats.rhat(draws), array_stats.ess(draws)
        return draws

    return job


def rate(draws, seconds):
    return min(array_stats.ess(parameter) for parameter in draws) / seconds


def describe(draws):
    return [f"{parameter.mean():.3f} ± {parameter.std():.3f}" for parameter in draws]


def compare(case, method, peers):
    columns = ("sampler", *NAMES, "time", "ESS per second", "ours is faster by")
    table(f"`{method}`: 4,000 iterations, 60 years fitted, 200 reconstructed", *columns)
    options = {"priors": PRIORS, "ar1": False, "denoise": False}  # The model that the peers have.
    seconds, fit = best_time(
        lambda: xa.calibrate(case.cube, case.target, method=method, **options), repeats=15
    )
    ours = np.stack([fit["posterior"][name].to_numpy() for name in NAMES])
    speed = rate(ours, seconds)
    row("xr_agedepth", *describe(ours), duration(seconds), f"{speed:,.0f}", "")
    our_seconds = seconds
    for name, sample in peers.items():
        seconds, draws = best_time(whole_job(sample, case.cube.to_numpy()), budget=2)
        for mine, theirs in zip(ours, draws, strict=True):
            error = np.hypot(array_stats.mcse(mine), array_stats.mcse(theirs))
            assert abs(mine.mean() - theirs.mean()) < 5 * error, f"{name} disagrees"
        theirs = rate(draws, seconds)
        row(
            name,
            *describe(draws),
            duration(seconds),
            f"{theirs:,.0f}",
            verdict(speed / theirs, 20, our_seconds),
        )


def long_calibration():
    table("The default on a long calibration, 1,000 iterations", "calibration years", "time")
    for years in (200, 2000):
        record = rough_record(0, error=0.65, rho=0.6, years=years, iterations=1000)
        fit = partial(xa.calibrate, record.cube(), record.truth)
        row(f"{years:,}", duration(best_time(fit, repeats=2)[0]))


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    case = simulate(0, "small", iterations=4000, years=200, observed=60)
    # Centred data, on which the peers mix far better.
    case = case._replace(cube=case.cube - 10, target=case.target - case.target.mean())
    q, y = case.cube.sel(age=case.target.index).to_numpy(), case.target.to_numpy()
    (plain, rotated), binned = covariance_data(q, y), density_data(q, y)
    covariance = {
        "nutpie, as written (`MvNormal`)": pymc_sampler(multivariate, plain),
        "nutpie, diagonalised by hand": pymc_sampler(diagonalised, rotated),
    }
    kde = {"nutpie, binned density": pymc_sampler(mixture, binned)}
    if shutil.which("jags"):
        latent = {"y": y, "mu": plain["mu"], "precision": np.linalg.inv(plain["covariance"])}
        for peers, model, data in zip(
            (covariance, covariance, kde), JAGS_MODELS, (latent, rotated, binned), strict=True
        ):
            peers[f"JAGS, {model}"] = jags_sampler(model, data)
    compare(case, "covariance", covariance)
    compare(case, "kde", kde)
    long_calibration()


if __name__ == "__main__":
    main()
