"""Drawing a fitted process at depths. `chronology.conditional` has the model."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64
from numpy.typing import NDArray

from xr_agedepth._jit import kernel, leaf_kernel, summing_kernel
from xr_agedepth._types import Floats
from xr_agedepth.chronology.kernels.lookup import ONE, TWO, ZERO, Indices, count_passed
from xr_agedepth.chronology.kernels.noise import Keys, scramble
from xr_agedepth.chronology.kernels.reading import Pieces

PARTS, NORMALS = 32, 2**15
# The state at a sample is (f, s), and those that it is drawn from are (f0, s0) and (f1, s1).
TERMS = (
    *("f", "s", "f_f0", "f_s0", "s_f0", "s_s0", "f_f1", "f_s1", "s_f1", "s_s1"),
    *("f_first", "s_first", "s_second"),
)
# One line of a processor's cache. The roots are of the shares in the sample's scatter.
NODE = np.dtype([*((name, "f4") for name in (*TERMS, "nugget_root", "error_root")), ("key", "u4")])
# A sample's value less the level, and what `conditional.bridges` gives for the stretch below it.
STRETCH = np.dtype(
    [
        *(("value", "f8"), ("error", "f4"), ("slope_factor", "f4"), ("noise_factor", "f4")),
        *(("row", "u2"), ("nugget_row", "u2")),
    ]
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
    """A proxy's process under each of its settings.

    Samples are numbered from 1, with a blank one before and after them.
    """

    nodes: NDArray[Any]  # Of `NODE`, over (setting, sample), flattened.
    stretches: NDArray[Any]  # Of `STRETCH`, likewise.
    settings: Floats  # Rows of level, sd and nugget.
    normals: Singles
    seed_key: Any
    proxy_key: Any
    side: int  # Of the square of settings.
    samples: int
    centre: float
    spread: float


@leaf_kernel
def _place(bits: Any, which: int) -> Any:
    """One of three independent places in the table of normal numbers."""
    return (bits >> uint64(49 - 15 * which)) & _PLACE


@leaf_kernel
def _slot(k: Any) -> Any:
    """Where the state of sample ``k`` is kept: one place for each lowest set bit (de Bruijn)."""
    return TWO * (((k & (~k + ONE)) * uint64(0x022FDD63CC95386D)) >> uint64(58))


@leaf_kernel
def _draw_state(
    node: Any, normals: Singles, keys: tuple[Any, Any], k: Any, reach: Any, states: Floats
) -> None:
    """Draw the process and its slope at sample ``k``, given those that are ``reach`` from it."""
    above, below, here = _slot(k - reach), _slot(k + reach), _slot(k)
    f0, s0, f1, s1 = states[above], states[above + ONE], states[below], states[below + ONE]
    # What is owed to measurement errors is not shared with other proxies.
    shared, own = _place(scramble(keys[0] + node.key), 0), _place(scramble(keys[1] + node.key), 0)
    first = node.nugget_root * normals[shared] + node.error_root * normals[own]
    f = node.f + node.f_first * first
    s = node.s + node.s_first * first + node.s_second * normals[shared + ONE]
    states[here] = (f + node.f_f0 * f0) + node.f_s0 * s0 + (node.f_f1 * f1 + node.f_s1 * s1)
    states[here + ONE] = (s + node.s_f0 * f0) + node.s_s0 * s0 + (node.s_f1 * f1 + node.s_s1 * s1)


@leaf_kernel
def _nugget_at(node: Any, stretch: Any, normals: Singles, own: Any, process: float) -> float:
    """The part of a sample's scatter about the ``process`` that is not its error."""
    normal, root = normals[_place(scramble(own + node.key), 1)], np.float64(node.nugget_root)
    return float(root * (root * (stretch.value - process) + stretch.error * normal))


@leaf_kernel
def _locate(depths: Floats, pieces: Pieces, above: Indices, shares: Floats) -> None:
    """The sample above each depth, and how many parts of the stretch lie between: NaN if blank."""
    (edges, table, origin, scale), sample, start, rate = pieces
    for a in range(depths.size):
        j = count_passed(edges, table, origin, scale, depths[a])
        above[a], shares[a] = sample[j] + ONE, (depths[a] - start[j]) * rate[j] * PARTS


