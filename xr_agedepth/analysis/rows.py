"""Blocks as plain rows of values, which is how the kernels take them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xr_agedepth._inputs.numbers import refuse_extreme
from xr_agedepth._types import Floats, Ints

# Values that differ by less than this share of their size differ by rounding alone.
ROUNDING = 1e-12
# So many values at a time stay in the processor's cache between the steps of a calculation.
_BATCH = 1 << 16


def as_rows(block: NDArray[Any]) -> Floats:
    """`unchecked_rows`, which must not be infinite."""
    rows = unchecked_rows(block)
    refuse_infinite(rows)
    return rows


def refuse_infinite(rows: Floats) -> None:
    remedy = "Mask them first, as with cube.where(abs(cube) < 1e100); the log of zero is infinite"
    refuse_extreme(rows, "The record", remedy)


def unchecked_rows(block: NDArray[Any]) -> Floats:
    """A block as contiguous rows of its last axis: the one layout that kernels are compiled for."""
    rows: Floats = np.require(block, float, ["C", "W"]).reshape(-1, block.shape[-1])
    return rows


def batches(rows: int, length: int) -> list[slice]:
    """Slices of ``rows`` rows that each fit in the cache."""
    size = max(_BATCH // max(length, 1), 1)
    return [slice(start, start + size) for start in range(0, rows, size)]


def stretches(rows: Floats) -> tuple[Ints, Ints, Ints]:
    """The row, start and stop of every unbroken run of values, in order."""
    if not np.isnan(rows.min(initial=0)):
        return np.arange(len(rows)), np.zeros(len(rows), int), np.full(len(rows), rows.shape[1])
    missing = np.ones((len(rows), rows.shape[1] + 2), dtype=bool)
    np.isnan(rows, out=missing[:, 1:-1])
    row, edge = np.divmod(np.flatnonzero(missing[:, 1:] != missing[:, :-1]), rows.shape[1] + 1)
    return row[::2].copy(), edge[::2].copy(), edge[1::2].copy()
