"""The instrumental series: pairing it with the cube's ages."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_agedepth._inputs.numbers import as_measurements
from xr_agedepth._inputs.series import read_series, units_of
from xr_agedepth._inputs.windows import Window, age_tolerance, read_window
from xr_agedepth._types import Bools, Floats, Ints
from xr_agedepth.chronology.scales import SCALES

MIN_SHARED = 5


class Target(NamedTuple):
    """Measured values at distinct, rising ages on the cube's scale."""

    age: Floats
    value: Floats
    attrs: dict[str, str]


class Pairs(NamedTuple):
    """Values of the target, and the positions of their ages in the cube."""

    position: Ints
    value: Floats

    def where(self, keep: Bools) -> "Pairs":
        return Pairs(self.position[keep], self.value[keep])


def read_target(target: Any, grid: xr.DataArray) -> Target:
    """A Series or 1-D DataArray, without its gaps and on the scale of the cube's ages."""
    series = read_series(target, grid, "The target")
    if series.ndim != 1:
        raise ValueError(f"The target needs one dimension, its ages, and has {series.dims}.")
    value = as_measurements(series, "The target")
    measured = ~np.isnan(value)
    if not measured.any():
        raise ValueError("The target has no values: it is empty or all NaN.")
    attrs = {"long_name": series.attrs.get("long_name", series.name), "units": units_of(series)}
    described = {key: str(text) for key, text in attrs.items() if text}
    return Target(series["age"].to_numpy()[measured], value[measured], described)


def pair(target: Target, ages: Floats, scale: str | None) -> Pairs:
    """Match the target to the cube's ages, in the cube's order. Nothing is interpolated."""
    order = np.argsort(ages)
    rising = ages[order]
    tolerance = age_tolerance(ages)
    inside = (target.age >= rising[0] - tolerance) & (target.age <= rising[-1] + tolerance)
    if not inside.any():
        raise ValueError(
            f"The target ({target.age[0]:g} to {target.age[-1]:g}) and the cube ({rising[0]:g} to "
            f"{rising[-1]:g} {scale or 'with no scale'}) do not overlap. If the target is on "
            f"another scale, say which, as in target.rename_axis('Year (CE)')."
        )
    age, value = target.age[inside], target.value[inside]
    nearest = np.searchsorted(rising, age - tolerance).clip(max=ages.size - 1)
    shared = np.abs(rising[nearest] - age) <= tolerance
    if not shared.all():
        _report_unshared(age, shared, SCALES[scale].years if scale else 1.0)
    position = order[nearest[shared]]
    return Pairs(np.sort(position), value[shared][np.argsort(position)])


def _report_unshared(age: Floats, shared: Bools, years_per_unit: float) -> None:
    problem = (
        f"Only {shared.sum()} of the target's {age.size} ages within the cube's range are shared "
        f"with the cube's grid ({age[~shared][0]:g} is not)"
    )
    remedy = "Resample the core on a grid that includes the target's ages"
    if shared.sum() < MIN_SHARED:
        raise ValueError(f"{problem}, and at least {MIN_SHARED} are needed. {remedy}.")
    if np.median(np.diff(age)) * years_per_unit < 0.9:
        # Those on the grid would all be from one season.
        raise ValueError(f"{problem}. {remedy}, or aggregate the target to one value a year.")
    warnings.warn(f"{problem}, and the rest are left out. {remedy} to use them.", stacklevel=4)


def split(pairs: Pairs, ages: Floats, holdout: Window) -> tuple[Pairs, Pairs | None]:
    """The pairs to fit, and those from one end of ``holdout`` to the other, both included."""
    if holdout is None:
        return pairs, None
    age, held = ages[pairs.position], read_window(holdout, "holdout").holds(ages)[pairs.position]
    if not held.any():
        raise ValueError(
            f"holdout={holdout!r} holds none of the shared ages, which run from {age.min():g} to "
            f"{age.max():g}. Give it on the cube's scale."
        )
    return pairs.where(~held), pairs.where(held)
