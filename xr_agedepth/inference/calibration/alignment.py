"""The measurement error in a cube, and the spacing of its samples, from its values alone.

Every iteration is the same record, stretched by its own chronology, plus its own draw of the
errors: ``q[i, t] = record(u[i, t]) + noise``. The place ``u`` in the record advances at a pace that
mostly stays as it was, which makes it a hidden Markov chain. The noise is what is left once the
iterations are lined up. One sweep of stochastic expectation-maximisation:

1. draws each iteration's path ``u`` given the record, by forward filtering and backward sampling;
2. fits the record to all iterations along those paths, by least squares;
3. takes the variance of the noise, and the spread of the paces and of the starts, from that fit.

The record is straight over two thirds of a sample, as a finer one could zigzag to mimic the noise.
"""

import numpy as np
from numpy.typing import NDArray

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats, Ints

FEWEST_SAMPLES, FEWEST_ITERATIONS = 14, 10
_ITERATIONS, _SAMPLES, _WINDOWS = 48, 48, 3
_SWEEPS, _SETTLED = 18, 4
_NODES = 3  # Places in the record for each sample.
_STEADY = 0.8  # The chance that the pace stays as it was for one more sample.


def noise_correlation(lags: Floats) -> Floats:
    """The correlation of independent errors joined by straight lines, at lags in samples."""
    return np.asarray(((2 - lags).clip(min=0) ** 3 - 4 * (1 - lags).clip(min=0) ** 3) / 4)


def sample_spacing(curves: Floats) -> float:
    """The mean number of ages between samples, from how sharply (iteration, age) bends."""
    from scipy.ndimage import uniform_filter1d

    spacings = np.geomspace(0.5, 200, 200)
    one, two = noise_correlation(1 / spacings), noise_correlation(2 / spacings)
    straightness = (2 - 2 * one) / (6 - 8 * one + 2 * two)
    steps = np.diff(curves[: 4 * _ITERATIONS])
    rises, bends = np.square(steps[:, 1:]), np.square(np.diff(steps))
    floor = 1e-6 * rises.mean() + np.finfo(float).tiny
    overall = np.interp(rises.mean() / (bends.mean() + floor), straightness, spacings)
    # The overall figure is ruled by the stretches where the samples are closest.
    rises, bends = (uniform_filter1d(x, round(12 * overall)) + floor for x in (rises, bends))
    return float(np.interp(rises / bends, straightness, spacings).mean())


def sparseness(curves: Floats, spacing: float) -> float:
    """From 0 for samples about as close as the ages, to 1 for lines between distant samples.

    A smooth signal seems widely spaced too, but it bends at every age and not just at a few. For
    normal bends, the mean size is 0.8 of the root mean square.
    """
    bends = np.diff(curves[: 4 * _ITERATIONS], 2)
    evenness = np.abs(bends).mean() / np.sqrt(np.square(bends).mean() + np.finfo(float).tiny)
    return float(np.clip(spacing / 1.5 - 1, 0, 1) * np.clip((0.76 - evenness) / 0.08, 0, 1))


