"""The first crossing of a threshold in each iteration."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._inputs.cubes import grid_of, in_window, sorted_cube
from xr_agedepth._inputs.labels import labelled, value_units
from xr_agedepth._inputs.windows import Window, age_tolerance
from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats
from xr_agedepth.analysis import results
from xr_agedepth.analysis.events.search import (
    IN_GAP,
    PLAIN,
    STARTED_BEYOND,
    UNCOVERED,
    coverage_weights,
    event_result,
    in_time_order,
    is_covered,
)
from xr_agedepth.analysis.rows import as_rows
from xr_agedepth.chronology.scales import SCALES, require_scale


def onset(
    cube: xr.DataArray,
    threshold: float | Mapping[str, float] | xr.DataArray,
    window: Window = None,
    *,
    direction: Literal["above", "below"] = "above",
    sustained: float = 0.0,
    min_covered: float = 0.5,
    started_beyond: Literal["nan", "next"] = "next",
) -> xr.Dataset:
    """The age at which each iteration first crosses a threshold, going forward in time.

    Parameters
    ----------
    cube : DataArray
        With ``iteration`` and ``age``, on a known time scale. Other dimensions are kept.
    threshold : float, mapping or DataArray
        One number, one for each proxy, or an array over the cube's other dimensions, such as
        each iteration's own background level.
    window : (float, float), optional
        As in `peak`.
    direction : {"above", "below"}
        The side that the record moves to.
    sustained : float
        The record must be seen to stay there for this long, in the units of the ages. The stay
        may run past the window's end.
    min_covered : float
        As in `peak`.
    started_beyond : {"next", "nan"}
        A record that enters the window already beyond the threshold has not crossed it. It
        gives its next true crossing, if it comes back and makes one, or always NaN.

    Returns
    -------
    Dataset
        Lazy. ``age`` by iteration, interpolated between the grid ages on either side of the
        crossing, and NaN without one. ``share`` is the share of iterations with an onset.
        ``share_uncovered``, ``share_started_beyond`` and ``share_in_gap`` count the special
        cases; a crossing hidden in a gap has no age and gives NaN.

    Notes
    -----
    Between the ages ``a`` and ``b``, with values ``x`` and ``y`` on either side of the threshold
    ``c``, the crossing is at ``a + (b - a) * (c - x) / (y - x)``. It is found in each iteration, so
    the onsets of two proxies of one core can be subtracted.

    References
    ----------
    McKay, Emile-Geay and Khider (2021), Geochronology 3, 149.

    Examples
    --------
    >>> import xarray as xr, xr_agedepth as xa
    >>> years = ("age", [1900, 1910, 1920], {"units": "CE"})
    >>> cube = xr.DataArray([[0, 4, 4], [0, 0, 0]], {"age": years}, ("iteration", "age"))
    >>> cube.agedepth.onset(1, (1900, 1920))["age"].values
    array([1902.5,    nan])
    """
    one_of("direction", direction, ("above", "below"))
    one_of("started_beyond", started_beyond, ("next", "nan"))
    if not 0 <= sustained < np.inf:
        raise ValueError(f"sustained is a length of time, zero or more, not {sustained!r}.")
    cube = sorted_cube(cube, "onset")
    forward = SCALES[require_scale(cube["age"], "onset")].forward
    searched = in_time_order(in_window(cube, window))
    ages = grid_of(searched)
    part = _with_sequel(in_time_order(cube), ages, sustained, forward)
    level = _threshold(threshold, cube)
    age, outcome = results.map_series(
        _find_onsets,
        part,
        level,
        outputs=[{}] * 2,
        times=forward * grid_of(part),
        weights=coverage_weights(cube, window, min_covered),
        sign=1.0 if direction == "above" else -1.0,
        sustained=max(sustained - age_tolerance(grid_of(cube)), 0.0),
    )
    age = forward * (age.where(outcome != STARTED_BEYOND) if started_beyond == "nan" else age)
    if "iteration" in level.dims:
        level = level.mean("iteration")
    variables = {
        "share_started_beyond": results.share(
            outcome, "that start beyond the threshold", STARTED_BEYOND
        ),
        "share_in_gap": results.share(outcome, "that cross inside a gap", IN_GAP),
        "threshold": labelled(level, "threshold", value_units(cube)),
    }
    settings = {"direction": direction, "sustained": float(sustained)}
    return event_result("onset", searched, age, outcome, variables, **settings)


def _with_sequel(cube: xr.DataArray, ages: Floats, sustained: float, forward: int) -> xr.DataArray:
    """The searched ``ages``, and enough after them to see whether a late crossing lasts."""
    times = forward * grid_of(cube)
    first, last = np.searchsorted(times, [forward * ages[0], forward * ages[-1] + sustained])
    return cube.isel(age=slice(first, last + 1))


def _threshold(threshold: Any, cube: xr.DataArray) -> xr.DataArray:
    """The threshold as an array that lines up with ``cube``."""
    if isinstance(threshold, Mapping):
        threshold = xr.DataArray(list(threshold.values()), {"proxy": list(threshold)})
    if not isinstance(threshold, xr.DataArray):
        if np.ndim(threshold) or not np.isfinite(threshold):
            raise ValueError(
                f"The threshold must be a finite number, a mapping from proxies to numbers or a "
                f"DataArray, not {threshold!r}."
            )
        return xr.DataArray(float(threshold))
    if "age" in threshold.dims:
        raise ValueError("A threshold cannot vary with age. Subtract it from the cube, and use 0.")
    level = threshold.drop_attrs()
    for dim in set(level.indexes) & set(cube.coords):
        missing = np.setdiff1d(cube[dim], level[dim])
        if missing.size:
            raise ValueError(f"There is no threshold for {dim} {missing[:5].tolist()}.")
        level = level.sel({dim: cube[dim].to_numpy()})
    return level.reset_coords(drop=True).astype(float)


def _find_onsets(
    block: NDArray[Any],
    level: Floats,
    *,
    times: Floats,
    weights: Floats,
    sign: float,
    sustained: float,
) -> tuple[Floats, ...]:
    rows = as_rows(sign * (block - np.asarray(level)[..., np.newaxis]))
    out = np.full((2, len(rows)), np.nan)
    _onset_rows(rows, times, weights, sustained, out)
    return tuple(out.reshape(2, *np.broadcast_shapes(block.shape[:-1], np.shape(level))))


@kernel
def _onset_rows(
    excess: Floats, times: Floats, weights: Floats, sustained: float, out: Floats
) -> None:
    """Walk each row's spells above zero until one that starts with a crossing lasts."""
    for i in range(len(excess)):
        row = excess[i]
        out[1, i] = PLAIN if is_covered(row, weights) else UNCOVERED
        k = weights.size if out[1, i] == UNCOVERED else 0
        before = np.nan  # The last value seen, across any gap.
        while k < weights.size:
            if not row[k] > 0:
                before = before if np.isnan(row[k]) else row[k]
                k += 1
                continue
            seen = k > 0 and row[k - 1] <= 0
            start = _zero_between(row, times, k - 1) if seen else times[k]
            while k + 1 < row.size and row[k + 1] > 0:
                k += 1
            ends = k + 1 < row.size and row[k + 1] <= 0
            end = _zero_between(row, times, k) if ends else times[k]
            if np.isnan(before):
                out[1, i] = STARTED_BEYOND
            elif before <= 0 and end - start >= sustained:
                if seen:
                    out[0, i] = start
                elif out[1, i] == PLAIN:
                    out[1, i] = IN_GAP
                break
            before = row[k]
            k += 1


@kernel
def _zero_between(row: Floats, times: Floats, k: int) -> float:
    return float(times[k] + (times[k + 1] - times[k]) * row[k] / (row[k] - row[k + 1]))
