"""Gaussian kernel densities, as the mass in each cell of a grid."""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from xr_agedepth._jit import kernel, leaf_kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.reductions.kernels.columns import ONE, column, tile_for
from xr_agedepth.reductions.kernels.counting import count_passed

# The columns of a table of settings. `bin_values` reads the first five.
FROM, TO, BANDWIDTH, FLOOR, CEILING, OFFSET, STRETCH, GRID = range(8)
REACH = 5.0  # Bandwidths from its centre at which a Gaussian is cut: 6e-7 of it lies beyond.
_NODES_PER_BANDWIDTH = 4
_MOST_NODES = 32_768
_PAD = int(REACH * _NODES_PER_BANDWIDTH) + 2


@leaf_kernel
def _share(
    x: Floats, start: float, stop: float, scale: float, fixed: NDArray[np.uint32],
    tallies: NDArray[np.uint64], weights: Floats,
) -> None:  # fmt: skip
    """Share each value from ``start`` to ``stop`` between the two nodes around it.

    Places are in 1024ths of a node. So one integer holds, for the values after a node, both their
    count and the sum of their fractions, and a value takes a single addition.
    """
    for i in range(x.size):
        place = (x[i] - start) * (scale * 1024) + (_PAD * 1024 + 0.5)
        fixed[i] = np.int32(place if (x[i] >= start) & (x[i] <= stop) else 0.0)
    tallies[:] = 0
    for i in range(x.size):
        place = uint64(fixed[i])
        tallies[place >> uint64(10)] += (ONE << uint64(37)) + (place & uint64(1023))
    weights[0] = carried = 0.0
    for b in range(1, tallies.size):
        onwards = np.int64(tallies[b] & uint64(2**37 - 1)) / 1024
        weights[b], carried = carried + np.int64(tallies[b] >> uint64(37)) - onwards, onwards


@kernel
def _convolve(weights: Floats, spread: float, out: Floats) -> None:
    """Blur by a Gaussian, whose ``spread`` is in nodes. The padding at both ends is empty."""
    reach = int(REACH * spread)
    taps = np.empty(2 * reach + 1)
    for t in range(taps.size):
        taps[t] = np.exp(-0.5 * ((t - reach) / spread) ** 2) if reach else 1.0
    total, inner = taps.sum(), weights[_PAD : weights.size - _PAD]
    out[:] = 0
    for t in range(taps.size):
        tap, target = taps[t] / total, out[_PAD - reach + t :]
        for b in range(inner.size):
            target[b] += tap * inner[b]


@leaf_kernel
def _mass_below(node: float, density: Floats, below: Floats) -> float:
    """The integral of a density that is linear between its nodes."""
    if not node > 0:
        return 0.0
    if node >= density.size - 1:
        return float(below[density.size - 1])
    b = uint64(node)
    part = node - b
    return float(below[b] + part * (density[b] + part / 2 * (density[b + ONE] - density[b])))


@leaf_kernel
def _nodes(setting: Floats) -> tuple[float, int]:
    """The distance between a column's nodes, and their number. One node holds a constant."""
    start, stop = setting[FROM], setting[TO]
    if not start <= stop:
        return 0.0, 0
    step = max(setting[BANDWIDTH] / _NODES_PER_BANDWIDTH, (stop - start) / _MOST_NODES)
    return step, int((stop - start) * (1 / step)) + 2 * _PAD + 3 if step >= 1e-300 else 1


@kernel
def node_counts(settings: Floats, out: Ints) -> None:
    for c in range(out.size):
        out[c] = _nodes(settings[c])[1]


