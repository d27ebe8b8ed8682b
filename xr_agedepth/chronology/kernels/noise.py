"""Measurement errors: normal draws that depend on their keys alone, in any order."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from xr_agedepth._jit import kernel, leaf_kernel
from xr_agedepth._types import Floats
from xr_agedepth.chronology.kernels.lookup import ONE, ZERO
from xr_agedepth.chronology.kernels.ziggurat import HEIGHTS, LAYER_BITS, STEPS, TAIL, WIDTHS

Keys = NDArray[np.uint64]
GOLDEN = uint64(0x9E3779B97F4A7C15)


class Samples(NamedTuple):
    """Proxies that share depths, over (sample, proxy). A last row of zeros follows the samples.

    Kernels take them flattened.
    """

    values: Floats
    errors: Floats
    keys: Keys  # With an iteration's key, each gives one draw. Empty when there is no noise.


@leaf_kernel
def scramble(bits: Any) -> Any:
    """`_mix` but for its last step, which improves only the low bits."""
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)


@leaf_kernel
def _mix(bits: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = scramble(bits)
    return bits ^ (bits >> uint64(31))


@kernel
def row_keys(parts: Keys, out: Keys) -> None:
    """One key for each row of integers."""
    for i in range(parts.shape[0]):
        out[i] = ZERO
        for part in parts[i]:
            out[i] = _mix(out[i] + GOLDEN + part)


@leaf_kernel
def _candidate(bits: Any) -> tuple[Any, float]:
    """A layer from the top bits, and a point across its width from the rest."""
    layer = bits >> uint64(64 - LAYER_BITS)
    return layer, np.int64(bits << uint64(LAYER_BITS)) * STEPS[layer]


@leaf_kernel
def _uniform(bits: Any) -> float:
    return float((np.int64(bits >> uint64(11)) + 0.5) * 2.0**-53)


@leaf_kernel
def _rare_normal(bits: Any) -> float:
    """Carry on from a candidate that lies outside the safe part of its layer."""
    state = bits
    while True:
        layer, x = _candidate(bits)
        if abs(x) < WIDTHS[layer + ONE]:
            return x
        while layer == ZERO:
            state += GOLDEN + GOLDEN
            beyond = -np.log(_uniform(_mix(state - GOLDEN))) / TAIL
            if -2 * np.log(_uniform(_mix(state))) > beyond * beyond:
                return float(np.copysign(TAIL + beyond, x))
        state += GOLDEN + GOLDEN
        rise = _uniform(_mix(state - GOLDEN)) * (HEIGHTS[layer + ONE] - HEIGHTS[layer])
        if HEIGHTS[layer] + rise < np.exp(-x * x / 2):
            return x
        bits = _mix(state)


@leaf_kernel
def draw(samples: Samples, width: Any, row: Any, first: Any, last: Any, out: Floats) -> None:
    """Samples ``first`` to ``last`` with the errors of the iteration whose key is ``row``."""
    values, errors, keys = samples
    j, end = uint64(first) * width, (uint64(last) + ONE) * width
    while j < end:
        # The rare case is kept out of the inner loop, which so has the registers to itself.
        while j < end:
            layer, x = _candidate(scramble(row + keys[j]))
            if abs(x) >= WIDTHS[layer + ONE]:
                break
            out[j] = values[j] + errors[j] * x
            j += ONE
        if j < end:
            out[j] = values[j] + errors[j] * _rare_normal(scramble(row + keys[j]))
            j += ONE
