"""What every analysis of a cube shares: checks, windows and the way blocks reach a kernel."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._history import provenance
from xr_agedepth._inputs.windows import Window, read_window
from xr_agedepth._lazy.chunks import by_iteration, read_now
from xr_agedepth._lazy.mapping import Sizes, apply
from xr_agedepth._types import Bools, Floats


def sorted_cube(cube: xr.DataArray | xr.Dataset, step: str) -> xr.DataArray:
    """``cube``, checked, with its ages rising."""
    if not isinstance(cube, xr.DataArray) or not {"iteration", "age"} <= set(cube.dims):
        raise ValueError(
            f"{step} needs a cube: a DataArray with the dimensions 'iteration' and 'age'. "
            f"Make one with core.agedepth.resample(ages), or pick one variable of a result."
        )
    if not cube.size:
        raise ValueError(f"{step} was given an empty cube, with sizes {dict(cube.sizes)}.")
    # ``.chunk()`` makes even the units lazy, though they never left memory.
    labels = {
        name: coord.copy(data=read_now(coord))
        for name, coord in cube.coords.variables.items()
        if coord.chunks and "iteration" not in coord.dims
    }
    return sorted_by_age(cube.assign_coords(labels) if labels else cube, step)


def sorted_by_age(array: xr.DataArray, step: str) -> xr.DataArray:
    """``array`` with its ages rising. They must be numbers, and distinct."""
    if "age" not in array.coords or array.coords.variables["age"].dtype.kind not in "fiu":
        raise ValueError(f"{step} needs numeric ages as the coordinate 'age'.")
    ages = grid_of(array)
    if not np.isfinite(ages).all() or not np.diff(np.sort(ages)).all():
        raise ValueError(
            f"{step} needs ages that are finite and distinct. Drop or average the repeats, "
            f"as with .groupby('age').mean()."
        )
    steps = np.diff(ages)
    if (steps > 0).all():
        return array
    return array.isel(age=slice(None, None, -1) if (steps < 0).all() else np.argsort(ages))


def grid_of(array: xr.DataArray) -> Floats:
    return np.array(array.coords.variables["age"], dtype=float)


def window_slice(ages: Floats, window: Window, fewest: int = 2) -> slice:
    """The rising ``ages`` inside ``window``, whose ends are inside it."""
    span = read_window(window)
    inside = np.flatnonzero(span.holds(ages))
    if inside.size < fewest:
        raise ValueError(
            f"The window {span.low:g} to {span.high:g} holds {inside.size} of the cube's ages, "
            f"which run from {ages[0]:g} to {ages[-1]:g}, and at least {fewest} are needed. Give "
            f"the window on the cube's time scale, or resample on a finer grid."
        )
    return slice(int(inside[0]), int(inside[-1]) + 1)


def in_window(cube: xr.DataArray, window: Window) -> xr.DataArray:
    """The part of a sorted cube inside ``window``."""
    inside = window_slice(grid_of(cube), window)
    return cube if inside == slice(0, cube.sizes["age"]) else cube.isel(age=inside)


def map_series(
    function: Callable[..., Any],
    cube: xr.DataArray,
    *extras: xr.DataArray,
    outputs: Sequence[Sizes],
    whole: Sequence[str] = ("age",),
    **settings: Any,
) -> list[xr.DataArray]:
    """`apply` for a cube in blocks ``(..., *whole)``, and for arrays that go with each series."""
    inputs = [by_iteration(cube, whole=whole), *extras]
    return apply(function, inputs, [whole, *[()] * len(extras)], outputs, **settings)


def share(array: xr.DataArray, what: str, equal: int | None = None) -> xr.DataArray:
    """The share of iterations in which ``array`` has a value, or the value ``equal``."""
    (mean,) = apply(_matches, [array], [()], [{}], averaged=True, equal=equal)
    return labelled(mean, f"share of iterations {what}", "1")


def _matches(block: Floats, *, equal: int | None) -> Bools:
    return np.asarray(~np.isnan(block) if equal is None else block == equal)


def labelled(array: xr.DataArray, long_name: str, units: str = "") -> xr.DataArray:
    """``array``, which must be new, with these attributes alone."""
    array.attrs = {"long_name": long_name} | ({"units": units} if units else {})
    return array


def value_units(cube: xr.DataArray) -> str:
    """The units of a cube's values, if they all have the same."""
    stated = cube.coords.get("proxy_units", cube.attrs.get("units", ""))
    units = np.unique(np.asarray(stated, dtype=str))
    return str(units[0]) if units.size == 1 else ""


def result(
    kind: str, source: xr.DataArray | xr.Dataset, variables: Mapping[str, Any], **settings: Any
) -> xr.Dataset:
    """An analysis of ``source``, with its settings as attributes."""
    attrs = provenance(source.attrs, kind, **settings)
    attrs.update({"agedepth_kind": kind, **settings})
    return xr.Dataset(variables, attrs=attrs)
