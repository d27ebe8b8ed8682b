"""Drawing a fitted process at depths. `chronology.conditional` has the model."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64
from numpy.typing import NDArray

from xr_agedepth._jit import kernel, leaf_kernel, summing_kernel
from xr_agedepth._types import Floats
from xr_agedepth.chronology.kernels.lookup import ONE, TWO, ZERO, count_passed
from xr_agedepth.chronology.kernels.noise import Keys, scramble
from xr_agedepth.chronology.kernels.reading import Pieces

PARTS, NORMALS, NODE = 32, 2**15, 21
# A node has the 13 numbers of `states.conditionals`, and then these. The first two are the roots of
# the shares of nugget and of error in the sample's scatter. The last four are of the stretch below.
_OF_NUGGET, _OF_ERROR, _VALUE, _ERROR, _ROW, _SLOPE_FACTOR, _NOISE_FACTOR, _NUGGET_ROW = range(
    13, NODE
)
_PLACE = uint64(NORMALS - 1)
Singles = NDArray[np.float32]


class Warp(NamedTuple):
    """The way from the process back to the proxy's own scale."""

    centre: float
    spread: float
    low: float  # The poles of the logarithm. Either or both may be infinite.
    high: float
    first: float  # Beyond these warped values, the way back grows no steeper.
    last: float
    floor: float  # The limits of the proxy, and the values from which it bends towards them.
    ceiling: float
    floor_knee: float
    ceiling_knee: float


class Bridges(NamedTuple):
    """The tables of `conditional.bridges`, flattened."""

    weights: Floats  # Four in a row: of the value and slope above, and below.
    nugget_weights: Floats  # Two in a row.
    roots: Singles
    nugget_roots: Singles


class Fit(NamedTuple):
    """A proxy's process under each of its settings, flattened. Samples are numbered from 1."""

    nodes: Floats  # Over (setting, sample, `NODE`).
    settings: Floats  # Rows of level, sd and nugget.
    keys: Keys  # Of each sample's depth and the seed.
    normals: Singles
    numbers: Keys  # The seed's key, the proxy's key, and the side of the square of settings.
    warp: Warp


@leaf_kernel
def _place(bits: Any, which: int) -> Any:
    """One of three independent places in the table of normal numbers."""
    return (bits >> uint64(49 - 15 * which)) & _PLACE


@leaf_kernel
def _draw_state(fit: Fit, base: Any, row: Any, k: Any, reach: Any, states: Floats) -> None:
    """Draw the process and its slope at sample ``k``, given those that are ``reach`` from it."""
    nodes, normals, at = fit.nodes, fit.normals, base + k * uint64(NODE)
    above, below = TWO * (k - reach), TWO * min(k + reach, uint64(fit.keys.size - 1))
    f, s, g, t = states[above], states[above + ONE], states[below], states[below + ONE]
    place = _place(scramble(row + fit.keys[k]), 0)
    first, second = nodes[at + uint64(_OF_NUGGET)] * normals[place], normals[place + ONE]
    # What is owed to measurement errors is not shared with other proxies.
    own = _place(scramble((row + fit.keys[k]) ^ fit.numbers[1]), 0)
    first += nodes[at + uint64(_OF_ERROR)] * normals[own]
    c = nodes[at : at + uint64(13)]
    states[TWO * k] = (c[0] + c[10] * first) + (c[2] * f + c[3] * s) + (c[6] * g + c[7] * t)
    noise = c[11] * first + c[12] * second
    states[TWO * k + ONE] = (c[1] + noise) + (c[4] * f + c[5] * s) + (c[8] * g + c[9] * t)


@leaf_kernel
def _nugget_at(fit: Fit, base: Any, row: Any, k: Any, process: float) -> float:
    """The part of a sample's scatter about the ``process`` that is not its error."""
    node = fit.nodes[base + k * uint64(NODE) :]
    normal = fit.normals[_place(scramble((row + fit.keys[k]) ^ fit.numbers[1]), 1)]
    root = node[_OF_NUGGET]
    return float(root * (root * (node[_VALUE] - process) + node[_ERROR] * normal))


