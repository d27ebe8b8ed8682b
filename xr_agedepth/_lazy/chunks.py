"""Choosing chunks, so that users need not."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import cast

import dask.array as da
import numpy as np

from xr_agedepth._lazy.planned import is_planned
from xr_agedepth._lazy.recompute import recompute
from xr_agedepth._lazy.tasks import Chunks, blocks

# Blocks fit a processor's cache. Those of a huge array are larger, to keep its graph small, yet
# under the 32 MiB from which the C allocator returns memory to the system after every use.
SMALL_BLOCK, LARGE_BLOCK = 1_000_000, 4_000_000  # values
# The most values that one step gathers from many blocks.
GATHERED = 16_000_000
# The most values that are kept from one pass over an array to the next.
KEPT = 16_000_000
# The columns of a block that holds only some of the iterations.
STREAMED_COLUMNS = 1024
# A block of a job searches every curve, which so many ages make worth while.
_FEWEST_AGES = 8


def block_size(shape: Sequence[int]) -> int:
    """How many values a block of an array of this shape should hold."""
    return min(max(prod(shape) // 250, SMALL_BLOCK), LARGE_BLOCK)


def split(size: int, most: int) -> tuple[int, ...]:
    """Regular chunks of at most ``most``, as even as they can be."""
    if size <= max(most, 1):
        return (size,)
    count = -(-size // max(most, 1))
    step = -(-size // count)
    return (step,) * (size // step) + (size % step,) * bool(size % step)


def plan_chunks(
    shape: Sequence[int],
    whole: Sequence[int] = (),
    *,
    first: Iterable[int] = (),
    most: int | None = None,
) -> Chunks:
    """Chunks of at most ``most`` values, or of the usual size, with the axes in ``whole`` unsplit.

    The other axes are kept whole for as long as they fit: those in ``first``, and then from the
    last axis backwards.
    """
    room, chunks = block_size(shape) if most is None else most, {}
    for axis in dict.fromkeys([*whole, *first, *reversed(range(len(shape)))]):
        chunks[axis] = (shape[axis],) if axis in whole else split(shape[axis], room)
        room //= max(chunks[axis][0], 1)
    return tuple(chunks[axis] for axis in range(len(shape)))


def for_job(curves: da.Array, shape: tuple[int, ...]) -> Chunks:
    """Chunks for a result (iteration, age, ...) that is made from ``curves``.

    If the curves fit in memory, a block holds every iteration of a few columns, which is what a
    quantile needs. Otherwise it holds a band of iterations.
    """
    if curves.size <= GATHERED and shape[0] <= LARGE_BLOCK:
        most, narrow = block_size(shape), (shape[0], min(shape[1], _FEWEST_AGES), *shape[2:])
        others = plan_chunks(narrow, [0], first=[1], most=most)[2:]
        room = most // (shape[0] * prod(sizes[0] for sizes in others))
        return ((shape[0],), split(shape[1], room), *others)
    columns = plan_chunks(shape[1:], most=STREAMED_COLUMNS)
    most = LARGE_BLOCK // max(prod(sizes[0] for sizes in columns), 2 * curves.shape[1])
    if is_planned(curves) or max(curves.chunks[0]) < most / 2:
        return (split(shape[0], most), *columns)
    return (tuple(n for size in curves.chunks[0] for n in split(size, most)), *columns)


def in_columns(data: da.Array, axis: int, *, unchunked: bool) -> da.Array:
    """The iterations, which lie along ``axis``, first and in one chunk if that is cheap."""
    column_group = data.size // (data.npartitions // data.numblocks[axis])
    fits = data.shape[axis] <= LARGE_BLOCK and (unchunked or data.size <= GATHERED)
    if fits and (unchunked or data.numblocks[axis] > 1):
        data = data.rechunk(plan_chunks(data.shape, [axis]))
    elif column_group <= GATHERED // 2 and not is_planned(data):
        data = data.rechunk({axis: -1})
    return cast(da.Array, da.moveaxis(data, axis, 0)) if axis else data


def in_bands(
    data: da.Array, axis: int, whole: Sequence[int], *, split_last: bool = False
) -> da.Array:
    """Bands of the iterations, which lie along ``axis``, with the axes in ``whole`` unsplit.

    With ``split_last``, a planned array has its other axes split before its iterations are.
    """
    if is_planned(data):
        rest = [k for k in reversed(range(data.ndim)) if k != axis]
        planned = plan_chunks(data.shape, whole, first=[axis] if split_last else rest)
        return cast(da.Array, data.rechunk(planned))
    chunks = [(data.shape[k],) if k in whole else sizes for k, sizes in enumerate(data.chunks)]
    width = max(prod(max(sizes) for k, sizes in enumerate(chunks) if k != axis), 1)
    rows = block_size(data.shape) // width

    def regrouped(part: da.Array) -> da.Array:
        pieces = tuple(piece for size in part.chunks[axis] for piece in split(size, rows))
        return cast(da.Array, part.rechunk((*chunks[:axis], pieces, *chunks[axis + 1 :])))

    already_whole = all(data.numblocks[k] == 1 for k in whole)
    if already_whole or max(data.chunks[axis]) * width <= 2 * GATHERED:
        return regrouped(data)
    # Every new block needs a piece of every old one, so Dask would hold them all. Time is traded
    # for memory: the array is made again for each band of iterations, one band after the other.
    bands: list[da.Array] = []
    for _, (band,) in blocks((split(data.shape[axis], 2 * GATHERED // width),)):
        remade = recompute(data, after=_corners(bands[-1]) if bands else None)
        bands.append(regrouped(remade[(slice(None),) * axis + (band,)]))
    return cast(da.Array, da.concatenate(bands, axis))


def is_kept(count: float) -> bool:
    """Whether so many values may wait in memory from one pass to the next."""
    return count <= KEPT


def again(data: da.Array, after: da.Array) -> da.Array:
    """The data for a pass that needs ``after``: kept from the last if small, else made anew."""
    return data if is_kept(data.size) else recompute(data, after=after)


def _corners(array: da.Array) -> da.Array:
    """One value of each block: something small to wait for."""
    first = (slice(1),) * array.ndim
    corners: da.Array = array.map_blocks(
        lambda block: block[first].copy(),
        chunks=(1,) * array.ndim,
        meta=np.empty((0,) * array.ndim),
    )
    return corners
