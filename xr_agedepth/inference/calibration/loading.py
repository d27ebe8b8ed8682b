"""The cube in memory: thinned, ordered in time, and with its gaps accounted for."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from xr_agedepth._inputs.cubes import checked_cube
from xr_agedepth._inputs.numbers import refuse_extreme
from xr_agedepth._lazy.memory import require_memory
from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology.scales import SCALES, scale_of

MAX_ITERATIONS = 8000


class LoadedCube(NamedTuple):
    """Values as (iteration, age, proxy), forward in time. ``order`` indexes the cube's ages."""

    values: Floats
    age: Floats
    order: Ints
    coverage: Floats


def arrange(cube: xr.DataArray) -> xr.DataArray:
    """The cube as (iteration, age, proxy), with every n-th iteration if there are very many."""
    cube = checked_cube(cube, "calibrate")
    if extra := [dim for dim in cube.dims if dim not in ("iteration", "age", "proxy")]:
        raise ValueError(f"Calibrate one {extra[0]} at a time, as in cube.isel({extra[0]}=0).")
    step = -(-cube.sizes["iteration"] // MAX_ITERATIONS)
    return cube.isel(iteration=slice(None, None, step)) if step > 1 else cube


def time_order(cube: xr.DataArray) -> Ints:
    """Positions of the cube's ages from first to last, so that no result depends on the scale."""
    scale = scale_of(cube["age"])
    forward = SCALES[scale].forward if scale else 1
    return np.argsort(forward * cube["age"].to_numpy().astype(float))


def load(cube: xr.DataArray, samples: int) -> LoadedCube:
    """Compute an arranged cube, if it fits in memory beside ``samples`` reconstructions."""
    iterations, ages = cube.sizes["iteration"], cube.sizes["age"]
    proxies = cube.sizes.get("proxy", 1)
    require_memory(8 * (3 * cube.size + samples * ages * (proxies + 3)), "This reconstruction")
    values = cube.transpose("iteration", "age", ...).to_numpy().reshape(iterations, ages, proxies)
    order = time_order(cube)
    values = in_order(values.astype(float, copy=False), order)
    coverage = np.ones(ages)
    refuse_extreme(values, "The cube", "Blank them with cube.where(abs(cube) < 1e100)")
    if np.isnan(values).any():
        missing = np.asarray(np.isnan(values).any(axis=2))
        values = np.where(missing[:, :, None], np.nan, values)
        coverage = np.count_nonzero(~missing, axis=0) / iterations
    return LoadedCube(values, cube["age"].to_numpy().astype(float)[order], order, coverage)


def in_order(values: Floats, order: Ints) -> Floats:
    """``values[:, order]``, as a view if ``order`` runs through all of them either way."""
    if order.size == values.shape[1]:
        for step in (1, -1):
            if (np.diff(order) == step).all():
                return values[:, ::step]
    return values.take(order, axis=1)


def draw_curves(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """``count`` whole iterations, using all of them as evenly as possible.

    Where an iteration has no value, one that has stands in, so that the draws at each age follow
    the iterations that reach it. A stand-in is kept for as long as it has values.
    """
    rows = rng.permutation(np.resize(rng.permutation(len(values)), count))
    curves: Floats = values[rows]
    gaps = np.isnan(curves[:, :, 0])
    donors = rows.copy()
    for age in np.flatnonzero(gaps.any(axis=0)):
        present = ~np.isnan(values[:, age, 0])
        lacking = gaps[:, age] & ~present[donors]
        donors[lacking] = rng.choice(np.flatnonzero(present), np.count_nonzero(lacking))
        curves[gaps[:, age], age] = values[donors[gaps[:, age]], age]
    return curves
