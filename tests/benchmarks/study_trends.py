"""Are the trend models right? Coverage on simulated records, and agreement with JAGS.

Name functions of `PARTS` on the command line to run only those.
"""

import sys
import warnings
from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import numpy as np
import trend_peers as peers
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import erf
from timing import row, table

import xr_agedepth as xa
from xr_agedepth._mcmc.diagnostics import ConvergenceWarning

RUNS = 200
GRID = [400.0, 700.0, 1000.0, 1300.0, 1600.0]
SHORT = {"chains": 2, "draws": 300, "thin": 1, "grid": GRID}


def simulated(model, seed):
    """A table about a curve that differs from run to run, and that curve's parameters."""
    rng = np.random.default_rng([seed, 2])
    if model == "linear":
        slope = rng.uniform(0.001, 0.003)
        return xa.tutorial.linear_trend(slope=slope, seed=seed), {"slope": slope}
    if model == "changepoint":
        slopes, point = rng.uniform([0.0005, 0.0025], [0.0015, 0.004]), rng.uniform(500, 1500)
        data = xa.tutorial.changepoint_trend(slopes=slopes, changepoints=[point], seed=seed)
        return data, {"slope": slopes, "changepoint": point}
    length_scale = rng.uniform(250, 600)
    return xa.tutorial.gp_trend(length_scale=length_scale, integrated=model == "igp", seed=seed), {}


def covered(draws, truth):
    lower, upper = draws.quantile([0.025, 0.975], ("chain", "draw")).to_numpy()
    return np.mean((lower <= truth) & (truth <= upper))


def shares(model, fit_one):
    hits = defaultdict(list)
    for seed in range(RUNS):
        data, truth = simulated(model, seed)
        fit = fit_one(data, model, seed)
        for name, value in truth.items():
            hits[name].append(covered(fit["posterior"][name], value))
        for name in ("level", "rate"):
            value = data[f"true_{name}"].sel(true_time=GRID).to_numpy()
            hits[name].append(covered(fit["predictions"][name], value))
    names = ("slope", "changepoint", "level", "rate")
    return [f"{np.mean(hits[name]):.1%}" if name in hits else "" for name in names]


def of_table(data, model, seed):
    return xa.fit_trend(**data.data_vars, model=model, seed=seed, **SHORT)


def of_core(data, model, seed, age_errors="correlated"):
    core = xa.tutorial.trend_core(data, seed=seed)
    return core.agedepth.fit_trend(
        "sea_level", model=model, age_errors=age_errors, seed=seed, **SHORT
    )


def coverage():
    columns = ("model", "age errors", "slope", "change point", "level", "rate")
    table(f"Coverage of 95% intervals, {RUNS} records each", *columns)
    for model in peers.NAMES:
        row(model, "independent", *shares(model, of_table))
        row(model, "correlated", *shares(model, of_core))


def age_errors():
    table("A line through cores with correlated age errors", "age_errors", "slope", "level")
    for choice in ("ignore", "independent", "correlated"):
        slope, _, level, _ = shares("linear", partial(of_core, age_errors=choice))
        row(choice, slope, level)


def attenuation():
    table("A true slope of 2 mm/yr, with age errors of 350 years", "fit", "mean slope", "coverage")
    choices = {
        "age errors ignored": {"age_errors": "ignore"},
        "flat prior on the true ages": {"priors": {"true_age": "flat"}},
        "default": {},
    }
    for name, options in choices.items():
        slopes = []
        for seed in range(RUNS):
            data = xa.tutorial.linear_trend(samples=100, slope=0.002, age_error=350, seed=seed)
            fit = xa.fit_trend(**data.data_vars, seed=seed, **SHORT, **options)
            slopes.append(1000 * fit["posterior"]["slope"])
        mean, share = np.mean(slopes), np.mean([covered(slope, 2) for slope in slopes])
        row(name, f"{mean:.2f}", f"{share:.1%}")


