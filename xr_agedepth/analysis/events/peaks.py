"""The highest or lowest point of each iteration."""

from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._inputs.cubes import grid_of, in_window, sorted_cube
from xr_agedepth._inputs.labels import labelled, value_units
from xr_agedepth._inputs.windows import Window
from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats
from xr_agedepth.analysis import results
from xr_agedepth.analysis.events.search import (
    AT_EDGE,
    PLAIN,
    UNCOVERED,
    coverage_weights,
    event_result,
    in_time_order,
    is_covered,
)
from xr_agedepth.analysis.rows import ROUNDING, as_rows


def peak(
    cube: xr.DataArray,
    window: Window = None,
    *,
    kind: Literal["max", "min"] = "max",
    min_covered: float = 0.5,
) -> xr.Dataset:
    """The age and value of the highest or lowest point in a window, in each iteration.

    Parameters
    ----------
    cube : DataArray
        With ``iteration`` and ``age``. Other dimensions are kept.
    window : (float, float), optional
        Two ages on the cube's scale, in either order; both are inside. By default, whatever
        each iteration covers.
    kind : {"max", "min"}
    min_covered : float
        An iteration with values for less than this share of the window's time gives NaN: its
        highest point says little about the window's. Time that the grid does not reach is missing
        too, but an open end (None) stops at the grid.

    Returns
    -------
    Dataset
        Lazy. ``age`` and ``value`` by iteration, NaN where the window is not covered or the
        record is constant. The age is a grid age, or the middle of a flat top. ``share`` is the
        share of iterations with a peak, ``share_uncovered`` that lost to ``min_covered``, and
        ``share_at_edge`` that whose peak touches a gap or an end, and so may be only a flank.

    Notes
    -----
    The peak is found in each iteration and summarised afterwards. The peak of the median is lower
    and wider, because each iteration has the event at another age.

    References
    ----------
    McKay, Emile-Geay and Khider (2021), Geochronology 3, 149.

    Examples
    --------
    >>> import xarray as xr, xr_agedepth as xa
    >>> cube = xr.DataArray([[0, 3, 1], [0, 1, 2]], {"age": [10, 20, 30]}, ("iteration", "age"))
    >>> cube.agedepth.peak((10, 30))["age"].values
    array([20., 30.])
    """
    one_of("kind", kind, ("max", "min"))
    cube = sorted_cube(cube, "peak")
    part = in_time_order(in_window(cube, window))
    ages = grid_of(part)
    age, value, outcome = results.map_series(
        _find_peaks,
        part,
        outputs=[{}] * 3,
        ages=ages,
        weights=coverage_weights(cube, window, min_covered),
        sign=1.0 if kind == "max" else -1.0,
    )
    name = "highest" if kind == "max" else "lowest"
    variables = {
        "value": labelled(value, f"{name} value", value_units(part)),
        "share_at_edge": results.share(outcome, "whose peak touches a gap or an end", AT_EDGE),
    }
    return event_result("peak", part, age, outcome, variables, extreme=kind)


def _find_peaks(
    block: NDArray[Any], *, ages: Floats, weights: Floats, sign: float
) -> tuple[Floats, ...]:
    rows = as_rows(block)
    out = np.full((3, len(rows)), np.nan)
    _peak_rows(rows, ages, weights, sign, out)
    return tuple(out.reshape(3, *block.shape[:-1]))


@kernel
def _peak_rows(rows: Floats, ages: Floats, weights: Floats, sign: float, out: Floats) -> None:
    for i in range(len(rows)):
        row = rows[i]
        out[2, i] = PLAIN if is_covered(row, weights) else UNCOVERED
        high, low, first = -np.inf, np.inf, 0
        for k in range(row.size):
            value = sign * row[k]
            if value > high:
                high, first = value, k
            if value < low:
                low = value
        if out[2, i] == UNCOVERED or high - low <= ROUNDING * abs(high):
            continue
        last = first
        while last + 1 < row.size and row[last + 1] == row[first]:
            last += 1
        out[0, i] = (ages[first] + ages[last]) / 2
        out[1, i] = row[first]
        if first == 0 or last == row.size - 1 or np.isnan(row[first - 1] + row[last + 1]):
            out[2, i] = AT_EDGE
