"""The slice-sampling update of one parameter, for use inside kernels."""

import numpy as np

from xr_agedepth._jit import leaf_kernel
from xr_agedepth._types import Floats

_POINT, _ORIGIN, _LEVEL, _WIDTH, _LEFT, _RIGHT, _LEFT_STEPS, _RIGHT_STEPS, _PHASE = range(9)
SLICE_STATE = 9
_MAX_STEPS = 64


@leaf_kernel
def slice_begin(
    state: Floats, x: float, log_density: float, width: float, rng: np.random.Generator
) -> float:
    """Start a slice-sampling update of ``x`` (Neal 2003), and return the first point to try.

    The caller evaluates the density, since a kernel that takes a function cannot be cached::

        x = slice_begin(state, x, log_density, width, rng)  # state = np.empty(SLICE_STATE)
        done = False
        while not done:
            log_density = f(x)
            x, done = slice_next(state, log_density, rng)

    The point evaluated last is the new ``x``, so whatever ``f`` left behind belongs to it.
    """
    state[_ORIGIN], state[_WIDTH], state[_PHASE] = x, width, 0
    state[_LEVEL] = log_density + np.log(rng.random())
    state[_LEFT] = x - width * rng.random()
    state[_RIGHT] = state[_LEFT] + width
    state[_LEFT_STEPS] = np.floor(_MAX_STEPS * rng.random())
    state[_RIGHT_STEPS] = _MAX_STEPS - 1 - state[_LEFT_STEPS]
    state[_POINT] = state[_LEFT]
    return float(state[_POINT])


@leaf_kernel
def slice_next(state: Floats, log_density: float, rng: np.random.Generator) -> tuple[float, bool]:
    """Given the density at the point last returned: the next point, and whether it is final."""
    inside = log_density > state[_LEVEL]
    phase = int(state[_PHASE])
    if phase == 2:
        if inside or state[_POINT] == state[_ORIGIN]:
            return state[_POINT], True
        state[_LEFT if state[_POINT] < state[_ORIGIN] else _RIGHT] = state[_POINT]
    elif inside and state[_LEFT_STEPS + phase] > 0:
        state[_LEFT_STEPS + phase] -= 1
        state[_LEFT + phase] += (2 * phase - 1) * state[_WIDTH]
    else:
        phase += 1
        state[_PHASE] = phase
    if phase == 2:
        span = state[_RIGHT] - state[_LEFT]
        # Rounding can keep the origin out of reach of an interval that has shrunk to nothing.
        shrunk = not span > 1e-13 * (state[_WIDTH] + abs(state[_ORIGIN]))
        state[_POINT] = state[_ORIGIN] if shrunk else state[_LEFT] + span * rng.random()
    else:
        state[_POINT] = state[_LEFT + phase]
    return state[_POINT], False
