"""Named periods of a cube's age axis, and the time that each age in them stands for."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_agedepth._inputs.labels import labels
from xr_agedepth._inputs.windows import Periods, read_periods
from xr_agedepth._types import Floats, Ints, Variable
from xr_agedepth.chronology.grids import time_shares
from xr_agedepth.reductions.tallies import is_covered

_MOST_OF_A_CUBE = 0.7


class Period(NamedTuple):
    ages: Ints  # Positions on the age axis.
    weights: Floats  # Each one's share of the period's time, of which the grid may miss some.


def split_by_period(
    array: xr.DataArray, periods: Periods
) -> tuple[xr.DataArray, list[Period], dict[str, Variable]]:
    """The part of the array that the periods need, the periods on it, and their coordinates."""
    if "age" not in array.dims or "age" not in array.coords:
        raise ValueError(
            "Periods need an 'age' dimension with ages. Without one, leave periods out."
        )
    ages, spans = array["age"].to_numpy().astype(float), read_periods(periods)
    limits = np.array([span[:2] for span in spans.values()])
    inside = np.array([span.holds(ages) for span in spans.values()])
    for name, (low, high), held in zip(periods, limits, inside, strict=True):
        if not held.any():
            raise ValueError(
                f"The period {name!r}, {low:g} to {high:g}, holds none of the ages, which run from "
                f"{ages.min():g} to {ages.max():g}. Give it on their scale, or resample "
                f"more finely."
            )
    used = inside.any(axis=0)
    # Most of a cube costs nearly as much as the whole, whose blocks other results can share.
    used |= used.mean() > _MOST_OF_A_CUBE
    found = [
        Period(np.flatnonzero(held[used]), time_shares(ages, span))
        for held, span in zip(inside, spans.values(), strict=True)
    ]
    attrs = array["age"].attrs
    coords = {
        "period": xr.Variable("period", list(periods), {"long_name": "period"}),
        "period_start": xr.Variable("period", limits[:, 0], {**attrs, "long_name": "lower age"}),
        "period_end": xr.Variable("period", limits[:, 1], {**attrs, "long_name": "upper age"}),
    }
    return array if used.all() else array.isel(age=as_slice(np.flatnonzero(used))), found, coords


def as_slice(positions: Ints) -> slice | Ints:
    """Rising positions as a slice if they are consecutive, which Dask selects without a shuffle."""
    consecutive = positions[-1] - positions[0] + 1 == positions.size
    return slice(int(positions[0]), int(positions[-1]) + 1) if consecutive else positions


def over_periods(values: Floats, periods: list[Period], axis: int) -> Floats:
    """The time-weighted mean over each period's ages, which lie along ``axis``, periods first."""
    return np.stack(
        [np.tensordot(p.weights, values.take(p.ages, axis), (0, axis)) for p in periods]
    )


def coverage_coordinate(dims: Sequence[Hashable], shares: Any) -> dict[str, Variable]:
    attrs = labels("share of the period's time with a value, over iterations", "1")
    return {"coverage": xr.Variable(dims, shares, attrs)}


def mean_over_time(values: Floats, shares: Floats, least: float) -> tuple[Floats, Floats]:
    """The mean along the last axis, and the share of time with a value, which needs ``least``."""
    known = ~np.isnan(values)
    time = np.einsum("...a,a->...", known, shares)
    total = np.einsum("...a,a->...", np.where(known, values, 0), shares)
    low, high = np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)
    # Clipped, so that rounding never moves a constant stretch across a limit that it is on.
    mean = np.clip(total / np.where(time > 0, time, 1), low, high)
    return np.where(is_covered(time, 1, least), mean, np.nan), time
