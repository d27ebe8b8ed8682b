"""The mean of many records, summed a few at a time so that they need never all be in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats
from xr_agedepth.analysis.detrending import moments
from xr_agedepth.analysis.rows import as_rows, stretches

# Columns of the table of unbroken runs. The last three describe the run's whole record.
_ROW, _START, _STOP, _WEIGHT, _MEAN, _COUNT = range(6)
# A change of level that comes from the mix of records is spread over this share of the span.
_BLEND = 0.2


class Sums(NamedTuple):
    """All that the composite needs to know of some records."""

    totals: Floats  # (..., 2, age): weighted sums of values, and of rises from the age before.
    runs: list[Floats]


def scaling(
    rows: Floats, whole: Floats, *, standardise: bool, reference: slice | None, min_values: int
) -> tuple[Floats, Floats]:
    """What to take off each row, and then to multiply it by: NaN for a row that is left out.

    ``whole`` holds the rows' `moments`.
    """
    if reference is not None:
        known, centre, deviation = moments(np.ascontiguousarray(rows[:, reference]))
    else:
        known, centre, deviation = whole[0], whole[1] * standardise, whole[2]
    return centre, np.where(known >= min_values, 1 / deviation if standardise else 1.0, np.nan)


def sum_records(
    block: NDArray[Any],
    signed_weights: Floats,
    *,
    standardise: bool,
    reference: slice | None,
    min_values: int,
) -> Sums:
    """Sum a block ``(..., record, age)``."""
    rows = as_rows(block)
    records, length = block.shape[-2:]
    count, mean, _ = whole = moments(rows)
    centre, gain = scaling(
        rows, whole, standardise=standardise, reference=reference, min_values=min_values
    )
    weight = np.resize(signed_weights, len(rows))
    gain *= np.sign(weight)
    weight = np.where(np.isfinite(gain), np.abs(weight), 0)
    totals = np.zeros((len(rows) // records, 2, length))
    _add(rows, centre, gain, weight, totals)
    row, start, stop = stretches(rows)
    level = (mean - centre) * gain
    runs: Any = np.column_stack([row // records, start, stop, weight[row], level[row], count[row]])
    return Sums(totals.reshape(*block.shape[:-2], 2, length), [runs[weight[row] > 0]])


def merge_sums(parts: Sequence[Sums]) -> Sums:
    first, *rest = parts
    totals = first.totals.copy()
    for part in rest:
        totals += part.totals
    return Sums(totals, [runs for part in parts for runs in part.runs])


def finish(sums: Sums, *, align: bool, reference: slice | None) -> Floats:
    """The composite and the number of records, as ``(..., age, 2)``."""
    totals, tables = sums.totals.copy(), sums.runs
    runs = np.concatenate(tables)
    runs = runs[np.argsort(runs[:, _ROW], kind="stable")]
    rows = totals.reshape(-1, *totals.shape[-2:])
    _finish_rows(rows, runs, np.searchsorted(runs[:, _ROW], np.arange(len(rows) + 1)), align)
    if reference is not None:
        rows[:, 0] -= moments(rows[:, 0, reference].copy())[1, :, np.newaxis]
    return totals.swapaxes(-1, -2)


@kernel
def _add(rows: Floats, centre: Floats, gain: Floats, weight: Floats, totals: Floats) -> None:
    records = len(rows) // len(totals)
    for i in range(len(rows)):
        if weight[i] == 0:
            continue
        row, values, rises = rows[i], totals[i // records, 0], totals[i // records, 1, 1:]
        scale, zero, later = weight[i] * gain[i], centre[i], row[1:]
        for k in range(row.size):
            value = scale * (row[k] - zero)
            values[k] += value if value == value else 0.0
        for k in range(later.size):
            rise = scale * (later[k] - row[k])
            rises[k] += rise if rise == rise else 0.0


@kernel
def _finish_rows(totals: Floats, runs: Floats, bounds: NDArray[np.intp], align: bool) -> None:
    length = totals.shape[2]
    for i in range(len(totals)):
        own, curve, rises = runs[bounds[i] : bounds[i + 1]], totals[i, 0], totals[i, 1]
        weights, ones = own[:, _WEIGHT].copy(), np.ones(len(own))
        count, weight = _paint(own, ones, 0, length), _paint(own, weights, 0, length)
        for k in range(length):
            weight[k] = weight[k] if count[k] > 0 else 0.0
            curve[k] = curve[k] / weight[k] if count[k] > 0 else 0.0
        if align and len(own) > 1:
            _remove_offsets(curve, own, weight)
            staying, bridging = _paint(own, ones, 1, length), _paint(own, weights, 1, length)
            for k in range(length):
                rises[k] = rises[k] / bridging[k] if staying[k] > 0 else 0.0
            _blend(curve, rises, weight)
        for k in range(length):
            totals[i, 0, k] = curve[k] if count[k] > 0 else np.nan
            totals[i, 1, k] = count[k]


@kernel
def _paint(runs: Floats, amounts: Floats, skip: int, length: int) -> Floats:
    """At each age, the sum of the amounts of the runs there, less their first ``skip`` ages."""
    out = np.zeros(length + 1)
    for j in range(len(runs)):
        out[int(runs[j, _START]) + skip] += amounts[j]
        out[int(runs[j, _STOP])] -= amounts[j]
    for k in range(length):
        out[k + 1] += out[k]
    return out[:length]


@kernel
def _running_sums(values: Floats) -> Floats:
    sums = np.zeros(values.size + 1)
    for k in range(values.size):
        sums[k + 1] = sums[k] + values[k]
    return sums


@kernel
def _record_means(curve: Floats, runs: Floats, own_share: float) -> Floats:
    """At each age, the weighted sum over its records of the curve's mean where each has values.

    ``own_share`` times the record's own mean is taken off each.
    """
    sums, amounts = _running_sums(curve), np.zeros(len(runs))
    first, total, seen = 0, 0.0, 0.0
    for j in range(len(runs)):
        total += sums[int(runs[j, _STOP])] - sums[int(runs[j, _START])]
        seen += runs[j, _STOP] - runs[j, _START]
        if seen == runs[j, _COUNT]:
            for k in range(first, j + 1):
                amounts[k] = runs[j, _WEIGHT] * (total / seen - own_share * runs[j, _MEAN])
            first, total, seen = j + 1, 0.0, 0.0
    return _paint(runs, amounts, 0, curve.size)


@kernel
def _remove_offsets(curve: Floats, runs: Floats, weight: Floats) -> None:
    """Turn the plain mean into the least-squares fit of ``record = curve + its own offset``.

    Conjugate gradients need only know where each record has values. They keep the pooled mean.
    """
    residual, direction = _record_means(curve, runs, 1.0), np.zeros(curve.size)
    scale, previous = 0.0, 1.0
    for k in range(curve.size):
        scale += weight[k] * curve[k] ** 2
    for _ in range(2 * len(runs) + 20):
        size = curvature = 0.0
        for k in range(curve.size):
            size += residual[k] ** 2 / weight[k] if weight[k] > 0 else 0.0
        if size <= 1e-25 * scale:
            return
        for k in range(curve.size):
            if weight[k] > 0:
                direction[k] = residual[k] / weight[k] + size / previous * direction[k]
        image = _record_means(direction, runs, 0.0)
        for k in range(curve.size):
            image[k] = weight[k] * direction[k] - image[k]
            curvature += direction[k] * image[k]
        if curvature <= 1e-9 * size:  # Only the overall level is left, which no data fix.
            return
        for k in range(curve.size):
            curve[k] += size / curvature * direction[k]
            residual[k] -= size / curvature * image[k]
        previous = size


@kernel
def _blend(curve: Floats, rises: Floats, weight: Floats) -> None:
    """Spread out each jump that the records present on both sides of it do not share."""
    covered = np.flatnonzero(weight)
    n = covered.size
    jumps = np.zeros(n)
    for j in range(1, n):
        k = covered[j]
        jump = curve[k] - curve[k - 1] - rises[k] if covered[j - 1] == k - 1 else 0.0
        jumps[j] = jumps[j - 1] + jump
    sums, reach = _running_sums(jumps), max(int(n * _BLEND / 2), 1)
    moved = total = 0.0
    for j in range(n):
        low, high = max(j - reach, 0), min(j + reach + 1, n)
        change = (sums[high] - sums[low]) / (high - low) - jumps[j]
        curve[covered[j]] += change
        moved += weight[covered[j]] * change
        total += weight[covered[j]]
    for k in covered:
        curve[k] -= moved / total
