"""Choosing chunks, so that users need not."""

import sys
from collections.abc import Hashable, Sequence
from functools import partial
from math import prod
from typing import Any, cast

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import Task
from numpy.typing import NDArray

from xr_agedepth._lazy.planned import (
    Chunks,
    Index,
    PlannedArray,
    as_key,
    blocks,
    detached,
    from_tasks,
    is_planned,
    unique_name,
)
from xr_agedepth._lazy.recompute import recompute
from xr_agedepth._types import Variable

# Blocks fit a processor's cache. Those of a huge array are larger, to keep its graph small, yet
# under the 32 MiB from which the C allocator returns memory to the system after every use.
SMALL_BLOCK, LARGE_BLOCK = 1_000_000, 4_000_000  # values
# The most values that one step gathers from many blocks.
GATHERED = 16_000_000
# The most values that are kept from one pass over an array to the next.
KEPT = 16_000_000
# The columns of a block that holds only some of the iterations.
STREAMED_COLUMNS = 1024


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


def tile(shape: Sequence[int], most: int) -> Chunks:
    """Chunks of at most ``most`` values, with the last axes kept whole for as long as they fit."""
    chunks: list[tuple[int, ...]] = []
    for size in reversed(shape):
        chunks.insert(0, split(size, most))
        most //= max(chunks[0][0], 1)
    return tuple(chunks)


def lazy(array: xr.DataArray) -> da.Array:
    """A snapshot of the values, as a Dask array with no empty block.

    Values in memory are copied, so that changing them later changes no result. Those in a file
    are not read.
    """
    if array.chunks is None and array.size:
        return PlannedArray.of(partial(_cut, array.variable.copy(deep=True)), array.shape)
    data = detached(da.asarray(array.data))
    if array.size and not all(map(all, data.chunks)):
        data = data.rechunk(tuple(tuple(filter(None, sizes)) for sizes in data.chunks))
    return data


def read_now(small: Any) -> NDArray[Any]:
    """The values of something small that a graph is built from, such as a proxy or a label.

    ``.chunk()`` on a core chunks those too. They are read in this thread, unless on a cluster.
    """
    data = small.data if isinstance(small, xr.DataArray | xr.Variable) else small
    if not isinstance(data, da.Array):
        return np.asarray(data)
    on_cluster = "distributed" in sys.modules and sys.modules["distributed"].futures_of(data)
    return np.asarray(data.compute(scheduler=None if on_cluster else "synchronous"))


def _cut(variable: Variable, index: Index, chunks: Chunks | None) -> da.Array:
    shape = [len(positions) for positions in index]
    chunks = chunks or tile(shape, block_size(shape))
    name, tasks = unique_name("values"), {}
    for number, extent in blocks(chunks):
        part = variable[tuple(as_key(i[e]) for i, e in zip(index, extent, strict=True))]
        tasks[name, *number] = Task((name, *number), _load, part)
    return from_tasks(name, tasks, chunks, variable.dtype)


def _load(part: Variable) -> NDArray[Any]:
    # A file's variable keeps what it has read; a new view of it is dropped with its values.
    return part[...].to_numpy()


def by_iteration(array: xr.DataArray, whole: Sequence[Hashable] = ("age",)) -> xr.DataArray:
    """Rechunk so that the dimensions in ``whole`` are one chunk, and iterations are split."""
    data = in_bands(lazy(array), array.get_axis_num("iteration"), array.get_axis_num(whole))
    return array.copy(deep=False, data=data)


def in_bands(data: da.Array, axis: int, whole: Sequence[int]) -> da.Array:
    """`by_iteration` for a Dask array, whose iterations lie along ``axis``."""
    replans = is_planned(data)
    chunks = [(data.shape[k],) if k in whole else sizes for k, sizes in enumerate(data.chunks)]
    if replans:
        rest = [k for k in range(data.ndim) if k != axis and k not in whole]
        room = block_size(data.shape) // prod(data.shape[k] for k in whole)
        for k, sizes in zip(rest, tile([data.shape[k] for k in rest], room), strict=True):
            chunks[k] = sizes
    width = max(prod(max(sizes) for k, sizes in enumerate(chunks) if k != axis), 1)
    rows = block_size(data.shape) // width

    def regrouped(part: da.Array) -> da.Array:
        sizes = part.shape[axis : axis + 1] if replans else part.chunks[axis]
        pieces = tuple(piece for size in sizes for piece in split(size, rows))
        return cast(da.Array, part.rechunk((*chunks[:axis], pieces, *chunks[axis + 1 :])))

    already_whole = all(data.numblocks[k] == 1 for k in whole)
    if replans or already_whole or max(data.chunks[axis]) * width <= 2 * GATHERED:
        return regrouped(data)
    # Every new block needs a piece of every old one, so Dask would hold them all. Time is traded
    # for memory: the array is made again for each band of iterations, one band after the other.
    bands: list[da.Array] = []
    for _, (band,) in blocks((split(data.shape[axis], 2 * GATHERED // width),)):
        remade = recompute(data, after=_corners(bands[-1]) if bands else None)
        bands.append(regrouped(remade[(slice(None),) * axis + (band,)]))
    return cast(da.Array, da.concatenate(bands, axis))


def again(data: da.Array, after: da.Array) -> da.Array:
    """The data for a pass that needs ``after``: kept from the last if small, else made anew."""
    return data if data.size <= KEPT else recompute(data, after=after)


def _corners(array: da.Array) -> da.Array:
    """One value of each block: something small to wait for."""
    first = (slice(1),) * array.ndim
    corners: da.Array = array.map_blocks(
        lambda block: block[first].copy(), chunks=(1,) * array.ndim, meta=array._meta
    )
    return corners
