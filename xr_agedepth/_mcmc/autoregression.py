"""First-order autoregressive noise, at times that may be unevenly spaced."""

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats


def red_noise(shape: tuple[int, int], memory: Floats, rng: np.random.Generator) -> Floats:
    """Stationary rows of unit variance.

    ``memory`` is the correlation between each two neighbours, and broadcasts to (row, step).
    """
    noise = rng.standard_normal(shape)
    if memory.any():
        _redden(noise, np.array(np.broadcast_to(memory, (shape[0], shape[1] - 1)), order="C"))
    return noise


@kernel
def _redden(noise: Floats, memory: Floats) -> None:
    for i in range(len(noise)):
        for k in range(memory.shape[1]):
            kept = memory[i, k]
            noise[i, k + 1] = kept * noise[i, k] + np.sqrt(1 - kept * kept) * noise[i, k + 1]