@summing_kernel
def draw_between(
    depths: Floats, rows: Keys, pieces: Pieces, fit: Fit, bridges: Bridges, out: Floats
) -> None:
    """Write the warped proxy at each row of ``depths``, for the iteration with that row's key."""
    weights, nugget_weights, roots, nugget_roots = bridges
    nodes, stretches, normals = fit.nodes, fit.stretches, fit.normals
    # With `PARTS` as a constant, the loops over it would be unrolled and not vectorised.
    side, count, parts = (
        uint64(fit.side),
        uint64(fit.samples),
        uint64(4 * roots.size // weights.size),
    )
    states, above, top = np.zeros(128), np.empty(depths.shape[1], np.uint32), ONE
    while top <= count:
        top *= TWO
    for i in range(rows.size):
        shared, own, found = rows[i] + fit.seed_key, rows[i] + fit.proxy_key, out[i]
        bits = scramble(~shared)
        setting = (_place(bits, 0) * side >> uint64(15)) * side
        setting += _place(bits, 1) * side >> uint64(15)
        base = setting * (count + TWO)
        level, sd = fit.settings[setting, 0], fit.settings[setting, 1]
        nugget = float32(fit.settings[setting, 2])
        last, first_row, nugget_row, place = top, ZERO, ZERO, ZERO
        f0 = s0 = f1 = s1 = upper = lower = noise = 0.0
        _locate(depths[i], pieces, above, found)
        for a in range(above.size):
            share, k = found[a], uint64(above[a])
            if share != share:
                continue
            if k != last:
                # The halvings that this stretch shares with the last one are drawn already.
                reach = ONE
                while reach * TWO <= k ^ last:
                    reach *= TWO
                while reach > ONE:
                    reach >>= ONE
                    middle = (k & ~(reach - ONE)) | reach
                    node = nodes[base + min(middle, count + ONE)]
                    _draw_state(node, normals, (shared, own), middle, reach, states)
                at, here, below, last = base + k, _slot(k), _slot(k + ONE), k
                stretch = stretches[at]
                slopes, noise = sd * stretch.slope_factor, sd * stretch.noise_factor
                f0, s0 = sd * states[here], slopes * states[here + ONE]
                f1, s1 = sd * states[below], slopes * states[below + ONE]
                upper = _nugget_at(nodes[at], stretch, normals, own, f0)
                lower = _nugget_at(nodes[at + ONE], stretches[at + ONE], normals, own, f1)
                first_row, nugget_row = uint64(stretch.row), uint64(stretch.nugget_row)
                place = _place(scramble(shared + nodes[at].key), 1)
            # The process is straight between two points, and the nugget that of the nearer.
            point, nearer = min(int(share), PARTS - 1), uint64(np.int64(share + 0.5))
            onward = share - point
            r, n = first_row + uint64(point), nugget_row + nearer
            near, far, drawn = float32(noise * (1 - onward)), float32(noise * onward), float32(0)
            for p in range(parts):
                root = near * roots[r * parts + p] + far * roots[(r + ONE) * parts + p]
                drawn += root * normals[place + p]
            if nugget_row:
                for p in range(parts):
                    drawn += nugget * nugget_roots[n * parts + p] * normals[place + parts + p]
            elif ZERO < nearer < parts:  # The root of white noise is the identity.
                drawn += nugget * normals[place + parts + nearer - ONE]
            r *= uint64(4)
            before = weights[r] * f0 + weights[r + ONE] * s0
            before += weights[r + TWO] * f1 + weights[r + uint64(3)] * s1
            after = weights[r + uint64(4)] * f0 + weights[r + uint64(5)] * s0
            after += weights[r + uint64(6)] * f1 + weights[r + uint64(7)] * s1
            value = level + before + onward * (after - before) + drawn
            value += nugget_weights[TWO * n] * upper + nugget_weights[TWO * n + ONE] * lower
            found[a] = fit.centre + fit.spread * value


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
