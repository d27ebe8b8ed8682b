"""The dates and slices as the arrays that the kernels read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.agemodels.bacon import state
from xr_agedepth.agemodels.bacon.sections import Sections
from xr_agedepth.agemodels.bacon.state import Evidence
from xr_agedepth.agemodels.calibration_curves import Curve
from xr_agedepth.agemodels.lead import Slices
from xr_agedepth.agemodels.radiocarbon import Date
from xr_agedepth.chronology.dates import CALENDAR

_LIMITS = {"minimum": state.MINIMUM, "maximum": state.MAXIMUM}
_MOST_CELLS = 60_000
_FAR = 1e9  # Years.


def extended(curve: Curve, dates: Sequence[Date]) -> Curve:
    """A curve that goes on for ever, as the true one roughly does.

    Beyond its old end it rises a year a year. The bomb tests, from 1955 on, give ages far below any
    in an atmospheric curve. Any other stays level at its young end.

    It is cut far beyond the oldest of the ``dates``. The large errors near a curve's old end would
    otherwise make any date fit a little better there, and hold a chain that had strayed so far.
    """
    if curve.name == CALENDAR:
        return curve._replace(ages=np.array([0, _FAR]), mean=np.array([0, _FAR]))
    reach = 2 * max(date.value + date.error for date in dates) + 5000
    kept = slice(max(int(np.searchsorted(np.maximum.accumulate(curve.mean), reach)), 1) + 1)
    curve = Curve(curve.name, curve.ages[kept], curve.mean[kept], curve.error[kept])
    ages, mean = [curve.ages[0] - 1], [curve.mean[0]]
    if curve.lacks_bomb_years:
        ages, mean = [-11, -10, -5.001], [-1000, -1000, curve.mean[0]]
    return Curve(
        curve.name,
        np.concatenate([ages, curve.ages, [curve.ages[-1] + _FAR]]),
        np.concatenate([mean, curve.mean, [curve.mean[-1] + _FAR]]),
        np.pad(curve.error, (len(ages), 1), mode="edge"),
    )


def _curve_tables(dates: Sequence[Date]) -> dict[str, Any]:
    """The rows of all the curves, and an index that finds the row of an age without a search."""
    rows, cells, index = [np.empty((0, 5))], [np.empty(0, np.int32)], {}
    for date in dates:
        if date.curve.name not in index:
            _, ages, mean, error = extended(date.curve, dates)
            step = max((ages[-2] - ages[0]) / _MOST_CELLS, 1)
            starts = np.arange(ages[0], ages[-2] + step, step)
            first = sum(map(len, cells))
            index[date.curve.name] = (first, first + starts.size - 1, ages[0], 1 / step)
            found = (np.searchsorted(ages, starts, "right") - 1).clip(max=ages.size - 2)
            cells.append((sum(map(len, rows)) + found).astype(np.int32))
            slopes = [np.append(np.diff(y) / np.diff(ages), 0) for y in (mean, error)]
            # The last row only ends the search.
            ends = np.append(ages[:-1], np.inf)
            rows.append(np.column_stack([ends, mean, slopes[0], error, slopes[1]]))
    return {
        "curve_rows": np.concatenate(rows),
        "curve_cells": np.concatenate(cells),
        "curve_index": np.array([index[d.curve.name] for d in dates], float).reshape(-1, 4),
    }


def build_evidence(
    sections: Sections,
    dates: Sequence[Date],
    depths: Floats,
    slices: Slices,
    student: Floats | None,
    precision: float,
) -> Evidence:
    """Evidence from dates at rising, slump-free ``depths``, and from slices.

    ``student`` has t_a and t_b for each date and slice, or is None for normal errors. ``precision``
    is the sharpest that any of them fixes an age, in years.
    """
    located = [
        sections.locate(depths),
        sections.locate(slices.top, below_gaps=True),
        sections.locate(slices.bottom),
    ]
    places = np.column_stack([np.concatenate(part) for part in zip(*located, strict=True)])
    # A depth on an elbow is one point, whichever section it was counted in.
    on_elbow = (places[:, 1] == 0) & (places[:, 0] > 0)
    places[on_elbow, 0] -= 1
    places[on_elbow, 1] = sections.thickness[places[on_elbow, 0].astype(int)]
    points, numbers = np.unique(places, axis=0, return_inverse=True)
    date_point, top, bottom = np.split(numbers.ravel(), np.cumsum([len(dates), slices.top.size]))
    every = np.arange(len(points) + 1)

    kinds, usual = np.full(len(dates) + slices.top.size, state.NORMAL), 0.0
    if student is not None:
        usual = float(np.median(student[:, 0]))
        kinds = np.where(student[:, 0] == usual, state.USUAL, state.STUDENT)
    kinds[: len(dates)] = [
        _LIMITS.get(date.limit, k) for date, k in zip(dates, kinds, strict=False)
    ]
    observed = np.ones((len(kinds), 5))
    observed[:, state.VALUE] = [*(date.value for date in dates), *slices.activity]
    observed[:, state.VARIANCE] = np.square([*(date.error for date in dates), *slices.error])
    observed[len(dates) :, state.MASS] = slices.mass
    if student is not None:
        observed[:, [state.POWER, state.T_B]] = student + np.array([0.5, 0])
    return Evidence(
        offsets=points[:, 1].copy(),
        first_point=np.searchsorted(points[:, 0], np.arange(sections.elbows.size)),
        observed=observed,
        kinds=kinds,
        power=usual + 0.5,
        date_point=date_point,
        slice_points=np.column_stack([top, bottom]),
        slice_level=np.arange(top.size) % max(len(slices.readings), 1),
        reach=np.column_stack([np.searchsorted(x, every) for x in (date_point, bottom, top)]),
        **_curve_tables(dates),
        tolerance=1e-4 * precision,
    )
