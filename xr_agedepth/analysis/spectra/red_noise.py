"""The spectrum that red noise would give, measured in the same way as the record's."""

import numpy as np
from scipy import ndimage, special

from xr_agedepth._mcmc.autoregression import red_noise
from xr_agedepth._types import Bools, Floats, Ints
from xr_agedepth.analysis.detrending import detrended
from xr_agedepth.analysis.spectra.lomb_scargle import MIN_SAMPLES, periodogram

_SIMULATIONS = 256
# Costs on the scale of a squared z-score: the most that one band's peak can count, claiming
# that a record was interpolated, and each band that this claim leaves unexplained.
_PEAK_COST, _INTERPOLATION_COST, _UNRESOLVED_COST = 9.0, 4.0, 2.0


def level_factor(shape: Floats | float, confidence: float) -> Floats:
    """The ``confidence`` quantile of a power over its mean, at ``2 * shape`` degrees of freedom."""
    return np.asarray(special.gammaincinv(shape, confidence) / shape)


def simulated_background(
    times: Floats, *, values: Floats, frequencies: Floats, linear: bool, seed: int
) -> Floats:
    """The mean periodogram of AR(1) noise, fitted to the samples and simulated at their times.

    ``times`` holds a few iterations. As in REDFIT (Schulz and Mudelsee 2002), the simulation
    carries the bias that uneven sampling gives the periodogram.
    """
    times = np.array(times, dtype=float)
    rests = detrended(times, np.tile(values, (len(times), 1)), linear=linear)
    usable = np.isfinite(rests[:, 0]) & (np.isfinite(times).sum(axis=1) >= MIN_SAMPLES)
    usable &= np.fmax.reduce(times, axis=1) > np.fmin.reduce(times, axis=1)
    if not usable.any():
        return np.full(frequencies.size, np.nan)
    rng = np.random.default_rng(seed)
    each = _SIMULATIONS // int(usable.sum())
    total = np.zeros(frequencies.size)
    for t, y in zip(times[usable], rests[usable], strict=True):
        order = np.argsort(t)[: np.isfinite(t).sum()]
        memory, deviation = _fit_ar1(np.diff(t[order]), y[order], linear)
        noise = red_noise((each, order.size), memory, rng)
        power = periodogram(np.tile(t[order], (each, 1)), noise, frequencies, linear=linear)
        total += deviation**2 * power.mean(axis=0)
    return total / int(usable.sum())


def _fit_ar1(gaps: Floats, y: Floats, linear: bool) -> tuple[Floats, float]:
    """The correlation across each gap, and the standard deviation, by least squares.

    A likelihood would be ruled by any two samples that an iteration puts at nearly one age.
    """
    spacing = gaps.mean()
    decay = spacing * np.geomspace(0.02, y.size / 4, 64)
    # The mean of the squared errors of predicting forwards and backwards.
    memories = np.exp(-gaps / decay[:, np.newaxis])
    misfits = (1 + memories**2) @ (y[1:] ** 2 + y[:-1] ** 2) / 2 - 2 * memories @ (y[1:] * y[:-1])
    best = int(np.argmin(misfits))
    # Taking out a mean or a line makes a short record look less persistent than it is.
    phi = np.exp(-spacing / decay[best])
    phi = min(phi + (2 + 4 * phi if linear else 1 + 3 * phi) * phi / y.size, 1 - 1 / y.size)
    memory = phi ** (gaps / spacing)
    return memory, float(np.sqrt(misfits[best] / np.sum(1 - memory**2)))


