"""The likelihood of a Matérn process with a nugget, by the Kalman filter."""

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats

BATCH = 64  # Settings that are filtered side by side, so that the loop over them vectorises.
UNRELATED = 1e9  # A step, in usual spacings, over which nothing is remembered.
_RATE, _SIGNAL, _NUGGET, _F, _S, _ONE_F, _ONE_S, _FF, _FS, _SS, _YY, _Y1, _11, _DET, _LOG, _END = (
    range(0, 16 * BATCH, BATCH)
)


@kernel
def likelihoods(
    steps: Floats, values: Floats, variances: Floats, smooth: float, settings: Floats, out: Floats
) -> None:
    """For each row of (rate, sd, nugget), write the log likelihood and the level's mean and sd.

    The state is the process ``f`` and its slope ``s``. A record of ones is filtered beside the
    values, which lets the level be integrated out.
    """
    w = np.empty(_END)
    for first in range(0, len(settings), BATCH):
        for j in range(_END):
            w[j] = 0.0
        for j in range(BATCH):
            row = min(first + j, len(settings) - 1)
            w[_RATE + j], w[_DET + j] = settings[row, 0], 1.0
            w[_SIGNAL + j], w[_NUGGET + j] = settings[row, 1] ** 2, settings[row, 2] ** 2
        for k in range(values.size):
            step, value, error = steps[k], values[k], variances[k]
            for j in range(BATCH):
                x, signal = w[_RATE + j] * step, w[_SIGNAL + j]
                # exp(-x) as a series, which vectorises. It is within 0.002, and exact for small x.
                tail = 1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040))))
                kept = 1 / (1 + x * (1 + x * (0.5 + x * tail)))
                b = kept * smooth * x
                a, d = kept + b, kept - b
                f, s = a * w[_F + j] + b * w[_S + j], d * w[_S + j] - b * w[_F + j]
                one_f = a * w[_ONE_F + j] + b * w[_ONE_S + j]
                one_s = d * w[_ONE_S + j] - b * w[_ONE_F + j]
                # Covariances are kept less their stationary values.
                ff, fs, ss = w[_FF + j], w[_FS + j], w[_SS + j]
                ff, fs, ss = (
                    a * a * ff + 2 * a * b * fs + b * b * ss,
                    (a * d - b * b) * fs + b * (d * ss - a * ff),
                    b * b * ff - 2 * b * d * fs + d * d * ss,
                )
                total = ff + signal + w[_NUGGET + j] + error
                precision, miss, one_miss = 1 / total, value - f, 1 - one_f
                gain_f, gain_s = (ff + signal) * precision, fs * precision
                w[_F + j], w[_S + j] = f + gain_f * miss, s + gain_s * miss
                w[_ONE_F + j], w[_ONE_S + j] = one_f + gain_f * one_miss, one_s + gain_s * one_miss
                w[_FF + j], w[_FS + j] = ff - gain_f * (ff + signal), fs - gain_f * fs
                w[_SS + j] = ss - gain_s * fs
                w[_YY + j] += miss * miss * precision
                w[_Y1 + j] += miss * one_miss * precision
                w[_11 + j] += one_miss * one_miss * precision
                w[_DET + j] *= total
            if k % 16 == 15 or k == values.size - 1:
                for j in range(BATCH):
                    w[_LOG + j] += np.log(w[_DET + j])
                    w[_DET + j] = 1.0
        for j in range(min(BATCH, len(settings) - first)):
            level = w[_Y1 + j] / w[_11 + j]
            misfit = w[_YY + j] - level * w[_Y1 + j] + w[_LOG + j] + np.log(w[_11 + j])
            out[first + j, 0], out[first + j, 1] = -misfit / 2, level
            out[first + j, 2] = 1 / np.sqrt(w[_11 + j])
