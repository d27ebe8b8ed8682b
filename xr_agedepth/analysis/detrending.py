"""Removing the mean, the trend or the scale of rows that may hold NaN."""

import numpy as np

from xr_agedepth._jit import kernel, summing_kernel
from xr_agedepth._types import Floats
from xr_agedepth.analysis.rows import ROUNDING


def moments(rows: Floats) -> Floats:
    """The count, mean and standard deviation of each row. A constant row's deviation is NaN."""
    out = np.empty((3, len(rows)))
    _moments(rows, out)
    return out


def detrended(times: Floats, values: Floats, *, linear: bool) -> Floats:
    """Rows without their mean or straight line, zero where either input is NaN.

    A row with nothing left but rounding is NaN.
    """
    out = np.empty(values.shape)
    _detrend(times, values, linear, out)
    return out


@summing_kernel
def row_moments(row: Floats) -> tuple[float, float, float]:
    """`moments` of one row."""
    n, total, squares = float(row.size), 0.0, 0.0
    for k in range(row.size):
        total += row[k]
    if np.isnan(total):
        n = total = 0.0
        for k in range(row.size):
            n += 1.0 if row[k] == row[k] else 0.0
            total += row[k] if row[k] == row[k] else 0.0
    mean = total / n
    for k in range(row.size):
        anomaly = row[k] - mean if row[k] == row[k] else 0.0
        squares += anomaly * anomaly
    deviation = np.sqrt(squares / n)
    return n, mean, deviation if deviation > ROUNDING * abs(mean) else np.nan


@summing_kernel
def detrend_row(t: Floats, y: Floats, linear: bool, rest: Floats) -> None:
    """`detrended` for one row."""
    n = centre = mean = spread = slope = size = left = 0.0
    for k in range(y.size):
        here = not np.isnan(t[k] + y[k])
        n += 1.0 if here else 0.0
        centre += t[k] if here else 0.0
        mean += y[k] if here else 0.0
        size += y[k] * y[k] if here else 0.0
    centre, mean = centre / n, mean / n
    if linear:
        for k in range(y.size):
            here = not np.isnan(t[k] + y[k])
            spread += (t[k] - centre) ** 2 if here else 0.0
            slope += (t[k] - centre) * (y[k] - mean) if here else 0.0
        slope /= spread
    for k in range(y.size):
        value = y[k] - mean - slope * (t[k] - centre)
        value = value if value == value else 0.0
        rest[k] = value
        left += value * value
    if not left > ROUNDING**2 * size:
        rest[:] = np.nan


@kernel
def _moments(rows: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        out[0, i], out[1, i], out[2, i] = row_moments(rows[i])


@kernel
def _detrend(times: Floats, values: Floats, linear: bool, out: Floats) -> None:
    for i in range(len(values)):
        detrend_row(times[i], values[i], linear, out[i])
