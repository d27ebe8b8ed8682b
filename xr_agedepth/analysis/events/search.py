"""What the searches for peaks and onsets share: direction, coverage and the result."""

from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._inputs.choices import check_share
from xr_agedepth._inputs.cubes import grid_of
from xr_agedepth._inputs.windows import Window, read_window
from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats
from xr_agedepth.analysis import results
from xr_agedepth.chronology.grids import time_shares
from xr_agedepth.chronology.scales import SCALES, scale_of

# What became of an iteration.
PLAIN, UNCOVERED, AT_EDGE, STARTED_BEYOND, IN_GAP = range(5)


def in_time_order(cube: xr.DataArray) -> xr.DataArray:
    """A sorted cube in the order of time, so that ties fall the same way on every scale."""
    scale = scale_of(cube["age"])
    backward = scale is not None and SCALES[scale].forward < 0
    return cube.isel(age=slice(None, None, -1)) if backward else cube


def coverage_weights(cube: xr.DataArray, window: Window, min_covered: float) -> Floats:
    """Weights of the window's ages that add up to 1 or more wherever enough of it is covered."""
    check_share("min_covered", min_covered)
    shares = time_shares(grid_of(in_time_order(cube)), read_window(window))
    if window is None or min_covered == 0:
        return np.ones(shares.size)
    return shares / min_covered * (1 + 1e-9)


def event_result(
    kind: str,
    searched: xr.DataArray,
    age: xr.DataArray,
    outcome: xr.DataArray,
    variables: dict[str, xr.DataArray],
    **settings: Any,
) -> xr.Dataset:
    ages = grid_of(searched)
    variables = {
        "age": age.assign_attrs(searched["age"].attrs),
        **variables,
        "share": results.share(age, "with an event"),
        "share_uncovered": results.share(outcome, "that cover too little", UNCOVERED),
    }
    window = np.array([ages.min(), ages.max()])
    return results.result(kind, searched, variables, window=window, **settings)


@kernel
def is_covered(row: Floats, weights: Floats) -> bool:
    total = 0.0
    for k in range(weights.size):
        total += 0.0 if np.isnan(row[k]) else weights[k]
    return total >= 1
