"""Simulated calibrations with a known slope. `simulate` makes its cubes without the package."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from rough_records import chronologies, signal
from scipy.signal import lfilter

import xr_agedepth  # noqa: F401  (It adds the accessor.)

# Standard deviations of the surface's year, and of the log of each section's duration.
AGE_ERRORS = {"small": (0.3, 0.05), "medium": (1.0, 0.2), "large": (3.0, 0.5)}
LAST_YEAR = 2013


class Case(NamedTuple):
    cube: xr.DataArray
    target: pd.Series
    slope: float


def red_noise(rng, shape, memory):
    noise = rng.standard_normal(shape)
    noise[..., 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise)


def simulate(seed, error="medium", *, iterations=1000, years=73, observed=73, rho=0.0):
    """One core. Its truth is one more member of the ensemble, which the cube never sees.

    Chronologies are piecewise linear, with sections of about five years. The proxy is sampled about
    every two. Its memory and skew, the slope and the strength of the relation vary between cores.
    """
    rng = np.random.default_rng([seed, list(AGE_ERRORS).index(error)])
    surface_sd, spread = AGE_ERRORS[error]
    knots = np.arange(0, 2 * years + 60, 5.0)
    sections = 5 * np.exp(spread * red_noise(rng, (iterations + 1, knots.size), 0.5))
    sections[:, 0] = rng.normal(0, surface_sd, iterations + 1)
    elapsed = sections.cumsum(axis=1) - 12
    depth = np.arange(0, knots[-1], 2.0)
    proxy = red_noise(rng, depth.size, rng.uniform(0.3, 0.95))
    if rng.random() < 0.5:
        proxy = np.expm1(0.5 * proxy) / 0.5
    proxy += 10
    drawn = rng.normal(proxy, 0.1, (iterations + 1, depth.size))
    grid = np.arange(years)[::-1]

    def curve(ages, values):
        return np.interp(np.interp(grid, ages, knots), depth, values)

    def labelled(curves):
        age = ("age", LAST_YEAR - grid, {"units": "CE"})
        return xr.DataArray(curves, {"age": age}, ("iteration", "age"))

    curves = np.stack([curve(*member) for member in zip(elapsed, drawn, strict=True)])
    slope = rng.choice([-1, 1]) * rng.uniform(1, 3)
    sigma = abs(slope) * rng.uniform(0.3, 1.2)
    target = slope * curves[0] + 5 + sigma * red_noise(rng, years, rho)
    return Case(
        labelled(curves[1:]),
        pd.Series(target, LAST_YEAR - grid).iloc[-observed:],
        slope,
    )


class Record(NamedTuple):
    core: xr.Dataset
    truth: pd.Series
    slope: float

    def cube(self, **options):
        years = self.truth.index.to_numpy()
        return self.core.agedepth.resample(years, **options).isel(proxy=0).compute()


def rough_record(
    seed,
    kind="red 5",
    *,
    spacing=1.0,
    thick=True,
    error=0.0,
    rho=0.0,
    age_error=3.0,
    years=220,
    iterations=400,
):
    """A core that samples a rough yearly signal, and the yearly target that the signal drives.

    Samples are about ``spacing`` years apart, and each is the mean of its slice if ``thick``, or
    else the value of one year. ``error`` is in standard deviations of the signal. The target is
    made from the signal itself, never from the samples, and the true chronology is not in the core.
    """
    rng = np.random.default_rng(seed)
    margin = int(5 * age_error + 3 * spacing) + 5
    span = years + 2 * margin
    dates = 1 + 5 * max(1, round(span / 300))
    core, true_ages = chronologies(
        rng, span=span, age_error=age_error, iterations=iterations, knots=8 * dates - 7, dates=dates
    )
    ages = np.arange(-margin, span + margin)
    proxy = signal(kind, ages.size, rng)
    proxy /= proxy.std()
    edges = np.linspace(0, 100, round(span / spacing) + 1)
    depth = (edges[1:] + edges[:-1]) / 2
    if thick:
        bounds = np.interp(edges, core["depth"], true_ages)
        values = np.diff(np.interp(bounds, ages + 0.5, proxy.cumsum())) / np.diff(bounds)
    else:
        values = proxy[np.interp(depth, core["depth"], true_ages).round().astype(int) + margin]
    table = pd.DataFrame({"depth": depth, "clay": 10 + rng.normal(values, error)})
    core = core.agedepth.with_proxies(table, errors={"clay": error} if error else None)
    slope = rng.choice([-1, 1]) * rng.uniform(1, 3)
    residuals = abs(slope) * rng.uniform(0.4, 1.0) * red_noise(rng, years, rho)
    kept = slice(2 * margin, 2 * margin + years)
    return Record(core, pd.Series(slope * (10 + proxy[kept]) + 5 + residuals, ages[kept]), slope)