def noise_variance(curves: Floats, spacing: float, rng: np.random.Generator) -> float:
    """The variance of the noise in (iteration, age), or 0 if it is too small or short to tell."""
    stride = max(1, round(spacing))
    ages = curves.shape[1]
    if ages < FEWEST_SAMPLES * stride:
        return 0.0
    length = min(ages, _SAMPLES * stride)
    starts = np.linspace(0, ages - length, min(-(-ages // length), _WINDOWS)).astype(int)
    found = [_left_over(curves[:, s : s + length], stride, spacing, rng) for s in starts]
    variance = float(np.median(found))
    # Lining up is not perfect, and leaves up to a tenth of the spread where there is no noise.
    return float(np.clip(2 * (variance - 0.1 * curves.var(axis=0).mean()), 0, variance))


def _comparable(curves: Floats, stride: int) -> Floats:
    """Some iterations that show the same part of the record, with a central one first."""
    from scipy.ndimage import uniform_filter1d

    distance = np.square(curves - curves.mean(axis=0)).sum(axis=1)
    if curves.var(axis=0).mean() < 0.7 * curves.var():
        return np.asarray(curves[np.argsort(distance[:_ITERATIONS])])
    # Ages this uncertain can put iterations far apart. Smoothing keeps the choice off the noise.
    smooth = uniform_filter1d(curves[:1000], 6 * stride)[:, ::stride]
    squares = np.square(smooth).sum(axis=1)
    apart = squares[:100, None] + squares - 2 * smooth[:100] @ smooth.T
    central = np.sort(apart, axis=1)[:, : len(smooth) // 4].mean(axis=1).argmin()
    return np.asarray(curves[np.argsort(apart[central])[:_ITERATIONS]])


def _left_over(curves: Floats, stride: int, spacing: float, rng: np.random.Generator) -> float:
    """The variance about the record of iterations that have been lined up."""
    curves = _comparable(curves, stride)
    values = np.ascontiguousarray(curves[:, ::stride])
    variance = values.var(axis=0).mean() / 2
    if variance <= (floor := 1e-9 * values.var()):
        return 0.0
    pace = int(np.clip(round(_NODES * stride / spacing), _NODES, _NODES + 1))
    reach = pace * int(np.clip(16 / stride, 6, 14))
    places = np.arange((values.shape[1] - 1) * pace + 2 * reach + 1)
    record = np.interp((places - reach) * stride / pace, np.arange(curves.shape[1]), curves[0])
    start_sd, pace_sd, found = reach / 2.5, 0.4 * pace, []
    for _ in range(_SWEEPS):
        starts, paces = _bell(2 * reach + 1, reach, start_sd), _bell(3 * pace, pace, pace_sd)
        paths = _draw_paths(values, record, variance, starts, paces, pace, rng.random(values.shape))
        record = _fit_record(values.ravel(), paths.ravel(), record)
        variance = max(np.square(values - record[paths]).mean(), floor)
        found.append(variance)
        start_sd = max(1.1 * paths[:, 0].std(), 0.5)
        pace_sd = np.clip(1.1 * np.sqrt(np.square(np.diff(paths) - pace).mean()), 0.25, pace / 2)
    # The record takes up some of the noise. So do the paths, the more as their pace is free and as
    # the noise outweighs the signal, while the corners of sparse samples add to it. The last two
    # factors were set by simulation.
    variance = np.mean(found[-_SETTLED:]) / (1 - pace / 2 / len(values))
    absorbed = pace_sd / pace * (0.15 + 1.7 * min(variance / values.var(), 0.4))
    return float(variance / (1 - absorbed) / (1.15 if stride > 1 else 1.0))


def _bell(size: int, centre: int, sd: float) -> NDArray[np.float32]:
    heights = np.exp(-0.5 * np.square((np.arange(size) - centre) / sd)) + 1e-9
    return np.asarray(heights / heights.sum(), np.float32)


def _fit_record(values: Floats, places: Ints, record: Floats) -> Floats:
    """Least squares with a knot at every other place. What no path visits stays as it was."""
    from scipy.interpolate import make_lsq_spline

    weights = np.bincount(places, minlength=record.size) + 0.1
    means = (np.bincount(places, values, record.size) + 0.1 * record) / weights
    every = np.arange(record.size, dtype=float)
    knots = np.r_[0, every[:-1:2], every[-1], every[-1]]
    return np.asarray(make_lsq_spline(every, means, knots, 1, np.sqrt(weights))(every))


@kernel
def _draw_paths(
    values: Floats,
    record: Floats,
    variance: float,
    starts: NDArray[np.float32],
    paces: NDArray[np.float32],
    usual: int,
    uniforms: Floats,
) -> Ints:
    """A place in the record for each value. A state is a pace, and a lead over the usual pace."""
    count, ages = values.shape
    leads, pad = starts.size, paces.size
    steady = np.float32(_STEADY)
    paths = np.empty((count, ages), np.int64)
    joint = np.zeros((ages, paces.size, leads + 2 * pad), np.float32)
    total = np.zeros((ages, leads + 2 * pad), np.float32)
    match = np.zeros(leads + 2 * pad, np.float32)
    for i in range(count):
        for t in range(ages):
            now = total[t, pad:]
            for s in range(leads):
                now[s] = 0
            for k in range(paces.size):
                state, fresh = joint[t, k, pad:], np.float32(1 - _STEADY) * paces[k]
                kept, changed = joint[t - 1, k, pad + usual - k :], total[t - 1, pad + usual - k :]
                for s in range(leads):
                    state[s] = steady * kept[s] + fresh * changed[s] if t else starts[s] * paces[k]
                for s in range(leads):
                    now[s] += state[s]
            evidence = 0.0
            for s in range(leads):
                match[s] = 0
                if now[s] > 1e-9:  # Dropping the rest saves time, and avoids subnormal numbers.
                    miss = values[i, t] - record[t * usual + s]
                    match[s] = np.exp(-min(0.5 * miss * miss / variance, 12.0))
                    evidence += match[s] * now[s]
            for s in range(leads):
                match[s] /= evidence
                now[s] *= match[s]
            for k in range(paces.size):
                state = joint[t, k, pad:]
                for s in range(leads):
                    state[s] *= match[s]
        left, s, k = uniforms[i, 0], pad, -1
        while s < pad + leads - 1 and left > total[ages - 1, s]:
            left -= total[ages - 1, s]
            s += 1
        for t in range(ages - 1, -1, -1):
            paths[i, t] = t * usual + s - pad
            change = (1 - _STEADY) * paces[k] if k >= 0 else 1.0
            stay = _STEADY * joint[t, k, s] if k >= 0 else 0.0
            left = uniforms[i, t] * (change * total[t, s] + stay)
            if left >= stay:
                left, k = (left - stay) / change, 0
                while k < paces.size - 1 and left > joint[t, k, s]:
                    left -= joint[t, k, s]
                    k += 1
            s = min(max(s + usual - k, pad), pad + leads - 1)
    return paths
