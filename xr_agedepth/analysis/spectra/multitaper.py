"""Thomson's multitaper spectrum of evenly spaced rows."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from xr_agedepth._jit import summing_kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.analysis.detrending import detrend_row
from xr_agedepth.analysis.rows import as_rows, batches, stretches


def shortest_stretch(time_bandwidth: float) -> int:
    """With fewer values than this, the tapers blur half of the spectrum into one."""
    return int(max(10, np.ceil(4 * time_bandwidth)))


@lru_cache(maxsize=4)
def tapers(length: int, time_bandwidth: float) -> tuple[Floats, Floats]:
    """The ``2 NW - 1`` Slepian tapers, and weights in proportion to their concentrations."""
    from scipy.signal.windows import dpss

    count = int(2 * time_bandwidth) - 1
    windows, concentrations = dpss(length, time_bandwidth, count, return_ratios=True)
    return np.ascontiguousarray(windows), concentrations / concentrations.sum()


def multitaper(
    block: NDArray[Any], *, step: float, time_bandwidth: float, linear: bool
) -> tuple[Floats, Floats, Floats]:
    """The one-sided density above frequency zero, the values used, and their stretches' length.

    Each unbroken stretch is tapered alone, since a gap inside a taper leaks slow variation into
    every frequency. Their spectra are averaged, weighted by length.
    """
    rows = as_rows(block)
    power = np.zeros((len(rows), rows.shape[1] // 2))
    used, squares = np.zeros((2, len(rows)))
    row, start, stop = _long_stretches(rows, shortest_stretch(time_bandwidth))
    windows, weights = tapers(rows.shape[1], time_bandwidth)
    parts = batches(row.size, windows.size)
    room = np.empty((row[parts[0]].size if parts else 0, *windows.shape))
    for part in parts:
        lengths = stop[part] - start[part]
        tapered = room[: lengths.size]
        _taper(rows, row[part], start[part], lengths, linear, windows, tapered)
        _add_power(fft.rfft(tapered).view(float), weights, row[part], lengths, power, used, squares)
    used_or_nan = np.where(used > 0, used, np.nan)
    power *= (2 * step / used_or_nan)[:, np.newaxis]
    if rows.shape[1] % 2 == 0:
        power[:, -1] /= 2  # The Nyquist frequency has no negative twin.
    shape = block.shape[:-1]
    return power.reshape(*shape, -1), used.reshape(shape), (squares / used_or_nan).reshape(shape)


def _long_stretches(rows: Floats, shortest: int) -> tuple[Ints, Ints, Ints]:
    """Stretches under a quarter of their row's longest would only blur its spectrum."""
    row, start, stop = stretches(rows)
    longest = np.zeros(len(rows), dtype=np.int64)
    np.maximum.at(longest, row, stop - start)
    keep = stop - start >= np.maximum(longest[row] / 4, shortest)
    return row[keep], start[keep], stop[keep]


@summing_kernel
def _taper(
    rows: Floats, row: Ints, start: Ints, lengths: Ints, linear: bool, windows: Floats, out: Floats
) -> None:
    """Detrend and taper. A shorter stretch gets the tapers shrunk to fit, at unit energy."""
    full = windows.shape[1]
    steps, values = np.arange(full, dtype=np.float64), np.empty(full)
    for i in range(row.size):
        n = lengths[i]
        detrend_row(steps, rows[row[i], start[i] : start[i] + n], linear, values)
        for j in range(len(windows)):
            window, tapered = windows[j], out[i, j]
            if n < full:
                energy = 0.0
                for k in range(n):
                    place = (k + 0.5) * (full / n) - 0.5
                    below = np.uint64(place)
                    low, high = window[below], window[below + np.uint64(1)]
                    tapered[k] = low + (place - below) * (high - low)
                    energy += tapered[k] ** 2
                tapered[n:] = 0.0
                for k in range(n):
                    tapered[k] *= values[k] / np.sqrt(energy)
            else:
                for k in range(n):
                    tapered[k] = window[k] * values[k]


@summing_kernel
def _add_power(
    parts: Floats,
    weights: Floats,
    row: Ints,
    lengths: Ints,
    power: Floats,
    used: Floats,
    squares: Floats,
) -> None:
    """``parts`` holds real and imaginary parts in turn, and NaN for a constant stretch."""
    for i in range(row.size):
        if np.isnan(parts[i, 0, 0]):
            continue
        used[row[i]] += lengths[i]
        squares[row[i]] += lengths[i] ** 2
        total = power[row[i]]
        for j in range(weights.size):
            weight, part = weights[j] * lengths[i], parts[i, j, 2:]
            for k in range(total.size):
                total[k] += weight * (part[2 * k] ** 2 + part[2 * k + 1] ** 2)
