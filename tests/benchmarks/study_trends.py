"""Are the trend models right? Coverage on simulated records, and agreement with JAGS.

Name functions of `PARTS` on the command line to run only those.
"""

import sys
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import trend_peers as peers
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import erf
from timing import row, table

import xr_agedepth as xa
from xr_agedepth._mcmc.diagnostics import ConvergenceWarning

sys.path.append(str(Path(__file__).parents[1]))
from rough_records import chronologies, signal

FIRST_SEED = 2000
GRID = np.array([400.0, 700.0, 1000.0, 1300.0, 1600.0])
SHORT = {"chains": 2, "draws": 300, "thin": 1, "grid": GRID}
MARGIN = 1000  # Years of scatter before and after the record.


def true_curve(model, rng, slope=0.002):
    """A function of the age, and its change point. The smooth curve is no Gaussian process."""
    if model == "linear":
        return lambda age: slope * age, None
    if model == "changepoint":
        point = rng.uniform(600, 1400)
        return lambda age: 0.001 * age + 0.006 * np.maximum(age - point, 0), point
    period, phase = rng.uniform(1200, 2500), rng.uniform(0, 2 * np.pi)
    return lambda age: 0.001 * age + 2 * np.sin(2 * np.pi * age / period + phase), None


def record(curve, rng, kind, *, ages="core", samples=80, size=1, error=0.3, thick=1, age_error=40):
    """A function that fits one simulated record.

    Its scatter has the sd ``size``, and each sample averages ``thick`` years of it. ``ages`` is
    "core", "table" for that core's means and sds, or "dates" for separately dated points.
    """
    core, knots = chronologies(rng, age_error=age_error)
    depth = np.linspace(0, 100, samples)
    true_age = np.interp(depth, core["depth"], knots)
    if ages == "dates":
        true_age = np.sort(rng.uniform(0, 2000, samples))
    yearly = np.convolve(signal(kind, 2000 + 2 * MARGIN, rng), np.ones(thick) / thick, "same")
    yearly -= np.exp(0.5) / 2.16 if kind == "skewed" else 0  # Its mean belongs to the curve.
    value = curve(true_age) + size * yearly[true_age.astype(int) + MARGIN]
    value += rng.normal(0, error, samples)
    if ages == "core":
        core = core.assign_coords(sample_depth=depth).assign(y=("sample_depth", value))
        return partial(core.agedepth.with_errors({"y": error}).agedepth.fit_trend, "y")
    mean, sd = rng.normal(true_age, age_error), age_error
    if ages == "table":
        ensemble = np.array([np.interp(depth, core["depth"], one) for one in core["age"].values])
        mean, sd = ensemble.mean(axis=0), ensemble.std(axis=0)
    return partial(xa.fit_trend, mean, value, age_error=sd, value_error=error, scale="BP")


def intervals(fit, curve, point):
    """For each quantity, the share of its 95% intervals that hold the truth, and their width."""
    pairs = {
        "level": (fit["predictions"]["level"], curve(GRID)),
        "rate": (fit["predictions"]["rate"], curve(GRID - 0.5) - curve(GRID + 0.5)),
    }
    if point:
        pairs["point"] = fit["posterior"]["changepoint"], point
    for name, (draws, truth) in pairs.items():
        lower, upper = np.quantile(draws.to_numpy(), [0.025, 0.975], axis=(0, 1))
        yield name, (np.mean((lower <= truth) & (truth <= upper)), np.mean(upper - lower))


def compare(model, kind, runs, *, slope=0.002, published=True, first=FIRST_SEED, **design):
    """One row: the defaults, beside independent scatter on the same records."""
    found = defaultdict(list)
    for seed in range(first, first + runs):
        rng = np.random.default_rng([seed, *f"{model} {kind} {slope} {design}".encode()])
        curve, point = true_curve(model, rng, slope)
        fitter = record(curve, rng, kind, **design)
        for scatter in ("correlated", "independent")[: 1 + published]:
            fit = fitter(model=model, scatter=scatter, seed=seed, **SHORT)
            for name, outcome in intervals(fit, curve, point):
                found[scatter, name].append(outcome)
    means = {key: np.mean(outcomes, axis=0) for key, outcomes in found.items()}
    cells = []
    for name in ("rate", "level", "point"):
        ours, theirs = means.get(("correlated", name)), means.get(("independent", name))
        beside = "" if theirs is None else f" ({theirs[0]:.0%}, {ours[1] / theirs[1]:.2f})"
        cells.append("" if ours is None else f"{ours[0]:.0%}{beside}")
    changes = {**design, **({} if slope else {"slope": 0})}
    row(model, kind, ", ".join(f"{k} {v}" for k, v in changes.items()), runs, *cells)


def heading():
    title = "Coverage (that with independent scatter, and the ratio of the widths)"
    table(title, "model", "scatter", "design", "records", "rate", "level", "change point")


def lines(runs=100):
    heading()
    line = partial(compare, "linear", runs=runs)
    for kind in ("white", "red 100"):
        line(kind)
    alone = partial(line, published=False)
    for kind in ("red 30", "1/f", "skewed"):
        alone(kind)
    alone("red 300", runs=4 * runs)
    alone("red 100", slope=0)
    alone("red 100", samples=25, thick=60)
    alone("red 100", error=1)
    alone("red 100", ages="table")
    alone("white", ages="table", size=0.03, error=0.05)
    alone("red 100", ages="dates")
    line("white", ages="dates", size=0.05, error=0.1, age_error=100)
    line("white", ages="dates", size=0.05, error=0.1, age_error=350)


def curves(runs=50, models=("changepoint", "gp", "igp")):
    heading()
    for model in models:
        first = FIRST_SEED if model == "changepoint" else FIRST_SEED + 1000
        compare(model, "red 100", runs, published=False, first=first)
        compare(model, "white", runs * 2 // 5, first=first)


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
        fit = xa.fit_trend(
            **data, model=model, priors=priors, grid=[1.5], draws=10_000, **peers.PUBLISHED
        )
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
        fit = xa.fit_trend(**data, model=model, priors=priors, draws=5000, **peers.PUBLISHED)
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


PARTS = (lines, curves, jags, published, convergence)


def main(names=()):
    # The simulations' runs are short: an interval's ends need fewer draws than the check asks for.
    warnings.simplefilter("ignore", ConvergenceWarning)
    for part in PARTS:
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
