"""Correlations of rows, and p-values that allow for autocorrelation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from xr_agedepth._jit import kernel, summing_kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.analysis.detrending import row_moments
from xr_agedepth.analysis.rows import ROUNDING, batches

# Autocorrelations are summed out to a fifth of the record (Pyper and Peterman 1998). Further
# lags are mostly noise that grows with r itself, and would make the test far too cautious.
_LAG_SHARE = 5
_SURROGATES_AT_ONCE, _COSINE_STEPS = 250, 32

Singles = NDArray[np.float32]


def unit_pairs(x: Floats, y: Floats, *, ranked: bool) -> tuple[Floats, Floats, Ints]:
    """The pairs with both values, closed up to the left and scaled so that ``r = sum(x * y)``.

    Rows are padded with zeros, and a constant row is NaN. The counts of pairs come last. ``y``
    may have one row for all, as a fixed series does, and stays so if nothing is missing.
    """
    counts = np.full(len(x), x.shape[1])
    if np.isnan(x.min(initial=0) + y.min(initial=0)):
        closed = np.empty((2, *x.shape))
        _close_up(x, y, closed[0], closed[1], counts)
        x, y = closed
    left, right = np.empty(x.shape), np.empty(y.shape)
    for rows, out in ((x, left), (y, right)):
        if ranked:
            _rank(rows, np.argsort(rows), counts, out)
        _to_unit_length(out if ranked else rows, counts, out)
    return left, right, counts


def effective_size(x: Floats, y: Floats, counts: Ints) -> Floats:
    """The number of independent pairs that would give r the same variance (Bartlett's formula)."""
    reach = x.shape[1] // _LAG_SHARE
    inflation = np.ones(len(x))
    _add_products(_lagged_sums(x, reach), _lagged_sums(_distinct(y), reach), counts, inflation)
    size: Floats = counts / np.maximum(inflation, 1)
    return size


def t_test(r: Floats, size: Floats) -> Floats:
    """The two-sided p of Student's t with ``size - 2`` degrees of freedom, or 1 with none."""
    freedom = np.maximum(size - 2, 1e-300)
    return np.asarray(special.betainc(freedom / 2, 0.5, np.maximum((1 - r) * (1 + r), 0)))


def cross_amplitudes(x: Floats, y: Floats, counts: Ints) -> Singles:
    """What each Fourier frequency would add to r if the two rows were in phase there.

    Column 0 holds the Nyquist frequency, in place of the mean. The signs, which random phases
    make irrelevant, give each row its own surrogates, so that their luck averages out.
    """
    out = np.zeros((len(x), (x.shape[1] + 1) // 2), np.float32)
    left, right = x.astype(np.float32), y.astype(np.float32)
    for n in np.unique(counts[counts > 1]).tolist():
        rows = slice(None) if (counts == n).all() else np.flatnonzero(counts == n)
        cross = fft.rfft(left[rows, :n]) * fft.rfft(_distinct(right[rows, :n])).conj()
        both = np.copysign(np.abs(cross), cross.real)
        out[rows, 1 : (n + 1) // 2] = both[:, 1 : (n + 1) // 2] * (2 / n)
        if n % 2 == 0:
            out[rows, 0] = both[:, -1] / n
    return out


def surrogate_test(r: Floats, amplitudes: Singles, surrogates: int, seed: int) -> Floats:
    """The two-sided p among phase-randomised surrogates (Ebisuzaki 1997).

    A surrogate's r is the sum of the cross amplitudes times the cosines of random phases, so no
    surrogate series is ever built. Both are rounded to whole numbers whose sums are exact in
    single precision: that is twice as fast, and the same in any order and so for any chunks.
    """
    scale = np.float32(2**23 / _COSINE_STEPS) / np.maximum(np.abs(amplitudes).sum(axis=1), 1e-20)
    amplitudes *= scale[:, np.newaxis]
    np.rint(amplitudes, out=amplitudes)
    # The margin lets a surrogate that ties with r count, though rounding made it smaller.
    bar = (np.abs(r) * scale * _COSINE_STEPS * (1 - 1e-4)).astype(np.float32)[:, np.newaxis]
    extreme = np.ones(r.size)
    for part, start in enumerate(range(0, surrogates, _SURROGATES_AT_ONCE)):
        cosines = _random_cosines(amplitudes.shape[1], seed, part)[:, : surrogates - start]
        for rows in batches(r.size, cosines.shape[1] // 4):
            extreme[rows] += (np.abs(amplitudes[rows] @ cosines) >= bar[rows]).sum(axis=1)
    return np.where(np.isnan(r), np.nan, extreme / (surrogates + 1))


def false_discovery(p: Floats, *, axes: int) -> Floats:
    """Benjamini and Hochberg's adjusted p over the last ``axes`` axes, leaving out NaN."""
    rows = p.reshape(*p.shape[: p.ndim - axes], -1)
    order = np.argsort(rows)
    tests = np.isfinite(rows).sum(axis=-1, keepdims=True)
    scaled = np.take_along_axis(rows, order, -1) * tests / np.arange(1, rows.shape[-1] + 1)
    adjusted = np.empty_like(rows)
    np.put_along_axis(adjusted, order, np.fmin.accumulate(scaled[..., ::-1], -1)[..., ::-1], -1)
    return adjusted.reshape(p.shape)


def _distinct(rows: NDArray[Any]) -> NDArray[Any]:
    """One row if all are the same, as those of a fixed series are: it is transformed once."""
    return rows[:1] if (rows[-1] == rows[0]).all() and (rows == rows[0]).all() else rows


def _lagged_sums(rows: Floats, reach: int) -> Singles:
    """The sums of ``row[t] * row[t + lag]``, valid from lag 0 to ``reach``, to seven digits."""
    padded = np.zeros((len(rows), fft.next_fast_len(rows.shape[1] + reach, real=True)), np.float32)
    padded[:, : rows.shape[1]] = rows
    transform = fft.rfft(padded)
    _to_power(transform.view(np.float32).ravel())
    return np.asarray(fft.irfft(transform, padded.shape[1], overwrite_x=True))


def _random_cosines(frequencies: int, seed: int, part: int) -> Singles:
    size = (frequencies, _SURROGATES_AT_ONCE)
    phases = np.random.default_rng([seed, part]).bytes(size[0] * size[1])
    table = np.rint(_COSINE_STEPS * np.cos(np.pi * (np.arange(256) + 0.5) / 256)).astype(np.float32)
    cosines = table.take(np.frombuffer(phases, np.uint8).reshape(size))
    cosines[0] = np.copysign(_COSINE_STEPS, cosines[0])  # The Nyquist term can only change sign.
    return np.asarray(cosines)


@kernel
def _to_power(parts: Singles) -> None:
    for k in range(parts.size // 2):
        parts[2 * k], parts[2 * k + 1] = parts[2 * k] ** 2 + parts[2 * k + 1] ** 2, 0


@summing_kernel
def _add_products(x: Singles, y: Singles, counts: Ints, out: Floats) -> None:
    for i in range(len(x)):
        a, b, n, total = x[i, 1:], y[i % len(y), 1:], counts[i], 0.0
        for k in range(n // _LAG_SHARE):
            total += a[k] * b[k] / (n - 1.0 - k)
        out[i] += 2 * n * total


@kernel
def _close_up(x: Floats, y: Floats, left: Floats, right: Floats, counts: Ints) -> None:
    for i in range(len(x)):
        a, b, to_left, to_right, n = x[i], y[i % len(y)], left[i], right[i], np.uint64(0)
        for k in range(a.size):
            first, second = a[k], b[k]
            to_left[n], to_right[n] = first, second
            n += np.uint64(not np.isnan(first + second))
        counts[i] = n
        to_left[counts[i] :] = to_right[counts[i] :] = np.inf  # Sorts last.


@kernel
def _rank(rows: Floats, order: Ints, counts: Ints, out: Floats) -> None:
    """The ranks of the values. Ties share the mean of theirs."""
    for i in range(len(rows)):
        row, first = rows[i], 0
        while first < counts[i]:
            value, stop = row[order[i, first]], first + 1
            while stop < counts[i] and row[order[i, stop]] - value <= ROUNDING * abs(value):
                stop += 1
            for k in range(first, stop):
                out[i, order[i, k]] = (first + stop) / 2
            first = stop


@summing_kernel
def _to_unit_length(rows: Floats, counts: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        n, unit = counts[i], out[i]
        row = rows[i, :n]
        _, mean, deviation = row_moments(row)
        scale = 1 / (deviation * np.sqrt(n))
        for k in range(n):
            unit[k] = (row[k] - mean) * scale
        unit[n:] = 0.0
