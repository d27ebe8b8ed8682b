"""Many simulated records at once, for the error rates of correlations and spectra."""

import numpy as np
from rough_records import chronologies, signal

import xr_agedepth as xa

YEARS = np.arange(-500.0, 2500)


def rough(kind, rng):
    """A signal at each of the `YEARS`."""
    if kind == "red under white":
        return (signal("red 100", YEARS.size, rng) + 0.6 * signal("white", YEARS.size, rng)) / 1.17
    return signal(kind, YEARS.size, rng)


def related(kind, r, rng):
    """Two signals of one kind whose correlation is ``r``."""
    if kind == "skewed":
        return np.exp(related("red 100", np.log1p(r * np.expm1(1)), rng)) / 2.16
    first = rough(kind, rng)
    return np.array([first, r * first + np.sqrt(1 - r**2) * rough(kind, rng)])


def measured(rng, *stacks, samples, age_error, even=False, noise=0.0, iterations=50):
    """A core for each stack of signals, which are its proxies. The cores share their ages.

    Each row of the stacks was laid down on a true chronology of its own, drawn like the iterations.
    """
    count = len(stacks[0])
    model, _ = chronologies(rng, age_error=age_error, iterations=iterations + count)
    depths = np.linspace(0, 100, samples) if even else np.sort(rng.uniform(0, 100, samples))
    ages = [np.interp(depths, model["depth"], row) for row in model["age"].values[iterations:]]
    cores = []
    for stack in stacks:
        values = np.array([np.interp(t, YEARS, row) for t, row in zip(ages, stack, strict=True)])
        values += noise * rng.standard_normal(values.shape)
        proxies = {f"x{k}": ("sample_depth", row) for k, row in enumerate(values)}
        core = model.isel(iteration=slice(iterations)).assign_coords(sample_depth=depths)
        core = core.assign(proxies)
        cores.append(xa.with_errors(core, dict.fromkeys(proxies, noise)) if noise else core)
    return cores