def exact_curve(model, draws, data, age, rng):
    """Level and rate at ``age`` for each of JAGS's draws, from the exact conditional normal."""
    count, start = data["age"].size, data["age"].min()
    at, math = np.array([age - 0.002, age + 0.002]), SimpleNamespace(exp=np.exp, erf=erf)
    levels = np.empty((*draws["sigma"].shape, 2))
    for index in np.ndindex(draws["sigma"].shape):
        one = {name: values[index] for name, values in draws.items()}
        t = np.r_[[one[f"t[{i + 1}]"] for i in range(count)], at]
        joint = peers.covariance(
            model, t[:, None], t, one["amplitude"], one["length_scale"], start, math
        )
        mean = one["intercept"] + one.get("slope", 0) * (t - start)
        noisy = joint[:count, :count] + np.diag(data["value_error"] ** 2 + one["sigma"] ** 2)
        gain = np.linalg.solve(noisy, joint[:count, count:]).T
        centre = mean[count:] + gain @ (data["value"] - mean[:count])
        levels[index] = rng.multivariate_normal(
            centre, joint[count:, count:] - gain @ joint[:count, count:]
        )
    return {"level": levels.mean(axis=-1), "rate": np.diff(levels)[..., 0] / 0.004}


def jags():
    columns = ("model", "quantity", "xr_agedepth", "JAGS", "difference in Monte Carlo errors")
    table("Posterior mean ± sd, beside JAGS with the same priors", *columns)
    for model in peers.NAMES:
        if "gp" in model:
            record = xa.tutorial.gp_trend(samples=20, length_scale=500, integrated=model == "igp")
            data = {
                k: v.to_numpy() / (1e3 if "age" in k else 1) for k, v in record.data_vars.items()
            }
            true_age, length = (1.0, 2.0), 2500
        else:
            data, true_age, length = peers.sea_level("NJ_CC_50/NJ_CC.csv"), (0.0, 0.5), 50_000
        theirs = peers.jags(
            model, data, true_age, chains=4, tune=1000, draws=length, ages="gp" in model
        )
        priors = peers.matched_priors(model, true_age)
        fit = xa.fit_trend(**data, model=model, priors=priors, grid=[1.5], draws=10_000)
        ours = peers.scalars(fit["posterior"], model)
        if "gp" in model:
            theirs |= exact_curve(model, theirs, data, 1.5, np.random.default_rng(0))
            ours |= {
                name: fit["predictions"][name].to_numpy()[..., 0] for name in ("level", "rate")
            }
        for name, draws in ours.items():
            pair = draws, theirs[name]
            error = np.hypot(*(array_stats.mcse(values) for values in pair))
            described = (f"{values.mean():.4g} ± {values.std():.3g}" for values in pair)
            row(model, name, *described, f"{(pair[0].mean() - pair[1].mean()) / error:+.1f}")


def published():
    table("New Jersey, with the published priors", "model", "parameter", "mean ± sd")
    data = peers.sea_level("NJ_CC_50/NJ_CC.csv")
    for model in ("linear", "changepoint", "gp"):
        priors = peers.matched_priors(model, (0.0, 0.5))
        if model == "gp":
            del priors["length_scale"]
            priors |= {"amplitude": stats.halfcauchy(0, 4), "phi": stats.t(4, 0, 4)}
        fit = xa.fit_trend(**data, model=model, priors=priors, draws=5000)
        for name, draws in peers.scalars(fit["posterior"], model).items():
            if name == "length_scale":
                name, draws = "phi", np.sqrt(0.5) / draws
            row(model, name, f"{draws.mean():.4g} ± {draws.std():.3g}")


def convergence():
    models = [
        ("linear", None),
        *(("changepoint", k) for k in range(1, 5)),
        ("gp", None),
        ("igp", None),
    ]
    columns = (f"{model} {points or ''}" for model, points in models)
    table("Least ESS (highest R-hat) with defaults", "record", *columns)
    folder = peers.DATA.parent / "bchron" / "TestChron_RSL"
    core = xa.open_ensemble(folder / "TestChron.rds").agedepth.with_proxies(
        folder / "TestRSLData.csv", errors={"RSL": "Sigma"}
    )
    fitters = {
        name: partial(xa.fit_trend, **peers.sea_level(f"full_records/{name}.csv"))
        for name in ("NJ_CC", "NC_CC", "NYC")
    }
    for name, fitter in (fitters | {"Bchron": partial(core.agedepth.fit_trend, "RSL")}).items():
        fits = (fitter(model=model, n_changepoints=points) for model, points in models)
        row(name, *("{min_ess_bulk:,.0f} ({max_r_hat:.3f})".format(**fit.attrs) for fit in fits))


PARTS = (coverage, age_errors, attenuation, jags, published, convergence)


def main(names=()):
    # The simulations' runs are short: an interval's ends need fewer draws than the check asks for.
    warnings.simplefilter("ignore", ConvergenceWarning)
    for part in PARTS:
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
