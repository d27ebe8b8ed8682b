"""Normal numbers that are as correlated between proxies as their samples are.

Each proxy has a table, and all look up the same places in theirs. A table is a sum of waves. Each
sample adds a few, whose frequencies and phases come from its depth, and whose amplitude is its
departure from the line between its neighbours. Two tables are so correlated as those departures
are, although neither is made with any knowledge of the other proxy.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology import kernels

_WAVES, _MOST_SAMPLES = 8, 1024


def hashed(*parts: ArrayLike) -> kernels.Keys:
    """One key for each place in the broadcast ``parts``."""
    rows = np.stack(np.broadcast_arrays(*(np.asarray(x, np.uint64) for x in parts)), axis=-1)
    keys = np.empty(rows.shape[:-1], np.uint64)
    kernels.row_keys(rows.reshape(-1, len(parts)), keys.reshape(-1))
    return keys


@cache
def _shuffle() -> Ints:
    order = np.random.default_rng(0).permutation(kernels.NORMALS)
    return np.concatenate([order, order[: 2 * kernels.PARTS]])


def _departures(positions: Floats, values: Floats) -> Floats:
    """Of the inner samples from the line between their neighbours, less where those are far."""
    steps = np.diff(positions).clip(1e-9)
    above, below = steps[:-1], steps[1:]
    line = values[:-2] + (values[2:] - values[:-2]) * above / (above + below)
    return np.asarray((values[1:-1] - line) / np.sqrt(1 + 4 * above * below / (above + below)))


def normals_for(
    positions: Floats, values: Floats, keys: kernels.Keys, proxy_key: int
) -> NDArray[np.float32]:
    """The table of a proxy, whose samples have the given ``keys``."""
    amplitudes, keys = _departures(positions, values), keys[1:-1]
    if amplitudes.size > _MOST_SAMPLES:
        chosen = np.sort(np.argpartition(keys, _MOST_SAMPLES)[:_MOST_SAMPLES])
        amplitudes, keys = amplitudes[chosen], keys[chosen]
    if amplitudes.size < 3 or abs(amplitudes).max() < 1e-9:  # Nothing tells of a correlation.
        amplitudes, keys = np.ones(32), hashed(proxy_key, np.arange(32))
    waves, half = hashed(keys[:, None], np.arange(_WAVES)), kernels.NORMALS // 2
    phases = np.exp(2j * np.pi * (waves >> np.uint64(32)) / 2**32)
    spectrum = np.zeros(half + 1, complex)
    np.add.at(spectrum, 1 + waves % np.uint64(half - 1), amplitudes[:, None] * phases)
    table = np.fft.irfft(spectrum)
    return np.asarray((table / table.std())[_shuffle()], np.float32)
