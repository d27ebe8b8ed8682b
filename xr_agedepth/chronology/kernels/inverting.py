"""From ages to depths."""

from typing import Any

import numpy as np
from numpy import uint64

from xr_agedepth._jit import kernel, leaf_kernel
from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology.kernels.lookup import (
    ONE,
    RUN,
    SHORT_RUN,
    TWO,
    ZERO,
    Lookup,
    count_passed,
)


@kernel
def prepare(
    ages: Floats,
    sign: float,
    knots: Floats,
    gaps: Bools,
    times: Floats,
    slopes: Floats,
    ends: Floats,
) -> int:
    """Fill ``times``, ``slopes`` and the curves' two ``ends``. Give a row that turns, or -1."""
    for i in range(ages.shape[0]):
        latest, first, previous = -np.inf, np.nan, np.nan
        turns = False
        for k in range(ages.shape[1]):
            time = sign * ages[i, k]
            turns |= time < latest
            slopes[i, k] = np.nan if gaps[k] else (knots[k] - knots[k - 1]) / (time - previous)
            if time == time:
                first = first if first == first else time
                latest = time
            times[i, k] = latest
            previous = time
        if turns:
            return i
        ends[i, 0], ends[i, 1] = first, latest if first == first else np.nan
    return -1


@leaf_kernel
def depth_in(knot: float, time: float, slope: float, age: float) -> float:
    """The inversion, for an age in the section that ends at the given knot."""
    return knot if age == time else knot - slope * (time - age)


@leaf_kernel
def _rate(times: Floats, slopes: Floats, i: int, k: Any, age: float) -> float:
    """The slope of section ``k``, or of the one below for an age on a knot with none above it."""
    while not slopes[i, k] < np.inf:
        if age != times[i, k] or k + ONE == uint64(times.shape[1]):
            return np.nan
        k += ONE
    return float(slopes[i, k])


@leaf_kernel
def invert(
    times: Floats, slopes: Floats, knots: Floats, grid: Lookup, rates: bool, out: Floats
) -> None:
    """Write the depth, or the slope, at each age of ``grid`` to ``out``, one row after the other.

    Each section fills the ages that lie in it. It does so in whole runs, which vectorise and are
    all alike to the branch predictor; the next section overwrites the excess. So ``out`` needs
    `RUN` places to spare.
    """
    ages, table, origin, scale = grid
    count, last = uint64(ages.size) - RUN, uint64(knots.size)
    earliest, start, short = ages[0], ZERO, False
    for i in range(times.shape[0]):
        # Curves are alike, so the last one's first section is a short walk from this one's.
        while start > ZERO and times[i, start - ONE] >= earliest:
            start -= ONE
        while start < last and times[i, start] < earliest:
            start += ONE
        row, done, k = uint64(i) * count, ZERO, start
        while k < last and done < count:
            knot, time, slope = knots[k], times[i, k], slopes[i, k]
            reached = count_passed(ages, table, origin, scale, time)
            if rates:
                for a in range(done, reached):
                    out[row + a] = _rate(times, slopes, i, k, ages[a])
            else:
                if short:  # Then most sections are done without a branch.
                    for a in range(SHORT_RUN):
                        out[row + done + a] = depth_in(knot, time, slope, ages[done + a])
                    done = min(done + SHORT_RUN, reached)
                for a in range((reached - done + RUN - ONE) // RUN * RUN):
                    out[row + done + a] = depth_in(knot, time, slope, ages[done + a])
            done = reached
            k += ONE
        for a in range(done, count):
            out[row + a] = np.nan
        short = bool(count < TWO * (k - start))
