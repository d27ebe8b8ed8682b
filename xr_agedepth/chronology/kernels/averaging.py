"""The means of proxies over cells of time."""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from xr_agedepth._jit import leaf_kernel
from xr_agedepth._types import Floats
from xr_agedepth.chronology.kernels.inverting import depth_in
from xr_agedepth.chronology.kernels.lookup import ONE, TWO, ZERO, bisect, count_passed
from xr_agedepth.chronology.kernels.noise import Keys, draw
from xr_agedepth.chronology.kernels.reading import Reader


@leaf_kernel
def _weigh(
    times: Floats, slopes: Floats, knots: Floats, i: int, k: Any, age: float, end: float,
    reader: Reader,
) -> tuple[Any, Any, Any, float]:  # fmt: skip
    """Add to each sample's weight the time that it stands for from ``age`` to ``end``.

    ``k`` is the section of ``age``. Gives that of ``end``, the range of samples with a weight, and
    the total time, which is NaN if some of it is blank.
    """
    (edges, table, origin, scale), sample, start, rate = reader.pieces
    weights, last = reader.weights, uint64(knots.size)
    low, high, total = uint64(weights.size), ZERO, 0.0
    while age < end:
        while k < last and times[i, k] <= age:
            k += ONE
        if k == last or slopes[i, k] != slopes[i, k]:
            return k, low, high, np.nan
        knot, time, slope = knots[k], times[i, k], slopes[i, k]
        until = min(time, end)
        top = max(depth_in(knot, time, slope, age), knots[k - ONE])
        bottom = depth_in(knot, time, slope, until)
        j = count_passed(edges, table, origin, scale, top)
        low = min(low, uint64(sample[j]))
        pace = (until - age) / (bottom - top)
        while True:
            below, s = min(edges[j], bottom), uint64(sample[j])
            span = (below - top) * pace if bottom > top else until - age
            later = span * ((top + below) / 2 - start[j]) * rate[j]
            weights[s] += span - later
            weights[s + ONE] += later
            total += span + 0 * later
            if below >= bottom:
                break
            top = below
            j += ONE
        high, age = s + TWO, until
    return k, low, high, total


@leaf_kernel
def _short_cells(
    section: tuple[float, float, float, float, float], cells: Floats, a: Any,
    reader: Reader, values: Floats, width: Any, out: NDArray[Any],
) -> Any:  # fmt: skip
    """Write the means from cell ``a`` on, and give the first cell that is not short.

    A short cell, as most are on a fine grid, lies in the section and passes at most one edge. Its
    mean is that of two straight lines.
    """
    (edges, table, origin, scale), sample, start, rate = reader.pieces
    (since, time, upper_knot, knot, slope), places = section, reader.places
    while a < uint64(places.size) and since <= cells[a, 0] and cells[a, 1] <= time:
        top = max(depth_in(knot, time, slope, cells[a, 0]), upper_knot)
        bottom = depth_in(knot, time, slope, cells[a, 1])
        j = count_passed(edges, table, origin, scale, top)
        middle, next_j = min(edges[j], bottom), j + uint64(edges[j] < bottom)
        s, t = uint64(sample[j]), uint64(sample[next_j])
        if not top < bottom <= edges[next_j]:
            break
        into = ((top + middle) * 0.5 - start[j]) * rate[j]
        onto = ((middle + bottom) * 0.5 - start[next_j]) * rate[next_j]
        share, s, t, to = (
            (bottom - middle) / (bottom - top),
            s * width,
            t * width,
            uint64(places[a]),
        )
        for p in range(width):
            upper = values[s + p] + into * (values[s + width + p] - values[s + p])
            lower = values[t + p] + onto * (values[t + width + p] - values[t + p])
            out[to + p] = upper + share * (lower - upper)
        a += ONE
    return a


@leaf_kernel
def _draw_between(
    times: Floats, slopes: Floats, knots: Floats, span: tuple[float, float], key: Any,
    reader: Reader,
) -> None:  # fmt: skip
    """Draw one iteration's errors for the samples that any age in the ``span`` could need."""
    (edges, table, origin, scale), sample, _, _ = reader.pieces
    last, low, high = uint64(knots.size), ZERO, ZERO
    for end, age in enumerate(span):
        k = min(bisect(times, age, ZERO, last), last - ONE)
        depth = depth_in(knots[k], times[k], slopes[k], age)
        if not knots[k - uint64(k > ZERO)] <= depth <= knots[k]:
            depth = knots[k if end else k - uint64(k > ZERO)]
        low, high = high, uint64(sample[count_passed(edges, table, origin, scale, depth)])
    draw(reader.samples, uint64(reader.sums.size), key, low, high + ONE, reader.scratch)


@leaf_kernel
def average(
    times: Floats, slopes: Floats, knots: Floats, cells: Floats, rows: Keys, reader: Reader,
    out: NDArray[Any],
) -> None:  # fmt: skip
    """Write each proxy's mean over time in each of ``cells``, rows of (earlier, later), to ``out``.

    The cells are in order of time. The proxy is linear in time between any two knots or edges, so
    its mean is a weighted sum of samples. The weights are found once, for all the proxies.
    """
    measured, _, keys = reader.samples
    values, weights, sums = reader.scratch if keys.size else measured, reader.weights, reader.sums
    last, width = uint64(knots.size), uint64(sums.size)
    for i in range(rows.size):
        if keys.size:
            span = (cells[0, 0], cells[-1, 1])
            _draw_between(times[i], slopes[i], knots, span, rows[i], reader)
        k, a, row = ZERO, ZERO, out[i]
        while a < uint64(len(cells)):
            age = cells[a, 0]
            if not (ZERO < k < last and times[i, k - ONE] <= age <= times[i, k]):
                k = bisect(times[i], age, ZERO, last)
            if ZERO < k < last:
                section = (times[i, k - ONE], times[i, k], knots[k - ONE], knots[k], slopes[i, k])
                if width == ONE:  # A constant width compiles to no inner loop.
                    a = _short_cells(section, cells, a, reader, values, ONE, row)
                else:
                    a = _short_cells(section, cells, a, reader, values, width, row)
                if a == uint64(len(cells)):
                    break
            k, low, high, total = _weigh(
                times, slopes, knots, i, k, cells[a, 0], cells[a, 1], reader
            )
            # Summing differences from one sample keeps a constant stretch exactly constant.
            base, scale = min(low, uint64(weights.size - 1)), 1 / total
            weights[base] = 0.0
            for s in range(base + ONE, high):
                weight, weights[s] = weights[s] * scale, 0.0
                for p in range(width):
                    sums[p] += weight * (values[s * width + p] - values[base * width + p])
            for p in range(width):
                row[uint64(reader.places[a]) + p] = values[base * width + p] + sums[p] + 0 * total
                sums[p] = 0.0
            a += ONE
