"""The scatter about the curve: white noise plus an Ornstein-Uhlenbeck process.

The process is Markov, so the Kalman filter gives the likelihood, and each value's distribution
given all the others, in a time that is linear in the samples (Särkkä and Solin 2019, Applied
Stochastic Differential Equations). It runs along the observed ages, which stay in order.
"""

import numpy as np

from xr_agedepth._jit import inner_kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.algebra import log_product
from xr_agedepth.inference.trend.state import Noise, Samples

_FORGOTTEN = 16.0  # Memories after which the correlation counts as zero.


def empty_noise(samples: int) -> Noise:
    return Noise(np.zeros(1), *np.zeros((4, samples)))


@inner_kernel
def set_noise(
    noise: Noise, samples: Samples, sigma: float, memory: float, share: float, extra: float
) -> None:
    """``share`` of the variance ``sigma**2`` has the correlation ``exp(-lag / memory)``."""
    age, kept, white, red = samples.age, noise.kept, noise.white, 0.0
    if share > 0:
        for i in range(len(age) - 1):
            lag = (age[i + 1] - age[i]) / memory
            kept[i] = 0.0
            if lag < _FORGOTTEN:
                kept[i], red = np.exp(-lag), share * sigma * sigma
    noise.red[0], rest = red, max(sigma * sigma - red, 0.0) + extra
    for i in range(len(age)):
        white[i] = samples.value_variance[i] + rest


@inner_kernel
def whiten(noise: Noise, rows: Floats, count: int) -> float:
    """Replace ``count`` rows by their standardised innovations. Returns the log of the Jacobian."""
    red, kept, white, gain, scale = noise.red[0], noise.kept, noise.white, noise.gain, noise.scale
    variance = red
    for i in range(len(white)):
        scale[i] = white[i] + variance
        if red > 0:
            gain[i] = kept[i] * variance / scale[i]
            variance = kept[i] * gain[i] * white[i] + red * (1 - kept[i] * kept[i])
    for i in range(len(white)):
        scale[i] = 1 / np.sqrt(scale[i])
    for j in range(count):
        if red > 0:
            expected = 0.0
            for i in range(len(white)):
                x = rows[j, i]
                rows[j, i] = x - expected
                expected = (kept[i] - gain[i]) * expected + gain[i] * x
        for i in range(len(white)):
            rows[j, i] *= scale[i]
    return log_product(scale)


@inner_kernel
def leave_out(
    noise: Noise, residual: Floats, gap: Floats, variance: Floats, trial: Floats, odds: Floats
) -> None:
    """Each residual less what all the others predict of it, and the variance of that gap.

    Given a ``trial``, each residual in turn is first replaced by it, if the gain in log density
    plus ``odds`` is above zero. That sum is left in ``odds``.
    """
    red, kept, white = noise.red[0], noise.kept, noise.white
    pull = precision = 0.0  # What later samples say about the process.
    if red > 0:
        for i in range(len(white) - 1, -1, -1):
            fade = kept[i] / (1 + red * (1 - kept[i] * kept[i]) * precision)
            gap[i], variance[i] = fade * pull, fade * kept[i] * precision
            pull, precision = gap[i] + residual[i] / white[i], variance[i] + 1 / white[i]
    mean, spread = 0.0, red  # What earlier ones say.
    for i in range(len(white)):
        expected, total = 0.0, white[i]
        if red > 0:
            weight = 1 / (1 + spread * variance[i])
            expected, total = weight * (mean + spread * gap[i]), total + weight * spread
        if len(trial):
            change = trial[i] - residual[i]
            odds[i] -= change * (residual[i] - expected + 0.5 * change) / total
            if odds[i] > 0:
                residual[i] = trial[i]
        gap[i], variance[i] = residual[i] - expected, total
        if red > 0:
            weight = spread / (spread + white[i])
            mean = kept[i] * (mean + weight * (residual[i] - mean))
            spread = red + kept[i] * kept[i] * (weight * white[i] - red)