@summing_kernel
def draw_between(
    depths: Floats, rows: Keys, pieces: Pieces, fit: Fit, bridges: Bridges, out: Floats
) -> None:
    """Write the warped proxy at each row of ``depths``, for the iteration with that row's key."""
    (edges, table, origin, scale), sample, start, rate = pieces
    weights, nugget_weights, roots, nugget_roots = bridges
    nodes, normals, side = fit.nodes, fit.normals, fit.numbers[2]
    count, parts, states = uint64(fit.keys.size - 2), uint64(PARTS), np.zeros(2 * fit.keys.size)
    top = ONE
    while top <= count:
        top *= TWO
    for i in range(rows.size):
        row, bits = rows[i], scramble(rows[i] + fit.numbers[0])
        setting = (_place(bits, 0) * side >> uint64(15)) * side
        setting += _place(bits, 1) * side >> uint64(15)
        base, at = setting * (count + TWO) * uint64(NODE), setting * uint64(3)
        level, sd, nugget = fit.settings[at], fit.settings[at + ONE], fit.settings[at + TWO]
        last, first_row, nugget_row, place = top, ZERO, ZERO, ZERO
        f = s = g = t = upper = lower = noise = 0.0
        for a in range(depths.shape[1]):
            j = count_passed(edges, table, origin, scale, depths[i, a])
            share = (depths[i, a] - start[j]) * rate[j] * PARTS
            if share != share:
                out[i, a] = np.nan
                continue
            k = uint64(sample[j]) + ONE
            if k != last:
                # The halvings that this stretch shares with the last one are drawn already.
                reach = ONE
                while reach * TWO <= k ^ last:
                    reach *= TWO
                while reach > ONE:
                    reach >>= ONE
                    middle = (k & ~(reach - ONE)) | reach
                    if middle <= count:
                        _draw_state(fit, base, row, middle, reach, states)
                node, last = base + k * uint64(NODE), k
                slopes = sd * nodes[node + uint64(_SLOPE_FACTOR)]
                f, s = sd * states[TWO * k], slopes * states[TWO * k + ONE]
                g, t = sd * states[TWO * k + TWO], slopes * states[TWO * k + TWO + ONE]
                upper = _nugget_at(fit, base, row, k, f)
                lower = _nugget_at(fit, base, row, k + ONE, g)
                noise = sd * nodes[node + uint64(_NOISE_FACTOR)]
                first_row = uint64(np.int64(nodes[node + uint64(_ROW)]))
                nugget_row = uint64(np.int64(nodes[node + uint64(_NUGGET_ROW)]))
                place = _place(scramble(row + fit.keys[k]), 1)
            # The process is straight between two points, and the nugget that of the nearer.
            point = min(np.int64(share), PARTS - 1)
            onward = share - point
            r, n = first_row + uint64(point), nugget_row + uint64(np.int64(share + 0.5))
            near, far, own = float32(noise * (1 - onward)), float32(noise * onward), float32(nugget)
            drawn = float32(0)
            for p in range(parts):
                root = near * roots[r * parts + p] + far * roots[(r + ONE) * parts + p]
                drawn += root * normals[place + p]
                drawn += own * nugget_roots[n * parts + p] * normals[place + parts + p]
            r *= uint64(4)
            before = weights[r] * f + weights[r + ONE] * s
            before += weights[r + TWO] * g + weights[r + uint64(3)] * t
            after = weights[r + uint64(4)] * f + weights[r + uint64(5)] * s
            after += weights[r + uint64(6)] * g + weights[r + uint64(7)] * t
            value = level + before + onward * (after - before) + drawn
            value += nugget_weights[TWO * n] * upper + nugget_weights[TWO * n + ONE] * lower
            out[i, a] = fit.warp.centre + fit.warp.spread * value


@kernel
def unwarp(values: Floats, warp: Warp, exponentials: Floats) -> None:
    """Turn warped ``values`` into the proxy's own, within its limits."""
    _, _, low, high, first, last, floor, ceiling, floor_knee, ceiling_knee = warp
    if low > -np.inf and high < np.inf:
        for k in range(values.size):
            values[k] = low + (high - low) * exponentials[k] / (1 + exponentials[k])
    elif low > -np.inf:
        for k in range(values.size):
            values[k] = low + exponentials[k] * (1 + max(values[k] - last, 0.0))
    elif high < np.inf:
        for k in range(values.size):
            values[k] = high - exponentials[k] * (1 + max(first - values[k], 0.0))
    under, over = floor_knee - floor, ceiling - ceiling_knee
    for k in range(values.size if floor > -np.inf else 0):
        if values[k] < floor_knee:
            values[k] = floor + under * under / (under + (floor_knee - values[k]))
        elif values[k] > ceiling_knee:
            values[k] = ceiling - over * over / (over + (values[k] - ceiling_knee))
