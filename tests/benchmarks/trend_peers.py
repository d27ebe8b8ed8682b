"""The trend models written for JAGS and for PyMC, with the same priors as `matched_priors`.

Ages are in kyr CE. The priors are those of the published New Jersey analysis, except that the
normal prior on the true ages is an argument, and the GPs have lighter tails.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from jags_runs import run_jags
from scipy import stats

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "sealevel"
NAMES = {
    "linear": ["intercept", "slope", "sigma"],
    "changepoint": ["intercept", "slope", "changepoint", "sigma"],
    "gp": ["intercept", "amplitude", "length_scale", "sigma"],
    "igp": ["intercept", "slope", "amplitude", "length_scale", "sigma"],
}
WAVES = 30
PUBLISHED = {"scatter": "independent", "age_errors": "independent"}  # The model of the peers.


def sea_level(name):
    """One of the published tables, whose errors come in either order after age and level."""
    age, value, *errors = pd.read_csv(DATA / name).iloc[:, :4].to_numpy(float).T
    age_error, value_error = errors if "NYC" in name else errors[::-1]
    return {
        "age": age / 1e3,
        "value": value,
        "age_error": age_error / 1e3,
        "value_error": value_error,
    }


def matched_priors(model, true_age):
    priors = {
        "intercept": stats.norm(0, 10),
        "slope": stats.norm(0, 10),
        "sigma": stats.halfcauchy(0, 4),
        "amplitude": stats.halfnorm(0, 3),
        "length_scale": stats.lognorm(0.7, 0, 0.5),
    }
    return {k: v for k, v in priors.items() if k in NAMES[model]} | {
        "true_age": stats.norm(*true_age)
    }


_COMMON = """
    intercept ~ dnorm(0, 0.01)
    sigma ~ dt(0, 1 / 16, 1) T(0, )
    for (i in 1:n) {
      t[i] ~ dnorm(true_age[1], 1 / true_age[2]^2)
      age[i] ~ dnorm(t[i], 1 / age_error[i]^2)
      noise[i] <- value_error[i]^2 + sigma^2
    }"""
_SLOPE = "\n slope ~ dnorm(0, 0.01)"
_PROCESS = "\n amplitude ~ dnorm(0, 1 / 9) T(0, )\n length_scale ~ dlnorm(log(0.5), 1 / 0.49)"
_WAVES = """
    for (j in 1:waves) {
      frequency[j] <- j * 3.141592653589793 / (2 * half)
      z[j] ~ dnorm(0, 1)
      weight[j] <- z[j] * amplitude * sqrt(2.5066282746 * length_scale / half)
                   * exp(-(frequency[j] * length_scale)^2 / 4)
    }
    for (i in 1:n) { value[i] ~ dnorm(%s + inprod(B[i, ], weight), 1 / noise[i])
      for (j in 1:waves) { B[i, j] <- %s } }"""
JAGS_MODELS = {
    "linear": _SLOPE
    + "\n for (i in 1:n) { value[i] ~ dnorm(intercept + slope * t[i], 1 / noise[i]) }",
    "changepoint": """
        for (j in 1:2) { slope[j] ~ dnorm(0, 0.01) }
        changepoint ~ dunif(min(age), max(age))
        for (i in 1:n) {
          lag[i] <- t[i] - changepoint
          value[i] ~ dnorm(intercept + slope[1] * min(lag[i], 0) + slope[2] * max(lag[i], 0),
                           1 / noise[i])
        }""",
    "gp": _PROCESS
    + """
        for (i in 1:n) {
          centre[i] <- intercept
          K[i, i] <- amplitude^2 + noise[i]
          for (j in (i + 1):n) {
            K[i, j] <- amplitude^2 * exp(-((t[i] - t[j]) / length_scale)^2 / 2)
            K[j, i] <- K[i, j]
          }
        }
        value ~ dmnorm.vcov(centre, K)""",
    # G is the kernel integrated twice, less its value at zero.
    "igp": _SLOPE
    + _PROCESS
    + """
        for (i in 1:n) {
          centre[i] <- intercept + slope * (t[i] - min(age))
          u[i] <- (t[i] - min(age)) / length_scale
          G[i] <- 2.5066282746 * u[i] * (phi(u[i]) - 0.5) + exp(-u[i]^2 / 2) - 1
          K[i, i] <- (amplitude * length_scale)^2 * 2 * G[i] + noise[i]
          for (j in (i + 1):n) {
            d[i, j] <- u[i] - u[j]
            K[i, j] <- (amplitude * length_scale)^2 * (G[i] + G[j]
              - 2.5066282746 * d[i, j] * (phi(d[i, j]) - 0.5) - exp(-d[i, j]^2 / 2) + 1)
            K[j, i] <- K[i, j]
          }
        }
        value ~ dmnorm.vcov(centre, K)""",
    "gp, waves": _PROCESS + _WAVES % ("intercept", "sin(frequency[j] * (t[i] - wall))"),
    "igp, waves": _SLOPE
    + _PROCESS
    + _WAVES
    % (
        "intercept + slope * (t[i] - min(age))",
        "(cos(frequency[j] * (min(age) - wall)) - cos(frequency[j] * (t[i] - wall)))"
        " / frequency[j]",
    ),
}


def _box(age):
    half = 1.8 * np.ptp(age) / 2
    return {"half": half, "wall": (age.min() + age.max()) / 2 - half, "waves": WAVES}


def jags(variant, table, true_age, *, ages=False, **lengths):
    """Draws by the name of each scalar, as (chain, draw)."""
    names = NAMES[variant.split(",")[0]] + ["t"] * ages
    data = {**table, "n": table["age"].size, "true_age": true_age, **_box(table["age"])}
    start = {"t": table["age"], "sigma": 0.1}
    return run_jags(_COMMON + JAGS_MODELS[variant], data, names, start=start, **lengths)


def scalars(posterior, model):
    """A posterior's draws under the labels that `jags` gives them."""
    found = {}
    for name in NAMES[model]:
        values = posterior[name].to_numpy().reshape(*posterior[name].shape[:2], -1)
        for j in range(values.shape[-1]):
            found[f"{name}[{j + 1}]" if values.shape[-1] > 1 else name] = values[..., j]
    return found


