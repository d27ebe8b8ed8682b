"""Counting values between sorted edges."""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from xr_agedepth._jit import kernel, leaf_kernel
from xr_agedepth._types import Bools, Floats
from xr_agedepth.reductions.kernels.columns import ONE, ZERO, column, tile_for


@leaf_kernel
def count_passed(edges: NDArray[Any], x: Any) -> Any:
    """How many of one or more sorted edges are at most ``x``, without a branch on ``x``."""
    base, size = ZERO, uint64(edges.size)
    while size > ONE:
        half = size >> ONE
        base += half * uint64(edges[base + half] <= x)
        size -= half
    return np.int64(base + uint64(edges[base] <= x))


@leaf_kernel
def _search(edges: Floats, x: Floats, found: NDArray[np.uint32]) -> None:
    """`count_passed` for many values. All take each step together, so none waits for its last."""
    for i in range(x.size):
        found[i] = 0
    size = uint64(edges.size + 1)
    while size > ONE:
        half = size >> ONE
        for i in range(x.size):
            found[i] += half & (ZERO - uint64(edges[found[i] + half - ONE] <= x[i]))
        size -= half


@kernel
def count_classes(block: NDArray[Any], edges: Floats, out: Floats) -> None:
    """Count each column's values below its first edge, from each edge on, and from its last on."""
    tile, found = tile_for(block), np.empty(block.shape[0], np.uint32)
    for c in range(block.shape[1]):
        x, row = column(block, c, tile), out[c]
        row[:] = 0
        _search(edges[c], x, found)
        for i in range(x.size):
            row[found[i]] += 1


@kernel
def count_reaching(block: NDArray[Any], edges: Floats, out: Floats) -> None:
    """Add how many values reach each edge. Both are (edge, column), which suits a few edges."""
    for i in range(block.shape[0]):
        for e in range(edges.shape[0]):
            for c in range(block.shape[1]):
                out[e, c] += 1.0 if block[i, c] >= edges[e, c] else 0.0


@kernel
def mark_inside(block: NDArray[Any], low: Floats, high: Floats, inside: Bools) -> None:
    """Mark the values that lie strictly between any two limits, which are (class, column)."""
    for i in range(block.shape[0]):
        for k in range(low.shape[0]):
            for c in range(block.shape[1]):
                inside[i, c] |= (block[i, c] > low[k, c]) & (block[i, c] < high[k, c])
