"""Simulated networks of cores, with the signal that they share and their true records."""

import numpy as np
import xarray as xr
from rough_records import chronologies, signal

import xr_agedepth as xa

SPAN, MARGIN = 2000, 1000
YEARS = np.arange(-MARGIN, SPAN + MARGIN)


def curve(kind, rng):
    if kind == "cycle":
        return np.sqrt(2) * np.sin(2 * np.pi * (YEARS / 600 + rng.random()))
    return signal(kind, YEARS.size, rng)


def network(
    rng,
    *,
    sites=8,
    shared="red 100",
    local="red 100",
    local_size=0.7,
    scatter=0.3,
    samples=40,
    age_error=40,
    step=20,
    ragged=False,
    growing=False,
    errors=False,
    second=0.0,
    iterations=100,
    method="linear",
):
    """A stack, the shared signal on its grid, and the records there without their scatter.

    ``age_error`` may be a range, from which each site gets its own. ``second`` is the size of a
    second signal, whose sign differs between two halves of the sites.
    """
    common, other, grid = curve(shared, rng), curve("red 100", rng), np.arange(100, 1900, step)
    cores, records = {}, []
    for k in range(sites):
        error = np.exp(rng.uniform(*np.log(np.broadcast_to(age_error, 2))))
        core, true_ages = chronologies(rng, span=SPAN, age_error=error, iterations=iterations)
        if growing:
            middle, share = core["age"].mean("iteration"), 0.1 + 0.009 * core["depth"]
            true_ages = np.sort(middle + share * (true_ages - middle))
            core["age"].values = np.sort(
                middle.values + share.values * (core["age"] - middle).values
            )
        depths = (np.arange(samples) + rng.random(samples)) * 100 / samples
        if ragged:
            top = rng.uniform(-30, 60)
            depths = depths[(depths > top) & (depths < top + rng.uniform(50, 80))]
        record = common + (-1) ** k * second * other + local_size * curve(local, rng)
        values = np.interp(np.interp(depths, core["depth"], true_ages), YEARS, record)
        values += scatter * rng.standard_normal(depths.size)
        table = xr.Dataset({"x": ("sample_depth", values)}, {"sample_depth": depths})
        cores[k] = core.merge(table)
        if errors:
            cores[k] = cores[k].agedepth.with_errors({"x": scatter})
        records.append(record[grid + MARGIN])
    stack = xa.stack_sites(cores, grid, method=method).compute(scheduler="synchronous")
    covered = stack.notnull().mean("iteration").values.T >= 0.5
    return stack, common[grid + MARGIN], np.where(covered, records, np.nan)


def held(draws, truth):
    """The share of places at which the central 95% of the draws holds the truth."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
    known = np.isfinite(low + truth)
    return np.mean(((low <= truth) & (truth <= high))[known]) if known.any() else np.nan


def standardised_truth(stack, common, records):
    """The shared signal in the units of a standardised composite, and with its zero."""
    count = np.isfinite(records).sum(axis=0)
    return (common - np.average(common, weights=count)) * float((1 / stack.std("age")).mean())


def true_pca(records, modes):
    """Scores, loadings and shares of the variance of exactly dated records."""
    cube = xr.DataArray(
        [records], {"age": np.arange(records.shape[1])}, ("iteration", "site", "age")
    )
    found = cube.agedepth.pca(modes=modes)[["scores", "loadings", "variance_explained"]]
    return [values.values[0] for values in found.compute().values()]