def fitted_background(power: Floats, length: int, half_width: float, shape: float) -> Floats:
    """The AR(1) spectrum that best fits a multitaper spectrum, whatever peaks stand on it.

    A cube is often finer than its samples, and then its lag-one correlation describes the
    interpolation. So the candidates include AR(1) samples ``spacing`` steps apart, joined by
    lines. ``half_width`` is the tapers' resolution in cycles per step, and ``2 * shape`` their
    degrees of freedom.
    """
    if not np.isfinite(power).all():
        return np.full(power.size, np.nan)
    frequencies = np.arange(1, power.size + 1) / length
    fitted = (frequencies >= min(half_width, 0.25)) & (frequencies < 0.5)
    spacing, smoothing, phi = _best_model(frequencies[fitted], power[fitted], half_width, shape)
    circle = _ar1(np.abs(np.fft.fftfreq(length)), spacing, smoothing, phi)
    bins = 2 * round(half_width * length - 0.75) + 1
    model = ndimage.convolve1d(circle, np.ones(bins), mode="wrap")[1 : power.size + 1]
    ratios = (power / model)[fitted & (frequencies <= max(0.5 / spacing, frequencies[fitted][0]))]
    typical = np.median(ratios)
    ceiling = typical * level_factor(shape, 0.9995) / level_factor(shape, 0.5)
    background: Floats = model * ratios[ratios <= ceiling].mean()
    return background


def _ar1(
    frequencies: Floats, spacing: Floats | float, smoothing: Floats | float, phi: Floats | float
) -> Floats:
    """Past the samples' Nyquist frequency the true curve depends on details: this is above it."""
    cycles = frequencies * spacing
    resolved = np.minimum(cycles, 0.5)
    joined = np.sinc(resolved) ** smoothing * (0.5 / np.maximum(cycles, 0.5)) ** 2
    return np.asarray(joined / ((1 - phi) ** 2 + 4 * phi * np.sin(np.pi * resolved) ** 2))


def _best_model(
    frequencies: Floats, power: Floats, half_width: float, shape: float
) -> tuple[float, float, float]:
    """The spacing, smoothing and coefficient that fit the power in logarithmic bands."""
    starts = _bands(frequencies, 2 * half_width)
    stops = np.append(starts[1:], frequencies.size)
    observed = np.log(np.maximum(np.add.reduceat(power, starts) / (stops - starts), 1e-300))
    low, high = frequencies[starts], frequencies[stops - 1]
    weights = 1 / (1 / (shape * (1 + (high - low) / (2 * half_width))) + 0.01)
    reach = np.hypot((high - low) / 2, half_width)
    nodes = np.abs((low + high) / 2 + reach * np.array([[-0.7], [0.0], [0.7]]))
    nodes = np.minimum(nodes, 1 - nodes)
    widest = max(0.125 / half_width, 1.0)
    spacings = np.geomspace(1, widest, int(np.log(widest) / 0.1) + 1)
    families = [
        (0.0, np.ones(1), 0.0, 1 - np.geomspace(1, half_width / 4, 150)),
        (_INTERPOLATION_COST, spacings, 2.0, 1 - np.geomspace(1, 0.01, 20)),
        (_INTERPOLATION_COST, spacings, 4.0, 1 - np.geomspace(1, 0.01, 20)),
    ]
    found = []
    for cost, spacing, smoothing, phi in families:
        apart = spacing[:, None, None]
        model = _ar1(nodes[:, None, None], apart, smoothing, phi[:, None]).mean(axis=0)
        misfit = _misfit(observed - np.log(model), weights, (low + high) / 2 * apart <= 0.5)
        i, j = np.unravel_index(np.argmin(misfit), misfit.shape)
        found.append((cost + misfit[i, j], spacing[i], smoothing, phi[j]))
    return min(found)[1:]


def _bands(frequencies: Floats, narrowest: float) -> Ints:
    edges = [frequencies[0]]
    while (edge := max(1.25 * edges[-1], edges[-1] + narrowest)) <= frequencies[-1]:
        edges.append(edge)
    return np.unique(np.searchsorted(frequencies, edges))


def _misfit(residuals: Floats, weights: Floats, resolved: Bools) -> Floats:
    """The cost of each candidate at its best level, where a peak can only count for so much."""
    counted = weights * resolved + 1e-12
    used = counted
    for _ in range(3):
        level = np.vecdot(residuals, used) / used.sum(axis=-1)
        z = (residuals - level[..., np.newaxis]) * np.sqrt(weights)
        used = counted * (z < np.sqrt(_PEAK_COST))
    inside = np.minimum(z, np.sqrt(_PEAK_COST)) ** 2
    outside = _UNRESOLVED_COST + np.maximum(z, 0) ** 2
    return np.asarray(np.where(resolved, inside, outside).sum(axis=-1))