def covariance(model, s, t, amplitude, length_scale, start, math):
    """The exact covariance of the level. ``math`` has ``exp`` and ``erf``."""
    if model == "gp":
        return amplitude**2 * math.exp(-0.5 * ((s - t) / length_scale) ** 2)

    def twice_integrated(lag):
        u = lag / length_scale
        return np.sqrt(np.pi / 2) * u * math.erf(u / np.sqrt(2)) + math.exp(-0.5 * u**2) - 1

    parts = twice_integrated(s - start) + twice_integrated(t - start) - twice_integrated(s - t)
    return (amplitude * length_scale) ** 2 * parts


def nutpie_sampler(variant, table, true_age):
    """Compile the model, and return a function that samples it."""
    import nutpie
    import pymc as pm

    model, age = variant.split(",")[0], table["age"]
    with pm.Model() as graph:
        # The prior of the true ages and their measurement, as one normal of unit scale.
        variance = 1 / (table["age_error"] ** -2 + true_age[1] ** -2)
        mean = variance * (age / table["age_error"] ** 2 + true_age[0] / true_age[1] ** 2)
        t = mean + np.sqrt(variance) * pm.Normal("t", 0, 1, shape=age.size)
        noise = table["value_error"] ** 2 + pm.HalfCauchy("sigma", 4, initval=0.1) ** 2
        level = pm.Normal("intercept", 0, 10) + 0 * t
        if model == "changepoint":
            slope, lag = (
                pm.Normal("slope", 0, 10, shape=2),
                t - pm.Uniform("changepoint", age.min(), age.max()),
            )
            level += pm.math.switch(lag < 0, slope[0], slope[1]) * lag
        elif model != "gp":
            level += pm.Normal("slope", 0, 10) * (t - age.min() * (model == "igp"))
        if "gp" in model:
            shape = pm.HalfNormal("amplitude", 3), pm.LogNormal("length_scale", np.log(0.5), 0.7)
        if variant in ("gp", "igp"):
            matrix = covariance(model, t[:, None], t, *shape, age.min(), pm.math)
            pm.MvNormal(
                "value", level, cov=matrix + noise * np.eye(age.size), observed=table["value"]
            )
        else:
            if "gp" in model:
                level += _waves(pm, model, t, age, *shape)
            pm.Normal("value", level, pm.math.sqrt(noise), observed=table["value"])
    compiled = nutpie.compile_pymc_model(graph)

    def sample(**lengths):
        trace = nutpie.sample(compiled, cores=1, seed=1, progress_bar=False, **lengths)
        return scalars(trace.posterior, model)

    return sample


def _waves(pm, model, t, age, amplitude, length_scale):
    box = _box(age)
    frequency = np.arange(1, WAVES + 1) * np.pi / (2 * box["half"])
    size = amplitude * pm.math.sqrt(np.sqrt(2 * np.pi) * length_scale / box["half"])
    weight = (
        pm.Normal("z", shape=WAVES) * size * pm.math.exp(-((frequency * length_scale) ** 2) / 4)
    )
    angle = (t[:, None] - box["wall"]) * frequency
    if model == "gp":
        return pm.math.sin(angle) @ weight
    return (np.cos(frequency * (age.min() - box["wall"])) - pm.math.cos(angle)) @ (
        weight / frequency
    )
