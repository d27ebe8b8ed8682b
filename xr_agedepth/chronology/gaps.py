"""Where a proxy's samples say nothing: long gaps between them, and beyond the age model."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology.breaks import breaks_of
from xr_agedepth.chronology.proxies import Record

# By default a gap is over this many usual spacings long, and over this share of the record.
_SPACINGS, _SHARE_OF_RECORD = 20, 0.02
# The usual spacing on one side of a stretch is the median of this many steps there.
_NEIGHBOURS = 10
# Above the most gaps that the default can find.
_MOST_LISTED = 50
_MANY_BEYOND = 0.25


def check_max_gap(max_gap: float | None) -> None:
    if max_gap is not None and not max_gap >= 0:
        raise ValueError(f"max_gap is a distance in depth and cannot be {max_gap}.")


def long_gaps(depths: Floats, max_gap: float | None) -> Bools:
    """Whether the stretch between each two rising, slump-free ``depths`` is to be left blank."""
    steps = np.diff(depths)
    if not steps.size:
        return np.zeros(0, bool)
    if max_gap is not None:
        return np.asarray(steps > max_gap + 1e-11 * max(np.abs(depths).max(), 1e-3))
    blank = np.zeros(steps.size, bool)
    for k in np.flatnonzero(steps > _SHARE_OF_RECORD * (depths[-1] - depths[0])):
        sides = steps[max(k - _NEIGHBOURS, 0) : k], steps[k + 1 : k + 1 + _NEIGHBOURS]
        usual = max((np.median(side) for side in sides if side.size), default=np.inf)
        blank[k] = steps[k] > _SPACINGS * usual * (1 + 1e-9)
    return blank


def blanked(core: xr.Dataset, chosen: Sequence[Record], max_gap: float | None) -> dict[str, Any]:
    """The top and bottom of each proxy's blank stretches, or of the longest if they are many."""
    breaks, by_depths, found = breaks_of(core), dict[bytes, Any](), {}
    for record in chosen:
        if (key := record.depth.tobytes()) not in by_depths:
            above: Any = np.flatnonzero(long_gaps(breaks.slump_free(record.depth), max_gap))
            above = np.sort(above[np.argsort(np.diff(record.depth)[above])[-_MOST_LISTED:]])
            by_depths[key] = record.depth[above[:, None] + [0, 1]].tolist()
        if by_depths[key]:
            found[record.name] = by_depths[key]
    return found


def beyond_model(core: xr.Dataset, chosen: Sequence[Record]) -> dict[str, str]:
    """For each proxy that has many samples outside the age model, how many."""
    knots = core.variables["depth"].to_numpy()
    top, bottom, found = knots.min(), knots.max(), {}
    for name, _, depth, *_ in chosen:
        count = np.count_nonzero((depth < top) | (depth > bottom))
        if count > max(_MANY_BEYOND * depth.size, 2):
            found[name] = (
                f"{count} of {depth.size} samples, the model spanning {top:g} to {bottom:g}"
            )
    return found


def report(gaps: Mapping[Any, Any], beyond: Mapping[str, str]) -> dict[Any, str]:
    """Warn of the samples beyond the model, and give the attributes that record both findings."""
    if beyond:
        listed = "; ".join(f"{name}: {text}" for name, text in list(beyond.items())[:3])
        warnings.warn(
            f"Many samples lie beyond the age model, and have no age ({listed}"
            f"{f'; and {len(beyond) - 3} more' * (len(beyond) > 3)}). If that is not expected, "
            f"check the depths and their unit.",
            stacklevel=3,
        )
    found = {"blanked_gaps": gaps, "samples_beyond_model": beyond}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in found.items() if value}
