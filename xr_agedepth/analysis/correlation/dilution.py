"""How far age errors and sparse samples weaken a correlation, and the correlation behind it.

The true chronology is taken to be one more iteration. Then the ensemble's mean series keeps a
share of the signal at each frequency, which the ensemble itself shows: the power of the mean over
the mean of the powers. Between samples the signal is taken to be red noise, which straight lines
miss. Together these give the correlation that the two mean series would have for each unit of true
correlation, if that is alike at all time scales. The observed correlation is normal on Fisher's
scale about that product, and the true correlation has the prior ``(1 - r**2) ** -0.25``.
A uniform one would pull short records towards zero.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from xr_agedepth._types import Floats
from xr_agedepth.analysis.resolution import TURNS_PER_SAMPLE, turning_points, turning_rate

# The dilution is uncertain, and this many values stand for it.
_DRAWS = 96
_GRID = 100
_NEARLY_ONE = 1 - 1e-12


class _Record(NamedTuple):
    """What a record holds in each band of frequency, for each draw: (draw, band)."""

    signal: Floats  # The power of the true signal.
    mean: Floats  # The power of the ensemble's mean series.
    transfer: Floats  # The covariance of the two, over the power of the signal.


def dilutions(x: Floats, y: Floats, *, paired: bool, seed: int) -> Floats:
    """Draws of the correlation of two mean series over that of the true signals.

    ``x`` and ``y`` are (iteration, age), at the same ages. A fixed series has one row.
    """
    filled = [_filled(rows) for rows in (x, y)]
    same_ages = paired and _share_ages(*filled)
    same_samples = _share_samples(x, y)
    # Each record's draws follow from its values, and not from which of the two it is.
    order = sorted((0, 1), key=lambda k: (len(filled[k]), float(np.std(np.diff(filled[k])))))
    rng = np.random.default_rng(seed)
    a, b = (_record(filled[k], (x, y)[k], rng, same_ages, same_samples) for k in order)
    shared = np.sqrt(a.signal * b.signal)
    transfer = np.sum(shared * a.transfer * b.transfer, axis=1) / shared.sum(axis=1)
    inflation = (
        a.signal.sum(axis=1) / a.mean.sum(axis=1) * b.signal.sum(axis=1) / b.mean.sum(axis=1)
    )
    return np.asarray(np.minimum(transfer * np.sqrt(inflation), 1))


def true_quantiles(r: float, size: float, dilution: Floats, levels: Floats) -> Floats:
    """Quantiles of the true correlation, given ``r`` from ``size`` independent pairs."""
    z, error = np.arctanh(np.clip(r, -_NEARLY_ONE, _NEARLY_ONE)), max(size - 2.5, 0.5) ** -0.5
    # The grid is dense wherever any of the dilutions puts the answer.
    likely = np.tanh(z + error * np.linspace(-5, 5, _GRID))
    near = likely / np.quantile(dilution, [[0], [0.5], [1]]).clip(1e-9)
    grid = np.union1d(np.clip(near, -1, 1), np.sin(np.linspace(-np.pi / 2, np.pi / 2, _GRID)))
    middles = (grid[1:] + grid[:-1]) / 2
    expected = np.arctanh(np.clip(dilution[:, np.newaxis] * middles, -_NEARLY_ONE, _NEARLY_ONE))
    misfit = ((z - expected) / error) ** 2 / 2
    mass = np.exp(misfit.min() - misfit).sum(axis=0) * np.sqrt(
        np.diff(grid) * np.diff(np.arcsin(grid))
    )
    return np.asarray(np.interp(levels, np.append(0, np.cumsum(mass)) / mass.sum(), grid))


def _filled(rows: Floats) -> Floats:
    """Rows of unit variance, with the mean of the others wherever one has no value."""
    known = np.isfinite(rows)
    centred = np.where(known, rows - rows[known].mean(), 0)
    centred /= np.abs(centred).max() + 1e-300
    filled = np.where(known, centred, centred.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    return np.asarray(filled / (filled.std() + 1e-300))


def _share_ages(x: Floats, y: Floats) -> bool:
    """Whether two records move together from iteration to iteration, as one core's proxies do.

    At each age their anomalies are then correlated, with one sign or the other. That is compared
    with what the iterations give when they are put out of step.
    """
    if len(x) != len(y) or len(x) < 8:
        return False
    a, b = (rows - rows.mean(axis=0) for rows in (x, y))
    steps = np.append(0, np.linspace(0.2, 0.8, 7) * len(x)).astype(int)
    agreement = [np.sum(np.vecdot(a.T, np.roll(b, step, axis=0).T) ** 2) for step in steps]
    return bool(agreement[0] > (2 + len(x) / 100) * np.mean(agreement[1:]) + 1e-12)


def _share_samples(x: Floats, y: Floats) -> bool:
    """Whether two records turn at the same ages, far more often than by chance."""
    if len(x) != len(y):
        return False
    a, b = turning_points(x), turning_points(y)
    chance = max(a.mean(), b.mean())
    return bool((a & b).sum() > (0.25 + 0.6 * chance) * min(a.sum(), b.sum()))


def _record(
    filled: Floats, rows: Floats, rng: np.random.Generator, same_ages: bool, same_samples: bool
) -> _Record:
    count, length = filled.shape
    starts = np.unique(np.geomspace(2, length, 16).round().astype(int))[:-1] - 2
    terms = fft.dct(filled, norm="ortho")[:, 1:]
    mean = terms.mean(axis=0)

    def banded(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, starts, axis=-1))

    power, of_mean = banded(np.mean(terms**2, axis=0)) + 1e-12, banded(mean**2) + 1e-12
    kept = np.ones((_DRAWS, starts.size))
    if same_ages or count == 1:
        power = of_mean
    else:
        # Each draw takes one iteration as the truth, and the others as the ensemble.
        truth = terms[rng.integers(count, size=_DRAWS)]
        kept = banded(truth * (count * mean - truth)) / (count - 1) / power
    if same_samples or count == 1:
        return _Record(power * np.ones(kept.shape), of_mean[np.newaxis], kept)
    frequencies = np.arange(1, length) / (2 * length)
    signal, joined, shared = map(banded, _between_samples(filled, rows, frequencies, rng))
    # The record's own power is used wherever its samples resolve it, and the model's beyond.
    overall = power.sum() / joined.sum(axis=1, keepdims=True)
    level = overall + np.where(shared > 0.3 * signal, shared / signal, 0) * (
        power / joined - overall
    )
    return _Record(signal * level, of_mean[np.newaxis], kept * shared / signal)


def _between_samples(
    filled: Floats, rows: Floats, frequencies: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Spectra (draw, frequency) of red noise, of its samples joined by lines, and of both together.

    The spacing of the samples comes from the turning points, and the memory from the slopes. Both
    are rough estimates, so the draws range widely about them.
    """
    rate = turning_rate(rows)
    # Values that were never interpolated turn at half of their steps or more, and get no spacing.
    spacing = np.sqrt(max((0.6 / rate) ** 2 - 1.2**2, 0))
    if spacing < 0.2:
        ones = np.ones((_DRAWS, frequencies.size))
        return ones, ones, ones
    # A line's squared step between samples is 2 (1 - phi) times their variance, and its own
    # variance is (2 + phi) / 3 times theirs.
    ratio = (
        np.mean(np.diff(filled) ** 2) / filled.var(axis=1).mean() * (TURNS_PER_SAMPLE / rate) ** 2
    )
    samples = frequencies.size * rate / TURNS_PER_SAMPLE
    decay = 1 - (6 - 2 * ratio) / (6 + ratio)
    spread = np.sqrt(np.clip((2 / max(decay, 0.05) - 1) / samples, 0.01, 0.5))
    decay *= np.exp(spread * rng.standard_normal((_DRAWS, 1)))
    phi = np.clip(1 - decay, 0.05, 0.9999)
    # Uneven samples lose as much as even ones that are up to twice as far apart.
    spacings = spacing * rng.uniform(0.7, 2.0, (_DRAWS, 1))
    memory = -spacing / np.log(phi)
    phi = np.exp(-spacings / memory)
    signal = 2 * memory / (1 + (2 * np.pi * frequencies * memory) ** 2)
    turn = np.sin(np.pi * frequencies * spacings) ** 2
    sampled = spacings * (1 - phi**2) / ((1 - phi) ** 2 + 4 * phi * turn)
    lines = np.sinc(frequencies * spacings) ** 2
    return signal, lines**2 * sampled, lines * signal