@kernel
def bin_values(
    block: NDArray[Any], settings: Floats, ends: Ints, nodes: NDArray[np.uint16], weights: Floats
) -> None:
    """Share each column's values between nodes that are a quarter of a bandwidth apart.

    The nodes that get any are listed, column after column, with their ``weights``.
    """
    tile, space = tile_for(block), np.empty((2, _MOST_NODES + 2 * _PAD + 4))
    fixed, tallies, listed = np.empty(block.shape[0], np.uint32), space[1].view(np.uint64), 0
    for c in range(block.shape[1]):
        x, setting, shares = column(block, c, tile), settings[c], space[0]
        step, size = _nodes(setting)
        shares[0] = x.size
        if size > 1:
            if setting[FLOOR] > -np.inf or setting[CEILING] < np.inf:
                _fold(x, setting[FLOOR], setting[CEILING])
            _share(x, setting[FROM], setting[TO], 1 / step, fixed, tallies[:size], shares)
        for b in range(size):
            nodes[listed], weights[listed] = b, shares[b]
            listed += shares[b] != 0
        ends[c] = listed


@kernel
def smooth(
    ends: Ints, nodes: NDArray[np.uint16], listed: Floats, settings: Floats, grids: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """Write how many of each column's values a Gaussian kernel puts in each cell of its grid.

    The weights from `bin_values` are blurred and integrated. A column's edges are
    ``OFFSET + STRETCH * grids[GRID]``.
    """
    space = np.empty((3, _MOST_NODES + 2 * _PAD + 4))
    for c in range(ends.size):
        setting, row, first = settings[c], out[c], ends[c - 1] if c else 0
        start, bandwidth = setting[FROM], setting[BANDWIDTH]
        floor, ceiling, grid = setting[FLOOR], setting[CEILING], grids[int(setting[GRID])]
        (step, size), period = _nodes(setting), 2 * (ceiling - floor)
        row[:] = 0
        if first == ends[c]:
            continue
        if size == 1:  # Every value is the same, and it is not spread.
            edges = setting[OFFSET] + setting[STRETCH] * grid
            if edges[0] <= start <= edges[-1]:
                cell = count_passed(edges, start) - 1
                on_last_edge = edges[cell] >= min(ceiling, edges[-1]) and cell > 0
                row[cell - on_last_edge] = listed[first]
            continue

        scale, weights, density, below = 1 / step, space[0, :size], space[1, :size], space[2, :size]
        weights[:] = 0
        for k in range(first, ends[c]):
            weights[nodes[k]] = listed[k]
        # Sharing between nodes and joining them by lines each add a sixth to the variance.
        _convolve(weights, np.sqrt(max((bandwidth * scale) ** 2 - 1 / 3, 0.0)), density)
        below[0] = 0
        for k in range(1, size):
            below[k] = below[k - 1] + (density[k - 1] + density[k]) / 2

        images = int(_PAD * step / period) + 1 if period < np.inf else 0
        last = 0.0
        for e in range(grid.size):
            edge = min(max(setting[OFFSET] + setting[STRETCH] * grid[e], floor), ceiling)
            mirrored = 2 * (floor if floor > -np.inf else ceiling) - edge
            mass = _mass_below((edge - start) * scale + _PAD, density, below)
            mass -= _mass_below((mirrored - start) * scale + _PAD, density, below)
            for k in range(2 * images):
                shift = (k // 2 + 1) * (period if k % 2 else -period) - start
                mass += _mass_below((edge + shift) * scale + _PAD, density, below)
                mass -= _mass_below((mirrored + shift) * scale + _PAD, density, below)
            if e:
                row[e - 1] = max(mass - last, 0.0)
            last = mass


@kernel
def _fold(x: Floats, floor: float, ceiling: float) -> None:
    """Reflect values that lie beyond the bounds, as often as it takes."""
    outside = 0
    for i in range(x.size):
        outside += (x[i] < floor) | (x[i] > ceiling)
    for i in range(x.size if outside else 0):
        if ceiling - floor < np.inf:
            x[i] = (
                x[i]
                if floor <= x[i] <= ceiling
                else floor + (x[i] - floor) % (2 * (ceiling - floor))
            )
        if x[i] < floor:
            x[i] = 2 * floor - x[i]
        elif x[i] > ceiling:
            x[i] = 2 * ceiling - x[i]
